"""Source positions, and the exceptions that cross package boundaries."""

import time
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


class Deadline(NamedTuple):
    """A moment on the monotonic clock that long loops poll."""

    at: float = float("inf")

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.at - time.monotonic()

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline that leaves the rest of the time for later work."""
        return Deadline.after(self.left * fraction)

    def check(self) -> None:
        if time.monotonic() > self.at:
            raise OutOfTime
