"""What the functions that are lowered by Python code share."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from invgen import ir
from invgen.c.lower.operations import Operations
from invgen.c.symbols import Symbol, Value
from invgen.c.types import Array, Signature
from invgen.ir.formats import WIDE

EXIT_HANDLER = "__exit_handler"


class Watched(NamedTuple):
    """What the rest of the program asks of the models."""

    errno: bool = False
    """It reads `errno`, so they must set it."""
    exit_handler: bool = False
    """It calls `atexit`."""
    from_start: bool = False
    """And it starts at `main`, so that it has no handler yet."""


class Invocation(NamedTuple):
    """The program's call of a library function."""

    out: Operations
    name: str
    used: bool
    """Whether the caller uses the result."""
    watched: Watched
    rest: tuple[Value, ...]
    """The variable arguments."""
    declared: Signature | None = None
    """The function's type, if a system header gives it."""


Lowering = Callable[..., Value]
"""Takes the `Invocation`, and then its own arguments."""
INTRINSICS: dict[str, Lowering] = {}


def intrinsic(lower: Lowering) -> Lowering:
    """Lets the models call it by its name."""
    INTRINSICS[lower.__name__] = lower
    return lower


def literal(out: Operations, pointer: Value) -> bytes | None:
    """The string, if `pointer` is the start of a literal."""
    symbol = _literal_at(out, pointer)
    return (symbol.text or b"").partition(b"\0")[0] if symbol else None


def wide_literal(out: Operations, pointer: Value) -> str | None:
    symbol = _literal_at(out, pointer)
    if not symbol or not isinstance(symbol.type, Array) or out.target.size_of(symbol.type.item) != WIDE:
        return None
    return (symbol.text or b"").decode("utf-32-le", "replace").partition("\0")[0]


def _literal_at(out: Operations, pointer: Value) -> Symbol | None:
    symbol = out.linker.symbols.get(pointer.expr.var) if isinstance(pointer.expr, ir.Addr) else None
    return symbol if symbol and symbol.text is not None else None


def word(c: Invocation, pointer: Value) -> str:
    """A string literal that a model passes."""
    return (literal(c.out, pointer) or b"").decode()


def number(value: Value) -> int:
    """A constant that a model passes."""
    assert isinstance(value.expr, ir.Const)
    return value.expr.value
