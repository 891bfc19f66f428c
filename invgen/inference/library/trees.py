"""What the invariant of a tree with a sentinel says beyond its shape: whether it is empty, and some tags."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from invgen.heap.snapshot import Snapshot
from invgen.layout import Field
from invgen.learn.sentinels import Sentinels
from invgen.logic.formula import counter
from invgen.logic.terms import NULL, Term

MAX_DEPTH = 3
"""How many headers may lie between a name and a tree."""
Path = tuple[str, tuple[int, ...]]
"""A name, and the offsets that are then read."""
Place = tuple[Field | None, str, int]
"""A field of a root, or with None of a sentinel, by its layout and offset."""


class Trees:
    """Those that the names lead to. Code tests a count in place of the root, and trusts a sentinel's colour.

    With `rooted` the root's tags are kept too.
    """

    def __init__(
        self, sentinels: Sentinels, heaps: Sequence[Snapshot], names: Sequence[Field], rooted: bool
    ) -> None:
        self.sentinels, self.rooted = sentinels, rooted
        self._has_cursor = False
        self.roots = dict(self._roots(heaps, names)) if sentinels.links else {}
        """A name for each place that holds a root."""
        seen: dict[Place, set[Term]] = {}
        for heap in heaps:
            for root, sym in self._tagged(heap):
                for at, value in heap.blocks[sym].fields.items():
                    seen.setdefault((root, heap.blocks[sym].layout.name, at), set()).add(value)
        self._fixed = {place for place, values in seen.items() if len(values) == 1}

    @property
    def are_whole(self) -> bool:
        """There are some and nothing points into them, so that small ones show all that large ones would."""
        return bool(self.roots) and not self._has_cursor

    @property
    def names(self) -> list[Field]:
        return [field for field, (_, steps) in self.roots.items() if steps]

    def named(self, heap: Snapshot) -> Snapshot:
        values = {field.name: _read(heap, path) for field, path in self.roots.items()}
        return heap._replace(values=heap.values | values)

    def generalised(
        self, small: list[Snapshot], large: list[Snapshot]
    ) -> tuple[list[Snapshot], list[Snapshot]]:
        """With any numbers in the cells, but for the tags.

        A heap is left out if it lacks a callback that every grown structure has, such as the order of its keys.
        """
        if not self.sentinels.links:
            return small, large
        most = max(len(heap.blocks) for heap in small)
        grown = [item for heap in large if len(heap.blocks) > most for item in _fields(heap)]
        needed = {place for place, _ in grown} - {place for place, value in grown if value.sym[:2] != "&$"}
        unset = {(place, NULL) for place in needed}
        small, large = (
            [self._loosened(h) for h in heaps if unset.isdisjoint(_fields(h))] for heaps in (small, large)
        )
        return small, large

    def _loosened(self, heap: Snapshot) -> Snapshot:
        blocks = ((root, sym, heap.blocks[sym]) for root, sym in self._tagged(heap))
        kept = {
            (sym, at)
            for root, sym, b in blocks
            for at in b.fields
            if (root, b.layout.name, at) in self._fixed
        }
        return self.sentinels.untagged(heap, lambda sym, field: (sym, field.offset) in kept)

    def _roots(self, heaps: Sequence[Snapshot], names: Sequence[Field]) -> Iterator[tuple[Field, Path]]:
        links, fresh = self.sentinels.links, counter("%root")
        leaves = list(map(self.sentinels.of, heaps))
        below = [
            {b.fields[f.offset] for b in h.blocks.values() for f in links.get(b.layout.name, ())}
            for h in heaps
        ]
        pending: list[tuple[Field, Path]] = [(name, (name.name, ())) for name in names]
        for field, path in pending:
            values = [_read(heap, path) for heap in heaps]
            rows = [row for row, value in enumerate(values) if value not in leaves[row]]
            layouts = {block.layout for row in rows if (block := heaps[row].blocks.get(values[row].sym))}
            if any(layout.name in links for layout in layouts):
                if any(values[row] in below[row] for row in rows):
                    self._has_cursor = True
                else:
                    yield field._replace(name=fresh()) if path[1] else field, path
            elif len(layouts) == 1 and len(path[1]) < MAX_DEPTH:
                pending += [(f, (path[0], (*path[1], f.offset))) for f in layouts.pop().pointers]

    def _tagged(self, heap: Snapshot) -> list[tuple[Field | None, str]]:
        leaves = self.sentinels.of(heap)
        cells: list[tuple[Field | None, Term]] = [(None, leaf) for leaf in leaves]
        cells += [
            (root, v)
            for root, path in self.roots.items()
            if self.rooted and (v := _read(heap, path)) not in leaves
        ]
        return [(root, value.sym) for root, value in cells if value.sym in heap.blocks]


def _fields(heap: Snapshot) -> Iterator[tuple[tuple[str, int], Term]]:
    return (((b.layout.name, at), value) for b in heap.blocks.values() for at, value in b.fields.items())


def _read(heap: Snapshot, path: Path) -> Term:
    value = heap.values[path[0]]
    for step in path[1]:
        block = heap.blocks.get(value.sym)
        value = block.fields.get(value.off + step, NULL) if block else NULL
    return value
