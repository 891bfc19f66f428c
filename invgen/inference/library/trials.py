"""Runs a function on inputs of a precondition, and narrows it until none fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf
from random import Random
from typing import NamedTuple

from invgen.errors import Deadline
from invgen.heap.evaluate import satisfies
from invgen.heap.snapshot import Snapshot
from invgen.inference.library import cases, narrowing
from invgen.inference.library.borrowing import borrowed
from invgen.inference.library.families import Families
from invgen.inference.library.narrowing import Smallness
from invgen.inference.starts import each_start, starts
from invgen.inference.task import Task
from invgen.layout import Scalar
from invgen.logic.formula import Case, Formula, Segment, has_sentinels
from invgen.results import Bug, Replay
from invgen.run import choices
from invgen.run.explore import set_up
from invgen.run.interpreter import Cut, Finished, Interpreter, Run, Stuck
from invgen.run.machine import Replayer

STEPS, MOST_STEPS = 5_000, 60_000
"""A run on a small input that takes longer is taken to be endless. One that was cut is given the second many."""
REPEATS = 3
"""Runs of each input, if it leaves numbers open."""
FEWEST_RUNS = 16
"""Of all the inputs of a case. One with a single heap needs them to pass a test of its numbers."""
STEPS_IN_A_UNIT = 60
RUN = 600
"""What drawing and starting a run costs, in steps."""
MAX_EXCLUSIONS = 4
LARGE = 50
SHRINKING, SHRINKING_REPEATS, MAX_SMALLER = 4, 30, 24
"""To shrink a failing input: rounds of sampling, runs of each heap, and heaps."""


class Failure(NamedTuple):
    start: Snapshot
    outcome: Bug | Stuck | Cut
    replay: Replay


class Fit(NamedTuple):
    """What is left of a family. With a failure, it could not be narrowed to inputs that all pass."""

    requires: Formula
    excluded: dict[Smallness, Failure]
    failure: Failure | None = None
    is_observed: bool = False
    """Its bounds are those of the known calls."""
    needs_bounds: bool = False
    """Some were chosen because runs fail without them."""


class _Colouring(choices.RandomChooser):
    """For the trees that have a sentinel, and so mostly colours: each number that is left open is 0 or 1."""

    def garbage(self, scalar: Scalar) -> int:
        return int(self._rng.random() < 0.7)


class Trials:
    def __init__(self, task: Task, families: Families, known: Sequence[Failure]) -> None:
        """`known` are the failures that a deeper search has found."""
        self.task, self.families, self.known = task, families, known
        self.interpreter = Interpreter(task.naming.program, task.settings, task.hook)
        self.uses = choices.uses(task.naming.program)
        self.options = narrowing.candidates(families.planner)
        self._is_long: bool | None = None

    def fit(self, formula: Formula, deadline: Deadline) -> Fit:
        """`formula` has its existentials unbound, so that its segments can be unfolded."""
        fit = self._narrowed(formula, deadline)
        bug = fit.failure and fit.failure.outcome
        if isinstance(bug, Bug) and bug.kind == "leak" and not bug.layout:
            lent = borrowed(formula, self.families.habits.owns)
            if lent != formula and not (other := self._narrowed(lent, deadline)).failure:
                return other
        return fit

    def _narrowed(self, formula: Formula, deadline: Deadline) -> Fit:
        clean: list[Case] = []
        excluded: dict[Smallness, Failure] = {}
        whole, pending = tuple(map(cases.closed, formula)), [(case, 0) for case in formula]
        while pending:
            case, exclusions = pending.pop(0)
            failures, passed = self._run(cases.closed(case), deadline, few=len(formula) > 4)
            if not failures:
                clean += [cases.closed(case)] if passed else []
                continue
            first = failures[0]
            options = [small for small in self.options if _is_rejection(first.outcome) or not small.guarded]
            small = narrowing.explaining(options, [failure.start for failure in failures], passed)
            if small is None or exclusions == MAX_EXCLUSIONS:
                return Fit(whole, excluded, first)
            excluded.setdefault(small, first)
            parts = narrowing.without(case, small, self.families.fresh)
            if not parts and small.depth and has_sentinels((case,)):
                return Fit(whole, excluded, first)  # The pointer is the sentinel's own, so no input is small.
            pending[:0] = [(part, exclusions + 1) for part in parts]
        if not clean or (any(map(_is_unbounded, whole)) and not any(map(_is_unbounded, clean))):
            return Fit(whole, excluded, next(reversed(excluded.values()), None))
        return Fit(tuple(dict.fromkeys(clean)), excluded)

    def unchecked_null(self, start: Snapshot) -> Smallness | None:
        """A pointer that is NULL on entry, and that the function never tests."""
        plain = (small for small in self.options if not small.depth and not small.guarded and not small.other)
        return next((small for small in plain if small.holds(start)), None)

    def smallest(self, fit: Fit, deadline: Deadline) -> Failure:
        """The same fault on the smallest input of the family. If possible, it is none that a guard rules out."""
        assert fit.failure and isinstance(bug := fit.failure.outcome, Bug)
        rng, naming = Random(self.task.settings.seed), self.task.naming
        heaps = {
            repr(heap): heap for seed in range(SHRINKING) for heap in starts(naming, fit.requires, seed, True)
        }
        is_null, start = bug.flaw == "null", fit.failure.start
        size = inf if is_null and self.unchecked_null(start) else len(start.blocks)
        smaller = [
            h for h in heaps.values() if len(h.blocks) < size and not (is_null and self.unchecked_null(h))
        ]
        for start in sorted(smaller, key=lambda heap: len(heap.blocks))[:MAX_SMALLER]:
            for ending, replay in self._runs(start, rng, deadline, SHRINKING_REPEATS):
                if isinstance(ending, Bug) and (ending.kind, ending.span) == (bug.kind, bug.span):
                    return Failure(start, ending, replay)
        return fit.failure

    def passes(self, case: Case, deadline: Deadline) -> bool:
        failures, passed = self._run(case, deadline)
        return bool(passed) and not failures

    def sorted(self, formula: Formula, deadline: Deadline) -> tuple[list[Snapshot], list[Snapshot]]:
        """Inputs that fail and inputs that pass, each with the numbers that its run took."""
        closed, rng = tuple(map(cases.closed, formula)), Random(self.task.settings.seed)
        again = (self.interpreter.run(Replayer(f.replay), start=f.start, steps=0).start for f in self.known)
        failed, passed = [start for start in again if start and satisfies(start, closed)], list[Snapshot]()
        for start in starts(self.task.naming, closed, self.task.settings.seed):
            for run, fails in self._outcomes(start, rng, deadline, REPEATS):
                (failed if fails else passed).append(run.start or start)
        return failed, passed

    def _run(self, case: Case, deadline: Deadline, few: bool = False) -> tuple[list[Failure], list[Snapshot]]:
        """It stops at a failure that no guard would rule out."""
        seed, passed = self.task.settings.seed, list[Snapshot]()
        rng, is_coloured = Random(seed), has_sentinels((case,))
        failures = [failure for failure in self.known if satisfies(failure.start, (case,))]

        def rounds() -> Iterator[tuple[Snapshot, int]]:
            yield from ((start, REPEATS) for start in each_start(self.task.naming, (case,), seed, few))
            if passed and (more := FEWEST_RUNS // (len(passed) + len(failures)) - REPEATS) > 0:
                yield from ((passed.pop(0), more) for _ in range(len(passed)))

        for start, repeats in rounds():
            ending = next(self._runs(start, rng, deadline, repeats, is_coloured), None)
            if ending is None:
                passed.append(start)
            elif any(small.holds(start) for small in self.options):
                failures.append(Failure(start, *ending))
            else:
                return [Failure(start, *ending)], passed
        return sorted(failures, key=lambda failure: len(failure.start.blocks)), passed

    def _runs(
        self, start: Snapshot, rng: Random, deadline: Deadline, repeats: int, is_coloured: bool = False
    ) -> Iterator[tuple[Bug | Stuck | Cut, Replay]]:
        """Those that fail."""
        for run, fails in self._outcomes(start, rng, deadline, repeats, is_coloured):
            if fails and not isinstance(run.outcome, Finished):
                yield run.outcome, run.replay

    def _outcomes(
        self, start: Snapshot, rng: Random, deadline: Deadline, repeats: int, is_coloured: bool = False
    ) -> Iterator[tuple[Run, bool]]:
        """Each run, and whether it fails. One that counts up to a large number is slow, not endless.

        Nor can an endless run be blamed on the guess of a shape if it was given no memory.
        """
        for kind in (choices.RandomChooser, *[_Colouring] * is_coloured) * repeats:
            chooser = kind(rng, self.uses, len(start.blocks))
            run = self.interpreter.run(chooser, start=start, steps=STEPS, deadline=deadline, explain=False)
            deadline.check((RUN + run.steps + set_up(start)) // STEPS_IN_A_UNIT)
            numbers = (*run.replay.inputs, *run.replay.garbage)
            is_large = not all(0 <= number < LARGE for number in numbers)
            slow = isinstance(run.outcome, Cut) and (
                is_large or run.outcome.by_allocation or not start.blocks
            )
            slow = slow or (isinstance(run.outcome, Cut) and self._is_only_long(run, start, deadline))
            yield run, not isinstance(run.outcome, Finished) and not slow
            if not numbers:
                return

    def _is_only_long(self, run: Run, start: Snapshot, deadline: Deadline) -> bool:
        """The first run that was cut tells for all, as when it fills a table of a fixed size."""
        if self._is_long is None:
            again = self.interpreter.run(
                Replayer(run.replay), start=start, steps=MOST_STEPS, deadline=deadline, explain=False
            )
            deadline.check(again.steps // STEPS_IN_A_UNIT)
            self._is_long = isinstance(again.outcome, Finished)
        return self._is_long


def _is_rejection(ending: Bug | Stuck | Cut) -> bool:
    """Whether a test that leads here may state a precondition: an assertion, or a handler that is not modelled."""
    if isinstance(ending, Stuck):
        return ending.cause.code == "unsupported" or (
            ending.cause.code == "no-body" and ending.bug is not None
        )
    return isinstance(ending, Bug) and ending.kind == "assert"


def _is_unbounded(case: Case) -> bool:
    return any(isinstance(atom, Segment) for atom in case.atoms)
