"""Rules out structures so large that the code's own counters overflow."""

from __future__ import annotations

from collections.abc import Iterator

from invgen.kernel.symbolic.arithmetic import Operation
from invgen.kernel.symbolic.state import State
from invgen.layout import LITERAL
from invgen.logic.formula import Case, Cell, Formula
from invgen.logic.terms import Fact, Term, at_most, constant, linear

MOST = 100_000_000
"""Items in an array, or cells in a list. An `int` holds sixteen times as many."""
NOTE = f"the precondition rules out more than {MOST:,} items, since a counter may then overflow"


def limited(requires: Formula) -> Formula:
    """Only the sizes that a structure has are limited. One that a caller merely asks for stays any."""
    return tuple(
        case._replace(
            facts=(
                *case.facts,
                *(at_most(size, constant(MOST)) for size in dict.fromkeys(_sizes(case)) if size.sym),
            )
        )
        for case in requires
    )


def _sizes(case: Case) -> Iterator[Term]:
    bounded = {sym for fact in case.facts if fact.op == "<=" for sym, _ in fact.terms}
    for atom in case.atoms:
        if isinstance(atom, Cell):
            yield from filter(None, [atom.size, atom.width] * (atom.layout != LITERAL))
            yield from (
                v
                for f, v in atom.fields
                if v.sym in bounded and f.scalar.high > MOST and not f.scalar.pointer
            )
        elif atom.length:
            yield atom.length


def needs_overflow(state: State) -> bool:
    """Whether the path to this state has a result that does not fit its type."""
    exact = [fact for operation, result in state.definitions.items() if (fact := _exact(operation, result))]
    return bool(exact) and not state.allows(*exact)


def _exact(operation: Operation, result: Term) -> Fact | None:
    op, (a, b) = operation.op[:2].rstrip("?"), (operation.args[0], operation.args[-1])
    if op in ("+", "-"):
        return linear("==", [(a, 1), (b, 1 if op == "+" else -1), (result, -1)])
    if op == "*" and not (a.sym and b.sym):
        return linear("==", [(a, b.off) if a.sym else (b, a.off), (result, -1)])
    if op == "<<" and not b.sym and 0 <= b.off < 64:
        return linear("==", [(a, 1 << b.off), (result, -1)])
    return linear("==", [(a, 1), (result, -1)]) if operation.op == "cast" else None
