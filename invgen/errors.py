"""Source positions, and the exceptions that cross package boundaries."""

import time
from math import inf
from typing import NamedTuple


class Span(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class InputError(Exception):
    """Something that the user gave cannot be used. The message is one line: the place, then the cause."""


class OutOfTime(Exception):
    """The time limit passed."""


class OutOfWork(OutOfTime):
    """The allowance of work is used up."""


class Deadline:
    """A moment on the monotonic clock that long loops poll, and an allowance of work.

    Work is counted in fixed prices, so it runs out at the same step on every machine. A unit is about 50 µs.
    """

    def __init__(self, at: float = inf) -> None:
        self.at = at
        self.spent, self.allowed = 0, inf

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.at - time.monotonic()

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline that leaves the rest of the time for later work. It has its own allowance."""
        return Deadline.after(self.left * fraction)

    def check(self, work: int = 0) -> None:
        self.spent += work
        if self.spent > self.allowed:
            raise OutOfWork
        if time.monotonic() > self.at:
            raise OutOfTime
