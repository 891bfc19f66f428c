"""How much a predicted formula distinguishes. Proofs start coarse and ask for more when they fail."""

from __future__ import annotations

from collections.abc import Collection, Mapping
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


class Member(NamedTuple):
    """An integer in memory, by the innermost struct or array that holds it."""

    owner: str
    offset: int


def member(layout: Layout, offset: int, is_item: bool = False) -> Member:
    for array in layout.arrays:
        if array.offset <= offset < array.stop(offset + array.item.size):
            return member(array.item, (offset - array.offset) % array.item.size, True)
    path = layout.by_offset[offset].name if offset in layout.by_offset else ""
    inner = [
        (len(name), start, owner) for name, start, owner in layout.members if path.startswith(name + ".")
    ]
    _, start, owner = max(inner, default=(0, 0, layout.bare))
    return Member(owner + "[]" * (is_item and layout.is_scalar), offset - start)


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
    roots: bool = False
    """In a tree with a sentinel, describe the root apart, and only its tags and the sentinel's."""
    arrays: bool = False
    """Describe cursors, strings and ranges of items, with bounds among the integers."""
    sums: bool = False
    """There, bound sums of two integers too."""
    backwards: bool = False
    """There, take the last zero of a string too."""
    cautious: bool = False
    """There, nothing will refute a guess. So only bounds that are met are strict, and ranges end at names."""
    buffers: tuple[int, ...] = ()
    """The lengths of the program's arrays of characters. With `sums`, any may bound a string."""
    members: Mapping[Member, Collection[int]] | None = None
    """There, in place of `fields`: the integers to describe, each with the constants that may bound it."""
    constants: tuple[int, ...] = ()
    """The program's own numbers: the values that flags may have."""
    bounds: tuple[int, ...] = ()
    """Those of them that it compares against."""
    counts: frozenset[tuple[int, int]] = frozenset()
    """The offset and size of the integer fields that count. They are not tags."""
    fields: frozenset[tuple[int, int]] = frozenset()
    """The offset and size of the integer fields to describe."""

    def ceilings(self, layout: Layout, field: Field, is_item: bool = False) -> Collection[int]:
        return (self.members or {}).get(member(layout, field.offset, is_item), ())

    def described(self, layout: Layout, is_item: bool = False) -> tuple[Field, ...]:
        if self.arrays:
            return _members(layout, layout.fields, is_item, frozenset(self.members or ()))
        return _described(layout.fields, self.fields) if self.fields else layout.pointers


@cache
def _members(
    layout: Layout, fields: tuple[Field, ...], is_item: bool, wanted: frozenset[Member]
) -> tuple[Field, ...]:
    return tuple(f for f in fields if f.scalar.pointer or member(layout, f.offset, is_item) in wanted)


@cache
def _described(fields: tuple[Field, ...], wanted: frozenset[tuple[int, int]]) -> tuple[Field, ...]:
    return tuple(f for f in fields if f.scalar.pointer or (f.offset, f.scalar.size) in wanted)
