"""Each instruction of the IR as statements. A block is a struct, and an access is one of its members."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable
from functools import partial
from typing import assert_never

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof import items
from invgen.export.proof.frames import stack_of
from invgen.export.proof.language import (
    ABSURD,
    NULL,
    Allocate,
    Assert,
    Assign,
    Block,
    Choice,
    Comment,
    Expr,
    FieldOf,
    Free,
    Ghost,
    Halt,
    Havoc,
    If,
    Invoke,
    Literal,
    Machine,
    Member,
    Moved,
    Op,
    Type,
    Var,
    branches,
    plus,
    type_of,
)
from invgen.export.proof.replay import Replay
from invgen.export.proof.sightings import Extent, Stop, is_bitwise, scalar_of, split
from invgen.export.proof.values import as_sort
from invgen.ir import facts
from invgen.ir.points import function_of, place_of
from invgen.kernel.execution.access import Access
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.state import RAW, State
from invgen.layout import LONG, Scalar
from invgen.logic.terms import Term, constant
from invgen.settings import Settings

_BYTEWISE = {
    ir.Borrow: "a string that the C library holds",
    ir.BlockSize: "resizing a block",
    ir.Fill: "filling memory with a byte that may not be zero",
    ir.Measure: "reading a string",
    ir.Scan: "searching or comparing bytes",
    ir.Receive: "storing text that was read or formatted",
    ir.Permute: "sorting an array",
    ir.Repeat: "sorting or searching an array",
}
"""By what they do, since many library functions are made of each."""
_MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!="}


class Instructions:
    def __init__(self, replay: Replay, settings: Settings) -> None:
        self.replay, self.settings, self.seen = replay, settings, replay.sightings.of
        self.frames, self.owner, self.theory = replay.frames, replay.owner, replay.frames.theory
        self.program, self.functions = replay.program, replay.program.functions

    def _variable(self, stop: Stop, key: str) -> Var:
        return self.frames.variable(stack_of(stop.point), key)

    def statements(self, stop: Stop, instruction: ir.Instruction) -> Block:
        """A verifier finds an item far sooner at a constant offset, so it is asked to confirm the index."""
        fixed = self.seen[stop].fixed_indices.items()
        checks: Block = [Assert(Op("==", self._variable(stop, key), Literal(n))) for key, n in fixed]
        return [Ghost(checks)] * bool(checks) + self._statements(stop, instruction)

    def _statements(self, stop: Stop, instruction: ir.Instruction) -> Block:
        function, pc, seen = self.functions[function_of(stop.point)], place_of(stop.point), self.seen[stop]
        if (arrays := self.replay.sightings.arrays) and (use := next(iter(seen.uses))):
            return items.calls(
                arrays, instruction, use, partial(self._typed, stop), partial(self._variable, stop)
            )
        match instruction:
            case ir.Assign(dst, value):
                if is_bitwise(value) and facts.registers([value]) <= seen.fixed_indices.keys():
                    value = self._folded(stop, value)
                return [self._assign(self._variable(stop, dst), stop, value)]
            case ir.Load(dst, address, scalar):
                return self._read(stop, address, {0: (self._variable(stop, dst), scalar)})
            case ir.Store(pads=True) | ir.Exclusive():
                return []
            case ir.Store(address, value, scalar):
                return [self._assign(self._place(stop, address, 0, scalar), stop, value)]
            case ir.Declare(key):
                target, variable = self._variable(stop, key), function.variables[key]
                if not variable.in_memory:
                    return [_anything(target)] if key in function.live[pc + 1] else []
                is_once = len(stop.point) == 1 and not stop.round and function.code.count(instruction) == 1
                lasts = is_once and ir.Release(key) not in function.code
                struct = self.theory.struct(variable.layout)
                return [Allocate(target, struct, "variable", is_filled=seen.is_filled, lasts=lasts)]
            case ir.Alloc():
                return self._allocate(stop, instruction)
            case ir.Free(pointer):
                block = self.value(stop, pointer, True)
                if not seen.extents[pointer]:
                    return [Ghost([Assert(Op("==", block, NULL))])]
                return [Free(block, self._extent(stop, pointer).struct, may_be_null=seen.may_be_null)]
            case ir.Unspecified(unless=ir.Chain()):
                raise Inexpressible("a loop along links that the compiler takes to end")
            case ir.Input(dst, low, high) | ir.Ask(dst, low, high) | ir.Unspecified(dst, _, low, high):
                target = self._variable(stop, dst)
                return [Havoc(target, None if target.type.pointer else (low, high), _source(function, pc))]
            case ir.Format(dst):
                return [Havoc(self._variable(stop, dst), (int(min(seen.limits)), int(max(seen.limits))))]
            case ir.Measure(dst, pointer, None, 1):
                lengths: dict[Term, Block] = {
                    at: [Assign(self._variable(stop, dst), Literal(n))] for at, n in seen.lengths.items()
                }
                return self._by_address(stop, pointer, lengths.items(), [])
            case ir.Return(result):
                return self._return(stop, result)
            case ir.Fail() if instruction.counts(self.settings.property):
                return [Ghost([ABSURD])]
            case ir.Unmodelled(name) if facts.changed_by(instruction, self.program):
                raise Inexpressible(f"a call of `{name}`, which may change globals")
            case ir.Unmodelled(name):
                return [] if isinstance(function.code[pc + 1], ir.Input) else [Comment(f"{name} has no body")]
            case ir.Label() | ir.Protect() | ir.Apart() | ir.Head() | ir.Jump() | ir.Halt() | ir.Fail():
                return []
            case ir.Branch() | ir.Call():
                return []
            case ir.Release(key):
                return [self._release(stop, key)]
            case ir.Fill(address, ir.Const(0)):
                return [
                    self._assign(place, stop, ir.Const(0))
                    for place, _ in self._places(stop, address).values()
                ]
            case ir.Copy(address, source):
                return self._copy(stop, address, source)
            case (
                ir.BlockSize()
                | ir.Fill()
                | ir.Measure()
                | ir.Scan()
                | ir.Receive()
                | ir.Permute()
                | ir.Repeat()
                | ir.Borrow()
            ):
                raise Inexpressible(_BYTEWISE[type(instruction)])
            case ir.Unsupported(reason):
                raise Inexpressible(reason)
            case ir.Arm() | ir.Leap():
                raise Inexpressible("`setjmp` or `longjmp`")
            case _:
                assert_never(instruction)

    def _folded(self, stop: Stop, value: ir.Expr) -> ir.Expr:
        """Neither verifier is told what the bitwise operators give."""
        state = State(self.program.model)
        state.env.update(
            ((0, key), constant(number)) for key, number in self.seen[stop].fixed_indices.items()
        )
        result = Access(state, self.program, 0, {}).value(value) if not facts.addresses([value]) else None
        return value if result is None or result.sym else ir.Const(result.off)

    def _allocate(self, stop: Stop, alloc: ir.Alloc) -> Block:
        if alloc.stack or alloc.stream:
            raise Inexpressible("a stream" if alloc.stream else "`alloca` or a variable-length array")
        seen, target = self.seen[stop], self._variable(stop, alloc.dst)
        if not seen.extents[alloc.size]:
            raise Inexpressible("an allocation that cannot succeed")
        struct, _, size = self._extent(stop, alloc.size)
        may_fail = not self.settings.malloc_never_fails
        if (arrays := self.replay.sightings.arrays) and struct.arrays == {0: None}:
            new = arrays.allocate(target, self._typed(stop, alloc.size, arrays.count.type), alloc.zeroed)
            return [new] if may_fail else [new, If(Op("==", target, NULL), [Halt()])]
        block: Block = [Allocate(target, struct, "heap", may_fail, alloc.zeroed, seen.is_filled)]
        if size and not isinstance(alloc.size, ir.Const):
            count = self.frames.theory.names.of("size", "size")
            bytes_ = Var(count, Type(False, self.program.model.size))
            block[:0] = (
                self._assign(bytes_, stop, alloc.size),
                Ghost([Assert(Op("==", bytes_, Literal(size)))]),
            )
        return block

    def call(self, stop: Stop, call: ir.Call, name: str) -> Block:
        frames, is_inlined = self.frames, name not in self.frames.proof.contracts
        stack = (*stack_of(stop.point), name) if is_inlined else (name,)
        params = [frames.variable(stack, key) for key in self.functions[name].params]
        moves = [self._assign(var, stop, arg) for var, arg in zip(params, call.args, strict=False)]
        if len(moves) < len(params):
            raise Inexpressible("a call with too few arguments")
        if is_inlined:
            return [Comment(f"{name}, inlined"), *moves]
        callee = frames.interface(name).signature
        result = (
            self._variable(stop, call.dst) if call.dst else callee.result and frames.passed(callee.result)
        )
        if result and (callee.result is None or result.type[:2] != callee.result.type[:2]):
            raise Inexpressible("a call whose type differs from the function's")
        ghosts = [tuple(map(frames.passed, part)) for part in (callee.ghost_params, callee.ghost_results)]
        args = (*(move.value for move in moves), *callee.params[len(moves) :])
        return [Invoke(callee, args, ghosts[0], result, ghosts[1])]

    def _return(self, stop: Stop, value: ir.Expr | None) -> Block:
        point, target = stop.point, self.frames.result(self.owner)
        if len(point) > 1:
            call = self.replay.instruction(point[:-1])
            assert isinstance(call, ir.Call)
            target = self.frames.variable(stack_of(point[:-1]), call.dst) if call.dst else None
        block: Block = [self._assign(target, stop, value) if value else _anything(target)] if target else []
        function, pc = self.functions[function_of(point)], place_of(point)
        return block + [
            self._release(stop, key) for key in function.scope[pc] if function.variables[key].in_memory
        ]

    def _release(self, stop: Stop, key: str) -> Free:
        layout = self.functions[function_of(stop.point)].variables[key].layout
        return Free(self._variable(stop, key), self.theory.struct(layout), "variable")

    # Memory

    def _extent(self, stop: Stop, address: ir.Expr) -> Extent:
        """Any of those at the address, if their members are alike."""
        first, *others = self.seen[stop].extents[address]
        shapes = [{at: member.type[:2] for at, member in e.members().items()} for e in (first, *others)]
        is_whole = isinstance(self.replay.instruction(stop.point), ir.Alloc | ir.Free)
        if any(shape != shapes[0] for shape in shapes) or (
            is_whole and any(e.struct is not first.struct for e in others)
        ):
            raise Inexpressible("a statement that is applied to blocks of different types")
        return first

    def _place(self, stop: Stop, address: ir.Expr, distance: int, scalar: Scalar) -> FieldOf:
        """In a flat memory it is named by the type of the pointer, if that has such a member."""
        start, offset = split(address)
        base, offset = self.value(stop, start, True), offset + distance
        if not self.theory.is_flat:
            return FieldOf(base, self.theory.word(self._extent(stop, address).struct, offset, scalar))
        variable = self.functions[function_of(stop.point)].variables.get(getattr(start, "var", ""))
        layout = variable and (
            variable.layout if variable.in_memory else self.program.layouts.get(variable.value.target)
        )
        field = layout.by_offset.get(offset) if layout and layout.is_typed and not layout.is_scalar else None
        if layout and field and field.scalar == scalar:
            return FieldOf(base, self.theory.member(layout, field))
        return FieldOf(
            plus(base, offset), Member("", "", Type(scalar.pointer, None if scalar.pointer else scalar))
        )

    def _places(self, stop: Stop, address: ir.Expr) -> dict[int, tuple[Var | FieldOf, Scalar]]:
        """The members in a range of bytes, by their distance from its start."""
        extent = self._extent(stop, address)
        for member in extent.struct.real:
            start = member.offset - extent.start
            if any(start < edge < start + scalar_of(self.theory, member).size for edge in (0, extent.size)):
                raise Inexpressible("copying or filling a part of a value")
        scalars = {at: scalar_of(self.theory, member) for at, member in extent.members().items()}
        return {at: (self._place(stop, address, at, scalar), scalar) for at, scalar in scalars.items()}

    def _copy(self, stop: Stop, address: ir.Expr, source: ir.Expr) -> Block:
        """Two ranges in one type of block could overlap, unless they lie at one offset or far apart."""
        target = self._extent(stop, address)
        for origin in self.seen[stop].extents[source]:
            if origin.struct is target.struct and 0 < abs(origin.start - target.start) < target.size:
                raise Inexpressible("a copy inside one block")
        return self._read(stop, source, self._places(stop, address))

    def _read(self, stop: Stop, address: ir.Expr, targets: dict[int, tuple[Var | FieldOf, Scalar]]) -> Block:
        """Each target gets the value at its distance from the address. Those of a constant are written out."""
        cases: list[tuple[Term, Block]] = []
        for at, block in self.seen[stop].constants.items():
            state, moves = State(self.program.model), Block()
            state.blocks[at.sym] = block
            for distance, (target, scalar) in targets.items():
                term = contents.load(state, at.sym, constant(at.off - block.start + distance), scalar, RAW)
                moves.append(Assign(target, self.frames.constant(term, type_of(target))))
            cases.append((at, moves))
        loads: Block = [
            Assign(target, _fitted(self._place(stop, address, distance, scalar), type_of(target)))
            for distance, (target, scalar) in targets.items()
            if self.seen[stop].extents[address]
        ]
        return self._by_address(stop, address, cases, loads)

    def _by_address(
        self, stop: Stop, address: ir.Expr, cases: Iterable[tuple[Term, Block]], rest: Block
    ) -> Block:
        tests = [(self.frames.constant(at, Type(True)), block) for at, block in cases]
        if not tests:
            return rest
        if isinstance(split(address)[0], ir.Addr):
            return tests[0][1]
        pointer = self.value(stop, address, True)
        return branches(
            [*((Op("==", pointer, at), block) for at, block in tests), (NULL, rest or [Ghost([ABSURD])])]
        )

    # Expressions

    def _assign(self, target: Var | FieldOf, stop: Stop, value: ir.Expr) -> Assign:
        return Assign(target, self._typed(stop, value, type_of(target)))

    def _typed(self, stop: Stop, value: ir.Expr, kind: Type) -> Expr:
        return _fitted(self.value(stop, value, kind.pointer), kind)

    def test(self, stop: Stop, test: ir.Compare) -> Expr:
        pointer, line = (
            test.type.pointer and test.op in ("==", "!="),
            _start(self.functions[function_of(stop.point)], stop),
        )
        left, right = (self.value(stop, side, pointer) for side in (test.left, test.right))
        return (
            Op(_MIRRORED[test.op], right, left, line)
            if isinstance(left, Literal)
            else Op(test.op, left, right, line)
        )

    def _operand(self, stop: Stop, expression: ir.Expr, scalar: Scalar) -> Expr:
        value = self.value(stop, expression, False)
        return value if type_of(value).scalar in (None, scalar) else Machine("cast", scalar, (value,))

    def value(self, stop: Stop, expression: ir.Expr, pointer: bool) -> Expr:
        found: Expr
        match expression:
            case ir.Const(number):
                found = plus(NULL, number) if pointer else Literal(number)
            case ir.Reg(key):
                found = self._variable(stop, key)
            case ir.Binary("<<" | ">>" as op, scalar, left, ir.Const(count)) if not scalar.signed:
                factors = self._operand(stop, left, scalar), Literal(1 << count)
                found = Machine("*" if op == "<<" else "/", scalar, factors, True)
            case ir.Binary(op, scalar, left, right):
                scalar = LONG if scalar.pointer else scalar
                operands = tuple(self._operand(stop, side, scalar) for side in (left, right))
                fits = self.seen[stop].fits[expression]
                found = Machine(
                    op, scalar, operands, min(fits) if len(fits) == 1 else None if fits else False
                )
            case ir.Compare():
                found = Choice(self.test(stop, expression), Literal(1), Literal(0))
            case ir.Cast(_, scalar, inner):
                found = self.value(stop, inner, scalar.pointer)
                found = found if scalar.pointer else Machine("cast", scalar, (found,))
            case ir.Addr(key):
                local = key in self.functions[function_of(stop.point)].variables
                found = self._variable(stop, key) if local else self.frames.address(key)
            case ir.Offset(base, ir.Const(count), scale):
                found = plus(self.value(stop, base, True), count * scale)
            case ir.Offset(base, ir.Reg(key), scale) if key in (fixed := self.seen[stop].fixed_indices):
                found = plus(self.value(stop, base, True), fixed[key] * scale)
            case ir.Offset(base, index, scale):
                found = Moved(
                    self.value(stop, base, True), Op("*", self.value(stop, index, False), Literal(scale))
                )
            case ir.Float(op, scalar, args):
                found = Machine("float " + op, scalar, tuple(self.value(stop, arg, False) for arg in args))
            case _:
                assert_never(expression)
        return as_sort(found, pointer)


def _source(function: ir.Function, pc: int) -> str:
    """The function that an input is the result of, if that can be told."""
    if pc and isinstance(call := function.code[pc - 1], ir.Unmodelled):
        return call.name
    names = set(re.findall(r"\b(\w*nondet\w*)\s*\(", linecache.getline(*function.spans[pc])))
    return names.pop() if len(names) == 1 and isinstance(function.code[pc], ir.Input) else ""


def _anything(target: Var) -> Havoc:
    scalar = target.type.scalar
    return Havoc(target, scalar and (scalar.low, scalar.high))


def _fitted(value: Expr, need: Type) -> Expr:
    """The IR leaves out a conversion that keeps every value."""
    have = type_of(value := as_sort(value, need.pointer))
    return Machine("cast", need.scalar, (value,)) if have.scalar and need.scalar and have != need else value


def _start(function: ir.Function, stop: Stop) -> int:
    """The first line of a condition, which may go on before or after an `&&` or `||`."""
    file, line = function.spans[place_of(stop.point)]
    while re.search(
        r"(&&|\|\|)\s*\n|\n\s*(&&|\|\|)",
        linecache.getline(file, line - 1) + linecache.getline(file, line).rstrip(),
    ):
        line -= 1
    return line
