"""What each pointer of a program may point to, in any order of its instructions (Andersen's analysis).

A block stands for all that one place allocates, and memory from outside for all of its declared type.
A pointer that is made from an array member stays in that array, until it is converted to what does not fit there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from invgen import ir
from invgen.errors import Deadline
from invgen.ir import facts, fold, integers
from invgen.ir.regions import FAR, Region, merged
from invgen.layout import Layout

MAX_PLACES = 24
"""A register or a copy with more places in one block is taken to have all that lie in step with them."""
MAX_ALIKE = 8
TAG_BITS = 15
"""The bits of an address that may hold a flag."""


@dataclass(eq=False)
class Frame:
    """A function in one context."""

    function: ir.Function
    calls: tuple[Site, ...]
    """The innermost of those that lead to it."""
    callees: dict[int, list[Frame]] = field(default_factory=dict)
    callers: list[tuple[Frame, int]] = field(default_factory=list)


Site = tuple[str, int]
Step = tuple[Frame, int]


class Outside(NamedTuple):
    type: str | None
    origin: Hashable = None
    """It tells apart those with no type."""


MESSAGE = Outside(None, ir.Borrow)
"""The strings that expire."""


class Made(NamedTuple):
    """The block of a local, by its key, or what the instruction at a place allocates."""

    frame: Frame
    place: str | int

    @property
    def is_allocated(self) -> bool:
        return isinstance(self.place, int)


class TooMuch(Exception):
    pass


class Pointers:
    def __init__(self, program: ir.Program, depth: int, budget: float, deadline: Deadline) -> None:
        """Contexts are told apart by `depth` calls. Raises `TooMuch` once it has handled `budget` pointers."""
        self.program, self._depth, self._budget, self._deadline = program, depth, budget, deadline
        self.frames: dict[tuple[str, tuple[Site, ...]], Frame] = {}
        self._held: dict[Hashable, dict[Region, None]] = defaultdict(dict)
        """By a frame with a register, or with None for its result, and by a region of memory."""
        self._stored: dict[Hashable, dict[Region, None]] = defaultdict(dict)
        """For each block, the regions that hold pointers."""
        self._made: dict[Hashable, set[Region]] = defaultdict(set)
        self._merged: dict[Hashable, Region] = {}
        self._headers: dict[Hashable, Layout] = {}
        self._readers: dict[Hashable, dict[Step, None]] = defaultdict(dict)
        self._pending: dict[Step, None] = {}
        self._later: dict[Step, set[Step]] = {}
        self._taken = facts.address_taken(program)
        self._is_open = program.entry != "main" or bool(program.externs)
        entry = self._frame(program.entry, ())
        self._step = entry, 0
        """The one that is to run again if what is being read grows."""
        for key in entry.function.params:
            self._add((entry, key), self._outside(entry, key, key))
        for key, item in program.globals.items():
            for offset, _, value in item.initial or ():
                self._store([Region(key, at=offset)], self.of(entry, value))
        while self._pending:
            for step in list(self._pending):
                del self._pending[step]
                self._step = step
                self.spend(1)
                self._execute(*step)

    def steps(self) -> Iterator[tuple[Frame, int, ir.Instruction]]:
        for frame in self.frames.values():
            yield from ((frame, pc, item) for pc, item in enumerate(frame.function.code))

    def after(self, start: Step) -> set[Step]:
        """What may run later. A call that starts later returns to where it is made."""
        if start not in self._later:
            seen, work = {(start, True)}, [(start, True)]
            for (frame, pc), may_leave in work:
                item = frame.function.code[pc]
                steps = [((frame, to), may_leave) for to in facts.successors(item, pc)]
                steps += [((callee, 0), False) for callee in frame.callees.get(pc, ())]
                if may_leave and isinstance(item, ir.Return | ir.Leap):
                    steps += [((caller, call + 1), True) for caller, call in frame.callers]
                work += (fresh := set(steps) - seen)
                seen |= fresh
            self._later[start] = {step for step, _ in seen}
        return self._later[start]

    def of(self, frame: Frame, expression: ir.Expr) -> list[Region]:
        match expression:
            case ir.Reg(key):
                return self._get((frame, key))
            case ir.Addr(key):
                return [Region(Made(frame, key) if key in frame.function.variables else key)]
            case ir.Offset(ir.Const(), inner) | ir.Cast(_, _, inner):
                return self.of(frame, inner)
            case ir.Offset(base, index, scale, extent, bound):
                found = self._moved(frame, expression, self.of(frame, base), index, scale)
                return [region.entered(extent) for region in found] if extent and bound != "row" else found
            case ir.Binary(op, scalar, left, right) if not scalar.pointer:
                found = self.of(frame, left)
                if not isinstance(right, ir.Const):
                    return [Region(region.block, step=1) for region in found + self.of(frame, right)]
                number = self.program.model.difference.wrap(right.value)
                if op in ("+", "-"):
                    return self._moved(frame, expression, found, ir.Const(number), 1 if op == "+" else -1)
                is_flag = op in ("&", "|", "^") and ~TAG_BITS <= number <= TAG_BITS
                return [
                    Region(region.block, at=integers.ARITHMETIC[op](region.offset, number))
                    if is_flag and region.is_exact
                    else Region(region.block, step=1)
                    for region in found
                ]
        return []

    def _moved(
        self, frame: Frame, move: ir.Expr, regions: list[Region], index: ir.Expr, scale: int
    ) -> list[Region]:
        """A constant step that is taken from where it has led is taken any number of times."""
        if not isinstance(index, ir.Const):
            return [
                self._indexed(region, scale) if scale > 0 else region.indexed(scale) for region in regions
            ]
        amount, found = index.value * scale, []
        for region in regions:
            made = self._made[frame, move, region.block]
            found.append(self._indexed(region, amount) if region in made else region.moved(amount))
            made.add(region.moved(amount))
        return found

    def _indexed(self, region: Region, step: int) -> Region:
        """What follows a struct in its block is an array of its own, unless it may be more of those structs."""
        given = self.layout(region.block) if isinstance(region.block, Outside) else None
        header = given if given and given.is_flexible else self._headers.get(region.block)
        if header and region.is_exact and not region.extent:
            start = next((array.offset for array in header.arrays if array.length is None), header.size)
            if region.offset >= start and (header.is_flexible or step % header.size):
                region = Region(region.block, start, (), FAR, region.offset - start)
        return region.indexed(step)

    def _execute(self, frame: Frame, pc: int) -> None:
        word = self.program.model.pointer.size
        match instruction := frame.function.code[pc]:
            case ir.Assign(dst, value) | ir.Unspecified(dst, value):
                self._add((frame, dst), self.of(frame, value))
            case ir.Alloc(dst):
                self._add((frame, dst), [Region(Made(frame, _alike(frame.function).get(pc, pc)))])
            case ir.Borrow(dst, expires=True):
                self._add((frame, dst), [Region(MESSAGE)])
            case ir.Load(dst, address, scalar) if scalar.size >= word:
                for region in self.accessed(frame, address, word):
                    for place in self._places(region, word):
                        self._add((frame, dst), self._get(place))
                    if self._is_shared(region.block):
                        self._add((frame, dst), self._outside(frame, dst, instruction.alias))
            case ir.Store(address, value, scalar) if scalar.size >= word:
                self._store(self.accessed(frame, address, word), self.of(frame, value))
            case ir.Copy(target, source, size):
                for origin in self.of(frame, source):
                    for end in self.of(frame, target):
                        for place in self._places(origin, extent(size)):
                            copy = place.carried(origin, end, extent(size))
                            self._store([self._among_few((frame, pc), copy)], self._get(place))
                        if self._is_shared(origin.block):
                            self._share(end.block)
            case ir.Permute(start, _, size):
                for region in self.of(frame, start):
                    for place in self._places(region, FAR):
                        step = size.value if isinstance(size, ir.Const) else 1
                        self._store([place.indexed(step)], self._get(place))
            case ir.Label(pointer, layout):
                self._convert(frame, pointer, layout)
            case ir.Return(value) if value:
                self._add((frame, None), self.of(frame, value))
            case ir.Call():
                self._call(frame, pc, instruction)

    def accessed(self, frame: Frame, address: ir.Expr, size: int) -> list[Region]:
        return [region for region in self.of(frame, address) if size == 1 or region.fits(size)]

    def _variable(self, block: Hashable) -> ir.Variable | None:
        if isinstance(block, Made):
            return block.frame.function.variables[block.place] if isinstance(block.place, str) else None
        item = self.program.globals.get(block) if isinstance(block, str) else None
        return item.variable if item else None

    def size(self, block: Hashable) -> int | None:
        """If it is a constant."""
        if isinstance(block, Made) and isinstance(block.place, int):
            return _constant(block.frame, facts.operands(block.frame.function.code[block.place])[0])
        return variable.layout.size if (variable := self._variable(block)) else None

    def alignment(self, block: Hashable) -> int:
        """What its start is a multiple of. It is 0 for memory from outside, which is aligned for what it holds."""
        variable = self._variable(block)
        return variable.align if variable else ir.HEAP_ALIGNMENT * isinstance(block, Made)

    def layout(self, block: Hashable) -> Layout | None:
        """A guess at its type."""
        if isinstance(block, Outside):
            return self.program.layouts.get(block.type)
        return variable.layout if (variable := self._variable(block)) else self._headers.get(block)

    def _convert(self, frame: Frame, pointer: ir.Expr, layout: Layout) -> None:
        root, regions = fold.root(pointer), self.of(frame, pointer)
        for region in regions:
            if region == Region(region.block) and layout.size and not (layout.is_scalar or layout.item):
                self._headers.setdefault(region.block, layout)
        leaving = {region.block for region in regions if not region.fits(layout.size)}
        if isinstance(root, ir.Reg) and leaving:
            self._add((frame, root.var), [r.freed() for r in self.of(frame, root) if r.block in leaving])

    def _call(self, frame: Frame, pc: int, call: ir.Call) -> None:
        functions, args = self.program.functions, [self.of(frame, arg) for arg in call.args]
        names = {region.block for region in self.of(frame, call.callee)}
        if any(isinstance(name, Outside) for name in names):
            names |= {n for n in self._taken if n not in functions or len(functions[n].params) == len(args)}
        for name in sorted(name for name in names if isinstance(name, str)):
            if name in functions and not functions[name].is_promised:
                callee = self._callee(frame, pc, name)
                for key, arg in zip(callee.function.params, args, strict=False):
                    self._add((callee, key), arg)
                self._add((frame, call.dst or ""), self._get((callee, None)))
                continue
            for region in chain(*args):
                self._share(region.block)
            if call.dst:  # A contract may say that the result is an argument.
                kinds = [self._target(frame, getattr(arg, "var", "")) for arg in call.args]
                kind = self._target(frame, call.dst)
                same = (
                    arg for arg, own in zip(args, kinds, strict=True) if own == kind or None in (own, kind)
                )
                self._add((frame, call.dst), [*self._outside(frame, call.dst, (frame, pc)), *chain(*same)])

    def _callee(self, frame: Frame, pc: int, name: str) -> Frame:
        site = frame.function.name, pc
        calls = frame.calls[: frame.calls.index(site)] if site in frame.calls else frame.calls
        callee = self._frame(name, (*calls, site)[-self._depth :] if self._depth else ())
        if callee not in frame.callees.setdefault(pc, []):
            frame.callees[pc].append(callee)
            callee.callers.append((frame, pc))
        return callee

    def _frame(self, name: str, calls: tuple[Site, ...]) -> Frame:
        if (name, calls) not in self.frames:
            self.frames[name, calls] = frame = Frame(self.program.functions[name], calls)
            self._pending.update(((frame, pc), None) for pc in range(len(frame.function.code)))
        return self.frames[name, calls]

    def _share(self, block: Hashable) -> None:
        self._add(("shared", block), [Region(block)])

    def _is_shared(self, block: Hashable) -> bool:
        """It may hold pointers that no code of the program has put there."""
        return self._is_open and (not isinstance(block, Made) or bool(self._get(("shared", block))))

    def _target(self, frame: Frame, key: str) -> str | None:
        variable = frame.function.variables.get(key)
        return variable.value.target if variable and not variable.in_memory else None

    def _outside(self, frame: Frame, key: str, origin: Hashable) -> list[Region]:
        """What a pointer from outside points to."""
        if not frame.function.variables[key].value.scalar.pointer:
            return []
        target = self._target(frame, key)
        return [Region(Outside(target, None if target else origin))]

    def _places(self, region: Region, size: int) -> list[Region]:
        self._readers["in", region.block][self._step] = None
        word, places = self.program.model.pointer.size, self._stored.get(region.block, ())
        self.spend(len(places))
        return [place for place in places if region.overlaps(size, place, word)]

    def _store(self, places: Iterable[Region], values: list[Region]) -> None:
        for place in places if values else ():
            if place not in self._stored[place.block]:
                self._stored[place.block][place] = None
                self._pending.update(self._readers["in", place.block])
            self._add(place, values)

    def _get(self, key: Hashable) -> list[Region]:
        self._readers[key][self._step] = None
        found = self._held[key]
        self.spend(len(found))
        return list(found)

    def _add(self, key: Hashable, regions: list[Region]) -> None:
        self.spend(len(regions) / 8)
        for region in (region for region in regions if region not in self._held[key]):
            region = self._among_few(key, region)
            if region not in self._held[key]:
                self._held[key][region] = None
                self._pending.update(self._readers[key])

    def _among_few(self, key: Hashable, region: Region) -> Region:
        made = self._made[key, region.block]
        if len(made) < MAX_PLACES or region in made:
            made.add(region)
            return region
        wider = merged([region, self._merged.get((key, region.block)) or merged(made)])
        self._merged[key, region.block] = wider
        return wider

    def spend(self, work: float) -> None:
        self._deadline.check()
        self._budget -= work
        if self._budget < 0:
            raise TooMuch


@lru_cache(maxsize=256)
def _alike(function: ir.Function) -> Mapping[int, int]:
    """Where many places allocate one struct, the first stands for all. The analysis is cubic in their number."""
    places: dict[Hashable, list[int]] = defaultdict(list)
    for pc, pair in enumerate(pairwise(function.code)):
        match pair:
            case ir.Alloc(dst, ir.Const(size), stack=False), ir.Label(ir.Reg(key), layout) if key == dst:
                places[size, id(layout)].append(pc)
    return {pc: group[0] for group in places.values() if len(group) > MAX_ALIKE for pc in group}


def _constant(frame: Frame, value: ir.Expr) -> int | None:
    """Also a parameter that the one call of its frame gives a constant."""
    function = frame.function
    if isinstance(value, ir.Reg) and value.var in set(function.params) - facts.assigned(function):
        sources = [(caller, facts.operands(caller.function.code[pc])[1:]) for caller, pc in frame.callers]
        if len(sources) == 1 and frame.calls and len(sources[0][1]) == len(function.params):
            value = sources[0][1][function.params.index(value.var)]
    return value.value if isinstance(value, ir.Const) else None


def extent(size: ir.Expr) -> int:
    """How many bytes it may be."""
    return size.value if isinstance(size, ir.Const) else FAR
