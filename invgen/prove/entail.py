"""Entailment: split the heap into cases until each is an instance of some case of the formula."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from invgen.errors import Deadline
from invgen.layout import BYTES
from invgen.logic import unfold
from invgen.logic.formula import EMP, Case, Formula, Segment, Shape
from invgen.logic.terms import NULL, Fact, Term, constant
from invgen.prove import memory
from invgen.prove.matching import Goal, Matcher
from invgen.prove.state import Block, Kind, Question, State, Unfold

MAX_SPLITS = 500
MAX_UNFOLDS = 10
"""On one branch. An unfolding leaves a segment behind, so unlike other splits it could go on for ever."""
NO_DEADLINE = Deadline()


class Matched(NamedTuple):
    state: State
    case: Case
    instance: Case
    """The case over the state's symbols, with a `!` symbol for each witness in `goal.values`."""
    goal: Goal


class Missed(NamedTuple):
    """A part of the heap's cases that no case of the formula was shown to cover."""

    state: State
    unproved: Mapping[Case, Sequence[Fact]]
    inside: Sequence[tuple[Segment, Term]]


def entail(
    state: State, formula: Formula, deadline: Deadline = NO_DEADLINE, framing: bool = False
) -> Iterator[Matched | Missed]:
    """Leaves that together cover `state`. The formula's free symbols are keys of `state.env`.

    The entailment is proved if every leaf is `Matched`.
    """
    pending = [(state.copy(), formula, 0)]
    splits = 0
    measured = any(isinstance(atom, Segment) and atom.length for case in formula for atom in case.atoms)
    while pending:
        state, cases, unfolds = pending.pop()
        for index, segment in enumerate(state.segments if measured else ()):
            if not segment.length and not segment.shape.is_tree:
                state.segments[index] = segment._replace(
                    length=state.between(state.is_nonempty(segment), state.longest(segment))
                )
        values = {key: term for key, term in state.env.items() if isinstance(key, str)}
        asked: list[tuple[float, Question, Case]] = []
        missed = Missed(state, unproved := {}, inside := [])
        for case in cases:
            if _is_ruled_out(case, values):
                continue
            matcher = Matcher(state, includes, framing)
            instance = case.instantiate(values, matcher.fresh)
            goal = matcher.match(case, instance)
            deadline.check(1 + len(case.facts) // 4 + matcher.goals // 2)
            if goal is not None:
                yield Matched(state, case, instance, goal)
                break
            inside += matcher.inside
            if matcher.unproved:
                unproved[case] = matcher.unproved
            if matcher.question and unfolds + _cost(*matcher.question) <= MAX_UNFOLDS:
                asked.append((*matcher.question, case))
        else:
            if asked and splits < MAX_SPLITS:
                splits += 1
                rank, question, _ = max(asked, key=lambda item: item[0])
                hopeful = tuple(dict.fromkeys([case for _, _, case in asked] + list(unproved)))
                branches = reversed(state.split(question))
                pending += [(branch, hopeful, unfolds + _cost(rank, question)) for branch in branches]
            elif not state.is_contradictory():
                yield missed


def _is_ruled_out(case: Case, values: Mapping[str, Term]) -> bool:
    """A quick test: the case gives a name one constant, and the state another."""
    for op, terms, const in case.facts:
        if op == "==" and len(terms) == 1:
            ((sym, factor),) = terms
            value = values.get(sym)
            if value and not value.sym and factor * value.off + const and sym not in case.exists:
                return True
    return False


def _cost(rank: float, question: Question) -> int:
    """An unfolding that is only a guess, which has a negative rank, is tried twice at most."""
    return 0 if not isinstance(question, Unfold) else 1 if rank >= 0 else MAX_UNFOLDS // 2


def is_valid(state: State, formula: Formula, deadline: Deadline = NO_DEADLINE) -> bool:
    return all(isinstance(leaf, Matched) for leaf in entail(state, formula, deadline))


def includes(state: State, given: Segment, wanted: Segment) -> bool:
    """Whether each cell of `given`, with what it owns, is also a cell of `wanted`."""
    have, need = given.shape, wanted.shape
    if have is need and given.args == wanted.args:
        return True
    if (have.layout.size, have.entry) != (need.layout.size, need.entry):
        return False
    if not {link.offset for link in have.links} <= {link.offset for link in need.links}:
        return False
    if need.back and (
        not have.back or (have.back.offset, have.back_entry) != (need.back.offset, need.back_entry)
    ):
        return False
    if need.body == EMP and len(have.links) == len(need.links):
        return not any(case.atoms for case in have.body)
    # Of the arguments only this is kept: which are equal, and which point into a block of the heap.
    args = (*given.args, *wanted.args)
    numbers = {sym: f"#a{n}" for n, sym in enumerate(dict.fromkeys(arg.sym for arg in args if arg.sym))}
    blocks = tuple((name, b.start, b.extent) for sym, name in numbers.items() if (b := state.blocks.get(sym)))
    return _includes(
        have, need, tuple(Term(numbers.get(sym, ""), off) for sym, off in args), len(given.args), blocks
    )


@lru_cache(maxsize=10_000)
def _includes(
    have: Shape, need: Shape, args: tuple[Term, ...], count: int, blocks: tuple[tuple[str, int, int], ...]
) -> bool:
    """The step of an induction: any cell of `have` meets the body of `need`, and its further links."""
    base = State()
    for sym, start, extent in blocks:
        base.blocks[sym] = Block(start, constant(extent), Kind.VARIABLE, BYTES, {})
    at = Term(base.fresh())
    this = at.plus(-have.entry)
    given = Segment(have, at, NULL, Term(base.fresh()) if have.back else None, args=args[:count])
    wanted = Segment(need, at, args=args[count:])
    for opened in list(unfold.first(given, base.fresh)):
        state = base.copy()
        if not state.add([opened.cell], []):
            continue
        fields = [(f, memory.read(state, at.sym, f.offset, f.scalar)) for f in need.fields]
        state.env.update(wanted.bindings(this, fields))
        state.env["%cell"] = this
        if not state.add(opened.body.atoms, opened.body.facts):
            continue
        followed = {link.offset for link in have.links}
        below = Term("%cell", need.back_entry) if need.back else None
        arguments = tuple(Term(f"%{index}") for index in range(len(wanted.args)))
        sides = tuple(
            Segment(need, Term("%." + link.name), NULL, below, args=arguments)
            for link in need.links
            if link.offset not in followed
        )
        cell = opened.cell._replace(address=Term("%cell"), fields=())
        if not is_valid(state, tuple(case._replace(atoms=(cell, *sides, *case.atoms)) for case in need.body)):
            return False
    return True
