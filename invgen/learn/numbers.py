"""Facts about integers that hold in all snapshots."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from math import lcm

from invgen.learn.detail import Detail
from invgen.logic.formula import Case, Segment
from invgen.logic.terms import Fact, Term, at_most, constant, differ, equal, linear

MAX_RELATED = 8
"""How many varying numbers are related to one another."""
MAX_COEFFICIENT = 8
MAX_FLAG_VALUES = 17


def facts(columns: Mapping[str, Sequence[int]], lengths: Collection[str], detail: Detail) -> list[Fact]:
    """Constants, bounds, orderings and linear equations. The symbols in `lengths` count cells."""
    if detail.keys:
        tags = {sym: column[0] for sym, column in columns.items() if detail.roots and len(set(column)) == 1}
        pairs = combinations([sym for sym in columns if sym not in tags][:MAX_RELATED], 2)
        compared = (fact for pair in pairs for fact in _compared(columns, *pair, True))
        return [*(equal(Term(sym), constant(tag)) for sym, tag in tags.items()), *compared]
    found = []
    varying = {}
    thresholds = sorted({0, 1, *(number + step for number in detail.bounds for step in (-1, 0, 1))})
    for sym, column in columns.items():
        low, high, term = min(column), max(column), Term(sym)
        if sym in lengths:
            if detail.parity and len({number % 2 for number in column}) == 1 and low < high:
                found.append(linear("even", [(term, 1)], low))
        elif low == high:
            found.append(equal(term, constant(low)))
            continue
        else:
            found += [at_most(constant(bound), term) for bound in thresholds if bound <= low][-1:]
            found += [at_most(term, constant(bound)) for bound in thresholds if bound >= high][:1]
            found += [differ(term, constant(0))] * (low < 0 < high and 0 not in column)
        varying[sym] = column
    related = dict(list(varying.items())[-MAX_RELATED:])
    linear_facts = list(equations(related))
    tied = [{sym for sym, _ in fact.terms} for fact in linear_facts]
    for a, b in combinations(related, 2):
        counted = {a, b}.intersection(lengths)
        explained = any(
            syms == {a, b} or (counted and syms >= {a, b} - counted and not syms.isdisjoint(lengths))
            for syms in tied
        )
        if len(counted) < 2 and not explained:
            found += _compared(related, a, b)
    counts = [sym for sym in related if sym in lengths]
    for sym in sorted(related.keys() - {*lengths}.union(*tied)) if len(counts) > 1 else ():
        gap = max(
            row[0] - sum(row[1:])
            for row in zip(related[sym], *(related[count] for count in counts), strict=True)
        )
        found += [linear("<=", [(Term(sym), 1), *((Term(count), -1) for count in counts)], -gap)] * (
            abs(gap) <= 3
        )
    return found + linear_facts


def _compared(columns: Mapping[str, Sequence[int]], a: str, b: str, apart: bool = False) -> list[Fact]:
    gaps = [x - y for x, y in zip(columns[a], columns[b], strict=True)]
    found = [at_most(Term(a, int(max(gaps) < 0)), Term(b))] * (max(gaps) <= 0)
    found += [at_most(Term(b, int(min(gaps) > 0)), Term(a))] * (min(gaps) >= 0)
    return (
        [equal(Term(a), Term(b))]
        if len(found) == 2
        else found or [differ(Term(a), Term(b))] * (apart and 0 not in gaps)
    )


def equations(columns: Mapping[str, Sequence[int]]) -> Iterator[Fact]:
    """Each column that is a linear function of those before it, by Gaussian elimination."""
    if not columns:
        return
    from fractions import Fraction

    rows = list(dict.fromkeys(zip(*columns.values(), strict=True)))
    basis: list[tuple[int, list[Fraction], dict[str, Fraction]]] = []
    for place, sym in enumerate(("", *columns)):
        vector = [Fraction(row[place - 1] if sym else 1) for row in rows]
        recipe = {sym: Fraction(1)}
        for pivot, other, how in basis:
            if factor := vector[pivot] / other[pivot]:
                vector = [a - factor * b for a, b in zip(vector, other, strict=True)]
                recipe = {s: recipe.get(s, 0) - factor * how.get(s, 0) for s in (*recipe, *how)}
        if any(vector):
            basis.append((next(index for index, value in enumerate(vector) if value), vector, recipe))
            continue
        scale = lcm(*(value.denominator for value in recipe.values()))
        parts = [(Term(s) if s else constant(1), int(value * scale)) for s, value in recipe.items()]
        if rows and all(abs(k) <= MAX_COEFFICIENT for term, k in parts if term.sym):
            yield linear("==", parts)


def weaker(fact: Fact) -> tuple[Fact, ...]:
    """What to try in place of a fact that could not be proved. A counter that wraps keeps some of these."""
    if fact.op == "<=" and len(fact.terms) == 1 and fact.terms[0][1] == -1 and fact.const > 0:
        return (fact._replace(const=0),)
    if fact.op != "==" or len(fact.terms) < 2:
        return ()
    at_least = Fact("<=", tuple((sym, -k) for sym, k in fact.terms), -fact.const)
    return Fact("<=", fact.terms, fact.const), at_least


def counts(case: Case, name: str) -> bool:
    """Whether the case ties this integer to the length of a list."""
    lengths = {atom.length.sym for atom in case.atoms if isinstance(atom, Segment) and atom.length}
    return any(name in (syms := dict(fact.terms)) and not lengths.isdisjoint(syms) for fact in case.facts)


def wrapped(case: Case, name: str, span: int) -> Case:
    """The case for a signed counter that has overflowed: it is negative, and stands for a number `span` larger."""
    related = (fact for fact in case.facts if [sym for sym, _ in fact.terms] != [name])
    facts = (fact.substitute({name: Term(name, span)}) for fact in related)
    return case._replace(facts=(at_most(Term(name), constant(-1)), *facts))


def flag_values(values: Collection[int], constants: Sequence[int]) -> frozenset[int]:
    """The values that are worth a case each: those of a flag, a tag or a counter with a small bound."""
    known = {0, 1, *constants}
    if len(values) > MAX_FLAG_VALUES:
        return frozenset()
    if known.issuperset(values):
        return frozenset(known)
    top = max(values)
    bounded = min(values) >= -1 and top < MAX_FLAG_VALUES and (top in constants or top + 1 in constants)
    return frozenset(range(-1, top + 2) if bounded else ())
