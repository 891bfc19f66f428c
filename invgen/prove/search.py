"""Answers what the kernel's rules ask by searching, and writes down the steps that it finds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from invgen.errors import Deadline
from invgen.kernel import lemmas, prover
from invgen.kernel.certificate import Decline, Induction, Lemma, Reach, Split, Step, Steps
from invgen.kernel.entailment.goals import Goal
from invgen.kernel.execution import leaks
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic.keys import Key
from invgen.kernel.symbolic.state import State, Undecided
from invgen.logic.formula import Case, Formula, Instance, Segment
from invgen.logic.terms import Fact, equal
from invgen.prove import entail
from invgen.prove.contradiction import refutation
from invgen.prove.matching import Matcher, written

MAX_LEAK_CASES = 200
MAX_WAITING = 4
"""How many lemmas may wait for one another."""
NO_DEADLINE = Deadline()


class Search:
    """A `Prover`. If all that it was asked has been shown, its `steps` show it again."""

    def __init__(self, deadline: Deadline = NO_DEADLINE) -> None:
        self.deadline = deadline
        self.steps: list[Step] = []
        self.lemmas: dict[Lemma, Search] = {}

    def entail(
        self, state: State, formula: Formula, framing: bool = False
    ) -> Iterator[Matched | entail.Missed]:
        return entail.leaves(self, state, formula, framing)

    def find(self, state: State, case: Case) -> Goal | None:
        matcher = Matcher(state, self, framing=True)
        goal = matcher.match(case, case, journal=self.steps)
        if goal is None and matcher.question:
            self.steps.append(Split(matcher.question[1]))
            raise Undecided(matcher.question[1])
        self.steps.append(written(case, goal) if goal else Decline())
        return goal

    def leaking(self, state: State, roots: Sequence[Key]) -> State | None:
        pending, steps = [state], list[Step]()
        for _ in range(MAX_LEAK_CASES):
            if not pending:
                break
            doubtful = leaks.unreached(self, part := pending.pop(), roots)
            if doubtful is None:
                steps.append(Reach())
            elif question := next(_emptiness(part, doubtful), None):
                steps.append(Split(question))
                pending += reversed(part.split(question))
            elif (more := refutation(part)) is not None:
                steps += more
            else:
                pending.append(part)
                break
        self.steps += [Decline()] if pending else steps
        return pending[-1] if pending else None

    def refutes(self, state: State) -> bool:
        steps = refutation(state)
        self.steps += [Decline()] if steps is None else steps
        return steps is not None

    def has(self, lemma: Lemma) -> bool:
        if isinstance(lemma, Induction) and len(lemma.hypotheses) >= MAX_WAITING:
            return False
        if proof := proof_of(lemma):
            self.lemmas[lemma] = proof
        return proof is not None


@lru_cache(maxsize=20_000)
def proof_of(lemma: Lemma) -> Search | None:
    search = Search()
    return search if lemmas.holds(search, lemma) else None


def lemmas_of(searches: Iterable[Search]) -> dict[Lemma, Steps]:
    """Those that they may use, at any depth."""
    found, pending = dict[Lemma, Steps](), list(searches)
    for search in pending:
        for lemma, proof in search.lemmas.items():
            if lemma not in found:
                found[lemma] = tuple(proof.steps)
                pending.append(proof)
    return found


def is_valid(state: State, formula: Formula, deadline: Deadline = NO_DEADLINE) -> bool:
    return prover.is_valid(Search(deadline), state, formula)


def _emptiness(state: State, parts: Iterable[Segment | Instance]) -> Iterator[Fact]:
    for part in parts:
        if isinstance(part, Segment):
            yield equal(part.start, part.end)
        elif state.allows(fact := leaks.emptiness(part)) and not state.proves(fact):
            yield fact
