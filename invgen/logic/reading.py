"""Shapes whose cells a callee may only read. The caller keeps such a structure as it is."""

from __future__ import annotations

from functools import lru_cache

from invgen.layout import LITERAL
from invgen.logic.formula import Atom, Case, Cell, Items, Nul, Shape, shape_like


@lru_cache(maxsize=4096)
def as_read(shape: Shape) -> Shape:
    """The same, with every cell in it marked `read`."""
    return shape_like(
        shape, shape.layout.read() if shape.links else shape.layout, tuple(map(_case, shape.body))
    )


def is_read(shape: Shape) -> bool:
    """Whether it describes blocks, and all of them are `read`."""
    return bool(shape.links or shape.owns) and as_read(shape) is shape


def mentions_read(case: Case) -> bool:
    layouts = (
        a.layout if isinstance(a, Cell) else a.shape.layout for inner in case.nested() for a in inner.atoms
    )
    return any(layout.is_read for layout in layouts)


def _case(case: Case) -> Case:
    contents = (p if isinstance(p, Nul) else Items(as_read(p.shape), *p[1:]) for p in case.contents)
    return case._replace(atoms=tuple(map(_atom, case.atoms)), contents=tuple(contents))


def _atom(atom: Atom) -> Atom:
    if isinstance(atom, Cell):
        return atom if atom.layout == LITERAL else atom._replace(layout=atom.layout.read())
    return atom._replace(shape=as_read(atom.shape))
