"""Reads entailments in the SMT-LIB dialect of the SL-COMP competition."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from invgen.errors import InputError
from invgen.layout import POINTER, Field, Layout
from invgen.logic import sexpr
from invgen.logic.formula import Case, Cell, Formula, counter
from invgen.logic.limits import MAX_ATOMS, MAX_CASES
from invgen.logic.recursion import Inexpressible, Rule, translate
from invgen.logic.terms import NULL, Fact, Term, constant, differ, equal
from invgen.storage import StrPath, read_text

__all__ = ["Inexpressible", "parse", "read", "split"]

MAX_CONJUNCTS = 100_000
"""In all the cases of a formula together. Each definition may double the size of the one before."""

Expression = Any
"""A symbol or a `sexpr.List`. The patterns that take one apart check its form."""

_IGNORED = ("set-logic", "set-info", "set-option", "get-info", "get-model", "echo", "exit")
_OUTSIDE = ("not", "=>", "wand", "forall", "let", "ite", "xor", "<", "<=", ">", ">=")


class _Part(NamedTuple):
    """One case of a formula. Unless it is `spatial` it holds of any heap."""

    rule: Rule
    spatial: bool


class _Predicate(NamedTuple):
    params: list[Term]
    parts: list[_Part]


def read(path: StrPath) -> tuple[Formula, Formula]:
    """`(left, right)` such that the file is unsatisfiable exactly when `left` entails `right`.

    Raises `Inexpressible` where no two formulas do that, and `InputError` for a malformed file.
    """
    return parse(read_text(path), str(path))


def split(text: str) -> list[str]:
    """The problems between the lines `(reset)`. Each keeps its line numbers."""
    problems, line = [], 0
    for part in re.split(r"(?m)^\(reset\)[ \t]*$", text):
        problems += ["\n" * line + part] if part.strip() else []
        line += part.count("\n")
    return problems or [text]


def parse(text: str, file: str) -> tuple[Formula, Formula]:
    commands = sexpr.parse(text, file)
    checks = [index for index, command in enumerate(commands) if command == ["check-sat"]]
    if not checks:
        raise InputError(f"{file}: there is no (check-sat)")
    reader = _Reader(file)
    for command in commands[: checks[-1]]:
        reader.line = command.line
        reader.command(command)
    if not reader.asserted:
        raise InputError(f"{file}: nothing is asserted before the last (check-sat)")
    return _formula(reader.left), _formula(reader.right)


def _formula(parts: list[_Part]) -> Formula:
    if not all(part.spatial for part in parts):
        raise Inexpressible("a formula leaves the heap unconstrained")
    return tuple(part.rule.case for part in parts)


def _pure(*facts: Fact) -> list[_Part]:
    return [_Part(Rule(Case(facts=facts)), False)]


def _size(parts: list[_Part]) -> int:
    return sum(
        len(case.exists) + len(case.facts) + len(case.atoms) + len(calls) for (case, calls), _ in parts
    )


def _limit(cases: int, conjuncts: int) -> None:
    if cases > MAX_CASES:
        raise Inexpressible(f"a formula has more than {MAX_CASES} cases")
    if conjuncts > MAX_CONJUNCTS:
        raise Inexpressible(f"a formula has more than {MAX_CONJUNCTS:,} conjuncts")


def _combine(left: list[_Part], right: list[_Part], separate: bool) -> list[_Part]:
    """`left * right`, or else `left and right`."""
    _limit(len(left) * len(right), _size(left) * len(right) + _size(right) * len(left))
    parts = []
    for (a, a_spatial), (b, b_spatial) in itertools.product(left, right):
        if separate and not (a_spatial and b_spatial):
            raise Inexpressible("`sep` has an operand that leaves the heap unconstrained")
        if not separate and a_spatial and b_spatial:
            raise Inexpressible("`and` joins two descriptions of the heap")
        case = Case(a.case.exists + b.case.exists, a.case.facts + b.case.facts, a.case.atoms + b.case.atoms)
        if len(case.atoms) > MAX_ATOMS:
            raise Inexpressible(f"a case has more than {MAX_ATOMS} cells and predicates")
        parts.append(_Part(Rule(case, a.calls + b.calls), a_spatial or b_spatial))
    return parts


class _Reader:
    def __init__(self, file: str) -> None:
        self.file, self.line = file, 0
        self.fresh = counter("|")
        self.sorts: set[str] = set()
        self.records: dict[str, tuple[str, list[tuple[str, str]]]] = {}
        """By constructor: the datatype, and each field with its sort."""
        self.cells: dict[str, str] = {}
        """The datatype that each sort of location holds."""
        self.constants: dict[str, Term] = {}
        self.predicates: dict[str, _Predicate | Inexpressible] = {}
        self.defining: tuple[str, int] | None = None
        self.asserted = False
        self.left: list[_Part] = _pure()
        self.right: list[_Part] = []

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.file}:{self.line}: {cause}")

    def command(self, command: Expression) -> None:
        match command:
            case ["declare-sort", str(name), "0"]:
                self.sorts.add(name)
            case ["declare-datatypes", [*heads], [*bodies]] if len(heads) == len(bodies):
                for head, body in zip(heads, bodies, strict=True):
                    self.datatype(head[0] if head else None, body)
            case ["declare-datatype", name, body]:
                self.datatype(name, body)
            case ["declare-heap", *pairs]:
                self.cells.update(self.pairs(pairs))
            case ["declare-const", str(name), sort] | ["declare-fun", str(name), [], sort]:
                self.location(sort)
                self.constants[name] = Term(name if name.isidentifier() else f"|{name}|")
            case ["define-fun" | "define-fun-rec", str(name), [*params], "Bool", body]:
                self.define(name, params, body)
            case ["define-funs-rec", [*heads], [*bodies]] if len(heads) == len(bodies):
                self.define_group(heads, bodies)
            case ["assert", ["not", [str(head), *_] | str(head) as body]] if head not in ("=", "distinct"):
                self.asserted = True
                self.right += self.formula(body, self.constants)
            case ["assert", body]:
                self.asserted = True
                self.left = _combine(self.left, self.formula(body, self.constants), separate=False)
            case ["check-sat"]:
                pass
            case [str(name), *_] if name in _IGNORED:
                pass
            case ["push" | "pop" | "reset" | "define-sort" | "declare-fun" | "define-fun" as name, *_]:
                raise Inexpressible(f"this use of `{name}` is not supported")
            case _:
                raise self.error("unknown or malformed command")

    def pairs(self, items: Expression) -> list[tuple[str, str]]:
        pairs = []
        for item in items:
            match item:
                case [str(name), str(sort)]:
                    pairs.append((name, sort))
                case _:
                    raise self.error("expected a name and a sort in parentheses")
        return pairs

    def location(self, sort: Expression) -> None:
        if sort in ("Int", "Bool", "Real") or not isinstance(sort, str):
            raise Inexpressible("only sorts of locations are supported")
        if sort not in self.sorts:
            raise self.error(f"the sort `{sort}` is not declared")

    def datatype(self, name: Expression, constructors: Expression) -> None:
        match name, constructors:
            case str(), [[str(constructor), *fields]]:
                self.records[constructor] = name, self.pairs(fields)
            case str(), [_, _, *_]:
                raise Inexpressible(f"`{name}` has several constructors")
            case _:
                raise self.error("malformed datatype")

    def bind(self, items: Expression) -> dict[str, Term]:
        pairs = self.pairs(items)
        for _, sort in pairs:
            self.location(sort)
        if len(dict(pairs)) < len(pairs):
            raise self.error("a name is bound twice")
        return {name: Term(self.fresh()) for name, _ in pairs}

    def define_group(self, heads: list[Expression], bodies: list[Expression]) -> None:
        if not all(isinstance(head, list) and len(head) == 3 and isinstance(head[0], str) for head in heads):
            raise self.error("malformed define-funs-rec")
        self.predicates.update(
            {head[0]: Inexpressible(f"`{head[0]}` is mutually recursive") for head in heads}
        )
        for (name, params, _), body in zip(heads, bodies, strict=True):
            self.define(name, params, body)

    def define(self, name: str, declared: Expression, body: Expression) -> None:
        """A definition that we cannot express matters only if it is used."""
        try:
            bound = self.bind(declared)
            params = list(bound.values())
            self.defining = name, len(params)
            parts = self.formula(body, {**self.constants, **bound})
            if any(part.rule.calls for part in parts):
                _formula(parts)
                cases = translate(params, [part.rule for part in parts], self.fresh)
                parts = [_Part(Rule(case), True) for case in cases]
            self.predicates[name] = _Predicate(params, parts)
        except Inexpressible as cause:
            passed_on = str(cause).startswith("the definition of")
            self.predicates[name] = (
                cause if passed_on else Inexpressible(f"the definition of `{name}`: {cause}")
            )
        self.defining = None

    def term(self, node: Expression, bound: Mapping[str, Term]) -> Term:
        match node:
            case str() if node in bound:
                return bound[node]
            case ["as", "nil", _] | "nil":
                return NULL
            case str() if not node[:1].isdigit():
                raise self.error(f"`{node}` is not declared")
        raise Inexpressible("only variables and nil are supported as terms")

    def formula(self, node: Expression, bound: Mapping[str, Term]) -> list[_Part]:
        self.line = getattr(node, "line", self.line)
        match node:
            case "true":
                return _pure()
            case "false":
                return []
            case ["_", "emp", *_] | "emp":
                return [_Part(Rule(Case()), True)]
            case ["=", _, _, *_] | ["not", ["distinct", _, _]]:
                terms = [self.term(arg, bound) for arg in (node if node[0] == "=" else node[1])[1:]]
                return _pure(*itertools.starmap(equal, itertools.pairwise(terms)))
            case ["distinct", _, _, *_] | ["not", ["=", _, _]]:
                terms = [self.term(arg, bound) for arg in (node if node[0] == "distinct" else node[1])[1:]]
                _limit(1, len(terms) * (len(terms) - 1) // 2)
                return _pure(*itertools.starmap(differ, itertools.combinations(terms, 2)))
            case ["or", *operands]:
                parts, size = list[_Part](), 0
                for operand in operands:
                    parts += (more := self.formula(operand, bound))
                    _limit(len(parts), size := size + _size(more))
                return parts
            case ["and" | "sep" as connective, first, *operands]:
                parts = self.formula(first, bound)
                for operand in operands:
                    parts = _combine(parts, self.formula(operand, bound), connective == "sep")
                return parts
            case ["exists", [*declared], body]:
                new = self.bind(declared)
                binder = _Part(Rule(Case(tuple(term.sym for term in new.values()))), False)
                return _combine([binder], self.formula(body, {**bound, **new}), separate=False)
            case ["pto", address, ["as", "nil", _] | str() as value] if str(value) not in self.records:
                cell = self.link(self.term(address, bound), self.term(value, bound))
                return [_Part(Rule(Case(atoms=(cell,))), True)]
            case ["pto", address, [str(constructor), *values]]:
                terms = [self.term(value, bound) for value in values]
                return [
                    _Part(Rule(Case(atoms=(self.cell(self.term(address, bound), constructor, terms),))), True)
                ]
            case [str(name), *_] if name in (*_OUTSIDE, "pto"):
                raise Inexpressible(f"this use of `{name}` is not supported")
            case [str(name), *arguments]:
                return self.call(name, tuple(self.term(argument, bound) for argument in arguments))
            case str(name):
                return self.call(name, ())
        raise self.error("malformed formula")

    def link(self, address: Term, value: Term) -> Cell:
        """A cell that holds one location, and no record."""
        plain = [sort for sort, held in self.cells.items() if held in self.sorts]
        if not plain:
            raise self.error("`pto` is given a location, but `declare-heap` says that no cell holds one")
        if len(plain) > 1:
            raise Inexpressible("cells of several sorts hold a location with no record")
        field = Field("next", 0, POINTER, self.cells.get(self.cells[plain[0]]))
        return Cell(address, Layout(self.cells[plain[0]], 8, (field,)), constant(8), ((field, value),))

    def cell(self, address: Term, constructor: str, values: list[Term]) -> Cell:
        if constructor not in self.records:
            raise self.error(f"the constructor `{constructor}` is not declared")
        datatype, declared = self.records[constructor]
        if len(values) != len(declared):
            raise self.error(f"`{constructor}` has {len(declared)} fields")
        fields = tuple(
            Field(name, 8 * i, POINTER, self.cells.get(sort)) for i, (name, sort) in enumerate(declared)
        )
        layout = Layout(datatype, 8 * max(len(fields), 1), fields)
        return Cell(address, layout, constant(layout.size), tuple(zip(fields, values, strict=True)))

    def call(self, name: str, arguments: tuple[Term, ...]) -> list[_Part]:
        if self.defining and name == self.defining[0]:
            if len(arguments) != self.defining[1]:
                raise self.error(f"`{name}` takes {self.defining[1]} arguments")
            return [_Part(Rule(Case(), (arguments,)), True)]
        predicate = self.predicates.get(name)
        if predicate is None:
            raise self.error(f"`{name}` is not defined")
        if isinstance(predicate, Inexpressible):
            raise predicate
        if len(arguments) != len(predicate.params):
            raise self.error(f"`{name}` takes {len(predicate.params)} arguments")
        values = {param.sym: argument for param, argument in zip(predicate.params, arguments, strict=True)}
        return [
            _Part(Rule(rule.case.instantiate(values, self.fresh)), spatial)
            for rule, spatial in predicate.parts
        ]
