"""Makes attempts at a proof, and searches harder for a bug between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from invgen.causes import Cause
from invgen.errors import Deadline, OutOfTime
from invgen.inference import obligation, outcome, prospects, strategies
from invgen.inference.attempt import Attempt, attempt
from invgen.inference.outcome import Analysis
from invgen.inference.simplify import simplified
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.ir.points import ENTRY, Point
from invgen.learn.cover import TooLarge
from invgen.prove.checker import Failed, Found
from invgen.results import Result, undecided

Plan = Sequence[Strategy | int]
"""Strategies for a proof, and between them efforts for a bug hunt."""
QUICK: Plan = strategies.QUICK
FULL: Plan = (*QUICK, 2, *strategies.THOROUGH, *strategies.DEFINITIONS, 3)
AFTER_A_GLANCE: Plan = (FULL[0], 1, *FULL[1:])
"""Most programs need only the first strategy, and the few heaps of the shortest search."""
MAX_UNSETTLED = 2
"""A function on arrays is given up after so many attempts have used up their allowances."""
LEAST = 0.05
"""Seconds that are not worth another step."""
POOL = 36_000
"""Work that the attempts share. Each may take two thirds of what is left, beside an allowance of its own."""


def prove(task: Task, deadline: Deadline, plan: Plan = FULL) -> Analysis:
    """Follows a `task.hunt` that found no bug. The verdict is `unknown` when the time runs out."""
    tried: list[str] = []
    best: Attempt | None = None
    hopeless: list[Callable[[Strategy], bool]] = []
    expired, pool, unsettled = False, POOL, 0
    plan = (*strategies.PREDICATES, *plan) if task.written.predicate_clauses else plan
    for index, step in enumerate(plan):
        is_vain = unsettled >= MAX_UNSETTLED and task.is_guessed and task.extents.are_used
        if is_vain or (best and task.effort.left <= 0) or (expired and deadline.left < LEAST):
            break
        share = deadline.share(1.0 if index == len(plan) - 1 else 0.5 if tried else 0.7)
        try:
            if isinstance(step, int):
                is_due = (step < 3 or prospects.counts_far(task)) and not task.effort.is_limited
                if is_due and (bug := task.hunt(step, share)) is not None:
                    return Analysis(bug)
            elif not any(test(step) for test in hopeless) and prospects.may_help(step, task, best, share):
                tried.append(step.label)
                latest = attempt(task, step, share, 2 * pool // 3)
                task.effort.spent += share.spent
                pool = max(0, pool - int(share.spent / task.patience))
                if isinstance(latest.outcome, Found):
                    proof = simplified(latest, latest.outcome, deadline)
                    return outcome.concluded(task.written, proof, Deadline(deadline.at))
                if isinstance(latest.outcome, Failed) and latest.outcome.alarm:
                    task.alarms.append(latest.outcome.alarm)
                hopeless += prospects.ruled_out(step, latest)
                hopeless += [lambda _: True] * prospects.is_final(step, latest)
                unsettled += isinstance(latest.outcome, TooLarge) and step is not strategies.COARSE
                if best is None or (
                    not (step.unroll or step.roles or step.inline or step.folding > 0)
                    and _progress(latest) >= _progress(best)
                ):
                    best = latest
        except OutOfTime:
            expired, unsettled = True, unsettled + 1
            task.effort.spent += share.spent
    return Analysis(_undecided(task, best, tried, expired))


def _progress(made: Attempt) -> tuple[bool, bool, int]:
    failure = made.outcome if isinstance(made.outcome, Failed) else None
    return bool(failure), bool(failure and failure.alarm), len(made.guesses.guesses)


def _undecided(task: Task, best: Attempt | None, tried: Sequence[str], expired: bool) -> Result:
    written, entry = task.written, task.naming.program.entry
    assumptions = outcome.assumptions(task.settings)
    if stuck := task.stuck:
        return undecided(task.path, entry, stuck.cause, stuck.reason, stuck.span, assumptions=assumptions)
    if best is None:
        return outcome.timed_out(task.naming, task.path, task.settings)
    failure, notes = best.outcome, ["no run failed; tried " + "; ".join(tried)]
    if isinstance(failure, Failed):
        result = obligation.unknown(written, failure, best.guesses, best.checker.ghosts)
        blamed = [obligation.blamed(failure)] if obligation.is_about_formulas(failure) else []
    else:
        span = task.naming.program.functions[entry].span
        result = undecided(task.path, entry, Cause("no-formula"), str(failure), span, assumptions=assumptions)
        sizes = {point: len(guess.formula) for point, guess in best.guesses.guesses.items()}
        blamed = sorted(sizes, key=lambda point: (point[-1][1] < 0, -sizes[point]))[:1]
    if isinstance(failure, Failed) and failure.alarm and failure.alarm.kind == "unsupported":
        return result  # No other strategy would have modelled it.
    notes += [*result.notes, *filter(None, (_advice(task, point) for point in blamed))]
    return replace(result, notes=(*notes, *["some attempts ran out of time: raise --timeout"] * expired))


def _advice(task: Task, point: Point) -> str | None:
    """What the user can write in place of the formula at this point."""
    written, (function, place) = task.written, point[-1]
    if place >= 0:
        span = task.naming.site(point).span
        if written.loop(point):
            return f"correct the invariant of the loop at {span}, or remove it to have one inferred"
        return f"write an invariant for the loop at {span}, as in docs/formulas.md; the others are still inferred"
    if function == written.program.entry and written.is_whole_program():
        return None
    keyword = "requires" if place == ENTRY else "ensures"
    if getattr(written.clauses(function), keyword):
        return f"check the `{keyword}` of `{function}`"
    return f"write a `{keyword}` for `{function}` in a comment, as in docs/formulas.md"
