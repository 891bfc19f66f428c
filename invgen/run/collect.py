"""Keeps a small, varied sample of the heaps that runs pass through."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable

from invgen import ir
from invgen.heap.snapshot import Snapshot
from invgen.ir import facts
from invgen.ir.points import Point, Site, site
from invgen.logic.terms import Term
from invgen.run import snapshots
from invgen.run.machine import Machine

_SMALL = range(-1, 4)
"""Integers outside this range do not tell two snapshots apart."""
_EVERY_VISIT = 12
"""Beyond this many visits of a point in one run, or blocks, only visits with a square number count."""
_FEW = 10
"""Once the budget is spent, only points with fewer snapshots than this get more."""


class Collector:
    def __init__(
        self, program: ir.Program, max_snapshots: int, max_blocks: int, budget: int, arrays: bool = False
    ) -> None:
        self._budget, self._arrays = budget, arrays
        self._taken = facts.address_taken(program).intersection(program.functions)
        self._program, self._max_snapshots, self._max_blocks = program, max_snapshots, max_blocks
        self._sites: dict[Point, Site] = {}
        self._seen: dict[Point, dict[Hashable, Snapshot]] = defaultdict(dict)
        self._current: Counter[Point] = Counter()
        self.work = 0
        """The cost so far, in about the time of one interpreter step."""
        self.news = 0
        """How many snapshots were new at a point that had too few."""

    def observe(self, machine: Machine, point: Point) -> None:
        count = self._current[point] = self._current[point] + 1
        blocks = len(machine.memory.heap)
        if blocks > self._max_blocks or (max(count, blocks) > _EVERY_VISIT and count**0.5 % 1):
            return
        if self.work > self._budget and len(self._seen[point]) >= _FEW:
            return
        if point not in self._sites:
            # No value can be the address of any other function, and a site pays for each that it names.
            named = self._taken.union(name for name, _ in point)
            self._sites[point] = site(self._program, point, (*sorted(named), *self._program.externs))
        snapshot = snapshots.take(machine, self._sites[point], self._arrays)
        key = _outline(snapshot)
        self.work += 20 + 4 * len(key)
        seen = self._seen[point]
        if key not in seen:
            seen[key] = snapshot
            self.news += len(seen) <= self._max_snapshots

    def end_run(self) -> None:
        self._current.clear()

    def sample(self) -> dict[Point, list[Snapshot]]:
        return {point: self._varied(list(seen.values())) for point, seen in self._seen.items()}

    def _varied(self, found: list[Snapshot]) -> list[Snapshot]:
        """Takes turns among the ways that variables alias and the sizes of the heap, small ones first."""
        groups = defaultdict(list)
        for snapshot in sorted(found, key=_size):
            first: dict[Term, int] = {}
            aliasing = tuple(
                (value.sym[0], first.setdefault(value, len(first))) if value.sym else value.off == 0
                for value in snapshot.values.values()
            )
            groups[aliasing].append(snapshot)
        queues = []
        for group in groups.values():
            by_size = [list(same) for _, same in itertools.groupby(group, _size)]
            queues.append(_in_turns(by_size))
        return sorted(_in_turns(queues)[: self._max_snapshots], key=_size)


def _in_turns(queues: list[list[Snapshot]]) -> list[Snapshot]:
    return [item for row in itertools.zip_longest(*queues) for item in row if item is not None]


def _size(snapshot: Snapshot) -> int:
    return len(snapshot.blocks)


def _outline(snapshot: Snapshot) -> tuple[Hashable, ...]:
    terms = list(snapshot.values.values())
    for block in snapshot.blocks.values():
        terms += block.fields.values()
    values = [term if term.sym or term.off in _SMALL else None for term in terms]
    shown = (
        block
        for block in (*snapshot.blocks.values(), *snapshot.statics.values())
        if block.cells or block.zeros
    )
    arrays = [part for block in shown for part in (*block.cells, *block.zeros)]
    return *values, *[block.layout.name for block in snapshot.blocks.values()], *arrays
