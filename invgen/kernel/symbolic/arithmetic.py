"""Constraints on integers, and what follows from them without a solver."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import inf
from typing import NamedTuple, cast, get_args

from invgen import ir
from invgen.ir import integers
from invgen.layout import Scalar
from invgen.logic.terms import Fact, Term

OR_ANY, EXACT = "?", "!"
"""After an operator: an overflow gives any value, or does not happen."""

Range = tuple[float, float]
ANY: Range = (-inf, inf)
TYPE_RANGES = {ANY} | {
    (s.low, s.high) for size in (1, 2, 4, 8) for s in (Scalar(size, True), Scalar(size, False))
}


class Operation(NamedTuple):
    """A C operator whose result wraps into `type`. An operator that is not C's gives any value."""

    op: str
    type: Scalar
    args: tuple[Term, ...]


class Definition(NamedTuple):
    result: Term
    operation: Operation


Constraint = Fact | Definition


@lru_cache(maxsize=20_000)
def symbols(constraint: Constraint) -> tuple[str, ...]:
    if isinstance(constraint, Fact):
        return tuple(sym for sym, _ in constraint.terms)
    return tuple(term.sym for term in (constraint.result, *constraint.operation.args) if term.sym)


def without_overflow(constraint: Constraint) -> Constraint:
    if isinstance(constraint, Fact):
        return constraint
    operation = constraint.operation
    return Definition(constraint.result, operation._replace(op=operation.op.replace(OR_ANY, EXACT)))


def fold(operation: Operation) -> int | None:
    """The result of an operation on constants."""
    op, scalar, args = operation
    if any(arg.sym for arg in args):
        return None
    a, b = args[0].off, args[-1].off
    if op == "cast":
        return scalar.wrap(a)
    if op.endswith(EXACT):
        return integers.ARITHMETIC[op[0]](a, b)
    if op.endswith(OR_ANY):
        exact = integers.ARITHMETIC[op[0]](a, b)
        return exact if scalar.low <= exact <= scalar.high else None
    undefined = (op in ("/", "%") and b == 0) or (op in ("<<", ">>") and not 0 <= b < 8 * scalar.size)
    return (
        None
        if undefined or op not in get_args(ir.Arithmetic)
        else integers.binary(cast(ir.Arithmetic, op), scalar, a, b)
    )


def interval(terms: Iterable[tuple[str, int]], const: int, ranges: Mapping[str, Range]) -> Range:
    low: float = const
    high: float = const
    for sym, k in terms:
        least, most = ranges.get(sym, ANY)
        low, high = (low + k * least, high + k * most) if k > 0 else (low + k * most, high + k * least)
    return low, high


def by_intervals(fact: Fact, ranges: Mapping[str, Range]) -> bool | None:
    """The fact's truth, if the ranges of its symbols settle it."""
    low, high = interval(fact.terms, fact.const, ranges)
    if low == high:
        return fact.holds_at(int(low))
    if fact.op == "<=":
        return True if high <= 0 else False if low > 0 else None
    return fact.op == "!=" if fact.op in ("==", "!=") and not low <= 0 <= high else None


def connected(constraints: Iterable[Constraint], seeds: Iterable[str]) -> list[Constraint]:
    """The constraints that bear on these symbols. A disequality is included but leads no further."""
    reached, found = set(seeds), []
    rest = [(constraint, symbols(constraint)) for constraint in constraints]
    while near := [item for item in rest if not reached.isdisjoint(item[1])]:
        rest = [item for item in rest if reached.isdisjoint(item[1])]
        for constraint, syms in near:
            found.append(constraint)
            if constraint[0] != "!=":
                reached.update(syms)
    return found
