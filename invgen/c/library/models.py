"""The table of library models, and the steps that several of them share."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.lower.operations import Operations, Place
from invgen.c.symbols import Value, integer
from invgen.c.types import SIZE, Type


class Invocation(NamedTuple):
    out: Operations
    name: str
    used: bool
    """Whether the caller uses the result."""
    rest: list[Value]
    """The arguments beyond the model's parameters."""


Model = Callable[..., Value]
MODELS: dict[str, tuple[tuple[Type | None, ...], Model]] = {}


def model(names: str, *params: Type | None) -> Callable[[Model], Model]:
    """Registers a model under each name. Arguments are converted to `params`, where not None."""

    def register(lower: Model) -> Model:
        MODELS.update(dict.fromkeys(names.split(), (params, lower)))
        return lower

    return register


def allocate(out: Operations, size: Value, zeroed: bool = False) -> Value:
    key = out.temporary(types.VOID_POINTER)
    out.emit(ir.Alloc(key, size.expr, zeroed))
    return Value(ir.Reg(key), types.VOID_POINTER)


def literal(out: Operations, pointer: Value) -> bytes | None:
    """The string, if `pointer` is the start of a literal."""
    symbol = out.linker.symbols.get(pointer.expr.var) if isinstance(pointer.expr, ir.Addr) else None
    return symbol.text.partition(b"\0")[0] if symbol and symbol.text is not None else None


def length(out: Operations, string: Value) -> Value:
    if (text := literal(out, string)) is not None:
        return integer(len(text), SIZE)
    key = out.temporary(SIZE)
    out.emit(ir.Measure(key, string.expr))
    return Value(ir.Reg(key), SIZE)


def plus(out: Operations, pointer: Value, amount: Value) -> Value:
    return out.binary("+", Value(pointer.expr, types.STRING), amount)


def byte_at(out: Operations, pointer: Value, index: Value) -> Place:
    return Place(types.UCHAR, plus(out, pointer, index).expr)


def minimum(out: Operations, a: Value, b: Value) -> Value:
    key = out.temporary(SIZE)
    out.emit(ir.Assign(key, a.expr))
    with out.when(out.compare("<", b, a)):
        out.emit(ir.Assign(key, b.expr))
    return Value(ir.Reg(key), SIZE)


def bounded_length(out: Operations, string: Value, limit: Value) -> Value:
    if literal(out, string) is not None:
        return minimum(out, length(out, string), limit)
    key = out.temporary(SIZE)
    out.emit(ir.Measure(key, string.expr, limit.expr))
    return Value(ir.Reg(key), SIZE)


def scan(
    out: Operations, op: str, *pointers: Value, size: Value | None = None, kind: Type = types.INT
) -> Value:
    key = out.temporary(kind)
    out.emit(ir.Scan(key, op, tuple(pointer.expr for pointer in pointers), size and size.expr))
    return Value(ir.Reg(key), kind)


def within(out: Operations, value: Value, low: int, high: Value) -> Value:
    """Tells the checker the range of a `Scan`'s result. No concrete run halts here."""
    out.stop_if(out.compare("<", value, integer(low)), ir.Halt())
    out.stop_if(out.compare(">", value, out.convert(high, types.LONG)), ir.Halt())
    return value
