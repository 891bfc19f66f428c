"""Puts the symbols of a state in an order that equal states share."""

from __future__ import annotations

from collections.abc import Iterable

from invgen.kernel.symbolic import arithmetic
from invgen.kernel.symbolic.keys import Key
from invgen.kernel.symbolic.state import State
from invgen.logic.formula import Instance, Segment
from invgen.logic.terms import Term


def symbols(state: State, keys: Iterable[Key]) -> tuple[str, ...]:
    """It starts from these keys of `env`."""
    others = (sym for constraint in state.constraints() for sym in arithmetic.symbols(constraint))
    return tuple(dict.fromkeys([*_held(state, keys), *(ref.target.sym for ref in state.refs), *others]))


def _held(state: State, keys: Iterable[Key]) -> list[str]:
    """The symbols that the variables and the heap hold, in an order that follows the pointers."""
    found = dict.fromkeys(["", *(state.env[key].sym for key in keys if key in state.env)])
    order = list(found)
    parts: list[Segment | Instance] = [*state.segments, *state.instances]
    starting = {part.terms()[0].sym: part for part in parts}

    def visit(terms: Iterable[Term | None]) -> None:
        for term in terms:
            if term and term.sym not in found:
                found[term.sym] = None
                order.append(term.sym)

    done = 0
    for more in ([], [*map(Term, state.blocks), *(term for part in parts for term in part.terms())]):
        visit(more)
        while done < len(order):
            sym, done = order[done], done + 1
            if block := state.blocks.get(sym):
                visit([block.size, *(block.slots[at][1] for at in sorted(block.slots))])
                visit(term for piece in block.pieces for term in piece.terms())
            if sym in starting:
                visit(starting[sym].terms())
    return order
