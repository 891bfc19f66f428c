"""What is known of a block's bytes beyond its slots. Places are offsets from the block's start.

Each piece is true on its own, so pieces may overlap. A write keeps those that it cannot touch.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from invgen.layout import CHAR, Scalar
from invgen.logic.formula import Case, Shape, field_symbol, items
from invgen.logic.terms import NULL, Term, equal

ZEROS = items(
    CHAR, NULL, 0, NULL, NULL, (Case(facts=(equal(Term("c"), NULL),)),), {"c": field_symbol(CHAR.fields[0])}
).shape
"""A slice of these reads as zero with any type."""


class Loose(NamedTuple):
    """A value at a place that is not one number."""

    start: Term
    scalar: Scalar
    value: Term
    alias: str

    @property
    def stop(self) -> Term:
        return self.start.plus(self.scalar.size)

    def terms(self) -> tuple[Term, ...]:
        return self.start, self.value

    def substitute(self, values: Mapping[str, Term]) -> Loose:
        return Loose(self.start.substitute(values), self.scalar, self.value.substitute(values), self.alias)


class Text(NamedTuple):
    """The byte at `end` is zero, and none from `start` up to it is."""

    start: Term
    end: Term

    @property
    def stop(self) -> Term:
        return self.end.plus(1)

    def terms(self) -> tuple[Term, ...]:
        return self.start, self.end

    def substitute(self, values: Mapping[str, Term]) -> Text:
        return Text(self.start.substitute(values), self.end.substitute(values))


class Slice(NamedTuple):
    """A whole number of items, each with the shape's body. It owns what those own."""

    shape: Shape
    start: Term
    stop: Term
    args: tuple[Term, ...] = ()

    @property
    def stride(self) -> int:
        return self.shape.layout.size

    def terms(self) -> tuple[Term, ...]:
        return self.start, self.stop, *self.args

    def substitute(self, values: Mapping[str, Term]) -> Slice:
        start, stop, *args = (term.substitute(values) for term in self.terms())
        return Slice(self.shape, start, stop, tuple(args))


Piece = Loose | Text | Slice


class Home(NamedTuple):
    """The bytes that the base of a formula's contents names: a block, a loan or an item."""

    block: str
    start: Term
    size: Term


class Open(NamedTuple):
    """A case split on the body of the item at `at`, which is known to be one of the slice's."""

    block: str
    slice: Slice
    at: Term


class Cut(NamedTuple):
    """One slice becomes two, at what is known to be an edge of one of its items."""

    block: str
    slice: Slice
    at: Term
