"""The rules for contents. A range is matched from its first item, through slices and single items, to its end."""

from __future__ import annotations

from msgspec.structs import replace

from invgen.kernel.certificate import Read, at
from invgen.kernel.entailment.goals import Along, Goal, Taken
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import remainder
from invgen.kernel.symbolic.pieces import ZEROS, Home, Slice
from invgen.logic.formula import Items, Nul
from invgen.logic.terms import NULL, Term, at_most, constant, equal


def home_of(judge: Judge, goal: Goal, along: Along) -> Home | None:
    loans = (loan.home for loan in goal.loans if loan.address == along.part.base)
    return along.home or next(loans, None) or judge.state.whole(along.part.base)


def terminator(judge: Judge, goal: Goal, along: Along) -> Goal | None:
    """The byte is known to be zero, and lies in what its base starts."""
    state, part, home = judge.state, along.part, home_of(judge, goal, along)
    if home is None or not isinstance(part, Nul):
        return None
    if not contents.is_zero(
        state, home.block, state.total([(home.start.plus(part.offset), 1), (part.place, 1)])
    ):
        return None
    low, high = state.span(part)
    return goal.needing(at_most(NULL, low), at_most(high, home.size))


class Walk:
    """A range whose items before the offset `at` have been found. `goal` is what is left beside it."""

    def __init__(self, judge: Judge, goal: Goal, along: Along, part: Items, home: Home, at: Term) -> None:
        self.judge, self.state, self.goal = judge, judge.state, goal
        self.along, self.part, self.home, self.at = along._replace(home=home), part, home, at
        self.stride, self.origin = part.shape.layout.size, home.start.plus(part.offset)

    @classmethod
    def of(cls, judge: Judge, goal: Goal, along: Along) -> Walk | None:
        """A range starts inside what its base does."""
        part, home, start = along.part, home_of(judge, goal, along), along.at
        if home is None or not isinstance(part, Items):
            return None
        if start is None:
            start = judge.state.total([(home.start.plus(part.offset), 1), (part.low, part.shape.layout.size)])
            if not judge.holds(goal, at_most(home.start, start)):
                return None
        return cls(judge, goal, along, part, home, start)

    def stop(self) -> Term:
        return self.state.total([(self.origin, 1), (self.part.high, self.stride)])

    def slices(self) -> list[Slice]:
        """Those that are not taken."""
        sym, block = self.home.block, self.state.blocks[self.home.block]
        return [p for p in (*block.slices, *contents.gaps(block)) if Taken(sym, p) not in self.goal.used]

    def is_aligned(self, piece: Slice) -> bool:
        """Its items begin where those of the range do."""
        if piece.shape is ZEROS or piece.stride != self.stride:
            return piece.shape is ZEROS
        return remainder(self.state, [(self.at, 1), (piece.start, -1)], self.stride) == 0

    def spare(self, piece: Slice) -> int | None:
        """How many of its bytes follow the last whole item."""
        return remainder(self.state, [(piece.stop, 1), (self.at, -1)], self.stride)

    def through(self, piece: Slice, ends_inside: bool) -> Goal | None:
        """Go on to the end of a slice that holds `at`, or of the range. One that owns is taken whole."""
        judge, goal, here = self.judge, self.goal, self.at
        if piece not in self.slices() or not self.is_aligned(piece):
            return None
        starts_here, spare = judge.proves(equal(piece.start, here)), self.spare(piece)
        if (piece.shape.owns and (ends_inside or not starts_here)) or (spare is None and not ends_inside):
            return None
        end = piece.stop.plus(-(spare or 0))
        needed = [] if starts_here else [at_most(piece.start, here), at_most(here, piece.stop)]
        if ends_inside:
            needed += [at_most(stop := self.stop(), end), at_most(here, stop)]
            end = stop
        if not all(judge.holds(goal, fact) for fact in needed) or not judge.admits(self.part, piece):
            return None
        if piece.shape.owns:
            return self._onwards(judge.taking(goal, Taken(self.home.block, piece), self.part), end)
        return self._onwards(goal, end, piece)

    def item(self, case: int) -> Goal | None:
        """This case of the body holds of the item at `at`, which lies inside what the base starts."""
        judge, state, shape, sym = self.judge, self.state, self.part.shape, self.home.block
        after = self.at.plus(self.stride)
        if not judge.holds(
            self.goal, at_most(after, state.total([(self.home.start, 1), (self.home.size, 1)]))
        ):
            return None
        fields = [(f, judge.value(Read(sym, self.at.plus(f.offset), f.scalar))) for f in shape.fields]
        this, home = state.item_address(sym, self.at, shape), Home(sym, self.at, constant(self.stride))
        values, rest = shape.bindings(self.part.args, this, fields), self._onwards(self.goal, after)
        body = at(shape.body, case).instantiate(values, judge.fresh(self.goal))
        inner = (Along(part, home if part.base == this else None) for part in body.contents)
        longer = replace(rest, atoms=(*body.atoms, *rest.atoms), contents=(*inner, *rest.contents))
        return longer.needing(*body.facts)

    def close(self) -> Goal | None:
        """The range ends here. No rule goes backwards, so it has no item beyond."""
        if not self.judge.proves(equal(self.at, self.stop())):
            return None
        end = self.state.total([(self.at, 1), (self.home.start, -1)])
        return self.goal.needing(at_most(end, self.home.size))

    def _onwards(self, goal: Goal, to: Term, *passed: Slice) -> Goal:
        along = self.along._replace(at=to, passed=(*self.along.passed, *passed))
        return replace(goal, contents=(along, *goal.contents))
