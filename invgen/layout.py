"""How values lie in memory. Shared by the C front end, the heaps and the formulas."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

MAX_POINTER_ITEMS = 64
"""Arrays that hold pointers get a field per element up to this length."""
MAX_DATA_ITEMS = 8
"""Arrays of plain data get a field per element up to this length; arrays of bytes never do."""
LENT, READ = "lent ", "read "


class Scalar(NamedTuple):
    """An integer or pointer type. Floats travel as unsigned integers that hold their bits."""

    size: int
    signed: bool
    pointer: bool = False

    @property
    def low(self) -> int:
        if self.pointer and self.size == 4:
            return -(1 << 16)  # Blocks lie in the upper half too, and only the last addresses are never used.
        return -(1 << 8 * self.size - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << 8 * self.size) - 1

    def wrap(self, value: int) -> int:
        """The value of this type that is congruent to `value`."""
        low = self.low
        return (value - low) % (1 << 8 * self.size) + low


BYTE = Scalar(1, False)
INT = Scalar(4, True)
LONG = Scalar(8, True)
SIZE = Scalar(8, False)
POINTER = Scalar(8, True, True)
"""Signed, so that `container_of(NULL)` is a small negative number on both sides of a comparison."""


class DataModel(NamedTuple):
    """What the width of an address decides."""

    name: str
    pointer: Scalar
    size: Scalar
    difference: Scalar
    largest: int
    """No block has more bytes, and no list more cells."""


LP64 = DataModel("LP64", POINTER, SIZE, LONG, 1 << 60)
ILP32 = DataModel("ILP32", Scalar(4, True, True), Scalar(4, False), INT, INT.high)


class Field(NamedTuple):
    """A scalar inside a block, named by its path: `next`, `link.prev`, `child[1]`, `[0]`."""

    name: str
    offset: int
    scalar: Scalar
    target: str | None = None
    """For a pointer, the name of the layout that it points to; None for `void *` and functions."""


class Array(NamedTuple):
    """Items side by side inside a block: a member, by its path, or the whole."""

    path: str
    offset: int
    item: Layout
    length: int | None
    """None if it goes on to the end of the block."""

    def stop(self, size: int) -> int:
        """The offset after its last item, in a block of this size."""
        room = max(0, size - self.offset) // self.item.size
        return self.offset + self.item.size * (room if self.length is None else min(room, self.length))

    @property
    def is_text(self) -> bool:
        return self.item.size == 1


@dataclass(frozen=True)
class Layout:
    """A C type, flattened. Its fields never overlap and need not cover the block.

    Names are C's: `struct node`, `int`, `struct node *`, `struct node *[4]`; a struct with no tag
    takes its typedef's name. A scalar type has the one field `[0]`.
    """

    name: str
    size: int
    fields: tuple[Field, ...] = field(default=(), compare=False, repr=False)
    members: tuple[tuple[str, int, str], ...] = field(default=(), compare=False, repr=False)
    """The path, offset and layout name of each embedded struct."""
    arrays: tuple[Array, ...] = field(default=(), compare=False, repr=False)
    """Those that lie in no other array."""

    @cached_property
    def identity(self) -> object:
        """A key for caches. Layouts compare by name and size, which the types of two files may share."""
        return self.fields, self.arrays, *(array.item.identity for array in self.arrays)

    @cached_property
    def pointers(self) -> tuple[Field, ...]:
        return tuple(f for f in self.fields if f.scalar.pointer)

    @property
    def is_linked(self) -> bool:
        """It points to its own kind."""
        return any(field.target == self.bare for field in self.pointers)

    @cached_property
    def hides_pointers(self) -> bool:
        """Whether one of its arrays holds pointers that are not among its fields."""
        for array in self.arrays:
            stop = array.stop(self.size)
            listed = sum(array.offset <= f.offset < stop for f in self.pointers)
            held = len(array.item.pointers) * (stop - array.offset) // array.item.size
            if listed < held or array.item.hides_pointers:
                return True
        return False

    @cached_property
    def parts(self) -> frozenset[str]:
        """Its own name, and those of the structs and the items inside it."""
        inner = (array.item.parts for array in self.arrays)
        return frozenset((self.bare, *(name for _, _, name in self.members))).union(*inner)

    @cached_property
    def by_name(self) -> dict[str, Field]:
        return {f.name: f for f in self.fields}

    @cached_property
    def by_offset(self) -> dict[int, Field]:
        return {f.offset: f for f in self.fields}

    @cached_property
    def is_typed(self) -> bool:
        """Whether it says what a block holds. A `char` buffer may hold anything."""
        return not self.is_bytes and not self.name.partition("[")[0].endswith("char")

    @cached_property
    def is_bytes(self) -> bool:
        return not self.size and self.bare in (BYTES.name, STRING.name, LITERAL.name)

    @cached_property
    def is_string(self) -> bool:
        return self.is_bytes and self.bare != BYTES.name

    @cached_property
    def item(self) -> Layout | None:
        """If it is an array."""
        return self.arrays[0].item if self.arrays and not self.arrays[0].path else None

    @cached_property
    def is_many(self) -> bool:
        """An array whose length is given beside it."""
        return self.name.endswith("[]")

    @property
    def unit(self) -> int:
        """In how many bytes the size of a cell is counted."""
        return self.arrays[0].item.size if self.is_many else 1

    @property
    def is_scalar(self) -> bool:
        return [f.name for f in self.fields] == ["[0]"] and not self.name.endswith("]")

    @cached_property
    def bare(self) -> str:
        """Its name, whoever owns the block."""
        return self.name.removeprefix(LENT).removeprefix(READ)

    @property
    def is_lent(self) -> bool:
        return self.name.startswith((LENT, READ))

    @property
    def is_read(self) -> bool:
        return self.name.startswith(READ)

    def scalar_at(self, offset: int) -> Scalar | None:
        """The type of the field or item that starts there."""
        if offset in self.by_offset:
            return self.by_offset[offset].scalar
        array = next((a for a in self.arrays if a.offset <= offset < a.stop(offset + a.item.size)), None)
        return array and array.item.scalar_at((offset - array.offset) % array.item.size)

    def lent(self) -> Layout:
        """The same, as memory that a caller lends: a variable, a heap block or a part of either."""
        return self if self.is_lent else replace(self, name=LENT + self.name)

    def read(self) -> Layout:
        """The same, as memory that is lent only to be read."""
        return self if self.is_read else replace(self, name=READ + self.bare)

    def like(self, other: Layout) -> Layout:
        """The same, lent if and as the other is."""
        return self.read() if other.is_read else self.lent() if other.is_lent else self

    def many(self) -> Layout:
        """Any number of these, side by side."""
        return Layout(f"{self.name}[]", 0, arrays=(Array("", 0, self, None),))

    def after(self, header: Layout) -> Layout:
        """A block that holds a header, and then this."""
        parts = (("header", 0, header), ("data", header.size, self))

        def path(name: str, part: Layout, inner: str) -> str:
            return name + ("" if part.item or part.is_scalar else ".") + inner * (not part.is_scalar)

        return Layout(
            f"{header.name}+{self.name}",
            header.size + self.size,
            tuple(
                f._replace(name=path(name, part, f.name), offset=at + f.offset)
                for name, at, part in parts
                for f in part.fields
            ),
            tuple(
                member
                for name, at, part in parts
                for member in (
                    (name, at, part.name),
                    *((f"{name}.{m}", at + o, n) for m, o, n in part.members),
                )
            ),
            tuple(a._replace(path=f"data.{a.path}", offset=header.size + a.offset) for a in self.arrays),
        )

    def array(self, count: int) -> Layout:
        """`count` of these, side by side."""
        limit = MAX_POINTER_ITEMS if self.pointers else MAX_DATA_ITEMS if self.size > 1 else 0
        items = range(count if count <= limit else 0)

        def path(index: int, name: str) -> str:
            if name == "[0]" and not self.name.endswith("]"):
                return f"[{index}]"
            return f"[{index}]{name}" if name.startswith("[") else f"[{index}].{name}"

        fields = tuple(
            f._replace(name=path(i, f.name), offset=i * self.size + f.offset)
            for i in items
            for f in self.fields
        )
        arrays = (Array("", 0, self, count),) if self.size else ()
        return Layout(f"{self.name}[{count}]", self.size * count, fields, arrays=arrays)

    @property
    def is_flexible(self) -> bool:
        """A struct whose last member may be longer than its type says."""
        return not self.item and any(array.length is None for array in self.arrays)


CHAR = Layout("char", 1, (Field("[0]", 0, Scalar(1, True)),))
_ALL_BYTES = (Array("", 0, CHAR, None),)
BYTES = Layout("bytes", 0, arrays=_ALL_BYTES)
"""A block with no known type. Its size is given beside it."""
STRING = Layout("string", 0, arrays=_ALL_BYTES)
"""A block of bytes that holds a terminating zero."""
STREAM = Layout("FILE", -1)
"""An open stream. No other block has its size, and no access fits into it."""
LITERAL = Layout("const string", 0, arrays=_ALL_BYTES)
"""At most `INT.high` bytes that end in a zero, never change and are never freed. Nobody owns them."""


def labelled(label: Layout, size: int | None, offset: int, layout: Layout, divides: bool) -> Layout:
    """The layout of a heap block once a pointer to `layout` is made at `offset`. Safety never rests on it.

    `label` is its layout so far. `size` is None if it varies. With `divides` it is a multiple of the layout's.
    """
    is_struct = not (layout.is_scalar or layout.item)
    if offset:
        header = (label.item or label) if label.is_typed else CHAR.array(offset)
        hides = is_struct and layout != header and header.size <= offset and size == offset + layout.size
        return layout.after(header if header.size == offset else CHAR.array(offset)) if hides else label
    if label.is_typed or not layout.size or (label != BYTES and not is_struct):
        return label
    if size == layout.size:
        return layout
    if divides and not layout.is_flexible:
        return layout.array(size // layout.size) if size else layout.many()
    return layout if is_struct and (size is None or size > layout.size) else label


def untyped(label: Layout, size: int | None, pointer: Scalar | None, is_text: bool) -> Layout:
    """How to show a block that is not typed, going by its contents. `pointer` is the type of one that it holds."""
    if pointer and size and size % pointer.size == 0:
        return Layout("void *", pointer.size, (Field("[0]", 0, pointer),)).array(size // pointer.size)
    return STRING if is_text else label if label.size == 1 == size else BYTES


class Layouts:
    """The layouts of one program, by name. Array layouts are derived on demand."""

    def __init__(self, layouts: Iterable[Layout] = ()) -> None:
        self.named = {layout.name: layout for layout in layouts}

    def add(self, layout: Layout) -> Layout:
        return self.named.setdefault(layout.name, layout)

    def argv(self, pointer: Scalar) -> Layout:
        return self.add(Layout("char *", pointer.size, (Field("[0]", 0, pointer, CHAR.name),))).many().read()

    def get(self, name: str | None) -> Layout | None:
        if name is None or name in self.named:
            return self.named.get(name or "")
        if name == STREAM.name:
            return STREAM
        if name == CHAR.name:
            return CHAR
        if name.startswith((LENT, READ)):
            plain = self.get(name.split(" ", 1)[1])
            return plain and plain.like(Layout(name, 0))
        if name.endswith("[]"):
            item = self.get(name.removesuffix("[]"))
            return item.many() if item and item.size else None
        if "+" in name:
            header, data = map(self.get, name.split("+", 1))
            return header and data and data.after(header)
        match = re.fullmatch(r"(.*)\[(\d+)\]", name)
        item = self.get(match[1]) if match else None
        if match:
            return item and self.add(item.array(int(match[2])))
        return next(
            (found for outer in self.named.values() for found in _items(outer) if found.name == name), None
        )


def _items(layout: Layout) -> Iterator[Layout]:
    """The types of the items of its arrays, which no variable need have."""
    for array in layout.arrays:
        yield array.item
        yield from _items(array.item)
