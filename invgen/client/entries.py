"""The memory with which a function was really called, kept so that a precondition can be held against it."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from typing import NamedTuple

from invgen import ir
from invgen.c.frontend import Unit
from invgen.client.interface import is_state
from invgen.errors import Span
from invgen.heap.snapshot import Snapshot
from invgen.ir.points import GLOBAL, Name, Site
from invgen.layout import Field, Layout
from invgen.results import Replay
from invgen.run import snapshots
from invgen.run.machine import Frame, Machine, Registers, Replayer, Step
from invgen.run.memory import Block, Value

FUNCTION = "&$function"
"""In the snapshot of an entry, the address of any function."""
MAX_BLOCKS = 200


class Entry(NamedTuple):
    """It shares no block that can change with the run."""

    caller: Span | None
    """None for the generated client."""
    registers: Registers
    globals: dict[str, Value]


class Entries:
    """A sample of each function's calls: the first from each line, and then ever fewer."""

    def __init__(self, unit: Unit, most: int) -> None:
        self.of: dict[str, list[Entry]] = defaultdict(list)
        self._unit, self._most, self._counts = unit, most, Counter[object]()
        self._recent: list[str] = []
        self._globals: dict[str, list[str]] = {}

    def note(self, machine: Machine, payloads: Container[Block] = ()) -> Entry | None:
        """The top frame has just been entered. A run that has made up a result shows nothing.

        Each pointer to one of the `payloads` gets a block of its own.
        """
        name, where = machine.frames[-1].function.name, _caller(machine)
        count = self._counts[name, where] = self._counts[name, where] + 1
        is_due = count <= self._most // 8 or count.bit_count() <= (1 if where else 2)
        if not is_due or len(self.of[name]) >= self._most * (2 if count == 1 else 1) or machine.unmodelled:
            return None
        if name not in self._globals:
            self._globals[name] = [
                k for k, item in self._unit.program(name).globals.items() if is_state(item)
            ]
        if found := _entry(machine, self._globals[name], payloads):
            self.of[name].append(found)
            self._recent.append(name)
        return found

    def settle(self, keeps: bool) -> None:
        """Keeps those that were noted since the last time, or forgets them."""
        for name in () if keeps else self._recent:
            self.of[name].pop()
        self._recent.clear()


def on_entry(first: Step, note: Callable[[Registers], None]) -> Step:
    """The first step of a function, which tells of each call."""
    entered: list[Registers] = []

    def step(registers: Registers) -> int:
        if not entered or entered[0] is not registers:  # A loop may come back to the first instruction.
            entered[:] = [registers]
            note(registers)
        return first(registers)

    return step


def _caller(machine: Machine) -> Span | None:
    return machine.frames[-2].span if len(machine.frames) > 1 else None


def _entry(machine: Machine, globals_: Iterable[str], payloads: Container[Block]) -> Entry | None:
    """Of the top frame. None if it reaches too much."""
    copies: dict[Block, Block] = {}
    work: list[Block] = []

    def copied(value: Value) -> Value:
        if type(value) is not tuple or not value[0].alive or value[0].is_literal:
            return value
        if value[0] not in copies or value[0] in payloads:
            copies[value[0]] = copy.copy(value[0])
            work.append(copies[value[0]])
        return copies[value[0]], int(value[1])

    registers = {key: copied(value) for key, value in machine.frames[-1].registers.items()}
    state = {key: copied(machine.globals[key]) for key in globals_ if key in machine.globals}
    for block in work:
        if len(work) > MAX_BLOCKS:
            return None
        block.cells = {at: (scalar, copied(value)) for at, (scalar, value) in block.cells.items()}
    return Entry(_caller(machine), registers, state)


def snapshot(
    given: Entry, program: ir.Program, site: Site, wanted: Mapping[str, Layout], tails: bool = False
) -> Snapshot:
    """All that the names reach, as heap blocks. Each name in `wanted` points to one of that layout, if it has room.

    With `tails`, so does each pointer into the middle of a string.
    """
    machine, function = Machine(program.model, Replayer(Replay()), None), Block("function")
    names = {
        text: name for text, name in site.names.items() if name.frame != GLOBAL or name.key in given.globals
    }
    names[FUNCTION] = Name(Field(FUNCTION, 0, program.model.pointer), "address", GLOBAL, FUNCTION, True)
    copies = {pointer[0]: (copy.copy(pointer[0]), 0) for pointer in given.globals.values()}
    machine.globals = {key: copies[pointer[0]] for key, pointer in given.globals.items()}
    machine.globals[FUNCTION] = function, 0
    work = [block for block, _ in copies.values()]

    def cut(block: Block, start: int, layout: Layout | None) -> Block:
        """A constant is cut anew for each pointer, since nothing tells the copies apart."""
        work.append(part := copy.copy(block))
        part.kind, part.constant, part.text, part.size = "heap", False, True, block.size - start
        if layout and layout.is_many:
            item = layout.arrays[0].item
            layout = item.array(part.size // item.size)
        if layout and layout.size and layout.size <= part.size and not layout.is_flexible:
            part.size = layout.size
        part.layout = layout if layout and layout.is_typed and layout.size <= part.size else None
        part.cells = {at - start: cell for at, cell in block.cells.items() if 0 <= at - start < part.size}
        if not block.constant:
            copies.setdefault(block, (part, start))
        return part

    def moved(value: Value, target: str | None) -> Value:
        if type(value) is not tuple or not value[0].alive:
            return (function, 0) if type(value) is tuple and value[0].kind == "function" else value
        block, offset = value
        is_text = not (block.layout and block.layout.is_typed) and not _holds_pointers(block)
        if tails and 0 < offset < block.size and is_text:
            return cut(block, offset, None), 0
        if block not in copies and block.kind == "heap" and block.layout:
            work.append(copy.copy(block))
            work[-1].text = True
            copies[block] = work[-1], 0
        elif block not in copies:
            layout = program.layouts.get(target)
            start = offset if block.kind != "heap" and 0 <= offset <= block.size else 0
            return cut(block, start, layout if layout and layout.size > 1 else None), offset - start
        part, start = copies[block]
        return part, offset - start

    registers, pieces = {}, dict[Value, Block]()
    for text, name in sorted(names.items(), key=lambda item: item[0] not in wanted):
        value: Value = given.registers.get(name.key) if name.kind == "register" else 0
        if text in wanted and _is_part(value, wanted[text]) and (value[0], 0) not in given.globals.values():
            if value not in pieces or value[0].constant:
                pieces[value] = cut(value[0], value[1], wanted[text])
            registers[name.key] = pieces[value], 0
        elif name.kind == "register":
            registers[name.key] = moved(value, name.field.target)
    for block in work:
        leaves = block.layout.by_offset if block.layout else {}
        block.cells = {
            at: (scalar, moved(value, leaves[at].target if at in leaves else None))
            for at, (scalar, value) in block.cells.items()
        }
    machine.frames.append(Frame(program.functions[program.entry], (), registers, None))
    return snapshots.take(machine, Site(site.point, site.span, names), arrays=True)


def _holds_pointers(block: Block) -> bool:
    return any(type(value) is tuple for _, value in block.cells.values())


def _is_part(value: Value, layout: Layout) -> bool:
    """The pointer leads to live memory that is not already a heap block of this type."""
    if type(value) is not tuple or not value[0].alive or not 0 <= value[1] <= value[0].size:
        return False
    return bool(value[1]) or value[0].kind != "heap" or value[0].layout != layout
