"""The steps from which the models are built. Most are one instruction."""

from __future__ import annotations

from collections.abc import Sequence

from invgen import ir
from invgen.c import types
from invgen.c.library import rivals, streams
from invgen.c.library.invocation import (
    EXIT_HANDLER,
    Invocation,
    intrinsic,
    literal,
    number,
    wide_literal,
    word,
)
from invgen.c.lower.operations import Operations
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import INT, VOID_POINTER, Pointer, Real, Type
from invgen.ir import floats, fold
from invgen.ir.formats import WIDE
from invgen.layout import STREAM

# What is known while lowering


@intrinsic
def _used(c: Invocation) -> Value:
    return integer(int(c.used))


@intrinsic
def _watches_errno(c: Invocation) -> Value:
    return integer(int(c.watched.errno))


@intrinsic
def _watches_exit(c: Invocation) -> Value:
    return integer(int(c.watched.exit_handler))


@intrinsic
def _from_start(c: Invocation) -> Value:
    return integer(int(c.watched.from_start))


@intrinsic
def _exit_handler(c: Invocation) -> Value:
    symbol = c.out.linker.symbol("$exit", EXIT_HANDLER, Pointer(types.Signature(types.VOID, ())), c.out.span)
    symbol.defined = symbol.static = True
    return Value(ir.Addr(symbol.key), Pointer(symbol.type))


@intrinsic
def _is_constant(c: Invocation, value: Value) -> Value:
    return integer(int(isinstance(value.expr, ir.Const)))


@intrinsic
def _defines(c: Invocation, name: Value) -> Value:
    return integer(int(c.out.linker.defines(word(c, name))))


@intrinsic
def _errno(c: Invocation) -> Value:
    symbol = c.out.linker.symbol(ir.ERRNO, ir.ERRNO, INT, c.out.span)
    symbol.defined = True
    return Value(ir.Addr(symbol.key), Pointer(INT))


@intrinsic
def _standard(c: Invocation, name: Value) -> Value:
    return streams.standard(c.out, word(c, name))


@intrinsic
def _is_standard(c: Invocation, stream: Value, name: Value) -> Value:
    return integer(int(stream.expr == ir.Addr("$" + word(c, name))))


@intrinsic
def _strtok_next(c: Invocation) -> Value:
    symbol = c.out.linker.symbol("$strtok", "__strtok_next", Pointer(c.out.target.char), c.out.span)
    symbol.defined = symbol.static = True
    return Value(ir.Addr(symbol.key), Pointer(symbol.type))


@intrinsic
def _variable(c: Invocation, position: Value) -> Value:
    """One of the variable arguments, or else NULL."""
    return next(iter(c.rest[number(position) :]), integer(0, VOID_POINTER))


@intrinsic
def _variables(c: Invocation) -> Value:
    return integer(len(c.rest))


@intrinsic
def _is_literal(c: Invocation, text: Value) -> Value:
    return integer(int(literal(c.out, text) is not None))


@intrinsic
def _may_have(c: Invocation, text: Value, part: Value) -> Value:
    known = literal(c.out, text)
    return integer(int(known is None or word(c, part).encode() in known))


# Floats


def compute(c: Invocation, op: str, kind: Real, args: Sequence[Value]) -> Value:
    if c.watched.errno and op not in floats.NEVER_FAILING:
        c.out.emit(ir.Unmodelled(c.name, system=True))
    values = (c.out.convert(arg, kind).expr for arg in args)
    return Value(c.out.real(f"{op}:{kind.size}", c.out.target.scalar_of(kind), *values), kind)


@intrinsic
def _compute(c: Invocation, op: Value, first: Value, *rest: Value) -> Value:
    assert isinstance(first.type, Real)
    return compute(c, word(c, op), first.type, (first, *rest))


@intrinsic
def _from_bits(c: Invocation, bits: Value) -> Value:
    return Value(bits.expr, types.DOUBLE if c.out.target.size_of(bits.type) == 8 else types.FLOAT)


@intrinsic
def _is_empty(c: Invocation, text: Value) -> Value:
    return integer(int(literal(c.out, text) == b""))


# Ending a run


def _emit(c: Invocation, instruction: ir.Instruction) -> Value:
    c.out.emit(instruction)
    return NOTHING


@intrinsic
def _halt(c: Invocation) -> Value:
    return _emit(c, ir.Halt())


@intrinsic
def _fail(c: Invocation, message: Value) -> Value:
    return _emit(c, ir.Fail(word(c, message)))


@intrinsic
def _overrun(c: Invocation, message: Value) -> Value:
    return _emit(c, ir.Fail(word(c, message), "deref"))


@intrinsic
def _refuse(c: Invocation, what: Value) -> Value:
    return _emit(c, ir.Unsupported.of(word(c, what)))


@intrinsic
def _guarantee(c: Invocation, holds: Value) -> Value:
    c.out.stop_if(c.out.compare("==", holds, integer(0)), ir.Halt(impossible=True))
    return NOTHING


@intrinsic
def _arm(c: Invocation, buffer: Value) -> Value:
    result = c.out.temporary(INT)
    c.out.emit(ir.Arm(c.out.temporary(VOID_POINTER), buffer.expr, result))
    return c.out.copy(Value(ir.Reg(result), INT))


@intrinsic
def _leap(c: Invocation, buffer: Value, value: Value) -> Value:
    c.out.emit(ir.Leap(buffer.expr, value.expr))
    return _halt(c)


# Memory


def _size(c: Invocation, value: Value) -> ir.Expr:
    return c.out.convert(value, c.out.target.size).expr


@intrinsic
def _allocate(c: Invocation, size: Value, zeroed: Value) -> Value:
    key = c.out.temporary(VOID_POINTER)
    c.out.emit(ir.Alloc(key, _size(c, size), bool(number(zeroed))))
    return Value(ir.Reg(key), VOID_POINTER)


@intrinsic
def _may_be_deleted(c: Invocation) -> Value:
    """For an allocation that cannot succeed."""
    if rivals.optimises(c.out.target):
        c.out.stop_if(c.out.truth(c.out.unspecified(integer(0), 0, 1)), ir.DELETED_ALLOCATION)
    return NOTHING


@intrinsic
def _free(c: Invocation, block: Value) -> Value:
    return _emit(c, ir.Free(block.expr))


@intrinsic
def _free_moved(c: Invocation, block: Value) -> Value:
    return _emit(c, ir.Free(block.expr, moved=True))


@intrinsic
def _new_stream(c: Invocation) -> Value:
    key = c.out.temporary(VOID_POINTER)
    c.out.emit(ir.Alloc(key, ir.Const(STREAM.size), False, stream=True))
    return Value(ir.Reg(key), VOID_POINTER)


@intrinsic
def _end_stream(c: Invocation, stream: Value) -> Value:
    return _emit(c, ir.Free(stream.expr, stream=True))


@intrinsic
def _permute(c: Invocation, start: Value, count: Value, size: Value) -> Value:
    return _emit(c, ir.Permute(start.expr, _size(c, count), _size(c, size)))


@intrinsic
def _block_size(c: Invocation, block: Value) -> Value:
    key = c.out.temporary(c.out.target.size)
    c.out.emit(ir.BlockSize(key, block.expr))
    return Value(ir.Reg(key), c.out.target.size)


@intrinsic
def _copy(c: Invocation, target: Value, source: Value, size: Value) -> Value:
    return _emit(c, ir.Copy(target.expr, source.expr, _size(c, size)))


@intrinsic
def _fill(c: Invocation, target: Value, byte: Value, size: Value) -> Value:
    return _emit(c, ir.Fill(target.expr, byte.expr, _size(c, size)))


@intrinsic
def _receive(c: Invocation, target: Value, size: Value) -> Value:
    return _emit(c, ir.Receive(target.expr, _size(c, size)))


def borrowed_string(out: Operations, expires: bool = False) -> Value:
    key = out.temporary(VOID_POINTER)
    out.emit(ir.Borrow(key, expires))
    return Value(ir.Reg(key), VOID_POINTER)


@intrinsic
def _borrowed_string(c: Invocation) -> Value:
    return borrowed_string(c.out)


@intrinsic
def _expiring_string(c: Invocation) -> Value:
    return borrowed_string(c.out, expires=True)


@intrinsic
def _scribble(c: Invocation, target: Value, size: Value) -> Value:
    """Writes bytes that neither a proof nor a bug can count on."""
    byte = either(c.out, integer(0, types.UCHAR), integer(1), 0, 255)
    return _emit(c, ir.Fill(target.expr, byte.expr, _size(c, size)))


def keep_apart(
    out: Operations, first: Value, first_size: Value, second: Value, second_size: Value, same: bool = False
) -> None:
    roots = {fold.root(first.expr), fold.root(second.expr)}
    named = [root for root in roots if isinstance(root, ir.Addr)]
    if len(named) < 2 and literal(out, second) is None:
        sizes = (out.convert(size, out.target.size).expr for size in (first_size, second_size))
        out.emit(ir.Apart(first.expr, next(sizes), second.expr, next(sizes), same))


@intrinsic
def _apart(c: Invocation, first: Value, first_size: Value, second: Value, second_size: Value) -> Value:
    keep_apart(c.out, first, first_size, second, second_size)
    return NOTHING


@intrinsic
def _apart_or_same(c: Invocation, first: Value, second: Value, size: Value) -> Value:
    keep_apart(c.out, first, size, second, size, same=True)
    return NOTHING


def measure(out: Operations, text: Value, limit: Value | None = None, unit: int = 1) -> Value:
    kind, known = out.target.size, literal(out, text) if unit == 1 else wide_literal(out, text)
    bound = limit and out.convert(limit, kind).expr
    if known is not None and (bound is None or isinstance(bound, ir.Const)):
        return integer(len(known[: bound.value if bound else None]), kind)
    key = out.temporary(kind)
    out.emit(ir.Measure(key, text.expr, bound, unit))
    return Value(ir.Reg(key), kind)


@intrinsic
def _measure(c: Invocation, text: Value, limit: Value | None = None) -> Value:
    return measure(c.out, text, limit)


@intrinsic
def _measure_wide(c: Invocation, text: Value, limit: Value | None = None) -> Value:
    return measure(c.out, text, limit, WIDE)


def _scanned(
    c: Invocation,
    kind: Type,
    op: Value,
    args: tuple[Value, ...],
    size: Value | None = None,
    limit: Value | None = None,
) -> Value:
    key = c.out.temporary(kind)
    pointers = tuple(arg.expr for arg in args if isinstance(arg.type, Pointer))
    numbers = tuple(arg.expr for arg in args if not isinstance(arg.type, Pointer))
    c.out.emit(
        ir.Scan(key, word(c, op), pointers, size and _size(c, size), limit and _size(c, limit), numbers)
    )
    return Value(ir.Reg(key), kind)


@intrinsic
def _scan(c: Invocation, op: Value, *args: Value) -> Value:
    return _scanned(c, INT, op, args)


@intrinsic
def _scan_as(c: Invocation, sample: Value, op: Value, *args: Value) -> Value:
    return _scanned(c, sample.type, op, args)


@intrinsic
def _scan_among(c: Invocation, op: Value, size: Value, *args: Value) -> Value:
    return _scanned(c, c.out.target.difference, op, args, size=size)


@intrinsic
def _scan_index(c: Invocation, op: Value, *args: Value) -> Value:
    return _scanned(c, c.out.target.difference, op, args)


@intrinsic
def _scan_bytes(c: Invocation, op: Value, size: Value, *args: Value) -> Value:
    return _scanned(c, INT, op, args, size=size)


@intrinsic
def _scan_prefixes(c: Invocation, op: Value, limit: Value, *args: Value) -> Value:
    return _scanned(c, INT, op, args, limit=limit)


# Values from outside


@intrinsic
def _input(c: Invocation, low: Value, high: Value) -> Value:
    return c.out.input(high.type, number(low), number(high))


@intrinsic
def _read(c: Invocation, op: Value, low: Value, high: Value, *args: Value) -> Value:
    return read(c.out, word(c, op), high.type, number(low), number(high), *args)


def read(out: Operations, op: str, kind: Type, low: int, high: int, *args: Value) -> Value:
    key = out.temporary(kind)
    out.emit(ir.Input(key, low, high, op, tuple(arg.expr for arg in args)))
    return Value(ir.Reg(key), kind)


@intrinsic
def _ask(c: Invocation, op: Value, low: Value, high: Value, *args: Value) -> Value:
    return ask(c.out, word(c, op), high.type, number(low), number(high), *args)


def ask(out: Operations, op: str, kind: Type, low: int, high: int, *args: Value) -> Value:
    key = out.temporary(kind)
    out.emit(ir.Ask(key, low, high, op, tuple(arg.expr for arg in args)))
    return Value(ir.Reg(key), kind)


@intrinsic
def _tell(c: Invocation, op: Value, *args: Value) -> Value:
    ask(c.out, word(c, op), INT, 0, 0, *args)
    return NOTHING


@intrinsic
def _unspecified(c: Invocation, usual: Value, low: Value, high: Value) -> Value:
    return c.out.unspecified(usual, number(low), number(high))


def either(out: Operations, usual: Value, other: Value, low: int, high: int) -> Value:
    key = out.temporary(usual.type)
    out.emit(ir.Unspecified(key, usual.expr, low, high, out.convert(other, usual.type).expr))
    return Value(ir.Reg(key), usual.type)


@intrinsic
def _either(c: Invocation, usual: Value, other: Value, low: Value, high: Value) -> Value:
    return either(c.out, usual, other, number(low), number(high))
