"""The predicates that a task may be proved with: the user's, and those that its runs suggest."""

from __future__ import annotations

from itertools import cycle
from random import Random
from typing import TYPE_CHECKING

from invgen import ir
from invgen.errors import Deadline
from invgen.learn.defining.library import Library, libraries, with_stale
from invgen.learn.defining.ownership import Heap
from invgen.run import choices
from invgen.run.closures import Compiler
from invgen.run.collect import Collector
from invgen.run.interpreter import Interpreter
from invgen.run.machine import Location, Registers, Step

if TYPE_CHECKING:
    from invgen.inference.task import Task

RUNS, STEPS, WORK = 240, 3_000, 90_000
CHANCES = (0.1, 0.2, 0.3, 0.5, 0.6)
SIZES = (4, 6, 8, 3, 12, 5, 9, 16)
HEAPS, BLOCKS, WATCHING = 100, 40, 200_000


class _Dice(choices.RandomChooser):
    """Each input is zero by a chance that its place has for the whole run. That grows bushy structures."""

    def __init__(self, rng: Random, uses: choices.Uses, size: int) -> None:
        super().__init__(rng, uses, size, ())
        self._dice, self._chances = rng, dict[Location, float]()
        self._numbers = [*range(1, 4), *(number for number in uses.constants if number)]

    def input(self, at: Location, low: int, high: int) -> int:
        if self._dice.random() < self._chances.setdefault(at, self._dice.choice(CHANCES)):
            return max(low, min(high, 0))
        return max(low, min(high, self._dice.choice(self._numbers)))


class _Watching(Compiler):
    """It also shows the heap where a recursion starts, since such a program may have no loop."""

    def _call(self, function: ir.Function, pc: int, call: ir.Call) -> Step:
        step, here = super()._call(function, pc, call), ((function.name, pc),)

        def watched(registers: Registers) -> int:
            machine = self.machine
            if machine.observe and (callers := machine.frames[-1].callers) is not None:
                machine.observe(machine, callers + here)
            return step(registers)

        return watched if isinstance(call.callee, ir.Addr) and call.callee.var in self._recursive else step


def written(task: Task) -> list[Library]:
    """A predicate that uses another comes before it, and else they keep their order."""
    found = [item for item in task.written.predicates.values() if not item.is_abbreviation]
    found.sort(key=lambda definition: -len(definition.closure))
    return [Library(with_stale(found), is_written=True)] if found else []


def learned(task: Task, deadline: Deadline) -> list[Library]:
    """The runs are larger than those for the network, and are also watched where a recursion starts."""
    program, rng = task.naming.program, Random(task.settings.seed)
    interpreter, uses = Interpreter(program, task.settings, task.hook, _Watching), choices.uses(program)
    collector, work = Collector(program, HEAPS, BLOCKS, WATCHING), 0
    for run, size, start in zip(range(RUNS), cycle(SIZES), cycle(task.starts[::-1] or [None])):
        chooser = _Dice(rng, uses, size) if run % 3 else choices.RandomChooser(rng, uses, size, ())
        work += interpreter.run(
            chooser, start=start, observe=collector.observe, steps=STEPS, deadline=deadline, explain=False
        ).steps
        collector.end_run()
        if work > WORK:
            break
    points = []
    for point, snapshots in collector.sample().items():
        live = [text for text, name in task.naming.site(point).names.items() if name.live]
        held = [{heap.values[text].sym for text in live if text in heap.values} for heap in snapshots]
        points.append(
            [
                Heap(heap, frozenset(syms & heap.blocks.keys()))
                for heap, syms in zip(snapshots, held, strict=True)
            ]
        )
    prefix = "" if program.entry == "main" else program.entry + "_"  # The proofs of one file share its names.
    return libraries(points, task.relevance.usages, prefix, task.written.predicates)
