"""The clock behind `stats.seconds`. It stands still while the program imports its own parts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_lag = 0.0


def now() -> float:
    return time.perf_counter() - _lag


@contextmanager
def paused() -> Iterator[None]:
    global _lag
    start = now()
    yield
    _lag += now() - start
