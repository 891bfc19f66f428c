"""What tells the cases of a formula apart in a tree, and what they leave out of one with a sentinel."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from invgen.heap.snapshot import Snapshot
from invgen.layout import Field
from invgen.learn.detail import Detail
from invgen.learn.roles import Roles
from invgen.logic.terms import NULL


def generalised(
    heaps: Iterable[Snapshot], names: Sequence[Field], roles: Roles, detail: Detail
) -> list[Snapshot]:
    """Without a sentinel's stale pointers. With `roots`, also without the tags below a root, and most keys."""
    return [
        _rooted(heap, names, roles, detail) if detail.roots else heap
        for heap in roles.sentinels.inert(heaps, names)
    ]


def _rooted(heap: Snapshot, names: Sequence[Field], roles: Roles, detail: Detail) -> Snapshot:
    below, (trailing, _) = roles.sentinels.sides(heap), _trailing(heap, names, roles)

    def is_kept(sym: str, field: Field) -> bool:
        return sym not in below if (field.offset, field.scalar.size) in detail.fields else sym == trailing

    return roles.sentinels.untagged(heap, is_kept)


def key(heap: Snapshot, names: Sequence[Field], roles: Roles, detail: Detail) -> list[Hashable]:
    """Heaps share a case only if this is the same."""
    sentinels, found = roles.sentinels, list[Hashable]()
    if sentinels.links and detail.integers:  # Code may test a header's count in place of the root.
        found.append(sentinels.are_empty(heap))
    if detail.keys or detail.roots:
        found += _trailing(heap, names, roles)[1]
    if detail.roots:
        sides = sentinels.sides(heap)
        found += [sides.get(heap.values[name.name].sym) for name in names if name.scalar.pointer]
    return found


def _trailing(heap: Snapshot, names: Sequence[Field], roles: Roles) -> tuple[str | None, list[bool]]:
    """Once a search has left a tree: the cell that it came from, and which children that lacks."""
    ends = roles.sentinels.of(heap) or [NULL]
    named = [(name, heap.values[name.name]) for name in names if name.scalar.pointer]
    left = {
        name.target for name, value in named if value in ends and not roles.sentinels.is_holder(name.name)
    }
    cells = [v.sym for name, v in named if name.target in left and v not in ends and v.sym in heap.blocks]
    cells = [sym for sym in cells if len(roles[heap.blocks[sym].layout].links) > 1]
    if not cells:
        return None, []
    children = {
        sym: [b.fields[link.offset] for link in roles[b.layout].links] for sym, b in heap.blocks.items()
    }
    below = {child.sym for row in children.values() for child in row}
    cell = max(cells, key=below.__contains__)
    return cell, [child in ends for child in children[cell]]
