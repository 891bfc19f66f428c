"""A sequence of calls, as data that can be run again, shortened and printed."""

from __future__ import annotations

from msgspec import Struct

from invgen.client.interface import Operation
from invgen.layout import Field

Name = tuple[int, int]
"""Of a variable: the number of the call that makes it, and the position of its argument."""
RESULT = -1
"""The position of a call's result."""


class Number(Struct, frozen=True):
    value: int | float


class Null(Struct, frozen=True):
    pass


class Text(Struct, frozen=True):
    """A string. For a pointer to one, a stream or a path, a variable or a file that holds it."""

    value: bytes
    roomy: bool = False
    """It lies in a buffer with room to spare."""


class Item(Struct, frozen=True):
    """A block of the client's that holds a short string. Equal keys give the same block."""

    key: int


class Fresh(Struct, frozen=True):
    """A new variable, whose address is passed. A struct may be left uninitialised."""

    zeroed: bool = True
    setting: int = 0
    """What a zeroed struct is given in each number that the library only reads."""
    hooked: bool = False
    """After the call, the client fills in the struct's comparators and the like, where they are missing."""


class Held(Struct, frozen=True):
    """A variable that an earlier call made, or its address."""

    name: Name


class Inner(Struct, frozen=True):
    """The cell that a member of an earlier argument points to, where a caller can read that."""

    position: int
    member: Field
    link: Field | None = None
    """With it, the cell that this link of that one points to."""


class Callback(Struct, frozen=True):
    pass


Argument = Number | Null | Text | Item | Fresh | Held | Inner | Callback


class Call(Struct, frozen=True):
    number: int
    operation: Operation
    arguments: tuple[Argument, ...]
    failing: int | None = None
    """Which of its allocations returns NULL, counted from 0."""

    def with_argument(self, position: int, argument: Argument) -> Call:
        arguments = (*self.arguments[:position], argument, *self.arguments[position + 1 :])
        return Call(self.number, self.operation, arguments, self.failing)


Calls = tuple[Call, ...]


def replaced(calls: Calls, index: int, call: Call) -> Calls:
    return (*calls[:index], call, *calls[index + 1 :])
