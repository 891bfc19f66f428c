"""What code does with the values that it is given.

Nothing here is trusted: it only steers the guess of a precondition.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple

from invgen import ir
from invgen.errors import Span

MAX_STEPS = 4
Member = tuple[str, str]
"""A field: the name of its layout, or `&name` for a global scalar, and its own name."""


class Path(NamedTuple):
    """A parameter (`%x`), a global's address (`&g`) or a new block, then the offsets that are read."""

    root: str
    steps: tuple[int, ...] = ()

    def then(self, offset: int) -> Path:
        return Path(self.root, (*self.steps, offset))

    def leads_to(self, other: Path) -> bool:
        return self != other and self.root == other.root and other.steps[: len(self.steps)] == self.steps

    @property
    def is_new(self) -> bool:
        return self.root.startswith("new ")


class Value(NamedTuple):
    path: Path
    offset: int = 0
    target: str = ""
    """The layout that it points to."""
    member: Member = ("", "")
    """The field that it was read from."""

    @property
    def source(self) -> Member:
        return source(self.path, self.member)


def source(path: Path | None, member: Member) -> Member:
    """The field that holds a value, or with no owner, the parameter."""
    return ("", path.root) if path and not path.steps and path.root[0] == "%" else member


ZERO, CONSTANT, COMPUTED = (Value(Path(name)) for name in ("zero", "constant", "computed"))
Values = frozenset[Value]


class Use(Flag):
    NONE = 0
    READ = auto()
    """It is loaded, on some path, before it is overwritten."""
    WRITTEN = auto()
    """It is overwritten through a pointer that can point nowhere else."""
    FOLLOWED = auto()
    FREED = auto()
    TESTED = auto()
    """It is compared with NULL or 0."""
    GUARDED = auto()
    """The entry function itself tests this very value."""
    KEPT = auto()
    """It is stored or returned."""
    WALKED = auto()
    """A loop or a recursion starts at it and follows links."""
    WATCHED = auto()
    """A cursor that starts at it is compared with NULL."""
    DIRECT = auto()
    """It is loaded through a pointer that can point nowhere else."""
    INDEXED = auto()
    STRIDED = auto()
    """It is indexed in steps of what it points to, and not only into an array inside that."""
    TEXT = auto()
    CALLED = auto()
    COMPARED = auto()
    """It is compared with something other than NULL or 0."""


class Store(NamedTuple):
    function: str
    place: Value
    """What a load from there would give."""
    values: Values
    exact: bool
    step: int | None
    """What it adds to the number that was there, or 0 if that is not constant."""
    loop: bool
    """It makes a cell point to itself."""
    through: frozenset[Member]
    """The fields that its address was read from."""

    @property
    def holder(self) -> Path:
        """The pointer that is written through."""
        return Path(self.place.path.root, self.place.path.steps[:-1])


class Callback(NamedTuple):
    """A call through a pointer."""

    callee: Value
    type: ir.CallType
    arguments: tuple[Values, ...]
    result: Values
    """What it gives, if that is a new block."""


@dataclass
class Usage:
    paths: dict[Path, Use] = field(default_factory=lambda: defaultdict(lambda: Use.NONE))
    members: dict[Member, Use] = field(default_factory=lambda: defaultdict(lambda: Use.NONE))
    types: dict[str, Use] = field(default_factory=lambda: defaultdict(lambda: Use.NONE))
    stores: set[Store] = field(default_factory=set)
    comparisons: set[tuple[Values, Values]] = field(default_factory=set)
    spans: set[tuple[Values, Values]] = field(default_factory=set)
    """The pointers that are ordered or subtracted, and so lie in one block."""
    accesses: dict[Span | None, set[Value]] = field(default_factory=lambda: defaultdict(set))
    """The pointers that each line reads or writes through."""
    indices: dict[Span | None, set[tuple[Value, int]]] = field(default_factory=lambda: defaultdict(set))
    """The numbers with which each line indexes an array of a fixed length, each with that length."""
    lengths: dict[Member, set[Value]] = field(default_factory=lambda: defaultdict(set))
    """By the source of a pointer, the numbers that say how many of its bytes are copied, filled or compared."""
    moves: dict[Member, set[tuple[str, bool]]] = field(default_factory=lambda: defaultdict(set))
    """The functions that go along each link, each with whether by recursion and not by a loop."""
    reads: dict[Member, set[tuple[str, int]]] = field(default_factory=lambda: defaultdict(set))
    """The instructions that load each field."""
    callbacks: set[Callback] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    """The globals that are written to, or that a pointer is made to."""
    called: set[str] = field(default_factory=set)
    """The functions that another one calls, other than `main`."""
    casts: set[tuple[Value, str]] = field(default_factory=set)
    """Pointers that are converted to a pointer to another type, with the offset that they then have."""

    def mark(self, values: Iterable[Value], use: Use) -> None:
        for value in values:
            self.paths[value.path] |= use
            self.members[value.member] |= use
            self.types[value.target] |= Use.NONE if value.path.is_new else use
