"""Runs a program with every memory access checked. It reports only bugs that the C program has."""

from __future__ import annotations

import bisect
from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

from msgspec import Struct

from invgen import ir
from invgen.causes import Cause
from invgen.errors import Deadline, Span
from invgen.heap.snapshot import Snapshot
from invgen.ir import devices
from invgen.ir.points import ENTRY, EXIT, Site, site
from invgen.layout import Scalar
from invgen.results import Bug, Replay
from invgen.run import arguments, choices, memory, snapshots
from invgen.run.addresses import Exhausted, Oversized
from invgen.run.closures import Compiler, Halted
from invgen.run.machine import Chooser, Frame, Hook, Location, Machine, Observer, Replayer, refuse_call
from invgen.run.memory import Block, Value
from invgen.run.variants import PACKED, Variants
from invgen.settings import Settings

STEPS = 5_000_000
TRACE_LINES = 300
_BURST = 8192
"""Steps between two looks at the clock."""
_SHOWN_CALLS = 12
_PARSING = ("integer_value", "real_value", "scan_text")
_GREEDY_FORMAT = b"%s" * 8
_NEVER = Deadline()


class Finished(Struct, frozen=True):
    """The entry function returned, or the program halted."""

    halted: bool = False


class Stuck(Struct, frozen=True):
    reason: str
    span: Span
    cause: Cause
    bug: Bug | None = None
    """The failure, if the run came to one that a real run may not."""


class Cut(Struct, frozen=True):
    """The run reached its limit of steps, calls or memory."""

    by_allocation: bool = False


Outcome = Finished | Bug | Stuck | Cut
Settled = Callable[[], Snapshot]


class Run(Struct, frozen=True):
    outcome: Outcome
    replay: Replay
    steps: int
    """With one for each cell that a bulk operation touched."""
    result: Value
    """What the entry function returned."""
    allocations: list[Location]
    settled: Settled | None = None
    depth: int = 0
    blocks: int = 0
    """How many calls were open at its end, and how many heap blocks were live."""
    too_deep: str | None = None
    """The function whose call the stack had no room for."""
    bad_flag: Span | None = None
    """Where it read a `_Bool` that was not set to 0 or 1."""

    @property
    def start(self) -> Snapshot | None:
        """The start that was given, with the numbers that its junk integers took."""
        return self.settled() if self.settled else None


class _Ending(NamedTuple):
    machine: Machine
    settled: Settled | None
    steps: int
    cause: Exception | None
    """None if the entry function returned, or the steps ran out."""

    @property
    def lost(self) -> list[Block]:
        if isinstance(self.cause, memory.Stuck):
            return []  # the construct that is not modelled may have been about to keep a pointer
        # After `free(p)`, a bad `p->next` explains more than the loss of the cells behind it.
        return self.machine.lost(through_freed=isinstance(self.cause, memory.Fault))

    @property
    def failure(self) -> Span | bool:
        """Whether a block is lost, or else the line of the fault."""
        return bool(self.lost) or (isinstance(self.cause, memory.Fault) and self.machine.innermost.span)


class Interpreter:
    def __init__(
        self,
        program: ir.Program,
        settings: Settings,
        hook: Hook = refuse_call,
        compiler: type[Compiler] = Compiler,
    ) -> None:
        self.program = program
        self.compiler = compiler(program, settings, hook)
        self._functions = {
            key: (Block("function", 0, key), 0) for key in (*program.functions, *program.externs)
        }
        self._initial = {key: self._contents(item) for key, item in program.globals.items()}
        self._literals: dict[str, Value] = {}

    def _contents(
        self, item: ir.Global
    ) -> tuple[dict[int, tuple[Scalar, Value]], list[tuple[int, Scalar, Any]]]:
        """Its first numbers, which every run shares, and how to work out the rest."""
        values = {at: (scalar, value) for at, scalar, value in item.initial or ()}.items()
        return (
            {at: (scalar, v.value) for at, (scalar, v) in values if isinstance(v, ir.Const)},
            [(at, s, self.compiler.expression(v)) for at, (s, v) in values if not isinstance(v, ir.Const)],
        )

    @cached_property
    def _entry(self) -> Site:
        return site(self.program, ((self.program.entry, ENTRY),))

    def run(
        self,
        chooser: Chooser,
        *,
        start: Snapshot | None = None,
        observe: Observer | None = None,
        steps: int = STEPS,
        deadline: Deadline = _NEVER,
        explain: bool = True,
    ) -> Run:
        """Without `explain` a bug has no trace, and a leak lies where its block was allocated.

        Raises `OutOfTime` when the deadline passes.
        """
        ending = self._execute(chooser, start, steps, deadline, observe, watch_leaks=True)
        machine, cause = ending.machine, ending.cause
        outcome: Outcome
        if (lost := ending.lost) or isinstance(cause, memory.Fault):
            doubt = machine.doubt or self._variation(ending, start, deadline, explain)
            outcome = self._bug(ending, lost, start, deadline, explain and not doubt)
            if doubt:
                why, missing = doubt
                outcome = Stuck(f"a run fails ({outcome.message}), but {why}", outcome.span, missing, outcome)
        elif isinstance(cause, memory.Stuck):
            outcome = Stuck(cause.reason, machine.innermost.span, cause.cause)
        elif isinstance(cause, Halted) or not machine.frames:
            outcome = Finished(halted=bool(machine.frames))
            if start and not machine.frames and observe:
                observe(machine, ((self.program.entry, EXIT),))
        else:
            outcome = Cut(isinstance(cause, Oversized))
        work = ending.steps + machine.memory.bulk
        return Run(
            outcome,
            machine.replay,
            work,
            machine.result,
            machine.allocations,
            ending.settled,
            len(machine.frames),
            len(machine.memory.heap),
            machine.too_deep,
            machine.bad_flag,
        )

    def replay(self, replay: Replay, start: Snapshot | None = None, deadline: Deadline = _NEVER) -> Run:
        return self.run(Replayer(replay), start=start, deadline=deadline)

    def watch(self, replay: Replay, start: Snapshot | None, first: int, last: int) -> Iterator[Machine]:
        """The one machine of a run, after each number of steps from `first` to `last`."""
        machine = self._execute(Replayer(replay), start, first, _NEVER).machine
        yield machine
        for _ in range(first, last):
            burst(machine, 1)
            yield machine

    @cached_property
    def _words(self) -> list[bytes]:
        return arguments.words(self.program)

    @cached_property
    def _phrases(self) -> list[bytes]:
        code = (item for function in self.program.functions.values() for item in function.code)
        operations = {item.op for item in code if isinstance(item, ir.Scan | ir.Ask)}
        numbers = () if operations.isdisjoint(_PARSING) else (*choices.uses(self.program).constants, -1)
        return [b"%d" % number for number in numbers] + [_GREEDY_FORMAT] * ("format" in operations)

    def load(self, machine: Machine) -> None:
        """Gives a machine the globals as they are when the program starts. Compiled code then acts on it."""
        self.compiler.machine, machine.minds_leaks = machine, self.compiler.settings.leaks != "ignore"
        machine.phrases = self._phrases
        machine.memory.is_device = partial(devices.may_hold, self.program)
        fresh = {
            key: snapshots.global_block(item)
            for key, item in self.program.globals.items()
            if key not in self._literals
        }
        machine.globals = self._functions | self._literals | {key: (block, 0) for key, block in fresh.items()}
        for key, block in fresh.items():
            block.align = self.program.globals[key].variable.align
            numbers, others = self._initial[key]
            block.cells.update(numbers)
            block.cells.update((at, (scalar, get({}))) for at, scalar, get in others)
            if block.text:  # a string literal never changes, so runs share it
                self._literals[key] = block, 0

    def _set_up(self, machine: Machine, start: Snapshot | None) -> Settled | None:
        self.load(machine)
        self.compiler.hits[:] = [0] * len(self.compiler.hits)
        function = self.program.functions[self.program.entry]
        restored = None
        if start is None:
            machine.arguments = {
                key: (Block("opaque"), 0) if function.variables[key].value.scalar.pointer else 1
                for key in function.params
            }
            if keys := self.program.command_line:
                machine.arguments.update(
                    zip(keys, arguments.choose(machine, self.program, self._words), strict=False)
                )
        else:
            machine.has_caller = True
            restored = snapshots.restore(machine, self._entry, start)
        machine.frames.append(Frame(function, self.compiler.code(function), dict(machine.arguments), ()))
        return restored

    def _execute(
        self,
        chooser: Chooser,
        start: Snapshot | None,
        limit: int,
        deadline: Deadline,
        observe: Observer | None = None,
        watch_leaks: bool = False,
        variants: Variants | None = None,
    ) -> _Ending:
        machine = Machine(self.program.model, chooser, observe)
        machine.variants = variants or machine.variants
        if machine.variants.flips(PACKED):
            machine.memory.addresses.pack()
        restored = self._set_up(machine, start)
        done, cause, next_look = 0, None, _BURST
        while machine.frames and done < limit and not cause:
            deadline.check()
            count, cause = burst(machine, min(_BURST, limit - done))
            done += count
            if watch_leaks and done >= next_look and not cause:  # an endless run need not reach its limit
                next_look *= 2
                if machine.lost(through_freed=True):
                    break
        return _Ending(machine, restored, done, cause)

    def _variation(
        self, ending: _Ending, start: Snapshot | None, deadline: Deadline, thorough: bool
    ) -> tuple[str, Cause] | None:
        """A doubt, if the run does not fail alike with the results that another build gives."""
        ending.machine.variants.pick(PACKED, 0, len(ending.machine.memory.addresses.blocks) > 1)
        for variants in ending.machine.variants.others(thorough):
            chooser, limit = Replayer(ending.machine.replay), 2 * ending.steps + _BURST
            if self._execute(chooser, start, limit, deadline, variants=variants).failure != ending.failure:
                what = "a result that depends on the compiler or the library"
                return f"perhaps only through {what}", Cause("unsupported", what)
        return None

    def _bug(
        self, ending: _Ending, lost: list[Block], start: Snapshot | None, deadline: Deadline, explain: bool
    ) -> Bug:
        replay, fault = ending.machine.replay, ending.cause
        wanted = {block.serial for block in lost}

        def gone(machine: Machine) -> list[Block]:
            return [b for b in machine.lost(isinstance(fault, memory.Fault)) if b.serial in wanted]

        def leaks(steps: int) -> bool:
            return bool(gone(self._execute(Replayer(replay), start, steps, deadline).machine))

        trace: tuple[Span, ...] = ()
        calls: tuple[tuple[Span, str], ...] = ()
        steps, function = 0, ""
        if explain:
            # A lost block stays lost, so the step that loses it can be found by bisection.
            steps = bisect.bisect_left(range(ending.steps), True, key=leaks) if lost else ending.steps
            machine, trace, calls, function = self._retrace(replay, start, steps, deadline)
            lost = gone(machine)
        if lost:
            more = f", and {len(lost) - 1} more with it" if len(lost) > 1 else ""
            span = trace[-1] if trace else lost[0].born or self._entry.span
            fault = memory.Fault("leak", f"{lost[0]} becomes unreachable{more}", lost[0])
        else:
            span = ending.machine.innermost.span
        assert isinstance(fault, memory.Fault)
        return Bug(
            fault.kind,
            span,
            fault.message,
            replay,
            history(fault.block) + calls,
            trace,
            steps=steps,
            stdin=ending.machine.files.stdin.original(),
            reads_stdin=ending.machine.read_stdin,
            environment=tuple(ending.machine.environment.items()),
            files=ending.machine.files.needs(),
            arguments=tuple(text.decode() for text in ending.machine.command),
            function=function,
            besides_stdin=ending.machine.besides_stdin,
            flaw=fault.flaw,
            layout=layout.name
            if (layout := fault.block and fault.block.layout) and not layout.is_bytes
            else "",
        )

    def _retrace(
        self, replay: Replay, start: Snapshot | None, steps: int, deadline: Deadline
    ) -> tuple[Machine, tuple[Span, ...], tuple[tuple[Span, str], ...], str]:
        """The state after `steps`, the last lines passed, and the calls and the function of the last step."""
        ending = self._execute(Replayer(replay), start, max(0, steps - 10 * TRACE_LINES), deadline)
        machine = ending.machine
        trace: deque[Span] = deque(maxlen=TRACE_LINES)
        calls, function = [], ""
        for step in range(ending.steps, steps):
            span = machine.innermost.span
            if not trace or trace[-1] != span:
                trace.append(span)
            if step == steps - 1:
                frames = machine.frames[-_SHOWN_CALLS - 1 :]
                pairs = zip(frames, frames[1:], strict=False)
                calls = [
                    (caller.span, f"in the call of `{callee.function.name}`")
                    for caller, callee in pairs
                    if callee.function.has_source
                ]
                function = machine.innermost.function.name
            burst(machine, 1)
        return machine, tuple(trace), tuple(reversed(calls)), function


def burst(machine: Machine, limit: int) -> tuple[int, Exception | None]:
    """Executes up to `limit` instructions. Gives how many were started, and what ended the run."""
    frames = machine.frames
    frame = frames[-1]
    code, registers, pc = frame.code, frame.registers, frame.pc
    count = 0
    try:
        for count in range(1, limit + 1):
            pc = code[pc](registers)
            if pc < 0:
                if not frames:
                    return count, None
                frame = frames[-1]
                code, registers, pc = frame.code, frame.registers, frame.pc
    except (memory.Fault, memory.Stuck, Exhausted, Halted) as cause:
        return count, cause.with_traceback(None)
    finally:
        frame.pc = pc
    return count, None


def history(block: Block | None) -> tuple[tuple[Span, str], ...]:
    if block is None:
        return ()
    is_freed = block.kind == "heap" and not block.stack
    words = ("allocated here", "freed here") if is_freed else ("declared here", "its scope ends here")
    words = ("opened here", "closed here") if block.is_stream else words
    return tuple((span, text) for span, text in zip((block.born, block.died), words, strict=True) if span)
