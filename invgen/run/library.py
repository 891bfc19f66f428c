"""The instructions from which the library's models are built, as functions of a machine and their operands."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import assert_never

from msgspec.structs import astuple

from invgen import ir
from invgen.ir import formats
from invgen.ir.formats import Scanned
from invgen.layout import Scalar
from invgen.run import scans
from invgen.run.machine import Location, Machine
from invgen.run.memory import Fault, Stuck, Value

Action = Callable[..., Value]


def effect(instruction: ir.Copy | ir.Fill | ir.Apart | ir.Receive) -> Action:
    match instruction:
        case ir.Copy():
            return lambda m, target, source, size: m.memory.copy(target, source, size)
        case ir.Fill():
            return lambda m, target, byte, size: m.memory.fill(target, byte & 255, size)
        case ir.Apart(or_same=or_same):
            return lambda m, *ranges: m.memory.check_apart(*ranges, or_same)
        case ir.Receive():
            return lambda m, target, size: m.memory.write(target, m.text[:size])
    assert_never(instruction)


def query(
    instruction: ir.BlockSize | ir.Measure | ir.Scan | ir.Input | ir.Unspecified | ir.Format,
    at: Location,
    result: Scalar,
) -> Action:
    match instruction:
        case ir.BlockSize():
            return lambda m, pointer: m.memory.heap_block(pointer).size
        case ir.Measure():
            return lambda m, *args: len(m.memory.string(*args))
        case ir.Scan():
            return lambda m, *args: result.wrap(_varied(m, at, instruction.op, _scan(m, instruction, args)))
        case ir.Input(_, low, high, reads):
            return partial(_input, at, low, high, reads, result)
        case ir.Unspecified():
            return lambda m, usual, *other: m.variants.pick(at, usual, *other) if other else usual
        case ir.Format(_, conversion):
            return partial(_format, conversion)
    assert_never(instruction)


def _varied(machine: Machine, at: Location, op: str, usual: int) -> int:
    return machine.variants.pick(at, usual, scans.FOLDED[op](usual)) if op in scans.FOLDED else usual


def _check_claim(machine: Machine, pointer: Value, size: int) -> int:
    """The program ends only if its compiler knew the size of the target."""
    try:
        machine.memory.check(pointer, size, "write")
    except Fault:
        what = "more room than its target has, in a call that `_FORTIFY_SOURCE` may check,"
        raise Stuck(*astuple(ir.Unsupported.of(what))) from None
    return 0


def _scan(machine: Machine, scan: ir.Scan, args: tuple[Value, ...]) -> int:
    memory, (pointers, numbers) = machine.memory, (args[: len(scan.pointers)], args[len(scan.pointers) :])
    if scan.op == "claim":
        return _check_claim(machine, *args)
    if scan.limit:
        return scans.OPERATIONS[scan.op](
            *memory.prefixes(pointers[0], pointers[1], numbers[0], "folded" in scan.op)
        )
    if scan.size:
        return scans.OPERATIONS[scan.op](*(memory.read(pointer, numbers[0]) for pointer in pointers))
    return scans.OPERATIONS[scan.op](*map(memory.string, pointers), *numbers)


def _format(conversion: str, machine: Machine, *args: int) -> int:
    machine.memory.charge(formats.lengths(conversion, [(arg, arg) for arg in args])[1])
    machine.text = formats.render(conversion, args)
    return len(machine.text)


def _input(
    at: Location, low: int, high: int, reads: str, result: Scalar, machine: Machine, limit: int = 0
) -> int:
    stdin = machine.stdin
    if reads == "field":
        value, machine.text = stdin.fields.popleft()
        return result.wrap(value)
    wish = machine.input(at, low, high, typed=reads not in ("", "status"))
    if reads == "character":
        return stdin.character(wish)
    if reads == "more":
        return int(stdin.has_more(bool(wish)))
    if reads == "line":
        machine.text = stdin.line(wish, limit)
        return len(machine.text)
    if reads.startswith("scan "):
        return stdin.scan(reads.removeprefix("scan "), wish, partial(_field, machine, at))
    return wish


def _field(machine: Machine, at: Location, item: Scanned) -> int:
    """The value of a conversion, or the length of its text."""
    if not item.is_stored:
        return 1
    return machine.input((at[0], -1 - at[1]), *formats.choices(item, machine.memory.model), typed=True)
