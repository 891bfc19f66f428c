"""What the rules ask of whoever makes the choices: the search, or a certificate that is being replayed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from invgen.kernel.certificate import Lemma
from invgen.kernel.entailment.goals import Goal
from invgen.kernel.symbolic.keys import Key
from invgen.kernel.symbolic.state import State
from invgen.logic.formula import Case, Formula


class Matched(NamedTuple):
    state: State
    case: Case
    instance: Case
    """The case over the state's symbols, with a `!` symbol for each witness in `goal.values`."""
    goal: Goal


class Unmatched(Struct, frozen=True, eq=False):
    """A part of a state's cases that no case of a formula was shown to cover."""

    state: State


class Prover(Protocol):
    def entail(self, state: State, formula: Formula, framing: bool = False) -> Iterator[Matched | Unmatched]:
        """Leaves that together cover `state`. The formula's free symbols are keys of `state.env`.

        With `framing`, as at a call, part of the heap may be left over, and what is lent stays the caller's.
        """

    def find(self, state: State, case: Case) -> Goal | None:
        """A case over the state's own symbols, as a part of its heap. It may raise `Undecided`."""

    def leaking(self, state: State, roots: Sequence[Key]) -> State | None:
        """A case of the state in which a block may be lost. These keys and all variables' blocks are roots."""

    def refutes(self, state: State) -> bool:
        """Whether no heap is in this state."""

    def has(self, lemma: Lemma) -> bool:
        """Whether the lemma is proved."""


def is_valid(prover: Prover, state: State, formula: Formula) -> bool:
    return all(isinstance(leaf, Matched) for leaf in prover.entail(state, formula))
