"""A proof as data: the formulas, and every choice that was made in showing them. None of it is believed.

Steps are listed in the order in which the kernel asks for them. After a `Split` come the steps of its first
case, then those of the next. An `atom` or a `content` is a position among those that the goal has left.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct

from invgen.ir.points import Point
from invgen.ir.taints import Seed
from invgen.kernel.symbolic.keys import Variable
from invgen.kernel.symbolic.pieces import Slice
from invgen.kernel.symbolic.questions import Question
from invgen.layout import Layout, Scalar
from invgen.logic.formula import Case, Contract, Formula, Instance, Segment, Shape
from invgen.logic.terms import Fact, Term

T = TypeVar("T")


class Rejected(Exception):
    """A step does not apply, or the steps do not add up to a proof."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise Rejected(what)


def at(items: Sequence[T], index: int) -> T:
    """Each item has one index, so that a resource cannot be taken twice."""
    require(0 <= index < len(items), "an index is out of range")
    return items[index]


# Steps that give a value a symbol


class Sum(Struct, frozen=True):
    parts: tuple[tuple[Term, int], ...]
    divisor: int = 1


class Product(Struct, frozen=True):
    left: Term
    right: Term


class Read(Struct, frozen=True):
    block: str
    offset: Term
    scalar: Scalar


class Length(Struct, frozen=True):
    """Of a list that has none among its terms."""

    segment: int
    is_kept: bool = False
    """The list has it from here on."""


class Last(Struct, frozen=True):
    """What a back link at the end of a whole tree would hold."""

    segment: int


Definition = Sum | Product | Read | Length | Last


# Rules that subtract a goal from a heap


class TakeCell(Struct, frozen=True):
    atom: int


class FoldSegment(Struct, frozen=True):
    atom: int
    link: int
    case: int


class JoinSegment(Struct, frozen=True):
    atom: int
    segment: int


class CloseSegment(Struct, frozen=True):
    atom: int


class FoldInstance(Struct, frozen=True):
    atom: int
    case: int
    way: int = 0


class UseSegment(Struct, frozen=True):
    atom: int
    segment: int
    hole: tuple[Term, ...] = ()


class UseInstance(Struct, frozen=True):
    atom: int
    instance: int
    hole: tuple[Term, ...] = ()


class Terminator(Struct, frozen=True):
    content: int


class PassSlice(Struct, frozen=True):
    content: int
    slice: Slice
    ends_inside: bool
    """The range ends before the slice does."""


class TakeItem(Struct, frozen=True):
    content: int
    case: int


class CloseRange(Struct, frozen=True):
    content: int


AtomRule = TakeCell | FoldSegment | JoinSegment | CloseSegment | FoldInstance | UseSegment | UseInstance
ContentRule = Terminator | PassSlice | TakeItem | CloseRange
Rule = AtomRule | ContentRule


# Steps that show something of a state, case by case


class Split(Struct, frozen=True):
    question: Question


class Clash(Struct, frozen=True):
    """Two segments share a cell, so this case does not occur."""


class Match(Struct, frozen=True):
    """The heap satisfies this case of the formula."""

    case: Case
    witnesses: tuple[tuple[str, Term], ...]
    rules: tuple[Rule, ...]


class Reach(Struct, frozen=True):
    """Every block is reachable."""


class Decline(Struct, frozen=True):
    """What was asked is not shown. The kernel goes on as if it were false."""


# Steps along a path


class Execute(Struct, frozen=True):
    """Straight code, up to where control forks, joins or leaves."""

    aside: bool = False
    """It ends in a call that only observes. The caller goes on at once, with any result."""


class Forget(Struct, frozen=True):
    registers: tuple[Variable, ...] = ()
    bytes: tuple[tuple[str, int, int], ...] = ()
    """Each with its block, offset and size."""
    facts: tuple[Fact, ...] = ()


class Collect(Struct, frozen=True):
    """Forget what is known only of symbols that nothing holds."""


class Abstract(Struct, frozen=True):
    """The one segment of the match's case takes the place of what it matches."""

    match: Match
    facts: tuple[Fact, ...] = ()
    """They hold before, and are noted."""


class Widen(Struct, frozen=True):
    """A register or a slot that holds NULL now starts a segment."""

    place: Variable | Read
    shape: Shape


class Join(Struct, frozen=True):
    """The state becomes a cut point for the paths that follow."""

    symbols: tuple[str, ...]


class Merge(Struct, frozen=True):
    """The state is that of an earlier `Join`, with these symbols for its own."""

    symbols: tuple[str, ...]


Weakening = Forget | Collect | Abstract | Widen
Step = Definition | Split | Clash | Match | Reach | Decline | Execute | Weakening | Join | Merge
Steps = tuple[Step, ...]


# Lemmas


class Inclusion(Struct, frozen=True):
    """Each cell or item of one shape is one of another, for all arguments that are like these."""

    have: Shape
    need: Shape
    given: tuple[Term, ...]
    wanted: tuple[Term, ...]
    blocks: tuple[tuple[str, int, int], ...]
    """The symbols that point into a block of the heap, with its start and extent."""
    ranges: tuple[tuple[str, tuple[float, float]], ...]
    order: tuple[Fact, ...]


class Implication(Struct, frozen=True):
    """For all values of the symbols: `facts * given |- wanted`, and each cell of a `watched` type keeps its type."""

    given: Instance | Segment
    wanted: Instance | Segment
    facts: tuple[Fact, ...]
    watched: frozenset[Layout]


class Induction(Struct, frozen=True):
    """The claim holds of a heap if it and the hypotheses do of every smaller one."""

    claim: Implication
    hypotheses: frozenset[Implication]


class Connection(Struct, frozen=True):
    """All that the shape's body owns is reachable from its cell."""

    shape: Shape


Lemma = Inclusion | Induction | Connection


class Source(NamedTuple):
    """Where paths start: a case of an invariant or a precondition, or with no case, the program's start."""

    point: Point
    case: Case | None


class Certificate(Struct, frozen=True):
    invariants: Mapping[Point, Formula]
    """A loop that has none is executed in full."""
    contracts: Mapping[str, Contract]
    """A function that has none is executed at each call."""
    seeds: frozenset[Seed]
    """The tainted numbers that the paths may make."""
    proofs: Mapping[Source, Steps]
    """The steps of all paths from a source, and then those of the entailment at each one's end."""
    lemmas: Mapping[Lemma, Steps]
