"""A concrete heap, with the values of the variables that point into it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from invgen.layout import Layout
from invgen.logic.terms import NULL, Term

_NOTHING: Mapping[Any, Any] = {}


class Block(NamedTuple):
    """A live heap block. Only a snapshot that shows arrays has `cells` and `zeros`."""

    layout: Layout
    size: int
    fields: dict[int, Term]
    """The value of every field of the layout, by offset."""
    cells: Mapping[int, Term] = _NOTHING
    """In a block with arrays, the values that are known and not zero, by offset."""
    zeros: tuple[tuple[int, int], ...] = ()
    """There too, the start and stop of each stretch of zero bytes, in order."""

    def is_zero(self, offset: int, size: int = 1) -> bool:
        return any(start <= offset and offset + size <= stop for start, stop in self.zeros)

    def text_size(self, offset: int) -> int | None:
        """How many bytes the string there has, with its terminator."""
        return next((max(start, offset) - offset + 1 for start, stop in self.zeros if offset < stop), None)

    def read(self, offset: int, size: int) -> Term | None:
        """None if it is not known."""
        return self.cells.get(offset) or (NULL if self.is_zero(offset, size) else self.fields.get(offset))

    def targets(self) -> Iterator[Term]:
        """The values that may be pointers."""
        yield from (self.fields[field.offset] for field in self.layout.pointers)
        yield from (value for value in self.cells.values() if value.sym)

    def runs(self, origin: int, stride: int, low: int, high: int) -> Iterator[tuple[int, int]]:
        """The items of an array from `low` up to `high`, as the first index and the count of those alike."""
        edges = (*self.cells, *self.fields, *(edge for zeros in self.zeros for edge in zeros))
        marks = {(edge - origin) // stride + step for edge in edges for step in (0, 1)}
        cuts = sorted({low, high, *(mark for mark in marks if low < mark < high)})
        return ((first, stop - first) for first, stop in zip(cuts, cuts[1:], strict=False))

    def part(self, offset: int, layout: Layout, junk: str) -> Block:
        """What lies at `offset`, as a block. The symbols of unknown fields start with `junk`."""
        stop = offset + layout.size
        fields = {
            f.offset: self.read(offset + f.offset, f.scalar.size) or Term(f"{junk}+{offset + f.offset}")
            for f in layout.fields
        }
        if not layout.arrays:
            return Block(layout, layout.size, fields)
        cells = {at - offset: value for at, value in self.cells.items() if offset <= at < stop}
        zeros = tuple(
            (max(a, offset) - offset, min(b, stop) - offset) for a, b in self.zeros if a < stop and offset < b
        )
        return Block(layout, layout.size, fields, cells, zeros)


def joined(stretches: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """Stretches of bytes in order, with neighbours made one."""
    found: list[tuple[int, int]] = []
    for start, stop in sorted(item for item in stretches if item[0] < item[1]):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(stop, found[-1][1])
        else:
            found.append((start, stop))
    return tuple(found)


class Snapshot(NamedTuple):
    """A value is a constant or `symbol + offset`, and different symbols are different addresses.

    A symbol is a key of `blocks` (`@1`), the address of a variable or function by its name at this
    point (`&list`), or junk (`?1`): an uninitialised value, or a block that is freed or not shown.
    Variables are not blocks: each scalar inside one is a name of its own (`list.head`).
    """

    values: dict[str, Term]
    """By name. Names of addresses (`&list`) stand for themselves and are left out."""
    blocks: dict[str, Block]
    statics: Mapping[str, Block] = _NOTHING
    """Where arrays are shown: the variables that hold some, and the constant strings, whose symbols may be junk."""

    def block(self, sym: str) -> Block | None:
        return self.blocks.get(sym) or self.statics.get(sym)

    def substitute(self, known: Mapping[str, Term]) -> Snapshot:
        """With values for some of its junk, or of its addresses."""

        def changed(values: Mapping[Any, Term]) -> dict[Any, Term]:
            return {key: value.substitute(known) for key, value in values.items()}

        blocks, statics = (
            {sym: b._replace(fields=changed(b.fields), cells=changed(b.cells)) for sym, b in part.items()}
            for part in (self.blocks, self.statics)
        )
        return Snapshot(changed(self.values), blocks, statics)

    def meaningful(self) -> set[str]:
        """The junk that says something: the addresses of constant strings, and what stands in two places."""
        blocks = (*self.blocks.values(), *self.statics.values())
        held = (value for block in blocks for value in {**block.fields, **block.cells}.values())
        uses = Counter(value.sym for value in (*self.values.values(), *held) if is_junk(value))
        return {sym for sym, count in uses.items() if count > 1} | self.statics.keys()


def is_junk(value: Term) -> bool:
    return value.sym.startswith("?")
