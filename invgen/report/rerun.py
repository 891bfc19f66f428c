"""Runs a bug again from what its `Result` says, for the reports and exports that need more of the run."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from invgen import ir
from invgen.heap.sample import sample, small
from invgen.heap.snapshot import Snapshot
from invgen.ir.points import ENTRY
from invgen.kernel.execution.naming import Naming
from invgen.logic.parser import parse_contract, words
from invgen.results import Bug
from invgen.run.interpreter import Interpreter
from invgen.run.machine import Location, Machine, Replayer
from invgen.settings import Settings


class Input(NamedTuple):
    at: Location
    value: int


class _Recorder(Replayer):
    def __init__(self, bug: Bug) -> None:
        super().__init__(bug.replay)
        self.inputs: list[Input] = []

    def input(self, at: Location, low: int, high: int) -> int:
        self.inputs.append(Input(at, super().input(at, low, high)))
        return self.inputs[-1].value


class Rerun:
    def __init__(self, program: ir.Program, bug: Bug, settings: Settings) -> None:
        self.program, self.bug, self.naming = program, bug, Naming(program)
        self.interpreter = Interpreter(program, settings)
        self.start = None if bug.heap is None else self._start(bug.heap)
        recorder = _Recorder(bug)
        self.run = self.interpreter.run(recorder, start=self.start)
        self.inputs = recorder.inputs

    def _start(self, heap: str) -> Snapshot | None:
        """The formula describes one heap, so any sample of it is that heap."""
        point, rng = ((self.program.entry, ENTRY),), Random(0)
        (case,) = parse_contract(heap, "emp", self.naming.scope(point), words(heap)).requires
        site, bases = self.naming.site(point), {part.base.sym for part in case.contents}
        wanted = [text for text, name in site.names.items() if name.kind == "register"] + case.free()
        variables = {text: layout for text, layout in site.arrays.items() if text in bases}
        model = sample(case, wanted, small(rng), rng, variables=variables)
        return model and model.snapshot

    @property
    def is_faithful(self) -> bool:
        """False where the first run leaned on a stand-in for a function with no body."""
        again = self.run.outcome
        return isinstance(again, Bug) and (again.kind, again.span) == (self.bug.kind, self.bug.span)

    @property
    def given(self) -> list[int]:
        """The inputs, without what the real library gives: the command line, files and the results of output."""
        functions = self.program.functions
        return [
            value
            for (name, pc), value in self.inputs
            if pc >= 0 and not getattr(functions[name].code[pc], "reads", "")
        ]

    def last_steps(self, count: int) -> Iterator[Machine]:
        """The machine before each of the last `count` steps, and then at the failure."""
        assert isinstance(self.run.outcome, Bug)
        steps = self.run.outcome.steps
        return self.interpreter.watch(self.bug.replay, self.start, max(0, steps - count), steps)
