"""Shows the network a tree with a sentinel as one that ends at NULL, and puts the sentinel back in its draft.

A masked pointer is a constant. Graphs see only symbols, so to them it is NULL, while a table keeps it apart.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence

from msgspec.structs import replace

from invgen.heap.snapshot import Block, Snapshot
from invgen.layout import BYTES
from invgen.learn.draft import FIRST_MASK, Draft, Stretch
from invgen.learn.sentinels import Sentinels
from invgen.learn.table import Table
from invgen.logic.terms import Term


class Mask:
    """A place that points to a sentinel in every row still does, and the sentinel is a block with no links."""

    def __init__(self, rows: Sequence[Snapshot], sentinels: Sentinels) -> None:
        self.rows, self.sentinels = rows, sentinels
        self.masks = [
            {value: FIRST_MASK.plus(n * FIRST_MASK.off) for n, value in enumerate(sentinels.of(row))}
            for row in rows
        ]
        self.shown = rows
        if any(self.masks):
            varying: set[Hashable] = set()
            for row, masks in zip(rows, self.masks, strict=True):
                varying.update(name for name, value in row.values.items() if value not in masks)
                for layout, _, fields, _, _ in row.blocks.values():
                    is_cell = layout.name in sentinels.links
                    varying.update((layout.name, at) for at, v in fields.items() if is_cell or v not in masks)
            self.shown = [
                self._masked(row, masks, varying) for row, masks in zip(rows, self.masks, strict=True)
            ]

    def _masked(self, row: Snapshot, masks: dict[Term, Term], varying: Collection[Hashable]) -> Snapshot:
        hidden, blocks = {value.sym for value in masks}, {}
        for sym, block in row.blocks.items():
            name = block.layout.name
            if sym in hidden and name in self.sentinels.links:
                blocks[sym] = Block(BYTES, block.size, {})
            else:
                fields = {
                    at: masks.get(v, v) if (name, at) in varying else v for at, v in block.fields.items()
                }
                blocks[sym] = block._replace(fields=fields)
        values = {name: masks.get(v, v) if name in varying else v for name, v in row.values.items()}
        return Snapshot(values, blocks, row.statics)

    def lifted(self, draft: Draft) -> Draft:
        """The same draft over the heaps as they are."""
        if self.shown is self.rows:
            return draft
        meanings = [{mask: value for value, mask in masks.items()} for masks in self.masks]

        def real(column: Sequence[Term]) -> tuple[Term, ...]:
            return tuple(meaning.get(v, v) for meaning, v in zip(meanings, column, strict=True))

        table = Table(len(self.rows))
        for sym, column in draft.table.columns.items():
            table.add(sym, real(column))
        atoms = tuple(
            replace(atom, leaves=real(atom.leaves)) if isinstance(atom, Stretch) and atom.leaves else atom
            for atom in draft.atoms
        )
        return replace(draft, snapshots=self.rows, table=table, atoms=atoms)
