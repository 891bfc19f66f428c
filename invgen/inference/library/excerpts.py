"""The part of a library's own heaps that one function follows. A formula may fit it where none fits the whole."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from invgen.client.observation import THIS, outline
from invgen.heap.snapshot import Block, Snapshot
from invgen.inference.library.usage import Member, Usage, Use
from invgen.layout import LENT, Field, Layout
from invgen.logic.formula import counter
from invgen.logic.terms import Term

_ENTERED = Use.FOLLOWED | Use.FREED | Use.CALLED


class Reach(NamedTuple):
    members: frozenset[Member]
    """The fields whose pointers are followed."""
    items: frozenset[str]
    """The types that are reached through the items of arrays."""
    read: frozenset[Member]

    @classmethod
    def of(cls, usage: Usage) -> Reach:
        overwritten = {store.place.member for store in usage.stores if not store.place.path.is_new}
        members = {member for member, use in usage.members.items() if use & _ENTERED}
        return cls(
            frozenset(member for member in members | overwritten if member[1] not in ("", "[0]")),
            frozenset(name for name, use in usage.types.items() if use & _ENTERED),
            frozenset(member for member, use in usage.members.items() if use & (Use.COMPARED | Use.KEPT)),
        )


def of_type(heaps: Iterable[Snapshot], layout: str) -> Iterator[Snapshot]:
    """Each heap once for each block of the type, with `THIS` pointing to that."""
    for heap in heaps:
        blocks = (sym for sym, block in heap.blocks.items() if block.layout.name.removeprefix(LENT) == layout)
        yield from (heap._replace(values={THIS: Term(sym)}) for sym in blocks)


def excerpts(heaps: Iterable[Snapshot], names: Sequence[str], reach: Reach) -> Iterator[Snapshot]:
    """Of those that have these names and look new."""
    seen = set()
    for part in (_excerpt(heap, names, reach) for heap in heaps if heap.values.keys() >= set(names)):
        if (key := outline(part)) not in seen:
            seen.add(key)
            yield part


def _excerpt(heap: Snapshot, names: Sequence[str], reach: Reach) -> Snapshot:
    """A pointer is junk if it leads out of the part, or is not even read."""
    order = list(dict.fromkeys(sym for name in names if (sym := heap.values[name].sym) in heap.blocks))
    for block in map(heap.blocks.__getitem__, order):
        held = {**block.fields, **block.cells}.items()
        followed = (
            v.sym for at, v in held if v.sym in heap.blocks and _has(block, at, reach.members, reach.items)
        )
        order += [sym for sym in dict.fromkeys(followed) if sym not in order]
    renamed, junk = {sym: Term(f"@{number}") for number, sym in enumerate(order)}, counter("?x")

    def value(block: Block, at: int, term: Term) -> Term:
        is_kept = _has(block, at, reach.members, reach.items) or (
            term.sym in renamed and _has(block, at, reach.read)
        )
        return term.substitute(renamed) if is_kept or leaf_at(block, at) is None else Term(junk())

    blocks = {}
    for sym in order:
        block = heap.blocks[sym]
        cells = {at: value(block, at, term) for at, term in block.cells.items()}
        fields = {at: cells.get(at) or value(block, at, term) for at, term in block.fields.items()}
        blocks[renamed[sym].sym] = block._replace(fields=fields, cells=cells)
    return Snapshot({name: heap.values[name].substitute(renamed) for name in names}, blocks, heap.statics)


def leaf_at(block: Block, at: int) -> tuple[Layout, Field] | None:
    """The pointer that lies there, in the innermost item or struct."""
    layout = block.layout
    while array := next((a for a in layout.arrays if a.offset <= at < a.stop(block.size)), None):
        layout, at = array.item, (at - array.offset) % array.item.size
    leaf = layout.by_offset.get(at)
    return (layout, leaf) if leaf and leaf.scalar.pointer else None


def _has(block: Block, at: int, members: Container[Member], items: Container[str | None] = ()) -> bool:
    if (found := leaf_at(block, at)) is None:
        return False
    layout, leaf = found
    return (
        leaf.target in items if layout.is_scalar else (layout.name.removeprefix(LENT), leaf.name) in members
    )
