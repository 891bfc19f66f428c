"""Makes attempts at a proof, and searches harder for a bug between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from invgen.errors import Deadline, OutOfTime
from invgen.inference import outcome, prospects, strategies
from invgen.inference.attempt import Attempt, attempt
from invgen.inference.outcome import Analysis
from invgen.inference.simplify import simplified
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.ir.points import ENTRY, EXIT
from invgen.learn.cover import TooLarge
from invgen.logic.formula import Contract
from invgen.prove.checker import Failed, Proved
from invgen.results import Result

Plan = Sequence[Strategy | int]
"""Strategies for a proof, and between them efforts for a bug hunt."""
QUICK: Plan = strategies.QUICK
FULL: Plan = (*QUICK, 2, *strategies.THOROUGH, 3)
AFTER_A_GLANCE: Plan = (FULL[0], 1, *FULL[1:])
"""Most programs need only the first strategy, and the few heaps of the shortest search."""
POOL = 36_000
"""Work that the attempts share. Each may take two thirds of what is left, beside an allowance of its own."""


def prove(task: Task, deadline: Deadline, plan: Plan = FULL) -> Analysis:
    """Follows a `task.hunt` that found no bug. The verdict is `unknown` when the time runs out."""
    tried: list[str] = []
    best: Attempt | None = None
    hopeless: list[Strategy] = []
    expired, pool = False, POOL
    for index, step in enumerate(plan):
        share = deadline.share(1.0 if index == len(plan) - 1 else 0.5)
        try:
            if isinstance(step, int):
                if (step < 3 or prospects.counts_far(task)) and (bug := task.hunt(step, share)) is not None:
                    return Analysis(bug)
            elif prospects.may_help(step, task, best, hopeless):
                tried.append(step.label)
                latest = attempt(task, step, share, 2 * pool // 3)
                pool = max(0, pool - int(share.spent / task.patience))
                if isinstance(latest.outcome, Proved):
                    proof = simplified(latest, latest.outcome, deadline)
                    return outcome.concluded(task.written, proof)
                if isinstance(latest.outcome, TooLarge) and step is not strategies.COARSE:
                    hopeless.append(step)
                if best is None or (
                    not (step.unroll or step.roles or step.inline) and _progress(latest) >= _progress(best)
                ):
                    best = latest
        except OutOfTime:
            expired = True
    return Analysis(_undecided(task, best, tried, expired))


def _progress(made: Attempt) -> tuple[bool, bool, int]:
    failure = made.outcome if isinstance(made.outcome, Failed) else None
    return bool(failure), bool(failure and failure.alarm), len(made.guesses.guesses)


def _undecided(task: Task, best: Attempt | None, tried: Sequence[str], expired: bool) -> Result:
    naming, path, settings = task.naming, task.path, task.settings
    result = outcome.timed_out(naming, path, settings)
    if task.stuck:
        result = replace(result, reason=task.stuck[0], reason_span=task.stuck[1], notes=())
    elif best is not None:
        failure = best.outcome
        if isinstance(failure, Failed):
            result = outcome.unknown(
                naming, path, settings, failure, best.checker.ghosts(failure.source.point)
            )
        else:
            result = replace(result, reason=str(failure))
        notes = (
            "no run failed; tried " + "; ".join(tried),
            "write an invariant for the loop, as in docs/formulas.md; the others are still inferred",
        )
        result = replace(result, notes=notes + ("some attempts ran out of time: raise --timeout",) * expired)
    if best is None:
        return result
    guessed = {point: guess.formula for point, guess in best.guesses.guesses.items()}
    contracts = {
        p[0][0]: Contract(f, guessed.get(((p[0][0], EXIT),), ()))
        for p, f in guessed.items()
        if p[-1][1] == ENTRY
    }
    return outcome.annotated(
        result, naming, {p: f for p, f in guessed.items() if p[-1][1] >= 0}, contracts, proved=False
    )
