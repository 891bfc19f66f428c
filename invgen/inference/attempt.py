"""One attempt at a proof: predict, check, and give the heaps that escaped back to the network."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

from invgen.errors import Deadline
from invgen.inference.guesses import Guesses
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.learn import runtime
from invgen.learn.cover import Learner, Unexplained
from invgen.learn.roles import Roles
from invgen.prove.checker import FUEL, Checker, Failed, Proved

MAX_ROUNDS = 600
UNROLL_FUEL = 60_000


class Attempt(NamedTuple):
    outcome: Proved | Failed | Unexplained
    guesses: Guesses
    checker: Checker


def attempt(task: Task, strategy: Strategy, deadline: Deadline) -> Attempt:
    naming, settings = task.naming, task.settings
    detail = strategy.detail
    if detail.integers:
        detail = detail._replace(constants=task.relevance.literals, fields=task.relevance.fields())
    learner = Learner(
        runtime.load(settings.model),
        Roles(chain(task.starts, *task.snapshots.values()), strategy.roles),
        detail,
        deadline,
    )
    snapshots = {} if strategy.unroll else task.snapshots
    guesses = Guesses(task, learner, strategy, snapshots)
    checker = Checker(naming, settings, guesses, deadline, UNROLL_FUEL if strategy.unroll else FUEL)
    try:
        for _ in range(MAX_ROUNDS + 20 * len(task.snapshots)):
            outcome = checker.verify()
            if isinstance(outcome, Proved) or not guesses.learn(outcome.escapes):
                break
    except Unexplained as problem:
        return Attempt(problem, guesses, checker)
    return Attempt(outcome, guesses, checker)
