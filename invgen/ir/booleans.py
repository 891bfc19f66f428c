"""Which reads of a `_Bool` may find neither 0 nor 1 (C11 6.2.6.1p5)."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from enum import Flag, auto
from functools import cache, lru_cache

from invgen import ir
from invgen.ir import facts
from invgen.ir.pointers import Frame, Made, Pointers, Site, Step, extent
from invgen.ir.regions import FAR, Region

MAX_ITEMS = 64
"""The items of a longer array are not followed one by one."""


class Doubt(Flag):
    """Why a `_Bool` may be invalid. No invariant that is inferred rules out the first two, even where runs do."""

    ITEM = auto()
    """It lies in an array whose items may not all have been set."""
    TAGGED = auto()
    """It shares its byte with another type, in a block that holds a number to branch on."""
    ANY = auto()


Leads = frozenset[tuple[Frame, ir.Expr, bool, int]]
"""What surely points into a new block, and at which offset: an expression, or with True, what is stored at one."""


def is_boolean(function: ir.Function, key: str) -> bool:
    return function.variables[key].layout.name == "_Bool"


def unset_registers(program: ir.Program) -> Iterator[tuple[Site, str, int]]:
    """Each use that some path reaches before any assignment, with its `Declare`.

    A result counts only if a call takes it. An optimiser may give each use of any integer its own value.
    """
    calls = [i for f in program.functions.values() for i in f.code if isinstance(i, ir.Call) and i.dst]
    taken = facts.address_taken(program)
    wanted = {name for call in calls for name in facts.callees(call, taken)}
    for name, function in program.functions.items():
        for start, item in enumerate(function.code):
            if not isinstance(item, ir.Declare) or item.var not in function.live[start + 1]:
                continue
            is_number = program.is_optimised and not function.variables[item.var].value.scalar.pointer
            if not is_number and not is_boolean(function, item.var):
                continue
            work, seen = [start + 1], {start + 1}
            for pc in (pc for pc in work if item.var in function.live[pc]):
                use = function.code[pc]
                is_dropped = isinstance(use, ir.Return) and name not in wanted
                if item.var in facts.registers(facts.operands(use)) and not is_dropped:
                    yield (name, pc), item.var, start
                if facts.written(use) != item.var:
                    work += (later := set(facts.successors(use, pc)) - seen)
                    seen |= later


def doubted_loads(pointers: Pointers) -> dict[Site, Doubt]:
    found: dict[Site, Doubt] = {}
    history = cache(lambda: _History(pointers))
    for frame, pc, item in pointers.steps():
        if isinstance(item, ir.Load) and is_boolean(frame.function, item.dst):
            site = frame.function.name, pc
            for region in pointers.of(frame, item.address):
                if doubt := history().doubt((frame, pc), region):
                    found[site] = doubt | found.get(site, doubt)
    return found


class _History:
    def __init__(self, pointers: Pointers) -> None:
        self._pointers = pointers
        self._writes: dict[Hashable, list[tuple[Region, int, Step | bool]]] = defaultdict(list)
        """Each with its size, and with whether all its bytes are 0 or 1, or else the step that copies them."""
        self._tags: dict[Hashable, list[Region]] = defaultdict(list)
        self._unset = cache(self._before_write)
        self._has_cuts = bool(facts.recursive(pointers.program)) or any(
            isinstance(item, ir.Head) for _, _, item in pointers.steps()
        )
        """If not, a proof sees each write."""
        for key, variable in pointers.program.globals.items():
            for offset, scalar, value in variable.initial or ():
                self._writes[key].append((Region(key, at=offset), scalar.size, _is_bits(None, value)))
        for frame, pc, item in pointers.steps():
            what: Step | bool
            match item:
                case ir.Load(dst, address, scalar) if not scalar.pointer and dst in _tested(frame.function):
                    for region in pointers.of(frame, address):
                        self._tags[region.block].append(region)
                    continue
                case ir.Store(address, value, scalar):
                    size, what = scalar.size, frame.function.is_stand_in or _is_bits(frame.function, value)
                case ir.Fill(address, value, count):
                    size, what = extent(count), _is_bits(frame.function, value)
                case ir.Receive(address, count):
                    size, what = extent(count), False
                case ir.Copy(address, _, count):
                    size, what = extent(count), (frame, pc)
                case _:
                    continue
            for region in pointers.accessed(frame, address, size if isinstance(item, ir.Store) else 1):
                self._writes[region.block].append((region, size, what))

    def doubt(self, step: Step, byte: Region) -> Doubt:
        """Follows the byte back through each copy."""
        found, work, seen = Doubt(0), [(step, byte)], {(step, byte)}
        for step, byte in work:
            self._pointers.spend(1 + len(self._writes[byte.block]))
            writes = [write for write in self._writes[byte.block] if write[0].covers(write[1], byte, 1)]
            for target, size, what in writes:
                if len(work) > MAX_ITEMS**2:
                    return Doubt.ANY
                if what is False:
                    is_member = (
                        target.overlaps(1, byte, 1) and size <= 8 and any(w[1:] == (1, True) for w in writes)
                    )
                    if not (self._has_cuts and is_member and any(self._has_tag(at) for _, at in work)):
                        return Doubt.ANY
                    found |= Doubt.TAGGED
                elif what is not True and isinstance(copy := what[0].function.code[what[1]], ir.Copy):
                    sources = self._pointers.of(what[0], copy.source)
                    earlier = dict.fromkeys((what, byte.carried(target, at, size)) for at in sources)
                    work += [origin for origin in earlier if origin not in seen]
                    seen.update(earlier)
            if any(step in self._unset(byte.block, *span) for span in self._spans(byte)):
                if not self._has_cuts or all(target.is_exact and size < FAR for target, size, _ in writes):
                    return Doubt.ANY
                found |= Doubt.ITEM
        return found

    def _has_tag(self, byte: Region) -> bool:
        return any(not tag.overlaps(1, byte, 1) for tag in self._tags[byte.block])

    def _spans(self, byte: Region) -> list[tuple[int, int]]:
        """The first and the last offset of stretches that hold all of it."""
        size = self._pointers.size(byte.block) or FAR
        ranges = [range(s * max(a, -size // s), s * min(b, size // s) + 1, s) for s, a, b in byte.subscripts]
        if len(ranges) > 2 or any(r.stop - r.start > 2 * MAX_ITEMS * r.step for r in ranges):
            low, high = (byte.offset + sum(r[end] for r in ranges) for end in (0, -1))
            return [(max(low, 0), min(high, size - 1))]
        offsets = (byte.offset + sum(steps) for steps in itertools.product(*ranges))
        return [(offset, offset) for offset in offsets if 0 <= offset < size]

    def _before_write(self, block: Hashable, low: int, high: int) -> set[Step]:
        """The steps that may run while a block has been made, and these bytes of it have not been written."""
        if not isinstance(block, Made):
            return set()
        frame, starts = block.frame, dict[Step, Leads]()
        for pc, item in enumerate(frame.function.code):
            if isinstance(item, ir.Declare) and item.var == block.place:
                starts[frame, pc + 1] = frozenset({(frame, ir.Addr(item.var), False, 0)})
            elif isinstance(item, ir.Alloc) and pc == block.place and not item.zeroed:
                starts[frame, pc + 1] = frozenset({(frame, ir.Reg(item.dst), False, 0)})
        known, work = starts, list(starts)
        while work:
            self._pointers.spend(4)
            for step, leads in _following(*(at := work.pop()), known[at], low, high):
                if step not in known or not known[step] <= leads:
                    known[step] = known.get(step, leads) & leads
                    work.append(step)
        return set(known)


@lru_cache(maxsize=256)
def _tested(function: ir.Function) -> set[str]:
    return facts.registers(item.condition for item in function.code if isinstance(item, ir.Branch))


def _is_bits(function: ir.Function | None, value: ir.Expr) -> bool:
    match value:
        case ir.Const(number):
            return number >= 0 and not number & ~0x0101010101010101
        case ir.Cast(_, _, inner):
            return _is_bits(function, inner)
        case ir.Reg(key):
            return function is not None and is_boolean(function, key)
    return isinstance(value, ir.Compare)


def _offset(frame: Frame, pointer: ir.Expr, leads: Leads) -> int | None:
    if isinstance(pointer, ir.Offset) and isinstance(pointer.index, ir.Const):
        start = _offset(frame, pointer.base, leads)
        return None if start is None else start + pointer.index.value * pointer.scale
    return next((lead[3] for lead in leads if lead[:3] == (frame, pointer, False)), None)


def _following(frame: Frame, pc: int, leads: Leads, low: int, high: int) -> Iterator[tuple[Step, Leads]]:
    """Nothing, where the bytes are written or the block ends."""

    def offset(pointer: ir.Expr) -> int | None:
        return _offset(frame, pointer, leads)

    item, result, later = frame.function.code[pc], None, facts.successors(frame.function.code[pc], pc)
    in_registers = frozenset(lead for lead in leads if not lead[2])
    match item:
        case ir.Store(address) | ir.Fill(address) | ir.Copy(address) if (at := offset(address)) is not None:
            size = ir.Const(item.type.size) if isinstance(item, ir.Store) else item.size
            if isinstance(size, ir.Const) and at <= low and high < at + size.value:
                return
        case ir.Store(address, value, scalar) if scalar.pointer:
            at = offset(value)
            leads = in_registers if at is None else in_registers | {(frame, address, True, at)}
        case ir.Copy() | ir.Fill() | ir.Permute():
            leads = in_registers
        case ir.Load(_, address):
            result = next((lead[3] for lead in leads if lead[:3] == (frame, address, True)), None)
        case ir.Assign(_, value):
            result = offset(value)
        case ir.Branch(ir.Compare("==" | "!=" as op, _, pointer, ir.Const(0))) if offset(pointer) is not None:
            later = (later[op == "=="],)
        case ir.Free(pointer) if offset(pointer) == 0:
            return
        case ir.Release(key) if offset(ir.Addr(key)) == 0:
            return
        case ir.Call(_, _, args) if pc in frame.callees:
            for callee in frame.callees[pc]:
                given = zip(callee.function.params, map(offset, args), strict=False)
                passed = {(callee, ir.Reg(key), False, at) for key, at in given if at is not None}
                yield (callee, 0), frozenset(lead for lead in in_registers if lead[0] is not callee) | passed
            return
        case ir.Return(value) if not any(
            lead[0] is frame and type(lead[1]) is ir.Addr for lead in in_registers
        ):
            kept = frozenset(lead for lead in in_registers if lead[0] is not frame)
            for caller, call in frame.callers:
                yield (caller, call + 1), _assigned(caller, call, kept, offset(value) if value else None)
    yield from (((frame, to), _assigned(frame, pc, leads, result)) for to in later)


def _assigned(frame: Frame, pc: int, leads: Leads, offset: int | None) -> Leads:
    if (key := facts.written(frame.function.code[pc])) is None:
        return leads
    kept = frozenset(lead for lead in leads if lead[0] is not frame or key not in facts.registers([lead[1]]))
    return kept if offset is None else kept | {(frame, ir.Reg(key), False, offset)}
