"""Keeps a learned invariant from resting on what the client happened to do, where callers may do otherwise."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from invgen.heap.snapshot import Block, Snapshot, joined
from invgen.learn.bounds import implied
from invgen.logic.formula import Case, Cell, Nul
from invgen.logic.terms import NULL, Fact, Term

Place = tuple[str, int]
"""The name of a layout, and an offset."""
SPARE = 3
_FACTORS = (1, 2, 4, 8, 16)


def unbounded(case: Case) -> Case:
    """Without the limits that only the small size of the heaps accounts for."""

    def is_kept(fact: Fact) -> bool:
        if fact.op in ("==", "!="):
            return fact.op == "!=" or all(abs(factor) in _FACTORS for _, factor in fact.terms)
        is_lower = len(fact.terms) == 1 and fact.terms[0][1] < 0 and fact.const in (0, 1)
        return is_lower or (len(fact.terms) == 2 and fact.const in (0, 1))

    return case._replace(facts=tuple(filter(is_kept, case.facts)))


def plain(case: Case) -> Case:
    """With only the simple bounds that tie a struct's numbers to one another and to its own arrays."""
    cells = {atom.address.sym: atom for atom in case.atoms if isinstance(atom, Cell)}
    own = {sym: {cell.size.sym, *(value.sym for _, value in cell.fields)} for sym, cell in cells.items()}
    for part in case.contents:
        own.setdefault(part.base.sym, set()).update([part.place.sym] if isinstance(part, Nul) else ())
    arrays = {sym for sym, cell in cells.items() if not cell.layout.size or cell.layout.item}
    groups = [syms.union(*(own[sym] for sym in syms & arrays)) for syms in own.values()]
    held = set[str]().union(*groups)
    lengths = {array.length for cell in cells.values() for array in cell.layout.arrays}
    lengths |= {cells[sym].size.off for sym in arrays if not cells[sym].size.sym}
    tails = {
        (a.offset, a.item.size) for cell in cells.values() for a in cell.layout.arrays if a.length is None
    }

    def is_kept(fact: Fact) -> bool:
        factors = dict(fact.terms)
        if len(factors) == 1:
            return (
                fact.op != "<="
                or abs(fact.const) <= 1
                or not lengths.isdisjoint((-fact.const, 1 - fact.const))
            )
        if fact.op == "==" and (abs(fact.const), max(map(abs, factors.values()))) in tails:
            return True
        is_simple = abs(fact.const) <= 1 and all(abs(k) in _FACTORS for k in factors.values())
        return fact.op == "!=" or (
            is_simple and any(held & factors.keys() <= group for group in groups or [held])
        )

    facts = list(filter(is_kept, case.facts))
    return case._replace(facts=tuple(fact for fact in facts if not _is_chance(fact, facts)))


def _is_chance(fact: Fact, facts: Sequence[Fact]) -> bool:
    """It is `a < c` beside `a <= b <= c`. Each of those was met, only never both at once."""
    is_strict = fact.op == "<=" and len(fact.terms) == 2 and fact.const == 1
    return is_strict and implied(
        fact._replace(const=0), [f for f in facts if len(f.terms) == 2 and not f.const]
    )


def without_accidents(
    heaps: Sequence[Snapshot], computed: Container[tuple[str | None, int]]
) -> list[Snapshot]:
    """With any value for a number that the code computes and that was always the same, unless it is a capacity."""
    values: dict[Place, set[Term]] = defaultdict(set)
    for heap in heaps:
        lengths = {(holder, at) for holder, at, _ in capacities(heap)}
        for sym, block in heap.blocks.items():
            for at, value in block.fields.items():
                values[block.layout.bare, at].add(Term("?") if (sym, at) in lengths else value)
    single = {place: max(seen) for place, seen in values.items() if len(seen - {NULL}) == 1}
    loose = {
        place for place, value in single.items() if not value.sym and value.off > 1 and place in computed
    }

    def loosened(sym: str, block: Block) -> Block:
        changed = {at: Term(f"?{sym}.{at}") for at in block.fields if (block.layout.bare, at) in loose}
        return block._replace(fields=block.fields | changed) if changed else block

    return [heap._replace(blocks={s: loosened(s, b) for s, b in heap.blocks.items()}) for heap in heaps]


def with_more_room(heaps: Sequence[Snapshot]) -> list[Snapshot]:
    """Copies in which an array is longer, if a field holds its length and the two were always the same constant."""
    values: dict[Place, set[Term]] = {}
    for block in (block for heap in heaps for block in heap.blocks.values()):
        for at, value in block.fields.items():
            values.setdefault((block.layout.name, at), set()).add(value)
    longer = []
    for number, heap in enumerate(heaps[::2]):
        blocks = dict(heap.blocks)
        for holder, at, sym in capacities(heap):
            header, spare = heap.blocks[holder], 1 + (number + at // 8) % SPARE
            if len(values[header.layout.name, at] - {NULL}) == 1:
                blocks[sym] = _longer(heap.blocks[sym], spare)
                blocks[holder] = header._replace(
                    fields=blocks[holder].fields | {at: header.fields[at].plus(spare)}
                )
        longer += [heap._replace(blocks=blocks)] * (blocks != heap.blocks)
    return longer


def _longer(array: Block, spare: int) -> Block:
    """The new items are like the last that owns nothing."""
    item = array.layout.item
    assert item
    size, last = array.size + spare * item.size, array.cells.get(array.size - item.size)
    if last and not last.sym:
        more = dict.fromkeys(range(array.size, size, item.size), last)
        return array._replace(layout=item.many(), size=size, cells={**array.cells, **more})
    zeros = joined([*array.zeros, (array.size, size)]) if array.zeros else ()
    return array._replace(layout=item.many(), size=size, zeros=zeros)


def capacities(heap: Snapshot) -> Iterator[tuple[str, int, str]]:
    """Each block and field that holds the length of an array which the block points to, with that array."""
    for holder, block in heap.blocks.items():
        for sym in (block.fields[leaf.offset].sym for leaf in block.layout.pointers if not block.layout.item):
            if (array := heap.blocks.get(sym)) and (item := array.layout.item):
                count = NULL.plus(array.size // item.size)
                yield from ((holder, at, sym) for at, value in block.fields.items() if value == count != NULL)
