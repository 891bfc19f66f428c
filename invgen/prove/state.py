"""A symbolic heap: separate blocks and segments, with facts about the symbols in them.

Equalities are substituted away, so two terms are known equal exactly when they are the same term.
Every method that can find a contradiction returns False for it, after which the state is to be dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from invgen.layout import INT, LITERAL, LP64, Array, DataModel, Layout, Scalar
from invgen.logic import definitions, unfold
from invgen.logic.formula import THIS, Atom, Case, Cell, Content, Instance, Nul, Ref, Segment, Shape
from invgen.logic.reading import is_read
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal, linear
from invgen.prove import solver
from invgen.prove.pieces import Cut, Home, Loose, Open, Piece, Slice, Text
from invgen.prove.solver import ANY, Definition, Operation, Range

FIRST_ADDRESS = 4096
"""No block lies below this, so a small offset from NULL points into none."""
MAX_EXPANDED = 6
"""How many instances are unfolded in the search for a contradiction."""
RAW, TYPED = "", "*"
"""How a slot was written: in a way that any type may read, or as some type with its scalar."""


class Kind(Enum):
    HEAP = "heap"
    VARIABLE = "variable"
    LENT = "lent"
    """A caller's memory, which may be part of a larger block: it cannot be freed."""
    CONSTANT = "constant"
    FUNCTION = "function"


class Slot(NamedTuple):
    scalar: Scalar
    value: Term
    alias: str = TYPED
    """`RAW`, `TYPED`, or the name of the type that it was written as."""


class Block(NamedTuple):
    start: int
    """The block's address is its symbol plus this."""
    size: Term
    kind: Kind
    layout: Layout
    """It names the block and guides what is remembered. Its fields lie inside the block, as slots and pieces do."""
    slots: dict[int, Slot]
    """Known contents, by offset from the start. They never overlap, and the dict is never changed."""
    zero: bool = False
    """The bytes outside the slots are zero."""
    pieces: tuple[Piece, ...] = ()
    protected: bool = False
    """A `const` local that has its value, or memory that a caller lends only to be read."""

    @property
    def is_writable(self) -> bool:
        return self.kind not in (Kind.CONSTANT, Kind.FUNCTION) and not self.protected

    @property
    def slices(self) -> list[Slice]:
        return [piece for piece in self.pieces if isinstance(piece, Slice)]

    @property
    def described(self) -> tuple[Array, ...]:
        """The arrays of which a piece may say more than the slots do."""
        return self.layout.arrays if self.pieces else ()

    def values(self) -> list[Term]:
        loose = [piece.value for piece in self.pieces if isinstance(piece, Loose)] if self.pieces else []
        return [slot.value for slot in self.slots.values()] + loose

    def changed(self, change: Callable[[Term], Term]) -> Block:
        """With the value of each slot replaced."""
        return self._replace(
            slots={at: Slot(s, change(value), alias) for at, (s, value, alias) in self.slots.items()}
        )

    @property
    def extent(self) -> int:
        """How many addresses surely belong to it and to no other block."""
        return 1 if self.size.sym else max(self.size.off, 1)


class Step(NamedTuple):
    """One entry in the record of a proof, linked to the one before it."""

    rule: str
    data: tuple[object, ...]
    before: Step | None


def steps(last: Step | None) -> list[Step]:
    found = []
    while last is not None:
        found.append(last)
        last = last.before
    return found[::-1]


class Unfold(NamedTuple):
    """A case split on a segment: empty, or with its first or its final cell explicit."""

    segment: Segment
    final: bool = False


class Expand(NamedTuple):
    """A case split on an instance: by its first step, or by the last one before its hole."""

    instance: Instance
    final: bool = False


Question = Fact | Unfold | Expand | Ref | Open | Cut
"""A `Ref` asks which cell its target is."""


class Undecided(Exception):
    """The state is to be split, and what raised this is to be done again in each part."""

    def __init__(self, question: Question) -> None:
        self.question = question


class State:
    __slots__ = (
        "blocks",
        "count",
        "definitions",
        "env",
        "facts",
        "hypotheses",
        "instances",
        "refs",
        "watched",
        "lost",
        "model",
        "ranges",
        "segments",
        "trail",
    )

    def __init__(self, model: DataModel = LP64) -> None:
        self.model = model
        self.env: dict[Hashable, Term] = {}
        self.blocks: dict[str, Block] = {}
        self.segments: list[Segment] = []
        self.instances: list[Instance] = []
        self.refs: tuple[Ref, ...] = ()
        self.hypotheses: frozenset[object] = frozenset()
        """In the proof of a lemma: those that may be used for a part of this heap."""
        self.watched: frozenset[Layout] = frozenset()
        """There too: the types that the rest of the heap may have a `ref` to."""
        self.facts: dict[Fact, None] = {}
        self.ranges: dict[str, Range] = {}
        self.definitions: dict[Operation, Term] = {}
        self.lost = False
        """There may be more to the heap: what items owned when they were overwritten or freed."""
        self.count = 0
        self.trail: Step | None = None

    def copy(self) -> State:
        twin = State.__new__(State)
        twin.env, twin.blocks, twin.segments = self.env.copy(), self.blocks.copy(), self.segments.copy()
        twin.facts, twin.ranges, twin.definitions = (
            self.facts.copy(),
            self.ranges.copy(),
            self.definitions.copy(),
        )
        twin.count, twin.trail, twin.model, twin.lost = self.count, self.trail, self.model, self.lost
        twin.instances, twin.refs = self.instances.copy(), self.refs
        twin.hypotheses, twin.watched = self.hypotheses, self.watched
        return twin

    def record(self, rule: str, *data: object) -> None:
        self.trail = Step(rule, data, self.trail)

    def fresh(self) -> str:
        self.count += 1
        return f"#{self.count}"

    def unknown(self, scalar: Scalar) -> Term:
        """Any value of the type."""
        return Term(self.fresh()) if scalar.pointer else self.between(scalar.low, scalar.high)

    def between(self, low: float, high: float) -> Term:
        if low == high:
            return constant(int(low))
        sym = self.fresh()
        self.ranges[sym] = (low, high)
        return Term(sym)

    def range(self, term: Term) -> Range:
        low, high = self.ranges.get(term.sym, ANY) if term.sym else (0, 0)
        return low + term.off, high + term.off

    def total(self, parts: Iterable[tuple[Term, int]]) -> Term:
        """A term for an exact linear sum. The same sum gets the same symbol."""
        _, terms, const = linear("<=", parts)
        if len(terms) == 0 or (len(terms) == 1 and terms[0][1] == 1):
            return Term(terms[0][0] if terms else "", const)
        wanted = dict(terms)
        for fact in self.facts:
            if fact.op == "==" and len(fact.terms) == len(terms) + 1:
                (sym, k), *more = [item for item in fact.terms if item[0] not in wanted]
                if not more and abs(k) == 1 and all(s == sym or c == -k * wanted[s] for s, c in fact.terms):
                    return Term(sym, const + k * fact.const)
        limits = solver.interval(terms, 0, self.ranges)
        result = Term(self.fresh()) if limits == ANY else self.between(*limits)
        self.facts[linear("==", [*((Term(sym), k) for sym, k in terms), (result, -1)])] = None
        return result.plus(const)

    def constraints(self) -> list[solver.Constraint]:
        return [
            *self.facts,
            *(Definition(result, operation) for operation, result in self.definitions.items()),
        ]

    # Assuming

    def assume(self, *facts: Fact) -> bool:
        pending = list(facts)
        touched: set[str] = set()
        while True:
            while pending:
                if not self._assume_one(pending.pop(), pending, touched):
                    return False
            if not self._forced_empty(pending) and not (self.instances and self._forced_bare(pending)):
                break
        if self.definitions or any(fact.op != "!=" for fact in self.facts):
            floors = [(sym, FIRST_ADDRESS - block.start) for sym, block in self.blocks.items()]
            return not solver.refutes(self.constraints(), self.ranges, touched, floors)
        return True

    def _assume_one(self, fact: Fact, pending: list[Fact], touched: set[str]) -> bool:
        known = self._settled(fact)
        if known is not None:
            return known
        touched.update(sym for sym, _ in fact.terms)
        for operation, result in self.definitions.items():
            if result.sym in touched:  # It may become a constant, and lead nowhere.
                touched.update(arg.sym for arg in operation.args)
        sides = fact.sides() if fact.op in ("==", "!=", "<=") else None
        if sides is None:
            self.facts[fact] = None
        elif fact.op == "==":
            return self._merge(*sides, pending)
        elif len(fact.terms) == 1:
            return self._narrow(fact, pending)
        else:
            self.facts[fact] = None
        return True

    def _settled(self, fact: Fact) -> bool | None:
        """The fact's truth where it takes no search."""
        if not fact.terms:
            return fact.holds_at(fact.const)
        if fact in self.facts:
            return True
        if fact.negated() in self.facts:
            return False
        sides = fact.sides() if fact.op in ("==", "!=") else None
        if sides and self._separate(*sides):
            return fact.op == "!="
        return solver.by_intervals(fact, self.ranges) if fact.terms[0][0] in self.ranges else None

    def _separate(self, a: Term, b: Term) -> bool:
        """`a == b` would put a block at NULL or over another."""
        if not a.sym:
            a, b = b, a
        first, second = self.blocks.get(a.sym), self.blocks.get(b.sym)
        if first is None:
            return False
        if not b.sym:
            return b.off - a.off + first.start < FIRST_ADDRESS
        if second is None or first.kind is second.kind is Kind.CONSTANT:  # Literals may share storage.
            return False
        return -second.extent < (second.start - b.off) - (first.start - a.off) < first.extent

    def _narrow(self, fact: Fact, pending: list[Fact]) -> bool:
        ((sym, sign),) = fact.terms
        low, high = self.ranges.get(sym, ANY)
        bound = -fact.const * sign
        if fact.op == "<=":
            low, high = (low, min(high, bound)) if sign > 0 else (max(low, bound), high)
        elif bound in (low, high):
            low, high = (low + 1, high) if bound == low else (low, high - 1)
        else:
            self.facts[fact] = None
            return True
        self.ranges[sym] = (low, high)
        if low == high:
            return self._merge(Term(sym), constant(int(low)), pending)
        for edge in (low, high):
            if abs(edge) < 1 << 65 and (excluded := differ(Term(sym), constant(int(edge)))) in self.facts:
                del self.facts[excluded]
                pending.append(excluded)
        return low < high

    def _merge(self, a: Term, b: Term, pending: list[Fact]) -> bool:
        """Replace one symbol by the other side. The symbol of a block stays."""
        if (
            not a.sym
            or a.sym in self.blocks
            or (b.sym and b.sym not in self.blocks and _age(a.sym) < _age(b.sym))
        ):
            a, b = b, a
        if not a.sym or a.sym in self.blocks:
            self.facts[equal(a, b)] = None
            return True
        sym, value = a.sym, b.plus(-a.off)
        self.record("equate", sym, value)
        values = {sym: value}
        pending[:] = [fact.substitute(values) for fact in pending]
        for fact in [fact for fact in self.facts if any(s == sym for s, _ in fact.terms)]:
            del self.facts[fact]
            pending.append(fact.substitute(values))
        if sym in self.ranges:
            pending += bounds(value, self.ranges.pop(sym))
        for key, term in self.env.items():
            if term.sym == sym:
                self.env[key] = value.plus(term.off)
        for key, block in self.blocks.items():
            if block.size.sym == sym or any(slot.value.sym == sym for slot in block.slots.values()):
                block = block.changed(lambda term: term.substitute(values))
                self.blocks[key] = block = block._replace(size=block.size.substitute(values))
            if block.pieces and any(term.sym == sym for piece in block.pieces for term in piece.terms()):
                self.blocks[key] = block._replace(pieces=())
                for piece in block.pieces:
                    self._note(key, piece.substitute(values), pending)
        self.segments = [segment.substitute(values) for segment in self.segments]
        if self.instances or self.refs:
            self.instances = [instance.substitute(values) for instance in self.instances]
            self.refs = tuple(ref.substitute(values) for ref in self.refs)
        operations, self.definitions = self.definitions, {}
        for operation, result in operations.items():
            operation = operation._replace(args=tuple(arg.substitute(values) for arg in operation.args))
            result = result.substitute(values)
            pending.append(equal(self.definitions.setdefault(operation, result), result))
            if (folded := solver.fold(operation)) is not None:
                del self.definitions[operation]
                pending.append(equal(result, constant(folded)))
        return True

    def _forced_empty(self, pending: list[Fact]) -> bool:
        """Remove one segment that can have no cell, and queue what follows. False if there is none."""
        starts = [segment.start for segment in self.segments]
        shared = len(set(starts)) < len(starts)
        for index, segment in enumerate(self.segments):
            shape, start = segment.shape, segment.start
            if (
                start in (segment.end, segment.leaf)
                or segment.length == NULL
                or self.collides(start.plus(-shape.entry), shape.layout.size)
                or (segment.last and self.collides(segment.last.plus(-shape.back_entry), shape.layout.size))
                or (segment.last and segment.last.plus(shape.entry - shape.back_entry) == segment.leaf)
                or (shared and any(s.start == start and self.is_nonempty(s) for s in self._others(index)))
            ):
                del self.segments[index]
                self.record("empty", segment)
                pending += unfold.empty(segment)
                return True
            if segment.length and self.range(segment.length)[0] < 1 and self.is_nonempty(segment):
                pending.append(at_most(constant(1), segment.length))
                return True
        return False

    def _forced_bare(self, pending: list[Fact]) -> bool:
        """The same for an instance whose first or last cell has no place, if that leaves at most one case."""
        for index, instance in enumerate(self.instances):
            definition, args, hole = instance
            ends = (args[0], *(hole[i] for i in definition.backs if hole))
            if (hole or len(definition.bare) < 2) and any(
                all(self.collides(end.plus(cell.address.off), cell.layout.size) for cell in definition.roots)
                for end in ends
            ):
                del self.instances[index]
                ways = [way for way in definitions.first(instance, self.fresh) if not way.atoms]
                pending += ways[0].facts if ways else [differ(NULL, NULL)]
                return True
        return False

    def _others(self, index: int) -> Iterator[Segment]:
        return (segment for other, segment in enumerate(self.segments) if other != index)

    def collides(self, address: Term, size: int) -> bool:
        """No further block of `size` bytes can start at `address`."""
        if not address.sym:
            return address.off < FIRST_ADDRESS
        block = self.blocks.get(address.sym)
        return block is not None and -max(size, 1) < address.off - block.start < block.extent

    def longest(self, segment: Segment) -> int:
        """How many of its cells the addresses have room for."""
        return min(self.model.largest, self.model.size.high // max(segment.shape.layout.size, 1))

    def is_nonempty(self, segment: Segment) -> bool:
        return self._settled(differ(segment.start, segment.end)) is True

    # Adding to the heap

    def allocate(self, address: Term, block: Block) -> str | None:
        """Add a block at `address`, and give its symbol. Follow with `assume`, which draws the consequences."""
        if self.collides(address, block.extent):
            return None
        if not address.sym or address.sym in self.blocks:
            alias = Term(self.fresh())
            self.facts[equal(alias, address)] = None
            address = alias
        self.blocks[address.sym] = block._replace(start=address.off)
        return address.sym

    def release(self, sym: str) -> Block:
        """Take a block out of the heap."""
        if self.instances or self.refs:
            self.unlabel(sym)
        block = self.blocks.pop(sym)
        self.lost |= self.owns_something(block)
        return block

    @property
    def referred(self) -> frozenset[Layout]:
        """The types that a `ref` may lead to. The layout of such a block is part of what is known."""
        if not self.instances and not self.refs:
            return self.watched
        return self.watched | Case(instances=tuple(self.instances), refs=self.refs).referred

    def unlabel(self, sym: str) -> None:
        """The block is about to go or to change its type. Only a `ref` to some other address stays true."""
        block = self.blocks[sym]
        if block.kind is Kind.HEAP and block.layout in self.referred:
            address = Term(sym, block.start)
            kept = [ref for ref in self.refs if self.proves(differ(ref.target, address))]
            self.forget_refs([block.layout])
            self.refs = tuple(dict.fromkeys((*self.refs, *kept)))

    def forget_refs(self, layouts: Iterable[Layout]) -> None:
        for layout in sorted(self.referred.intersection(layouts), key=lambda layout: layout.name):
            self.refs = tuple(ref for ref in self.refs if ref.layout != layout)
            self.instances = [
                i._replace(definition=definitions.without_refs(i.definition, layout)) for i in self.instances
            ]

    def owns_something(self, block: Block) -> bool:
        """Whether its slices may."""
        return bool(block.pieces) and any(
            piece.shape.owns
            and not is_read(piece.shape)
            and not self.proves(at_most(piece.stop, piece.start))
            for piece in block.slices
        )

    def add(
        self,
        atoms: Iterable[Atom],
        facts: Iterable[Fact],
        contents: Iterable[Content] = (),
        homes: Mapping[Term, Home] | None = None,
    ) -> bool:
        """Add atoms that are separate from the heap, over symbols of this state.

        `homes` says what the bases of the contents start, where that is neither a new cell nor a whole block.
        """
        known = list(facts)
        return self._add(atoms, contents, dict(homes or {}), known) and self.assume(*known)

    def _add(
        self, atoms: Iterable[Atom], contents: Iterable[Content], homes: dict[Term, Home], known: list[Fact]
    ) -> bool:
        for atom in sorted(atoms, key=lambda atom: isinstance(atom, Cell) and atom.layout == LITERAL):
            if isinstance(atom, Segment):
                if atom.shape.back and atom.last is None and not unfold.is_whole(atom):
                    atom = atom._replace(last=Term(self.fresh()))
                self.segments.append(atom)
                known += bounds(atom.length, (0, self.longest(atom))) if atom.length else ()
            elif atom.layout == LITERAL and atom.address.sym in self.blocks:
                continue
            elif (sym := self._add_cell(atom, known)) is None:
                return False
            elif atom.layout != LITERAL:
                homes[atom.address] = Home(sym, NULL, self.blocks[sym].size)
        return all(
            self._add_content(part, homes.get(part.base) or self.whole(part.base), known) for part in contents
        )

    def _add_cell(self, cell: Cell, known: list[Fact]) -> str | None:
        layout, size = cell.layout, cell.size
        if size != constant(layout.size):
            known += bounds(size, (layout.size, self.model.largest // layout.unit))
            size = self.total([(size, layout.unit)])
            known += bounds(size, (0, INT.high if layout == LITERAL else self.model.largest))
        kind = Kind.CONSTANT if layout == LITERAL else Kind.LENT if layout.is_lent else Kind.HEAP
        slots = {field.offset: Slot(field.scalar, value) for field, value in cell.fields}
        if (
            sym := self.allocate(cell.address, Block(0, size, kind, layout, slots, protected=layout.is_read))
        ) is not None:
            self._limit(Home(sym, NULL, size), cell, known)
        return sym

    def describe(self, home: Home, cell: Cell, known: list[Fact]) -> None:
        """Note that bytes of the heap hold what the cell says. What follows of numbers is added to `known`."""
        for field, value in cell.fields:
            self._note(home.block, Loose(home.start.plus(field.offset), field.scalar, value, TYPED), known)
        self._limit(home, cell, known)

    def _limit(self, home: Home, cell: Cell, known: list[Fact]) -> None:
        for field, value in cell.fields:
            known += () if field.scalar.pointer else bounds(value, (field.scalar.low, field.scalar.high))
        if cell.layout.is_string:
            place = home.size.plus(-1) if cell.layout == LITERAL else self.between(0, self.model.largest)
            self._add_content(Nul(cell.address, 0, place), home, known)

    def whole(self, address: Term) -> Home | None:
        """The block that starts there."""
        block = self.blocks.get(address.sym)
        return Home(address.sym, NULL, block.size) if block and block.start == address.off else None

    def _add_content(self, part: Content, home: Home | None, known: list[Fact]) -> bool:
        if home is None:
            self.lost |= not isinstance(part, Nul) and part.shape.owns
            return True
        low, high = self.span(part)
        known += [at_most(NULL, low), at_most(low, high), at_most(high, home.size)]
        start, stop = (self.total([(home.start, 1), (end, 1)]) for end in (low, high))
        known += [*bounds(start, (0, self.model.largest)), *bounds(stop, (0, self.model.largest))]
        if isinstance(part, Nul):
            self._note(home.block, Text(start, start), known)
        elif part.high == part.low.plus(1) and len(part.shape.body) == 1:
            return self._add_item(home.block, start, part.shape, part.args, part.shape.body[0], known)
        else:
            self._note(home.block, Slice(part.shape, start, stop, part.args), known)
        return True

    def span(self, part: Content) -> tuple[Term, Term]:
        """Its first byte and the one after its last, counted from its base."""
        if isinstance(part, Nul):
            return part.place.plus(part.offset), part.place.plus(part.offset + 1)
        low, high = (self.total([(end, part.shape.layout.size)]) for end in (part.low, part.high))
        return low.plus(part.offset), high.plus(part.offset)

    def _note(self, sym: str, piece: Piece, known: list[Fact]) -> None:
        """Add a piece that is true of the block. A value goes into a slot if it can."""
        block = self.blocks[sym]
        if isinstance(piece, Slice):
            if piece.start != piece.stop:
                self.blocks[sym] = block._replace(pieces=(*block.pieces, piece))
            return
        if isinstance(piece, Loose) and not piece.start.sym:
            at, size = piece.start.off, piece.scalar.size
            if (slot := block.slots.get(at)) and slot.scalar == piece.scalar:
                known.append(equal(slot.value, piece.value))
                return
            if not any(at - s.scalar.size < other < at + size for other, s in block.slots.items()):
                self.blocks[sym] = block._replace(slots={**block.slots, at: Slot(*piece[1:])})
                return
        if piece not in block.pieces:
            self.blocks[sym] = block._replace(pieces=(*block.pieces, piece))

    def item_address(self, sym: str, at: Term, shape: Shape) -> Term:
        """What stands for `THIS`. It is an address only if the body needs one."""
        return (
            self.total([(Term(sym, self.blocks[sym].start), 1), (at, 1)])
            if shape.uses_address
            else Term(THIS)
        )

    def _add_item(
        self, sym: str, at: Term, shape: Shape, args: Iterable[Term], case: Case, known: list[Fact]
    ) -> bool:
        fields = [(field, self.unknown(field.scalar)) for field in shape.fields]
        for field, value in fields:
            self._note(sym, Loose(at.plus(field.offset), field.scalar, value, TYPED), known)
        this = self.item_address(sym, at, shape)
        body = case.instantiate(shape.bindings(args, this, fields), self.fresh)
        known += body.facts
        return self._add(body.atoms, body.contents, {this: Home(sym, at, constant(shape.layout.size))}, known)

    def produce(self, case: Case, values: dict[str, Term]) -> bool:
        """Add a case of a formula, with these values for its free symbols."""
        case = case.instantiate(values, self.fresh)
        self.record("produce", case)
        return self.add_case(case)

    def add_case(self, case: Case, homes: Mapping[Term, Home] | None = None) -> bool:
        """Like `add`, with its instances and its `ref`s."""
        self.instances += case.instances
        self.refs += case.refs
        for param, term in (item for instance in case.instances for item in instance.typed()):
            if term.sym and not param.scalar.pointer:
                self.ranges.setdefault(term.sym, ANY)
        return self.add(case.atoms, case.facts, case.contents, homes)

    # Asking

    def proves(self, fact: Fact) -> bool:
        known = self._settled(fact)
        return known if known is not None else not self.copy().assume(fact.negated())

    def allows(self, *facts: Fact) -> bool:
        """False only if they cannot all hold."""
        known = [self._settled(fact) for fact in facts]
        return False not in known and (None not in known or self.copy().assume(*facts))

    def decide(self, fact: Fact) -> bool:
        if self.proves(fact):
            return True
        if self.proves(fact.negated()):
            return False
        raise Undecided(fact)

    def split(self, question: Question) -> list[State]:
        """States that together cover this one, each with an answer. The most general comes first."""
        if isinstance(question, Fact):
            answers = (
                (question.negated(), question) if question.op == "==" else (question, question.negated())
            )
            branches = [(self.copy(), answer) for answer in answers]
            for state, answer in branches:
                state.record("assume", answer)
            return [state for state, answer in branches if state.assume(answer)]
        if isinstance(question, Open | Cut):
            return self._divided(question)
        if isinstance(question, Expand):
            return self._replaced(
                question.instance, definitions.final if question.final else definitions.first
            )
        if isinstance(question, Ref):
            return self._located(question)
        segment, found = question.segment, []
        base = self.copy()
        base.segments.remove(segment)
        for opened in list((unfold.final if question.final else unfold.first)(segment, base.fresh)):
            state = base.copy()
            state.record("unfold-final" if question.final else "unfold", segment, opened)
            if state.add(opened.atoms, opened.facts, opened.body.contents):
                found.append(state)
        base.record("empty", segment)
        return [*found, base] if base.assume(*unfold.empty(segment)) else found

    def _replaced(
        self, instance: Instance, ways: Callable[[Instance, definitions.Fresh], Iterable[Case]]
    ) -> list[State]:
        base = self.copy()
        base.instances.remove(instance)
        base.record("expand", instance)
        return [state for way in list(ways(instance, base.fresh)) if (state := base.copy()).add_case(way)]

    def _located(self, ref: Ref) -> list[State]:
        """The target is NULL, a block of the type, or such a cell of some instance. `finding` rules out the rest."""
        base = self.copy()
        base.refs = tuple(other for other in self.refs if other != ref)
        blocks = [
            Term(s, b.start) for s, b in self.blocks.items() if (b.kind, b.layout) == (Kind.HEAP, ref.layout)
        ]
        found = [state for at in (NULL, *blocks) if (state := base.copy()).assume(equal(ref.target, at))]
        for instance in self.instances:
            if ref.layout in instance.layouts:
                found += base._replaced(instance, lambda whole, fresh: definitions.around(whole, ref, fresh))
        return found

    def _divided(self, question: Open | Cut) -> list[State]:
        sym, piece, at = question
        base, pieces = self.copy(), list(self.blocks[sym].pieces)
        pieces.remove(piece)
        base.blocks[sym] = base.blocks[sym]._replace(pieces=tuple(pieces))
        base.record("divide", question)
        after = at.plus(piece.stride) if isinstance(question, Open) else at
        for part in (piece._replace(stop=at), piece._replace(start=after)):
            base._note(sym, part, [])
        if isinstance(question, Cut):
            return [base]
        found = []
        for case in piece.shape.body:
            state, known = base.copy(), list[Fact]()
            if state._add_item(sym, at, piece.shape, piece.args, case, known) and state.assume(*known):
                found.append(state)
        return found

    def with_item(self, key: Hashable, shape: Shape, args: tuple[Term, ...]) -> list[State]:
        """The ways in which a new variable, whose address goes under `key`, is one such item."""
        state, size = self.copy(), constant(shape.layout.size)
        state.env[key] = at = Term(state.fresh())
        piece = Slice(shape, NULL, size, args)
        state.blocks[at.sym] = Block(0, size, Kind.VARIABLE, shape.layout, {}, pieces=(piece,))
        return state.split(Open(at.sym, piece, NULL))

    def covering(self, address: Term) -> Unfold | None:
        """The split that may bring a block for `address` out of a segment."""
        for segment in self.segments:
            if segment.start.sym == address.sym:
                return Unfold(segment)
        for segment in self.segments:
            if segment.last and segment.last.sym == address.sym:
                return Unfold(segment, final=True)
        return None

    def exposing(self, address: Term) -> Expand | None:
        """The same for an instance: the address is its root, or the back link at its hole."""
        for instance in self.instances if address.sym else ():
            if instance.root.sym == address.sym:
                return Expand(instance)
        for instance in self.instances if address.sym else ():
            if instance.hole and any(instance.hole[i].sym == address.sym for i in instance.definition.backs):
                return Expand(instance, final=True)
        return None

    def finding(self, address: Term) -> Question | None:
        """Any split that may bring out a block for it. A `ref` serves only if the whole heap can be searched."""
        if address.sym in self.blocks or not address.sym:
            return None
        if question := self.covering(address) or self.exposing(address):
            return question
        return next(
            (r for r in self.refs if r.target.sym == address.sym and self._is_searchable(r.layout)), None
        )

    def _is_searchable(self, layout: Layout) -> bool:
        shapes = [piece.shape for block in self.blocks.values() for piece in block.slices]
        shapes += [segment.shape for segment in self.segments]
        return (
            not self.lost
            and not any(layout in shape.layouts for shape in shapes)
            and all(definitions.is_searchable(instance.definition, layout) for instance in self.instances)
        )

    def is_contradictory(self, budget: int = 64) -> bool:
        """Try harder than `assume`, by deciding for each segment whether it is empty."""
        pending = [self]
        for _ in range(budget):
            if not pending:
                return True
            state = pending.pop()
            segment = next((s for s in state.segments if not state.is_nonempty(s)), None)
            if segment is None:
                if state._ends_meet() or state._cannot_expand(min(len(state.instances), MAX_EXPANDED)):
                    continue
                return False
            pending += reversed(state.split(equal(segment.start, segment.end)))
        return False

    def _cannot_expand(self, count: int) -> bool:
        """No choice of cases for so many of its oldest instances is consistent."""
        if not count or not self.instances:
            return False
        return all(part._cannot_expand(count - 1) for part in self.split(Expand(self.instances[0])))

    def _ends_meet(self) -> bool:
        """Two segments, none of which is empty, have one cell as their first or last."""
        ends = [
            {s.start.plus(-s.shape.entry), *([s.last.plus(-s.shape.back_entry)] if s.last else [])}
            for s in self.segments
        ]
        return len(set[Term]().union(*ends)) < sum(map(len, ends))


def bounds(term: Term, limits: Range) -> list[Fact]:
    low, high = limits
    facts = [at_most(constant(int(low)), term)] if low != ANY[0] else []
    return [*facts, at_most(term, constant(int(high)))] if high != ANY[1] else facts


def _age(sym: str) -> tuple[int, str]:
    return (len(sym) if sym[0] == "#" else 0), sym
