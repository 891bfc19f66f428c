"""Turns a plan into a precondition."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, islice, permutations, product

from invgen.inference import footprint
from invgen.inference.library import cases
from invgen.inference.library.cases import every, joined, same
from invgen.inference.library.chains import Chain, Stop
from invgen.inference.library.habits import Habits, Size, Spine
from invgen.inference.library.inventory import MAX_DEPTH, Inventory, Slot
from invgen.inference.library.plans import HEAD, HELD, KEPT, LOOSE, MIDDLE, Header, Plan, Planner, Role
from invgen.inference.library.usage import ZERO, Use
from invgen.ir.points import Site
from invgen.layout import BYTES, INT, STRING, Array, Field, Layout
from invgen.logic.formula import EMP, THIS, Case, Cell, Formula, Nul, Segment, counter, field_symbol, items
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal

MAX_CASES, MAX_TRIED = 48, 2_000
MAX_NULLABLE = 3
"""Beyond this many pointers that may be NULL, each is NULL alone or with all the others."""


class Families:
    """The preconditions of one function, or the body of one kind of cell."""

    def __init__(self, inventory: Inventory, names: Sequence[str]) -> None:
        self.inventory, self.habits, self.fresh, self.names = (
            inventory,
            inventory.habits,
            inventory.fresh,
            names,
        )
        self.planner = Planner(inventory)
        self.holder: Slot | None = None
        """For a body, the pointer to the cell."""

    @classmethod
    def of(cls, habits: Habits, site: Site) -> Families:
        inventory = Inventory(habits, counter("%v"))
        inventory.add_site(site)
        return cls(inventory, list(site.names))

    def formula(self, plan: Plan, outer: Sequence[str] = ()) -> Formula:
        """Open: its existentials are not yet bound."""
        optional = self.inventory.nullable + [
            s for s, role in plan.roles.items() if self._may_be_null(s, role)
        ]
        counts = range(len(optional) + 1) if len(optional) <= MAX_NULLABLE else (0, 1, len(optional))
        found = (
            cases.solved(case, outer)
            for count in counts
            for nulls in combinations(optional, count)
            for case in self._cases(plan, nulls)
        )
        distinct = {
            cases.closed(case, outer): case
            for case in islice(filter(None, islice(found, MAX_TRIED)), MAX_CASES)
        }
        return tuple(distinct.values())

    def extras(self, plan: Plan) -> Iterator[Case]:
        """Cases to admit if they pass: a structure is empty, and what would point into it is anything."""
        for slot, role in plan.roles.items():
            if role == HEAD and Use.GUARDED in slot.uses and Role("inside", slot) in plan.roles.values():
                roles = {s: LOOSE if its.other else its for s, its in plan.roles.items()}
                for case in self.formula(plan._replace(roles=roles)):
                    if empty := cases.solved(joined(case, same((slot.term, NULL)))):
                        yield cases.closed(empty)

    @staticmethod
    def _may_be_null(slot: Slot, role: Role) -> bool:
        if role.kind in ("inside", "middle", "kept"):
            return Use.TESTED in slot.uses or not slot.uses & Use.FOLLOWED
        return False

    def _cases(self, plan: Plan, nulls: Sequence[Slot]) -> Iterable[Case]:
        def exists(slot: Slot) -> bool:
            return not any(outer in nulls for outer in slot.above)

        if not all(map(exists, nulls)):
            return []
        parts = [part.case for part in self.inventory.parts if exists(part.slot) and part.slot not in nulls]
        choices = [[joined(same(*((slot.term, NULL) for slot in nulls)), *parts)]]
        choices += [[self._array(slot, slot in nulls)] for slot in self.inventory.arrays if exists(slot)]
        choices += [[self._row(s, array)] for s, array in self.inventory.rows if exists(s) and s not in nulls]
        bound = plan.bound
        for slot, role in plan.roles.items():
            if exists(slot) and role in (HEAD, HELD, MIDDLE, KEPT):
                members = [
                    other
                    for other, its in plan.roles.items()
                    if its == Role("inside", slot) or (other is slot and role in (MIDDLE, KEPT))
                    if exists(other)
                ]
                length = Term(self.fresh()) if bound and not self.planner.spine(slot).is_tree else None
                choices.append(list(self._structure(plan, slot, members, nulls, length)))
                if bound and length:
                    limits = [at_most(bound.number.term, length.plus(bound.slack))]
                    limits += [] if bound.low is None else [at_most(constant(bound.low), bound.number.term)]
                    choices.append([Case((), tuple(limits))])
                    bound = None
        return (joined(*chosen) for chosen in product(*choices))

    def _count(self, slot: Slot) -> Slot | None:
        if (size := self.habits.sizes.get(slot.source)) is None:
            return self.planner.capacity(slot)
        if size.owner:
            known = (*self.inventory.numbers, *self.inventory.around)
            return next((n for n in known if n.member == (size.owner, size.number)), None)
        is_parameter = not slot.owner or slot.member[1] == "[0]"
        numbers = (n for n in self.inventory.numbers if n.owner == ("" if is_parameter else slot.owner))
        return next((n for n in numbers if size.number == (n.text if is_parameter else n.member[1])), None)

    def _array(self, slot: Slot, is_null: bool) -> Case:
        """As many items as a number beside it says, if there is one. A count of those in use is no larger."""
        layout, count = self.habits.program.layouts.get(slot.field.target), self._count(slot)
        size = self.habits.sizes.get(slot.source, Size())
        kind = layout.many() if layout and layout.size > 1 else BYTES
        if is_null:
            return same(
                *(
                    (n.term, NULL)
                    for n in (count, *self._used(slot, count))
                    if n and n.owner == slot.owner != ""
                )
            )
        if size.is_text and count:
            end, cell = Term(self.fresh()), Cell(slot.term, BYTES, Term(self.fresh()))
            longer = Case(
                (), (at_most(NULL, count.term), at_most(count.term, end)), (), (Nul(slot.term, 0, end),)
            )
            return joined(self.inventory.text(slot, cell), longer)
        if size.is_text:
            return self.inventory.text(slot, Cell(slot.term, STRING, Term(self.fresh())))
        if layout and size.end is not None and size.end in layout.by_offset:
            return self._ended(slot, layout, layout.by_offset[size.end])
        if count is None:
            return cases.holding(Cell(slot.term, kind, constant(size.least))) if size.least else Case()
        facts, used = [*self.inventory.kept(slot), at_most(constant(size.least), count.term)], count.term
        if self.habits.counts_in_int and count.field.scalar.high > INT.high:
            facts.append(at_most(count.term, constant(INT.high)))
        body, bound = self._item(slot, layout, 0) if layout and layout.pointers else (EMP, {})
        is_chained = any(isinstance(atom, Segment) for case in body for atom in case.atoms)
        for other in () if is_chained else self._used(slot, count):
            facts += at_most(NULL, other.term), at_most(other.term, count.term)
            used = other.term if all(case.atoms for case in body) else used
        ranges = [items(layout, slot.term, 0, NULL, used, body, bound)] if layout and body != EMP else []
        return Case((), tuple(facts), (Cell(slot.term, kind, count.term),), tuple(ranges))

    def _ended(self, slot: Slot, layout: Layout, mark: Field) -> Case:
        """Any number of items, and then one whose `mark` is zero."""
        count, value = Term(self.fresh()), Term(field_symbol(mark))
        body, bound = self._item(slot, layout, 0) if layout.pointers else (EMP, {})
        is_set = Case(facts=(differ(value, NULL),))
        marked = (cases.solved(joined(case, is_set), bound) for case in body)
        body = tuple(new._replace(exists=old.exists) for old, new in zip(body, marked, strict=True) if new)
        bound |= {value.sym: value.sym}
        ranges = (
            items(layout, slot.term, 0, NULL, count, body, bound),
            items(layout, slot.term, 0, count, count.plus(1), (same((value, NULL)),), bound),
        )
        facts = (at_most(NULL, count), *[at_most(count, constant(INT.high - 1))] * self.habits.counts_in_int)
        return Case((), facts, (Cell(slot.term, layout.many(), count.plus(1)),), ranges)

    def _used(self, slot: Slot, count: Slot | None) -> list[Slot]:
        """The numbers that may say how many of an array's items are in use."""
        beside = (
            n for n in self.inventory.numbers if slot.path and slot.owner == n.owner != "" and n is not count
        )
        traits = self.habits.traits
        return [
            n
            for n in beside
            if traits.steps(n.member) - {0}
            or (count and traits.are_compared(n.member, count.member))
            or (0 in traits.steps(n.member) and ZERO in traits.stored(n.member))
        ]

    def _row(self, slot: Slot, array: Array) -> Case:
        body, bound = self._item(slot, array.item, array.offset)
        part = items(array.item, slot.term, array.offset, NULL, constant(array.length or 0), body, bound)
        return Case(contents=(part,) * (body != EMP))

    def _item(self, slot: Slot, layout: Layout, offset: int) -> tuple[Formula, dict[str, str]]:
        """What each item owns, by what the function does with any, and the symbols for the item's fields."""
        if len(slot.above) > MAX_DEPTH or not slot.path:
            return EMP, {}
        inventory = self.inventory.inner(lends=False)
        holder = replace(slot, text=f"{slot.text}[]", term=Term(THIS), uses=Use.NONE)
        fields = [*layout.pointers, *self._counts(layout)]
        named = inventory.add_fields(holder, layout, [f._replace(offset=f.offset + offset) for f in fields])
        bound = {sym: sym for sym in (THIS, *map(field_symbol, fields))}
        return self._nested(inventory, slot, layout, dict(zip(fields, named, strict=True))) or EMP, bound

    def _counts(self, layout: Layout) -> list[Field]:
        """The fields that give the size of what another points to."""
        sizes = (size for (owner, _), size in self.habits.sizes.items() if owner == layout.name)
        names = {size.number for size in sizes if not size.owner}
        return [leaf for leaf in layout.fields if leaf.name in names]

    def _ghost(self, slot: Slot, what: str) -> Term:
        """A logical variable, which the caller keeps."""
        name = re.sub(r"\W+", "_", f"{slot.text}_{what}").strip("_")
        while name in self.names:
            name += "_"
        return Term(name)

    def _structure(
        self, plan: Plan, slot: Slot, members: Sequence[Slot], nulls: Sequence[Slot], length: Term | None
    ) -> Iterator[Case]:
        planner, spine, role = self.planner, plan.spines[slot.field.target or ""], plan.roles[slot]
        header = planner.headers.get(slot, Header())
        stops = [self._stop(plan, member, spine) for member in members if member not in nulls]
        chain = Chain(spine, self._body(slot, spine, plan.natural), self.fresh, slot.term, length=length)
        extra = Case()
        if role in (MIDDLE, KEPT):
            if not stops:
                yield Case()
                return
            if spine.closure != "ring":
                chain.head = self._ghost(slot, "root" if spine.is_tree else "head")
        elif slot in planner.headers:
            extra = self._tie(chain, slot, header)
        else:
            chain.vacant = () if stops else self._vacant(slot, spine)
            if role == HELD and not chain.vacant:
                extra = same((self._ghost(slot, "cell"), slot.term))
            elif chain.vacant and not slot.uses & (Use.TESTED | Use.FREED):
                extra = Case((), (differ(slot.term, NULL),))
        if role == HELD or (chain.vacant == spine.links and not self.habits.reads(spine, spine.back)):
            chain.prev = Term(self.fresh())
        elif role == HEAD and spine.back and not header.anchor:
            self._first_back_link(chain, slot)
        for member in members:
            if member in nulls and (before := _before(plan.roles, member)):
                chain.last = chain.last or Term(self.fresh())
                extra = joined(extra, same((before.term, None if spine.is_tree else chain.last)))
        for order in permutations(stops[:3]):
            for case in chain.cases([*order, *stops[3:]]):
                yield from every([joined(case, extra)], self._emptiness(slot, header, spine))

    def _tie(self, chain: Chain, slot: Slot, header: Header) -> Case:
        """Relates the tail and the count to the structure."""
        spine, extra = chain.spine, Case()
        if header.anchor and slot.address:
            chain.prev = slot.address.plus(spine.entry - spine.links[0].offset)
            chain.end = chain.prev if spine.closure == "ring" or spine.entry or spine.back else NULL
        elif spine.back_entry != spine.entry and slot.address:
            chain.prev = slot.address
        if header.tail:
            chain.last = header.tail.term
            if header.tail.field.target != slot.field.target and not spine.back and slot.address:
                chain.last, chain.prev = (
                    chain.last.plus(-spine.links[0].offset),
                    slot.address.plus(-spine.links[0].offset),
                )
            chain.open_end = bool(header.dummies) and not self.habits.ends_at_null(spine, slot.member)
        if header.size and not spine.is_tree:
            total = header.size.term.plus(header.dummies)
            extra = same((chain.length, total))
            chain.length = total
        if header.dummies and not header.anchor:
            extra = joined(extra, Case((), (differ(slot.term, NULL),)))
        if header.dummies > 1 and header.tail:
            extra = joined(extra, Case((), (differ(slot.term, header.tail.term),)))
        return extra

    @staticmethod
    def _emptiness(slot: Slot, header: Header, spine: Spine) -> list[Case]:
        """A tree has no length, but its count tells whether it is empty."""
        if not header.size or not spine.is_tree or header.dummies or Use.READ not in header.size.uses:
            return [Case()]
        filled = Case((), (differ(slot.term, NULL), at_most(constant(1), header.size.term)))
        return [same((slot.term, NULL), (header.size.term, NULL)), filled]

    def _first_back_link(self, chain: Chain, slot: Slot) -> None:
        spine = chain.spine
        assert spine.back
        if spine.closure == "tail":
            chain.prev = chain.last = chain.last or Term(self.fresh())
        if slot.owner:
            return
        if self.planner.is_vacant(slot, spine.back, spine) and (chain.vacant or spine.closure == "null"):
            chain.prev, chain.last = Term(self.fresh()), None
        elif spine.closure == "null" and self.planner.recursive:
            chain.prev = Term(footprint.ghost_name(slot.text, spine.back))
        elif spine.closure == "null" and not self.habits.reads(spine, spine.back):
            chain.prev = self._ghost(slot, spine.back.name)

    def _vacant(self, slot: Slot, spine: Spine) -> tuple[Field, ...]:
        """A cell is on its own too if it is freed with no link read, or if only its data is used."""
        uses = [self.planner.link_uses(slot, link, spine) for link in spine.links]
        if Use.FREED in slot.uses and not any(Use.READ in use for use in uses):
            return spine.links
        touched = any(self.habits.touches(spine, link) for link in (*spine.links, spine.back) if link)
        if not touched and Use.FOLLOWED in slot.uses and Use.KEPT not in slot.uses:
            return spine.links
        return tuple(link for link in spine.links if self.planner.is_vacant(slot, link, spine))

    def _stop(self, plan: Plan, slot: Slot, spine: Spine) -> Stop:
        before, role = _before(plan.roles, slot), plan.roles[slot]
        after = self._ghost(slot, spine.links[0].name) if role == KEPT else None
        vacant = [link for link in spine.links if self.planner.is_vacant(slot, link, spine)]
        hollow = spine.is_tree or (role == MIDDLE and not slot.owner and spine.closure != "ring")
        return Stop(slot.term, before.term if before else None, after, tuple(vacant) if hollow else ())

    def _body(self, slot: Slot, spine: Spine, natural: bool) -> Formula:
        """What each cell owns, by what the function does with the fields of any cell of the type."""
        if len(slot.above) > MAX_DEPTH:
            return EMP
        layout, inventory = spine.layout, self.inventory.inner(lends=True)
        uses = self.habits.own.types[layout.name] | self.habits.own.types[slot.field.target or ""]
        holder = Slot("this", slot.field, Term(THIS), None, above=slot.above, uses=uses)
        leaves = [
            leaf
            for leaf in layout.pointers
            if leaf.target not in (slot.field.target, f"{slot.field.target} *")
        ]
        leaves += self._counts(layout)
        named = inventory.add_fields(holder, layout, leaves)
        numbers = self.planner.bookkeeping(spine) if natural else ()
        facts = (at_most(NULL, Term(field_symbol(leaf))) for leaf in numbers)
        return self._nested(inventory, slot, layout, dict(zip(leaves, named, strict=True)), *facts)

    def _nested(
        self, inventory: Inventory, slot: Slot, layout: Layout, named: Mapping[Field, Slot], *facts: Fact
    ) -> Formula:
        """The likeliest body for a cell or an item below `slot`, whose fields are listed in `inventory`."""
        inventory.nodes = [s for s in inventory.nodes if inventory.is_owned(s)]
        facts = (*(equal(inner.term, Term(field_symbol(leaf))) for leaf, inner in named.items()), *facts)
        inner = Families(inventory, self.names)
        plan = inner.planner.plans()[0]
        plan = plan._replace(roles={s: HEAD if role == HEAD else LOOSE for s, role in plan.roles.items()})
        outer = [
            THIS,
            *map(field_symbol, layout.fields),
            *(s.term.sym for s in (*slot.above, *inventory.around)),
        ]
        found = (
            cases.solved(joined(case, Case((), facts)), outer)
            for case in inner.formula(plan, [*outer, *(s.term.sym for s in named.values())])
        )
        return tuple(cases.closed(case, outer) for case in found if case)


def _before(roles: Mapping[Slot, Role], slot: Slot) -> Slot | None:
    return next((other for other, role in roles.items() if role == Role("before", slot)), None)
