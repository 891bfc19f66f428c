"""Entailment: split the heap into cases until each is an instance of some case of the formula."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from invgen.kernel.certificate import Length, Split
from invgen.kernel.prover import Matched, Unmatched
from invgen.kernel.symbolic.defining import define
from invgen.kernel.symbolic.pieces import Open
from invgen.kernel.symbolic.state import Expand, Question, State, Unfold
from invgen.logic.formula import Case, Formula, Segment
from invgen.logic.terms import Fact, Term
from invgen.prove.matching import Matcher, written

if TYPE_CHECKING:
    from invgen.prove.search import Search

MAX_SPLITS = 500
MAX_UNFOLDS = 10
"""On one branch. An unfolding leaves a segment behind, and an item a slice, so they could go on for ever."""
MARGIN = 4
"""By how much a bound is to be false, if it can be. Its neighbours are then refuted with it."""


class Missed(Unmatched, frozen=True, eq=False):
    """With what stood in the way."""

    unproved: Mapping[Case, Sequence[Fact]] = {}
    inside: Sequence[tuple[Segment, Term]] = ()
    refuted: Sequence[Fact] = ()
    """Facts over the state's symbols that a case needed, and that may be false."""
    misfits: Sequence[tuple[Open, tuple[Fact, ...]]] = ()
    witnesses: Mapping[Case, Mapping[str, Term]] = {}
    """For each case with `unproved` facts, what its existentials were taken to be."""
    whole: State | None = None
    """The state before any split."""

    def suspects(self) -> Iterator[State]:
        """Parts of the state in which one thing that a case needed is false, or may well be."""
        for fact in dict.fromkeys(self.refuted):
            false = fact.negated()
            ways = (
                false._replace(const=false.const + margin)
                for margin in (MARGIN, 0)
                if not margin or false.op == "<="
            )
            yield from islice((part for way in ways if (part := self.state.copy()).assume(way)), 1)
        for question, facts in dict.fromkeys(self.misfits):
            part = self.state.copy()
            part.facts.update((fact, None) for fact in facts if fact.terms)
            if self.state.allows(*facts) and question.slice in part.blocks[question.block].pieces:
                yield from 3 * part.split(question)


def leaves(search: Search, whole: State, formula: Formula, framing: bool) -> Iterator[Matched | Missed]:
    """They cover the state together. The entailment is proved if every one is `Matched`."""
    pending, splits = [(whole.copy(), formula, 0)], 0
    measured = any(isinstance(atom, Segment) and atom.length for case in formula for atom in case.atoms)
    while pending:
        state, cases, unfolds = pending.pop()
        for index, segment in enumerate(state.segments if measured else ()):
            if not segment.length and not segment.shape.is_tree:
                define(state, length := Length(index, is_kept=True))
                search.steps.append(length)
        values, asked = state.names, list[tuple[float, Question, Case]]()
        missed = Missed(
            state, unproved := {}, inside := [], refuted := [], misfits := [], witnesses := {}, whole
        )
        for case in cases:
            if _is_ruled_out(case, values):
                continue
            matcher = Matcher(state, search, framing, framing)
            instance = matcher.instance(case, values)
            goal = matcher.match(case, instance, journal=search.steps)
            search.deadline.check(1 + len(case.facts) // 4 + matcher.goals // 2)
            if goal is not None:
                search.steps.append(written(case, goal))
                yield Matched(state, case, instance, goal)
                break
            inside += matcher.inside
            refuted += matcher.refuted
            misfits += matcher.misfits
            if nearest := matcher.nearest:
                unproved[case] = matcher.unproved
                found = zip(case.exists, map(nearest.value, map(Term, instance.exists)), strict=True)
                witnesses[case] = {sym: term for sym, term in found if term}
            if matcher.question and unfolds + _cost(*matcher.question) <= MAX_UNFOLDS:
                asked.append((*matcher.question, case))
        else:
            if asked and splits < MAX_SPLITS:
                splits += 1
                rank, question, _ = max(asked, key=lambda item: item[0])
                near = tuple(dict.fromkeys([case for _, _, case in asked] + list(unproved)))
                if isinstance(question, Fact) and question.op == "<=" and not measured:
                    # Where a bound is false, a miss comes soonest, and tells of all the bounds that fail.
                    question = question.negated()
                search.steps.append(Split(question))
                cost = unfolds + _cost(rank, question)
                pending += [(branch, near, cost) for branch in reversed(state.split(question))]
            elif not search.refutes(state):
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
    if isinstance(question, Open):
        return 3
    if isinstance(question, Expand):
        return 2 if rank >= -0.5 else MAX_UNFOLDS // 2
    return 0 if not isinstance(question, Unfold) else 1 if rank >= 0 else MAX_UNFOLDS // 2
