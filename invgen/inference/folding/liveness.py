"""Which variables a loop still reads, given the values of its flags. A state machine reads few in each state."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from invgen import ir
from invgen.ir import facts
from invgen.kernel.symbolic import values
from invgen.logic.terms import constant

MAX_PLACES = 5_000
Known = frozenset[tuple[str, int]]


@lru_cache(maxsize=4096)
def is_read(function: ir.Function, pc: int, key: str, known: Known) -> bool:
    """Whether some path from here may read the register before it writes it. Only constants are followed."""
    pending, seen = [(pc, known)], {(pc, known)}
    for pc, known in pending:
        instruction, numbers = function.code[pc], dict(known)
        if key in facts.registers(facts.operands(instruction)) or len(seen) > MAX_PLACES:
            return True
        if (written := facts.written(instruction)) == key:
            continue
        onwards = list(facts.successors(instruction, pc))
        if (
            isinstance(instruction, ir.Branch)
            and (taken := _answer(instruction.condition, numbers)) is not None
        ):
            onwards = [instruction.then if taken else instruction.otherwise]
        value = _number(instruction.value, numbers) if isinstance(instruction, ir.Assign) else None
        numbers.pop(written or "", None)
        numbers |= {written: value} if written and value is not None else {}
        places = [(place, frozenset(numbers.items())) for place in onwards]
        pending += [place for place in places if place not in seen]
        seen.update(places)
    return False


def _number(expression: ir.Expr, numbers: Mapping[str, int]) -> int | None:
    if isinstance(expression, ir.Const):
        return expression.value
    return numbers.get(expression.var) if isinstance(expression, ir.Reg) else None


def _answer(test: ir.Compare, numbers: Mapping[str, int]) -> bool | None:
    left, right = _number(test.left, numbers), _number(test.right, numbers)
    if left is None or right is None:
        return None
    fact = values.relation(test.op, constant(left), constant(right))
    return fact.holds_at(fact.const)
