"""A concrete heap, with the values of the variables that point into it."""

from __future__ import annotations

from typing import NamedTuple

from invgen.layout import Layout
from invgen.logic.terms import Term


class Block(NamedTuple):
    """A live heap block."""

    layout: Layout
    size: int
    fields: dict[int, Term]
    """The value of every field of the layout, by offset."""


class Snapshot(NamedTuple):
    """A value is a constant or `symbol + offset`, and different symbols are different addresses.

    A symbol is a key of `blocks` (`@1`), the address of a variable or function by its name at this
    point (`&list`), or junk (`?1`): an uninitialised value, or a block that is freed or not shown.
    Variables are not blocks: each scalar inside one is a name of its own (`list.head`).
    """

    values: dict[str, Term]
    """By name. Names of addresses (`&list`) stand for themselves and are left out."""
    blocks: dict[str, Block]


def is_junk(value: Term) -> bool:
    return value.sym.startswith("?")
