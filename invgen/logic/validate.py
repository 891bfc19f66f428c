"""Checks that a formula is well formed, whoever built it."""

from __future__ import annotations

from collections.abc import Container
from functools import lru_cache

from invgen.errors import InputError
from invgen.layout import BYTES, LITERAL, STREAM, Field, Layout
from invgen.logic.definitions import used
from invgen.logic.formula import (
    SIZEOF,
    THIS,
    Case,
    Cell,
    Content,
    Definition,
    Formula,
    Items,
    Segment,
    field_symbol,
    has_definitions,
)
from invgen.logic.reading import is_read, mentions_read
from invgen.logic.scope import Scope
from invgen.logic.sorts import sorted_terms
from invgen.logic.terms import NULL, constant


def validate(formula: Formula, scope: Scope) -> None:
    """Raise `InputError` unless every name is in scope and every atom fits its layout."""
    _formula(formula, scope.names)
    for definition in used([formula]):
        validate_definition(definition)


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
        for definition, args, hole in case.instances:
            count = len(definition.params)
            _require(
                len(args) == count and len(hole) in (0, count), f"`{definition}` takes {count} arguments"
            )
        for ref in case.refs:
            _require(ref.layout.size > 0 and not ref.layout.is_lent, "`ref` needs the type of a heap cell")


@lru_cache(maxsize=1024)
def validate_definition(definition: Definition) -> None:
    """Each step of a derivation takes a block, so that induction on the blocks is induction on the steps."""
    name, root = definition.name, definition.params[0]
    _require(root.scalar.pointer, f"the first parameter of `{name}` must be a pointer")
    _require(len(set(definition.names)) == len(definition.names), f"`{name}` has two parameters of one name")
    _formula(definition.cases, definition.names)
    for case in definition.cases:
        first = case.atoms[0] if case.atoms else None
        is_rooted = (
            isinstance(first, Cell)
            and first.address.sym == root.name
            and -max(first.layout.size, 1) < first.address.off <= 0
            and first.layout != LITERAL
        )
        _require(
            is_rooted or not any(case[2:]),
            f"each case of `{name}` must have a cell at `{root.name}`, or else only facts",
        )
        _require(set(case.exists).isdisjoint(definition.names), "a name is bound twice")
        _require(
            not any(layout.is_lent for layout in case.layouts()), "lent memory cannot be part of a predicate"
        )
        _require(
            not any(inner.hole and definition in inner.definition.closure for inner in case.instances),
            f"`{name}` cannot use itself with `until`",
        )
        for param in definition.params:
            is_misused = not param.scalar.pointer and any(
                pointer and term.sym == param.name
                for part in case.parts()
                for term, pointer in sorted_terms(part)
            )
            _require(not is_misused, f"`{param.name}` of `{name}` is an integer, and stands for a pointer")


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
    _require(not cell.width or layout == BYTES, "only `bytes` that are not lent take two numbers")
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
    _require(
        not has_definitions(shape.body),
        "a body cannot have `ref` or a recursive predicate; define the outer structure as a predicate too",
    )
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
