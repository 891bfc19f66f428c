"""The moves that a draft's graphs allow, in a fixed order. `--model none` tries them depth first.

That is the measure of what the network adds, so it takes every cheap hint from the graphs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from invgen.learn.draft import Draft, Single
from invgen.learn.graph import ALIASED, NAMED, RUN, Bit, Edge, Graph, Predicate
from invgen.logic.terms import NULL, Term

_CELLS = 1 << Bit.LIST | 1 << Bit.TREE | 1 << Bit.RECORD
Move = tuple[Predicate, Term]


class _Row(NamedTuple):
    graph: Graph
    start: int
    """The node of the active name."""
    ahead: list[int]


def moves(draft: Draft, explicit: frozenset[str] = frozenset()) -> Iterator[Draft]:
    """The drafts that are one step longer: a name for a join ahead, the shortest segment, then a cell."""
    if draft.active is None:
        roots = [_root(graph, done) for graph, done in zip(draft.graphs, draft.explained, strict=True)]
        yield from filter(None, [draft.with_existential(roots)])
        return
    rows = _rows(draft)
    for may_stay in (False, True) if _lacks_name(rows) else ():
        witnesses = [row.graph.symbols[_witness(*row, may_stay)] for row in rows]
        yield from filter(None, [draft.with_existential(witnesses)])
    yield from (longer for _, longer in _atoms(draft, rows, explicit))


def all_moves(draft: Draft, explicit: frozenset[str]) -> dict[Move, Draft] | None:
    """Every legal move. None where a new existential may be wanted, since there are too many of those."""
    if draft.active is None or _lacks_name(rows := _rows(draft)):
        return None
    return dict(_atoms(draft, rows, explicit))


def _rows(draft: Draft) -> list[_Row]:
    starts = (graph.node[value.sym] for graph, value in zip(draft.graphs, draft.active or (), strict=True))
    return [
        _Row(graph, start, _ahead(graph, start)) for graph, start in zip(draft.graphs, starts, strict=True)
    ]


def _lacks_name(rows: Sequence[_Row]) -> bool:
    return any(not graph.bits[node] & NAMED for graph, _, ahead in rows for node in ahead)


def _atoms(draft: Draft, rows: Sequence[_Row], explicit: frozenset[str]) -> Iterator[tuple[Move, Draft]]:
    is_tree = any(graph.bits[start] >> Bit.TREE & 1 for graph, start, _ in rows)
    cell = None
    for end in _ends(draft, rows, is_tree):
        predicate = Predicate.LIST if not is_tree else Predicate.TREE if end == NULL else Predicate.HOLE
        if longer := draft.described(predicate, end, explicit):
            cell = longer if isinstance(longer.atoms[-1], Single) else cell
            yield (predicate, end), longer
    if cell := cell or draft.with_atom(Predicate.CELL):
        yield (Predicate.CELL, NULL), cell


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


def _ends(draft: Draft, rows: Sequence[_Row], is_tree: bool) -> list[Term]:
    """The names at which a segment could end, the one that leaves it empty most often first.

    A tree's links to NULL, which is node 0, are not edges, and any of them may be its hole.
    """
    lengths = {}
    for end in draft.ends:
        nodes = [
            graph.node[value.sym] for (graph, *_), value in zip(rows, draft.table.column(end), strict=True)
        ]
        apart = [(node, ahead) for node, (_, start, ahead) in zip(nodes, rows, strict=True) if node != start]
        fits = all(node in ahead or (is_tree and not node) for node, ahead in apart)
        if apart and (fits or (is_tree and draft.roles.sentinels.links)):
            lengths[end] = not fits, len(apart)
    return sorted(lengths, key=lengths.__getitem__)


def _root(graph: Graph, explained: frozenset[str]) -> str:
    """An unexplained cell, if possible one that no other leads to. NULL if all are explained."""
    left = [
        node for node, sym in enumerate(graph.symbols) if graph.bits[node] & _CELLS and sym not in explained
    ]
    reached = {target for source, target, _ in graph.edges if source in left}
    return graph.symbols[min(left, key=lambda node: (graph.bits[node] & RUN, node in reached), default=0)]
