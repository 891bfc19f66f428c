"""A concrete heap as the formula that holds of it alone."""

from invgen.heap.snapshot import Snapshot
from invgen.logic.formula import Case, Cell, Formula
from invgen.logic.terms import Term, constant, equal


def exact(snapshot: Snapshot) -> Formula:
    """Each block is called by the first name that points to it. Junk that stands once is left out."""
    called: dict[str, Term] = {}
    facts = []
    for name, value in snapshot.values.items():
        if value.sym[:1] in ("@", "?") and value.sym not in called:
            called[value.sym] = Term(name, -value.off)
        else:
            facts.append(equal(Term(name), value.substitute(called)))
    cells = tuple(
        Cell(
            Term(sym),
            block.layout,
            constant(block.size),
            tuple((f, block.fields[f.offset]) for f in block.layout.fields),
        ).substitute(called)
        for sym, block in snapshot.blocks.items()
    )
    case = Case((), tuple(facts), cells)
    return (case._replace(exists=tuple(sym for sym in case.free() if sym[0] in "@?")),)
