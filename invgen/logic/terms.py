"""Values and the linear facts about them. Addresses and integers share one representation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple


class Term(NamedTuple):
    """`sym + off`, in bytes for a pointer. A constant has the empty symbol."""

    sym: str
    off: int = 0

    def plus(self, amount: int) -> Term:
        return Term(self.sym, self.off + amount) if amount else self

    def substitute(self, values: Mapping[str, Term]) -> Term:
        value = values.get(self.sym)
        return self if value is None else Term(value.sym, value.off + self.off) if self.off else value


NULL = Term("")


def constant(value: int) -> Term:
    return Term("", value)


Operator = Literal["==", "!=", "<=", "even"]


class Fact(NamedTuple):
    """`sum(coefficient * symbol) + const` compared with zero, or even. Build one with `linear`."""

    op: Operator
    terms: tuple[tuple[str, int], ...]
    const: int

    def substitute(self, values: Mapping[str, Term]) -> Fact:
        op, terms, const = self
        for sym, _ in terms:
            if sym in values:
                break
        else:
            return self
        parts = [(values.get(s) or Term(s), k) for s, k in terms]
        if op in ("==", "!="):  # Most facts compare two terms, and that has a shorter way.
            match parts:
                case [(a, 1)]:
                    return _compare(op, a.plus(const), NULL)
                case [(a, 1), (b, -1)]:
                    return _compare(op, a.plus(const), b)
        return linear(op, parts, const)

    def normal(self) -> Fact:
        return linear(self.op, ((Term(sym), k) for sym, k in self.terms), self.const)

    def negated(self) -> Fact:
        match self.op:
            case "==":
                return Fact("!=", self.terms, self.const)
            case "!=":
                return Fact("==", self.terms, self.const)
            case "<=":
                return Fact("<=", tuple((s, -k) for s, k in self.terms), 1 - self.const)
            case "even":
                return Fact("even", self.terms, 1 - self.const)

    def holds_at(self, value: int) -> bool:
        """Whether it is true when the sum, with its constant, is `value`."""
        op = self.op
        return (
            value == 0
            if op == "=="
            else value != 0
            if op == "!="
            else value <= 0
            if op == "<="
            else value % 2 == 0
        )

    def sides(self) -> tuple[Term, Term] | None:
        """`(a, b)` if it compares one term `a` with another `b`."""
        match self.terms:
            case ((x, 1),):
                return Term(x), Term("", -self.const)
            case ((x, -1),):
                return Term("", self.const), Term(x)
            case ((x, 1), (y, -1)) | ((y, -1), (x, 1)):
                return Term(x), Term(y, -self.const)
        return None


def linear(op: Operator, parts: Iterable[tuple[Term, int]], const: int = 0) -> Fact:
    """The normal form of `sum(coefficient * term) + const`, so that equal facts compare equal."""
    sums: dict[str, int] = {}
    for (sym, off), coefficient in parts:
        const += coefficient * off
        if sym:
            sums[sym] = sums.get(sym, 0) + coefficient
    if op == "even":
        return Fact(op, tuple(sorted((s, 1) for s, k in sums.items() if k % 2)), const % 2)
    terms = sorted(item for item in sums.items() if item[1])
    if op != "<=" and terms and terms[0][1] < 0:
        return Fact(op, tuple((s, -k) for s, k in terms), -const)
    return Fact(op, tuple(terms), const)


def _compare(op: Operator, a: Term, b: Term) -> Fact:
    if a.sym == b.sym:
        return Fact(op, (), a.off - b.off)
    if not a.sym or (b.sym and b.sym < a.sym):
        a, b = b, a
    return Fact(op, ((a.sym, 1), (b.sym, -1)) if b.sym else ((a.sym, 1),), a.off - b.off)


def equal(a: Term, b: Term) -> Fact:
    return _compare("==", a, b)


def differ(a: Term, b: Term) -> Fact:
    return _compare("!=", a, b)


def at_most(a: Term, b: Term) -> Fact:
    if a.sym and b.sym:
        return linear("<=", [(a, 1), (b, -1)])
    return Fact("<=", ((a.sym, 1),) if a.sym else ((b.sym, -1),) if b.sym else (), a.off - b.off)
