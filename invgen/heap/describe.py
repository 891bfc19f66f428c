"""A concrete heap as the formula that holds of it alone."""

from invgen.heap.snapshot import Snapshot
from invgen.logic.formula import Case, Cell, Formula
from invgen.logic.terms import Term, constant, equal


def literal(snapshot: Snapshot) -> Case:
    """Over the snapshot's own symbols, which stay free."""
    cells = tuple(
        Cell(Term(sym), b.layout, constant(b.size), tuple((f, b.fields[f.offset]) for f in b.layout.fields))
        for sym, b in snapshot.blocks.items()
    )
    return Case((), tuple(equal(Term(name), value) for name, value in snapshot.values.items()), cells)


def exact(snapshot: Snapshot) -> Formula:
    """Each block is called by the first name that points to it. Junk that stands once is left out."""
    called: dict[str, Term] = {}
    for name, value in snapshot.values.items():
        if value.sym[:1] in ("@", "?"):
            called.setdefault(value.sym, Term(name, -value.off))
    case = literal(snapshot).instantiate(called, str)
    facts = tuple(fact for fact in case.facts if fact.terms)
    return (Case(tuple(sym for sym in case.free() if sym[0] in "@?"), facts, case.atoms),)
