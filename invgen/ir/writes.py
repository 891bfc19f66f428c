"""What a function and its callees may write to, by the look of their code."""

from __future__ import annotations

from collections.abc import Container, Iterator

from invgen import ir
from invgen.ir import facts, fold


def targets(instruction: ir.Instruction) -> Iterator[ir.Expr]:
    """The addresses that it writes through."""
    match instruction:
        case ir.Store(address) | ir.Copy(address) | ir.Fill(address) | ir.Receive(address):
            yield address


def unchanged(program: ir.Program, functions: Container[str]) -> set[str]:
    """The globals that these functions only load from, and to which the program makes no pointer."""
    found = set(program.globals)
    found -= {
        key
        for item in program.globals.values()
        for key in facts.addresses(v for _, _, v in item.initial or ())
    }
    for name, function in program.functions.items():
        for instruction in function.code:
            operands = facts.operands(instruction)
            is_direct = isinstance(instruction, ir.Load) or (
                isinstance(instruction, ir.Store) and name not in functions
            )
            named = facts.addresses(operands)
            if is_direct and isinstance(root := fold.root(operands[0]), ir.Addr):
                named.remove(root.var)
            found.difference_update(named)
            if isinstance(instruction, ir.Unmodelled):
                found.difference_update(facts.changed_by(instruction, program))
    return found
