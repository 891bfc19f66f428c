"""Which invariants a function relies on, and which it is proved to set up, keep or end."""

from __future__ import annotations

from collections.abc import Iterator

from invgen import ir
from invgen.c.types import Record
from invgen.client.interface import Interface, Operation, record_of
from invgen.client.observation import THIS
from invgen.client.parameters import Kind
from invgen.inference.library import cases
from invgen.inference.library.invariants import Invariants
from invgen.ir import facts
from invgen.ir.points import Site
from invgen.logic.formula import Case, Cell, Formula, counter
from invgen.logic.terms import NULL, Term

_READING = ir.Assign | ir.Load | ir.Branch | ir.Jump | ir.Head | ir.Return | ir.Declare | ir.Label | ir.Fail


def keepers(interface: Interface, record: Record) -> tuple[str, ...] | None:
    """The functions that can make or change such a structure. None if a caller can too, or a global holds one."""
    inside = {record, *interface.parts(record)}
    layouts = {interface.layout(part).name for part in inside if part.members}
    held = (f.target for item in interface.program.globals.values() for f in item.variable.layout.pointers)
    if not inside <= interface.private or record in interface.untyped or not layouts.isdisjoint(held):
        return None
    unit, found = interface.unit, []
    for name in unit.defined:
        program = unit.program(name)
        is_called = not unit.symbols[name].static or name in facts.address_taken(interface.program)
        targets = (
            v.value.target
            for f in program.functions.values()
            for v in f.variables.values()
            if not v.in_memory
        )
        if is_called and not layouts.isdisjoint(targets) and not _only_reads(program):
            found.append(name)
    return tuple(found)


def _only_reads(program: ir.Program) -> bool:
    def is_harmless(instruction: ir.Instruction) -> bool:
        if isinstance(instruction, ir.Call):
            return isinstance(instruction.callee, ir.Addr) and instruction.callee.var in program.functions
        return isinstance(instruction, _READING)

    return all(is_harmless(i) for function in program.functions.values() for i in function.code)


def made(op: Operation) -> Record | None:
    """The struct that a function which is given none returns, or puts where it is told to."""
    given = [parameter for parameter in op.parameters if parameter.record]
    if not given:
        return record_of(op.result)
    return given[0].record if [p.kind for p in given] == [Kind.SLOT] and not record_of(op.result) else None


def established(invariants: Invariants, op: Operation, requires: Formula, site: Site) -> Formula | None:
    """A postcondition for a constructor: all that it was given, and a new structure or none."""
    record = made(op)
    if record is None or (invariant := invariants.of_type(record)) is None:
        return None
    fresh, pins = counter("%k"), dict.fromkeys(invariants.hooks.uses)
    slots = [p.name for p in op.parameters if p.record and p.name in site.names]
    handle = Term(fresh() if slots else "result")
    new = [invariants.hooks.pinned(case, pins).instantiate({THIS: handle}, fresh) for case in invariant]
    given = [case.instantiate({}, fresh) for case in requires]
    if not slots:
        return tuple(map(cases.closed, cases.every(given, [*new, cases.same((handle, NULL))])))
    return (*requires, *map(cases.closed, cases.every(_holding(given, Term(slots[0]), handle), new)))


def _holding(formula: list[Case], slot: Term, value: Term) -> Iterator[Case]:
    for case in formula:
        for at, cell in enumerate(case.atoms):
            if isinstance(cell, Cell) and cell.address == slot:
                filled = cell._replace(fields=((cell.layout.fields[0], value),))
                yield case._replace(atoms=(*case.atoms[:at], filled, *case.atoms[at + 1 :]))
