"""Does a concrete heap satisfy a formula? Plain walking, with no code shared with the prover."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, product
from math import inf

from msgspec import Struct

from invgen.heap.snapshot import Block, Snapshot, is_junk, joined
from invgen.layout import BYTES, INT, LITERAL, Field
from invgen.logic import definitions
from invgen.logic.formula import (
    EMP,
    SIZEOF,
    THIS,
    Atom,
    Case,
    Cell,
    Content,
    Formula,
    Instance,
    Items,
    Ref,
    Segment,
    Shape,
    counter,
    field_symbol,
)
from invgen.logic.terms import NULL, Fact, Term, constant, linear

Values = dict[str, Term]
Part = Atom | Content | Instance | Ref
Found = Iterator[tuple[Values, list[str]]]
"""Ways to hold: the values of the symbols, and the blocks that are used."""
EXTENT = "%extent"
"""Among the values for an item's body: its size."""
MAX_OPTIONS = 64
"""For the place of a zero, or an end of a range, that nothing determines."""
PATIENCE = 400
"""How many alternatives are tried with `junk_is_any`, where a missed witness only costs a prediction."""


def satisfies(snapshot: Snapshot, formula: Formula, *, junk_is_any: bool = False) -> bool:
    return any(witness(snapshot, case, junk_is_any=junk_is_any) is not None for case in formula)


def contains(snapshot: Snapshot, formula: Formula) -> bool:
    """Whether a part of the heap satisfies the formula. The rest is a frame."""
    found = (_Evaluation(snapshot, True).case(case, snapshot.values) for case in formula)
    return any(len(used) == len(set(used)) for ways in found for _, used in ways)


def judge(snapshot: Snapshot, formula: Formula) -> bool | None:
    """Like `satisfies`, but None where walking the heap cannot settle it, so that an answer is certain."""
    judgement = _Judgement(snapshot)
    if any(judgement.witness(case) is not None for case in formula):
        return True
    return None if judgement.doubted else False


def witness(snapshot: Snapshot, case: Case, *, junk_is_any: bool = False) -> Values | None:
    """Values for all symbols under which the case describes exactly this heap.

    Junk is an address like no other. With `junk_is_any` it could be any value, so no fact about it holds.
    """
    return _Evaluation(snapshot, junk_is_any).witness(case)


class Walk(Struct, frozen=True):
    """The cells of a segment, parents first."""

    cells: list[str]
    last: str | None
    """The cell that links to the end."""


def walk(
    blocks: Mapping[str, Block],
    layout: str,
    entry: int,
    links: Sequence[int],
    start: Term,
    end: Term,
    leaf: Term = NULL,
) -> Walk | None:
    """Follow the links at these offsets from `start` to `end`. None if that is no segment."""
    cells: dict[str, None] = {}
    last, reached = None, 0
    pending: list[tuple[Term, str | None]] = [(start, None)]
    while pending:
        at, parent = pending.pop()
        if at == end:
            last, reached = parent, reached + 1
        elif at != leaf:
            block = blocks.get(at.sym)
            if block is None or at.off != entry or block.layout.name != layout or at.sym in cells:
                return None
            cells[at.sym] = None
            for offset in links:
                pending.append((block.fields[offset], at.sym))
    return Walk(list(cells), last) if reached == 1 or (reached and end == leaf) else None


class _Evaluation:
    def __init__(self, snapshot: Snapshot, junk_is_any: bool) -> None:
        self.snapshot = snapshot
        self.blocks = snapshot.blocks
        self.junk_is_any = junk_is_any
        self.fuel = PATIENCE if junk_is_any else inf
        self.fresh = counter("%u")

    def witness(self, case: Case) -> Values | None:
        """What is only lent to be read need not be described."""
        for values, used in self.case(case, self.snapshot.values):
            if len(used) == len(taken := set(used)) and all(
                s in taken or self.blocks[s].layout.is_read for s in self.blocks
            ):
                return values
        return None

    def case(self, case: Case, outer: Mapping[str, Term]) -> Found:
        values = dict(outer)
        for sym in case.exists:
            values.pop(sym, None)
        facts = self._facts(case.facts, values)
        if facts is not None:
            yield from self._atoms(case.parts(), facts, values, [])

    def _facts(self, facts: Sequence[Fact], values: Values) -> list[Fact] | None:
        """Check what can be checked and solve equations. Gives the other facts, or None if one is false."""
        waiting = []
        for fact in facts:
            unknown = [(sym, k) for sym, k in fact.terms if sym not in values and sym[0] != "&"]
            if len(unknown) == 1 and fact.op == "==":
                sym, factor = unknown[0]
                _, terms, const = linear(
                    "<=", [(values.get(s) or Term(s), k) for s, k in fact.terms if s != sym], fact.const
                )
                if const % factor == 0 and (not terms or (len(terms) == 1 and terms[0][1] == -factor)):
                    values[sym] = Term(terms[0][0] if terms else "", -const // factor)
                    return self._facts([f for f in facts if f is not fact], values)
            if unknown:
                waiting.append(fact)
            elif not self._holds(fact, values):
                return None
        return waiting

    def _holds(self, fact: Fact, values: Values) -> bool:
        known = fact.substitute(values)
        if not known.terms:
            return known.holds_at(known.const)
        junk = sum(is_junk(Term(sym)) for sym, _ in known.terms)
        return fact.op == "!=" and not (
            self.junk_is_any and junk and not any(s[0] == "@" for s, _ in known.terms)
        )

    def _may_hold(self, facts: Sequence[Fact], values: Values) -> bool:
        """Facts about symbols that nothing in the heap determines."""
        return all(fact.op != "==" for fact in facts)

    def _atoms(self, atoms: Sequence[Part], facts: Sequence[Fact], values: Values, used: list[str]) -> Found:
        if not atoms:
            if self._may_hold(facts, values):
                yield values, used
            return
        rest: Sequence[Part]
        for index, atom in enumerate(atoms):
            if _missing(atom, values) is None:
                rest = (*atoms[:index], *atoms[index + 1 :])
                if isinstance(atom, Instance):
                    yield from self._instance(atom, rest, facts, values, used)
                    return
                steps = self._part(atom, dict(values))
                break
        else:
            steps, rest = self._guess(atoms, values), atoms
        for bound, more in steps:
            waiting = self._facts(facts, bound) if facts else facts
            if waiting is not None:
                yield from self._atoms(rest, waiting, bound, used + more)

    def _instance(
        self, instance: Instance, rest: Sequence[Part], facts: Sequence[Fact], values: Values, used: list[str]
    ) -> Found:
        """Each way of its definition in its place. A way has facts alone or takes a further block, so this ends."""
        is_taken = instance.root.substitute(values).sym in used
        for way in definitions.first(instance, self.fresh):
            bound = dict(values)
            if (
                not (way.atoms and is_taken)
                and (waiting := self._facts((*facts, *way.facts), bound)) is not None
            ):
                yield from self._atoms((*way.parts(), *rest), waiting, bound, used)

    def _ref(self, ref: Ref, values: Values) -> Found:
        target = ref.target.substitute(values)
        block = self.blocks.get(target.sym)
        if target == NULL or (block and block.layout == ref.layout and not target.off):
            yield values, []

    def _part(self, part: Atom | Content | Ref, values: Values) -> Found:
        if isinstance(part, Ref):
            return self._ref(part, values)
        if isinstance(part, Cell):
            return self._cell(part, values)
        return self._segment(part, values) if isinstance(part, Segment) else self._content(part, values)

    def _guess(self, atoms: Sequence[Part], values: Values) -> Found:
        """Try the values that the heap offers for a symbol that nothing determines."""
        for atom in atoms:
            start = _value(atom.start, values) if isinstance(atom, Segment) else None
            if isinstance(atom, Segment) and start is not None and _value(atom.end, values) is None:
                term, options = atom.end, self._ahead(atom, start)
                break
        else:
            atom = atoms[0]
            term = _missing(atom, values) or NULL
            entry = atom.shape.entry if isinstance(atom, Segment) else 0
            if isinstance(atom, Instance) and atom.definition.roots:
                entry = -atom.definition.roots[0].address.off
            fields = (value for block in self.blocks.values() for value in block.fields.values())
            is_literal = isinstance(atom, Cell) and atom.layout == LITERAL
            starts = (Term(sym, entry) for sym in (self.snapshot.statics if is_literal else self.blocks))
            options = list(dict.fromkeys(chain(starts, [NULL], self.snapshot.values.values(), fields)))
            options.append(Term("?" + term.sym))
        for option in options:
            if self._tired():
                return
            yield {**values, term.sym: option.plus(-term.off)}, []

    def _tired(self) -> bool:
        self.fuel -= 1
        return self.fuel < 0

    def _ahead(self, segment: Segment, start: Term) -> list[Term]:
        found, seen = [start], {start}
        for at in found:
            block = self.blocks.get(at.sym)
            if block is not None and block.layout == segment.shape.layout:
                fresh = {block.fields[link.offset] for link in segment.shape.links} - seen
                seen |= fresh
                found.extend(sorted(fresh))
        return found

    def _cell(self, cell: Cell, values: Values) -> Found:
        at = cell.address.substitute(values)
        layout, block = (
            cell.layout,
            (self.snapshot.statics if cell.layout == LITERAL else self.blocks).get(at.sym),
        )
        if block is None or block.size % layout.unit:
            return
        if layout == LITERAL:
            size = _value(cell.size, values) or constant(block.text_size(at.off) or 0)
            is_text = block.layout == LITERAL and at.off >= 0 and 0 < size.off <= INT.high and not size.sym
            if is_text and block.is_zero(at.off + size.off - 1) and _bind(cell.size, size, values):
                yield values, []
            return
        if at.off or block.size < layout.size or not _has_size(cell, block.size, values):
            return
        if (layout.is_string and not (block.layout.is_string or _with_zeros(block).zeros)) or (
            cell.fields and layout != block.layout
        ):
            return
        if (
            layout != block.layout
            and block.layout.pointers
            and not (layout.is_many or layout.bare == BYTES.name)
        ):
            return
        if all(_bind(term, _read(block, at.sym, field), values) for field, term in cell.fields):
            yield values, [at.sym]

    def _content(self, part: Content, values: Values) -> Found:
        base = part.base.substitute(values)
        if (block := self.snapshot.block(base.sym)) is None:
            return
        block = _with_zeros(block)
        is_item = part.base.sym == THIS and EXTENT in values
        origin, end = base.off + part.offset, base.off + values[EXTENT].off if is_item else block.size
        if isinstance(part, Items):
            yield from self._items(
                part, values, Term(base.sym, origin), (end - origin) // part.shape.layout.size
            )
        elif (place := _value(part.place, values)) is not None:
            if not place.sym and base.off <= origin + place.off < end and block.is_zero(origin + place.off):
                yield values, []
        else:
            stretches = [range(max(start, origin), min(stop, end)) for start, stop in block.zeros]
            places = (
                at
                for zeros in stretches
                for at in (*zeros[: MAX_OPTIONS // 2], *zeros[MAX_OPTIONS // 2 :][-1:])
            )
            for at in islice(places, 4 * MAX_OPTIONS):
                yield {**values, part.place.sym: constant(at - origin - part.place.off)}, []

    def _items(self, part: Items, values: Values, origin: Term, count: int) -> Found:
        block, stride = self.snapshot.block(origin.sym), part.shape.layout.size
        assert block
        low, high = _value(part.low, values), _value(part.high, values)
        if low is None or high is None:
            term, edges = (
                part.high if low else part.low,
                [first for first, _ in block.runs(origin.off, stride, 0, count)],
            )
            for index in dict.fromkeys((count, *edges[:MAX_OPTIONS], *range(min(count, MAX_OPTIONS)))):
                yield from self._items(part, {**values, term.sym: constant(index - term.off)}, origin, count)
            return
        if low.sym or high.sym or not 0 <= low.off <= high.off <= count:
            return
        args = [_value(arg, values) for arg in part.args]
        inner = {f"%{index}": arg for index, arg in enumerate(args) if arg} | {EXTENT: constant(stride)}
        nested = []
        for first, repeats in block.runs(origin.off, stride, low.off, high.off):
            for index in range(first, first + (min(repeats, MAX_OPTIONS) if part.shape.uses_address else 1)):
                at = origin.plus(index * stride)
                fields = (
                    (f, _read(block, at.sym, f._replace(offset=at.off + f.offset))) for f in part.shape.fields
                )
                inner |= part.shape.bindings((), at, fields)
                ways = list(self._ways(part.shape, inner))
                if not ways:
                    return
                for number, arg in enumerate(part.args):  # An item may give a value to an argument.
                    if (value := ways[0][0].get(f"%{number}")) is not None:
                        inner[f"%{number}"] = value
                        _bind(arg, value, values)
                nested.append([used for _, used in ways])
        yield from self._choices(values, [], nested)

    def _ways(self, shape: Shape, values: Values) -> Found:
        """In which a body holds. Where a case has no segment with an open end, the first is as good as any."""
        for case in shape.body:
            is_settled = not any(isinstance(a, Segment) and a.end.sym in case.exists for a in case.atoms)
            yield from islice(self.case(case, values), 1 if is_settled and case.contents else None)

    def _choices(self, values: Values, cells: list[str], nested: list[list[list[str]]]) -> Found:
        """Each way to take one option for what each cell or item owns, the largest first."""
        nested = [
            sorted({frozenset(used): used for used in options}.values(), key=len, reverse=True)
            if len(options) > 1
            else options
            for options in nested
        ]
        for choice in product(*nested):
            yield dict(values), cells + [sym for used in choice for sym in used]
            if any(len(options) > 1 for options in nested) and self._tired():
                return

    def _segment(self, segment: Segment, values: Values) -> Found:
        shape, blocks = segment.shape, self.blocks
        start, end = segment.start.substitute(values), segment.end.substitute(values)
        links = [link.offset for link in shape.links]
        found = walk(
            blocks, shape.layout.name, shape.entry, links, start, end, segment.leaf.substitute(values)
        )
        if found is None or (
            segment.length and not _bind(segment.length, constant(len(found.cells)), values)
        ):
            return
        if shape.back and segment.prev and not self._backwards(segment, segment.prev, found, values):
            return
        if not shape.is_open and any(blocks[sym].size != shape.layout.size for sym in found.cells):
            return
        if shape.body == EMP:
            yield values, found.cells
            return
        inner = segment.substitute(values).bindings(NULL, ())
        symbols = [(field_symbol(field), field.offset) for field in shape.fields]
        nested = []
        for sym in found.cells:
            inner[THIS], fields = Term(sym), blocks[sym].fields
            inner[field_symbol(SIZEOF)] = constant(blocks[sym].size)
            for symbol, offset in symbols:
                inner[symbol] = fields[offset]
            options = [used for _, used in self._ways(shape, inner)]
            if not options:
                return
            nested.append(options)
        yield from self._choices(values, found.cells, nested)

    def _backwards(self, segment: Segment, prev: Term, found: Walk, values: Values) -> bool:
        shape, blocks = segment.shape, self.blocks
        assert shape.back
        back, inside = shape.back.offset, set(found.cells[1:])
        for sym in found.cells:
            for link in shape.links:
                child = blocks[sym].fields[link.offset].sym
                if child in inside and blocks[child].fields[back] != (sym, shape.back_entry):
                    return False
        if found.last is not None:
            front = _bind(prev, blocks[found.cells[0]].fields[back], values)
            return front and (
                not segment.last or _bind(segment.last, Term(found.last, shape.back_entry), values)
            )
        if not segment.last:
            return True
        before, last = _value(prev, values), _value(segment.last, values)
        common = before or last or Term("?" + prev.sym)
        return _bind(prev, common, values) and _bind(segment.last, common, values)


class _Judgement(_Evaluation):
    """It accepts only what is certain, and notes when it may have refused too much."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot, junk_is_any=False)
        self.doubted = False
        self.addresses: dict[str, int] = {}

    def _holds(self, fact: Fact, values: Values) -> bool:
        """Each block and each piece of junk lies at a number of its own, far from all others."""
        known = fact.substitute(values)
        place = self.addresses.setdefault
        total = sum(k * place(sym, 1 << 80 + 16 * len(self.addresses)) for sym, k in known.terms)
        return known.holds_at(total + known.const)

    def _content(self, part: Content, values: Values) -> Found:
        """Only some of the places and ends that nothing determines are tried."""
        self.doubted |= any(_value(term, values) is None for term in part.terms())
        return super()._content(part, values)

    def _guess(self, atoms: Sequence[Part], values: Values) -> Found:
        """Only some widths are tried."""
        self.doubted |= any(isinstance(atom, Cell) and bool(atom.width) for atom in atoms)
        return super()._guess(atoms, values)

    def _may_hold(self, facts: Sequence[Fact], values: Values) -> bool:
        certain = all(fact.op == "!=" for fact in facts)
        self.doubted |= not certain
        return certain

    def _segment(self, segment: Segment, values: Values) -> Found:
        """`walk` finds one hole, but by the definition any link that holds the end can be it."""
        if segment.shape.is_tree:
            end, blocks = segment.end.substitute(values), self.blocks.values()
            holders = sum(b.fields.get(link.offset) == end for b in blocks for link in segment.shape.links)
            self.doubted |= holders > 1 and (
                end != segment.leaf.substitute(values) or segment.last is not None
            )
        return super()._segment(segment, values)

    def _backwards(self, segment: Segment, prev: Term, found: Walk, values: Values) -> bool:
        """An empty segment only equates `prev` and `last`, so a value for both is a guess."""
        if found.last is None and segment.last:
            self.doubted |= _value(prev, values) is None and _value(segment.last, values) is None
        return super()._backwards(segment, prev, found, values)


def _has_size(cell: Cell, size: int, values: Values) -> bool:
    """No bytes at all are any number of items of no width."""
    width = cell.width.substitute(values) if cell.width else constant(cell.layout.unit)
    count = _value(cell.size, values)
    if width.sym or width.off < 0 or (cell.width and count and (count.sym or count.off < 0)):
        return False
    return (
        not size % width.off and _bind(cell.size, constant(size // width.off), values)
        if width.off
        else not size
    )


def _with_zeros(block: Block) -> Block:
    """A block with no array, such as a single character, has its zeros only in its fields."""
    fields = () if block.layout.arrays else block.layout.fields
    zeros = [(f.offset, f.offset + f.scalar.size) for f in fields if block.fields.get(f.offset) == NULL]
    return block._replace(zeros=joined((*block.zeros, *zeros))) if zeros else block


def _read(block: Block, sym: str, field: Field) -> Term:
    return (
        block.fields.get(field.offset)
        or block.read(field.offset, field.scalar.size)
        or Term(f"?{sym}+{field.offset}")
    )


def _value(term: Term, values: Values) -> Term | None:
    return term.substitute(values) if not term.sym or term.sym in values or term.sym[0] == "&" else None


def _bind(term: Term, value: Term, values: Values) -> bool:
    known = _value(term, values)
    if known is None:
        values[term.sym] = value.plus(-term.off)
    return known is None or known == value


def _missing(atom: Part, values: Values) -> Term | None:
    """A term that must have a value before the atom can be walked."""
    if isinstance(atom, Cell) and atom.width and _value(atom.width, values) is None:
        return atom.width
    for term in (
        (atom.start, atom.end, atom.leaf, *atom.args) if isinstance(atom, Segment) else atom.terms()[:1]
    ):
        if term.sym and term.sym not in values and term.sym[0] != "&":
            return term
    return None
