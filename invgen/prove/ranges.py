"""The order in which the rules for contents are tried."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from invgen.kernel.certificate import CloseRange, ContentRule, PassSlice, TakeItem, Terminator
from invgen.kernel.entailment import rules
from invgen.kernel.entailment.goals import Along, Goal
from invgen.kernel.entailment.ranges import Walk, home_of
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import quotient
from invgen.kernel.symbolic.pieces import ZEROS, Cut, Home, Open, Slice
from invgen.kernel.symbolic.state import Undecided
from invgen.logic.formula import Nul
from invgen.logic.terms import at_most, constant, equal
from invgen.prove.witnesses import arguments, bound, new_facts

if TYPE_CHECKING:
    from invgen.prove.matching import Matcher

MAX_OPENED = 2
MAX_BLIND = 64
"""A range of a fixed length up to this is also tried item by item where nothing is noted of its items."""


def steps(matcher: Matcher, whole: Goal, index: int) -> Iterator[Goal]:
    """For one of the goal's contents, whose base has a value."""
    (goal, along), state = whole.without_content(index), matcher.state
    if (home := home_of(matcher, goal, along)) is None:
        return
    part, origin = along.part, home.start.plus(along.part.offset)
    if isinstance(part, Nul):
        yield from _terminator(matcher, goal, along, part, home, Terminator(index))
    elif goal.value(part.low) is None:
        for start in dict.fromkeys((origin, *(piece.start for piece in state.blocks[home.block].pieces))):
            if (low := quotient(state, [(start, 1), (origin, -1)], part.shape.layout.size)) is not None:
                yield from steps(matcher, bound(whole, part.low, low), index)
    elif walk := Walk.of(matcher, goal, along):
        yield from _Ways(matcher, walk, index).all()


def _applied(matcher: Matcher, goal: Goal, along: Along, rule: ContentRule) -> list[Goal]:
    done = rules.to_content(matcher, goal, along._replace(part=along.part.substitute(goal.values)), rule)
    return [done] if done else []


def _terminator(
    matcher: Matcher, goal: Goal, along: Along, part: Nul, home: Home, rule: Terminator
) -> Iterator[Goal]:
    state, origin = matcher.state, home.start.plus(part.offset)
    try:
        contents.expose(state, home.block, origin, origin.plus(1))
    except Undecided as undecided:
        matcher.ask(goal, undecided.question, 0.5)
    if goal.value(part.place) is not None:
        yield from _applied(matcher, goal, along, rule)
        return
    for end in contents.zeros_from(state, home.block, origin):
        place = state.total([(end, 1), (origin, -1)])
        if matcher.proves(at_most(place.plus(part.offset + 1), home.size)):
            yield from _applied(matcher, bound(goal, part.place, place), along, rule)


class _Ways:
    """The ways on from where a walk stands. `stop` is where its range ends, if that is known yet."""

    def __init__(self, matcher: Matcher, walk: Walk, index: int) -> None:
        self.matcher, self.state, self.walk, self.index = matcher, matcher.state, walk, index
        self.goal, self.at, self.stride = walk.goal, walk.at, walk.stride
        self.stop = walk.stop() if walk.goal.value(walk.part.high) is not None else None
        self.is_barred = False
        """The items from here on lie in a slice that does not fit, and are too many to try each."""

    def all(self) -> Iterator[Goal]:
        matcher, walk, at, stop, close = self.matcher, self.walk, self.at, self.stop, CloseRange(self.index)
        left = [piece for piece in walk.slices() if piece not in walk.along.passed]
        is_plain = any(piece[:3] == (walk.part.shape, at, stop) for piece in left)
        if stop is not None and not is_plain and (done := self._applied(self.goal, close)):
            yield from done
            return
        left.sort(key=lambda piece: piece.start != at)
        yield from next(filter(None, map(self._through, left)), None) or self._item()
        if stop is not None:
            if matcher.holds(self.goal, equal(at, stop)):  # Else it may be, in some cases.
                yield from self._applied(self.goal, close)
        elif (high := quotient(self.state, [(at, 1), (walk.origin, -1)], self.stride)) is not None:
            yield from self._applied(bound(self.goal, walk.part.high, high), close)

    def _applied(self, goal: Goal, rule: ContentRule) -> list[Goal]:
        return _applied(self.matcher, goal, self.walk.along._replace(at=self.at), rule)

    def _ask(self, question: Open | Cut) -> None:
        self.matcher.ask(self.goal, question, 0.5)

    def _through(self, piece: Slice) -> list[Goal]:
        """A slice that owns is first cut to fit. One that the range does not admit may be opened."""
        state, matcher, walk, goal, at, stop = (
            self.state,
            self.matcher,
            self.walk,
            self.goal,
            self.at,
            self.stop,
        )
        if not walk.is_aligned(piece):
            return []
        end, spare, sym = piece.stop, walk.spare(piece), walk.home.block
        starts_here = matcher.proves(equal(piece.start, at))
        if not starts_here and not (
            state.allows(at_most(piece.start, at), at_most(at.plus(1), end))
            and matcher.holds(goal, at_most(piece.start, at))
            and matcher.holds(goal, at_most(at, end))
        ):
            return []
        if spare is None and not (stop and matcher.holds(goal, at_most(stop, end))):
            return []
        end = end.plus(-(spare or 0))
        inside = stop if stop and (spare is None or not matcher.proves(at_most(end, stop))) else None
        if inside and not (
            matcher.holds(goal, at_most(inside, end)) and matcher.holds(goal, at_most(at, inside))
        ):
            return []
        for option in arguments(goal, piece, walk.part):
            if not piece.shape.owns or (starts_here and not inside):
                if done := self._applied(option, PassSlice(self.index, piece, bool(inside))):
                    return done
            elif matcher.admits(walk.part.substitute(option.values), piece):
                self._ask(Cut(sym, piece, inside or at))
                return []
        room = tuple(at_most(at.plus(self.stride), limit) for limit in (end, stop) if limit)
        matcher.misfits += [(Open(sym, piece, at), room)] * (piece.shape is not ZEROS)
        if not matcher.proves(equal(at, end)) and matcher.holds(goal, at_most(at.plus(self.stride), end)):
            if piece.shape is not ZEROS and self._has_at_most(MAX_OPENED):
                self._ask(Open(sym, piece, at))
            else:
                self.is_barred = piece.shape is not ZEROS
        return []

    def _has_at_most(self, count: int) -> bool:
        stop = self.stop
        return (
            stop is not None and stop.sym == self.at.sym and 0 < stop.off - self.at.off <= count * self.stride
        )

    def _is_noted(self) -> bool:
        """Whether a slot or a piece tells of the item at `at`. Only then is there an end to taking items."""
        state, at, after = self.state, self.at, self.at.plus(self.stride)
        block = state.blocks[self.walk.home.block]
        places = [piece.stop for piece in block.pieces if not isinstance(piece, Slice)]
        low, high = state.range(at)[0], state.range(after)[1]
        slots = [constant(offset + 1) for offset in block.slots if low <= offset < high]
        places += slots[: contents.MAX_COMPARED]
        places = [end for end in places if state.allows(at_most(at.plus(1), end), at_most(end, after))]
        places.sort(key=lambda end: end.sym != at.sym)
        return any(
            self.matcher.holds(self.goal, at_most(at.plus(1), end))
            and self.matcher.holds(self.goal, at_most(end, after))
            for end in places
        )

    def _item(self) -> Iterator[Goal]:
        matcher, goal = self.matcher, self.goal
        if not ((self._has_at_most(MAX_BLIND) and not self.is_barred) or self._is_noted()):
            return
        if self.stop and not matcher.holds(goal, at_most(self.at.plus(self.stride), self.stop)):
            return
        for case in range(len(self.walk.part.shape.body)):
            try:
                found = self._applied(goal, TakeItem(self.index, case))
            except Undecided as undecided:
                matcher.ask(goal, undecided.question, 0.25)
                return
            for tested in (new_facts(matcher, goal, longer) for longer in found):
                if isinstance(tested, Goal):
                    yield tested
                else:
                    matcher.refuted.append(tested)
