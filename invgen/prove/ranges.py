"""The matcher's rules for contents: a range is walked from its first item, through slices and single items."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from invgen.kernel.entailment.goals import Along, Goal, Taken
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import quotient, remainder
from invgen.kernel.symbolic.pieces import ZEROS, Cut, Home, Open, Slice
from invgen.kernel.symbolic.state import Undecided
from invgen.logic.formula import Items, Nul
from invgen.logic.terms import NULL, Term, at_most, constant, equal

if TYPE_CHECKING:
    from invgen.prove.matching import Matcher

MAX_OPENED = 2
MAX_BLIND = 64
"""A range of a fixed length up to this is also tried item by item where nothing is noted of its items."""


def step(matcher: Matcher, goal: Goal, along: Along) -> Iterator[Goal]:
    """`goal` lacks `along`, whose base has a value."""
    state, part = matcher.state, along.part.substitute(goal.values)
    loans = (loan.home for loan in goal.loans if loan.address == part.base)
    home = along.home or next(loans, None) or state.whole(part.base)
    if home is None:
        return
    origin = home.start.plus(part.offset)
    if isinstance(part, Nul):
        yield from _terminator(matcher, goal, part, home, origin)
    elif along.at is not None:
        yield from _Walk(matcher, goal, along, part, home, along.at).ways()
    elif goal.value(part.low) is not None:
        start = state.total([(origin, 1), (part.low, part.shape.layout.size)])
        if matcher.holds(goal, at_most(home.start, start)):
            yield from _Walk(matcher, goal, along, part, home, start).ways()
    else:
        for start in dict.fromkeys((origin, *(piece.start for piece in state.blocks[home.block].pieces))):
            if (low := quotient(state, [(start, 1), (origin, -1)], part.shape.layout.size)) is not None:
                yield from step(matcher, goal.binding(part.low, low), along)


def _terminator(matcher: Matcher, goal: Goal, part: Nul, home: Home, origin: Term) -> Iterator[Goal]:
    state = matcher.state
    try:
        contents.expose(state, home.block, origin, origin.plus(1))
    except Undecided as undecided:
        matcher.ask(goal, undecided.question, 0.5)
    if goal.value(part.place) is None:
        for end in contents.zeros_from(state, home.block, origin):
            place = state.total([(end, 1), (origin, -1)])
            if state.proves(at_most(place.plus(part.offset + 1), home.size)):
                yield goal.binding(part.place, place).needing(at_most(NULL, place.plus(part.offset)))
    elif contents.is_zero(state, home.block, state.total([(origin, 1), (part.place, 1)])):
        low, high = state.span(part)
        yield goal.needing(at_most(NULL, low), at_most(high, home.size))


class _Walk:
    """All items before `at` have been found. `stop` is where the range ends, if that is known yet."""

    def __init__(self, matcher: Matcher, goal: Goal, along: Along, part: Items, home: Home, at: Term) -> None:
        self.matcher, self.state, self.goal, self.part, self.home, self.at = (
            matcher,
            matcher.state,
            goal,
            part,
            home,
            at,
        )
        self.along, self.stride = along._replace(home=home), part.shape.layout.size
        self.origin = home.start.plus(part.offset)
        self.is_barred = False
        """The items from here on lie in a slice that does not fit, and are too many to try each."""
        known = goal.value(part.high) is not None
        self.stop = self.state.total([(self.origin, 1), (part.high, self.stride)]) if known else None

    def ways(self) -> Iterator[Goal]:
        state, at, stop = self.state, self.at, self.stop
        block = state.blocks[self.home.block]
        left = [
            p
            for p in (*block.slices, *contents.gaps(block))
            if p not in self.along.passed and Taken(self.home.block, p) not in self.goal.used
        ]
        is_plain = any(piece[:3] == (self.part.shape, at, stop) for piece in left)
        if stop is not None and not is_plain and state.proves(equal(at, stop)):
            yield self._closed(self.goal)
            return
        onwards = next(
            (
                goal
                for piece in sorted(left, key=lambda piece: piece.start != at)
                for goal in self._through(piece)
            ),
            None,
        )
        yield from [onwards] if onwards else self._item()
        if stop is not None:
            if self.matcher.holds(self.goal, equal(at, stop)):  # Else it may be, in some cases.
                yield self._closed(self.goal)
        elif (high := quotient(state, [(at, 1), (self.origin, -1)], self.stride)) is not None:
            yield self._closed(self.goal.binding(self.part.high, high))

    def _closed(self, goal: Goal) -> Goal:
        end = self.state.total([(self.at, 1), (self.home.start, -1)])
        return goal.needing(at_most(end, self.home.size))

    def _onwards(self, goal: Goal, at: Term, *passed: Slice) -> Goal:
        along = self.along._replace(at=at, passed=(*self.along.passed, *passed))
        return replace(goal, contents=(along, *goal.contents))

    def _ask(self, question: Open | Cut) -> None:
        self.matcher.ask(self.goal, question, 0.5)

    def _through(self, piece: Slice) -> Iterator[Goal]:
        """Go on to the end of a slice that holds `at`, or of the range. One that owns is taken whole."""
        state, matcher, goal, at, stop = self.state, self.matcher, self.goal, self.at, self.stop
        if piece.shape is not ZEROS and (
            piece.stride != self.stride or remainder(state, [(at, 1), (piece.start, -1)], self.stride) != 0
        ):
            return
        end, spare = piece.stop, remainder(state, [(piece.stop, 1), (at, -1)], self.stride)
        starts_here = state.proves(equal(piece.start, at))
        if not starts_here and not (
            state.allows(at_most(piece.start, at), at_most(at.plus(1), end))
            and matcher.holds(goal, at_most(piece.start, at))
            and matcher.holds(goal, at_most(at, end))
        ):
            return
        if spare is None and not (stop and matcher.holds(goal, at_most(stop, end))):
            return
        end = end.plus(-(spare or 0))
        goes_on = stop is not None and (spare is None or not state.proves(at_most(end, stop)))
        if stop is not None and goes_on and not matcher.holds(goal, at_most(stop, end)):
            return
        if stop is not None and goes_on and not matcher.holds(goal, at_most(at, stop)):
            return
        for option in matcher.arguments(goal, piece, self.part):
            if not matcher.admits(self.part.substitute(option.values), piece):
                continue
            if not piece.shape.owns:
                yield self._onwards(option, stop if stop and goes_on else end, piece)
            elif stop and goes_on:
                self._ask(Cut(self.home.block, piece, stop))
            elif not starts_here:
                self._ask(Cut(self.home.block, piece, at))
            else:
                yield self._onwards(matcher.taking(option, Taken(self.home.block, piece), self.part), end)
            return
        room = tuple(at_most(at.plus(self.stride), limit) for limit in (end, stop) if limit)
        matcher.misfits += [(Open(self.home.block, piece, at), room)] * (piece.shape is not ZEROS)
        if not state.proves(equal(at, end)) and matcher.holds(goal, at_most(at.plus(self.stride), end)):
            if piece.shape is not ZEROS and self._has_at_most(MAX_OPENED):
                self._ask(Open(self.home.block, piece, at))
            else:
                self.is_barred = piece.shape is not ZEROS

    def _has_at_most(self, count: int) -> bool:
        stop = self.stop
        return (
            stop is not None and stop.sym == self.at.sym and 0 < stop.off - self.at.off <= count * self.stride
        )

    def _is_noted(self) -> bool:
        """Whether a slot or a piece tells of the item at `at`. Only then is there an end to taking items."""
        state, block, at, after = (
            self.state,
            self.state.blocks[self.home.block],
            self.at,
            self.at.plus(self.stride),
        )
        places = [piece.stop for piece in block.pieces if not isinstance(piece, Slice)]
        low, high = state.range(at)[0], state.range(after)[1]
        places += [constant(offset + 1) for offset in block.slots if low <= offset < high][
            : contents.MAX_COMPARED
        ]
        places = [end for end in places if state.allows(at_most(at.plus(1), end), at_most(end, after))]
        places.sort(key=lambda end: end.sym != at.sym)
        return any(
            self.matcher.holds(self.goal, at_most(at.plus(1), end))
            and self.matcher.holds(self.goal, at_most(end, after))
            for end in places
        )

    def _item(self) -> Iterator[Goal]:
        state, shape, at, sym = self.state, self.part.shape, self.at, self.home.block
        after = at.plus(self.stride)
        if not ((self._has_at_most(MAX_BLIND) and not self.is_barred) or self._is_noted()):
            return
        limits = self.stop, state.total([(self.home.start, 1), (self.home.size, 1)])
        if not all(self.matcher.holds(self.goal, at_most(after, limit)) for limit in limits if limit):
            return
        try:
            fields = [(f, contents.load(state, sym, at.plus(f.offset), f.scalar)) for f in shape.fields]
        except Undecided as undecided:
            self.matcher.ask(self.goal, undecided.question, 0.25)
            return
        this, home = state.item_address(sym, at, shape), Home(sym, at, constant(self.stride))
        rest = self._onwards(self.goal, after)
        for case in shape.body:
            body = case.instantiate(shape.bindings(self.part.args, this, fields), self.matcher.fresh)
            ready = (fact for fact in body.facts if not any(sym[0] == "!" for sym, _ in fact.terms))
            if (
                false := next((fact for fact in ready if not self.matcher.holds(rest, fact)), None)
            ) is not None:
                self.matcher.refuted.append(false)
                continue
            inner = (Along(part, home if part.base == this else None) for part in body.contents)
            longer = replace(rest, atoms=(*body.atoms, *rest.atoms), contents=(*inner, *rest.contents))
            yield longer.needing(*(f for f in body.facts if any(sym[0] == "!" for sym, _ in f.terms))).noting(
                "item", self.part
            )
