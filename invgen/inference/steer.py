"""Looks for inputs that random runs miss: paths are followed symbolically, and z3 gives the values."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import count
from random import Random

from invgen.errors import Deadline
from invgen.heap.describe import literal
from invgen.heap.sample import small
from invgen.heap.snapshot import Snapshot
from invgen.inference.starts import drawn
from invgen.ir.points import ENTRY, Point
from invgen.kernel.certificate import Source
from invgen.kernel.execution.cuts import start_of
from invgen.kernel.execution.events import Alarm, Path
from invgen.kernel.execution.naming import Naming
from invgen.kernel.symbolic import arithmetic, solver
from invgen.kernel.symbolic.keys import Part
from invgen.kernel.symbolic.state import State, steps
from invgen.logic.formula import Formula
from invgen.logic.terms import constant
from invgen.prove.paths import Explorer
from invgen.results import Replay
from invgen.settings import Settings

MAX_TRIES = 30
START_SIZES = (1, 2, 3, 4)
"""For a function on its own: the most cells in a structure of each input heap that is tried."""


def suspects(
    naming: Naming, settings: Settings, requires: Formula | None, deadline: Deadline, work: float
) -> Iterator[tuple[Replay, Snapshot | None]]:
    """Inputs that may make the program fail, each with the heap to start from. Only a replay can tell."""
    executor = Explorer(naming, settings, deadline, lambda _: None, lambda _: True)
    executor.as_run = True
    order, visits = count(), Counter[Point]()
    tries, limit = 0, deadline.spent + work
    starts = _starts(naming, requires, Random(settings.seed), work / 2)
    queue = [(0, 0, next(order), path, start) for path, start in starts]
    while queue and tries <= MAX_TRIES and deadline.spent < limit:
        deadline.check(2)
        _, depth, _, path, start = heapq.heappop(queue)
        with solver.until(deadline):
            items = list(executor.advance(path))
        for item in items:
            if isinstance(item, Path):
                # Places that few paths have reached go first, so that a loop does not starve what follows it.
                visits[item.stack] += 1
                heapq.heappush(queue, (visits[item.stack].bit_length(), depth + 1, next(order), item, start))
            elif isinstance(item, Alarm) and item.kind not in ("unsupported", "limit"):
                tries += 1
                if (found := _inputs(item.state, start)) is not None:
                    yield found


def _starts(
    naming: Naming, requires: Formula | None, rng: Random, work: float
) -> Iterator[tuple[Path, Snapshot | None]]:
    """Input heaps of a fixed shape, in which all that the precondition leaves open stays symbolic."""
    point = ((naming.program.entry, ENTRY),)
    if requires is None and not naming.program.command_line:  # The solver's answer would not hold its texts.
        yield from ((path, None) for path in start_of(naming, Source(point, None), ()))
    for case, size in ((case, size) for case in requires or () for size in START_SIZES):
        if (heap := drawn(naming, case, small(rng, size), rng)) is None:
            continue
        shape = literal(heap)
        if (work := work - len(shape.facts) - sum(len(atom.terms()) for atom in shape.atoms)) < 0:
            return
        ghosts = [sym for sym in shape.free() if sym not in naming.site(point).names]
        for path in start_of(naming, Source(point, shape), ghosts):
            known = naming.values(path.state, point, [sym for sym in ghosts if sym[0] == "?"])
            path.state.env.update(((Part.START, sym), term) for sym, term in known.items())
            yield path, heap


def _inputs(state: State, start: Snapshot | None) -> tuple[Replay, Snapshot | None] | None:
    chosen = {
        key: term
        for key, term in state.env.items()
        if isinstance(key, tuple) and key[0] in (Part.INPUT, Part.START)
    }
    wanted = [term.sym for term in chosen.values() if term.sym in state.ranges]
    answer, numbers = solver.check(arithmetic.connected(state.constraints(), wanted), state.ranges, wanted)
    if answer is not solver.Answer.SAT:
        return None
    solved = {
        key: term.substitute({sym: constant(numbers[sym]) for sym in wanted}) for key, term in chosen.items()
    }
    allocations = [step.data[0] for step in steps(state.trail) if step.rule == "allocate"]
    inputs = tuple(term.off for key, term in solved.items() if key[0] == Part.INPUT)
    replay = Replay(inputs, tuple(index for index, worked in enumerate(allocations) if not worked))
    if start is None:
        return replay, None
    known = {key[1]: term for key, term in solved.items() if key[0] == Part.START and not term.sym}
    return replay, start.substitute(known)
