"""One run of a client: calls on one machine, with the client's memory between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from invgen import ir
from invgen.c.types import Integer, Pointer, Real, Record, Signature, Type
from invgen.causes import Cause
from invgen.client import callbacks
from invgen.client.holdings import Effect, Holdings, Misuse, Passed, Variable, dangles
from invgen.client.interface import Interface, Kind, Operation, is_state, record_of
from invgen.client.protocol import GLOBALS, Protocol, Situation, Written
from invgen.client.sequence import RESULT, Call, Callback, Fresh, Held, Item, Name, Null, Number, Text
from invgen.errors import Span
from invgen.ir import floats
from invgen.layout import BYTE, DataModel, Scalar
from invgen.results import BugKind
from invgen.run import memory
from invgen.run.interpreter import Interpreter, burst
from invgen.run.machine import Frame, Location, Machine, refuse_call
from invgen.run.memory import Block, Memory, Value
from invgen.settings import Settings

CALL_STEPS = 20_000
CALL_COST = 40
"""What the client's own work for a call counts as, in steps, beside one for each block."""
ROOM = 64
"""The bytes of an item or a buffer, and the numbers of an array."""
GARBAGE = 0xFE
"""Each byte of an uninitialised number."""
_FULL_EFFORT = 5, 60
"""Time limits between these give the usual work. Others give less or more, in proportion."""
_ANSWERS = (1, 0, 2, 1, 5, 3, 0, 1, 4)


class Failure(NamedTuple):
    kind: BugKind
    span: Span
    message: str
    block: Block | None
    situation: Situation
    lost: tuple[Block, ...] = ()


class _Choices:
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
        if (
            type(pointer) is tuple
            and (block := pointer[0]) in self.unwritten
            and (pointer[1] not in block.cells and (block.fill is None or block.layout is None))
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
        made_up = {name: ir.Extern(name, Span("", 0), (), None) for name in self._kinds}
        self.program = replace(interface.program, externs={**interface.program.externs, **made_up})
        self.interpreter = Interpreter(self.program, settings, self._call_back)
        self.session: Session | None = None
        self.work = 0
        self.effort = min(1.0, settings.timeout / _FULL_EFFORT[0]) * max(
            1.0, settings.timeout / _FULL_EFFORT[1]
        )
        """The factor on the allowances of work."""

    def _call_back(self, machine: Machine, extern: ir.Extern | None, args: list[Value]) -> Value:
        if extern is None or extern.name not in self._kinds:
            return refuse_call(machine, extern, args)
        assert self.session
        return self.session.call_back(self._kinds[extern.name], args)


class Session:
    def __init__(self, library: Library) -> None:
        self.library, self.protocol, self.interface = library, library.protocol, library.interface
        library.session, program = self, library.program
        self.choices = _Choices(program)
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
        self.items: dict[int, Block] = {}
        self.made: dict[Name, Value] = {}
        """What each call was given or gave, by position."""
        self.declared: dict[Block, Call] = {}
        """The client's own structs, each with the call that first took it."""
        self.zeroed: set[Block] = set()
        """Those of them that no function initialised."""
        self.hooked: list[tuple[Name, str]] = []
        """The members of them that the client has given a callback."""
        self.handed: set[Block] = set()
        """What a callback could have changed."""
        self.calls: list[Call] = []
        self.changes: list[bool] = []
        """Whether each call changed or allocated anything."""
        self.passed: Passed = []
        self.situation = self.holdings.situation([])
        """Both are those of the last call."""

    def given(self, call: Call) -> Passed | None:
        """The variables that the call names, if it may be made now."""
        passed, op = [], call.operation
        for at, argument in enumerate(call.arguments):
            if isinstance(argument, Held):
                if (variable := self.holdings.variables.get(argument.name)) is None:
                    return None
                passed.append((at, variable))
            elif (
                isinstance(argument, Fresh)
                and (record := op.parameters[at].record)
                and op.parameters[at].kind in (Kind.HANDLE, Kind.VALUE)
            ):
                is_fit = (
                    self.protocol.starts_zeroed(record)
                    if argument.zeroed
                    else (op, at) not in self.protocol.reads
                )
                if not is_fit:
                    return None
        passed += [(GLOBALS, self.holdings.globals)] * op.uses_globals
        return passed if self.holdings.admits(op, passed) else None

    def perform(self, call: Call) -> Failure | None:
        """Raises `Misuse` if the session cannot go on, and that need not be the library's fault."""
        if (passed := self.given(call)) is None:
            raise Misuse
        op, machine, holdings = call.operation, self.machine, self.holdings
        self.calls.append(call)
        self.memory.unwritten, self.memory.bulk, self.passed = {}, 0, passed
        fresh: dict[int, Variable] = {}
        values = [self._value(call, at, passed, fresh) for at in range(len(call.arguments))]
        self.made.update(((call.number, at), value) for at, value in enumerate(values))
        machine.kept += [value for value in values if type(value) is tuple]
        if isinstance(op.result, Record):
            fresh[RESULT] = Variable(op.result, [self._struct(call, op.result, None)], True)
            values.insert(0, fresh[RESULT].pointer)
            machine.kept.append(values[0])
        situation, effect, pairs = (
            holdings.situation(passed),
            Effect(passed),
            list(holdings.unrelated(passed)),
        )
        allocations, failures, blocks = len(machine.allocations), len(machine.failures), len(self.memory.heap)
        self.situation, is_nested = situation, holdings.is_nested(passed)
        self.choices.failing = None if call.failing is None else allocations + call.failing
        cause = self._run(op, values, len(effect.before))
        self._check_reads(call, fresh)
        if (
            machine.unmodelled
            or self.memory.guessed
            or (machine.frames and not isinstance(cause, memory.Fault))
        ):
            raise Misuse
        if isinstance(cause, memory.Fault):
            return self._fault(call, cause, situation)
        effect.finish()
        if len(self.memory.heap) != blocks or effect.changed:
            self.protocol.takes_text |= any(not text.alive for text in self._texts)
        self.changes.append(bool(effect.changed) or len(machine.allocations) > allocations)
        self.made[call.number, RESULT] = machine.result
        machine.kept.append(machine.result)
        if effect.changed:
            self._note_updates(op, effect)
            holdings.settle(op, passed, effect, pairs)
            holdings.watch(passed, effect)
        if record := record_of(op.result):
            fresh[RESULT] = Variable(record, [self._slot(machine.result)], False)
        refused = len(machine.failures) > failures
        for at, variable in fresh.items():
            self._receive(call, at, variable, effect, refused)
        self._note_yield(call, passed, effect)
        if effect.changed or len(self.memory.heap) != blocks:
            self._note_gifts(call, effect)
        if (effect.changed or len(self.memory.heap) != blocks) and (
            lost := self._lost(effect, fresh, blocks)
        ):
            message = f"{lost[0]} becomes unreachable" + f", and {len(lost) - 1} more with it" * (
                len(lost) > 1
            )
            return Failure("leak", lost[0].born or op.function.span, message, lost[0], situation, tuple(lost))
        for at, variable in passed:
            if not variable.usable and self._is_abandoned(op, at, variable):
                message = f"{variable.blocks[0]} is left unusable, and no function frees it"
                return Failure(
                    "leak", op.function.span, message, variable.blocks[0], situation, tuple(variable.blocks)
                )
        if not refused and not any(isinstance(argument, Null) for argument in call.arguments):
            self.protocol.passed[op].add(situation)
            self.protocol.nested.update([op] * is_nested)
        return None

    def _run(self, op: Operation, values: list[Value], blocks: int) -> Exception | None:
        registers = dict(zip(op.function.params, values, strict=True))
        code = self.library.interpreter.compiler.code(op.function)
        self.machine.frames.append(Frame(op.function, code, registers, None))
        steps, cause = self.execute()
        self.library.work += steps + self.memory.bulk + CALL_COST + 2 * blocks
        return cause

    def execute(self) -> tuple[int, Exception | None]:
        return burst(self.machine, CALL_STEPS)

    # Arguments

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
            case Text(text, roomy):
                pointer = self._lend(len(text) + (ROOM if roomy else 1), text + b"\0"), 0
                self._texts.append(pointer[0])
                return (self._slot(pointer), 0) if parameter.kind is Kind.PLACE else pointer
            case Item(key):
                if key not in self.items:
                    self.items[key] = self._lend(ROOM, item_text(key) + b"\0")
                if not self.items[key].alive:
                    raise Misuse
                return self.items[key], 0
            case Held(name):
                variable = self.holdings.variables[name]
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
            self.memory.allocate(record.size, None) if is_given else Block("local", record.size, "$struct")
        )
        block.fill, block.layout = fill, self.interface.layout(record)
        self.declared[block], self.types[block] = call, record
        return block

    def call_back(self, kind: Type, args: list[Value]) -> Value:
        assert isinstance(kind, Pointer) and isinstance(kind.to, Signature)
        machine, behaviour = self.machine, callbacks.behaviour(kind)
        if behaviour in ("malloc", "calloc"):
            size, frame = args[0] * args[-1] if behaviour == "calloc" else args[0], machine.frames[-1]
            machine.allocations.append((frame.function.name, frame.pc))
            if self.choices.fails(index := len(machine.allocations) - 1):
                machine.failures.append(index)
                return 0
            if 0 <= size <= memory.MAX_BLOCK_BYTES:
                block = self.memory.allocate(size, frame.function.span)
                block.fill = 0 if behaviour == "calloc" else None
                return block, 0
        theirs = [arg for arg in args if type(arg) is tuple and arg[0] not in self.holdings.lent]
        machine.kept += theirs
        self.handed.update(self.holdings.reach(block for block, _ in theirs))
        if behaviour == "same_pointer" and not theirs:
            return args[0]
        if behaviour != "any_callback" or len(args) != len(kind.to.params or ()):
            raise memory.Stuck(
                "a callback is to return what the client cannot make up", Cause("unknown-callee")
            )
        self.choices.supplied.append(callbacks.answer(kind.to, [_key(arg) for arg in args]))
        return self.choices.supplied[-1]

    # Results

    def _check_reads(self, call: Call, fresh: dict[int, Variable]) -> None:
        read = [at for at, variable in fresh.items() if self.memory.unwritten.get(variable.homes[0])]
        self.protocol.reads.update((call.operation, at) for at in read)
        if any(fresh[at].is_struct for at in read):
            raise Misuse

    def _fault(self, call: Call, fault: memory.Fault, situation: Situation) -> Failure:
        """A fault on the client's own memory, or a failed assertion, may only show what the library expects."""
        op, block = call.operation, fault.block
        for at, argument in enumerate(call.arguments):
            if isinstance(argument, Text) and self.made[call.number, at][0] is block:
                self.protocol.roomy.add((op, at))
            if isinstance(argument, Null) and not op.parameters[at].is_tested:
                self.protocol.refuses_null.add((op, at))
        is_own = block is not None and (
            block in self.holdings.lent or block in self.declared or block.name == "$slot"
        )
        if (
            is_own
            or fault.kind == "assert"
            or any(item.layout and item.layout.pointers for item in self.items.values())
        ):
            raise Misuse
        frame = self.machine.frames[-1]
        return Failure(fault.kind, frame.function.spans[frame.pc], fault.message, block, situation)

    def _note_updates(self, op: Operation, effect: Effect) -> None:
        for block, offset, old, new in effect.updates():
            if block in self.types:
                if new != 0:
                    self.protocol.setters[self.types[block], offset].add(op)
                scalar = block.cells[offset][0]
                if old == 0 and not scalar.pointer and new == scalar.wrap(-1):
                    raise Misuse  # More was taken out than had been put in.

    def _receive(self, call: Call, at: int, variable: Variable, effect: Effect, refused: bool) -> None:
        record, port, protocol = variable.record, (call.operation, at), self.protocol
        if record is None or (refused and at != RESULT and isinstance(call.operation.result, Integer)):
            return
        if variable.is_struct and at != RESULT:
            written = self._written(variable.homes[0], record)
            protocol.note_initialiser(port, record, written)
            if not written.fields and variable.homes[0] in self.holdings.reach(self._results(effect)):
                protocol.reads.add(port)
                raise Misuse
            if not protocol.is_initialiser(port, record) or written != protocol.initialises[record][port]:
                return
            if call.arguments[at] == Fresh(zeroed=False, hooked=True):
                self._hook((call.number, at), variable.homes[0], record)
        elif not variable.blocks:
            if port not in protocol.reads:
                return
        elif (
            (block := variable.blocks[0]) not in effect.before
            and block not in self.holdings.lent
            and (
                block.alive
                and block.kind != "global"
                and record.members
                and record not in protocol.constructed
            )
        ):
            protocol.constructed[record] = self._written(block, record)
        if variable.blocks and variable.pointer[1] == 0:
            self.types.setdefault(variable.blocks[0], record)
        self.holdings.receive((call.number, at), variable, effect)

    def _results(self, effect: Effect) -> list[Block]:
        """Where the last call may have put a pointer."""
        return [*effect.changed, *([self.machine.result[0]] if type(self.machine.result) is tuple else [])]

    def _hook(self, name: Name, block: Block, record: Record) -> None:
        for member in self.interface.hooks(record):
            old = block.cells[member.offset][1] if member.offset in block.cells else block.fill
            if old == 0 or (type(old) is tuple and old[0].name in self.interface.program.externs):
                callback = self.machine.globals[self.library.callbacks[member.type]]
                self.memory.put(block, member.offset, (self.memory.model.pointer, callback))
                self.hooked.append((name, member.name or ""))

    def _written(self, block: Block, record: Record) -> Written:
        offsets = [leaf.offset for leaf in self.interface.layout(record).fields]
        cells = block.cells
        return Written(
            frozenset(
                at for at in offsets if block.fill is not None or (at in cells and cells[at][1] is not None)
            ),
            frozenset(at for at in offsets if at in cells and type(cells[at][1]) is tuple),
        )

    def _note_gifts(self, call: Call, effect: Effect) -> None:
        places = (self.made[call.number, at] for at, a in enumerate(call.arguments) if isinstance(a, Fresh))
        for value in (self.machine.result, *(v for block, _ in places for _, v in block.cells.values())):
            is_new = type(value) is tuple and value[0] in self.memory.heap and value[0].born
            if is_new and not any(value[0] in root.footprint for root in effect.roots):
                self.protocol.hands_out.add(call.operation)

    def _note_yield(self, call: Call, passed: Passed, effect: Effect) -> None:
        """A view that has moved, and has handed out nothing, is at its end."""
        for _, view in passed:
            if (
                view.bases
                and view.usable
                and effect.touches(view)
                and not any(map(effect.touches, view.bases))
            ):
                view.advanced = any(self._outputs(call))
                self.protocol.advancing[view.record].update([call.operation] * view.advanced)

    def _outputs(self, call: Call) -> Iterator[bool]:
        places = [
            self.made[call.number, at][0] for at, a in enumerate(call.arguments) if isinstance(a, Fresh)
        ]
        yield from (bool(block.cells) for block in places)
        yield not places and self.machine.result != 0

    def _is_abandoned(self, op: Operation, at: int, variable: Variable) -> bool:
        """A finaliser has left a struct that only the library knows how to free."""
        record, protocol = variable.record, self.protocol
        if not record or self.interface.is_open(record) or protocol.destructors[record]:
            return False
        users = (o for o in self.interface.operations if any(p.record is record for p in o.parameters))
        return (
            protocol.may_finalise((op, at), record)
            and any(block.born and dangles(block) for block in variable.blocks)
            and all(protocol.passed[other] for other in users)
        )

    def _lost(self, effect: Effect, fresh: dict[int, Variable], blocks: int) -> list[Block]:
        """The whole heap is searched only if the footprints do not account for every block."""
        footprints = [root.footprint for root in (*effect.roots, *fresh.values())]
        count = len(self.memory.heap) - blocks + len(effect.freed)
        newest = (block for block, _ in zip(reversed(self.memory.heap), range(count + 2), strict=False))
        for block in (*effect.before, *newest):
            if (
                block.alive
                and block.born
                and block.kind == "heap"
                and not any(block in f for f in footprints)
            ):
                self.library.work += len(self.machine.kept) + len(self.memory.heap)
                return self.machine.lost()
        return []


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
