"""Looks for inputs that random runs miss: paths are followed symbolically, and z3 gives the values."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import count

from invgen.c.points import Point
from invgen.errors import Deadline
from invgen.logic.terms import constant
from invgen.prove import solver
from invgen.prove.checker import initial
from invgen.prove.execute import INPUT, Alarm, Executor, Path
from invgen.prove.naming import Naming
from invgen.prove.state import State, steps
from invgen.results import Replay
from invgen.settings import Settings

MAX_TRIES = 30


def suspects(naming: Naming, settings: Settings, deadline: Deadline, work: int, start: State | None = None) -> Iterator[tuple[Replay, State]]:
    """Inputs that may make the program fail, each with the state that failed. Only a replay can tell."""
    executor = Executor(naming, settings, deadline, lambda _: None, lambda _: True)
    executor.record_inputs = True
    order, visits = count(), Counter[Point]()
    queue = [(0, 0, 0, Path(start or initial(naming), ((naming.program.entry, 0),)))]
    tries = 0
    for _ in range(work):
        if not queue or tries > MAX_TRIES:
            return
        deadline.check()
        _, depth, _, path = heapq.heappop(queue)
        for item in executor.advance(path):
            if isinstance(item, Path):
                # Places that few paths have reached go first, so that a loop does not starve what follows it.
                visits[item.stack] += 1
                heapq.heappush(queue, (visits[item.stack].bit_length(), depth + 1, next(order), item))
            elif isinstance(item, Alarm) and item.kind not in ("unsupported", "limit"):
                tries += 1
                if (state := solved(item.state)) is not None:
                    inputs = (term.off for key, term in state.env.items() if isinstance(key, tuple) and key[0] == INPUT)
                    allocations = [step.data[0] for step in steps(state.trail) if step.rule == "allocate"]
                    yield Replay(tuple(inputs), tuple(n for n, worked in enumerate(allocations) if not worked)), state


def solved(state: State) -> State | None:
    """The state with a number for each integer in `env`."""
    wanted = [term.sym for term in state.env.values() if term.sym in state.ranges]
    constraints = solver.connected(state.constraints(), wanted)
    answer, numbers = solver.check(constraints, state.ranges, wanted)
    if answer is not solver.Answer.SAT:
        return None
    state = state.copy()
    values = {sym: constant(numbers[sym]) for sym in wanted}
    state.env = {key: term.substitute(values) for key, term in state.env.items()}
    return state
