"""Input heaps for a function, drawn from its precondition."""

from __future__ import annotations

from random import Random

from invgen.c.points import ENTRY
from invgen.heap.sample import sample, small
from invgen.heap.snapshot import Snapshot
from invgen.logic.formula import Formula
from invgen.prove.naming import Naming

SIZES = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7)


def starts(naming: Naming, requires: Formula, seed: int) -> list[Snapshot]:
    """Smallest first, so that a bug is shown with a small one."""
    entry, rng = naming.program.entry, Random(seed)
    names = [*naming.site(((entry, ENTRY),)).names, *naming.ghosts(entry, requires)]
    models = (sample(case, names, small(rng, size), rng) for size in SIZES for case in requires)
    distinct = {repr(model.snapshot): model.snapshot for model in models if model}
    return sorted(distinct.values(), key=lambda snapshot: len(snapshot.blocks))
