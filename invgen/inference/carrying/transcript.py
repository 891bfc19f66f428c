"""A symbolic state as a case of a formula, with a symbol of its own for each number that is to move."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from math import gcd

from invgen.inference.concretise import cell_of, is_string
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import locate, quotient, remainder
from invgen.kernel.symbolic.pieces import ZEROS, Loose, Slice
from invgen.kernel.symbolic.state import Kind, State
from invgen.layout import BYTES, LITERAL, Array, Field, Layout, Layouts
from invgen.learn.arrays import in_range, is_ranged, trimmed
from invgen.learn.detail import Detail
from invgen.logic.formula import THIS, Atom, Case, Cell, Content, Items, Nul, Segment, field_symbol, items
from invgen.logic.terms import Fact, Term, at_most, constant, equal, linear

MAX_TERMINATORS = 2
MAX_PARTS = 5
"""Of one array."""


class Unfit(Exception):
    """The state is better described by the network."""


class Transcript:
    """The state's `env` holds the values of names."""

    def __init__(
        self, state: State, detail: Detail, layouts: Layouts, is_stored: Callable[[Layout, Field], bool]
    ) -> None:
        self.state, self.detail, self.layouts, self.is_stored = state.copy(), detail, layouts, is_stored
        self.terms = {t.sym: Term(str(key), -t.off) for key, t in state.env.items() if str(key)[0] == "&"}
        """What each symbol of the state is in the case."""
        self.numbers: dict[str, Term] = {}
        """What each number of the case is in the state."""
        self.moving: dict[str, str] = {}
        """The numbers that are to move, each with the name or the field that it stands for."""
        self.exists: list[str] = []
        self.facts: list[Fact] = []
        self.atoms: list[Atom] = []
        self.contents: list[Content] = []
        self._cursors: list[tuple[Term, Term, str | None, bool]] = []
        self._others: dict[Term, list[tuple[Field, Term]]] = {}
        self._pending = list(self.terms)

    def case(self, names: Sequence[Field], moving: Container[str], dead: Sequence[Field]) -> Case:
        """It says nothing of the numbers but which are equal. A `dead` name is used if it leads to something new."""
        for name in sorted(names, key=lambda name: name.name in moving):
            self._name(name, name.name in moving)
        self._follow()
        owned = [sym for sym, block in self.state.blocks.items() if block.kind in (Kind.HEAP, Kind.LENT)]
        owned += (segment.start.sym for segment in self.state.segments)
        for name in dead:
            sym = self.state.env[name.name].sym
            if sym in owned and sym not in self.terms:
                self._name(name, False)
                self._follow()
        if any(sym not in self.terms and not self._is_read(sym) for sym in owned):
            raise Unfit
        atoms = tuple(self._completed(atom) if isinstance(atom, Cell) else atom for atom in self.atoms)
        return Case(tuple(self.exists), tuple(self.facts), atoms, tuple(self.contents))

    def _completed(self, cell: Cell) -> Cell:
        """With the other fields that hold one of the case's numbers, and so tell the matcher which that is."""
        held = (item for item in self._others.get(cell.address, ()) if item[1].sym in self.terms)
        return cell._replace(fields=(*cell.fields, *((f, value.substitute(self.terms)) for f, value in held)))

    def related(self) -> Iterator[Fact]:
        """The state's own facts about the numbers, other than bounds on differences."""
        named = {t.sym: self.terms[t.sym] for t in self.numbers.values() if t.sym in self.terms}
        for fact in self._reduced(named):
            own = _lowest(fact.substitute(named))
            if own.op == "==" and own.terms:
                yield from (Fact("<=", own.terms, own.const), Fact("<=", own.terms, own.const + 1).negated())
            elif own.op == "<=" and not own.sides():
                yield own

    def _reduced(self, named: Container[str]) -> list[Fact]:
        """With the other symbols eliminated, where an equation gives them."""
        facts = [fact for fact in self.state.facts if fact.op in ("==", "<=")]
        while found := next(
            ((f, s, k) for f in facts if f.op == "==" for s, k in f.terms if s not in named and abs(k) == 1),
            None,
        ):
            equation, sym, factor = found
            facts = [
                _plus(f, equation, -factor * dict(f.terms).get(sym, 0)) for f in facts if f is not equation
            ]
        return [fact for fact in facts if all(sym in named for sym, _ in fact.terms)]

    def _is_read(self, sym: str) -> bool:
        block = self.state.blocks.get(sym)
        return block is not None and block.protected

    # Values

    def _fresh(self) -> Term:
        self.exists.append(f"%0/c{len(self.exists)}")
        return Term(self.exists[-1])

    def _name(self, name: Field, is_moving: bool) -> None:
        value, term = self.state.env[name.name], Term(name.name)
        if is_moving and name.scalar.pointer:
            self._cursors.append((term, value, name.target, True))
        elif is_moving:
            self._moving(value, term)
        elif not value.sym or value.sym in self.terms:
            self.facts.append(equal(term, value.substitute(self.terms)))
        else:
            self._note(value, term, name.scalar.pointer, name.target)

    def _moving(self, value: Term, term: Term, name: str = "") -> Term:
        self.numbers[term.sym], self.moving[term.sym] = value, name or term.sym
        return term

    def _note(self, value: Term, term: Term, is_pointer: bool, target: str | None = None) -> None:
        self.terms[value.sym] = term.plus(-value.off)
        if not is_pointer:
            self.numbers[term.sym] = value
        elif value.sym not in self.state.blocks and locate(self.state, value):
            self._cursors.append((term, value, target, False))
        else:
            self._pending.append(value.sym)

    def _term(self, value: Term, is_pointer: bool | None = None, target: str | None = None) -> Term:
        if value.sym and value.sym not in self.terms:
            is_pointer = value.sym not in self.state.ranges if is_pointer is None else is_pointer
            self._note(value, self._fresh(), is_pointer, target)
        return value.substitute(self.terms)

    def _count(self, offset: Term, origin: int, stride: int) -> Term:
        if (count := quotient(self.state, [(offset.plus(-origin), 1)], stride)) is None:
            raise Unfit
        return count

    def _cursor(self, term: Term, value: Term, target: str | None, is_moving: bool) -> None:
        if (place := locate(self.state, value)) is None:
            raise Unfit
        (sym, offset), item = place, self.layouts.get(target)
        block, stride = self.state.blocks[sym], max(item.size, 1) if item else 1
        if is_moving and block.layout.fields and all(a.item.size != stride for a in block.layout.arrays):
            raise Unfit
        if (rest := remainder(self.state, [(offset, 1)], stride)) is None:
            rest, stride = 0, 1
        base, count = self._term(Term(sym, block.start), True), self._count(offset, rest, stride)
        index = self._moving(count, self._fresh(), term.sym) if is_moving else self._term(count, False)
        self.facts.append(linear("==", [(base, 1), (index, stride), (term, -1)], rest))

    # The heap

    def _follow(self) -> None:
        while self._pending or self._cursors:
            if not self._pending:
                self._cursor(*self._cursors.pop(0))
                continue
            if (sym := self._pending.pop(0)) in self.state.blocks:
                self._block(sym)
            for segment in self.state.segments:
                if segment.start.sym == sym:
                    self.atoms.append(self._segment(segment))

    def _segment(self, segment: Segment) -> Segment:
        for value in segment.terms():
            self._term(value)
        return segment.substitute(self.terms)

    def _block(self, sym: str) -> None:
        block = self.state.blocks[sym]
        base, layout = Term(sym, block.start).substitute(self.terms), block.layout
        if block.kind in (Kind.HEAP, Kind.LENT):
            cell = cell_of(self.state, sym)
            layout = BYTES.like(cell.layout) if cell.layout.is_string else cell.layout
            wanted = (f for f in self.detail.described(layout) if not in_range(layout, f.offset))
            fields = tuple((f, self._field(layout, f, dict(cell.fields)[f])) for f in wanted)
            size, width = self._factors(cell.size) if layout == BYTES else (cell.size, None)
            sizes = self._term(size, False), width and self._term(width, False)
            self.atoms.append(Cell(base, layout, sizes[0], fields, sizes[1]))
            steady = (item for item in cell.fields if not self.is_stored(layout, item[0]))
            self._others[base] = [
                (f, v) for f, v in steady if f not in dict(fields) and not in_range(layout, f.offset)
            ]
        elif base.sym[0] != "&" and is_string(block):
            self.atoms.append(Cell(base, LITERAL, self._term(block.size, False)))
        if block.kind in (Kind.HEAP, Kind.LENT) or (block.kind is Kind.VARIABLE and base.sym[0] == "&"):
            for array in (array for array in layout.arrays if is_ranged(layout, array)):
                self.contents += (self._terminators if array.is_text else self._ranges)(sym, base, array)

    def _factors(self, size: Term) -> tuple[Term, Term | None]:
        for (op, _, args), result in self.state.definitions.items():
            if result == size and op[0] == "*" and all(arg.sym for arg in args):
                return args[0], args[1]
        return size, None

    def _field(self, layout: Layout, field: Field, value: Term) -> Term:
        if not field.scalar.pointer and self.is_stored(layout, field):
            return self._moving(value, self._fresh())
        return self._term(value, field.scalar.pointer, field.target)

    def _is_inside(self, array: Array, start: Term, stop: Term) -> bool:
        end = constant(array.offset + (array.length or 0) * array.item.size)
        limits = [at_most(constant(array.offset), start), *[at_most(stop, end)] * bool(array.length)]
        return not array.path or all(map(self.state.proves, limits))

    def _terminators(self, sym: str, base: Term, array: Array) -> list[Content]:
        zeros = contents.zeros_from(self.state, sym, constant(array.offset))
        inside = [at for at in zeros if self._is_inside(array, at, at.plus(1))]
        known = contents.terminators(self.state, self.state.blocks[sym])
        inside.sort(key=lambda at: known.index(at) if at in known else len(known))
        places = (self._term(at.plus(-array.offset), False) for at in inside[:MAX_TERMINATORS])
        return [Nul(base, array.offset, place) for place in places]

    def _ranges(self, sym: str, base: Term, array: Array) -> list[Content]:
        block, item = self.state.blocks[sym], trimmed(array.item)
        fields = self.detail.described(item, is_item=True)
        zeros = (piece for piece in (*block.slices, *contents.gaps(block)) if piece.shape is ZEROS)
        slices = [piece for piece in block.slices if piece.shape is not ZEROS] + [*zeros] * bool(fields)
        found = [self._slice(piece, base, array) for piece in slices if self._is_inside(array, *piece[1:3])]
        values = [Loose(constant(at), *slot) for at, slot in block.slots.items()]
        values += (piece for piece in block.pieces if isinstance(piece, Loose))
        opened: dict[Term, list[tuple[Field, Term]]] = {}
        for piece in (
            piece for piece in values if fields and self._is_inside(array, piece.start, piece.stop)
        ):
            inner = remainder(self.state, [(piece.start.plus(-array.offset), 1)], item.size)
            field = next((f for f in fields if f.offset == inner and f.scalar == piece.scalar), None)
            if field and (slices or piece.value.sym in self.state.blocks or self.state.covering(piece.value)):
                index = self._count(piece.start, array.offset + field.offset, item.size)
                opened.setdefault(index, []).append((field, piece.value))
        if len(found) + len(opened) > MAX_PARTS or (item.arrays and len(block.slices) > 1):
            raise Unfit
        return [*found, *(self._item(item, base, array, *entry) for entry in opened.items())]

    def _slice(self, piece: Slice, base: Term, array: Array) -> Items:
        low, high = (self._term(self._count(end, array.offset, piece.stride), False) for end in piece[1:3])
        return Items(piece.shape, base, array.offset, low, high, tuple(map(self._term, piece.args)))

    def _item(
        self, item: Layout, base: Term, array: Array, index: Term, held: list[tuple[Field, Term]]
    ) -> Items:
        """One that was taken out of a range. Unless a name tells which, it had better go back."""
        if index.sym and index.sym not in self.terms:
            raise Unfit
        terms = ((Term(field_symbol(f)), self._term(value, f.scalar.pointer, f.target)) for f, value in held)
        body, low = Case(facts=tuple(equal(*pair) for pair in terms)), index.substitute(self.terms)
        bound = {sym: sym for sym in (THIS, *(field_symbol(f) for f, _ in held))}
        return items(item, base, array.offset, low, low.plus(1), (body,), bound)


def _plus(fact: Fact, equation: Fact, factor: int) -> Fact:
    parts = [*((Term(s), k) for s, k in fact.terms), *((Term(s), factor * k) for s, k in equation.terms)]
    return linear(fact.op, parts, fact.const + factor * equation.const)


def _lowest(fact: Fact) -> Fact:
    """With no common factor."""
    factor = gcd(*(k for _, k in fact.terms)) or 1
    return Fact(fact.op, tuple((sym, k // factor) for sym, k in fact.terms), -(-fact.const // factor))
