"""Searches for a certificate of some annotations. It treats a predicted formula like a user's.

Every case of every invariant and precondition that is reached is a source. What has been shown from each is
remembered, so that after a change to the annotations only what it touches is searched again.
"""

from __future__ import annotations

import heapq
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import count
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from invgen.errors import Deadline, Span
from invgen.ir import taints
from invgen.ir.points import EXIT, Point, entry_of, exit_of, owner_of, place_of
from invgen.kernel.certificate import Certificate, Source
from invgen.kernel.execution import cuts
from invgen.kernel.execution.events import Alarm, Arrival, Event, Refusal
from invgen.kernel.execution.naming import Naming, mentioned
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic import solver
from invgen.logic.formula import Case, Contract, Formula, Segment, Shape
from invgen.logic.terms import NULL
from invgen.prove.abstraction import Abstraction
from invgen.prove.entail import Missed
from invgen.prove.paths import Explorer
from invgen.prove.search import Search, lemmas_of
from invgen.settings import Settings

FUEL = 200_000
"""How many stretches of straight code are executed from one source."""
MAX_ESCAPES = 24
"""How many failed entailments are reported at once."""


class Annotations(Protocol):
    """What the checker asks of whoever supplies the formulas."""

    def invariant(self, point: Point) -> Formula: ...

    def unrolled(self, point: Point) -> bool:
        """Whether the loop is executed in full, with no invariant."""

    def contract(self, function: str) -> Contract | None:
        """None for a function whose body is executed at each call, and for the `main` of a program."""


class Fixed(NamedTuple):
    """Annotations that do not change. A loop that has none is executed in full."""

    invariants: Mapping[Point, Formula]
    contracts: Mapping[str, Contract]

    def invariant(self, point: Point) -> Formula:
        return self.invariants[point]

    def unrolled(self, point: Point) -> bool:
        return point not in self.invariants

    def contract(self, function: str) -> Contract | None:
        return self.contracts.get(function)


class Escape(NamedTuple):
    """A state that the formula at `point` was not shown to cover. Its `env` holds the names' values."""

    point: Point
    missed: Missed
    span: Span


class Entailed(NamedTuple):
    """An arrival has been shown to entail any formula that has these cases and these `unseen` addresses."""

    point: Point
    cases: list[Case]
    addresses: tuple[str, ...]
    search: Search


class Obligations(Struct):
    """The paths from one source, and the entailments that were proved for their ends."""

    events: list[Event]
    search: Search
    abandoned: int
    """Its steps lead to all the events but so many at the start."""
    contracts: dict[str, Contract | None]
    ghosts: tuple[str, ...]
    forgotten: Abstraction
    """If anything was, a failure may not be a real one."""
    promises: Mapping[tuple[Point, str], bool]
    seeds: Set[taints.Seed]
    """The tainted numbers that they may make."""
    passed: Set[tuple[str, int]]
    marks: taints.Marks
    """What was not believed."""
    entailed: dict[int, Entailed] = field(default_factory=dict)
    """By the index of the arrival."""

    def searches(self) -> list[Search]:
        ends = (index for index in sorted(self.entailed) if index >= self.abandoned)
        return [self.search, *(self.entailed[index].search for index in ends)]


class Found(Struct, frozen=True):
    """The search has succeeded. That is no proof until the kernel has checked its certificate."""

    invariants: Mapping[Point, Formula]
    contracts: Mapping[str, Contract]
    seeds: frozenset[taints.Seed]
    searches: Mapping[Source, Sequence[Search]]
    entered: Set[Source]
    """The cases that a path from another source has matched."""
    promises: Sequence[Mapping[tuple[Point, str], bool]]

    def certificate(self) -> Certificate:
        proofs = {
            source: tuple(step for s in parts for step in s.steps) for source, parts in self.searches.items()
        }
        lemmas = lemmas_of(search for parts in self.searches.values() for search in parts)
        return Certificate(self.invariants, self.contracts, self.seeds, proofs, lemmas)


class Failed(Struct, frozen=True):
    """The obligations of one source that could not be shown."""

    source: Source
    escapes: tuple[Escape, ...]
    alarm: Alarm | None


class _Reached:
    """The formulas that one check has come to, each of whose cases is queued as a source."""

    def __init__(self) -> None:
        self.invariants: dict[Point, Formula] = {}
        self.contracts: dict[str, Contract] = {}
        self.record: dict[Source, Obligations] = {}
        self.queue: list[tuple[Point, bool, int, Source]] = []
        """Each source with the furthest point whose entailments are due, so that a loop settles before its exits."""
        self._tickets = count()

    def add(self, point: Point, cases: Iterable[Case | None]) -> None:
        for case in cases:
            self.schedule(Source(point, case), point)

    def schedule(self, source: Source, horizon: Point) -> None:
        heapq.heappush(self.queue, (horizon, horizon == source.point, next(self._tickets), source))


def _rank(point: Point) -> Point:
    """For program order, in which a function's exit comes last."""
    return ((owner_of(point), sys.maxsize),) if place_of(point) == EXIT else point


class Checker:
    def __init__(
        self,
        naming: Naming,
        settings: Settings,
        annotations: Annotations,
        deadline: Deadline,
        fuel: int = FUEL,
    ) -> None:
        self.naming, self.annotations, self.deadline, self.fuel = naming, annotations, deadline, fuel
        self.executor = Explorer(naming, settings, deadline, self._contract, annotations.unrolled)
        self.executed = 0
        """How many sources have been executed: a measure of work that is the same on every machine."""
        self.tolerance = Abstraction.NOTHING
        """A state that escapes is reported even if it may have done so only because this much was forgotten."""
        self.most = max(Abstraction)
        """What may be forgotten at first."""
        self._levels: dict[Source | Point, Abstraction] = {}
        """The most that may be forgotten from a source, and at each point, the least that a source needed."""
        self._shown: dict[Source, Obligations] = {}
        self._asked: dict[str, Contract | None] = {}
        self._latest: tuple[Formula, Sequence[str]] = (), ()
        self._ghosts: dict[str, tuple[Formula, tuple[str, ...]]] = {}
        self._valid: set[tuple[Point, Case]] = set()
        self._seeds = frozenset[taints.Seed]()
        """Those of the last proof. The next is likely to have them too."""
        self._was_repeated = False
        self._spread: dict[frozenset[taints.Seed], taints.Marks] = {self._seeds: {}}

    def extend(self, deadline: Deadline) -> None:
        self.deadline = self.executor.deadline = deadline

    def _contract(self, function: str) -> Contract | None:
        self._asked[function] = self.annotations.contract(function)
        return self._asked[function]

    def verify(self, quick: bool = False) -> Found | Failed:
        """Entailments are taken in the order of their ends, and the first source that fails ends the check.

        All of its entailments that fail are reported, up to a limit. A `quick` check reports just one, and
        does not try a source again with less forgotten.
        """
        entry, seeds = self.naming.program.entry, self._seeds
        while True:  # Until every tainted number that the proof may make has been followed.
            self.executor.marks = marks = self._marks(seeds)
            reached = _Reached()
            self._use(reached, entry, self.annotations.contract(entry))
            if entry not in reached.contracts:
                reached.add(entry_of(entry), [None])
            if failure := self._follow(reached, quick):
                return failure
            seeds = seeds.union(*(obligations.seeds for obligations in reached.record.values()))
            if self._marks(seeds) == marks:
                break
            if not self._was_repeated:  # The first repetition is free.
                self._was_repeated, self.deadline.spent = True, 0
        self._seeds = seeds
        record = reached.record
        matched = ((source, shown) for source, own in record.items() for shown in own.entailed.values())
        return Found(
            reached.invariants,
            reached.contracts,
            seeds,
            {source: obligations.searches() for source, obligations in record.items()},
            {Source(s.point, case) for source, s in matched for case in s.cases if source != (s.point, case)},
            [obligations.promises for obligations in record.values()],
        )

    def _marks(self, seeds: frozenset[taints.Seed]) -> taints.Marks:
        if seeds not in self._spread:
            self._spread[seeds] = taints.marks(self.naming.program, seeds, self.deadline)
        return self._spread[seeds]

    def probe(self, point: Point) -> Failed | None:
        """The next failure from a loop onwards. It saves going over the start again, and proves nothing."""
        reached = _Reached()
        reached.invariants[point] = self._validated(point, self.annotations.invariant(point))
        reached.add(point, reached.invariants[point])
        return self._follow(reached, quick=False)

    def _use(self, reached: _Reached, function: str, contract: Contract | None) -> None:
        if contract is not None and function not in reached.contracts:
            reached.contracts[function] = contract
            reached.add(entry_of(function), self._validated(entry_of(function), contract.requires))
            self._validated(exit_of(function), contract.ensures)

    def _follow(self, reached: _Reached, quick: bool) -> Failed | None:
        while reached.queue:
            horizon, _, _, source = heapq.heappop(reached.queue)
            failure = self._check(reached, source, horizon, 1 if quick else MAX_ESCAPES)
            while failure and not quick:
                forgotten = reached.record[source].forgotten
                if forgotten <= (Abstraction.NOTHING if failure.alarm else self.tolerance):
                    break
                self._levels[source] = Abstraction(forgotten - 1)
                del self._shown[source]
                failure = self._check(reached, source, horizon, MAX_ESCAPES)
            if failure:
                return failure
            ends = (_rank(e.point) for e in reached.record[source].events if isinstance(e, Arrival))
            if further := min((end for end in ends if end > horizon), default=None):
                reached.schedule(source, further)
            elif source in self._levels:
                self._levels[source.point] = min(
                    self._levels[source], self._levels.get(source.point, self.most)
                )
        return None

    def _check(self, reached: _Reached, source: Source, horizon: Point, most: int) -> Failed | None:
        reached.record[source] = obligations = self._obligations(source)
        for function, contract in obligations.contracts.items():
            self._use(reached, function, contract)
        escapes: list[Escape] = []
        for index, event in enumerate(obligations.events):
            if isinstance(event, Alarm):
                return Failed(source, (), event)
            if isinstance(event, Refusal):
                escapes.append(Escape(event.point, _explained(event), event.span))
            elif isinstance(event, Arrival) and _rank(event.point) <= horizon and len(escapes) < most:
                formula = self._goal(reached, event.point)
                with solver.until(self.deadline):
                    escapes += self._arrive(event, formula, obligations, index)
        return Failed(source, tuple(escapes), None) if escapes else None

    def _goal(self, reached: _Reached, point: Point) -> Formula:
        if place_of(point) == EXIT:
            return reached.contracts[owner_of(point)].ensures
        if point not in reached.invariants:
            reached.invariants[point] = self._validated(point, self.annotations.invariant(point))
            reached.add(point, reached.invariants[point])
        return reached.invariants[point]

    def ghosts(self, point: Point) -> tuple[str, ...]:
        contract = self.annotations.contract(function := owner_of(point))
        if contract is None:
            return ()
        known = self._ghosts.get(function)
        if known is None or known[0] is not contract.requires:
            known = self._ghosts[function] = (
                contract.requires,
                self.naming.ghosts(function, contract.requires),
            )
        return known[1]

    def _validated(self, point: Point, formula: Formula) -> Formula:
        if new := tuple(case for case in formula if (point, case) not in self._valid):
            cuts.validate_at(self.naming, point, self.ghosts(point), new)
            self._valid.update((point, case) for case in new)
        return formula

    def _obligations(self, source: Source) -> Obligations:
        known, marks = self._shown.get(source), self.executor.marks
        if known and known.marks is not marks:
            sites = (known.marks.keys() | marks.keys()) & known.passed
            known = known if all(known.marks.get(site) == marks.get(site) for site in sites) else None
        ghosts, executor = self.ghosts(source.point), self.executor
        if (
            known
            and known.ghosts == ghosts
            and all(self.annotations.contract(f) == c for f, c in known.contracts.items())
        ):
            return known
        self._asked, events = {}, list[Event]()
        self.executed += 1
        executor.reset()
        executor.shapes = self._shapes(source, events)
        level = self._levels.get(source, self._levels.get(source.point, self.most))
        for path in cuts.start_of(self.naming, source, ghosts):
            for event in executor.run(path, self.fuel, level):
                events.append(event)
                if isinstance(event, Alarm):
                    break
        self._shown[source] = Obligations(
            events,
            executor.search,
            executor.abandoned,
            self._asked,
            ghosts,
            executor.forgotten,
            executor.promises,
            executor.seeds,
            executor.passed,
            marks,
        )
        return self._shown[source]

    def _shapes(self, source: Source, events: Sequence[Event]) -> Callable[[], Iterable[Shape]]:
        """The predicates without arguments or a sentinel in the formulas that the paths so far have come from or to."""
        found: dict[Shape, None] = {}
        fresh: list[Formula] = [(source.case,)] if source.case else []
        done = 0

        def shapes() -> Iterable[Shape]:
            nonlocal done
            for point in dict.fromkeys(e.point for e in events[done:] if isinstance(e, Arrival)):
                contract = self.annotations.contract(owner_of(point)) if place_of(point) == EXIT else None
                fresh.append(contract.ensures if contract else self.annotations.invariant(point))
            atoms = (atom for formula in fresh for case in formula for atom in case.atoms)
            plain = (a for a in atoms if isinstance(a, Segment) and not a.args and a.leaf == NULL)
            found.update((atom.shape, None) for atom in plain)
            done = len(events)
            fresh.clear()
            return sorted(found, key=lambda shape: -len(shape.fields))

        return shapes

    def _addresses(self, formula: Formula) -> Sequence[str]:
        if formula is not self._latest[0]:
            self._latest = formula, sorted(text for text in mentioned(formula) if text[0] == "&")
        return self._latest[1]

    def _arrive(
        self, arrival: Arrival, formula: Formula, obligations: Obligations, index: int
    ) -> list[Escape]:
        site, known = self.naming.site(arrival.point), obligations.entailed.get(index)
        addresses = cuts.unseen(self.naming, arrival, self._addresses(formula))
        if known and known.addresses == addresses and all(case in formula for case in known.cases):
            return []
        state = cuts.arrived(self.naming, arrival, self.ghosts(site.point), addresses)
        search, cases, escapes = Search(self.deadline), [], []
        for leaf in search.entail(state, formula):
            if isinstance(leaf, Matched):
                cases.append(leaf.case)
                continue
            escapes.append(Escape(site.point, leaf, site.span))
            if len(escapes) == 2:
                break
        if not escapes:
            obligations.entailed[index] = Entailed(site.point, cases, addresses, search)
        return escapes


def _explained(refusal: Refusal) -> Missed:
    return refusal.missed if isinstance(refusal.missed, Missed) else Missed(refusal.missed.state)
