"""Searches for rules that subtract one case of a formula from a symbolic heap, with no case analysis.

Each rule turns a goal into one that would suffice. Where a rule would apply if more were known about the heap,
the question is noted for `entail` to split on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from invgen.kernel.certificate import AtomRule, Definition, Match, Read, Step, TakeCell
from invgen.kernel.entailment import rules
from invgen.kernel.entailment.goals import Goal, Held, Partial, Resource, Wanted
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.prover import Prover
from invgen.kernel.symbolic.pieces import Open
from invgen.kernel.symbolic.state import Kind, Question, State, Undecided
from invgen.layout import LITERAL
from invgen.logic.formula import Case, Cell, Instance, Segment, counter
from invgen.logic.terms import NULL, Fact, Term, equal
from invgen.prove import instances, ranges, segments, witnesses
from invgen.prove.witnesses import bound

MAX_GOALS = 6000


def written(case: Case, goal: Goal) -> Match:
    return Match(case, tuple(goal.values.items()), tuple(applied.rule for applied in goal.derivation))


class Matcher(Judge):
    """One attempt."""

    def __init__(self, state: State, prover: Prover, framing: bool, lending: bool = False) -> None:
        super().__init__(state, prover, framing, lending)
        self.is_defined = False
        self.extremes: tuple[int, ...] = ()
        """Witnesses to try first."""
        self.goals = 0
        self.proves = cache(state.proves)
        """Each choice of witnesses asks for much the same facts."""
        self.question: tuple[float, Question] | None = None
        """The split that the most advanced goal asked for."""
        self.stated: list[tuple[Fact, Fact]] = []
        """The case's facts, each as instantiated and as written."""
        self.numeric: list[Fact] = []
        """Those about numbers. They are left to the end."""
        self.unproved: list[Fact] = []
        """Integer facts of the case that were all that stood in the way, under the best witnesses."""
        self.nearest: Goal | None = None
        """The goal with those witnesses."""
        self.refuted: list[Fact] = []
        """The same over the heap's symbols, and those that no case states."""
        self.misfits: list[tuple[Open, tuple[Fact, ...]]] = []
        """The first item of each slice that a range does not admit, with the facts under which there is one."""
        self.inside: list[tuple[Segment, Term]] = []
        """Segments that could not be joined because they may run through the end."""

    def match(
        self,
        case: Case,
        instance: Case,
        barred: frozenset[Resource] = frozenset(),
        journal: list[Step] | None = None,
    ) -> Goal | None:
        """The finished goal, if the heap satisfies `instance`: the case over the heap's symbols.

        With `framing`, what is `barred` counts as used from the start. Each value that gets a symbol in the state
        is noted in the `journal`, whether or not there is a match.
        """
        self.is_defined = bool(case.instances or case.refs)
        lengths = {atom.length.sym for atom in case.atoms if isinstance(atom, Segment) and atom.length}
        self.stated, others = list(zip(instance.facts, case.facts, strict=True)), list[Fact]()
        for fact, (op, terms, _) in self.stated:
            (self.numeric if op in ("<=", "even") or not lengths.isdisjoint(dict(terms)) else others).append(
                fact
            )
        self.state.journal = journal
        try:
            return self._first(replace(self.start(instance), facts=tuple(others), used=barred))
        finally:
            self.state.journal = None

    def _first(self, start: Goal) -> Goal | None:
        pending = [iter([start])]
        while pending and self.goals < MAX_GOALS + 16 * len(self.state.blocks):
            self.goals += 1
            if (goal := next(pending[-1], None)) is None:
                pending.pop()
            elif (goal := witnesses.simple_facts(self, goal)) is not None:
                if goal.atoms or goal.contents:
                    pending.append(self._steps(goal))
                elif self._nothing_left(goal) and (finished := self._other_facts(goal)):
                    return finished
        return None

    # What the rules ask

    def fresh(self, goal: Goal | None) -> Callable[[], str]:
        return counter(self.prefix(goal))

    def holds(self, goal: Goal, fact: Fact) -> bool:
        state = self.state
        if not fact.terms:
            return fact.holds_at(fact.const)
        # Equal pointers are the same term. The rare exception comes to light when the question is split on.
        plain = fact.op == "==" and fact.sides() and not any(sym in state.ranges for sym, _ in fact.terms)
        if fact in state.facts or (not plain and self.proves(fact)):
            return True
        if (
            self.question is None or len(goal.used) - len(goal.contents) / 64 > self.question[0]
        ) and not self.proves(fact.negated()):
            self.ask(goal, fact)
        return False

    def unify(self, goal: Goal | None, a: Term, b: Term) -> Goal | None:
        if goal is None:
            return None
        left, right = goal.value(a), goal.value(b)
        if left is not None and right is not None:
            return goal if left == right or self.holds(goal, equal(left, right)) else None
        if left is not None or right is not None:
            return bound(goal, b, left) if left is not None else bound(goal, a, right or NULL)
        return goal.needing(equal(a, b))

    def with_size(self, goal: Goal, cell: Cell, sym: str, offset: Term) -> Goal | None:
        return witnesses.with_size(self, goal, cell, sym, offset)

    def value(self, step: Definition) -> Term:
        state, sym = self.state, step.block if isinstance(step, Read) else ""
        count, block = state.count, state.blocks.get(sym)
        found = super().value(step)
        if count != state.count or block is not state.blocks.get(sym):
            state.note(step)
        return found

    def note_crossing(self, goal: Goal, end: Term, chain: list[Segment]) -> None:
        self.inside.append((chain[0], end))
        for segment in chain:
            segments.maybe_empty(self, goal, segment)

    # The order in which they are tried

    def ask(self, goal: Goal, question: Question, keenness: float = 0) -> None:
        rank = len(goal.used) + keenness - len(goal.contents) / 64
        if self.question is None or rank > self.question[0]:
            self.question = (rank, question)

    def attempt(self, rest: Goal, atom: Cell | Partial | Instance, rule: AtomRule) -> Goal | None:
        try:
            return rules.to_atom(self, rest, atom, rule)
        except Undecided as undecided:
            self.ask(rest, undecided.question, 0.5)
            return None

    def _steps(self, goal: Goal) -> Iterator[Goal]:
        starts = [atom.at if isinstance(atom, Partial) else atom.terms()[0] for atom in goal.atoms]
        ready = [index for index, start in enumerate(starts) if goal.value(start) is not None]
        if not ready:
            return self._unplaced(goal, starts)
        index = next((i for i in ready if goal.value(_end(goal.atoms[i]))), ready[0])
        rest, atom = goal.without_atom(index)
        if isinstance(atom, Cell):
            return self._cell(rest, atom, index)
        if isinstance(atom, Instance):
            return instances.steps(self, rest, atom, index)
        return segments.steps(self, rest, atom, index)

    def _cell(self, rest: Goal, cell: Cell, index: int) -> Iterator[Goal]:
        state, address = self.state, cell.address.substitute(rest.values)
        if address.sym not in state.blocks and (
            question := state.covering(address) or state.exposing(address)
        ):
            self.ask(rest, question, 0.5)
        elif done := self.attempt(rest, cell, TakeCell(index)):
            yield done

    def _unplaced(self, goal: Goal, starts: list[Term]) -> Iterator[Goal]:
        """No atom starts at a known address. Contents come next, since an item may tell where one does."""
        if goal.contents:
            goal = witnesses.solved(self, goal)
        if goal.contents and any(goal.value(start) is not None for start in starts):
            yield goal
            return
        for index, along in enumerate(goal.contents):
            if goal.value(along.part.base) is not None:
                yield from ranges.steps(self, goal, index)
                return
        if goal.atoms:
            yield from self._choose_start(goal, starts)

    def _choose_start(self, goal: Goal, starts: list[Term]) -> Iterator[Goal]:
        """Try each piece of the heap as the start of the first atom."""
        reached = {
            term.sym for atom in goal.atoms if not isinstance(atom, Partial) for term in atom.terms()[1:2]
        }
        index = next((i for i, start in enumerate(starts) if start.sym not in reached), 0)
        atom = goal.atoms[index]
        assert not isinstance(atom, Partial)
        entry = atom.shape.entry if isinstance(atom, Segment) else 0
        if isinstance(atom, Instance) and atom.definition.roots:
            entry = -atom.definition.roots[0].address.off
        options = [
            s.start.plus(entry - s.shape.entry)
            for i, s in enumerate(self.state.segments)
            if i not in goal.used
        ]
        is_literal = isinstance(atom, Cell) and atom.layout == LITERAL
        for sym, block in self.state.blocks.items():
            if (
                block.kind in ((Kind.CONSTANT,) if is_literal else (Kind.HEAP, Kind.LENT))
                and sym not in goal.used
            ):
                options.append(Term(sym, block.start + entry))
        options += [part.root for i, part in enumerate(self.state.instances) if Held(i) not in goal.used]
        if not isinstance(atom, Cell):
            options.append(goal.value(_end(atom)) or NULL)
        return (bound(goal, starts[index], option) for option in dict.fromkeys(options))

    def _nothing_left(self, goal: Goal) -> bool:
        if not rules.takes_blocks(self, goal):
            return False
        part = next(rules.predicates_left(self, goal), None)
        if isinstance(part, Segment):
            segments.maybe_empty(self, goal, part)
        elif part:
            instances.maybe_empty(self, goal, part)
        return part is None

    def _other_facts(self, goal: Goal) -> Goal | None:
        """Solve equations for the last witnesses, then prove what remains."""
        goal, facts = witnesses.solved(self, goal), (*goal.facts, *self.numeric)
        if self.is_defined:
            goal = witnesses.at_bounds(self, goal, facts)
        for ref in goal.refs:
            goal = goal if goal.value(ref.target) else bound(goal, ref.target, NULL)
            if not instances.refers(self, goal, ref.substitute(goal.values)):
                return None
        failed = set()
        for fact in facts:
            for sym, _ in fact.terms:
                if goal.value(Term(sym)) is None:
                    goal = bound(goal, Term(sym), NULL)
            if not self.holds(goal, fact.substitute(goal.values)):
                failed.add(fact)
                self.refuted.append(fact.substitute(goal.values))
        stated = [origin for fact, origin in self.stated if fact in failed]
        if stated and (not self.unproved or len(stated) < len(self.unproved)):
            self.unproved, self.nearest = stated, goal
        return None if failed else goal


def _end(atom: Wanted) -> Term:
    """An atom whose end has a value leaves fewer choices."""
    if isinstance(atom, Instance):
        return atom.hole[0] if atom.hole else NULL
    return atom.end if isinstance(atom, Segment) else NULL
