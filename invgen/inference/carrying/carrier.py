"""The cases of one loop's invariant: one for each shape that the loop is entered with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from invgen.errors import Deadline
from invgen.inference.carrying.changes import Changes
from invgen.inference.carrying.transcript import Transcript, Unfit
from invgen.inference.carrying.zone import Zone
from invgen.inference.extents import Extents
from invgen.ir.points import Name, Point
from invgen.kernel.certificate import Source
from invgen.kernel.symbolic.state import State
from invgen.layout import Field, Layouts
from invgen.learn.assemble import without_unused
from invgen.learn.detail import Detail, member
from invgen.logic.formula import Case, Cell, Formula, Items, Nul
from invgen.logic.terms import Fact, Term
from invgen.prove.entail import Missed
from invgen.prove.search import is_valid

MAX_CASES = 16
MAX_NUMBERS = 16


class _Carried:
    def __init__(self, origin: Source, shape: Case, zone: Zone) -> None:
        self.origin, self.shape, self.zone = origin, shape, zone
        self.refresh()

    def refresh(self) -> None:
        self.case = without_unused(self.shape._replace(facts=(*self.shape.facts, *self.zone.facts())))

    def admit(self, state: State, witnesses: Mapping[str, Term]) -> bool:
        """For a state that only its bounds keep out."""
        values = {key: term for key, term in state.env.items() if isinstance(key, str)}
        changed = self.zone.admit(state, {**values, **witnesses})
        self.refresh()
        return changed

    def forget(self, state: State, deadline: Deadline) -> bool:
        """For a state in which some of the arrays have been written over."""
        owning = tuple(part for part in self.shape.contents if isinstance(part, Items) and part.shape.owns)

        def holds(*parts: object) -> bool:
            kept = tuple(part for part in self.shape.contents if part in (*owning, *parts))
            return is_valid(state, (self.shape._replace(contents=kept),), deadline)

        kept = tuple(filter(holds, self.shape.contents)) if holds() else self.shape.contents
        if kept == self.shape.contents:
            return False
        self.shape = self.shape._replace(contents=kept)
        self.zone.drop(set(self.shape.exists).difference(self.shape.symbols()))
        self.refresh()
        return True


class Carrier:
    """Each method raises `Unfit` if the loop turns out to change more than was thought."""

    def __init__(
        self, point: Point, changes: Changes, extents: Extents, layouts: Layouts, implied: Sequence[Fact]
    ) -> None:
        self.point, self.changes, self.extents, self.layouts = point, changes, extents, layouts
        self.implied, self.detail = implied, extents.completed(Detail(arrays=True, explicit=True))
        self._cases: list[_Carried] = []

    @property
    def formula(self) -> Formula:
        return tuple(carried.case for carried in self._cases)

    def holds_source(self, source: Point) -> bool:
        """Whether a path from there has been round the loop."""
        depth = len(self.point) - 1
        function, place = source[depth] if len(source) > depth else ("", 0)
        return (*source[:depth], function) == (
            *self.point[:depth],
            self.point[-1][0],
        ) and place in self.changes.places

    def join(self, missed: Sequence[Missed]) -> list[Missed]:
        """Weaken the cases that these states come close to. Gives those that fit none."""
        cases = [(carried, carried.case) for carried in self._cases]
        rest, changed = [], False
        for item in missed:
            near = [(carried, case) for carried, case in cases if case in item.witnesses]
            if not near:
                rest.append(item)
                continue
            carried, case = min(near, key=lambda pair: len(item.unproved[pair[1]]))
            changed |= carried.admit(item.state, item.witnesses[case])
        if not rest and not changed:
            raise Unfit
        return [] if changed else rest

    def overwritten(self, state: State, deadline: Deadline) -> None:
        if not any(carried.forget(state, deadline) for carried in self._cases):
            raise Unfit

    def prune(self, is_current: Callable[[Source], bool]) -> None:
        """Drop the cases that came from a formula which has changed since. Those still needed will come again."""
        self._cases = [carried for carried in self._cases if is_current(carried.origin)]

    def enter(
        self,
        source: Source,
        state: State,
        names: Sequence[Name],
        ghosts: Sequence[Field],
        dead: Sequence[Name],
    ) -> None:
        """Add a case for this state."""
        moving = {name.field.name for name in (*names, *dead) if self._is_moving(name)}
        is_stored = self.changes.stored.__contains__
        transcript = Transcript(state, self.detail, self.layouts, lambda a, f: is_stored(member(a, f.offset)))
        fields = [*(name.field for name in names), *ghosts]
        shape = transcript.case(
            fields, moving, [name.field for name in dead if name.field.name not in moving]
        )
        if len(transcript.numbers) > MAX_NUMBERS or len(self._cases) == MAX_CASES:
            raise Unfit
        marks = {*_lengths(shape), *(n for name in names for n in self._ceilings(name))}
        known = (state.env[name.field.name] for name in names if name.field.name not in moving)
        marks.update(value.off for value in known if not value.sym)
        zone = Zone(transcript.state, transcript.numbers, transcript.moving, marks, [*transcript.related()])
        rising = {name.field.name for name in names if name.key in self.changes.rising}
        for sym in (sym for sym, name in transcript.moving.items() if name in rising):
            zone.loosen(sym, transcript.numbers[sym])
        new = _Carried(source, shape._replace(facts=(*shape.facts, *self.implied)), zone)
        if new.case in self.formula:
            raise Unfit
        self._cases.append(new)

    def _is_moving(self, name: Name) -> bool:
        if name.kind == "register":
            return name.frame == len(self.point) - 1 and name.key in self.changes.registers
        return name.kind == "memory" and self.extents.is_among(name, self.changes.stored)

    def _ceilings(self, name: Name) -> Collection[int]:
        return () if name.field.scalar.pointer else self.extents.ceilings(self.point[name.frame][0], name)


def _lengths(case: Case) -> set[int]:
    cells = [atom for atom in case.atoms if isinstance(atom, Cell)]
    found = {cell.size.off for cell in cells if not cell.size.sym and not cell.layout.size}
    return found | {part.place.off for part in case.contents if isinstance(part, Nul) and not part.place.sym}
