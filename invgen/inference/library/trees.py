"""What the invariant of a tree with a sentinel says beyond its shape: whether it is empty, and two cells' tags."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.heap.snapshot import Snapshot
from invgen.layout import Field
from invgen.learn.roles import Roles
from invgen.logic.terms import NULL, Term

MAX_DEPTH = 3
"""How many headers may lie between a name and a tree."""
Path = tuple[str, tuple[int, ...]]
"""A name, and the offsets that are then read."""


class Trees:
    """Those that the names lead to. A header's count tells whether one is empty, and a rotation trusts the tags."""

    def __init__(self, heaps: Sequence[Snapshot], names: Sequence[Field]) -> None:
        self.sentinels = Roles(heaps).sentinels
        self.roots: dict[Field, Path] = {}
        """A name for each place that holds a root."""
        pending: list[tuple[Field, Path]] = [
            (name, (name.name, ())) for name in names if self.sentinels.links
        ]
        for field, path in pending:
            values = [(heap, _read(heap, path)) for heap in heaps]
            blocks = [
                b for heap, v in values if v not in self.sentinels.of(heap) and (b := heap.blocks.get(v.sym))
            ]
            layouts = {block.layout for block in blocks}
            if any(layout.name in self.sentinels.links for layout in layouts):
                if all(self._is_root(heap, value) for heap, value in values):
                    self.roots[field._replace(name=f"%root{len(self.roots)}") if path[1] else field] = path
            elif len(layouts) == 1 and len(path[1]) < MAX_DEPTH:
                pending += [(f, (path[0], (*path[1], f.offset))) for f in blocks[0].layout.pointers]
        seen: dict[tuple[Field | None, str, int], set[Term]] = {}
        for heap in heaps:
            for root, sym in self._tagged(heap):
                for at, value in heap.blocks[sym].fields.items():
                    seen.setdefault((root, heap.blocks[sym].layout.name, at), set()).add(value)
        self._fixed = {place for place, values in seen.items() if len(values) == 1}

    @property
    def names(self) -> list[Field]:
        return [field for field, (_, steps) in self.roots.items() if steps]

    def named(self, heap: Snapshot) -> Snapshot:
        return heap._replace(
            values=heap.values | {f.name: _read(heap, path) for f, path in self.roots.items()}
        )

    def tags(self, heap: Snapshot) -> set[tuple[str, int]]:
        """The fields of the sentinels and the roots that have held just one value, by block and offset."""
        return {
            (sym, at)
            for root, sym in self._tagged(heap)
            for at in heap.blocks[sym].fields
            if (root, heap.blocks[sym].layout.name, at) in self._fixed
        }

    def _is_root(self, heap: Snapshot, value: Term) -> bool:
        links = self.sentinels.links
        children = (
            b.fields[link.offset] for b in heap.blocks.values() for link in links.get(b.layout.name, ())
        )
        return value in self.sentinels.of(heap) or value == NULL or value not in children

    def _tagged(self, heap: Snapshot) -> list[tuple[Field | None, str]]:
        leaves = self.sentinels.of(heap)
        cells: list[tuple[Field | None, Term]] = [(None, leaf) for leaf in leaves]
        cells += [(root, v) for root, path in self.roots.items() if (v := _read(heap, path)) not in leaves]
        return [(root, value.sym) for root, value in cells if value.sym in heap.blocks]


def _read(heap: Snapshot, path: Path) -> Term:
    value = heap.values[path[0]]
    for step in path[1]:
        block = heap.blocks.get(value.sym)
        value = block.fields.get(value.off + step, NULL) if block else NULL
    return value
