"""The state of one run, and what it asks of its surroundings."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Protocol

from invgen import ir
from invgen.causes import Cause
from invgen.errors import Span
from invgen.ir.points import Point
from invgen.layout import BYTE, INT, DataModel, Scalar
from invgen.results import Replay
from invgen.run.files import Files
from invgen.run.memory import Block, Memory, Stuck, Value
from invgen.run.options import Options
from invgen.run.repeats import Repeats
from invgen.run.rounding import Rounding
from invgen.run.sorting import Sorting
from invgen.run.variants import Variants

Registers = dict[str, Value]
"""A local in memory has its address here."""
Step = Callable[[Registers], int]
"""Executes one instruction, and gives the place of the next, or `SWITCH`."""
SWITCH = -1
"""The top frame changed."""
Location = tuple[str, int]
"""A function and a place in it."""


class Chooser(Protocol):
    def input(self, at: Location, low: int, high: int) -> int: ...

    def garbage(self, scalar: Scalar) -> int: ...

    def fails(self, index: int) -> bool:
        """Whether the allocation with this number returns NULL."""


class Replayer:
    """Makes the recorded choices, and after them those nearest to zero."""

    def __init__(self, replay: Replay) -> None:
        self._inputs, self._garbage = iter(replay.inputs), iter(replay.garbage)
        self._failures = frozenset(replay.failed_allocations)

    def input(self, at: Location, low: int, high: int) -> int:
        return max(low, min(high, next(self._inputs, 0)))

    def garbage(self, scalar: Scalar) -> int:
        return scalar.wrap(next(self._garbage, 0))

    def fails(self, index: int) -> bool:
        return index in self._failures


class Frame:
    __slots__ = ("function", "code", "registers", "pc", "callers")

    def __init__(
        self, function: ir.Function, code: Sequence[Step], registers: Registers, callers: Point | None
    ) -> None:
        self.function, self.code, self.registers = function, code, registers
        self.callers = callers
        """None inside a recursive call, where points are not observed."""
        self.pc = 0
        """In a caller, the place of its call. In the top frame it is only current between bursts."""

    @property
    def span(self) -> Span:
        return self.function.spans[self.pc]


class _Garbage:
    """Draws what uninitialised memory and files hold."""

    def __init__(self, chooser: Chooser) -> None:
        self.chooser = chooser
        self.drawn: list[int] = []
        self.typed: set[int] = set()
        """The places in `drawn` of those that made up the standard input and the files."""

    def draw(self, scalar: Scalar) -> int:
        self.drawn.append(self.chooser.garbage(scalar))
        return self.drawn[-1]

    def text(self, scalar: Scalar) -> int:
        self.typed.add(len(self.drawn))
        return self.draw(scalar)

    def phrase(self, likely: Sequence[bytes]) -> bytes:
        """A quarter of the time it is a likely one, and as often any number."""
        if not likely or not (choice := self.text(BYTE)) % 2:
            return b""
        drawn = self.text(INT)
        return likely[(drawn + choice // 4) % len(likely)] if choice % 4 == 1 else b"%d" % drawn


class Machine:
    """Its parts do not point back to it, so that it is freed with no work for the cycle collector."""

    def __init__(self, model: DataModel, chooser: Chooser, observe: Observer | None) -> None:
        self.chooser, self.observe, self._garbage = chooser, observe, _Garbage(chooser)
        self.garbage, self.drawn = self._garbage.draw, self._garbage.drawn
        self.memory = Memory(model, self.garbage)
        self.read_stdin = self.output_failed = False
        self.phrases: Sequence[bytes] = ()
        """Texts that mean something to the program, if it reads numbers or formats from text."""
        self.environment: dict[str, str | None] = {}
        self.lender: str | bytes | int = 0
        """The variable or the error number that `text` belongs to."""
        self.borrowed: dict[str | bytes | int, Block] = {}
        self.lent: Value = 0
        """What the next `Borrow` gives, if that is no new string."""
        self.seeds = {1: 0}
        """Those of `rand`, each with how many inputs the run had drawn when it was set."""
        self.process, self.mask = 0, -1
        """What `getpid` has given, and `umask` was given."""
        self.now = (1 << 30) * 10**9 + 5 * 10**8
        """In nanoseconds."""
        self.locks: dict[Value, int] = {}
        """How often each is held for reading, or -1 if it is held alone."""
        self.dispositions: dict[int, int] = {}
        self.sorting = Sorting()
        self.fields: deque[tuple[int, bytes]] = deque()
        """What the last `scanf` read, and the program has not yet stored."""
        self.command: list[bytes] = []
        """The arguments of the program."""
        self.text = b""
        """What was last read or formatted."""
        self.unmodelled: str | None = None
        """The first function with no body and no model that was called."""
        self.too_deep: str | None = None
        self.repeats = Repeats()
        self.bad_flag: Span | None = None
        self.rounding = Rounding()
        self.variants = Variants()
        self.frames: list[Frame] = []
        self.globals: dict[str, Value] = {}
        """The address of each global and function."""
        self.arguments: Registers = {}
        """What the entry function was called with."""
        self.kept: list[Value] = []
        """The logical variables of its precondition, which the caller keeps."""
        self.has_caller = False
        """The entry is a function on its own, so the program goes on after it."""
        self.minds_leaks = True
        self.result: Value = None
        self.inputs: list[int] = []
        self.allocations: list[Location] = []
        self.failures: list[int] = []
        self.typed_inputs: set[int] = set()
        """The places in `inputs` of the choices that made up the standard input and the files."""

    @cached_property
    def files(self) -> Files:
        phrase = partial(self._garbage.phrase, self.phrases)
        return Files(self.memory.model, partial(self._garbage.text, BYTE), phrase)

    @cached_property
    def options(self) -> Options:
        return Options(self.memory)

    def input(self, at: Location, low: int, high: int, typed: bool = False) -> int:
        if typed:
            self.typed_inputs.add(len(self.inputs))
        self.inputs.append(self.chooser.input(at, low, high))
        return self.inputs[-1]

    @property
    def replay(self) -> Replay:
        return Replay(tuple(self.inputs), tuple(self.failures), tuple(self.drawn))

    @property
    def besides_stdin(self) -> Replay | None:
        inputs = (value for index, value in enumerate(self.inputs) if index not in self.typed_inputs)
        garbage = (value for index, value in enumerate(self.drawn) if index not in self._garbage.typed)
        return Replay(tuple(inputs), tuple(self.failures), tuple(garbage)) if self.typed_inputs else None

    @property
    def innermost(self) -> Frame:
        """The top frame, or its caller's if it has no source."""
        return self.frames[-1 if self.frames[-1].function.has_source or len(self.frames) == 1 else -2]

    @property
    def doubt(self) -> tuple[str, Cause] | None:
        """What the run made up, so that the real program may not be able to repeat it."""
        if name := self.unmodelled:
            return f"only after a call of `{name}`, which has no body and no model", Cause("no-body", name)
        if what := self.files.doubt:
            return f"perhaps only through {what}", Cause("unsupported", what)
        if self.rounding.overflowed:
            what = "a float that its integer type cannot hold"
            return f"perhaps only through {what}", Cause("unsupported", what)
        if self.rounding.decided:
            why = "the last digits of a float, which depend on the compiler or the library"
            return f"perhaps only through {why}", Cause("unsupported", "the rounding of floats")
        if self.memory.guessed and not self.has_caller:
            name = self.memory.guessed.name
            why = f"only with some value of `{name}`, which no file that was given defines"
            return why, Cause("no-definition", name)
        return None

    def roots(self) -> Iterator[Value]:
        for frame in self.frames:
            yield from map(frame.registers.get, frame.function.scope[frame.pc])
        yield from self.globals.values()
        yield from self.arguments.values()
        yield from self.kept
        yield self.result

    def lost(self, through_freed: bool = False) -> list[Block]:
        over = not self.frames and not self.has_caller
        return (
            self.memory.lost(self.roots(), through_freed, over)
            if self.memory.heap and self.minds_leaks
            else []
        )


Observer = Callable[[Machine, Point], None]
"""Called at each cut point, and when a function on its own returns."""
Hook = Callable[[Machine, ir.Extern | None, list[Value]], Value]
"""Stands in for an extern, or (given None) for an unknown function pointer. It gives the result.

It must make its choices through the machine, so that the run can be replayed.
"""


def refuse_call(machine: Machine, extern: ir.Extern | None, args: list[Value]) -> Value:
    if extern is None:
        raise Stuck("a call through a function pointer whose target is not known", Cause("unknown-callee"))
    if extern.name == ir.PROMISE:
        return None
    why = f"`{extern.name}` has no body and no model, and takes or returns a pointer"
    raise Stuck(why, Cause("no-body", extern.name))
