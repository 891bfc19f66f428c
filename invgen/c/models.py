"""The table of library models, and the steps that several of them share."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from invgen.c import ir, types
from invgen.c.operations import Operations, Place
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


def search(out: Operations, limit: Value, stops: Callable[[Value, int], None]) -> Value:
    """A loop over the indices below `limit`. `stops` jumps to its label at the index to be returned."""
    key, head, end = out.temporary(SIZE), out.label(), out.label()
    index = Value(ir.Reg(key), SIZE)
    out.emit(ir.Assign(key, ir.Const(0)))
    out.place(head)
    with out.when(out.compare("<", index, limit)):
        stops(index, end)
        out.emit(ir.Assign(key, out.binary("+", index, integer(1)).expr))
        out.jump(head)
    out.place(end)
    return index


def find_byte(out: Operations, pointer: Value, byte: Value, limit: Value) -> Value:
    """The first index of `byte`, or `limit`. Nothing after it is read."""

    def stops(index: Value, end: int) -> None:
        out.stop_if(out.compare("==", out.read(byte_at(out, pointer, index)), byte), ir.Jump(end))

    return search(out, limit, stops)


def bounded_length(out: Operations, string: Value, limit: Value) -> Value:
    if literal(out, string) is not None:
        return minimum(out, length(out, string), limit)
    return find_byte(out, string, integer(0), limit)


def scan(out: Operations, op: str, *pointers: Value, size: Value | None = None) -> Value:
    key = out.temporary(types.INT)
    out.emit(ir.Scan(key, op, tuple(pointer.expr for pointer in pointers), size and size.expr))
    return Value(ir.Reg(key), types.INT)


def within(out: Operations, value: Value, low: int, high: Value) -> Value:
    """Tells the checker the range of a `Scan`'s result. No concrete run halts here."""
    out.stop_if(out.compare("<", value, integer(low)), ir.Halt())
    out.stop_if(out.compare(">", value, out.convert(high, types.LONG)), ir.Halt())
    return value
