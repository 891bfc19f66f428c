"""What the integers in cells have in common: their ranges, and their order from a cell to its children."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from math import inf
from typing import NamedTuple

from invgen.heap.snapshot import Block, Snapshot
from invgen.layout import Field, Layout
from invgen.learn.defining.ownership import Seen
from invgen.logic.terms import Fact, Term, at_most, constant, differ, equal

Interval = tuple[float, float]
SUPPORT = 8
"""How many cells it takes to believe that something never happens."""
MAX_TAGS, FEW_TAGS = 12, 3
MAX_STEP = 2
"""A count that differs from its child's by no more than this is said to."""


class Strength(IntEnum):
    """How much of what the runs showed a definition says."""

    WEAK = 0
    RELAXED = 1
    """Orders are not strict, and ranges are open where no other cells lie beyond."""
    STRONG = 2


class Usage(NamedTuple):
    """What a program does with an integer, and with those that flow into it or are compared with it."""

    tested: tuple[int, ...] = ()
    """The constants that it is compared with, in order."""
    counts: bool = False
    group: int = 0
    """The same for fields that are compared with each other."""


Usages = Mapping[tuple[int, int], Usage]
"""By the offset and size of each field that safety may rest on."""


class Scale(NamedTuple):
    """Sorts the values of a field into the classes that the program can tell apart."""

    field: Field
    usage: Usage
    is_enum: bool

    def of(self, block: Block) -> int:
        return block.fields[self.field.offset].off

    def interval(self, value: int) -> Interval:
        tested = self.usage.tested
        if self.is_enum or value in tested:
            return value, value
        below, above = [n + 1 for n in tested if n < value], [n - 1 for n in tested if n > value]
        return max(below, default=-inf), min(above, default=inf)

    def facts(
        self, term: Term, values: Iterable[int], others: Iterable[int], strength: Strength
    ) -> list[Fact]:
        """The term is in the classes of these values. It may go further on a side where no `others` lie."""
        classes, rest = sorted(set(map(self.interval, values))), set(others)
        (low, first), (last, high) = classes[0], classes[-1]
        if low == high:
            return [equal(term, constant(int(low)))]
        if not self.is_enum:
            if all(n > low for n in rest):
                low = low - (low < first) if strength is Strength.STRONG else -inf
            if all(n < high for n in rest):
                high = high + (last < high) if strength is Strength.STRONG else inf
        found = [at_most(constant(int(low)), term)] if low > -inf else []
        found += [at_most(term, constant(int(high)))] if high < inf else []
        gaps = (
            n
            for n in sorted(rest)
            if low <= n <= high and self.interval(n) == (n, n) and (n, n) not in classes
        )
        return found + [differ(term, constant(n)) for n in gaps]


def scales(layout: Layout, blocks: Sequence[Block], usages: Usages) -> Iterator[Scale]:
    """For the fields that matter and are set in all these cells."""
    for field in layout.fields:
        usage = None if field.scalar.pointer else usages.get((field.offset, field.scalar.size))
        values = {block.fields[field.offset] for block in blocks}
        if usage and not any(value.sym for value in values):
            near = {0, 1, *(n + step for n in usage.tested for step in (-1, 0, 1))}
            is_enum = (
                (bool(usage.tested) or len(values) == 2)
                and len(values) <= MAX_TAGS
                and all(v.off in near for v in values)
            )
            yield Scale(field, usage, is_enum and (not usage.counts or len(values) <= FEW_TAGS))


class Landmark(NamedTuple):
    """A cell with this tag marks an end or a head. It is left out of every predicate."""

    layout: Layout
    field: Field
    tag: int


def landmarks(heaps: Sequence[Snapshot], usages: Usages) -> Iterator[Landmark]:
    """The tags that one cell has in most heaps, and two in none."""
    for layout in dict.fromkeys(block.layout for heap in heaps for block in heap.blocks.values()):
        rows = [[block for block in heap.blocks.values() if block.layout == layout] for heap in heaps]
        rows = [row for row in rows if len(row) > 3]
        for scale in (
            scales(layout, [block for row in rows for block in row], usages) if len(rows) >= SUPPORT else ()
        ):
            counts = [Counter(map(scale.of, row)) for row in rows]
            for tag in sorted(
                {tag for count in counts for tag in count if scale.interval(tag) == (tag, tag)}
            ):
                if max(count[tag] for count in counts) == 1 and sum(c[tag] for c in counts) > 0.7 * len(rows):
                    yield Landmark(layout, scale.field, tag)


def child(cell: Seen, link: Field) -> Block | None:
    block = cell.heap.blocks.get(cell.block.fields[link.offset].sym)
    return block if block and block.layout == cell.block.layout else None


def steps(cells: Sequence[Seen], link: Field, scale: Scale, strength: Strength, is_tree: bool) -> Interval:
    """The limits of a child's value less its parent's."""
    pairs = ((cell.block, child(cell, link)) for cell in cells)
    gaps = [scale.of(b) - scale.of(a) for a, b in pairs if b and not b.fields[scale.field.offset].sym]
    if len(gaps) < SUPPORT or scale.is_enum or not strength or len({scale.of(c.block) for c in cells}) == 1:
        return -inf, inf
    low, high = min(gaps), max(gaps)
    is_step = low >= -MAX_STEP and high <= MAX_STEP and (low == high or (low * high > 0 and is_tree))
    if strength is Strength.STRONG and is_step:
        return low, high
    margin = int(strength is Strength.STRONG)
    return min(low, margin) if low >= 0 else -inf, max(high, -margin) if high <= 0 else inf


def margin(
    pairs: Iterable[tuple[Block, Block | None]], lesser: Scale, greater: Scale, strength: Strength
) -> int | None:
    """By how much, 0 or 1, one field of each first block lies below another field of the second."""
    gaps = [greater.of(b) - lesser.of(a) for a, b in pairs if b and not b.fields[greater.field.offset].sym]
    is_related = lesser != greater and lesser.usage.group == greater.usage.group and not lesser.is_enum
    if not (is_related and strength) or len(gaps) < SUPPORT or min(gaps) < 0:
        return None
    return min(*gaps, int(strength is Strength.STRONG))


def is_search_tree(cells: Sequence[Seen], scale: Scale, lesser: Field, greater: Field) -> bool:
    """Whether a cell's key is ordered with all below it, and not only with its children."""

    def edge(cell: Seen, side: Field, onwards: Field) -> int:
        key, link = scale.of(cell.block), side
        for _ in cell.heap.blocks:
            if (block := child(cell, link)) is None:
                break
            key, cell, link = scale.of(block), cell._replace(sym=cell.block.fields[link.offset].sym), onwards
        return key

    return all(edge(c, lesser, greater) <= scale.of(c.block) <= edge(c, greater, lesser) for c in cells)
