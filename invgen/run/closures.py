"""Compiles each instruction of the IR to a closure, the first time that its function is called."""

from __future__ import annotations

from collections.abc import Callable, Container
from operator import itemgetter, sub
from typing import assert_never

from invgen import ir
from invgen.causes import Cause
from invgen.errors import Span
from invgen.ir import booleans, facts, floats, integers, stack
from invgen.layout import BYTES, STREAM, Scalar, labelled
from invgen.run import jumps, library
from invgen.run.addresses import Exhausted, Oversized
from invgen.run.machine import SWITCH, Frame, Hook, Location, Machine, Registers, Step
from invgen.run.memory import MAX_BLOCK_BYTES, Block, Bounded, Bounds, Fault, Stuck, Value, plus, read_bytes
from invgen.settings import Settings

Getter = Callable[[Registers], Value]
MAX_CALL_DEPTH = 50_000


class Halted(Exception):
    """The program ended the run."""


class Compiler:
    """The closures act on `machine`, which the interpreter replaces for each run."""

    machine: Machine

    def __init__(self, program: ir.Program, settings: Settings, hook: Hook) -> None:
        self.program, self.settings, self.hook = program, settings, hook
        self.branches: list[Location] = []
        self.hits: list[int] = []
        """How often each of `branches` went each way in this run."""
        self._recursive, self._repeatable = facts.recursive(program), stack.repeatable(program)
        self._deepest = {
            name: min(MAX_CALL_DEPTH, stack.deepest(program.functions[name])) for name in self._recursive
        }
        self._code: dict[str, list[Step]] = {}

    @property
    def compiled(self) -> Container[str]:
        """The functions that have been called."""
        return self._code

    def code(self, function: ir.Function) -> list[Step]:
        if function.name not in self._code:
            self._code[function.name] = steps = [self._step(function, pc) for pc in range(len(function.code))]
            if self.settings.leaks == "unfreed" and self.program.entry == "main" and not function.is_stand_in:
                steps[:] = map(self._counting_unfreed, function.code, steps)
        return self._code[function.name]

    def _counting_unfreed(self, instruction: ir.Instruction, step: Step) -> Step:
        """Where the step ends the program, no heap block may be left."""
        returns = isinstance(instruction, ir.Return)
        fails = isinstance(instruction, ir.Fail) and not instruction.counts(self.settings.property)

        def checked(r: Registers) -> int:
            machine = self.machine
            block = next((block for block in machine.memory.heap if not block.stack), None)
            if block and not (returns and len(machine.frames) > 1):
                raise Fault("leak", f"{block} is still allocated when the program ends", block)
            return step(r)

        return checked if returns or fails or instruction == ir.Halt() else step

    def expression(self, expr: ir.Expr) -> Getter:
        match expr:
            case ir.Const(value):
                return lambda r: value
            case ir.Reg(key):
                return itemgetter(key)
            case ir.Addr(key):
                if (
                    key in self.program.globals
                    or key in self.program.functions
                    or key in self.program.externs
                ):
                    return lambda r: self.machine.globals[key]
                return itemgetter(key)
            case ir.Offset():
                return self._offset(expr)
            case ir.Binary():
                return self._binary(expr)
            case ir.Compare():
                test = self._test(expr)
                return lambda r: 1 if test(r) else 0
            case ir.Cast(source, scalar, inner):
                get = self.expression(inner)
                if source.pointer or scalar.pointer:
                    return lambda r: self.machine.memory.reinterpret(get(r), scalar)
                low, mask = scalar.low, scalar.high - scalar.low
                return lambda r: (get(r) - low & mask) + low
            case ir.Float():
                return self._float(expr)
        assert_never(expr)

    def _offset(self, expr: ir.Offset) -> Getter:
        base, index, scale = self.expression(expr.base), self.expression(expr.index), expr.scale
        model, extent = self.program.model, expr.extent
        low, high = model.difference.low, model.difference.high

        def moved(r: Registers) -> Value:
            pointer, amount = base(r), index(r) * scale
            if type(pointer) is int:
                return self.machine.memory.reinterpret(pointer + amount, model.pointer)
            offset = pointer[1] + amount
            return pointer[0], offset if low <= offset <= high else model.difference.wrap(offset)

        def bounded(r: Registers) -> Value:
            pointer = moved(r)
            if type(pointer) is int:
                return pointer
            block, offset = pointer
            if type(offset) is Bounded and not offset.bounds.start <= offset <= offset.bounds.stop - extent:
                return pointer  # It has already left an outer array.
            return block, Bounded(offset, Bounds(int(offset), int(offset) + extent))

        return bounded if extent and expr.bound != "loose" else moved

    def _binary(self, expr: ir.Binary) -> Getter:
        left, right = self.expression(expr.left), self.expression(expr.right)
        if expr.type.pointer:
            model = self.program.model
            return lambda r: model.difference.wrap(sub(*_positions(left(r), right(r), model.size)))
        apply, low, mask = integers.ARITHMETIC[expr.op], expr.type.low, expr.type.high - expr.type.low
        return lambda r: (apply(left(r), right(r)) - low & mask) + low

    def _test(self, test: ir.Compare) -> Getter:
        left, right = self.expression(test.left), self.expression(test.right)
        holds = integers.RELATIONS[test.op]
        if test.type.pointer and test.op in ("<", "<="):
            return lambda r: holds(*_positions(left(r), right(r), self.program.model.size))
        if isinstance(test.right, ir.Const):
            value = test.right.value
            return lambda r: holds(left(r), value)
        if test.type.pointer and sum(item.constant for item in self.program.globals.values()) > 1:
            return lambda r: holds(*_comparable(left(r), right(r)))
        return lambda r: holds(left(r), right(r))

    def _float(self, expr: ir.Float) -> Getter:
        args = [self.expression(arg) for arg in expr.args]

        def compute(r: Registers) -> int:
            values = [arg(r) for arg in args]
            result = floats.evaluate(expr.op, expr.type, values)
            if result is None:
                self.machine.rounding.overflowed = True
                return expr.type.high
            self.machine.rounding.note(expr, values, result)
            return result

        return compute

    def _step(self, function: ir.Function, pc: int) -> Step:
        instruction, following = function.code[pc], pc + 1
        match instruction:
            case ir.Assign(dst, value):
                return _setting(dst, self.expression(value), following)
            case ir.Load(dst) if booleans.is_boolean(function, dst):
                return self._load_flag(instruction, function.spans[pc], following)
            case ir.Load():
                return self._load(instruction, following)
            case ir.Store():
                return self._store(instruction, following)
            case ir.Declare(key):
                return _setting(key, self._declaration(function, pc, function.variables[key]), following)
            case ir.Alloc(dst, stack=True):
                return _setting(dst, self._on_stack(function, pc, instruction), following)
            case ir.Exclusive():
                return lambda r: following
            case ir.Alloc():
                return _setting(instruction.dst, self._allocation(function, pc, instruction), following)
            case ir.Release() | ir.Protect() | ir.Free() | ir.Label() | ir.Unmodelled():
                effect = self._effect(function, pc, instruction)
                return lambda r: effect(r) or following
            case ir.Copy() | ir.Fill() | ir.Apart() | ir.Receive() | ir.Permute():
                act, args = library.effect(instruction), self._operands(instruction)
                return lambda r: act(self.machine, *[arg(r) for arg in args]) or following
            case (
                ir.BlockSize()
                | ir.Measure()
                | ir.Scan()
                | ir.Input()
                | ir.Ask()
                | ir.Borrow()
                | ir.Unspecified()
                | ir.Format()
            ):
                scalar = function.variables[instruction.dst].value.scalar
                ask, args = (
                    library.query(instruction, (function.name, pc), scalar),
                    self._operands(instruction),
                )
                return _setting(
                    instruction.dst, lambda r: ask(self.machine, *[arg(r) for arg in args]), following
                )
            case ir.Call():
                return self._call(function, pc, instruction)
            case ir.Arm(dst, buffer):
                get = self.expression(buffer)
                return _setting(dst, lambda r: jumps.arm(self.machine, get(r)), following)
            case ir.Leap():
                return self._leap(function, pc, instruction)
            case ir.Head(unrolled=True):
                return lambda r: following
            case ir.Head():
                return self._head(function, pc)
            case ir.Jump(target) | ir.Repeat(target):
                return lambda r: target
            case ir.Branch():
                return self._branch(function, pc, instruction)
            case ir.Return():
                return self._return(function, pc, instruction)
            case ir.Halt():
                return _raising(Halted)
            case ir.Fail(message, kind):
                return (
                    _raising(Fault, kind, message)
                    if instruction.counts(self.settings.property)
                    else _raising(Halted)
                )
            case ir.Unsupported(reason, cause):
                return _raising(Stuck, reason, cause)
        assert_never(instruction)

    def _operands(self, instruction: ir.Instruction) -> list[Getter]:
        return [self.expression(operand) for operand in facts.operands(instruction)]

    def _address(self, address: ir.Expr) -> tuple[Getter, int]:
        """Splits off a constant offset, so that a field access builds no pointer."""
        if isinstance(address, ir.Offset) and isinstance(address.index, ir.Const) and not address.extent:
            return self.expression(address.base), address.index.value * address.scale
        return self.expression(address), 0

    def _load(self, load: ir.Load, following: int) -> Step:
        (base, amount), dst, scalar = self._address(load.address), load.dst, load.type

        def step(r: Registers) -> int:
            pointer = base(r)
            if type(pointer) is tuple and type(pointer[1]) is int:
                cell = pointer[0].cells.get(pointer[1] + amount)  # only a live block has cells
                if cell and cell[0] == scalar and cell[1] is not None:
                    r[dst] = cell[1]
                    return following
            r[dst] = self.machine.memory.load(plus(pointer, amount), scalar)
            return following

        return step

    def _load_flag(self, load: ir.Load, span: Span, following: int) -> Step:
        """A caller's memory is taken to hold valid ones."""
        address, plain = self.expression(load.address), self._load(load, following)

        def step(r: Registers) -> int:
            machine = self.machine
            block, offset = machine.memory.check(address(r), 1, "read")
            (byte,) = read_bytes(block, offset, 1, machine.memory.to_number)
            if not block.foreign and (byte is None or (byte > 1 and not machine.has_caller)):
                machine.bad_flag = machine.bad_flag or span
            return plain(r)

        return step

    def _store(self, store: ir.Store, following: int) -> Step:
        (base, amount), value, scalar = self._address(store.address), self.expression(store.value), store.type

        def step(r: Registers) -> int:
            pointer = base(r)
            if type(pointer) is tuple and type(pointer[1]) is int:
                block, offset = pointer
                cell = block.cells.get(offset + amount)
                if cell and cell[0] == scalar and not block.constant:
                    block.cells[offset + amount] = scalar, value(r)
                    return following
            self.machine.memory.store(plus(pointer, amount), scalar, value(r))
            return following

        return step

    def _declaration(self, function: ir.Function, pc: int, variable: ir.Variable) -> Getter:
        size, name, span = variable.layout.size, variable.name, function.spans[pc]

        def local(r: Registers) -> Value:
            block = Block("local", size, name, span)
            block.align = variable.align
            return block, 0

        if variable.in_memory:
            return local
        scalar = variable.value.scalar
        if variable.key not in function.live[pc + 1]:
            return lambda r: None
        if scalar.pointer:
            return lambda r: (Block("uninitialised"), 0)
        return lambda r: self.machine.garbage(scalar)

    def _allocation(self, function: ir.Function, pc: int, alloc: ir.Alloc) -> Getter:
        size, at, span = self.expression(alloc.size), (function.name, pc), function.spans[pc]
        may_fail, fill = (
            not self.settings.malloc_never_fails and not alloc.stream,
            0 if alloc.zeroed else None,
        )
        most, has_source = min(MAX_BLOCK_BYTES, self.program.model.largest), function.has_source

        def allocate(r: Registers) -> Value:
            machine, amount = self.machine, size(r)
            index = len(machine.allocations)
            machine.allocations.append(at)
            if may_fail and (machine.chooser.fails(index) or amount > most):
                machine.failures.append(index)
                return 0
            if amount > most:
                raise Oversized
            block = machine.memory.allocate(amount, span if has_source else machine.innermost.span)
            block.fill, block.layout = fill, STREAM if alloc.stream else None
            return block, 0

        return allocate

    def _on_stack(self, function: ir.Function, pc: int, alloc: ir.Alloc) -> Getter:
        size, span, name = self.expression(alloc.size), function.spans[pc], function.variables[alloc.dst].name

        def allocate(r: Registers) -> Value:
            if (amount := size(r)) > stack.LIMIT:
                raise Exhausted
            block = self.machine.memory.allocate(amount, span)
            block.stack, block.name, block.fill = (
                True,
                "" if name[0] == "$" else name,
                0 if alloc.zeroed else None,
            )
            return block, 0

        return allocate

    def _effect(
        self,
        function: ir.Function,
        pc: int,
        instruction: ir.Release | ir.Protect | ir.Free | ir.Label | ir.Unmodelled,
    ) -> Getter:
        span = function.spans[pc]
        match instruction:
            case ir.Release(key):
                return lambda r: r[key][0].end(span)
            case ir.Protect(key):
                return lambda r: setattr(r[key][0], "constant", True)
            case ir.Unmodelled(name):
                return lambda r: setattr(self.machine, "unmodelled", self.machine.unmodelled or name)
        target = self.expression(instruction.pointer)
        if isinstance(instruction, ir.Free) and instruction.stack:
            return lambda r: self.machine.memory.end_on_stack(target(r), span)
        if isinstance(instruction, ir.Free) and not function.has_source:
            return lambda r: self.machine.memory.free(target(r), self.machine.innermost.span)
        if isinstance(instruction, ir.Free):
            return lambda r: self.machine.memory.free(target(r), span, instruction.stream)
        layout = instruction.layout

        def label(r: Registers) -> None:
            if type(pointer := target(r)) is tuple:
                block, offset = pointer
                if (
                    type(offset) is Bounded
                    and not offset.bounds.start <= offset <= offset.bounds.stop - layout.size
                ):
                    # `container_of` may lead out of an array, and so may a step back to a header.
                    offset.bounds.holds &= (
                        layout.is_scalar and not 1 < layout.size <= offset.bounds.start - offset
                    )
                if block.kind == "heap" and (offset or block.layout is not layout) and layout.size:
                    divides = block.size % layout.size == 0
                    block.layout = labelled(block.layout or BYTES, block.size, int(offset), layout, divides)

        return label

    def _branch(self, function: ir.Function, pc: int, branch: ir.Branch) -> Step:
        test, then, otherwise = self._test(branch.condition), branch.then, branch.otherwise
        hits, taken, skipped = self.hits, len(self.hits), len(self.hits) + 1
        hits += [0, 0]
        self.branches.append((function.name, pc))

        def step(r: Registers) -> int:
            if test(r):
                hits[taken] += 1
                return then
            hits[skipped] += 1
            return otherwise

        return step

    def _head(self, function: ir.Function, pc: int) -> Step:
        here = ((function.name, pc),)

        def step(r: Registers) -> int:
            machine = self.machine
            if machine.observe and (callers := machine.frames[-1].callers) is not None:
                machine.observe(machine, callers + here)
            return pc + 1

        return step

    def _call(self, function: ir.Function, pc: int, call: ir.Call) -> Step:
        target, args = self.expression(call.callee), [self.expression(arg) for arg in call.args]
        here = ((function.name, pc),)
        checked: dict[str, ir.Function] = {}

        def step(r: Registers) -> int:
            machine, pointer = self.machine, target(r)
            values = [arg(r) for arg in args]
            name = _function_name(pointer)
            callee = checked.get(name)
            if callee is None:
                if name not in self.program.functions:
                    result = self.hook(machine, self.program.externs.get(name), values)
                    if call.dst:
                        r[call.dst] = result
                    return pc + 1
                callee = self.program.functions[name]
                _check_types(function, call, callee)
                checked[name] = callee
            if len(machine.frames) > self._deepest.get(name, MAX_CALL_DEPTH):
                machine.too_deep = name
                raise Exhausted
            caller = machine.frames[-1]
            caller.pc = pc
            callers = None if caller.callers is None or name in self._recursive else caller.callers + here
            registers = dict(zip(callee.params, values, strict=True))
            machine.frames.append(Frame(callee, self.code(callee), registers, callers))
            if name in self._repeatable and machine.repeats.is_repeat(machine.frames, values):
                machine.frames.pop()
                machine.too_deep = name
                raise Exhausted
            return SWITCH

        return step

    def _leap(self, function: ir.Function, pc: int, leap: ir.Leap) -> Step:
        buffer, value = self._operands(leap)

        def step(r: Registers) -> int:
            frame = self.machine.frames[-1]
            frame.pc = pc
            if not jumps.leap(self.machine, self.program, buffer(r), value(r), function.spans[pc]):
                raise Halted
            return frame.pc if frame is self.machine.frames[-1] else SWITCH

        return step

    def _return(self, function: ir.Function, pc: int, instruction: ir.Return) -> Step:
        value = self.expression(instruction.value) if instruction.value else None
        ending = [key for key in function.scope[pc] if function.variables[key].in_memory]
        span = function.spans[pc]

        def step(r: Registers) -> int:
            machine, result = self.machine, value(r) if value else None
            for key in ending:
                r[key][0].end(span)
            machine.frames.pop()
            if machine.frames:
                caller = machine.frames[-1]
                call = caller.function.code[caller.pc]
                assert isinstance(call, ir.Call)
                if call.dst:
                    caller.registers[call.dst] = result
                caller.pc += 1
            else:
                machine.result = result
            return SWITCH

        return step


def _setting(dst: str, value: Getter, following: int) -> Step:
    def step(r: Registers) -> int:
        r[dst] = value(r)
        return following

    return step


def _raising(ending: type[Exception], *args: object) -> Step:
    def step(r: Registers) -> int:
        raise ending(*args)

    return step


def _unsupported(what: str) -> Stuck:
    return Stuck(what, Cause("unsupported", what))


def _positions(a: Value, b: Value, size: Scalar) -> tuple[int, int]:
    """Where two pointers lie in the block that they share, or two numbers among the addresses."""
    if type(a) is int and type(b) is int:
        return size.wrap(a), size.wrap(b)
    if type(a) is int or type(b) is int or a[0] is not b[0]:
        raise _unsupported("pointers into different objects are ordered or subtracted")
    return a[1], b[1]


def _comparable(a: Value, b: Value) -> tuple[Value, Value]:
    """Literals that end alike may or may not share their bytes (C11 6.4.5p7)."""
    if type(a) is tuple and type(b) is tuple and a[0].constant and b[0].constant and a[0] is not b[0]:
        ends = [
            read_bytes(block, at, block.size - at, int)
            for block, at in (a, b)
            if block.is_literal and 0 <= at < block.size
        ]
        if len(ends) == 2 and ends[0] == ends[1]:
            raise _unsupported("the addresses of two equal string literals are compared")
    return a, b


def _function_name(pointer: Value) -> str:
    """Empty for a function that is not known."""
    if type(pointer) is tuple and pointer[0].kind in ("function", "opaque") and not pointer[1]:
        return str(pointer[0].name)
    raise Fault(
        "deref",
        f"call through {'a NULL' if pointer == 0 else 'an invalid function'} pointer",
        flaw="null" if pointer == 0 else None,
    )


def _check_types(caller: ir.Function, call: ir.Call, callee: ir.Function) -> None:
    expected: list[Scalar | None] = [callee.variables[key].value.scalar for key in callee.params]
    given: list[Scalar | None] = list(call.types)
    if call.dst:
        expected.append(callee.result.scalar if callee.result else None)
        given.append(caller.variables[call.dst].value.scalar)
    if given != expected or not callee.takes(call):
        raise _unsupported(f"`{callee.name}` is called with types other than those of its definition")
