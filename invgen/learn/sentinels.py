"""Which trees end at a sentinel and not at NULL, and where it lies in each heap. No name is interpreted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache

from invgen.heap.snapshot import Block, Snapshot, is_junk
from invgen.layout import Field, Layout
from invgen.logic.terms import NULL, Term


@cache
def _kin(
    name: str, members: tuple[tuple[str, int, str], ...], pointers: tuple[Field, ...]
) -> tuple[Field, ...]:
    """The fields that could be the links of a tree."""
    own = {name, *(member for _, _, member in members)}
    found = tuple(field for field in pointers if field.target in own)
    return found if len(found) > 1 else ()


def _twice(values: Sequence[Term]) -> Iterator[Term]:
    if len(set(values)) < len(values):
        yield from (value for value in values if value.sym and values.count(value) > 1)


def suspects(heap: Snapshot) -> set[Term]:
    """Before any roles are known: what one cell points to twice, and cells of its type a third time."""
    twice, held = set[Term](), list[Term]()
    for sym, (layout, _, fields, _, _) in heap.blocks.items():
        if kin := _kin(layout.bare, layout.members, layout.pointers):
            values = [value for field in kin if (value := fields[field.offset]).sym != sym]
            twice.update(_twice(values))
            held += values
    return {value for value in twice if held.count(value) > 2}


def without_suspects(heap: Snapshot) -> Snapshot:
    """The heap without their blocks, so that no link to one counts."""
    gone = {value.sym for value in suspects(heap)}
    return heap._replace(blocks={sym: block for sym, block in heap.blocks.items() if sym not in gone})


def are_shared(layout: Layout, links: Sequence[Field], heaps: Iterable[Snapshot]) -> bool:
    """Whether each of these links leads to a suspect more often than to NULL."""
    balance = Counter[Field]()
    for heap in heaps:
        found = suspects(heap)
        gone = {value.sym for value in found}
        for sym, block in heap.blocks.items():
            for link in links if block.layout.name == layout.name and sym not in gone else ():
                value = block.fields[link.offset]
                balance[link] += (value in found) - (value == NULL)
    return len(links) > 1 and all(balance[link] > 0 for link in links)


class Sentinels:
    """The lowest cell of a tree shows its sentinel. For an empty tree, the places that held one in others do."""

    def __init__(self) -> None:
        self.links: dict[str, tuple[Field, ...]] = {}
        """Of each layout whose trees have one, by its name."""
        self._holders: dict[Hashable, bool] = {}
        """False for a place that has also held a cell of a tree."""
        self._addresses: set[Term] = set()
        self._members: set[tuple[str, int]] = set()
        """The layouts that embed one, each with its offset."""

    def observe(self, heaps: Iterable[Snapshot]) -> None:
        for heap in heaps if self.links else ():
            evident = self._evident(heap)
            for value in evident:
                if value.sym[0] == "&":
                    self._addresses.add(value)
                elif (block := heap.blocks.get(value.sym)) and block.layout.name not in self.links:
                    self._members.add((block.layout.name, value.off))
            for place, value in self._places(heap):
                if value in evident:
                    self._holders.setdefault(place, True)
                elif self._is_linked(heap, value):
                    self._holders[place] = False

    def of(self, heap: Snapshot) -> list[Term]:
        """The values by which links point to the sentinels."""
        if not self.links:
            return []
        evident = self._evident(heap)
        held = (
            value
            for place, value in self._places(heap)
            if self._holders.get(place)
            and not self._is_linked(heap, value)
            and not (evident and is_junk(value))
        )
        members = (
            Term(sym, at)
            for name, at in self._members
            for sym, b in heap.blocks.items()
            if b.layout.name == name
        )
        return sorted({*evident, *held, *members, *self._addresses})

    def is_kept(self, header: Layout, field: Field) -> bool:
        """Whether the field is where a header keeps a sentinel."""
        return self._holders.get((header.name, field.offset), False)

    def _children(self, block: Block) -> list[Term]:
        return [block.fields[link.offset] for link in self.links.get(block.layout.name, ())]

    def _evident(self, heap: Snapshot) -> set[Term]:
        return {value for block in heap.blocks.values() for value in _twice(self._children(block))}

    def _is_linked(self, heap: Snapshot, value: Term) -> bool:
        children = self._children(heap.blocks[value.sym]) if value.sym in heap.blocks else []
        return any(
            child.sym not in ("", value.sym) and (not is_junk(child) or children.count(child) > 1)
            for child in children
        )

    def _places(self, heap: Snapshot) -> Iterator[tuple[Hashable, Term]]:
        """The variables and the fields of headers that point somewhere."""
        yield from ((name, value) for name, value in heap.values.items() if value.sym)
        for layout, _, fields, _, _ in heap.blocks.values():
            for field in () if layout.name in self.links else layout.pointers:
                if fields[field.offset].sym:
                    yield (layout.name, field.offset), fields[field.offset]
