"""Gives a block an address, once the program turns a pointer to it into a number."""

from __future__ import annotations

import bisect
from typing import TYPE_CHECKING

from invgen.layout import DataModel

if TYPE_CHECKING:
    from invgen.run.memory import Block

_PAGE = 0x1000


class Exhausted(Exception):
    """The run needs more memory or stack than it may have."""


class Oversized(Exhausted):
    """An allocation that may not fail asks for more than a run can have."""


class Addresses:
    def __init__(self, model: DataModel) -> None:
        self.blocks: list[Block] = []
        """Those that have one."""
        self._starts: list[int] = []
        self._known: dict[Block, int] = {}
        self._gap = 1 << 41 if model.pointer.size == 8 else 16 * _PAGE
        self._next, self._end = 2 * self._gap if model.pointer.size == 8 else 0x5A5A_0000, model.pointer.high

    def pack(self) -> None:
        """Blocks lie close together, as they do in a real process. Before any has an address."""
        self._gap = 16 * _PAGE

    def leads_elsewhere(self, block: Block, offset: int) -> bool:
        """Whether the offset is the distance to a byte of another block."""
        found = self.near(self._known[block] + offset) if block in self._known else None
        return found is not None and found[0] is not block and 0 <= found[1] < found[0].size

    def of(self, block: Block) -> int:
        """Aligned as `malloc` aligns, and still distinct when cut to 32 bits."""
        if block not in self._known:
            self._next += -self._next % block.align
            start = self._next + 16 * (block.kind == "heap" and block.align <= 16)
            self._next += 2 * self._gap + (block.size // _PAGE + 1) * _PAGE
            if self._next > self._end:
                raise Exhausted
            self.blocks.append(block)
            self._starts.append(start)
            self._known[block] = start
        return self._known[block]

    def near(self, number: int) -> tuple[Block, int] | None:
        """The block that this address lies in or beside, and the offset."""
        index = bisect.bisect(self._starts, number + self._gap) - 1
        if index < 0 or number - self._starts[index] >= self.blocks[index].size + self._gap:
            return None
        return self.blocks[index], number - self._starts[index]
