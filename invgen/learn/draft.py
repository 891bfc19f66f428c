"""A formula under construction, and the steps by which the network's decisions extend it.

Each step is tried on every snapshot at once, and is refused if one of them contradicts it.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from invgen.heap.evaluate import Walk, walk
from invgen.heap.snapshot import Snapshot, is_junk
from invgen.layout import Layout
from invgen.learn.graph import NAMED, Bit, Forest, Graph, Predicate, contract
from invgen.learn.roles import Roles, Spine
from invgen.learn.table import Column, Table, shifted
from invgen.logic.terms import NULL, Term

MAX_EXISTENTIALS = 40
FIRST_MASK = Term("", 1 << 70)
"""What a link to the first sentinel of a heap holds, while the network is shown the heap."""


class Single(Struct, frozen=True):
    """One cell in each snapshot."""

    start: Term


class Stretch(Struct, frozen=True):
    """A segment in each snapshot."""

    start: Term
    end: Term
    layout: Layout
    spine: Spine
    walks: tuple[Walk, ...]
    leaves: Column = ()
    """The sentinel of a tree, or NULL where it is empty and does not tell. Such a tree is whole if `end` is NULL."""


class Draft(Struct, frozen=True):
    snapshots: Sequence[Snapshot]
    forests: Sequence[Forest]
    roles: Roles
    prefix: str
    """Starts the symbols of its existentials, to keep them apart from those of enclosing formulas."""
    table: Table
    ends: tuple[Term, ...]
    """What the graphs show as named, NULL first. A segment may end at any of them."""
    pending: tuple[str, ...]
    """The names still to describe. The first is active."""
    explained: tuple[frozenset[str], ...]
    marked: tuple[frozenset[str], ...]
    """The cells that the network is told are explained."""
    graphs: Sequence[Graph] = ()
    exists: tuple[str, ...] = ()
    atoms: tuple[Single | Stretch, ...] = ()
    handles: frozenset[str] = frozenset()
    """The existentials for the fields of a header, which the program uses like variables."""
    score: float = 0.0

    @classmethod
    def start(
        cls,
        snapshots: Sequence[Snapshot],
        forests: Sequence[Forest],
        roles: Roles,
        table: Table,
        names: Sequence[str],
        prefix: str,
    ) -> Draft:
        """`names` are to be described. Other columns of the table can end a segment if a link leads there."""
        outside = [set(forest.exits) for forest in forests]
        addresses = sorted({sym for syms in outside for sym in syms if sym[:1] == "&"})
        others = [
            sym
            for sym, column in table.columns.items()
            if sym not in names
            and any(v.sym in syms for v, syms in zip(column, outside, strict=True))
            and not any(v.sym in forest.links for v, forest in zip(column, forests, strict=True))
        ]
        ends = (NULL, *map(Term, (*addresses, *names, *others)))
        nothing = (frozenset[str](),) * len(forests)
        draft = cls(snapshots, forests, roles, prefix, table, ends, (), nothing, nothing)
        return replace(
            draft, pending=tuple(sorted(names, key=lambda sym: not draft._is_header(sym)))
        )._redrawn()

    def _is_header(self, sym: str) -> bool:
        """Headers are described first, so that all their fields have names before a list is cut."""
        return all(
            value.sym in f.types and f.types[value.sym].kind == Bit.RECORD
            for value, f in zip(self.table.columns[sym], self.forests, strict=True)
        )

    def _redrawn(self) -> Draft:
        rows = zip(*([value.sym for value in self.table.column(end)] for end in self.ends), strict=True)
        return replace(self, graphs=list(map(contract, self.forests, rows)))

    @property
    def active(self) -> Column | None:
        return self.table.columns[self.pending[0]] if self.pending else None

    @property
    def explains_all(self) -> bool:
        return all(
            len(done) == len(forest.links) for done, forest in zip(self.explained, self.forests, strict=True)
        )

    @property
    def is_complete(self) -> bool:
        return not self.pending and self.explains_all

    def at_next_cell(self) -> Draft:
        """Past the pending names that never point to a cell."""
        draft = self
        while draft.pending and not draft.points_to_cells:
            draft = replace(draft, pending=draft.pending[1:])
        return draft

    def annotated(self, atom: Single | Stretch | None = None) -> list[Graph]:
        """The graphs as the network reads them; with `atom`, as it reads them to mark that atom's cells."""
        active = self.active
        end = self.table.column(atom.end) if isinstance(atom, Stretch) else None
        explained, current = 1 << Bit.EXPLAINED, 1 << Bit.ACTIVE | isinstance(atom, Single) << Bit.SINGLE
        graphs = []
        for row, graph in enumerate(self.graphs):
            marked, bits = self.marked[row], graph.bits.copy()
            for node, sym in enumerate(graph.symbols if marked else ()):
                if sym in marked:
                    bits[node] |= explained
            if active:
                bits[graph.node[active[row].sym]] |= current
            if end:
                bits[graph.node[end[row].sym]] |= 1 << Bit.END
            graphs.append(Graph(bits, graph.edges, graph.symbols, graph.node))
        return graphs

    def with_existential(self, symbols: Sequence[str]) -> Draft | None:
        """Name one cell or outside address in each snapshot. It must be a new one in some."""
        named = (graph.bits[graph.node[sym]] & NAMED for graph, sym in zip(self.graphs, symbols, strict=True))
        if all(named) or len(self.exists) >= MAX_EXISTENTIALS:
            return None
        column = tuple(self._pointer(row, sym) for row, sym in enumerate(symbols))
        cells = (f.types[sym].name for f, sym in zip(self.forests, symbols, strict=True) if sym in f.types)
        if any(name in self.roles.sentinels.links for name in cells):
            column = tuple(value if value.sym else FIRST_MASK for value in column)
        return self._naming([column], after=1)

    def _pointer(self, row: int, sym: str) -> Term:
        """The value by which links refer to `sym`."""
        forest, blocks = self.forests[row], self.snapshots[row].blocks
        for parent in forest.parents.get(sym) or forest.guests.get(sym, []):
            return next(value for value in blocks[parent].fields.values() if value.sym == sym)
        return Term(sym, self.roles[blocks[sym].layout].entry if sym in blocks else 0)

    def _naming(self, columns: Sequence[Column], after: int) -> Draft:
        table, new = self.table.copy(), list[str]()
        for column in columns:
            known = table.find(column)
            if known is None:
                new.append(table.add(f"{self.prefix}{len(table.columns)}", column).sym)
            elif known.sym in table.columns and Term(known.sym) not in self.ends and known.sym not in new:
                new.append(known.sym)
        if not new:
            return self
        pending = (*self.pending[:after], *new, *self.pending[after:])
        exists = (*self.exists, *(sym for sym in new if sym not in self.table.columns))
        return replace(
            self, table=table, ends=(*self.ends, *map(Term, new)), pending=pending, exists=exists
        )._redrawn()

    def with_atom(self, predicate: Predicate, end: Term = NULL) -> Draft | None:
        """Describe the active name."""
        if predicate == Predicate.NONE:
            return None if self.points_to_cells else replace(self, pending=self.pending[1:])
        if predicate == Predicate.CELL:
            return self._with_cell()
        return self._with_segment(end, tree=predicate != Predicate.LIST)

    def described(self, predicate: Predicate, end: Term, explicit: frozenset[str]) -> Draft | None:
        """As `with_atom`, but a segment that is always one cell becomes that cell.

        One that is never empty has its first cell split off, if it starts at a name in `explicit` or at a dummy.
        """
        longer = self.with_atom(predicate, end)
        if longer and predicate != Predicate.NONE and isinstance(atom := longer.atoms[-1], Stretch):
            is_explicit = bool(explicit) and self.pending[0] in explicit | self.handles
            if all(found.cells for found in atom.walks) and (
                is_explicit or all(len(found.cells) == 1 for found in atom.walks) or self._has_dummy(atom)
            ):
                return self._with_cell()
        return longer

    def _has_dummy(self, stretch: Stretch) -> bool:
        """Whether its first cell never sets a payload that some later one does."""
        rows = list(zip(stretch.walks, self.snapshots, strict=True))
        return any(
            all(is_junk(heap.blocks[found.cells[0]].fields[at]) for found, heap in rows)
            and any(not is_junk(heap.blocks[sym].fields[at]) for found, heap in rows for sym in found.cells)
            for at in (field.offset for field in stretch.layout.pointers if field != stretch.spine.back)
        )

    @property
    def points_to_cells(self) -> bool:
        return any(v.sym in forest.links for v, forest in zip(self.active or (), self.forests, strict=False))

    def _adding(self, atom: Single | Stretch, cells: Sequence[Sequence[str]]) -> Draft | None:
        if not all(done.isdisjoint(more) for done, more in zip(self.explained, cells, strict=True)):
            return None
        explained = tuple(done.union(more) for done, more in zip(self.explained, cells, strict=True))
        return replace(
            self, pending=self.pending[1:], atoms=(*self.atoms, atom), explained=explained, marked=explained
        )

    def _with_cell(self) -> Draft | None:
        active = self.table.columns[self.pending[0]]
        rows = list(zip(active, self.forests, strict=True))
        if any(value.sym not in forest.links or value.off != active[0].off for value, forest in rows):
            return None
        blocks = [heap.blocks[value.sym] for value, heap in zip(active, self.snapshots, strict=True)]
        layout = blocks[0].layout
        if any(block.layout != layout and (layout.pointers or block.layout.pointers) for block in blocks):
            return None
        draft = self._adding(Single(Term(self.pending[0], -active[0].off)), [[value.sym] for value in active])
        spine, owned = self.roles[layout], []
        for field in layout.pointers:
            column = tuple(block.fields[field.offset] for block in blocks)
            if any(target.sym in forest.links for target, forest in zip(column, self.forests, strict=True)):
                owned += [column] * (
                    field in spine.links
                    or (layout.is_lent and not layout.is_read)
                    or self._owns(active, field.offset, column)
                )
        draft = draft and draft._naming(owned, after=len(list(takewhile(self._is_header, draft.pending))))
        if draft is None or spine.links:
            return draft
        return replace(draft, handles=self.handles.union(draft.exists[len(self.exists) :]))

    def _owns(self, cells: Column, offset: int, targets: Column) -> bool:
        """Whether a field needs a name: it owns a cell that has none, or it is never stale."""
        owning, stale = False, False
        for cell, target, forest, graph in zip(cells, targets, self.forests, self.graphs, strict=True):
            if (cell.sym, offset) not in forest.owning:
                stale |= target.sym[:1] in ("@", "?")
            elif target.sym in graph.node and graph.bits[graph.node[target.sym]] & NAMED:
                owning = True
            else:
                return True
        return owning and not stale

    def _with_segment(self, end: Term, tree: bool) -> Draft | None:
        name = Term(self.pending[0])
        starts, ends = self.table.column(name), self.table.column(end)
        row = next((row for row, value in enumerate(starts) if value.sym != ends[row].sym), None)
        if row is None or starts[row].sym not in self.forests[row].links:
            return None
        layout = self.snapshots[row].blocks[starts[row].sym].layout
        spine = self.roles[layout]
        if not spine.links or tree != (len(spine.links) > 1):
            return None
        start = name.plus(spine.entry - starts[row].off)
        if end != NULL:
            reached = _ahead(self.snapshots[row], self.forests[row], spine, starts[row].sym, ends[row].sym)
            if reached is None:
                return None
            end = end.plus(reached.off - ends[row].off)
        links = [link.offset for link in spine.links]
        walks, cells, leaves = [], [], []
        has_sentinel = tree and layout.name in self.roles.sentinels.links
        rows = zip(
            self.snapshots,
            self.forests,
            self.graphs,
            shifted(starts, start.off),
            self.table.column(end),
            strict=True,
        )
        for heap, forest, graph, first, stop in rows:
            leaves.append(leaf := _leaf(heap, layout, links, first) if has_sentinel else NULL)
            found = walk(
                heap.blocks, layout.name, spine.entry, links, first, leaf if end == NULL else stop, leaf
            )
            if found is None or any(graph.bits[graph.node[sym]] & NAMED for sym in found.cells[1:]):
                return None
            nested = [inner for sym in found.cells if sym in forest.owns for inner in forest.nested(sym)]
            if any(inner in graph.node for inner in nested):
                return None
            walks.append(found)
            cells.append(found.cells + nested)
        if any(leaf != NULL for leaf in leaves):
            if any(
                leaf == NULL and (end == NULL or found.cells)
                for leaf, found in zip(leaves, walks, strict=True)
            ):
                return None
        else:
            leaves = []
        return self._adding(Stretch(start, end, layout, spine, tuple(walks), tuple(leaves)), cells)


def _leaf(heap: Snapshot, layout: Layout, links: Sequence[int], start: Term) -> Term:
    """The first constant that the links lead to."""
    found = [start]
    for value in found:
        if not value.sym:
            return value
        if (block := heap.blocks.get(value.sym)) and block.layout == layout:
            found += [block.fields[link] for link in links if block.fields[link] not in found]
    return NULL


def _ahead(heap: Snapshot, forest: Forest, spine: Spine, start: str, target: str) -> Term | None:
    """The link by which the structure at `start` reaches `target`."""
    found, seen = [start], {start}
    for sym in found:
        for link in spine.links:
            value = heap.blocks[sym].fields[link.offset]
            if value.sym == target:
                return value
            if value.sym not in seen and forest.structure.get(value.sym) == forest.structure[start]:
                seen.add(value.sym)
                found.append(value.sym)
    return None
