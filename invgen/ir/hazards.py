"""The accesses for which it matters how bytes or pointers were made, since a formula says only what they hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Set
from contextlib import suppress
from math import gcd, inf
from typing import NamedTuple
from weakref import WeakKeyDictionary

from invgen import ir
from invgen.errors import Deadline
from invgen.ir import aliasing, booleans
from invgen.ir.booleans import Doubt
from invgen.ir.pointers import Pointers, Site, TooMuch, extent
from invgen.ir.regions import Region

DEPTHS = (2, 12)
"""While there are hazards, contexts are told apart by more calls."""
BUDGET = 300_000
"""The work that each such attempt may take: about half a second."""


class Hazards(NamedTuple):
    punned: Mapping[Site, Set[int | None]]
    """It may read what was written as another type, in a block of one of these sizes, or with None, of any."""
    booleans: Mapping[Site, Doubt]
    misaligned: Set[Site]
    """The accesses through pointers that may be so, with or without a conversion that shows it."""
    registers: Mapping[Site, Set[str]]
    """The `_Bool`s that it uses, and that may not have been set."""


_known: WeakKeyDictionary[ir.Program, Hazards] = WeakKeyDictionary()


def of(program: ir.Program, deadline: Deadline) -> Hazards:
    if program not in _known:
        registers = defaultdict(set)
        for site, key in booleans.unset_registers(program):
            registers[site].add(key)

        def at(depth: int, budget: float) -> Hazards:
            pointers = Pointers(program, depth, budget, Deadline(deadline.at))
            return Hazards(
                _punned(pointers),
                booleans.doubted_loads(pointers),
                set(_misaligned(pointers)),
                dict(registers),
            )

        found = at(0, inf)
        with suppress(TooMuch):
            for depth in DEPTHS:
                found = at(depth, BUDGET) if found.punned or found.booleans or found.misaligned else found
        _known[program] = found
    return _known[program]


def _punned(pointers: Pointers) -> dict[Site, set[int | None]]:
    reads: dict[tuple[Region, int, str], set[Site]] = defaultdict(set)
    writes: dict[Hashable, dict[str, set[tuple[Region, int]]]] = defaultdict(lambda: defaultdict(set))
    for frame, pc, item in pointers.steps():
        if not isinstance(item, ir.Load | ir.Store | ir.Copy) or not item.alias:
            continue
        size = extent(item.size) if isinstance(item, ir.Copy) else item.type.size
        source, target = addresses(item)[0], addresses(item)[-1]
        for region in () if isinstance(item, ir.Store) else pointers.accessed(frame, source, size):
            reads[region, size, item.alias].add((frame.function.name, pc))
        for region in () if isinstance(item, ir.Load) else pointers.accessed(frame, target, size):
            writes[region.block][item.alias].add((region, size))
    found = defaultdict(set)
    for (region, size, alias), sites in reads.items():
        rivals = [
            w for way, own in writes[region.block].items() if not aliasing.meet(way, alias) for w in own
        ]
        pointers.spend(len(rivals))
        if any(region.overlaps(size, *rival) for rival in rivals):
            for site in sites:
                found[site].add(pointers.size(region.block))
    return dict(found)


def _misaligned(pointers: Pointers) -> Iterator[Site]:
    for frame, pc, item in pointers.steps():
        if isinstance(item, ir.Load | ir.Store | ir.Copy) and item.align > 1:
            for region in (region for at in addresses(item) for region in pointers.of(frame, at)):
                amounts = (
                    region.offset,
                    *(step for step, _, _ in region.subscripts),
                    pointers.alignment(region.block),
                )
                if gcd(*amounts) % item.align:
                    yield frame.function.name, pc


def addresses(access: ir.Load | ir.Store | ir.Copy) -> tuple[ir.Expr, ...]:
    """The source comes first."""
    return (access.source, access.target) if isinstance(access, ir.Copy) else (access.address,)
