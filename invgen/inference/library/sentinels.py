"""Whether a file's trees end at a sentinel, by what its code stores in their links and compares them with."""

from __future__ import annotations

from invgen.inference.library.habits import Habits, Spine
from invgen.inference.library.usage import ZERO, Use, Value


def is_ended(habits: Habits, spine: Spine) -> bool:
    """Every link is set to one fixed pointer, or some link is compared with one and none with NULL."""
    own = sum(leaf.target == spine.layout.name for leaf in spine.layout.pointers)
    if not spine.is_tree and (own < 2 or spine.back or spine.tail):
        return False
    links, usages = [(spine.layout.name, link.name) for link in spine.links], (habits.own, habits.file)

    def is_fixed(value: Value) -> bool:
        """The address of a global or a member, or what a global or a header is only ever given when it is made."""
        if not value.path.steps:
            return value.path.root[0] == "&" or (value.offset > 0 and value.path.root[0] == "%")
        is_outer = value.member[0] not in ("", spine.layout.name) and value.member[0][0] != "%"
        return is_outer and all(v == ZERO or v.path.is_new for v in habits.stored(value.member))

    stored = [{(v.member, v.offset) for v in habits.stored(link) if is_fixed(v)} for link in links]
    compared = (
        other for usage in usages for one, other in usage.comparisons if any(v.member in links for v in one)
    )
    is_tested = any(Use.TESTED in usage.members[link] for usage in usages for link in links)
    return bool(set.intersection(*stored)) or (
        not is_tested and any(other and all(map(is_fixed, other)) for other in compared)
    )
