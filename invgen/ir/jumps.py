"""Where a `longjmp` may lead.

Each `Arm` has a register for its buffer. After each call that may follow it comes a test of that register which
never holds, and whose other arm is the landing. So every analysis sees the way there, and only a `Leap` takes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts, fold

NEVER = ir.Const(1)
"""No buffer lies there."""
UNARMED = ir.Unsupported.of("a `longjmp` to a buffer that no open call is known to have set")
LEAVES = "a `longjmp` to a buffer of the caller's leaves the function, and is valid"


class Landing(NamedTuple):
    arm: ir.Arm
    target: int


@lru_cache(maxsize=4096)
def arms(function: ir.Function) -> dict[ir.Expr, ir.Arm]:
    return {ir.Reg(item.dst): item for item in function.code if isinstance(item, ir.Arm)}


def landings(function: ir.Function, pc: int) -> Iterator[Landing]:
    """For the call or the `Leap` at this place."""
    test = function.code[pc + 1]
    while (
        isinstance(test, ir.Branch)
        and test.condition.right == NEVER
        and test.condition.left in arms(function)
    ):
        yield Landing(arms(function)[test.condition.left], test.then)
        test = function.code[test.otherwise]


def armed(function: ir.Function, pc: int) -> list[str]:
    """The registers that may hold a buffer after this place."""
    return [arm.dst for arm in arms(function).values() if arm.dst in function.live[pc + 1]]


@lru_cache(maxsize=16)
def may_leave(program: ir.Program) -> bool:
    """Whether a buffer that no open call has set, and that is no local, can only have been set by the caller."""
    buffers = (
        (function, fold.root(arm.buffer))
        for function in program.functions.values()
        for arm in arms(function).values()
    )
    is_own = (isinstance(root, ir.Addr) and root.var in function.variables for function, root in buffers)
    return program.entry != "main" and all(is_own)


@lru_cache(maxsize=16)
def leaping(program: ir.Program) -> set[str]:
    """The functions that may reach a `Leap`."""
    own = {name for name, f in program.functions.items() if any(isinstance(item, ir.Leap) for item in f.code)}
    return {name for name in program.functions if own and own & facts.reached_from(program, [name])}


def stack_blocks(function: ir.Function, pc: int) -> list[str]:
    """The registers in scope that hold a variable-length array or the block of an `alloca`."""
    made = {facts.written(item) for item in function.code if isinstance(item, ir.Alloc) and item.stack}
    return [key for key in function.scope[pc] if key in made]
