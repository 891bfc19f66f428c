"""Sets of addresses in one block, as far as member offsets and subscripts tell them apart."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from math import gcd
from typing import NamedTuple

FAR = 1 << 62
"""More bytes than any block has."""
MAX_TRIED = 8
"""With more values of one subscript in question, only remainders are compared."""

Subscript = tuple[int, int, int]
"""A step, and the least and the most times that it is taken."""


class Region(NamedTuple):
    """`at` bytes into an array that begins at `start`, and with a `step`, all of the array that it leads to."""

    block: Hashable
    start: int = 0
    outer: tuple[Subscript, ...] = ()
    """Those of the arrays around that one."""
    extent: int = 0
    """The array's size. 0 stands for the whole block."""
    at: int = 0
    step: int = 0

    @property
    def offset(self) -> int:
        return self.start + self.at

    @property
    def subscripts(self) -> tuple[Subscript, ...]:
        if not self.step:
            return self.outer
        limits = (0, (self.extent - 1 - self.at) // self.step) if self.extent else (-FAR, FAR)
        return *self.outer, (self.step, *limits)

    @property
    def is_exact(self) -> bool:
        return not self.step and not self.outer

    def moved(self, amount: int) -> Region:
        return self._replace(at=(self.at + amount) % self.step if self.step else self.at + amount)

    def indexed(self, step: int) -> Region:
        return self._replace(step=gcd(self.step, step)).moved(0)

    def entered(self, extent: int) -> Region:
        """The same addresses, as the starts of arrays."""
        return Region(self.block, self.offset, self.subscripts, extent)

    def freed(self) -> Region:
        """No longer held by its arrays."""
        return Region(self.block, at=self.offset).indexed(gcd(*(step for step, _, _ in self.subscripts)))

    def fits(self, size: int) -> bool:
        """Whether an object of this size lies in the array."""
        return not self.extent or (self.at >= 0 and size + (0 if self.step else self.at) <= self.extent)

    def overlaps(self, size: int, other: Region, other_size: int) -> bool:
        """For two in one block."""
        low, high = other.offset - self.offset - size + 1, other.offset - self.offset + other_size - 1
        if self.is_exact and other.is_exact:
            return low <= 0 <= high
        limits: dict[int, tuple[int, int]] = {}
        for step, least, most in (*self.subscripts, *((s, -b, -a) for s, a, b in other.subscripts)):
            before = limits.get(step, (0, 0))
            limits[step] = before[0] + least, before[1] + most
        return _reaches(sorted((step, *ends) for step, ends in limits.items()), low, high)

    def covers(self, size: int, other: Region, other_size: int) -> bool:
        """Whether a write may meet the other. One of any length stays in its array."""
        if size == FAR and self.extent:
            return self.indexed(1).overlaps(1, other, other_size)
        return self.overlaps(size, other, other_size)

    def carried(self, source: Region, target: Region, size: int) -> Region:
        """Where its part of `size` bytes at `source` lies in a copy of them at `target`."""
        distance, is_shifted = self.offset - source.offset, source.block == target.block and source != target
        if (
            source.is_exact
            and distance >= 0
            and (self.extent or self.outer)
            and not (is_shifted or target.extent)
        ):
            start = self.start - source.offset + target.offset
            return self._replace(block=target.block, start=start, outer=(*target.subscripts, *self.outer))
        step = gcd(*(step for step, _, _ in (*self.subscripts, *source.subscripts)))
        if size == FAR and is_shifted:
            step = gcd(step, target.offset - source.offset)
        is_bounded = size < FAR and (step or (target.step and target.at + distance >= target.step))
        return (target.entered(size) if is_bounded else target).moved(distance).indexed(step)


def merged(regions: Collection[Region]) -> Region:
    """One that holds all of these, which lie in one block."""
    first, *others = (region.freed() for region in regions)
    return first.indexed(gcd(*(n for other in others for n in (other.step, other.at - first.at))))


def _reaches(subscripts: Sequence[Subscript], low: int, high: int) -> bool:
    """Whether their steps may add up to a number from `low` to `high`. The longest is last."""
    if not subscripts:
        return low <= 0 <= high
    *rest, (step, least, most) = subscripts
    first = max(least, -((sum(s * n for s, _, n in rest) - low) // step))
    last = min(most, (high - sum(s * n for s, n, _ in rest)) // step)
    if last - first > MAX_TRIED:
        return high - high % gcd(*(s for s, _, _ in subscripts)) >= low
    return any(_reaches(rest, low - n * step, high - n * step) for n in range(first, last + 1))
