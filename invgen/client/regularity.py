"""What nearly all of a library's linked structures have in common, and the call that first breaks it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import permutations
from statistics import mode
from typing import NamedTuple

from invgen.client.caller import Library
from invgen.client.holdings import Misuse, Variable
from invgen.client.sequence import Calls
from invgen.client.session import Session
from invgen.layout import Field
from invgen.run.memory import Block, Value

USUAL = 0.9
FEWEST = 20
SIZES = 3
"""An answer is usual if it is given in that share of at least so many states, of so many sizes."""


class Trait(NamedTuple):
    question: Hashable
    answer: int | None
    """None if there is no such regularity."""
    size: int


class Regularity:
    def __init__(self, library: Library, sessions: Iterable[Calls]) -> None:
        self.library, self._sessions = library, sessions

    @cached_property
    def _usual(self) -> dict[Hashable, int]:
        """A session counts until its answer changes, since what is broken stays so."""
        seen: dict[Hashable, list[Trait]] = defaultdict(list)
        for calls in self._sessions:
            first, changed = dict[Hashable, int | None](), set[Hashable]()
            for trait in (t for state in self._states(calls) for t in state if t.question not in changed):
                seen[trait.question].append(trait)
                changed.update(
                    [trait.question] * (first.setdefault(trait.question, trait.answer) != trait.answer)
                )
        found = {}
        for question, traits in seen.items():
            answer = mode(trait.answer for trait in traits)
            sizes = [trait.size for trait in traits if trait.answer == answer]
            if (
                answer is not None
                and len(sizes) >= max(FEWEST, USUAL * len(traits))
                and len(set(sizes)) >= SIZES
            ):
                found[question] = answer
        return found

    def breaker(self, calls: Calls) -> int | None:
        """The first of the calls that leaves a structure irregular, if one still is after the last."""
        states = list(self._states(calls))
        broken = [any(self._usual.get(t.question, t.answer) != t.answer for t in state) for state in states]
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
    cells = [block for block in handle.footprint if _cell((block, 0))]
    for question, holds in (*_mutual(cells).items(), *(item for b in handle.blocks for item in _ends(b))):
        yield Trait((handle.record, question), holds or None, len(cells))
    for header, layout in ((b, b.layout) for b in handle.blocks if b.layout and not b.layout.is_linked):
        for leaf in (leaf for leaf in layout.fields if not leaf.scalar.pointer):
            if type(count := _at(header, leaf)) is int:
                yield Trait((handle.record, leaf), len(cells) - count, len(cells))


def _mutual(cells: Iterable[Block]) -> dict[Hashable, bool]:
    """Whether one link undoes another."""
    found: dict[Hashable, bool] = {}
    for cell in cells:
        for link, back in permutations(_links(cell), 2):
            if following := _cell(_at(cell, link)):
                found[link, back] = found.get((link, back), True) and _at(following, back) == (cell, 0)
    return found


def _ends(header: Block) -> Iterator[tuple[Hashable, bool]]:
    """Whether two members are both set if one is, and whether a link of a member's cell is NULL."""
    leaves = header.layout.pointers if header.layout and not header.layout.is_linked else ()
    for leaf in leaves:
        if end := _cell(_at(header, leaf)):
            yield from (((leaf, "to", link), _at(end, link) == 0) for link in _links(end))
            yield from (((leaf, "and", o), _at(header, o) != 0) for o in leaves if o.target == leaf.target)
