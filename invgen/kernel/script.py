"""Answers what the rules ask from a list of steps, each of which it checks. It never tries a second way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from invgen.kernel import lemmas
from invgen.kernel.certificate import (
    Clash,
    Decline,
    Definition,
    Lemma,
    Match,
    Reach,
    Rejected,
    Split,
    Step,
    Steps,
    require,
)
from invgen.kernel.entailment import rules
from invgen.kernel.entailment.goals import Goal
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.execution import leaks
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic import defining, solver
from invgen.kernel.symbolic.keys import Key
from invgen.kernel.symbolic.offsets import remainder
from invgen.kernel.symbolic.pieces import Cut, Open
from invgen.kernel.symbolic.state import Question, State, Undecided
from invgen.logic.formula import Case, Formula, Ref
from invgen.logic.terms import Fact, Term, at_most

Defined = dict[Definition, Term]


class Lemmas:
    """Each is checked when it is first used. Its proof is then given up, so that it cannot rest on itself."""

    def __init__(self, proofs: Mapping[Lemma, Steps]) -> None:
        self._proofs, self._proved = dict(proofs), set[Lemma]()

    def has(self, lemma: Lemma) -> bool:
        if (steps := self._proofs.pop(lemma, None)) is not None:
            script = Script(steps, self)
            require(lemmas.holds(script, lemma), "a lemma is not proved")
            script.finish()
            self._proved.add(lemma)
        return lemma in self._proved


class Script:
    """The `Prover` of a replay."""

    def __init__(self, steps: Steps, known: Lemmas) -> None:
        self._steps, self._known = iter(steps), known

    def next(self, state: State) -> tuple[Step, Defined]:
        """The next step that is no definition. Those before it are made in the state."""
        defined: Defined = {}
        solver.spend(1)
        for step in self._steps:
            if not isinstance(step, Definition):
                return step, defined
            defining.admit(state, step)
            defined[step] = defining.define(state, step)
        raise Rejected("the steps end too soon")

    def finish(self) -> None:
        require(next(self._steps, None) is None, "some steps are left over")

    def entail(self, state: State, formula: Formula, framing: bool = False) -> Iterator[Matched]:
        for part, step, defined in self._cases(state):
            if not isinstance(step, Match) or step.case not in formula:
                raise Rejected("a case of a state matches none of the formula")
            judge = Judge(part, self, framing, framing)
            case = formula[formula.index(step.case)]  # Equal cases may differ in what their layouts hold.
            instance, judge.defined = judge.instance(case, part.names), defined
            yield Matched(part, case, instance, rules.check(judge, instance, step))

    def find(self, state: State, case: Case) -> Goal | None:
        step, defined = self.next(state)
        if isinstance(step, Split):
            raise Undecided(_fair(state, step.question))
        return None if isinstance(step, Decline) else self.subtract(state, case, step, defined)

    def subtract(self, state: State, case: Case, step: Step, defined: Defined) -> Goal:
        """A case over the state's own symbols is a part of its heap."""
        if not isinstance(step, Match) or step.case != case:
            raise Rejected("a match is missing")
        judge = Judge(state, self, framing=True)
        judge.defined = defined
        return rules.check(judge, case, step)

    def leaking(self, state: State, roots: Sequence[Key]) -> State | None:
        for part, step, _ in self._cases(state):
            if isinstance(step, Decline):
                return state
            require(
                isinstance(step, Reach) and leaks.unreached(self, part, roots) is None, "a block may be lost"
            )
        return None

    def refutes(self, state: State) -> bool:
        return not any(self._cases(state))

    def has(self, lemma: Lemma) -> bool:
        return self._known.has(lemma)

    def _cases(self, state: State) -> Iterator[tuple[State, Step, Defined]]:
        """Parts that together cover the state, each with the step that is to settle it."""
        pending = [state.copy()]
        while pending:
            step, defined = self.next(part := pending.pop())
            if isinstance(step, Split):
                pending += reversed(part.split(_fair(part, step.question)))
            elif isinstance(step, Clash):
                require(part.has_clash(), "there is no contradiction")
            else:
                yield part, step, defined


def _fair(state: State, question: Question) -> Question:
    """Its cases cover the state. `split` itself fails for a predicate or a slice that the state lacks."""
    if isinstance(question, Ref):
        require(state.finding(question.target) == question, "the target of a `ref` cannot be searched for")
    elif isinstance(question, Fact):
        defining.require_fact(state, question)
    elif isinstance(question, Open | Cut):
        _, piece, at = question
        defining.require_known(state, [at])
        stop = at.plus(piece.stride) if isinstance(question, Open) else at
        is_edge = remainder(state, [(at, 1), (piece.start, -1)], piece.stride) == 0
        is_inside = state.proves(at_most(piece.start, at)) and state.proves(at_most(stop, piece.stop))
        require(is_edge and is_inside, "a slice is divided where it has no item")
    return question
