"""Snapshots as the small labelled graphs that the network reads.

A fixed number of propagation steps cannot cross a long list, so each run of plain cells, each plain
subtree and each nested structure becomes one node. The graph's size then depends on the number of
names, not of cells.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from invgen.heap.snapshot import Snapshot
from invgen.learn.roles import Roles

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


class Forest:
    """Who links to whom in one snapshot, and which cell owns each linked structure."""

    def __init__(self, snapshot: Snapshot, roles: Roles, names: Sequence[str]) -> None:
        self.snapshot = snapshot
        self.named = dict.fromkeys(
            sym for name in names if (sym := snapshot.values[name].sym) in snapshot.blocks
        )
        blocks = snapshot.blocks
        self.kind: dict[str, Bit] = {}
        self.links: dict[str, list[str]] = {}
        self.payloads: list[tuple[str, tuple[str, int], str]] = []
        self.parents: dict[str, list[str]] = defaultdict(list)
        self.guests: dict[str, list[str]] = defaultdict(list)
        """The cells of another type that link to a block: it holds the sentinel of their list."""
        neighbours: dict[str, list[str]] = defaultdict(list)
        for sym, block in blocks.items():
            spine = roles[block.layout]
            self.kind[sym] = (Bit.RECORD, Bit.LIST, Bit.TREE)[min(len(spine.links), 2)]
            self.links[sym] = targets = []
            for field in block.layout.pointers:
                target = block.fields[field.offset].sym
                if field in spine.links:
                    alike = target in blocks and blocks[target].layout.name == block.layout.name
                    if target or len(spine.links) == 1:
                        targets.append(target)
                        (self.parents if alike or target not in blocks else self.guests)[target].append(sym)
                    if alike:
                        neighbours[sym].append(target)
                        neighbours[target].append(sym)
                elif target in blocks and field != spine.back:
                    self.payloads.append((sym, (block.layout.name, field.offset), target))
        self.structure: dict[str, str] = {}
        self.members: dict[str, list[str]] = {}
        for root in blocks:
            if root not in self.structure:
                self.structure[root] = root
                self.members[root] = members = [root]
                for sym in members:
                    for other in neighbours.get(sym, ()):
                        if other not in self.structure:
                            self.structure[other] = root
                            members.append(other)
        self.owner: dict[str, str] = {}
        self.owns: dict[str, list[str]] = {}
        self.owning: set[tuple[str, int]] = set()

    def references(self) -> Iterator[tuple[str, int]]:
        """Fields that cannot own what they point to: cells share it, or it is the cell's own structure.

        A named cell may be half updated, so it is no evidence of sharing.
        """
        holders: dict[tuple[tuple[str, int], str], str] = {}
        for sym, field, target in self.payloads:
            structure = self.structure[target]
            if target != sym and structure == self.structure[sym]:
                yield field
            if target != sym and sym not in self.named and holders.setdefault((field, structure), sym) != sym:
                yield field

    def assign_owners(self, references: set[tuple[str, int]]) -> None:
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
        for root in (*(self.structure[sym] for sym in self.named), *self.members):
            queue = [root]
            for structure in queue:
                if structure in done:
                    continue
                done.add(structure)
                for sym, offset, target in sorted(
                    outgoing.get(structure, ()), key=lambda item: item[0] in self.named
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
        shown = {structure for structure in self.members if structure not in self.owner}
        for sym in named:
            if sym in self.structure:
                shown.update(self._above(self.structure[sym]))
        return shown


def is_tail(targets: Iterable[tuple[Forest, str]], roles: Roles) -> bool:
    """Whether these all point to the last cell of a doubly linked list, and some list is longer than that."""
    longer = False
    for forest, sym in targets:
        if sym in forest.links:
            spine, following = roles[forest.snapshot.blocks[sym].layout], forest.links[sym]
            if forest.kind[sym] != Bit.LIST or not spine.back:
                return False
            if forest.structure.get(following[0]) == forest.structure[sym]:
                return False
            longer |= any(
                forest.structure[parent] == forest.structure[sym] for parent in forest.parents.get(sym, ())
            )
    return longer


def forests(
    snapshots: Sequence[Snapshot], roles: Roles, names: Sequence[str], tails: bool = False
) -> list[Forest]:
    """With `tails`, a field that points to the end of a doubly linked list does not own it."""
    found = [Forest(snapshot, roles, names) for snapshot in snapshots]
    references = {field for forest in found for field in forest.references()}
    targets = defaultdict(list)
    for forest in found if tails else ():
        for _, field, target in forest.payloads:
            targets[field].append((forest, target))
    references.update(field for field, pointed in targets.items() if is_tail(pointed, roles))
    for forest in found:
        forest.assign_owners(references)
    return found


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


def contract(forest: Forest, named: Sequence[str]) -> Graph:
    """The graph of a snapshot in which `named` holds the symbol of each name's value, NULL first."""
    links, parents, structure = forest.links, forest.parents, forest.structure
    shown = forest.visible(named)
    cells = [sym for root, members in forest.members.items() if root in shown for sym in members]
    kept = dict.fromkeys(sym for sym in named if sym in links)
    for sym in cells:
        if len(parents.get(sym, ())) != 1 or any(
            structure[guest] in shown for guest in forest.guests.get(sym, ())
        ):
            kept[sym] = None
        for target in forest.owns.get(sym, ()):
            if structure[target] in shown:
                kept[sym] = kept[target] = None
    # `leads` counts, for each cell, the links under which something other than plain cells lies.
    leads: Counter[str] = Counter()
    for sym in (*kept, *(target for target in parents if target and target not in links)):
        for parent in parents.get(sym, ()):
            while structure[parent] in shown:
                leads[parent] += 1
                if parent in kept or leads[parent] > 1:
                    break
                parent = parents[parent][0]
    kept.update(dict.fromkeys(sym for sym, count in leads.items() if count > 1))
    anchored = {structure[sym] for sym in kept}
    kept.update(dict.fromkeys(root for root in forest.members if root in shown and root not in anchored))

    graph = Graph([], [], [], {})
    bits, edges, symbols, node = graph

    def add(sym: str, mask: int) -> int:
        bits.append(mask)
        symbols.append(sym)
        return len(bits) - 1

    def node_of(sym: str) -> int:
        if sym not in node:
            node[sym] = add(
                sym, 1 << (forest.kind[sym] if sym in links else Bit.OUTSIDE if sym else Bit.NULL)
            )
        return node[sym]

    for sym in named:
        index = node_of(sym)
        bits[index] |= 1 << (Bit.ALIASED if bits[index] & 1 << Bit.NAMED else Bit.NAMED)
    for sym in kept:
        source = node_of(sym)
        kind = Edge.TREE if forest.kind[sym] == Bit.TREE else Edge.LIST
        plain = None
        for target in links[sym]:
            if target in kept or structure.get(target) != structure[sym]:
                edges.append((source, node_of(target), kind))
                continue
            if target in leads or plain is None:
                run = add(target, 1 << forest.kind[target] | 1 << Bit.RUN)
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
        for target in dict.fromkeys(forest.owns.get(sym, ())):
            if structure[target] in shown:
                edges.append((source, node_of(target), Edge.OWNS))
    return graph
