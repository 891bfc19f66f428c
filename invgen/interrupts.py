"""Ctrl-C, and the request to terminate."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = {signal.SIGINT, signal.SIGTERM}


@contextmanager
def postponed() -> Iterator[None]:
    """They take effect at the end. Native libraries would swallow them, or turn them into other errors."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
