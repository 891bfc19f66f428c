"""C's types. Their sizes depend on the `Target`."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from invgen.layout import Scalar


class NotModelled(Exception):
    """Names a construct that has no lowering. It becomes an `Unsupported` instruction."""


class Void(Struct, frozen=True):
    pass


class Integer(Struct, frozen=True):
    name: str
    scalar: Scalar
    width: int = 0
    """For the type in which gcc computes with a bit-field of 33 to 63 bits, their number."""

    @property
    def precision(self) -> int:
        return self.width or 8 * self.scalar.size


class Real(Struct, frozen=True):
    name: str
    size: int


class Pointer(Struct, frozen=True):
    to: Type


class Array(Struct, frozen=True):
    item: Type
    count: int | None
    length: object = None
    """For a variable-length array, the declarator that gives its count."""


class Signature(Struct, frozen=True):
    result: Type
    params: tuple[Type, ...] | None
    """None without a prototype."""
    variadic: bool = False
    convention: str = ""


class Opaque(Struct, frozen=True):
    """A type whose values are not modelled. With a size, it can be part of an object."""

    reason: str
    size: int = 0
    align: int = 1


class Member(NamedTuple):
    name: str | None
    type: Type
    offset: int = 0
    bits: tuple[int, int] | None = None
    """For a bit-field, its first bit in the byte at `offset`, and its width."""


class Record(Struct, eq=False):
    """A struct or union. It is incomplete until it has members."""

    union: bool
    name: str | None
    members: list[Member] | None = None
    size: int = 0
    align: int = 1
    problem: str | None = None
    depth: int = 1
    holds_pointers: bool = False
    holds_union: bool = False
    refused: dict[str, str] = {}
    """The members that have a place but whose use is not modelled, each with the reason."""

    def complete(self) -> list[Member]:
        if self.members is None:
            raise NotModelled(self.problem or f"the incomplete type {self.name}")
        return self.members

    def path(self, name: str) -> list[int]:
        """The positions that lead to a member through anonymous ones; empty if there is none."""
        for index, member in enumerate(self.complete()):
            if member.name == name:
                return [index]
            if member.name is None and isinstance(member.type, Record) and (rest := member.type.path(name)):
                return [index, *rest]
        return []

    def steps(self, name: str) -> list[tuple[Record, Member]]:
        """The anonymous members that hold one, and then itself, each with the record that it is part of."""
        found, record = [], self
        for index in self.path(name):
            member = record.complete()[index]
            found.append((record, member))
            record = member.type if isinstance(member.type, Record) else record
        if not found:
            raise NotModelled(f"the unknown member `{name}`")
        return found

    def member(self, name: str) -> Member:
        steps = self.steps(name)
        return steps[-1][1]._replace(offset=sum(member.offset for _, member in steps))

    def named(self) -> list[Member]:
        """With the members of anonymous ones in their place."""
        found = []
        for member in self.complete():
            if member.name:
                found.append(member)
            elif isinstance(member.type, Record):
                found += [item._replace(offset=item.offset + member.offset) for item in member.type.named()]
        return found


Type = Void | Integer | Real | Pointer | Array | Signature | Record | Opaque

VOID = Void()
BOOL = Integer("_Bool", Scalar(1, False))
UCHAR = Integer("unsigned char", Scalar(1, False))
INT, UNSIGNED = Integer("int", Scalar(4, True)), Integer("unsigned int", Scalar(4, False))
INT64, UINT64 = Integer("long long", Scalar(8, True)), Integer("unsigned long long", Scalar(8, False))
FLOAT, DOUBLE = Real("float", 4), Real("double", 8)
VOID_POINTER, BYTE_POINTER = Pointer(VOID), Pointer(UCHAR)


def is_object(kind: Type) -> bool:
    """Whether it is a complete object type."""
    match kind:
        case Array(item, count):
            return count is not None and is_object(item)
        case Record():
            return kind.members is not None
        case Opaque():
            return kind.size > 0
    return isinstance(kind, Integer | Real | Pointer)


def holds_pointers(kind: Type) -> bool:
    if isinstance(kind, Record):
        return kind.holds_pointers
    return holds_pointers(kind.item) if isinstance(kind, Array) else isinstance(kind, Pointer)


def holds_union(kind: Type) -> bool:
    return (
        holds_union(kind.item) if isinstance(kind, Array) else isinstance(kind, Record) and kind.holds_union
    )


def varies(kind: Type) -> bool:
    """Whether its size is known only when the program runs."""
    return isinstance(kind, Array) and (kind.length is not None or varies(kind.item))


def is_variably_modified(kind: Type) -> bool:
    match kind:
        case Pointer(inner) | Signature(inner) | Array(inner, _, None):
            return is_variably_modified(inner)
    return isinstance(kind, Array)


def decayed(kind: Type) -> Type:
    if isinstance(kind, Array | Signature):
        return Pointer(kind.item if isinstance(kind, Array) else kind)
    return kind


def promoted(kind: Type) -> Type:
    return INT if isinstance(kind, Integer) and kind.scalar.size < 4 else kind


def passed(kind: Type) -> Type:
    """The type that an argument has where no prototype gives one."""
    return DOUBLE if kind == FLOAT else promoted(kind)


def may_be_compatible(a: Type, b: Type) -> bool:
    """Qualifiers and the identity of enums are not kept, so True is only a guess."""
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        return may_be_compatible(a.to, b.to)
    if isinstance(a, Array) and isinstance(b, Array):
        return may_be_compatible(a.item, b.item) and (a.count == b.count or None in (a.count, b.count))
    if isinstance(a, Signature) and isinstance(b, Signature) and None in (a.params, b.params):
        return a.result == b.result
    return a == b
