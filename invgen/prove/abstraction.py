"""Chooses how to weaken states where many paths join, so that more of them are equal."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from invgen import ir
from invgen.kernel import joins
from invgen.kernel.certificate import Abstract, Forget, Read, Widen
from invgen.kernel.entailment.goals import Goal
from invgen.kernel.execution.events import Path
from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.keys import Key, Variable
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic.formula import Case, Segment, Shape
from invgen.logic.terms import NULL, Term, constant, differ
from invgen.prove.matching import Matcher, written
from invgen.prove.search import Search


class Abstraction(IntEnum):
    """How much may be forgotten. A source that fails at one level is executed again at a lower one."""

    NOTHING = 0
    UNKNOWNS = 1
    """Integers that are not constants, and the cases that a function tells apart only to compute one."""
    DIFFERENCES = 2
    """Also constants that differ between paths, dead pointers, and how many cells a structure has."""
    NUMBERS = 3
    """Also every integer that a variable holds. Flags then multiply no paths."""


class Weakener:
    """Has the kernel weaken one path's state, and writes down each step."""

    def __init__(self, program: ir.Program, path: Path, search: Search) -> None:
        self.program, self.path, self.state, self.search = program, path, path.state, search

    def forget(self, step: Forget) -> None:
        if step.registers or step.bytes or step.facts:
            joins.forget(self.program, self.path, step)
            self.search.steps.append(step)

    def registers(self) -> list[Variable]:
        return [key for key in self.state.env if isinstance(key, tuple) and key[0] >= 0]

    def forget_unknowns(self) -> None:
        env, ranges, blocks = self.state.env, self.state.ranges, self.state.blocks
        registers = (key for key in self.registers() if env[key].sym in ranges and env[key].sym not in blocks)
        slots = (
            (sym, offset, scalar.size)
            for sym, block in blocks.items()
            for offset, (scalar, term, _) in block.slots.items()
            if term.sym in ranges and not scalar.pointer
        )
        self.forget(Forget(tuple(registers), tuple(slots)))

    def forget_numbers(self, integers: Iterable[Variable]) -> None:
        """A register of integer type that holds an address keeps it."""
        env, blocks, places = self.state.env, self.state.blocks, list[tuple[str, int, int]]()
        for sym, block in blocks.items():
            if block.kind is Kind.VARIABLE and not block.layout.arrays:
                slots = memory.spelled(block).slots.items()
                places += [(sym, 0, 0)] * block.zero
                places += [
                    (sym, at, s.scalar.size)
                    for at, s in slots
                    if not s.scalar.pointer and s.value.sym not in blocks
                ]
        registers = (key for key in integers if key in env and env[key].sym not in blocks)
        self.forget(Forget(tuple(registers), tuple(places)))


class _Place(NamedTuple):
    """A register, or a field that a register leads to."""

    path: tuple[Hashable, ...]
    """The register's key, then the offset of each field on the way. It is the same on every path."""
    pointer: bool
    at: Variable | Read

    def read(self, state: State) -> Term | None:
        if not isinstance(self.at, Read):
            return state.env[self.at]
        block = state.blocks.get(self.at.block)
        return block.slots[self.at.offset.off].value if block else None

    def forgetting(self) -> Forget:
        if isinstance(self.at, Read):
            return Forget(bytes=((self.at.block, self.at.offset.off, self.at.scalar.size),))
        return Forget((self.at,))


class Differences:
    """What the states at one join have differed in. `shapes` gives the predicates to fold cells into."""

    def __init__(self, shapes: Callable[[], Iterable[Shape]]) -> None:
        self._shapes = shapes
        self._numbers: dict[Hashable, Term | None] = {}
        """The constant in each place, or None once it has held two."""
        self._structures: dict[Hashable, Shape] = {}
        """The places that have held a structure of more than one cell."""
        self._empty: set[Hashable] = set()
        """The places that may have held an empty one."""

    def forget(
        self, weakener: Weakener, registers: Iterable[tuple[Variable, bool]], keys: Iterable[Key]
    ) -> None:
        """It starts from the `registers`, each with whether it holds a pointer. `keys` are all of `env`, in order."""
        state, cells = weakener.state, {shape.layout for shape in self._shapes()}
        places = [_Place((key,), pointer, key) for key, pointer in registers if key in state.env]
        headers = (b for b in state.blocks.values() if b.kind is not Kind.HEAP or b.layout not in cells)
        held = [
            *(state.env[key] for key in keys if key in state.env),
            *(t for b in headers for t in b.values()),
        ]
        named, entered = dict.fromkeys(held), set()
        for place in places:
            if (value := place.read(state)) is None:
                continue
            if not place.pointer:
                if self._numbers.setdefault(place.path, value) != value:
                    self._numbers[place.path] = None
                    weakener.forget(place.forgetting())
            elif value == NULL:
                self._empty.add(place.path)
                if shape := self._structures.get(place.path):
                    joins.widen(state, step := Widen(place.at, shape))
                    weakener.search.steps.append(step)
            else:
                self._fold(weakener, place, value, named)
                if value.sym not in entered and (block := state.blocks.get(value.sym)):
                    entered.add(value.sym)
                    places += [
                        _Place((*place.path, at), scalar.pointer, Read(value.sym, constant(at), scalar))
                        for at, (scalar, *_) in sorted(block.slots.items())
                    ]

    def _fold(self, weakener: Weakener, place: _Place, start: Term, named: Collection[Term]) -> None:
        """Put one segment in place of the pieces from `start` to the next named one."""
        state = weakener.state
        if place.path in self._empty and any(s[1:3] == (start, NULL) for s in state.segments):
            weakener.forget(Forget(facts=(differ(start, NULL),) * (differ(start, NULL) in state.facts)))
            if place.path in self._structures:
                return
        for found, goal in self._segments(weakener, start, named):
            holders = [
                *state.env.values(),
                *(s.end for i, s in enumerate(state.segments) if i not in goal.used),
            ]
            holders += [
                term for sym, b in state.blocks.items() if sym not in goal.used for term in b.values()
            ]
            alone, scratch = holders.count(start) == 1, state.copy()
            links = (memory.read(scratch, start.sym, f.offset, f.scalar) for f in found.shape.links)
            if start.sym not in state.blocks or any(link not in (NULL, found.end) for link in links):
                if alone and found.end == NULL:
                    self._structures[place.path] = found.shape
            elif not alone or place.path not in self._structures:
                return  # A cell that is always alone, such as a tail, is needed as a cell.
            apart = differ(start, found.end)
            if not state.proves(apart):
                self._empty.add(place.path)
            step = Abstract(written(Case(atoms=(found,)), goal), (apart,) * (place.path not in self._empty))
            joins.abstract(state, step, goal)
            weakener.search.steps.append(step)
            others = (
                fact for fact in state.facts if start.sym in dict(fact.terms) and fact not in step.facts
            )
            weakener.forget(Forget(facts=tuple(others)))
            return

    def _segments(
        self, weakener: Weakener, start: Term, named: Collection[Term]
    ) -> Iterator[tuple[Segment, Goal]]:
        """The segments that the heap has at `start`, with no named cell after the first."""
        state, search = weakener.state, weakener.search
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
                goal = Matcher(state, search, framing=True).match(case, case, journal=search.steps)
                if goal is None or any(goal.value(term) is None for term in wanted.terms()):
                    continue
                starts = (state.segments[i].start.sym if isinstance(i, int) else i for i in goal.used)
                if inner.isdisjoint(starts) and all(isinstance(item, int | str) for item in goal.used):
                    yield wanted.substitute(goal.values), goal
