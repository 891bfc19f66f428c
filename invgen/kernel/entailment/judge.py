"""The heap that a goal is subtracted from, and the questions that the rules put to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from invgen.kernel.certificate import Definition
from invgen.kernel.entailment import inclusion
from invgen.kernel.entailment.goals import Along, Goal, Resource
from invgen.kernel.prover import Prover
from invgen.kernel.symbolic.defining import define
from invgen.kernel.symbolic.pieces import Slice
from invgen.kernel.symbolic.state import State
from invgen.layout import Layout
from invgen.logic.formula import Case, Cell, Items, Segment, counter
from invgen.logic.reading import as_read, is_read
from invgen.logic.terms import NULL, Fact, Term, equal


class Judge:
    """With `framing`, part of the heap may be left over. With `lending`, what is lent or read may be any memory.

    Here every witness is given beforehand. The search has a subclass that chooses them as it goes.
    """

    def __init__(self, state: State, prover: Prover, framing: bool, lending: bool = False) -> None:
        self.state, self.prover, self.framing, self.lending = state, prover, framing, lending
        self.proves: Callable[[Fact], bool] = state.proves
        self.witnesses: dict[str, Term] = {}
        self.defined: dict[Definition, Term] = {}
        """The heap does not change during a match, so a value keeps its symbol."""
        self.referred: frozenset[Layout] = frozenset()
        """The types of the case's `ref`s."""
        self.watched = state.referred
        """Those and the heap's. A cell of such a type is matched only as that type."""

    def instance(self, case: Case, values: Mapping[str, Term]) -> Case:
        return case.instantiate(values, self.fresh(None))

    def start(self, instance: Case) -> Goal:
        if instance.instances or instance.refs:
            self.referred = instance.referred
            self.watched |= self.referred
        parts = sorted(instance.contents, key=lambda part: not isinstance(part, Items))  # Choices come last.
        atoms, contents = (*instance.atoms, *instance.instances), tuple(map(Along, parts))
        return Goal(atoms, instance.facts, self.witnesses, frozenset(), contents, refs=instance.refs)

    def fresh(self, goal: Goal | None) -> Callable[[], str]:
        """Symbols for the witnesses of the goal's next rule. One that the match leaves out is NULL."""
        symbols = counter(self.prefix(goal))

        def witness() -> str:
            self.witnesses.setdefault(sym := symbols(), NULL)
            return sym

        return witness

    @staticmethod
    def prefix(goal: Goal | None) -> str:
        return "!" if goal is None else f"!{len(goal.derivation)}."

    def holds(self, goal: Goal, fact: Fact) -> bool:
        return self.proves(fact)

    def unify(self, goal: Goal | None, a: Term, b: Term) -> Goal | None:
        if goal is None:
            return None
        a, b = a.substitute(goal.values), b.substitute(goal.values)
        return goal if a == b or self.holds(goal, equal(a, b)) else None

    def with_size(self, goal: Goal, cell: Cell, sym: str, offset: Term) -> Goal | None:
        """The goal with witnesses for the size of a cell that lies at this offset of a block."""
        return goal

    def note_crossing(self, goal: Goal, end: Term, chain: list[Segment]) -> None:
        """A rule has failed, since the first of these segments may run through `end`."""

    def value(self, step: Definition) -> Term:
        if step not in self.defined:
            self.defined[step] = define(self.state, step)
        return self.defined[step]

    def admits(self, wanted: Segment | Items, piece: Segment | Slice) -> bool:
        """A call may read what the caller owns. `includes` goes by sizes, so it may change a cell's type."""
        if piece.shape is not wanted.shape and not self.watched.isdisjoint(piece.shape.layouts):
            return False
        if self.lending and is_read(wanted.shape) and (piece.shape.links or piece.shape.owns):
            piece = piece._replace(shape=as_read(piece.shape))
        return inclusion.includes(self.prover, self.state, piece, wanted)

    def taking(self, goal: Goal, resource: Resource, wanted: Segment | Items) -> Goal:
        read = [resource] * (self.lending and is_read(wanted.shape))
        return replace(goal, used=goal.used | {resource}, read=goal.read.union(read))
