"""Each instruction of the IR as statements. A block is a struct, and an access is one of its members."""

from __future__ import annotations

from collections.abc import Iterator
from typing import assert_never

from invgen import ir
from invgen.export import Inexpressible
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
    Havoc,
    If,
    Invoke,
    Literal,
    Machine,
    Op,
    Var,
    type_of,
)
from invgen.export.proof.replay import Replay
from invgen.export.proof.values import ARITHMETIC, MIXED
from invgen.ir import facts
from invgen.ir.points import ENTRY, Point
from invgen.layout import Layout, Scalar
from invgen.settings import Settings

_UNTYPED = "a union, a bit-field, a long array or a field that is used as another type"
_BYTEWISE = {
    ir.Borrow: "a string that the C library holds",
    ir.BlockSize: "resizing a block",
    ir.Fill: "filling memory with a byte that may not be zero",
    ir.Measure: "reading a string",
    ir.Scan: "searching or comparing bytes",
    ir.Format: "formatting a value as text",
    ir.Receive: "storing text that was read or formatted",
    ir.Permute: "sorting an array",
    ir.Repeat: "sorting or searching an array",
}
"""By what they do, since many library functions are made of each."""


class Instructions:
    def __init__(self, replay: Replay, settings: Settings) -> None:
        self.replay, self.settings = replay, settings
        self.frames, self.owner, self.theory = replay.frames, replay.owner, replay.frames.theory
        self.program, self.functions = replay.program, replay.program.functions

    def start(self) -> Block:
        """A function copies the parameters that it assigns, and a whole program makes its globals."""
        frames, owner, entry = self.frames, self.owner, ((self.owner, ENTRY),)
        copies = (
            (frames.variable(owner, owner, key), frames.parameter(owner, key))
            for key in self.functions[owner].params
        )
        block: Block = [Assign(own, given) for own, given in copies if own != given]
        made = {key: self.program.globals[key] for key in self._own_globals()}
        block += (
            Allocate(frames.address(key), self.theory.struct(item.variable.layout), "variable")
            for key, item in made.items()
        )
        for key, item in made.items():
            layout, given = item.variable.layout, {offset: value for offset, _, value in item.initial or ()}
            if any(
                layout.by_offset.get(offset, (0, 0, None))[2] != scalar
                for offset, scalar, _ in item.initial or ()
            ):
                raise Inexpressible(_UNTYPED)
            for field in layout.fields if item.initial is not None else ():
                place = FieldOf(frames.address(key), self.theory.member(layout, field))
                block.append(self._assign(place, entry, given.get(field.offset, ir.Const(0))))
        return block

    def _own_globals(self) -> tuple[str, ...]:
        return () if self.owner in self.frames.proof.contracts else self.frames.naming.globals_of(self.owner)

    def _variable(self, point: Point, key: str) -> Var:
        return self.frames.variable(self.owner, point[-1][0], key)

    def statements(self, point: Point, instruction: ir.Instruction) -> Block:
        function, pc = self.functions[point[-1][0]], point[-1][1]
        match instruction:
            case ir.Assign(dst, value):
                return [self._assign(self._variable(point, dst), point, value)]
            case ir.Load(dst, address, scalar):
                target, place = self._variable(point, dst), self._place(point, address, scalar)
                return [Assign(target, _fitted(place, target))]
            case ir.Store(pads=True) | ir.Exclusive():
                return []
            case ir.Store(address, value, scalar):
                return [self._assign(self._place(point, address, scalar), point, value)]
            case ir.Declare(key):
                target, variable = self._variable(point, key), function.variables[key]
                if variable.in_memory:
                    return [Allocate(target, self.theory.struct(variable.layout), "variable")]
                return [_anything(target)] if key in function.live[pc + 1] else []
            case ir.Alloc():
                return self._allocate(point, instruction)
            case ir.Free(pointer):
                value_, layout = self._value(point, pointer, True), self.replay.layouts.get((point, pointer))
                return [
                    Free(value_, self.theory.struct(layout))
                    if layout
                    else Ghost([Assert(Op("==", value_, NULL))])
                ]
            case ir.Unspecified(unless=ir.Chain()):
                raise Inexpressible("a loop along links that the compiler takes to end")
            case ir.Input(dst, low, high) | ir.Ask(dst, low, high) | ir.Unspecified(dst, _, low, high):
                target = self._variable(point, dst)
                if target.type.pointer:
                    raise Inexpressible(MIXED)
                return [Havoc(target, (low, high))]
            case ir.Call():
                return self._call(point, instruction)
            case ir.Return(result):
                return self._return(point, result) + self._leave(point)
            case ir.Fail() if instruction.counts(self.settings.property):
                return [Ghost([ABSURD])]
            case ir.Unmodelled() if facts.changed_by(instruction, self.program):
                raise Inexpressible(f"a call of `{instruction.name}`, which may change globals")
            case (
                ir.Label()
                | ir.Protect()
                | ir.Apart()
                | ir.Unmodelled()
                | ir.Head()
                | ir.Jump()
                | ir.Halt()
                | ir.Fail()
                | ir.Branch()
            ):
                return []
            case ir.Release(key):
                return [self._release(point, key)]
            case ir.Fill(target_, ir.Const(0), size):
                return [
                    self._assign(place, point, ir.Const(0)) for _, place in self._places(point, target_, size)
                ]
            case ir.Copy():
                return self._copy(point, instruction)
            case (
                ir.BlockSize()
                | ir.Fill()
                | ir.Measure()
                | ir.Scan()
                | ir.Format()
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

    def _allocate(self, point: Point, alloc: ir.Alloc) -> Block:
        target, layout = self._variable(point, alloc.dst), self.replay.layouts.get((point, alloc.size))
        if layout is None:
            raise Inexpressible("a block that is not allocated as one struct or scalar")
        struct = self.theory.struct(layout)
        zeros: Block = [
            Assign(FieldOf(target, member), NULL if member.type.pointer else Literal(0))
            for member in struct.members.values()
            if alloc.zeroed and not member.ghost
        ]
        allocate = Allocate(target, struct, "heap", not self.settings.malloc_never_fails)
        return [allocate, If(Op("!=", target, NULL), zeros)] if zeros else [allocate]

    def _call(self, point: Point, call: ir.Call) -> Block:
        assert isinstance(call.callee, ir.Addr)
        frames, name = self.frames, call.callee.var
        params = [
            frames.variable(name if name in frames.proof.contracts else self.owner, name, key)
            for key in self.functions[name].params
        ]
        moves = [self._assign(var, point, arg) for var, arg in zip(params, call.args, strict=False)]
        if len(moves) < len(params):
            raise Inexpressible("a call with too few arguments")
        if name not in frames.proof.contracts:
            return [Comment(f"{name}, inlined"), *moves]
        callee = frames.interface(name).signature
        result = (
            self._variable(point, call.dst) if call.dst else callee.result and frames.passed(callee.result)
        )
        if result and (callee.result is None or result.type[:2] != callee.result.type[:2]):
            raise Inexpressible("a call whose type differs from the function's")
        ghosts = [tuple(map(frames.passed, part)) for part in (callee.ghost_params, callee.ghost_results)]
        args = (*(move.value for move in moves), *callee.params[len(moves) :])
        return [Invoke(callee, args, ghosts[0], result, ghosts[1])]

    def _return(self, point: Point, value: ir.Expr | None) -> Block:
        target = self.frames.result(self.owner)
        if len(point) > 1:
            call = self.replay.instruction(point[:-1])
            assert isinstance(call, ir.Call)
            target = self._variable(point[:-1], call.dst) if call.dst else None
        if target is None:
            return []
        return [self._assign(target, point, value) if value else _anything(target)]

    def _release(self, point: Point, key: str) -> Free:
        layout = self.functions[point[-1][0]].variables[key].layout
        return Free(self._variable(point, key), self.theory.struct(layout), "variable")

    def _leave(self, point: Point) -> Block:
        function, pc = self.functions[point[-1][0]], point[-1][1]
        block: Block = [
            self._release(point, key) for key in function.scope[pc] if function.variables[key].in_memory
        ]
        for key in self._own_globals() if len(point) == 1 else ():
            struct = self.theory.struct(self.program.globals[key].variable.layout)
            block.append(Free(self.frames.address(key), struct, "variable"))
        return block

    def _copy(self, point: Point, copy: ir.Copy) -> Block:
        """Two ranges of one type at different offsets could overlap."""
        targets, sources = (dict(self._places(point, at, copy.size)) for at in (copy.target, copy.source))
        shapes = [{at: type_of(place)[:2] for at, place in places.items()} for places in (targets, sources)]
        pairs = [(place, sources[at]) for at, place in targets.items() if at in sources]
        shifted = any(a.member.struct == b.member.struct and a.member != b.member for a, b in pairs)
        if shapes[0] != shapes[1] or shifted:
            raise Inexpressible("a copy between blocks of different types, or inside one block")
        return [Assign(target, source) for target, source in pairs]

    # Expressions

    def _located(self, point: Point, address: ir.Expr) -> tuple[Expr, Layout, int]:
        """The block that an address lies in, its type, and the offset."""
        offset = 0
        while isinstance(address, ir.Offset) and isinstance(index := address.index, ir.Const):
            offset += index.value * address.scale
            address = address.base
        base, layout = self._value(point, address, True), self.replay.layouts.get((point, address))
        if layout is None:
            raise Inexpressible(ARITHMETIC)
        self.theory.struct(layout)
        return base, layout, offset

    def _places(self, point: Point, address: ir.Expr, size: ir.Expr) -> Iterator[tuple[int, FieldOf]]:
        """The members in a range of bytes, by their distance from its start."""
        if not isinstance(size, ir.Const):
            raise Inexpressible("copying or filling a number of bytes that varies")
        base, layout, start = self._located(point, address)
        for field in layout.fields:
            at = field.offset - start
            if 0 <= at <= size.value - field.scalar.size:
                yield at, FieldOf(base, self.theory.member(layout, field))
            elif -field.scalar.size < at < size.value:
                raise Inexpressible(_UNTYPED)

    def _assign(self, target: Var | FieldOf, point: Point, value: ir.Expr) -> Assign:
        return Assign(target, _fitted(self._value(point, value, type_of(target).pointer), target))

    def _place(self, point: Point, address: ir.Expr, scalar: Scalar) -> FieldOf:
        base, layout, offset = self._located(point, address)
        field = layout.by_offset.get(offset)
        if field is None or field.scalar != scalar:
            raise Inexpressible(_UNTYPED)
        return FieldOf(base, self.theory.member(layout, field))

    def test(self, point: Point, test: ir.Compare) -> Expr:
        pointer = test.type.pointer
        if pointer and test.op not in ("==", "!="):
            raise Inexpressible(ARITHMETIC)
        left, right = (self._value(point, side, pointer) for side in (test.left, test.right))
        return Op(test.op, right, left) if left == NULL else Op(test.op, left, right)

    def _operand(self, point: Point, expression: ir.Expr, scalar: Scalar) -> Expr:
        value = self._value(point, expression, False)
        return value if type_of(value).scalar in (None, scalar) else Machine("cast", scalar, (value,))

    def _value(self, point: Point, expression: ir.Expr, pointer: bool) -> Expr:
        found: Expr
        match expression:
            case ir.Const(number):
                found = NULL if pointer and number == 0 else Literal(number)
            case ir.Reg(key):
                found = self._variable(point, key)
            case ir.Binary(op, scalar, left, right) if not scalar.pointer:
                found = Machine(
                    op, scalar, tuple(self._operand(point, side, scalar) for side in (left, right))
                )
            case ir.Compare():
                found = Choice(self.test(point, expression), Literal(1), Literal(0))
            case ir.Cast(_, scalar, inner):
                found = Machine("cast", scalar, (self._value(point, inner, False),))
                if scalar.pointer:
                    raise Inexpressible(MIXED)
            case ir.Addr(key):
                local = key in self.functions[point[-1][0]].variables
                found = self._variable(point, key) if local else self.frames.address(key)
            case ir.Offset() | ir.Binary():
                raise Inexpressible(ARITHMETIC)
            case ir.Float():
                raise Inexpressible("floating-point arithmetic")
            case _:
                assert_never(expression)
        if type_of(found).pointer != pointer:
            raise Inexpressible(MIXED)
        return found


def _anything(target: Var) -> Havoc:
    scalar = target.type.scalar
    return Havoc(target, scalar and (scalar.low, scalar.high))


def _fitted(value: Expr, target: Var | FieldOf) -> Expr:
    """The value in the type of the target: the IR leaves out a conversion that keeps every value."""
    have, need = type_of(value), type_of(target)
    if have.pointer != need.pointer:
        raise Inexpressible(MIXED)
    return Machine("cast", need.scalar, (value,)) if have.scalar and need.scalar and have != need else value
