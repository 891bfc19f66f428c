"""Models of `<string.h>`, `<ctype.h>`, and of the functions that read numbers from strings."""

from __future__ import annotations

from invgen import ir
from invgen.c.library.models import (
    Invocation,
    allocate,
    bounded_length,
    byte_at,
    length,
    model,
    plus,
    scan,
    within,
)
from invgen.c.lower.operations import Operations
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import CHAR, INT, LONG, SIZE, STRING, UCHAR, UNSIGNED, VOID_POINTER, Array, Type
from invgen.ir import fold


@model("memcpy memmove", VOID_POINTER, VOID_POINTER, SIZE)
def _memcpy(c: Invocation, target: Value, source: Value, size: Value) -> Value:
    c.out.emit(ir.Copy(target.expr, source.expr, size.expr))
    return target


@model("memset", VOID_POINTER, UCHAR, SIZE)
def _memset(c: Invocation, target: Value, byte: Value, size: Value) -> Value:
    c.out.emit(ir.Fill(target.expr, byte.expr, size.expr))
    return target


@model("bzero explicit_bzero", VOID_POINTER, SIZE)
def _bzero(c: Invocation, target: Value, size: Value) -> Value:
    c.out.emit(ir.Fill(target.expr, fold.ZERO, size.expr))
    return NOTHING


@model("memcmp bcmp", VOID_POINTER, VOID_POINTER, SIZE)
def _memcmp(c: Invocation, a: Value, b: Value, size: Value) -> Value:
    return scan(c.out, "compare", a, b, size=size)


@model("strcmp strcoll strcasecmp", STRING, STRING)
def _strcmp(c: Invocation, a: Value, b: Value) -> Value:
    return scan(c.out, "compare_folded" if "case" in c.name else "compare", a, b)


@model("strncmp", STRING, STRING, SIZE)
def _strncmp(c: Invocation, a: Value, b: Value, limit: Value) -> Value:
    key = c.out.temporary(INT)
    c.out.emit(ir.Scan(key, "compare", (a.expr, b.expr), None, limit.expr))
    return Value(ir.Reg(key), INT)


@model("strlen", STRING)
def _strlen(c: Invocation, string: Value) -> Value:
    return length(c.out, string)


@model("strnlen", STRING, SIZE)
def _strnlen(c: Invocation, string: Value, limit: Value) -> Value:
    return bounded_length(c.out, string, limit)


def _copy_string(out: Operations, target: Value, source: Value, count: Value, terminated: bool) -> None:
    """Copies `count` characters and a terminator, which `source` holds there if it is `terminated`."""
    out.emit(ir.Copy(target.expr, source.expr, out.binary("+", count, integer(terminated)).expr))
    if not terminated:
        out.emit(ir.Fill(plus(out, target, count).expr, fold.ZERO, fold.ONE))


@model("strcpy stpcpy strcat", STRING, STRING)
def _strcpy(c: Invocation, target: Value, source: Value) -> Value:
    out = c.out
    count = length(out, source)
    start = plus(out, target, length(out, target)) if c.name == "strcat" else target
    _copy_string(out, start, source, count, True)
    return plus(out, target, count) if c.name == "stpcpy" else target


@model("strncat", STRING, STRING, SIZE)
def _strncat(c: Invocation, target: Value, source: Value, limit: Value) -> Value:
    out = c.out
    count = bounded_length(out, source, limit)
    _copy_string(out, plus(out, target, length(out, target)), source, count, False)
    return target


@model("strncpy", STRING, STRING, SIZE)
def _strncpy(c: Invocation, target: Value, source: Value, limit: Value) -> Value:
    out = c.out
    count = bounded_length(out, source, limit)
    out.emit(ir.Copy(target.expr, source.expr, count.expr))
    out.emit(ir.Fill(plus(out, target, count).expr, fold.ZERO, out.binary("-", limit, count).expr))
    return target


@model("strdup strndup", STRING)
def _strdup(c: Invocation, source: Value) -> Value:
    out = c.out
    whole = c.name == "strdup" or not c.rest
    count = length(out, source) if whole else bounded_length(out, source, out.convert(c.rest[0], SIZE))
    copy = allocate(out, out.binary("+", count, integer(1)))
    with out.when(out.truth(copy)):
        _copy_string(out, copy, source, count, whole)
    return Value(copy.expr, STRING)


def _found(out: Operations, start: Value, index: Value, test: ir.Expr, kind: Type) -> Value:
    key = out.temporary(kind)
    out.emit(ir.Assign(key, fold.ZERO))
    with out.when(test):
        out.emit(ir.Assign(key, plus(out, start, index).expr))
    return Value(ir.Reg(key), kind)


@model("memchr", VOID_POINTER, UCHAR, SIZE)
def _memchr(c: Invocation, start: Value, byte: Value, size: Value) -> Value:
    """A loop, since nothing after the byte may be read."""
    out = c.out
    key, head, end = out.temporary(SIZE), out.label(), out.label()
    index = Value(ir.Reg(key), SIZE)
    out.emit(ir.Assign(key, fold.ZERO))
    out.place(head)
    with out.when(out.compare("<", index, size)):
        out.stop_if(out.compare("==", out.read(byte_at(out, start, index)), byte), ir.Jump(end))
        out.emit(ir.Assign(key, out.binary("+", index, integer(1)).expr))
        out.jump(head)
    out.place(end)
    return _found(out, start, index, out.compare("<", index, size), VOID_POINTER)


@model("strstr strpbrk strspn strcspn", STRING, STRING)
def _strstr(c: Invocation, string: Value, other: Value) -> Value:
    out = c.out
    counts = c.name.endswith("spn")
    index = within(out, scan(out, c.name, string, other, kind=LONG), 0 if counts else -1, length(out, string))
    if counts:
        return out.convert(index, SIZE)
    return _found(out, string, index, out.compare(">=", index, integer(0)), STRING)


@model("strchr strrchr", STRING, UCHAR)
def _strchr(c: Invocation, string: Value, byte: Value) -> Value:
    out = c.out
    wanted = Value(out.scratch(Array(CHAR, 2)), STRING)
    out.write(byte_at(out, wanted, integer(0)), byte)
    out.write(byte_at(out, wanted, integer(1)), integer(0))
    return _strstr(c, string, wanted)


_CLASSES = {
    "isalnum": "09AZaz",
    "isalpha": "AZaz",
    "isblank": "\t\t  ",
    "iscntrl": "\0\x1f\x7f\x7f",
    "isdigit": "09",
    "isgraph": "!~",
    "islower": "az",
    "isprint": " ~",
    "ispunct": "!/:@[`{~",
    "isspace": "\t\r  ",
    "isupper": "AZ",
    "isxdigit": "09AFaf",
}
"""The first and last character of each range, in the C locale."""


@model(" ".join(_CLASSES), INT)
def _classify(c: Invocation, character: Value) -> Value:
    """The library looks the character up in a table. True is any number but 0: in a run it is 1."""
    out, key = c.out, c.out.temporary(INT)
    stray = ir.Unsupported(f"`{c.name}` of a number that is no character is not modelled")
    out.stop_if(out.compare("<", character, integer(CHAR.scalar.low)), stray)
    out.stop_if(out.compare(">", character, integer(UCHAR.scalar.high)), stray)
    out.emit(ir.Assign(key, fold.ZERO))
    with out.when(out.truth(_is_in(out, c.name, character))):
        out.emit(ir.Assign(key, scan(out, "read", integer(0, VOID_POINTER), size=integer(0, SIZE)).expr))
        with out.when(out.compare("==", Value(ir.Reg(key), INT), integer(0))):
            out.emit(ir.Assign(key, fold.ONE))
    return Value(ir.Reg(key), INT)


def _is_in(out: Operations, name: str, character: Value) -> Value:
    ends = _CLASSES[name].encode()
    result = integer(0)
    for first, last in zip(ends[::2], ends[1::2], strict=True):
        above = out.binary("-", out.convert(character, UNSIGNED), integer(first))
        inside = out.binary("<=", above, integer(last - first))
        result = inside if result == integer(0) else out.binary("+", result, inside)
    return result


@model("tolower toupper", INT)
def _change_case(c: Invocation, character: Value) -> Value:
    other, step = ("isupper", 32) if c.name == "tolower" else ("islower", -32)
    changes = _is_in(c.out, other, character)
    return c.out.binary("+", character, c.out.binary("*", changes, integer(step)))


@model("atoi atol atoll", STRING)
def _atoi(c: Invocation, string: Value) -> Value:
    out = c.out
    low = scan(out, "number_low", string)
    if c.name == "atoi":
        return low
    high = out.binary("<<", out.convert(scan(out, "number_high", string), LONG), integer(32))
    return out.binary("|", high, out.convert(low, UNSIGNED))
