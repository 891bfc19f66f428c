"""The instructions from which the library's models are built, as functions of a machine and their operands."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import assert_never

from invgen import ir
from invgen.layout import Scalar
from invgen.run import arguments, printing, scans, sockets, sorting, streams, surroundings
from invgen.run.machine import Location, Machine
from invgen.run.memory import Fault, Value

__all__ = ["sockets", "surroundings"]  # imported for the operations that they register

Action = Callable[..., Value]


def effect(instruction: ir.Copy | ir.Fill | ir.Apart | ir.Receive | ir.Permute) -> Action:
    match instruction:
        case ir.Copy():
            return lambda m, target, source, size: m.memory.copy(target, source, size)
        case ir.Fill():
            return lambda m, target, byte, size: m.memory.fill(target, byte & 255, size)
        case ir.Apart(or_same=or_same):
            return lambda m, *ranges: m.memory.check_apart(*ranges, or_same)
        case ir.Receive():
            return lambda m, target, size: m.memory.write(target, m.text[:size])
        case ir.Permute():
            return _permute
    assert_never(instruction)


def query(
    instruction: ir.BlockSize
    | ir.Measure
    | ir.Scan
    | ir.Input
    | ir.Ask
    | ir.Unspecified
    | ir.Format
    | ir.Borrow,
    at: Location,
    result: Scalar,
) -> Action:
    match instruction:
        case ir.BlockSize():
            return lambda m, pointer: m.memory.heap_block(pointer).size
        case ir.Measure(unit=unit):
            return lambda m, *args: len(m.memory.text(unit, *args))
        case ir.Scan():
            return lambda m, *args: result.wrap(_varied(m, at, instruction.op, _scan(m, instruction, args)))
        case ir.Input():
            return partial(_input, at, instruction, result)
        case ir.Ask(op=op):
            answer = partial(_sort, op) if op in sorting.STEPS else streams.QUESTIONS[op]
            return lambda m, *args: result.wrap(answer(m, *args))
        case ir.Borrow():
            return _borrow
        case ir.Unspecified():
            return lambda m, usual, *other: m.variants.pick(at, usual, *other) if other else usual
        case ir.Format(_, conversion):
            return partial(printing.convert, conversion)
    assert_never(instruction)


def _borrow(machine: Machine) -> Value:
    lent, machine.lent = machine.lent, 0
    return lent or (machine.borrowed.setdefault(machine.lender, arguments.borrowed(machine.text)), 0)


def _varied(machine: Machine, at: Location, op: str, usual: int) -> int:
    return machine.variants.pick(at, usual, scans.FOLDED[op](usual)) if op in scans.FOLDED else usual


def _check_claim(machine: Machine, pointer: Value, size: int) -> int:
    """The program ends only if its compiler knew the size of the target."""
    try:
        machine.memory.check(pointer, size, "write")
    except Fault:
        what = "more room than its target has, in a call that `_FORTIFY_SOURCE` may check,"
        raise printing.unsupported(what) from None
    return 0


def _find_byte(machine: Machine, start: Value, size: int, byte: int) -> int:
    """Nothing after the byte is read."""
    found = (index for index, at in enumerate(machine.memory.characters(start, size)) if at == byte & 255)
    return next(found, -1)


def _scan(machine: Machine, scan: ir.Scan, args: tuple[Value, ...]) -> int:
    memory, (pointers, numbers) = machine.memory, (args[: len(scan.pointers)], args[len(scan.pointers) :])
    if scan.op == "claim":
        return _check_claim(machine, *args)
    if scan.op == "stream":
        return streams.handle_of(machine, pointers[0]).number
    if scan.op == "format":
        return printing.format_list(machine, bool(numbers[0]), numbers[1], *pointers)
    if scan.op == "byte":
        return _find_byte(machine, *args)
    if scan.limit:
        return scans.OPERATIONS[scan.op](
            *memory.prefixes(pointers[0], pointers[1], numbers[0], "folded" in scan.op)
        )
    if scan.size:
        return scans.OPERATIONS[scan.op](
            *(memory.read(pointer, numbers[0]) for pointer in pointers), *numbers[1:]
        )
    try:
        return scans.OPERATIONS[scan.op](*map(memory.string, pointers), *numbers)
    except Fault:
        if scans.stops_early(scan.op, [_readable(machine, pointer) for pointer in pointers], numbers):
            raise printing.unsupported(scans.UNTERMINATED) from None
        raise


def _readable(machine: Machine, pointer: Value) -> bytes:
    """As much of a string as can be read, with its terminator if it has one."""
    found = bytearray()
    with suppress(Fault):
        for byte in machine.memory.characters(pointer, None):
            found.append(byte)
            if not byte:
                break
    return bytes(found)


def _input(at: Location, instruction: ir.Input, result: Scalar, machine: Machine, *args: Value) -> int:
    low, high, reads = instruction.low, instruction.high, instruction.reads
    if reads == "field":
        return result.wrap(streams.QUESTIONS[reads](machine))
    if reads == "status":
        return streams.status(machine, at, low, high, *args)
    wish = machine.input(at, low, high, typed=bool(reads))
    if reads == "scan":
        return streams.scan(machine, at, wish, *args)
    return streams.INPUTS[reads](machine, wish, *args) if reads else wish


def _permute(machine: Machine, start: Value, count: int, size: int) -> None:
    machine.memory.permute(start, count, size, machine.sorting.order)
    machine.sorting.order = []


def _sort(step: str, machine: Machine, *args: int) -> int:
    machine.memory.charge(args[0] if step == "sort" else 0)
    return int(getattr(machine.sorting, step)(*args))
