"""The sets of predicates that are worth a proof attempt each."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from invgen.heap.snapshot import Snapshot
from invgen.layout import POINTER, Field, Layout
from invgen.learn import sentinels
from invgen.learn.defining import ownership, values
from invgen.learn.defining.design import ROOT, Design, Designer, Outline
from invgen.learn.defining.ownership import Heap, Seen, Slot
from invgen.learn.defining.values import SUPPORT, Landmark, Strength, Usages
from invgen.logic.definitions import without_refs
from invgen.logic.formula import Case, Cell, Definition, Instance, counter
from invgen.logic.terms import NULL, Term, constant, equal

MAX_OUTLINES = 5
Family = Mapping[Layout, Design]


class Library(NamedTuple):
    definitions: tuple[Definition, ...]
    """The strongest first."""
    landmarks: tuple[Landmark, ...] = ()
    tails: frozenset[str] = frozenset()
    is_new: bool = True
    """They say something that the built-in predicates do not."""
    is_written: bool = False
    """Otherwise an integer parameter has the offset and the type of the field that it has to do with."""


def libraries(
    points: Sequence[Sequence[Heap]], usages: Usages, prefix: str, taken: Collection[str]
) -> list[Library]:
    """From the heaps at each program point. Each name has the `prefix`, and none is `taken`."""
    if _has_sentinels(points):
        points = [list(map(ownership.masked, point)) for point in points]
    heaps = [heap for point in points for heap in point]
    marks = tuple(values.landmarks([heap.snapshot for heap in heaps], usages))
    owning, maker = ownership.owners(heaps), _Maker(prefix, taken)
    found = []
    if owning and (lanes := ownership.lanes(heaps, owning[0])):
        found.append(Library(maker.skip_list(owning[0], lanes)))
    readings: list[Slot | None] = [None]
    if owning and not set(ownership.owners(heaps, owning[0])) <= set(owning):
        readings.append(owning[0])
    for late in readings:
        families = _families(points, late, usages, marks)
        designs = [design for family in families for design in family.values()]
        links = {(design.layout, design.outline[0]) for design in designs if design.outline[0]}
        is_relinked = any(a == b and not (x <= y or y <= x) for a, x in links for b, y in links)
        if late and not all(
            design.outline[0] for design in families[-1].values() if design.layout == late[0]
        ):
            continue
        is_new = any(design.is_new for design in designs) or (not late and bool(marks or is_relinked))
        if is_new or (links and not late):
            made = (maker.definition(layout, family) for family in families for layout in family)
            tails = frozenset(ownership.tails(heaps, ownership.owners(heaps, late)))
            found.append(Library(with_stale(made), marks, tails, is_new))
    return found


def with_stale(definitions: Iterable[Definition]) -> tuple[Definition, ...]:
    """Followed by what is left of each once the targets of its `ref`s may have been freed."""
    found = list(dict.fromkeys(definitions))
    for definition in found:
        weaker = (without_refs(definition, layout) for layout in sorted(definition.referred, key=repr))
        found += [other for other in weaker if other not in found]
    return tuple(found)


def _has_sentinels(points: Sequence[Sequence[Heap]]) -> bool:
    """Then most heaps of some size have a cell that about as many links lead to as there are cells."""

    def shows_one(heap: Snapshot) -> bool:
        held = Counter(value for block in heap.blocks.values() for value in block.targets())
        return any(held[value] > len(heap.blocks) / 2 for value in sentinels.suspects(heap))

    large = [heap.snapshot for point in points for heap in point if len(heap.snapshot.blocks) > 6]
    return sum(map(shows_one, large)) > 0.9 * len(large)


def _families(
    points: Sequence[Sequence[Heap]], late: Slot | None, usages: Usages, marks: Sequence[Landmark]
) -> list[Family]:
    """A design for each type: for each kind of structure that some variable leads to, and last for all cells."""

    def family(cells: Iterable[Seen], owning: Collection[Slot], strength: Strength) -> dict[Layout, Design]:
        by_type = defaultdict(list)
        for cell in cells:
            block = cell.block
            if not any(
                block.layout == m.layout and block.fields[m.field.offset] == ("", m.tag) for m in marks
            ):
                by_type[block.layout].append(cell)
        return {
            layout: Designer(alike, owning, usages, strength, marks).design()
            for layout, alike in by_type.items()
            if not layout.is_lent
        }

    overall = ownership.owners([heap for point in points for heap in point], late)
    groups: dict[frozenset[tuple[Layout, Outline]], tuple[list[Seen], set[Slot]]] = {}
    everything: list[Seen] = []
    for heaps in points:
        owning, named = ownership.owners(heaps, late), defaultdict[str, list[Seen]](list)
        owning = overall if set(owning) <= set(overall) else owning
        for name, cells in (piece for heap in heaps for piece in ownership.pieces(heap, owning)):
            named[name] += cells
        for cells in named.values():
            everything += cells if owning is overall else []
            if len(cells) >= 2 * SUPPORT:
                outline = frozenset(
                    (d.layout, d.outline) for d in family(cells, owning, Strength.RELAXED).values()
                )
                group = groups.setdefault(outline, ([], set()))
                group[0].extend(cells)
                group[1].update(owning)
    general = {strength: family(everything, overall, strength) for strength in Strength}
    special = [
        group for key, group in groups.items() if any(_adds(*item, general[Strength.RELAXED]) for item in key)
    ]
    special = sorted(special, key=lambda group: -len(group[0]))[:MAX_OUTLINES]
    found = [general[s] | family(cells, owning, s) for cells, owning in special for s in reversed(Strength)]
    found.sort(key=lambda family: -sum(len(part) for d in family.values() for part in d.outline[1:]))
    return [*found, *(general[strength] for strength in reversed(Strength))]


def _adds(layout: Layout, outline: Outline, general: Family) -> bool:
    """Whether these cells have something that not all of their type do."""
    if layout not in general:
        return True
    return not all(own <= usual for own, usual in zip(outline, general[layout].outline, strict=True))


class _Maker:
    """Equal designs give one definition."""

    def __init__(self, prefix: str, taken: Collection[str]) -> None:
        self._made: dict[Hashable, Definition] = {}
        self._counts, self._prefix, self._taken = Counter[str](), prefix, taken

    def _name(self, layout: Layout) -> str:
        word = re.sub(r"\W+", "_", self._prefix + layout.name.removeprefix("struct ")).strip("_")
        while True:
            self._counts[word] += 1
            if (name := f"{word}_{self._counts[word]}") not in self._taken:
                return name

    def definition(self, layout: Layout, family: Family) -> Definition:
        reached = [layout]
        for known in reached:
            used = (use.layout for _, uses in family[known].cases for use in uses if use.layout in family)
            reached += [other for other in dict.fromkeys(used) if other not in reached]
        key = tuple(family[known][:3] for known in reached)
        if key not in self._made:
            self._made[key] = made = Definition(self._name(layout), family[layout].params)
            made.cases = tuple(self._cases(family[layout], family))
        return self._made[key]

    def _cases(self, design: Design, family: Family) -> Iterator[Case]:
        for case, uses in design.cases:
            fresh, instances, exists = counter("%any"), [], list(case.exists)
            for layout, args in (use for use in uses if use.layout in family):
                inner = self.definition(layout, family)
                more = [fresh() for _ in inner.params[len(args) :]]
                instances.append(Instance(inner, (*args, *map(Term, more))))
                exists += more
            yield case._replace(exists=tuple(exists), instances=tuple(instances))

    def skip_list(self, link: Slot, lanes: Sequence[Field]) -> tuple[Definition, ...]:
        """A cell of one lane owns the stretch of each lower lane up to its successor on the next."""
        layout, fields, found = link[0], (link[1], *lanes), list[Definition]()
        for level in range(len(fields)):
            found.append(Definition(self._name(layout), (Field(ROOT, 0, POINTER, layout.name),)))
            nexts = [Term(f"%next{number}") for number in range(level + 1)]
            cell = Cell(Term(ROOT), layout, constant(layout.size), tuple(zip(fields, nexts, strict=False)))
            parts = (Instance(lane, (nexts[n],), tuple(nexts[n + 1 : n + 2])) for n, lane in enumerate(found))
            step = Case(tuple(term.sym for term in nexts), (), (cell,), instances=tuple(parts))
            found[-1].cases = Case(facts=(equal(Term(ROOT), NULL),)), step
        return tuple(reversed(found))
