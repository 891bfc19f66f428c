"""Most objects of an analysis live to its end, so Python's collector need seldom look at them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

THRESHOLDS = 200_000, 10, 10


@contextmanager
def seldom_collected() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(*THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
