"""A symbolic heap: separate blocks and segments, with facts about the symbols in them.

Equalities are substituted away, so two terms are known equal exactly when they are the same term.
Every method that can find a contradiction returns False for it, after which the state is to be dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from invgen.layout import BYTES, LP64, STRING, DataModel, Layout, Scalar
from invgen.logic import unfold
from invgen.logic.formula import Atom, Case, Cell, Segment
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal
from invgen.prove import solver
from invgen.prove.solver import ANY, Definition, Operation, Range

FIRST_ADDRESS = 4096
"""No block lies below this, so a small offset from NULL points into none."""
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
    """Only for naming the block in a counterexample."""
    slots: dict[int, Slot]
    """Known contents, by offset from the start. They never overlap, and the dict is never changed."""
    zero: bool = False
    """The bytes outside the slots are zero."""
    text: Term | None = None
    """The offset of the first zero byte, if there is known to be one."""
    protected: bool = False
    """A `const` local that has its value."""

    @property
    def is_writable(self) -> bool:
        return self.kind not in (Kind.CONSTANT, Kind.FUNCTION) and not self.protected

    def values(self) -> list[Term]:
        return [slot.value for slot in self.slots.values()]

    def changed(self, change: Callable[[Term], Term]) -> Block:
        """With each of its contents replaced."""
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


Question = Fact | Unfold


class State:
    __slots__ = ("blocks", "count", "definitions", "env", "facts", "model", "ranges", "segments", "trail")

    def __init__(self, model: DataModel = LP64) -> None:
        self.model = model
        self.env: dict[Hashable, Term] = {}
        self.blocks: dict[str, Block] = {}
        self.segments: list[Segment] = []
        self.facts: dict[Fact, None] = {}
        self.ranges: dict[str, Range] = {}
        self.definitions: dict[Operation, Term] = {}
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
        twin.count, twin.trail, twin.model = self.count, self.trail, self.model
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
            if not self._forced_empty(pending):
                break
        if self.definitions or any(fact.op != "!=" for fact in self.facts):
            return not solver.refutes(solver.connected(self.constraints(), touched), self.ranges)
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
            if (
                block.size.sym == sym
                or block.text
                or any(slot.value.sym == sym for slot in block.slots.values())
            ):
                block = block.changed(lambda term: term.substitute(values))
                text = block.text and block.text.substitute(values)
                self.blocks[key] = block._replace(size=block.size.substitute(values), text=text)
        self.segments = [segment.substitute(values) for segment in self.segments]
        definitions, self.definitions = self.definitions, {}
        for operation, result in definitions.items():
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
                start == segment.end
                or segment.length == NULL
                or self.collides(start.plus(-shape.entry), shape.layout.size)
                or (segment.last and self.collides(segment.last.plus(-shape.back_entry), shape.layout.size))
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

    def allocate(self, address: Term, block: Block) -> bool:
        """Add a block at `address`. Follow with `assume`, which draws the consequences."""
        if self.collides(address, block.extent):
            return False
        if not address.sym or address.sym in self.blocks:
            alias = Term(self.fresh())
            self.facts[equal(alias, address)] = None
            address = alias
        self.blocks[address.sym] = block._replace(start=address.off)
        return True

    def add(self, atoms: Iterable[Atom], facts: Iterable[Fact]) -> bool:
        """Add atoms that are separate from the heap, over symbols of this state."""
        known = list(facts)
        for atom in atoms:
            if isinstance(atom, Segment):
                if atom.shape.back and atom.last is None and not unfold.is_whole(atom):
                    atom = atom._replace(last=Term(self.fresh()))
                self.segments.append(atom)
                known += bounds(atom.length, (0, self.longest(atom))) if atom.length else ()
            elif not self._add_cell(atom, known):
                return False
        return self.assume(*known)

    def _add_cell(self, cell: Cell, known: list[Fact]) -> bool:
        text = None
        if cell.layout in (BYTES, STRING):
            known += bounds(cell.size, (0, self.model.largest))
        if cell.layout == STRING:
            text = self.between(0, self.model.largest)
            known.append(at_most(text.plus(1), cell.size))
        for field, value in cell.fields:
            known += () if field.scalar.pointer else bounds(value, (field.scalar.low, field.scalar.high))
        slots = {field.offset: Slot(field.scalar, value) for field, value in cell.fields}
        kind = Kind.LENT if cell.layout.is_lent else Kind.HEAP
        return self.allocate(cell.address, Block(0, cell.size, kind, cell.layout, slots, text=text))

    def produce(self, case: Case, values: dict[str, Term]) -> bool:
        """Add a case of a formula, with these values for its free symbols."""
        case = case.instantiate(values, self.fresh)
        self.record("produce", case)
        return self.add(case.atoms, case.facts)

    # Asking

    def proves(self, fact: Fact) -> bool:
        known = self._settled(fact)
        return known if known is not None else not self.copy().assume(fact.negated())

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
        segment, found = question.segment, []
        base = self.copy()
        base.segments.remove(segment)
        for opened in list((unfold.final if question.final else unfold.first)(segment, base.fresh)):
            state = base.copy()
            state.record("unfold-final" if question.final else "unfold", segment, opened)
            if state.add(opened.atoms, opened.facts):
                found.append(state)
        base.record("empty", segment)
        return [*found, base] if base.assume(*unfold.empty(segment)) else found

    def covering(self, address: Term) -> Unfold | None:
        """The split that may bring a block for `address` out of a segment."""
        for segment in self.segments:
            if segment.start.sym == address.sym:
                return Unfold(segment)
        for segment in self.segments:
            if segment.last and segment.last.sym == address.sym:
                return Unfold(segment, final=True)
        return None

    def is_contradictory(self, budget: int = 64) -> bool:
        """Try harder than `assume`, by deciding for each segment whether it is empty."""
        pending = [self]
        for _ in range(budget):
            if not pending:
                return True
            state = pending.pop()
            segment = next((s for s in state.segments if not state.is_nonempty(s)), None)
            if segment is None:
                return False
            pending += reversed(state.split(equal(segment.start, segment.end)))
        return False


def bounds(term: Term, limits: Range) -> list[Fact]:
    low, high = limits
    facts = [at_most(constant(int(low)), term)] if low != ANY[0] else []
    return [*facts, at_most(term, constant(int(high)))] if high != ANY[1] else facts


def _age(sym: str) -> tuple[int, str]:
    return (len(sym) if sym[0] == "#" else 0), sym
