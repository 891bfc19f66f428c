"""Input heaps for a function, drawn from its precondition."""

from __future__ import annotations

from random import Random

from invgen.heap.evaluate import satisfies
from invgen.heap.sample import Sizes, sample, small
from invgen.heap.snapshot import Snapshot, is_junk
from invgen.ir.points import ENTRY
from invgen.logic.formula import Case, Formula, Segment, has_contents
from invgen.logic.terms import NULL, Term
from invgen.prove.naming import Naming
from invgen.prove.state import bounds

SIZES = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7)
FEW_SIZES = (0, 1, 2, 3, 3, 5)
"""For each case of a precondition with many."""


def starts(naming: Naming, requires: Formula, seed: int, few: bool = False) -> list[Snapshot]:
    """Smallest first, so that a bug is shown with a small one."""
    entry, rng = naming.program.entry, Random(seed)
    site = naming.site(((entry, ENTRY),))
    pointers = {
        text: n.field.target
        for text, n in site.names.items()
        if n.field.scalar.pointer and n.kind == "register"
    }
    distinct, sizes = {}, FEW_SIZES if few or len(requires) > 4 else SIZES
    for case in requires:
        names = [*site.names, *naming.ghosts(entry, (case,))]
        variables = {
            text: layout
            for text, layout in site.arrays.items()
            if Term(text) in (p.base for p in case.contents)
        }
        counted = {sym for fact in case.facts if fact.op != "!=" for sym, _ in fact.terms}
        numbers = [
            n.field for text, n in site.names.items() if text in counted and not n.field.scalar.pointer
        ]
        limits = (fact for f in numbers for fact in bounds(Term(f.name), (f.scalar.low, f.scalar.high)))
        typed = case._replace(facts=(*case.facts, *limits))
        for index, size in enumerate(sizes):
            model = sample(
                typed, names, _sizes(rng, size, size not in sizes[:index]), rng, variables=variables
            )
            if model and (not has_contents((case,)) or satisfies(model.snapshot, (case,))):
                start = _aliased(model.snapshot, pointers, case, rng) if index % 2 else model.snapshot
                distinct[repr(start)] = start
    return sorted(distinct.values(), key=lambda snapshot: len(snapshot.blocks))


def _sizes(rng: Random, size: int, exact: bool) -> Sizes:
    """Up to `size` cells in each structure. Small sizes are each met exactly once, as bugs lie there."""
    any_size = small(rng, size)

    def choose(segment: Segment, depth: int) -> int:
        return size if exact and size <= 3 and not depth else any_size(segment, depth)

    return choose


def _aliased(start: Snapshot, pointers: dict[str, str | None], case: Case, rng: Random) -> Snapshot:
    """A parameter that the case leaves open becomes a pointer that the heap holds too, so that a search succeeds."""
    values, bound = dict(start.values), set(case.free())
    for text, target in pointers.items():
        if text not in bound:
            options = [Term(sym) for sym, block in start.blocks.items() if block.layout.name == target]
            options += [
                value
                for block in start.blocks.values()
                for leaf in block.layout.pointers
                if leaf.target == target and is_junk(value := block.fields[leaf.offset])
            ]
            values[text] = rng.choice([*options, NULL]) if options else values[text]
    return start._replace(values=values)
