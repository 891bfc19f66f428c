"""Which of the C library's allocators a function of the project passes its arguments on to."""

from __future__ import annotations

from invgen import ir
from invgen.c.frontend import Unit
from invgen.c.library.stand_ins import SURE
from invgen.c.types import Type
from invgen.ir import facts, fold

ALLOCATORS: dict[str, ir.Role] = {name: name for name in ("realloc", "calloc", "malloc", "free")}
"""A function that calls several acts like the first."""
MAX_DEPTH = 3


def role(unit: Unit | None, key: str, depth: int = MAX_DEPTH) -> ir.Role:
    """A wrapper has no loop, and touches no memory but variables. So it is no constructor or destructor."""
    if key in ALLOCATORS or not unit or not depth or not unit.has(key):
        return ALLOCATORS.get(key, "callback")
    function, roles = unit.program(key).functions[key], set[ir.Role]()
    given = set(function.params)
    for item in function.code:
        used = facts.registers(facts.operands(item))
        match item:
            case ir.Load(address=at) | ir.Store(address=at) if not isinstance(fold.root(at), ir.Addr):
                return "callback"
            case ir.Head():
                return "callback"
            case _ if not used or not used <= given:
                pass
            case ir.Assign(dst):
                given.add(dst)
            case ir.Alloc(zeroed=zeroed, stack=False):
                roles.add("calloc" if zeroed else "malloc")
            case ir.Free(moved=moved):
                roles.add("realloc" if moved else "free")
            case ir.Call(callee=ir.Addr(callee)):
                roles.add(role(unit, callee, depth - 1))
    for name in (name for name in ALLOCATORS.values() if (name == "free") == (function.result is None)):
        if SURE.get(name) in roles or (name in roles and name in SURE and _stops_at_null(function)):
            return SURE[name]
        if name in roles:
            return name
    return "callback"


def _stops_at_null(function: ir.Function) -> bool:
    """It tests a pointer, and one way from there never returns."""

    def returns(start: int) -> bool:
        seen = [start]
        for pc in seen:
            seen += (to for to in facts.successors(function.code[pc], pc) if to not in seen)
        return any(isinstance(function.code[pc], ir.Return) for pc in seen)

    return any(
        isinstance(i.condition, ir.Compare)
        and i.condition.type.pointer
        and returns(i.then) != returns(i.otherwise)
        for i in function.code
        if isinstance(i, ir.Branch)
    )


def sure(unit: Unit, program: ir.Program) -> dict[Type, ir.Role]:
    """The types of the allocators whose addresses are taken and that never give NULL."""
    roles = {key: role(unit, key) for key in sorted(facts.address_taken(program))}
    return {unit.symbols[key].type: found for key, found in roles.items() if found in SURE.values()}
