"""How values lie in memory. Shared by the C front end, the heaps and the formulas."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

MAX_POINTER_ITEMS = 64
"""Arrays that hold pointers get a field per element up to this length."""
MAX_DATA_ITEMS = 8
"""Arrays of plain data get a field per element up to this length; arrays of bytes never do."""
LENT = "lent "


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

    @cached_property
    def pointers(self) -> tuple[Field, ...]:
        return tuple(f for f in self.fields if f.scalar.pointer)

    @cached_property
    def by_name(self) -> dict[str, Field]:
        return {f.name: f for f in self.fields}

    @cached_property
    def by_offset(self) -> dict[int, Field]:
        return {f.offset: f for f in self.fields}

    @cached_property
    def is_typed(self) -> bool:
        """Whether it says what a block holds. A `char` buffer may hold anything."""
        return self not in (BYTES, STRING) and not self.name.partition("[")[0].endswith("char")

    @property
    def is_scalar(self) -> bool:
        return [f.name for f in self.fields] == ["[0]"] and not self.name.endswith("]")

    @property
    def is_lent(self) -> bool:
        return self.name.startswith(LENT)

    def lent(self) -> Layout:
        """The same, as memory that a caller lends: a variable, a heap block or a part of either."""
        return self if self.is_lent else Layout(LENT + self.name, self.size, self.fields, self.members)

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
        return Layout(f"{self.name}[{count}]", self.size * count, fields)

    def filling(self, size: int) -> Layout | None:
        """The layout of a block of `size` bytes that holds these and nothing else."""
        if size == self.size:
            return self
        return self.array(size // self.size) if self.size and size and size % self.size == 0 else None


BYTES = Layout("bytes", 0)
"""A block with no known type. Its size is given beside it."""
STRING = Layout("string", 0)
"""A block of bytes that holds a terminating zero."""
STREAM = Layout("FILE", -1)
"""An open stream. No other block has its size, and no access fits into it."""


def untyped(label: Layout, size: int | None, pointer: Scalar | None, is_text: bool) -> Layout:
    """How to show a block that is not typed, going by its contents. `pointer` is the type of one that it holds."""
    if pointer and size and size % pointer.size == 0:
        return Layout("void *", pointer.size, (Field("[0]", 0, pointer),)).array(size // pointer.size)
    return STRING if is_text else label if label.size == 1 else BYTES


class Layouts:
    """The layouts of one program, by name. Array layouts are derived on demand."""

    def __init__(self, layouts: Iterable[Layout] = ()) -> None:
        self.named = {layout.name: layout for layout in layouts}

    def add(self, layout: Layout) -> Layout:
        return self.named.setdefault(layout.name, layout)

    def get(self, name: str | None) -> Layout | None:
        if name is None or name in self.named:
            return self.named.get(name or "")
        if name == STREAM.name:
            return STREAM
        if name.startswith(LENT):
            plain = self.get(name.removeprefix(LENT))
            return plain and plain.lent()
        match = re.fullmatch(r"(.*)\[(\d+)\]", name)
        item = self.get(match[1]) if match else None
        return self.add(item.array(int(match[2]))) if match and item else None
