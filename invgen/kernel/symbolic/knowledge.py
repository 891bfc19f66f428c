"""What a symbolic state holds, and how it assumes and proves facts about the symbols in it.

Equalities are substituted away, so two terms are known equal exactly when they are the same term.
Every method that can find a contradiction returns False for it, after which the state is to be dropped.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Self

from invgen.kernel.certificate import Implication, Product, Step, Sum
from invgen.kernel.symbolic import arithmetic, solver
from invgen.kernel.symbolic.arithmetic import ANY, Definition, Operation, Range
from invgen.kernel.symbolic.blocks import FIRST_ADDRESS, Block, Kind, Slot
from invgen.kernel.symbolic.keys import Key, Variable
from invgen.kernel.symbolic.pieces import Loose, Piece, Slice
from invgen.kernel.symbolic.questions import Undecided
from invgen.kernel.symbolic.trail import Entry
from invgen.layout import LP64, DataModel, Layout, Scalar
from invgen.logic import definitions, unfold
from invgen.logic.formula import Instance, Ref, Segment
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal, linear


class Knowledge:
    __slots__ = (
        "blocks",
        "count",
        "definitions",
        "env",
        "facts",
        "hypotheses",
        "instances",
        "journal",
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
        self.env: dict[Key, Term] = {}
        self.blocks: dict[str, Block] = {}
        self.segments: list[Segment] = []
        self.instances: list[Instance] = []
        self.refs: tuple[Ref, ...] = ()
        self.hypotheses: frozenset[Implication] = frozenset()
        """In the proof of a lemma: those that may be used for a part of this heap."""
        self.watched: frozenset[Layout] = frozenset()
        """There too: the types that the rest of the heap may have a `ref` to."""
        self.facts: dict[Fact, None] = {}
        self.ranges: dict[str, Range] = {}
        self.definitions: dict[Operation, Term] = {}
        self.lost = False
        """There may be more to the heap: what items owned when they were overwritten or freed."""
        self.count = 0
        self.trail: Entry | None = None
        self.journal: list[Step] | None = None
        """Where the search has each sum and product noted that gets a symbol. A copy has none."""

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.env, twin.blocks, twin.segments = self.env.copy(), self.blocks.copy(), self.segments.copy()
        twin.facts, twin.ranges, twin.definitions = (
            self.facts.copy(),
            self.ranges.copy(),
            self.definitions.copy(),
        )
        twin.count, twin.trail, twin.model, twin.lost = self.count, self.trail, self.model, self.lost
        twin.instances, twin.refs = self.instances.copy(), self.refs
        twin.hypotheses, twin.watched, twin.journal = self.hypotheses, self.watched, None
        return twin

    @property
    def names(self) -> dict[str, Term]:
        """The values that a formula's free symbols stand for."""
        return {key: term for key, term in self.env.items() if isinstance(key, str)}

    def part(self, frame: int) -> dict[Variable, Term]:
        return {key: term for key, term in self.env.items() if isinstance(key, tuple) and key[0] == frame}

    def drop(self, frame: int) -> None:
        for key in self.part(frame):
            del self.env[key]

    def record(self, rule: str, *data: object) -> None:
        self.trail = Entry(rule, data, self.trail)

    def note(self, step: Step) -> None:
        if self.journal is not None:
            self.journal.append(step)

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
        limits, own = arithmetic.interval(terms, 0, self.ranges), tuple((Term(sym), k) for sym, k in terms)
        self.note(Sum(own))
        result = Term(self.fresh()) if limits == ANY else self.between(*limits)
        self.facts[linear("==", [*own, (result, -1)])] = None
        return result.plus(const)

    def product(self, a: Term, b: Term) -> Term:
        """A term for an exact product."""
        if not a.sym or not b.sym:
            return self.total([(a, b.off) if a.sym else (b, a.off)])
        operation = Operation("*" + arithmetic.EXACT, self.model.size, (min(a, b), max(a, b)))
        if operation not in self.definitions:
            self.note(Product(a, b))
            self.definitions[operation] = self.between(*ANY)
        return self.definitions[operation]

    def constraints(self) -> list[arithmetic.Constraint]:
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
        return arithmetic.by_intervals(fact, self.ranges) if fact.terms[0][0] in self.ranges else None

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
            if (folded := arithmetic.fold(operation)) is not None:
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


def bounds(term: Term, limits: Range) -> list[Fact]:
    low, high = limits
    facts = [at_most(constant(int(low)), term)] if low != ANY[0] else []
    return [*facts, at_most(term, constant(int(high)))] if high != ANY[1] else facts


def _age(sym: str) -> tuple[int, str]:
    return (len(sym) if sym[0] == "#" else 0), sym
