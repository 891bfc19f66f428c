"""Chooses values for a goal's `!` symbols. Any are sound, since its facts are proved afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from invgen.kernel.entailment import cells
from invgen.kernel.entailment.goals import Goal
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import locate, quotient
from invgen.kernel.symbolic.pieces import Slice
from invgen.kernel.symbolic.state import State
from invgen.layout import LITERAL
from invgen.logic.formula import Cell, Items, Segment
from invgen.logic.terms import NULL, Fact, Term, constant

if TYPE_CHECKING:
    from invgen.prove.matching import Matcher


def bound(goal: Goal, term: Term, value: Term) -> Goal:
    return replace(goal, values={**goal.values, term.sym: value.plus(-term.off)})


def is_open(fact: Fact) -> bool:
    return any(sym[0] == "!" for sym, _ in fact.terms)


def simple_facts(matcher: Matcher, goal: Goal) -> Goal | None:
    """Check each equality and disequality of two terms as soon as it can be, to fail early."""
    waiting = []
    for item in goal.facts:
        fact = item.substitute(goal.values)
        sides = fact.sides() if fact.op in ("==", "!=") else None
        unbound = [side for side in sides or () if side.sym[:1] == "!"]
        if sides and fact.op == "==" and len(unbound) == 1:
            goal = bound(goal, unbound[0], sides[sides[0] == unbound[0]])
        elif fact.terms and (unbound or not sides or _is_numeric(matcher.state, fact)):
            waiting.append(item)
        elif not matcher.holds(goal, fact):
            return None
    return replace(goal, facts=tuple(waiting)) if len(waiting) < len(goal.facts) else goal


def _is_numeric(state: State, fact: Fact) -> bool:
    return len(fact.terms) > 1 and fact.terms[0][0] in state.ranges


def new_facts(matcher: Matcher, before: Goal, goal: Goal) -> Goal | Fact:
    """The goal without those that a rule has added and that hold, or else one that may be false."""
    waiting = list(before.facts)
    for fact in (fact.substitute(goal.values) for fact in goal.facts[len(waiting) :]):
        if is_open(fact):
            waiting.append(fact)
        elif not matcher.holds(goal, fact):
            return fact
    return replace(goal, facts=tuple(waiting))


def solved(matcher: Matcher, goal: Goal) -> Goal:
    """With the witnesses that equations give."""
    for item in 2 * (*goal.facts, *matcher.numeric):
        fact = item.substitute(goal.values) if item.op == "==" else None
        unbound = [(sym, k) for sym, k in fact.terms if sym[0] == "!"] if fact else ()
        if fact and len(unbound) == 1:
            ((sym, factor),) = unbound
            sign = -1 if factor > 0 else 1
            parts = [(Term(s), sign * k) for s, k in fact.terms if s != sym]
            parts = _as_offsets(matcher.state, [*parts, (constant(fact.const), sign)])
            if (value := quotient(matcher.state, parts, abs(factor))) is not None:
                goal = bound(goal, Term(sym), value)
    return goal


def _as_offsets(state: State, parts: list[tuple[Term, int]]) -> list[tuple[Term, int]]:
    """The same sum, in which pointers into one block cancel."""
    if not any(term.sym in state.blocks for term, _ in parts):
        return parts
    found = []
    for term, k in parts:
        place = locate(state, term) if term.sym not in state.ranges else None
        found += [(Term(place[0], state.blocks[place[0]].start), k), (place[1], k)] if place else [(term, k)]
    return found


def at_bounds(matcher: Matcher, goal: Goal, facts: Sequence[Fact]) -> Goal:
    """Numbers that only inequalities constrain: each takes one of its bounds."""
    for sym in dict.fromkeys(sym for fact in facts for sym, _ in fact.terms if sym[0] == "!"):
        if goal.value(Term(sym)) is not None:
            continue
        current = (fact.substitute(goal.values) for fact in facts)
        own = [f for f in current if [s for s, _ in f.terms if s[0] == "!"] == [sym]]
        options = [*map(constant, matcher.extremes), *(v for f in own for v in _edges(matcher.state, f, sym))]
        fitting = (v for v in options if all(matcher.proves(f.substitute({sym: v})) for f in own))
        if own and (value := next(fitting, options[-1] if options else None)) is not None:
            goal = bound(goal, Term(sym), value)
    return goal


def _edges(state: State, fact: Fact, sym: str) -> list[Term]:
    factor = dict(fact.terms)[sym]
    if abs(factor) != 1 or fact.op == "even":
        return []
    rest = [(Term(s), -factor * k) for s, k in fact.terms if s != sym]
    edge = state.total([*rest, (constant(fact.const), -factor)])
    return [edge.plus(1), edge.plus(-1)] if fact.op == "!=" else [edge]


def arguments(goal: Goal, piece: Segment | Slice, wanted: Segment | Items) -> Iterator[Goal]:
    """For the arguments of `wanted` that have none, from those of `piece`."""
    unbound = next((arg for arg in wanted.args if goal.value(arg) is None), None)
    if unbound is None:
        yield goal
        return
    for value in (*piece.args, NULL):
        yield from arguments(bound(goal, unbound, value), piece, wanted)


def with_size(matcher: Matcher, goal: Goal, cell: Cell, sym: str, offset: Term) -> Goal | None:
    """If nothing says otherwise, a constant string ends at its first zero, and a loan where its block does."""
    state, size = matcher.state, matcher.state.blocks[sym].size
    if cell.width:
        return _with_factors(matcher, goal, cell, cell.width, size)
    if not cell.size.sym or (goal := solved(matcher, goal)).value(cell.size):
        return goal
    end = (
        size
        if cell.layout != LITERAL
        else next((at.plus(1) for at in contents.zeros_from(state, sym, offset)), None)
    )
    count = end and quotient(state, [(state.total([(end, 1), (offset, -1)]), 1)], cell.layout.unit)
    return count and bound(goal, cell.size, count)


def _with_factors(matcher: Matcher, goal: Goal, cell: Cell, width: Term, size: Term) -> Goal | None:
    """A factor with no value yet is looked for among the state's own products."""
    own = [op.args for op, result in matcher.state.definitions.items() if result == size and op.op[0] == "*"]
    for factors in (*(order for args in own for order in (args, args[::-1])), ()):
        option: Goal | None = goal
        for term, value in zip((cell.size, width), factors, strict=False):
            option = matcher.unify(option, term, value)
        if option and cells.sized(matcher, option, cell, size):
            return option
    return None
