"""Builds IR expressions, folding what is constant."""

from invgen import ir
from invgen.ir import floats, integers
from invgen.layout import Scalar

ZERO, ONE = ir.Const(0), ir.Const(1)


def offset(pointer: Scalar, base: ir.Expr, index: ir.Expr, scale: int = 1) -> ir.Expr:
    if not isinstance(index, ir.Const):
        return ir.Offset(base, index, scale)
    amount = index.value * scale
    match base:
        case ir.Const(value):
            return ir.Const(pointer.wrap(value + amount))
        case ir.Offset(inner, ir.Const(value), 1, 0):
            base, amount = inner, amount + value
    amount = Scalar(pointer.size, True).wrap(amount)
    return ir.Offset(base, ir.Const(amount), 1) if amount else base


def bounded(address: ir.Expr, extent: int, bound: ir.Bound = "member") -> ir.Expr:
    """The same address, as the start of an array of `extent` bytes."""
    if isinstance(address, ir.Const) or not extent:
        return address
    if isinstance(address, ir.Offset) and not address.extent:
        return ir.Offset(address.base, address.index, address.scale, extent, bound)
    return ir.Offset(address, ZERO, 1, extent, bound)


def unbounded(pointer: Scalar, address: ir.Expr, only: ir.Bound | None = None) -> ir.Expr:
    """The same address, free to move in its whole block, or free of one sort of bound."""
    if not isinstance(address, ir.Offset):
        return address
    moved = offset(pointer, unbounded(pointer, address.base, only), address.index, address.scale)
    return moved if only in (None, address.bound) else bounded(moved, address.extent, address.bound)


def array_of(address: ir.Expr) -> ir.Offset | None:
    """The start of the array that the address must stay in, if the expression shows one."""
    while isinstance(address, ir.Offset):
        if address.extent:
            return address
        address = address.base
    return None


def binary(op: ir.Arithmetic, type: Scalar, left: ir.Expr, right: ir.Expr, wraps: bool = True) -> ir.Expr:
    if isinstance(left, ir.Const) and isinstance(right, ir.Const):
        return ir.Const(integers.binary(op, type, left.value, right.value))
    if not type.pointer and ((right == ZERO and op in ("+", "-")) or (right == ONE and op in ("*", "/"))):
        return left
    return right if left == ONE and op == "*" else ir.Binary(op, type, left, right, wraps)


def compare(op: ir.Relation, type: Scalar, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    if isinstance(left, ir.Const) and isinstance(right, ir.Const):
        mask = type.high - type.low if type.pointer else -1  # addresses have no sign
        return ir.Const(int(integers.compare(op, left.value & mask, right.value & mask)))
    if right == ZERO and op in ("==", "!="):
        if isinstance(left, ir.Compare):
            return left if op == "!=" else negated(left)
        if isinstance(left, ir.Cast) and left.source.size <= left.type.size:
            return compare(op, left.source, left.value, ZERO)
    return ir.Compare(op, type, left, right)


def negated(test: ir.Compare) -> ir.Compare:
    if test.op in ("==", "!="):
        return ir.Compare("!=" if test.op == "==" else "==", test.type, test.left, test.right)
    return ir.Compare("<=" if test.op == "<" else "<", test.type, test.right, test.left)


def cast(source: Scalar, type: Scalar, value: ir.Expr) -> ir.Expr:
    if isinstance(value, ir.Const):
        return ir.Const(type.wrap(value.value))
    if source == type or (isinstance(value, ir.Compare) and not type.pointer):
        return value
    if type.pointer and (pointer := _as_pointer(type, value)):
        return unbounded(type, pointer)
    return ir.Cast(source, type, value)


def _as_pointer(pointer: Scalar, value: ir.Expr) -> ir.Expr | None:
    """The pointer behind `(long)p`, `(long)p + C` or `(long)p - C`."""
    match value:
        case ir.Cast(source, type, inner) if source.size == type.size == pointer.size:
            return inner if source.pointer else _as_pointer(pointer, inner)
        case ir.Binary("+" | "-" as op, Scalar(pointer.size, _, False), left, ir.Const() as amount):
            base = _as_pointer(pointer, left)
            return base and offset(pointer, base, amount, 1 if op == "+" else -1)
    return None


def real(op: str, type: Scalar, *args: ir.Expr, wide: bool = False) -> ir.Expr:
    values = [arg.value for arg in args if isinstance(arg, ir.Const)]
    result = floats.evaluate(op, type, values) if len(values) == len(args) else None
    if result is None or not floats.is_certain(op, type, values, result, wide):
        return ir.Float(op, type, args, wide)
    return ir.Const(result)


def root(address: ir.Expr) -> ir.Expr:
    """The address without its offsets."""
    while isinstance(address, ir.Offset):
        address = address.base
    return address
