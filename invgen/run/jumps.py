"""`setjmp` and `longjmp` in a run."""

from __future__ import annotations

from invgen import ir
from invgen.errors import Span
from invgen.ir import jumps
from invgen.run.machine import Frame, Machine
from invgen.run.memory import Stuck, Value


def arm(machine: Machine, buffer: Value) -> Value:
    """Whoever had set the buffer before has lost it."""
    for frame in machine.frames:
        for other in jumps.arms(frame.function).values():
            if frame.registers.get(other.dst) == buffer:
                frame.registers[other.dst] = 0
    return buffer


def leap(machine: Machine, program: ir.Program, buffer: Value, value: int, span: Span) -> bool:
    """False if the landing lies in the entry's caller. The frames then stay, but hold nothing."""
    frames = machine.frames
    for depth in reversed(range(len(frames))):
        frame = frames[depth]
        for found, target in jumps.landings(frame.function, frame.pc):
            if frame.registers.get(found.dst) == buffer:
                while len(frames) > depth + 1:
                    _end(machine, frames.pop(), span)
                frame.registers[found.result], frame.pc = value, target
                return True
    if not jumps.may_leave(program) or buffer[0].kind == "local" or not machine.has_caller:
        raise Stuck(jumps.UNARMED.reason, jumps.UNARMED.cause)
    for frame in frames:
        _end(machine, frame, span)
        frame.registers.clear()
    machine.kept.append(buffer)
    return False


def _end(machine: Machine, frame: Frame, span: Span) -> None:
    function = frame.function
    for key in function.scope[frame.pc]:
        if function.variables[key].in_memory:
            frame.registers[key][0].end(span)
    for key in jumps.stack_blocks(function, frame.pc):
        machine.memory.end_on_stack(frame.registers[key], span)
