"""Runs a program on many inputs, to find bugs and to see its heaps."""

from __future__ import annotations

import itertools
import random
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from invgen import ir
from invgen.errors import Deadline, OutOfTime
from invgen.heap.snapshot import Snapshot
from invgen.ir import facts
from invgen.ir.points import Point
from invgen.layout import INT
from invgen.results import Bug, Replay
from invgen.run import choices, taint
from invgen.run.collect import Collector
from invgen.run.interpreter import Cut, Interpreter, Run, Stuck
from invgen.run.machine import Chooser, Hook, Location, Replayer, refuse_call
from invgen.run.shrink import shrink
from invgen.settings import Settings


class _Plan(NamedTuple):
    """Budgets count steps, not time, so that a seed fixes the result."""

    work: float
    watching: int
    """What snapshots may cost, beside `work`."""
    steps: int
    """The limit of one run."""
    lone_steps: int
    """The limit of a run that makes no choice, and so is the only one."""
    patience: int
    """Stop after this many runs in a row with nothing new."""
    sizes: tuple[int, ...]
    snapshots: int = 60
    """How many are kept at each point."""

    def stretched(self, instructions: int) -> _Plan:
        """So that runs reach the end of a long program."""
        return self._replace(
            steps=max(self.steps, 6 * instructions),
            watching=self.watching and max(self.watching, 20 * instructions),
        )


_FIRST_SIZES = (0, 1, 2, 3, 2, 4, 3, 5, 1, 6, 8, 3, 7)
_PLANS = {
    0: _Plan(5_000, 10_000, 4_000, 4_000, 8, _FIRST_SIZES, snapshots=24),
    1: _Plan(10_000, 30_000, 4_000, 250_000, 12, _FIRST_SIZES),
    2: _Plan(250_000, 0, 60_000, 1_000_000, 150, (0, 1, 2, 3, 5, 8, 4, 12, 6, 20, 3, 70)),
    3: _Plan(5_000_000, 0, 600_000, 5_000_000, 1_000, (2, 4, 8, 16, 3, 6, 40, 5, 130, 10, 7, 24, 520)),
}
_RUN_COST = 60


class Exploration(Struct, frozen=True):
    bug: Bug | None
    """Shrunk, and confirmed by a replay. It needs a failed allocation only if no other bug was found."""
    bug_start: Snapshot | None
    stuck: Stuck | None
    snapshots: dict[Point, list[Snapshot]]
    deterministic: bool
    """Runs end, and none passed a branch that an input, an uninitialised value or a failed allocation may decide."""
    bounded: bool
    """All runs end, and no loop goes on for just as long as an input says."""
    runs: int


def explore(
    program: ir.Program,
    settings: Settings,
    deadline: Deadline,
    *,
    starts: Sequence[Snapshot] = (),
    effort: int = 1,
    max_snapshots: int | None = None,
    max_blocks: int = 60,
    hook: Hook = refuse_call,
    arrays: bool = False,
    share: float = 1,
) -> Exploration:
    """Stops at the first bug, or after this `share` of the effort's work. Every start is run at least once.

    Raises `OutOfTime` at the deadline.
    """
    plan = _PLANS[min(effort, 3)].stretched(facts.size(program))
    patience = settings.patience() if effort == 2 else 1
    plan = plan._replace(work=plan.work * patience * share)
    if share < 1:
        plan = plan._replace(steps=int(plan.steps * share), lone_steps=int(plan.lone_steps * share))
    collector = Collector(
        program, max_snapshots or plan.snapshots, max_blocks, plan.watching + 300 * len(starts), arrays
    )
    search = _Search(Interpreter(program, settings, hook), collector, plan, deadline)
    if effort > 2:
        search.hold_inputs(starts[-1] if starts else None)
    search.vary_inputs(random.Random(f"{settings.seed} {effort}"), starts or [None])
    if not settings.malloc_never_fails:
        search.fail_allocations()
    passed = {search.interpreter.compiler.branches[index // 2] for index, _ in search.coverage}
    is_steered = search.read_input and bool(program.command_line or passed & search.steered)
    deterministic = search.ended and not search.chose_otherwise and not is_steered
    return Exploration(
        search.bug,
        search.bug_start,
        search.stuck,
        collector.sample(),
        deterministic,
        search.ended and not search.was_cut and not choices.uses(program).guards,
        search.runs,
    )


class _Search:
    def __init__(
        self, interpreter: Interpreter, collector: Collector, plan: _Plan, deadline: Deadline
    ) -> None:
        self.interpreter, self.collector, self.plan, self.deadline = interpreter, collector, plan, deadline
        self.bug: Bug | None = None
        self.bug_start: Snapshot | None = None
        self.stuck: Stuck | None = None
        self.coverage: set[tuple[int, int]] = set()
        """The directions of branches, each with the magnitudes of how often one run took it."""
        self.corpus: list[tuple[Run, Snapshot | None]] = []
        """The runs that added to the coverage."""
        self.read_input = self.chose_otherwise = self.ended = self.was_cut = False
        self.runs = self.steps = 0

    @cached_property
    def steered(self) -> set[Location]:
        return taint.steered(self.interpreter.program)

    @property
    def work(self) -> int:
        return self.steps + _RUN_COST * self.runs

    def vary_inputs(self, rng: random.Random, starts: Sequence[Snapshot | None]) -> None:
        plan, uses = self.plan, choices.uses(self.interpreter.program)
        sizes = itertools.cycle(plan.sizes)
        reach = [value for value in uses.constants if 8 < value <= 2 * max(plan.sizes)]
        waiting = list(starts)
        idle = 0
        for index in itertools.count():
            first_round = index < len(starts)
            spent = self.work > plan.work and self.runs >= 6
            if self.bug or not waiting or (not first_round and (spent or idle > plan.patience + len(starts))):
                return
            start, size = waiting.pop(0), next(sizes)
            prefix: Sequence[int] = ()
            if index > len(plan.sizes) and not first_round:
                if self.corpus and rng.random() < 0.25:
                    parent, origin = rng.choice(self.corpus)
                    if origin is start:
                        prefix = parent.replay.inputs[: rng.randint(0, len(parent.replay.inputs))]
                elif reach and rng.random() < 0.1:
                    size = rng.choice(reach) + 1
            before = len(self.coverage) + self.collector.news
            run = self._try(choices.RandomChooser(rng, uses, size, prefix), start, plan.steps)
            if run.replay.inputs or run.replay.garbage:
                waiting.append(start)
            if isinstance(run.outcome, Cut) and index == 0 and len(starts) == 1 and not self._wanders():
                self._try(Replayer(run.replay), start, plan.lone_steps)
            idle = 0 if len(self.coverage) + self.collector.news > before else idle + 1

    def hold_inputs(self, start: Snapshot | None) -> None:
        for value in (1, INT.high):
            if not self.bug:
                self._try(choices.SteadyChooser(value), start, self.plan.lone_steps // 2)
        self.steps = 0

    def _wanders(self) -> bool:
        """Whether inputs steered the last run so often that it says nothing of how long others take."""
        compiler = self.interpreter.compiler
        taken = (n for index, n in enumerate(compiler.hits) if compiler.branches[index // 2] in self.steered)
        return sum(taken) > 100

    def fail_allocations(self) -> None:
        """Repeats runs with one allocation failing: the first few at each place, after each other place."""
        tried: set[Hashable] = set()
        limit = self.work + self.plan.work
        for run, start in list(self.corpus):
            seen: Counter[Hashable] = Counter()
            previous = None
            for index, at in enumerate(run.allocations):
                seen[at] += 1
                case, previous = (at, previous, min(seen[at], 3)), at
                if self.bug or self.work > limit:
                    return
                if case not in tried:
                    tried.add(case)
                    self._try(
                        Replayer(replace(run.replay, failed_allocations=(index,))), start, 2 * run.steps + 100
                    )

    def _try(self, chooser: Chooser, start: Snapshot | None, steps: int) -> Run:
        run = self.interpreter.run(
            chooser,
            start=start,
            observe=self.collector.observe if self.plan.watching else None,
            steps=steps,
            deadline=self.deadline,
            explain=False,
        )
        self.collector.end_run()
        self.runs += 1
        self.steps += run.steps + (set_up(start) if start else 0)
        self.ended |= not isinstance(run.outcome, Cut)
        self.was_cut |= isinstance(run.outcome, Cut)
        self.read_input |= bool(run.replay.inputs)
        self.chose_otherwise |= bool(run.replay.garbage or run.replay.failed_allocations)
        hits = self.interpreter.compiler.hits
        covered = {
            (index, count if count < 4 else count.bit_length() + 1)
            for index, count in enumerate(hits)
            if count
        }
        if not self.corpus or not covered <= self.coverage:
            self.coverage |= covered
            self.corpus.append((run, start))
        if isinstance(run.outcome, Stuck):
            self.stuck = self.stuck or run.outcome
        elif isinstance(run.outcome, Bug):
            self._report(run.outcome, start, run.steps)
        return run

    def _report(self, bug: Bug, start: Snapshot | None, steps: int) -> None:
        def attempt(replay: Replay) -> Replay | None:
            run = self.interpreter.run(
                Replayer(replay), start=start, steps=steps, deadline=patience, explain=False
            )
            same = isinstance(run.outcome, Bug) and (run.outcome.kind, run.outcome.span) == (
                bug.kind,
                bug.span,
            )
            return run.replay if same else None

        patience = self.deadline.share(0.5)
        try:
            replay = shrink(bug.replay, attempt, min(300, 500_000 // (steps + 1)))
        except OutOfTime:
            replay = bug.replay
        confirmed = self.interpreter.replay(replay, start, self.deadline).outcome
        if isinstance(confirmed, Bug):
            self.bug, self.bug_start = confirmed, start


def set_up(start: Snapshot) -> int:
    """What it costs to build a large input, in steps."""
    blocks = (*start.blocks.values(), *start.statics.values())
    return max(0, 3 * (len(start.values) + sum(len(b.fields) + len(b.cells) for b in blocks)) - 4 * _RUN_COST)
