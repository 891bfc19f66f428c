"""C's operations on typed values: conversions, arithmetic, loads and stores."""

from __future__ import annotations

import typing
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.lower.builder import Builder
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import Array, Integer, NotModelled, Pointer, Real, Record, Signature, Type, scalar_of
from invgen.ir import fold
from invgen.ir.fold import ZERO
from invgen.layout import INT, LONG, POINTER

RELATIONS = ("==", "!=", "<", "<=", ">", ">=")


class Place(NamedTuple):
    """An lvalue."""

    type: Type
    where: ir.Expr | str
    """An address, or the key of a register."""
    bits: tuple[int, int] | None = None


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
        old, new = scalar_of(source), scalar_of(kind)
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
            return Value(fold.real(f"{op}:{old.size}", new, expr), kind)
        if isinstance(kind, Pointer) and (source == types.VOID_POINTER or _recasts(source, kind)):
            self.name_block(expr, kind.to)
        return Value(fold.cast(old, new, expr), kind)

    def name_block(self, pointer: ir.Expr, kind: Type) -> None:
        if types.is_object(kind) and not isinstance(fold.root(pointer), ir.Const | ir.Addr):
            label = ir.Label(pointer, self.linker.flattener.layout(kind))
            if not self.lines or self.lines[-1].instruction != label:
                self.emit(label)

    def truth(self, value: Value) -> ir.Expr:
        """A comparison or a constant that is 1 unless the value is zero."""
        if isinstance(value.type, Real):
            return self.compare("!=", value, integer(0))
        return fold.compare("!=", scalar_of(value.type), value.expr, ZERO)

    def compare(self, op: str, left: Value, right: Value) -> ir.Expr:
        if op in (">", ">="):
            op, left, right = op.replace(">", "<"), right, left
        relation = typing.cast(ir.Relation, op)
        if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
            a, b = (self.convert(side, types.VOID_POINTER).expr for side in (left, right))
            return fold.compare(relation, POINTER, a, b)
        kind = types.common(left.type, right.type)
        a, b = self.convert(left, kind).expr, self.convert(right, kind).expr
        if isinstance(kind, Real):
            return fold.compare("!=", INT, fold.real(f"{op}:{kind.size}", INT, a, b), ZERO)
        return fold.compare(relation, scalar_of(kind), a, b)

    def binary(self, op: str, left: Value, right: Value) -> Value:
        if op in RELATIONS:
            return Value(self.compare(op, left, right), types.INT)
        if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
            return self._pointer_arithmetic(op, left, right)
        kind = types.common(left.type, left.type if op in ("<<", ">>") else right.type)
        scalar = scalar_of(kind)
        a, b = self.convert(left, kind), self.convert(right, kind)
        if isinstance(kind, Real):
            if op not in ("+", "-", "*", "/"):
                raise NotModelled(f"`{op}` on floats")
            return Value(fold.real(f"{op}:{kind.size}", scalar, a.expr, b.expr), kind)
        if op in ("<<", ">>"):
            self._refuse(self.compare("<", right, integer(0)), "a shift by a negative count")
            self._refuse(self.compare(">=", right, integer(8 * scalar.size)), "a shift by the width or more")
        elif op in ("/", "%"):
            self._refuse(self.compare("==", b, integer(0)), "a division by zero")
            by_minus_one = self.compare("==", b, integer(-1)) if scalar.signed else ZERO
            of_lowest = self.compare("==", a, integer(scalar.low, kind))
            if ZERO not in (by_minus_one, of_lowest):
                with self.when(by_minus_one):
                    self.stop_if(of_lowest, ir.Unsupported("a division that overflows is not modelled"))
        return Value(fold.binary(typing.cast(ir.Arithmetic, op), scalar, a.expr, b.expr), kind)

    def _refuse(self, test: ir.Expr, what: str) -> None:
        if test == fold.ONE:
            raise NotModelled(what)
        self.stop_if(test, ir.Unsupported(f"{what} is not modelled"))

    def _pointer_arithmetic(self, op: str, left: Value, right: Value) -> Value:
        if op == "+" and isinstance(left.type, Integer):
            left, right = right, left
        if isinstance(left.type, Pointer) and op in ("+", "-"):
            size = types.size_of(left.type.to)
            if isinstance(right.type, Integer):
                return Value(fold.offset(left.expr, right.expr, size if op == "+" else -size), left.type)
            if isinstance(right.type, Pointer) and op == "-" and size:
                distance = fold.binary("-", POINTER, left.expr, right.expr)
                return Value(fold.binary("/", LONG, distance, ir.Const(size)), types.LONG)
        raise NotModelled(f"`{op}` on these pointer operands")

    def read(self, place: Place) -> Value:
        kind, where, bits = place
        if isinstance(where, str):
            return Value(ir.Reg(where), kind)
        if isinstance(kind, Array | Signature):
            return Value(where, types.decayed(kind))
        if isinstance(kind, Record | types.Void):
            return Value(where, kind)
        key = self.temporary(kind)
        self.emit(ir.Load(key, where, scalar_of(kind)))
        return self._extract(Value(ir.Reg(key), kind), *bits) if bits else Value(ir.Reg(key), kind)

    def _extract(self, unit: Value, shift: int, width: int) -> Value:
        signed = scalar_of(unit.type).signed
        if 32 <= width < 8 * scalar_of(unit.type).size:
            raise NotModelled("a `long` bit-field of 32 bits or more")  # compilers disagree on its type
        wide = self.binary("<<", self.convert(unit, types.SIZE), integer(64 - shift - width))
        bits = self.binary(
            ">>", self.convert(wide, types.LONG if signed else types.SIZE), integer(64 - width)
        )
        return self.convert(bits, types.INT if width < 32 else unit.type)

    def write(self, place: Place, value: Value) -> Value:
        """Assigns, and gives the value of the assignment."""
        kind, where, bits = place
        value = self.convert(value, kind)
        if isinstance(where, str):
            self.assign(where, value.expr)
            return Value(ir.Reg(where), kind)
        if isinstance(kind, Record):
            self.emit(ir.Copy(where, value.expr, ir.Const(types.size_of(kind))))
            return Value(where, kind)
        if bits:
            mask = (1 << bits[1]) - 1 << bits[0]
            old = self.binary("&", self.read(Place(kind, where)), integer(~mask % 2**64, types.SIZE))
            new = self.binary("<<", self.convert(value, types.SIZE), integer(bits[0]))
            unit = self.binary("|", old, self.binary("&", new, integer(mask, types.SIZE)))
            self.emit(
                ir.Store(where, fold.cast(scalar_of(unit.type), scalar_of(kind), unit.expr), scalar_of(kind))
            )
            return self._extract(value, 0, bits[1])
        self.emit(ir.Store(where, value.expr, scalar_of(kind)))
        return value

    def input(self, kind: Type, low: int | None = None, high: int | None = None) -> Value:
        """Any value of the type, or of the range."""
        scalar, key = scalar_of(kind), self.temporary(kind)
        high = 1 if kind == types.BOOL else scalar.high if high is None else high
        self.emit(ir.Input(key, scalar.low if low is None else low, high))
        return Value(ir.Reg(key), kind)


def _recasts(source: Type, kind: Pointer) -> bool:
    """To a pointer to a struct from one to something else, as `container_of` does."""
    return isinstance(source, Pointer) and isinstance(kind.to, types.Record) and source.to != kind.to
