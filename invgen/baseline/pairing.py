"""Finds each result in the baseline, by its file and its name. No line number plays a part."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import PurePath

from invgen.baseline.stored import Stored
from invgen.results import Result


def paired(earlier: Sequence[Stored], results: Sequence[Result]) -> tuple[list[Stored | None], list[Stored]]:
    """What the baseline has for each result, and the entry points that have gone.

    A file that still exists and was not analysed this time is left aside. A function that has left its file
    is followed by name, to the likeliest path. So are all, if the baseline was made in another folder.
    """
    real = cache(os.path.realpath)
    analysed = {real(result.file) for result in results}
    elsewhere = analysed.isdisjoint(real(old.file) for old in earlier)
    exact: dict[object, list[Stored]] = defaultdict(list)
    for old in earlier:
        exact[real(old.file), old.build, old.entry].append(old)
    groups = (exact[real(result.file), result.build, result.entry] for result in results)
    found = [group.pop(0) if group else None for group in groups]

    left: dict[str | None, list[Stored]] = defaultdict(list)
    for old in (old for group in exact.values() for old in group):
        if elsewhere or real(old.file) in analysed or not os.path.exists(old.file):
            left[old.entry].append(old)
    offers = [
        (_shared_parts(old.file, result.file), old.build == result.build, index, old)
        for index, result in enumerate(results)
        if found[index] is None
        for old in left[result.entry]
    ]
    for shared, _, index, old in sorted(offers, key=lambda offer: offer[:2], reverse=True):
        if found[index] is None and old in left[old.entry] and (shared or old.entry):
            found[index] = old
            left[old.entry].remove(old)
    gone = {old for group in left.values() for old in group}
    if elsewhere:
        followed = {old.file for old in found if old}
        gone = {old for old in gone if old.file in followed}
    return found, [old for old in earlier if old in gone]


def _shared_parts(one: str, other: str) -> int:
    """How many names two paths end in alike."""
    return len(os.path.commonprefix([PurePath(path).parts[::-1] for path in (one, other)]))
