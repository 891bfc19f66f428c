"""Lists a function's inputs: its parameters and globals, and the fields of the cells that they point to."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

from invgen.inference.library.habits import Habits, Size, is_struct
from invgen.inference.library.usage import Member, Path, Use, source
from invgen.ir.points import Site
from invgen.layout import BYTES, INT, STRING, Array, Field, Layout
from invgen.learn.arrays import is_ranged
from invgen.logic.formula import Case, Cell
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, equal, linear

MAX_DEPTH = 4
GLOBALS = "&"
"""The owner of the scalar globals."""
_OWNED = Use.FOLLOWED | Use.FREED


@dataclass(eq=False)
class Slot:
    """A place that holds a value on entry."""

    text: str
    """As C spells it: `list->head`."""
    field: Field
    term: Term
    path: Path | None
    """None inside the cells of a structure, where only the field is known."""
    member: Member = ("", "")
    owner: str = ""
    """The text of the pointer to its struct, the name of its global, or nothing for a parameter."""
    address: Term | None = None
    above: tuple[Slot, ...] = ()
    """The pointers that lead to it."""
    uses: Use = Use.NONE

    @property
    def source(self) -> Member:
        return source(self.path, self.member)


class Part(NamedTuple):
    """What a pointer owns or equals, apart from linked structures."""

    slot: Slot
    case: Case


@dataclass
class Inventory:
    habits: Habits
    fresh: Callable[[], str]
    parts: list[Part] = field(default_factory=list)
    nodes: list[Slot] = field(default_factory=list)
    """The pointers to structs that point to their own kind."""
    numbers: list[Slot] = field(default_factory=list)
    nullable: list[Slot] = field(default_factory=list)
    """The slots of the parts that may be NULL instead."""
    arrays: list[Slot] = field(default_factory=list)
    """The pointers that are indexed."""
    rows: list[tuple[Slot, Array]] = field(default_factory=list)
    """The members that are indexed and hold pointers, each with the pointer to its struct."""
    lends: bool = True
    """False inside an item, which owns what it points to."""
    addresses: list[Slot] = field(default_factory=list)
    """The fields that hold the address of the last link, as in `sys/queue.h`."""

    counted: set[str] = field(default_factory=set)
    """The parameters that a number follows which the function decides by."""

    around: Sequence[Slot] = ()
    """Inside a cell or an item: the numbers outside it."""

    def inner(self, lends: bool) -> Inventory:
        return Inventory(self.habits, self.fresh, lends=lends, around=(*self.around, *self.numbers))

    def add_site(self, site: Site) -> None:
        registers = [(text, name) for text, name in site.names.items() if name.kind == "register"]
        self.counted = {
            text
            for (text, _), (_, after) in pairwise(registers)
            if not after.field.scalar.pointer and after.field.scalar.size > 1
            if self.habits.own.paths[Path(after.key)] & (Use.COMPARED | Use.TESTED)
        }
        parameters = {
            text: Slot(text, name.field, Term(text), Path(name.key))
            for text, name in site.names.items()
            if name.kind == "register"
        }
        spanned = self._add_spans(list(parameters.values()))
        for text, name in site.names.items():
            if name.kind == "register":
                if parameters[text] not in spanned:
                    self.add(parameters[text])
            elif name.kind == "memory":
                variable = self.habits.program.globals[name.key].variable
                leaf, root = variable.layout.by_offset[name.field.offset], Path("&" + name.key)
                member = (root.root if leaf.name == "[0]" else variable.layout.name, leaf.name)
                owner = GLOBALS if len(variable.layout.fields) == 1 else variable.name
                start = next(t for t, n in site.names.items() if n.kind == "address" and n.key == name.key)
                address = Term(start, leaf.offset)
                slot = Slot(text, name.field, Term(text), root.then(leaf.offset), member, owner, address)
                if (value := self.habits.initial(name.key, leaf)) is None:
                    self.add(slot)
                else:
                    self.parts.append(Part(slot, Case((), (equal(slot.term, value),))))

    def _add_spans(self, slots: Sequence[Slot]) -> list[Slot]:
        """Two parameters that are ordered or subtracted are the ends of an array, or two places in a string."""
        own, done = self.habits.own, list[Slot]()
        pairs = {(a.path, b.path) for one, other in own.spans for a in one for b in other}
        for start, end in combinations(slots, 2):
            layout = self.habits.program.layouts.get(start.field.target)
            is_paired = not pairs.isdisjoint(permutations((start.path, end.path)))
            if not is_paired or start in done or end in done or not layout or layout.pointers:
                continue
            assert start.path and end.path
            count, size = Term(self.fresh()), Term(self.fresh())
            facts = [
                linear("==", [(start.term, 1), (count, layout.size), (end.term, -1)]),
                at_most(NULL, count),
            ]
            facts += [at_most(count, constant(INT.high - 1))] * (layout.size == 1)
            cell = Cell(start.term, layout.many() if layout.size > 1 else BYTES, count)
            if Use.TEXT in own.paths[start.path] | own.paths[end.path] or Use.FOLLOWED in own.paths[end.path]:
                cell = Cell(start.term, STRING if layout.size == 1 else cell.layout, size)
                facts.append(at_most(count.plus(1), size))
            self.parts.append(Part(start, Case((), tuple(facts), (cell,))))
            done += start, end
        return done

    def add_fields(self, holder: Slot, layout: Layout, leaves: Sequence[Field]) -> list[Slot]:
        """Gives the slots, once all that they lead to is listed."""
        slots = []
        for leaf in leaves:
            scalar = leaf.name == "[0]"
            path = holder.path and holder.path.then(leaf.offset)
            slots.append(
                Slot(
                    f"*{holder.text}" if scalar else f"{holder.text}->{leaf.name}",
                    leaf,
                    Term(self.fresh()),
                    path,
                    (path.root if scalar and path else layout.name, leaf.name),
                    holder.text,
                    holder.term.plus(leaf.offset),
                    (*holder.above, holder),
                )
            )
            self.add(slots[-1])
        return slots

    def add(self, slot: Slot) -> None:
        habits = self.habits
        slot.uses = habits.own.paths[slot.path] if slot.path else habits.own.members[slot.member]
        if not slot.field.scalar.pointer:
            self.numbers.append(slot)
            if size := habits.sizes.get(slot.source):
                limits = at_most(NULL, slot.term), at_most(slot.term.plus(1), constant(size.below))
                self.parts.append(Part(slot, Case((), limits)))
            return
        if function := habits.stand_in(slot.path, slot.member):
            self._own(slot, Case((), (equal(slot.term, Term("&" + function)),)))
            return
        layout = self._target(slot)
        outer = [other for other in slot.above if layout and other.field.target == layout.name]
        if layout and habits.is_node(layout.name) and not self._is_anchor(slot, layout):
            slot.field = slot.field._replace(target=layout.name)
            if not outer or slot.path:
                self.nodes.append(slot)
        elif (
            slot.owner
            and layout
            and habits.is_node(layout.name.removesuffix(" *"))
            and not habits.traits.is_indexed(slot.member)
            and not habits.owns(slot.member)
            and any(
                other.owner == slot.owner and f"{other.field.target} *" == layout.name for other in self.nodes
            )
        ):
            self.addresses.append(slot)
        elif outer and slot.uses & _OWNED and not (habits.is_flat and outer[-1] is slot.above[-1]):
            self.parts.append(Part(slot, Case((), (equal(slot.term, outer[0].term),))))
        elif slot.source in habits.sizes:
            self._add_array(slot)
        elif self.is_owned(slot) and len(slot.above) < MAX_DEPTH:
            self._block(slot, layout)

    def _target(self, slot: Slot) -> Layout | None:
        """A `void *` points to what it is converted to."""
        casts = (
            name
            for value, name in sorted(self.habits.own.casts)
            if not value.offset and (value.path == slot.path if slot.path else value.member == slot.member)
        )
        return self.habits.program.layouts.get(slot.field.target or next(casts, None))

    def _is_anchor(self, slot: Slot, layout: Layout) -> bool:
        """A bare link that heads a ring of links which are embedded in larger cells."""
        if slot.owner or self.habits.container(layout) is None:
            return False
        return not any(v.path == slot.path and v.offset < 0 for v, _ in self.habits.own.casts)

    def is_owned(self, slot: Slot) -> bool:
        """The function needs its block, or frees the cell that holds what the file treats as an owner."""
        dies = bool(slot.above) and Use.FREED in slot.above[-1].uses and self.habits.owns(slot.member)
        return dies or bool(slot.uses & _OWNED)

    def _block(self, slot: Slot, layout: Layout | None) -> None:
        is_char = layout is not None and layout.size == 1 and layout.name.endswith("char")
        if not slot.uses & Use.FOLLOWED and slot.owner and self.habits.traits.is_indexed(slot.member):
            layout = None  # It is only freed, and may have any number of items.
        blind = not slot.uses & Use.FOLLOWED and not (layout and layout.pointers)
        counted = slot.text in self.counted
        if Use.TEXT in slot.uses or (is_char and not blind and not counted and self._is_only_read(slot)):
            cell = Cell(slot.term, STRING, Term(self.fresh()))
        elif Use.STRIDED in slot.uses or (Use.INDEXED in slot.uses and not is_struct(layout)):
            self._add_array(slot)
            return
        elif layout is None or not layout.size or (blind and not (slot.above and is_struct(layout))):
            if not blind:
                return
            cell = Cell(slot.term, BYTES, Term(self.fresh()))
        else:
            rows = [a for a in layout.arrays if slot.path and self._is_row(slot, layout, a)]
            self.rows += ((slot, array) for array in rows)
            leaves = [
                f for f in layout.fields if not any(a.offset <= f.offset < a.stop(layout.size) for a in rows)
            ]
            slots = self.add_fields(slot, layout, leaves)
            lent = (
                slot.path
                and self.lends
                and Use.FREED not in slot.uses
                and not (slot.above and self.habits.owns(slot.member))
            )
            fields = tuple((leaf, inner.term) for leaf, inner in zip(leaves, slots, strict=True))
            cell = Cell(slot.term, layout.lent() if lent else layout, constant(layout.size), fields)
        self._own(slot, self.text(slot, cell) if cell.layout == STRING else Case((), (), (cell,)))

    def text(self, slot: Slot, cell: Cell) -> Case:
        facts = [at_most(cell.size, constant(INT.high))] * self.habits.counts_in_int
        return Case((), (*self.kept(slot), *facts), (cell,))

    def kept(self, slot: Slot) -> list[Fact]:
        """The caller keeps the start of a block whose cursor it lends."""
        is_held = slot.text[0] == "*" and slot.text[1:].isidentifier()
        stores = {store.place.path for store in self.habits.own.stores}
        is_moved = slot.owner and self.lends and slot.path in stores and not self.habits.owns(slot.member)
        start = Term(re.sub(r"\W+", "_", slot.text).strip("_") + "_start")
        return [equal(slot.term, start)] if (is_held or is_moved) and Use.FREED not in slot.uses else []

    def _add_array(self, slot: Slot) -> None:
        layout = self._target(slot)
        slot.field = slot.field._replace(target=layout.name if layout else None)
        self.arrays.append(slot)
        is_apart = self.habits.sizes.get(slot.source, Size()).owner  # Its size is not 0 when it is NULL.
        if Use.TESTED in slot.uses or (slot.owner and Use.FREED in slot.uses and not is_apart):
            self.nullable.append(slot)

    @staticmethod
    def _is_row(slot: Slot, layout: Layout, array: Array) -> bool:
        return (
            Use.INDEXED in slot.uses
            and bool(array.length and array.item.pointers)
            and is_ranged(layout, array)
        )

    def _is_only_read(self, slot: Slot) -> bool:
        stores = (store.place.path for store in self.habits.own.stores)
        return not any(slot.path and slot.path.leads_to(path) for path in stores)

    def _own(self, slot: Slot, case: Case) -> None:
        self.parts.append(Part(slot, case))
        if Use.TESTED in slot.uses or not slot.uses & (Use.FOLLOWED | Use.CALLED) and case.atoms:
            self.nullable.append(slot)
