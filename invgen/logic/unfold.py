"""The definition of `Segment`, as the cases that the prover, the sampler and the exporters unfold."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec import Struct

from invgen.logic.formula import SIZEOF, Atom, Case, Cell, Formula, Segment
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal

Fresh = Callable[[], str]


class Opened(Struct, frozen=True):
    """A segment that is not empty, with one cell at its front or its back made explicit."""

    cell: Cell
    rest: Segment
    sides: tuple[Segment, ...]
    """The whole trees under the cell's other links."""
    body: Case
    facts: tuple[Fact, ...]

    @property
    def atoms(self) -> tuple[Atom, ...]:
        return (self.cell, self.rest, *self.sides, *self.body.atoms)

    @property
    def case(self) -> Case:
        return Case((), self.facts, self.atoms, self.body.contents)


def empty(segment: Segment) -> tuple[Fact, ...]:
    """What holds when the segment has no cell."""
    facts = [equal(segment.start, segment.end)]
    if segment.last is not None and segment.prev is not None:
        facts.append(equal(segment.last, segment.prev))
    if segment.length is not None:
        facts.append(equal(segment.length, NULL))
    return tuple(facts)


def is_whole(segment: Segment) -> bool:
    """A tree with no hole, so that it does not matter which link continues it."""
    return segment.shape.is_tree and segment.end == segment.leaf and segment.last is None


def off_leaf(segment: Segment, at: Term) -> tuple[Fact, ...]:
    """What holds of a link to one of its cells. For NULL it goes without saying."""
    return () if segment.leaf == NULL else (differ(at, segment.leaf),)


def first(segment: Segment, fresh: Fresh) -> Iterator[Opened]:
    """Each way in which the segment is its first cell followed by the rest."""
    for link in continuing(segment):
        yield from through(segment, link, segment.shape.body, fresh)


def continuing(segment: Segment) -> range:
    """The links through which it may go on."""
    return range(1 if is_whole(segment) else len(segment.shape.links))


def through(segment: Segment, link: int, body: Formula, fresh: Fresh) -> Iterator[Opened]:
    """Those ways in which it goes on through this link, and one of these cases of its body holds."""
    below = segment.start.plus(segment.shape.back_entry - segment.shape.entry) if segment.shape.back else None
    rest = segment._replace(start=Term(fresh()), prev=below, length=_shorter(segment))
    return _around(segment, segment.start, segment.prev, link, rest.start, rest, body, fresh)


def final(segment: Segment, fresh: Fresh) -> Iterator[Opened]:
    """Each way in which the segment is a shorter one followed by the cell that links to its end.

    By induction on the segment: its cells are distinct, so none before the final one is that cell.
    """
    shape = segment.shape
    at = Term(fresh()) if segment.last is None else segment.last.plus(shape.entry - shape.back_entry)
    before = Term(fresh()) if shape.back else None
    rest = segment._replace(end=at, last=before, length=_shorter(segment))
    for link in range(len(shape.links)):
        yield from _around(segment, at, before, link, segment.end, rest, shape.body, fresh)


def _shorter(segment: Segment) -> Term | None:
    return None if segment.length is None else segment.length.plus(-1)


def _around(
    segment: Segment,
    at: Term,
    before: Term | None,
    link: int,
    following: Term,
    rest: Segment,
    cases: Formula,
    fresh: Fresh,
) -> Iterator[Opened]:
    """The cell that `at` points into, with `following` in its `link`-th link: one for each case of the body."""
    shape = segment.shape
    this = at.plus(-shape.entry)
    known = {shape.links[link]: following, shape.back: before}
    fields = tuple((f, known.get(f) or Term(fresh())) for f in shape.fields)
    size = Term(fresh()) if shape.is_open else constant(shape.layout.size)
    cell = Cell(this, shape.layout, size, fields)
    below = this.plus(shape.back_entry) if shape.back else None
    sides = tuple(
        Segment(shape, value, segment.leaf, below, None, None, segment.args, segment.leaf)
        for f, value in fields
        if f in shape.links and f != shape.links[link]
    )
    facts = (differ(segment.start, segment.end), differ(at, segment.end), *off_leaf(segment, at))
    counted = () if segment.length is None else (at_most(constant(1), segment.length),)
    for case in cases:
        body = case.instantiate(segment.bindings(this, (*fields, (SIZEOF, size))), fresh)
        yield Opened(cell, rest, sides, body, facts + counted + body.facts)
