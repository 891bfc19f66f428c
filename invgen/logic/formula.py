"""Separation-logic formulas: cells, the schema of the built-in predicates, and defined predicates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import Struct

from invgen.layout import LITERAL, LONG, Field, Layout
from invgen.logic.terms import NULL, Fact, Term, equal

THIS = "%this"
"""In the body of a shape: the start of the cell that is being described."""
SIZEOF = Field("sizeof", -1, LONG)
"""Stands among a cell's fields for its size, where that may be more than its layout's."""


def field_symbol(field: Field) -> str:
    """In the body of a shape: the value of one of the cell's fields."""
    return "%." + field.name


class Cell(NamedTuple):
    """One whole heap block that starts at `address`. Fields that are not listed hold anything."""

    address: Term
    layout: Layout
    size: Term
    """In the layout's `unit`. It is at least the layout's size."""
    fields: tuple[tuple[Field, Term], ...] = ()
    width: Term | None = None
    """For plain bytes: there are `size` times as many. Neither is negative."""

    def terms(self) -> tuple[Term, ...]:
        terms = (self.address, self.size, *(value for _, value in self.fields))
        return (*terms, self.width) if self.width else terms

    def substitute(self, values: Mapping[str, Term]) -> Cell:
        fields = tuple((field, value.substitute(values)) for field, value in self.fields)
        width = self.width and self.width.substitute(values)
        return Cell(self.address.substitute(values), self.layout, self.size.substitute(values), fields, width)


class Shape(Struct, frozen=True, eq=False, dict=True):
    """What each cell of a structure, or each item of an array, looks like. Equal shapes are one object.

    Build one with `segment` or `items`.
    """

    layout: Layout
    entry: int
    """Where in a cell the links point: 0, or the offset of an embedded link."""
    links: tuple[Field, ...]
    """The fields that own the rest of the structure: one for a list, more for a tree, none for an item."""
    back: Field | None
    """The field that points to the cell before or above."""
    back_entry: int
    """Where in that cell it points."""
    body: Formula
    """Holds of each cell and owns its nested structures.

    Its free symbols are `THIS`, `field_symbol`s, and `%0`, `%1`... for the segment's arguments.
    """

    @cached_property
    def mentioned(self) -> frozenset[str]:
        return frozenset(sym for case in self.body for sym in case.free())

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """The links, the back link and the fields that the body mentions."""
        return tuple(
            f
            for f in self.layout.fields
            if f in self.links or f == self.back or field_symbol(f) in self.mentioned
        )

    @property
    def is_tree(self) -> bool:
        return len(self.links) > 1

    @property
    def is_open(self) -> bool:
        """Its cells may be larger than its layout. The body speaks of their size."""
        return field_symbol(SIZEOF) in self.mentioned

    @cached_property
    def owns(self) -> bool:
        """Whether the body may describe heap blocks."""
        return any(case.owns for case in self.body)

    @cached_property
    def owned(self) -> frozenset[Layout]:
        """The types of the blocks that the body may describe."""
        return frozenset(layout for case in self.body for layout in case.layouts())

    @property
    def layouts(self) -> frozenset[Layout]:
        return self.owned | {self.layout} if self.links else self.owned

    @cached_property
    def describes_bytes(self) -> bool:
        """Whether the body speaks of arrays inside the cell."""
        return any(part.base.sym == THIS for case in self.body for part in case.contents)

    @cached_property
    def uses_address(self) -> bool:
        """Whether the body could become false if the cell's bytes were moved."""
        uses = sum(sym == THIS for case in self.body for sym in case.symbols())
        inside = [part for case in self.body for part in case.contents if part.base.sym == THIS]
        return uses > len(inside) or any(isinstance(p, Items) and p.shape.uses_address for p in inside)

    def bindings(
        self, args: Iterable[Term], this: Term, fields: Iterable[tuple[Field, Term]]
    ) -> dict[str, Term]:
        """The values of the body's free symbols for the cell that starts at `this`."""
        values = {f"%{index}": arg for index, arg in enumerate(args)}
        values[THIS] = this
        values.update((field_symbol(field), value) for field, value in fields)
        return values


class Segment(NamedTuple):
    """The cells from `start` up to `end`: a list segment, a tree (`end` is `leaf`) or a tree with a hole.

    It is empty, with `last == prev` and length 0, exactly when `start == end`. Otherwise `start`
    points into a cell whose back link is `prev` and of which the shape's body holds; one link continues
    the segment, and every other link starts a whole tree. `last` is what a back link at `end` would
    hold. `prev` and `last` are None without a back link, and `last` is None for a whole tree.
    Only lists have a `length`. Only trees have a `leaf` other than NULL: a sentinel, which is none of their cells.
    """

    shape: Shape
    start: Term
    end: Term = NULL
    prev: Term | None = None
    last: Term | None = None
    length: Term | None = None
    args: tuple[Term, ...] = ()
    leaf: Term = NULL

    def terms(self) -> tuple[Term, ...]:
        terms = (self.start, self.end, *filter(None, (self.prev, self.last, self.length)), *self.args)
        return terms if self.leaf == NULL else (*terms, self.leaf)

    def substitute(self, values: Mapping[str, Term]) -> Segment:
        shape, start, end, prev, last, length, args, leaf = self
        return Segment(
            shape,
            start.substitute(values),
            end.substitute(values),
            prev and prev.substitute(values),
            last and last.substitute(values),
            length and length.substitute(values),
            tuple(arg.substitute(values) for arg in args) if args else (),
            leaf.substitute(values) if leaf.sym else leaf,
        )

    @property
    def layouts(self) -> frozenset[Layout]:
        return self.shape.layouts

    def bindings(self, this: Term, fields: Iterable[tuple[Field, Term]]) -> dict[str, Term]:
        return self.shape.bindings(self.args, this, fields)


class Nul(NamedTuple):
    """The byte `place` bytes after `base + offset` is zero."""

    base: Term
    offset: int
    place: Term

    def terms(self) -> tuple[Term, ...]:
        return self.base, self.place

    def substitute(self, values: Mapping[str, Term]) -> Nul:
        return Nul(self.base.substitute(values), self.offset, self.place.substitute(values))


class Items(NamedTuple):
    """The shape's body holds of each item of the array at `base + offset`, from `low` up to `high`.

    What the bodies own is separate, and `low <= high`.
    """

    shape: Shape
    base: Term
    offset: int
    low: Term
    high: Term
    args: tuple[Term, ...] = ()

    def terms(self) -> tuple[Term, ...]:
        return (self.base, self.low, self.high, *self.args)

    def substitute(self, values: Mapping[str, Term]) -> Items:
        base, low, high, *args = (term.substitute(values) for term in self.terms())
        return Items(self.shape, base, self.offset, low, high, tuple(args))


class Definition:
    """An inductive predicate. Each case is facts alone, or has the cell that the first parameter points into
    as its first atom. Two are equal only if they are one object.

    `cases` is set once, after the predicates that it uses are made, and before anything else is asked.
    """

    def __init__(self, name: str, params: tuple[Field, ...]) -> None:
        self.name, self.params = name, params
        self.names = tuple(param.name for param in params)
        self.cases: Formula = ()
        self.weakens: tuple[Definition, Layout] | None = None
        """If it was made from another by leaving out the `ref`s to a type."""
        self.is_abbreviation = False
        """It is not recursive, its cases may be any, and the parser writes them out in place of an instance."""

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def closure(self) -> tuple[Definition, ...]:
        """Itself, and those that it uses at any depth."""
        found = [self]
        for known in found:
            inner = (instance.definition for case in known.cases for instance in case.instances)
            found += [other for other in dict.fromkeys(inner) if other not in found]
        return tuple(found)

    @cached_property
    def layouts(self) -> frozenset[Layout]:
        """The types of its blocks."""
        cases = (case._replace(instances=()) for inner in self.closure for case in inner.cases)
        return frozenset(layout for case in cases for layout in case.layouts())

    @cached_property
    def referred(self) -> frozenset[Layout]:
        """The types of its `ref`s."""
        return frozenset(ref.layout for inner in self.closure for case in inner.cases for ref in case.refs)

    @cached_property
    def roots(self) -> tuple[Cell, ...]:
        return tuple(case.cells[0] for case in self.cases if case.atoms)

    @cached_property
    def bare(self) -> Formula:
        """The cases with no block."""
        return tuple(case for case in self.cases if not case.atoms)

    @cached_property
    def ends_at_null(self) -> bool:
        """Whether it has no block only if its root is NULL."""
        return all(equal(Term(self.names[0]), NULL) in case.facts for case in self.bare)

    def starts_with(self, layout: Layout) -> bool:
        return all(cell.layout == layout and not cell.address.off for cell in self.roots)

    @cached_property
    def held(self) -> tuple[int, ...]:
        """The parameters that a pointer field of the root's cell holds in every case."""
        fields = [[value for field, value in cell.fields if field.scalar.pointer] for cell in self.roots]
        return tuple(i for i, name in enumerate(self.names) if all(Term(name) in row for row in fields))

    @cached_property
    def backs(self) -> tuple[int, ...]:
        """Those of them in which each use of the predicate by itself passes the root: they are back links."""
        uses = [i.args for case in self.cases for i in case.instances if i.definition is self]
        return tuple(i for i in self.held if i and uses and all(a[i] == Term(self.names[0]) for a in uses))


class Instance(NamedTuple):
    """A defined predicate holds of the arguments. With a `hole`, its derivation stops at one use of the
    predicate by itself, which has those arguments: `P(args) until P(hole)`. That use may be the instance itself.
    """

    definition: Definition
    args: tuple[Term, ...]
    hole: tuple[Term, ...] = ()

    @property
    def root(self) -> Term:
        return self.args[0]

    @property
    def layouts(self) -> frozenset[Layout]:
        return self.definition.layouts

    def terms(self) -> tuple[Term, ...]:
        return self.args + self.hole

    def typed(self) -> Iterator[tuple[Field, Term]]:
        return zip(2 * self.definition.params, self.terms(), strict=False)

    def substitute(self, values: Mapping[str, Term]) -> Instance:
        args, hole = (tuple(term.substitute(values) for term in terms) for terms in self[1:])
        return Instance(self.definition, args, hole)


class Ref(NamedTuple):
    """The target is NULL, or the start of one of the heap's cells of this type. It owns nothing."""

    layout: Layout
    target: Term

    def terms(self) -> tuple[Term, ...]:
        return (self.target,)

    def substitute(self, values: Mapping[str, Term]) -> Ref:
        return Ref(self.layout, self.target.substitute(values))


Atom = Cell | Segment
Content = Nul | Items
"""What some bytes hold. They lie in what `base` starts: a cell of the same case, a variable, or `THIS`."""


class Case(NamedTuple):
    """`exists ... . facts * atoms * contents * ...`. It describes the whole heap: no block is left over."""

    exists: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    atoms: tuple[Atom, ...] = ()
    contents: tuple[Content, ...] = ()
    instances: tuple[Instance, ...] = ()
    refs: tuple[Ref, ...] = ()
    """The body of a shape has neither of these two."""

    @property
    def cells(self) -> list[Cell]:
        return [atom for atom in self.atoms if isinstance(atom, Cell)]

    @property
    def referred(self) -> frozenset[Layout]:
        """The types of its `ref`s, at any depth."""
        inner = (instance.definition.referred for instance in self.instances)
        return frozenset(ref.layout for ref in self.refs).union(*inner)

    def parts(self) -> tuple[Atom | Content | Instance | Ref, ...]:
        return (*self.atoms, *self.contents, *self.instances, *self.refs)

    def layouts(self) -> Iterator[Layout]:
        """The types of its blocks, at any depth."""
        yield from (cell.layout for cell in self.cells)
        yield from (layout for shape in self.shapes() for layout in shape.layouts)
        yield from (layout for instance in self.instances for layout in instance.layouts)

    @property
    def owns(self) -> bool:
        cells = bool(self.instances) or any(
            not isinstance(atom, Cell) or atom.layout != LITERAL for atom in self.atoms
        )
        return cells or any(isinstance(part, Items) and part.shape.owns for part in self.contents)

    def shapes(self) -> Iterator[Shape]:
        return (part.shape for part in (*self.atoms, *self.contents) if isinstance(part, Segment | Items))

    def symbols(self) -> Iterator[str]:
        """Every occurrence of a symbol, atoms first."""
        for part in self.parts():
            yield from (term.sym for term in part.terms() if term.sym)
        for fact in self.facts:
            yield from (sym for sym, _ in fact.terms)

    def free(self) -> list[str]:
        return [sym for sym in dict.fromkeys(self.symbols()) if sym not in self.exists]

    def instantiate(self, values: Mapping[str, Term], fresh: Callable[[], str]) -> Case:
        """Substitute for free symbols, renaming the bound ones with `fresh` so that none is captured."""
        exists = tuple(fresh() for _ in self.exists)
        if exists:
            values = {**values, **{old: Term(new) for old, new in zip(self.exists, exists, strict=True)}}
        facts = tuple(fact.substitute(values) for fact in self.facts)
        contents = tuple(part.substitute(values) for part in self.contents) if self.contents else ()
        instances = tuple(part.substitute(values) for part in self.instances) if self.instances else ()
        refs = tuple(part.substitute(values) for part in self.refs) if self.refs else ()
        atoms = tuple(atom.substitute(values) for atom in self.atoms)
        return Case(exists, facts, atoms, contents, instances, refs)

    def nested(self) -> Iterator[Case]:
        """Itself, and the cases of the bodies inside it."""
        yield self
        yield from (inner for shape in self.shapes() for case in shape.body for inner in case.nested())


Formula = tuple[Case, ...]
"""A disjunction. With no case it is `false`."""

EMP: Formula = (Case(),)

_shape = cache(lambda fields, *parts: Shape(*parts))


def segment(
    layout: Layout,
    links: tuple[Field, ...],
    start: Term,
    end: Term = NULL,
    *,
    entry: int = 0,
    back: Field | None = None,
    back_entry: int = 0,
    prev: Term | None = None,
    last: Term | None = None,
    length: Term | None = None,
    leaf: Term = NULL,
    body: Formula = EMP,
    bound: Mapping[str, str] | None = None,
) -> Segment:
    """Build a segment from a body that is written in the surrounding scope.

    `bound` maps the body's symbols for the cell and its fields to `THIS` and `field_symbol`s. All its
    other free symbols become the segment's arguments.
    """
    if not links or (back is None) != (prev is None) or back in links:
        raise ValueError("a segment needs a link, and `prev` exactly when it has a back link")
    if (last is not None and back is None) or (length is not None and len(links) > 1):
        raise ValueError("`last` needs a back link, and only a list has a length")
    if leaf != NULL and len(links) == 1:
        raise ValueError("only a tree has a leaf")
    closed, args = _closed(body, bound or {})
    shape = _shape(_identity(layout, closed), layout, entry, links, back, back_entry if back else 0, closed)
    return Segment(shape, start, end, prev, last, length, args, leaf)


def items(
    layout: Layout, base: Term, offset: int, low: Term, high: Term, body: Formula, bound: Mapping[str, str]
) -> Items:
    """Build a range of items from a body that is written in the surrounding scope, as for `segment`."""
    closed, args = _closed(body, bound)
    return Items(
        _shape(_identity(layout, closed), layout, 0, (), None, 0, closed), base, offset, low, high, args
    )


def shape_like(shape: Shape, layout: Layout, body: Formula) -> Shape:
    return _shape(
        _identity(layout, body), layout, shape.entry, shape.links, shape.back, shape.back_entry, body
    )


def _closed(body: Formula, bound: Mapping[str, str]) -> tuple[Formula, tuple[Term, ...]]:
    outer = list(dict.fromkeys(sym for case in body for sym in case.free() if sym not in bound))
    values = {sym: Term(f"%{index}") for index, sym in enumerate(outer)}
    values.update((sym, Term(name)) for sym, name in bound.items())
    return tuple(case.instantiate(values, counter("%e")) for case in body), tuple(map(Term, outer))


def _identity(layout: Layout, body: Formula) -> tuple[object, ...]:
    cells = (atom.layout for case in body for atom in case.atoms if isinstance(atom, Cell))
    return tuple(part.identity for part in (layout, *cells))


def has_contents(formula: Formula) -> bool:
    """Whether it says more than that there are cells of fixed types, plain bytes and strings."""
    return any(
        case.contents
        or any(shape.is_open or shape.layout.is_read for shape in case.shapes())
        or any(isinstance(atom, Cell) and _is_sized(atom) for atom in case.atoms)
        for outer in formula
        for case in outer.nested()
    )


def has_definitions(formula: Formula) -> bool:
    return any(case.instances or case.refs for case in formula)


def has_sentinels(formula: Formula) -> bool:
    """Whether some tree in it ends at another leaf than NULL."""
    atoms = (atom for outer in formula for case in outer.nested() for atom in case.atoms)
    return any(isinstance(atom, Segment) and atom.leaf != NULL for atom in atoms)


def _is_sized(cell: Cell) -> bool:
    if cell.layout.is_bytes:
        return cell.layout == LITERAL or cell.layout.is_lent or bool(cell.width)
    return cell.layout.is_many or cell.layout.is_read or cell.size != Term("", cell.layout.size)


def counter(prefix: str) -> Callable[[], str]:
    """A source of the symbols `prefix0`, `prefix1`..."""
    numbers = iter(range(1 << 62))
    return lambda: f"{prefix}{next(numbers)}"


class Contract(NamedTuple):
    """Symbols that `requires` leaves free, other than program names, are the same value in `ensures`."""

    requires: Formula
    ensures: Formula
