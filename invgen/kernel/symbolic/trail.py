"""The record of a proof's steps."""

from __future__ import annotations

from typing import NamedTuple


class Step(NamedTuple):
    """One entry in the record of a proof, linked to the one before it."""

    rule: str
    data: tuple[object, ...]
    before: Step | None


def steps(last: Step | None) -> list[Step]:
    found = []
    while last is not None:
        found.append(last)
        last = last.before
    return found[::-1]
