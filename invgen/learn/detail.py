"""How much a predicted formula distinguishes. Proofs start coarse and ask for more when they fail."""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import NamedTuple

from invgen.layout import Field, Layout


class Split(IntEnum):
    """Which snapshots may share a case."""

    FIT = 0
    """Any that one formula fits."""
    NULLS = 1
    """Those in which the same names are NULL, and flags and the tags of named cells agree."""
    ALIASES = 2
    """Of those, the ones in which the same names are equal."""
    NEIGHBOURS = 3
    """Of those, the ones whose named cells have the same links to NULL and to each other."""


class Detail(NamedTuple):
    split: Split = Split.FIT
    explicit: bool = False
    """Describe the cell under a variable apart from the segment that follows it."""
    integers: bool = False
    lengths: bool = False
    parity: bool = False
    keys: bool = False
    """Compare the integers in named cells with the variables, though nothing else is said of them."""
    tails: bool = True
    """Read a pointer to the end of a doubly linked list as the list's `last`, not as a place to cut it."""
    thin: bool = False
    """Read a link that is NULL throughout a tree as a plain field."""
    successors: bool = False
    """Let the description of a cell with a tag say whether its links are NULL."""
    arrays: bool = False
    """Describe cursors, strings and ranges of items, with bounds among the integers."""
    sums: bool = False
    """There, bound sums of two integers too."""
    backwards: bool = False
    """There, take the last zero of a string too, and the last of two items that hold one pointer as its owner."""
    items: frozenset[tuple[int, int, int]] = frozenset()
    """The integers to describe in items: the item's size, and their offset and size."""
    constants: tuple[int, ...] = ()
    """The program's own numbers: the values that flags may have."""
    bounds: tuple[int, ...] = ()
    """Those of them that it compares against."""
    counts: frozenset[tuple[int, int]] = frozenset()
    """The offset and size of the integer fields that count. They are not tags."""
    fields: frozenset[tuple[int, int]] = frozenset()
    """The offset and size of the integer fields to describe."""

    def described(self, layout: Layout) -> tuple[Field, ...]:
        return _described(layout.fields, self.fields) if self.fields else layout.pointers


@cache
def _described(fields: tuple[Field, ...], wanted: frozenset[tuple[int, int]]) -> tuple[Field, ...]:
    return tuple(f for f in fields if f.scalar.pointer or (f.offset, f.scalar.size) in wanted)
