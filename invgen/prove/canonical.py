"""Recognises a symbolic state that was met before, so that paths merge where they join."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from invgen.kernel.symbolic import solver
from invgen.kernel.symbolic.state import State
from invgen.logic.formula import Instance, Ref, Segment
from invgen.logic.terms import Term


def prune(state: State, keys: Iterable[Hashable]) -> None:
    """Forget all variables but these, and what is known only of symbols that nothing holds any more."""
    state.env = {key: state.env[key] for key in keys if key in state.env}
    held = set(_symbols(state))
    state.refs = tuple(ref for ref in dict.fromkeys(state.refs) if ref.target.sym and ref.target.sym in held)
    kept = solver.connected(state.constraints(), held)
    held.update(sym for c in kept if c[0] != "!=" for sym in solver.symbols(c))
    useful = {c for c in kept if held.issuperset(solver.symbols(c))}
    state.facts = {fact: None for fact in state.facts if fact in useful}
    state.definitions = {op: value for op, value in state.definitions.items() if (value, op) in useful}
    state.ranges = {sym: limits for sym, limits in state.ranges.items() if sym in held}


def _symbols(state: State) -> list[str]:
    """The symbols that the variables and the heap hold, in an order that follows the pointers."""
    found = dict.fromkeys(["", *(term.sym for term in state.env.values())])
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


def key(state: State) -> Hashable:
    """Equal keys mean equal states, up to the names of symbols."""
    order = dict.fromkeys(
        [
            *_symbols(state),
            *(ref.target.sym for ref in state.refs),
            *(sym for c in state.constraints() for sym in solver.symbols(c)),
        ]
    )
    names = {sym: Term(sym if sym[:1] != "#" else f"#{n}") for n, sym in enumerate(order)}

    referred = state.referred

    def term(value: Term | None) -> Term | None:
        return value and value.substitute(names)

    blocks = frozenset(
        (
            names[sym],
            b.start,
            term(b.size),
            b.kind,
            b.layout in referred and b.layout,
            b.zero,
            b.protected,
            tuple(piece.substitute(names) for piece in b.pieces),
            frozenset((at, s, term(v), alias) for at, (s, v, alias) in b.slots.items()),
        )
        for sym, b in state.blocks.items()
    )
    parts: list[Segment | Instance | Ref] = [*state.segments, *state.instances, *state.refs]
    parts = [part.substitute(names) for part in parts]
    return (
        tuple((name, term(value)) for name, value in state.env.items()),
        blocks,
        state.lost,
        frozenset((part, parts.count(part)) for part in parts),
        frozenset(fact.substitute(names) for fact in state.facts),
        frozenset((names[sym], limits) for sym, limits in state.ranges.items()),
        frozenset(
            (op[:2], tuple(map(term, op.args)), term(value)) for op, value in state.definitions.items()
        ),
    )
