"""What the client holds, who owns what, and which uses of it would be the client's own fault."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from invgen.c.types import Record
from invgen.client.interface import Operation
from invgen.client.parameters import Kind
from invgen.client.protocol import GLOBALS, Port, Protocol, Situation
from invgen.client.sequence import Inner, Name
from invgen.run.memory import Block, Cell, Value

Footprint = dict[Block, None]
GARBAGE = 0xFE
"""Each byte of an uninitialised number."""
_UNSET = {int.from_bytes([GARBAGE] * size, signed=signed) for size in (2, 4, 8) for signed in (False, True)}


class Misuse(Exception):
    """The client may have broken a rule of the library, so nothing that follows counts."""


class Variable:
    """A root owns its footprint. A member lies in its owner's, and a view points into its bases'."""

    def __init__(self, record: Record | None, homes: Sequence[Block], is_struct: bool) -> None:
        self.record, self.homes, self.is_struct = record, homes, is_struct
        """A variable is a struct or a pointer to one. The globals together are one with no record."""
        self.owner: Variable | None = None
        self.bases: list[Variable] = []
        self.footprint: Footprint = {}
        self.usable = True
        self.filled = False
        self.advanced = False
        """A view has just yielded something, which may now be changed through it."""
        self.has_ended = False
        """A view has moved, and yielded nothing."""
        self.least = 0
        """How many blocks it had when it was made."""
        self.first_state = self.state()

    def state(self) -> list[dict[int, Value]]:
        return [contents(block, block.cells) for block in self.blocks]

    @property
    def pointer(self) -> Value:
        if self.is_struct:
            return self.homes[0], 0
        cell = self.homes[0].cells.get(0)
        return cell[1] if cell else 0

    @property
    def blocks(self) -> Sequence[Block]:
        """Those that it names directly."""
        return self.homes if self.is_struct else [p[0]] if type(p := self.pointer) is tuple else []

    @property
    def root(self) -> Variable:
        return self.owner or self

    @property
    def family(self) -> list[Variable]:
        return [self.root, *self.root.bases]


Passed = list[tuple[int, Variable]]
"""The variables that a call is given, by position."""


class Effect:
    """What one call does to the blocks that it can reach."""

    def __init__(self, passed: Passed) -> None:
        self.roots = list(dict.fromkeys(root for _, variable in passed for root in variable.family))
        self.footprints = {root: root.footprint for root in self.roots}
        self.handles = {variable: variable.blocks for _, variable in passed}
        """The blocks that each argument named."""
        self.filled = {root for root in self.roots if root.filled}
        self.before: dict[Block, dict[int, Cell]] = {
            block: block.cells.copy() for root in self.roots for block in (*root.homes, *root.footprint)
        }
        self.changed: list[Block] = []
        self.freed: list[Block] = []

        self.is_refused = False
        """One of its allocations failed."""

    def finish(self, is_refused: bool) -> None:
        self.is_refused = is_refused
        self.changed = [
            block
            for block, old in self.before.items()
            if not block.alive
            or (block.cells != old and contents(block, block.cells) != contents(block, old))
        ]
        self.freed = [block for block in self.changed if not block.alive]

    def touches(self, root: Variable) -> bool:
        footprint = self.footprints.get(root, root.footprint)
        return any(block in footprint or block in root.homes for block in self.changed)

    def relinks(self, block: Block) -> bool:
        """It has set or reset a pointer there."""
        return any(at is block and tuple in (type(old), type(new)) for at, _, old, new in self.updates())

    def updates(self) -> Iterator[tuple[Block, int, Value, Value]]:
        """Each value that changed in a block that lives on: where, from what and to what."""
        for block in self.changed:
            old = self.before[block]
            for offset, cell in block.cells.items():
                if (was := old.get(offset)) != cell and not _is_unset(cell[1]):
                    yield block, offset, was[1] if was else block.fill, cell[1]


class Holdings:
    def __init__(self, protocol: Protocol, globals_: Sequence[Block]) -> None:
        self.protocol, self.interface = protocol, protocol.interface
        self.variables: dict[Name, Variable] = {}
        self.usable: list[tuple[Name, Variable]] = []
        self.lent: set[Block] = set()
        """The client's own strings, items and arrays."""
        self.globals = Variable(None, globals_, True)
        self.globals.footprint = self.reach(globals_)
        self.globals.least = len(self.globals.footprint)

    def reach(self, blocks: Iterable[Block]) -> Footprint:
        work, lent = [block for block in blocks if block.alive], self.lent
        found = dict.fromkeys(work)
        for block in work:
            for _, value in block.cells.values():
                if (
                    type(value) is tuple
                    and (target := value[0]) not in found
                    and target.alive
                    and target.kind != "global"
                    and target not in lent
                ):
                    found[target] = None
                    work.append(target)
        return found

    def add(self, name: Name, variable: Variable) -> Variable:
        variable.footprint = {} if variable.owner else self.reach(variable.blocks)
        variable.least, variable.first_state = len(variable.footprint), variable.state()
        self.variables[name] = variable
        self.usable.append((name, variable))
        return variable

    def inner(self, handle: Variable, place: Inner, record: Record | None, slot: Block) -> Variable | None:
        """The cell at a member, with `slot` as its home. One that the structure was made with may be a dummy."""
        cell = (
            handle.blocks[0].cells.get(place.member.offset)
            if handle.blocks and handle.pointer[1] == 0
            else None
        )
        if place.link and cell and type(first := cell[1]) is tuple:
            cell = first[0].cells.get(place.link.offset) if first[0].alive and not first[1] else None
        if not cell or type(cell[1]) is not tuple or handle.owner or handle.bases or not handle.filled:
            return None
        if (
            cell[1][0] not in handle.footprint
            or cell[1][1]
            or any(cell[1] in born.values() for born in handle.first_state)
        ):
            return None
        slot.cells[0] = cell
        variable = Variable(record, [slot], False)
        variable.owner = handle
        return variable

    def situation(self, passed: Passed) -> Situation:
        return Situation(
            frozenset(at for at, v in passed if any(root.filled for root in v.family)),
            frozenset(at for at, v in passed if v.owner),
            frozenset(at for at, v in passed if v.bases and not v.advanced),
        )

    def is_nested(self, passed: Passed) -> bool:
        """An argument lies in another, or in a structure that the function can get at."""
        given = [variable for _, variable in passed]
        for variable in given:
            if any(root in given for root in variable.family if root is not variable):
                return True
        return any(v.owner and not self.reach(v.blocks).keys().isdisjoint(v.root.blocks) for v in given)

    # Before a call

    def admits(self, op: Operation, passed: Passed) -> bool:
        """Arguments are separate, but for a structure with one of its members or views."""
        if op.resets_globals and len(self.globals.footprint) > self.globals.least:
            return False
        for at, variable in passed:
            if not variable.usable or (at != GLOBALS and not self._fits(op, at, variable)):
                return False
        for (i, a), (j, b) in combinations([item for item in passed if item[0] != GLOBALS], 2):
            if a is b or (a.owner and b.owner and not (a.owner is b.owner is self.globals)):
                return False
            if not set(a.family).isdisjoint(b.family) and self.globals not in a.family:
                is_nested = a in b.family or b in a.family
                if not is_nested or {(op, i), (op, j)} & self.protocol.adopts:
                    return False
            elif any(base.record is y.record for x, y in ((a, b), (b, a)) for base in x.bases):
                return False
        return True

    def _fits(self, op: Operation, at: int, variable: Variable) -> bool:
        parameter, port = op.parameters[at], (op, at)
        if variable.record is not parameter.record or parameter.record is None:
            return False
        if port in self.protocol.changes_base and variable.bases and not variable.advanced:
            return False
        if parameter.kind is Kind.SLOT:
            return not variable.is_struct and not variable.owner and port in self.protocol.reads
        if variable.owner and port in self.protocol.adopts and not parameter.is_sought:
            return False
        if self.protocol.is_initialiser(port, parameter.record) and not (
            parameter.is_sought and variable.owner
        ):
            return False
        if parameter.kind is Kind.VALUE:
            return variable.is_struct
        return variable.pointer != 0 or parameter.is_tested or self.interface.is_node(parameter.record)

    def unrelated(self, passed: Passed) -> Iterator[tuple[tuple[int, Variable], tuple[int, Variable]]]:
        """The separate arguments of which the second could be a part of the first."""
        for one, other in combinations(passed, 2):
            a, b = one[1], other[1]
            if a.record and b.record and a.blocks and b.blocks and set(a.family).isdisjoint(b.family):
                parts = self.interface.parts
                inward, outward = b.record in parts(a.record), a.record in parts(b.record)
                if inward and outward:
                    is_node = self.interface.is_node
                    inward = not b.owner and (bool(a.owner) or is_node(b.record) >= is_node(a.record))
                if inward or outward:
                    yield (one, other) if inward else (other, one)

    def strays(self, passed: Passed) -> list[Variable]:
        """The members that are passed without their owner."""
        given = [variable for _, variable in passed]
        return [v for v in given if v.owner and not any(v.owner in (w, *w.bases) for w in given)]

    # After a call

    def settle(
        self, op: Operation, passed: Passed, effect: Effect, pairs: Sequence[Sequence[tuple[int, Variable]]]
    ) -> None:
        """Works out who owns what now. Raises `Misuse` if the call may have been out of order."""
        strays = self.strays(passed)
        for root in effect.roots:
            root.footprint = self.reach(root.blocks)
            if effect.touches(root):
                self._measure(op, root, effect)
        self._check_cycle(op, passed, effect)
        for member in strays:
            self._check_stray(member, effect)
        for at, variable in passed:
            if not variable.owner and variable.bases:
                self._check_view((op, at), variable, passed, effect)
            self._note_change(op, at, variable, effect)
        for (_, whole), (at, part) in pairs:
            if not self._adopt(op, at, part, whole.root) and not self._adopt(op, at, whole, part.root, False):
                raise Misuse
        for at, variable in passed if op.uses_globals else ():
            if variable is not self.globals and self._adopt(op, at, variable, self.globals):
                variable.usable = variable.is_struct
        self._drop_stale(effect)

    def _measure(self, op: Operation, root: Variable, effect: Effect) -> None:
        """Whether it holds anything: by its counter if it has one, or else by its size and its state."""
        was, now, state = len(effect.footprints[root]), len(root.footprint), root.state()
        if not root.filled and not root.bases and len(state) == len(root.first_state) == 1:
            ones = (at for at, value in state[0].items() if value == 1 and not root.first_state[0].get(at))
            self.protocol.first_counts[root.record].update(ones)
        was_filled, root.filled = root.filled, now > root.least or (was == now and state != root.first_state)
        self._read_counter(root)
        if was_filled and not root.filled and now and not effect.is_refused:
            self.protocol.emptied[root.record].add(op)

    def _read_counter(self, root: Variable) -> None:
        if not root.bases and root.blocks and (offset := self.protocol.counter(root.record)) is not None:
            root.filled = bool(root.state()[0].get(offset))

    def _adopt(self, op: Operation, at: int, part: Variable, root: Variable, notes: bool = True) -> bool:
        if part.root is root.root:
            return root is not self.globals
        if part.owner or not any(block in root.footprint for block in part.blocks):
            return False
        if notes:
            self.protocol.adopts.add((op, at))
        for _, variable in self.usable:
            if variable.root is part and variable is not part:
                variable.owner = root
        part.owner, part.footprint, root.filled = root, {}, True
        return True

    def _check_cycle(self, op: Operation, passed: Passed, effect: Effect) -> None:
        """A tree must not be put into a container that lies inside it."""
        for at, root in passed:
            if root.record and self.interface.is_node(root.record) and root.blocks:
                inner = (v for _, v in passed if v.owner is root and v.record is not root.record)
                if any(inner) and any(new == root.pointer for *_, new in effect.updates()):
                    self.protocol.adopts.add((op, at))
                    raise Misuse

    def _check_stray(self, member: Variable, effect: Effect) -> None:
        """Only its owner may free a member, or change the links of a node."""
        assert member.record
        if not all(block.alive for block in member.blocks):
            raise Misuse
        if self.interface.is_node(member.record) and (
            effect.freed or any(tuple in (type(old), type(new)) for _, _, old, new in effect.updates())
        ):
            raise Misuse

    def _check_view(self, port: Port, view: Variable, passed: Passed, effect: Effect) -> None:
        """An iterator changes its container once for each item that it yields."""
        given = [variable for _, variable in passed]
        if any(effect.touches(base) for base in view.bases if base not in given):
            self.protocol.changes_base.add(port)
            if not view.advanced:
                raise Misuse
            view.advanced = False

    def _note_change(self, op: Operation, at: int, variable: Variable, effect: Effect) -> None:
        root, port, protocol = variable.root, (op, at), self.protocol
        if not effect.touches(root):
            return
        own = variable.blocks
        is_node = variable.record and self.interface.is_node(variable.record)
        if variable.record and any(
            not b.alive for b in (own if own or is_node else effect.handles[variable])
        ):
            protocol.destructors[variable.record][port] = None
        elif variable.owner is None and (variable.is_struct or op.parameters[at].kind is not Kind.SLOT):
            frees = not variable.bases and any(block in effect.footprints[root] for block in effect.freed)
            owns = len(root.footprint) > len(own)
            protocol.frees.update([port] * frees)
            protocol.survives.update([port] * (frees and owns and not any(map(dangles, own))))
            protocol.fills.update([port] * (len(root.footprint) > len(effect.footprints[root])))
            is_gutted = self._is_gutted(port, variable, effect)
            may_end = effect.is_refused or port not in protocol.fills
            if is_gutted or (
                may_end and (frees or not owns) and protocol.may_finalise(port, variable.record)
            ):
                variable.usable = False

    def _is_gutted(self, port: Port, handle: Variable, effect: Effect) -> bool:
        """The call has ended the handle's life, though not that of its block."""
        record, own = handle.record, handle.blocks
        if not record or not own or handle.bases or effect.is_refused or self.interface.is_node(record):
            return False
        now, born = contents(own[0], own[0].cells), next(iter(handle.first_state), {})
        is_bare = any(type(was) is tuple and not _is_live(now.get(at, 0)) for at, was in born.items())
        if is_bare and handle not in effect.filled:
            self.protocol.finalisers.add(port)
        elif dangles(own[0]) and len(handle.footprint) == 1 and self.interface.is_open(record):
            # A function that only empties it would reset some pointer. A caller may have declared the struct.
            self.protocol.finalisers.update([port] * (not effect.relinks(own[0])))
        return is_bare and port in self.protocol.finalisers

    def _drop_stale(self, effect: Effect) -> None:
        """What was freed, what lay in it, and the views of what has changed."""
        for _, variable in self.usable:
            if not all(block.alive for block in variable.blocks):
                variable.usable = False
            elif not variable.owner and variable not in effect.footprints:
                variable.usable &= not any(block in variable.footprint for block in effect.changed)
                variable.usable &= not any(map(effect.touches, variable.bases))
        for _, variable in self.usable:
            if owner := variable.owner:
                block, offset = variable.pointer or (None, 0)
                if owner in effect.footprints and effect.touches(owner):
                    variable.usable &= block in owner.footprint and not offset and block.kind != "global"
            variable.usable &= all(root.usable for root in variable.family)
        self.usable = [item for item in self.usable if item[1].usable]

    def receive(self, name: Name, variable: Variable, effect: Effect) -> None:
        """Takes in what a call has handed out."""
        pointer, blocks = variable.pointer, variable.blocks
        if not variable.is_struct and any(
            v.pointer == pointer and v.record is variable.record for _, v in self.usable
        ):
            return
        if (
            not variable.is_struct
            and pointer != 0
            and (not blocks or not blocks[0].alive or blocks[0] in self.lent)
        ):
            return
        roots = [root for root in effect.roots if root.usable and not root.owner]
        footprint = self.reach(blocks)
        if blocks and blocks[0].kind == "global":
            roots = [self.globals]
        holders = [
            root for root in roots if blocks and (blocks[0] in root.footprint or blocks[0].kind == "global")
        ]
        if owner := min(holders, key=lambda root: len(root.bases), default=None):
            if owner.record is variable.record and effect.changed and owner.blocks[0] in footprint:
                raise Misuse  # Each leads to the other, so either may be the head.
            variable.owner = owner
        else:
            variable.filled = any(root.filled for root in effect.roots)
            for root in (root for root in roots if not footprint.keys().isdisjoint(root.footprint)):
                if root.record is variable.record and root.blocks[0] in footprint:
                    self._succeed(root, variable)
                else:
                    variable.bases.append(root)
            self._read_counter(variable)
        self.add(name, variable)
        self._accompany(variable, effect)

    def _accompany(self, variable: Variable, effect: Effect) -> None:
        """A struct that a call only fills in from a structure may be a position in it, though it holds no pointer."""
        record = variable.record
        if not record or not variable.is_struct or variable.bases or len(variable.footprint) != 1:
            return
        for root in effect.roots if not self.interface.is_node(record) else ():
            is_source = root.usable and not root.bases and not effect.touches(root)
            is_owner = any(block.kind == "heap" for block in root.footprint)
            if is_source and is_owner and root.record and self.interface.go_together(record, root.record):
                variable.bases.append(root)

    def _succeed(self, old: Variable, new: Variable) -> None:
        """A list or a tree has a new first cell."""
        for _, variable in self.usable:
            if old in variable.bases:
                variable.usable = False
            elif variable.root is old and variable is not old:
                variable.owner = new
        old.owner, old.footprint, new.filled = new, {}, True

    def watch(self, passed: Passed, effect: Effect) -> None:
        """An argument that has come to point into another is a view of it."""
        for _, variable in passed:
            if variable.usable and not variable.owner and variable.record and effect.touches(variable):
                for root in effect.roots:
                    is_new = (
                        root is not variable and root not in variable.bases and variable not in root.bases
                    )
                    if is_new and root.usable and not variable.footprint.keys().isdisjoint(root.footprint):
                        variable.bases.append(root)
                self._accompany(variable, effect)


def _is_unset(value: Value) -> bool:
    return value[0].kind == "uninitialised" if type(value) is tuple else value in _UNSET


def _is_live(value: Value) -> bool:
    return type(value) is tuple and not value[0].died


def contents(block: Block, cells: dict[int, Cell]) -> dict[int, Value]:
    """Without the zeros that a zeroed block holds anyway, and what a read has made of uninitialised memory."""
    if block.fill == 0:
        return {offset: value for offset, (_, value) in cells.items() if value != 0}
    return {at: v for at, (_, v) in cells.items() if not _is_unset(v)}


def dangles(block: Block) -> bool:
    return any(type(value) is tuple and value[0].died for _, value in block.cells.values())
