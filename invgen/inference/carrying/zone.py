"""The bounds on numbers and on their differences that some symbolic states are all proved to keep."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from itertools import combinations, permutations

from invgen.layout import INT
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, linear
from invgen.prove import solver
from invgen.prove.state import State

GAPS = (-2, -1, 0, 1)
"""What one number may be known to exceed another by, at most."""
_ZERO = ""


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
        self.gaps = {
            (a, b): _gaps(state, terms[a], terms[b], marks if _ZERO in (a, b) else None, {a, b} & {*moving})
            for a, b in permutations(terms, 2)
        }
        """For each pair, what the first may exceed the second by: the present guess, and then weaker ones."""
        self.others = [*given, *_sums(state, values, moving)]
        self.admit(state, values)

    def admit(self, state: State, values: Mapping[str, Term]) -> bool:
        """Drop what this state does not keep. False if that is nothing."""
        terms, before = {_ZERO: NULL, **values}, self._size
        self.drop({sym for sym, _ in self.gaps} - terms.keys())
        while True:
            guesses = (
                at_most(terms[a], terms[b].plus(gaps[0])) for (a, b), gaps in self.gaps.items() if gaps
            )
            facts = [*guesses, *(fact.substitute(values) for fact in self.others)]
            open_ = [fact for fact in dict.fromkeys(facts) if not solver.by_intervals(fact, state.ranges)]
            if not open_ or (found := solver.against(state.constraints(), state.ranges, open_)) is None:
                return self._size < before
            self._keep(
                {
                    name: term.substitute({s: constant(n) for s, n in found.items()})
                    for name, term in terms.items()
                }
            )

    def _keep(self, numbers: Mapping[str, Term]) -> None:
        """Only what holds of these values, as far as they are known."""
        for (a, b), gaps in self.gaps.items():
            if numbers[a].sym == numbers[b].sym:
                gaps[:] = [gap for gap in gaps if numbers[a].off - numbers[b].off <= gap]
        valued = ((fact, fact.substitute(numbers)) for fact in self.others)
        self.others = [fact for fact, value in valued if value.terms or value.holds_at(value.const)]

    def loosen(self, sym: str, first: Term) -> None:
        """The number will soon be above its first value, so that a guess which says otherwise only costs a round."""
        if not first.sym:
            self.gaps[sym, _ZERO] = [gap for gap in self.gaps[sym, _ZERO] if gap > first.off + 1]

    def drop(self, gone: Set[str]) -> None:
        self.gaps = {pair: gaps for pair, gaps in self.gaps.items() if gone.isdisjoint(pair)}
        self.others = [fact for fact in self.others if gone.isdisjoint(dict(fact.terms))]

    @property
    def _size(self) -> int:
        return sum(map(len, self.gaps.values())) + len(self.others)

    def facts(self) -> list[Fact]:
        """Without the bounds that two others give."""
        edges = {pair: gaps[0] for pair, gaps in self.gaps.items() if gaps}
        nodes = dict.fromkeys(a for a, _ in self.gaps)
        for a, b in sorted(edges, key=lambda pair: (_ZERO not in pair, -abs(edges[pair]))):
            paths = (edges[a, c] + edges[c, b] for c in nodes if (a, c) in edges and (c, b) in edges)
            if any(length <= edges[a, b] for length in paths):
                del edges[a, b]
        return [*(at_most(Term(a), Term(b, gap)) for (a, b), gap in edges.items()), *self.others]


def _gaps(
    state: State, a: Term, b: Term, marks: Collection[int] | None, moving: Collection[str]
) -> list[int]:
    """`marks` is None unless one side is zero."""
    most = solver.interval(linear("<=", [(a, 1), (b, -1)]).terms, a.off - b.off, state.ranges)[1]
    is_known = abs(most) < INT.high or (marks is not None and abs(most) <= INT.high + 1 and not moving)
    if marks is None:
        return sorted({*GAPS, *[a.off - b.off] * (a.sym == b.sym and (len(moving) != 1 or bool(a.sym)))})
    options = {*GAPS[1:], *([int(most)] if is_known else ())}
    if moving or not is_known:
        options.update(sign * mark + gap for mark in marks for sign in (1, -1) for gap in GAPS[1:])
    return sorted(gap for gap in options if moving or gap <= most)


def _sums(state: State, values: Mapping[str, Term], moving: Collection[str]) -> Iterator[Fact]:
    """That two moving numbers add up to a third, or differ by it. Each half of the equation is a fact."""
    for a, b in combinations(moving, 2):
        for c in (_ZERO, *(sym for sym in values if sym not in moving)):
            for signs in ((1, 1, -1), (1, -1, -1), (-1, 1, -1))[: 3 if c else 1]:
                parts = list(zip((Term(a), Term(b), Term(c)), signs, strict=True))
                first = linear("<=", parts).substitute(values)
                for gap in (0, 1, -1) if first.terms else (first.const,):
                    if state.proves(linear("==", parts, -gap).substitute(values)):
                        yield linear("<=", parts, -gap)
                        yield linear("<=", [(term, -sign) for term, sign in parts], gap)
                        break
