"""Checked memory. A value is an integer, or a pointer: a block and an offset."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from invgen.causes import NULL_RANGE, UNSUPPORTED, Cause
from invgen.errors import Span
from invgen.layout import BYTE, SIZE, STREAM, DataModel, Layout, Scalar
from invgen.results import BugKind, Flaw
from invgen.run.addresses import Addresses, Exhausted

Value = Any
"""`int | tuple[Block, int]`, left unchecked so that the inner loop needs no casts."""
Cell = tuple[Scalar, Value]
"""A value of None marks bytes as uninitialised."""
Kind = Literal["heap", "local", "global", "function", "uninitialised", "opaque"]

BORROWED = "$string"
"""The name of a string that comes from outside. It may be writable, but the checker does not take it to be."""
MAX_BLOCK_BYTES = 1 << 40
MAX_BULK_CELLS = 1 << 20
"""What `Copy`, `Fill` and the string operations may touch in one run."""


class Fault(Exception):
    """The program has a bug."""

    def __init__(
        self, kind: BugKind, message: str, block: Block | None = None, flaw: Flaw | None = None
    ) -> None:
        self.kind, self.message, self.block, self.flaw = kind, message, block, flaw


class Stuck(Exception):
    """The program does something that is not modelled."""

    def __init__(self, reason: str, cause: Cause = UNSUPPORTED) -> None:
        self.reason, self.cause = reason, cause


_UNDESCRIBED = Cause("undescribed-memory")


class Bounds:
    """An array inside a block, which the pointers that come from it may not leave."""

    __slots__ = ("start", "stop", "holds")

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop, self.holds = start, stop, True


class Bounded(int):
    """The offset of such a pointer. It is equal to the plain number."""

    bounds: Bounds

    def __new__(cls, offset: int, bounds: Bounds) -> Bounded:
        made = super().__new__(cls, offset)
        made.bounds = bounds
        return made

    def __add__(self, amount: int) -> Bounded:
        return Bounded(int(self) + amount, self.bounds)


class Block:
    __slots__ = (
        *("kind", "size", "name", "cells", "fill", "alive", "constant", "foreign", "remains", "layout"),
        *("text", "born", "died", "serial", "align", "stack"),
    )

    def __init__(self, kind: Kind, size: int = 0, name: str = "", born: Span | None = None) -> None:
        self.kind, self.size, self.name, self.born = kind, size, name, born
        self.cells: dict[int, Cell] = {}
        self.fill: int | None = None
        """The byte wherever there is no cell; None if uninitialised."""
        self.alive = kind in ("heap", "local", "global")
        self.serial = 0
        """For a heap block, its place among those of the run."""
        self.align = 1
        self.stack = False
        """It is made like a heap block, but by `alloca` or for a variable-length array."""
        self.constant = False
        self.foreign = False
        """Someone else initialised it, so a pointer that was never written is unknown, not invalid."""
        self.text = False
        """A string operation wrote or found a terminator in it."""
        self.layout: Layout | None = None
        self.died: Span | None = None
        self.remains: dict[int, Cell] = self.cells
        """The cells, kept after the block's end."""

    @property
    def is_literal(self) -> bool:
        return self.name.startswith("$str")

    def end(self, span: Span) -> None:
        self.alive, self.died, self.cells = False, span, {}

    @property
    def is_stream(self) -> bool:
        return self.size == STREAM.size

    def __str__(self) -> str:
        if self.stack:
            return (
                f"the local `{self.name}`" if self.name else f"a block from `alloca` ({_amount(self.size)})"
            )
        if self.is_stream:
            return "a stream"
        if self.kind == "heap":
            what = f"`{self.layout.name}`, " if self.layout and not self.layout.is_bytes else ""
            return f"a heap block ({what}{self.size} byte{'s' * (self.size != 1)})"
        if self.name == BORROWED:
            return "a string that the program was given"
        if self.name.startswith("$"):
            return "a string literal" if self.is_literal else "an unnamed object"
        return f"the {self.kind} `{self.name}`"


class Memory:
    def __init__(self, model: DataModel, garbage: Callable[[Scalar], int]) -> None:
        self.model = model
        self.heap: dict[Block, None] = {}
        """The live heap blocks, oldest first."""
        self.bulk = 0
        self.guessed: Block | None = None
        """A global that another file defines, and whose value was made up."""
        self.addresses = Addresses(model)
        self.is_device: Callable[[int], bool] = lambda address: False
        self._serials = itertools.count()
        self._garbage = garbage

    def allocate(self, size: int, span: Span | None) -> Block:
        block = Block("heap", size, "", span)
        self.heap[block] = None
        block.serial = next(self._serials)
        return block

    def heap_block(self, pointer: Value) -> Block:
        """The block that `pointer` may free."""
        if type(pointer) is int:
            raise Fault(
                "free", f"free of the invalid address {self.model.size.wrap(pointer):#x}", flaw="address"
            )
        block: Block = pointer[0]
        self._refuse_crossing(*pointer)
        if block.kind == "opaque":
            raise Stuck("a pointer to memory that the precondition does not describe is freed", _UNDESCRIBED)
        if block.kind == "uninitialised":
            raise Fault("free", "free of an uninitialised pointer", flaw="uninitialised")
        if block.kind != "heap" or block.stack:
            raise Fault("free", f"free of {block}, which is not on the heap", block)
        if block.is_stream:
            raise Fault("free", "free of a stream, which only `fclose` may end", block)
        if not block.alive:
            raise Fault("free", f"double free of {block}", block, "dead")
        if pointer[1]:
            raise Fault("free", f"free of a pointer at offset {pointer[1]} of {block}", block, "interior")
        if type(pointer[1]) is Bounded:
            pointer[1].bounds.holds = False  # It stands for the whole block.
        return block

    def end_on_stack(self, pointer: Value, span: Span) -> None:
        if pointer != 0:
            pointer[0].end(span)
            del self.heap[pointer[0]]

    def free(self, pointer: Value, span: Span, is_checked: bool = False) -> None:
        if pointer != 0:
            block = pointer[0] if is_checked else self.heap_block(pointer)
            block.end(span)
            del self.heap[block]

    def check(self, pointer: Value, size: int, verb: str) -> tuple[Block, int]:
        if type(pointer) is int:
            if abs(pointer) < 4096:
                raise Fault("deref", f"{verb} through a NULL pointer", flaw="null")
            address = self.model.size.wrap(pointer)
            if self.is_device(address):
                what = "an access at a fixed address"
                raise Stuck(f"{what} ({address:#x}) is not modelled", Cause("unsupported", what))
            raise Fault("deref", f"{verb} through the invalid address {address:#x}", flaw="address")
        block, offset = pointer
        if not block.alive:
            self._refuse_crossing(block, offset)
            if block.kind in ("opaque", "function"):
                raise Stuck(f"a {verb} of memory whose extent is not known", _UNDESCRIBED)
            if block.kind == "uninitialised":
                raise Fault("deref", f"{verb} through an uninitialised pointer", flaw="uninitialised")
            when = "it was freed" if block.kind == "heap" and not block.stack else "its scope ended"
            raise Fault("deref", f"{verb} of {block} after {when}", block, "dead")
        if offset < 0 or offset + size > block.size:
            self._refuse_crossing(block, offset)
            if block.is_stream:
                raise Stuck("access to the inside of a stream is not modelled")
            where = f"offset {offset:d}, outside {block}"
            raise Fault("deref", f"{verb} of {_amount(size)} at {where}", block, "outside")
        if type(offset) is Bounded:
            array, offset = offset.bounds, int(offset)
            if array.holds and not array.start <= offset <= array.stop - size:
                where = (
                    f"offset {offset - array.start}, outside an array of {_amount(array.stop - array.start)}"
                )
                raise Fault("deref", f"{verb} of {_amount(size)} at {where} in {block}", block, "subscript")
        if block.constant and verb == "write":
            if block.name == BORROWED:
                raise Stuck(
                    f"a write to {block} is not modelled",
                    Cause("unsupported", "a write to a borrowed string"),
                )
            raise Fault("deref", f"write to {block}, which is read-only", block)
        return block, offset

    def _refuse_crossing(self, block: Block, offset: int) -> None:
        if offset and self.addresses.leads_elsewhere(block, int(offset)):
            what = "a pointer that is moved by the distance to another block"
            raise Stuck(f"{what} is not modelled", Cause("unsupported", what))

    def check_nothing(self, *pointers: Value) -> None:
        """A library function that touches no byte may still be assumed not to get NULL."""
        if 0 in pointers:
            raise Stuck("NULL with a size of 0, which C leaves undefined, is not modelled", NULL_RANGE)

    def check_apart(
        self, first: Value, first_size: int, second: Value, second_size: int, or_same: bool
    ) -> None:
        shared = first_size and second_size and first[0] is second[0] and not (or_same and first == second)
        if shared and -second_size < second[1] - first[1] < first_size:
            raise Fault("deref", f"copy between overlapping bytes of {first[0]}", first[0])

    def to_number(self, value: Value) -> int:
        return value if type(value) is int else self.addresses.of(value[0]) + int(value[1])

    def to_pointer(self, number: int) -> Value:
        return self.addresses.near(number) or number

    def reinterpret(self, value: Value, scalar: Scalar) -> Value:
        if scalar.pointer:
            return self.to_pointer(scalar.wrap(value)) if type(value) is int else value
        return scalar.wrap(self.to_number(value))

    def load(self, pointer: Value, scalar: Scalar) -> Value:
        block, offset = self.check(pointer, scalar.size, "read")
        cell = block.cells.get(offset)
        if cell and cell[0].size == scalar.size and cell[1] is not None:
            return self.reinterpret(cell[1], scalar)
        data = read_bytes(block, offset, scalar.size, self.to_number)
        if None not in data:
            return self.reinterpret(number_of(data), scalar)
        if block.foreign and block.kind == "global":
            self.guessed = block
        if scalar.pointer:
            value: Value = Block("opaque" if block.foreign else "uninitialised"), 0
        else:
            drawn = (self._garbage(scalar) % 2**64).to_bytes(8, "little")
            value = scalar.wrap(number_of([b if a is None else a for a, b in zip(data, drawn, strict=False)]))
        if not scalar.pointer or set(data) == {None}:
            self.put(block, offset, (scalar, value))
        return value

    def store(self, pointer: Value, scalar: Scalar, value: Value) -> None:
        self.put(*self.check(pointer, scalar.size, "write"), (scalar, value))

    def put(self, block: Block, offset: int, cell: Cell) -> None:
        old = block.cells.get(offset)
        if block.cells and not (old and old[0].size == cell[0].size):
            self._clear(block, offset, cell[0].size)
        block.cells[offset] = cell

    def _clear(self, block: Block, offset: int, size: int) -> None:
        """Removes the cells in a range. The part of a cell that lies outside it stays, as bytes."""
        for start, cell in _overlapping(block, offset, size):
            del block.cells[start]
            if start < offset or start + cell[0].size > offset + size:
                for place, byte in enumerate(_bytes_of(cell, self.to_number), start):
                    if not offset <= place < offset + size:
                        block.cells[place] = BYTE, byte

    def charge(self, cells: int) -> None:
        self.bulk += cells
        if self.bulk > MAX_BULK_CELLS:
            raise Exhausted

    def _reset(self, block: Block, offset: int, size: int, byte: int | None) -> None:
        """Makes every byte of a range `byte`."""
        self.charge(min(size, len(block.cells)))
        self._clear(block, offset, size)
        if size == block.size:
            block.fill = byte
        elif byte != block.fill:
            self.charge(size // 8)
            words = range(offset, offset + size - 7, 8)
            word = None if byte is None else number_of([byte] * 8)
            block.cells.update(dict.fromkeys(words, (SIZE, word)))
            block.cells.update(dict.fromkeys(range(offset + 8 * len(words), offset + size), (BYTE, byte)))

    def fill(self, target: Value, byte: int, size: int) -> None:
        if not size:
            self.check_nothing(target)
            return
        block, offset = self.check(target, size, "write")
        self._reset(block, offset, size, byte)
        block.text |= byte == 0 and size == 1

    def write(self, target: Value, data: bytes) -> None:
        if data:
            block, offset = self.check(target, len(data), "write")
            self.charge(len(data))
            self._clear(block, offset, len(data))
            block.cells.update((at, (BYTE, byte)) for at, byte in enumerate(data, offset))

    def copy(self, target: Value, source: Value, size: int) -> None:
        if not size:
            self.check_nothing(target, source)
            return
        old, start = self.check(source, size, "read")
        new, offset = self.check(target, size, "write")
        if old.foreign and old.kind == "heap" and (not old.layout or old.layout.is_bytes):
            self.read(source, size)  # unknown bytes must be the same in both copies
        moved: list[tuple[int, Cell]] = []
        for place, cell in _overlapping(old, start, size):
            if start <= place and place + cell[0].size <= start + size:
                moved.append((place, cell))
            else:
                pieces = enumerate(_bytes_of(cell, self.to_number), place)
                moved += [(at, (BYTE, byte)) for at, byte in pieces if start <= at < start + size]
        self.charge(len(moved))
        self._reset(new, offset, size, old.fill)
        for place, cell in moved:
            self.put(new, place - start + offset, cell)
        new.foreign |= old.foreign
        new.text |= old.text and read_bytes(new, offset + size - 1, 1, self.to_number) == [0]

    def permute(self, start: Value, count: int, size: int, order: list[int]) -> None:
        if not count * size:
            self.check_nothing(start)
            return
        block, offset = self.check(start, count * size, "write")
        if order:
            spare = Block("local", count * size)
            self.copy((spare, 0), start, count * size)
            for place, item in enumerate(order):
                self.copy((block, offset + place * size), (spare, item * size), size)

    def read(self, pointer: Value, size: int) -> bytes:
        if not size:
            self.check_nothing(pointer)
            return b""
        block, offset = self.check(pointer, size, "read")
        self.charge(size)
        return bytes(self.load((block, offset + index), BYTE) for index in range(size))

    def string(self, pointer: Value, limit: int | None = None) -> bytes:
        return bytes(itertools.takewhile(bool, self.characters(pointer, limit)))

    def wide_string(self, unit: int, pointer: Value, limit: int | None = None) -> bytes:
        """One byte for each character. All that lie outside ASCII look alike."""
        if limit == 0:
            self.check_nothing(pointer)
        text, scalar = bytearray(), Scalar(unit, False)
        while len(text) != limit and (character := self.load(plus(pointer, unit * len(text)), scalar)):
            self.charge(1)
            text.append(min(character, 128))
        return bytes(text)

    def text(self, unit: int, pointer: Value, limit: int | None = None) -> bytes:
        return self.string(pointer, limit) if unit == 1 else self.wide_string(unit, pointer, limit)

    def prefixes(self, first: Value, second: Value, limit: int, folded: bool) -> tuple[bytes, bytes]:
        """The first characters in which two strings differ, as `strncmp` reads them."""
        for pair in zip(self.characters(first, limit), self.characters(second, limit), strict=False):
            a, b = (bytes([byte]).lower() if folded else bytes([byte]) for byte in pair)
            if a != b or not pair[0]:
                return a, b
        self.check_nothing(second)
        return b"", b""

    def characters(self, pointer: Value, limit: int | None) -> Iterator[int]:
        """Each byte is read, and checked, only when it is asked for."""
        if limit == 0:
            self.check_nothing(pointer)
        for index in itertools.count() if limit is None else range(limit):
            block = pointer[0] if index else self.check(pointer, 1, "read")[0]
            byte = self.load((block, pointer[1] + index), BYTE)
            self.charge(1)
            block.text |= not byte
            yield byte

    def lost(self, roots: Iterable[Value], through_freed: bool, over: bool) -> list[Block]:
        """The live heap blocks that no chain of pointers from the roots reaches.

        Until the program is `over`, it may rebuild any exposed address from numbers, however disguised.
        Then only a number that is the address counts.
        """
        work = [value[0] for value in roots if type(value) is tuple] + ([] if over else self.addresses.blocks)
        seen = set(work)
        while work:
            block = work.pop()
            for at, (scalar, value) in (block.remains if through_freed else block.cells).items():
                if over and type(value) is int and self.addresses.blocks:
                    if (
                        scalar.size < self.model.pointer.size
                    ):  # It may start an address that was copied in pieces.
                        data = read_bytes(
                            block, at, self.model.pointer.size, lambda v: v if type(v) is int else None
                        )
                        value = value if None in data else number_of(data)
                    value = self.to_pointer(value)
                if type(value) is tuple and value[0] not in seen:
                    seen.add(value[0])
                    work.append(value[0])
        return [block for block in self.heap if block not in seen]


def plus(pointer: Value, amount: int) -> Value:
    return pointer + amount if type(pointer) is int else (pointer[0], pointer[1] + amount)


def _amount(size: int) -> str:
    return f"{size} byte{'s' * (size != 1)}"


def number_of(data: list[Any]) -> int:
    return int.from_bytes(bytes(data), "little")


def _overlapping(block: Block, offset: int, size: int) -> list[tuple[int, Cell]]:
    cells, end = block.cells, offset + size
    if len(cells) < size + 7:
        return [(at, cell) for at, cell in cells.items() if at < end and at + cell[0].size > offset]
    starts = range(offset - SIZE.size + 1, end)
    return [(at, cells[at]) for at in starts if at in cells and at + cells[at][0].size > offset]


def _bytes_of(cell: Cell, to_number: Callable[[Value], int | None]) -> Iterator[int | None]:
    number = None if cell[1] is None else to_number(cell[1])
    return (None if number is None else number >> 8 * index & 255 for index in range(cell[0].size))


def read_bytes(
    block: Block, offset: int, size: int, to_number: Callable[[Value], int | None]
) -> list[int | None]:
    """None for each byte that is uninitialised, or that `to_number` does not reveal."""
    data = [block.fill] * size
    for start, cell in _overlapping(block, offset, size):
        for place, byte in enumerate(_bytes_of(cell, to_number), start - offset):
            if 0 <= place < size:
                data[place] = byte
    return data
