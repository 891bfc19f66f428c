"""The plausible ways in which a function's pointers to linked cells relate, most likely first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, permutations, product
from typing import Literal, NamedTuple

from invgen.inference.library import sentinels
from invgen.inference.library.access import has_loop
from invgen.inference.library.habits import Spine
from invgen.inference.library.inventory import GLOBALS, Inventory, Slot
from invgen.inference.library.usage import Member, Use
from invgen.ir import facts
from invgen.layout import Field

MAX_COMBINATIONS = 3000


class Role(NamedTuple):
    """A `head` starts a structure, as does a `held` one, of which the caller keeps a copy.

    A `middle` lies in one that the caller keeps, and a `kept` one has neighbours that the caller keeps too.
    `inside` and `before` relate it to `other`. A `loose` one is any value.
    """

    kind: Literal["head", "held", "middle", "kept", "inside", "before", "loose"]
    other: Slot | None = None


HEAD, HELD, MIDDLE, KEPT, LOOSE = Role("head"), Role("held"), Role("middle"), Role("kept"), Role("loose")


class Header(NamedTuple):
    """What the owner of a structure holds beside its head."""

    tail: Slot | None = None
    size: Slot | None = None
    dummies: int = 0
    """Cells that the count leaves out."""
    anchor: bool = False
    """The head and the tail are the links of a cell that is embedded in the owner."""


class Bound(NamedTuple):
    """`low <= number <= length + slack`, where a missing `low` is no bound."""

    number: Slot
    low: int | None
    slack: int


class Plan(NamedTuple):
    cost: int
    spines: Mapping[str, Spine]
    roles: Mapping[Slot, Role]
    bound: Bound | None = None
    natural: bool = False
    """No height or other number that the code keeps in a cell is negative."""


class Planner:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory, self.habits = inventory, inventory.habits
        program = self.habits.program
        self.recursive = program.entry in facts.recursive(program)
        self.loops = bool(facts.recursive(program)) or any(map(has_loop, program.functions.values()))
        self.readings: dict[str, list[tuple[int, Spine]]] = {}
        for slot in inventory.nodes:
            layout = program.layouts.get(slot.field.target)
            if layout and layout.name not in self.readings:
                self.readings[layout.name] = sorted(
                    self.habits.spines(layout, self.loops), key=lambda r: r[0]
                )
        self.headers: dict[Slot, Header] = {}
        self.unexplained: list[Slot] = []
        """The pointers whose relation to the rest of their struct is not understood."""
        groups: dict[tuple[str, str | None], list[Slot]] = {}
        for slot in inventory.nodes:
            if slot.owner and not self.is_cursor(slot):
                groups.setdefault((slot.owner, slot.field.target), []).append(slot)
        for group in self._regrouped(list(groups.values())):
            self._pair(group)
        tails = [header.tail for header in self.headers.values()]
        self.slots = [slot for slot in inventory.nodes if slot not in tails]

    def spine(self, slot: Slot) -> Spine:
        """The likeliest reading."""
        return self.readings[slot.field.target or ""][0][1]

    def link_uses(self, slot: Slot, link: Field | None, spine: Spine) -> Use:
        if not slot.path or not link:
            return Use.NONE
        return self.habits.own.paths[slot.path.then(link.offset - spine.entry)]

    def is_vacant(self, slot: Slot, link: Field | None, spine: Spine) -> bool:
        """The link is overwritten without being read, so it cannot be meant to own anything."""
        return self.link_uses(slot, link, spine) & (Use.READ | Use.WRITTEN) == Use.WRITTEN

    def is_cursor(self, slot: Slot) -> bool:
        """A field or a global that points into a structure which something else owns."""
        layout = self.habits.layouts.get(slot.member[0])
        return bool(
            slot.owner
            and (self.habits.traits.is_cursor(slot.member) or (layout and self.habits.is_view(layout)))
        )

    # Headers

    def _regrouped(self, groups: list[list[Slot]]) -> list[list[Slot]]:
        """Two `T **` parameters that are used like a head and a tail are one header."""
        scalars = [group[0] for group in groups if group[0].text.startswith("*")]
        for head, tail in permutations(scalars, 2):
            if head.field.target == tail.field.target and self._tails([head, tail]) == [tail]:
                return [[head, tail], *(group for group in groups if group[0] not in (head, tail))]
        return groups

    def _link(self, slot: Slot) -> Member:
        return self.habits.member(spine := self.spine(slot), spine.links[0])

    def _tails(self, group: Sequence[Slot]) -> list[Slot]:
        """Those that cells are appended to. Or else, of two, the later, unless it heads a list of its own."""
        traits, link = self.habits.traits, self._link(group[0])
        if self.spine(group[0]).is_tree:
            return []
        tails = [slot for slot in group if traits.is_tail(slot.member, link)]
        if len(tails) == len(group) > 1:  # Code that moves cells about may seem to append to any.
            tails = [slot for slot in tails if not traits.is_head(slot.member, link)] or tails[-1:]
        if tails or len(group) != 2:
            return tails[-1:] if len(group) == 2 else tails
        first, second = group if not traits.is_head(group[1].member, link) else group[::-1]
        is_struct = first.owner == second.owner != GLOBALS and "[" not in first.text
        are_tied = is_struct or self.habits.filled_together(first.member, second.member)
        return [second] * (are_tied and not traits.is_head(second.member, link))

    def _counts(self, owner: str) -> list[Slot]:
        numbers = [slot for slot in self.inventory.numbers if slot.owner == owner]
        counts = self.habits.counts([slot.member for slot in numbers])
        return [slot for slot in numbers if slot.member in counts]

    def _pair(self, group: Sequence[Slot]) -> None:
        habits, spine, owner = self.habits, self.spine(group[0]), group[0].owner
        if anchored := self._anchors(group):
            self.headers.update(anchored)
            return
        tails = self._tails(group)
        heads = [slot for slot in group if slot not in tails]
        if not heads:
            heads, tails = tails, []
        tails += self._by_address(owner, spine)
        counts = self._counts(owner)
        for head in heads:
            tail = _closest(head, tails) if len(tails) >= len(heads) or head is heads[0] else None
            count = _closest(head, counts) if len(heads) == 1 or len(counts) >= len(heads) else None
            dummies = habits.dummies([slot.member for slot in (head, tail) if slot])
            self.headers[head] = Header(tail, count, dummies)
        if len(heads) > 1 and owner != GLOBALS and not any("[" in head.text for head in heads):
            self.unexplained += heads
        self.unexplained += counts if len(counts) > len(heads) else ()

    def _by_address(self, owner: str, spine: Spine) -> list[Slot]:
        return [
            s
            for s in self.inventory.addresses
            if s.owner == owner and s.field.target == spine.layout.name + " *"
        ]

    def _anchors(self, group: Sequence[Slot]) -> dict[Slot, Header]:
        """The owner is, or embeds, a cell of the structure's own type."""
        spine, layout = self.spine(group[0]), self.habits.layouts.get(group[0].member[0])
        if layout is None or spine.is_tree:
            return {}
        kind, by_offset = group[0].field.target, {slot.field.offset: slot for slot in group}
        starts = [0] if layout.name == kind else [at for _, at, name in layout.members if name == kind]
        counts = self._counts(group[0].owner)
        count = counts[0] if len(counts) == len(starts) == 1 else None
        found = {}
        for start in starts:
            if (head := by_offset.get(start + spine.links[0].offset - spine.entry)) is None:
                continue
            tail = by_offset.get(start + spine.back.offset - spine.entry) if spine.back else None
            found[head] = Header(tail, count, anchor=True)
        return found

    def capacity(self, array: Slot) -> Slot | None:
        """The number beside an indexed pointer that says how many items it has."""
        traits = self.habits.traits
        numbers = [slot for slot in self.inventory.numbers if slot.owner == array.owner != ""]
        counts = [slot.member for slot in numbers if traits.steps(slot.member) & {1, -1}]
        limits = [
            slot
            for slot in numbers
            if slot.member not in counts and any(traits.are_compared(slot.member, count) for count in counts)
        ]
        sizes = [slot for slot in numbers if traits.is_sized_with(slot.member, array.member)]
        bounds = [slot for slot in numbers if slot.member in counts and Use.COMPARED in slot.uses]
        only = (options for options in (sizes, bounds) if len(options) == 1)
        return _closest(array, [slot for slot in sizes if slot in limits] or limits or next(only, []))

    def ends_at_sentinel(self, slot: Slot) -> bool:
        """No guess describes such a tree. Only the library's own calls can show one."""
        return sentinels.is_ended(self.habits, self.spine(slot))

    # Roles

    def _links_read(self, slot: Slot) -> bool:
        spine = self.spine(slot)
        return any(Use.READ in self.link_uses(slot, leaf, spine) for leaf in (*spine.links, spine.back))

    def is_compared(self, slot: Slot, host: Slot) -> bool:
        """With `host`, or with something that it leads to."""
        return any(
            any(a.path == slot.path for a in one)
            and any(host.path and (host.path == b.path or host.path.leads_to(b.path)) for b in other)
            for one, other in self.habits.own.comparisons
        )

    def _header_options(self, slot: Slot) -> list[tuple[int, Role]]:
        header = self.headers[slot]
        uses = [member.uses for member in (slot, header.tail, header.size) if member]
        blind = Use.WRITTEN in slot.uses and not any(Use.READ in use for use in uses)
        if blind and (slot.text.startswith("*") or not self.habits.inserts_at(slot.member)):
            spine, peers = self.spine(slot), (s for s in self.slots if s.field.target == slot.field.target)
            climbing = any(Use.DIRECT in self.link_uses(peer, spine.back, spine) for peer in peers)
            return [(0, HEAD), (1, LOOSE)] if climbing else [(0, LOOSE)]
        return [(0, HEAD)]

    def _seniority(self, slot: Slot) -> tuple[bool, bool, int]:
        """Of two pointers into one structure, the senior one is its head."""
        return slot in self.headers, Use.WALKED in slot.uses, -self.slots.index(slot)

    def is_lone(self, slot: Slot) -> bool:
        spine = self.spine(slot)
        return all(self.is_vacant(slot, link, spine) for link in spine.links)

    def _can_host(self, slot: Slot) -> bool:
        return slot in self.headers or not (self.is_cursor(slot) or self.is_lone(slot))

    def options(self, slot: Slot) -> list[tuple[int, Role]]:
        if self.ends_at_sentinel(slot):
            return [(0, LOOSE)]
        if slot in self.headers:
            return self._header_options(slot)
        spine, uses = self.spine(slot), slot.uses
        peers = [
            other for other in self.slots if other is not slot and other.field.target == slot.field.target
        ]
        hosts = [
            other
            for other in peers
            if self._seniority(other) > self._seniority(slot) and self._can_host(other)
        ]
        if self.is_cursor(slot):
            hosts = self._source(slot, [other for other in hosts if other in self.headers])
        touched = bool(uses & (Use.FOLLOWED | Use.FREED))
        inside = [Role("inside", host) for host in hosts]
        if not touched:
            return self._untouched(slot, peers, inside)
        options = [(cost, Role("before", other)) for other in peers for cost in self._precedes(slot, other)]
        if self.is_cursor(slot):
            alone = (MIDDLE, KEPT) if self.habits.reads(spine, spine.back) else (HELD,)
            return [(1, role) for role in inside or alone] + options
        walked, reads = Use.WALKED in uses, self._links_read(slot)
        upwards = self.link_uses(slot, spine.back, spine)
        climbs = Use.DIRECT in upwards or bool(spine.back and slot.path and self._climbs(slot, spine))
        lone = self.is_lone(slot)
        bound = False
        for role in inside:
            assert role.other
            holds = role.other in self.headers or self.spine(role.other).tail is not None
            compared = self.is_compared(slot, role.other)
            if not walked and not lone and (compared or (holds and (reads or Use.FREED in uses))):
                bound = True
                options.append((0, role))
            elif not walked and reads:
                options.append((0 if not self.loops or climbs else 2, role))
            elif compared or (holds and not lone):
                options.append((0 if climbs else 2, role))
        if climbs and spine.closure != "tail":
            first = spine.closure == "ring" or (
                not hosts and any(self.is_compared(peer, slot) for peer in peers)
            )
            options += [(bound, HEAD), (bound + 1, MIDDLE)] if first else [(bound, MIDDLE), (bound + 1, HEAD)]
            result = self.habits.program.functions[self.habits.program.entry].result
            if not any(peer in self.headers for peer in peers) and not (
                result and result.target == slot.field.target
            ):
                options.append((2, KEPT))
        elif (
            lone
            and spine.closure == "null"
            and spine.back
            and Use.WRITTEN not in upwards
            and not spine.is_tree
        ):
            options.append((bound, MIDDLE))
        else:
            options.append((bound, HEAD))
        return options

    def _climbs(self, slot: Slot, spine: Spine) -> bool:
        assert slot.path and spine.back
        offset = spine.back.offset - spine.entry
        return Use.READ in self.habits.own.paths[slot.path.then(offset).then(offset)]

    def _untouched(self, slot: Slot, peers: Sequence[Slot], inside: Sequence[Role]) -> list[tuple[int, Role]]:
        """A pointer that is never followed may still end a walk, head a structure or be linked in."""
        fallback = [(2, role) for role in inside] if slot.uses & (Use.COMPARED | Use.KEPT) else []
        if self.is_cursor(slot):
            return [(0, LOOSE), *((cost - 1, role) for cost, role in fallback)]
        hosts = any(
            self.is_compared(other, slot)
            and other.uses & (Use.FOLLOWED | Use.FREED)
            and Use.WALKED not in other.uses
            for other in peers
        )
        back = self.spine(slot).back
        stores = [s for s in self.habits.own.stores if any(value.path == slot.path for value in s.values)]
        upwards = bool(back and stores) and all(back and s.place.member[1] == back.name for s in stores)
        if hosts or (Use.KEPT in slot.uses and not upwards):
            return [(0, HEAD), *fallback]
        return [(0, LOOSE), *fallback]

    def _precedes(self, slot: Slot, other: Slot) -> Iterator[int]:
        """The cost of taking `slot` for the cell that links to `other`, if that is plausible."""
        spine = self.spine(slot)
        relinked = any(Use.WRITTEN in self.link_uses(slot, link, spine) for link in spine.links)
        relinked &= not self.is_vacant(slot, spine.back, spine)
        if (
            relinked
            and other not in self.headers
            and other.owner == slot.owner
            and Use.WALKED not in slot.uses
        ):
            if self.is_cursor(slot):
                yield 0 if other.member in self.habits.traits.sources(slot.member) else 2
            elif len(self.slots) > 2 or Use.FREED in other.uses:
                yield -1 if self._skips(slot, other) else 1

    def _skips(self, slot: Slot, other: Slot) -> bool:
        """`slot->next = other->next`."""
        stores = (store for store in self.habits.own.stores if store.holder == slot.path)
        return any(
            other.path and value.path == other.path.then(store.place.path.steps[-1])
            for store in stores
            for value in store.values
        )

    def _source(self, cursor: Slot, heads: Sequence[Slot]) -> list[Slot]:
        """The one whose header was stored beside the cursor from the same parameter, or else the first."""
        origins = self.habits.traits.origins
        return sorted(
            heads,
            key=lambda head: not (head.above and origins(head.above[-1].member) & origins(cursor.member)),
        )[:1]

    # Plans

    def _bounds(self) -> list[tuple[int, Bound | None]]:
        """An index is tied to a list's length only where the code makes no attempt to notice the end."""
        members = self.habits.own.members
        found: list[tuple[int, Bound | None]] = [(0, None)]
        lists = [self.spine(slot) for slot in self.slots if not self.spine(slot).is_tree]
        if (
            self.loops
            and lists
            and not any(Use.TESTED in members[s.layout.name, s.links[0].name] for s in lists)
        ):
            limits = ((None, 0), (None, -1), (0, 0), (0, -1), (1, 0))
            found += [(2, Bound(index, low, slack)) for index in self.indices for low, slack in limits]
        return found

    @property
    def indices(self) -> list[Slot]:
        """The parameters that are numbers by which the function decides."""
        return [s for s in self.inventory.numbers if not s.owner and s.uses & (Use.COMPARED | Use.TESTED)]

    def bookkeeping(self, spine: Spine) -> list[Field]:
        """The numbers in a cell that the code works out and that the function decides by."""
        return [
            leaf
            for leaf in spine.layout.fields
            if not leaf.scalar.pointer
            and self.habits.own.members[spine.layout.name, leaf.name] & (Use.COMPARED | Use.TESTED)
            and self.habits.is_bookkeeping((spine.layout.name, leaf.name))
        ]

    def bare(self, plan: Plan) -> Plan:
        """Without the structures whose ends the function does not look at."""
        unused = [
            head
            for head, header in self.headers.items()
            if not any(end and end.uses for end in (head, header.tail))
            if not any(role.other is head for role in plan.roles.values())
        ]
        return plan._replace(roles={**plan.roles, **dict.fromkeys(unused, LOOSE)})

    def plans(self) -> list[Plan]:
        choices = [sorted(self.options(slot), key=lambda option: option[0]) for slot in self.slots]
        signed = any(f.scalar.signed for slot in self.slots for f in self.bookkeeping(self.spine(slot)))
        found = []
        for chosen in islice(product(*choices), MAX_COMBINATIONS):
            roles = {slot: role for slot, (_, role) in zip(self.slots, chosen, strict=True)}
            if not all(_fits(slot, roles) for slot in roles):
                continue
            for readings, (extra, bound) in product(product(*self.readings.values()), self._bounds()):
                cost = extra + sum(cost for cost, _ in (*chosen, *readings))
                spines = {name: spine for name, (_, spine) in zip(self.readings, readings, strict=True)}
                found.append(Plan(cost, spines, roles, bound))
                found += [Plan(cost + 1, spines, roles, bound, True)] if signed else []
        return sorted(found, key=lambda plan: plan.cost)


def _fits(slot: Slot, roles: Mapping[Slot, Role]) -> bool:
    kind, other = roles[slot]
    if other is None:
        return True
    if kind == "inside":
        return roles[other] in (HEAD, MIDDLE)
    return roles[other].kind in ("inside", "middle") and list(roles.values()).count(roles[slot]) == 1


def _closest(slot: Slot, others: Sequence[Slot]) -> Slot | None:
    """In its struct, and a later before an earlier."""
    return min(others, key=lambda other: abs(other.field.offset - slot.field.offset - 1), default=None)
