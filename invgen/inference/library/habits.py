"""What a file's types and functions say about its structures: links, owners, counters and hooks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from invgen import ir
from invgen.c.frontend import Unit
from invgen.c.library import stand_ins
from invgen.client import wrappers
from invgen.errors import Deadline
from invgen.inference.library import access
from invgen.inference.library.traits import Traits
from invgen.inference.library.usage import (
    COMPUTED,
    CONSTANT,
    ZERO,
    Callback,
    Member,
    Path,
    Store,
    Usage,
    Use,
    Value,
)
from invgen.ir import facts, writes
from invgen.layout import INT, Field, Layout, Layouts
from invgen.logic.terms import Term, constant
from invgen.settings import Settings

MAX_TABLE = 16

Closure = Literal["null", "ring", "tail"]
"""How a list ends: at NULL, at its first cell, or at NULL with a first cell that points to the last."""


def is_struct(layout: Layout | None) -> bool:
    return layout is not None and bool(layout.fields) and not layout.fields[0].name.startswith("[")


def _name_of(pointer: Value) -> str:
    return pointer.member[0] if pointer.member[1] == "[0]" else pointer.member[1] or pointer.path.root


def _owner(pointer: Value) -> str:
    """The struct that holds a pointer, or `&` for a global, or nothing for a parameter."""
    return "&" if pointer.member[0][:1] == "&" else pointer.member[0]


class Spine(NamedTuple):
    """One reading of the fields with which a struct points to its own kind."""

    layout: Layout
    links: tuple[Field, ...]
    back: Field | None = None
    closure: Closure = "null"
    tail: Field | None = None
    """With the closure `tail` and no back link: the first cell's field that points to the last."""
    entry: int = 0

    @property
    def back_entry(self) -> int:
        """A back link of type `T **` points at the link before, as in `sys/queue.h`."""
        by_address = self.back and self.back.target != self.links[0].target
        return self.links[0].offset if by_address else self.entry

    @property
    def is_tree(self) -> bool:
        return len(self.links) > 1


class Size(NamedTuple):
    """How many items a pointer leads to: `least` or more, and as many as the number named `number` says."""

    number: str | None = None
    least: int = 0
    is_text: bool = False
    """They are a string, which may be longer."""
    end: int | None = None
    """The offset of a field that is zero in the last item, and in no other."""
    below: int = 0
    """For a number in place of a pointer: it is an index into so many."""
    owner: str = ""
    """The struct that holds `number`, if that does not lie beside the pointer."""


_SURVEYS: WeakKeyDictionary[Unit, tuple[Usage, Layouts]] = WeakKeyDictionary()


def _survey(programs: Iterable[ir.Program], deadline: Deadline) -> tuple[Usage, Layouts]:
    found, layouts, seen = Usage(), Layouts(), set[str]()
    for program in programs:
        layouts.named.update(program.layouts.named)
        if not program.functions.keys() <= seen:
            found.changed |= program.globals.keys() - writes.unchanged(program, program.functions)
        for name in program.functions.keys() - seen:
            seen.add(name)
            access.add_function(found, program, program.functions[name], deadline)
    return found, layouts


class Habits:
    """`own` is what the entry function does, and `file` what any function does."""

    def __init__(
        self, program: ir.Program, unit: Unit | None, settings: Settings, deadline: Deadline
    ) -> None:
        self.program, self.settings, self.own = program, settings, access.of_entry(program, deadline)
        if unit is not None and unit not in _SURVEYS:
            _SURVEYS[unit] = _survey(map(unit.program, unit.defined), deadline)
        self.file, self.layouts = _survey([program], deadline) if unit is None else _SURVEYS[unit]
        self._unit = unit
        self.sizes = self._stated_sizes()
        """What the code and runs have shown of the pointers in these fields and parameters."""
        self.is_flat = False
        """A struct is taken for a cell of a list or a tree only if the function goes along one."""
        self.is_helper = program.entry in self.file.called
        self.is_static = unit is not None and unit.symbols[program.entry].static
        self.traits = Traits(self.file)
        for callee, _, arguments, _ in self.own.callbacks:
            if self.role(callee) == "free":
                self.own.mark(arguments[-1] if arguments else (), Use.FREED)

    @cached_property
    def counts_in_int(self) -> bool:
        """A loop steps an `int`, which a string of any length could overflow."""
        loops = filter(access.has_loop, self.program.functions.values())
        parts = (part for f in loops for i in f.code for part in facts.parts(facts.operands(i)))
        return any(isinstance(part, ir.Binary) and part.type == INT and not part.wraps for part in parts)

    def flattened(self) -> Habits:
        twin = copy(self)
        twin.is_flat, twin.sizes = True, self._stated_sizes()
        return twin

    def lengths(self, pointer: Member) -> list[Size]:
        """Those with which its bytes are copied, filled or compared."""
        entry, found = self.program.functions[self.program.entry], []
        for owner, name in sorted({number.source for number in self.own.lengths.get(pointer, ())}):
            if not owner and not pointer[0] and name in entry.params:
                found.append(Size(entry.variables[name].name))
            elif self.program.layouts.get(owner):
                found.append(Size(name, owner=owner * (owner != pointer[0])))
        return found

    def _stated_sizes(self) -> dict[Member, Size]:
        """For the parameters that are used as bytes, with one length and in no other way."""
        entry, found = self.program.functions[self.program.entry], {}
        for key in entry.params:
            layout = self.program.layouts.get(entry.variables[key].value.target)
            is_plain = not self.own.paths[Path(key)] & (Use.TEXT | Use.INDEXED)
            if is_plain and (not layout or layout.size == 1) and len(sizes := self.lengths(("", key))) == 1:
                found["", key] = sizes[0]
        return found

    def initial(self, key: str, leaf: Field) -> Term | None:
        """The value in a small table of the file's own that nothing is seen to change, though it is not `const`."""
        item = self.program.globals[key]
        is_table = item.variable.layout.arrays and len(item.variable.layout.fields) <= MAX_TABLE
        if not is_table or item.exposed or not item.initial or key in self.file.changed:
            return None
        value = next((value for offset, _, value in item.initial if offset == leaf.offset), ir.Const(0))
        if isinstance(value, ir.Addr) and value.var.startswith("$str"):
            return Term("&" + value.var)
        return constant(value.value) if isinstance(value, ir.Const) else None

    def stored(self, member: Member) -> set[Value]:
        return self.traits.stored(member)

    def owns(self, member: Member) -> bool:
        """Some function puts a new block there, or frees what it finds there."""
        return Use.FREED in self.file.members[member] or any(v.path.is_new for v in self.stored(member))

    def counts(self, numbers: Sequence[Member]) -> list[Member]:
        """Those of a header's numbers that may count its cells."""
        steps = {member: self.traits.steps(member) for member in numbers}
        both = [member for member in numbers if steps[member] >= {1, -1}]
        either = [member for member in numbers if steps[member] & {1, -1}]
        unset = [m for m in numbers if m[0][0] != "&" and self.stored(m) <= {ZERO}]
        tested = [member for member in unset if self.own.members[member] & (Use.COMPARED | Use.TESTED)]
        return both or either or tested * (len(tested) == 1)

    def is_bookkeeping(self, member: Member) -> bool:
        """An integer that the code works out, such as a height or a colour, not one that it is handed."""
        return bool(self.stored(member) & {COMPUTED, CONSTANT, ZERO})

    def is_view(self, layout: Layout) -> bool:
        """An iterator: its pointers to cells are copied from a struct of another type, which is no view of it."""
        return any(
            layout.name not in self._lenders(other)
            or any(leaf.target == other.name for leaf in layout.pointers)
            for other in filter(None, map(self.layouts.get, self._lenders(layout)))
        )

    def _lenders(self, layout: Layout) -> set[str]:
        return {
            value.member[0]
            for leaf in layout.pointers
            if self.is_node(leaf.target)
            for value in self.stored((layout.name, leaf.name))
            if value.target == leaf.target and value.member[0] not in (layout.name, leaf.target)
            if is_struct(self.layouts.get(value.member[0]))
        }

    def dummies(self, members: Sequence[Member]) -> int:
        """How many cells a constructor gives an empty structure with these fields."""
        made: dict[str, set[Value]] = {}
        readers = {name for member in members for name, _ in self.file.reads[member]}
        for member in members:
            if Use.TESTED in self.file.members[member]:
                return 0
            for store in self.traits.stores[member]:
                if store.place.path.is_new or (
                    store.function not in readers and ZERO not in self.stored(member)
                ):
                    made.setdefault(store.function, set()).update(v for v in store.values if v.path.is_new)
        return min(map(len, made.values()), default=0)

    def inserts_at(self, head: Member) -> bool:
        """The function, which is no constructor, puts a new cell where other functions put NULL."""
        own = {value for store in self.own.stores if store.place.member == head for value in store.values}
        layout, reset = self.layouts.get(head[0]), {s.place.member for s in self.own.stores if s.step is None}
        sets_all = not layout or all((layout.name, leaf.name) in reset for leaf in layout.fields)
        builds = self.is_helper or ZERO in own or sets_all
        return not builds and ZERO in self.stored(head) and any(value.path.is_new for value in own)

    def filled_together(self, one: Member, other: Member) -> bool:
        return any(value.path.is_new for value in self.stored(one) & self.stored(other))

    # Hooks

    def stand_in(self, pointer: Path | None, member: Member) -> str | None:
        """The function to give a pointer that is called, which is known by its path or else its field."""
        for callee, kind, *_ in sorted(
            self.own.callbacks, key=lambda call: (call.type[1] is None, call.callee)
        ):
            if callee.path == pointer or (member[0] and callee.member == member):
                return self.program.stand_ins.get((self.role(callee), kind))
        return None

    def role(self, pointer: Value) -> ir.Role:
        """What a function pointer stands for: what the file puts there, or else what its calls look like."""
        return self.evident_role(pointer) or self._role_by_use(pointer)

    def evident_role(self, pointer: Value) -> ir.Role | None:
        if role := stand_ins.named_role(re.split("[.&%]", _name_of(pointer))[-1], self.settings):
            return role
        members, work = {pointer.member}, [pointer.member]
        while work and pointer.member[0]:
            member = work.pop()
            item = self.program.globals.get(member[0][1:])
            initial = [
                f"&{value.var}" for _, _, value in (item and item.initial) or () if isinstance(value, ir.Addr)
            ]
            for root in sorted({*initial, *(value.path.root for value in self.stored(member))}):
                if root[:1] == "&" and (role := wrappers.role(self._unit, root[1:])) != "callback":
                    return role
            sources = {value.member for value in self.stored(member) if value.member[0]} - members
            members |= sources
            work += sources
        return None

    def _role_by_use(self, pointer: Value) -> ir.Role:
        """One that turns sizes into a block allocates, and one beside it that only takes a typed cell frees."""
        for call in (call for call in self.own.callbacks if call.callee.path == pointer.path):
            params, result = call.type
            if self._resizes(call):
                return "realloc"
            if self._allocates(call):
                return "calloc" if len(params) == 2 and not params[0].pointer else "malloc"
            if not result and call.arguments and any(value.target for value in call.arguments[-1]):
                others = (
                    other for other in self.file.callbacks | self.own.callbacks if self._allocates(other)
                )
                if any(_owner(other.callee) == _owner(pointer) for other in others):
                    return "free"
        return "callback"

    def _resizes(self, call: Callback) -> bool:
        """It takes a block and ends in a size, and its result is put where that block came from."""
        params, result = call.type
        if not result or not result.pointer or len(params) < 2 or params[-1].pointer:
            return False
        twins = (other for other in self.file.callbacks if other.result == call.result)
        members = (value.member for other in twins for values in other.arguments for value in values)
        made = {value.path for value in call.result}
        return any(value.path in made for member in members if member[0] for value in self.stored(member))

    @staticmethod
    def _allocates(call: Callback) -> bool:
        params, result = call.type
        is_sized = (
            0 < len(params) <= 2 and not params[-1].pointer and params[-1].size == (result and result.size)
        )
        return bool(result and result.pointer and is_sized)

    # Links

    def is_node(self, name: str | None) -> bool:
        layout = self.layouts.get(name)
        own = [leaf for leaf in layout.pointers if leaf.target == name] if layout else []
        if self.is_flat and not self.own.types[name or ""] & (Use.WALKED | Use.FREED):
            return False
        if (
            layout
            and len(own) == 1
            and not (self.file.members[layout.name, own[0].name] or self.stored((layout.name, own[0].name)))
        ):
            return False
        if layout and len(own) == 1 and Use.FOLLOWED not in self.file.members[layout.name, own[0].name]:
            # It only names an owner, if the struct leads to others that point back to it.
            parts = filter(
                None, (self.layouts.get(leaf.target) for leaf in layout.pointers if leaf not in own)
            )
            return not any(
                leaf.target == name for part in parts for leaf in part.pointers if not part.is_scalar
            )
        return bool(own)

    def container(self, link: Layout) -> tuple[Layout, int] | None:
        """The struct that embeds this link, with its offset, if the function goes from one to the other."""
        casts = sorted((name, -value.offset) for value, name in self.own.casts if value.target == link.name)
        for name, offset in casts:
            layout = self.program.layouts.get(name)
            if layout and any(member[1:] == (offset, link.name) for member in layout.members):
                return layout, offset
        return None

    def spines(self, layout: Layout, loops: bool) -> list[tuple[int, Spine]]:
        """The plausible readings, each with a cost."""
        forward, backs, tails = self._directions(layout)
        links = [leaf for leaf in forward if self._is_used(layout, leaf, self.file)]
        if not links or self.traits.branch(layout, forward) or self._are_alike(layout, forward):
            links = forward
        readings = [(0, tuple(links))]
        if len(links) > 1 and not self.traits.branch(layout, links):
            used = tuple(leaf for leaf in links if self._is_used(layout, leaf, self.own))
            readings += [(1, (leaf,)) for leaf in used] if len(used) < 2 or self.is_tangled(layout) else []
        found = []
        for cost, chosen in readings:
            family = chosen[0].name.rpartition(".")[0]
            fitting = [f for f in backs if f not in chosen and f.name.rpartition(".")[0] == family]
            back = max(fitting, key=lambda f: self._is_used(layout, f, self.own), default=None)
            spine = Spine(layout, chosen, back)
            idle = back and not self.touches(spine, back) and not self.container(layout)
            if idle and Use.FREED in self.own.types[layout.name] and spine.is_tree:
                spine = spine._replace(back=None)
            if (
                back
                and not spine.is_tree
                and back.target == layout.name
                and not self._is_walked(layout, chosen[0])
            ):
                found.append((cost + 1, Spine(layout, (back,), chosen[0])))  # Either may be the forward link.
            if spine.is_tree:
                found.append((cost, spine))
            elif tails and not back and tails[0] not in chosen:
                found += [
                    (cost, spine._replace(closure="tail", tail=tails[0])),
                    (cost + 1, spine._replace(back=tails[0])),
                ]
            else:
                found += [
                    (cost + more, spine._replace(closure=end)) for more, end in self._closures(spine, loops)
                ]
        return [(cost, self._embedded(spine)) for cost, spine in found]

    def _directions(self, layout: Layout) -> tuple[list[Field], list[Field], list[Field]]:
        """Its pointers to its own kind: the forward links, the back links, and those to a last cell."""
        own, traits = [leaf for leaf in layout.pointers if leaf.target == layout.name], self.traits
        backs = traits.back_links(layout, own)
        rest = {leaf: (layout.name, leaf.name) for leaf in own if leaf not in backs}
        tails = [
            leaf
            for leaf, member in rest.items()
            if not self.file.moves[member]
            if any(traits.is_tail(member, link) for link in rest.values() if link != member)
        ]
        by_address = (
            (leaf, (layout.name, leaf.name)) for leaf in layout.pointers if leaf.target == layout.name + " *"
        )
        backs += [
            leaf for leaf, member in by_address if not traits.is_indexed(member) and not self.owns(member)
        ]
        return [leaf for leaf in rest if leaf not in tails] or own[:1], backs, tails

    def _are_alike(self, layout: Layout, links: Sequence[Field]) -> bool:
        """Each is given what another holds, as in a rotation."""
        members = {(layout.name, leaf.name) for leaf in links}
        return all(self.traits.sources(member) & (members - {member}) for member in members)

    def reads(self, spine: Spine, link: Field | None) -> bool:
        return Use.READ in self.own.members[self.member(spine, link)]

    def touches(self, spine: Spine, link: Field) -> bool:
        member = self.member(spine, link)
        return self.reads(spine, link) or any(store.place.member == member for store in self.own.stores)

    @staticmethod
    def member(spine: Spine, link: Field | None) -> Member:
        """Code reaches an embedded link through the link's own type."""
        if link is None:
            return "", "?"
        for path, offset, name in spine.layout.members:
            if offset == spine.entry and name == spine.links[0].target:
                return name, link.name.removeprefix(path + ".")
        return spine.layout.name, link.name

    def ends_at_null(self, spine: Spine, head: Member) -> bool:
        """Some function looks for the NULL at the end of the list."""
        link = (spine.layout.name, spine.links[0].name)
        return Use.TESTED in self.file.members[link] | self.file.members[head]

    def is_tangled(self, layout: Layout) -> bool:
        """Its pointers to its own kind are more than those of one list or one tree."""
        forward, backs, _ = self._directions(layout)
        used = [leaf for leaf in forward if self._is_used(layout, leaf, self.file)]
        if len(used) < 2:
            return False
        if any(not self.traits.leads_back(layout, leaf, back) for leaf in used for back in backs):
            return True
        are_walked = all(self._is_walked(layout, leaf) for leaf in used)
        return (len(used) > 2 or are_walked) and not self.traits.branch(layout, used)

    def is_unclear(self, layout: Layout) -> bool:
        """Several links are used, and no code shows them to be those of a tree or of a doubly linked list."""
        used = [leaf for leaf in self._directions(layout)[0] if self._is_used(layout, leaf, self.file)]
        if len(used) < 2 or self.traits.branch(layout, used) or self._are_alike(layout, used):
            return False
        walked = {(layout.name, leaf.name) for leaf in used if self._is_walked(layout, leaf)}
        spliced = {source for link in walked for source in self.traits.sources(link) - {link}}
        return len(walked) != 1 or any((layout.name, leaf.name) not in walked | spliced for leaf in used)

    def _is_walked(self, layout: Layout, link: Field) -> bool:
        return bool(self.file.moves[layout.name, link.name])

    def _embedded(self, spine: Spine) -> Spine:
        if (found := self.container(spine.layout)) is None:
            return spine
        layout, entry = found
        links = tuple(layout.by_offset[entry + leaf.offset] for leaf in spine.links)
        back = spine.back and layout.by_offset[entry + spine.back.offset]
        return Spine(layout, links, back, spine.closure, None, entry)

    @staticmethod
    def _is_used(layout: Layout, leaf: Field, where: Usage) -> bool:
        return Use.READ in where.members[layout.name, leaf.name]

    def _closures(self, spine: Spine, loops: bool) -> list[tuple[int, Closure]]:
        """What the function itself suggests comes first. Without any sign, a ring is as likely as a list."""
        own, anywhere = self._signs(spine, self.own), self._signs(spine, self.file)
        own -= {"ring"} if anywhere == {"null"} else set()
        link = (spine.layout.name, spine.links[0].name)
        if not own | anywhere:
            guarded = any(Use.GUARDED in use for use in self.own.paths.values())
            headers = (
                other for other in self.layouts.named.values() if is_struct(other) and other.name != link[0]
            )
            held = any(leaf.target == link[0] for header in headers for leaf in header.pointers)
            if Use.COMPARED in self.own.members[link]:
                return [(0, "null"), (4, "ring")]
            as_likely = self.reads(spine, spine.links[0]) and not (loops or guarded or held)
            return [(0, "null"), (0, "ring")] if as_likely else [(0, "null")]
        likely = own | {"tail"} & anywhere if own == {"null"} else own or anywhere
        if "ring" in own or ("ring" in anywhere and Use.TESTED not in self.file.members[link]):
            likely = {"ring"}
        elif "tail" in likely and "ring" not in anywhere:
            likely = {"tail"}
        return [(0 if end in likely else 1, end) for end in sorted(own | anywhere)]

    def _signs(self, spine: Spine, where: Usage) -> set[Closure]:
        link = (spine.layout.name, spine.links[0].name)
        back = (spine.layout.name, spine.back.name if spine.back else "")
        signs: set[Closure] = {"null"} if Use.TESTED in where.members[link] else set()
        cut = {
            store.function for store in where.stores if store.place.member == link and store.values == {ZERO}
        }
        signs.update(("null",) if cut else ())
        closed: dict[str, set[Member]] = {}
        for store in where.stores:
            if store.loop:
                closed.setdefault(store.function, set()).add(store.place.member)
            elif store.place.member == link and any(
                self._closes(store, value, link) for value in store.values
            ):
                signs.update(
                    () if Use.TESTED in self.file.members[link] or store.function in cut else ("ring",)
                )
        for members in closed.values():
            signs.update(("ring",) if link in members else ("tail",) if back in members else ())
        for cursor, head in where.comparisons:
            for first in head if len(head) == 1 and cursor else ():
                if all(
                    v.member == link and first.path.leads_to(v.path) and v.target == first.target
                    for v in cursor
                ):
                    signs.add("ring")
        return signs

    def _closes(self, store: Store, value: Value, link: Member) -> bool:
        """`last->next = first`, for two globals or two fields of one header."""
        last, first = store.holder, value.path
        if (
            len(last.steps) != len(first.steps)
            or not last.steps
            or last == first
            or self.is_node(value.member[0])
        ):
            return False
        are_globals = last.root[0] == first.root[0] == "&" and len(last.steps) == 1
        are_beside = are_globals or (last.root, last.steps[:-1]) == (first.root, first.steps[:-1])
        return are_beside and any(self.traits.is_tail(member, link) for member in store.through)
