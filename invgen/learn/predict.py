"""One formula for the snapshots of one program point, with no program and no proof."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from invgen.garbage import seldom_collected
from invgen.heap.evaluate import satisfies
from invgen.heap.snapshot import Snapshot
from invgen.layout import Field
from invgen.learn import runtime
from invgen.learn.cover import Cover, Learner, Unexplained
from invgen.learn.excerpt import excerpt, extends
from invgen.learn.roles import Roles
from invgen.logic.formula import Case, Formula, Segment
from invgen.logic.scope import Scope
from invgen.logic.terms import NULL, differ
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
    return _learned([s._replace(blocks=dict(s.blocks)) for s in snapshots], scope, model)


def _learned(snapshots: Sequence[Snapshot], scope: Scope, model: str | None) -> Formula | None:
    roles = Roles(snapshots)
    cover = Cover(Learner(runtime.load(model), roles), _described(snapshots, scope, roles))
    try:
        cover.add(snapshots)
    except Unexplained:
        return None
    groups = [group for groups in cover.groups.values() for group in groups]
    for group in sorted(groups, key=lambda group: (len(group.case.atoms), -len(group.case.facts))):
        others = [other for other in groups if other is not group]
        if all(satisfies(s, tuple(o.case for o in others), junk_is_any=True) for s in group.members):
            others[0].members += group.members
            groups = others
    formula = tuple(_without_implied(group.case) for group in groups)
    validate(formula, scope)
    return formula


def _described(snapshots: Sequence[Snapshot], scope: Scope, roles: Roles) -> list[Field]:
    """The live names, and a dead one where it is a structure's only root. A temporary is the last choice."""
    given = [name for name in scope.names if all(name in s.values for s in snapshots)]
    kept = [name for name in given if name not in scope.dead]
    dead = sorted((name for name in given if name in scope.dead), key=lambda name: "$" in name)
    for snapshot in snapshots if dead else ():
        reached = _reachable(snapshot, kept, roles)
        while len(reached) < len(snapshot.blocks):
            gains = {name: _reachable(snapshot, [name], roles) - reached for name in dead}
            best = max(dead, key=lambda name: len(gains[name]))
            if not gains[best]:
                break
            kept.append(best)
            reached |= gains[best]
    return [scope.names[name] for name in given if name in kept]


def _reachable(snapshot: Snapshot, names: Iterable[str], roles: Roles) -> set[str]:
    pending, found = [snapshot.values[name].sym for name in names], set()
    while pending:
        if (sym := pending.pop()) not in found and (block := snapshot.blocks.get(sym)):
            found.add(sym)
            back = roles[block.layout].back
            pending += [block.fields[field.offset].sym for field in block.layout.pointers if field != back]
    return found


def _without_implied(case: Case) -> Case:
    """A segment does not start at NULL if it is not empty, or if it does not end there."""
    cells = {atom.address for atom in case.atoms if not isinstance(atom, Segment)}
    implied = {
        differ(atom.start, NULL)
        for atom in case.atoms
        if isinstance(atom, Segment)
        and atom.end != NULL
        and (
            atom.end in cells
            or not {differ(atom.start, atom.end), differ(atom.end, NULL)}.isdisjoint(case.facts)
        )
    }
    return case._replace(facts=tuple(fact for fact in case.facts if fact not in implied))
