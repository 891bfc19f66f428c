"""What each pointer field is for, read off the snapshots. The network sees roles, never field names."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from invgen.heap.snapshot import Snapshot
from invgen.layout import Field, Layout
from invgen.learn import sentinels
from invgen.logic.formula import Formula, Segment
from invgen.logic.terms import NULL

MAX_LINKS = 6
"""With more fields than this that point to the same type, only all of them and each alone are tried."""
MAX_EVIDENCE = 150
"""How many snapshots decide the roles of one layout."""


class Spine(NamedTuple):
    """The fields that chain the cells of one layout together."""

    entry: int = 0
    links: tuple[Field, ...] = ()
    back: Field | None = None
    back_entry: int = 0


class Roles:
    """The spine of each layout. `choice` takes the n-th best reading where there are several.

    The best reading of a layout that the formula `given` has a segment of is that segment's.
    """

    def __init__(
        self, snapshots: Iterable[Snapshot] = (), choice: int = 0, given: Formula = (), hopeful: bool = True
    ) -> None:
        self.choice, self.hopeful = choice, hopeful
        self.ambiguous = False
        self.sentinels = sentinels.Sentinels()
        self._given = {} if choice else dict(map(_spine, _segments(given)))
        for shape in (segment.shape for segment in _segments(given) if segment.leaf != NULL):
            self.sentinels.add(shape.layout, shape.links, shape.entry)
        self.spines: dict[str, Spine] = dict(self._given)
        self._evidence: dict[str, list[Snapshot]] = defaultdict(list)
        self._seen: set[tuple[str, int, int, bool]] = set()
        self.observe(snapshots)

    def __getitem__(self, layout: Layout) -> Spine:
        """Until cells are seen linked, a `hopeful` reading takes a type's only pointer to its kind for its link."""
        if layout.name not in self.spines:
            own = tuple(
                field
                for field in layout.pointers
                if field.target == layout.bare and (layout.is_read or not layout.is_lent)
            )
            self.spines[layout.name] = Spine(0, own if len(own) == 1 and self.hopeful else ())
        return self.spines[layout.name]

    def observe(self, snapshots: Iterable[Snapshot]) -> None:
        """Take in more heaps. A layout is read again only if they link it in a way not seen before."""
        changed: dict[str, Layout] = {}
        snapshots = list(snapshots)
        for snapshot in snapshots:
            linked, blocks, shared = set(), snapshot.blocks, sentinels.suspects(snapshot)
            for sym, (layout, _, fields, *_) in blocks.items():
                for field in layout.pointers:
                    target, entry = fields[field.offset]
                    if target in blocks and target != sym and blocks[target].layout.name == layout.name:
                        linked.add(layout.name)
                        is_inner = bool(shared) and (target, entry) not in shared
                        if (way := (layout.name, field.offset, entry, is_inner)) not in self._seen:
                            self._seen.add(way)
                            changed[layout.name] = layout
            for name in linked:
                self._evidence[name].append(snapshot)
        for name, layout in changed.items():
            evidence = self._evidence[name]
            readings = self._read(layout, evidence[:: -max(1, len(evidence) // MAX_EVIDENCE)])
            self.ambiguous |= len(readings) > 1
            self.spines[name] = self._given.get(name) or readings[min(self.choice, len(readings) - 1)]
        self.sentinels.observe(snapshots)

    def _read(self, layout: Layout, evidence: Sequence[Snapshot]) -> list[Spine]:
        """As trees with a sentinel, if that is what the cells are once it is left out."""
        inner = (
            [sentinels.without_suspects(heap) for heap in evidence]
            if any(map(sentinels.suspects, evidence))
            else []
        )
        readings = _readings(layout, inner) if inner else []
        if readings and sentinels.are_shared(layout, readings[0].links, evidence):
            self.sentinels.add(layout, readings[0].links, readings[0].entry)
            return readings
        return _readings(layout, evidence)


Edges = dict[tuple[Field, int], list[tuple[tuple[int, str], tuple[int, str]]]]


def _segments(formula: Formula) -> Iterator[Segment]:
    for segment in (atom for case in formula for atom in case.atoms if isinstance(atom, Segment)):
        yield segment
        yield from _segments(segment.shape.body)


def _spine(segment: Segment) -> tuple[str, Spine]:
    shape = segment.shape
    return shape.layout.name, Spine(shape.entry, shape.links, shape.back, shape.back_entry)


def _readings(layout: Layout, snapshots: Sequence[Snapshot]) -> list[Spine]:
    """Sets of links, best first: those that make the cells a forest with the fewest unexplained roots."""
    edges: Edges = defaultdict(list)
    cells, entered = set(), Counter[tuple[int, str]]()
    for row, snapshot in enumerate(snapshots):
        for value in set(snapshot.values.values()):
            entered[row, value.sym] = 1
        for sym, block in snapshot.blocks.items():
            mine = block.layout.name == layout.name
            if mine:
                cells.add((row, sym))
            for field in block.layout.pointers:
                value = block.fields[field.offset]
                target = snapshot.blocks.get(value.sym)
                if target is None or target is block or target.layout.name != layout.name:
                    continue
                if mine:
                    edges[field, value.off].append(((row, sym), (row, value.sym)))
                else:
                    entered[row, value.sym] = 1
    scored = []
    for entry in sorted({offset for _, offset in edges}):
        fields = sorted((field for field, offset in edges if offset == entry), key=lambda f: f.offset)
        counts = range(1, len(fields) + 1) if len(fields) <= MAX_LINKS else (1, len(fields))
        for links in (links for count in counts for links in combinations(fields, count)):
            pairs = [pair for field in links for pair in edges[field, entry]]
            incoming = Counter(target for _, target in pairs)
            known = set(pairs)
            shared = len(pairs) - len(incoming) + sum((b, a) in known for a, b in pairs) // 2
            orphans = sum(cell not in incoming and cell not in entered for cell in cells)
            cost = (2 * shared + 2 * orphans + len(cells - incoming.keys()) / 4) / len(cells)
            scored.append(
                (
                    round(cost, 1),
                    ("prev" in links[0].name.lower(), links[0].offset),
                    cost,
                    _with_back(Spine(entry, links), known, edges),
                )
            )
    if not scored:
        return []
    scored.sort(key=lambda item: item[2])
    best = scored[0]
    # A doubly linked list reads equally well in both directions: follow the field declared first,
    # unless its name would make the formula read backwards.
    mirrors = [s for s in scored if s[3].back and s[3].links == (best[3].back,) and s[2] < best[2] + 0.25]
    ordered = sorted([best, *mirrors], key=lambda item: item[1]) + [s for s in scored[1:] if s not in mirrors]
    return [item[3] for item in ordered if item[2] < best[2] + 1.5]


def _with_back(spine: Spine, pairs: set[tuple[tuple[int, str], tuple[int, str]]], edges: Edges) -> Spine:
    """Add the field that most often undoes a link, if it does so often and seldom points elsewhere."""
    best, score = spine, 0
    for (field, offset), others in edges.items():
        undone = sum((b, a) in pairs for a, b in others)
        if field not in spine.links and undone > score and 4 * undone >= 3 * (len(others) - _rows(others)):
            best, score = spine._replace(back=field, back_entry=offset), undone
    return best


def _rows(pairs: Sequence[tuple[tuple[int, str], tuple[int, str]]]) -> int:
    """One pointer in each heap may go elsewhere: a head's back link often closes the list."""
    return len({source[0] for source, _ in pairs})
