"""A verifier follows each path on its own, so a proof whose paths are merged is searched for again."""

from __future__ import annotations

from collections.abc import Mapping

from invgen.errors import Deadline
from invgen.export import Inexpressible
from invgen.ir.points import Point
from invgen.kernel import replay
from invgen.kernel.certificate import Collect, Rejected
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.logic.formula import Formula
from invgen.prove.checker import Checker, Fixed, Found
from invgen.settings import Settings


def unmerged(
    naming: Naming, proof: Proved, invariants: Mapping[Point, Formula], settings: Settings
) -> Proved:
    """A proof with these invariants and the same contracts, in which no state is weakened at a join."""
    steps = (step for own in proof.certificate.proofs.values() for step in own)
    if invariants == proof.invariants and not any(isinstance(step, Collect) for step in steps):
        return proof
    deadline = Deadline.after(settings.timeout)
    checker = Checker(naming, settings, Fixed(invariants, proof.contracts), deadline)
    checker.executor.merging = False
    if not isinstance(found := checker.verify(), Found):
        raise Inexpressible("a proof that holds only where its paths are merged")
    try:
        return replay.check(naming, settings, found.certificate(), deadline)
    except Rejected as problem:
        raise Inexpressible(f"a proof that the kernel rejects ({problem})") from None
