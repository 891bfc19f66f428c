"""The standard streams. Each is a constant block of its own."""

from __future__ import annotations

from invgen import ir
from invgen.c import types
from invgen.c.layouts import OPEN_STREAM
from invgen.c.lower.operations import Operations
from invgen.c.symbols import Symbol, Value, integer

_NAMES = {spelling: name for name in ("stdin", "stdout", "stderr") for spelling in (name, f"__{name}p")}


def is_standard(symbol: Symbol) -> bool:
    return symbol.name in _NAMES and not symbol.defined and isinstance(symbol.type, types.Pointer)


def value_of(out: Operations, symbol: Symbol) -> Value | None:
    """For a variable of the library that never changes."""
    if symbol.name == "__isthreaded" and symbol.system:  # With it set, FreeBSD's macros call plain functions.
        return integer(1)
    return Value(standard(out, symbol.name).expr, symbol.type) if is_standard(symbol) else None


def standard(out: Operations, name: str) -> Value:
    key = "$" + _NAMES[name]
    symbol = out.linker.symbol(key, key, OPEN_STREAM, out.span)
    symbol.defined = symbol.constant = True
    symbol.align = ir.HEAP_ALIGNMENT
    return Value(ir.Addr(symbol.key), types.VOID_POINTER)
