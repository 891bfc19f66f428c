"""Paths, and how they end."""

from __future__ import annotations

from typing import NamedTuple

from invgen.causes import Cause
from invgen.errors import Span
from invgen.ir.points import Point
from invgen.kernel.execution.access import Trouble
from invgen.kernel.prover import Unmatched
from invgen.kernel.symbolic.state import State


class Path(NamedTuple):
    state: State
    stack: Point


class Retry(Path):
    """The same instruction again, with nothing executed since. To merge it would be to argue in a circle."""


class Arrival(NamedTuple):
    """A path reached a cut point, or the end of a function that has a contract."""

    state: State
    point: Point


class Alarm(NamedTuple):
    """A path may fail here, or cannot be followed."""

    state: State
    kind: Trouble
    span: Span
    message: str
    cause: Cause | None = None


class Refusal(NamedTuple):
    """The precondition at `point` was not shown for a call."""

    missed: Unmatched
    point: Point
    span: Span


class Ended(NamedTuple):
    """A path ended well: the program stopped, or the path met one that was already followed."""

    state: State


Event = Arrival | Alarm | Refusal | Ended
