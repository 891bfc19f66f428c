"""What each field is for, going by what the file's code does with it and never by its name.

Nothing here is trusted: it only steers the guess of a precondition.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from invgen.inference.library.usage import COMPUTED, CONSTANT, ZERO, Member, Path, Store, Usage, Use, Value
from invgen.layout import Field, Layout


def _is_cell(value: Value) -> bool:
    return value not in (ZERO, CONSTANT, COMPUTED)


class Traits:
    def __init__(self, usage: Usage) -> None:
        self.usage = usage
        self.stores: dict[Member, list[Store]] = defaultdict(list)
        for store in usage.stores:
            self.stores[store.place.member].append(store)

    def stored(self, member: Member) -> set[Value]:
        return {value for store in self.stores[member] for value in store.values}

    # Links

    def branch(self, layout: Layout, links: Sequence[Field]) -> bool:
        """They are the items of an array, or one function goes down through each in the same manner."""
        ways = [self.usage.moves[layout.name, link.name] for link in links]
        return len(links) > 1 and (all("[" in link.name for link in links) or bool(set.intersection(*ways)))

    def are_mutual(self, layout: Layout, one: Field, other: Field) -> bool:
        """Some function sets `a->one = b` and `b->other = a`, or else edits both sides as of a doubly linked list."""
        first, second = (layout.name, one.name), (layout.name, other.name)
        if any((name, b, a) in self._edges(second) for name, a, b in self._edges(first)):
            return True
        is_unlinked = self._bypasses(first, second) and self._bypasses(second, first)
        return is_unlinked or any(
            self._cuts(a, b) or self._reverses(a, b) for a, b in permutations((first, second))
        )

    def _cuts(self, link: Member, other: Member) -> bool:
        """`x->link->other = NULL` and `x->link = NULL`."""
        cleared = {(s.function, s.place.path) for s in self.stores[link] if s.values == {ZERO}}
        return any((s.function, s.holder) in cleared for s in self.stores[other] if s.values == {ZERO})

    def _reverses(self, link: Member, other: Member) -> bool:
        """A loop along the one swaps the two."""
        swapping = (
            {
                s.function
                for s in self.stores[a]
                if any(v.member == b and v.path.steps[:-1] == s.holder.steps for v in s.values)
            }
            for a, b in permutations((link, other))
        )
        return any((name, False) in self.usage.moves[link] for name in set.intersection(*swapping))

    def _edges(self, link: Member) -> set[tuple[str, Path, Path]]:
        return {
            (store.function, holder, value.path)
            for store in self.stores[link]
            for holder in [store.holder]
            for value in store.values
            if _is_cell(value) and value.path != holder
        }

    def _bypasses(self, link: Member, other: Member) -> bool:
        """`x->other->link = x->link`."""
        return any(
            other in store.through and any(value.member == link for value in store.values)
            for store in self.stores[link]
        )

    def leads_back(self, layout: Layout, link: Field, back: Field) -> bool:
        """Code compares `x->back->link` with `x`, or hands a cell's `back` on to what `link` holds."""
        pairs = ((a, b) for one, other in self.usage.comparisons for a in one for b in other)
        return self.are_mutual(layout, link, back) or (
            any(b.path == a.path.then(back.offset).then(link.offset) for a, b in pairs)
            or self._bypasses((layout.name, back.name), (layout.name, link.name))
        )

    def back_links(self, layout: Layout, own: Sequence[Field]) -> list[Field]:
        """Those of a struct's pointers to its own kind that undo others."""
        if len(own) > 2:
            undone = {b: [f for f in own if f != b and self.leads_back(layout, f, b)] for b in own}
            if parents := [b for b, links in undone.items() if len(links) > 1]:
                return [max(parents, key=lambda b: (len(undone[b]), b.offset))]
        found: list[Field] = []
        for link, back in permutations(
            sorted(own, key=lambda f: self._precedence(layout, f), reverse=True), 2
        ):
            is_free = link not in found and back not in found
            is_tree = self._descends(layout, link) and self._descends(layout, back)
            found += [back] * (is_free and not is_tree and self.are_mutual(layout, link, back))
        return found

    def _descends(self, layout: Layout, link: Field) -> bool:
        return any(is_call for _, is_call in self.usage.moves[layout.name, link.name])

    def _precedence(self, layout: Layout, link: Field) -> tuple[int, ...]:
        """Of two links that undo each other, the one that code goes along and reads more is the forward one."""
        member = layout.name, link.name
        return len(self.usage.moves[member]), len(self.usage.reads[member]), -link.offset

    # The members of a header

    def is_tail(self, member: Member, link: Member) -> bool:
        """`tail->link = cell`, and then `tail = cell`."""
        appended = {
            (store.function, value.path)
            for store in self.stores[link]
            for value in store.values
            if member in store.through and _is_cell(value) and value.member != link
        }
        moved = ((store.function, value) for store in self.stores[member] for value in store.values)
        return any((function, value.path) in appended for function, value in moved)

    def is_head(self, member: Member, link: Member) -> bool:
        """`cell->link = head` beside `head = cell`, or `head = head->link`."""
        pushed = {
            (s.function, s.holder) for s in self.stores[link] if any(v.member == member for v in s.values)
        }
        return any(
            (store.function, value.path) in pushed
            or (value.member == link and store.place.path.leads_to(value.path))
            for store in self.stores[member]
            for value in store.values
        )

    def is_cursor(self, member: Member) -> bool:
        """It starts where another member of its struct points, moves along links, and is given no cell itself."""
        values = self.stored(member) - {ZERO}
        is_global = member[0][:1] == "&"
        beside = (v for v in values if v.member[0] == member[0] or (is_global and v.member[0][:1] == "&"))
        return (
            any(value.member != member and member not in self.sources(value.member) for value in beside)
            and any(s.place.path.leads_to(v.path) for s in self.stores[member] for v in s.values)
            and all(value.path.steps for value in values)
        )

    def sources(self, member: Member) -> set[Member]:
        return {value.member for value in self.stored(member)}

    def origins(self, member: Member) -> set[tuple[str, str]]:
        """The parameters, each with its function, that its values come from by way of other members of its struct."""
        members = [member]
        for known in members:
            members += [
                other for other in self.sources(known) if other[0] == member[0] and other not in members
            ]
        stores = (store for known in members for store in self.stores[known])
        return {
            (store.function, value.path.root)
            for store in stores
            for value in store.values
            if value.path.root[0] == "%" and value.path.root != store.place.path.root
        }

    # Numbers

    def steps(self, member: Member) -> set[int]:
        """What is added to it, with 0 for an amount that is not constant."""
        return {store.step for store in self.stores[member] if store.step is not None}

    def are_compared(self, one: Member, other: Member) -> bool:
        pairs = self.usage.comparisons
        return any(one in {v.member for v in a} and other in {v.member for v in b} for a, b in pairs)

    def is_sized_with(self, number: Member, array: Member) -> bool:
        """Each function that gives the array a new block sets the number, which nothing counts up or down."""
        makers = {s.function for s in self.stores[array] if any(value.path.is_new for value in s.values)}
        setters = {store.function for store in self.stores[number] if store.values != {ZERO}}
        return bool(makers) and makers <= setters and self.steps(number).isdisjoint((1, -1))

    def is_indexed(self, member: Member) -> bool:
        return Use.INDEXED in self.usage.members[member]
