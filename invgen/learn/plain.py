"""`--model none`: the moves of `decode`, tried depth first in a fixed order, with no network.

It is the measure of what the network adds, so it reads the same graphs and takes every cheap hint from them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from invgen.learn.draft import Draft
from invgen.learn.graph import ALIASED, NAMED, RUN, Bit, Edge, Graph, Predicate
from invgen.logic.terms import NULL, Term

_CELLS = 1 << Bit.LIST | 1 << Bit.TREE | 1 << Bit.RECORD


def moves(draft: Draft, explicit: frozenset[str] = frozenset()) -> Iterator[Draft]:
    """The drafts that are one step longer: a name for a join ahead, the shortest segment, then a cell."""
    if draft.active is None:
        roots = [_root(graph, done) for graph, done in zip(draft.graphs, draft.explained, strict=True)]
        yield from filter(None, [draft.with_existential(roots)])
        return
    starts = [graph.node[value.sym] for graph, value in zip(draft.graphs, draft.active, strict=True)]
    ahead = list(map(_ahead, draft.graphs, starts))
    rows = list(zip(draft.graphs, starts, ahead, strict=True))
    if any(not graph.bits[node] & NAMED for graph, _, nodes in rows for node in nodes):
        for may_stay in (False, True):
            witnesses = [graph.symbols[_witness(graph, at, nodes, may_stay)] for graph, at, nodes in rows]
            yield from filter(None, [draft.with_existential(witnesses)])
    is_tree = any(graph.bits[start] >> Bit.TREE & 1 for graph, start, _ in rows)
    for end in _ends(draft, rows, is_tree):
        predicate = Predicate.LIST if not is_tree else Predicate.TREE if end == NULL else Predicate.HOLE
        yield from filter(None, [draft.described(predicate, end, explicit)])
    yield from filter(None, [draft.with_atom(Predicate.CELL)])


def _ahead(graph: Graph, start: int) -> list[int]:
    """The nodes other than runs that the links of `start` lead to first."""
    passed, found = [start], list[int]()
    for node in passed:
        for source, target, kind in graph.edges:
            if source == node and kind != Edge.OWNS:
                (passed if graph.bits[target] & RUN else found).append(target)
    return found


def _witness(graph: Graph, start: int, ahead: Sequence[int], may_stay: bool) -> int:
    """Where the segment from `start` stops. It is empty at a fork or an owner, and if `may_stay` at a join."""
    edges = graph.edges
    owns = any(source == start and kind == Edge.OWNS for source, _, kind in edges)
    is_join = graph.bits[start] & ALIASED or any(to == start and kind != Edge.OWNS for _, to, kind in edges)
    is_last = len(ahead) != 1 or (graph.bits[ahead[0]] & NAMED and (owns or (may_stay and is_join)))
    return start if is_last else ahead[0]


def _ends(draft: Draft, rows: Sequence[tuple[Graph, int, Sequence[int]]], is_tree: bool) -> list[Term]:
    """The names at which a segment could end, the one that leaves it empty most often first.

    A tree's links to NULL, which is node 0, are not edges, and any of them may be its hole.
    """
    lengths = {}
    for end in draft.ends:
        nodes = [
            graph.node[value.sym] for (graph, *_), value in zip(rows, draft.table.column(end), strict=True)
        ]
        apart = [(node, ahead) for node, (_, start, ahead) in zip(nodes, rows, strict=True) if node != start]
        met = [node in ahead for node, ahead in apart]
        fits = any(met) and all(node in ahead or (is_tree and not node) for node, ahead in apart)
        if fits or (apart and (end == NULL or (is_tree and draft.roles.sentinels.links))):
            lengths[end] = not fits, len(apart)
    return sorted(lengths, key=lengths.__getitem__)


def _root(graph: Graph, explained: frozenset[str]) -> str:
    """An unexplained cell, if possible one that no other leads to. NULL if all are explained."""
    left = [
        node for node, sym in enumerate(graph.symbols) if graph.bits[node] & _CELLS and sym not in explained
    ]
    reached = {target for source, target, _ in graph.edges if source in left}
    return graph.symbols[min(left, key=lambda node: (graph.bits[node] & RUN, node in reached), default=0)]
