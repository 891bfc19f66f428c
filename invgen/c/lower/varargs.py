"""Variable arguments. A caller lays them out in an unnamed object, each after a tag for its type, and passes that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from invgen import ir
from invgen.c import types
from invgen.c.lower.operations import Operations, Place
from invgen.c.read.syntax import Node
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import INT, VOID_POINTER, Integer, Member, NotModelled, Pointer, Record, Type
from invgen.ir import fold
from invgen.ir.varargs import ANY, DOUBLE, END, OTHER, POINTER, STEP, UNKNOWN, VALUE

if TYPE_CHECKING:
    from invgen.c.lower.places import Places

REST = "$rest"
"""The hidden last parameter of a function that uses `va_start`."""


def _tag(kind: Type) -> int:
    """The signed and the unsigned form of a type are passed alike, and so are all pointers."""
    if isinstance(kind, Integer) and kind.scalar.size >= 4:
        return kind.scalar.size
    return POINTER if isinstance(kind, Pointer) else DOUBLE if kind == types.DOUBLE else OTHER


def pack(out: Operations, values: Sequence[Value]) -> Value:
    parts: list[tuple[Member, Value]] = []
    for index, value in enumerate(values):
        parts.append((Member(f"type{index}", INT, index * STEP), integer(_tag(value.type))))
        if _tag(value.type) != OTHER:
            parts.append((Member(f"value{index}", value.type, index * STEP + VALUE), value))
    parts.append((Member("end", INT, len(values) * STEP), integer(END)))
    members = [member for member, _ in parts]
    address = out.scratch(Record(False, "struct arguments", members, len(values) * STEP + VALUE, VALUE))
    for member, value in parts:
        out.emit(ir.Store(out.moved(address, member.offset), value.expr, out.target.scalar_of(member.type)))
    return Value(address, VOID_POINTER)


def lower(out: Places, name: str, args: Sequence[Node]) -> Value:
    match name.removeprefix("__builtin_").removeprefix("c23_"), args:
        case "va_start", [list_, *_] if REST in out.variables:
            out.write(_cursor(out, list_), Value(ir.Reg(REST), VOID_POINTER))
        case "va_end", [list_]:
            out.write(_cursor(out, list_), Value(fold.ZERO, VOID_POINTER))
        case "va_copy", [target, source]:
            value = out.hold(out.read(_cursor(out, source)))
            out.write(_cursor(out, target), value)
        case "va_arg", [list_, kind]:
            return _next(out, _cursor(out, list_), out.resolve(kind))
        case _:
            raise NotModelled(f"`{name}`")
    return NOTHING


def _cursor(out: Places, node: Node) -> Place:
    """The word of a `va_list` that points to the next tag."""
    if isinstance(out.target.argument_list, Pointer):
        return out.locate(node)
    return Place(VOID_POINTER, out.value(node).expr)


def _next(out: Places, cursor: Place, kind: Type) -> Value:
    if _tag(kind) == OTHER:
        raise NotModelled("`va_arg` of this type")
    at, tag, key = out.read(cursor), out.temporary(INT), out.temporary(kind)
    out.refuse_if(out.compare("==", at, integer(0)), "`va_arg` after `va_end`")
    out.emit(ir.Load(tag, at.expr, INT.scalar))
    found = Value(ir.Reg(tag), INT)
    out.stop_if(
        out.compare("==", found, integer(END)), ir.Fail("`va_arg` reads past the last argument", "deref")
    )
    out.refuse_if(out.compare("==", found, integer(ANY)), UNKNOWN)
    out.refuse_if(
        out.compare("!=", found, integer(_tag(kind))), "`va_arg` with another type than the argument's"
    )
    out.emit(ir.Load(key, out.moved(at.expr, VALUE), out.target.scalar_of(kind)))
    out.write(cursor, Value(out.moved(at.expr, STEP), VOID_POINTER))
    return Value(ir.Reg(key), kind)
