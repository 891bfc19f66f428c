"""Input heaps for a function, drawn from its precondition."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from random import Random

from invgen.heap.evaluate import satisfies
from invgen.heap.sample import Sizes, sample, small
from invgen.heap.snapshot import Snapshot, is_junk
from invgen.ir.points import ENTRY
from invgen.kernel.execution.naming import Naming
from invgen.kernel.symbolic.state import bounds
from invgen.logic.formula import Case, Formula, Items, Segment, has_contents
from invgen.logic.terms import NULL, Term

SIZES = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7)
EXACT = (0, 1, 2, 3, 7)
"""Each is met exactly once: bugs lie at the small ones, and only a large one shows every way to branch."""
FEW = (0, 1, 3, 6, 7, 11)
"""The places of those for each case of a precondition with many."""


def starts(naming: Naming, requires: Formula, seed: int, few: bool = False) -> list[Snapshot]:
    """Smallest first, so that a bug is shown with a small one."""
    found = each_start(naming, requires, seed, few or len(requires) > 4)
    return sorted(found, key=lambda snapshot: len(snapshot.blocks))


def each_start(naming: Naming, requires: Formula, seed: int, few: bool) -> Iterator[Snapshot]:
    """Case by case, and about the smallest first. Each is drawn only when it is asked for."""
    seen = set[str]()
    for case in requires:
        known = _drawn_so_far(naming, case, seed)
        for index in FEW if few else range(len(SIZES)):
            if index not in known:
                known[index] = (start := _start(naming, case, seed, index)), repr(start)
            start, text = known[index]
            if start and text not in seen:
                seen.add(text)
                yield start


@lru_cache(maxsize=64)
def _drawn_so_far(naming: Naming, case: Case, seed: int) -> dict[int, tuple[Snapshot | None, str]]:
    """By their place in `SIZES`, each with its text."""
    return {}


def _start(naming: Naming, case: Case, seed: int, index: int) -> Snapshot | None:
    site, size = naming.site(((naming.program.entry, ENTRY),)), SIZES[index]
    rng = Random(seed * len(SIZES) + index)
    start = drawn(naming, case, _sizes(rng, size, size in EXACT and size not in SIZES[:index]), rng)
    pointers = {
        text: n.field.target
        for text, n in site.names.items()
        if n.field.scalar.pointer and n.kind == "register"
    }
    return _aliased(start, pointers, case, rng) if start and index % 2 else start


def drawn(naming: Naming, case: Case, sizes: Sizes, rng: Random) -> Snapshot | None:
    """One input that meets the case, whatever numbers a run puts for its junk."""
    entry = naming.program.entry
    site, bases = naming.site(((entry, ENTRY),)), {part.base.sym for part in case.contents}
    variables = {text: layout for text, layout in site.arrays.items() if text in bases}
    counted = {sym for fact in case.facts for sym, _ in fact.terms}
    counted.update(
        arg.sym for p in (*case.atoms, *case.contents) if isinstance(p, Segment | Items) for arg in p.args
    )
    counted.update(term.sym for instance in case.instances for term in instance.terms())
    numbers = (n.field for text, n in site.names.items() if text in counted and not n.field.scalar.pointer)
    limits = (fact for f in numbers for fact in bounds(Term(f.name), (f.scalar.low, f.scalar.high)))
    typed, names = case._replace(facts=(*case.facts, *limits)), [*site.names, *naming.ghosts(entry, (case,))]
    model = sample(typed, names, sizes, rng, variables=variables)
    if model is None or not model.is_faithful:
        return None
    start, shown = model.snapshot, {site.names[text].key: model.snapshot.statics[text] for text in variables}
    for text, name in site.names.items():
        if name.kind == "memory" and (block := shown.get(name.key)):  # The name and the item are one place.
            at, size = name.field.offset, name.field.scalar.size
            if at in block.cells or block.is_zero(at, size):
                start.values[text] = block.cells.get(at, NULL)
            block.fields[at] = start.values[text]
    return start if not (has_contents((case,)) or case.instances) or satisfies(start, (case,)) else None


def _sizes(rng: Random, size: int, exact: bool) -> Sizes:
    """Up to `size` cells in each structure."""
    any_size = small(rng, size)

    def choose(segment: Segment, depth: int) -> int:
        return size if exact and not depth else any_size(segment, depth)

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
