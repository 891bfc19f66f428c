"""Where to cut an array into ranges, so that the items of each are alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from invgen.logic.terms import NULL, Term, constant


class Trait(Enum):
    """What one part of an item is like."""

    UNKNOWN = "unknown"
    ZERO = "zero"
    OWNING = "owning"
    KNOWN = "known"


class Run(NamedTuple):
    """Neighbouring items of one snapshot that are alike."""

    first: int
    length: int
    traits: tuple[Trait, ...]


class Edge(NamedTuple):
    """A place to cut: its value in each snapshot, and a term for it unless it has yet to be named."""

    column: tuple[int, ...]
    term: Term | None


SHIFTED = 5
"""How many items a cut beside a number, or at a constant, must tell apart."""
LONG = 1 << 12
"""No run of items counts for more."""
CONFLICT = 1 << 30
"""The cost of a range in which some items own something, and nothing tells them from the unknown."""


def choose(
    rows: Sequence[Sequence[Run]],
    forced: Sequence[Edge],
    numbers: Mapping[str, Sequence[int]],
    cautious: bool,
) -> list[Edge]:
    """The edges of the ranges, in order. They include `forced`, whose first and last are the array's ends."""
    named = [
        Edge(tuple(value + step for value in column), Term(sym, step))
        for step in (0, 1, -1)
        for sym, column in numbers.items()
    ]
    named += [Edge((1,) * len(rows), constant(1))]
    cost, best = _cheapest(
        rows, forced, [edge for edge in named if not (cautious and edge.term and edge.term.off)]
    )
    if cautious and cost >= CONFLICT:
        cost, best = _cheapest(rows, forced, named)
    if cost:
        changes = [
            [run.first for before, run in pairwise(runs) if before.traits != run.traits] for runs in rows
        ]
        found = [
            Edge(
                tuple(
                    (places[which] if places else end) + step
                    for places, end in zip(changes, ends, strict=True)
                ),
                None,
            )
            for ends in (forced[-1].column, forced[0].column)
            for which, step in ((0, 0), (-1, 0), (0, 1))
        ]
        other, edges = _cheapest(rows, forced, named + found)
        if (not other and cost > 4 * SHIFTED and not cautious) or other < CONFLICT <= cost:
            return edges
    return best


def _cheapest(
    rows: Sequence[Sequence[Run]], forced: Sequence[Edge], options: Iterable[Edge]
) -> tuple[int, list[Edge]]:
    edges: dict[tuple[int, ...], Edge] = {}
    for edge in options:
        edges.setdefault(edge.column, edge)
    before = _counter(rows)
    chosen = [forced[0]]
    for start, stop in pairwise(forced):
        inner = (edge for edge in edges.values() if _precedes(start, edge) and _precedes(edge, stop))
        paths = [(0.0, [start])]
        for edge in (*sorted(inner, key=lambda edge: sum(edge.column)), stop):
            price = 0.02 if edge is stop or edge.term is None else 0.01 + SHIFTED * bool(edge.term.off)
            ways = (
                (cost + _impurity(before(edge.column) - before(path[-1].column)) + price, [*path, edge])
                for cost, path in paths
                if _precedes(path[-1], edge)
            )
            paths.append(min(ways, key=lambda way: way[0]))
        chosen += paths[-1][1][1:]
    return sum(_impurity(before(b.column) - before(a.column)) for a, b in pairwise(chosen)), chosen


def _precedes(a: Edge, b: Edge) -> bool:
    return all(x <= y for x, y in zip(a.column, b.column, strict=True))


def _counter(rows: Sequence[Sequence[Run]]) -> Callable[[tuple[int, ...]], Counter[tuple[int, Trait]]]:
    """How many items before an edge have each trait in each part, over all snapshots."""
    known: dict[Hashable, Counter[tuple[int, Trait]]] = {}

    def before(column: tuple[int, ...]) -> Counter[tuple[int, Trait]]:
        if column not in known:
            known[column] = counts = Counter[tuple[int, Trait]]()
            for runs, stop in zip(rows, column, strict=True):
                for first, length, traits in (run for run in runs if run.first < stop):
                    for part in enumerate(traits):
                        counts[part] += min(length, stop - first, LONG)
        return known[column]

    return before


def _impurity(counts: Counter[tuple[int, Trait]]) -> int:
    cost = 0
    for part in {part for part, _ in counts}:
        traits = {trait: counts[part, trait] for trait in Trait if counts[part, trait]}
        cost += sum(traits.values()) * (len(traits) - 1) + CONFLICT * (
            Trait.OWNING in traits and Trait.UNKNOWN in traits
        )
    return cost


def start(rows: int) -> Edge:
    return Edge((0,) * rows, NULL)
