"""Runs a function on inputs of a precondition, and narrows it until none fails."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from invgen.errors import Deadline
from invgen.heap.evaluate import satisfies
from invgen.heap.snapshot import Snapshot
from invgen.inference.library import cases, narrowing
from invgen.inference.library.families import Families
from invgen.inference.library.narrowing import Smallness
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.logic.formula import Case, Formula, Segment
from invgen.results import Bug, Replay
from invgen.run import choices
from invgen.run.interpreter import Cut, Finished, Interpreter, Stuck

STEPS = 5_000
"""A run on a small input that takes longer is taken to be endless."""
REPEATS = 3
"""Runs of each input, if it leaves numbers open."""
MAX_EXCLUSIONS = 4


class Failure(NamedTuple):
    start: Snapshot
    outcome: Bug | Stuck | Cut
    replay: Replay


class Fit(NamedTuple):
    """What is left of a family. With a failure, it could not be narrowed to inputs that all pass."""

    requires: Formula
    excluded: dict[Smallness, Failure]
    failure: Failure | None = None


class Trials:
    def __init__(self, task: Task, families: Families) -> None:
        self.task, self.families = task, families
        self.interpreter = Interpreter(task.naming.program, task.settings, task.hook)
        self.uses = choices.uses(task.naming.program)
        self.options = narrowing.candidates(families.planner)
        self.known: list[Failure] = []
        """Failures that a deeper search found."""

    def fit(self, formula: Formula, deadline: Deadline) -> Fit:
        clean: list[Case] = []
        excluded: dict[Smallness, Failure] = {}
        pending: list[tuple[Case, tuple[Failure, ...]]] = [(case, ()) for case in formula]
        while pending:
            case, earlier = pending.pop(0)
            failures, passed = self._run(cases.closed(case), deadline, few=len(formula) > 4)
            if not failures:
                clean += [cases.closed(case)] if passed else []
                continue
            first = failures[0]
            asserted = isinstance(first.outcome, Bug) and first.outcome.kind == "assert"
            options = [small for small in self.options if asserted or not small.guarded]
            small = narrowing.explaining(options, [failure.start for failure in failures], passed)
            if small is None or len(earlier) == MAX_EXCLUSIONS:
                return Fit(
                    tuple(map(cases.closed, formula)), excluded, _smallest_like(first, earlier, failures)
                )
            excluded.setdefault(small, first)
            pending[:0] = [
                (part, (*earlier, first)) for part in narrowing.without(case, small, self.families.fresh)
            ]
        if not any(_is_unbounded(case) for case in clean) and any(map(_is_unbounded, formula)) or not clean:
            return Fit(tuple(map(cases.closed, formula)), excluded, next(reversed(excluded.values()), None))
        return Fit(tuple(dict.fromkeys(clean)), excluded)

    def passes(self, case: Case, deadline: Deadline) -> bool:
        failures, passed = self._run(case, deadline)
        return bool(passed) and not failures

    def _run(self, case: Case, deadline: Deadline, few: bool = False) -> tuple[list[Failure], list[Snapshot]]:
        seed, failures, passed = self.task.settings.seed, [], []
        rng = Random(seed)
        failures += [failure for failure in self.known if satisfies(failure.start, (case,))]
        for start in starts(self.task.naming, (case,), seed, few):
            for _ in range(REPEATS):
                chooser = choices.RandomChooser(rng, self.uses, len(start.blocks))
                run = self.interpreter.run(
                    chooser, start=start, steps=STEPS, deadline=deadline, explain=False
                )
                if not isinstance(run.outcome, Finished) and not self._is_slow(run.outcome, run.replay):
                    failures.append(Failure(start, run.outcome, run.replay))
                    break
                if not run.replay.inputs and not run.replay.garbage:
                    passed.append(start)
                    break
            else:
                passed.append(start)
        return sorted(failures, key=lambda failure: len(failure.start.blocks)), passed

    @staticmethod
    def _is_slow(outcome: object, replay: Replay) -> bool:
        """A run that counts up to a large number is not endless."""
        return isinstance(outcome, Cut) and any(not 0 <= n < 50 for n in (*replay.inputs, *replay.garbage))


def _is_unbounded(case: Case) -> bool:
    return any(isinstance(atom, Segment) for atom in case.atoms)


def _smallest_like(failure: Failure, earlier: Sequence[Failure], others: Sequence[Failure]) -> Failure:
    """The smallest input with the same fault as the largest that fails."""

    def fault(one: Failure) -> object:
        return (one.outcome.kind, one.outcome.span) if isinstance(one.outcome, Bug) else one.outcome

    return next(one for one in (*earlier, *others) if fault(one) == fault(failure))
