"""Lowers the operands of an expression, whose order C leaves open."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.lower.builder import carrier
from invgen.c.lower.declarations import Declarations
from invgen.c.lower.operations import Place
from invgen.c.read.syntax import Node
from invgen.c.symbols import Linker, Scope, Value, integer
from invgen.c.types import NotModelled, Record, Type
from invgen.errors import Span
from invgen.ir import effects, facts, fold, loops
from invgen.ir.effects import Orders
from invgen.ir.flow import Line, Mark

MAX_ORDERED_LINES = 10_000
"""The code of one expression in all its orders. Nesting multiplies it."""

Operands = Sequence[Callable[[], Value]]


class Unsequenced(NamedTuple):
    """What each operand gave when they were lowered from left to right."""

    code: list[list[ir.Instruction]]
    types: tuple[Type, ...]


class Sequencing(Declarations):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, scope, span)
        self.unsequenced: dict[Node, Unsequenced] = {}
        self.orders: Mapping[Node, tuple[Orders, tuple[Type, ...]]] = {}
        """For the expressions in which left to right is not enough, with the types of their operands."""
        self._room: int | None = None

    def in_any_order(self, node: Node, operands: Operands) -> list[Value]:
        if len(operands) < 2 or self.in_model:
            return [operand() for operand in operands]
        if node in self.orders:
            return self._ordered(operands, *self.orders[node])
        values, code, leaving = [], [], []
        for operand in operands:
            start = len(self.lines)
            values.append(operand())
            code.append([i for i, _, _ in self.lines[start:] if not isinstance(i, Mark)])
            if isinstance(values[-1].type, Record):  # its bytes are read later, but belong to the operand
                code[-1].append(ir.Scan("$", "read", (values[-1].expr,), None))
            if _leaves(self.lines[start:]):
                leaving.append(len(code) - 1)
            elif self._may_spin(self.lines[start:]):
                code[-1].append(ir.Halt())
        for index in leaving:  # What follows the jump sees the effects of the operands that ran before it.
            others = (item for n, part in enumerate(code) if n != index for item in part)
            if not all(map(effects.only_reads, others)):
                raise NotModelled("a jump out of an operand, beside another with effects,")
            code[index].append(ir.Halt())
        if any(code):
            self._refuse_races(values, code)
            self.unsequenced[node] = Unsequenced(code, tuple(value.type for value in values))
        return values

    def _may_spin(self, lines: Sequence[Line]) -> bool:
        code = [line.instruction for line in lines]
        return any(type(item) is Mark for item in code) and not all(
            loop.ends for loop in loops.of(code, self.variables)
        )

    def _refuse_races(self, values: list[Value], code: list[list[ir.Instruction]]) -> None:
        """A variable that one operand sets and another uses is undefined (C11 6.5p2)."""
        sets = [{key for i in part if (key := facts.written(i)) and key[0] == "%"} for part in code]
        if any(sets):
            for index, (value, part) in enumerate(zip(values, code, strict=True)):
                used = facts.registers([value.expr, *(e for i in part for e in facts.operands(i))])
                for key in (used | sets[index]) & set().union(*sets[:index], *sets[index + 1 :]):
                    raise NotModelled(f"an unsequenced change and use of `{self.variables[key].name}`")

    def _ordered(self, operands: Operands, plan: Orders, kinds: Sequence[Type]) -> list[Value]:
        if not plan.orders:
            raise NotModelled("the order of so many operands whose effects conflict")
        for index in plan.rehearsed:
            operands[index]()
        if len(plan.orders) == 1:
            done = {index: operands[index]() for index in plan.orders[0]}
        else:
            outermost = self._room is None
            self._room = len(self.lines) + MAX_ORDERED_LINES if outermost else self._room
            try:
                done = self._in_each(operands, plan.orders, kinds)
            finally:
                self._room = None if outermost else self._room
        return [done.get(index) or operand() for index, operand in enumerate(operands)]

    def _in_each(
        self, operands: Operands, orders: Sequence[Sequence[int]], kinds: Sequence[Type]
    ) -> dict[int, Value]:
        """An uninitialised temporary picks the order, so the choice is not among the run's inputs."""
        self.assumptions[f"the operands at {self.span} run in any order, but are not interleaved"] = None
        keys = {index: self.temporary(carrier(kinds[index])) for index in orders[0]}
        copies = {n: Place(kinds[n], self.scratch(kinds[n])) for n in keys if isinstance(kinds[n], Record)}
        choice, end = self.temporary(types.INT), self.label()
        self.emit(ir.Declare(choice))
        for number, order in enumerate(orders):
            picked = self.compare("==", Value(ir.Reg(choice), types.INT), integer(number))
            with self.when(fold.ONE if order is orders[-1] else picked):
                for index in order:
                    value = operands[index]()
                    self.assign(
                        keys[index], (self.write(copies[index], value) if index in copies else value).expr
                    )
                    if self._room is not None and len(self.lines) > self._room:
                        raise NotModelled("the order of operands whose effects conflict, nested this deeply,")
                self.jump(end)
        self.place(end)
        return {index: Value(ir.Reg(key), kinds[index]) for index, key in keys.items()}


def _leaves(lines: Sequence[Line]) -> bool:
    """Whether a statement expression among them jumps out."""
    jumps = [
        line.instruction for line in lines if isinstance(line.instruction, ir.Jump | ir.Branch | ir.Return)
    ]
    if not jumps:
        return False
    placed = {line.instruction.label for line in lines if isinstance(line.instruction, Mark)}
    return any(
        isinstance(jump, ir.Return) or not placed.issuperset(facts.successors(jump, 0)) for jump in jumps
    )
