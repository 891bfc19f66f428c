"""A small heap that is shaped like a large one. What is learned from it is a guess, to be tested on the whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from invgen.heap.evaluate import witness
from invgen.heap.snapshot import Block, Snapshot
from invgen.logic.formula import Case, Segment
from invgen.logic.terms import NULL, Term

LEAST = 8
"""How many cells a structure keeps, however many structures there are."""


def excerpt(snapshot: Snapshot, size: int, far: bool = True) -> Snapshot:
    """About `size` cells for each level of nesting: those near a variable, or if `far` a join or a turn.

    A pointer to a cell that is left out takes the value of the same field in that cell.
    """
    blocks = snapshot.blocks
    named = list(dict.fromkeys(value.sym for value in snapshot.values.values() if value.sym in blocks))
    landmarks = (*_joins(blocks), *_turns(blocks, named)) if far else ()
    kept = _around(blocks, list(dict.fromkeys((*named, *landmarks))), size)

    def skipping(value: Term, offset: int) -> Term:
        for _ in range(len(blocks)):
            if value.sym in kept or value.sym not in blocks:
                return value
            value = blocks[value.sym].fields.get(offset, NULL)
        return NULL

    small = {}
    for sym in kept:
        layout, length, fields, *_ = blocks[sym]
        small[sym] = Block(
            layout, length, {offset: skipping(value, offset) for offset, value in fields.items()}
        )
    return Snapshot(snapshot.values, small)


def extends(case: Case, part: Snapshot, whole: Snapshot) -> bool:
    """Whether the case holds of an excerpt and of the whole heap, with the same ends to its segments.

    To search for an end in the whole heap would take a walk for each cell.
    """
    found = witness(part, case, junk_is_any=True)
    if found is None:
        return False
    ends = {a.end.sym: found[a.end.sym] for a in case.atoms if isinstance(a, Segment) and a.end.sym in found}
    pinned = case._replace(exists=tuple(sym for sym in case.exists if sym not in ends))
    return witness(Snapshot(whole.values | ends, whole.blocks), pinned, junk_is_any=True) is not None


def _around(blocks: Mapping[str, Block], starts: list[str], size: int) -> dict[str, None]:
    """The nearest cells of each start's type, and then likewise from all blocks of other types that those point to."""
    kept = dict.fromkeys(starts)
    while starts:
        share, inner = max(size // len(starts), LEAST), list[str]()
        for start in starts:
            near, layout = [start], blocks[start].layout
            for sym in near:
                for target, _ in blocks[sym].fields.values():
                    if target in blocks and target not in kept:
                        alike = blocks[target].layout == layout
                        if not alike or len(near) < share:
                            kept[target] = None
                            (near if alike else inner).append(target)
        starts = inner
    return kept


def _joins(blocks: Mapping[str, Block]) -> Iterator[str]:
    """The blocks that several point to with the same field, unless that is a back link."""
    reached: dict[int, set[str]] = defaultdict(set)
    for sym, block in blocks.items():
        for offset, (target, _) in block.fields.items():
            if target not in reached[offset]:
                if target in blocks:
                    reached[offset].add(target)
            elif all(value.sym != sym for value in blocks[target].fields.values()):
                yield target


def _turns(blocks: Mapping[str, Block], named: list[str]) -> Iterator[str]:
    """The cells at which a path between two named cells changes from one field to another."""
    for start in named if len(named) > 1 else ():
        ends, before, queue = set(named) - {start}, {start: start}, [start]
        for sym in queue:
            for target, _ in blocks[sym].fields.values():
                if target in blocks and target not in before:
                    before[target] = sym
                    if target in ends:
                        ends.remove(target)
                    else:
                        queue.append(target)
            if not ends:
                break
        for sym in (end for end in named if end in before):
            onwards = None
            while sym != start:
                offset = next(
                    offset for offset, value in blocks[before[sym]].fields.items() if value.sym == sym
                )
                if onwards not in (None, offset):
                    yield sym
                sym, onwards = before[sym], offset
