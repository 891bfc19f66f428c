"""C's types on LP64, their conversions, and how they flatten into layouts."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from invgen.layout import POINTER, Field, Layout, Scalar

MAX_FIELDS = 1024
MAX_DEPTH = 256
"""Of structs and unions inside one another."""


class NotModelled(Exception):
    """Names a construct that has no lowering. It becomes an `Unsupported` instruction."""


class Void(Struct, frozen=True):
    pass


class Integer(Struct, frozen=True):
    name: str
    scalar: Scalar


class Real(Struct, frozen=True):
    name: str
    size: int


class Pointer(Struct, frozen=True):
    to: Type


class Array(Struct, frozen=True):
    item: Type
    count: int | None


class Signature(Struct, frozen=True):
    result: Type
    params: tuple[Type, ...] | None
    """None without a prototype."""
    variadic: bool = False


class Opaque(Struct, frozen=True):
    """A type that may be named and pointed to, but whose values are not modelled."""

    reason: str


class Member(NamedTuple):
    name: str | None
    type: Type
    offset: int = 0
    bits: tuple[int, int] | None = None
    """For a bit-field, its shift and width inside the integer at `offset`."""


class Record(Struct, eq=False):
    """A struct or union. It is incomplete until `define`."""

    union: bool
    name: str | None
    members: list[Member] | None = None
    size: int = 0
    align: int = 1
    problem: str | None = None
    depth: int = 1

    def define(self, members: list[Member], pack: int | None, align: int) -> None:
        """Places the members as the System V ABI does."""
        self.depth = 1 + max((_depth(member.type) for member in members), default=0)
        if self.depth > MAX_DEPTH:
            raise NotModelled(f"a struct that nests more than {MAX_DEPTH} deep")
        placed = []
        end = size = 0  # in bits
        for name, kind, _, bits in members:
            start = 0 if self.union else end
            natural = min(align_of(kind), pack or 1 << 30)
            width = 0 if isinstance(kind, Array) and kind.count is None else 8 * size_of(kind)
            if bits is None:
                start = _round_up(start, 8 * natural)
                placed.append(Member(name, kind, start // 8))
                end = start + width
            elif pack:
                raise NotModelled("a bit-field in a packed struct")
            else:
                if bits[1] == 0 or start % width + bits[1] > width:
                    start = _round_up(start, width)
                if name:
                    placed.append(Member(name, kind, start // width * width // 8, (start % width, bits[1])))
                end = start + bits[1]
            size = max(size, end)
            align = max(align, natural if name or bits is None else 1)
        self.members, self.align, self.size = placed, align, _round_up(size, 8 * align) // 8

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

    def member(self, name: str) -> Member:
        found = Member(name, self)
        for index in self.path(name):
            assert isinstance(found.type, Record)
            inner = found.type.complete()[index]
            found = inner._replace(offset=found.offset + inner.offset)
        if found.type is self:
            raise NotModelled(f"the unknown member `{name}`")
        return found


Type = Void | Integer | Real | Pointer | Array | Signature | Record | Opaque

VOID = Void()
BOOL = Integer("_Bool", Scalar(1, False))
CHAR = Integer("char", Scalar(1, True))
FLOAT, DOUBLE = Real("float", 4), Real("double", 8)
INTEGERS = {
    prefix + name: Integer(prefix + name, Scalar(size, not prefix))
    for name, size in (("char", 1), ("short", 2), ("int", 4), ("long", 8), ("long long", 8))
    for prefix in ("", "unsigned ")
}
RANKED = list(INTEGERS.values())[4:]
INT, UNSIGNED, LONG, SIZE = RANKED[:4]
UCHAR = INTEGERS["unsigned char"]
VOID_POINTER, STRING = Pointer(VOID), Pointer(CHAR)


def _depth(kind: Type) -> int:
    return _depth(kind.item) if isinstance(kind, Array) else kind.depth if isinstance(kind, Record) else 0


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def basic(words: list[str]) -> Type:
    """The type named by keywords such as `unsigned long int`."""
    if "_Complex" in words or "__int128" in words or ("double" in words and "long" in words):
        return Opaque(f"the type {' '.join(words)}")
    for word, kind in (("void", VOID), ("_Bool", BOOL), ("float", FLOAT), ("double", DOUBLE)):
        if word in words:
            return kind
    if "signed" in words and "char" in words:
        return Integer("signed char", CHAR.scalar)
    name = " ".join(word for word in words if word in ("char", "short", "long")) or "int"
    if name not in INTEGERS:
        return Opaque(f"the type {' '.join(words)}")
    return INTEGERS["unsigned " + name if "unsigned" in words else name]


def size_of(kind: Type) -> int:
    match kind:
        case Array(item, count):
            if count is None:
                raise NotModelled("an array of unknown size")
            return size_of(item) * count
        case Record():
            kind.complete()
            return kind.size
        case Void() | Signature():
            return 1  # GNU C, for pointer arithmetic
    return scalar_of(kind).size


def align_of(kind: Type) -> int:
    if isinstance(kind, Array):
        return align_of(kind.item)
    size = size_of(kind)
    return kind.align if isinstance(kind, Record) else size


def scalar_of(kind: Type) -> Scalar:
    match kind:
        case Integer():
            return kind.scalar
        case Pointer():
            return POINTER
        case Real():
            return Scalar(kind.size, False)
        case Opaque():
            raise NotModelled(kind.reason)
    raise NotModelled("a value that is not a number or a pointer, used as one")


def is_object(kind: Type) -> bool:
    """Whether it is a complete object type."""
    if isinstance(kind, Array):
        return kind.count is not None and is_object(kind.item)
    return (
        kind.members is not None if isinstance(kind, Record) else isinstance(kind, Integer | Real | Pointer)
    )


def decayed(kind: Type) -> Type:
    if isinstance(kind, Array | Signature):
        return Pointer(kind.item if isinstance(kind, Array) else kind)
    return kind


def promoted(kind: Type) -> Type:
    return INT if isinstance(kind, Integer) and kind.scalar.size < 4 else kind


def common(a: Type, b: Type) -> Type:
    """The usual arithmetic conversions (C11 6.3.1.8)."""
    if isinstance(a, Real) or isinstance(b, Real):
        return DOUBLE if DOUBLE in (a, b) else FLOAT
    a, b = promoted(a), promoted(b)
    if not isinstance(a, Integer) or not isinstance(b, Integer):
        raise NotModelled("arithmetic on a value that is not a number")
    low, high = sorted((a, b), key=RANKED.index)
    if high.scalar.signed and not low.scalar.signed and low.scalar.size == high.scalar.size:
        return INTEGERS["unsigned " + high.name]
    return high


class Flattener:
    """Makes layouts, and remembers the type behind each name that it gives out."""

    def __init__(self) -> None:
        self.types: dict[str, Type] = {}
        self._layouts: dict[Type, Layout] = {}
        self._names: dict[object, str] = {}

    def name(self, kind: Type) -> str:
        match kind:
            case Integer() | Real():
                name = kind.name
            case Pointer(to):
                inner = self.name(to)
                name = inner + ("*" if inner.endswith("*") else " *")
            case Array(item, count) if count is not None:
                name = f"{self.name(item)}[{count}]"
            case Record() if kind.members is not None:
                name = self._record_name(kind)
            case _:
                return "void"
        self.types.setdefault(name, kind)
        return name

    def _record_name(self, record: Record) -> str:
        """Definitions in two units share a name if they agree; other namesakes are numbered."""
        if record not in self._names:
            base = record.name or ("union anonymous" if record.union else "struct anonymous")
            shape = (base, record.size, *((m.name, m.offset, _outline(m.type)) for m in record.complete()))
            name, number = base, 1
            while shape not in self._names and name in self.types:
                number += 1
                name = f"{base}__{number}"
            self._names[record] = self._names.setdefault(shape, name)
        return self._names[record]

    def field(self, name: str, kind: Type) -> Field:
        target = self.name(kind.to) if isinstance(kind, Pointer) and is_object(kind.to) else None
        return Field(name, 0, scalar_of(kind), target)

    def layout(self, kind: Type) -> Layout:
        if kind not in self._layouts:
            size = size_of(kind)
            if isinstance(kind, Array):
                self._layouts[kind] = _bounded(self.layout(kind.item).array(kind.count or 0))
            elif isinstance(kind, Record):
                self._layouts[kind] = _bounded(self._record(kind))
            else:
                self._layouts[kind] = Layout(self.name(kind), size, (self.field("[0]", kind),))
        return self._layouts[kind]

    def _record(self, record: Record) -> Layout:
        fields: list[Field] = []
        members: list[tuple[str, int, str]] = []
        for name, kind, offset, bits in record.complete():
            if bits or not is_object(kind):
                continue
            inner = self.layout(kind)
            prefix = (name or "") + ("." if name and isinstance(kind, Record) else "")
            for leaf in inner.fields:
                path = prefix + leaf.name if isinstance(kind, Record | Array) else prefix
                fields.append(leaf._replace(name=path, offset=offset + leaf.offset))
            if name and isinstance(kind, Record):
                members.append((name, offset, inner.name))
            members += [(prefix + path, offset + at, layout) for path, at, layout in inner.members]
        if record.union:
            fields = _without_overlap(fields)
        return Layout(self.name(record), record.size, tuple(fields), tuple(members))


def _bounded(layout: Layout) -> Layout:
    """Nested arrays and structs multiply. Past the limit they have no fields, like a long array."""
    return (
        layout if len(layout.fields) + len(layout.members) <= MAX_FIELDS else Layout(layout.name, layout.size)
    )


def _outline(kind: Type) -> object:
    if isinstance(kind, Pointer):
        return "*", _outline(kind.to)
    if isinstance(kind, Array):
        return kind.count, _outline(kind.item)
    return kind.name if isinstance(kind, Record | Integer | Real) else None


def _without_overlap(fields: list[Field]) -> list[Field]:
    kept = []
    taken: set[int] = set()
    for leaf in sorted(fields, key=lambda leaf: not leaf.scalar.pointer):
        covered = range(leaf.offset, leaf.offset + leaf.scalar.size)
        if taken.isdisjoint(covered):
            taken.update(covered)
            kept.append(leaf)
    return sorted(kept, key=lambda leaf: leaf.offset)
