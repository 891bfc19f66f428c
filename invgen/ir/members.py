"""Which array members the pointer of an access was made from, where its own expression does not show that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts, fold
from invgen.ir.pointers import Frame, Made, Pointers, Site, extent
from invgen.ir.points import Point
from invgen.ir.regions import FAR, Region
from invgen.layout import Layout


class Member(NamedTuple):
    """An array in a block of this type. With no `size` a pointer is free to move in the whole block."""

    type: str | None
    offset: int
    size: int
    stride: int = 0
    """If not 0, it is any one of those that lie this far apart."""


class Origins(NamedTuple):
    """Of one operand."""

    traced: frozenset[Member] = frozenset()
    """Those that reach it through registers alone."""
    others: frozenset[Member] = frozenset()
    """Those that may come through memory or a result, in any order of the program's instructions."""
    params: frozenset[int] = frozenset()
    given: frozenset[Member] = frozenset()
    """All that the `params` may be given."""
    is_moved: bool = False
    """It may have left its array even before the operand's own offset is added."""


Table = Mapping[tuple[Site, int], Origins]
"""By the position among an instruction's `ranges`, or among a call's arguments."""


def ranges(item: ir.Instruction) -> list[tuple[ir.Expr, ir.Expr | None]]:
    """The start and the size of what it accesses. A string has no size."""
    match item:
        case ir.Load(_, address, scalar) | ir.Store(address, _, scalar):
            return [(address, ir.Const(scalar.size))]
        case ir.Copy(target, source, count):
            return [(source, count), (target, count)]
        case ir.Fill(target, _, count) | ir.Receive(target, count):
            return [(target, count)]
        case ir.Measure(_, pointer, unit=1):
            return [(pointer, None)]
        case ir.Scan(_, op, pointers, size) if op not in ("stream", "format"):
            return [(pointer, size) for pointer in pointers]
    return []


def table(pointers: Pointers) -> Table:
    """For each access that may leave a member, and for the arguments that lead to it."""
    frames, work = defaultdict(list), dict[tuple[Site, int], ir.Expr]()
    for frame in pointers.frames.values():
        frames[frame.function.name].append(frame)
    for frame, pc, item in pointers.steps():
        is_realloc = isinstance(item, ir.Copy) and frame.function.code[pc + 1] == ir.Free(item.source, True)
        for side, (address, size) in enumerate(() if is_realloc else ranges(item)):
            regions = () if fold.array_of(address) else pointers.of(frame, address)
            if any(_may_leave(pointers, region, extent(size) if size else FAR) for region in regions):
                work[(frame.function.name, pc), side] = fold.root(address)
    found = {}
    while work:
        ((name, pc), side), value = work.popitem()
        found[(name, pc), side] = origins = _trace(pointers, frames[name], pc, value)
        for caller, call in (step for frame in frames[name] for step in frame.callers):
            for position, arg in enumerate(facts.operands(caller.function.code[call])[1:]):
                key = (caller.function.name, call), position
                if position in origins.params and key not in found:
                    work[key] = arg
    return found


def along(found: Table, stack: Point, side: int) -> Origins:
    """With each parameter followed to what these calls give it."""
    total = found[stack[-1], side]
    for site in reversed(stack[:-1]):
        if not total.params or any((site, position) not in found for position in total.params):
            break
        parts = [found[site, position] for position in total.params]
        total = Origins(
            total.traced.union(*(part.traced for part in parts)),
            total.others.union(*(part.others for part in parts)),
            frozenset().union(*(part.params for part in parts)),
            frozenset().union(*(part.given for part in parts)),
            total.is_moved or any(part.is_moved for part in parts),
        )
    return total._replace(others=total.others | total.given)


def _member(pointers: Pointers, region: Region) -> Member:
    layout = pointers.layout(region.block)
    if layout is None:
        return Member("" if isinstance(region.block, Made) else None, 0, 0)
    is_held = bool(layout.size) and _is_member(layout, region.start, region.extent)
    stride = gcd(*(step for step, _, _ in region.outer))
    return Member(kind_of(layout), region.start, region.extent * is_held, stride)


def kind_of(layout: Layout) -> str:
    """The same for a struct and for an array of them."""
    return layout.bare.partition("[")[0]


def _is_member(layout: Layout, offset: int, size: int) -> bool:
    """Whether a struct in it has such an array. A block may hold several of the layout."""
    offset = offset if layout.is_flexible else offset % layout.size
    for array in layout.arrays:
        inner, whole = offset - array.offset, (array.length or 0) * array.item.size
        if array.path and not inner and whole == size:
            return True
        if 0 <= inner < whole and _is_member(array.item, inner, size):
            return True
    return False


def _may_leave(pointers: Pointers, region: Region, size: int) -> bool:
    is_doubtful = region.extent and (region.step or not region.fits(size))
    return bool(is_doubtful and _member(pointers, region).size)


def _trace(pointers: Pointers, frames: list[Frame], start: int, value: ir.Expr) -> Origins:
    """Follows copies back. A conversion may free a pointer of its array, which only `Pointers` knows."""

    def regions(values: Iterable[ir.Expr]) -> Iterator[Region]:
        return (region for value in values for frame in frames for region in pointers.of(frame, value))

    def members(values: Iterable[ir.Expr]) -> frozenset[Member]:
        return frozenset(_member(pointers, region) for region in regions(values))

    function, work, is_moved = frames[0].function, [(start, value)], False
    traced, others, params = list[ir.Expr](), list[ir.Expr](), set[int]()
    for pc, value in work:
        root = fold.root(value)
        if fold.array_of(value) or isinstance(root, ir.Addr | ir.Const):
            traced.append(value)
        elif not isinstance(root, ir.Reg) or root in _converted(function):
            others.append(value)
        else:
            is_moved |= root != value
            for source in _definitions(function, pc, root.var):
                pointers.spend(1)
                if source is None:
                    params.update(n for n, key in enumerate(function.params) if key == root.var)
                elif isinstance(item := function.code[source], ir.Assign):
                    work += {(source, item.value)}.difference(work)
                elif not isinstance(item, ir.Declare):
                    others.append(root)
    is_moved |= any(_may_leave(pointers, region, 1) for region in regions(traced))
    given = members(ir.Reg(function.params[position]) for position in params)
    return Origins(members(traced), members(others), frozenset(params), given, is_moved)


@lru_cache(maxsize=256)
def _converted(function: ir.Function) -> set[ir.Expr]:
    return {fold.root(i.pointer) for i in function.code if isinstance(i, ir.Label) and i.layout.size > 1}


@lru_cache(maxsize=256)
def _predecessors(function: ir.Function) -> Mapping[int, list[int]]:
    found = defaultdict(list)
    for pc, item in enumerate(function.code):
        for to in facts.successors(item, pc):
            found[to].append(pc)
    return found


def _definitions(function: ir.Function, start: int, key: str) -> Iterator[int | None]:
    """Those that reach an instruction. None stands for the function's entry."""
    work, seen = [start], set[int]()
    for pc in work:
        yield from [None] * (pc == 0)
        for before in (before for before in _predecessors(function)[pc] if before not in seen):
            seen.add(before)
            if facts.written(function.code[before]) == key:
                yield before
            else:
                work.append(before)
