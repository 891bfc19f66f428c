"""Finds the usage of values by following access paths through the IR."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from invgen import ir
from invgen.c.library import stand_ins
from invgen.errors import Deadline
from invgen.inference.library.usage import (
    COMPUTED,
    CONSTANT,
    MAX_STEPS,
    ZERO,
    Callback,
    Member,
    Path,
    Store,
    Usage,
    Use,
    Value,
    Values,
)
from invgen.ir import facts, fold
from invgen.layout import Field

MAX_VALUES = 10
"""A register keeps this many values, the shortest paths first."""
MAX_CALLS = 300
_NUMBERS = (ZERO, CONSTANT, COMPUTED)


class _Unused(Usage):
    def mark(self, values: Iterable[Value], use: Use) -> None:
        """Nothing is noted until the values are stable."""


def has_loop(function: ir.Function) -> bool:
    return any(isinstance(instruction, ir.Head) for instruction in function.code)


def of_entry(program: ir.Program, deadline: Deadline) -> Usage:
    """Of the entry function and all that it calls, in terms of its parameters and the globals."""
    return _Flow(program, Usage(), deadline, calls=True).trace(program.functions[program.entry])


def add_function(usage: Usage, program: ir.Program, function: ir.Function, deadline: Deadline) -> None:
    """Adds what one body does by itself. Only the uses of members and types add up in a meaningful way."""
    _Flow(program, usage, deadline, calls=False).trace(function)


class _State(NamedTuple):
    registers: dict[str, Values]
    written: frozenset[Path]
    """On every path to here."""

    def joined(self, other: _State) -> _State:
        registers = self.registers | {
            key: _few(values | self.registers.get(key, values)) for key, values in other.registers.items()
        }
        return _State(registers, self.written & other.written)


def _few(values: Values) -> Values:
    if len(values) <= MAX_VALUES:
        return values
    return frozenset(sorted(values, key=lambda v: (len(v.path.steps), abs(v.offset), v))[:MAX_VALUES])


def _real(values: Values) -> list[Value]:
    return [value for value in values if value not in _NUMBERS]


def _starts(values: Iterable[Value], ends: Collection[Value]) -> list[Value]:
    """Those that lead to one of `ends`."""
    return [a for a in values if any(a.path.leads_to(b.path) for b in ends)]


def _typed(values: Values, target: str | None) -> Values:
    if not target:
        return values
    return frozenset(
        v._replace(target=target) if (v.path.is_new or v.path.steps) and not v.target else v for v in values
    )


_ADDRESSES = {ir.Copy: 2, ir.Scan: 2} | dict.fromkeys(
    (ir.Load, ir.Store, ir.Fill, ir.Receive, ir.Measure, ir.Free, ir.BlockSize), 1
)
"""How many of an instruction's first operands may be addresses."""


class _Flow:
    def __init__(self, program: ir.Program, usage: Usage, deadline: Deadline, calls: bool) -> None:
        self.program, self.result, self.deadline, self.calls = program, usage, deadline, calls
        self.scratch: Usage = _Unused()
        self.usage: Usage = self.scratch
        self.looping = {name for name, function in program.functions.items() if has_loop(function)}
        self.contents: dict[Path, Values] = {}
        self.active: list[tuple[str, tuple[Values, ...]]] = []
        self.known: dict[object, tuple[Values, frozenset[Path]]] = {}

    def trace(self, function: ir.Function) -> Usage:
        """The first round only learns what is stored where."""
        args = tuple(
            frozenset({Value(Path(key), 0, function.variables[key].value.target or "")})
            for key in function.params
        )
        for usage in (self.scratch, self.result):
            self.usage, self.known = usage, {}
            self.usage.mark(self.call(function, args, frozenset())[0], Use.KEPT)
        return self.result

    def call(
        self, function: ir.Function, args: tuple[Values, ...], written: frozenset[Path]
    ) -> tuple[Values, frozenset[Path]]:
        targets = [function.variables[key].value.target for key in function.params]
        args = tuple(self.converted(values, target) for values, target in zip(args, targets, strict=False))
        outer = [earlier for name, earlier in self.active if name == function.name]
        for before, now in zip(outer[0] if outer else (), args, strict=False):
            self.usage.mark(_starts(before, now), Use.WALKED)
        key = (function.name, args, written, self.usage is self.result)
        if key not in self.known:
            if len(outer) > 1 or len(self.known) > MAX_CALLS:
                return frozenset(), written
            self.active.append((function.name, args))
            self.known[key] = self.body(
                function, _State(dict(zip(function.params, args, strict=False)), written)
            )
            self.active.pop()
        return self.known[key]

    def body(self, function: ir.Function, start: _State) -> tuple[Values, frozenset[Path]]:
        """Uses are noted once the states are stable: until then a cursor looks like the head of its list."""
        code, usage = function.code, self.usage
        jumps = (i for i in code if isinstance(i, ir.Jump | ir.Branch))
        leaders = {to for jump in jumps for to in facts.successors(jump, 0)}
        states, pending, ends = {0: start}, [0], list[tuple[Values, frozenset[Path]]]()

        def stretch(pc: int) -> tuple[tuple[int, ...], _State]:
            self.deadline.check()
            state = _State(dict(states[pc].registers), states[pc].written)
            while True:
                instruction = code[pc]
                state = self.execute(function, pc, state)
                if isinstance(instruction, ir.Return):
                    value = instruction.value or ir.Const(1)
                    ends.append((self.value(function, value, state), state.written))
                following = facts.successors(instruction, pc)
                if following != (pc + 1,) or (pc := pc + 1) in leaders:
                    return following, state

        self.usage = self.scratch
        while pending:
            following, state = stretch(heapq.heappop(pending))
            for to in following:
                joined = states[to].joined(state) if to in states else state
                if states.get(to) != joined:
                    states[to] = joined
                    if to not in pending:
                        heapq.heappush(pending, to)
        self.usage = usage
        for pc in states if usage is self.result else ():
            stretch(pc)
        if not ends:
            return frozenset(), start.written
        results, written = zip(*ends, strict=True)
        return _few(frozenset().union(*results)), frozenset.intersection(*written)

    def value(self, function: ir.Function, expression: ir.Expr, state: _State) -> Values:
        match expression:
            case ir.Reg(key):
                return state.registers.get(key, frozenset())
            case ir.Const(number):
                return frozenset({CONSTANT if number else ZERO})
            case ir.Addr(key) if key in function.variables:
                root = Path(f"local {function.name} {key}")
                return frozenset({Value(root, 0, function.variables[key].layout.name)})
            case ir.Addr(key):
                item = self.program.globals.get(key)
                return frozenset({Value(Path("&" + key), 0, item.variable.layout.name if item else "")})
            case ir.Offset(base, index, scale):
                bases = _real(self.value(function, base, state))
                if isinstance(index, ir.Const) and len({b.offset for b in bases}) < 3:
                    return frozenset(b._replace(offset=b.offset + index.value * scale) for b in bases)
                self.usage.mark(bases, Use.INDEXED)
                layouts = (
                    (b, self.program.layouts.get(b.target)) for b in bases if not fold.array_of(expression)
                )
                step = abs(index.value * scale) if isinstance(index, ir.Const) else scale
                self.usage.mark((b for b, layout in layouts if layout and layout.size == step), Use.STRIDED)
                return frozenset(bases)
            case ir.Cast(_, _, inner):
                return self.value(function, inner, state)
            case ir.Compare(op, scalar, left, right):
                one, other = self.value(function, left, state), self.value(function, right, state)
                self.compare(one, other)
                self.usage.spans.update([(one, other)] * (scalar.pointer and op in ("<", "<=")))
            case ir.Binary(_, scalar, left, right):
                one, other = self.value(function, left, state), self.value(function, right, state)
                self.usage.mark(_real(one | other), Use.COMPARED)
                self.usage.spans.update([(one, other)] * scalar.pointer)
        return frozenset({COMPUTED})

    def converted(self, values: Values, target: str | None) -> Values:
        """As a variable of this type holds them: a field may be an opaque handle, or a member of a union."""
        vague = (value for value in values if value.offset < 0 or (value.path.steps and not value.target))
        self.usage.casts.update((value, target) for value in vague if target)
        return _typed(values, target)

    def compare(self, left: Values, right: Values) -> None:
        for one, other in ((left, right), (right, left)):
            if other == {ZERO}:
                self.usage.mark(one, Use.TESTED)
                self.usage.mark(_starts(one, one), Use.WATCHED)
            else:
                self.usage.mark(one, Use.COMPARED)
                self.usage.comparisons.add((one, other))

    def places(self, addresses: Values) -> list[Value]:
        """The values that lie at these addresses at the start."""
        bases, found = _real(addresses), []
        self.usage.mark(bases, Use.FOLLOWED)
        if len(bases) > 1 and any(name in self.looping for name, _ in self.active):
            self.usage.mark(_starts(bases, bases), Use.WALKED)
            for base in (b for b in bases if any(a.path.leads_to(b.path) for a in bases)):
                self.usage.moves[base.member].add((self.active[-1][0], False))
        for base in bases:
            layout = self.program.layouts.get(base.target)
            leaf: Field | None = layout.by_offset.get(base.offset) if layout else None
            if (
                len(base.path.steps) < (MAX_STEPS if self.calls else 2)
                or len(bases) == 1
                and len(base.path.steps) < MAX_STEPS
            ):
                owner = base.path.root if leaf and leaf.name == "[0]" else base.target
                member = (owner, leaf.name) if leaf else ("", "")
                found.append(Value(base.path.then(base.offset), 0, (leaf and leaf.target) or "", member))
        return found

    def load(self, addresses: Values, state: _State) -> Values:
        places, values = self.places(addresses), set[Value]()
        for place in places:
            if place.path in state.written or place.path.root[0] not in "%&":
                values |= self.contents.get(place.path, {place})
            else:
                values.add(place)
                self.usage.mark([place], Use.READ | Use.DIRECT if len(places) == 1 else Use.READ)
        return _few(frozenset(values))

    def store(
        self,
        function: ir.Function,
        addresses: Values,
        values: Values,
        step: int | None = None,
        same: bool = False,
    ) -> set[Path]:
        places = self.places(addresses)
        exact = len(places) == 1
        # The blocks that one line allocates share a path, so in a loop one path may be two cells.
        repeated = not same and function.name in self.looping
        paths = {value.path for value in addresses | values}
        loop = exact and bool(values) and len(paths) == 1 and not (repeated and paths.pop().is_new)
        through = frozenset(address.member for address in addresses)
        for place in places:
            stored = _typed(values, place.target)
            self.contents[place.path] = _few(stored | self.contents.get(place.path, stored))
            if not place.path.root.startswith("local "):
                self.usage.mark(_real(values), Use.KEPT)
            self.usage.stores.add(Store(function.name, place, stored, exact, step, loop, through))
        self.usage.mark(places if exact else (), Use.WRITTEN)
        return {place.path for place in places if exact}

    def fields(self, addresses: Values) -> list[Values]:
        """The address of each pointer in a struct that is copied or filled."""
        layouts = [self.program.layouts.get(base.target) for base in _real(addresses)]
        offsets = {leaf.offset for layout in layouts if layout for leaf in layout.pointers}
        return [frozenset(a._replace(offset=a.offset + at) for a in addresses) for at in sorted(offsets)]

    def indices(self, function: ir.Function, address: ir.Expr, state: _State) -> Iterator[tuple[Value, int]]:
        while isinstance(address, ir.Offset):
            array, base = fold.array_of(address), address.base
            item = self.program.globals.get(base.var) if isinstance(base, ir.Addr) else None
            size = array.extent if array else item.variable.layout.size if item else 0
            if size and address.scale:
                yield from (
                    (v, size // address.scale) for v in _real(self.value(function, address.index, state))
                )
            address = base

    def execute(self, function: ir.Function, pc: int, state: _State) -> _State:
        instruction, usage = function.code[pc], self.usage
        operands = [self.value(function, e, state) for e in facts.operands(instruction)]
        result, written = frozenset({COMPUTED}), state.written
        new = frozenset({Value(Path(f"new {function.name} {pc}"))})
        if usage is self.result and (count := _ADDRESSES.get(type(instruction))):
            usage.accesses[function.spans[pc]].update(v for values in operands[:count] for v in _real(values))
            usage.indices[function.spans[pc]].update(
                self.indices(function, facts.operands(instruction)[0], state)
            )
            if isinstance(instruction, ir.Copy | ir.Fill | ir.Receive | ir.Scan) and instruction.size:
                lengths = self.value(function, instruction.size, state)
                for start in (v for values in operands[:count] for v in _real(values) if v not in lengths):
                    usage.lengths[start.source].update(
                        () if start.offset or COMPUTED in lengths else _real(lengths)
                    )
        match instruction:
            case ir.Assign():
                result = operands[0]
            case ir.Declare():
                result = frozenset()
            case ir.Load(dst) if dst in function.live[pc + 1]:
                result = self.load(operands[0], state)
                for value in result:
                    usage.reads[value.member].add((function.name, pc))
            case ir.Load():
                self.places(operands[0])
            case ir.Store(address, value):
                written |= self.store(
                    function,
                    operands[0],
                    operands[1],
                    _step(function, pc, address, value),
                    facts.registers([address]) == facts.registers([value]),
                )
            case ir.Branch(ir.Compare(_, _, ir.Reg(key), ir.Const(0)), then, otherwise, is_compiled=False):
                values = state.registers.get(key, frozenset())
                asserted = any(isinstance(function.code[to], ir.Fail) for to in (then, otherwise))
                if len(self.active) == 1 == len(values) and not asserted:
                    usage.mark((v for v in values if v.path.steps or v.path.root == key), Use.GUARDED)
            case ir.Alloc():
                result = new
            case ir.Free() | ir.BlockSize():
                usage.mark(_real(operands[0]), Use.FREED)
            case ir.Label(pointer, layout):
                usage.casts.update((value, layout.name) for value in _real(operands[0]))
                if isinstance(pointer, ir.Reg):
                    state.registers[pointer.var] = frozenset(
                        v if v.target or v in _NUMBERS else v._replace(target=layout.name)
                        for v in operands[0]
                    )
            case ir.Copy() | ir.Fill():
                is_move = isinstance(after := function.code[pc + 1], ir.Free) and after.moved
                usage.mark(_real(operands[0] if is_move else operands[0] | operands[1]), Use.FOLLOWED)
                sources = self.fields(operands[1]) if isinstance(instruction, ir.Copy) else []
                copied = [self.load(source, state) for source in sources]
                for index, place in enumerate(self.fields(operands[0])):
                    values = copied[index] if index < len(copied) else frozenset({ZERO})
                    written |= self.store(function, place, values)
            case ir.Measure() | ir.Scan(size=None):
                usage.mark((v for values in operands for v in _real(values)), Use.TEXT | Use.FOLLOWED)
            case ir.Scan():
                usage.mark((v for values in operands[:-1] for v in _real(values)), Use.FOLLOWED)
            case ir.Call():
                result, written = self.invoke(function, instruction, operands, written, new)
        if dst := facts.written(instruction) or "":
            variable = function.variables[dst]
            target = None if variable.in_memory else variable.value.target
            state.registers[dst] = self.converted(result, target)
        return _State(state.registers, written)

    def addressed(self, value: Value) -> Member:
        """The field that a pointer was read from, or that it points to inside a struct."""
        layout = self.program.layouts.get(value.target)
        leaf = layout.by_offset.get(value.offset) if layout and value.offset else None
        return (value.target, leaf.name) if leaf else value.member

    def invoke(
        self,
        caller: ir.Function,
        call: ir.Call,
        operands: list[Values],
        written: frozenset[Path],
        new: Values,
    ) -> tuple[Values, frozenset[Path]]:
        args, results = tuple(operands[1:]), set[Value]()
        for callee in sorted(operands[0]):
            name = "" if callee.path.steps else callee.path.root.removeprefix("&")
            function = self.program.functions.get(name)
            if function and caller.name not in (name, "main"):
                self.usage.called.add(name)
            for value in (value for values in args for value in values) if name == caller.name else ():
                self.usage.moves[self.addressed(value)].add((name, True))
            if function and self.calls:
                values, after = self.call(function, args, written)
                results |= values
                written = after if len(operands[0]) == 1 else written
                continue
            if not function and name not in self.program.externs:
                self.usage.mark([callee], Use.CALLED)
                self.usage.callbacks.add(Callback(callee, stand_ins.signature(caller, call), args, new))
            made = caller.variables[call.dst].value if call.dst else None
            computed = any(value.target == (made and made.target) for values in args for value in values)
            unknown = not function and any(
                t.pointer for t in call.types[-1:]
            )  # An allocator's size comes last.
            if made and made.scalar.pointer and not computed and not unknown:
                results |= new
            else:
                results.add(COMPUTED)
        return frozenset(results), written


def _step(function: ir.Function, pc: int, address: ir.Expr, value: ir.Expr) -> int | None:
    """The `n` of `*address += n`, which lowering spells as a load, perhaps a sum, and the store."""
    before = function.code[max(pc - 3, 0) : pc]
    sums = [value, *(i.value for i in before if isinstance(i, ir.Assign))]
    loaded = {i.dst for i in before if isinstance(i, ir.Load) and i.address == address}
    for part in facts.parts(sums):
        if isinstance(part, ir.Binary) and part.op in "+-" and facts.registers([part.left]) & loaded:
            amount = part.right.value if isinstance(part.right, ir.Const) else 0
            return part.type._replace(signed=True).wrap(amount if part.op == "+" else -amount)
    return None
