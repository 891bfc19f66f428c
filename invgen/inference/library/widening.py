"""Makes observed heaps more varied where callers are free to choose what the client did not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from invgen.heap.snapshot import Snapshot, joined
from invgen.logic.terms import NULL, Term

Place = tuple[str, int]
"""The name of a layout, and an offset."""
SPARE = 3


def with_more_room(heaps: Sequence[Snapshot]) -> list[Snapshot]:
    """Copies in which an array is longer, if a field holds its length and the two were always the same constant."""
    found = [dict(_capacities(heap)) for heap in heaps]
    values: dict[Place, set[Term]] = {}
    for block in (block for heap in heaps for block in heap.blocks.values()):
        for at, value in block.fields.items():
            values.setdefault((block.layout.name, at), set()).add(value)
    longer = []
    for heap, capacities in zip(heaps[::2], found[::2], strict=True):
        blocks = dict(heap.blocks)
        for (holder, at), sym in capacities.items():
            header, array = blocks[holder], heap.blocks[sym]
            if len(values[header.layout.name, at]) == 1 and array.layout.item:
                size = array.size + SPARE * array.layout.item.size
                zeros = joined([*array.zeros, (array.size, size)]) if array.zeros else ()
                blocks[sym] = array._replace(layout=array.layout.item.many(), size=size, zeros=zeros)
                blocks[holder] = header._replace(fields=header.fields | {at: header.fields[at].plus(SPARE)})
        longer += [heap._replace(blocks=blocks)] * (blocks != heap.blocks)
    return longer


def _capacities(heap: Snapshot) -> Iterator[tuple[tuple[str, int], str]]:
    """Each field that holds the length of an array which its struct points to, with that array."""
    for holder, block in heap.blocks.items():
        for sym in (block.fields[leaf.offset].sym for leaf in block.layout.pointers if not block.layout.item):
            if (array := heap.blocks.get(sym)) and (item := array.layout.item):
                count = NULL.plus(array.size // item.size)
                yield from (
                    ((holder, at), sym) for at, value in block.fields.items() if value == count != NULL
                )
