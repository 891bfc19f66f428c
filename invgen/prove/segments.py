"""The order in which the rules for a segment are tried: the longest ways first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from invgen.kernel.certificate import CloseSegment, FoldSegment, JoinSegment
from invgen.kernel.entailment.goals import Goal, Partial
from invgen.kernel.symbolic.state import Unfold
from invgen.logic import unfold
from invgen.logic.formula import Segment
from invgen.logic.terms import equal
from invgen.prove import instances, witnesses

if TYPE_CHECKING:
    from invgen.prove.matching import Matcher


def steps(matcher: Matcher, goal: Goal, partial: Partial, atom: int) -> Iterator[Goal]:
    """`goal` lacks the segment, which was its `atom`."""
    state, end = matcher.state, goal.value(partial.segment.end)
    if partial.at != end:
        for index, piece in enumerate(state.segments):
            if piece.start == partial.at and index not in goal.used:
                yield from _join(matcher, goal, partial, JoinSegment(atom, index))
        if state.instances:
            yield from instances.as_segment(matcher, goal, partial, atom)
        yield from _fold(matcher, goal, partial, atom)
    if end is None and partial.passed and isinstance(last := partial.passed[-1], int):
        matcher.ask(goal, Unfold(state.segments[last], final=True), -len(goal.used) - 1)
    if done := matcher.attempt(goal, partial, CloseSegment(atom)):
        yield done


def _fold(matcher: Matcher, goal: Goal, partial: Partial, atom: int) -> Iterator[Goal]:
    segment, at = partial.segment.substitute(goal.values), partial.at
    if at == segment.leaf:
        return
    if at.sym not in matcher.state.blocks:
        question = matcher.state.covering(at)
        if question is not None and question.segment.start != at:
            matcher.ask(goal, question, 0.5)
        return
    for link in unfold.continuing(segment):
        for case in range(len(segment.shape.body)):
            if longer := matcher.attempt(goal, partial, FoldSegment(atom, link, case)):
                yield longer


def _join(matcher: Matcher, goal: Goal, partial: Partial, rule: JoinSegment) -> Iterator[Goal]:
    piece, wanted = matcher.state.segments[rule.segment], partial.segment
    if (
        piece.last
        and piece.last.sym
        and (end := goal.value(wanted.end))
        and end.sym == piece.last.sym != piece.end.sym
    ):
        matcher.ask(goal, Unfold(piece, final=True), 2)  # The goal may stop at the last cell of this piece.
    alike = matcher.unify(goal, wanted.leaf, piece.leaf)
    for option in witnesses.arguments(alike, piece, wanted) if alike else ():
        if longer := matcher.attempt(option, partial, rule):
            yield longer
            return
    maybe_empty(matcher, goal, piece)


def maybe_empty(matcher: Matcher, goal: Goal, segment: Segment) -> None:
    if not matcher.state.is_nonempty(segment):
        matcher.ask(goal, equal(segment.start, segment.end))
