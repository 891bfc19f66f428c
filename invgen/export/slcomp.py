"""Writes one entailment in the SMT-LIB dialect of SL-COMP.

There is one sort of locations and one record, which has the fields of every type in the problem.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from invgen.export import Inexpressible
from invgen.layout import Field
from invgen.logic import unfold
from invgen.logic.formula import Atom, Case, Cell, Formula, Segment, Shape, counter
from invgen.logic.terms import NULL, Fact, Term

_NIL = "(as nil Ref)"
_EMP = "(_ emp Ref Node)"


class _Predicate(NamedTuple):
    name: str
    params: Segment
    cases: Formula
    numbers: frozenset[str]
    """Its parameters and bound symbols that are integers."""


def _joined(operator: str, operands: Sequence[str], neutral: str) -> str:
    return f"({operator} {' '.join(operands)})" if len(operands) > 1 else operands[0] if operands else neutral


def _integer(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text.replace("&", "address_of_"), flags=re.ASCII).strip("_")


class Problem:
    """`left |- right`, whose free symbols are shared. `numbers` holds some of those that are integers.

    Unless the proof needs `arithmetic`, what only the left side says of integers is left out.
    """

    def __init__(self, left: Case, right: Formula, numbers: Iterable[str], arithmetic: bool) -> None:
        self.predicates: dict[object, _Predicate] = {}
        self.fresh = counter("\1")
        self.right = tuple(case.instantiate({}, self.fresh) for case in right)
        self.numbers = self._integers((left, *self.right), set(numbers))
        self.numbers.update(sym for item in self.predicates.values() for sym in item.numbers)
        stated = [*self.right, *(case for item in self.predicates.values() for case in item.cases)]
        counted = any(isinstance(atom, Segment) and atom.length for atom in left.atoms)
        self.arithmetic = arithmetic or counted or any(map(self._says_numbers, stated))
        self.left = left
        cells = [atom for case in (left, *stated) for atom in case.atoms if isinstance(atom, Cell)]
        wanted = {f.name for case in stated for a in case.atoms if isinstance(a, Cell) for f, _ in a.fields}
        fields = (f for cell in cells for f, _ in cell.fields if f.name in wanted)
        self.fields = list(
            dict.fromkeys(self._column(f) for f in fields if f.scalar.pointer or self.arithmetic)
        )
        self.fields = self.fields or [("contents", True)]
        self.texts: dict[str, str] = {}

    @staticmethod
    def _column(field: Field) -> tuple[str, bool]:
        return field.name, field.scalar.pointer

    def _says_numbers(self, case: Case) -> bool:
        """Whether it constrains an integer. A field that holds just any value does not."""
        uses = list(case.symbols())
        data = (v for a in case.atoms if isinstance(a, Cell) for f, v in a.fields if not f.scalar.pointer)
        return (
            any(self._is_numeric(fact) for fact in case.facts)
            or any(isinstance(atom, Segment) and atom.length for atom in case.atoms)
            or any(value.sym not in case.exists or uses.count(value.sym) > 1 for value in data)
        )

    def _is_numeric(self, fact: Fact) -> bool:
        return any(sym in self.numbers for sym, _ in fact.terms)

    def _integers(self, cases: Sequence[Case], known: set[str]) -> set[str]:
        for atom in (atom for case in cases for atom in case.atoms):
            if isinstance(atom, Cell):
                known.update(value.sym for field, value in atom.fields if not field.scalar.pointer)
                known.add(atom.size.sym)
            else:
                predicate = self._predicate(atom)
                pairs = zip(predicate.params.terms(), atom.terms(), strict=True)
                known.update(term.sym for param, term in pairs if param.sym in predicate.numbers)
        facts = [fact for case in cases for fact in case.facts]
        known.update(sym for fact in facts if fact.op in ("<=", "even") for sym, _ in fact.terms)
        known.discard("")
        groups = [{sym for sym, _ in fact.terms} for fact in facts]
        while grown := [group for group in groups if group & known and group - known]:
            known.update(*grown)
        return known

    @staticmethod
    def _kind(segment: Segment) -> tuple[Shape, bool, bool, bool]:
        return segment.shape, unfold.is_whole(segment), segment.last is None, segment.length is None

    def _predicate(self, segment: Segment) -> _Predicate:
        """Its definition is the one that the prover unfolds."""
        if (kind := self._kind(segment)) not in self.predicates:
            shape, whole = segment.shape, unfold.is_whole(segment)
            if shape.entry or shape.back_entry:
                raise Inexpressible(f"the links of `{shape.layout.name}` point into the middle of a cell")

            def param(term: Term | None) -> Term | None:
                return term and Term(self.fresh())

            start, end = Term(self.fresh()), NULL if whole else Term(self.fresh())
            prev, last, length = map(param, (segment.prev, segment.last, segment.length))
            args = tuple(Term(self.fresh()) for _ in segment.args)
            params = Segment(shape, start, end, prev, last, length, args)
            cases = [Case((), unfold.empty(params))]
            for opened in unfold.first(params, self.fresh):
                case = Case((), tuple(dict.fromkeys(opened.facts)), opened.atoms)
                own = {term.sym for term in params.terms()}
                cases.append(case._replace(exists=tuple(sym for sym in case.free() if sym not in own)))
            base = ("ptree" if shape.back else "tree") if shape.is_tree else "dll" if shape.back else "ls"
            known = frozenset([params.length.sym] if params.length else [])
            self.predicates[kind] = draft = _Predicate(f"{base}{len(self.predicates) + 1}", params, (), known)
            numbers = frozenset(self._integers(cases, set(known)))
            del self.predicates[kind]  # It goes after the predicates that it uses.
            self.predicates[kind] = draft._replace(cases=tuple(cases), numbers=numbers)
        return self.predicates[kind]

    def _name(self, sym: str) -> str:
        """The suffix keeps it apart from every other name, and from SMT-LIB's own words."""
        if sym not in self.texts:
            word = _word(sym)
            self.texts[sym] = f"{word if word[:1].isalpha() else 'v'}_{len(self.texts)}"
        return self.texts[sym]

    def _sorted(self, syms: Iterable[str]) -> str:
        return " ".join(f"({self._name(sym)} {'Int' if sym in self.numbers else 'Ref'})" for sym in syms)

    def _term(self, term: Term, pointer: bool) -> str:
        if term.sym and pointer == (term.sym in self.numbers):
            raise Inexpressible("one value is used both as a pointer and as an integer")
        if pointer and term.off:
            raise Inexpressible(
                "a pointer points into the middle of a cell, or is a constant other than NULL"
            )
        if not term.sym:
            return _NIL if pointer else _integer(term.off)
        return f"(+ {self._name(term.sym)} {_integer(term.off)})" if term.off else self._name(term.sym)

    def _fact(self, fact: Fact) -> str:
        operator = {"==": "=", "!=": "distinct"}.get(fact.op, fact.op)
        if not fact.terms:
            return "true" if fact.holds_at(fact.const) else "false"
        if not self._is_numeric(fact) and (sides := fact.sides()):
            return f"({operator} {self._term(sides[0], True)} {self._term(sides[1], True)})"
        products = [
            name if k == 1 else f"(* {_integer(k)} {name})"
            for sym, k in fact.terms
            for name in [self._term(Term(sym), False)]
        ]
        total = _joined("+", products, "0")
        if fact.op == "even":
            return f"(= (mod {total} 2) {fact.const})"
        return f"({operator} {total} {_integer(-fact.const)})"

    def _arguments(self, segment: Segment) -> Iterator[tuple[str, Term]]:
        """Each parameter with its value."""
        pairs = zip(self._predicate(segment).params.terms(), segment.terms(), strict=True)
        return ((param.sym, term) for param, term in pairs if param.sym)

    def _atom(self, atom: Atom, unnamed: list[str]) -> str:
        if isinstance(atom, Segment):
            args = [self._term(term, param not in self.numbers) for param, term in self._arguments(atom)]
            return f"({self._predicate(atom).name} {' '.join(args)})"
        given = {self._column(field): value for field, value in atom.fields}
        values = []
        for column in self.fields:
            if column not in given:
                unnamed.append(self.fresh())
                self.numbers.update([] if column[1] else unnamed[-1:])
            values.append(self._term(given.get(column) or Term(unnamed[-1]), column[1]))
        return f"(pto {self._term(atom.address, True)} (node {' '.join(values)}))"

    def _case(self, case: Case, quantified: bool = True) -> str:
        bound = list(case.exists)
        heap = _joined("sep", [self._atom(atom, bound) for atom in case.atoms], _EMP)
        facts = [self._fact(fact) for fact in case.facts if self.arithmetic or not self._is_numeric(fact)]
        body = _joined("and", [*facts, heap], "true")
        bound = [sym for sym in bound if sym in self.texts and quantified]
        return f"(exists ({self._sorted(bound)}) {body})" if bound else body

    def _formula(self, formula: Formula) -> str:
        cases = [self._case(case) for case in formula]
        return _joined("or", ["\n    " + case for case in cases] if len(cases) > 1 else cases, "false")

    def text(self) -> str:
        left = self._case(self.left, quantified=False)
        for sym in (sym for case in self.right for sym in case.free()):
            if self.arithmetic or sym not in self.numbers:
                self._name(sym)
        constants = [f"(declare-const {self._sorted([sym])[1:]}" for sym in self.texts]
        right = self._formula(self.right)
        definitions = [
            f"(define-fun-rec {item.name} ({self._sorted(dict(self._arguments(item.params)))}) Bool"
            f"\n  {self._formula(item.cases)})"
            for item in self.predicates.values()
        ]
        columns = " ".join(
            f"({_word(name) or 'field'}_f{number} {'Ref' if pointer else 'Int'})"
            for number, (name, pointer) in enumerate(self.fields)
        )
        lines = [
            f"(set-logic {'' if '(exists' in right else 'QF_'}SHID{'LIA' * self.arithmetic})",
            "(set-info :smt-lib-version 2.0)",
            "(set-info :status unsat)",
            "(declare-sort Ref 0)",
            f"(declare-datatypes ((Node 0)) (((node {columns}))))",
            "(declare-heap (Ref Node))",
            *definitions,
            *constants,
            f"(assert {left})",
            f"(assert (not {right}))",
            "(check-sat)",
        ]
        return "\n".join(lines).replace(" \n", "\n") + "\n"
