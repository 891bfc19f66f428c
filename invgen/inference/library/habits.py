"""What a file's types and functions say about its structures: links, owners, counters and hooks."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from invgen import ir
from invgen.c.frontend import Unit
from invgen.c.library import stand_ins
from invgen.errors import Deadline
from invgen.inference.library import usage
from invgen.inference.library.usage import COMPUTED, CONSTANT, ZERO, Member, Path, Store, Usage, Use, Value
from invgen.ir import facts, writes
from invgen.layout import INT, Field, Layout, Layouts
from invgen.logic.terms import Term, constant
from invgen.settings import Settings


def words(name: str) -> set[str]:
    """Of the last part of a name such as `link.tqe_prev` or `leftChild`."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+|[0-9]+", re.split("[.>]", name)[-1])}


BACK = words("prev previous prv pred predecessor before back blink parent father par up p")
TAIL = words("tail last rear back end newest")
FIRST = words("head hd h first front root top list lst tree start")
COUNT = words("size len length count cnt n num nelem nelems nitems total")
CURSOR = words("cur curr current cursor pos position iter it")
_BRANCH = words("left right l r child children kids sibling llink rlink lchild rchild mid lo hi")
_BUILD = words("init initialize initialise new create make build setup")
_RELEASE = re.compile("free|dealloc|release|destroy|destruct|dispose|delete|dtor", re.IGNORECASE)
_LIBRARY: dict[str, ir.Role] = {"&malloc": "malloc", "&calloc": "calloc", "&free": "free"}

MAX_TABLE = 16

Closure = Literal["null", "ring", "tail"]
"""How a list ends: at NULL, at its first cell, or at NULL with a first cell that points to the last."""


def is_struct(layout: Layout | None) -> bool:
    return layout is not None and bool(layout.fields) and not layout.fields[0].name.startswith("[")


def _name_of(pointer: Value) -> str:
    return pointer.member[0] if pointer.member[1] == "[0]" else pointer.member[1] or pointer.path.root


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
    below: int = 0
    """For a number in place of a pointer: it is an index into so many."""


_SURVEYS: WeakKeyDictionary[Unit, tuple[Usage, Layouts]] = WeakKeyDictionary()


def _survey(programs: Iterable[ir.Program], deadline: Deadline) -> tuple[Usage, Layouts]:
    found, layouts, seen = Usage(), Layouts(), set[str]()
    for program in programs:
        layouts.named.update(program.layouts.named)
        if not program.functions.keys() <= seen:
            found.changed |= program.globals.keys() - writes.unchanged(program, program.functions)
        for name in program.functions.keys() - seen:
            seen.add(name)
            usage.add_function(found, program, program.functions[name], deadline)
    return found, layouts


class Habits:
    """`own` is what the entry function does, and `file` what any function does."""

    def __init__(
        self, program: ir.Program, unit: Unit | None, settings: Settings, deadline: Deadline
    ) -> None:
        self.program, self.settings, self.own = program, settings, usage.of_entry(program, deadline)
        if unit is not None and unit not in _SURVEYS:
            _SURVEYS[unit] = _survey(map(unit.program, unit.defined), deadline)
        self.file, self.layouts = _survey([program], deadline) if unit is None else _SURVEYS[unit]
        self.sizes: dict[Member, Size] = {}
        """What runs have shown of the pointers in these fields and parameters."""
        self.is_helper = program.entry in self.file.called
        self.is_static = unit is not None and unit.symbols[program.entry].static
        self._stores: dict[Member, list[Store]] = {}
        for store in self.file.stores:
            self._stores.setdefault(store.place.member, []).append(store)
        for callee, _, arguments in self.own.callbacks:
            if self.role(callee) == "free":
                self.own.mark(arguments[-1] if arguments else (), Use.FREED)

    @cached_property
    def counts_in_int(self) -> bool:
        """A loop steps an `int`, which a string of any length could overflow."""
        loops = filter(usage.has_loop, self.program.functions.values())
        parts = (part for f in loops for i in f.code for part in facts.parts(facts.operands(i)))
        return any(isinstance(part, ir.Binary) and part.type == INT and not part.wraps for part in parts)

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
        return {value for store in self._stores.get(member, ()) for value in store.values}

    def owns(self, member: Member) -> bool:
        """Some function puts a new block there, or frees what it finds there."""
        return Use.FREED in self.file.members[member] or any(v.path.is_new for v in self.stored(member))

    def counts(self, member: Member, name: str) -> bool:
        return bool(words(name) & COUNT) and (
            any(store.step for store in self._stores.get(member, ())) or member[0][0] != "&"
        )

    def is_bookkeeping(self, member: Member) -> bool:
        """An integer that the code works out, such as a height or a colour, not one that it is handed."""
        return bool(self.stored(member) & {COMPUTED, CONSTANT, ZERO})

    def is_view(self, layout: Layout) -> bool:
        """An iterator: it has no head, and its pointers to cells are copied from a struct of another type."""
        leaves = [leaf for leaf in layout.pointers if self.is_node(leaf.target)]
        return not any(words(leaf.name) & FIRST for leaf in leaves) and any(
            value.member[0] not in (layout.name, leaf.target) and is_struct(self.layouts.get(value.member[0]))
            for leaf in leaves
            for value in self.stored((layout.name, leaf.name))
            if value.target == leaf.target
        )

    def dummies(self, members: Iterable[Member]) -> int:
        """How many cells a constructor gives an empty structure with these fields."""
        made: dict[str, set[Value]] = {}
        for member in members:
            if Use.TESTED in self.file.members[member]:
                return 0
            for store in self._stores.get(member, ()):
                if store.place.path.is_new or words(store.function) & {"init", "initialize", "initialise"}:
                    made.setdefault(store.function, set()).update(v for v in store.values if v.path.is_new)
        return min(map(len, made.values()), default=0)

    def inserts_at(self, head: Member) -> bool:
        """The function, which is no constructor, puts a new cell where other functions put NULL."""
        own = {value for store in self.own.stores if store.place.member == head for value in store.values}
        builds = self.is_helper or ZERO in own or words(self.program.entry) & _BUILD
        return not builds and ZERO in self.stored(head) and any(value.path.is_new for value in own)

    def filled_together(self, one: Member, other: Member) -> bool:
        return any(value.path.is_new for value in self.stored(one) & self.stored(other))

    # Hooks

    def stand_in(self, pointer: Path | None, member: Member) -> str | None:
        """The function to give a pointer that is called, which is known by its path or else its field."""
        for callee, kind, _ in sorted(
            self.own.callbacks, key=lambda call: (call.type[1] is None, call.callee)
        ):
            if callee.path == pointer or (member[0] and callee.member == member):
                return self.program.stand_ins.get((self.role(callee), kind))
        return None

    def role(self, pointer: Value) -> ir.Role:
        """What a function pointer stands for: what the file puts there, or else what its calls look like."""
        return self.evident_role(pointer) or self._role_by_name(pointer)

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
            for root in sorted(
                {*initial, *(value.path.root for value in self.stored(member))} & _LIBRARY.keys()
            ):
                return _LIBRARY[root]
            sources = {value.member for value in self.stored(member) if value.member[0]} - members
            members |= sources
            work += sources
        return None

    def _role_by_name(self, pointer: Value) -> ir.Role:
        name = _name_of(pointer)
        for callee, (_, result), arguments in self.own.callbacks:
            if callee.path != pointer.path:
                continue
            if re.search("alloc", name, re.IGNORECASE) and result and not re.search("realloc|dealloc", name):
                return "calloc" if "calloc" in name.lower() else "malloc"
            if _RELEASE.search(name) and arguments and any(value.target for value in arguments[-1]):
                return "free"
        return "callback"

    # Links

    def is_node(self, name: str | None) -> bool:
        layout = self.layouts.get(name)
        own = [leaf for leaf in layout.pointers if leaf.target == name] if layout else []
        if len(own) == 1 and words(own[0].name) & {
            "parent",
            "owner",
        }:  # It links nothing unless it is followed.
            return Use.FOLLOWED in self.file.members[name or "", own[0].name]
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
        own = [leaf for leaf in layout.pointers if leaf.target == layout.name]
        backs = [leaf for leaf in own if words(leaf.name) & BACK] if len(own) > 1 else []
        if not backs and len(own) == 2 and self._mutual(layout, *own):
            backs = [own[0] if words(own[0].name) & {"left", "l", "llink"} else own[1]]
        tails = [leaf for leaf in own if words(leaf.name) & TAIL and leaf not in backs]
        forward = [leaf for leaf in own if leaf not in backs + tails] or own[:1]
        backs += [f for f in layout.pointers if f.target == layout.name + " *" and words(f.name) & BACK]
        links = [f for f in forward if words(f.name) & _BRANCH or self._is_used(layout, f, self.file)]
        readings = [(0, tuple(links or forward[:1]))]
        if len(links) > 1 and not all(words(leaf.name) & _BRANCH or "[" in leaf.name for leaf in links):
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

    def reads(self, spine: Spine, link: Field | None) -> bool:
        return Use.READ in self.own.members[self._member(spine, link)]

    def touches(self, spine: Spine, link: Field) -> bool:
        member = self._member(spine, link)
        return self.reads(spine, link) or any(store.place.member == member for store in self.own.stores)

    @staticmethod
    def _member(spine: Spine, link: Field | None) -> Member:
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
        own = [words(leaf.name) for leaf in layout.pointers if leaf.target == layout.name]
        chained = any(name & {"next", "sibling"} for name in own)
        others = sum(not name & (_BRANCH | BACK | TAIL) for name in own)
        return len(own) > 2 and (chained or others > 0) or sum("next" in name for name in own) > 1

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

    def _mutual(self, layout: Layout, one: Field, other: Field) -> bool:
        """Some function sets `a->one = b` and `b->other = a`."""

        def edges(leaf: Field) -> set[tuple[str, Path, Path]]:
            return {
                (store.function, _holder(store), value.path)
                for store in self._stores.get((layout.name, leaf.name), ())
                for value in store.values
                if store.exact and len(store.values) == 1 and value.path != _holder(store)
            }

        return any((name, b, a) in edges(other) for name, a, b in edges(one))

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
            elif store.place.member == link and any(self._closes(store, value) for value in store.values):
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

    def _closes(self, store: Store, value: Value) -> bool:
        """`last->next = first`, for two globals or two fields of one header."""
        last, first = _holder(store), value.path
        if len(last.steps) != len(first.steps) or not last.steps or last == first:
            return False
        if last.root != first.root:
            are_globals = last.root[0] == first.root[0] == "&" and len(last.steps) == 1
            return are_globals and bool(words(last.root) & TAIL) and not words(first.root) & TAIL
        layout = self.layouts.get(value.member[0])
        if layout is None or self.is_node(layout.name) or last.steps[:-1] != first.steps[:-1]:
            return False
        leaf = layout.by_offset.get(last.steps[-1])
        return leaf is not None and bool(words(leaf.name) & TAIL)


def _holder(store: Store) -> Path:
    """The pointer that is written through."""
    return Path(store.place.path.root, store.place.path.steps[:-1])
