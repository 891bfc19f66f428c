"""What nearly all of a library's linked structures have in common, and the call that first breaks it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import combinations, permutations

from invgen.client.caller import Library
from invgen.client.holdings import Misuse, Variable
from invgen.client.sequence import Calls
from invgen.client.session import Session
from invgen.layout import Field
from invgen.run.memory import Block, Value

USUAL = 0.9
FEWEST = 20
"""A trait is usual if it has one value in that share of at least so many states."""
Trait = tuple[Hashable, Hashable]
"""A question about a structure, and its answer."""


class Regularity:
    def __init__(self, library: Library, sessions: Iterable[Calls]) -> None:
        self.library, self._sessions = library, sessions

    @cached_property
    def _usual(self) -> dict[Hashable, Hashable]:
        answers: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        for question, answer in (
            t for calls in self._sessions for state in self._states(calls) for t in state
        ):
            answers[question][answer] += 1
        best = ((question, *seen.most_common(1)[0], seen.total()) for question, seen in answers.items())
        return {question: answer for question, answer, n, total in best if n >= max(FEWEST, USUAL * total)}

    def breaker(self, calls: Calls) -> int | None:
        """The first of the calls that leaves a structure irregular, if one still is after the last."""
        states = list(self._states(calls))
        broken = [any(self._usual.get(question, answer) != answer for question, answer in s) for s in states]
        return broken.index(True) if len(states) == len(calls) and any(broken[-1:]) else None

    def _states(self, calls: Calls) -> Iterator[list[Trait]]:
        """After each call."""
        session = Session(self.library)
        with suppress(Misuse):
            for call in calls:
                if session.perform(call):
                    return
                held = (variable for _, variable in session.holdings.usable)
                yield [t for v in held if v.record and not v.owner and not v.bases for t in _traits(v)]


def _at(block: Block, leaf: Field) -> Value:
    return block.cells[leaf.offset][1] if leaf.offset in block.cells else block.fill


def _cell(value: Value) -> Block | None:
    is_start = type(value) is tuple and value[0].alive and not value[1]
    return value[0] if is_start and value[0].layout and value[0].layout.is_linked else None


def _links(cell: Block) -> list[Field]:
    return [leaf for leaf in cell.layout.pointers if leaf.target == cell.layout.name] if cell.layout else []


def _traits(handle: Variable) -> Iterator[Trait]:
    """Whether links undo each other and end at NULL, whether the ends agree, and how many cells a count leaves out."""
    cells = [block for block in handle.footprint if _cell((block, 0))]
    mutual: dict[Hashable, bool] = {}
    for cell in cells:
        for link, back in permutations(_links(cell), 2):
            if following := _cell(_at(cell, link)):
                mutual[link, back] = mutual.get((link, back), True) and _at(following, back) == (cell, 0)
    yield from (((handle.record, pair), holds) for pair, holds in mutual.items())
    for header in handle.blocks:
        layout = header.layout
        if not layout or layout.is_linked:
            continue
        for one, other in combinations(layout.pointers, 2):
            if one.target == other.target and (_cell(_at(header, one)) or _cell(_at(header, other))):
                yield (layout.name, one, other), 0 in (_at(header, one), _at(header, other))
        for leaf in layout.fields:
            if end := _cell(value := _at(header, leaf)):
                yield from (((layout.name, leaf, "to", link), _at(end, link) == 0) for link in _links(end))
            elif not leaf.scalar.pointer and type(value) is int and (cells or value):
                yield (layout.name, leaf), bool(cells) and len(cells) - value
