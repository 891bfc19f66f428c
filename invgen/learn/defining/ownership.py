"""Which pointer fields own their targets, and which skip along a list that another field owns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from invgen.heap.snapshot import Block, Snapshot, is_junk
from invgen.layout import Field, Layout
from invgen.learn import sentinels
from invgen.logic.terms import NULL, Term

Slot = tuple[Layout, Field]
Edge = tuple[int, str, str]
"""The number of a heap, a cell and its target."""
SENTINEL = Term("&%sentinel")
"""In place of every pointer to the sentinel of a tree."""
_BACKWARDS = ("prev", "parent", "back")


class Heap(NamedTuple):
    snapshot: Snapshot
    named: frozenset[str]
    """The cells that live variables point to. They may be half updated, so they are no evidence."""


class Seen(NamedTuple):
    """One cell of one heap."""

    heap: Snapshot
    sym: str
    parent: str | None
    """The cell of the same type that owns it."""

    @property
    def block(self) -> Block:
        return self.heap.blocks[self.sym]


def masked(heap: Heap) -> Heap:
    """Without the sentinels of its trees."""
    snapshot = heap.snapshot
    if not (gone := {value.sym for value in sentinels.suspects(snapshot) if not is_junk(value)}):
        return heap
    blocks = {
        sym: block._replace(fields={at: SENTINEL if v.sym in gone else v for at, v in block.fields.items()})
        for sym, block in snapshot.blocks.items()
        if sym not in gone
    }
    return Heap(snapshot._replace(blocks=blocks), heap.named - gone)


def tails(heaps: Sequence[Heap], owning: Iterable[Slot]) -> set[str]:
    """The variables that only ever point to the last cell of a list. Code links through them without a test."""
    always: dict[str, bool] = {}
    for snapshot, _ in heaps:
        for name, value in snapshot.values.items():
            if block := snapshot.blocks.get(value.sym):
                links = [f for kind, f in owning if kind == block.layout and f.target == kind.name]
                is_last = len(links) == 1 and block.fields[links[0].offset] == NULL
                always[name] = always.get(name, True) and is_last
    return {name for name, is_last in always.items() if is_last}


def _edges(heaps: Sequence[Heap]) -> dict[Slot, list[Edge]]:
    found: dict[Slot, list[Edge]] = defaultdict(list)
    for row, (snapshot, named) in enumerate(heaps):
        for sym, block in snapshot.blocks.items():
            for field in () if sym in named else block.layout.pointers:
                if (target := block.fields[field.offset].sym) in snapshot.blocks:
                    found[block.layout, field].append((row, sym, target))
    return found


def owners(heaps: Sequence[Heap], late: Slot | None = None) -> list[Slot]:
    """Fields that together give no cell two owners: links to a cell's own type first, the most used first."""
    edges = _edges(heaps)

    def rank(slot: Slot) -> tuple[bool, bool, float, int]:
        inner = any(heaps[row].snapshot.blocks[target].layout == slot[0] for row, _, target in edges[slot])
        weight = 0.7 if any(word in slot[1].name.lower() for word in _BACKWARDS) else 1
        return not inner, slot == late, -weight * len(edges[slot]), slot[1].offset

    chosen, taken = [], dict[tuple[int, str], str]()
    for slot in sorted(edges, key=rank):
        more = {(row, target): sym for row, sym, target in edges[slot]}
        is_mutual = any(target in (taken.get((row, sym)), sym) for row, sym, target in edges[slot])
        if len(more) == len(edges[slot]) and taken.keys().isdisjoint(more) and not is_mutual:
            chosen.append(slot)
            taken |= more
    return chosen


def pieces(heap: Heap, owning: Iterable[Slot]) -> Iterator[tuple[str, list[Seen]]]:
    """For each variable, the cells that its cell owns at any depth, up to the next named ones."""
    snapshot, fields = heap.snapshot, defaultdict(list)
    for layout, field in owning:
        fields[layout].append(field)
    done = set(heap.named)
    starts = {value.sym: name for name, value in reversed(snapshot.values.items()) if value.sym in heap.named}
    for start, name in starts.items():
        found = [Seen(snapshot, start, None)]
        for cell in found:
            layout = cell.block.layout
            for field in fields[layout] if cell.sym != start else fields.get(layout) or layout.pointers:
                target = cell.block.fields[field.offset].sym
                if target in snapshot.blocks and target not in done:
                    done.add(target)
                    is_kin = snapshot.blocks[target].layout == layout
                    found.append(Seen(snapshot, target, cell.sym if is_kin else None))
        yield name, found[1:]


def lanes(heaps: Sequence[Heap], link: Slot) -> list[Field]:
    """The fields that skip ahead along the list of this link, each over cells of the one before it."""
    layout, edges = link[0], _edges(heaps)
    others = [field for kind, field in edges if kind == layout and field != link[1]]
    found = [link[1]]
    for field in sorted(others, key=lambda field: -len(edges[layout, field])):
        jumps = edges[layout, field]
        is_single = len({(row, target) for row, _, target in jumps}) == len(jumps)
        if is_single and all(_skips(heaps[row].snapshot, a, b, found[-1], field) for row, a, b in jumps):
            found.append(field)
    return found[1:]


def _skips(heap: Snapshot, start: str, target: str, below: Field, lane: Field) -> bool:
    """The lower lane leads from the start to the target, through cells that are not on this lane."""
    layout, at = heap.blocks[start].layout, start
    for _ in heap.blocks:
        at = heap.blocks[at].fields[below.offset].sym
        block = heap.blocks.get(at)
        if (
            at == target
            or not block
            or block.layout != layout
            or block.fields[lane.offset].sym in heap.blocks
        ):
            break
    return at == target
