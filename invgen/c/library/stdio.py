"""Models of `<stdio.h>`. Output is checked and dropped; input is any text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.library.models import (
    Invocation,
    bounded_length,
    length,
    literal,
    minimum,
    model,
    plus,
    scan,
    within,
)
from invgen.c.lower.operations import Operations, Place
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import CHAR, INT, LONG, SIZE, STRING, VOID_POINTER, Array, NotModelled, Pointer
from invgen.ir import fold

STREAMS = ("stdin", "stdout", "stderr")
_PRINTED = re.compile(r"%([-+ #0']*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|)(.?)|[^%]+", re.S)
_SCANNED = re.compile(r"%(\*?)(\d*)(hh|h|ll|l|z|j|t|)(\[\^?.[^\]]*\]|.?)", re.S)
_SIZES = {"hh": "char", "h": "short", "": "int"}
_NUMBER_BYTES = 24
_ALWAYS_MATCHES = re.compile(r"\s*%\d*[sc]")
_LONGEST_WORD = 1 << 60
"""With its terminator it fits in no block."""


class Piece(NamedTuple):
    """Part of a format: literal text, or a conversion with its argument."""

    text: str
    letter: str = ""
    value: Value = NOTHING
    size: Value = NOTHING
    """For `%s`, the number of characters read."""


def _stream(c: Invocation, stream: Value) -> None:
    """Only the standard streams are modelled; any other may be closed or NULL."""
    symbol = c.out.linker.symbols.get(stream.expr.var) if isinstance(stream.expr, ir.Addr) else None
    if not symbol or symbol.name.removeprefix("$") not in STREAMS:
        end = c.out.label()
        for name in STREAMS:
            c.out.stop_if(c.out.compare("==", stream, standard_stream(c.out, name)), ir.Jump(end))
        c.out.emit(ir.Unsupported(f"`{c.name}` on a stream that is not a standard one is not modelled"))
        c.out.place(end)


def standard_stream(out: Operations, name: str) -> Value:
    symbol = out.linker.symbol("$" + name, "$" + name, CHAR, out.span)
    symbol.defined = symbol.constant = True
    return Value(ir.Addr(symbol.key), VOID_POINTER)


def _status(c: Invocation, success: Value | None = None) -> Value:
    """Output may fail, so its result is an input: -1, or else `success` where that is known."""
    if not c.used:
        return NOTHING
    status = c.out.input(INT, -1)
    if success:
        with c.out.when(c.out.compare(">=", status, integer(0))):
            _set(c.out, status, success)
    return status


def _set(out: Operations, temporary: Value, value: Value) -> None:
    assert isinstance(temporary.expr, ir.Reg)
    out.emit(ir.Assign(temporary.expr.var, out.convert(value, temporary.type).expr))


def _format(c: Invocation, pointer: Value) -> str:
    text = literal(c.out, pointer)
    if text is None:
        raise NotModelled(f"`{c.name}` with a format that is not a literal")
    return text.decode("latin-1")


def _argument(c: Invocation, args: Iterator[Value], pointer: bool | None) -> Value:
    value = next(args, None)
    if value is None or pointer not in (None, isinstance(value.type, Pointer)):
        raise NotModelled(f"`{c.name}` with arguments that do not match its format")
    return value


def _pieces(c: Invocation, format: Value) -> list[Piece]:
    """Checks the strings that the format reads."""
    out, args, pieces = c.out, iter(c.rest), []
    for match in _PRINTED.finditer(_format(c, format)):
        _, width, precision, modifier, letter = match.groups()
        if letter is None or letter == "%":
            pieces.append(Piece(letter or match[0]))
            continue
        if not letter or letter not in "diouxXcspfFeEgGaA" or (letter == "s" and modifier):
            raise NotModelled(f"the conversion `{match[0]}`")
        if width == "*":
            _argument(c, args, False)
        limit = _argument(c, args, False) if precision == "*" else integer(int(precision or 0))
        value, size = _argument(c, args, letter == "s" or None), NOTHING
        if letter == "s":
            size = (
                length(out, value)
                if precision is None
                else bounded_length(out, value, out.convert(limit, SIZE))
            )
        pieces.append(Piece(match[0], letter, value, size))
    return pieces


@model("printf", STRING)
def _printf(c: Invocation, format: Value) -> Value:
    pieces = _pieces(c, format)
    try:
        return _status(c, _total(c.out, [_rendered(c, piece) for piece in pieces]) if c.used else None)
    except NotModelled:
        return _status(c)


@model("fprintf", VOID_POINTER, STRING)
def _fprintf(c: Invocation, stream: Value, format: Value) -> Value:
    _stream(c, stream)
    return _printf(c, format)


def _rendered(c: Invocation, piece: Piece) -> tuple[Value, Value]:
    """Where the characters of a piece lie, and how many there are."""
    out = c.out
    if not piece.letter:
        text = out.linker.string(piece.text.encode("latin-1"), out.span)
        return Value(ir.Addr(text.key), STRING), integer(len(piece.text), SIZE)
    if re.fullmatch(r"%(\.[\d*]*)?s", piece.text):
        return piece.value, piece.size
    match = re.fullmatch(r"%([-+ 0]*1?\d?)(hh|h|ll|l|z|j|t|)([diuxXoc])", piece.text)
    if not match or (match[2] and piece.letter == "c") or not isinstance(piece.value.type, types.Integer):
        raise NotModelled(f"the conversion `{piece.text}` in `{c.name}`")
    name = "char" if piece.letter == "c" else _SIZES.get(match[2], "long")
    kind = types.INTEGERS[name if piece.letter in "di" else "unsigned " + name]
    number, digits = Value(out.scratch(LONG), STRING), Value(out.scratch(Array(CHAR, _NUMBER_BYTES)), STRING)
    out.write(Place(LONG, number.expr), out.convert(piece.value, kind))
    flags = match[1] if kind.scalar.signed else re.sub("[+ ]", "", match[1])
    op, eight = f"print %{flags}{piece.letter}", integer(8, SIZE)
    for start in range(0, _NUMBER_BYTES, 4):
        word = scan(out, f"{op} {start}", number, size=eight)
        out.write(Place(INT, plus(out, digits, integer(start)).expr), word)
    longest = max(len((f"%{flags}{piece.letter}") % n) for n in (kind.scalar.low, kind.scalar.high))
    count = within(out, scan(out, f"{op} length", number, size=eight), 1, integer(longest))
    return digits, out.convert(count, SIZE)


def _total(out: Operations, rendered: list[tuple[Value, Value]]) -> Value:
    total = integer(0, SIZE)
    for _, count in rendered:
        total = out.binary("+", total, count)
    return total


def _print_into(c: Invocation, target: Value, room: Value | None, format: Value) -> Value:
    out = c.out
    rendered = [_rendered(c, piece) for piece in _pieces(c, format)]
    with out.when(out.truth(room) if room else fold.ONE):
        done = integer(0, SIZE)
        for text, count in rendered:
            if room:
                count = minimum(out, count, out.binary("-", out.binary("-", room, integer(1)), done))
            out.emit(ir.Copy(plus(out, target, done).expr, text.expr, count.expr))
            done = out.binary("+", done, count)
        out.emit(ir.Fill(plus(out, target, done).expr, fold.ZERO, fold.ONE))
    return out.convert(_total(out, rendered), INT)


@model("sprintf", STRING, STRING)
def _sprintf(c: Invocation, target: Value, format: Value) -> Value:
    return _print_into(c, target, None, format)


model("snprintf", STRING, SIZE, STRING)(_print_into)


@model("puts fputs", STRING)
def _puts(c: Invocation, string: Value) -> Value:
    length(c.out, string)
    for stream in c.rest:
        _stream(c, stream)
    return _status(c)


@model("putchar putc fputc", INT)
def _putchar(c: Invocation, character: Value) -> Value:
    for stream in c.rest:
        _stream(c, stream)
    return _status(c, c.out.convert(character, types.UCHAR))


@model("perror", STRING)
def _perror(c: Invocation, string: Value) -> Value:
    with c.out.when(c.out.truth(string)):
        length(c.out, string)
    return NOTHING


@model("fflush", VOID_POINTER)
def _fflush(c: Invocation, stream: Value) -> Value:
    if stream.expr != fold.ZERO:
        _stream(c, stream)
    return _status(c, integer(0))


@model("fwrite", VOID_POINTER, SIZE, SIZE, VOID_POINTER)
def _fwrite(c: Invocation, data: Value, size: Value, count: Value, stream: Value) -> Value:
    _stream(c, stream)
    scan(c.out, "read", data, size=c.out.binary("*", size, count))
    return minimum(c.out, c.out.input(SIZE), count) if c.used else NOTHING


@model("getchar getc fgetc")
def _getchar(c: Invocation) -> Value:
    for stream in c.rest:
        _stream(c, stream)
    return c.out.input(INT, -1, 255)


def _any_text(out: Operations, target: Value, most: int) -> None:
    """Writes from one to `most` arbitrary bytes and a terminator."""
    count = out.input(SIZE, 1, most)
    out.emit(ir.Copy(target.expr, out.scratch(Array(CHAR, most)), count.expr))
    out.emit(ir.Fill(plus(out, target, count).expr, fold.ZERO, fold.ONE))


@model("fgets", STRING, INT, VOID_POINTER)
def _fgets(c: Invocation, target: Value, room: Value, stream: Value) -> Value:
    out = c.out
    _stream(c, stream)
    if not isinstance(room.expr, ir.Const) or room.expr.value < 2:
        raise NotModelled("`fgets` with a size that is not a constant above 1")
    key = out.temporary(STRING)
    out.emit(ir.Assign(key, fold.ZERO))
    with out.when(out.truth(out.input(types.BOOL))):
        _any_text(out, target, room.expr.value - 1)
        out.emit(ir.Assign(key, target.expr))
    return Value(ir.Reg(key), STRING)


@model("scanf", STRING)
def _scanf(c: Invocation, format: Value) -> Value:
    """The first input is the result: how many conversions succeed, or -1 at the end of the input.

    A first `%s` or `%c` fails only at the end of the input, so there 0 stands for -1.
    """
    out, args, text = c.out, iter(c.rest), _format(c, format)
    found = [m for m in _SCANNED.finditer(text) if not m[1] and m[4] != "%"]
    result = out.input(INT, -1, len(found))
    if _ALWAYS_MATCHES.match(text):
        with out.when(out.compare("==", result, integer(0))):
            _set(out, result, integer(-1))
    for index, match in enumerate(found):
        _, width, modifier, letter = match.groups()
        target = _argument(c, args, True)
        with out.when(out.compare(">", result, integer(index))):
            kind: types.Type
            if letter[:1] in ("s", "[") and not modifier:
                _any_text(out, target, int(width or 0) or _LONGEST_WORD)
                continue
            if letter == "c" and not width and not modifier:
                kind = CHAR
            elif letter and letter in "diouxX":
                kind = types.INTEGERS[_SIZES.get(modifier, "long")]
            elif letter and letter in "feg" and modifier in ("", "l"):
                kind = types.DOUBLE if modifier else types.FLOAT
            else:
                raise NotModelled(f"the conversion `{match[0]}` in `{c.name}`")
            out.write(Place(kind, target.expr), out.input(kind))
    return result


@model("fscanf", VOID_POINTER, STRING)
def _fscanf(c: Invocation, stream: Value, format: Value) -> Value:
    _stream(c, stream)
    return _scanf(c, format)
