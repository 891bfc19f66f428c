"""What a state's equations say of a sum: the block that it points into, and its remainders."""

from __future__ import annotations

from collections.abc import Mapping
from math import gcd

from invgen.kernel.certificate import Sum
from invgen.kernel.symbolic import arithmetic
from invgen.kernel.symbolic.state import State
from invgen.logic.terms import Fact, Term, constant, linear

MAX_REWRITINGS = 40
Parts = list[tuple[Term, int]]


def _added(sums: Mapping[str, int], fact: Fact, factor: int) -> dict[str, int]:
    """A sum plus a multiple of an equation's. The empty symbol holds the constant."""
    result = dict(sums)
    for sym, k in (*fact.terms, ("", fact.const)):
        result[sym] = result.get(sym, 0) + factor * k
    return {sym: k for sym, k in result.items() if k}


def _parts(sums: Mapping[str, int]) -> Parts:
    return [(Term(sym) if sym else constant(1), k) for sym, k in sums.items()]


def locate(state: State, pointer: Term) -> tuple[str, Term] | None:
    """The block that the pointer was computed from, and its offset. It need not point into the block."""
    if (block := state.blocks.get(pointer.sym)) is not None:
        return pointer.sym, constant(pointer.off - block.start)
    equations = [fact for fact in state.facts if fact.op == "=="]
    related = arithmetic.connected(equations, [pointer.sym]) if equations and pointer.sym else []
    blocks = [sym for fact in related for sym in arithmetic.symbols(fact) if sym in state.blocks]
    if not blocks:
        return None
    queue = [({pointer.sym: 1, "": pointer.off}, tuple(f for f in equations if f in related))]
    for sums, unused in queue:
        found = [sym for sym in sums if sym in state.blocks]
        if len(found) == 1 and sums[found[0]] == 1:
            start = Term(found[0], state.blocks[found[0]].start)
            return start.sym, state.total([*_parts(sums), (start, -1)])
        for fact in unused if len(queue) < MAX_REWRITINGS else ():
            for sym, k in fact.terms:
                if abs(k) == 1 and sym in sums and sym not in state.ranges and sym not in found:
                    queue.append(
                        (_added(sums, fact, -k * sums[sym]), tuple(f for f in unused if f is not fact))
                    )
    start = Term(blocks[0], state.blocks[blocks[0]].start)
    return start.sym, state.total([(pointer, 1), (start, -1)])


def remainder(state: State, parts: Parts, modulus: int) -> int | None:
    """The sum modulo a number, if it has only one value. It is found by Gaussian elimination."""

    def reduced(sums: Mapping[str, int]) -> dict[str, int]:
        return {sym: k % modulus for sym, k in sums.items() if k % modulus}

    _, terms, const = linear("<=", parts)
    goal = reduced(dict((*terms, ("", const))))
    if goal.keys() <= {""}:
        return goal.get("", 0)
    related = arithmetic.connected([fact for fact in state.facts if fact.op == "=="], goal)
    rows = [reduced(dict((*fact.terms, ("", fact.const)))) for fact in related if isinstance(fact, Fact)]
    while rows:
        row = rows.pop()
        pivot = next((sym for sym, k in row.items() if sym and gcd(k, modulus) == 1), None)
        if pivot is not None:
            zero, inverse = Fact("==", tuple(row.items()), 0), pow(row[pivot], -1, modulus)
            goal, *rows = (reduced(_added(r, zero, -inverse * r.get(pivot, 0))) for r in (goal, *rows))
    return goal.get("", 0) if goal.keys() <= {""} else None


def quotient(state: State, parts: Parts, divisor: int) -> Term | None:
    """A term for the sum divided by a positive number, if that is known to leave no remainder."""
    _, terms, const = linear("<=", parts)
    if not any(k % divisor for _, k in (*terms, ("", const))):
        return state.total(_parts({sym: k // divisor for sym, k in (*terms, ("", const))}))
    if remainder(state, parts, divisor) != 0:
        return None
    sums = dict((*terms, ("", const)))
    for fact in [fact for fact in state.facts if fact.op == "=="]:
        for sym, k in fact.terms:
            if abs(k) == 1 and sums.get(sym, 0) % divisor:
                other = _added(sums, fact, -k * sums[sym])
                if not any(k % divisor for k in other.values()):
                    return state.total(_parts({sym: k // divisor for sym, k in other.items()}))
    state.note(Sum(tuple(parts), divisor))
    low, high = arithmetic.interval(terms, const, state.ranges)
    result = state.between(*(end if abs(end) == arithmetic.ANY[1] else end // divisor for end in (low, high)))
    state.facts[linear("==", [*parts, (result, -divisor)])] = None
    return result
