"""One attempt at a proof: predict, check, and give the heaps that escaped back to the network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from invgen.c.points import Point
from invgen.errors import Deadline
from invgen.heap.snapshot import Snapshot
from invgen.inference import sites
from invgen.inference.guesses import Guesses, Strategy
from invgen.inference.written import Written
from invgen.learn import runtime
from invgen.learn.cover import Learner, Unexplained
from invgen.learn.roles import Roles
from invgen.logic.formula import Formula
from invgen.prove.checker import Checker, Failed, Proved
from invgen.prove.naming import Naming
from invgen.settings import Settings

MAX_ROUNDS = 600
UNROLL_FUEL = 60_000


@dataclass
class Task:
    """One entry point, under one precondition or as a whole program."""

    naming: Naming
    written: Written
    settings: Settings
    requires: Formula | None = None
    snapshots: Mapping[Point, Sequence[Snapshot]] = field(default_factory=dict)
    starts: Sequence[Snapshot] = ()
    _roles: dict[int, Roles] = field(default_factory=dict)

    def roles(self, choice: int) -> Roles:
        if choice not in self._roles:
            self._roles[choice] = Roles(chain(self.starts, *self.snapshots.values()), choice)
        return self._roles[choice]


class Attempt(NamedTuple):
    outcome: Proved | Failed | Unexplained
    guesses: Guesses
    checker: Checker


def attempt(task: Task, strategy: Strategy, deadline: Deadline) -> Attempt:
    naming, settings = task.naming, task.settings
    detail = strategy.detail._replace(constants=sites.literals(naming.program) if strategy.detail.integers else ())
    learner = Learner(runtime.load(settings.model), task.roles(strategy.roles), detail, deadline)
    snapshots = {} if strategy.unroll else task.snapshots
    guesses = Guesses(naming, task.written, learner, strategy, snapshots, task.requires, settings.seed)
    checker = Checker(naming, settings, guesses, deadline, *([UNROLL_FUEL] if strategy.unroll else []))
    try:
        for _ in range(MAX_ROUNDS + 20 * len(task.snapshots)):
            outcome = checker.verify()
            if isinstance(outcome, Proved) or not guesses.learn(outcome.escapes):
                break
    except Unexplained as problem:
        return Attempt(problem, guesses, checker)
    return Attempt(outcome, guesses, checker)
