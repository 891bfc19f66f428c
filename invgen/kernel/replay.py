"""Checks a certificate from its first step to its last. Nothing else makes a `Proved`.

Every case of every invariant and precondition is a source. From each source all paths are executed to the next cut
points, and each must arrive in a state that entails the formula there.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from invgen import ir
from invgen.errors import Deadline, InputError
from invgen.ir import taints
from invgen.ir.pointers import Site
from invgen.ir.points import EXIT, Point, entry_of, exit_of, is_in_code, owner_of, place_of
from invgen.kernel import joins
from invgen.kernel.certificate import (
    Abstract,
    Certificate,
    Collect,
    Execute,
    Forget,
    Join,
    Lemma,
    Merge,
    Rejected,
    Source,
    Steps,
    Widen,
    require,
)
from invgen.kernel.execution import cuts
from invgen.kernel.execution.events import Alarm, Arrival, Ended, Event, Path, Refusal, Retry
from invgen.kernel.execution.execute import Executor
from invgen.kernel.execution.naming import Naming, mentioned
from invgen.kernel.prover import Matched, is_valid
from invgen.kernel.script import Lemmas, Script
from invgen.kernel.symbolic import solver
from invgen.kernel.symbolic.state import State, Undecided
from invgen.logic.formula import Case, Contract, Formula
from invgen.logic.terms import Term
from invgen.settings import Settings

Watcher = Callable[[Source, Arrival | Matched | Ended], None]
"""Is shown the end of each path, and after an arrival, the leaves of its entailment."""


class Proved(Struct, frozen=True):
    """No run fails that starts as the entry point's contract says, or if it has none, at the program's start.

    The contract of a function with no body is taken on trust.
    """

    certificate: Certificate
    assumptions: tuple[str, ...]
    passed_loops: frozenset[Site]
    """Those that were executed in full."""
    entered: frozenset[str]
    """The functions that were executed at a call."""

    @property
    def invariants(self) -> Mapping[Point, Formula]:
        return self.certificate.invariants

    @property
    def contracts(self) -> Mapping[str, Contract]:
        return self.certificate.contracts


def check(
    naming: Naming,
    settings: Settings,
    certificate: Certificate,
    deadline: Deadline,
    watch: Watcher | None = None,
) -> Proved:
    """Raises `Rejected` or `OutOfTime` otherwise."""
    replay = _Replay(naming, settings, certificate, deadline, watch or (lambda *_: None))
    with _strictly(deadline):
        replay.run()
    executor, entry = replay.executor, naming.program.functions[naming.program.entry]
    assumptions = tuple(dict.fromkeys((*entry.assumptions, *executor.assumptions)))
    return Proved(certificate, assumptions, frozenset(executor.passed_loops), frozenset(executor.entered))


def check_entailment(
    left: Formula, right: Formula, steps: Steps, lemmas: Mapping[Lemma, Steps], deadline: Deadline
) -> None:
    """Raises `Rejected` or `OutOfTime` unless the steps show `left |- right`."""
    script = Script(steps, Lemmas(lemmas))
    with _strictly(deadline):
        for state in filter(None, (premise(case, left + right) for case in left)):
            require(is_valid(script, state, right), "an entailment is not shown")
        script.finish()


def premise(case: Case, both: Formula) -> State | None:
    """The state of one case of an entailment's left side, unless it is contradictory."""
    state = State()
    state.env.update((name, Term(state.fresh())) for name in mentioned(both))
    return state if state.produce(case, state.names) else None


@contextmanager
def _strictly(deadline: Deadline) -> Iterator[None]:
    try:
        with solver.until(deadline), solver.afresh():
            yield
    except (LookupError, ValueError, AssertionError, InputError, Undecided) as problem:
        raise Rejected(f"a step does not fit its state ({problem!r})") from problem


class _Executor(Executor):
    """Keeps the paths that end in a call, since it cannot return. No rule reads them."""

    stuck: list[Ended]

    def _outcomes(
        self, frame: State, leaf: Matched, callee: ir.Function, contract: Contract, stack: Point
    ) -> list[State]:
        found = super()._outcomes(frame, leaf, callee, contract, stack)
        self.stuck += [] if found else [Ended(frame)]
        return found


class _Replay:
    def __init__(
        self, naming: Naming, settings: Settings, certificate: Certificate, deadline: Deadline, watch: Watcher
    ) -> None:
        self.naming, self.certificate, self.deadline, self.watch = naming, certificate, deadline, watch
        self.lemmas = Lemmas(certificate.lemmas)
        self.script = Script((), self.lemmas)
        contracts, invariants = certificate.contracts, certificate.invariants
        self.executor = _Executor(
            naming, settings, deadline, contracts.get, lambda point: point not in invariants, self.script
        )

    def run(self) -> None:
        certificate, program = self.certificate, self.naming.program
        require(all(is_in_code(point) for point in certificate.invariants), "an invariant stands at no loop")
        self.formulas = dict(certificate.invariants)
        for name, (requires, ensures) in certificate.contracts.items():
            self.formulas.update({entry_of(name): requires, exit_of(name): ensures})
        self.ghosts = {
            name: self.naming.ghosts(name, c.requires) for name, c in certificate.contracts.items()
        }
        for point, formula in self.formulas.items():
            cuts.validate_at(self.naming, point, self.ghosts.get(owner_of(point), ()), formula)
        if certificate.seeds:
            self.executor.marks = taints.marks(program, certificate.seeds, self.deadline)
        starts: dict[Point, tuple[Case | None, ...]] = {entry_of(program.entry): (None,), **self.formulas}
        for point, cases in starts.items():
            for case in dict.fromkeys(cases) if place_of(point) != EXIT else ():
                self._source(Source(point, case))
        require(self.executor.seeds <= certificate.seeds, "a tainted number was not followed")

    def _source(self, source: Source) -> None:
        self.executor.prover = self.script = Script(self.certificate.proofs[source], self.lemmas)
        self.executor.stuck = []
        ghosts, arrivals = self.ghosts.get(owner_of(source.point), ()), []
        for event in self._events(list(cuts.start_of(self.naming, source, ghosts))):
            if isinstance(event, Alarm | Refusal):
                raise Rejected(f"a path may fail at {event.span}")
            arrivals.append(event)
        for end in (*arrivals, *self.executor.stuck):
            self.watch(source, end)
            if isinstance(end, Arrival):
                formula = self.formulas[end.point]
                addresses = cuts.unseen(self.naming, end, sorted(mentioned(formula)))
                for leaf in self.script.entail(cuts.arrived(self.naming, end, ghosts, addresses), formula):
                    self.watch(source, leaf)
        self.script.finish()

    def _events(self, pending: list[Path]) -> Iterator[Event]:
        """A merged path has executed something since the join that it meets, so induction on a run covers it."""
        joined: set[Hashable] = set()
        while pending:
            state = (path := pending.pop()).state
            step, defined = self.script.next(state)
            following: list[Path | Event] = [path]
            match step:
                case Execute(aside):
                    self.executor.aside = aside
                    following = list(self.executor.advance(path))
                case Join(symbols):
                    joined.add(joins.fingerprint(path, symbols))
                    following = [Retry(*path)]
                case Merge(symbols):
                    require(not isinstance(path, Retry), "a path is merged with itself")
                    require(joins.fingerprint(path, symbols) in joined, "a path is merged with no equal")
                    following = [self.executor.end(path)]
                case Forget():
                    joins.forget(self.naming.program, path, step)
                case Collect():
                    joins.collect(state)
                case Widen():
                    joins.widen(state, step)
                case Abstract(match):
                    joins.segment_of(state, step)
                    joins.abstract(state, step, self.script.subtract(state, match.case, match, defined))
                case _:
                    raise Rejected("a path is not followed")
            for item in following:
                if isinstance(item, Path):
                    pending.append(item)
                else:
                    yield item
