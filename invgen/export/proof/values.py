"""The checker's terms and facts as expressions. Pointers and integers are different sorts in a target."""

from __future__ import annotations

from collections.abc import Mapping

from invgen.export import Inexpressible
from invgen.export.proof.language import NULL, Expr, Literal, Op, joined, plus, type_of
from invgen.logic.terms import Fact, Term

ARITHMETIC = "pointer arithmetic, or a pointer into the middle of a block"
MIXED = "a value that is used both as a pointer and as an integer"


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
        if pointer and term.off:
            raise Inexpressible(ARITHMETIC)
        if not term.sym:
            return NULL if pointer else Literal(term.off)
        value = self.symbol(term.sym)
        if type_of(value).pointer != pointer:
            raise Inexpressible(MIXED)
        return plus(value, term.off)

    def fact(self, fact: Fact) -> Expr:
        if not fact.terms:
            return Literal(fact.holds_at(fact.const))
        if any(type_of(self.symbol(sym)).pointer for sym, _ in fact.terms):
            sides = fact.sides()
            if sides is None or fact.op not in ("==", "!="):
                raise Inexpressible(ARITHMETIC)
            return Op(fact.op, self.term(sides[0], True), self.term(sides[1], True))
        left, right = self._sum(fact, 1), self._sum(fact, -1)
        if fact.op == "even":
            return Op("==", Op("%", left, Literal(2)), Literal(0))
        return Op(fact.op, left, right)

    def _sum(self, fact: Fact, sign: int) -> Expr:
        parts = [
            self.symbol(sym) if k == sign else Op("*", Literal(k * sign), self.symbol(sym))
            for sym, k in fact.terms
            if k * sign > 0
        ]
        return joined("+", parts + [Literal(fact.const * sign)] * (fact.const * sign > 0), Literal(0))
