"""A function's precondition, put together from the invariants of what it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from invgen import ir
from invgen.c.types import Record
from invgen.client.interface import Operation
from invgen.client.observation import THIS
from invgen.client.parameters import Kind
from invgen.client.protocol import Written
from invgen.inference.library import cases
from invgen.inference.library.excerpts import Reach
from invgen.inference.library.invariants import Invariants
from invgen.inference.library.usage import Path, Usage, Use
from invgen.ir.points import Name, Site
from invgen.layout import Field
from invgen.logic.formula import Atom, Case, Cell, Formula, counter
from invgen.logic.terms import NULL, Term, constant, equal

MAX_CASES = 16


class Learned(NamedTuple):
    formula: Formula
    """Its existentials are not yet bound."""
    names: frozenset[str]
    """The parameters and globals that it describes."""
    handles: dict[str, Record]
    """The parameters that have the invariant of their type, and are to have it again."""
    has_view: bool
    """An iterator has many states, so its formula may fit little more than those that were seen."""
    is_complete: bool
    """Only the library can build these structures, so no caller has others."""
    given: tuple[tuple[str, Record], ...] = ()
    """If nothing else describes a structure: the parameters that have the invariant of their type."""
    rest: Formula = ()
    """Then the formula without those invariants. Such a parameter is unconstrained, or NULL."""


def precondition(invariants: Invariants, program: ir.Program, site: Site, usage: Usage) -> Learned | None:
    """None unless the library's own calls have shown every structure that the function is given."""
    builder, library = _Builder(invariants, program, site, Reach.of(usage)), invariants.library
    op = next((op for op in library.interface.operations if op.function.name == program.entry), None)
    is_plain = op is not None and op not in library.protocol.nested and library.protocol.passed[op]
    if op and not is_plain and invariants.has_arrays(program.entry) and (found := _in_part(builder, usage)):
        return found
    parts = builder.by_type(op) if op and is_plain else builder.on_entry()
    if not parts or None in parts:
        return _in_part(builder, usage) if op or not invariants.has_seen(program.entry) else None
    if not (formula := _combined(filter(None, parts), site)):
        return None
    has_view = any(library.protocol.advancing[record] for record in builder.typed.values())
    handles, is_complete = (
        builder.typed if builder.is_kept else {},
        builder.is_private and bool(builder.typed),
    )
    learned = Learned(formula, frozenset(builder.names), handles, has_view, is_complete)
    if op and is_plain and not builder.shared and len(builder.rest) == len(parts):
        return learned._replace(given=tuple(builder.typed.items()), rest=_combined(builder.rest, site))
    return learned


def _in_part(builder: _Builder, usage: Usage) -> Learned | None:
    """For each struct that the function follows pointers from, only what those lead to."""
    invariants, program, site, reach = builder.invariants, builder.program, builder.site, builder.reach
    parts = list[Formula]()
    given = {
        text: (name, layout)
        for text, name in site.names.items()
        if name.kind == "register" and (layout := program.layouts.get(name.field.target))
        if any((layout.name, leaf.name) in reach.members for leaf in layout.pointers)
    }
    nodes = [layout for _, layout in given.values() if layout.is_linked]
    if not given or (nodes and len(given) > 1):  # One may lie in the other's structure.
        return None
    for text, (name, layout) in given.items():
        if (formula := invariants.of_part(layout.name, reach)) is None:
            return None
        null = [cases.same((Term(text), NULL))] * (Use.TESTED in usage.paths[Path(name.key)])
        parts.append((*builder.opened(formula, {THIS: Term(text)}), *null))
    is_private = all(invariants.is_private(layout.name) for _, layout in given.values())
    formula = _combined(parts, site)
    return Learned(formula, frozenset(given), {}, False, is_private) if formula else None


def _combined(parts: Iterable[Formula], site: Site) -> Formula:
    found = cases.every(*parts)
    formula = tuple(filter(None, map(cases.solved, found))) if len(found) <= MAX_CASES else ()
    return (
        formula if all(sym[0] == "%" or sym in site.names for case in formula for sym in case.free()) else ()
    )


class _Builder:
    def __init__(self, invariants: Invariants, program: ir.Program, site: Site, reach: Reach) -> None:
        self.invariants, self.program, self.site, self.reach = invariants, program, site, reach
        self.fresh: Callable[[], str] = counter("%l")
        self.is_private = True
        self.names: set[str] = set()
        self.typed: dict[str, Record] = {}
        self.rest: list[Formula] = []
        """For each argument, what is said of it beside an invariant."""
        self.is_kept = True
        """Each structure outlives the call, and keeps its first block."""
        self.shared = [
            name.field for name in site.names.values() if name.kind == "memory" and name.key != ir.ERRNO
        ]

    def by_type(self, op: Operation) -> list[Formula | None]:
        registers = {name.key: name for name in self.site.names.values() if name.kind == "register"}
        keys = op.function.params[len(op.function.params) - len(op.parameters) :]
        parts = [
            self._argument(op, at, registers[key]) for at, key in enumerate(keys) if op.parameters[at].record
        ]
        self.is_kept &= op not in self.invariants.library.protocol.hands_out
        return [*parts, self._named(None, self.shared)] if self.shared else parts

    def on_entry(self) -> list[Formula | None]:
        """A helper, or a function that takes a structure with a part of it, has no invariant for each argument."""
        layouts, registers = (
            self.program.layouts,
            (n.field for n in self.site.names.values() if n.kind == "register"),
        )
        given = [
            f for f in registers if (layout := layouts.get(f.target)) and (layout.pointers or layout.arrays)
        ]
        if given and self.invariants.has_arrays(entry := self.program.entry):
            numbers = (
                n for n in self.site.names.values() if n.kind == "register" and not n.field.scalar.pointer
            )
            given += (n.field for n in numbers if self.invariants.extents.measures(entry, n))
        self.is_private = False
        return [self._named(self.program.entry, given + self.shared)] if given or self.shared else []

    def _named(self, function: str | None, names: list[Field]) -> Formula | None:
        self.is_private &= function is not None
        self.names.update(name.name for name in names)
        formula = self.invariants.of_names(function, names, self.reach)
        return formula and self.opened(formula, {})

    def _argument(self, op: Operation, at: int, name: Name) -> Formula | None:
        parameter, protocol, term = op.parameters[at], self.invariants.library.protocol, Term(name.field.name)
        interface = protocol.interface
        assert parameter.record
        self.names.add(term.sym)
        layout, is_node = self.program.layouts.get(name.field.target), interface.is_node(parameter.record)
        may_be_empty = is_node and parameter.kind is Kind.HANDLE and (op, at) not in protocol.refuses_null
        null = [cases.same((term, NULL))] * (parameter.is_tested or may_be_empty)
        if layout and (op, at) not in protocol.reads:
            written = protocol.initialises[parameter.record].get((op, at), Written()).fields
            if written and is_node:  # It may as well be one of a list.
                return None
            if written or parameter.kind is Kind.SLOT:
                self.rest.append((cases.holding(Cell(term, layout.lent(), constant(layout.size))), *null))
                return self.rest[-1]
        self.is_private &= parameter.record in interface.private - protocol.nesting
        invariant = self.invariants.of_type(parameter.record)
        if invariant is None or parameter.kind is Kind.VALUE:
            return None
        if parameter.kind is Kind.SLOT:
            if layout is None:
                return None
            held = Term(self.fresh())
            slot = cases.holding(
                Cell(term, layout.lent(), constant(layout.size), ((layout.fields[0], held),))
            )
            return *cases.every([slot], self.opened(invariant, {THIS: held})), *null
        found = self.opened(invariant, {THIS: term})
        if not is_node:  # A destructor may leave NULL in a handle, which is then no longer one.
            found = tuple(case for case in found if equal(term, NULL) not in case.facts)
        if (op, at) in protocol.destructors[parameter.record]:
            found = tuple(case for case in found if not any(_is_lent(atom, term) for atom in case.atoms))
        self.typed[term.sym] = parameter.record
        self.is_kept &= not is_node and (op, at) not in protocol.destructors[parameter.record]
        self.is_kept &= not protocol.may_finalise((op, at), parameter.record)
        may_be_null = any(cases.solved(cases.joined(case, *null)) for case in found)
        self.rest += [(Case(), *null)] * (not is_node)
        return found if may_be_null else (*found, *null)

    def opened(self, formula: Formula, values: dict[str, Term]) -> Formula:
        """A function that this program cannot call may be anything, and so may an address that it cannot name."""
        hooks = self.invariants.hooks
        pins = {sym: hooks.stand_in(sym, self.program) for sym in hooks.uses}
        addresses = {sym for case in formula for sym in case.free() if sym[0] == "&"}
        unnamed = sorted(addresses - pins.keys() - self.site.names.keys())
        self.is_kept &= not unnamed
        values = values | {sym: Term(self.fresh()) for sym in unnamed}
        formula = tuple(
            c._replace(contents=tuple(p for p in c.contents if p.base.sym not in unnamed)) for c in formula
        )
        return tuple(
            hooks.pinned(case, pins).instantiate(values, self.fresh)._replace(exists=()) for case in formula
        )


def _is_lent(atom: Atom, address: Term) -> bool:
    return isinstance(atom, Cell) and atom.address == address and atom.layout.is_lent
