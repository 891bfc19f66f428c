"""One entry point to verify, and the search for its bugs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING

from invgen import ir
from invgen.c.frontend import Unit
from invgen.errors import Deadline
from invgen.heap.snapshot import Snapshot
from invgen.inference import outcome
from invgen.inference.carrying import changes
from invgen.inference.extents import Extents
from invgen.inference.relevance import Relevance
from invgen.inference.strategies import WRITTEN
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.ir.points import ENTRY, Point
from invgen.kernel.execution.events import Alarm
from invgen.kernel.execution.naming import Naming
from invgen.logic.formula import Formula, has_contents
from invgen.results import Bug, Result
from invgen.run.explore import explore
from invgen.run.interpreter import Interpreter, Stuck
from invgen.run.machine import Hook, Replayer, refuse_call
from invgen.settings import Settings

if TYPE_CHECKING:
    from invgen.learn.defining.library import Library

CONTRACT_PATIENCE = 4
"""A contract earns work like two loops, but has far more cases to prove."""
GUESSED = 0.1
"""A failure under a guessed precondition is seldom a bug, and the library's client has had the longer runs."""
STEERING_WORK = {2: 4_000, 3: 20_000}
"""What the symbolic search may spend, by effort."""


@dataclass
class Effort:
    """The work of all the attempts at one function."""

    limit: float = inf
    spent: int = 0

    @property
    def is_limited(self) -> bool:
        return self.limit < inf

    @property
    def left(self) -> float:
        return self.limit - self.spent


@dataclass
class Task:
    """A whole program, or a function under the precondition `requires` with `starts` drawn from it."""

    naming: Naming
    path: str
    written: Written
    settings: Settings
    requires: Formula | None = None
    starts: Sequence[Snapshot] = ()
    hook: Hook = refuse_call
    unit: Unit | None = None
    snapshots: Mapping[Point, Sequence[Snapshot]] = field(default_factory=dict)
    _contents: Mapping[Point, Sequence[Snapshot]] | None = None
    _libraries: Sequence[Library] | None = None
    deterministic: bool = False
    bounded: bool = False
    stuck: Stuck | None = None
    alarms: list[Alarm] = field(default_factory=list)
    """Where its attempts have ended. Copies of it share the list, and the effort."""
    effort: Effort = field(default_factory=Effort)

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.naming.program)

    @cached_property
    def extents(self) -> Extents:
        return Extents(self.naming.program)

    def contents(self, deadline: Deadline) -> Mapping[Point, Sequence[Snapshot]]:
        """Snapshots that show arrays. They cost more, so the program is run again when they are first wanted."""
        if self._contents is None:
            program = self.naming.program
            self._contents = explore(
                program, self.settings, deadline, starts=self.starts, effort=1, hook=self.hook, arrays=True
            ).snapshots
        return self._contents

    def library(self, number: int, deadline: Deadline) -> Library | None:
        """The predicates for a strategy that folds."""
        from invgen.inference.folding import choices

        if number == WRITTEN:
            return next(iter(choices.written(self)), None)
        if self._libraries is None:
            self._libraries = choices.learned(self, deadline)
        return next(iter(self._libraries[number - 1 :]), None)

    @cached_property
    def has_still_loop(self) -> bool:
        """Whether some loop leaves the shape of the heap alone."""
        program = self.naming.program
        code = ((name, pc, item) for name, f in program.functions.items() for pc, item in enumerate(f.code))
        heads = (((name, pc),) for name, pc, item in code if isinstance(item, ir.Head))
        return any(changes.of(program, point, self.extents) for point in heads)

    @cached_property
    def recursive(self) -> frozenset[str]:
        return facts.recursive(self.naming.program)

    @property
    def patience(self) -> float:
        """The factor on the work of its attempts."""
        is_shape = self.requires is not None and not has_contents(self.requires) and not self.extents.are_used
        return self.settings.patience() * (CONTRACT_PATIENCE if is_shape or self.recursive else 1)

    @property
    def is_guessed(self) -> bool:
        """Whether it has a precondition that the user did not write."""
        return self.requires is not None and not self.written.clauses(self.naming.program.entry).requires

    def hunt(self, effort: int, deadline: Deadline) -> Result | None:
        """Run the program, keeping the heaps of efforts 0 and 1. A result is `unsafe`, and was replayed."""
        program = self.naming.program
        share = GUESSED if effort > 1 and self.is_guessed else 1
        found = explore(
            program, self.settings, deadline, starts=self.starts, effort=effort, hook=self.hook, share=share
        )
        self.stuck = self.stuck or found.stuck
        if effort <= 1:
            self.snapshots, self.deterministic, self.bounded = (
                found.snapshots,
                found.deterministic,
                found.bounded,
            )
        if found.bug:
            return self.unsafe(found.bug, found.bug_start)
        if effort > 1:
            from invgen.inference import steer

            interpreter = Interpreter(program, self.settings, self.hook)
            work = STEERING_WORK[effort] * self.settings.patience() * share**0.5
            for replay, start in steer.suspects(self.naming, self.settings, self.requires, deadline, work):
                if isinstance(bug := interpreter.replay(replay, start, deadline).outcome, Bug):
                    return self.unsafe(bug, start)
        return None

    def _settled(self, bug: Bug, start: Snapshot) -> tuple[Bug, Snapshot]:
        """The numbers that the input left open move from the replay into the input.

        The characters of constant strings stay, since no formula tells them.
        """
        setup = Interpreter(self.naming.program, self.settings).run(
            Replayer(bug.replay), start=start, steps=0
        )
        characters = sum(block.size - 1 for sym, block in start.statics.items() if sym[0] != "&")
        moved = len(setup.replay.garbage) - characters
        garbage = bug.replay.garbage[moved:]
        if rest := bug.besides_stdin:
            bug = replace(bug, besides_stdin=replace(rest, garbage=rest.garbage[moved:]))
        return replace(bug, replay=replace(bug.replay, garbage=garbage)), setup.start or start

    def unsafe(self, bug: Bug, start: Snapshot | None) -> Result:
        entry = self.naming.program.entry
        if start is not None:
            bug, start = self._settled(bug, start)
            contract = filter(None, (self.requires, self.written.contract(entry)[1]))
            bug = replace(bug, heap=outcome.described(self.naming, ((entry, ENTRY),), start, contract))
        program = self.naming.program
        functions = (f for name, f in program.functions.items() if name not in program.stand_ins.values())
        trusted = dict.fromkeys(text for function in functions for text in function.assumptions)
        return Result(
            self.path,
            entry,
            "unsafe",
            bug.message,
            bug.span,
            assumptions=(*outcome.assumptions(self.settings), *trusted),
            bug=bug,
        )
