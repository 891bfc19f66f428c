"""C's operations on typed values: conversions, arithmetic, loads and stores."""

from __future__ import annotations

import typing
from collections.abc import Iterator
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.lower.builder import Builder
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import Array, Integer, NotModelled, Pointer, Real, Record, Signature, Type
from invgen.ir import fold
from invgen.ir.fold import ZERO
from invgen.layout import INT, Scalar

RELATIONS = ("==", "!=", "<", "<=", ">", ">=")


class Place(NamedTuple):
    """An lvalue."""

    type: Type
    where: ir.Expr | str
    """An address, or the key of a register."""
    bits: tuple[int, int] | None = None
    punned: bool = False
    """It is reached through a union, so its bytes may have been written as another type."""
    followed: bool = False
    """It is a member, and not the last, so an array here cannot reach past its end."""


class Operations(Builder):
    def convert(self, value: Value, kind: Type) -> Value:
        expr, source = value
        if source == kind:
            return value
        if kind == types.VOID:
            return NOTHING
        if isinstance(kind, Record):
            raise NotModelled("a conversion to a struct or union")
        if kind == types.BOOL:
            return Value(self.truth(value), kind)
        old, new = self.target.scalar_of(source), self.target.scalar_of(kind)
        if isinstance(source, Real) or isinstance(kind, Real):
            if old.pointer or new.pointer:
                raise NotModelled("a conversion between a pointer and a float")
            op = (
                "from_int"
                if isinstance(source, Integer)
                else "resize"
                if isinstance(kind, Real)
                else "to_int"
            )
            return Value(self.real(f"{op}:{old.size}", new, expr), kind)
        if old.pointer and new.size > old.size:  # gcc extends an address with its sign, and clang with zeros.
            word = self.target.sized(old.size, not self.target.is_clang)
            return self.convert(self.convert(value, word), kind)
        if isinstance(kind, Pointer) and _recasts(source, kind):
            expr = fold.unbounded(self.pointer, expr)
        if isinstance(kind, Pointer) and (source == types.VOID_POINTER or _recasts(source, kind)):
            self.name_block(expr, kind.to)
        return Value(fold.cast(old, new, expr), kind)

    def real(self, op: str, result: Scalar, *args: ir.Expr) -> ir.Expr:
        return fold.real(op, result, *args, wide=self.target.excess_precision)

    def name_block(self, pointer: ir.Expr, kind: Type) -> None:
        if (
            types.is_object(kind)
            and not self.in_model
            and not isinstance(fold.root(pointer), ir.Const | ir.Addr)
        ):
            label = ir.Label(pointer, self.linker.flattener.layout(kind))
            if not self.lines or self.lines[-1].instruction != label:
                self.emit(label)

    def truth(self, value: Value) -> ir.Expr:
        """A comparison or a constant that is 1 unless the value is zero."""
        if isinstance(value.type, Real):
            return self.compare("!=", value, integer(0))
        return fold.compare("!=", self.target.scalar_of(value.type), value.expr, ZERO)

    def compare(self, op: str, left: Value, right: Value) -> ir.Expr:
        if op in (">", ">="):
            op, left, right = op.replace(">", "<"), right, left
        relation = typing.cast(ir.Relation, op)
        if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
            a, b = (self.convert(side, types.VOID_POINTER).expr for side in (left, right))
            return fold.compare(relation, self.pointer, a, b)
        kind = self.target.common(left.type, right.type)
        a, b = self.convert(left, kind).expr, self.convert(right, kind).expr
        if isinstance(kind, Real):
            return fold.compare("!=", INT, self.real(f"{op}:{kind.size}", INT, a, b), ZERO)
        return fold.compare(relation, self.target.scalar_of(kind), a, b)

    def binary(self, op: str, left: Value, right: Value, *, wraps: bool = False) -> Value:
        """With `wraps`, an overflow is defined even if the type has a sign."""
        if op in RELATIONS:
            return Value(self.compare(op, left, right), types.INT)
        if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
            return self._pointer_arithmetic(op, left, right)
        kind = self.target.common(left.type, left.type if op in ("<<", ">>") else right.type)
        scalar = self.target.scalar_of(kind)
        a, b = self.convert(left, kind), self.convert(right, kind)
        if isinstance(kind, Real):
            if op not in ("+", "-", "*", "/"):
                raise NotModelled(f"`{op}` on floats")
            return Value(self.real(f"{op}:{kind.size}", scalar, a.expr, b.expr), kind)
        if op in ("<<", ">>"):
            self._refuse(self.compare("<", right, integer(0)), "a shift by a negative count")
            self._refuse(self.compare(">=", right, integer(8 * scalar.size)), "a shift by the width or more")
        elif op in ("/", "%"):
            self.stop_if(self.compare("==", b, integer(0)), ir.Fail("division by zero", "arithmetic"))
            if b.expr == ZERO:
                return b
            by_minus_one = self.compare("==", b, integer(-1)) if scalar.signed else ZERO
            of_lowest = self.compare("==", a, integer(scalar.low, kind))
            if ZERO not in (by_minus_one, of_lowest):
                with self.when(by_minus_one):  # It traps, unless the compiler has made a negation of it.
                    self.stop_if(of_lowest, ir.Unsupported.of("a division that overflows"))
        wraps = wraps or self.target.wraps or not scalar.signed or op not in ("+", "-", "*")
        return Value(fold.binary(typing.cast(ir.Arithmetic, op), scalar, a.expr, b.expr, wraps), kind)

    def _refuse(self, test: ir.Expr, what: str) -> None:
        if test == fold.ONE:
            raise NotModelled(what)
        self.stop_if(test, ir.Unsupported.of(what))

    def _pointer_arithmetic(self, op: str, left: Value, right: Value) -> Value:
        if op == "+" and isinstance(left.type, Integer):
            left, right = right, left
        if isinstance(left.type, Pointer) and op in ("+", "-"):
            size, kind = self.target.size_of(left.type.to), self.target.difference
            if isinstance(right.type, Integer):
                scale = size if op == "+" else -size
                return Value(fold.offset(self.pointer, left.expr, right.expr, scale), left.type)
            if isinstance(right.type, Pointer) and op == "-" and size:
                distance = fold.binary("-", self.pointer, left.expr, right.expr)
                if isinstance(distance, ir.Const):
                    distance = ir.Const(kind.scalar.wrap(distance.value))
                return Value(fold.binary("/", kind.scalar, distance, ir.Const(size)), kind)
        raise NotModelled(f"`{op}` on these pointer operands")

    def read(self, place: Place) -> Value:
        kind, where = place.type, place.where
        if isinstance(where, str):
            return Value(ir.Reg(where), kind)
        if isinstance(kind, Array) and place.followed and kind.count:
            where = fold.bounded(where, self.target.size_of(kind))
        if isinstance(kind, Array | Signature):
            return Value(where, types.decayed(kind))
        if isinstance(kind, Record | types.Void):
            return Value(where, kind)
        if place.bits:
            return self._read_bits(where, kind, *place.bits)
        key, scalar = self.temporary(kind), self.target.scalar_of(kind)
        self.emit(ir.Load(key, self._checked(where, scalar.size), scalar, self._alias(place)))
        return Value(ir.Reg(key), kind)

    def write(self, place: Place, value: Value) -> Value:
        """Assigns, and gives the value of the assignment."""
        kind, where = place.type, place.where
        value = self.convert(value, kind)
        if isinstance(where, str):
            self.assign(where, value.expr)
            return Value(ir.Reg(where), kind)
        if isinstance(kind, Record):
            self.emit(ir.Copy(where, value.expr, ir.Const(self.target.size_of(kind))))
            return Value(where, kind)
        if place.bits:
            self._write_bits(where, value, *place.bits)
            return self._cut(value, kind, place.bits[1])
        scalar = self.target.scalar_of(kind)
        self.emit(ir.Store(self._checked(where, scalar.size), value.expr, scalar, self._alias(place)))
        return value

    def _checked(self, address: ir.Expr, size: int) -> ir.Expr:
        """Without the bounds of its array, if the access is at a constant place inside them."""
        array = fold.array_of(address)
        match address:
            case ir.Offset(base, ir.Const(amount), 1, 0) if array and base is array:
                pass
            case _ if array and address is array:
                amount = 0
            case _:
                return address
        if not 0 <= amount <= array.extent - size:
            return address
        return self.moved(fold.offset(self.pointer, array.base, array.index, array.scale), amount)

    def _alias(self, place: Place) -> str:
        """All pointer types are compatible, and so are the signed and the unsigned form of a type."""
        kind = place.type
        if place.punned or self.in_model or not self.target.strict_aliasing:
            return ""
        if not isinstance(kind, Integer | Real):
            return "pointer"
        return "" if kind.name.endswith("char") else kind.name.removeprefix("unsigned ")

    # Bit-fields. Only the bytes that hold one are touched.

    def _bytes(self, where: ir.Expr, shift: int, width: int) -> Iterator[tuple[Place, int]]:
        """The integers that cover a bit-field, each with the bit of the field at which it starts."""
        at, end = 0, (shift + width + 7) // 8
        while at < end:
            size = next(size for size in (8, 4, 2, 1) if size <= end - at)
            yield Place(self.target.sized(size, False), self.moved(where, at), punned=True), 8 * at - shift
            at += size

    def _shifted(self, value: Value, bits: int) -> Value:
        return self.binary("<<" if bits > 0 else ">>", value, integer(abs(bits))) if bits else value

    def _read_bits(self, where: ir.Expr, kind: Type, shift: int, width: int) -> Value:
        wide = types.UNSIGNED if shift + width <= 32 else types.UINT64
        first, *rest = [
            self._shifted(self.convert(self.read(place), wide), start)
            for place, start in self._bytes(where, shift, width)
        ]
        for part in rest:
            first = self.binary("|", first, part)
        return self._cut(first, kind, width)

    def _write_bits(self, where: ir.Expr, value: Value, shift: int, width: int) -> None:
        wide = types.UNSIGNED if shift + width <= 32 else types.UINT64
        value, every = self.convert(value, wide), wide.scalar.high
        for place, start in self._bytes(where, shift, width):
            mask = ((1 << width) - 1 << shift >> start + shift) & every
            old = self.binary("&", self.read(place), integer(~mask & every, wide))
            new = self.binary("&", self._shifted(value, -start), integer(mask, wide))
            self.write(place, self.binary("|", old, new))

    def _cut(self, value: Value, kind: Type, width: int) -> Value:
        """The low bits of a value, as a bit-field of this type gives them after promotion."""
        scalar = self.target.scalar_of(kind)
        if 32 < width < 64 and not self.target.is_clang:
            raise NotModelled("a bit-field of 33 to 63 bits")  # gcc computes in that very width.
        value = self.convert(value, types.UNSIGNED if width <= 32 else types.UINT64)
        spare = 8 * self.target.size_of(value.type) - width
        if spare and scalar.signed:
            top = self.convert(self._shifted(value, spare), types.INT if width <= 32 else types.INT64)
            value = self._shifted(top, -spare)
        elif spare:
            value = self.binary("&", value, integer((1 << width) - 1, value.type))
        narrow = types.INT if width < 32 or scalar.signed else types.UNSIGNED
        return self.convert(value, narrow if width <= 32 else kind)

    def input(self, kind: Type, low: int | None = None, high: int | None = None, reads: str = "") -> Value:
        """Any value of the type, or of the range."""
        key = self.temporary(kind)
        least, most = self.limits(kind)
        self.emit(ir.Input(key, least if low is None else low, most if high is None else high, reads))
        return Value(ir.Reg(key), kind)

    def unspecified(self, usual: Value, low: int | None = None, high: int | None = None) -> Value:
        key = self.temporary(usual.type)
        least, most = self.limits(usual.type)
        self.emit(
            ir.Unspecified(key, usual.expr, least if low is None else low, most if high is None else high)
        )
        return Value(ir.Reg(key), usual.type)

    def limits(self, kind: Type) -> tuple[int, int]:
        scalar = self.target.scalar_of(kind)
        return scalar.low, 1 if kind == types.BOOL else scalar.high


def _recasts(source: Type, kind: Pointer) -> bool:
    """To a pointer to a struct from one to something else, as `container_of` does."""
    return isinstance(source, Pointer) and isinstance(kind.to, types.Record) and source.to != kind.to
