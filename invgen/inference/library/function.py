"""Verifies a function with no harness: guess a precondition, test it, prove the function under it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from invgen.c.points import ENTRY, Site
from invgen.errors import Deadline
from invgen.inference import outcome, proving
from invgen.inference.library.doubts import doubt
from invgen.inference.library.families import Families
from invgen.inference.library.habits import Habits
from invgen.inference.library.trials import Fit, Trials
from invgen.inference.proving import Analysis, prove
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.logic import printer
from invgen.logic.formula import Formula
from invgen.results import Bug, Result
from invgen.run.interpreter import Stuck

MAX_PLANS = 40
MAX_PROOFS = 3


def decide(task: Task, deadline: Deadline) -> Analysis:
    requires = task.written.contract(task.naming.program.entry)[0]
    if requires is not None:
        return _under(task, requires, deadline)
    return Search(task, deadline).decide()


def _site(task: Task) -> Site:
    return task.naming.site(((task.naming.program.entry, ENTRY),))


def _under(task: Task, requires: Formula, deadline: Deadline) -> Analysis:
    task = replace(task, requires=requires, starts=starts(task.naming, requires, task.settings.seed))
    bug = task.hunt(1, deadline) if task.starts else None
    return Analysis(bug) if bug else prove(task, deadline, proving.FULL)


class Search:
    def __init__(self, task: Task, deadline: Deadline) -> None:
        self.task, self.deadline = task, deadline
        habits = Habits(task.naming.program, task.unit, task.settings, deadline)
        self.families = Families.of(habits, _site(task))
        self.trials = Trials(task, self.families)
        self.failed: list[Fit] = []

    def clean(self) -> Iterator[Fit]:
        """The preconditions under which no run fails, likeliest first."""
        planner, seen = self.families.planner, set()
        for _, plans in groupby(planner.plans()[:MAX_PLANS], key=lambda plan: plan.cost):
            fits = []
            for plan in plans:
                fit = self.trials.fit(self.families.formula(plan), self.deadline)
                if fit.failure:
                    self.failed.append(fit)
                elif fit.requires and fit.requires not in seen:
                    seen.add(fit.requires)
                    if plan.bound:
                        yield fit
                    else:
                        fits.append(fit)
            fits.sort(key=lambda fit: sum(small.depth for small in fit.excluded))
            if len(fits) > 1 and not planner.loops:
                cases = dict.fromkeys(case for fit in fits for case in fit.requires)
                yield Fit(tuple(cases), fits[0].excluded)
            yield from fits

    def decide(self) -> Analysis:
        undecided: list[Analysis] = []
        for fit in self.clean():
            analysis = _under(self.task, fit.requires, self.deadline)
            result = analysis.result
            if result.verdict == "safe":
                return analysis._replace(result=replace(result, notes=result.notes + _exclusions(fit)))
            if result.bug and result.bug.replay.failed_allocations:
                return Analysis(self._judged(result, fit.requires))
            undecided.append(Analysis(self._judged(result, fit.requires)))
            if len(undecided) == MAX_PROOFS or self.deadline.left <= 0:
                break
        if undecided:
            return next((item for item in undecided if item.result.verdict == "unknown"), undecided[0])
        return Analysis(self._refuted())

    def _refuted(self) -> Result:
        task = self.task
        failures = [(fit.failure, fit.requires) for fit in self.failed if fit.failure]
        stuck = [item for item in failures if isinstance(item[0].outcome, Stuck)]
        for failure, requires in [] if stuck else failures:
            run = (
                self.trials.interpreter.replay(failure.replay, failure.start, self.deadline)
                if isinstance(failure.outcome, Bug)
                else None
            )
            if run and isinstance(run.outcome, Bug):
                return self._judged(task.unsafe(run.outcome, run.start or failure.start), requires)
        reason, span = "no input was found on which it returns", _site(task).span
        for failure, _ in stuck[:1]:
            assert isinstance(failure.outcome, Stuck)
            reason, span = failure.outcome.reason, failure.outcome.span
        assumptions = outcome.assumptions(task.settings)
        return Result(
            task.path, task.naming.program.entry, "unknown", reason, span, (_ADVICE,), assumptions=assumptions
        )

    def _judged(self, result: Result, requires: Formula) -> Result:
        if result.bug is None:
            return result
        naming = self.task.naming
        scope = naming.scope(_site(self.task).point, naming.ghosts(naming.program.entry, requires))
        guessed = f"the guessed precondition is {printer.show(requires, scope)}"
        why = None if result.bug.replay.failed_allocations else doubt(self.families.planner, result.bug)
        if why is None:
            return replace(result, notes=(*result.notes, guessed))
        return replace(
            result,
            verdict="unknown",
            reason=f"fails under every precondition that was guessed, but {why}",
            notes=(f"the failure is a {result.bug.kind}: {result.bug.message}", guessed, _ADVICE),
            counterexample=result.bug.heap,
            bug=None,
        )


_ADVICE = "give a precondition with --requires, or in a comment"


def _exclusions(fit: Fit) -> tuple[str, ...]:
    return tuple(
        f"the precondition rules out inputs with {small}: {failure.outcome.message} at line {failure.outcome.span.line}"
        for small, failure in fit.excluded.items()
        if isinstance(failure.outcome, Bug)
    )
