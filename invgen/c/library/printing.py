"""`printf` and its kin, whose code depends on the format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.library.intrinsics import ask, keep_apart, measure
from invgen.c.library.invocation import Invocation, intrinsic, literal, wide_literal
from invgen.c.lower import varargs
from invgen.c.lower.operations import Operations, Place
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import BYTE_POINTER, INT, Integer, NotModelled, Pointer, Type
from invgen.ir import fold, formats
from invgen.ir.formats import WIDE, Printed


class Piece(NamedTuple):
    """Part of the output: bytes that lie in memory, or a conversion with its arguments."""

    text: Value = NOTHING
    length: Value = NOTHING
    conversion: str = ""
    args: tuple[Value, ...] = ()
    limit: Value | None = None
    """No more characters of `text` are read."""
    unit: int = 1
    """The bytes of each."""


def format_of(c: Invocation, pointer: Value, unit: int = 1) -> str:
    if unit > 1:
        if (wide := wide_literal(c.out, pointer)) is None or not wide.isascii():
            raise NotModelled(f"`{c.name}` with a format that is not a plain literal")
        return wide
    text = literal(c.out, pointer)
    if text is None:
        raise NotModelled(f"`{c.name}` with a format that is not a literal")
    return text.decode("latin-1")


def integer_type(out: Operations, modifier: str, signed: bool) -> Integer:
    return out.target.sized(formats.integer(modifier, signed, out.target.model).size, signed)


def mismatch(c: Invocation) -> NotModelled:
    return NotModelled(f"`{c.name}` with arguments that do not match its format")


def _argument(c: Invocation, args: Iterator[Value], kind: Type, is_shown: bool) -> Value:
    """Where every argument takes a word, one of another size only changes what is printed."""
    value, target = next(args, None), c.out.target
    if value is None:
        c.out.emit(ir.Fail(f"`{c.name}` reads past the last argument", "deref"))
    if value is None or not isinstance(value.type, Integer | Pointer | types.Real):
        raise mismatch(c)
    if types.DOUBLE in (kind, value.type) or kind == BYTE_POINTER:
        fits = type(value.type) is type(kind)
        if (
            is_shown and kind == BYTE_POINTER and isinstance(value.type, Integer)
        ):  # It is taken for an address.
            measure(c.out, c.out.convert(value, kind), integer(1))
    else:
        fits = target.size_of(value.type) == target.size_of(types.promoted(kind))
        if not fits and not is_shown and c.out.pointer.size == 8:
            return NOTHING
    if not fits:
        raise mismatch(c)
    return value if kind == BYTE_POINTER or isinstance(kind, Pointer) else c.out.convert(value, kind)


def _pieces(c: Invocation, format: str, is_shown: bool, unit: int = 1) -> Iterator[Piece | None]:
    """Checks the strings that the format reads. None stands for a part whose text is not known."""
    out, args = c.out, iter(c.rest)
    for item in formats.printed(format):
        if isinstance(item, str):
            text = out.linker.string(item.encode("latin-1"), out.span)
            yield Piece(Value(ir.Addr(text.key), BYTE_POINTER), integer(len(item), out.target.size))
            continue
        if item.text == "%m" and out.target.is_glibc:
            yield None
            continue
        if not item.is_modelled:
            raise NotModelled(f"the conversion `{item.text}`")
        stars = [_argument(c, args, INT, True) for part in (item.width, item.precision) if part == "*"]
        if item.letter == "s":
            pieces = list(_string(c, item, stars, _argument(c, args, BYTE_POINTER, item.precision is None)))
            yield from [None] if item.is_wide and unit == 1 else pieces
            continue
        if item.letter in "fFeEgGaA":
            kind: Type = types.DOUBLE
        elif item.letter in "cp":
            kind = types.UCHAR if item.letter == "c" else types.VOID_POINTER
        else:
            kind = integer_type(out, item.modifier, item.letter in "di")
        value = _argument(c, args, kind, is_shown)
        if item.text == "%p" and is_shown:
            item, value = item._replace(text="%#llx", letter="x"), _address(out)
        known = value is not NOTHING and item.letter not in "paA" and not item.is_wide
        yield Piece(conversion=item.text, args=(*stars, value)) if known else None


def _address(out: Operations) -> Value:
    """A number with as many digits as an address may have."""
    doubt = out.linker.string(b"the text of `%p`", out.span)
    ask(out, "doubt", INT, 0, 0, Value(ir.Addr(doubt.key), BYTE_POINTER))
    return out.unspecified(integer(1 << 20, types.UINT64), 0, out.target.size.scalar.high)


def _string(c: Invocation, item: Printed, stars: Sequence[Value], text: Value) -> Iterator[Piece]:
    out, limit, unit = c.out, None, WIDE if item.modifier else 1
    if item.precision is not None:
        limit = stars[-1] if item.precision == "*" else integer(int(item.precision or 0))
    length = measure(out, text, limit, unit)
    if not item.width:
        yield Piece(text, length, limit=limit, unit=unit)
        return
    width = stars[0] if item.width == "*" else integer(int(item.width))
    sign = "-" if "-" in item.flags else "+"
    yield Piece(conversion=f"before {sign}", args=(width, length))
    yield Piece(text, length, limit=limit, unit=unit)
    yield Piece(conversion=f"after {sign}", args=(width, length))


def _length(out: Operations, piece: Piece) -> Value:
    if not piece.conversion:
        return piece.length
    key = out.temporary(out.target.size)
    out.emit(ir.Format(key, piece.conversion, tuple(arg.expr for arg in piece.args)))
    return Value(ir.Reg(key), out.target.size)


def _least(out: Operations, a: Value, b: Value) -> Value:
    if isinstance(test := out.compare("<", b, a), ir.Const):
        return b if test.value else a
    key = out.temporary(a.type)
    out.emit(ir.Assign(key, a.expr))
    with out.when(test):
        out.emit(ir.Assign(key, b.expr))
    return Value(ir.Reg(key), a.type)


def _result(out: Operations, total: Value) -> Value:
    """A count that no `int` holds is a failure."""
    if isinstance(test := out.compare("<=", total, integer(INT.scalar.high, total.type)), ir.Const):
        return out.convert(total, INT) if test.value else integer(-1)
    key = out.temporary(INT)
    out.emit(ir.Assign(key, ir.Const(-1)))
    with out.when(test):
        out.emit(ir.Assign(key, out.convert(total, INT).expr))
    return Value(ir.Reg(key), INT)


@intrinsic
def _format(c: Invocation, is_shown: Value, unit: Value, format: Value, rest: Value, *target: Value) -> Value:
    """The number of characters, of `unit` bytes each. Where a `va_list` is passed by reference, it is used up."""
    out, kind, cursor = c.out, c.out.target.argument_list, rest
    if not isinstance(kind, Pointer):
        cursor = out.read(Place(types.VOID_POINTER, rest.expr))
    out.refuse_if(out.compare("==", cursor, integer(0)), "a `va_list` that is used up")
    if isinstance(kind, types.Array):
        out.write(Place(types.VOID_POINTER, rest.expr), integer(0))
    key, pointers = out.temporary(types.UINT64), tuple(value.expr for value in (format, cursor, *target))
    out.emit(ir.Scan(key, "format", pointers, None, None, (is_shown.expr, unit.expr)))
    return Value(ir.Reg(key), types.UINT64)


@intrinsic
def _list(c: Invocation) -> Value:
    """The variable arguments as a `va_list`, for a format that is read when the call runs."""
    out, kind = c.out, c.out.target.argument_list
    cursor = varargs.pack(out, c.rest)
    if isinstance(kind, Pointer):
        return cursor
    if not isinstance(kind, types.Array):
        raise NotModelled(f"`{c.name}` with a format that is not a literal")
    holder = out.scratch(types.VOID_POINTER)
    out.write(Place(types.VOID_POINTER, holder), cursor)
    return Value(holder, types.VOID_POINTER)


@intrinsic
def _print_to(c: Invocation, format: Value, stream: Value) -> Value:
    """The number of characters. A run keeps them, since the program may read them again."""
    out, total = c.out, integer(0, c.out.target.size)
    for piece in list(_pieces(c, format_of(c, format), False)):
        if piece is None and c.used:
            raise NotModelled(f"the text that `{c.name}` makes of these arguments")
        if piece:
            total = out.binary("+", total, _length(out, piece))
        data = (piece.text, piece.length) if piece and not piece.conversion else ()
        ask(out, "send" if piece else "send_unknown", INT, 0, 0, stream, *data)
    return _result(out, total) if c.used else integer(0)


@intrinsic
def _print(c: Invocation, format: Value, target: Value | None = None, room: Value | None = None) -> Value:
    """The number of characters. With a `target` they are written there, as far as there is `room`."""
    return _printed(c, format_of(c, format), 1, target, room)


@intrinsic
def _print_wide(
    c: Invocation, format: Value, target: Value | None = None, room: Value | None = None
) -> Value:
    return _printed(c, format_of(c, format, WIDE), WIDE, target, room)


def _printed(c: Invocation, format: str, unit: int, target: Value | None, room: Value | None) -> Value:
    out = c.out
    found = list(_pieces(c, format, target is not None, unit))
    pieces = [piece for piece in found if piece]
    if len(pieces) < len(found) and (target or c.used):
        raise NotModelled(f"the text that `{c.name}` makes of these arguments")
    if target is None and not c.used:
        return integer(0)
    total = done = integer(0, out.target.size)
    is_open = out.truth(room) if room else fold.ONE if target else fold.ZERO
    last = room and out.binary("-", room, integer(1))
    start = Value(target.expr, BYTE_POINTER if unit == 1 else Pointer(INT)) if target else NOTHING
    for piece in pieces:
        count = _length(out, piece)
        total = out.binary("+", total, count)
        if target:
            count = _least(out, count, out.binary("-", last, done)) if last else count
            with out.when(is_open):
                _put(out, piece, out.binary("+", start, done).expr, count, unit)
            done = out.binary("+", done, count)
    with out.when(is_open):
        if target:
            _terminate(out, out.binary("+", start, done), out.binary("<", done, total))
            for piece in (piece for piece in pieces if not piece.conversion):
                ended = out.binary("<", piece.length, piece.limit) if piece.limit else integer(1)
                read = _bytes(out, out.binary("+", piece.length, ended), piece.unit)
                keep_apart(
                    out, target, _bytes(out, out.binary("+", done, integer(1)), unit), piece.text, read
                )
    return _result(out, total) if c.used else integer(0)


def _bytes(out: Operations, count: Value, unit: int) -> Value:
    return out.binary("*", count, integer(unit))


def _put(out: Operations, piece: Piece, at: ir.Expr, count: Value, unit: int) -> None:
    size = _bytes(out, count, unit).expr
    if not piece.conversion and piece.unit == unit:
        out.emit(ir.Copy(at, piece.text.expr, size))
        return
    if unit > 1:
        ask(out, "widen", INT, 0, 0, *() if piece.conversion else (piece.text, count))
    out.emit(ir.Receive(at, size))


def _terminate(out: Operations, end: Value, is_cut: Value) -> None:
    """Before 2.37, glibc leaves a wide text that does not fit without its terminator."""
    if end.type == BYTE_POINTER:
        out.emit(ir.Fill(end.expr, fold.ZERO, fold.ONE))
        return
    out.write(Place(INT, end.expr), integer(0))
    with out.when(out.truth(is_cut)):
        out.write(Place(INT, end.expr), out.unspecified(integer(0)))
