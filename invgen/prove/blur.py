"""Weakens states where many paths join, so that more of them are equal. Each step only forgets."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from invgen.kernel.entailment.goals import Goal
from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic.formula import Case, Segment, Shape
from invgen.logic.terms import NULL, Term, differ
from invgen.prove.entail import includes
from invgen.prove.matching import Matcher


class Blur(IntEnum):
    """How much may be forgotten. A source that fails at one level is executed again at a lower one."""

    NOTHING = 0
    UNKNOWNS = 1
    """Integers that are not constants, and the cases that a function tells apart only to compute one."""
    DIFFERENCES = 2
    """Also constants that differ between paths, dead pointers, and how many cells a structure has."""
    NUMBERS = 3
    """Also every integer that a variable holds. Flags then multiply no paths."""


def forget_unknowns(state: State) -> None:
    for key in [key for key, term in state.env.items() if term.sym in state.ranges]:
        if isinstance(key, tuple) and key[0] >= 0 and state.env[key].sym not in state.blocks:
            del state.env[key]
    for sym, block in state.blocks.items():
        for offset, (scalar, term, _) in block.slots.items():
            if term.sym in state.ranges and not scalar.pointer:
                state.blocks[sym] = memory.forgotten(state.blocks[sym], offset, scalar.size)


def forget_numbers(state: State, registers: Iterable[Hashable]) -> None:
    """`registers` are those of integer type. One that holds an address keeps it."""
    for key in registers:
        if key in state.env and state.env[key].sym not in state.blocks:
            del state.env[key]
    for sym, block in state.blocks.items():
        if block.kind is Kind.VARIABLE and not block.layout.arrays:
            slots = memory.spelled(block).slots.items()
            kept = {at: slot for at, slot in slots if slot.scalar.pointer or slot.value.sym in state.blocks}
            state.blocks[sym] = block._replace(slots=kept, zero=False)


class _Place(NamedTuple):
    """A register, or a field that a register leads to."""

    path: tuple[Hashable, ...]
    """The register's key, then the offset of each field on the way. It is the same on every path."""
    pointer: bool
    block: str | None = None
    offset: int = 0

    def read(self, state: State) -> Term | None:
        if self.block is None:
            return state.env[self.path[0]]
        block = state.blocks.get(self.block)
        return block.slots[self.offset][1] if block else None

    def write(self, state: State, value: Term | None) -> None:
        """None stands for any value."""
        if self.block is None and value is None:
            del state.env[self.path[0]]
        elif self.block is None and value is not None:
            state.env[self.path[0]] = value
        elif self.block is not None:
            block = state.blocks[self.block]
            scalar, _, alias = block.slots[self.offset]
            state.blocks[self.block] = (
                memory.written(block, self.offset, scalar, value, alias)
                if value
                else memory.forgotten(block, self.offset, scalar.size)
            )


class Join:
    """What the states at one join have differed in. `shapes` gives the predicates to fold cells into."""

    def __init__(self, shapes: Callable[[], Iterable[Shape]]) -> None:
        self._shapes = shapes
        self._numbers: dict[Hashable, Term | None] = {}
        """The constant in each place, or None once it has held two."""
        self._structures: dict[Hashable, Shape] = {}
        """The places that have held a structure of more than one cell."""
        self._empty: set[Hashable] = set()
        """The places that may have held an empty one."""

    def forget_differences(self, state: State, registers: Iterable[tuple[Hashable, bool]]) -> None:
        """`registers` are the keys of `env` to start from, each with whether it holds a pointer."""
        places = [_Place((key,), pointer) for key, pointer in registers if key in state.env]
        cells = {shape.layout for shape in self._shapes()}
        headers = (b for b in state.blocks.values() if b.kind is not Kind.HEAP or b.layout not in cells)
        held = [*state.env.values(), *(term for block in headers for term in block.values())]
        named, entered = dict.fromkeys(held), set()
        for place in places:
            if (value := place.read(state)) is None:
                continue
            if not place.pointer:
                if self._numbers.setdefault(place.path, value) != value:
                    self._numbers[place.path] = None
                    place.write(state, None)
            elif value == NULL:
                self._widen_null(state, place)
            else:
                self._fold(state, place, value, named)
                if value.sym not in entered and (block := state.blocks.get(value.sym)):
                    entered.add(value.sym)
                    places += [
                        _Place((*place.path, offset), scalar.pointer, value.sym, offset)
                        for offset, (scalar, *_) in sorted(block.slots.items())
                    ]

    def _widen_null(self, state: State, place: _Place) -> None:
        """`x == NULL` entails `P(x, NULL)`, with `last == prev`."""
        self._empty.add(place.path)
        if shape := self._structures.get(place.path):
            start, last = Term(state.fresh()), shape.back and not shape.is_tree
            state.segments.append(
                Segment(shape, start, NULL, shape.back and NULL, Term(state.fresh()) if last else None)
            )
            place.write(state, start)

    def _fold(self, state: State, place: _Place, start: Term, named: Collection[Term]) -> None:
        """Put one segment in place of the pieces from `start` to the next named one. The matcher shows it."""
        if place.path in self._empty and any(s[1:3] == (start, NULL) for s in state.segments):
            state.facts.pop(differ(start, NULL), None)
            if place.path in self._structures:
                return
        for found, goal in self._segments(state, start, named):
            block = state.blocks.get(start.sym)
            segments = [s for index, s in enumerate(state.segments) if index not in goal.used]
            blocks = {sym: block for sym, block in state.blocks.items() if sym not in goal.used}
            holders = [*state.env.values(), *(segment.end for segment in segments)]
            holders += [term for other in blocks.values() for term in other.values()]
            alone = holders.count(start) == 1
            links = (memory.read(state, start.sym, f.offset, f.scalar) for f in found.shape.links)
            if not block or any(link not in (NULL, found.end) for link in links):
                if alone and found.end == NULL:
                    self._structures[place.path] = found.shape
            elif not alone or place.path not in self._structures:
                return  # A cell that is always alone, such as a tail, is needed as a cell.
            apart = differ(start, found.end)
            if not state.proves(apart):
                self._empty.add(place.path)
            state.segments, state.blocks = [*segments, found], blocks
            state.facts = {fact: None for fact in state.facts if start.sym not in dict(fact.terms)}
            if place.path not in self._empty:
                state.facts[apart] = None
            return

    def _segments(self, state: State, start: Term, named: Collection[Term]) -> Iterator[tuple[Segment, Goal]]:
        """The segments that the heap has at `start`, with no named cell after the first."""
        block = state.blocks.get(start.sym)
        if (block.kind is not Kind.HEAP) if block else state.covering(start) is None:
            return
        inner = {term.sym for term in named} - {start.sym}
        ends = [NULL, *(term for term in named if term.sym and term.sym != start.sym)]
        for shape in self._shapes():
            if block and block.size.off != shape.layout.size and not shape.is_open:
                continue
            prev = Term("!prev") if shape.back else None
            last = Term("!last") if shape.back and not shape.is_tree else None
            for end in ends[: 1 if shape.is_tree else None]:
                case = Case(atoms=(wanted := Segment(shape, start, end, prev, last),))
                goal = Matcher(state, includes, framing=True).match(case, case)
                if goal is None or any(goal.value(term) is None for term in wanted.terms()):
                    continue
                starts = (state.segments[i].start.sym if isinstance(i, int) else i for i in goal.used)
                if inner.isdisjoint(starts) and all(isinstance(item, int | str) for item in goal.used):
                    yield wanted.substitute(goal.values), goal
