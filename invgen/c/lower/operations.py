"""C's operations on objects: loads and stores, and the addresses that arrays and members give."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.lower.arithmetic import Arithmetic
from invgen.c.symbols import Value, integer
from invgen.c.types import Array, Integer, Pointer, Real, Record, Signature, Type
from invgen.ir import aliasing, fold

_BITS = "bits/"


class Place(NamedTuple):
    """An lvalue."""

    type: Type
    where: ir.Expr | str
    """An address, or the key of a register."""
    bits: tuple[int, int] | None = None
    part: Literal["whole", "member", "item"] = "whole"
    """An `item` is what a pointer or a subscript leads to."""
    room: int | None = None
    """The bytes from here to the end of what surely encloses it. None if a block may go on behind it."""
    path: str = ""
    """The members that lead to it, as `aliasing` writes them."""
    union: Record | None = None
    """The outermost that it is reached through."""
    packed: bool = False
    """It may lack the alignment of its type."""
    unit: int = 0
    """For a bit-field, how many bytes from here on the compiler may access with it."""


class Operations(Arithmetic):
    _packed: frozenset[ir.Expr] = frozenset()
    """The addresses of the structs that have been read, and may lack their alignment."""

    def read(self, place: Place) -> Value:
        kind, where = place.type, place.where
        if isinstance(where, str):
            return Value(ir.Reg(where), kind)
        if isinstance(kind, Array):
            return self.first_item(place, indexed=False)
        if isinstance(kind, Signature):
            return Value(where, Pointer(kind))
        if isinstance(kind, Record | types.Void):
            self._packed |= {where} if place.packed else set()
            return Value(where, kind)
        if place.bits:
            return self._read_bits(place, *place.bits)
        return self._load(where, kind, self._alias(place), self._assumed_alignment(place))

    def write(self, place: Place, value: Value) -> Value:
        """Assigns, and gives the value of the assignment."""
        kind, where = place.type, place.where
        value = self.convert(value, kind)
        if isinstance(where, str):
            self.assign(where, value.expr)
            return Value(ir.Reg(where), kind)
        if isinstance(kind, Record):
            align = 1 if value.expr in self._packed else self._assumed_alignment(place)
            self._copy(where, value.expr, kind, self._alias(place), align)
            return Value(where, kind)
        if place.bits:
            self._write_bits(place, value, *place.bits)
            return self._cut(value, kind, place.bits[1])
        self._store(where, value, self._alias(place), self._assumed_alignment(place))
        return value

    def _load(self, where: ir.Expr, kind: Type, alias: str, align: int = 1) -> Value:
        key, scalar = self.temporary(kind), self.target.scalar_of(kind)
        self.emit(ir.Load(key, self._checked(where, scalar.size), scalar, alias, align))
        return Value(ir.Reg(key), kind)

    def _store(self, where: ir.Expr, value: Value, alias: str, align: int = 1) -> None:
        scalar = self.target.scalar_of(value.type)
        self.emit(ir.Store(self._checked(where, scalar.size), value.expr, scalar, alias, align))

    def _copy(self, target: ir.Expr, source: ir.Expr, kind: Record, alias: str, align: int) -> None:
        """The two must be apart or the very same (C11 6.5.16.1p3), as they are if one is a whole variable."""
        size = ir.Const(self.target.size_of(kind))
        self.emit(ir.Copy(target, source, size, alias, self.linker.flattener.padding(kind), align))
        if size.value and not isinstance(target, ir.Addr) and not isinstance(source, ir.Addr):
            self.emit(ir.Apart(target, size, source, size, or_same=True))

    def _checked(self, address: ir.Expr, size: int) -> ir.Expr:
        """Without the bounds of its arrays, as far as the access is at a constant place inside them."""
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
        return self._checked(
            self.moved(fold.offset(self.pointer, array.base, array.index, array.scale), amount), size
        )

    def _assumed_alignment(self, place: Place) -> int:
        return 1 if place.packed or self.in_model else self._alignment(place.type)

    def _alias(self, place: Place) -> str:
        if self.in_model or not self.target.strict_aliasing:
            return ""
        if place.union or isinstance(place.type, Record):
            return aliasing.any_of(_held(place.union or place.type))
        if place.bits:
            return aliasing.any_of([_BITS + place.path])
        (name,) = _held(place.type)
        return name and name + place.path

    # Addresses

    def first_item(self, place: Place, indexed: bool) -> Value:
        """What an array decays to. One with at most one item that ends a struct may be the start of a longer one."""
        kind, where = place.type, place.where
        assert isinstance(kind, Array) and not isinstance(where, str)
        where = where if indexed else fold.unbounded(self.pointer, where, "row")
        size = self.target.size_of(kind) if kind.count and types.is_object(kind) else 0
        if size and place.part == "item":
            where = fold.bounded(where, size, "row" if indexed else "loose")
        elif size and place.part == "member":
            where = fold.bounded(where, place.room or 0)
            if size != place.room and kind.count != 1:
                where = fold.bounded(where, size, "loose")
        if place.packed and not indexed:
            self.doubt_alignment(where, kind.item)
        return Value(where, Pointer(kind.item))

    def address(self, place: Place) -> Value:
        assert not isinstance(place.where, str)
        where = fold.unbounded(self.pointer, place.where, "row")
        if (
            place.part == "member" and place.type == self.target.char
        ):  # `_FORTIFY_SOURCE` takes it for an array.
            where = fold.bounded(where, place.room or 0, "loose")
        if place.packed:
            self.doubt_alignment(where, place.type)
        return Value(where, Pointer(place.type))

    # Bit-fields. Only the bytes that hold one are changed.

    def _bytes(self, place: Place, shift: int, width: int) -> Iterator[tuple[ir.Expr, Type, int]]:
        """The integers that cover a bit-field, each with the bit of the field at which it starts."""
        assert not isinstance(place.where, str)
        at, end = 0, (shift + width + 7) // 8
        if end < place.unit and not isinstance(fold.root(place.where), ir.Addr):
            self._load(self.moved(place.where, place.unit - 1), types.UCHAR, "")
        while at < end:
            size = next(size for size in (8, 4, 2, 1) if size <= end - at)
            yield self.moved(place.where, at), self.target.sized(size, False), 8 * at - shift
            at += size

    def _read_bits(self, place: Place, shift: int, width: int) -> Value:
        wide = types.UNSIGNED if shift + width <= 32 else types.UINT64
        first, *rest = [
            self.shifted(self.convert(self._load(where, kind, self._alias(place)), wide), start)
            for where, kind, start in self._bytes(place, shift, width)
        ]
        for part in rest:
            first = self.binary("|", first, part)
        return self._cut(first, place.type, width)

    def _write_bits(self, place: Place, value: Value, shift: int, width: int) -> None:
        wide, alias = types.UNSIGNED if shift + width <= 32 else types.UINT64, self._alias(place)
        value, every = self.convert(value, wide), wide.scalar.high
        for where, kind, start in self._bytes(place, shift, width):
            mask = ((1 << width) - 1 << shift >> start + shift) & every
            old = self.binary("&", self._load(where, kind, alias), integer(~mask & every, wide))
            new = self.binary("&", self.shifted(value, -start), integer(mask, wide))
            self._store(where, self.convert(self.binary("|", old, new), kind), alias)

    def _cut(self, value: Value, kind: Type, width: int) -> Value:
        """The low bits of a value, as a bit-field of this type gives them after promotion."""
        assert isinstance(kind, Integer)
        signed = kind.scalar.signed
        value = self.low_bits(self.convert(value, self.target.sized(4 if width <= 32 else 8, signed)), width)
        if 32 < width < 64 and not self.target.is_clang:
            return Value(value.expr, Integer(kind.name, kind.scalar, width))
        return self.convert(
            value, kind if width > 32 else types.INT if width < 32 or signed else types.UNSIGNED
        )

    # Values from outside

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


@lru_cache(maxsize=4096)
def _held(kind: Type) -> frozenset[str]:
    """The types of its scalars. All pointer types are alike, and so are the signed and the unsigned form of a type."""
    match kind:
        case Record():
            return frozenset().union(
                *({_BITS} if item.bits else _held(item.type) for item in kind.complete())
            )
        case Array(item):
            return _held(item)
        case Integer(name) | Real(name) if not name.endswith("char"):
            return frozenset({name.removeprefix("unsigned ") + "/"})
    return frozenset({aliasing.POINTER if isinstance(kind, Pointer) else ""})
