"""Bounds among indices, counts, capacities and lengths that hold in all snapshots.

They are the strongest of a few forms, so that a heap that refutes one is a heap that the program can have.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, permutations

from invgen.learn.detail import Detail
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, equal, linear

Columns = Mapping[str, Sequence[int]]
MAX_RELATED = 16
MAX_FACTOR = 64
LOWER = (-1, 0, 1, 2)
GAPS = (-1, 0, 1)
"""What one number may be known to exceed another by, at most."""


def facts(
    own: Columns,
    outer: Columns,
    limits: Collection[str],
    sizes: Iterable[int],
    given: Sequence[Fact],
    detail: Detail,
) -> list[Fact]:
    """Facts about the `own` numbers that `given` does not imply.

    They may equal the `outer` ones, and lie below those of them that are `limits`. `sizes` are those of arrays.
    """
    fixed = {sym: column[0] for sym, column in (*outer.items(), *own.items()) if min(column) == max(column)}
    found = [equal(Term(sym), constant(fixed[sym])) for sym in own if sym in fixed]
    classes: dict[tuple[int, ...], list[Term]] = {}
    """Those that differ by constants, as terms with one value."""
    for sym, column in (*outer.items(), *own.items()):
        if sym not in fixed:
            members = classes.setdefault(tuple(value - column[0] for value in column), [])
            first = (outer.get(members[0].sym) or own[members[0].sym]) if members else column
            members.append(Term(sym, first[0] - column[0]))
            found += [equal(members[0], members[-1])] * (sym in own and len(members) > 1)
    columns = {
        members[0].sym: (outer.get(members[0].sym) or own[members[0].sym]) for members in classes.values()
    }
    shifts = {members[0].sym: {-term.off for term in members} for members in classes.values()}
    bounding = {members[0].sym for members in classes.values() if any(term.sym in limits for term in members)}
    mine = [sym for sym in columns if sym in own][:MAX_RELATED]
    found += _equations({sym: columns[sym] for sym in mine})
    marks = {number + step for number in (*fixed.values(), *sizes) for step in GAPS}
    lower, upper = (
        sorted({*LOWER, *marks}),
        sorted({0, *marks, *(n + step for n in detail.bounds for step in GAPS)}),
    )
    order = []
    for sym in mine:
        low, high = min(columns[sym]), max(columns[sym])
        floors = [bound - shift for shift in shifts[sym] for bound in lower if bound - shift <= low]
        ceilings = [bound - shift for shift in shifts[sym] for bound in upper if bound - shift >= high]
        order += [at_most(constant(max(floors)), Term(sym))] if floors else []
        order += [at_most(Term(sym), constant(min(ceilings)))] if ceilings else []
    for a, b in (*permutations(mine, 2), *((a, b) for a in mine for b in sorted(bounding - own.keys()))):
        most = max(x - y for x, y in zip(columns[a], columns[b], strict=True))
        gaps = [gap for g in GAPS for s in shifts[a] for t in shifts[b] if (gap := g - s + t) >= most]
        order += [at_most(Term(a), Term(b, min(gaps)))] if gaps else []
    same = {term.sym: members[0].plus(-term.off) for members in classes.values() for term in members[1:]}
    same |= {sym: constant(number) for sym, number in fixed.items()}
    order = _irredundant(order, [fact.substitute(same) for fact in given])
    return [*found, *order, *(_sums({sym: columns[sym] for sym in mine}, found) if detail.sums else ())]


def _equations(columns: Columns) -> Iterator[Fact]:
    """`x == k y + c` and `x == y + z + c`."""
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
        if _implied(fact, [*others, *given]):
            kept = others
    return kept


def _implied(fact: Fact, others: Sequence[Fact]) -> bool:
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
