"""The fixed addresses at which a program may expect the registers of a device."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from invgen import ir
from invgen.ir import facts, fold

_BANK, _WINDOW = 0x400, 0x10000
"""What the start of a device's registers is a multiple of, and how far they may reach."""


def may_hold(program: ir.Program, address: int) -> bool:
    return any(start <= address < start + _WINDOW for start in _starts(program))


@lru_cache(maxsize=4)
def _starts(program: ir.Program) -> set[int]:
    initial = (value for item in program.globals.values() for _, _, value in item.initial or ())
    found = {value.value for value in initial if _is_plausible(value, 4) and isinstance(value, ir.Const)}
    for function in program.functions.values():
        found.update(start for item in function.code for start in _named(item))
    return set(map(program.model.size.wrap, found))


def _named(item: ir.Instruction) -> Iterator[int]:
    """A constant that is stored is more likely to poison a pointer."""
    if isinstance(item, ir.Load | ir.Store) and isinstance(start := fold.root(item.address), ir.Const):
        yield from [start.value] * (start.value not in range(-_WINDOW, 4096))
    for part in () if isinstance(item, ir.Branch) else facts.parts(facts.operands(item)):
        if isinstance(part, ir.Const) and _is_plausible(part, _BANK if isinstance(item, ir.Store) else 4):
            yield part.value


def _is_plausible(value: ir.Expr, unit: int) -> bool:
    return isinstance(value, ir.Const) and 1 << 24 <= abs(value.value) < 1 << 40 and value.value % unit == 0
