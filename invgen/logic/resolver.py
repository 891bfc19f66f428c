"""Turns a syntax tree into a formula: looks up names, types and fields, and checks argument counts."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import Token, Tree

from invgen.layout import BYTES, LITERAL, STRING, Field, Layout
from invgen.logic import defaults, definitions
from invgen.logic.defaults import NUMBER, RESERVED, Roles, Types, link_type, pointer_to
from invgen.logic.formula import (
    EMP,
    SIZEOF,
    THIS,
    Atom,
    Case,
    Cell,
    Content,
    Formula,
    Instance,
    Items,
    Nul,
    Ref,
    Segment,
    counter,
    field_symbol,
    items,
    segment,
)
from invgen.logic.limits import MAX_ATOMS, MAX_CASES
from invgen.logic.scope import Scope
from invgen.logic.syntax import error, text_of
from invgen.logic.terms import NULL, Fact, Term, constant, equal, linear

Node = Any
"""A lark tree. The grammar, not the type checker, fixes what its children are."""
Bound = Mapping[str, str]
"""The symbol of each bound name."""

_SIGNATURES: dict[str, dict[int, tuple[str, ...]]] = {
    "ls": {2: ("start", "end")},
    "dll": {4: ("start", "prev", "last", "end")},
    "tree": {1: ("start",), 2: ("start", "end")},
    "ptree": {2: ("start", "prev"), 4: ("start", "prev", "last", "end")},
}
_USAGE = {
    "ls": "ls(first, end)",
    "dll": "dll(first, prev, last, end)",
    "tree": "tree(root) or tree(root, hole)",
    "ptree": "ptree(root, parent) or ptree(root, parent, last, hole)",
}
_RELATIONS = {"=": "==", "≠": "!=", "≤": "<=", "≥": ">="}


class _Read(NamedTuple):
    """`symbol` stands for the contents of `address`, which was written `p->f` at `token`."""

    symbol: str
    address: Term
    token: Token


@dataclass
class _Draft:
    """A case under construction."""

    exists: list[str] = field(default_factory=list)
    reads: list[_Read] = field(default_factory=list)
    sums: list[Fact] = field(default_factory=list)
    """The equations that name its sums."""


class _Cursor(NamedTuple):
    bound: Bound
    draft: _Draft


class _Value(NamedTuple):
    term: Term
    target: Layout | None


def _suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"; did you mean `{close[0]}`?" if close else ""


class Resolver:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.types = Types(scope)
        self.fresh = counter("#")
        self.logical: set[str] = set()
        """Names outside the scope that may be used: a contract's logical variables."""

    def formula(self, node: Node, bound: Bound) -> Formula:
        pending = [self.case(*flat) for flat in self.flatten(node, bound)][::-1]
        cases: list[Case] = []
        while pending:
            case = pending.pop()
            short = next(
                (i for i, part in enumerate(case.instances) if part.definition.is_abbreviation), None
            )
            if short is None:
                cases.append(case)
                continue
            ways = definitions.first(case.instances[short], self.fresh)
            pending += reversed([definitions.joined(definitions.without(case, short), way) for way in ways])
            if len(pending) + len(cases) > MAX_CASES or len(case.parts()) > MAX_ATOMS:
                raise error(node, "it is too large once its predicates are written out")
        return tuple(cases)

    def flatten(self, node: Node, bound: Bound) -> list[tuple[list[str], list[tuple[Node, Bound]]]]:
        """Multiply out parentheses: for each case, its bound symbols and its conjuncts."""
        cases = []
        for case in node.children:
            binders, *conjuncts = case.children
            new = self.bind(binders.children if binders else [])
            inner = {**bound, **new}
            partial: list[tuple[list[str], list[tuple[Node, Bound]]]] = [([*new.values()], [])]
            for conjunct in conjuncts:
                if conjunct.data == "formula":
                    options = self.flatten(conjunct, inner)
                    if len(options) * len(partial) > MAX_CASES:
                        raise error(conjunct, f"it has more than {MAX_CASES} cases")
                    partial = [(a + b, left + right) for a, left in partial for b, right in options]
                elif conjunct.data == "false":
                    partial = []
                elif conjunct.data != "emp":
                    for _, parts in partial:
                        parts.append((conjunct, inner))
            cases += partial
            if len(cases) > MAX_CASES:
                raise error(case, f"it has more than {MAX_CASES} cases")
        return cases

    def bind(self, tokens: Iterable[Token]) -> dict[str, str]:
        new: dict[str, str] = {}
        for token in tokens:
            if token in RESERVED and token != "_":
                raise error(token, f"`{token}` is a reserved word")
            if token in new and token != "_":
                raise error(token, f"`{token}` is bound twice")
            new[str(token)] = token + self.fresh()
        return new

    def case(self, exists: list[str], conjuncts: list[tuple[Node, Bound]]) -> Case:
        for sym in exists:
            self.types.met.pop(sym, None)
        draft = _Draft(list(exists))
        builders: dict[str, Callable[[Node, _Cursor], Atom]] = {
            "cell": self.cell,
            "blob": self.blob,
            "array": self.array,
            "predicate": self.predicate,
        }
        fillers: dict[str, Callable[[Node, _Cursor], Content]] = {"nul": self.nul, "each": self.each}
        spatial = builders.keys() | fillers.keys() | {"until", "ref"}
        if beyond := [node for node, _ in conjuncts if node.data in spatial][MAX_ATOMS:]:
            raise error(beyond[0], f"a case has more than {MAX_ATOMS} cells and predicates")
        parts = [(node, _Cursor(bound, draft)) for node, bound in conjuncts]
        atoms = [builders[n.data](n, at) for n, at in parts if n.data in builders and not self.is_defined(n)]
        contents = [fillers[node.data](node, at) for node, at in parts if node.data in fillers]
        instances = tuple(self.instance(node, at) for node, at in parts if self.is_defined(node))
        refs = tuple(self.ref(node, at) for node, at in parts if node.data == "ref")
        facts = [self.fact(node, at) for node, at in parts if node.data not in spatial]
        case = Case((), (*facts, *draft.sums), tuple(atoms), tuple(contents), instances, refs)
        values: dict[str, Term] = {}
        for read in draft.reads:
            case = _resolve(case, read._replace(address=read.address.substitute(values)), values)
        case = case._replace(contents=tuple(_rebased(part, case) for part in case.contents))
        used = set(case.symbols())
        return case._replace(exists=tuple(sym for sym in draft.exists if sym in used))

    def fact(self, node: Node, at: _Cursor) -> Fact:
        if node.data == "parity":
            return linear("even", self.sum(node.children[1], at), node.children[0] == "odd")
        left, relation, right = node.children
        op = _RELATIONS.get(relation, relation)
        parts = self.sum(left, at) + [(term, -k) for term, k in self.sum(right, at)]
        if op in ("==", "!="):
            return linear("==" if op == "==" else "!=", parts)
        sign = -1 if op.startswith(">") else 1
        return linear("<=", [(term, sign * k) for term, k in parts], op in ("<", ">"))

    def sum(self, node: Node, at: _Cursor) -> list[tuple[Term, int]]:
        parts, sign = [], 1
        for child in node.children:
            if isinstance(child, Token):
                sign = -1 if child == "-" else 1
            elif child.data == "number":
                parts.append((constant(_integer(child.children[0])), sign))
            else:
                factor, operand = child.children if child.data == "scaled" else (None, child)
                is_address = operand.data == "address"
                term = self.address(operand.children[0], at) if is_address else self.path(operand, at).term
                parts.append((term, sign * _integer(factor) if factor else sign))
        return parts

    def term(self, node: Node, at: _Cursor, position: Field | None = None) -> Term:
        _, terms, const = linear("<=", self.sum(node, at))
        if len(terms) > 1 or (terms and terms[0][1] != 1):
            raise error(node, "only one name plus a constant may stand here; name the sum with `exists`")
        term = Term(terms[0][0] if terms else "", const)
        if position:
            self.types.meet(term, position)
        return term

    def number(self, node: Node, at: _Cursor) -> Term:
        """A size or an index, which may be any sum."""
        parts = self.sum(node, at)
        _, terms, const = linear("<=", parts)
        if len(terms) > 1 or (terms and terms[0][1] != 1):
            term = self.wildcard(at)
            at.draft.sums.append(linear("==", [*parts, (term, -1)]))
        else:
            term = Term(terms[0][0] if terms else "", const)
        self.types.meet(term, NUMBER)
        return term

    def wildcard(self, at: _Cursor) -> Term:
        at.draft.exists.append("_" + self.fresh())
        return Term(at.draft.exists[-1])

    def symbol(self, token: Token, at: _Cursor) -> Term:
        if token == "NULL":
            return NULL
        if token == "_":
            return self.wildcard(at)
        if token in at.bound:
            return Term(at.bound[token])
        name = text_of(token)
        if token in RESERVED:
            hint = (
                "only a predicate's body has `this`" if token == "this" else f"`{token}` is a reserved word"
            )
            raise error(
                token, hint + (f"; the variable is `{token}'`" if token + "'" in self.scope.names else "")
            )
        if name not in self.scope.names and "&" + name in self.scope.names:
            raise error(token, f"`{name}` is not a scalar; name one of its fields, or write `&{name}`")
        if name not in self.scope.names and name not in self.logical:
            raise self.unknown(token, at.bound)
        return Term(name)

    def unknown(self, token: Token, bound: Iterable[str] = ()) -> Exception:
        name = text_of(token)
        return error(token, f"`{name}` is not in scope" + _suggest(name, [*self.scope.names, *bound]))

    def path(self, node: Node, at: _Cursor, steps: int | None = None) -> _Value:
        """The value of `p->a->b`, or of its first `steps` steps."""
        first, *tokens = node.children
        if isinstance(first, Token):
            term = self.symbol(first, at)
            value = _Value(term, self.types.target(term.sym))
        else:
            pointer, owner, member = first.children
            layout = self.layout(owner)
            value = _Value(self.term(pointer, at).plus(-_offset(layout, member)), layout)
        for token in tokens[:steps]:
            found = _field(self.pointee(value, token), token)
            sym = at.bound.get(f"{value.term.sym}+{value.term.off + found.offset}")
            if sym is None:
                sym = self.wildcard(at).sym
                self.types.met[sym] = found
                at.draft.reads.append(_Read(sym, value.term.plus(found.offset), token))
            value = _Value(Term(sym), self.scope.layouts.get(found.target))
        return value

    def pointee(self, value: _Value, token: Token) -> Layout:
        layout = value.target or self.types.cell(NULL)
        if layout is None:
            raise error(token, f"the type of the pointer before `->{token}` is not known")
        return layout

    def address(self, node: Node, at: _Cursor) -> Term:
        first, *tokens = node.children
        if tokens:
            value = self.path(node, at, len(tokens) - 1)
            return value.term.plus(_offset(self.pointee(value, tokens[-1]), tokens[-1]))
        if not isinstance(first, Token):
            raise error(node, "`&` needs a variable or a field")
        name = "&" + text_of(first)
        if name in self.scope.names:
            return Term(name)
        for cut, char in enumerate(name):
            layout = self.types.target(name[:cut]) if char in ".[" else None
            if layout:
                return Term(name[:cut], _offset(layout, first.update(value=name[cut:].removeprefix("."))))
        if name[1:] in self.scope.names or first in at.bound:
            raise error(first, f"`{name[1:]}` has no address, since the program never takes it")
        raise self.unknown(first)

    def layout(self, token: Token) -> Layout:
        name = text_of(token)
        layout = self.scope.layouts.get(name) or self.scope.layouts.get("struct " + name)
        if layout is None:
            raise error(
                token, f"the type `{name}` is not known here" + _suggest(name, self.scope.layouts.named)
            )
        return layout

    def cell(self, node: Node, at: _Cursor) -> Cell:
        left, owner, values = node.children
        address = self.term(left, at)
        match left.children:
            case [Tree(data="path", children=[Tree(data="container", children=[_, container, _])])]:
                owner = owner or container
        layout = self.layout(owner) if owner else self.types.cell(address)
        if layout is None:
            raise error(node, "the cell's type is not known; write it as in `p |-> struct node {...}`")
        self.types.meet(address, pointer_to(layout.name))
        fields = dict(self.values(values, layout, at, True))
        size = fields.pop(SIZEOF, constant(layout.size))
        return Cell(address, layout, size, tuple(fields.items()))

    def values(self, node: Node, layout: Layout, at: _Cursor, meet: bool) -> tuple[tuple[Field, Term], ...]:
        """The fields of `{f: v, ...}` that are given a value other than `_`."""
        fields: dict[Field, Term | None] = {}
        for token, value in (child.children for child in node.children):
            found = _field(layout, token)
            if found in fields:
                raise error(token, f"the field `{found.name}` is given twice")
            match value.children:
                case _ if found == SIZEOF:
                    fields[found] = self.number(value, at)
                case [Tree(data="path", children=["_"])]:
                    fields[found] = None
                case _:
                    fields[found] = self.term(value, at, found if meet else None)
        return tuple((found, term) for found, term in fields.items() if term is not None)

    def blob(self, node: Node, at: _Cursor) -> Cell:
        left, kind, size, width = node.children
        address = self.term(left, at, pointer_to(None))
        length = self.number(size, at) if size else self.wildcard(at)
        written = Layout(text_of(kind), 0)
        layout = next(known for known in (BYTES, STRING, LITERAL) if known.name == written.bare)
        return Cell(address, layout.like(written), length, width=self.number(width, at) if width else None)

    def array(self, node: Node, at: _Cursor) -> Cell:
        left, kind, item, count = node.children
        layout = self.item(item)
        address = self.term(left, at, pointer_to(layout.name))
        self.types.arrays[address] = layout
        return Cell(address, layout.many().like(Layout(text_of(kind), 0)), self.number(count, at))

    def item(self, token: Token) -> Layout:
        layout = self.layout(token)
        if not layout.size or layout.is_lent:
            raise error(token, f"there is no array of {layout.name}")
        return layout

    def nul(self, node: Node, at: _Cursor) -> Nul:
        base, place = node.children
        return Nul(self.term(base, at), 0, self.number(place, at))

    def each(self, node: Node, at: _Cursor) -> Items:
        item, start, low, high, body = node.children
        base = self.term(start, at)
        layout = self.item(item) if item else self.types.item(base)
        if layout is None or not layout.size:
            raise error(node, "the items' type is not known; write it as in `each[struct node *](...)`")
        first, stop = self.number(low, at), self.number(high, at)
        return items(layout, base, 0, first, stop, *self.body(body, layout, Roles((), None), at))

    def is_defined(self, node: Node) -> bool:
        return bool(
            node.data == "until" or (node.data == "predicate" and node.children[0] not in _SIGNATURES)
        )

    def instance(self, node: Node, at: _Cursor) -> Instance:
        if node.data == "until":
            if not all(map(self.is_defined, node.children)):
                raise error(
                    node, "`until` is for defined predicates; a built-in one takes its end as an argument"
                )
            whole, hole = (self.instance(child, at) for child in node.children)
            if whole.definition is not hole.definition or whole.definition.is_abbreviation:
                raise error(node, "`until` needs one recursive predicate on both sides")
            return whole._replace(hole=hole.args)
        name, qualifier, *arguments = node.children
        if (definition := self.scope.predicates.get(name)) is None:
            known = ", ".join((*_SIGNATURES, "each", "nul", "ref", *self.scope.predicates))
            raise error(name, f"there is no predicate `{name}`; the predicates are {known}")
        if qualifier or len(arguments) != len(definition.params) or any(a.data != "sum" for a in arguments):
            raise error(
                name, f"`{name}` has the wrong arguments; write {name}({', '.join(definition.names)})"
            )
        args = (
            self.term(argument, at, param) if param.scalar.pointer else self.number(argument, at)
            for param, argument in zip(definition.params, arguments, strict=True)
        )
        return Instance(definition, tuple(args))

    def ref(self, node: Node, at: _Cursor) -> Ref:
        owner, pointer = node.children
        target = self.term(pointer, at)
        layout = self.item(owner) if owner else self.types.cell(target)
        if layout is None:
            raise error(node, "the cell's type is not known; write it as in `ref[struct node](p)`")
        return Ref(layout, target)

    def predicate(self, node: Node, at: _Cursor) -> Segment:
        name, qualifier, *arguments = node.children
        body_node = arguments.pop() if arguments[-1].data in ("body", "values") else None
        length = arguments.pop() if arguments and arguments[-1].data == "length" else None
        leaf = arguments.pop() if arguments and arguments[-1].data == "leaf" else None
        if misplaced := [argument for argument in arguments if argument.data != "sum"]:
            raise error(misplaced[0], "the pointers come first, then `len:` or `leaf:`, then the body")
        if len(arguments) not in _SIGNATURES[name]:
            raise error(name, f"`{name}` has the wrong number of arguments; write {_USAGE[name]}")
        if length and name.endswith("tree"):
            raise error(length, "only a list has a length")
        if leaf and not name.endswith("tree"):
            raise error(leaf, "only a tree has a leaf; a list stops at its end")
        terms = {
            key: self.term(arg, at)
            for key, arg in zip(_SIGNATURES[name][len(arguments)], arguments, strict=True)
        }
        terms["leaf"] = self.term(leaf.children[0], at) if leaf else NULL
        terms.setdefault("end", terms["leaf"])
        layout, roles, entry, back_entry = self.shape(name, qualifier, (terms["start"], terms["end"]))
        for key, term in terms.items():
            backward = roles.back if key in ("prev", "last") else None
            self.types.meet(
                term, link_type(layout, backward or roles.links[0], back_entry if backward else entry)
            )
        size = self.term(length.children[0], at, NUMBER) if length else None
        body, bound = self.body(body_node, layout, roles, at) if body_node else (EMP, {})
        return segment(
            layout,
            roles.links,
            terms["start"],
            terms["end"],
            entry=entry,
            back=roles.back,
            back_entry=back_entry,
            prev=terms.get("prev"),
            last=terms.get("last"),
            length=size,
            leaf=terms["leaf"],
            body=body,
            bound=bound,
        )

    def shape(
        self, name: Token, qualifier: Node | None, ends: tuple[Term, Term]
    ) -> tuple[Layout, Roles, int, int]:
        """The cells' type, their links, and the offsets at which links and back links point."""
        owner: Token | None = qualifier.children[0] if qualifier else None
        links: list[Node] = qualifier.children[1:] if qualifier else []
        layout = self.layout(owner) if owner else self.types.segment(ends)
        if layout is None:
            raise error(
                name, f"the cells' type is not known; write it as in `{name}[struct node: next, ...]`"
            )
        roles = _roles(name, layout, links) if links else defaults.default_roles(name, layout)
        if roles is None:
            raise error(
                name, f"{layout.name} has too few pointers to its own type; write `{name}[FIELD, ...]`"
            )

        def entry(found: Field, link: Node | None) -> int:
            if link is None or link.children[1] is None:
                return defaults.default_entry(layout, found, roles.links[0])
            if _integer(link.children[1]) >= layout.size:
                raise error(link.children[1], f"this offset lies outside {layout.name}")
            return _integer(link.children[1])

        for link in links[1 : len(roles.links)]:
            if link.children[1]:
                raise error(link.children[1], "the first link's offset holds for all links")
        back_entry = entry(roles.back, links[-1] if links else None) if roles.back else 0
        return layout, roles, entry(roles.links[0], links[0] if links else None), back_entry

    def body(self, node: Node, layout: Layout, roles: Roles, at: _Cursor) -> tuple[Formula, dict[str, str]]:
        """The body, and what its symbols for the cell and its fields stand for."""
        this = "this" + self.fresh()
        symbols = {found: found.name + self.fresh() for found in (*layout.fields, SIZEOF)}
        self.types.met.update(
            {sym: found for found, sym in symbols.items()}, **{this: pointer_to(layout.name)}
        )
        roles_of = {this: THIS, **{sym: field_symbol(found) for found, sym in symbols.items()}}
        # `this+8` is no name that a text can hold, so the cell's fields share the table of names.
        bound = {**at.bound, "this": this, **{f"{this}+{f.offset}": sym for f, sym in symbols.items()}}
        if node.data == "values":
            pairs = self.values(node, layout, _Cursor(bound, at.draft), False)
            return (Case(facts=tuple(equal(Term(symbols[found]), term) for found, term in pairs)),), roles_of
        binder, formula = node.children
        if isinstance(binder, Token):
            payload = defaults.payload(layout, roles)
            if payload is None:
                raise error(
                    binder, f"{layout.name} has no single payload pointer; write `\\{{FIELD: {binder}}}.`"
                )
            aliases = [(binder, symbols[payload])]
        else:
            aliases = [
                (alias, this if token == "this" else symbols[_field(layout, token)])
                for token, alias in (child.children for child in binder.children)
            ]
        self.bind(alias for alias, _ in aliases)
        return self.formula(formula, {**bound, **{str(alias): sym for alias, sym in aliases}}), roles_of


def _rebased(part: Content, case: Case) -> Content:
    """With the start of its cell or variable as its base."""
    sym, off = part.base
    cells = (atom for atom in case.atoms if isinstance(atom, Cell) and atom.layout != LITERAL)
    starts = [cell.address.off for cell in cells if cell.address.sym == sym]
    start = max((start for start in starts if start <= off), default=0)
    return part._replace(base=Term(sym, start), offset=off - start)


def _integer(token: Token) -> int:
    return int(token, 16 if token[:2].lower() == "0x" else 10)


def _field(layout: Layout, token: Token) -> Field:
    name = text_of(token)
    if name == SIZEOF.name:
        return SIZEOF
    if name not in layout.by_name:
        raise error(token, f"{layout.name} has no field `{name}`" + _suggest(name, layout.by_name))
    return layout.by_name[name]


def _offset(layout: Layout, token: Token) -> int:
    """Of a field, an embedded struct or an array."""
    starts = [
        offset
        for path, offset in (*(m[:2] for m in layout.members), *(a[:2] for a in layout.arrays))
        if path == text_of(token)
    ]
    return starts[0] if starts else _field(layout, token).offset


def _roles(name: Token, layout: Layout, links: list[Node]) -> Roles:
    fields: list[Field] = []
    for token in (link.children[0] for link in links):
        found = _field(layout, token)
        if not found.scalar.pointer or found in fields:
            raise error(
                token, f"`{found.name}` " + ("is given twice" if found in fields else "is not a pointer")
            )
        fields.append(found)
    roles = Roles(tuple(fields[:-1]), fields[-1]) if name in ("dll", "ptree") else Roles(tuple(fields), None)
    if not roles.links or roles.predicate != name:
        count = "two or more links" if name.endswith("tree") else "one link"
        raise error(name, f"`{name}` takes {count}" + (" and then a back link" if roles.back else ""))
    return roles


def _resolve(case: Case, read: _Read, values: dict[str, Term]) -> Case:
    """Tie the symbol of `p->f` to the cell that holds the field. `values` gains what it stands for."""
    for index, cell in enumerate(case.atoms):
        if not isinstance(cell, Cell) or cell.address.sym != read.address.sym:
            continue
        found = cell.layout.by_offset.get(read.address.off - cell.address.off)
        if found is None:
            continue
        value = dict(cell.fields).get(found)
        if value is None:
            listed = cell._replace(fields=(*cell.fields, (found, Term(read.symbol))))
            return case._replace(atoms=(*case.atoms[:index], listed, *case.atoms[index + 1 :]))
        if value.sym == read.symbol:
            return case._replace(facts=(*case.facts, equal(value, Term(read.symbol))))
        step = {read.symbol: value}
        values.update({sym: term.substitute(step) for sym, term in values.items()}, **step)
        return case.instantiate(step, counter(""))
    raise error(read.token, f"`->{read.token}` needs a `|->` for its cell in the same case")
