"""The rules for a segment. It is matched from its start, through cells and the heap's own segments, to its end."""

from __future__ import annotations

from msgspec.structs import replace

from invgen.kernel.certificate import Last, Length, at
from invgen.kernel.entailment import cells
from invgen.kernel.entailment.goals import Along, Goal, Partial
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.symbolic.state import State
from invgen.logic import unfold
from invgen.logic.formula import Segment
from invgen.logic.terms import NULL, Term, differ, linear


def opened(judge: Judge, goal: Goal, partial: Partial, link: int, case: int) -> unfold.Opened:
    """The rest of the segment as a cell with this case of the body, which goes on through this link."""
    rest = partial.segment.substitute(goal.values)._replace(
        start=partial.at, prev=partial.before, length=None
    )
    return next(unfold.through(rest, link, (at(rest.shape.body, case),), judge.fresh(goal)))


def fold(judge: Judge, goal: Goal, partial: Partial, way: unfold.Opened) -> Goal | None:
    """By the definition, a cell of the shape followed by the rest is a segment. `close` checks its end."""
    if (longer := cells.take(judge, goal, way.cell)) is None:
        return None
    rest = Partial(partial.segment, way.rest.start, way.rest.prev, (*partial.passed, partial.at))
    return replace(
        longer,
        atoms=(*way.body.atoms, rest, *way.sides, *longer.atoms),
        facts=(*longer.facts, *unfold.off_leaf(way.rest, partial.at), *way.body.facts),
        contents=(*map(Along, way.body.contents), *longer.contents),
    )


def join(judge: Judge, goal: Goal, partial: Partial, index: int) -> Goal | None:
    """`P(x, y) * Q(y, z) |- Q(x, z)` if each cell of P is one of Q, and their leaves are the same.

    `close` checks that `z` is not in P.
    """
    piece, wanted = at(judge.state.segments, index), partial.segment
    if index in goal.used or piece.start != partial.at or not judge.unify(goal, wanted.leaf, piece.leaf):
        return None
    if not judge.admits(wanted.substitute(goal.values), piece):
        return None
    longer = judge.unify(goal, partial.before, piece.prev) if partial.before and piece.prev else goal
    if longer is None:
        return None
    before = partial.before and (piece.last or judge.value(Last(index)))
    rest = Partial(wanted, piece.end, before, (*partial.passed, index))
    return replace(judge.taking(longer, index, wanted), atoms=(rest, *longer.atoms))


def close(judge: Judge, goal: Goal, partial: Partial) -> Goal | None:
    """End the segment here. A segment stops the first time it meets its end, so none of it may be there."""
    segment, here, before, passed = partial
    result = judge.unify(goal, segment.end, here)
    if result is not None and segment.last and before:
        result = judge.unify(result, segment.last, before)
    if result is None:
        return None
    for item in passed:
        if isinstance(item, Term) and not judge.holds(result, differ(item, here)):
            return None
        if isinstance(item, int) and (chain := crossing(judge.state, item, here)):
            judge.note_crossing(result, *chain)
            return None
    if not segment.length:
        return result
    pieces = [item for item in passed if isinstance(item, int)]
    lengths = [(judge.state.segments[item].length or judge.value(Length(item)), 1) for item in pieces]
    return result.needing(linear("==", [*lengths, (segment.length, -1)], len(passed) - len(pieces)))


def crossing(state: State, index: int, end: Term) -> tuple[Term, list[Segment]] | None:
    """None if `end` is no cell of this segment of the heap: it is its end, its leaf, NULL, or allocated elsewhere.

    Otherwise, what `end` is if the segments that lead there are empty, and those, after the one itself.
    """
    piece = state.segments[index]
    seen, chain, shape = {index}, [piece], piece.shape
    while end not in (piece.end, piece.leaf) and not state.collides(
        end.plus(-shape.entry), shape.layout.size
    ):
        others = [i for i, s in enumerate(state.segments) if i not in seen and end in (s.start, s.last)]
        if not others:
            return end, chain
        if any(state.is_nonempty(state.segments[i]) for i in others):
            return None
        chain.append(other := state.segments[others[0]])
        seen.add(others[0])
        end = other.end if end == other.start else other.prev or NULL
    return None
