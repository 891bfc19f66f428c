"""Makes attempts at a proof, and searches harder for a bug between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from invgen.c import facts, ir
from invgen.c.points import ENTRY, EXIT
from invgen.errors import Deadline, OutOfTime
from invgen.inference import outcome, strategies
from invgen.inference.attempt import Attempt, attempt
from invgen.inference.outcome import Analysis
from invgen.inference.simplify import simplified
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.learn.cover import TooLarge
from invgen.logic.formula import Contract
from invgen.prove.checker import Failed, Proved
from invgen.results import Result

Plan = Sequence[Strategy | int]
"""Strategies for a proof, and between them efforts for a bug hunt."""
QUICK: Plan = strategies.QUICK
FULL: Plan = (*QUICK, 2, *strategies.THOROUGH, 3)
FAR = 64


def prove(task: Task, deadline: Deadline, plan: Plan = FULL) -> Analysis:
    """Follows a `task.hunt(1)` that found no bug. The verdict is `unknown` when the time runs out."""
    tried: list[str] = []
    best: Attempt | None = None
    hopeless: list[Strategy] = []
    expired = False
    for index, step in enumerate(plan):
        share = deadline.share(1.0 if index == len(plan) - 1 else 0.5)
        try:
            if isinstance(step, int):
                if (step < 3 or _counts_far(task)) and (bug := task.hunt(step, share)) is not None:
                    return Analysis(bug)
            elif _is_worth_trying(step, task, best) and not any(map(step.refines, hopeless)):
                tried.append(step.label)
                latest = attempt(task, step, share)
                if isinstance(latest.outcome, Proved):
                    latest.checker.extend(deadline)
                    proof = simplified(latest, latest.outcome)
                    return Analysis(outcome.safe(task.naming, task.path, task.settings, proof), proof)
                if isinstance(latest.outcome, TooLarge) and step is not strategies.COARSE:
                    hopeless.append(step)
                if best is None or (
                    not (step.unroll or step.roles or step.inline) and _progress(latest) >= _progress(best)
                ):
                    best = latest
        except OutOfTime:
            expired = True
    return Analysis(_undecided(task, best, tried, expired))


def _counts_far(task: Task) -> bool:
    """Whether the program compares against a number that only the longest runs can count up to."""
    return any(number > FAR for number in facts.constants(task.naming.program))


def _is_worth_trying(strategy: Strategy, task: Task, best: Attempt | None) -> bool:
    """Whether the strategy would differ from those before it."""
    program = task.naming.program
    if strategy.unroll:
        return task.deterministic and task.requires is None
    if best is None:
        return True
    if task.stuck:
        return False  # A real run reaches what is not modelled, so no invariant can keep the checker from it.
    if strategy.roles:
        return best.guesses.learner.roles.ambiguous
    if strategy.detail.lengths and not strategy.detail.parity:
        return bool(task.relevance.fields) or _has_numbers(task, best)
    if strategy.detail.keys:
        return task.relevance.compares_keys or bool(facts.recursive(program))
    if strategy.inline:
        return task.requires is None and any(_may_be_bounded(task, name) for name in facts.recursive(program))
    if strategy.detail.successors and not strategy.dead and not task.relevance.fields:
        return _has_numbers(task, best)
    if strategy.detail.integers and not (strategy.detail.explicit or task.relevance.fields):
        return _has_numbers(task, best)
    return True


def _has_numbers(task: Task, made: Attempt) -> bool:
    return any(
        name.live and not name.field.scalar.pointer and task.relevance.matters(point[name.frame][0], name)
        for point in made.guesses.guesses
        for name in task.naming.site(point).names.values()
    )


def _may_be_bounded(task: Task, name: str) -> bool:
    """A number may bound the recursion, or it may be none at all: a pointer is taken to reach any function."""
    function = task.naming.program.functions[name]
    numbers = (n for n in task.naming.site(((name, ENTRY),)).names.values() if not n.field.scalar.pointer)
    indirect = (isinstance(i, ir.Call) and not isinstance(i.callee, ir.Addr) for i in function.code)
    return any(task.relevance.matters(name, number) for number in numbers) or any(indirect)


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
