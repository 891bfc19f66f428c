"""The bounds on numbers, their differences and their sums that some symbolic states all keep."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from itertools import combinations, permutations
from math import inf

from invgen.kernel.symbolic import arithmetic
from invgen.kernel.symbolic.state import State
from invgen.layout import INT
from invgen.logic.terms import NULL, Fact, Term, constant, linear
from invgen.prove import models

GAPS = (-2, -1, 0, 1)
"""What one side may be known to exceed the other by, at most."""
FACTORS = (2, 3, 4)
"""How much faster than another a number may grow."""
MAX_SUMMED = 8
_ZERO = ""
Sides = tuple[tuple[str, ...], tuple[str, ...]]
"""Two sums of as many numbers each."""


class Zone:
    """`values` are the numbers' terms in the first state. The `moving` ones are expected to change."""

    def __init__(
        self,
        state: State,
        values: Mapping[str, Term],
        moving: Collection[str],
        marks: Collection[int],
        given: Sequence[Fact],
    ) -> None:
        """A moving number may be bounded by one of the `marks`. `given` are further facts that hold there."""
        terms = {_ZERO: NULL, **values}
        self.gaps: dict[Sides, list[int]] = {
            ((a,), (b,)): _gaps(
                state, terms[a], terms[b], marks if _ZERO in (a, b) else None, {a, b} & {*moving}
            )
            for a, b in permutations(terms, 2)
        }
        """What the first side may exceed the second by: the present guess, and then weaker ones."""
        for sides in _sums([*moving], [sym for sym in values if sym not in moving][:MAX_SUMMED]):
            first = _fact(sides, 0).substitute(values)
            self.gaps[sides] = sorted({*GAPS, *[first.const] * (not first.terms)})
        self.others = list(given)
        self.admit(state, values)

    def admit(self, state: State, values: Mapping[str, Term]) -> bool:
        """Drop what this state does not keep. False if that is nothing."""
        before = self._size
        self.drop({sym for (sym, *_), _ in self.gaps} - {_ZERO, *values})
        while True:
            guesses = (*(_fact(sides, gaps[0]) for sides, gaps in self.gaps.items()), *self.others)
            facts = dict.fromkeys(fact.substitute(values) for fact in guesses)
            open_ = [fact for fact in facts if not arithmetic.by_intervals(fact, state.ranges)]
            if not open_ or (found := models.against(state.constraints(), state.ranges, open_)) is None:
                return self._size < before
            numbers = {sym: constant(number) for sym, number in found.items()}
            self._keep({name: term.substitute(numbers) for name, term in values.items()})

    def _keep(self, numbers: Mapping[str, Term]) -> None:
        """Only what holds of these values, as far as they are known."""
        for sides, gaps in list(self.gaps.items()):
            if not (excess := _fact(sides, 0).substitute(numbers)).terms:
                gaps[:] = [gap for gap in gaps if excess.const <= gap]
            if not gaps:
                del self.gaps[sides]
        valued = ((fact, fact.substitute(numbers)) for fact in self.others)
        self.others = [fact for fact, value in valued if value.terms or value.holds_at(value.const)]

    def loosen(self, sym: str, first: Term) -> None:
        """The number will soon be above its first value, so that a guess which says otherwise only costs a round."""
        gaps = self.gaps.pop(((sym,), (_ZERO,)), [])
        if kept := [gap for gap in gaps if first.sym or gap > first.off + 1]:
            self.gaps[(sym,), (_ZERO,)] = kept

    def drop(self, gone: Set[str]) -> None:
        self.gaps = {(a, b): gaps for (a, b), gaps in self.gaps.items() if gaps and gone.isdisjoint(a + b)}
        self.others = [fact for fact in self.others if gone.isdisjoint(dict(fact.terms))]

    @property
    def _size(self) -> int:
        return sum(map(len, self.gaps.values())) + len(self.others)

    def facts(self) -> list[Fact]:
        """Without the bounds that differences give."""
        edges = {(a[0], b[0]): gaps[0] for (a, b), gaps in self.gaps.items() if len(a) == 1}

        def given(left: Sequence[str], right: Sequence[str]) -> float:
            return sum(0 if a == b else edges.get((a, b), inf) for a, b in zip(left, right, strict=True))

        sums = [
            _fact((left, right), gaps[0])
            for (left, right), gaps in self.gaps.items()
            if len(left) > 1 and min(given(left, order) for order in {right, right[::-1]}) > gaps[0]
        ]
        nodes = dict.fromkeys(a for a, _ in edges)
        for a, b in sorted(edges, key=lambda pair: (_ZERO not in pair, -abs(edges[pair]))):
            if any(edges.get((a, c), inf) + edges.get((c, b), inf) <= edges[a, b] for c in nodes):
                del edges[a, b]
        return [*(_fact(((a,), (b,)), gap) for (a, b), gap in edges.items()), *sums, *self.others]


def _fact(sides: Sides, gap: int) -> Fact:
    return linear(
        "<=", [(Term(sym), sign) for side, sign in zip(sides, (1, -1), strict=True) for sym in side], -gap
    )


def _gaps(
    state: State, a: Term, b: Term, marks: Collection[int] | None, moving: Collection[str]
) -> list[int]:
    """`marks` is None unless one side is zero."""
    if marks is None:
        return sorted({*GAPS, *[a.off - b.off] * (a.sym == b.sym and (len(moving) != 1 or bool(a.sym)))})
    most = arithmetic.interval(linear("<=", [(a, 1), (b, -1)]).terms, a.off - b.off, state.ranges)[1]
    is_known = abs(most) < INT.high or (abs(most) <= INT.high + 1 and not moving)
    options = {*GAPS[1:], *([int(most)] if is_known else ())}
    if moving or not is_known:
        options.update(sign * mark + gap for mark in marks for sign in (1, -1) for gap in GAPS[1:])
    return sorted(gap for gap in options if moving or gap <= most)


def _sums(moving: Sequence[str], fixed: Sequence[str]) -> Iterator[Sides]:
    """Two numbers against a third or a constant, and a number against a multiple of another."""
    for a, b in combinations(moving, 2):
        for c in (_ZERO, *fixed, *(sym for sym in moving if sym not in (a, b))):
            yield from _either((a, b), (c, _ZERO))
    for a, b in permutations(moving, 2):
        yield from (sides for c in fixed for sides in _either((a, c), (b, _ZERO)))
        yield from (((a, *[_ZERO] * (factor - 1)), (b,) * factor) for factor in FACTORS)
    yield from (((a, b), (c, _ZERO)) for a in moving for b, c in permutations(fixed, 2))


def _either(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[Sides, Sides]:
    return (one, other), (other, one)
