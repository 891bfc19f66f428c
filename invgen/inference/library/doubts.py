"""Reasons to blame a failing run on the guessed precondition, and not on the function."""

from __future__ import annotations

from itertools import permutations

from invgen.inference.library.habits import Habits, Spine, is_struct
from invgen.inference.library.inventory import Slot
from invgen.inference.library.plans import Planner
from invgen.inference.library.usage import CONSTANT, Use
from invgen.layout import LENT, Field
from invgen.results import Bug

MAX_TYPES = 2
"""A header and its cells."""


def doubt(planner: Planner, bug: Bug) -> str | None:
    """What the function may rely on, which no family describes."""
    habits, inventory = planner.habits, planner.inventory
    if bug.replay.failed_allocations:
        return _handler(habits) if bug.flaw == "null" else None
    has_inputs = bool(inventory.nodes or inventory.numbers or inventory.parts)
    if bug.kind == "assert":
        return "the assertion may state a precondition" if has_inputs else None
    if bug.kind == "arithmetic":
        return "a divisor may be promised not to be 0" if has_inputs else None
    if why := _callback_effect(habits, bug) or _intricate(planner, bug):
        return why
    if bug.kind == "free" and bug.flaw == "address" and habits.program.functions[habits.program.entry].params:
        return "a pointer may lead into a larger block than was guessed"
    if bug.flaw in ("outside", "subscript", "interior") and has_inputs:
        return "a block may be larger, or an index smaller, than was guessed"
    used = [slot for slot in planner.slots if slot.uses & (Use.FOLLOWED | Use.FREED)]
    for slot in planner.unexplained + [slot for slot in used if planner.is_cursor(slot)]:
        return f"`{slot.text}` may be tied to the other fields in a way that was not guessed"
    for slot in used:
        if habits.is_tangled(planner.spine(slot).layout):
            return f"the links of `{slot.field.target}` may form more than one list or tree"
    direct = [
        slot
        for slot in used
        if Use.WALKED not in slot.uses and not planner.spine(slot).tail
        if slot not in planner.headers or slot.text.startswith("*")
    ]
    placed = [slot for slot in direct if not planner.is_lone(slot)]
    if len(placed) > 1 or len(direct) > 2:
        one, other = (placed if len(placed) > 1 else direct)[:2]
        return f"`{one.text}` and `{other.text}` may be related in a way that was not guessed"
    if _is_own_leak(bug):
        return None
    for one, other in permutations(used, 2):
        if one not in planner.headers and other not in planner.headers and planner.is_compared(one, other):
            return f"`{one.text}` may have to be at a certain place in the structure of `{other.text}`"
    for head, header in planner.headers.items():
        if header.tail and _is_turned(planner, head, header.tail):
            return f"the list from `{head.text}` may run the other way"
    is_untyped = not bug.layout and "|-> bytes" in (bug.heap or "")
    if bug.kind == "leak" and (is_untyped or bug.layout.startswith(LENT)):
        return "the block may belong to the caller"
    if bug.kind == "leak" and (why := _held_elsewhere(planner, used, bug.layout)):
        return why
    for slot in used if bug.kind == "leak" else ():
        spine = planner.spine(slot)
        for link in spine.links if spine.is_tree else ():
            if habits.reads(spine, link) and Use.READ not in planner.link_uses(slot, link, spine):
                return f"what `{slot.text}->{link.name}` leads to may belong to another cell"
    for slot in used if bug.kind == "leak" and not planner.recursive else ():
        spine = planner.spine(slot)
        if spine.is_tree and not any(
            is_call for link in spine.links for _, is_call in habits.file.moves[spine.layout.name, link.name]
        ):
            return f"`{slot.text}` may be a list of lists, and not a tree"
    for slot in (slot for slot in used if habits.is_unclear(planner.spine(slot).layout)):
        return f"the links of `{slot.field.target}` may not be those of a tree"
    climbs = any(s.is_tree and s.back and habits.reads(s, s.back) for s in map(planner.spine, used))
    if habits.is_helper and (climbs and placed or habits.is_static and has_inputs):
        return "it may rely on what its callers ensure"
    comparators = [call for call in habits.own.callbacks if len(call.arguments) > 1 and call.type[1]]
    if comparators and len(bug.replay.inputs) > (bug.heap or "").count("|->"):
        return "the run may need a comparator that contradicts itself"
    for name, leaf in ((s.layout.name, f) for s in map(planner.spine, used) for f in planner.bookkeeping(s)):
        if bug.flaw == "null" or (bug.kind == "leak" and habits.traits.steps((name, leaf.name))):
            return f"the field `{leaf.name}` may have to agree with the shape"
    if bug.flaw == "null":
        for index in _trusted_indices(planner, used):
            return f"`{index.text}` may have to be in a certain range"
        for leaf in (leaf for slot in used for leaf in _tags(habits, planner.spine(slot))):
            return f"the field `{leaf.name}` may say which links are set"
    tied = [header.size for header in planner.headers.values()]
    for slot in inventory.numbers:
        if (
            slot.owner
            and slot not in tied
            and Use.READ in slot.uses
            and slot.uses & (Use.TESTED | Use.COMPARED)
        ):
            return f"`{slot.text}` may have to agree with the shape"
    return None


def _intricate(planner: Planner, bug: Bug) -> str | None:
    """No rule knows all the ways in which a guess can be wrong, so only a plain one is trusted."""
    habits = planner.habits
    roles = (
        habits.role(call.callee) for call in habits.own.callbacks if not habits.evident_role(call.callee)
    )
    if bug.kind in ("leak", "free") and any(role != "callback" for role in roles):
        return "a function pointer may not allocate or free in the way that was guessed"
    if any(part.slot.field.target == "va_list" for part in planner.inventory.parts):
        return "no guess describes a list of arguments"
    followed = (habits.layouts.get(name) for name, uses in habits.own.types.items() if Use.FOLLOWED in uses)
    if sum(map(is_struct, followed)) > MAX_TYPES and not _is_own_leak(bug):
        return "blocks of several types may be related in a way that was not guessed"
    return None


def _is_own_leak(bug: Bug) -> bool:
    return bug.kind == "leak" and any(text == "allocated here" for _, text in bug.notes)


def _handler(habits: Habits) -> str | None:
    """A callback that takes no pointer and gives no result may be told that memory has run out."""
    kinds = (call.type for call in habits.own.callbacks)
    is_told = any(result is None and not any(arg.pointer for arg in args) for args, result in kinds)
    return "a handler may be meant not to return" if is_told else None


def _trusted_indices(planner: Planner, used: list[Slot]) -> list[Slot]:
    """The numbers that may count the steps of a walk that does not look for the end. A key counts none."""
    blind = [slot for slot in used if slot.uses & (Use.WALKED | Use.WATCHED) == Use.WALKED]
    return [
        index for index in planner.indices if any(not planner.is_compared(index, start) for start in blind)
    ]


def _is_turned(planner: Planner, head: Slot, tail: Slot) -> bool:
    """From one end it reads only the link that the guess makes NULL there."""
    spine = planner.spine(head)
    ways = (head, spine.back, spine.links[0]), (tail, spine.links[0], spine.back)
    return spine.back is not None and any(
        Use.READ in planner.link_uses(end, outward, spine) & ~planner.link_uses(end, inward, spine)
        for end, outward, inward in ways
    )


def _held_elsewhere(planner: Planner, used: list[Slot], lost: str) -> str | None:
    """Where the code frees no block of a type, a pointer to one need not be the only one."""
    if Use.FREED in planner.habits.own.types[lost]:
        return None
    cells = [(slot, spine) for slot in used if (spine := planner.spine(slot)).links]
    owner = planner.habits.layouts.get(lost)
    if owner and all(spine.layout.name != lost for _, spine in cells):
        names = {leaf.target for leaf in owner.pointers}
        if any(spine.layout.name in names for _, spine in cells):
            return f"a cell may only point back to the `{lost}` that holds it"
    for slot, spine in cells:
        if spine.layout.name == lost and planner.is_vacant(slot, spine.links[0], spine):
            return f"`{slot.text}` may be a cell that is in no list, and has a stale link"
    return None


def _tags(habits: Habits, spine: Spine) -> list[Field]:
    """The numbers in a cell that are compared with a constant, if a link is followed and never tested."""
    usage, name = habits.own, spine.layout.name
    uses = (usage.members[name, link.name] for link in spine.links)
    if not any(Use.FOLLOWED in use and Use.TESTED not in use for use in uses):
        return []
    fixed = {value.member for one, other in usage.comparisons if other == {CONSTANT} for value in one}
    return [
        leaf
        for leaf in spine.layout.fields
        if not leaf.scalar.pointer
        and (Use.TESTED in usage.members[name, leaf.name] or (name, leaf.name) in fixed)
    ]


def _callback_effect(habits: Habits, bug: Bug) -> str | None:
    """How a real callback may differ from its stand-in, in a way that the function counts on."""
    calls = [call for call in habits.own.callbacks if habits.role(call.callee) == "callback"]
    gives_pointers = any(call.type[1] and call.type[1].pointer for call in calls)
    if (bug.flaw == "address" and habits.own.callbacks) or (bug.flaw == "null" and gives_pointers):
        return "a callback may promise more about its result"
    pointers = (call.callee for call in habits.own.callbacks if not habits.evident_role(call.callee))
    if bug.flaw == "dead" and "free" in map(habits.role, pointers):
        return "a callback may not free what it is given"
    given = [value for call in calls for values in call.arguments for value in values]
    if any(value.path.is_new or value.path.root.startswith("local ") for value in given):
        return "a callback may fill in or keep what it is given"
    if bug.kind == "leak" and any(is_struct(habits.layouts.get(value.target)) for value in given):
        return "a callback may keep or free the cell that it is given"
    return None
