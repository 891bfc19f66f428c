"""The blocks of a large snapshot in flat arrays: about 12 bytes for a field, where a `Block` takes ten times that."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, cast

from invgen.heap.snapshot import Block, Snapshot
from invgen.layout import Layout
from invgen.logic.terms import Term

_ABSENT = -1


class _Kind(NamedTuple):
    layout: Layout
    size: int
    positions: dict[int, int]
    """Of each field among the block's values, by offset."""


class Packer:
    """Takes blocks one at a time. Their symbols are replaced by numbers, and forgotten at the end."""

    def __init__(self) -> None:
        self._packed = _Packed()
        self._numbers = {"": 0}
        self._kinds: dict[tuple[str, int], int] = {}

    def __contains__(self, sym: str) -> bool:
        return self._packed.starts[self._numbers.get(sym, 0)] != _ABSENT

    def __setitem__(self, sym: str, block: Block) -> None:
        packed, number = self._packed, self._number(sym)
        kind = self._kinds.setdefault((block.layout.name, block.size), len(packed.kinds))
        if kind == len(packed.kinds):
            packed.kinds.append(_Kind(block.layout, block.size, {at: n for n, at in enumerate(block.fields)}))
        packed.starts[number], packed.kind_of[number] = len(packed.symbols), kind
        packed.count += 1
        for target, offset in block.fields.values():
            packed.symbols.append(self._numbers.get(target) or self._number(target))
            try:
                packed.offsets.append(offset)
            except OverflowError:
                packed.wide[len(packed.offsets)] = offset
                packed.offsets.append(0)

    def _number(self, sym: str) -> int:
        if (number := self._numbers.get(sym)) is None:
            number = self._numbers[sym] = len(self._numbers)
            self._packed.starts.append(_ABSENT)
            self._packed.kind_of.append(0)
            if sym[0] == "&":
                self._packed.addresses[number] = sym
        return number

    def snapshot(self, values: Mapping[str, Term]) -> Snapshot:
        """A pointer to a block that was never given is junk."""
        named = {name: self._packed.term(self._number(sym), off) for name, (sym, off) in values.items()}
        return Snapshot(named, cast(dict[str, Block], self._packed))


class _Packed(Mapping[str, Block]):
    """The block with the number 7 has the symbol `@7`. It is made anew whenever it is looked up."""

    def __init__(self) -> None:
        self.starts, self.kind_of = array("q", [_ABSENT]), array("i", [0])
        """By number: where a block's values start, and its place in `kinds`."""
        self.symbols, self.offsets = array("i"), array("q")
        self.wide: dict[int, int] = {}
        """By position, the offsets that 64 signed bits do not hold."""
        self.addresses: dict[int, str] = {}
        self.kinds: list[_Kind] = []
        self.count = 0
        self._block = lru_cache(maxsize=8)(self._made)

    def term(self, number: int, offset: int) -> Term:
        if self.starts[number] != _ABSENT:
            return Term(f"@{number}", offset)
        return Term(self.addresses.get(number, f"?{number}") if number else "", offset)

    def _made(self, sym: str) -> Block | None:
        if sym[:1] != "@":
            return None
        number = int(sym[1:])
        layout, size, positions = self.kinds[self.kind_of[number]]
        return Block(layout, size, cast(dict[int, Term], _Fields(self, self.starts[number], positions)))

    def __getitem__(self, sym: str) -> Block:
        if (block := self._block(sym)) is None:
            raise KeyError(sym)
        return block

    def __iter__(self) -> Iterator[str]:
        return (f"@{number}" for number, start in enumerate(self.starts) if start != _ABSENT)

    def __len__(self) -> int:
        return self.count


class _Fields(Mapping[int, Term]):
    __slots__ = ("_packed", "_positions", "_start")

    def __init__(self, packed: _Packed, start: int, positions: dict[int, int]) -> None:
        self._packed, self._start, self._positions = packed, start, positions

    def __getitem__(self, offset: int) -> Term:
        packed, at = self._packed, self._start + self._positions[offset]
        return packed.term(packed.symbols[at], packed.offsets[at] or packed.wide.get(at, 0))

    def __iter__(self) -> Iterator[int]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)
