"""Completes a draft with what arrays hold: cursors, terminators, ranges of items and the bounds among them.

The network is shown the heaps with each cursor at the start of its array, and without what items own. It then
predicts the body of each range from the items as heaps of their own, as it does for the cells of a list.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, pairwise
from operator import add, gt
from typing import NamedTuple

from msgspec.structs import replace

from invgen.heap.snapshot import Block, Snapshot, is_junk
from invgen.layout import LITERAL, Array, Field, Layout
from invgen.learn import cuts
from invgen.learn.arrays import Holdings, Item, array_at, is_literal, trimmed
from invgen.learn.assemble import Assembly, Describe
from invgen.learn.bounds import Bounds, Context
from invgen.learn.cuts import Edge, Run, Trait
from invgen.learn.detail import Detail
from invgen.learn.draft import Draft, Stretch
from invgen.learn.table import Column
from invgen.logic.formula import EMP, SIZEOF, THIS, Atom, Cell, Formula, Nul, field_symbol, items
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, linear

MAX_NAMED_ZEROS = 2
OUTERMOST = "%0/"


def kind(snapshot: Snapshot, pointer: Term) -> Hashable:
    """What sort of place inside an array a pointer leads to, if any. Snapshots that differ in it share no case."""
    if is_literal(snapshot, pointer):
        return LITERAL
    array = array_at(snapshot, pointer)
    return array and (pointer.sym if pointer.sym in snapshot.statics else "", array.offset)


class View(NamedTuple):
    """Snapshots as the network is shown them."""

    real: Sequence[Snapshot]
    holdings: Sequence[Holdings]
    shown: list[Snapshot]
    names: list[Field]
    """In place of the cursors, their arrays; and the pointers of the items in focus."""
    cursors: dict[str, str]
    """The name that stands for the array of each."""

    @classmethod
    def of(
        cls, rows: Sequence[Snapshot], holdings: Sequence[Holdings], names: Sequence[Field], prefix: str
    ) -> View | None:
        """None if they are too unlike for one case."""
        if len({tuple(item.array for item in held.focus) for held in holdings}) > 1:
            return None
        values, names, cursors = [dict(row.values) for row in rows], list(names), {}
        for number, item in enumerate(holdings[0].focus):
            for field in trimmed(item.array.item).pointers:
                names.append(field._replace(name=f"{prefix}item{number}.{field.offset}"))
                for row, held, known in zip(rows, holdings, values, strict=True):
                    known[names[-1].name] = _part(
                        row, held.focus[number][0], held.focus[number].offset, item.array.item
                    ).fields[field.offset]
        pointers = [name for name in names if name.scalar.pointer]
        lowest = [
            _lowest(row, (known[name.name] for name in pointers), held)
            for row, known, held in zip(rows, values, holdings, strict=True)
        ]
        for name in pointers:
            column = tuple(known[name.name] for known in values)
            starts = tuple(map(_rebased, rows, column, lowest))
            if not _is_uniform(rows, column, starts):
                return None
            if len({value.off - start.off for value, start in zip(column, starts, strict=True)}) > 1:
                cursors[name.name] = f"{prefix}array.{name.name}"
                names.remove(name)
                names.append(name._replace(name=cursors[name.name]))
                for known, start in zip(values, starts, strict=True):
                    known[cursors[name.name]] = start
        shown = [
            Snapshot(
                known,
                {
                    sym: _without_cursors(row, block, low)
                    for sym, block in row.blocks.items()
                    if sym not in hidden
                },
            )
            for row, known, low, held in zip(rows, values, lowest, holdings, strict=True)
            for hidden in [{sym for owned in held.owned.values() for sym in owned}]
        ]
        return cls(rows, holdings, shown, names, cursors)


def _part(row: Snapshot, sym: str, offset: int, layout: Layout) -> Block:
    block = row.block(sym)
    assert block
    return block.part(offset, trimmed(layout), "?" + sym)


def _lowest(row: Snapshot, values: Iterable[Term], held: Holdings) -> dict[str, Term]:
    """The first pointer into each constant string. What lies before it need not be known."""
    fields = (row.blocks[sym].fields[f.offset] for sym in held.core for f in row.blocks[sym].layout.pointers)
    return {value.sym: value for value in sorted((*values, *fields), reverse=True) if is_literal(row, value)}


def _rebased(row: Snapshot, pointer: Term, lowest: Mapping[str, Term]) -> Term:
    array = array_at(row, pointer)
    return lowest.get(pointer.sym) or (Term(pointer.sym, array.offset) if array else pointer)


def _is_uniform(rows: Sequence[Snapshot], column: Column, starts: Column) -> bool:
    """A cursor or a constant string in one snapshot is one in all, unless nothing at all is known of it in some."""
    kinds = {kind(row, value) for row, value in zip(rows, column, strict=True)}
    unknown = (
        is_junk(value) and value.sym not in row.statics for row, value in zip(rows, column, strict=True)
    )
    is_plain = column == starts and LITERAL not in kinds and not any(value.sym[:1] == "&" for value in column)
    return len(kinds) == 1 or is_plain or any(unknown)


def _without_cursors(row: Snapshot, block: Block, lowest: Mapping[str, Term]) -> Block:
    moved = {
        f.offset: start
        for f in block.layout.pointers
        if (start := _rebased(row, block.fields[f.offset], lowest)) != block.fields[f.offset]
    }
    return block._replace(fields=block.fields | moved) if moved else block


class _Place(NamedTuple):
    """One array in each snapshot."""

    base: Term
    syms: Sequence[str]
    blocks: Sequence[Block]
    array: Array
    end: Edge


class ArrayAssembly(Assembly):
    def __init__(
        self, draft: Draft, view: View, context: Context, detail: Detail, describe: Describe
    ) -> None:
        super().__init__(draft, view.names, detail, describe)
        self.view, self.context, self.limits, self.ceilings = (
            view,
            context,
            list(context.limits),
            dict(context.ceilings),
        )
        self.enclosing = f"%{int(draft.prefix[1:-1]) - 1}/"
        """The prefix of the case whose cell or item is being described."""
        self.outer = {sym: [row.values[sym].off for row in view.real] for sym in context.outer}
        self.exists += [
            n for n in (*(name.name for name in view.names), *view.cursors) if n.startswith(draft.prefix)
        ]
        self.given: list[Fact] = []
        """What the atoms imply."""
        self.places: list[_Place] = []
        self.indices: dict[tuple[tuple[str, ...], int], list[str]] = {}
        """The indices of the cursors into each array, by its block in each snapshot and its offset."""
        self.unlike = False

    def _integer(self, column: Sequence[int], *ceilings: int | None) -> Term:
        term = self._number(self._existential(), tuple(map(constant, column)))
        self.ceilings[term.sym] = [number for number in ceilings if number]
        return term

    def _field(self, syms: Sequence[str], field: Field) -> Term:
        shown = super()._field(syms, field)
        if not field.scalar.pointer:
            self.ceilings[shown.sym] = self.detail.ceilings(self.blocks[0][syms[0]].layout, field)
            return shown
        column = tuple(
            row.blocks[sym].fields[field.offset] for row, sym in zip(self.view.real, syms, strict=True)
        )
        self.unlike |= not _is_uniform(self.view.real, column, self.table.column(shown))
        return self._cursor(None, column, shown)

    def _cursor(self, name: str | None, column: Column, start: Term) -> Term:
        """A term for the pointers, which lie at some distance from `start`."""
        rows = zip(self.view.real, column, self.table.column(start), strict=True)
        distances = [value.off - first.off for _, value, first in rows]
        if name is None and len(set(distances)) == 1:
            return start.plus(distances[0])
        term = Term(name or self._existential())
        arrays = list(map(array_at, self.view.real, column))
        if all(arrays) and arrays[0]:
            stride = arrays[0].item.size if len({d % arrays[0].item.size for d in distances}) == 1 else 1
            index = self._integer(
                [d // stride for d in distances], (arrays[0].length or 0) * arrays[0].item.size // stride
            )
            self.facts.append(linear("==", [(start, 1), (index, stride), (term, -1)], distances[0] % stride))
            blocks = tuple(value.sym for value in column)
            self.indices.setdefault((blocks, arrays[0].offset), []).append(index.sym)
            self.limits += [index.sym] * arrays[0].is_text
        return term

    def _contents(self, cells: Sequence[Cell]) -> list[Atom] | None:
        real = self.view.real
        for name, stand_in in self.view.cursors.items():
            starts = tuple(row.values[stand_in] for row in self.view.shown)
            column = tuple(row.values[name] for row in self.view.shown)
            self._cursor(name, column, self.table.find(starts) or Term(stand_in))
        for cell in cells:
            self.given += [at_most(constant(cell.layout.size), cell.size)]
            self.ceilings[cell.size.sym] = self.detail.bounds
            self._note_arrays(
                cell.address, [value.sym for value in self.table.column(cell.address)], cell.size
            )
        for sym, block in real[0].statics.items():
            if block.layout != LITERAL and sym[0] == "&" and self.draft.prefix == OUTERMOST:
                self._note_arrays(Term(sym), [sym] * len(real), None)
        if (this := self.enclosing + "this") in self.table.columns:
            size = f"{self.enclosing}.{SIZEOF.name}"
            syms = [value.sym for value in self.table.columns[this]]
            self._note_arrays(Term(this), syms, Term(size) if size in self.integers else None)
        literals = list[Atom](self._literals())
        for place in self.places:
            if place.array.is_text:
                self._terminators(place)
        return None if self.unlike else literals

    def _note_arrays(self, base: Term, syms: Sequence[str], size: Term | None) -> None:
        blocks = [block for row, sym in zip(self.view.real, syms, strict=True) if (block := row.block(sym))]
        layout = blocks[0].layout if len(blocks) == len(syms) else None
        for array in layout.arrays if layout and all(block.layout == layout for block in blocks) else ():
            column = tuple((array.stop(block.size) - array.offset) // array.item.size for block in blocks)
            if len(set(column)) == 1:
                count = constant(column[0])
                if array.length is None and not array.path:
                    self._integer(column)  # Other numbers may be bounded by it.
            elif size and (layout.item if layout else None):
                count = size
            else:
                count = self._integer(column)
                if size:
                    exact = all(array.stop(block.size) == block.size for block in blocks)
                    self.facts.append(
                        linear("==" if exact else "<=", [(count, array.item.size), (size, -1)], array.offset)
                    )
            self.limits += [count.sym] * bool(count.sym)
            self.places.append(_Place(base, syms, blocks, array, Edge(column, count)))

    def _literals(self) -> Iterator[Cell]:
        real, done = self.view.real, set[tuple[str, ...]]()
        for value in dict.fromkeys(self.view.shown[0].values[name.name] for name in self.names):
            if is_literal(real[0], value) and value.sym[0] == "&":  # An index may be bounded by its length.
                self._integer([(real[0].statics[value.sym].text_size(value.off) or 1) - 1] * len(real))
        own = [
            (sym, column)
            for sym, column in self.table.columns.items()
            if sym not in self.draft.table.columns
            or sym in self.exists
            or any(sym == name.name for name in self.names)
        ]
        for sym, column in sorted(own, key=lambda item: item[1][0].off):
            strings = tuple(value.sym for value in column)
            is_named = len(set(column)) == 1 and strings[0][:1] == "&"
            if strings not in done and not is_named and all(map(is_literal, real, column)):
                done.add(strings)
                size = self._integer(
                    [
                        row.statics[value.sym].text_size(value.off) or 0
                        for row, value in zip(real, column, strict=True)
                    ]
                )
                self.given.append(at_most(constant(1), size))
                yield Cell(Term(sym), LITERAL, size)

    def _terminators(self, place: _Place) -> None:
        """The numbers that are known to be the place of a zero, or else the first zero."""
        offset, rows = place.array.offset, list(zip(place.blocks, place.end.column, strict=True))
        zeros = [
            [
                (max(a - offset, 0), min(b - offset, count))
                for a, b in block.zeros
                if a - offset < count and b > offset
            ]
            for block, count in rows
        ]
        if not all(zeros):
            return

        def is_zero(column: Iterable[int]) -> bool:
            return all(any(a <= at < b for a, b in found) for at, found in zip(column, zeros, strict=True))

        varying = {tuple(c): sym for sym, c in reversed(self.integers.items()) if len(set(c)) > 1}
        named = (
            Term(sym, step)
            for step in (0, -1)
            for c, sym in reversed(varying.items())
            if is_zero(at + step for at in c)
        )
        places = list(islice(named, MAX_NAMED_ZEROS))
        sums = (column for a, b in combinations(varying, 2) if is_zero(column := list(map(add, a, b))))
        unnamed = [] if places else [next(sums, [found[0][0] for found in zeros])]
        cursors = (self.integers[index] for index in self.indices.get((tuple(place.syms), offset), ()))
        furthest = [max(row) for row in zip([0] * len(rows), *cursors, strict=True)]
        ahead = [
            next((max(a, at) for a, b in found if at < b), -1)
            for at, found in zip(furthest, zeros, strict=True)
        ]
        if min(ahead) >= 0 and all(
            any(map(gt, furthest, at)) for at in (*unnamed, *map(self._values, places))
        ):
            unnamed = [
                *unnamed * self.detail.sums,
                ahead,
            ]  # A cursor has passed them, as that of `strtok` does.
        places += map(self._integer, unnamed)
        if self.detail.backwards:
            places.append(self._integer([found[-1][1] - 1 for found in zeros]))
        for term in places:
            self.contents.append(Nul(place.base, offset, term))
            self.limits.append(term.sym)
            lengths = self.detail.buffers if self.detail.sums else [place.array.length or 0]
            self.ceilings[term.sym] = {*self.ceilings.get(term.sym, ()), *self.detail.bounds, *lengths}
            self.given += [at_most(NULL, term)] * (not offset)
            self.given += [at_most(term.plus(1), place.end.term or NULL)] * (
                place.array.length is None or not place.array.path
            )

    def _values(self, term: Term) -> list[int]:
        return [value + term.off for value in self.integers[term.sym]]

    def _ranges(self) -> bool:
        """False if what some item owns is left out."""
        left = [set(held.owned) | set(held.focus) for held in self.view.holdings]
        for place in (place for place in self.places if not place.array.is_text):
            if not self._range(place):
                return False
            for row, sym in zip(left, place.syms, strict=True):
                row -= {item for item in row if item[:2] == (sym, place.array)}
        singles = [{place.syms[row] for place in self.places} for row in range(len(left))]
        return not any(
            item in held.focus or item.block in own
            for row, held, own in zip(left, self.view.holdings, singles, strict=True)
            for item in row
        )

    def _range(self, place: _Place) -> bool:
        layout, prefix = trimmed(place.array.item), self.draft.prefix
        fields = self.detail.described(layout, is_item=True)
        if not fields and not layout.arrays:
            return True
        rows = [list(self._runs(place, row, fields)) for row in range(len(place.syms))]
        forced = [cuts.start(len(rows))]
        focus = [
            [item.place for item in held.focus if item[:2] == (sym, place.array)]
            for held, sym in zip(self.view.holdings, place.syms, strict=True)
        ]
        if len(set(map(len, focus))) > 1:
            return False
        for column in zip(*focus, strict=True):
            index = self._integer(column, place.array.length)
            forced += [Edge(column, index), Edge(tuple(value + 1 for value in column), index.plus(1))]
        edges = cuts.choose(rows, [*forced, place.end], {**self.integers, **self.outer}, self.detail.cautious)
        terms = [edge.term or self._integer(edge.column) for edge in edges]
        inner = [field._replace(name=f"{prefix}.{field.name}") for field in fields]
        bound = {prefix + "this": THIS} | {
            name.name: field_symbol(f) for name, f in zip(inner, fields, strict=True)
        }
        for (low, high), (first, stop) in zip(pairwise(edges), pairwise(terms), strict=True):
            examples = [
                example
                for row, runs in enumerate(rows)
                for example in self._items(place, row, runs, range(low.column[row], high.column[row]), inner)
            ]
            body = self._body(examples, inner, layout, True) if examples else EMP
            if body is None:
                return False
            if body != EMP:
                self.contents.append(items(layout, place.base, place.array.offset, first, stop, body, bound))
                self.given += [at_most(first, stop), *[at_most(NULL, first)] * (not place.array.offset)]
                self.given += [at_most(stop, place.end.term or NULL)] * (not place.array.path)
        return True

    def _runs(self, place: _Place, row: int, fields: Sequence[Field]) -> Iterator[Run]:
        real, held, array, sym = self.view.real[row], self.view.holdings[row], place.array, place.syms[row]
        for first, length in place.blocks[row].runs(array.offset, array.item.size, 0, place.end.column[row]):
            part = _part(real, sym, array.offset + first * array.item.size, array.item)
            owned = held.owned.get(Item(sym, array, first), [])
            traits = [
                _trait(real, field, part.fields[field.offset], owned, held.core, self.detail.explicit)
                for field in fields
            ]
            texts = (
                any(a < inner.stop(part.size) and inner.offset < b for a, b in part.zeros)
                for inner in part.layout.arrays
                if inner.is_text
            )
            yield Run(first, length, (*traits, *(Trait.KNOWN if ends else Trait.UNKNOWN for ends in texts)))

    def _items(
        self, place: _Place, row: int, runs: Sequence[Run], indices: range, fields: Sequence[Field]
    ) -> Iterator[Snapshot]:
        """Each item as a heap of its own: its fields, and what it owns."""
        real, held, array, sym = self.view.real[row], self.view.holdings[row], place.array, place.syms[row]
        for first, length, _ in runs:
            if (index := max(first, indices.start)) < min(first + length, indices.stop):
                part, this = (
                    _part(real, sym, array.offset + index * array.item.size, array.item),
                    f"{sym}[{index}]",
                )
                values = {
                    self.draft.prefix + "this": Term(this),
                    **{f.name: part.fields[f.offset] for f in fields},
                }
                yield self._inside(row, values, held.owned.get(Item(sym, array, index), []), {this: part})

    def _inside(
        self, row: int, values: Mapping[str, Term], blocks: Collection[str], own: Mapping[str, Block]
    ) -> Snapshot:
        real = self.view.real[row]
        outer = {sym: column[row] for sym, column in self.table.columns.items()}
        outer |= {sym: constant(column[row]) for sym, column in (*self.outer.items(), *self.integers.items())}
        statics = {sym: block for sym, block in real.statics.items() if block.layout == LITERAL}
        around = {value.sym: real.block(value.sym) for value in values.values() if value.sym not in blocks}
        statics |= {sym: b for sym, b in around.items() if b and b.layout.arrays and not b.layout.pointers}
        return Snapshot({**outer, **values}, {sym: real.blocks[sym] for sym in blocks}, {**statics, **own})

    def _cells(self, stretch: Stretch, fields: Sequence[Field], this: str) -> Iterator[Snapshot]:
        for row, (found, forest) in enumerate(zip(stretch.walks, self.draft.forests, strict=True)):
            for sym in found.cells:
                block, nested = self.view.real[row].blocks[sym], forest.nested(sym)
                values = {f.name: block.fields.get(f.offset, constant(block.size)) for f in fields}
                nested += self.view.holdings[row].below([sym, *nested])
                yield self._inside(row, {this: Term(sym), **values}, nested, {sym: block})

    def _body(
        self, cells: Sequence[Snapshot], fields: Sequence[Field], layout: Layout, is_item: bool = False
    ) -> Formula | None:
        ceilings = {field.name: self.detail.ceilings(layout, field, is_item) for field in fields}
        around = {**self.outer, **self.integers}
        varying = [sym for sym, column in around.items() if len(set(column)) > 1]
        limits = [*self.limits, *varying * self.detail.cautious]
        context = Context([*around], limits, ceilings, ceilings.keys(), varying)
        return self.describe(cells, fields, [self.draft.prefix + "this", *self.table.columns], context)

    def _numeric(self) -> list[Fact]:
        indices = [sym for syms in self.indices.values() for sym in syms]
        context = replace(
            self.context,
            ceilings=self.ceilings,
            fields=[*self.context.fields, *indices],
            cautious=self.detail.cautious,
        )
        if all(
            place.array.is_text for place in self.places
        ):  # A string is as long as a count only by chance.
            context.varying = ()
        return Bounds(self.integers, self.outer, context).facts(self.given, self.detail.sums)


def _trait(
    snapshot: Snapshot, field: Field, value: Term, owned: Sequence[str], core: Sequence[str], zeros: bool
) -> Trait:
    if not field.scalar.pointer:
        return Trait.UNKNOWN if value.sym else Trait.ZERO if value == NULL and zeros else Trait.KNOWN
    if value.sym in owned:
        return Trait.OWNING
    if value == NULL:
        return Trait.ZERO
    return (
        Trait.KNOWN
        if value.sym in core or value.sym in snapshot.statics or value.sym[:1] == "&"
        else Trait.UNKNOWN
    )
