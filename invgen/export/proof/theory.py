"""The structs and predicates of an export, and formulas as assertions over them.

Neither target has `exists` or `||` over the heap. In a predicate the witnesses and the choices are kept
in ghost members of the cell; in an invariant or a contract, in ghost variables.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from invgen.export import Inexpressible
from invgen.export.proof.language import (
    NULL,
    NUMBER,
    Assertion,
    Assign,
    Block,
    Either,
    Expr,
    FieldOf,
    Instance,
    Literal,
    Member,
    Op,
    Owns,
    Predicate,
    Struct,
    Type,
    Var,
    by_cases,
    joined,
    type_of,
)
from invgen.export.proof.names import Names
from invgen.export.proof.values import Values
from invgen.layout import BYTES, LENT, STRING, Field, Layout
from invgen.logic import terms, unfold
from invgen.logic.formula import Atom, Case, Cell, Formula, Segment, Shape, counter
from invgen.logic.sorts import body_sorts, has_end, sorted_terms, sorts
from invgen.logic.terms import Fact, Term, differ
from invgen.logic.unfold import Opened

Kind = tuple[Shape, bool, bool]
"""What makes a predicate: a shape, and whether its segments name a last cell and a length."""


def kind_of(segment: Segment) -> Kind:
    return segment.shape, segment.last is not None, segment.length is not None


class Way(NamedTuple):
    """One way in which a segment has a cell, as the cell's ghost members tell it."""

    link: int
    case: int
    condition: Expr
    """It picks this way from those that follow it."""
    opened: Opened


class Alternatives(NamedTuple):
    """A formula whose case and witnesses are the values of ghost variables."""

    cases: Formula
    values: Sequence[Values]
    selector: Var | None
    assertion: Assertion

    def witnesses(self, index: int) -> list[Var]:
        found = (self.values[index].symbol(sym) for sym in self.cases[index].exists)
        return [var for var in found if isinstance(var, Var)]

    @property
    def variables(self) -> tuple[Var, ...]:
        witnesses = (var for index in range(len(self.cases)) for var in self.witnesses(index))
        return tuple(dict.fromkeys([*filter(None, [self.selector]), *witnesses]))


class Theory:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.structs: dict[str, Struct] = {}
        self.predicates: list[Predicate] = []
        self._predicates: dict[Kind, str] = {}
        self._symbols = counter("?")

    # Structs

    def struct_name(self, layout: str) -> str:
        layout = layout.removeprefix(LENT)
        hint = layout.removeprefix("struct ").replace("*", " ptr")
        return self.names.of(("struct", layout), hint if hint != layout else hint + " cell")

    def type(self, field: Field) -> Type:
        if field.scalar.pointer:
            return Type(True, target=field.target and self.struct_name(field.target))
        return Type(False, field.scalar)

    def struct(self, layout: Layout) -> Struct:
        if layout in (BYTES, STRING):
            raise Inexpressible("a string, or a block with no struct type")
        name = self.struct_name(layout.name)
        if name not in self.structs:
            members = {f.name: Member(name, self._member_name(f.name), self.type(f)) for f in layout.fields}
            self.structs[name] = Struct(name, members)
        return self.structs[name]

    def _member_name(self, name: str) -> str:
        return self.names.of(("user", name, 0), "value" if name == "[0]" else name)

    def member(self, layout: Layout, field: Field) -> Member:
        return self.struct(layout).members[field.name]

    def _ghost(self, cell: Expr, layout: Layout, hint: str, pointer: bool = False) -> FieldOf:
        struct, var = self.struct(layout), self.names.ghost(hint, Type(pointer))
        return FieldOf(
            cell, struct.members.setdefault("%" + hint, Member(struct.name, var.name, var.type, True))
        )

    # Assertions

    def instance(self, segment: Segment, values: Values) -> Instance:
        args = tuple(values.term(term, pointer) for term, pointer in sorted_terms(segment))
        return Instance(self.predicate(segment), args)

    def assertion(self, atoms: Iterable[Atom], facts: Iterable[Fact], values: Values) -> Assertion:
        parts: Assertion = ()
        for atom in atoms:
            parts += (self._owns(atom, values),) if isinstance(atom, Cell) else self._segment(atom, values)
        return parts + tuple(values.fact(fact) for fact in dict.fromkeys(facts))

    def _owns(self, cell: Cell, values: Values) -> Owns:
        address, layout = values.term(cell.address, True), cell.layout
        given = ((self.member(layout, f), values.term(value, f.scalar.pointer)) for f, value in cell.fields)
        known = tuple((member, value) for member, value in given if value != FieldOf(address, member))
        return Owns(address, self.struct(layout), "lent" if layout.is_lent else "heap", known)

    def _segment(self, segment: Segment, values: Values) -> Assertion:
        """What the checker knows of a length without unfolding is said beside the predicate."""
        instance = self.instance(segment, values)
        if segment.length is None:
            return (instance,)
        empty = values.fact(terms.equal(segment.start, segment.end))
        length, zero = values.term(segment.length, False), Literal(0)
        return instance, Op("<=", zero, length), Op("==", empty, Op("==", length, zero))

    def alternatives(self, formula: Formula, free: Mapping[str, Expr], prefix: str) -> Alternatives:
        cases = tuple(dict.fromkeys(formula))
        values = []
        for case in cases:
            witnesses = _witnesses(case, {sym: type_of(value).pointer for sym, value in free.items()})
            named = {sym: self.names.ghost(f"{prefix}_{hint}", Type(p)) for sym, hint, p in witnesses}
            values.append(Values({**free, **named}))
        selector = self.names.ghost(prefix + "_case", NUMBER) if len(cases) > 1 else None
        parts = [
            (is_case(selector, index), self.assertion(case.atoms, case.facts, values[index]))
            for index, case in enumerate(cases)
        ]
        return Alternatives(cases, values, selector, by_cases(parts))

    # Predicates

    def generic(self, like: Segment) -> tuple[Segment, Values]:
        """A segment of the same kind whose terms are parameters."""
        shape, values = like.shape, Values()
        cell = Type(True, target=self.struct(shape.layout).name)

        def parameter(hint: str, kind: Type = cell) -> Term:
            values.known[hint] = self.names.ghost(hint, kind)
            return Term(hint)

        kinds = body_sorts(shape)
        segment = Segment(
            shape,
            parameter("first"),
            parameter("stop") if has_end(like) else terms.NULL,
            like.prev and parameter("before"),
            like.last and parameter("final"),
            like.length and parameter("len", NUMBER),
            tuple(parameter(f"arg{index}", Type(kinds[f"%{index}"])) for index in range(len(like.args))),
        )
        return segment, values

    def predicate(self, like: Segment) -> str:
        kind, shape = kind_of(like), like.shape
        if kind not in self._predicates:
            family = ("ptree" if shape.back else "tree") if shape.is_tree else "dll" if shape.back else "ls"
            family += "_nested" * any(case.atoms for case in shape.body) + "_len" * kind[2]
            self._predicates[kind] = name = self.names.fresh(f"{family}_{self.struct(shape.layout).name}")
            segment, values = self.generic(like)
            params = tuple(arg for arg in self.instance(segment, values).args if isinstance(arg, Var))
            empty, *facts = (values.fact(fact) for fact in unfold.empty(segment))
            cell = self.with_cell(segment, self.ways(segment, values), values)
            self.predicates.append(Predicate(name, params, (Either(empty, tuple(facts), cell),)))
        return self._predicates[kind]

    def with_cell(self, segment: Segment, ways: Sequence[Way], values: Values) -> Assertion:
        """The segment, given that it has a cell in one of these ways."""
        cells = [self._owns(way.opened.cell, values) for way in ways]
        shared = tuple(pair for pair in cells[0].values if all(pair in cell.values for cell in cells))
        cases = []
        for way, cell in zip(ways, cells, strict=True):
            links = [Op("==", FieldOf(cell.address, m), v) for m, v in cell.values if (m, v) not in shared]
            facts = [fact for fact in way.opened.facts if fact != differ(segment.start, segment.end)]
            cases.append((way.condition, (*links, *self.assertion(way.opened.atoms[1:], facts, values))))
        return replace(cells[0], values=shared), *by_cases(cases)

    def ways(self, segment: Segment, values: Values, final: tuple[Expr, Expr] | None = None) -> list[Way]:
        """Unfold the first cell, or else the final one, whose address and back link are then given.

        `values` learns where the new symbols are to be read.
        """
        shape = segment.shape
        if shape.entry or shape.back_entry:
            raise Inexpressible("links that point into the middle of a cell")
        if not shape.body:
            raise Inexpressible("a predicate whose body is `false`")
        found = []
        for opened in (unfold.final if final else unfold.first)(segment, self._symbols):
            if final:
                for term, value in zip((opened.cell.address, opened.rest.last), final, strict=True):
                    values.known.update({term.sym: value} if term and values.find(term.sym) is None else {})
            for sym, value in self.reads(opened, values):
                if values.find(sym) is None:
                    values.known[sym] = value
            link, case = way_of(opened)
            found.append(Way(link, case, self.condition(segment, opened, values), opened))
        return found

    def _choices(self, opened: Opened, values: Values) -> dict[str, Assign]:
        shape, cell = opened.rest.shape, values.term(opened.cell.address, True)
        options = zip(("link", "variant"), (shape.links, shape.body), way_of(opened), strict=True)
        return {
            hint: Assign(self._ghost(cell, shape.layout, hint), Literal(chosen))
            for hint, among, chosen in options
            if len(among) > 1
        }

    def condition(self, segment: Segment, opened: Opened, values: Values) -> Expr:
        """A tree with no hole always continues by its first link."""
        tests = {hint: Op("==", c.target, c.value) for hint, c in self._choices(opened, values).items()}
        if unfold.is_whole(segment):
            del tests["link"]
        elif segment.shape.is_tree and segment.last is None and way_of(opened)[0] == 0:
            tests["link"] = Op("||", Op("==", values.term(segment.end, True), NULL), tests["link"])
        elif segment.shape.is_tree and segment.last is None and len(segment.shape.body) > 1:
            tests["link"] = Op("&&", Op("!=", values.term(segment.end, True), NULL), tests["link"])
        return joined("&&", list(tests.values()), Literal(True))

    def reads(self, opened: Opened, values: Values) -> list[tuple[str, FieldOf]]:
        """Where each symbol of an opened cell is kept."""
        cell, layout = values.term(opened.cell.address, True), opened.cell.layout
        found = [
            (value.sym, FieldOf(cell, self.member(layout, f))) for f, value in opened.cell.fields if value.sym
        ]
        return found + self._kept_witnesses(opened, values)

    def _kept_witnesses(self, opened: Opened, values: Values) -> list[tuple[str, FieldOf]]:
        shape, cell = opened.rest.shape, values.term(opened.cell.address, True)
        hints = _witnesses(shape.body[way_of(opened)[1]], body_sorts(shape))
        return [
            (sym, self._ghost(cell, shape.layout, "some_" + hint, pointer))
            for sym, (_, hint, pointer) in zip(opened.body.exists, hints, strict=True)
        ]

    def writes(self, opened: Opened, values: Values) -> Block:
        """Sets a cell's ghost members so that it can be folded in this way."""
        block: Block = list(self._choices(opened, values).values())
        for sym, place in self._kept_witnesses(opened, values):
            if values.symbol(sym) != place:
                block.append(Assign(place, values.symbol(sym)))
        return block


def is_case(selector: Var | None, index: int) -> Expr:
    return Op("==", selector, Literal(index)) if selector else Literal(True)


def _witnesses(case: Case, known: Mapping[str, bool]) -> list[tuple[str, str, bool]]:
    """Each bound symbol, a name for it that the cases of a formula can share, and whether it is a pointer."""
    kinds = sorts(case, {sym: pointer for sym, pointer in known.items() if sym not in case.exists})
    hints = {True: counter("p"), False: counter("n")}
    return [(sym, hints[kinds[sym]](), kinds[sym]) for sym in case.exists]


def way_of(opened: Opened) -> tuple[int, int]:
    """Which link continues the segment, and which case of the body holds."""
    shape, cell = opened.rest.shape, opened.cell
    fields, sides = dict(cell.fields), {side.start for side in opened.sides}
    link = next(index for index, field in enumerate(shape.links) if fields[field] not in sides)
    bindings = opened.rest.bindings(cell.address, cell.fields)
    return link, next(i for i, case in enumerate(shape.body) if is_instance(opened.body, case, bindings))


def is_instance(instance: Case, case: Case, values: Mapping[str, Term]) -> bool:
    same_size = len(case.exists) == len(instance.exists)
    return same_size and case.instantiate(values, iter(instance.exists).__next__) == instance
