"""The checker's terms and facts as expressions. Pointers and integers are different sorts in a target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from invgen.export import Inexpressible
from invgen.export.proof.language import NULL, Expr, Literal, Op, joined, plus, type_of
from invgen.logic.formula import THIS, Case, Cell, Segment, Shape, field_symbol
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


def sorts(case: Case, known: Mapping[str, bool]) -> dict[str, bool]:
    """Whether each symbol of the case is a pointer, from where it is used."""
    found = {term.sym: pointer for atom in case.atoms for term, pointer in sorted_terms(atom)} | dict(known)
    found.pop("", None)
    for fact in 2 * case.facts:
        symbols = [sym for sym, _ in fact.terms]
        numeric = [False] if fact.const or fact.op in ("<=", "even") else []
        for pointer in [found[sym] for sym in symbols if sym in found] + numeric:
            found = dict.fromkeys(symbols, pointer) | found
    return {sym: found.get(sym, True) for sym in (*case.exists, *case.symbols())}


def body_sorts(shape: Shape) -> dict[str, bool]:
    """The sorts of the free symbols of a shape's body."""
    found = {THIS: True} | {field_symbol(field): field.scalar.pointer for field in shape.fields}
    for case in shape.body:
        found |= {sym: pointer for sym, pointer in sorts(case, found).items() if sym not in case.exists}
    return found


def sorted_terms(atom: Cell | Segment) -> Iterator[tuple[Term, bool]]:
    """The terms of an atom, each with whether it is a pointer. For a segment, in its predicate's order."""
    if isinstance(atom, Cell):
        yield atom.address, True
        yield from ((value, field.scalar.pointer) for field, value in atom.fields)
        return
    ends = (atom.start, atom.prev, atom.last, atom.end if has_end(atom) else None)
    yield from ((term, True) for term in ends if term is not None)
    if atom.length is not None:
        yield atom.length, False
    kinds = body_sorts(atom.shape)
    yield from ((arg, kinds[f"%{index}"]) for index, arg in enumerate(atom.args))


def has_end(segment: Segment) -> bool:
    """All but a whole tree with parent pointers, which has no cell above a hole to name."""
    return segment.shape.back is None or segment.last is not None
