"""One attempt at a proof: predict, check, and give the heaps that escaped back to the network."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

from invgen.errors import Deadline, OutOfWork
from invgen.inference.guesses import Guesses
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.ir import facts
from invgen.kernel.execution.cuts import IllFormed
from invgen.kernel.symbolic import solver
from invgen.learn import runtime
from invgen.learn.cover import Learner, TooLarge, Unexplained
from invgen.learn.roles import Roles
from invgen.logic.reading import mentions_read
from invgen.prove.abstraction import Abstraction
from invgen.prove.checker import FUEL, Checker, Failed, Found

UNROLL_FUEL = 60_000
INLINE_FUEL = 1_000
ROUNDS, ROUNDS_PER_POINT = 350, 70
"""An attempt is given up after this many predictions, or executions."""
WORK, WORK_PER_POINT, WORK_PER_INSTRUCTION = 2_000, 2_500, 10
ARRAYS_WORK = 5
"""Bounds take this many times as much. For a function on its own, finer cases of them seldom repay it."""
GLANCE = 4_000
"""All that finer cases get under a guessed precondition with arrays. There they succeed at once or not at all."""


class Attempt(NamedTuple):
    outcome: Found | Failed | Unexplained
    guesses: Guesses
    checker: Checker


def attempt(task: Task, strategy: Strategy, deadline: Deadline, spare: int = 0) -> Attempt:
    """Its allowance of work grows with the program, and by `spare`."""
    naming, settings = task.naming, task.settings
    detail = strategy.detail
    if detail.integers:
        detail = (task.extents if detail.arrays else task.relevance).completed(detail)
    if detail.arrays:
        given = (fact for case in task.requires or () for inner in case.nested() for fact in inner.facts)
        detail = detail._replace(
            bounds=(*detail.bounds, *(abs(fact.const) for fact in given if len(fact.terms) == 1))
        )
    learner = Learner(
        runtime.load(settings.model),
        Roles(
            chain(task.starts, *task.snapshots.values()),
            strategy.roles,
            task.requires or (),
            hopeful=not detail.explicit,
        ),
        detail,
        deadline,
        max_cases=strategy.max_cases,
        functions={"&" + name for name in naming.program.stand_ins.values()},
    )
    is_unseen = strategy.unroll or any(
        map(mentions_read, task.requires or ())
    )  # Runs do not show what is `read`.
    snapshots = {} if is_unseen else task.contents(deadline) if detail.arrays else task.snapshots
    guesses = Guesses(task, learner, strategy, snapshots)
    checker = Checker(
        naming,
        settings,
        guesses,
        deadline,
        UNROLL_FUEL if strategy.unroll else INLINE_FUEL if strategy.inline else FUEL,
    )
    if not (detail.integers or detail.keys):
        checker.tolerance = Abstraction.UNKNOWNS if detail.explicit else Abstraction.NUMBERS
    if detail.arrays or strategy.folding:
        checker.most = Abstraction.NOTHING  # Each level forgets the indices.
    elif detail.roots:
        checker.most = Abstraction.UNKNOWNS  # The next level forgets the colours.
    size = facts.size(naming.program)
    is_late = task.requires is not None and detail.explicit
    is_glance = is_late and task.is_guessed and detail.arrays
    factor = ARRAYS_WORK if (detail.arrays and not is_late) or strategy.folding else 1

    def allow(points: int) -> None:
        described = points + len(task.requires or ())  # Each case of a precondition calls for its own.
        learner.limit = (ROUNDS + ROUNDS_PER_POINT * described) * (2 if detail.arrays else 1)
        if not strategy.unroll:
            own = WORK + WORK_PER_POINT * points + WORK_PER_INSTRUCTION * size
            allowed = task.patience * (GLANCE if is_glance else own * factor + spare)
            deadline.allowed = min(allowed, max(task.effort.left, WORK))

    guesses.on_point = allow
    allow(0)
    try:
        outcome = checker.verify()
        while isinstance(outcome, Failed):
            with solver.until(deadline):
                if not guesses.learn(outcome.source, outcome.escapes):
                    break
            if checker.executed > learner.limit:
                raise TooLarge("the candidate invariants did not settle")
            loop = outcome.source.point
            outcome = (checker.probe(loop) if loop[-1][1] >= 0 else None) or checker.verify()
    except Unexplained as problem:
        return Attempt(problem, guesses, checker)
    except IllFormed as problem:
        if guesses.is_written(problem.point):
            raise
        return Attempt(Unexplained(f"the network predicted an {problem}"), guesses, checker)
    except OutOfWork:
        spent = TooLarge("the candidate invariants did not settle; a longer --timeout allows more work")
        return Attempt(spent, guesses, checker)
    return Attempt(outcome, guesses, checker)
