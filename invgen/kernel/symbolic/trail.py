"""What has been done to a state, for explanations and exports. No rule reads it."""

from __future__ import annotations

from typing import NamedTuple


class Entry(NamedTuple):
    rule: str
    data: tuple[object, ...]
    before: Entry | None


def steps(last: Entry | None) -> list[Entry]:
    found = []
    while last is not None:
        found.append(last)
        last = last.before
    return found[::-1]
