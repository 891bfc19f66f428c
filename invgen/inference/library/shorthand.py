"""A precondition as people read it, with each structure's invariant by name."""

from __future__ import annotations

from invgen.inference.library import cases
from invgen.inference.library.invariants import Invariants
from invgen.inference.library.learned import Learned
from invgen.inference.library.search import Search
from invgen.logic import printer
from invgen.logic.formula import Formula
from invgen.logic.terms import NULL, Term, equal


def shorthand(search: Search, invariants: Invariants, learned: Learned, whole: Formula) -> str | None:
    """None if it cannot be put so. The invariants leave out function pointers, so those are added."""
    given, naming = dict(learned.given), search.task.naming
    members = {
        (cell.address.sym, leaf.name, value): None
        for case in whole
        for cell in case.cells
        for leaf, value in cell.fields
    }
    pins = {
        _pin(f"{name}->{member}", value, (name, member, NULL) in members): name
        for name, member, value in members
        if value.sym[1:] in naming.program.stand_ins.values()
    }
    rest = tuple(map(cases.closed, search.completing(learned._replace(formula=learned.rest))))
    if not given or not rest or not set(pins.values()) <= given.keys():
        return None
    scope = naming.scope(search.site.point, naming.ghosts(naming.program.entry, rest))
    texts = []
    for case in rest:
        held = [name for name in given if equal(Term(name), NULL) not in case.facts]
        parts = [invariants.named(given[name], name)[0] for name in held]
        parts += (pin for pin, name in pins.items() if name in held)
        text = printer.show((case,), scope)
        binder, dot, body = text.partition(". ") if text.startswith("exists ") else ("", "", text)
        body = body.removesuffix("emp").removesuffix(" * ")
        texts.append(binder + dot + " * ".join(filter(None, (*parts, body))))
    short, free = " || ".join(texts), (sym for case in whole for sym in case.free())
    return short if all(sym in short for sym in free if sym[0] == "&") else None


def _pin(member: str, value: Term, may_be_null: bool) -> str:
    return f"({member} == {value.sym} || {member} == NULL)" if may_be_null else f"{member} == {value.sym}"
