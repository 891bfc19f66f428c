"""One formula for the snapshots of one program point, with no program and no proof."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.garbage import seldom_collected
from invgen.heap.snapshot import Snapshot
from invgen.learn import runtime
from invgen.learn.cover import Cover, Learner, Unexplained
from invgen.learn.excerpt import excerpt, extends
from invgen.learn.roles import Roles
from invgen.logic.formula import Formula
from invgen.logic.scope import Scope
from invgen.logic.validate import validate

EXCERPTS = (250, False), (250, True), (10_000, True)
"""What is tried before the whole of a snapshot that is many times as large."""


@seldom_collected()
def predict(snapshots: Sequence[Snapshot], scope: Scope, model: str | None = None) -> Formula | None:
    """A formula that holds of every snapshot, or None if the network finds none."""
    for size, far in EXCERPTS:
        parts = {row: excerpt(s, size, far) for row, s in enumerate(snapshots) if len(s.blocks) > 8 * size}
        if not parts:
            break
        formula = _learned([parts.get(row, s) for row, s in enumerate(snapshots)], scope, model)
        if formula and all(
            any(extends(case, parts[row], snapshots[row]) for case in formula) for row in parts
        ):
            return formula
    return _learned(snapshots, scope, model)


def _learned(snapshots: Sequence[Snapshot], scope: Scope, model: str | None) -> Formula | None:
    names = [field for text, field in scope.names.items() if all(text in s.values for s in snapshots)]
    cover = Cover(Learner(runtime.load(model), Roles(snapshots)), names)
    try:
        cover.add(snapshots)
    except Unexplained:
        return None
    validate(cover.formula, scope)
    return cover.formula
