"""The structs and predicates of an export, and formulas as assertions over them.

Neither target has `exists` or `||` over the heap. In a predicate the witnesses and the choices are kept
in ghost members of the cell; in an invariant or a contract, in ghost variables.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof import arrays
from invgen.export.proof.language import (
    FIRST_BLOCK,
    NUMBER,
    REFERENCE,
    Assertion,
    Assign,
    Block,
    Either,
    Expr,
    FieldOf,
    Fixed,
    Instance,
    Literal,
    Member,
    Op,
    Owns,
    Predicate,
    Signature,
    Struct,
    Type,
    Var,
    by_cases,
    joined,
    plus,
    type_of,
)
from invgen.export.proof.names import Names
from invgen.export.proof.values import Indexed, Untyped, Values
from invgen.kernel.symbolic.state import FIRST_ADDRESS
from invgen.layout import LENT, Field, Layout, Scalar
from invgen.logic import terms, unfold
from invgen.logic.formula import Atom, Case, Cell, Content, Formula, Nul, Segment, Shape, counter
from invgen.logic.sorts import body_sorts, has_end, sorted_terms, sorts
from invgen.logic.terms import Fact, Term, differ
from invgen.logic.unfold import Opened

Kind = tuple[Shape, bool, bool, bool]
"""What makes a predicate: a shape, and whether its segments name a last cell, a length and a sentinel."""


def kind_of(segment: Segment) -> Kind:
    return segment.shape, segment.last is not None, segment.length is not None, segment.leaf != terms.NULL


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
    def __init__(self, names: Names, program: ir.Program, is_flat: bool, has_arrays: bool) -> None:
        self.names, self.is_flat, self.has_arrays, self.model = names, is_flat, has_arrays, program.model
        self.operations: dict[str, Signature] = {}
        self.pointer, self.layouts = program.model.pointer, program.layouts
        self.scalars: dict[str, Type] = {}
        self.is_exact = False
        """Some step rests on arithmetic that may wrap, or on how many cells there can be."""
        self.globals: dict[Var, Struct] = {}
        self.constants: dict[str, Fixed] = {}
        self._room = FIRST_ADDRESS
        self.structs: dict[str, Struct] = {}
        self.predicates: list[Predicate] = []
        self._predicates: dict[Kind, str] = {}
        self._symbols = counter("?")

    # Structs

    def struct_name(self, layout: str) -> str:
        layout = layout.removeprefix(LENT)
        hint = layout.removeprefix("struct ").replace("*", " ptr")
        return self.names.of(("struct", layout), hint if hint != layout else hint + " cell")

    def pointer_to(self, layout: str | None) -> Type:
        if layout is None or self.is_flat:
            return REFERENCE
        name, found = self.struct_name(layout), self.layouts.get(layout)
        if found and found.is_scalar:
            self.scalars[name] = self.type(found.fields[0])
        return Type(True, target=name)

    def type(self, field: Field) -> Type:
        return self.pointer_to(field.target) if field.scalar.pointer else Type(False, field.scalar)

    def struct(self, layout: Layout, size: Term | None = None) -> Struct:
        """Of a block. One with no type of its own starts with no members."""
        length = layout.size * layout.unit if size is None else None if size.sym else size.off
        is_whole = length == layout.size and not layout.is_bytes and not layout.is_many
        if not is_whole and not self.is_flat:
            raise Untyped
        if self.has_arrays and (layout.item or not (layout.is_typed or is_whole)):
            return self.array(layout.size if size is None else None)
        if length is None and layout.size:
            raise Inexpressible("a struct whose size varies")
        fields = layout.fields if layout.is_typed or not self.is_flat else ()
        name = (
            layout.bare
            if is_whole and fields
            else f"struct {layout.bare if fields else 'bytes'} {length or ''}"
        )
        name = self.struct_name(name.replace("struct struct", "struct"))
        if name not in self.structs:
            members = {
                f.name: Member(name, self._member_name(f.name), self.type(f), offset=f.offset) for f in fields
            }
            self.structs[name] = Struct(name, members, layout.is_scalar and is_whole)
            for array in (array for array in layout.arrays if self.has_arrays and not array.item.pointers):
                _add_array(self.structs[name], array.offset, array.stop(length or 0) - array.offset)
            if layout.is_scalar and not self.is_flat:
                self.scalars[name] = self.type(fields[0])
        return self.structs[name]

    def array(self, size: int | None = None) -> Struct:
        """Of a block that is one array. Only a variable's has a size of its own."""
        name = self.struct_name(f"struct array of {'any' if size is None else size}")
        if name not in self.structs:
            self.structs[name] = Struct(name, {})
            _add_array(self.structs[name], 0, size)
        return self.structs[name]

    def word(self, struct: Struct, offset: int, scalar: Scalar) -> Member:
        """The member at an offset, which is added if those bytes are no other's."""
        kind = Type(scalar.pointer, None if scalar.pointer else scalar)
        if found := struct.at(offset, kind):
            return found
        if not self.is_flat:
            raise Untyped
        if struct.holds_item(offset):
            raise Inexpressible("a fact about one item of an array that is indexed by a variable")
        for member in struct.real:
            if -scalar.size < offset - member.offset < (member.type.scalar or self.pointer).size:
                raise Inexpressible("bytes that are used as two types, as in a union or a bit-field")
        struct.members[f"@{offset}"] = found = Member(struct.name, "", kind, offset=offset)
        return found

    def fixed(self, key: str, hint: str, size: int) -> Fixed:
        if key not in self.constants:
            self.constants[key] = Fixed(self.names.fresh("at_" + hint), self._room)
            self._room += size + 1
        if self._room > FIRST_BLOCK:
            raise Inexpressible("so large a constant")
        return self.constants[key]

    def _member_name(self, name: str) -> str:
        return self.names.of(("user", name, 0), "value" if name == "[0]" else name)

    def member(self, layout: Layout, field: Field) -> Member:
        return self.word(self.struct(layout), field.offset, field.scalar)

    def _ghost(self, cell: Expr, layout: Layout, hint: str, pointer: bool = False) -> FieldOf:
        struct, var = self.struct(layout), self.names.ghost(hint, Type(pointer))
        return FieldOf(
            cell, struct.members.setdefault("%" + hint, Member(struct.name, var.name, var.type, True))
        )

    # Assertions

    def instance(self, segment: Segment, values: Values) -> Instance:
        args = tuple(values.term(term, pointer) for term, pointer in sorted_terms(segment))
        return Instance(self.predicate(segment), args)

    def assertion(
        self, atoms: Iterable[Atom], facts: Iterable[Fact], values: Values, contents: Iterable[Content] = ()
    ) -> Assertion:
        parts: Assertion = ()
        for atom in atoms:
            parts += self._cell(atom, values) if isinstance(atom, Cell) else self._segment(atom, values)
        parts += tuple(values.fact(fact) for fact in dict.fromkeys(facts))
        return parts + tuple(
            part for zero in contents if isinstance(zero, Nul) for part in self._zero(zero, values)
        )

    def _zero(self, zero: Nul, values: Values) -> Assertion:
        if not self.has_arrays:
            raise Indexed
        return arrays.holds_zero(values.term(zero.base, True), zero.offset, values.term(zero.place, False))

    def _cell(self, cell: Cell, values: Values) -> Assertion:
        if cell.width:
            raise Inexpressible("items whose size is a variable")
        if (cell.layout.is_string or cell.size.sym or cell.layout.is_many) and not self.has_arrays:
            raise Indexed
        owns = self._owns(cell, values)
        if owns.struct.arrays != {0: None}:
            return (owns,)
        count, unit = values.term(cell.size, False), cell.layout.unit
        size = count if unit == 1 else Op("*", Literal(unit), count)
        limits = Op("<=", Literal(0), count), Op("<=", size, Literal(self.model.largest))
        end = Op("<", arrays.terminator(FieldOf(owns.address, arrays.BYTES)), size)
        return (
            replace(owns, values=((arrays.SIZE, size),)),
            *limits * bool(cell.size.sym),
            *[end] * cell.layout.is_string,
        )

    def _owns(self, cell: Cell, values: Values) -> Owns:
        address, layout = values.term(cell.address, True), cell.layout
        struct = self.struct(layout, cell.size)
        given = (
            (self.word(struct, f.offset, f.scalar), values.term(v, f.scalar.pointer)) for f, v in cell.fields
        )
        known = tuple((member, value) for member, value in given if value != FieldOf(address, member))
        return Owns(address, struct, "lent" if layout.is_lent else "heap", known)

    def _segment(self, segment: Segment, values: Values) -> Assertion:
        """What the checker knows of a length without unfolding is said beside the predicate."""
        instance = self.instance(segment, values)
        if segment.length is None:
            return (instance,)
        self.is_exact = True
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
            (is_case(selector, index), self.assertion(case.atoms, case.facts, values[index], case.contents))
            for index, case in enumerate(cases)
        ]
        return Alternatives(cases, values, selector, by_cases(parts))

    # Predicates

    def generic(self, like: Segment) -> tuple[Segment, Values]:
        """A segment of the same kind whose terms are parameters."""
        shape, values = like.shape, Values()
        cell = self.pointer_to(shape.layout.name)

        def parameter(hint: str, kind: Type = cell) -> Term:
            values.known[hint] = self.names.ghost(hint, kind)
            return Term(hint)

        kinds, leaf = body_sorts(shape), terms.NULL if like.leaf == terms.NULL else parameter("leaf")
        segment = Segment(
            shape,
            parameter("first"),
            parameter("stop") if has_end(like) else leaf,
            like.prev and parameter("before"),
            like.last and parameter("final"),
            like.length and parameter("len", NUMBER),
            tuple(parameter(f"arg{index}", Type(kinds[f"%{index}"])) for index in range(len(like.args))),
            leaf,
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
            cases.append(
                (
                    way.condition,
                    (*links, *self.assertion(way.opened.atoms[1:], facts, values, way.opened.body.contents)),
                )
            )
        return replace(cells[0], values=shared), *by_cases(cases)

    def ways(self, segment: Segment, values: Values, final: Expr | None = None) -> list[Way]:
        """Unfold the first cell, or else the final one. `final` is its back link, or if it has none, the link to it.

        `values` learns where the new symbols are to be read.
        """
        shape = segment.shape
        if not shape.body:
            raise Inexpressible("a predicate whose body is `false`")
        found = []
        for opened in (unfold.final if final else unfold.first)(segment, self._symbols):
            if final:
                values.known[(opened.rest.last or opened.rest.end).sym] = final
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
        elif segment.shape.is_tree and segment.last is None:
            ends = values.term(segment.end, True), values.term(segment.leaf, True)
            if way_of(opened)[0] == 0:
                tests["link"] = Op("||", Op("==", *ends), tests["link"])
            elif len(segment.shape.body) > 1:
                tests["link"] = Op("&&", Op("!=", *ends), tests["link"])
        return joined("&&", list(tests.values()), Literal(True))

    def reads(self, opened: Opened, values: Values) -> list[tuple[str, Expr]]:
        """Where each symbol of an opened cell is kept."""
        cell, layout = values.term(opened.cell.address, True), opened.cell.layout
        found = [
            (value.sym, plus(FieldOf(cell, self.member(layout, f)), -value.off))
            for f, value in opened.cell.fields
            if value.sym
        ]
        return [*found, *self._kept_witnesses(opened, values)]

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


def _add_array(struct: Struct, offset: int, size: int | None) -> None:
    struct.arrays[offset] = size
    kept = {
        key: member
        for key, member in struct.members.items()
        if member.ghost or not struct.holds_item(member.offset)
    }
    struct.members = kept | {f"%{member.name}{offset}": member for member in arrays.members(offset)}


def sorts_of(case: Case, known: Mapping[str, bool]) -> dict[str, bool]:
    """The size of a cell is a number."""
    sizes = {atom.size.sym: False for atom in case.atoms if isinstance(atom, Cell) and atom.size.sym}
    return sorts(case, sizes | dict(known))


def is_case(selector: Var | None, index: int) -> Expr:
    return Op("==", selector, Literal(index)) if selector else Literal(True)


def _witnesses(case: Case, known: Mapping[str, bool]) -> list[tuple[str, str, bool]]:
    """Each bound symbol, a name for it that the cases of a formula can share, and whether it is a pointer."""
    kinds = sorts_of(case, {sym: pointer for sym, pointer in known.items() if sym not in case.exists})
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
