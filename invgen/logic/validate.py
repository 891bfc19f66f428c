"""Checks that a formula is well formed, whoever built it."""

from __future__ import annotations

from collections.abc import Container

from invgen.errors import InputError
from invgen.layout import LITERAL, STREAM, Field, Layout
from invgen.logic.formula import SIZEOF, THIS, Case, Cell, Content, Formula, Items, Segment, field_symbol
from invgen.logic.reading import is_read, mentions_read
from invgen.logic.scope import Scope
from invgen.logic.terms import NULL, constant


def validate(formula: Formula, scope: Scope) -> None:
    """Raise `InputError` unless every name is in scope and every atom fits its layout."""
    _formula(formula, scope.names)


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise InputError(f"ill-formed formula: {cause}")


def _formula(formula: Formula, names: Container[str]) -> None:
    for case in formula:
        _require(len(set(case.exists)) == len(case.exists), "a name is bound twice")
        for sym in case.free():
            _require(sym in names, f"`{sym}` is not in scope")
        for atom in case.atoms:
            if isinstance(atom, Cell):
                _cell(atom)
            else:
                _segment(atom)
        for part in case.contents:
            _content(part, case)


def _fields(layout: Layout, fields: list[Field]) -> None:
    _require(
        layout.unit > 0 and all(field.offset >= 0 for field in fields),
        "a stream is no part of a larger block",
    )
    for field in fields:
        _require(layout.by_name.get(field.name) == field, f"{layout.name} has no field `{field.name}`")
    _require(len(set(fields)) == len(fields), f"a field of {layout.name} is given twice")


def _cell(cell: Cell) -> None:
    layout = cell.layout
    _fields(layout, [field for field, _ in cell.fields])
    _require(layout.size >= 0 or cell.size == constant(STREAM.size), "a stream has no size")
    _require(
        bool(cell.size.sym) or not layout.size or cell.size.off >= layout.size,
        f"a cell of {layout.name} has {layout.size} bytes",
    )


def _content(part: Content, case: Case) -> None:
    cells = (atom.address for atom in case.atoms if isinstance(atom, Cell) and atom.layout != LITERAL)
    sym, off = part.base
    named = part.base in cells or (not off and (sym == THIS or sym[:1] == "&") and sym not in case.exists)
    _require(named, "`each` and `nul` start in a variable, in `this`, or in a cell of the same case")
    if isinstance(part, Items):
        _require(part.shape.layout.size > 0, f"an item of {part.shape.layout.name} has no size")
        _require(not part.shape.links and not part.shape.is_open, "an item has no links, and one size")
        _body(part)


def _body(part: Segment | Items) -> None:
    shape = part.shape
    cells = [shape.layout, *(a.layout for case in shape.body for a in case.atoms if isinstance(a, Cell))]
    _fields(shape.layout, list(shape.fields))
    _require(
        all(cell.is_read or not cell.is_lent for cell in cells), "lent memory cannot be part of a predicate"
    )
    is_mixed = (shape.layout.is_read or any(map(mentions_read, shape.body))) and not is_read(shape)
    _require(not is_mixed, "if a cell of a structure is `read`, all must be")
    arguments = (f"%{index}" for index in range(len(part.args)))
    _formula(shape.body, {THIS, *map(field_symbol, (*shape.layout.fields, SIZEOF)), *arguments})


def _segment(segment: Segment) -> None:
    shape = segment.shape
    layout = shape.layout
    links = [*shape.links, *([shape.back] if shape.back else [])]
    _require(bool(shape.links), "a segment needs a link")
    _fields(layout, links)
    for field in links:
        _require(field.scalar.pointer, f"the link `{field.name}` of {layout.name} is not a pointer")
    for entry in (shape.entry, shape.back_entry):
        _require(0 <= entry < layout.size, f"offset {entry} lies outside {layout.name}")
    _require((shape.back is None) == (segment.prev is None), "`prev` goes with a back link")
    if shape.back is None:
        _require(segment.last is None, "`last` needs a back link")
    elif segment.last is None:
        _require(shape.is_tree and segment.end == segment.leaf, "a segment with a back link needs `last`")
    _require(segment.length is None or not shape.is_tree, "only a list has a length")
    _require(segment.leaf == NULL or shape.is_tree, "only a tree has a leaf")
    _body(segment)
