"""Decides an entailment between two formulas: a proof, a heap that was checked against both, or neither."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from invgen.errors import Deadline
from invgen.heap.evaluate import judge
from invgen.heap.snapshot import Snapshot
from invgen.inference.concretise import Concretiser
from invgen.kernel import replay
from invgen.kernel.certificate import Rejected
from invgen.kernel.symbolic import solver
from invgen.kernel.symbolic.state import Unfold
from invgen.logic.formula import Formula
from invgen.logic.terms import differ, equal
from invgen.prove.entail import Missed
from invgen.prove.search import Search, lemmas_of

MAX_MISSES = 40


@dataclass(frozen=True)
class Valid:
    pass


@dataclass(frozen=True)
class Invalid:
    heap: Snapshot
    """It satisfies the left formula and not the right."""


@dataclass(frozen=True)
class Undecided:
    pass


def decide(left: Formula, right: Formula, deadline: Deadline) -> Valid | Invalid | Undecided:
    with solver.until(deadline):
        return _decide(left, right, deadline)


def _decide(left: Formula, right: Formula, deadline: Deadline) -> Valid | Invalid | Undecided:
    rng, misses, search = Random(0), 0, Search(deadline)
    for case in left:
        for leaf in search.entail(state, right) if (state := replay.premise(case, left + right)) else ():
            if isinstance(leaf, Missed):
                for heap in counterexamples(leaf, rng):
                    if judge(heap, left) and judge(heap, right) is False:
                        return Invalid(heap)
                if (misses := misses + 1) == MAX_MISSES:
                    return Undecided()
    if misses:
        return Undecided()
    try:
        replay.check_entailment(left, right, tuple(search.steps), lemmas_of([search]), deadline)
    except Rejected:
        return Undecided()
    return Valid()


def counterexamples(missed: Missed, rng: Random) -> Iterator[Snapshot]:
    """Heaps of the state, then heaps in which a segment runs through a pointer that it was to avoid."""
    yield from Concretiser(missed.state).heaps(rng)
    for segment, pointer in dict.fromkeys(missed.inside):
        for state in missed.state.split(Unfold(segment)):
            rest = next(
                (s for s in state.segments if s not in missed.state.segments and s.end == segment.end), None
            )
            if rest and state.assume(equal(rest.start, pointer), differ(pointer, rest.end)):
                yield from Concretiser(state).heaps(rng)
