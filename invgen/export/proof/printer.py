"""What the printers share: the syntax of C's expressions, branches and comments."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import assert_never

from invgen.export.proof.language import (
    Apply,
    Block,
    Called,
    Choice,
    Expr,
    FieldOf,
    Fixed,
    If,
    Literal,
    Machine,
    Moved,
    Op,
    Statement,
    Type,
    Var,
    negated,
)
from invgen.export.proof.names import comment

INDENT = "    "
_BINDING = {
    "||": 1,
    "&&": 2,
    "==": 3,
    "!=": 3,
    "<": 3,
    "<=": 3,
    ">": 3,
    ">=": 3,
    "+": 4,
    "-": 4,
    "*": 5,
    "%": 5,
}
TIGHTEST = 6
BITWISE = ("<<", ">>", "&", "|", "^")
"""An export says nothing of their results but the type."""


CONTENTS = ("byte", "zeroed", "stored", "shifted", "zero_after")
"""The functions that describe what arrays hold."""


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (INDENT + line for line in lines)


def word_name(kind: Type) -> str:
    scalar = kind.scalar
    return f"{'i' if scalar.signed else 'u'}{8 * scalar.size}" if scalar else "ptr"


def header(path: str, command: str, assumptions: Iterable[str]) -> list[str]:
    lines = [f"{path}, with its proof of memory safety. Written by invgen.", f"Check it with: {command}"]
    return [f"// {comment(line)}" for line in (*lines, *(f"invgen assumed: {text}" for text in assumptions))]


class Printer(ABC):
    null: str
    else_if: str

    @abstractmethod
    def field(self, place: FieldOf) -> str: ...

    @abstractmethod
    def machine(self, operation: Machine) -> str: ...

    @abstractmethod
    def statement(self, statement: Statement) -> Iterable[str]: ...

    @abstractmethod
    def fixed(self, constant: Fixed) -> str: ...

    @abstractmethod
    def address(self, pointer: Expr) -> str: ...

    def moved_base(self, base: Expr) -> str:
        return self.expr(base, _BINDING["+"])

    def operands(self, op: Op, binding: int) -> tuple[str, str]:
        return self.expr(op.left, binding + (binding == _BINDING["=="])), self.expr(
            op.right, binding + (op.op not in ("&&", "||"))
        )

    def expr(self, expr: Expr, within: int = 0) -> str:
        """In brackets if it binds less tightly than `within`."""
        match expr:
            case Var(name):
                return name
            case Literal(value):
                text = self.null if value is None else str(value).lower()
                return f"({text})" if within and text.startswith("-") else text
            case FieldOf():
                return self.field(expr)
            case Machine():
                return self.machine(expr)
            case Apply("address", (pointer,)):
                return self.address(pointer)
            case Apply(function, args):
                return f"{function}({self.listed(args)})"
            case Fixed():
                return self.fixed(expr)
            case Moved(base, offset):
                binding, is_back = _BINDING["+"], isinstance(offset, Literal) and (offset.value or 0) < 0
                distance = self.expr(offset)[1:] if is_back else self.expr(offset, binding + 1)
                text = f"{self.moved_base(base)} {'-' if is_back else '+'} {distance}"
            case Called():
                raise AssertionError(expr)
            case Op(op):
                binding = _BINDING[op]
                text = f" {op} ".join(self.operands(expr, binding))
            case Choice(condition, then, otherwise):
                binding, text = (
                    0,
                    f"{self.expr(condition, 1)} ? {self.expr(then, 1)} : {self.expr(otherwise, 1)}",
                )
            case _:
                assert_never(expr)
        return f"({text})" if binding < within else text

    def listed(self, exprs: Iterable[Expr]) -> str:
        return ", ".join(map(self.expr, exprs))

    def block(self, block: Block) -> list[str]:
        return [line for statement in block for line in self.statement(statement)]

    def branch(self, branch: If) -> Iterator[str]:
        if not branch.then and branch.otherwise:
            branch = If(negated(branch.condition), branch.otherwise)
        yield f"if ({self.expr(branch.condition)}) {{"
        yield from indented(self.block(branch.then))
        if len(branch.otherwise) == 1 and isinstance(inner := branch.otherwise[0], If):
            first, *rest = Printer.branch(self, inner)
            yield from (f"}} {self.else_if}{first.removeprefix('if')}", *rest)
            return
        if branch.otherwise:
            yield "} else {"
            yield from indented(self.block(branch.otherwise))
        yield "}"
