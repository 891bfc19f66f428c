"""Rules small inputs out of a precondition: `x != NULL`, `x->next != NULL`, `x->next != x`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from invgen.heap.snapshot import Snapshot
from invgen.inference.library import cases
from invgen.inference.library.inventory import Slot
from invgen.inference.library.plans import Planner
from invgen.inference.library.usage import Path, Use
from invgen.logic import unfold
from invgen.logic.formula import Case, Cell, Segment
from invgen.logic.terms import NULL, Term, differ

MAX_LINKS = 2
"""How far from an input a pointer may be required not to be NULL."""


class Access(NamedTuple):
    """A name on entry, and the offsets that are then read."""

    text: str
    name: str
    steps: tuple[int, ...]

    def value(self, start: Snapshot) -> Term | None:
        value = start.values[self.name]
        for step in self.steps:
            block = start.blocks.get(value.sym)
            if block is None or value.off + step not in block.fields:
                return None
            value = block.fields[value.off + step]
        return value


class Smallness(NamedTuple):
    """A pointer that equals NULL, or one that leads to it."""

    pointer: Access
    other: Access | None
    depth: int
    guarded: bool
    """The function tests for it, and so means to handle it."""

    def holds(self, start: Snapshot) -> bool:
        value = self.pointer.value(start)
        return (
            value == NULL
            if self.other is None
            else value not in (None, NULL) and value == self.other.value(start)
        )

    def __str__(self) -> str:
        return f"{self.pointer.text} == {self.other.text if self.other else 'NULL'}"


def _access(slot: Slot) -> Access:
    assert slot.path
    root = slot.above[0] if slot.above else slot
    assert root.path
    return Access(slot.text, root.text, slot.path.steps[len(root.path.steps) :])


def candidates(planner: Planner) -> list[Smallness]:
    """Nearest first."""
    inventory, uses, found = planner.inventory, planner.habits.own.paths, []

    def visit(pointer: Access, path: Path, slot: Slot, depth: int) -> None:
        if uses[path] & (Use.FOLLOWED | Use.FREED | Use.TESTED | Use.CALLED) or not depth:
            found.append(Smallness(pointer, None, depth, Use.GUARDED in uses[path]))
        if slot not in inventory.nodes or depth == MAX_LINKS:
            return
        spine = planner.spine(slot)
        for link in (*spine.links, *filter(None, [spine.back])):
            offset = link.offset - spine.entry
            if Use.READ in uses[path.then(offset)]:
                longer = Access(f"{pointer.text}->{link.name}", pointer.name, (*pointer.steps, offset))
                visit(longer, path.then(offset), slot, depth + 1)
                if not depth and not spine.is_tree:
                    found.append(
                        Smallness(longer, pointer, 1, _is_compared(planner, path, path.then(offset)))
                    )

    for slot in (*inventory.nullable, *inventory.nodes):
        assert slot.path
        visit(_access(slot), slot.path, slot, 0)
    for head, header in planner.headers.items():
        if (
            header.anchor
            and head.above
            and planner.spine(head).links[0].offset == planner.spine(head).entry + head.field.offset
        ):
            assert head.path and head.above[-1].path
            guarded = _is_compared(planner, head.path, head.above[-1].path)
            found.append(Smallness(_access(head), _access(head.above[-1]), 0, guarded))
    return sorted(found, key=lambda small: small.depth)


def _is_compared(planner: Planner, one: Path, other: Path) -> bool:
    comparisons = planner.habits.own.comparisons
    return any({v.path for v in a} == {one} and {v.path for v in b} == {other} for a, b in comparisons)


def explaining(
    options: Sequence[Smallness], failed: Sequence[Snapshot], passed: Sequence[Snapshot]
) -> Smallness | None:
    """The one that best tells the smallest failing input, and the others, from those that pass."""

    def merit(small: Smallness) -> float:
        bad, good = sum(map(small.holds, failed)), sum(map(small.holds, passed))
        return bad / (bad + good + 0.5) - small.depth / 20

    return max((small for small in options if small.holds(failed[0])), key=merit, default=None)


def without(case: Case, small: Smallness, fresh: Callable[[], str]) -> list[Case]:
    found = []
    for first, value in _resolve(case, small.pointer, fresh):
        if value is None:
            found.append(first)
            continue
        for second, other in _resolve(first, small.other, fresh) if small.other else [(first, NULL)]:
            found.append(cases.joined(second, Case((), (differ(value, other),) if other else ())))
    return list(filter(None, map(cases.solved, found)))


def _resolve(case: Case, pointer: Access, fresh: Callable[[], str]) -> Iterator[tuple[Case, Term | None]]:
    """The case, split until the value is known. None where the pointer cannot be read."""
    value = Term(pointer.name)
    for fact in case.facts:
        sides = fact.sides() if fact.op == "==" else None
        if sides and any(side.sym == value.sym for side in sides):
            mine, other = sides if sides[0].sym == value.sym else sides[::-1]
            if not any(term.sym == value.sym for atom in case.atoms for term in atom.terms()):
                value = other.plus(value.off - mine.off)
    for step in pointer.steps:
        cell = next((a for a in case.atoms if isinstance(a, Cell) and a.address.sym == value.sym), None)
        if cell is None:
            parts = list(_split(case, value, fresh))
            for part in filter(None, map(cases.solved, parts)):
                yield from _resolve(part, pointer, fresh)
            if not parts:
                yield case, None
            return
        held = [v for leaf, v in cell.fields if leaf.offset == value.off + step - cell.address.off]
        if not held:
            yield case, None
            return
        value = held[0]
    yield case, value


def _split(case: Case, at: Term, fresh: Callable[[], str]) -> Iterator[Case]:
    """On the segment that may hold the cell at `at`."""
    segments = [atom for atom in case.atoms if isinstance(atom, Segment)] if at.sym else []
    options = [(s, unfold.first) for s in segments if s.start.sym == at.sym]
    options += [(s, unfold.final) for s in segments if s.last and s.last.sym == at.sym]
    for piece, opening in options[:1]:
        rest = case._replace(atoms=tuple(atom for atom in case.atoms if atom is not piece))
        yield cases.joined(rest, Case((), unfold.empty(piece)))
        for opened in opening(piece, fresh):
            yield cases.joined(rest, Case((), opened.facts, opened.atoms, opened.body.contents))
