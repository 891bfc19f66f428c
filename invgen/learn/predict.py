"""One formula for the snapshots of one program point, with no program and no proof."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.heap.snapshot import Snapshot
from invgen.learn import runtime
from invgen.learn.cover import Cover, Learner, Unexplained
from invgen.learn.roles import Roles
from invgen.logic.formula import Formula
from invgen.logic.scope import Scope
from invgen.logic.validate import validate


def predict(snapshots: Sequence[Snapshot], scope: Scope, model: str | None = None) -> Formula | None:
    """A formula that holds of every snapshot, or None if the network finds none."""
    names = [field for text, field in scope.names.items() if all(text in s.values for s in snapshots)]
    cover = Cover(Learner(runtime.load(model), Roles(snapshots)), names)
    try:
        cover.add(snapshots)
    except Unexplained:
        return None
    validate(cover.formula, scope)
    return cover.formula
