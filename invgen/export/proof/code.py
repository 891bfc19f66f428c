"""The user's function as statements, with the ghost code of its proof on the edges.

The statements come from the IR alone. Where the proof says that no run arrives, the verifier is asked to
show as much.
"""

from __future__ import annotations

from collections import Counter
from typing import assert_never

from invgen.c import facts, ir
from invgen.c.points import ENTRY, Point
from invgen.export import Inexpressible
from invgen.export.proof import tidy
from invgen.export.proof.frames import IN_MEMORY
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
    Goto,
    Halt,
    Havoc,
    If,
    Invoke,
    Label,
    Literal,
    Machine,
    Op,
    Procedure,
    Return,
    Var,
    joined,
    type_of,
    walk,
)
from invgen.export.proof.replay import Edge, Replay
from invgen.export.proof.values import ARITHMETIC, MIXED
from invgen.layout import Scalar
from invgen.settings import Settings

_UNTYPED = "`memcpy`, `memset`, `realloc`, a struct copy or a string function"


class Code:
    def __init__(self, replay: Replay, settings: Settings) -> None:
        self.replay, self.settings = replay, settings
        self.frames, self.owner, self.theory = replay.frames, replay.owner, replay.frames.theory
        self.functions = replay.program.functions
        self.entries = Counter(after for point in replay.reached for after in self._successors(point))
        self.entries[((self.owner, 0),)] += 1
        self.ghost: dict[Edge, Block] = {}
        self.labels: dict[Point, str] = {}

    def procedure(self) -> Procedure:
        frames, owner = self.frames, self.owner
        signature = frames.interface(owner).signature
        self.ghost = self._guarded(signature.ghost_results)
        copies = zip(self.functions[owner].params, signature.params, strict=True)
        body: Block = [
            Assign(own, var) for key, var in copies if (own := frames.variable(owner, owner, key)) != var
        ]
        body += self._edge(((owner, ENTRY),), None) + self._from(((owner, 0),))
        for point in sorted(self.replay.reached):
            if self._is_labelled(point):
                body += self._label(point) + self._run(point)
        return Procedure(signature, body)

    # Ghost code

    def _guarded(self, results: tuple[Var, ...]) -> dict[Edge, Block]:
        """Where the paths on an edge need different steps, a ghost variable says which path this is."""
        replay, frames = self.replay, self.frames
        asked = [
            var
            for point in frames.proof.invariants
            if point[0][0] == self.owner
            for var in frames.invariant(point).variables
        ]
        asked += (
            frames.passed(var)
            for name in frames.proof.contracts
            for var in frames.interface(name).signature.ghost_params
        )
        blocks = [block for entries in replay.ghost.values() for _, block in entries]
        needed = tidy.read(blocks, (*results, *asked, replay.path))
        entries = {
            edge: [(path, tidy.only(block, needed)) for path, block in found]
            for edge, found in replay.ghost.items()
        }
        starts = {
            node.value.value
            for (point, _), found in entries.items()
            if point[-1][1] == ENTRY or isinstance(self._instruction(point), ir.Head)
            for node in walk(found)
            if isinstance(node, Assign) and node.target == replay.path and isinstance(node.value, Literal)
        }
        tested: set[object] = set()
        while True:
            kept = {Literal(path) for path in tested | (starts if tested else set())}  # type: ignore[arg-type]
            guarded = {edge: self._merged(found, kept) for edge, found in entries.items()}
            paths = {path for _, tests in guarded.values() for path in tests}
            if paths <= tested:
                return {edge: block for edge, (block, _) in guarded.items()}
            tested |= paths

    def _merged(self, entries: list[tuple[int, Block]], kept: set[Literal]) -> tuple[Block, list[int]]:
        """The code for one edge, and the paths that it tests for."""
        path = self.replay.path
        groups: list[tuple[Block, list[int]]] = []
        for number, block in entries:
            block = tidy.filtered(
                block, lambda s: not isinstance(s, Assign) or s.target != path or s.value in kept
            )
            if not any(block == other for other, _ in groups):
                groups.append((block, []))
            next(numbers for other, numbers in groups if other == block).append(number)
        if len(groups) == 1:
            return groups[0][0], []
        merged: Block = []
        for block, numbers in reversed(groups):
            test = joined("||", [Op("==", path, Literal(number)) for number in numbers], NULL)
            merged = [If(test, block, merged)] if block else merged
        return merged, [number for block, numbers in groups if block for number in numbers]

    def _edge(self, point: Point, target: int | None) -> Block:
        block = self.ghost.get((point, target))
        return [Ghost(block)] if block else []

    # Control

    def _instruction(self, point: Point) -> ir.Instruction:
        return self.functions[point[-1][0]].code[point[-1][1]]

    def _successors(self, point: Point) -> list[Point]:
        instruction, (name, pc) = self._instruction(point), point[-1]
        if isinstance(instruction, ir.Return):
            return [(*point[:-2], (point[-2][0], point[-2][1] + 1))] if len(point) > 1 else []
        if isinstance(instruction, ir.Call) and isinstance(instruction.callee, ir.Addr):
            if instruction.callee.var not in self.frames.proof.contracts:
                return [(*point, (instruction.callee.var, 0))]
        return [(*point[:-1], (name, to)) for to in facts.successors(instruction, pc)]

    def _is_labelled(self, point: Point) -> bool:
        return self.entries[point] > 1 or isinstance(self._instruction(point), ir.Head)

    def _label_name(self, point: Point) -> str:
        if point not in self.labels:
            kind = "loop" if isinstance(self._instruction(point), ir.Head) else "line"
            line = self.functions[point[-1][0]].spans[point[-1][1]].line
            self.labels[point] = self.theory.names.fresh(f"{point[-1][0]}_{kind}{line}")
        return self.labels[point]

    def _label(self, point: Point) -> Block:
        if not isinstance(self._instruction(point), ir.Head):
            return [Label(self._label_name(point))]
        names = self.frames.naming.site(point).names
        live = (
            self.frames.name(point, text)
            for text, name in names.items()
            if name.live and name.kind == "register"
        )
        variables = tuple(var for var in live if isinstance(var, Var))
        return [Label(self._label_name(point), self.frames.invariant(point).assertion, variables)]

    def _from(self, point: Point) -> Block:
        if point not in self.replay.reached:
            return [Ghost([ABSURD]), Halt()]
        return [Goto(self._label_name(point))] if self._is_labelled(point) else self._run(point)

    def _run(self, point: Point) -> Block:
        """The statements from a point up to the next labels."""
        block: Block = []
        while True:
            instruction, following = self._instruction(point), self._successors(point)
            if isinstance(instruction, ir.Branch):
                then, otherwise = (self._edge(point, to[-1][1]) + self._from(to) for to in following)
                return [*block, If(self._test(point, instruction.condition), then, otherwise)]
            block += self._statements(point, instruction) + self._edge(point, None)
            if not following:
                return [*block, Return() if isinstance(instruction, ir.Return) else Halt()]
            (point,) = following
            if point not in self.replay.reached or self._is_labelled(point):
                return block + self._from(point)

    # Instructions

    def _variable(self, point: Point, key: str) -> Var:
        return self.frames.variable(self.owner, point[-1][0], key)

    def _statements(self, point: Point, instruction: ir.Instruction) -> Block:
        function, pc = self.functions[point[-1][0]], point[-1][1]
        match instruction:
            case ir.Assign(dst, value):
                return [self._assign(self._variable(point, dst), point, value)]
            case ir.Load(dst, address, scalar):
                target, place = self._variable(point, dst), self._place(point, address, scalar)
                return [Assign(target, _fitted(place, target))]
            case ir.Store(address, value, scalar):
                return [self._assign(self._place(point, address, scalar), point, value)]
            case ir.Declare(key):
                target = self._variable(point, key)
                return [_anything(target)] if key in function.live[pc + 1] else []
            case ir.Alloc():
                return self._allocate(point, instruction)
            case ir.Free(pointer):
                value_, layout = self._value(point, pointer, True), self.replay.layouts.get(point)
                return [
                    Free(value_, self.theory.struct(layout))
                    if layout
                    else Ghost([Assert(Op("==", value_, NULL))])
                ]
            case ir.Input(dst, low, high):
                target = self._variable(point, dst)
                if target.type.pointer:
                    raise Inexpressible(MIXED)
                return [Havoc(target, (low, high))]
            case ir.Call():
                return self._call(point, instruction)
            case ir.Return(result):
                return self._return(point, result)
            case ir.Fail() if self.settings.property == "all":
                return [Ghost([ABSURD])]
            case ir.Label() | ir.Head() | ir.Jump() | ir.Halt() | ir.Fail() | ir.Branch():
                return []
            case ir.Release():
                raise Inexpressible(IN_MEMORY)
            case ir.BlockSize() | ir.Copy() | ir.Fill() | ir.Measure() | ir.Scan():
                raise Inexpressible(_UNTYPED)
            case ir.Unsupported(reason):
                raise Inexpressible(reason)
            case _:
                assert_never(instruction)

    def _allocate(self, point: Point, alloc: ir.Alloc) -> Block:
        function, target = self.functions[point[-1][0]], self._variable(point, alloc.dst)
        label = function.code[point[-1][1] + 1]
        if not isinstance(label, ir.Label) or alloc.size != ir.Const(label.layout.size):
            raise Inexpressible("a block that is not allocated as one struct or scalar")
        struct = self.theory.struct(label.layout)
        zeros: Block = [
            Assign(FieldOf(target, member), NULL if member.type.pointer else Literal(0))
            for member in struct.members.values()
            if alloc.zeroed and not member.ghost
        ]
        allocate = Allocate(target, struct, not self.settings.malloc_never_fails)
        return [allocate, If(Op("!=", target, NULL), zeros)] if zeros else [allocate]

    def _call(self, point: Point, call: ir.Call) -> Block:
        assert isinstance(call.callee, ir.Addr)
        frames, name = self.frames, call.callee.var
        params = [
            frames.variable(name if name in frames.proof.contracts else self.owner, name, key)
            for key in self.functions[name].params
        ]
        moves = [self._assign(var, point, arg) for var, arg in zip(params, call.args, strict=False)]
        if name not in frames.proof.contracts:
            return [Comment(f"{name}, inlined"), *moves]
        callee = frames.interface(name).signature
        result = (
            self._variable(point, call.dst) if call.dst else callee.result and frames.passed(callee.result)
        )
        if result and (callee.result is None or result.type[:2] != callee.result.type[:2]):
            raise Inexpressible("a call whose type differs from the function's")
        ghosts = [tuple(map(frames.passed, part)) for part in (callee.ghost_params, callee.ghost_results)]
        return [Invoke(callee, tuple(move.value for move in moves), ghosts[0], result, ghosts[1])]

    def _return(self, point: Point, value: ir.Expr | None) -> Block:
        target = self.frames.result(self.owner)
        if len(point) > 1:
            call = self._instruction(point[:-1])
            assert isinstance(call, ir.Call)
            target = self._variable(point[:-1], call.dst) if call.dst else None
        if target is None:
            return []
        return [self._assign(target, point, value) if value else _anything(target)]

    # Expressions

    def _assign(self, target: Var | FieldOf, point: Point, value: ir.Expr) -> Assign:
        return Assign(target, _fitted(self._value(point, value, type_of(target).pointer), target))

    def _place(self, point: Point, address: ir.Expr, scalar: Scalar) -> FieldOf:
        offset = 0
        while isinstance(address, ir.Offset) and isinstance(address.index, ir.Const):
            address, offset = address.base, offset + address.index.value * address.scale
        base, layout = self._value(point, address, True), self.replay.layouts.get(point)
        if layout is None:
            raise Inexpressible(ARITHMETIC)
        self.theory.struct(layout)
        field = layout.by_offset.get(offset)
        if field is None or field.scalar != scalar:
            raise Inexpressible("a union, a bit-field, a long array or a field read as another type")
        return FieldOf(base, self.theory.member(layout, field))

    def _test(self, point: Point, test: ir.Compare) -> Expr:
        pointer = test.type.pointer
        if pointer and test.op not in ("==", "!="):
            raise Inexpressible(ARITHMETIC)
        return Op(test.op, self._value(point, test.left, pointer), self._value(point, test.right, pointer))

    def _value(self, point: Point, expression: ir.Expr, pointer: bool) -> Expr:
        found: Expr
        match expression:
            case ir.Const(number):
                found = NULL if pointer and number == 0 else Literal(number)
            case ir.Reg(key):
                found = self._variable(point, key)
            case ir.Binary(op, scalar, left, right) if not scalar.pointer:
                found = Machine(
                    op, scalar, (self._value(point, left, False), self._value(point, right, False))
                )
            case ir.Compare():
                found = Choice(self._test(point, expression), Literal(1), Literal(0))
            case ir.Cast(_, scalar, inner):
                found = Machine("cast", scalar, (self._value(point, inner, False),))
                if scalar.pointer:
                    raise Inexpressible(MIXED)
            case ir.Addr():
                raise Inexpressible(IN_MEMORY)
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
