"""One run of a client: calls on one machine, with the client's memory between them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from invgen import ir
from invgen.c.types import Integer, Pointer, Record
from invgen.client.caller import CALL_COST, Caller, Library
from invgen.client.holdings import Effect, Misuse, Passed, Variable, dangles
from invgen.client.interface import Operation
from invgen.client.parameters import Kind
from invgen.client.protocol import GLOBALS, Situation, Written
from invgen.client.sequence import RESULT, Call, Fresh, Held, Inner, Null, Text
from invgen.errors import Span
from invgen.results import BugKind, Flaw
from invgen.run import memory
from invgen.run.interpreter import burst
from invgen.run.machine import Frame
from invgen.run.memory import Block, Value

CALL_STEPS = 20_000


class Failure(NamedTuple):
    kind: BugKind
    span: Span
    message: str
    block: Block | None
    situation: Situation
    lost: tuple[Block, ...] = ()
    flaw: Flaw | None = None
    is_declared: bool = False
    """It breaks a declaration, such as `nonnull`."""

    @property
    def is_null(self) -> bool:
        return self.flaw == "null" or self.is_declared

    @property
    def is_uninitialised(self) -> bool:
        return self.flaw == "uninitialised"


class Session(Caller):
    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self.calls: list[Call] = []
        self.changes: list[bool] = []
        """Whether each call changed or allocated anything."""
        self.passed: Passed = []
        self.situation = self.holdings.situation([])
        self.effect = Effect([])
        """All three are those of the last call."""
        self._last_serial = -1
        """That of the newest block before it."""

    def given(self, call: Call) -> Passed | None:
        """The variables that the call names, if it may be made now."""
        passed, op = [], call.operation
        for at, argument in enumerate(call.arguments):
            if isinstance(argument, Held):
                if (variable := self.holdings.variables.get(argument.name)) is None:
                    return None
                passed.append((at, variable))
            elif isinstance(argument, Inner):
                handle, record = dict(passed).get(argument.position), op.parameters[at].record
                cell = handle and self.holdings.inner(handle, argument, record, self._slot(None))
                if cell is None:
                    return None
                passed.append((at, cell))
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
        given = zip(values, call.arguments, strict=True)
        machine.kept += [
            value for value, argument in given if type(value) is tuple and not isinstance(argument, Held)
        ]
        if isinstance(op.result, Record):
            fresh[RESULT] = Variable(op.result, [self._struct(call, op.result, None)], True)
            values.insert(0, fresh[RESULT].pointer)
            machine.kept.append(values[0])
        situation, effect = holdings.situation(passed), Effect(passed)
        pairs = list(holdings.unrelated(passed))
        allocations, failures, blocks = len(machine.allocations), len(machine.failures), len(self.memory.heap)
        self.situation, self.effect, is_nested = situation, effect, holdings.is_nested(passed)
        self._last_serial = next((block.serial for block in reversed(self.memory.heap)), -1)
        self.choices.failing = None if call.failing is None else allocations + call.failing
        cause = self._run(op, values, len(effect.before))
        self._check_reads(call, fresh)
        self._check_paths(call)
        if (
            machine.unmodelled
            or self.memory.guessed
            or (machine.frames and not isinstance(cause, memory.Fault))
        ):
            raise Misuse
        if isinstance(cause, memory.Fault):
            return self._fault(call, cause, situation)
        effect.finish(len(machine.failures) > failures)
        self._check_cursors(call, effect)
        self.changes.append(bool(effect.changed) or len(machine.allocations) > allocations)
        has_effect = self.changes[-1] or len(self.memory.heap) != blocks
        self.made[call.number, RESULT] = machine.result
        if effect.changed:
            self._note_updates(op, effect)
            self._note_omissions(call)
            holdings.settle(op, passed, effect, pairs)
            holdings.watch(passed, effect)
        if record := self.interface.handle_in(op.result, machine.result):
            fresh[RESULT] = Variable(record, [self._slot(machine.result)], False)
        # The variable is kept and not its value, since a later call may reset it.
        machine.kept.append((fresh[RESULT].homes[0], 0) if record else machine.result)
        for at, variable in fresh.items():
            self._receive(call, at, variable, effect)
        self._note_yield(call, passed, fresh, effect)
        if has_effect:
            self._note_gifts(call, effect)
            if leak := self._leak(effect, fresh):
                return leak
        if not effect.is_refused and not any(isinstance(argument, Null) for argument in call.arguments):
            self.protocol.passed[op].add(situation)
            if op in self.protocol.parsers and Text(b"") in call.arguments:
                self.protocol.parsers[op] = True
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

    # Results

    def _check_reads(self, call: Call, fresh: dict[int, Variable]) -> None:
        read = [at for at, variable in fresh.items() if self.memory.unwritten.get(variable.homes[0])]
        self.protocol.reads.update((call.operation, at) for at in read)
        if any(fresh[at].is_struct for at in read):
            raise Misuse

    def _check_cursors(self, call: Call, effect: Effect) -> None:
        """A string that is changed beside a cursor, as by a tokeniser, may have to be put back through that cursor."""
        op = call.operation
        places = ((op, at) for at, parameter in enumerate(op.parameters) if parameter.kind is Kind.PLACE)
        strings = (variable for _, variable in self.passed if variable.record in self.interface.headed)
        if any(map(effect.touches, strings)) and not self.protocol.reads.isdisjoint(places):
            raise Misuse

    def _check_paths(self, call: Call) -> None:
        """From now on the client writes the file that a string names."""
        if names := self.machine.files.expected:
            texts = ((at, a.value) for at, a in enumerate(call.arguments) if isinstance(a, Text))
            ports = {(call.operation, at) for at, text in texts if text.decode("latin-1") in names}
            if not ports <= self.protocol.paths:
                self.protocol.paths |= ports
                raise Misuse

    def _fault(self, call: Call, fault: memory.Fault, situation: Situation) -> Failure:
        """A fault on the client's own memory, or a failed assertion, may only show what the library expects."""
        op, block = call.operation, fault.block
        frame = self.machine.frames[-1]
        is_read = isinstance(frame.function.code[frame.pc], ir.Load | ir.Measure | ir.Scan)
        is_overread = (
            is_read and fault.flaw == "outside" and block in self._texts and op in self.protocol.parsers
        )
        for at, argument in enumerate(call.arguments):
            if isinstance(argument, Text) and self.made[call.number, at][0] is block and not is_overread:
                self.protocol.roomy.add((op, at))
            if isinstance(argument, Null) and not op.parameters[at].is_tested:
                self.protocol.refuses_null.add((op, at))
        is_own = block is not None and (
            block in self.holdings.lent or block in self.declared or block.name == "$slot"
        )
        if (
            (is_own and not is_overread)
            or fault.kind == "assert"
            or any(item.layout and item.layout.pointers for item in self.items.values())
        ):
            raise Misuse
        is_declared = fault.kind == "deref" and isinstance(frame.function.code[frame.pc], ir.Fail)
        return Failure(fault.kind, frame.span, fault.message, block, situation, (), fault.flaw, is_declared)

    def _note_updates(self, op: Operation, effect: Effect) -> None:
        for block, offset, old, new in effect.updates():
            self.protocol.resizes |= type(old) is tuple and self.resized.get(old[0]) == new
            if block in self.types:
                if new != 0:
                    self.protocol.setters[self.types[block], offset].add(op)
                scalar = block.cells[offset][0]
                is_start = any(s.get(offset) == new for _, v in self.passed for s in v.first_state)
                if old == 0 and not scalar.pointer and new == scalar.wrap(-1) and not is_start:
                    raise Misuse  # More was taken out than had been put in.

    def _note_omissions(self, call: Call) -> None:
        op = call.operation
        omitted = (at for at, argument in enumerate(call.arguments) if isinstance(argument, Null))
        self.protocol.optional.update((op, at) for at in omitted if op.parameters[at].kind is Kind.PLACE)

    def _receive(self, call: Call, at: int, variable: Variable, effect: Effect) -> None:
        record, port, protocol = variable.record, (call.operation, at), self.protocol
        if record is None or (
            effect.is_refused and at != RESULT and isinstance(call.operation.result, Integer)
        ):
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
        """What has changed hands, either way."""
        self.protocol.takes_text |= any(not text.alive for text in self._texts)
        places = (self.made[call.number, at] for at, a in enumerate(call.arguments) if isinstance(a, Fresh))
        for value in (self.machine.result, *(v for block, _ in places for _, v in block.cells.values())):
            is_new = type(value) is tuple and value[0] in self.memory.heap and value[0].born
            if is_new and not any(value[0] in root.footprint for root in effect.roots):
                self.protocol.hands_out.add(call.operation)

    def _note_yield(self, call: Call, passed: Passed, fresh: dict[int, Variable], effect: Effect) -> None:
        """A view that has moved or is new, and has handed out nothing, is at its end."""
        op = call.operation
        is_null = isinstance(op.result, Pointer) and self.machine.result == 0
        for view in fresh.values():
            view.has_ended = is_null
        for _, view in passed:
            if (
                view.bases
                and view.usable
                and effect.touches(view)
                and not any(map(effect.touches, view.bases))
            ):
                had_ended, view.advanced = view.has_ended, any(self._outputs(call))
                view.has_ended = not view.advanced and (is_null or op in self.protocol.advancing[view.record])
                if had_ended and view.has_ended:
                    raise Misuse  # It has been moved beyond its end.
                self.protocol.advancing[view.record].update([call.operation] * view.advanced)

    def _outputs(self, call: Call) -> Iterator[bool]:
        places = [
            self.made[call.number, at][0] for at, a in enumerate(call.arguments) if isinstance(a, Fresh)
        ]
        yield from (bool(block.cells) for block in places)
        yield not places and self.machine.result != 0

    def _leak(self, effect: Effect, fresh: dict[int, Variable]) -> Failure | None:
        op = self.calls[-1].operation
        if lost := self._lost(effect, fresh):
            more = f", and {len(lost) - 1} more with it" if len(lost) > 1 else ""
            span, message = lost[0].born or op.function.span, f"{lost[0]} becomes unreachable{more}"
            return Failure("leak", span, message, lost[0], self.situation, tuple(lost))
        for at, variable in self.passed if self.machine.minds_leaks else ():
            if not variable.usable and self._is_abandoned(op, at, variable):
                block = variable.blocks[0]
                message = f"{block} is left unusable, and no function frees it"
                return Failure("leak", op.function.span, message, block, self.situation, (block,))
            if not variable.usable and variable.record and self._is_spent(variable):
                left = (block for block in variable.footprint if block.born and block.kind == "heap")
                self.protocol.leftovers[op].update((variable.record, self.types.get(b), str(b)) for b in left)
        return None

    def _is_spent(self, handle: Variable) -> bool:
        """The call has left a pointer to a freed block in it, and has reset none."""
        is_ended = any(b.alive and dangles(b) and not self.effect.relinks(b) for b in handle.blocks)
        return is_ended and not handle.owner and not handle.bases and not self.effect.is_refused

    def _is_abandoned(self, op: Operation, at: int, variable: Variable) -> bool:
        """A finaliser has left a struct that only the library knows how to free."""
        record, protocol = variable.record, self.protocol
        if not record or self.interface.is_open(record) or protocol.destructors[record]:
            return False
        users = (o for o in self.interface.operations if any(p.record is record for p in o.parameters))
        return (
            protocol.may_finalise((op, at), record)
            and self._is_spent(variable)
            and all(block.born for block in variable.blocks)
            and all(protocol.passed[other] for other in users)
        )

    def _lost(self, effect: Effect, fresh: dict[int, Variable]) -> list[Block]:
        """The whole heap is searched only if the footprints do not account for every block."""
        footprints = [root.footprint for root in (*effect.roots, *fresh.values())]
        newest = takewhile(lambda block: block.serial > self._last_serial, reversed(self.memory.heap))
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
