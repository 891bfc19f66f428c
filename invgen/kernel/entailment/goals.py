"""What is left to show while one case of a formula is subtracted from a symbolic heap."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from invgen.kernel.certificate import Rule, at
from invgen.kernel.symbolic.pieces import Home, Slice
from invgen.kernel.symbolic.state import State
from invgen.logic.formula import Cell, Content, Instance, Ref, Segment, Shape
from invgen.logic.terms import NULL, Fact, Term, differ
from invgen.logic.unfold import Opened


class Loan(NamedTuple):
    """The bytes of a block that a call borrows, with the address at which the formula has them."""

    address: Term
    home: Home
    is_read: bool = False


class Taken(NamedTuple):
    """A slice that owns something."""

    block: str
    slice: Slice


class Held(NamedTuple):
    """An instance, by its index."""

    number: int


Resource = str | int | Held | Loan | Taken
"""A block goes by its symbol, and a segment by its index."""


class Partial(NamedTuple):
    """A segment of the goal, matched as far as `at`."""

    segment: Segment
    at: Term
    before: Term | None
    """What the back link at `at` has to hold."""
    passed: tuple[Term | int, ...] = ()
    """The cells (by the pointer to each) and the heap's segments (by index) that it has taken."""


class Along(NamedTuple):
    """Contents of the goal, matched as far as the offset `at`."""

    part: Content
    home: Home | None = None
    at: Term | None = None
    passed: tuple[Slice, ...] = ()


Wanted = Cell | Segment | Partial | Instance


class Applied(NamedTuple):
    rule: Rule
    part: Cell | Partial | Instance | Along
    opened: Opened | None = None
    """For `FoldSegment`."""


class Goal(Struct, frozen=True):
    atoms: tuple[Wanted, ...]
    facts: tuple[Fact, ...]
    values: Mapping[str, Term]
    """The witnesses chosen so far. A symbol that needs one starts with `!`."""
    used: frozenset[Resource]
    contents: tuple[Along, ...] = ()
    derivation: tuple[Applied, ...] = ()
    read: frozenset[Resource] = frozenset()
    """The segments and slices among those used that a callee only reads."""
    refs: tuple[Ref, ...] = ()

    @property
    def loans(self) -> list[Loan]:
        return sorted(item for item in self.used if isinstance(item, Loan))

    def take_from(self, state: State) -> None:
        """Leave the frame: the heap without the blocks, segments and slices that are used and not only read."""
        taken = self.used - self.read
        if state.referred:  # Whoever gets a cell may free it.
            parts: list[Instance | Segment | Shape] = [
                *(state.instances[item.number] for item in taken if isinstance(item, Held)),
                *(state.segments[item] for item in taken if isinstance(item, int)),
                *(item.slice.shape for item in taken if isinstance(item, Taken)),
            ]
            state.forget_refs([layout for part in parts for layout in part.layouts])
        state.instances = [part for index, part in enumerate(state.instances) if Held(index) not in taken]
        state.segments = [segment for index, segment in enumerate(state.segments) if index not in taken]
        for sym, piece in (item for item in taken if isinstance(item, Taken)):
            pieces = list(state.blocks[sym].pieces)
            pieces.remove(piece)
            state.blocks[sym] = state.blocks[sym]._replace(pieces=tuple(pieces))
        for sym in sorted(item for item in taken if isinstance(item, str)):
            state.facts[differ(Term(sym, state.release(sym).start), NULL)] = None

    def value(self, term: Term) -> Term | None:
        term = term.substitute(self.values)
        return None if term.sym[:1] == "!" else term

    def needing(self, *facts: Fact) -> Goal:
        return replace(self, facts=self.facts + facts)

    def without_atom(self, index: int) -> tuple[Goal, Cell | Partial | Instance]:
        """The rest, and the atom as its rules take it."""
        atom, rest = at(self.atoms, index), replace(self, atoms=self.atoms[:index] + self.atoms[index + 1 :])
        if isinstance(atom, Segment):
            return rest, Partial(atom, atom.start.substitute(self.values), atom.prev)
        if isinstance(atom, Partial):
            return rest, Partial(atom.segment, atom.at.substitute(self.values), atom.before, atom.passed)
        return rest, atom.substitute(self.values) if isinstance(atom, Instance) else atom

    def without_content(self, index: int) -> tuple[Goal, Along]:
        along = at(self.contents, index)
        rest = replace(self, contents=self.contents[:index] + self.contents[index + 1 :])
        return rest, along._replace(part=along.part.substitute(self.values))
