"""The client's side of a run: its machine, its own memory, and the values that it passes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from invgen import ir
from invgen.c.types import Integer, Pointer, Real, Record, Signature, Type
from invgen.causes import Cause
from invgen.client import callbacks, wrappers
from invgen.client.holdings import GARBAGE, Holdings, Misuse, Passed, Variable
from invgen.client.interface import Interface, is_state
from invgen.client.parameters import Kind
from invgen.client.protocol import Protocol
from invgen.client.sequence import Call, Callback, Fresh, Held, Inner, Item, Name, Null, Number, Text
from invgen.errors import Span
from invgen.ir import floats
from invgen.layout import BYTE, STREAM, DataModel, Scalar
from invgen.run import memory
from invgen.run.interpreter import Interpreter
from invgen.run.machine import Location, Machine, refuse_call
from invgen.run.memory import Block, Memory, Value
from invgen.settings import Settings

CALL_COST = 40
"""What the client's own work for a call counts as, in steps, beside one for each block."""
ROOM = 64
"""The bytes of an item or a buffer, and the numbers of an array."""
_FULL_EFFORT = 5, 60
"""Time limits between these give the usual work. Others give less or more, in proportion."""
_ANSWERS = (1, 0, 2, 1, 5, 3, 0, 1, 4)


class Choices:
    """A sequence decides everything that its run chooses."""

    def __init__(self, program: ir.Program) -> None:
        self.program = program
        self.failing: int | None = None
        self.asked = 0
        self.supplied: list[int] = []
        """The results of callbacks and of functions such as `rand`, which a native run must be told."""

    def input(self, at: Location, low: int, high: int) -> int:
        self.asked += 1
        value = max(low, min(high, _ANSWERS[self.asked % len(_ANSWERS)]))
        if at[1] >= 0 and not getattr(self.program.functions[at[0]].code[at[1]], "reads", ""):
            self.supplied.append(value)
        return value

    def garbage(self, scalar: Scalar) -> int:
        return scalar.wrap(int.from_bytes(bytes([GARBAGE] * 8)))

    def fails(self, index: int) -> bool:
        return index == self.failing


class _WatchedMemory(Memory):
    """Notes which of the client's new variables are read before they are written."""

    def __init__(self, model: DataModel, garbage: Callable[[Scalar], int]) -> None:
        super().__init__(model, garbage)
        self.unwritten: dict[Block, bool] = {}

    def load(self, pointer: Value, scalar: Scalar) -> Value:
        block, offset = pointer if type(pointer) is tuple else (None, 0)
        if (
            block
            and block in self.unwritten
            and offset not in block.cells
            and None in (block.fill, block.layout)
        ):
            self.unwritten[block] = True
        return super().load(pointer, scalar)

    def copy(self, target: Value, source: Value, size: int) -> None:
        if type(source) is tuple and source[0] in self.unwritten and not source[0].cells:
            self.unwritten[source[0]] = True
        super().copy(target, source, size)


class Library:
    """What all the sessions on one file share."""

    def __init__(self, interface: Interface, settings: Settings) -> None:
        self.interface, self.settings, self.protocol = interface, settings, Protocol(interface)
        kinds = [p.type for op in interface.operations for p in op.parameters if p.kind is Kind.CALLBACK]
        records = (p.record for op in interface.operations for p in op.parameters if p.record)
        kinds += [member.type for record in records for member in interface.hooks(record)]
        self.callbacks = {kind: f"$callback{number}" for number, kind in enumerate(dict.fromkeys(kinds))}
        self._kinds = {name: kind for kind, name in self.callbacks.items()}
        self.sure = wrappers.sure(interface.unit, interface.program)
        """A callback of such a type does not fail, since the library's own does not."""
        made_up = {name: ir.Extern(name, Span("", 0), (), None) for name in self._kinds}
        self.program = replace(interface.program, externs={**interface.program.externs, **made_up})
        self.interpreter = Interpreter(self.program, settings, self._call_back)
        self.caller: Caller | None = None
        self.work = 0
        self.effort = min(1.0, settings.timeout / _FULL_EFFORT[0]) * max(
            1.0, settings.timeout / _FULL_EFFORT[1]
        )
        """The factor on the allowances of work."""

    def _call_back(self, machine: Machine, extern: ir.Extern | None, args: list[Value]) -> Value:
        if extern is None or extern.name not in self._kinds:
            return refuse_call(machine, extern, args)
        assert self.caller
        return self.caller.call_back(self._kinds[extern.name], args)


class Caller:
    def __init__(self, library: Library) -> None:
        self.library, self.protocol, self.interface = library, library.protocol, library.interface
        library.caller, program = self, library.program
        self.choices = Choices(program)
        self.machine = machine = Machine(program.model, self.choices, None)
        self.memory = machine.memory = _WatchedMemory(program.model, machine.garbage)
        machine.has_caller = True
        library.interpreter.load(machine)
        library.work += CALL_COST + len(program.globals)
        state = {key: machine.globals[key][0] for key, item in program.globals.items() if is_state(item)}
        self.holdings = Holdings(self.protocol, list(state.values()))
        self.types: dict[Block, object] = {block: key for key, block in state.items()}
        """The record of each block that a variable has named, and the key of each global."""
        self._texts: list[Block] = []
        self.paths: dict[Name, bytes] = {}
        """The names of the files that the client has written."""
        self.items: dict[int, Block] = {}
        self.made: dict[Name, Value] = {}
        """What each call was given or gave, by position."""
        self.declared: dict[Block, Call] = {}
        """The client's own structs, each with the call that first took it."""
        self.zeroed: set[Block] = set()
        """Those of them that no function initialised."""
        self.originals: dict[Block, Block] = {}
        """For each struct that was passed by value, the variable that it is a copy of."""
        self.hooked: list[tuple[Name, str]] = []
        """The members of them that the client has given a callback."""
        self.handed: set[Block] = set()
        """What a callback could have changed."""
        self.resized: dict[Block, Value] = {}
        """What a callback has given for each block that it took for one to resize."""
        self.was_to_fill = False
        """A callback that gives a result was handed uninitialised memory, and left it so."""

    def _value(self, call: Call, at: int, passed: Passed, fresh: dict[int, Variable]) -> Value:
        argument, parameter = call.arguments[at], call.operation.parameters[at]
        match argument:
            case Null():
                return 0
            case Number(value) if isinstance(parameter.type, Real):
                return floats.to_bits(value, parameter.type.size)
            case Number(value):
                assert isinstance(parameter.type, Integer)
                return parameter.type.scalar.wrap(int(value))
            case Callback():
                return self.machine.globals[self.library.callbacks[parameter.type]]
            case Text(text) if parameter.kind is Kind.STREAM:
                stream, handle = self._lend(STREAM.size, b""), self.machine.files.provide(text, None)
                assert handle
                stream.layout, self.machine.files.streams[stream] = STREAM, handle
                return stream, 0
            case Text(text, roomy):
                if (call.operation, at) in self.protocol.paths:
                    path = self.paths[call.number, at] = b"invgen-input-%d" % (len(self.paths) + 1)
                    self.machine.files.provide(text, path)
                    text = path
                pointer = self._lend(len(text) + (ROOM if roomy else 1), text + b"\0"), 0
                self._texts.append(pointer[0])
                return (self._slot(pointer), 0) if parameter.kind is Kind.PLACE else pointer
            case Item(key):
                if key not in self.items:
                    self.items[key] = self._lend(ROOM, item_text(key) + b"\0")
                if not self.items[key].alive:
                    raise Misuse
                return self.items[key], 0
            case Held() | Inner():
                variable = dict(passed)[at]
            case Fresh() if parameter.kind is Kind.NUMBERS:
                assert isinstance(parameter.type, Pointer)
                return self._lend(ROOM * self.interface.unit.target.size_of(parameter.type.to), b""), 0
            case Fresh() if parameter.kind in (Kind.SLOT, Kind.PLACE):
                slot = self._slot(None)
                self.memory.unwritten[slot] = False
                fresh[at] = Variable(parameter.record if parameter.kind is Kind.SLOT else None, [slot], False)
                return slot, 0
            case Fresh(zeroed):
                assert parameter.record
                variable = Variable(
                    parameter.record, [self._struct(call, parameter.record, 0 if zeroed else None)], True
                )
                if zeroed:
                    self.zeroed.add(block := variable.homes[0])
                    for leaf in self.interface.settings(parameter.record) if argument.setting else ():
                        block.cells[leaf.offset] = leaf.scalar, argument.setting
                    passed.append((at, self.holdings.add((call.number, at), variable)))
                else:
                    fresh[at], self.memory.unwritten[variable.homes[0]] = variable, False
        if parameter.kind is Kind.VALUE:
            copy = Block("local", variable.homes[0].size, parameter.name), 0
            self.memory.copy(copy, variable.pointer, variable.homes[0].size)
            self.originals[copy[0]] = variable.homes[0]
            return copy
        return (variable.homes[0], 0) if parameter.kind is Kind.SLOT else variable.pointer

    def _lend(self, size: int, data: bytes) -> Block:
        block = self.memory.allocate(size, None)
        block.fill, block.text = 0, bool(data)
        block.cells.update((offset, (BYTE, byte)) for offset, byte in enumerate(data))
        self.holdings.lent.add(block)
        return block

    def _slot(self, value: Value) -> Block:
        pointer = self.machine.memory.model.pointer
        block = Block("local", pointer.size, "$slot")
        block.fill = 0
        if value is not None:
            block.cells[0] = pointer, value
        return block

    def _struct(self, call: Call, record: Record, fill: int | None) -> Block:
        """A zeroed node is on the heap, since the library may come to own it."""
        is_given = fill == 0 and self.interface.is_node(record)
        block = (
            self.memory.allocate(record.size, None) if is_given else Block("local", record.size, "$variable")
        )
        block.fill, block.layout = fill, self.interface.layout(record)
        self.declared[block], self.types[block] = call, record
        return block

    def call_back(self, kind: Type, args: list[Value]) -> Value:
        assert isinstance(kind, Pointer) and isinstance(kind.to, Signature)
        machine, behaviour = self.machine, callbacks.behaviour(kind)
        may_fail = kind.to not in self.library.sure
        if behaviour == "realloc":
            return self._resized(args[0], args[1], may_fail)
        if behaviour == "calloc":
            return self._allocated(args[0] * args[1], may_fail, 0)
        if behaviour == "malloc":
            return self._allocated(args[0], may_fail)
        theirs = [arg for arg in args if type(arg) is tuple and arg[0] not in self.holdings.lent]
        machine.kept += theirs
        is_blank = any(block.alive and block.fill is None and at not in block.cells for block, at in theirs)
        self.was_to_fill |= is_blank and isinstance(kind.to.result, Integer)
        self.handed.update(self.holdings.reach(block for block, _ in theirs))
        if behaviour == "same_pointer" and not theirs:
            return args[0]
        if behaviour != "any_callback" or len(args) != len(kind.to.params or ()):
            raise _cannot_answer()
        self.choices.supplied.append(callbacks.answer(kind.to, [_key(arg) for arg in args]))
        return self.choices.supplied[-1]

    def _allocated(self, size: int, may_fail: bool, fill: int | None = None) -> Value:
        machine, frame = self.machine, self.machine.frames[-1]
        machine.allocations.append((frame.function.name, frame.pc))
        if may_fail and self.choices.fails(index := len(machine.allocations) - 1):
            machine.failures.append(index)
            return 0
        if not 0 <= size <= memory.MAX_BLOCK_BYTES:
            raise _cannot_answer()
        block = self.memory.allocate(size, frame.function.span)
        block.fill = fill
        return block, 0

    def _resized(self, old: Value, size: int, may_fail: bool) -> Value:
        if old == 0:
            return self._allocated(size, may_fail)
        block = self.memory.heap_block(old)
        if not size or block in self.holdings.lent:  # Its type may be that of another kind of function.
            raise _cannot_answer()
        if new := self._allocated(size, may_fail):
            self.memory.copy(new, old, min(size, block.size))
            self.resized[block] = new
            self.memory.free(old, self.machine.frames[-1].function.span)
        return new

    def _hook(self, name: Name, block: Block, record: Record) -> None:
        for member in self.interface.hooks(record):
            old = block.cells[member.offset][1] if member.offset in block.cells else block.fill
            if old == 0 or (type(old) is tuple and old[0].name in self.interface.program.externs):
                callback = self.machine.globals[self.library.callbacks[member.type]]
                self.memory.put(block, member.offset, (self.memory.model.pointer, callback))
                self.hooked.append((name, member.name or ""))


def _cannot_answer() -> memory.Stuck:
    return memory.Stuck("a callback is to return what the client cannot make up", Cause("unknown-callee"))


def item_text(key: int) -> bytes:
    return bytes([ord("a") + key % 26]) * (1 + key // 26)


def _key(value: Value) -> int:
    """Of an item, or of one that a block points to first."""
    if type(value) is int:
        return value
    block, offset = value
    first = block.cells.get(offset, (BYTE, 0))[1]
    if type(first) is tuple:
        first = first[0].cells.get(first[1], (BYTE, 0))[1]
    return (first if type(first) is int else 0) + 26 * len(block.cells) * block.text
