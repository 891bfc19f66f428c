"""Spares `qsort` and `bsearch` an invariant, where their comparator changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from invgen import ir
from invgen.ir import facts
from invgen.ir.effects import Effects


def without_loops(program: ir.Program) -> ir.Program:
    """Each round compares any two items, in any order of the array. So after a pure call, the next round
    starts in a state that the first has covered."""
    loops = [(function, *loop) for function in program.functions.values() for loop in _loops(function)]
    if not loops:
        return program
    effects, taken, functions = Effects(program, False), facts.address_taken(program), dict(program.functions)
    for function, head, end, call in loops:
        callees = [name for name in facts.callees(call, taken) if _fits(program, name, call)]
        if all(effects.is_pure(name, False) for name in callees):
            code = list(functions[function.name].code)
            code[head], code[end] = ir.Jump(head + 1), ir.Repeat(head + 1)
            functions[function.name] = structs.replace(function, code=tuple(code))
    return replace(program, functions=functions)


def _loops(function: ir.Function) -> Iterator[tuple[int, int, ir.Call]]:
    """The head of each, its last instruction, and the call of the comparator."""
    code = function.code
    for pc, instruction in enumerate(code):
        if isinstance(instruction, ir.Ask) and instruction.op == "compared":
            jump = code[pc + 1]
            assert isinstance(jump, ir.Jump)
            (call,) = (item for item in code[jump.target : pc] if isinstance(item, ir.Call))
            yield jump.target, pc + 1, call


def _fits(program: ir.Program, name: str, call: ir.Call) -> bool:
    """A stand-in is only ever given to a pointer of its own type."""
    uses = [types for (_, types), stand_in in program.stand_ins.items() if stand_in == name]
    return not uses or any(params == call.types and result for params, result in uses)
