"""What formulas mean, by brute force on numbered blocks. It shares only the formulas' data types with invgen.

One search serves both sides of an entailment. On the left it builds every heap of a few cells. On the
right it takes the heap apart, and a field that the left side left open is then given each value in turn.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from invgen.heap.snapshot import Snapshot
from invgen.layout import Field
from invgen.logic.formula import THIS, Atom, Case, Cell, Formula, Instance, Ref, Segment, Shape, field_symbol
from invgen.logic.terms import Fact, Term

SPACING = 4096
NUMBERS = ("n", "m", "k")
"""Symbols that start with these letters are integers. All others are pointers."""
NEAR = 8
LEAF = "%leaf"
"""Among a segment's arguments: where its whole trees end."""
Values = Mapping[str, int]


class Heap(NamedTuple):
    fields: Mapping[tuple[int, int], int]
    """By block address and offset."""
    cells: frozenset[int]
    """The blocks that exist, or while a heap is taken apart, those that are left."""
    known: int
    """How many block addresses are in use, whether allocated or dangling."""
    refs: frozenset[int] = frozenset()
    """The targets of the `ref`s so far."""


class _Open(Exception):
    """The right side read a field that has no value yet."""

    def __init__(self, address: int, field: Field) -> None:
        self.address, self.field = address, field


def _value(term: Term, values: Values) -> int | None:
    return term.off if not term.sym else values[term.sym] + term.off if term.sym in values else None


def _match(term: Term | None, value: int | None, values: Values | None) -> Values | None:
    if values is None or term is None or value is None:
        return values
    known = _value(term, values)
    return {**values, term.sym: value - term.off} if known is None else values if known == value else None


def _fails(fact: Fact, values: Values) -> bool:
    if any(sym not in values for sym, _ in fact.terms):
        return False
    total = fact.const + sum(k * values[sym] for sym, k in fact.terms)
    return not {"==": total == 0, "!=": total != 0, "<=": total <= 0, "even": total % 2 == 0}[fact.op]


class Search:
    def __init__(self, offsets: Sequence[int], limit: int | None) -> None:
        """Pointers point at these `offsets` of blocks. With a `limit` on cells it builds heaps."""
        self.offsets, self.limit = offsets, limit
        self.numbers = range(-1, 3) if limit else range(-9, 10)

    def choices(self, pointer: bool, heap: Heap) -> Iterator[tuple[int, Heap]]:
        """Addresses that are not yet in use are all alike, so one stands for them."""
        if not pointer:
            yield from ((number, heap) for number in self.numbers)
            return
        wider = heap._replace(known=heap.known + 1)
        for block in range(wider.known + 1):
            for offset in self.offsets:
                yield block * SPACING + offset, wider if block == wider.known else heap

    def assign(self, syms: Sequence[str], values: Values, heap: Heap) -> Iterator[tuple[Values, Heap]]:
        sym = next((sym for sym in syms if sym and sym not in values), None)
        if sym is None:
            yield values, heap
            return
        bases = {0}
        if sym.startswith(NUMBERS):  # In a heap from invgen, an integer may be far from zero.
            bases.update(n for name, n in values.items() if name.startswith(NUMBERS) and abs(n) > NEAR)
        for base in bases:
            for value, wider in self.choices(not sym.startswith(NUMBERS), heap):
                yield from self.assign(syms, {**values, sym: base + value}, wider)

    def own(self, address: int, heap: Heap) -> Heap | None:
        if self.limit is None:
            return heap._replace(cells=heap.cells - {address}) if address in heap.cells else None
        if address <= 0 or address % SPACING or address in heap.cells or len(heap.cells) == self.limit:
            return None
        return heap._replace(cells=heap.cells | {address})

    def read(self, address: int, field: Field, hint: int | None, heap: Heap) -> Iterator[tuple[int, Heap]]:
        """A heap that is being built gets each value in turn, or the one that the formula asks for."""
        key = (address, field.offset)
        if key in heap.fields:
            yield heap.fields[key], heap
        elif self.limit is None:
            raise _Open(address, field)
        else:
            for value, wider in self.choices(field.scalar.pointer, heap) if hint is None else [(hint, heap)]:
                yield value, wider._replace(fields={**wider.fields, key: value})

    def fields(
        self, address: int, wanted: Sequence[tuple[Field, Term]], values: Values, heap: Heap
    ) -> Iterator[tuple[Values, Heap]]:
        if not wanted:
            yield values, heap
            return
        field, term = wanted[0]
        for value, after in self.read(address, field, _value(term, values), heap):
            if (bound := _match(term, value, values)) is not None:
                yield from self.fields(address, wanted[1:], bound, after)

    def formula(self, formula: Formula, values: Values, heap: Heap) -> Iterator[tuple[Values, Heap]]:
        for case in formula:
            outer = {sym: value for sym, value in values.items() if sym not in case.exists}
            for inner, after in self.atoms(case, (*case.atoms, *case.instances, *case.refs), outer, heap):
                yield {**{s: v for s, v in inner.items() if s not in case.exists}, **values}, after

    def atoms(
        self, case: Case, atoms: Sequence[Atom | Instance | Ref], values: Values, heap: Heap
    ) -> Iterator[tuple[Values, Heap]]:
        if any(_fails(fact, values) for fact in case.facts):
            return
        if not atoms:
            for full, after in self.assign([s for fact in case.facts for s, _ in fact.terms], values, heap):
                if not any(_fails(fact, full) for fact in case.facts):
                    yield full, after
            return
        index = next((i for i, atom in enumerate(atoms) if _value(atom.terms()[0], values) is not None), 0)
        atom, rest = atoms[index], (*atoms[:index], *atoms[index + 1 :])
        if isinstance(atom, Instance | Ref):
            found = self.defined(atom, values, heap)
        else:
            found = (
                self.cell(atom, values, heap) if isinstance(atom, Cell) else self.segment(atom, values, heap)
            )
        for bound, after in found:
            yield from self.atoms(case, rest, bound, after)

    def defined(self, part: Instance | Ref, values: Values, heap: Heap) -> Iterator[tuple[Values, Heap]]:
        for bound, wider in self.assign([term.sym for term in part.terms()], values, heap):
            numbers = [_value(term, bound) or 0 for term in part.terms()]
            if isinstance(part, Ref):
                yield bound, wider._replace(refs=wider.refs.union(numbers) - {0})
                continue
            names, count = part.definition.names, len(part.args)
            inner = dict(zip((*names, *(name + "'" for name in names)), numbers, strict=False))
            hole = tuple(Term(name + "'") for name in names)
            cases = [
                case._replace(
                    instances=(*case.instances[:i], use._replace(hole=hole), *case.instances[i + 1 :])
                )
                for case in part.definition.cases
                for i, use in enumerate(case.instances)
                if use.definition is part.definition
            ]
            if numbers[:count] == numbers[count:]:
                yield bound, wider
            for _, after in self.formula(tuple(cases) if part.hole else part.definition.cases, inner, wider):
                yield bound, after

    def cell(self, cell: Cell, values: Values, heap: Heap) -> Iterator[tuple[Values, Heap]]:
        for bound, wider in self.assign([cell.address.sym], values, heap):
            address = _value(cell.address, bound) or 0
            if (after := self.own(address, wider)) is not None:
                yield from self.fields(address, cell.fields, bound, after)

    def segment(self, segment: Segment, values: Values, heap: Heap) -> Iterator[tuple[Values, Heap]]:
        given = [segment.start, segment.end, segment.prev or Term(""), segment.leaf, *segment.args]
        for bound, wider in self.assign([term.sym for term in given], values, heap):
            start, end, prev, leaf, *args = (_value(term, bound) or 0 for term in given)
            outer = {f"%{index}": arg for index, arg in enumerate(args)} | {LEAF: leaf}
            goal = None if end == leaf and segment.last is None else end
            for last, length, after in self.path(segment.shape, start, goal, prev, outer, wider):
                ended = _match(segment.length, length, _match(segment.last, last, bound))
                if ended is not None:
                    yield ended, after

    def path(
        self, shape: Shape, at: int, end: int | None, prev: int, args: Values, heap: Heap
    ) -> Iterator[tuple[int, int, Heap]]:
        """Each way from `at` to `end`: the last cell, the number of cells on the way, and the heap.

        With no `end` it is a whole tree, so that one way is enough.
        """
        if at == (args[LEAF] if end is None else end):
            yield prev, 0, heap
            return
        if at == args[LEAF]:
            return
        this, links = at - shape.entry, shape.links
        if (owned := self.own(this, heap)) is None:
            return
        below = this + shape.back_entry
        start = {**args, THIS: this} | ({field_symbol(shape.back): prev} if shape.back else {})
        for values, filled in self.fields(this, _described(shape), start, owned):
            for _, nested in self.formula(shape.body, values, filled):
                for link in links[:1] if end is None else links:
                    for beside in self.trees(shape, this, [f for f in links if f != link], args, nested):
                        for child, linked in self.read(this, link, None, beside):
                            for last, length, after in self.path(shape, child, end, below, args, linked):
                                yield last, length + 1, after

    def trees(self, shape: Shape, this: int, links: list[Field], args: Values, heap: Heap) -> Iterator[Heap]:
        if not links:
            yield heap
            return
        for child, linked in self.read(this, links[0], None, heap):
            for _, _, after in self.path(shape, child, None, this + shape.back_entry, args, linked):
                yield from self.trees(shape, this, links[1:], args, after)


@cache
def _described(shape: Shape) -> list[tuple[Field, Term]]:
    """The back link and the fields that the body mentions."""
    used = {sym for case in shape.body for sym in case.free()}
    fields = (f for f in shape.layout.fields if f == shape.back or field_symbol(f) in used)
    return [(field, Term(field_symbol(field))) for field in fields]


def holds(formula: Formula, values: Values, heap: Heap, offsets: Sequence[int]) -> bool:
    """A formula adds offsets to pointers that have one, so a witness is also looked for at their sums."""

    def search(places: Sequence[int]) -> bool:
        found = Search(places, None).formula(formula, values, heap)
        return any(not rest.cells and rest.refs <= heap.cells for _, rest in found)

    sums = sorted({a + sign * b for a in offsets for b in offsets for sign in (1, -1)})
    return search(offsets) or (len(sums) > 1 and search(sums))


def counterexample(
    left: Formula, right: Formula, offsets: Sequence[int], limit: int
) -> tuple[tuple[Values, Heap] | None, int]:
    """A heap of at most `limit` cells that satisfies only `left`, and the number of heaps tried."""
    builder, seen = Search(offsets, limit), set()
    names = [sym for case in left + right for sym in case.free()]
    for partial, built in builder.formula(left, {}, Heap({}, frozenset(), 0)):
        pending = list(builder.assign(names, partial, built)) if built.refs <= built.cells else []
        while pending:
            values, heap = pending.pop()
            if (key := (frozenset(values.items()), frozenset(heap.fields.items()), heap.cells)) in seen:
                continue
            seen.add(key)
            try:
                if not holds(right, values, heap, offsets):
                    return (values, heap), len(seen)
            except _Open as gap:
                filled = builder.read(gap.address, gap.field, None, heap)
                pending += [(values, fuller) for _, fuller in filled]
    return None, len(seen)


def numbered(snapshot: Snapshot) -> tuple[Values, Heap]:
    """A heap that invgen gave as a counterexample."""
    addresses = {"": 0}

    def number(term: Term) -> int:
        return addresses.setdefault(term.sym, len(addresses) * SPACING) + term.off

    fields = {
        (number(Term(sym)), offset): number(value)
        for sym, block in snapshot.blocks.items()
        for offset, value in block.fields.items()
    }
    values = {name: number(value) for name, value in snapshot.values.items()}
    return values, Heap(fields, frozenset(number(Term(sym)) for sym in snapshot.blocks), len(addresses))
