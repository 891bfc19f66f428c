"""The accesses for which it matters how bytes or pointers were made, since a formula says only what they hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Set
from contextlib import suppress
from math import gcd, inf
from typing import NamedTuple
from weakref import WeakKeyDictionary

from invgen import ir
from invgen.errors import Deadline
from invgen.ir import aliasing, booleans, facts, fold, members
from invgen.ir.booleans import Doubt
from invgen.ir.pointers import MESSAGE, Frame, Made, Outside, Pointers, Site, Step, TooMuch, extent
from invgen.ir.regions import Region

ATTEMPTS = ((0, 20_000), (2, 100_000), (12, 100_000))
"""While there are hazards, contexts are told apart by more calls. Each attempt has a budget, of about 3 µs a unit."""
NO_BIT = ir.Unsupported.of("a `_Bool` that may be neither 0 nor 1")


class Disputed(NamedTuple):
    """Bytes that may be written as one type and read as another, with what a proof can tell their block by."""

    region: Region
    """Its block is True for one that the program allocates, False for a variable, and else from outside."""
    size: int | None


class Hazards(NamedTuple):
    reads: Mapping[Site, Set[Disputed]]
    """There they may not rely on what a formula has said."""
    writes: Mapping[Site, Set[Disputed]]
    """They must be shown to go elsewhere."""
    booleans: Mapping[Site, Doubt]
    misaligned: Set[Site]
    """The accesses through pointers that may be so, with or without a conversion that shows it."""
    registers: Mapping[Site, Set[str]]
    """The `_Bool`s that it uses, and that may not have been set."""
    numbers: Mapping[Site, Set[tuple[str, int]]]
    """In an optimised build, the same for other integers, each with the place of its `Declare`."""
    members: members.Table
    spoilers: Set[Site]
    """Each `Borrow` that may end a string which is used later."""
    spoilt_buffers: Set[type]
    """`Arm` if something else may write to a `jmp_buf` after its `setjmp`. `Leap` if the program may write to, or
    allocate, one that it jumps to."""


_known: WeakKeyDictionary[ir.Program, Hazards] = WeakKeyDictionary()


def of(program: ir.Program, deadline: Deadline) -> Hazards:
    if program not in _known:
        registers, numbers = defaultdict(set), defaultdict(set)
        for site, key, start in booleans.unset_registers(program):
            if booleans.is_boolean(program.functions[site[0]], key):
                registers[site].add(key)
            else:
                numbers[site].add((key, start))

        def at(depth: int, budget: float) -> Hazards:
            pointers = Pointers(program, depth, budget, Deadline(deadline.at))
            doubts, misaligned = booleans.doubted_loads(pointers), set(_misaligned(pointers))
            return Hazards(
                *_punned(pointers),
                doubts,
                misaligned,
                {},
                {},
                members.table(pointers),
                set(_spoilers(pointers)),
                set(_spoilt_buffers(pointers)),
            )

        found = None
        for depth, budget in ATTEMPTS:
            with suppress(TooMuch):
                found = at(depth, budget) if found is None or any(found._replace(members={})) else found
        _known[program] = (found or at(0, inf))._replace(registers=registers, numbers=numbers)
    return _known[program]


def _punned(pointers: Pointers) -> tuple[dict[Site, set[Disputed]], dict[Site, set[Disputed]]]:
    """Of each pair the read is checked, unless it takes a pointer and the block lacks the struct of the write."""
    reads: dict[tuple[Region, int, str], set[Site]] = defaultdict(set)
    writes: dict[Hashable, dict[tuple[Region, int, str], set[Site]]] = defaultdict(lambda: defaultdict(set))
    for frame, pc, item in pointers.steps():
        if not isinstance(item, ir.Load | ir.Store | ir.Copy) or not item.alias:
            continue
        size, site = (
            extent(item.size) if isinstance(item, ir.Copy) else item.type.size,
            (frame.function.name, pc),
        )
        for region in (
            () if isinstance(item, ir.Store) else pointers.accessed(frame, addresses(item)[0], size)
        ):
            reads[region, size, item.alias].add(site)
        for region in (
            () if isinstance(item, ir.Load) else pointers.accessed(frame, addresses(item)[-1], size)
        ):
            writes[region.block][region, size, item.alias].add(site)
    found: tuple[dict[Site, set[Disputed]], dict[Site, set[Disputed]]] = defaultdict(set), defaultdict(set)
    for (source, size, alias), readers in reads.items():
        layout = pointers.layout(block := source.block)
        pointers.spend(len(writes[block]))
        for (target, length, way), writers in writes[block].items():
            if source.overlaps(size, target, length) and not aliasing.meet(alias, way):
                is_foreign = layout is not None and aliasing.outermost(way) not in (None, *layout.parts)
                at_write = is_foreign and alias.startswith(aliasing.POINTER)
                origin = (
                    block if isinstance(block, Outside) else isinstance(block, Made) and block.is_allocated
                )
                disputed = Disputed(
                    (target if at_write else source)._replace(block=origin), pointers.size(block)
                )
                for site in writers if at_write else readers:
                    found[at_write][site].add(disputed)
    return found


def _misaligned(pointers: Pointers) -> Iterator[Site]:
    for frame, pc, item in pointers.steps():
        if isinstance(item, ir.Load | ir.Store | ir.Copy) and item.align > 1:
            for region in (region for at in addresses(item) for region in pointers.of(frame, at)):
                amounts = (
                    region.offset,
                    *(step for step, _, _ in region.subscripts),
                    pointers.alignment(region.block),
                )
                if gcd(*amounts) % item.align:
                    yield frame.function.name, pc


def _spoilers(pointers: Pointers) -> Iterator[Site]:
    """The string waits in a live register of this call or of a caller, or in memory that is loaded later."""

    def is_message(frame: Frame, value: ir.Expr) -> bool:
        return any(region.block == MESSAGE for region in pointers.of(frame, value))

    borrows = [(f, pc) for f, pc, item in pointers.steps() if isinstance(item, ir.Borrow) and item.expires]
    stores, loads, packs = list[Step](), set[Step](), set[tuple[Frame, str]]()
    for frame, pc, item in pointers.steps() if borrows else ():
        if isinstance(item, ir.Store) and is_message(frame, item.value):
            if (key := getattr(fold.root(item.address), "var", "")).startswith("$tmp"):
                packs.add((frame, key))  # It ends with its statement, as variable arguments do.
            else:
                stores.append((frame, pc))
        elif isinstance(item, ir.Load) and is_message(frame, ir.Reg(item.dst)):
            loads.add((frame, pc))
    for step in borrows:
        open_ = [step]
        for frame, _ in open_:
            open_ += (call for call in frame.callers if call not in open_)
        kept = ((f, f.function.live[pc] & f.function.live[pc + 1]) for f, pc in open_)
        if (
            any(is_message(frame, ir.Reg(key)) for frame, keys in kept for key in keys)
            or any((frame, key) in packs for frame, pc in open_ for key in frame.function.scope[pc])
            or (any(step in pointers.after(store) for store in stores) and loads & pointers.after(step))
        ):
            yield step[0].function.name, step[1]


def _spoilt_buffers(pointers: Pointers) -> Iterator[type]:
    """Each `Arm` and `Leap` has an access to all of its buffer just before it."""
    for frame, pc, item in pointers.steps():
        if not isinstance(item, ir.Arm | ir.Leap):
            continue
        accesses = (i for i in frame.function.code[pc::-1] if isinstance(i, ir.Fill | ir.Scan))
        size, buffers = extent(facts.operands(next(accesses))[-1]), pointers.of(frame, item.buffer)
        steps = pointers.after((frame, pc)) if isinstance(item, ir.Arm) else (s[:2] for s in pointers.steps())
        is_new = isinstance(item, ir.Leap) and any(getattr(b.block, "is_allocated", False) for b in buffers)
        if is_new or any(_may_write(pointers, *step, buffers, size) for step in steps):
            yield type(item)


def _may_write(pointers: Pointers, frame: Frame, pc: int, buffers: list[Region], size: int) -> bool:
    item = frame.function.code[pc]
    if not isinstance(item, ir.Store | ir.Copy | ir.Fill | ir.Receive):
        return False
    length = item.type.size if isinstance(item, ir.Store) else extent(item.size)
    return not isinstance(frame.function.code[pc + 1], ir.Arm) and any(
        region.block == buffer.block and region.covers(length, buffer, size)
        for region in pointers.of(frame, addresses(item)[-1])
        for buffer in buffers
    )


def addresses(access: ir.Load | ir.Store | ir.Copy | ir.Fill | ir.Receive) -> tuple[ir.Expr, ...]:
    """The source comes first."""
    return (access.source, access.target) if isinstance(access, ir.Copy) else facts.operands(access)[:1]
