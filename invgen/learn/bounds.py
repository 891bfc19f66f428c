"""Bounds among indices, counts, capacities and lengths that hold in all snapshots.

They are the strongest of a few forms, so that a heap that refutes one is a heap that the program can have.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, permutations
from math import inf

from msgspec import Struct, field

from invgen.learn import numbers
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, equal, linear

Columns = Mapping[str, Sequence[int]]
MAX_RELATED = 16
MAX_FACTOR = 64
UNSEEN, FAR = 300, 1 << 16
"""No sampled array is so long, so no heap would refute such a bound on its items. It is dropped if a variable
bounds them too, and beyond the second, always. The range of a `short` stays."""
FLOORS = (-1, 0, 1, 2)
GAPS = (-1, 0, 1)
"""What one number may be known to exceed another by, at most."""


class Context(Struct):
    """What a case is told of its integers and of those around it."""

    outer: Sequence[str] = ()
    """The integers of the enclosing cases. One of its own may equal them."""
    limits: Sequence[str] = ()
    """Those that count items. One of its `fields` may lie below them."""
    ceilings: Mapping[str, Collection[int]] = {}
    """For each name, the constants that may bound it."""
    fields: Collection[str] = ()
    varying: Collection[str] = ()
    """The outer integers that are no constants, though they may be wherever there is an item to describe."""
    cautious: bool = False
    refuted: set[Fact] = field(default_factory=set)
    """Bounds that were false of a heap too large to show."""


class Bounds:
    """Columns that differ by constants form a class, for which the first stands."""

    def __init__(self, own: Columns, outer: Columns, context: Context) -> None:
        self.own, self.context, self.columns = own, context, {**outer, **own}
        self.fixed = {sym: column[0] for sym, column in self.columns.items() if min(column) == max(column)}
        self.same = {sym: constant(number) for sym, number in self.fixed.items()}
        self.members: dict[str, dict[str, int]] = {}
        """For each first, its class, with what each exceeds it by."""
        self.links: list[Fact] = []
        """Between its own classes and outer ones. Those stay apart, since a body may hold of no cell."""
        first: dict[tuple[object, ...], str] = {}
        for sym, column in self.columns.items():
            if sym not in self.fixed:
                shape = tuple(value - column[0] for value in column)
                head = first.setdefault((sym in own, shape), sym)
                self.same[sym] = Term(head, column[0] - self.columns[head][0])
                self.members.setdefault(head, {})[sym] = self.same[sym].off
                if head == sym and sym in own and (twin := first.get((False, shape))):
                    self.links.append(equal(Term(sym), Term(twin, column[0] - self.columns[twin][0])))
        self.links += (
            equal(Term(sym), Term(twin))
            for sym in own
            for twin in context.varying
            if self._is_inner(sym) and self.fixed.get(sym, 0) == self.fixed.get(twin) != 0
        )
        self.heads = {
            sym: self.columns[sym] for sym in islice((s for s in self.members if s in own), MAX_RELATED)
        }

    def facts(self, given: Sequence[Fact], sums: bool) -> list[Fact]:
        """Without those that `given` implies."""
        refuted = self.context.refuted
        equations = [equal(Term(sym), self.same[sym]) for sym in self.own if self.same[sym].sym != sym]
        equations += (
            fact for fact in (*self.links, *_equations(self.heads, self.members)) if fact not in refuted
        )
        limits = sorted({self.same[sym].sym for sym in self.context.limits} - {"", *self.own})
        pairs = (
            *permutations(self.heads, 2),
            *((a, b) for a in self.heads if a in self.context.fields for b in limits),
        )
        options = (
            *map(self._floors, self.heads),
            *map(self._ceilings, self.heads),
            *(self._gaps(a, b) for a, b in pairs),
        )
        order = [fact for facts in options for fact in islice((f for f in facts if f not in refuted), 1)]
        below = {sym for fact in order if len(fact.terms) > 1 for sym, k in fact.terms if k > 0 and limits}
        most = {sym: UNSEEN if sym in below else FAR for sym in self.context.fields if self.context.outer}
        order = [f for f in order if len(f.terms) > 1 or -f.const < most.get(f.terms[0][0], inf)]
        more = (fact for fact in _sums(self.heads, equations) if fact not in refuted) if sums else ()
        return [*equations, *_irredundant(order, [fact.substitute(self.same) for fact in given]), *more]

    def _marks(self, sym: str, marks: Iterable[int]) -> set[int]:
        return {number - shift for number in marks for shift in self.members[sym].values()}

    def _is_inner(self, sym: str) -> bool:
        """A size inside a body. It is not held against the numbers that happen to be constant around it."""
        return bool(self.context.outer) and sym not in self.context.fields

    def _constants(self, sym: str) -> list[int]:
        return [] if self._is_inner(sym) else [number + gap for number in self.fixed.values() for gap in GAPS]

    def _floors(self, sym: str) -> Iterator[Fact]:
        floors, low = (
            self._marks(sym, (*FLOORS[: 3 if self._is_inner(sym) else None], *self._constants(sym))),
            min(self.columns[sym]),
        )
        if self.context.cautious:
            floors = self._marks(sym, FLOORS[: 2 if self.context.outer and sym in self.context.fields else 3])
        return (at_most(constant(floor), Term(sym)) for floor in sorted(floors, reverse=True) if floor <= low)

    def _ceilings(self, sym: str) -> Iterator[Fact]:
        ceilings, high = self._marks(sym, (0, *self._constants(sym))), max(self.columns[sym])
        for name, shift in self.members[sym].items():
            ceilings.update(
                number + gap - shift for number in self.context.ceilings.get(name, ()) for gap in GAPS
            )
        if self.context.cautious:  # The length of an array, less one if that was met.
            lengths = self._marks(
                sym, (n for name in self.members[sym] for n in self.context.ceilings.get(name, ()))
            )
            ceilings = {
                *lengths,
                *self._marks(sym, () if self._is_inner(sym) else self.fixed.values()) - {0, 1},
            }
            ceilings |= {high} if high + 1 in ceilings else set()
        return (at_most(Term(sym), constant(ceiling)) for ceiling in sorted(ceilings) if high <= ceiling)

    def _gaps(self, a: str, b: str) -> Iterator[Fact]:
        most = max(x - y for x, y in zip(self.columns[a], self.columns[b], strict=True))
        gaps = {gap + shift for gap in self._marks(a, GAPS) for shift in self.members[b].values()}
        if self.context.cautious:
            gaps = {gap for gap in gaps if gap == most or gap == 0}
        return (at_most(Term(a), Term(b, gap)) for gap in sorted(gaps) if most <= gap)


def _equations(columns: Columns, classes: Mapping[str, Collection[str]]) -> Iterator[Fact]:
    """`x == k y + c`, and those that need no factor once each member of a class is named by itself."""
    for fact in numbers.equations(columns):
        factors = {sym: abs(k) for sym, k in fact.terms}
        if len(factors) > 2 + (max(factors.values()) == 1) and all(
            k <= len(classes[sym]) for sym, k in factors.items()
        ):
            yield fact
    explained = set()
    for a, b in permutations(columns, 2):
        x, y = columns[a], columns[b]
        row = next(index for index, value in enumerate(y) if value != y[0])
        factor = (x[row] - x[0]) // (y[row] - y[0])
        const = x[0] - factor * y[0]
        is_plain = (1 < factor <= MAX_FACTOR and abs(const) <= factor) or (factor == -1 and a < b)
        if (
            is_plain
            and a not in explained
            and all(p == factor * q + const for p, q in zip(x, y, strict=True))
        ):
            explained.add(a)
            yield linear("==", [(Term(a), 1), (Term(b), -factor)], -const)
    for a in columns:
        for b, c in combinations((sym for sym in columns if sym != a), 2):
            x, y, z = columns[a], columns[b], columns[c]
            const = x[0] - y[0] - z[0]
            if abs(const) <= MAX_FACTOR and all(p == q + r + const for p, q, r in zip(x, y, z, strict=True)):
                yield linear("==", [(Term(a), 1), (Term(b), -1), (Term(c), -1)], -const)


def _sums(columns: Columns, equations: Sequence[Fact]) -> Iterator[Fact]:
    """`x + y <= z + c` where it is tight, among numbers that are never negative."""
    counts = [sym for sym, column in columns.items() if min(column) >= 0]
    tied = [set(dict(fact.terms)) for fact in equations]
    for c in counts:
        for a, b in combinations((sym for sym in counts if sym != c), 2):
            most = max(x + y - z for x, y, z in zip(columns[a], columns[b], columns[c], strict=True))
            if most <= GAPS[-1] and {a, b, c} not in tied:
                yield linear("<=", [(Term(a), 1), (Term(b), 1), (Term(c), -1)], -max(most, GAPS[0]))


def _irredundant(order: list[Fact], given: Sequence[Fact]) -> list[Fact]:
    """Without those that a path through the others gives. Bounds by constants go first, if they can."""
    kept = sorted(order, key=lambda fact: len(fact.terms))
    for fact in list(kept):
        others = [other for other in kept if other is not fact]
        if implied(fact, [*others, *given]):
            kept = others
    return kept


def implied(fact: Fact, others: Sequence[Fact]) -> bool:
    edges = [sides for other in others if other.op == "<=" and (sides := other.sides())]
    low, high = fact.sides() or (NULL, NULL)
    above = {low.sym: low.off}
    """The least that each symbol is known to exceed `low` by, negated."""
    for _ in edges:
        before = dict(above)
        for a, b in edges:
            if a.sym in above and above[a.sym] - a.off + b.off < above.get(b.sym, 1 << 80):
                above[b.sym] = above[a.sym] - a.off + b.off
        if above == before:
            break
    return high.sym in above and above[high.sym] <= high.off
