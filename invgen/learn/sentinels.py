"""Which trees end at a sentinel and not at NULL, and where it lies in each heap. No name is interpreted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache

from invgen.heap.snapshot import Block, Snapshot, is_junk
from invgen.layout import Field, Layout
from invgen.logic.terms import NULL, Term

Place = str | tuple[str, int]
"""A variable, or an offset in a block or a layout."""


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
        self._inner: set[int] = set()
        """Where a sentinel has its own pointers, counted from where links point."""
        self._stale: set[int] = set()
        self._holders: dict[Place, bool] = {}
        """False for a place that has also held a cell of a tree."""
        self._addresses: set[Term] = set()
        self._members: set[tuple[str, int]] = set()
        """The layouts that embed one, each with its offset."""

    def add(self, layout: Layout, links: tuple[Field, ...], entry: int) -> None:
        self.links.setdefault(layout.name, links)
        self._inner.update(
            field.offset - entry for field in layout.pointers if field.target == links[0].target
        )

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

    def is_holder(self, place: Place) -> bool:
        """Whether a sentinel is kept in this variable, or in this field of a layout."""
        return self._holders.get(place, False)

    def is_embedded(self, layout: str, offset: int) -> bool:
        """Whether this pointer of a header is one of its sentinel's own."""
        return any(name == layout and offset - at in self._inner for name, at in self._members)

    def inert(self, heaps: Iterable[Snapshot], names: Sequence[Field]) -> list[Snapshot]:
        """With junk in each field of a sentinel that has pointed into its tree. Code writes it to save a test."""
        found = [(heap, list(self._own(heap, names))) for heap in heaps]
        self._stale.update(
            offset for heap, own in found for offset, _, value in own if self._is_linked(heap, value)
        )
        return [
            self._junked(heap, {p for offset, p, _ in own if offset in self._stale}) if self._stale else heap
            for heap, own in found
        ]

    def _own(self, heap: Snapshot, names: Sequence[Field]) -> Iterator[tuple[int, Place, Term]]:
        """The sentinels' pointers, each with its offset. One that alone holds a tree is left out."""
        own: list[tuple[int, Place, Term]] = []
        for offset, (sym, at) in (
            (offset, leaf.plus(offset)) for leaf in self.of(heap) for offset in self._inner
        ):
            if sym in heap.blocks and at in heap.blocks[sym].fields:
                own.append((offset, (sym, at), heap.blocks[sym].fields[at]))
            texts = (n.name for n in names if n.offset == at and n.name.startswith(sym[1:] + "."))
            own += [(offset, text, heap.values[text]) for text in texts]
        places = {place for _, place, _ in own}
        held = {value for name, value in heap.values.items() if name not in places}
        for sym, block in heap.blocks.items():
            is_cell = block.layout.name in self.links
            held.update(
                self._children(block)
                if is_cell
                else (v for at, v in block.fields.items() if (sym, at) not in places)
            )
        return (item for item in own if item[2] in held or not self._is_linked(heap, item[2]))

    @staticmethod
    def _junked(heap: Snapshot, places: Container[Place]) -> Snapshot:
        values = {name: Term("?" + name) if name in places else v for name, v in heap.values.items()}
        blocks = {
            sym: b._replace(
                fields={at: Term(f"?{sym}+{at}") if (sym, at) in places else v for at, v in b.fields.items()}
            )
            for sym, b in heap.blocks.items()
        }
        return Snapshot(values, blocks, heap.statics)

    def untagged(self, heap: Snapshot, is_kept: Callable[[str, Field], bool]) -> Snapshot:
        """With junk for the numbers in the trees' cells and sentinels, but for those kept, by block and field."""
        blocks = dict(heap.blocks)
        for sym, block in heap.blocks.items():
            if block.layout.name in self.links:
                loose = (
                    f.offset for f in block.layout.fields if not f.scalar.pointer and not is_kept(sym, f)
                )
                blocks[sym] = block._replace(fields=block.fields | {at: Term(f"?{sym}+{at}") for at in loose})
        return heap._replace(blocks=blocks)

    def are_empty(self, heap: Snapshot) -> bool:
        return not any(self._is_linked(heap, Term(sym)) for sym in heap.blocks)

    def sides(self, heap: Snapshot) -> dict[str, int]:
        """For each cell below a root, the number of the root's link that leads to it."""
        leaves = self.of(heap)
        children = {
            sym: [child.sym if child not in leaves else "" for child in self._children(block)]
            for sym, block in heap.blocks.items()
            if Term(sym) not in leaves
        }
        below = {child for row in children.values() for child in row}
        pending = [item for sym, row in children.items() if sym not in below for item in enumerate(row)]
        found: dict[str, int] = {}
        for side, sym in pending:
            if sym in children and sym not in found:
                found[sym] = side
                pending += [(side, child) for child in children[sym]]
        return found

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

    def _places(self, heap: Snapshot) -> Iterator[tuple[Place, Term]]:
        """The variables and the fields of headers that point somewhere."""
        yield from ((name, value) for name, value in heap.values.items() if value.sym)
        for layout, _, fields, _, _ in heap.blocks.values():
            for field in () if layout.name in self.links else layout.pointers:
                if fields[field.offset].sym:
                    yield (layout.name, field.offset), fields[field.offset]
