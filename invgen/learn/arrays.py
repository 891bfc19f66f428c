"""How the learner sees arrays: which blocks are ones, and what their items own."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from invgen.heap.snapshot import Block, Snapshot
from invgen.layout import BYTES, LITERAL, Array, Layout
from invgen.logic.terms import Term

FEW = 3
"""The items of an array with no more than this are plain fields."""
MAX_FOCUS = 3


def is_ranged(layout: Layout, array: Array) -> bool:
    """Whether an array is described by ranges. One of links is part of a tree's cell."""
    if array.length is None or array.is_text:
        return True
    links = (
        array.item.is_scalar
        and array.item.fields[0].target == layout.bare
        and array.offset in layout.by_offset
    )
    return not links and (array.length > FEW or bool(array.item.arrays))


def in_range(layout: Layout, offset: int) -> bool:
    return any(is_ranged(layout, a) and a.offset <= offset < a.stop(layout.size) for a in layout.arrays)


def trimmed(layout: Layout) -> Layout:
    """With only the arrays that are described by ranges, and no field inside one."""
    return _trimmed(layout, layout.identity) if layout.arrays else layout


@lru_cache(maxsize=1024)
def _trimmed(layout: Layout, identity: object) -> Layout:
    fields = tuple(field for field in layout.fields if not in_range(layout, field.offset))
    return replace(layout, fields=fields, arrays=tuple(a for a in layout.arrays if is_ranged(layout, a)))


class Kinds:
    """Gives the blocks that one name or field points to one layout, whatever their sizes.

    An array of one item looks like a cell, one of none like nothing, and a cell with spare bytes like an array.
    """

    def __init__(self) -> None:
        self._held: dict[Hashable, Layout] = {}
        self.cursors: set[Layout] = set()
        """The items that were seen to point into the midst of a string, as tokens do. They own none."""

    def uniform(self, snapshots: Sequence[Snapshot]) -> list[Snapshot]:
        for snapshot in snapshots:
            self.cursors.update(_cursors(snapshot))
            for holder, sym in _holders(snapshot):
                layout, size = snapshot.blocks[sym][:2]
                if layout.item and layout.is_typed and not layout.is_lent:
                    self._held.setdefault(holder, layout.item.many())
                elif layout.is_typed and size > layout.size and not layout.item:
                    self._held[holder] = layout
        return list(map(self._uniform, snapshots))

    def _uniform(self, snapshot: Snapshot) -> Snapshot:
        held = {sym: self._held[holder] for holder, sym in _holders(snapshot) if holder in self._held}
        blocks = {sym: _laid_out(block, held.get(sym)) for sym, block in snapshot.blocks.items()}
        statics = {
            sym: block._replace(layout=trimmed(block.layout)) for sym, block in snapshot.statics.items()
        }
        return Snapshot(snapshot.values, blocks, statics)


def _holders(snapshot: Snapshot) -> Iterator[tuple[Hashable, str]]:
    blocks = snapshot.blocks
    yield from ((name, value.sym) for name, value in snapshot.values.items() if value.sym in blocks)
    for block in (*blocks.values(), *snapshot.statics.values()):
        name = (block.layout.item or block.layout).name
        for field in trimmed(block.layout).pointers if not block.layout.item else ():
            if (sym := block.fields[field.offset].sym) in blocks:
                yield (name, field.offset), sym
        yield from (((name, None), value.sym) for value in block.cells.values() if value.sym in blocks)


def _cursors(snapshot: Snapshot) -> Iterator[Layout]:
    for block in (*snapshot.blocks.values(), *snapshot.statics.values()):
        for at, value in block.cells.items():
            if value.off and value.sym in snapshot.blocks and not snapshot.blocks[value.sym].layout.pointers:
                yield from (a.item for a in block.layout.arrays if a.offset <= at < a.stop(block.size))


def _laid_out(block: Block, held: Layout | None) -> Block:
    layout = block.layout
    own = (layout.item or layout) if layout.is_typed else None
    if held and not layout.is_lent and (own == (held.item or held) or not block.size):
        layout = held
    elif own is None:
        layout = BYTES.like(layout)
    elif layout.item and (layout.is_read or not layout.is_lent):
        layout = layout.item.many().like(layout)
    if layout.item and not block.layout.arrays:  # Its fields are all that was noted of it.
        zeros = (
            (f.offset, f.offset + f.scalar.size)
            for f in block.layout.fields
            if block.fields[f.offset] == Term("")
        )
        block = block._replace(
            cells={at: v for at, v in block.fields.items() if v != Term("")}, zeros=tuple(zeros)
        )
    if layout is held and not layout.item:
        return block.part(0, layout, "?spare")._replace(
            layout=trimmed(layout), size=block.size, cells=block.cells, zeros=block.zeros
        )
    return block._replace(layout=trimmed(layout))


def array_at(snapshot: Snapshot, pointer: Term) -> Array | None:
    """The array that a pointer lies in or just beyond."""
    block = snapshot.block(pointer.sym) if pointer.sym else None
    if block is None:
        return None
    layout = block.layout
    if layout.item:
        return layout.arrays[0]
    if pointer.off in layout.by_offset or any(offset == pointer.off for _, offset, _ in layout.members):
        return None
    inside = [array for array in layout.arrays if array.offset <= pointer.off <= array.stop(block.size)]
    return inside[-1] if inside else None


def is_literal(snapshot: Snapshot, pointer: Term) -> bool:
    return pointer.sym in snapshot.statics and snapshot.statics[pointer.sym].layout == LITERAL


class Item(NamedTuple):
    block: str
    array: Array
    place: int
    """Its index."""

    @property
    def offset(self) -> int:
        return self.array.offset + self.place * self.array.item.size


class Holdings:
    """The blocks of one heap that only items lead to, by the item that owns them.

    An item that leads on to a block that is named is in `focus`, and what it holds is described beside the array.
    """

    def __init__(
        self, snapshot: Snapshot, names: Iterable[str], twins: bool, cursors: Container[Layout]
    ) -> None:
        """Of two items that hold one pointer the first owns it. With `twins`, one pair of neighbours is in focus."""
        self.snapshot = snapshot
        self.core = self._closure((snapshot.values[name].sym for name in names), (), items=False)[0]
        self.owned: dict[Item, list[str]] = {}
        self.focus: list[Item] = []
        taken, named = set(self.core), set(self.core)
        holders = [
            (sym, b)
            for sym, b in (*snapshot.statics.items(), *((s, snapshot.blocks[s]) for s in self.core))
            if b.cells
        ]
        holders.sort(key=lambda holder: -holder[1].size)
        for sym, block in holders:
            pointing = self._pointing(sym, block)
            pairs = [
                (a, b) for (a, x), (b, y) in pairwise(pointing) if twins and x == y and b.place == a.place + 1
            ]
            touching = list(pairs[0]) if len(pairs) == 1 else []
            for item, targets in pointing:
                self.owned[item], met = self._closure(targets, taken, items=True)
                taken.update(self.owned[item])
                if item.array.item in cursors:
                    met = {other for other in met if snapshot.blocks[other].layout.pointers}
                if any(sym not in self._closure([other], (), items=False)[0] for other in met & named):
                    touching.append(item)
            for item in (
                sorted(set(touching), key=lambda item: item.offset) if len(touching) <= MAX_FOCUS else ()
            ):
                self.focus.append(item)
                self.core += self.owned.pop(item)

    def _pointing(self, sym: str, block: Block) -> list[tuple[Item, list[str]]]:
        found: dict[Item, list[str]] = {}
        for at, value in sorted(block.cells.items()):
            for array in block.layout.arrays if value.sym in self.snapshot.blocks else ():
                if array.offset <= at < array.stop(block.size):
                    found.setdefault(Item(sym, array, (at - array.offset) // array.item.size), []).append(
                        value.sym
                    )
        return list(found.items())

    def _closure(
        self, starts: Iterable[str], taken: Iterable[str], items: bool
    ) -> tuple[list[str], set[str]]:
        """The blocks that these lead to, and those among the `taken` at which the ways end."""
        blocks, found, met = self.snapshot.blocks, dict[str, None](), set[str]()
        pending = list(starts)[::-1]
        while pending:
            sym = pending.pop()
            if sym in taken:
                met.add(sym)
            elif sym in blocks and sym not in found:
                found[sym] = None
                block = blocks[sym]
                targets = (
                    block.targets() if items else (block.fields[f.offset] for f in block.layout.pointers)
                )
                pending += reversed([target.sym for target in targets])
        return list(found), met

    def below(self, syms: Iterable[str]) -> list[str]:
        """What the items of these blocks own."""
        holders = set(syms)
        return [sym for item, owned in self.owned.items() if item.block in holders for sym in owned]
