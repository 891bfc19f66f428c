"""Tells the loops that work towards their end from those that may spin for ever. It proves neither."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from invgen import ir
from invgen.ir import facts

_SILENT = (
    *(
        ir.Assign,
        ir.Load,
        ir.Declare,
        ir.Release,
        ir.Label,
        ir.Exclusive,
        ir.Measure,
        ir.Scan,
        ir.Unspecified,
    ),
    *(ir.Head, ir.Jump, ir.Branch, ir.Return, ir.Halt, ir.Fail, ir.Unsupported),
)


def of(code: Sequence[ir.Instruction]) -> Iterator[Sequence[ir.Instruction]]:
    """The code from each cut point to the last jump back to it."""
    ends = {to: pc for pc, item in enumerate(code) for to in facts.successors(item, pc) if to <= pc}
    return (code[head : end + 1] for head, end in ends.items() if isinstance(code[head], ir.Head))


def is_silent(loop: Sequence[ir.Instruction]) -> bool:
    """It changes only registers."""
    return all(isinstance(item, _SILENT) for item in loop)


def advances(loop: Sequence[ir.Instruction]) -> bool:
    """Something that it tests takes a step, follows a pointer or comes from outside."""
    tests = [item.condition for item in loop if isinstance(item, ir.Branch)]
    is_ordered = any(test.op in ("<", "<=") for test in tests)
    changed = {key for item in loop if (key := facts.written(item))}
    tested, count = facts.registers(tests), -1
    while count < len(tested):
        count, sources = len(tested), [item for item in loop if facts.written(item) in tested]
        tested |= facts.registers(e for item in sources for e in facts.operands(item))
    for item in sources:
        operands = facts.operands(item)
        varies = not changed.isdisjoint(facts.registers(operands))
        if isinstance(item, ir.Assign):
            if varies and any(_is_step(part, is_ordered) for part in facts.parts(operands)):
                return True
        elif not isinstance(item, ir.Declare) and (varies or not is_silent(loop)):
            return True
    return False


def _is_step(part: ir.Expr, is_ordered: bool) -> bool:
    """An even step of a number that wraps may pass for ever over the one that it is compared with."""
    match part:
        case ir.Binary("+" | "-", _, _, ir.Const(amount), True):
            return is_ordered or amount % 2 == 1
        case ir.Binary("&", _, _, mask):
            return not isinstance(mask, ir.Const)
        case ir.Binary(op):
            return op not in ("|", "^")
    return isinstance(part, ir.Offset | ir.Float)
