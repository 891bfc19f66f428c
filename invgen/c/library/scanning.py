"""`scanf` and its kin, whose code depends on the format."""

from __future__ import annotations

from collections.abc import Callable

from invgen import ir
from invgen.c import types
from invgen.c.library import intrinsics
from invgen.c.library.invocation import Invocation, intrinsic, number
from invgen.c.library.printing import format_of, integer_type, mismatch
from invgen.c.lower.operations import Operations, Place
from invgen.c.symbols import Value, integer
from invgen.c.types import BYTE_POINTER, INT, NotModelled, Pointer
from invgen.ir import fold, formats
from invgen.ir.formats import Scanned

_IMPOSSIBLE = ir.Halt(impossible=True)


@intrinsic
def _scan_stream(c: Invocation, format: Value, stream: Value) -> Value:
    return _scan(c, intrinsics.read, "scan", format, stream, None)


@intrinsic
def _scan_text(c: Invocation, format: Value, text: Value, unit: Value) -> Value:
    length = intrinsics.measure(c.out, text, unit=number(unit))
    return _scan(c, intrinsics.ask, "scan_text", format, text, length, unit)


@intrinsic
def _narrowed(c: Invocation, format: Value) -> Value:
    """A wide format that reads only numbers means what the narrow one does."""
    text = format_of(c, format, formats.WIDE)
    for item in formats.scanned(text):
        if isinstance(item, Scanned) and item.letter in "cs[":
            raise NotModelled(f"the conversion `{item.text}` in `{c.name}`")
    return Value(ir.Addr(c.out.linker.string(text.encode(), c.out.span).key), BYTE_POINTER)


def _scan(
    c: Invocation,
    get: Callable[..., Value],
    op: str,
    format: Value,
    source: Value,
    length: Value | None,
    *unit: Value,
) -> Value:
    """The result comes first: how many conversions succeed, or -1 at the end of the input. Then each value."""
    out, items = c.out, formats.scanned(format_of(c, format))
    if odd := next((item for item in items if isinstance(item, Scanned) and not item.is_modelled), None):
        raise NotModelled(f"the conversion `{odd.text}` in `{c.name}`")
    stored = [item for item in items if isinstance(item, Scanned) and item.is_stored]
    if len(c.rest) < len(stored) or not all(isinstance(arg.type, Pointer) for arg in c.rest[: len(stored)]):
        raise mismatch(c)
    result = get(out, op, INT, -1, sum(item.is_counted for item in stored), format, source, *unit)
    first = next((item for item in items if item != " "), None)
    if isinstance(first, Scanned) and first.is_stored and first.letter in "sc":  # Only the end stops these.
        out.stop_if(out.compare("==", result, integer(0)), _IMPOSSIBLE)
    targets, done, is_sure = iter(c.rest), 0, True  # Sure: nothing can have failed since the last conversion.
    for item in items:
        if not isinstance(item, Scanned) or not item.is_stored:
            is_sure &= item == " "
            continue
        is_reached = out.compare(">", result, integer(done))
        if not item.is_counted and is_sure and (done or length):
            is_reached = out.compare(">=", result, integer(done)) if done else fold.ONE
        elif not item.is_counted:
            has_field = intrinsics.ask(out, "has_field", INT, 0, 1)
            with out.when(is_reached):
                out.stop_if(out.compare("==", has_field, integer(0)), _IMPOSSIBLE)
            is_reached = out.truth(has_field)
        with out.when(is_reached):
            size = _store(out, get, item, target := next(targets), length)
            if length:
                whole = out.binary("*", out.binary("+", length, integer(1)), *unit)
                intrinsics.keep_apart(out, target, size, source, whole)
        done, is_sure = done + item.is_counted, is_sure or item.is_counted
    return result


def _store(
    out: Operations, get: Callable[..., Value], item: Scanned, target: Value, length: Value | None
) -> Value:
    """Gives how many bytes it writes."""
    kind: types.Type = types.DOUBLE if item.modifier else types.FLOAT
    if item.letter in "diouxXn":
        kind = integer_type(out, item.modifier, item.letter in "din")
    elif item.letter in "cs[":
        kind = out.target.size if item.is_text else types.UCHAR
    if item.letter == "n":
        count = intrinsics.ask(out, "field", out.target.size, 0, out.target.model.largest)
    value = count if item.letter == "n" else get(out, "field", kind, *formats.choices(item, out.target.model))
    if length and (item.is_text or item.letter == "n"):
        out.stop_if(out.compare(">", value, length), _IMPOSSIBLE)
    size = integer(out.target.size_of(kind))
    if not item.is_text:
        out.write(Place(kind, target.expr), value)
    else:
        size = out.binary("+", value, integer(item.letter != "c"))
        if item.letter == "c":  # It needs room for its width, even where the input ends sooner.
            out.emit(ir.Scan(out.temporary(INT), "read", (target.expr,), ir.Const(item.width)))
        out.emit(ir.Receive(target.expr, value.expr))
        if item.letter != "c":
            out.emit(
                ir.Fill(out.binary("+", Value(target.expr, BYTE_POINTER), value).expr, fold.ZERO, fold.ONE)
            )
    return size
