"""Reads a certificate from JSON data, as values of the declared types, which the kernel takes for granted.

The data is `{"version": 1, "rows": [...]}`, and its last row is the certificate. A row is the name of a type and
then its fields, of which each is a scalar or `[n]` for the value of an earlier row.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from msgspec import Struct

from invgen import ir
from invgen.kernel.certificate import Certificate, Rejected, at, require
from invgen.layout import BYTES, CHAR, LITERAL, STRING, Field, Layout, Layouts
from invgen.logic.definitions import without_refs
from invgen.logic.formula import Definition, Formula, Shape, shape_like

VERSION = 1
COLLECTIONS = {"tuple": tuple, "frozenset": frozenset, "dict": dict}


@cache
def fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


@cache
def _types() -> dict[str, type]:
    """The records that a certificate can hold."""
    found: dict[str, type] = {}
    pending: list[Any] = [Certificate, Formula]
    for hint in pending:
        if get_origin(hint) is not None:
            pending += get_args(hint)
        elif isinstance(hint, type) and (issubclass(hint, Struct | tuple) or is_dataclass(hint)):
            pending += fields(hint).values() if hint.__name__ not in found else ()
            assert found.setdefault(hint.__name__, hint) is hint
    return found


def read(data: Any, program: ir.Program) -> Certificate:
    """Raises `Rejected` for anything else. Its types must be the program's, since formulas show only their names."""
    layouts = _layouts(program)
    values: list[Any] = []
    unfinished: set[Definition] = set()
    try:
        require(data["version"] == VERSION, "it is stored in another version of the format")
        for name, *parts in data["rows"]:
            parts = [at(values, part[0]) if isinstance(part, list) else part for part in parts]
            values.append(value := _value(name, parts, unfinished))
            if isinstance(value, Layout):
                require(_is_view(value, layouts.get(value.name)), f"the program has no such `{value.name}`")
        require(isinstance(values[-1], Certificate) and not unfinished, "it is cut short")
    except (LookupError, TypeError, ValueError, AttributeError) as problem:
        raise Rejected(f"it is not stored as a certificate ({problem!r})") from problem
    return values[-1]


def _is_view(layout: Layout, own: Layout | None) -> bool:
    """A formula may leave out some of a type's fields and arrays."""
    if own is None or own != layout:
        return False
    return {*layout.fields, *layout.members, *layout.arrays} <= {*own.fields, *own.members, *own.arrays}


def _layouts(program: ir.Program) -> Layouts:
    """With those that a formula may give to a block of no type."""
    pointer = program.model.pointer
    items = (
        Layout(f"{to or 'void'} *", pointer.size, (Field("[0]", 0, pointer, to),)) for to in (None, CHAR.name)
    )
    return Layouts([BYTES, STRING, LITERAL, *items, *program.layouts.named.values()])


def _value(name: str, parts: list[Any], unfinished: set[Definition]) -> Any:
    match name, parts:
        case "float", [str(text)]:
            return float(text)
        case "Definition", [_, str(title), params] if _fits(params, tuple[Field, ...]):
            unfinished.add(definition := Definition(title, params))
            return definition
        case "cases", [definition, cases] if _fits(cases, Formula):
            unfinished.remove(definition)
            definition.cases = cases
            return None
        case "without_refs", [Definition() as definition, Layout() as layout] if not unfinished:
            return without_refs(definition, layout)
        case _ if name in COLLECTIONS:
            return COLLECTIONS[name](parts)
    kind = _types()[name]
    require(
        all(_fits(*pair) for pair in zip(parts, fields(kind).values(), strict=True)),
        f"a `{name}` is ill-typed",
    )
    value = kind(*parts)
    return shape_like(value, value.layout, value.body) if isinstance(value, Shape) else value


def _fits(value: Any, hint: Any) -> bool:
    """The fields of a record were checked when its row was read."""
    if isinstance(hint, type):
        return isinstance(value, int if hint is bool else (int, float) if hint is float else hint)
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return type(value) in args or any(_fits(value, arg) for arg in args)
    if origin is Literal:
        return value in args
    if origin is Mapping:
        return isinstance(value, dict) and all(
            _fits(k, args[0]) and _fits(v, args[1]) for k, v in value.items()
        )
    if type(value) is not origin:
        return False
    if origin is tuple and args[-1] is not ...:
        return len(value) == len(args) and all(map(_fits, value, args))
    return all(_fits(item, args[0]) for item in value)
