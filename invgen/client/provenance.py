"""Runs a sequence one instruction at a time, and follows where each value comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import Literal, NamedTuple

from invgen import ir
from invgen.client.caller import Library
from invgen.client.parameters import Kind, is_demand
from invgen.client.sequence import Call, Fresh, Name, Null, Number
from invgen.client.session import CALL_STEPS, Failure, Session
from invgen.errors import Span
from invgen.ir import facts
from invgen.run.interpreter import burst
from invgen.run.machine import Frame
from invgen.run.memory import Block, Value

Address = tuple[Block, int]


class Event(NamedTuple):
    """An instruction of a run."""

    time: int
    call: int
    """Its place in the sequence."""
    span: Span
    function: str
    """The innermost of the functions that a client calls."""
    inside: str
    """The function that holds the line."""


class Origin(NamedTuple):
    source: Literal["computed", "unwritten", "allocation", "argument"] = "computed"
    event: Event | None = None
    place: Address | None = None
    """Where in memory it first was."""
    target: str | None = None
    """For a pointer that was never written, the layout that it was read as pointing to."""
    read_in: int = -1
    """The last call that read it, or what it was computed from, out of the state that the call found."""
    numbers: frozenset[Name] = frozenset()
    """The client's numbers that it was computed from."""


_PLAIN = Origin()
ANSWER: Name = (-1, 0)
"""Among the client's numbers: one from its callbacks or its arrays, until a remainder or a mask bounds it."""


class Trace(Session):
    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self._public = {op.function.name: op for op in library.interface.operations}
        bodies, unit = library.program.functions, library.interface.unit
        self._written_out = {key for key, body in bodies.items() if unit.has(key) and not body.is_stand_in}
        """The functions of the project, as against models of the C library."""
        self._registers: dict[Frame, dict[str, Origin]] = {}
        self._cells: dict[Address, Origin] = {}
        self._old: set[Block] = set()
        self._arrays: set[Block] = set()
        self._separate: set[Value] = set()
        self.takers: dict[Block, set[int]] = defaultdict(set)
        """For a structure that was passed beside another, the calls that stored its address on the heap."""
        self.containers: dict[Block, set[Value]] = defaultdict(set)
        """For a block that the library passed to its own API as an item, the other arguments."""
        self.has_ends = False
        """A call has left two of the client's pointers in one structure, as with a head and a tail."""
        self.reached: list[set[Block]] = []
        """What each call could reach as it began."""
        self._time = 0
        self.spans: list[Span] = []
        """The lines that the last call passed."""
        self.born: dict[Block, Event] = {}
        self.died: dict[Block, Event] = {}
        self.unlinked: dict[Block, Event] = {}
        """Where a pointer to each block was last overwritten, was freed or went out of scope."""
        self.filled: dict[Block, Event] = {}
        """Where each block was last written."""
        self.writers: dict[tuple[int, str], None] = {}
        """Each call, with the public functions that stored or freed anything in it, in order."""
        self.spoilers: set[tuple[int, str]] = set()
        """Those of them that did so to the state that the call found."""
        self.changers: set[tuple[int, str]] = set()
        """Each call, with the functions whose own code wrote to the state that it found."""
        self.garbage: Origin | None = None
        """The first uninitialised number that was read from memory."""
        self.refusal: Event | None = None
        """The allocation that failed."""
        self.told_refusal = False
        """The function that made it then called one of the client's callbacks, for no result."""
        self.measures: set[Name] = set()
        """The client's numbers that served as an index, a size or a count, and not just as keys."""
        self.signs: set[Name] = set()
        """Those that were compared with 0."""
        self.unset: set[Address] = set()
        """What was read, and never written, of the client's zeroed structs."""
        self.unset_tests: dict[Address, Span] = {}
        """Where it branched on an uninitialised number in memory that is still unwritten."""
        self._drawn: set[Address | None] = set()
        self.wants_cell = False
        """The last instruction goes through a pointer to a linked cell."""
        self.tests_state = False
        """The last call branched on the state that it found."""
        self.zeros: set[Address] = set()
        """The parts of that state that it tested for 0 or NULL, and found so."""
        self.nulls: set[Event | None] = set()
        """The origins of what its own code compared with NULL."""
        self.last: Event | None = None
        self.loaded: Value = None
        """The address that the last instruction reads, if it is a load."""
        self.culprit = _PLAIN
        """The origin of the pointer that the last instruction went through."""

    def perform(self, call: Call) -> Failure | None:
        if failure := super().perform(call):
            return failure
        slots = (
            self.made[call.number, at]
            for at, p in enumerate(call.operation.parameters)
            if p.kind is Kind.SLOT
        )
        reached = [self.holdings.reach([slot[0]]).keys() for slot in slots if slot]
        self.has_ends |= any(not one.isdisjoint(other) for one, other in combinations(reached, 2))
        return None

    def execute(self) -> tuple[int, Exception | None]:
        frames, call = self.machine.frames, self.calls[-1]
        self._old = set(self.holdings.reach(b for _, v in self.passed for r in v.family for b in r.homes))
        self.reached.append(self._old)
        self.tests_state, self.nulls = False, set()
        self.spans, self.zeros = [], set()
        roots = {v.pointer for _, v in self.passed if v.record and not v.owner}
        self._separate = roots if len(roots) > 1 else set()
        keys = call.operation.function.params[-len(call.arguments) :]
        self._registers = {frames[-1]: {}}
        for at, (key, argument) in enumerate(zip(keys, call.arguments, strict=False)):
            if isinstance(argument, Number):
                self._registers[frames[-1]][key] = Origin(numbers=frozenset({(call.number, at)}))
            elif isinstance(argument, Fresh) and call.operation.parameters[at].kind is Kind.NUMBERS:
                self._arrays.add(self.made[call.number, at][0])
            elif isinstance(argument, Null) or self.made[call.number, at] == 0:
                self._registers[frames[-1]][key] = Origin("argument", self._event(frames[-1]))
        for count in range(CALL_STEPS):
            if not frames or (cause := self._step(frames[-1])):
                return 8 * count, cause if frames else None
        return 8 * CALL_STEPS, None

    def _event(self, frame: Frame) -> Event:
        own = next(f for f in reversed(self.machine.frames) if f.function.name in self._written_out)
        self._time += 1
        return Event(self._time, len(self.calls) - 1, own.span, self._callers()[-1], own.function.name)

    def is_written(self, place: Address) -> bool:
        return place in self._cells

    def _callers(self) -> list[str]:
        """The public functions that are active."""
        return [frame.function.name for frame in self.machine.frames if frame.function.name in self._public]

    def _evaluate(self, frame: Frame, expression: ir.Expr) -> Value:
        return self.library.interpreter.compiler.expression(expression)(frame.registers)

    def _origin(self, frame: Frame, expressions: Iterable[ir.Expr]) -> Origin:
        """That of the first pointer, with what the other operands depend on."""
        known, first, read_in, numbers = self._registers[frame], None, -1, frozenset[Name]()
        only, is_bounded = _PLAIN, False
        for part in facts.parts(reversed(list(expressions))):
            if isinstance(part, ir.Offset):
                self.measures |= self._origin(frame, [part.index]).numbers
            elif isinstance(part, ir.Binary):
                is_bounded |= part.op in ("%", "&", ">>")
            elif isinstance(part, ir.Reg) and (origin := known.get(part.var)):
                read_in, numbers = max(read_in, origin.read_in), numbers | origin.numbers
                if first is None and frame.function.variables[part.var].value.scalar.pointer:
                    first = origin
                only = origin
        return (first or only)._replace(
            read_in=read_in, numbers=numbers - {ANSWER} if is_bounded else numbers
        )

    def _step(self, frame: Frame) -> Exception | None:
        instruction, known = frame.function.code[frame.pc], self._registers[frame]
        operands, event = facts.operands(instruction), self._event(frame)
        self.last, self.wants_cell = event, False
        if self.spans[-1:] != [event.span]:
            self.spans.append(event.span)
        origin = self.culprit = self._origin(frame, operands)
        values: list[Value] = []
        given: Value = None
        if isinstance(instruction, _ACCESSES):
            values = [self._evaluate(frame, operand) for operand in operands]
            self._before(frame, instruction, values, event)
        elif isinstance(instruction, ir.Branch) and is_demand(frame.function, instruction):
            self.measures |= origin.numbers - {ANSWER}
        elif isinstance(instruction, ir.Branch):
            self._note_test(frame, instruction.condition)
        elif isinstance(instruction, ir.Call):
            self.culprit = self._origin(frame, operands[:1])
        elif isinstance(instruction, ir.Return):
            given = self._evaluate(frame, operands[0]) if operands else None
            held = map(frame.registers.get, frame.function.scope[frame.pc])
            self.unlinked.update((value[0], event) for value in held if type(value) is tuple)
        self.loaded = values[0] if isinstance(instruction, ir.Load) else None
        drawn = len(self.machine.drawn)
        _, cause = burst(self.machine, 1)
        frames = self.machine.frames
        if cause:
            return cause
        match instruction:
            case ir.Load(dst):
                known[dst] = self._load(values[0], frame.function.variables[dst].value.target)
                if len(self.machine.drawn) > drawn:
                    self.garbage = self.garbage or known[dst]
                    self._drawn.add(known[dst].place)
            case ir.Store(_, value):
                self.changers.update([(event.call, event.inside)] * (values[0][0] in self._old))
                self._put(values[0], self._origin(frame, [value]), event)
                if type(values[1]) is tuple and values[1] in self._separate and values[0][0].kind == "heap":
                    self.takers[values[1][0]].add(event.call)
            case ir.Copy() | ir.Fill() if values[2]:
                self._overwrite(values, isinstance(instruction, ir.Copy), event)
            case ir.Alloc(dst):
                self.measures |= origin.numbers
                known[dst] = Origin("allocation", event)
                if type(pointer := frame.registers[dst]) is tuple:
                    self.born[pointer[0]] = event
                else:
                    self.refusal = event
            case ir.Call(dst, _, args) if frames[-1] is frame:
                is_near = self.refusal and (self.refusal.call, self.refusal.inside) == (
                    event.call,
                    event.inside,
                )
                self.told_refusal |= bool(is_near and not dst)
                is_number = dst and not frame.function.variables[dst].value.scalar.pointer
                known[dst or ""] = (
                    Origin(numbers=frozenset({ANSWER})) if is_number else Origin("allocation", event)
                )
            case ir.Call(_, _, args):
                pairs = zip(frames[-1].function.params, args, strict=True)
                self._registers[frames[-1]] = {key: self._origin(frame, [arg]) for key, arg in pairs}
                self._note_items(frames[-1])
            case ir.Return() if frames:
                call = frames[-1].function.code[frames[-1].pc - 1]
                self._registers[frames[-1]][facts.written(call) or ""] = origin
                if type(given) is tuple:  # It is now the caller's to keep.
                    self.unlinked[given[0]] = self._event(frames[-1])
            case _ if dst := facts.written(instruction):
                known[dst] = origin if isinstance(instruction, ir.Assign) else Origin(read_in=origin.read_in)
        return None

    def _note_items(self, callee: Frame) -> None:
        if op := self._public.get(callee.function.name):
            values = [callee.registers.get(key) for key in op.function.params[-len(op.parameters) :]]
            for parameter, value in zip(op.parameters, values, strict=False):
                if parameter.kind is Kind.ITEM and type(value) is tuple:
                    self.containers[value[0]].update(values)

    def _before(self, frame: Frame, instruction: ir.Instruction, values: list[Value], event: Event) -> None:
        operands = facts.operands(instruction)
        bad = [
            e for e, value in zip(operands, values, strict=True) if type(value) is int or not value[0].alive
        ]
        if isinstance(instruction, ir.Copy | ir.Fill):
            self.measures |= self._origin(frame, operands[2:]).numbers & {ANSWER}
        if isinstance(instruction, ir.Load | ir.Store):
            self.culprit = self._origin(frame, operands[:1])
            targets = (frame.function.variables[key].value.target for key in facts.registers(operands[:1]))
            layouts = map(self.library.program.layouts.get, targets)
            self.wants_cell = any(layout and layout.is_linked for layout in layouts)
        elif bad:
            self.culprit = self._origin(frame, [*bad[:1], *operands])
            self.measures |= self.culprit.numbers
        if type(values[0]) is tuple and isinstance(instruction, ir.Copy | ir.Fill):
            block, start = values[0]
            old = (value for at, (_, value) in block.cells.items() if start <= at < start + values[2])
            self.unlinked.update((value[0], event) for value in old if type(value) is tuple)
        if type(values[0]) is tuple and isinstance(instruction, ir.Store | ir.Free):
            block, offset = values[0]
            is_free = isinstance(instruction, ir.Free)
            self.writers[event.call, event.function] = None
            if block in self._old:  # A function that only has another free something is a suspect too.
                active = [(event.call, name) for name in self._callers()[: None if is_free else 0]]
                self.writers.update(dict.fromkeys(active[:-1]))
                self.spoilers.update(active[:-1] or [(event.call, event.function)])
            cells = block.cells.values() if is_free else filter(None, [block.cells.get(offset)])
            self.unlinked.update((value[0], event) for _, value in cells if type(value) is tuple)
            if is_free:
                self.died.setdefault(block, event)
            else:
                self.filled[block] = event

    def _note_test(self, frame: Frame, test: ir.Compare) -> None:
        sides = [self._origin(frame, [side]) for side in (test.left, test.right)]
        self.tests_state |= any(side.read_in == len(self.calls) - 1 for side in sides)
        places = (
            s.place for s in sides if s.place and s.place in self._drawn and not self.is_written(s.place)
        )
        self.unset_tests.update((place, frame.span) for place in places)
        if ir.Const(0) in (test.left, test.right):
            self.nulls.update(side.event for side in sides if len(self.machine.frames) == 1)
            self.signs.update(*(side.numbers for side in sides))
        for side, mine, other in zip(sides, (test.left, test.right), (test.right, test.left), strict=True):
            is_zero_test = other == ir.Const(0) or (other == ir.Const(1) and "<" in test.op)
            if is_zero_test and side.place and side.read_in == len(self.calls) - 1:
                self.zeros.update([side.place] * (self._evaluate(frame, mine) == 0))
        for side, size in (sides, sides[::-1]):
            if "<" in test.op and ANSWER in side.numbers - size.numbers and size.read_in >= 0:
                self.measures.add(ANSWER)
        if not all(side.numbers - {ANSWER} for side in sides):
            self.measures.update(*(side.numbers - {ANSWER} for side in sides))

    def _load(self, pointer: Value, target: str | None) -> Origin:
        place = block, _ = pointer[0], int(pointer[1])
        origin = self._cells.get(place)
        if origin is None and block in self.originals:
            return self._load((self.originals[block], pointer[1]), target)
        if origin is None:
            numbers = frozenset([ANSWER] * (block in self._arrays))
            origin = Origin("unwritten", self.born.get(block), place, target, numbers=numbers)
            if block in self.zeroed:
                self.unset.add(place)
        return origin._replace(read_in=len(self.calls) - 1) if block in self._old else origin

    def _put(self, pointer: Value, origin: Origin, event: Event) -> None:
        place = pointer[0], int(pointer[1])
        first = origin.event if origin.source == "unwritten" else origin.event or event
        self._cells[place] = origin._replace(event=first, place=origin.place or place)

    def _overwrite(self, values: list[Value], is_copy: bool, event: Event) -> None:
        (block, start), size = values[0], values[2]
        moved = {}
        if is_copy:
            source, first = values[1]
            places = [(source, at) for at in range(first, first + min(size, _MAX_TRACKED), 4)]
            moved = {at - first: self._load((source, at), None) for _, at in places}
        for offset in range(0, min(size, _MAX_TRACKED), 4):
            self._put((block, start + offset), moved.get(offset, _PLAIN), event)


_ACCESSES = ir.Load | ir.Store | ir.Free | ir.BlockSize | ir.Copy | ir.Fill | ir.Measure | ir.Scan
_MAX_TRACKED = 512
"""How many bytes of one copy are followed."""
