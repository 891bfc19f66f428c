"""Formulas as text. The parser reads all of it back, up to the names of bound symbols."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from invgen.layout import Field, Layout
from invgen.logic.defaults import (
    NUMBER,
    RESERVED,
    Roles,
    Types,
    default_entry,
    default_roles,
    link_type,
    payload,
    pointer_to,
)
from invgen.logic.definitions import used
from invgen.logic.formula import (
    SIZEOF,
    THIS,
    Case,
    Cell,
    Content,
    Contract,
    Definition,
    Formula,
    Instance,
    Items,
    Nul,
    Ref,
    Segment,
    Shape,
    counter,
    field_symbol,
)
from invgen.logic.scope import Scope
from invgen.logic.terms import NULL, Fact, Term, constant
from invgen.logic.unfold import is_whole

_WORD = r"[A-Za-z_$][A-Za-z0-9_$]*"
_STEPS = rf"(?:\.{_WORD}|\[[0-9]+\])*"
_NAME = re.compile(rf"&?(?:{_WORD}::)?{_WORD}'*{_STEPS}|old\({_WORD}'*\)")
_FIELD = re.compile(rf"(?:{_WORD}|\[[0-9]+\]){_STEPS}")
_TYPE = re.compile(rf"{_WORD}(?: {_WORD})*'*(?: ?\*)*(?:\[[0-9]+\])*")


def show(formula: Formula, scope: Scope) -> str:
    return _Printer(scope, [formula]).formula(formula)


def logical_names(symbols: Iterable[str], taken: Collection[str]) -> dict[str, Term]:
    """A name for each logical variable, none of them `taken`. One that a user could have written stays."""
    symbols = list(symbols)
    names = (name for name in _names("abcd") if name not in taken and name not in symbols)
    return {sym: Term(sym if re.fullmatch(_WORD, sym) else next(names)) for sym in symbols}


def renamed(formula: Formula, names: Mapping[str, Term]) -> Formula:
    return tuple(case.instantiate(names, counter("\1")) for case in formula) if names else formula


def show_contract(contract: Contract, scope: Scope, elsewhere: Iterable[str] = ()) -> tuple[str, str]:
    """The precondition and the postcondition, with one name in both for each logical variable.

    Those that neither `ensures` nor something `elsewhere` mentions are bound by `exists`.
    """
    mentioned = (*(sym for case in contract.ensures for sym in case.free()), *elsewhere)
    taken = {name.removeprefix("&") for name in scope.names}
    kept = logical_names(dict.fromkeys(sym for sym in mentioned if sym not in scope.names), taken)
    requires = tuple(
        case._replace(
            exists=(*case.exists, *(s for s in case.free() if s not in scope.names and s not in kept))
        )
        for case in contract.requires
    )
    both = renamed(requires, kept), renamed(contract.ensures, kept)
    printer = _Printer(scope, both)
    return printer.formula(both[0]), printer.formula(both[1])


def conjuncts(case: Case, scope: Scope) -> list[str]:
    """The text of each atom, with the names that `show` gives to bound symbols."""
    printer = _Printer(scope, [(case,)])
    return printer.parts(case.instantiate({}, printer.fresh))[1]


def bound_names(case: Case, scope: Scope) -> dict[str, str]:
    """The name that `show` gives to each bound symbol that needs one."""
    printer = _Printer(scope, [(case,)])
    opened = case.instantiate({}, printer.fresh)
    named = printer.parts(opened)[0]
    return {
        old: printer.texts[new] for old, new in zip(case.exists, opened.exists, strict=True) if new in named
    }


def definitions(formulas: Iterable[Formula], scope: Scope) -> tuple[str, ...]:
    """One line for each predicate that the formulas use."""
    formulas = list(formulas)
    scoped = [(formula, scope) for formula in formulas]
    scoped += [(inner.cases, _inside(inner, scope)) for inner in used(formulas)]
    lines = dict.fromkeys(show_definition(inner, scope) for inner in used(formulas))
    for formula, names in scoped:
        printer = _Printer(names, [formula])
        printer.formula(formula)
        lines.update(dict.fromkeys(_definition(head, segment) for head, segment in printer.used))
    return tuple(lines)


def show_definition(definition: Definition, scope: Scope) -> str:
    """As it follows the word `predicate`."""
    params = (
        f"{_quote(p.target or 'void', _TYPE)} *{p.name}".replace("* *", "**")
        if p.scalar.pointer
        else f"int {p.name}"
        for p in definition.params
    )
    return f"{definition.name}({', '.join(params)}) := {show(definition.cases, _inside(definition, scope))}"


def _inside(definition: Definition, scope: Scope) -> Scope:
    return Scope({param.name: param for param in definition.params}, scope.layouts)


def _names(letters: str) -> Iterator[str]:
    suffixes = itertools.chain([""], map(str, itertools.count(1)))
    return (letter + suffix for suffix in suffixes for letter in letters)


def _quote(text: str, plain: re.Pattern[str]) -> str:
    if plain.fullmatch(text) and text.removeprefix("&") not in RESERVED:
        return text
    return "`" + text.replace("`", "``") + "`"


def _field(field: Field) -> str:
    return _quote(field.name, _FIELD)


def _shifted(text: str, amount: int) -> str:
    return f"{text} {'+' if amount > 0 else '-'} {abs(amount)}" if amount else text


def _part_at(layout: Layout, offset: int, wanted: str | None) -> tuple[str, bool] | None:
    """The path of a member or field at `offset`, and whether it has the type `wanted`."""
    parts = [(path, name == wanted) for path, start, name in layout.members if start == offset]
    if field := layout.by_offset.get(offset):
        parts.append((field.name, wanted == f"{field.target} *"))
    parts = [part for part in parts if _quote(part[0], _FIELD) == part[0]]
    return max(parts, key=lambda part: (part[1], -len(part[0])), default=None)


def _container(text: str, layout: Layout, offset: int) -> str | None:
    """The block of type `layout` that has the pointer `text` at `offset`."""
    part = _part_at(layout, offset, None)
    return part and f"container_of({text}, {_quote(layout.name, _TYPE)}, {part[0]})"


class _Printer:
    def __init__(self, scope: Scope, formulas: Iterable[Formula]) -> None:
        self.scope = scope
        self.types = Types(scope)
        self.fresh = counter("\0")
        self.texts: dict[str, str] = {}
        """How each bound symbol is written."""
        self.taken = {sym for formula in formulas for case in formula for sym in case.free()}
        self.used: list[tuple[str, Segment]] = []
        self.names = _names("tuvw")

    def new_name(self) -> str:
        program = self.scope.names
        return next(
            n for n in self.names if n not in self.taken and n not in program and "&" + n not in program
        )

    def name(self, sym: str) -> str:
        return self.texts.get(sym) or _quote(sym, _NAME)

    def term(self, term: Term, position: Field | None) -> str:
        """`term` as it reads best where a value of the type `position` belongs."""
        sym, off = term
        if not sym:
            return "NULL" if off == 0 and position and position.scalar.pointer else str(off)
        text = self.name(sym)
        wanted = position.target if position else None
        layout = self.types.target(sym)
        if layout and text != "_" and (off or layout.name != wanted):
            part = _part_at(layout, off, wanted)
            if part and (off or part[1]):
                if not text.startswith("&"):
                    return f"&{text}->{part[0]}"
                inner = text + part[0] if part[0].startswith("[") else f"{text}.{part[0]}"
                if inner not in self.scope.names:
                    return inner
        outer = self.scope.layouts.get(wanted) if off < 0 else None
        return (outer and _container(text, outer, -off)) or _shifted(text, off)

    def place(self, term: Term, position: Field) -> str:
        text = self.term(term, position)
        self.types.meet(term, position)
        return text

    def formula(self, formula: Formula) -> str:
        cases = []
        for case in formula:
            self.names = _names("tuvw")
            cases.append(self.case(case.instantiate({}, self.fresh), nested=False))
        return " || ".join(cases) or "false"

    def parts(self, case: Case) -> tuple[list[str], list[str]]:
        """The bound symbols that need a name, and the text of each atom."""
        uses = Counter(case.symbols())
        # An argument is one value for all cells, while `_` in a body is chosen anew for each.
        uses.update(arg.sym for part in _with_bodies(case) for arg in part.args)
        uses.subtract(a.end.sym for a in case.atoms if isinstance(a, Segment) and is_whole(a))
        bound = set(case.exists)
        named = [sym for sym, count in uses.items() if sym in bound and count > 1]
        self.texts.update(dict.fromkeys(bound, "_"))
        self.texts.update((sym, self.new_name()) for sym in named)
        atoms = [self.cell(a) if isinstance(a, Cell) else self.segment(a) for a in case.atoms]
        atoms += map(self.content, case.contents)
        return named, [*atoms, *map(self.instance, case.instances), *map(self.ref, case.refs)]

    def instance(self, instance: Instance) -> str:
        name, count = instance.definition.name, len(instance.args)
        terms = [self.place(term, param) for param, term in instance.typed()]
        return " until ".join(
            f"{name}({', '.join(terms[at : at + count])})" for at in range(0, len(terms), count)
        )

    def ref(self, ref: Ref) -> str:
        qualifier = "" if self.types.cell(ref.target) == ref.layout else f"[{_quote(ref.layout.name, _TYPE)}]"
        return f"ref{qualifier}({self.term(ref.target, pointer_to(ref.layout.name))})"

    def case(self, case: Case, nested: bool) -> str:
        """Print a case whose bound symbols are fresh."""
        named, atoms = self.parts(case)
        facts = [self.fact(fact) for fact in case.facts]
        if not atoms and not (nested and facts):
            atoms = ["emp"]
        binder = f"exists {', '.join(self.texts[sym] for sym in named)}. " if named else ""
        return binder + " * ".join(facts + atoms)

    def fact(self, fact: Fact) -> str:
        if fact.op == "even":
            return f"{'odd' if fact.const % 2 else 'even'}({self.sum(fact.terms, 0)})"
        sides = fact.sides() if fact.op != "<=" else None
        if sides and any((field := self.types.of(side.sym)) and field.scalar.pointer for side in sides):
            return self.comparison(fact.op, *sides)
        left = [(sym, k) for sym, k in fact.terms if k > 0]
        right = [(sym, -k) for sym, k in fact.terms if k < 0]
        op, const = str(fact.op), -fact.const
        if op == "<=" and const < 0 and (bool(left and right) or const == -1):
            op, const = "<", const + 1
        if right and (not left or (fact.op != "<=" and (len(left), -const) > (len(right), 0))):
            left, right, const, op = right, left, -const, op.replace("<", ">")
        return f"{self.sum(left, 0)} {op} {self.sum(right, const)}"

    def comparison(self, op: str, a: Term, b: Term) -> str:
        """Two pointers, the plainer on the left."""

        def rank(sym: str, off: int) -> tuple[bool, ...]:
            return not sym, sym.startswith("&"), off < 0, self.texts.get(sym) == "this", sym in self.texts

        if rank(b.sym, a.off - b.off) < rank(a.sym, b.off - a.off):
            a, b = b, a
        if not b.sym and b.off != a.off:
            return f"{self.term(a.plus(-b.off), None)} {op} NULL"
        position = self.types.of(a.sym)
        return f"{self.name(a.sym)} {op} {self.term(b.plus(-a.off), position)}"

    def sum(self, terms: Iterable[tuple[str, int]], const: int) -> str:
        def product(sym: str, k: int) -> str:
            name = self.name(sym)
            return name if k == 1 else f"{k}{name}" if name.isalpha() else f"{k} {name}"

        text = " + ".join(product(sym, k) for sym, k in terms)
        return _shifted(text, const) if text else str(const)

    def cell(self, cell: Cell) -> str:
        layout = cell.layout
        if layout.is_bytes:
            address = self.place(cell.address, pointer_to(None))
            size = ", ".join(self.place(term, NUMBER) for term in filter(None, (cell.size, cell.width)))
            return f"{address} |-> {layout.name}" + f"({size})" * (not layout.is_string or size != "_")
        if layout.is_many and layout.item:
            address = self.place(cell.address, pointer_to(layout.item.name))
            self.types.arrays[cell.address] = layout.item
            item, count = _quote(layout.item.name, _TYPE), self.place(cell.size, NUMBER)
            return f"{address} |-> {layout.name.removesuffix(layout.bare)}array({item}, {count})"
        implied = self.types.cell(cell.address) == layout
        address = self.place(cell.address, pointer_to(layout.name))
        qualifier = "" if implied or address.startswith("container_of(") else _quote(layout.name, _TYPE) + " "
        fields = ", ".join(
            f"{_field(field)}: {self.place(value, field)}"
            for field, value in (*cell.fields, *[(SIZEOF, cell.size)] * (cell.size != constant(layout.size)))
            if self.texts.get(value.sym) != "_" or field == SIZEOF
        )
        return f"{address} |-> {qualifier}{{{fields}}}"

    def content(self, part: Content) -> str:
        start = part.base.plus(part.offset)
        layout, text = self.types.target(start.sym), self.name(start.sym)
        paths = [a.path for a in layout.arrays if a.offset == start.off and a.path] if layout else []
        if paths and start not in self.types.arrays and _quote(paths[0], _FIELD) == paths[0]:
            base = f"{text}.{paths[0]}" if text.startswith("&") else f"&{text}->{paths[0]}"
        else:
            base = _shifted(text, start.off) if start.sym else str(start.off)
        if isinstance(part, Nul):
            return f"nul({base}, {self.place(part.place, NUMBER)})"
        item = part.shape.layout
        qualifier = "" if self.types.item(start) == item else f"[{_quote(item.name, _TYPE)}]"
        ends = f"{self.place(part.low, NUMBER)}, {self.place(part.high, NUMBER)}"
        return f"each{qualifier}({base}, {ends}, {self.body(part)})"

    def segment(self, segment: Segment) -> str:
        shape = segment.shape
        head = self.head(segment)
        forward = link_type(shape.layout, shape.links[0], shape.entry)
        whole = is_whole(segment)
        ends: list[tuple[Term | None, Field]] = [(segment.start, forward)]
        if shape.back:
            backward = link_type(shape.layout, shape.back, shape.back_entry)
            ends += [(segment.prev, backward)] + ([] if whole else [(segment.last, backward)])
        ends += [] if whole else [(segment.end, forward)]
        ends += [] if segment.leaf == NULL else [(segment.leaf, forward)]
        # As for the parser, the ends give their types to other terms only once all of them are read.
        args = [self.term(term, position) if term else "_" for term, position in ends]
        for term, position in ends:
            self.types.meet(term or NULL, position)
        if segment.leaf != NULL:
            args[-1] = "leaf: " + args[-1]
        if segment.length:
            args.append("len: " + self.place(segment.length, NUMBER))
        if _has_body(shape):
            args.append(self.body(segment))
        return f"{head}({', '.join(args)})"

    def head(self, segment: Segment) -> str:
        """The predicate's name, with as much of its qualifier as the types leave open."""
        shape = segment.shape
        layout, link = shape.layout, shape.links[0]
        roles = Roles(shape.links, shape.back)
        fields = [_field(field) for field in shape.links]
        plain = default_roles(roles.predicate, layout) == roles
        if shape.entry != default_entry(layout, link, link):
            fields[0] += f"@{shape.entry}"
            plain = False
        if shape.back:
            fields.append(_field(shape.back))
            if shape.back_entry != default_entry(layout, shape.back, link):
                fields[-1] += f"@{shape.back_entry}"
                plain = False
        head = roles.predicate if plain else f"{roles.predicate}[{', '.join(fields)}]"
        self.used.append((head, segment))
        if self.types.segment((segment.start, segment.end)) != layout:
            return f"{roles.predicate}[{_quote(layout.name, _TYPE)}: {', '.join(fields)}]"
        return head

    def body(self, owner: Segment | Items) -> str:
        shape = owner.shape
        fields = {self.fresh(): f for f in (*shape.fields, SIZEOF) if field_symbol(f) in shape.mentioned}
        this = self.fresh()
        self.texts[this] = "this"
        self.types.met.update({**fields, this: pointer_to(shape.layout.name)})
        values = shape.bindings(owner.args, Term(this), ((field, Term(sym)) for sym, field in fields.items()))
        body = [case.instantiate(values, self.fresh) for case in shape.body]
        if (pairs := _field_values(body, fields)) and (shape.links or not shape.layout.is_scalar):
            return (
                "{" + ", ".join(f"{_field(field)}: {self.term(value, field)}" for field, value in pairs) + "}"
            )
        self.texts.update((sym, self.new_name()) for sym in fields)
        binders = [f"{_field(field)}: {self.texts[sym]}" for sym, field in fields.items()]
        if any(arg.sym == THIS for case in shape.body for part in _with_bodies(case) for arg in part.args):
            self.texts[this] = self.new_name()
            binders.insert(0, f"this: {self.texts[this]}")
        binder = "{" + ", ".join(binders) + "}"
        if len(binders) == 1 and [*fields.values()] == [
            payload(shape.layout, Roles(shape.links, shape.back))
        ]:
            binder = self.texts[next(iter(fields))]
        return f"\\{binder}. " + (" || ".join(self.case(case, nested=True) for case in body) or "false")


def _with_bodies(case: Case) -> list[Segment | Items]:
    return [part for part in (*case.atoms, *case.contents) if isinstance(part, Segment | Items)]


def _has_body(shape: Shape) -> bool:
    return len(shape.body) != 1 or any(shape.body[0][1:])


def _field_values(body: list[Case], fields: dict[str, Field]) -> list[tuple[Field, Term]] | None:
    """The body as `field: value` pairs, if that is all that it says."""
    if (
        len(body) != 1
        or body[0].atoms
        or body[0].contents
        or not set(body[0].exists).isdisjoint(body[0].symbols())
    ):
        return None
    pairs: dict[Field, Term] = {}
    for fact in body[0].facts:
        sides = fact.sides() if fact.op == "==" else None
        if sides is None:
            return None
        own, value = sides if sides[0].sym in fields else sides[::-1]
        if own.sym not in fields or value.sym in fields or fields[own.sym] in pairs:
            return None
        pairs[fields[own.sym]] = value.plus(-own.off)
    return list(pairs.items())


def _definition(head: str, segment: Segment) -> str:
    """The schema of `Segment`, spelled out for one predicate. `P` stands for its body."""
    shape = segment.shape
    layout, whole, has_leaf = shape.layout, is_whole(segment), segment.leaf != NULL

    def call(start: str, prev: str, length: str, whole: bool) -> str:
        args = [start, *([prev] if shape.back else [])]
        args += [] if whole else ["last", "y"] if shape.back else ["y"]
        args += [f"len: {length}"] if segment.length else []
        args += ["leaf: z"] * has_leaf
        return f"{head}({', '.join(args + (['P'] if _has_body(shape) else []))})"

    end = "y" if not whole else "z" if has_leaf else "NULL"
    empty = [f"x == {end}", *(["last == prev"] if shape.back and not whole else [])]
    empty += ["n == 0"] if segment.length else []
    children = [f"t{i + 1}" for i in range(len(shape.links))] if shape.is_tree else ["t"]
    fields = [f"{_field(field)}: {child}" for field, child in zip(shape.links, children, strict=True)]
    fields += [f"{_field(shape.back)}: prev"] if shape.back else []
    address = _container("x", layout, shape.entry) if shape.entry else None
    address = address or _shifted("x", -shape.entry)
    cell = [f"x != {end}", *["x != z"] * (has_leaf and not whole), f"{address} |-> {{{', '.join(fields)}}}"]
    cell += [f"P({address})"] if _has_body(shape) else []
    back = _shifted("x", shape.back_entry - shape.entry)
    rests = [
        " * ".join(call(child, back, "n - 1", whole or child != chosen) for child in children)
        for chosen in (children[:1] if whole else children)
    ]
    rest = rests[0] if len(rests) == 1 else f"({' || '.join(rests)})"
    step = f"exists {', '.join(children)}. {' * '.join(cell)} * {rest}"
    return f"{call('x', 'prev', 'n', whole)} := {' * '.join(empty)} * emp || {step}"
