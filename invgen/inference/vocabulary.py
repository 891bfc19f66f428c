"""Puts the predicates of a precondition in place of learned ones that say more only by the chance of the samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import lru_cache

from invgen.kernel.entailment.inclusion import includes
from invgen.kernel.symbolic.state import State
from invgen.logic.formula import Case, Cell, Formula, Items, Segment, Shape, shape_like
from invgen.logic.terms import NULL, Term
from invgen.prove.search import Search


def of(requires: Formula) -> tuple[Shape, ...]:
    """Those that take no argument."""
    parts = (part for outer in requires for case in outer.nested() for part in (*case.atoms, *case.contents))
    return tuple(dict.fromkeys(p.shape for p in parts if isinstance(p, Segment | Items) and not p.args))


def spoken(case: Case, vocabulary: tuple[Shape, ...]) -> Case:
    def shape(part: Segment | Items) -> Shape:
        return part.shape if part.args else _given(part.shape, vocabulary)

    if not vocabulary:
        return case
    return case._replace(
        atoms=tuple(a._replace(shape=shape(a)) if isinstance(a, Segment) else a for a in case.atoms),
        contents=tuple(p._replace(shape=shape(p)) if isinstance(p, Items) else p for p in case.contents),
    )


@lru_cache(maxsize=1024)
def _given(shape: Shape, vocabulary: tuple[Shape, ...]) -> Shape:
    for other in vocabulary:
        if _outline(other) == _outline(shape) and includes(
            Search(), State(), _instance(shape), _instance(other)
        ):
            return other
    return shape_like(shape, shape.layout, tuple(spoken(case, vocabulary) for case in shape.body))


def _outline(shape: Shape) -> Hashable:
    """How its cells are linked, and the most that one may own."""
    owned = max(
        (Counter(isinstance(atom, Cell) for atom in case.atoms) for case in shape.body), key=Counter.total
    )
    return shape.layout, shape.entry, shape.links, shape.back, owned[True], owned[False]


def _instance(shape: Shape) -> Segment:
    return Segment(shape, Term("start"), NULL, NULL if shape.back else None)
