"""Runs the project's own users of a file, such as its tests, and keeps the calls that they make."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from invgen import ir
from invgen.c.frontend import Unit, load
from invgen.client.caller import Choices
from invgen.client.entries import Entries, Entry, on_entry
from invgen.client.interface import direct_callees, merged, programs_of
from invgen.errors import InputError
from invgen.run import memory
from invgen.run.arguments import PROGRAM, borrowed
from invgen.run.interpreter import Interpreter, burst
from invgen.run.machine import Frame, Machine, Registers
from invgen.run.memory import Block, Value
from invgen.settings import Settings, User

RUN_STEPS = 300_000
FILE_STEPS = 2_000_000
MAX_ENTRIES = 60


class Uses:
    def __init__(self, unit: Unit, settings: Settings) -> None:
        self._unit = unit
        self.entries = Entries(unit, MAX_ENTRIES)
        self.nulls: set[tuple[str, int]] = set()
        """The parameters for which a call spells out NULL, and then fails on a NULL pointer."""
        self._active: dict[Frame, Entry] = {}
        for user in settings.linkage.users:
            with suppress(InputError):  # It gets no verdict, so one that cannot be read only shows nothing.
                self._run_file(user, settings)

    def _run_file(self, user: User, settings: Settings) -> None:
        """`main` may be a runner that cannot be followed, so each function that it missed is run on its own."""
        path, flags, cc, directory = user.build
        units = tuple(link.build.path for link in user.linkage.links)
        settings = replace(settings, cpp_flags=flags, cc=cc, directory=directory, units=units)
        settings = replace(settings, linkage=user.linkage, functions=user.functions, leaks="ignore")
        unit = load(path, settings)
        program = merged(
            [body for _, body in programs_of(unit, map(unit.symbols.__getitem__, unit.defined))], unit
        )
        interpreter, steps = Interpreter(program, settings), 0
        own = [program.functions[name] for name in unit.defined if name in program.functions]
        called = {callee for function in own for callee in direct_callees(function)}
        for name in self._unit.defined:
            if name in program.functions and unit.symbols[name].path != path:
                code = interpreter.compiler.code(program.functions[name])
                code[0] = on_entry(code[0], lambda _: self._note(interpreter.compiler.machine))
        for function in sorted(own, key=lambda function: (function.name != "main", function.name in called)):
            if steps < FILE_STEPS and function.name not in interpreter.compiler.compiled:
                steps += sum(self._run(interpreter, function))

    def _run(self, interpreter: Interpreter, function: ir.Function) -> Iterator[int]:
        """A function that needs an argument is run only after one that makes it. Gives the steps of each."""
        program, is_main = interpreter.program, function.name == "main"
        needs = function.live[0].intersection(function.params)
        setup = _setup(program, function) if needs and not is_main else None
        if needs and not setup and not is_main:
            return
        machine = Machine(program.model, Choices(program), None)
        interpreter.load(machine)
        self._active.clear()
        for body in filter(None, (setup, function)):
            registers: Registers = dict.fromkeys(body.params, (Block("opaque"), 0))
            if is_main:
                registers.update(zip(body.params, _command_line(machine), strict=False))
            elif body is function:
                registers.update(dict.fromkeys(needs, machine.result))
            machine.frames.append(Frame(body, interpreter.compiler.code(body), registers, None))
            steps, cause = burst(machine, RUN_STEPS)
            yield steps + machine.memory.bulk
            if isinstance(cause, memory.Fault):
                self._failed(machine, cause, is_main)
            if machine.frames:
                return

    def _note(self, machine: Machine) -> None:
        if found := self.entries.note(machine):
            self._active[machine.frames[-1]] = found

    def _failed(self, machine: Machine, fault: memory.Fault, is_main: bool) -> None:
        """Only `main` is known to have had all that comes before it."""
        for caller, frame in zip(machine.frames, machine.frames[1:], strict=False):
            name, call = frame.function.name, caller.function.code[caller.pc]
            if (found := self._active.get(frame)) and not is_main:
                self.entries.of[name] = [other for other in self.entries.of[name] if other is not found]
            if found and fault.flaw == "null" and isinstance(call, ir.Call):
                pointers = (at for at, scalar in enumerate(call.types) if scalar.pointer)
                nulls = [at for at in pointers if found.registers[frame.function.params[at]] == 0]
                if all(call.args[at] == ir.Const(0) for at in nulls):
                    self.nulls.update((name, at) for at in nulls)


def _command_line(machine: Machine) -> list[Value]:
    pointer = machine.memory.model.pointer
    vector = Block("local", 2 * pointer.size, "argv")
    vector.cells.update({0: (pointer, (borrowed(PROGRAM), 0)), pointer.size: (pointer, 0)})
    return [1, (vector, 0)]


def _setup(program: ir.Program, test: ir.Function) -> ir.Function | None:
    """The function that stands right after it in a table, if that returns a pointer."""
    for item in program.globals.values():
        held = {at: value.var for at, _, value in item.initial or () if isinstance(value, ir.Addr)}
        for at in (at for at, name in held.items() if name == test.name):
            other = program.functions.get(held.get(at + program.model.pointer.size, ""))
            if other and other.result and other.result.scalar.pointer:
                return other
    return None
