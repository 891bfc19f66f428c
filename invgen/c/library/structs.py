"""The structs of the C library. Only the system's header knows their members, so they are found by name."""

from __future__ import annotations

import re

from invgen import ir
from invgen.c import types
from invgen.c.library.invocation import Invocation, intrinsic, literal, number, word
from invgen.c.lower.operations import Place
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import NotModelled, Pointer, Record, Type

_DATE = 26
"""The bytes of the text that `ctime` gives."""
_WIDTHS = {
    letter: width
    for letters, width in {
        "%nt": 1,
        "deHImMpSy": 2,
        "abj": 3,
        "Y": 4,
        "R": 5,
        "DTxX": 8,
        "AB": 9,
        "F": 10,
        "c": 24,
    }.items()
    for letter in letters
}


def _pointed_to(c: Invocation, position: int) -> Type:
    """By a parameter, or with -1 by the result."""
    kinds = (*(c.declared.params or ()), c.declared.result) if c.declared else ()
    kind = kinds[position] if position < len(kinds) - 1 and kinds else None
    if not isinstance(kind, Pointer):
        raise NotModelled(f"a call of `{c.name}` without its header")
    return kind.to


def _member(c: Invocation, position: Value, name: Value) -> types.Member:
    """glibc hides some behind two underscores."""
    kind, wanted = _pointed_to(c, number(position)), word(c, name)
    for member in kind.named() if isinstance(kind, Record) else ():
        if member.name in (wanted, "__" + wanted):
            return member
    raise NotModelled(f"`{c.name}` on a struct with no `{wanted}`")


def _place(c: Invocation, position: Value, struct: Value, name: Value) -> Place:
    member = _member(c, position, name)
    return Place(member.type, c.out.moved(struct.expr, member.offset))


@intrinsic
def _declared_size(c: Invocation, position: Value) -> Value:
    return integer(c.out.target.size_of(_pointed_to(c, number(position))), c.out.target.size)


@intrinsic
def _offset(c: Invocation, position: Value, name: Value) -> Value:
    return integer(_member(c, position, name).offset)


@intrinsic
def _pointee(c: Invocation, position: Value, pointer: Value) -> Value:
    return c.out.read(Place(_pointed_to(c, number(position)), pointer.expr))


@intrinsic
def _get(c: Invocation, position: Value, struct: Value, name: Value) -> Value:
    return c.out.read(_place(c, position, struct, name))


@intrinsic
def _set(c: Invocation, position: Value, struct: Value, name: Value, value: Value) -> Value:
    c.out.write(_place(c, position, struct, name), value)
    return NOTHING


@intrinsic
def _longest_date(c: Invocation, format: Value) -> Value:
    """The most characters that `strftime` makes of a usual date, or 0 if that is not known."""
    parts = re.findall(rb"%.?|.", literal(c.out, format) or b"", re.S)
    widths = [1 if part[:1] != b"%" else _WIDTHS.get(part[1:].decode("latin-1")) for part in parts]
    return integer(0 if None in widths else sum(filter(None, widths)), c.out.target.size)


def _static_type(c: Invocation, name: str) -> Type:
    """It has no members that a formula could name."""
    size = {
        "__date": _DATE,
        "__thread": 1,
        "__tm": 40 + 2 * c.out.pointer.size - 4 * (c.out.pointer.size == 4),
    }.get(name)
    return types.Array(c.out.target.char, size or c.out.target.size_of(_pointed_to(c, -1)))


@intrinsic
def _static(c: Invocation, name: Value) -> Value:
    """The library's own variable, which each call overwrites."""
    symbol = c.out.linker.symbol(
        "$" + word(c, name), word(c, name), _static_type(c, word(c, name)), c.out.span
    )
    symbol.defined = symbol.static = True
    symbol.align = ir.HEAP_ALIGNMENT
    return Value(ir.Addr(symbol.key), types.VOID_POINTER)


@intrinsic
def _static_size(c: Invocation, name: Value) -> Value:
    return integer(c.out.target.size_of(_static_type(c, word(c, name))), c.out.target.size)
