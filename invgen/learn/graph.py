"""Snapshots as the small labelled graphs that the network reads.

A fixed number of propagation steps cannot cross a long list, so each run of plain cells, each plain
subtree and each nested structure becomes one node. The graph's size then depends on the number of
names, not of cells.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from invgen.heap.snapshot import Snapshot
from invgen.layout import Field
from invgen.learn.roles import Roles, Spine

VOCABULARY = 1
"""The version of the bits, edge types and classes below. A model records the one it was trained on."""
FORMAT_KEY = "invgen.model"
"""Where in its file."""


class Bit(IntEnum):
    """A node's annotation. The first three are the paper's."""

    NAMED = 0
    ACTIVE = 1
    EXPLAINED = 2
    ALIASED = 3
    END = 4
    """While annotations are updated: where the atom just chosen ends."""
    SINGLE = 5
    """While annotations are updated: that atom is this one cell."""
    NULL = 6
    OUTSIDE = 7
    LIST = 8
    TREE = 9
    RECORD = 10
    RUN = 11


class Edge(IntEnum):
    LIST = 0
    TREE = 1
    OWNS = 2


class Predicate(IntEnum):
    NONE = 0
    CELL = 1
    LIST = 2
    TREE = 3
    HOLE = 4


_KINDS = Bit.RECORD, Bit.LIST, Bit.TREE
"""Of a cell with no link, one and more."""
NAMED, ALIASED, RUN = (1 << bit for bit in (Bit.NAMED, Bit.ALIASED, Bit.RUN))
"""As masks."""


SMALL = 64
"""The forest of a heap with at most this many cells is kept for the next heap that is linked alike."""
Slot = tuple[str, int]
"""A field, by the name of its layout and its offset."""


class _Type(Struct, frozen=True, eq=False):
    """A layout with its roles. Equal ones are one object."""

    name: str
    kind: Bit
    has_back: bool
    offsets: tuple[int, ...]
    """Of the pointers other than the back link."""
    links: frozenset[int]


@lru_cache(maxsize=1024)
def _type(name: str, pointers: tuple[Field, ...], spine: Spine) -> _Type:
    offsets = tuple(field.offset for field in pointers if field != spine.back)
    links = frozenset(field.offset for field in spine.links)
    return _Type(name, _KINDS[min(len(links), 2)], spine.back is not None, offsets, links)


class Forest:
    """Who links to whom in a heap, and which cell owns each linked structure. Many snapshots share one."""

    def __init__(self, cells: Sequence[tuple[Any, ...]]) -> None:
        """Each cell is its symbol, its `_Type`, and the symbols at that type's offsets."""
        self.types: dict[str, _Type] = {cell[0]: cell[1] for cell in cells}
        self.links: dict[str, list[str]] = {}
        self.payloads: list[tuple[str, Slot, str]] = []
        self.parents: dict[str, list[str]] = defaultdict(list)
        self.guests: dict[str, list[str]] = defaultdict(list)
        """The cells of another type that link to a block: it holds the sentinel of their list."""
        neighbours: dict[str, list[str]] = defaultdict(list)
        for sym, own, *pointed in cells:
            self.links[sym] = targets = []
            for offset, target in zip(own.offsets, pointed, strict=True):
                other = self.types.get(target)
                if offset not in own.links:
                    if other:
                        self.payloads.append((sym, (own.name, offset), target))
                elif other is own:
                    targets.append(target)
                    self.parents[target].append(sym)
                    neighbours[sym].append(target)
                    neighbours[target].append(sym)
                elif target or own.kind == Bit.LIST:
                    targets.append(target)
                    (self.guests if other else self.parents)[target].append(sym)
        self.exits = [sym for sym in self.parents if sym and sym not in self.links]
        """The outside addresses that links lead to."""
        self.structure: dict[str, str] = {}
        self.members: dict[str, list[str]] = {}
        for root in self.links:
            if root not in self.structure:
                self.structure[root] = root
                self.members[root] = members = [root]
                for sym in members:
                    for near in neighbours.get(sym, ()):
                        if near not in self.structure:
                            self.structure[near] = root
                            members.append(near)
        self.owner: dict[str, str] = {}
        self.owns: dict[str, list[str]] = {}
        self.owning: set[tuple[str, int]] = set()
        self.graphs: dict[tuple[str, ...], Graph] = {}
        """Its contractions so far."""
        self._owned: dict[object, Forest] = {}

    def references(self, named: Collection[str]) -> Iterator[Slot]:
        """Fields that cannot own what they point to: cells share it, or it is the cell's own structure.

        A named cell may be half updated, so it is no evidence of sharing.
        """
        holders: dict[tuple[Slot, str], str] = {}
        for sym, field, target in self.payloads:
            structure = self.structure[target]
            if target != sym and structure == self.structure[sym]:
                yield field
            if target != sym and sym not in named and holders.setdefault((field, structure), sym) != sym:
                yield field

    def with_owners(self, named: tuple[str, ...], references: frozenset[Slot]) -> Forest:
        if (named, references) not in self._owned:
            twin = self._owned[named, references] = copy(self)
            twin.owner, twin.owns, twin.owning, twin.graphs, twin._owned = {}, {}, set(), {}, {}
            twin._assign_owners(named, references)
        return self._owned[named, references]

    def _assign_owners(self, named: Collection[str], references: frozenset[Slot]) -> None:
        """Outwards from the variables, the first cell that points to the front of a structure owns it."""
        pointers = [item for item in self.payloads if item[1] not in references]
        if not pointers:
            return
        fronts = {(sym, self.structure[target]) for sym, _, target in pointers if target not in self.parents}
        entered = {structure for _, structure in fronts}
        outgoing = defaultdict(list)
        for sym, field, target in pointers:
            if (inner := self.structure[target]) not in entered or (sym, inner) in fronts:
                outgoing[self.structure[sym]].append((sym, field[1], target))
        done = set()
        for root in (*(self.structure[sym] for sym in named), *self.members):
            queue = [root]
            for structure in queue:
                if structure in done:
                    continue
                done.add(structure)
                for sym, offset, target in sorted(
                    outgoing.get(structure, ()), key=lambda item: item[0] in named
                ):
                    inner = self.structure[target]
                    if inner not in self._above(structure) and self.owner.setdefault(inner, sym) == sym:
                        self.owns.setdefault(sym, []).append(target)
                        self.owning.add((sym, offset))
                        queue.append(inner)

    def _above(self, structure: str) -> Iterator[str]:
        yield structure
        while structure in self.owner:
            structure = self.structure[self.owner[structure]]
            yield structure

    def nested(self, sym: str) -> list[str]:
        """All cells that this one owns, at any depth."""
        found, seen = [sym], set()
        for holder in found:
            for target in self.owns.get(holder, ()):
                structure = self.structure[target]
                if structure not in seen:
                    seen.add(structure)
                    found.extend(self.members[structure])
        return found[1:]

    def visible(self, named: Iterable[str]) -> set[str]:
        """The structures that no segment can hold as nested: named ones, their owners, and unowned ones."""
        shown = self.members.keys() - self.owner.keys()
        for sym in named if self.owner else ():
            if sym in self.structure:
                shown.update(self._above(self.structure[sym]))
        return shown


def is_tail(targets: Iterable[tuple[Forest, str]]) -> bool:
    """Whether these all point to the last cell of a doubly linked list, and some list is longer than that."""
    longer = False
    for forest, sym in targets:
        if sym in forest.links:
            own, following = forest.types[sym], forest.links[sym]
            if own.kind != Bit.LIST or not own.has_back:
                return False
            if forest.structure.get(following[0]) == forest.structure[sym]:
                return False
            longer |= any(
                forest.structure[parent] == forest.structure[sym] for parent in forest.parents.get(sym, ())
            )
    return longer


_shared_forest = lru_cache(maxsize=512)(Forest)


def forests(
    snapshots: Sequence[Snapshot], roles: Roles, names: Sequence[str], tails: bool = False
) -> list[Forest]:
    """With `tails`, a field that points to the end of a doubly linked list does not own it."""
    types: dict[str, _Type] = {}
    found, named, references = [], [], set[Slot]()
    for values, blocks, _ in snapshots:
        cells = []
        for sym, (layout, _, fields, _, _) in blocks.items():
            if (own := types.get(layout.name)) is None:
                own = types[layout.name] = _type(layout.name, layout.pointers, roles[layout])
            cells.append((sym, own, *[fields[offset].sym for offset in own.offsets]))
        forest = _shared_forest(tuple(cells)) if len(cells) <= SMALL else Forest(cells)
        found.append(forest)
        named.append(tuple(sym for n in names if (sym := values[n].sym) in blocks) if forest.payloads else ())
        references.update(forest.references(named[-1]))
    targets = defaultdict(list)
    for forest in found if tails else ():
        for _, field, target in forest.payloads:
            targets[field].append((forest, target))
    shared = frozenset(references).union(field for field, pointed in targets.items() if is_tail(pointed))
    return [f.with_owners(syms, shared) if f.payloads else f for f, syms in zip(found, named, strict=True)]


class Graph(NamedTuple):
    bits: list[int]
    """For each node, its `Bit`s as a mask."""
    edges: list[tuple[int, int, int]]
    symbols: list[str]
    """For each node, the cell or outside address that it stands for; the first of them for a run."""
    node: dict[str, int]
    """The node of each cell in a visible structure, and of each outside address."""


class Outputs(NamedTuple):
    """The network's scores for one graph."""

    needed: list[float]
    """That no further existential is needed, and that one is."""
    predicate: list[float]
    """By `Predicate`."""
    witness: list[float]
    """By node: that it is that existential."""
    end: list[float]
    """By node: that the segment ends there."""
    explained: list[float]
    """By node: the next value of its explained bit."""


def _skeleton(
    forest: Forest, named: Sequence[str], shown: set[str]
) -> tuple[dict[str, None], dict[str, int]]:
    """The cells that get a node of their own, and for each cell how many of its links lead to more than plain cells."""
    links, parents, structure, guests, owns = (
        forest.links, forest.parents, forest.structure, forest.guests, forest.owns
    )  # fmt: skip
    kept = {sym: None for sym in named if sym in links}
    roots = [root for root in forest.members if root in shown]
    for root in roots:
        for sym in forest.members[root]:
            if len(parents.get(sym, ())) != 1 or (
                sym in guests and any(structure[guest] in shown for guest in guests[sym])
            ):
                kept[sym] = None
            for target in owns.get(sym, ()):
                if structure[target] in shown:
                    kept[sym] = kept[target] = None
    leads: dict[str, int] = {}
    for sym in (*kept, *forest.exits):
        for parent in parents.get(sym, ()):
            while structure[parent] in shown:
                leads[parent] = count = leads.get(parent, 0) + 1
                if count > 1 or parent in kept:
                    break
                parent = parents[parent][0]
    kept |= {sym: None for sym, count in leads.items() if count > 1}
    anchored = set(map(structure.get, kept))
    return kept | {root: None for root in roots if root not in anchored}, leads


def contract(forest: Forest, named: tuple[str, ...]) -> Graph:
    """The graph of a snapshot in which `named` holds the symbol of each name's value, NULL first."""
    if named not in forest.graphs:
        forest.graphs[named] = _contracted(forest, named)
    return forest.graphs[named]


def _contracted(forest: Forest, named: Sequence[str]) -> Graph:
    links, structure = forest.links, forest.structure
    shown = forest.visible(named)
    kept, leads = _skeleton(forest, named, shown)
    graph = Graph([], [], [], {})
    bits, edges, symbols, node = graph

    def add(sym: str, mask: int) -> int:
        bits.append(mask)
        symbols.append(sym)
        return len(bits) - 1

    def node_of(sym: str) -> int:
        if sym not in node:
            node[sym] = add(
                sym, 1 << (forest.types[sym].kind if sym in links else Bit.OUTSIDE if sym else Bit.NULL)
            )
        return node[sym]

    for sym in named:
        index = node_of(sym)
        bits[index] |= ALIASED if bits[index] & NAMED else NAMED
    for sym in kept:
        source = node_of(sym)
        kind = Edge.TREE if forest.types[sym].kind == Bit.TREE else Edge.LIST
        plain = None
        for target in links[sym]:
            if target in kept or structure.get(target) != structure[sym]:
                edges.append((source, node_of(target), kind))
                continue
            if target in leads or plain is None:
                run = add(target, 1 << forest.types[target].kind | RUN)
                edges.append((source, run, kind))
                plain = plain if target in leads else run
            else:
                run = plain
            members = [target]
            for member in members:
                node[member] = run
                for following in links[member]:
                    if following in kept or structure.get(following) != structure[sym]:
                        edges.append((run, node_of(following), kind))
                    else:
                        members.append(following)
        for target in dict.fromkeys(forest.owns[sym]) if sym in forest.owns else ():
            if structure[target] in shown:
                edges.append((source, node_of(target), Edge.OWNS))
    return graph
