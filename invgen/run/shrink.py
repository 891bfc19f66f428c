"""Makes the choices that lead to a bug fewer and smaller."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from invgen.results import Replay


def shrink(replay: Replay, attempt: Callable[[Replay], Replay | None], attempts: int) -> Replay:
    """`attempt` gives the choices that a run really made, if it still has the bug."""
    tried = {replay}
    improved = True
    while improved:
        improved = False
        for candidate in _simpler(replay):
            if candidate not in tried:
                if len(tried) > attempts:
                    return replay
                tried.add(candidate)
                made = attempt(candidate)
                if made and _cost(made) < _cost(replay):
                    replay, improved = made, True
                    break
    return replay


def _cost(replay: Replay) -> tuple[int, ...]:
    numbers = replay.inputs + replay.garbage
    return len(replay.failed_allocations), len(numbers), sum(abs(n) * 2 + (n < 0) for n in numbers)


def _simpler(replay: Replay) -> Iterator[Replay]:
    if replay.failed_allocations:
        yield replace(replay, failed_allocations=())
    inputs = replay.inputs
    size = len(inputs)
    while size:
        for start in range(0, len(inputs), size):
            yield replace(replay, inputs=inputs[:start] + inputs[start + size :])
        size = size // 2 if size > 4 else size - 1
    yield replace(replay, garbage=())
    yield replace(replay, inputs=tuple(int(value != 0) for value in inputs))
    for index, value in enumerate(inputs):
        for smaller in (0, 1, abs(value) // 2) if value else ():
            yield replace(replay, inputs=(*inputs[:index], smaller, *inputs[index + 1 :]))
