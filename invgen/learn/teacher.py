"""Turns a formula and some of its heaps into the decisions that the network should take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from invgen.heap.sample import Model
from invgen.learn.dataset import Example, heaps
from invgen.learn.draft import Draft
from invgen.learn.graph import Bit, Graph, Predicate, forests
from invgen.learn.roles import Roles
from invgen.learn.table import Column, Table, shape_of
from invgen.logic.formula import Atom, Cell, Segment
from invgen.logic.terms import NULL, Term

UNUSED = -100
"""A label that the loss ignores."""


class Lesson(NamedTuple):
    """One decision, taken once for a set of graphs."""

    graphs: Sequence[Graph]
    needed: int = UNUSED
    predicate: int = UNUSED
    witnesses: Sequence[int] = ()
    """The existential's node in each graph."""
    ends: Sequence[Sequence[int]] = ()
    """In each graph, the node of each name that could be the end. The right name comes first."""
    explained: Sequence[Sequence[bool]] = ()


def lessons(item: Example, sets: int, rng: Random) -> Iterator[Lesson]:
    """Teach the formula on `sets` random sets of heaps, with the names in a random order."""
    empty = rng.choice((0.2, 0.2, 0.4, 0.7))
    pool = heaps(
        item, 24, lambda _, depth: 0 if rng.random() < empty else rng.randint(1, 2 if depth else 4), rng
    )
    roles = Roles(model.snapshot for model in pool)
    for _ in range(sets if pool else 0):
        models = rng.sample(pool, min(len(pool), rng.choice((1, 2, 4, 6, 8, 12, 16))))
        yield from _teach(item, models, roles, rng)


def _teach(item: Example, models: Sequence[Model], roles: Roles, rng: Random) -> Iterator[Lesson]:
    def column(term: Term) -> Column:
        return tuple(model.value(term) for model in models)

    table = Table(len(models))
    for name in rng.sample(item.names, len(item.names)):
        if table.find(column(Term(name))) is None:
            table.add(name, column(Term(name)))
    shown = [model.snapshot for model in models]
    draft: Draft | None = Draft.start(
        shown, forests(shown, roles, item.names), roles, table, list(table.columns), "e"
    )
    left = {
        shape_of(column(atom.terms()[0])): atom
        for atom in item.case.atoms
        if isinstance(atom, Cell) or column(atom.start) != column(atom.end)
    }
    while draft:
        graphs, active = draft.annotated(), draft.active
        atom = left.get(shape_of(active)) if active else None
        if active is None and not left:
            yield Lesson(graphs, needed=0)
            return
        end = draft.table.find(column(atom.end)) if isinstance(atom, Segment) else NULL
        if active is None or end is None:
            wanted = column(atom.end if isinstance(atom, Segment) else _root(list(left.values())))
            nodes = [graph.node.get(value.sym) for graph, value in zip(graphs, wanted, strict=True)]
            if any(
                node is None or graph.bits[node] & 1 << Bit.RUN
                for graph, node in zip(graphs, nodes, strict=True)
            ):
                return  # These heaps do not show why the formula names that cell.
            draft = draft.with_existential([value.sym for value in wanted])
            if draft:
                yield Lesson(graphs, needed=1, witnesses=[node or 0 for node in nodes])
            continue
        predicate = _predicate(atom, end)
        longer = draft.with_atom(predicate, end)
        if longer is None:
            return
        ends: list[Sequence[int]] = []
        if predicate in (Predicate.LIST, Predicate.HOLE):
            names = [end, *(other for other in draft.ends if other not in (end, Term(draft.pending[0])))]
            rows = zip(*map(draft.table.column, names), strict=True)
            ends = [[graph.node[value.sym] for value in row] for graph, row in zip(graphs, rows, strict=True)]
        yield Lesson(graphs, needed=0, predicate=predicate, ends=ends)
        if atom is not None:
            del left[shape_of(active)]
            marks = [
                [sym in done for sym in graph.symbols]
                for graph, done in zip(graphs, longer.explained, strict=True)
            ]
            yield Lesson(draft.annotated(longer.atoms[-1])[:2], explained=marks[:2])
        draft = longer


def _predicate(atom: Atom | None, end: Term) -> Predicate:
    if atom is None:
        return Predicate.NONE
    if isinstance(atom, Cell):
        return Predicate.CELL
    return Predicate.LIST if not atom.shape.is_tree else Predicate.TREE if end == NULL else Predicate.HOLE


def _root(atoms: Sequence[Atom]) -> Term:
    """The start of an atom that none of the others leads to."""
    reached = {term for atom in atoms for term in atom.terms()[1:]}
    starts = [atom.terms()[0] for atom in atoms]
    return next((start for start in starts if start not in reached), starts[0])
