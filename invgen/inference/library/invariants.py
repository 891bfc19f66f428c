"""Representation invariants: what the network predicts from the heaps that a library's own calls leave."""

from __future__ import annotations

import re
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import islice

from invgen.c.types import Record
from invgen.client.observation import MAX_SNAPSHOTS, THIS, Observations, Subject, outline
from invgen.client.study import Study
from invgen.errors import Deadline, OutOfWork
from invgen.heap.evaluate import satisfies
from invgen.heap.snapshot import Snapshot
from invgen.inference import footprint, strategies
from invgen.inference.extents import Extents
from invgen.inference.library import cases, cursors, tested, widening
from invgen.inference.library.excerpts import Reach, excerpts, leaf_at, of_type
from invgen.inference.library.hooks import Hooks
from invgen.inference.library.trees import Trees
from invgen.inference.library.usage import Member
from invgen.inference.relevance import Relevance
from invgen.layout import LENT, Field
from invgen.learn import runtime
from invgen.learn.cover import Cover, Learner, Unexplained
from invgen.learn.detail import Detail, Split
from invgen.learn.roles import Roles
from invgen.learn.sentinels import Sentinels, suspects
from invgen.logic import printer
from invgen.logic.formula import Cell, Formula, Segment, counter
from invgen.logic.scope import Scope
from invgen.logic.terms import NULL, Term, constant

WORK = 20_000
"""What one prediction of a formula may take."""
MAX_CASES = 8
FEWEST = 3
"""A part that was seen in fewer states has no formula."""
SHOWN = 30
"""The network is shown this many heaps, and every other one of the rest."""
MISSED = 12
"""And this many from the tests."""
_COARSE = (Detail(integers=True, lengths=True),)
_EXPLICIT = (strategies.LENGTHS.detail, strategies.CASES.detail)
_UNROOTED = (Detail(Split.NULLS, integers=True, lengths=True),)
_ARRAYS = (strategies.BOUNDS.detail._replace(cautious=True),)
_TAGGED = Detail(Split.NULLS, explicit=True, integers=True, cautious=True)


class Invariants:
    """Each is predicted when it is first asked for, and does not depend on who asks."""

    def __init__(self, study: Study) -> None:
        self.study, self.library = study, study.library
        self.hooks, self.observations = Hooks(study.library), Observations(study)
        self._known: dict[Hashable, Formula | None] = {}
        self.is_rooted = self.is_tagged = False

    @cached_property
    def rooted(self) -> Invariants | None:
        """The same with the tags that each root has, if there are trees with a sentinel. Few functions need them."""
        if not self._sentinels.links:
            return None
        twin = copy(self)
        twin._known, twin.is_rooted = {}, True
        return twin

    @cached_property
    def tagged(self) -> Invariants | None:
        """The same with a case for each value of the flags, which may say what a cell or an item owns."""
        if self._sentinels.links or not self.relevance.fields:
            return None
        twin = copy(self)
        twin._known, twin.is_tagged = {}, True
        return twin

    @cached_property
    def _sentinels(self) -> Sentinels:
        heaps = [heap for heaps in self.observations.small.values() for heap in heaps.values()]
        return Roles(heaps).sentinels if any(map(suspects, heaps)) else Sentinels()

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.library.program)

    @cached_property
    def extents(self) -> Extents:
        return Extents(self.library.program, compares=False)

    def of_type(self, record: Record) -> Formula | None:
        """Its one free variable is `THIS`. None unless the library itself builds such values."""
        if record not in self._known:
            target = record.members and self.library.interface.layout(record).name
            self._known[record] = self._composed(record) or self._learn(
                record, [Field(THIS, 0, self.library.program.model.pointer, target or None)]
            )
        return self._known[record]

    def _composed(self, record: Record) -> Formula | None:
        """An iterator that holds only containers, numbers and a place in a tree. Each of them is any."""
        interface, fresh = self.library.interface, counter("%c")
        if not self.library.protocol.advancing[record] or not record.members:
            return None
        layout, layouts = interface.layout(record), self.library.program.layouts
        fields = tuple((leaf, Term(fresh())) for leaf in layout.pointers if layouts.get(leaf.target))
        parts = [[cases.holding(Cell(Term(THIS), layout.lent(), constant(layout.size), fields))]]
        nodes = [item for item in fields if item[0].target in self._sentinels.links]
        for leaf, term in (item for item in fields if item not in nodes):
            held = self._containers.get(leaf.target or "")
            inner = self.of_type(held) if held and not self.library.protocol.advancing[held] else None
            parts.append([case.instantiate({THIS: term}, fresh) for case in inner or ()])
        formula = tuple(cases.every(*parts))
        if nodes:
            heaps = self.observations.small[record].values()
            formula = cursors.of_iterator(formula, nodes, heaps, self._sentinels)
        return tuple(map(cases.closed, formula)) if fields else None

    def _inside(self, function: str, names: Sequence[Field]) -> Formula | None:
        """For a helper that takes a container and a cell of its tree: any container, and any cell."""
        nodes = [name for name in names if name.target in self._sentinels.links]
        headers = [name for name in names if name.target in self._containers]
        if (len(names), len(nodes), len(headers)) != (2, 1, 1):
            return None
        seen, whole = self.observations, self.of_type(self._containers[headers[0].target or ""])
        heaps = [self._prepared(h, names) for h in (*seen.small[function].values(), *seen.large[function])]
        return cursors.of_helper(whole or (), headers[0], nodes[0], heaps, self._sentinels)

    def named(self, record: Record, handle: str) -> tuple[str, list[str]]:
        """The invariant of a handle by name, and the definitions of that. They leave out function pointers."""
        layouts, layout = self.library.program.layouts, self.library.interface.layout(record)
        headers = (cell.layout for case in self.of_type(record) or () for cell in case.cells)
        owner = layout if layout.size else next(headers, layout)
        name, pins = re.sub(r"^(struct|union) |\W.*", "", owner.name), dict.fromkeys(self.hooks.uses)
        values, fresh = {THIS: Term("x")}, counter("%n")
        formula = tuple(
            self.hooks.pinned(case, pins).instantiate(values, fresh) for case in self.of_type(record) or ()
        )
        free = (sym for case in formula for sym in case.free())
        pointer = Field("x", 0, self.library.program.model.pointer, layout.name)
        scope = Scope({**{sym: Field(sym, 0, pointer.scalar) for sym in free}, "x": pointer}, layouts)
        lines = [f"{name}(x) := {printer.show(formula, scope)}", *printer.definitions([formula], scope)]
        return f"{name}({handle})", lines

    def of_names(self, function: str | None, names: Sequence[Field], reach: Reach) -> Formula | None:
        """What holds of these names whenever the function is entered, or given None between any two calls."""
        if (key := (function, tuple(names))) not in self._known:
            self._known[key] = (function and self._inside(function, names)) or (
                None if function and self.has_arrays(function) else self._learn(function, names)
            )
        if function is None or self._known[key]:
            return self._known[key]
        seen = self.observations
        return self._in_part(seen.small[function].values(), seen.large[function], names, reach)

    def has_seen(self, function: str) -> bool:
        return bool(self.observations.small[function] or self.observations.large[function])

    def has_arrays(self, function: str) -> bool:
        """Whether it was given a block with an array. Few calls show little of those, so only its part counts."""
        heaps = self.observations.small[function].values()
        return any(block.layout.arrays for heap in heaps for block in heap.blocks.values())

    def of_part(self, layout: str, reach: Reach) -> Formula | None:
        """What holds between calls of any block of the type, at `THIS`, and of what a function reaches from it."""
        if (key := (layout, reach)) not in self._known:
            seen, names = self.observations, [Field(THIS, 0, self.library.program.model.pointer, layout)]
            between = [subject for subject in (*seen.small, *seen.large) if not isinstance(subject, str)]
            small = of_type((heap for s in between for heap in seen.small[s].values()), layout)
            large = of_type((heap for s in between for heap in seen.large[s]), layout)
            self._known[key] = self._in_part(small, large, names, reach)
        return self._known[key]

    def _in_part(
        self, small: Iterable[Snapshot], large: Iterable[Snapshot], names: Sequence[Field], reach: Reach
    ) -> Formula | None:
        parts = (
            islice(excerpts(heaps, [n.name for n in names], reach), MAX_SNAPSHOTS) for heaps in (small, large)
        )
        small, large = ([self._prepared(heap, names) for heap in heaps] for heaps in parts)
        is_shown = len(small) >= FEWEST and self._shows_every_link(small, names, reach.members)
        return self._fitted(small, large, names) if is_shown else None

    def is_private(self, layout: str) -> bool:
        return layout in self._private

    def _learn(self, subject: Subject, names: Sequence[Field]) -> Formula | None:
        seen = self.observations
        small, large = (
            [self._prepared(heap, names) for heap in heaps if all(name.name in heap.values for name in names)]
            for heaps in (seen.small[subject].values(), seen.large[subject])
        )
        formula = (
            self._fitted(small, large, names) if small and self._shows_every_link(small, names) else None
        )
        if formula and isinstance(subject, Record) and (missed := self._missed(subject, formula, names)):
            return self._fitted([*missed[:MISSED], *small], [*large, *missed[MISSED:]], names) or formula
        return formula

    def _missed(self, record: Record, formula: Formula, names: Sequence[Field]) -> list[Snapshot]:
        """The structures of the project's tests that the formula does not fit, the smallest first."""
        seen, heaps = self.observations.small[record].values(), dict[Hashable, Snapshot]()
        layouts = {b.layout.bare: b.layout for heap in seen for b in heap.blocks.values() if b.layout.is_lent}
        for heap in tested.passed(self.study, record, seen):
            handle = heap.blocks[sym := heap.values[THIS].sym]
            heap.blocks[sym] = handle._replace(layout=layouts.get(handle.layout.name, handle.layout))
            heaps.setdefault(outline(heap := self._prepared(heap, names)), heap)
        return sorted((h for h in heaps.values() if not satisfies(h, formula, junk_is_any=True)), key=_size)

    def _fitted(self, small: list[Snapshot], large: list[Snapshot], names: Sequence[Field]) -> Formula | None:
        """A formula counts only if it also holds of heaps that the network was not shown, the largest among them."""
        if not self.is_tagged:
            heaps = widening.without_accidents([*small, *large], self.library.interface.computed)
            small, large = heaps[: len(small)], heaps[len(small) :]
        trees = Trees(self._sentinels, [*small, *large], names, self.is_rooted)
        small, large = trees.generalised(small, large)
        sizes = set(map(_size, small))
        if (
            len(sizes) > 2
            and not trees.are_whole
            and (not any(map(_has_arrays, small)) or any(map(self._is_tangle, names)))
            and all(_size(heap) <= max(sizes) for heap in large)
        ):
            return None
        shown = [heap for number, heap in enumerate(small) if number < SHOWN or number % 2]
        has_arrays = any(map(_has_arrays, (*small, *large)))
        if has_arrays:  # Only the large ones have outgrown the first capacity.
            shown += (*large[::2], *widening.with_more_room([*small, *large]))
        ends = _ends(small, names)
        fields = [*names, *(leaf._replace(name=text) for text, (_, leaf) in ends.items()), *trees.names]
        shown = [trees.named(_with_ends(heap, ends)) for heap in shown]
        is_explicit = bool(ends or (trees.roots and trees.rooted)) or any(
            _is_end([heap.values[n.name] for heap in small], small) for n in names
        )
        coarse = _UNROOTED if trees.roots else _COARSE

        def missed(formula: Formula) -> list[Snapshot]:
            return [heap for heap in (*small, *large) if not satisfies(heap, formula, junk_is_any=True)]

        plain = (*_ARRAYS * has_arrays, *coarse * (not is_explicit), *_EXPLICIT)
        for detail in (
            (_TAGGED._replace(arrays=has_arrays, lengths=not has_arrays),) if self.is_tagged else plain
        ):
            formula = self._predicted(shown, fields, detail)
            if not formula or _lends_cells(formula):
                continue
            if not (more := missed(formula)):
                return formula
            if detail.arrays:  # A bound that held by chance is no reason to give up its shape.
                wider = self._predicted(
                    [*shown, *(trees.named(_with_ends(h, ends)) for h in more)], fields, detail
                )
                if _outline(wider) == _outline(formula) and not missed(wider):
                    return wider
        return None

    def _is_tangle(self, name: Field) -> bool:
        """It points to a cell with so many links that small heaps fit many a wrong formula."""
        layout = self.library.program.layouts.get(name.target)
        return layout is not None and sum(leaf.target == layout.name for leaf in layout.pointers) > 2

    def _predicted(self, heaps: Sequence[Snapshot], names: Sequence[Field], detail: Detail) -> Formula:
        """With no case if none is found."""
        deadline, model = Deadline(), runtime.load(self.library.settings.model)
        relevance = self.extents if detail.arrays else self.relevance
        detail = relevance.completed(detail) if detail.integers else detail
        deadline.allowed = WORK
        learner = Learner(model, Roles(heaps), detail._replace(bounds=()), deadline, max_cases=MAX_CASES)
        cover = Cover(learner, names, counters={name.name for name in names if not name.scalar.pointer})
        try:
            cover.add(heaps)
        except (Unexplained, OutOfWork):
            return ()
        weakened = widening.plain if detail.arrays else widening.unbounded
        solved = (cases.solved(weakened(case)._replace(exists=())) for case in cover.formula)
        return tuple(map(cases.closed, filter(None, solved))) if len(cover.formula) <= MAX_CASES else ()

    def _shows_every_link(
        self, heaps: Sequence[Snapshot], names: Sequence[Field], wanted: Container[Member] | None = None
    ) -> bool:
        """Otherwise the calls have not built all that a caller may. Only the library can link a private struct."""
        layouts, blocks = (
            self.library.program.layouts,
            [block for heap in heaps for block in heap.blocks.values()],
        )
        held = [(b.layout.bare, at, v) for b in blocks for at, v in b.fields.items()]
        held += [
            (found[0].bare, found[1].offset, value)
            for block in blocks
            for at, value in block.cells.items()
            if (found := leaf_at(block, at))
        ]
        used = {(name, at) for name, at, value in held if value.sym[:1] == "@"}
        filled = {(name, at) for name, at, value in held if value.sym}
        static = {n.target for n in names if any(heap.values[n.name].sym[:1] == "&" for heap in heaps)}
        work = [name.target for name in names if name.target and name.target not in static]
        for layout in filter(None, map(layouts.get, work)):
            for leaf in layout.pointers if layout.name not in self._private else ():
                if wanted is not None and (layout.name, leaf.name) not in wanted:
                    continue
                if self._sentinels.is_embedded(layout.name, leaf.offset):
                    continue
                if (target := layouts.get(leaf.target)) and target.pointers:
                    if (layout.name, leaf.offset) not in used:
                        return False
                    work += [target.name] * (target.name not in work)
                elif target and target.size and (layout.name, leaf.offset) not in filled:
                    return False
        return True

    def _prepared(self, heap: Snapshot, names: Sequence[Field]) -> Snapshot:
        """A number that the library never changes may be any: it is a key, or the caller's to choose."""
        heap, unknown = self.hooks.generalised(_part(heap, names)), counter("?n")
        capacities = list(widening.capacities(heap))
        for sym, block in heap.blocks.items():
            name = block.layout.name.removeprefix(LENT)
            if name in self._sentinels.links:
                continue  # `Trees` knows which of their numbers are tags.
            holds_array = block.layout.arrays or any(
                (held := heap.blocks.get(value.sym)) and held.layout.item for value in block.fields.values()
            )
            is_header = (name in self._private or holds_array) and not block.layout.is_linked
            is_header |= any(self._sentinels.is_holder((name, at)) for at in block.fields)
            tags = self.relevance.fields if self.is_tagged else ()
            numbers = (f for f in block.layout.fields if not f.scalar.pointer and not is_header)
            free = (f.offset for f in numbers if (f.offset, f.scalar.size) not in tags)
            lengths = {at for holder, at, _ in capacities if holder == sym}
            loose = {
                at: Term(unknown()) for at in free if (name, at) not in self._changing and at not in lengths
            }
            heap.blocks[sym] = block._replace(fields=block.fields | loose)
        return heap

    @cached_property
    def _containers(self) -> dict[str, Record]:
        interface = self.library.interface
        return {
            interface.layout(r).name: r for r in interface.private if r.members and not interface.is_node(r)
        }

    @cached_property
    def _private(self) -> set[str]:
        interface = self.library.interface
        return {interface.layout(record).name for record in interface.private if record.members}

    @cached_property
    def _changing(self) -> set[tuple[str, int]]:
        places = (place for place, setters in self.library.protocol.setters.items() if setters)
        return {
            (self.library.interface.layout(r).name, at)
            for r, at in places
            if isinstance(r, Record) and r.members
        }


def _outline(formula: Formula) -> list[tuple[int, int]]:
    """How many cases its cases have within them, and how many blocks."""
    return sorted(
        (len(inner), sum(len(case.atoms) for case in inner)) for c in formula for inner in [[*c.nested()]]
    )


def _is_end(values: Sequence[Term], heaps: Sequence[Snapshot]) -> bool:
    """A pointer is always to the last cell of a singly linked list, and some of these lists are longer."""
    is_reached = False
    for value, heap in zip(values, heaps, strict=True):
        if block := heap.blocks.get(value.sym):
            links = [leaf for leaf in block.layout.pointers if leaf.target == block.layout.name]
            if len(links) != 1 or block.fields[links[0].offset] != NULL:
                return False
            cells = (other for other in heap.blocks.values() if other.layout == block.layout)
            is_reached |= any(cell.fields[links[0].offset] == value for cell in cells)
    return is_reached


def _ends(heaps: Sequence[Snapshot], names: Sequence[Field]) -> dict[str, tuple[str, Field]]:
    """Names for the members of the named cells that end a list. The network describes a named cell apart."""
    found: dict[str, tuple[str, Field]] = {}
    for name in names:
        headers = [(heap, block) for heap in heaps if (block := heap.blocks.get(heap.values[name.name].sym))]
        for leaf in headers[0][1].layout.pointers if len({b.layout for _, b in headers}) == 1 else ():
            if _is_end([block.fields[leaf.offset] for _, block in headers], [heap for heap, _ in headers]):
                found[f"%end{len(found)}"] = name.name, leaf
    return found


def _with_ends(heap: Snapshot, ends: Mapping[str, tuple[str, Field]]) -> Snapshot:
    values = dict(heap.values)
    for text, (name, leaf) in ends.items():
        header = heap.blocks.get(values[name].sym)
        values[text] = header.fields[leaf.offset] if header else NULL
    return heap._replace(values=values)


def _lends_cells(formula: Formula, is_nested: bool = False) -> bool:
    """No predicate describes cells that are a caller's variables."""
    return any(
        atom.shape.layout.is_lent or _lends_cells(atom.shape.body, True)
        if isinstance(atom, Segment)
        else is_nested and isinstance(atom, Cell) and atom.layout.is_lent
        for case in formula
        for atom in case.atoms
    )


def _has_arrays(heap: Snapshot) -> bool:
    return any(block.layout.arrays for block in (*heap.blocks.values(), *heap.statics.values()))


def _size(heap: Snapshot) -> int:
    return sum(block.size for block in heap.blocks.values())


def _part(heap: Snapshot, names: Sequence[Field]) -> Snapshot:
    """What the names reach."""
    texts = [name.name for name in names]
    reached = footprint.reachable(heap, texts, Roles(), backwards=True)
    blocks = {sym: block for sym, block in heap.blocks.items() if sym in reached}
    return Snapshot({text: heap.values[text] for text in texts}, blocks, heap.statics)
