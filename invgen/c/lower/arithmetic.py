"""C's conversions and arithmetic on typed values."""

from __future__ import annotations

import typing

from invgen import ir
from invgen.c import types
from invgen.c.lower.builder import Builder
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import Array, Integer, NotModelled, Pointer, Real, Record, Type
from invgen.ir import fold
from invgen.ir.fold import ZERO
from invgen.layout import INT, Scalar

RELATIONS = ("==", "!=", "<", "<=", ">", ">=")


class Arithmetic(Builder):
    _doubted: tuple[tuple[int, ir.Label], ...] = ()
    """The checks on the addresses of packed members, each with its line."""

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
        if isinstance(kind, Pointer) and self._alignment(kind.to) == 1:
            self._excuse_alignment(expr)
        if isinstance(kind, Pointer) and _recasts(source, kind):
            expr = fold.unbounded(self.pointer, expr)
        elif kind == types.VOID_POINTER:  # `memcpy` and its kin are checked against the whole object.
            expr = fold.unbounded(self.pointer, expr, "loose")
        converted = fold.cast(old, new, expr)
        if isinstance(kind, Pointer) and isinstance(source, Pointer):
            align = self._alignment(kind.to) if self._alignment(kind.to) > self._alignment(source.to) else 1
            if source == types.VOID_POINTER or _recasts(source, kind) or align > 1:
                self.name_block(expr, kind.to, align)
        elif isinstance(kind, Pointer) and not isinstance(converted, ir.Cast):
            self.name_block(converted, kind.to, self._alignment(kind.to))
        if isinstance(kind, Integer) and kind.width:
            return Value(
                self.low_bits(Value(converted, self.target.sized(8, new.signed)), kind.width).expr, kind
            )
        return Value(converted, kind)

    def _alignment(self, kind: Type) -> int:
        return self.target.align_of(kind) if types.is_object(kind) else 1

    def doubt_alignment(self, address: ir.Expr, kind: Type) -> None:
        count = len(self.lines)
        if self._alignment(kind) > 1:
            self.name_block(address, kind, self._alignment(kind))
        if len(self.lines) > count and isinstance(label := self.lines[count].instruction, ir.Label):
            self._doubted += ((count, label),)

    def _excuse_alignment(self, address: ir.Expr) -> None:
        """The address of a packed member is at once converted to one of bytes, as for `memcpy`."""
        for index, label in self._doubted:
            if (
                label.pointer is address
                and index < len(self.lines)
                and self.lines[index].instruction is label
            ):
                self.lines[index] = self.lines[index]._replace(instruction=ir.Label(address, label.layout))

    def shifted(self, value: Value, bits: int) -> Value:
        return self.binary("<<" if bits > 0 else ">>", value, integer(abs(bits))) if bits else value

    def low_bits(self, value: Value, width: int) -> Value:
        """Extended with their sign, if its type has one."""
        scalar = self.target.scalar_of(value.type)
        spare = 8 * scalar.size - width
        if not spare or not scalar.signed:
            return self.binary("&", value, integer((1 << width) - 1, value.type)) if spare else value
        top = self.shifted(self.convert(value, self.target.sized(scalar.size, False)), spare)
        return self.shifted(self.convert(top, value.type), -spare)

    def size(self, kind: Type) -> Value:
        if not isinstance(kind, Array) or not types.varies(kind):
            return integer(self.target.size_of(kind), self.target.size)
        return self.binary("*", self.count(kind), self.size(kind.item))

    def count(self, kind: Array) -> Value:
        if kind.count is not None:
            return integer(kind.count, self.target.size)
        if (key := self.lengths.get(kind.length)) is None or key not in self.alive:
            raise NotModelled("the size of this variable-length array")
        return Value(ir.Reg(key), self.target.size)

    def real(self, op: str, result: Scalar, *args: ir.Expr) -> ir.Expr:
        return fold.real(op, result, *args, wide=self.target.excess_precision)

    def name_block(self, pointer: ir.Expr, kind: Type, align: int = 1) -> None:
        root = fold.root(pointer)
        if not types.is_object(kind) or self.in_model or isinstance(root, ir.Const):
            return
        label = ir.Label(pointer, self.linker.flattener.layout(kind), align)
        last = self.lines[-1].instruction if self.lines else None
        if isinstance(last, ir.Label) and (last.pointer, last.layout) == (pointer, label.layout):
            self.lines[-1] = self.lines[-1]._replace(
                instruction=max(last, label, key=lambda item: item.align)
            )
        elif not isinstance(root, ir.Addr) or (align > 1 and not self._is_aligned(pointer, root.var, align)):
            self.emit(label)

    def _is_aligned(self, address: ir.Expr, key: str, align: int) -> bool:
        while isinstance(address, ir.Offset):
            if address.scale * (address.index.value if isinstance(address.index, ir.Const) else 1) % align:
                return False
            address = address.base
        if key in self.variables:
            return self.variables[key].align >= align
        symbol = self.linker.symbols[key]
        return (
            not types.is_object(symbol.type)
            or max(symbol.align, self.target.own_alignment(symbol.type)) >= align
        )

    def truth(self, value: Value) -> ir.Expr:
        """A comparison or a constant that is 1 unless the value is zero."""
        if isinstance(value.type, Real):
            return self.compare("!=", value, integer(0))
        self._refuse_null(value.expr)
        return fold.compare("!=", self.target.scalar_of(value.type), value.expr, ZERO)

    def compare(self, op: str, left: Value, right: Value) -> ir.Expr:
        if op in (">", ">="):
            op, left, right = op.replace(">", "<"), right, left
        relation = typing.cast(ir.Relation, op)
        if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
            a, b = (self.convert(side, types.VOID_POINTER).expr for side in (left, right))
            if op in ("==", "!=") and ZERO in (a, b):
                self._refuse_null(b if a == ZERO else a)
            return fold.compare(relation, self.pointer, a, b)
        kind = self.target.common(left.type, right.type)
        a, b = self.convert(left, kind).expr, self.convert(right, kind).expr
        if isinstance(kind, Real):
            return fold.compare("!=", INT, self.real(f"{op}:{kind.size}", INT, a, b), ZERO)
        return fold.compare(relation, self.target.scalar_of(kind), a, b)

    def _refuse_null(self, moved: ir.Expr) -> None:
        """A compiler takes the sum of a pointer and a constant not to be NULL, and deletes the test."""
        moved = fold.unbounded(self.pointer, moved)
        if (
            isinstance(moved, ir.Offset)
            and isinstance(moved.index, ir.Const)
            and not self.in_model
            and not isinstance(moved.base, ir.Addr)
        ):
            self.stop_if(ir.Compare("==", self.pointer, moved, ZERO), ir.BACK_TO_NULL)

    def binary(self, op: str, left: Value, right: Value, *, wraps: bool = False) -> Value:
        """With `wraps`, an overflow is defined even if the type has a sign."""
        if op in RELATIONS:
            return Value(self.compare(op, left, right), types.INT)
        if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
            return self._pointer_arithmetic(op, left, right)
        kind = self.target.common(left.type, left.type if op in ("<<", ">>") else right.type)
        scalar = self.target.scalar_of(kind)
        if isinstance(kind, Integer) and kind.width:
            return self._in_width(op, left, right, kind, wraps)
        a, b = self.convert(left, kind), self.convert(right, kind)
        if isinstance(kind, Real):
            if op not in ("+", "-", "*", "/"):
                raise NotModelled(f"`{op}` on floats")
            return Value(self.real(f"{op}:{kind.size}", scalar, a.expr, b.expr), kind)
        if op in ("<<", ">>"):
            self.refuse_if(self.compare("<", right, integer(0)), "a shift by a negative count")
            self.refuse_if(
                self.compare(">=", right, integer(8 * scalar.size)), "a shift by the width or more"
            )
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

    def _in_width(self, op: str, left: Value, right: Value, kind: Integer, wraps: bool) -> Value:
        plain = self.target.sized(8, kind.scalar.signed)
        if op in ("<<", ">>"):
            self.refuse_if(self.compare(">=", right, integer(kind.width)), "a shift by the width or more")
        else:
            right = self.convert(self.convert(right, kind), plain)
        exact = self.binary(op, self.convert(self.convert(left, kind), plain), right, wraps=wraps)
        result = self.convert(exact, kind)
        if kind.scalar.signed and not (wraps or self.target.wraps) and op in ("+", "-", "*", "/"):
            self.refuse_if(self.compare("!=", result, exact), "an overflow in the type of a long bit-field")
        return result

    def refuse_if(self, test: ir.Expr, what: str) -> None:
        if test == fold.ONE:
            raise NotModelled(what)
        self.stop_if(test, ir.Unsupported.of(what))

    def _pointer_arithmetic(self, op: str, left: Value, right: Value) -> Value:
        if op == "+" and isinstance(left.type, Integer):
            left, right = right, left
        if isinstance(left.type, Pointer) and op in ("+", "-"):
            kind = self.target.difference
            if types.varies(left.type.to):
                step, start = (
                    self.convert(self.size(left.type.to), kind),
                    Value(left.expr, types.BYTE_POINTER),
                )
                if isinstance(right.type, Pointer):
                    return self.binary("/", self.binary(op, start, right), step)
                return Value(
                    self.binary(op, start, self.binary("*", self.convert(right, kind), step)).expr, left.type
                )
            size = self.target.size_of(left.type.to)
            if isinstance(right.type, Integer):
                scale = size if op == "+" else -size
                if (
                    isinstance(right.expr, ir.Const)
                    and abs(kind.scalar.wrap(right.expr.value)) * size > kind.scalar.high
                ):
                    raise NotModelled("an offset that overflows an address")
                return Value(fold.offset(self.pointer, left.expr, right.expr, scale), left.type)
            if isinstance(right.type, Pointer) and op == "-" and size:
                distance = fold.binary("-", self.pointer, left.expr, right.expr)
                if isinstance(distance, ir.Const):
                    distance = ir.Const(kind.scalar.wrap(distance.value))
                return Value(fold.binary("/", kind.scalar, distance, ir.Const(size)), kind)
        raise NotModelled(f"`{op}` on these pointer operands")


def _recasts(source: Type, kind: Pointer) -> bool:
    """To a pointer to a struct from one to something else, as `container_of` does."""
    return isinstance(source, Pointer) and isinstance(kind.to, types.Record) and source.to != kind.to
