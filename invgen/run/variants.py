"""Results that differ from one build to the next, such as the size of what `strcmp` returns."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterator

MAX_COMBINED = 4
"""Up to this many places are varied in every combination."""

Place = tuple[str, int]
PACKED: Place = "", 0
"""Stands for how far apart the blocks lie."""


class Variants:
    """A run takes the usual result, except at the places `flipped`. A bug must not hang on that."""

    def __init__(self, flipped: Container[Place] = ()) -> None:
        self._flipped = flipped
        self._met: dict[Place, None] = {}

    def flips(self, at: Place) -> bool:
        return at in self._flipped

    def pick(self, at: Place, usual: int, other: int) -> int:
        if usual != other:
            self._met[at] = None
        return other if at in self._flipped else usual

    def others(self, thorough: bool) -> Iterator[Variants]:
        """What other builds may do in place of this run."""
        places = list(self._met)
        if places:
            yield Variants(places)
        most = 0 if not thorough else len(places) if len(places) <= MAX_COMBINED else 2
        for count in range(1, most):
            yield from map(Variants, itertools.combinations(places, count))
