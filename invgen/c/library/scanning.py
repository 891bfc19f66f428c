"""`scanf`, whose code depends on the format."""

from __future__ import annotations

from invgen import ir
from invgen.c import types
from invgen.c.library.invocation import Invocation, intrinsic
from invgen.c.library.printing import format_of, integer_type, mismatch
from invgen.c.lower.operations import Operations, Place
from invgen.c.symbols import Value, integer
from invgen.c.types import BYTE_POINTER, INT, NotModelled, Pointer
from invgen.ir import fold, formats
from invgen.ir.formats import Scanned


@intrinsic
def _scan_input(c: Invocation, format: Value) -> Value:
    """The first input is the result: how many conversions succeed, or -1 at the end of the input."""
    out, text = c.out, format_of(c, format)
    items = formats.scanned(text)
    if odd := next((item for item in items if isinstance(item, Scanned) and not item.is_modelled), None):
        raise NotModelled(f"the conversion `{odd.text}` in `{c.name}`")
    stored = [item for item in items if isinstance(item, Scanned) and item.is_stored]
    if len(c.rest) < len(stored) or not all(
        isinstance(value.type, Pointer) for value in c.rest[: len(stored)]
    ):
        raise mismatch(c)
    result = out.input(INT, -1, len(stored), f"scan {text}")
    first = next((item for item in items if item != " "), None)
    if isinstance(first, Scanned) and first.is_stored and first.letter in "sc":  # Only the end stops these.
        out.stop_if(out.compare("==", result, integer(0)), ir.Halt(impossible=True))
    for index, (item, target) in enumerate(zip(stored, c.rest, strict=False)):
        with out.when(out.compare(">", result, integer(index))):
            _store(out, item, target)
    return result


def _store(out: Operations, item: Scanned, target: Value) -> None:
    kind: types.Type = types.DOUBLE if item.modifier else types.FLOAT
    if item.letter in "diouxX":
        kind = integer_type(out, item.modifier, item.letter in "di")
    elif item.letter in "cs[":
        kind = out.target.size if item.is_text else types.UCHAR
    value = out.input(kind, *formats.choices(item, out.target.model), "field")
    if not item.is_text:
        out.write(Place(kind, target.expr), value)
        return
    out.emit(ir.Receive(target.expr, value.expr))
    if item.letter != "c":
        out.emit(ir.Fill(out.binary("+", Value(target.expr, BYTE_POINTER), value).expr, fold.ZERO, fold.ONE))
