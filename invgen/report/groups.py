"""Results gathered for a reader: each faulty line once, and the undecided by what would unblock the most."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from invgen.causes import Code
from invgen.results import Bug, Result


class Finding(NamedTuple):
    """One kind of failure on one line."""

    bug: Bug
    results: list[Result]
    """The entry points that reach it. `bug` belongs to the first, whose story is the shortest."""


class Obstacle(NamedTuple):
    code: Code
    results: list[Result]
    subjects: dict[str | None, list[Result]]
    """The same results by subject, the largest group first."""


def findings(results: Sequence[Result]) -> list[Finding]:
    reaching: dict[object, list[tuple[Bug, Result]]] = defaultdict(list)
    for result in results:
        if bug := result.bug:
            reaching[os.path.realpath(bug.span.file), bug.span.line, bug.kind].append((bug, result))
    groups = (sorted(group, key=lambda pair: _length(*pair)) for group in reaching.values())
    return [Finding(group[0][0], [result for _, result in group]) for group in groups]


def _length(bug: Bug, result: Result) -> tuple[int, ...]:
    """A run that needs no allocation to fail, and one that a sequence of calls makes, is the more convincing."""
    return (
        bool(bug.replay.failed_allocations),
        not bug.calls,
        len(bug.calls),
        result.entry != bug.function,
        bug.steps,
    )


def obstacles(results: Sequence[Result]) -> list[Obstacle]:
    """The largest first."""
    by_code: dict[Code, dict[str | None, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if result.cause:
            by_code[result.cause.code][result.cause.subject].append(result)
    found = []
    for code, subjects in by_code.items():
        ranked = dict(sorted(subjects.items(), key=lambda item: -len(item[1])))
        found.append(Obstacle(code, [result for group in ranked.values() for result in group], ranked))
    return sorted(found, key=lambda obstacle: -len(obstacle.results))
