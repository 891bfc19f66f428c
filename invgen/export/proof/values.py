"""The checker's terms and facts as expressions. Pointers and integers are different sorts in a target."""

from __future__ import annotations

from collections.abc import Mapping

from invgen.export import Inexpressible
from invgen.export.proof.language import NULL, Expr, Literal, Moved, Op, address_of, joined, plus, type_of
from invgen.logic.terms import Fact, Term


class Untyped(Exception):
    """Some pointer is not the start of a struct of its own type, so the export needs a flat memory."""


class Indexed(Untyped):
    """An index or a size varies, so the export needs arrays too."""


class Values:
    """What each symbol stands for."""

    def __init__(self, known: Mapping[str, Expr] | None = None) -> None:
        self.known = dict(known or {})

    def find(self, sym: str) -> Expr | None:
        return self.known.get(sym)

    def symbol(self, sym: str) -> Expr:
        found = self.find(sym)
        if found is None:
            raise Inexpressible("a step of the proof about a value that no variable or field holds")
        return found

    def term(self, term: Term, pointer: bool) -> Expr:
        if not term.sym:
            return plus(NULL, term.off) if pointer else Literal(term.off)
        value = self.symbol(term.sym)
        return plus(as_sort(value, pointer), term.off)

    def fact(self, fact: Fact) -> Expr:
        if not fact.terms:
            return Literal(fact.holds_at(fact.const))
        sides = fact.sides() if fact.op in ("==", "!=") else None
        if sides and all(type_of(self.symbol(sym)).pointer for sym, _ in fact.terms):
            return Op(fact.op, self.term(sides[0], True), self.term(sides[1], True))
        left, right = self._sum(fact, 1), self._sum(fact, -1)
        if fact.op == "even":
            return Op("==", Op("%", left, Literal(2)), Literal(0))
        return Op(fact.op, left, right)

    def _sum(self, fact: Fact, sign: int) -> Expr:
        parts = [
            self.term(Term(sym), False)
            if k == sign
            else Op("*", Literal(k * sign), self.term(Term(sym), False))
            for sym, k in fact.terms
            if k * sign > 0
        ]
        return joined("+", parts + [Literal(fact.const * sign)] * (fact.const * sign > 0), Literal(0))


def as_sort(value: Expr, pointer: bool) -> Expr:
    """In a flat memory a pointer is its address."""
    if type_of(value).pointer == pointer:
        return value
    return Moved(NULL, value) if pointer else address_of(value)
