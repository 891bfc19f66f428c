"""The blocks of a symbolic heap."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from invgen.kernel.symbolic.pieces import Loose, Piece, Slice
from invgen.layout import Array, Layout, Scalar
from invgen.logic.terms import Term

FIRST_ADDRESS = 4096
"""No block lies below this, so a small offset from NULL points into none."""
RAW, TYPED = "", "*"
"""How a slot was written: in a way that any type may read, or as some type with its scalar."""


class Kind(Enum):
    HEAP = "heap"
    VARIABLE = "variable"
    LENT = "lent"
    """A caller's memory, which may be part of a larger block: it cannot be freed."""
    CONSTANT = "constant"
    FUNCTION = "function"


class Slot(NamedTuple):
    scalar: Scalar
    value: Term
    alias: str = TYPED
    """`RAW`, `TYPED`, or the name of the type that it was written as."""


class Block(NamedTuple):
    start: int
    """The block's address is its symbol plus this."""
    size: Term
    kind: Kind
    layout: Layout
    """It names the block and guides what is remembered. Its fields lie inside the block, as slots and pieces do."""
    slots: dict[int, Slot]
    """Known contents, by offset from the start. They never overlap, and the dict is never changed."""
    zero: bool = False
    """The bytes outside the slots are zero."""
    pieces: tuple[Piece, ...] = ()
    protected: bool = False
    """A `const` local that has its value, or memory that a caller lends only to be read."""

    @property
    def is_writable(self) -> bool:
        return self.kind not in (Kind.CONSTANT, Kind.FUNCTION) and not self.protected

    @property
    def slices(self) -> list[Slice]:
        return [piece for piece in self.pieces if isinstance(piece, Slice)]

    @property
    def described(self) -> tuple[Array, ...]:
        """The arrays of which a piece may say more than the slots do."""
        return self.layout.arrays if self.pieces else ()

    def values(self) -> list[Term]:
        loose = [piece.value for piece in self.pieces if isinstance(piece, Loose)] if self.pieces else []
        return [slot.value for slot in self.slots.values()] + loose

    def changed(self, change: Callable[[Term], Term]) -> Block:
        """With the value of each slot replaced."""
        return self._replace(
            slots={at: Slot(s, change(value), alias) for at, (s, value, alias) in self.slots.items()}
        )

    @property
    def extent(self) -> int:
        """How many addresses surely belong to it and to no other block."""
        return 1 if self.size.sym else max(self.size.off, 1)
