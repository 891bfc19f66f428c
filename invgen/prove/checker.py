"""The checker. It alone constructs `Proved`, and it treats a predicted formula like a user's.

Every case of every invariant and precondition that is reached is a source. From each source all paths
are executed to the next cut points, and each must arrive in a state that entails the formula there.
"""

from __future__ import annotations

import heapq
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import count
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from invgen import ir
from invgen.errors import Deadline, InputError, Span
from invgen.ir import facts, taints
from invgen.ir.points import ENTRY, EXIT, GLOBAL, Point
from invgen.kernel.execution.access import static_address
from invgen.kernel.execution.execute import Alarm, Arrival, Event, Executor, Path, Refusal
from invgen.kernel.execution.naming import OLD, Naming, mentioned
from invgen.kernel.symbolic import solver
from invgen.kernel.symbolic.state import State
from invgen.layout import LITERAL
from invgen.logic.formula import Case, Cell, Contract, Formula, Segment, Shape, field_symbol, items
from invgen.logic.reading import mentions_read
from invgen.logic.terms import NULL, Term, equal
from invgen.logic.validate import validate
from invgen.prove.blur import Blur
from invgen.prove.entail import Matched, Missed, entail
from invgen.settings import Settings

FUEL = 200_000
"""How many stretches of straight code are executed from one source."""
MAX_ARGUMENTS = 1 << 28
MAX_ESCAPES = 24
"""How many failed entailments are reported at once."""


class Annotations(Protocol):
    """What the checker asks of whoever supplies the formulas."""

    def invariant(self, point: Point) -> Formula: ...

    def unrolled(self, point: Point) -> bool:
        """Whether the loop is executed in full, with no invariant."""

    def contract(self, function: str) -> Contract | None:
        """None for a function whose body is executed at each call, and for the `main` of a program."""


class Source(NamedTuple):
    """Where paths start: a case of an invariant or a precondition, or with no case, the program's start."""

    point: Point
    case: Case | None


class Escape(NamedTuple):
    """A state that the formula at `point` was not shown to cover. Its `env` holds the names' values."""

    point: Point
    missed: Missed
    span: Span


class Obligations(Struct):
    """The paths from one source, and the entailments that were proved for their ends."""

    events: list[Event]
    contracts: dict[str, Contract | None]
    blurred: Blur
    """What was forgotten on the way. If anything was, a failure may not be a real one."""
    promises: Mapping[tuple[Point, str], bool]
    seeds: Set[taints.Seed]
    """The tainted numbers that they may make."""
    passed: Set[tuple[str, int]]
    marks: taints.Marks
    """What was not believed."""
    leaves: dict[int, list[Matched]] = field(default_factory=dict)


class Proved(Struct, frozen=True):
    invariants: Mapping[Point, Formula]
    contracts: Mapping[str, Contract]
    assumptions: tuple[str, ...]
    record: Mapping[Source, Obligations]


class Failed(Struct, frozen=True):
    """The obligations of one source that could not be shown."""

    source: Source
    escapes: tuple[Escape, ...]
    alarm: Alarm | None


class IllFormed(InputError):
    def __init__(self, point: Point, message: str) -> None:
        super().__init__(message)
        self.point = point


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
    return ((point[0][0], sys.maxsize),) if point[-1][1] == EXIT else point


class Checker:
    """Remembers what it has shown, so that checking again costs only what changed."""

    def __init__(
        self,
        naming: Naming,
        settings: Settings,
        annotations: Annotations,
        deadline: Deadline,
        fuel: int = FUEL,
    ) -> None:
        self.naming, self.annotations, self.deadline, self.fuel = naming, annotations, deadline, fuel
        self.executor = Executor(naming, settings, deadline, self._contract, annotations.unrolled)
        self.executed = 0
        """How many sources have been executed: a measure of work that is the same on every machine."""
        self.tolerance = Blur.NOTHING
        """A state that escapes is reported even if it may have done so only because this much was forgotten."""
        self.most = max(Blur)
        """What may be forgotten at first."""
        self._blur: dict[Source | Point, Blur] = {}
        """The most that may be forgotten from a source, and at each point, the least that a source needed."""
        self._shown: dict[Source, Obligations] = {}
        self._asked: dict[str, Contract | None] = {}
        self._latest: tuple[Formula, Sequence[str]] = (), ()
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

    def verify(self, quick: bool = False) -> Proved | Failed:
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
                reached.add(((entry, ENTRY),), [None])
            if failure := self._follow(reached, quick):
                return failure
            seeds = seeds.union(*(obligations.seeds for obligations in reached.record.values()))
            if self._marks(seeds) == marks:
                break
            if not self._was_repeated:  # The first repetition is free.
                self._was_repeated, self.deadline.spent = True, 0
        self._seeds = seeds
        assumptions = (*self.naming.program.functions[entry].assumptions, *self.executor.assumptions)
        return Proved(
            reached.invariants, reached.contracts, tuple(dict.fromkeys(assumptions)), reached.record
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
            reached.add(((function, ENTRY),), self._validated(((function, ENTRY),), contract.requires))
            self._validated(((function, EXIT),), contract.ensures)

    def _follow(self, reached: _Reached, quick: bool) -> Failed | None:
        while reached.queue:
            horizon, _, _, source = heapq.heappop(reached.queue)
            failure = self._check(reached, source, horizon, 1 if quick else MAX_ESCAPES)
            while failure and not quick:
                blurred = reached.record[source].blurred
                if blurred <= (Blur.NOTHING if failure.alarm else self.tolerance):
                    break
                self._blur[source] = Blur(blurred - 1)
                del self._shown[source]
                failure = self._check(reached, source, horizon, MAX_ESCAPES)
            if failure:
                return failure
            ends = (_rank(e.point) for e in reached.record[source].events if isinstance(e, Arrival))
            if further := min((end for end in ends if end > horizon), default=None):
                reached.schedule(source, further)
            elif source in self._blur:
                self._blur[source.point] = min(self._blur[source], self._blur.get(source.point, self.most))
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
                escapes.append(Escape(event.point, event.missed, event.span))
            elif isinstance(event, Arrival) and _rank(event.point) <= horizon and len(escapes) < most:
                formula = self._goal(reached, event.point)
                with solver.until(self.deadline):
                    escapes += self._arrive(event, formula, obligations.leaves, index)
        return Failed(source, tuple(escapes), None) if escapes else None

    def _goal(self, reached: _Reached, point: Point) -> Formula:
        if point[-1][1] == EXIT:
            return reached.contracts[point[0][0]].ensures
        if point not in reached.invariants:
            reached.invariants[point] = self._validated(point, self.annotations.invariant(point))
            reached.add(point, reached.invariants[point])
        return reached.invariants[point]

    def ghosts(self, point: Point) -> tuple[str, ...]:
        contract = self.annotations.contract(point[0][0])
        return self.naming.ghosts(point[0][0], contract.requires) if contract else ()

    def _validated(self, point: Point, formula: Formula) -> Formula:
        if new := tuple(case for case in formula if (point, case) not in self._valid):
            try:
                validate(new, self.naming.scope(point, self.ghosts(point)))
            except InputError as problem:
                raise IllFormed(point, str(problem)) from None
            if point[-1][1] == EXIT and any(map(mentions_read, new)):
                why = "what is `read` goes back to the caller, so `ensures` cannot have it"
                raise IllFormed(point, f"ill-formed formula: {why}")
            self._valid.update((point, case) for case in new)
        return formula

    def _obligations(self, source: Source) -> Obligations:
        known, marks = self._shown.get(source), self.executor.marks
        if known and known.marks is not marks:
            sites = (known.marks.keys() | marks.keys()) & known.passed
            known = known if all(known.marks.get(site) == marks.get(site) for site in sites) else None
        if known is None or any(
            self.annotations.contract(name) != used for name, used in known.contracts.items()
        ):
            self._asked = {}
            self.executor.promises, self.executor.seeds, self.executor.passed = {}, set(), set()
            self.executed += 1
            events: list[Event] = []
            self.executor.blurred, self.executor.shapes = Blur.NOTHING, self._shapes(source, events)
            blur = self._blur.get(source, self._blur.get(source.point, self.most))
            for path in start_of(self.naming, source, self.ghosts(source.point)):
                for event in self.executor.run(path, self.fuel, blur):
                    events.append(event)
                    if isinstance(event, Alarm):
                        break
            self._shown[source] = known = Obligations(
                events,
                self._asked,
                self.executor.blurred,
                self.executor.promises,
                self.executor.seeds,
                self.executor.passed,
                marks,
            )
        return known

    def _shapes(self, source: Source, events: Sequence[Event]) -> Callable[[], Iterable[Shape]]:
        """The predicates without arguments or a sentinel in the formulas that the paths so far have come from or to."""
        found: dict[Shape, None] = {}
        fresh: list[Formula] = [(source.case,)] if source.case else []
        done = 0

        def shapes() -> Iterable[Shape]:
            nonlocal done
            for point in dict.fromkeys(e.point for e in events[done:] if isinstance(e, Arrival)):
                contract = self.annotations.contract(point[0][0]) if point[-1][1] == EXIT else None
                fresh.append(contract.ensures if contract else self.annotations.invariant(point))
            atoms = (atom for formula in fresh for case in formula for atom in case.atoms)
            plain = (a for a in atoms if isinstance(a, Segment) and not a.args and a.leaf == NULL)
            found.update((atom.shape, None) for atom in plain)
            done = len(events)
            fresh.clear()
            return sorted(found, key=lambda shape: -len(shape.fields))

        return shapes

    def _mentioned(self, formula: Formula) -> Sequence[str]:
        if formula is not self._latest[0]:
            self._latest = formula, mentioned(formula)
        return self._latest[1]

    def _arrive(
        self, arrival: Arrival, formula: Formula, shown: dict[int, list[Matched]], index: int
    ) -> list[Escape]:
        if index in shown and all(leaf.case in formula for leaf in shown[index]):
            return []
        state, site = arrival.state.copy(), self.naming.site(arrival.point)
        first = self.naming.program.functions[arrival.point[0][0]]
        for key in set(first.params) - facts.assigned(first) if arrival.point[-1][1] >= 0 else ():
            if (OLD, key) in state.env:  # A join may have forgotten the parameter itself.
                state.env.setdefault((0, key), state.env[OLD, key])
        texts = [
            text
            for text, name in site.names.items()
            if name.kind != "address" or name.frame != GLOBAL or (GLOBAL, name.key) in state.env
        ]
        values = self.naming.values(
            state, site.point, (*texts, *self.ghosts(site.point), *self._mentioned(formula))
        )
        state.env = dict(values.items())
        state.record("arrive", site.point)
        leaves, escapes = [], []
        for leaf in entail(state, formula, self.deadline):
            if isinstance(leaf, Matched):
                leaves.append(leaf)
                continue
            escapes.append(Escape(site.point, leaf, site.span))
            if len(escapes) == 2:
                break
        if not escapes:
            shown[index] = leaves
        return escapes


def _command_line(program: ir.Program) -> Case:
    layout, count, vector, text = (
        program.layouts.argv(program.model.pointer),
        Term("argc"),
        Term("argv"),
        Term("text"),
    )
    item = layout.arrays[0].item
    bound = {text.sym: field_symbol(item.fields[0])}
    strings = items(
        item, vector, 0, NULL, count, (Case(("size",), (), (Cell(text, LITERAL, Term("size")),)),), bound
    )
    end = items(item, vector, 0, count, count.plus(1), (Case(facts=(equal(text, NULL),)),), bound)
    return Case((), (), (Cell(vector, layout, count.plus(1)),), (strings, end))


def start_of(naming: Naming, source: Source, ghosts: Sequence[str]) -> Iterator[Path]:
    """The path that leaves a source, unless its case is contradictory."""
    point, case = source
    name, pc = point[-1]
    state = State(naming.program.model) if case is None else naming.blank(point)
    for key in naming.globals_of(name) if case is None else ():
        static_address(state, naming.program, key, initial=True)
    for parameter in naming.site(point).names.values() if pc == ENTRY else ():
        if parameter.kind == "register":
            state.env[OLD, parameter.key] = naming.value(state, parameter)
    if case is None and (keys := naming.program.command_line):
        count, vector = state.between(1, MAX_ARGUMENTS), Term(state.fresh())
        for frame in (0, OLD):
            state.env.update(zip(((frame, key) for key in keys), (count, vector), strict=False))
        if len(keys) > 1:
            state.produce(_command_line(naming.program), {"argc": count, "argv": vector})
    if case is None or state.produce(case, naming.values(state, point, (*case.free(), *ghosts))):
        yield Path(state, (*point[:-1], (name, 0 if pc == ENTRY else pc + 1)))
