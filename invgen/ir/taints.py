"""Where the numbers go of which compiled code may hold two opinions.

They are the result of a signed overflow, a `_Bool` that is neither 0 nor 1, and under an optimiser a variable that was
never set. A proof finds the places that may make one.
From there they are followed through registers, calls and memory, whatever a formula says of them.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Set
from functools import cached_property
from math import inf
from typing import NamedTuple

from invgen import ir
from invgen.errors import Deadline
from invgen.ir import aliasing, counters, facts, fold, loops
from invgen.ir.loops import Loop
from invgen.ir.pointers import Frame, Pointers, Site, Step, extent
from invgen.ir.regions import Region

MAX_TRACED = 2
"""Through how many calls or assignments a counter or a constant is traced."""


class Taint(NamedTuple):
    bits: int
    """The fewest that a compiler may take the number to have."""
    step: int = 0
    """1 or -1 for a counter that has passed the end of its type in that direction, and so lies at the other."""
    is_flag: bool = False
    is_cut: bool = False
    """Only its low bits were kept. Its range holds, but a compiler may still think that it knows them."""


FLAG, UNSET, CUT = Taint(1, is_flag=True), Taint(31), Taint(0, is_cut=True)


class Seed(NamedTuple):
    site: Site
    value: ir.Expr | None
    """One of its operands, or a part of one. None for what it loads or declares."""
    taint: Taint


class Suspects(NamedTuple):
    """What a proof may not believe of one instruction."""

    tests: Mapping[ir.Compare, int]
    """They may give either answer, and as a value, any up to this number."""
    rewritten: Set[ir.Binary]
    """They may give any value."""
    counters: Mapping[ir.Compare | ir.Binary, Set[tuple[ir.Expr, int]]]
    """The operands that may be counters, each with its step."""
    settled: Set[tuple[ir.Compare, bool]] = frozenset()
    """The tests that have only this answer, unless a counter in memory has gone all the way round."""
    instead: ir.Instruction | None = None
    """For an arm of a choice that may be computed from a flag: the same with any value."""


Marks = Mapping[Site, Suspects]


def marks(program: ir.Program, seeds: Set[Seed], deadline: Deadline) -> Marks:
    return _Spread(program, Pointers(program, 0, inf, Deadline(deadline.at))).marks(seeds)


class _Spread:
    def __init__(self, program: ir.Program, pointers: Pointers) -> None:
        self._program, self._pointers = program, pointers
        self._seeds: dict[tuple[Site, ir.Expr | None], set[Taint]] = defaultdict(set)
        self._held: dict[Step, dict[str, set[Taint]]] = defaultdict(lambda: defaultdict(set))
        self._stored: set[tuple[Step, Region, int, str, Taint]] = set()
        self._work: list[Step] = []

    def marks(self, seeds: Set[Seed]) -> Marks:
        for site, value, taint in seeds:
            self._seeds[site, value].add(taint)
            if step := self._step(site):
                self._work.append(step)
        seen = set(self._work)
        while self._work:
            self._pointers.spend(1)
            seen.add(step := self._work.pop())
            self._pass_on(*step)
        found = {_site(step): self._suspects(step) for step in seen}
        for site, changes in (*self._choices(found), *self._bounds(seeds)):
            known = found.get(site, Suspects({}, set(), {}))
            found[site] = known._replace(
                tests={**changes.tests, **known.tests}, instead=changes.instead or known.instead
            )
        places = {place for _, place, _, _, taint in self._stored if taint.step and place.is_exact}
        for site, answers in counters.settled(self._pointers, places).items():
            if site in found:
                found[site] = found[site]._replace(settled=answers)
        return {site: suspects for site, suspects in found.items() if any(suspects)}

    def _step(self, site: Site) -> Step | None:
        frame = self._pointers.frames.get((site[0], ()))
        return (frame, site[1]) if frame else None

    def _of(self, step: Step, value: ir.Expr) -> set[Taint]:
        return self._inherited(step, value).union(self._seeds.get((_site(step), value), ()))

    def _inherited(self, step: Step, value: ir.Expr) -> set[Taint]:
        match value:
            case ir.Reg(key):
                return self._held[step][key]
            case ir.Cast(source, scalar, inner) if not scalar.pointer:
                width = 8 * scalar.size if scalar.size < source.size else inf
                found = self._of(step, inner)
                return {t if t.bits <= width else CUT for t in found if t.bits <= width or not t.step}
            case ir.Offset(base, index):
                return {taint for taint in self._of(step, base) | self._of(step, index) if not taint.step}
            case ir.Compare(_, _, left, right):
                return (self._of(step, left) | self._of(step, right)) & {FLAG}
            case ir.Binary(_, scalar, left, right) if not scalar.pointer:
                made = (_through(value, taint) for taint in self._of(step, left) | self._of(step, right))
                return set(filter(None, made))
        return set()

    def _pass_on(self, frame: Frame, pc: int) -> None:
        step = frame, pc
        match item := frame.function.code[pc]:
            case ir.Assign(dst, value):
                self._set((frame, pc + 1), dst, self._of(step, value))
            case ir.Load(dst) | ir.Declare(dst):
                self._set((frame, pc + 1), dst, self._seeds[_site(step), None])
            case ir.Store(address, value, scalar, alias):
                for taint in self._of(step, value):
                    for region in self._pointers.accessed(frame, address, scalar.size):
                        self._store(step, region, scalar.size, alias, taint)
            case ir.Call():
                for callee in frame.callees.get(pc, ()):
                    for key, arg in zip(callee.function.params, item.args, strict=False):
                        self._set((callee, 0), key, self._of(step, arg))
            case ir.Return(value) if value:
                for caller, call in frame.callers:
                    if result := facts.written(caller.function.code[call]):
                        self._set((caller, call + 1), result, self._of(step, value))

    def _set(self, start: Step, key: str, taints: Set[Taint]) -> None:
        """The register has them from here until it is next written."""
        frame, work = start[0], [start[1]] * bool(taints)
        for pc in work:
            if key in frame.function.live[pc] and not taints <= self._held[frame, pc][key]:
                self._held[frame, pc][key] = self._held[frame, pc][key] | taints
                self._work.append((frame, pc))
                item = frame.function.code[pc]
                work += facts.successors(item, pc) if facts.written(item) != key else ()

    def _store(self, writer: Step, place: Region, size: int, alias: str, taint: Taint) -> None:
        """A copy may put it anywhere in its target."""
        if (writer, place, size, alias, taint) in self._stored:
            return
        self._stored.add((writer, place, size, alias, taint))
        for (frame, pc), region in self._readers[place.block]:
            match frame.function.code[pc]:
                case ir.Load(dst, _, scalar, way) if scalar.size == size and aliasing.meet(alias, way):
                    if region.overlaps(size, place, size) and (frame, pc) in self._pointers.after(writer):
                        self._set((frame, pc + 1), dst, {taint})
                case ir.Copy(target, _, count) if region.overlaps(extent(count), place, size):
                    for end in (
                        self._pointers.of(frame, target)
                        if (frame, pc) in self._pointers.after(writer)
                        else ()
                    ):
                        is_plain = end.is_exact and region.is_exact and end.block != place.block
                        copy = place.carried(region, end, extent(count)) if is_plain else None
                        is_near = copy and len(self._stored) < 1000
                        self._store(
                            (frame, pc),
                            copy if copy and is_near else Region(end.block, step=1),
                            size,
                            alias,
                            taint,
                        )

    @cached_property
    def _readers(self) -> Mapping[Hashable, list[tuple[Step, Region]]]:
        found = defaultdict(list)
        for frame, pc, item in self._pointers.steps():
            if isinstance(item, ir.Copy) or (isinstance(item, ir.Load) and not item.type.pointer):
                address = item.source if isinstance(item, ir.Copy) else item.address
                for region in self._pointers.of(frame, address):
                    found[region.block].append(((frame, pc), region))
        return found

    def _suspects(self, step: Step) -> Suspects:
        tests, rewritten, counted = dict[ir.Compare, int](), set(), defaultdict(set)
        item = step[0].function.code[step[1]]
        for part in (
            () if isinstance(item, ir.Branch) and item.is_compiled else facts.parts(facts.operands(item))
        ):
            if not isinstance(part, ir.Compare | ir.Binary):
                continue
            for side in (part.left, part.right):
                for taint in self._of(step, side):
                    if part.type.pointer and part.op in ("==", "!="):
                        continue
                    if taint.step and not _tests_sign(part):
                        if part.op not in ("==", "!=") and not _is_shift(part) and _mask(part) is None:
                            counted[part].add((side, taint.step))
                    elif isinstance(part, ir.Compare):
                        tests[part] = max(tests.get(part, 1), 255 * taint.is_flag)
                    elif not taint.is_cut and _is_rewritten(part, taint):
                        rewritten.add(part)
        return Suspects(tests, rewritten, dict(counted))

    def _choices(self, found: Marks) -> Iterator[tuple[Site, Suspects]]:
        """A compiler makes `5 - 2 * flag` of `flag ? 3 : 5`."""
        for (name, pc), suspects in found.items():
            function = self._program.functions[name]
            if isinstance(item := function.code[pc], ir.Branch) and suspects.tests.get(item.condition, 0) > 1:
                for place, instead in _chosen(function, item):
                    yield (name, place), Suspects({}, set(), {}, instead=instead)

    def _bounds(self, seeds: Set[Seed]) -> Iterator[tuple[Site, Suspects]]:
        """A compiler drops a loop's test if it can work out that an overflow comes before the last round."""
        for site, value, _ in seeds:
            if isinstance(value, ir.Binary) and (step := self._step(site)):
                for frame, loop in _inducing(*step, [value]):
                    for place, (branch, _) in loop.exits.items():
                        if (
                            _largest(step[0], value) * _largest(frame, branch.condition)
                            > value.type.high // 2
                        ):
                            yield _site((frame, place)), Suspects({branch.condition: 1}, set(), {})


def _site(step: Step) -> Site:
    return step[0].function.name, step[1]


def _arguments(frame: Frame, keys: Set[str]) -> Iterator[tuple[Step, list[ir.Expr]]]:
    """What each call gives to those that are parameters."""
    for caller, pc in frame.callers:
        pairs = zip(frame.function.params, facts.operands(caller.function.code[pc])[1:], strict=False)
        yield (caller, pc), [arg for key, arg in pairs if key in keys]


def _inducing(
    frame: Frame, pc: int, values: list[ir.Expr], calls: int = MAX_TRACED
) -> Iterator[tuple[Frame, Loop]]:
    """The loops in which the values move by the same amount in each round."""
    function, keys = frame.function, facts.registers(values)
    copies = {
        i.dst: i.value
        for i in function.code
        if isinstance(i, ir.Assign) and i.dst in keys and i.dst[0] == "$"
    }
    keys = (keys - copies.keys()) | facts.registers(copies.values())
    for loop in loops.of(function.code, function.variables):
        moving = keys & loop.writers.keys()
        if pc in loop.body and moving and all(map(loop.is_induction, moving)):
            yield frame, loop
    if calls and keys and keys <= set(function.params) - facts.assigned(function):
        for step, args in _arguments(frame, keys):
            yield from _inducing(*step, args, calls - 1)


def _largest(frame: Frame, value: ir.Expr, copies: int = MAX_TRACED) -> int:
    """Of the constants in it, and of those that assignments and calls give to its registers."""
    found = [abs(part.value) for part in facts.parts([value]) if isinstance(part, ir.Const)]
    if copies and (keys := facts.registers([value])):
        own = [(frame, i.value) for i in frame.function.code if isinstance(i, ir.Assign) and i.dst in keys]
        given = [(step[0], arg) for step, args in _arguments(frame, keys) for arg in args]
        found += (_largest(*source, copies - 1) for source in (*own, *given))
    return max(found, default=0)


def _tests_sign(test: ir.Compare | ir.Binary) -> bool:
    """It compares a number, taken as unsigned, with a large constant."""
    sides = (side.value for side in (test.left, test.right) if isinstance(side, ir.Const))
    return test.op in ("<", "<=") and not test.type.signed and max(sides, default=0) >= 1 << 30


def _is_shift(operation: ir.Compare | ir.Binary) -> bool:
    """It adds a constant."""
    return operation.op in ("+", "-") and isinstance(operation.right, ir.Const)


def _mask(operation: ir.Compare | ir.Binary) -> int | None:
    """One that keeps fewer bits than an `int` has beside its sign."""
    sides = (operation.left, operation.right) if operation.op == "&" else ()
    return next((s.value for s in sides if isinstance(s, ir.Const) and 0 <= s.value < 1 << 30), None)


def _is_rewritten(operation: ir.Binary, taint: Taint) -> bool:
    """A mask may be dropped, and a division or a shift done with the other sign. A signed remainder stays small,
    unless it is dropped too."""
    match operation:
        case ir.Binary("&", _, _, ir.Const(mask)) | ir.Binary("&", _, ir.Const(mask)):
            return mask >= (1 << taint.bits) - 1 and not mask & (mask + 1)
        case ir.Binary("%", scalar, _, ir.Const(divisor)):
            return not scalar.signed or taint.bits <= divisor.bit_length() + 1
    return operation.op in ("/", ">>") and isinstance(operation.right, ir.Const)


def _through(operation: ir.Binary, taint: Taint) -> Taint | None:
    """What a counter makes of another operation is for the proof to say."""
    if taint.step:
        return taint if _is_shift(operation) else None
    if taint.is_cut:
        return taint
    match operation:
        case _ if _mask(operation) is not None:
            return taint if _is_rewritten(operation, taint) else CUT
        case ir.Binary(">>", _, _, ir.Const(count)):
            return taint._replace(bits=max(1, taint.bits - count))
        case ir.Binary("/", _, _, ir.Const(divisor)):
            return taint._replace(bits=max(1, taint.bits - divisor.bit_length()))
        case ir.Binary("%", _, _, ir.Const(divisor)):
            return taint._replace(bits=min(taint.bits, (abs(divisor) - 1).bit_length()))
    return Taint(taint.bits)


def _chosen(function: ir.Function, branch: ir.Branch) -> list[tuple[int, ir.Instruction]]:
    """What the arms give, if they do nothing else before they meet. Pointers count if they differ by a number."""
    ways = Counter(to for pc, item in enumerate(function.code) for to in facts.successors(item, pc))
    given, ends = list[tuple[int, str | None, ir.Expr | None]](), set[int | None]()
    for pc in (branch.then, branch.otherwise):
        while ways[pc] == 1 and isinstance(item := function.code[pc], ir.Assign | ir.Jump | ir.Declare):
            given += [(pc, item.dst, item.value)] if isinstance(item, ir.Assign) else []
            (pc,) = facts.successors(item, pc)
        returns = ways[pc] == 1 and isinstance(item := function.code[pc], ir.Return)
        given += [(pc, None, item.value)] if returns and isinstance(item, ir.Return) else []
        ends.add(None if returns else pc)
    roots = Counter((key, fold.root(value)) for _, key, value in given if value)
    found = list[tuple[int, ir.Instruction]]()
    for pc, key, value in given if len(ends) == 1 else ():
        field, root = function.variables[key].value if key else function.result, value and fold.root(value)
        if field and root and (not field.scalar.pointer or roots[key, root] > 1 or root == ir.Reg(key or "")):
            found.append((pc, ir.Declare(key) if key else ir.Return(None)))
    return found
