"""Completes the network's draft into a case: back links, fields, nested formulas and pure facts.

All of these are read off the snapshots. Only the draft decides which predicates there are.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from invgen.heap.snapshot import Snapshot, is_junk
from invgen.layout import BYTES, STRING, Field, Layout
from invgen.learn import numbers
from invgen.learn.bounds import Context
from invgen.learn.detail import Detail
from invgen.learn.draft import Draft, Single, Stretch
from invgen.learn.table import Column
from invgen.logic.formula import (
    EMP,
    SIZEOF,
    THIS,
    Atom,
    Case,
    Cell,
    Content,
    Formula,
    Nul,
    Segment,
    field_symbol,
    segment,
)
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal

Describe = Callable[[Sequence[Snapshot], Sequence[Field], Sequence[str], Context], Formula | None]
"""Predicts the body of a segment from heaps of its cells, the fields to describe and the outer symbols."""


class Assembly:
    def __init__(self, draft: Draft, names: Sequence[Field], detail: Detail, describe: Describe) -> None:
        self.draft, self.names, self.detail, self.describe = draft, names, detail, describe
        self.table = draft.table.copy()
        self.blocks = [snapshot.blocks for snapshot in draft.snapshots]
        self.exists = list(draft.exists)
        self.integers: dict[str, list[int]] = {}
        self.lengths: list[str] = []
        self.facts: list[Fact] = []
        self.contents: list[Content] = []

    def case(self) -> Case | None:
        values = [snapshot.values for snapshot in self.draft.snapshots]
        facts, pointers = self.facts, []
        for name in self.names:
            column = tuple(row[name.name] for row in values)
            if not name.scalar.pointer:
                self._number(name.name, column)
            elif name.name in self.table.columns:
                pointers.append(Term(name.name))
            else:
                facts.append(equal(Term(name.name), self.table.find(column) or Term(name.name)))
        stretches = [atom for atom in self.draft.atoms if isinstance(atom, Stretch)]
        leaves = {stretch.start: self._leaf(stretch) for stretch in stretches}
        backs = {stretch.start: self._back_links(stretch) for stretch in _in_chain_order(stretches)}
        cells = {atom.start: self._cell(atom) for atom in self.draft.atoms if isinstance(atom, Single)}
        if (literals := self._contents(list(cells.values()))) is None:
            return None
        atoms: list[Atom] = []
        for atom in self.draft.atoms:
            built = (
                cells[atom.start]
                if isinstance(atom, Single)
                else self._segment(atom, *backs[atom.start], leaves[atom.start])
            )
            if built is None:
                return None
            atoms.append(built)
        if not self._ranges():
            return None
        atoms += literals
        facts += (*self._apart(atoms, pointers), *self._numeric())
        case = Case(tuple(self.exists), tuple(dict.fromkeys(facts)), tuple(atoms), tuple(self.contents))
        return _tidied(case, self.detail.arrays)

    def _contents(self, cells: Sequence[Cell]) -> list[Atom] | None:
        """The atoms that the cells' arrays call for. None if the snapshots are too unlike in them."""
        return []

    def _ranges(self) -> bool:
        return True

    def _numeric(self) -> list[Fact]:
        return numbers.facts(self.integers, self.lengths, self.detail)

    def _body(self, cells: Sequence[Snapshot], fields: Sequence[Field], layout: Layout) -> Formula | None:
        return self.describe(cells, fields, [self.draft.prefix + "this", *self.table.columns], Context())

    def _existential(self) -> str:
        self.exists.append(f"{self.draft.prefix}f{len(self.exists)}")
        return self.exists[-1]

    def _term(self, column: Column) -> Term:
        return self.table.find(column) or self.table.add(self._existential(), column)

    def _term_in_rows(self, column: Column, known: list[int]) -> Term:
        """For a column that tells nothing outside the `known` rows."""
        return self.table.find(column) or self.table.find_in_rows(column, known) or self._term(column)

    def _number(self, sym: str, column: Column) -> Term:
        if not any(value.sym for value in column):
            self.integers[sym] = [value.off for value in column]
        return Term(sym)

    def _leaf(self, stretch: Stretch) -> Term:
        if not (column := stretch.leaves):
            return NULL
        return self._term_in_rows(column, [row for row, leaf in enumerate(column) if leaf != NULL])

    def _back_links(self, stretch: Stretch) -> tuple[Term | None, Term | None]:
        """`prev` and `last`, if every cell after the first points back to the one before it."""
        back, entry = stretch.spine.back, stretch.spine.back_entry
        if back is None:
            return None, None
        ends, before, known = self.table.column(stretch.end), [], []
        for row, (found, blocks, forest) in enumerate(
            zip(stretch.walks, self.blocks, self.draft.forests, strict=True)
        ):
            if any(
                blocks[sym].fields[back.offset] != (forest.parents[sym][0], entry) for sym in found.cells[1:]
            ):
                return None, None
            front = blocks.get(found.cells[0] if found.cells else ends[row].sym)
            same = front is not None and front.layout == stretch.layout
            before.append(front.fields[back.offset] if front and same else Term(f"?{self.draft.prefix}{row}"))
            known += [row] * bool(found.cells)
        prev = self._term_in_rows(tuple(before), known)
        if len(stretch.spine.links) > 1 and stretch.end == NULL:
            return prev, None
        walks = zip(stretch.walks, self.table.column(prev), strict=True)
        return prev, self._term(
            tuple(Term(found.last, entry) if found.last else value for found, value in walks)
        )

    def _cell(self, atom: Single) -> Cell:
        syms = [value.sym for value in self.table.column(atom.start)]
        blocks = [rows[sym] for rows, sym in zip(self.blocks, syms, strict=True)]
        layout = blocks[0].layout
        is_array = layout.is_many and not self.detail.arrays
        if is_array or any(block.layout != layout or block.size < layout.size for block in blocks):
            layout = BYTES.like(layout)
        sizes = tuple(constant(block.size // layout.unit) for block in blocks)
        size = sizes[0] if len(set(sizes)) == 1 else self._size(sizes)
        fields = layout.fields if self.detail.keys else self.detail.described(layout)
        return Cell(atom.start, layout, size, tuple((field, self._field(syms, field)) for field in fields))

    def _size(self, sizes: Column) -> Term:
        """Without arrays, a size that varies is only compared with numbers that it always equals."""
        if self.detail.arrays or [size.off for size in sizes] in self.integers.values():
            return self._number(self._existential(), sizes)
        return Term(self._existential())

    def _field(self, syms: Sequence[str], field: Field) -> Term:
        column = tuple(
            blocks[sym].fields[field.offset] for blocks, sym in zip(self.blocks, syms, strict=True)
        )
        return self._term(column) if field.scalar.pointer else self._number(self._existential(), column)

    def _segment(self, stretch: Stretch, prev: Term | None, last: Term | None, leaf: Term) -> Segment | None:
        layout, spine = stretch.layout, stretch.spine
        links = spine.links
        if self.detail.thin and leaf == NULL:
            used = {
                link
                for found, blocks in zip(stretch.walks, self.blocks, strict=True)
                for sym in found.cells
                for link in links
                if blocks[sym].fields[link.offset] != NULL
            }
            links = tuple(link for link in links if link in used) or links
        if len(links) < len(spine.links) and last is None:
            prev = None
        back = spine.back if prev else None
        others = [field for field in self.detail.described(layout) if field not in (*links, back)]
        others += (
            links
            if self.detail.successors and leaf == NULL and not all(field.scalar.pointer for field in others)
            else ()
        )
        sizes = {
            blocks[sym].size
            for found, blocks in zip(stretch.walks, self.blocks, strict=True)
            for sym in found.cells
        }
        others += [SIZEOF] * (sizes != {layout.size})
        inner = [field._replace(name=f"{self.draft.prefix}.{field.name}") for field in others]
        this = self.draft.prefix + "this"
        body: Formula | None = EMP
        if inner or (layout.arrays and self.detail.arrays):
            body = self._body(list(self._cells(stretch, inner, this)), inner, layout)
        if body is None:
            return None
        if SIZEOF in others and not any(inner[-1].name in case.free() for case in body):
            least = at_most(constant(layout.size), Term(inner[-1].name))
            body = tuple(case._replace(facts=(*case.facts, least)) for case in body)
        length = None
        if self.detail.lengths and len(links) == 1 and len(spine.links) == 1:
            length = self._number(
                self._existential(), tuple(constant(len(found.cells)) for found in stretch.walks)
            )
            self.lengths.append(length.sym)
        bound = {this: THIS} | {
            name.name: field_symbol(field) for name, field in zip(inner, others, strict=True)
        }
        return segment(
            layout, links, stretch.start, leaf if stretch.end == NULL else stretch.end,
            entry=spine.entry, back=back, back_entry=spine.back_entry,
            prev=prev, last=last, length=length, leaf=leaf, body=body, bound=bound,
        )  # fmt: skip

    def _cells(self, stretch: Stretch, fields: Sequence[Field], this: str) -> Iterator[Snapshot]:
        """Each cell of the segment as a heap of its own: its fields, and what it owns."""
        for row, (found, forest) in enumerate(zip(stretch.walks, self.draft.forests, strict=True)):
            outer = {sym: column[row] for sym, column in self.table.columns.items()}
            blocks = self.blocks[row]
            for sym in found.cells:
                own = {f.name: blocks[sym].fields.get(f.offset) or constant(blocks[sym].size) for f in fields}
                values = {**outer, this: Term(sym), **own}
                yield Snapshot(values, {inner: blocks[inner] for inner in forest.nested(sym)})

    def _apart(self, atoms: Sequence[Atom], pointers: Sequence[Term]) -> Iterator[Fact]:
        """Disequalities that hold throughout and that separation does not already give."""
        following = {atom.start: atom.end for atom in atoms if isinstance(atom, Segment)}
        pairs = []
        for start in following:
            end, seen = following[start], {start}
            while end not in seen:
                pairs.append((start, end))
                seen.add(end)
                end = following.get(end, end)
        for atom in atoms:
            if isinstance(atom, Segment) and atom.last and atom.last.sym and not atom.shape.is_tree:
                pairs.append((atom.start, atom.last.plus(atom.shape.entry - atom.shape.back_entry)))
        placed = {term.sym for atom in atoms for term in atom.terms()[:1]}
        pairs += [(name, NULL) for name in pointers if name.sym not in placed]
        for a, b in pairs:
            rows = zip(self.table.column(a), self.table.column(b), self.blocks, strict=True)
            if all(x != y and (x.sym in blocks or not (is_junk(x) or is_junk(y))) for x, y, blocks in rows):
                yield differ(a, b)


def _in_chain_order(stretches: Sequence[Stretch]) -> list[Stretch]:
    """A segment comes after the one that ends at its start, whose `last` is its `prev`."""
    ordered, rest = [], list(stretches)
    while rest:
        ends = {stretch.end for stretch in rest}
        ordered.append(next((stretch for stretch in rest if stretch.start not in ends), rest[0]))
        rest.remove(ordered[-1])
    return ordered


def _tidied(case: Case, thoroughly: bool) -> Case:
    """Put constants, or `thoroughly` any terms, in place of the existentials that equal them."""
    values: dict[str, Term] = {}
    for fact in case.facts:
        sides = (
            fact.substitute(values).sides()
            if fact.op == "==" and (thoroughly or len(fact.terms) == 1)
            else None
        )
        bound = [side for side in sides or () if side.sym in case.exists]
        if sides and bound:
            gone = max(bound, key=lambda side: case.exists.index(side.sym))
            step = {gone.sym: sides[sides[0] == gone].plus(-gone.off)}
            values = {sym: term.substitute(step) for sym, term in values.items()} | step
    tidy = case._replace(exists=()).instantiate(values, str)
    facts = tuple(dict.fromkeys(fact for fact in tidy.facts if fact.terms))
    contents = tuple(dict.fromkeys(tidy.contents))
    return without_unused(Case(case.exists, facts, _in_reading_order(list(tidy.atoms)), contents))


def _in_reading_order(atoms: list[Atom]) -> tuple[Atom, ...]:
    """Each structure from its root onwards. The order is also a good one for matching."""

    def targets(atom: Atom) -> list[str]:
        terms = (
            [value for field, value in atom.fields if field.scalar.pointer]
            if isinstance(atom, Cell)
            else [atom.end]
        )
        backs = (
            {other.last.sym for other in atoms if isinstance(other, Segment) and other.last}
            if isinstance(atom, Cell)
            else ()
        )
        return [term.sym for term in terms if term.sym not in backs and term.sym != atom.terms()[0].sym]

    left = {atom.terms()[0].sym: atom for atom in atoms}
    if len(left) < len(atoms):
        return tuple(atoms)
    ordered = []
    while left:
        reached = {sym for atom in left.values() for sym in targets(atom)}
        roots = (
            [sym for sym in left if sym not in reached]
            or [sym for sym in left if sym[0] != "%"]
            or list(left)
        )
        pending = roots[:1]
        while pending:
            if (atom := left.pop(pending.pop(), None)) is not None:
                ordered.append(atom)
                pending += reversed(targets(atom))
    return tuple(ordered)


def without_unused(case: Case) -> Case:
    """Drop the fields, lengths and existentials that nothing else mentions."""
    uses = Counter(case.symbols())

    def says_something(term: Term) -> bool:
        return uses[term.sym] > 1 or term.sym not in case.exists

    atoms = tuple(
        atom._replace(fields=tuple(item for item in atom.fields if says_something(item[1])))
        if isinstance(atom, Cell)
        else atom._replace(length=atom.length if atom.length and says_something(atom.length) else None)
        for atom in case.atoms
    )
    ends = {
        p.base: p
        for p in case.contents
        if isinstance(p, Nul) and not p.offset and not says_something(p.place)
    }
    strings = {a for a in atoms if isinstance(a, Cell) and a.address in ends and a.layout.bare == BYTES.name}
    atoms = tuple(
        a._replace(layout=STRING.like(a.layout)) if isinstance(a, Cell) and a in strings else a for a in atoms
    )
    said = {ends[cell.address] for cell in strings}
    case = case._replace(atoms=atoms, contents=tuple(part for part in case.contents if part not in said))
    left = set(case.symbols())
    return case._replace(exists=tuple(sym for sym in case.exists if sym in left))
