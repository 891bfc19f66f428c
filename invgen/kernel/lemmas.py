"""What must be shown of each kind of lemma."""

from __future__ import annotations

from typing import assert_never

from invgen.kernel.certificate import Connection, Inclusion, Induction, Lemma
from invgen.kernel.entailment import inclusion, induction
from invgen.kernel.execution import leaks
from invgen.kernel.prover import Prover


def holds(prover: Prover, lemma: Lemma) -> bool:
    match lemma:
        case Inclusion():
            return inclusion.holds(prover, lemma)
        case Induction():
            return induction.holds(prover, lemma)
        case Connection(shape):
            return leaks.body_is_reachable(prover, shape)
        case _:
            assert_never(lemma)
