"""The user's function as labelled statements, with the ghost code of its proof on the edges.

The statements come from the IR. Where the proof says that no run arrives, the verifier is asked to show as much.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from invgen import ir
from invgen.export.proof.instructions import Instructions
from invgen.export.proof.language import (
    ABSURD,
    Block,
    Expr,
    Ghost,
    Goto,
    Halt,
    If,
    Label,
    Op,
    Procedure,
    Return,
    Var,
    negated,
    substituted,
    walk,
)
from invgen.export.proof.paths import guarded
from invgen.export.proof.replay import Replay, Target, placed
from invgen.export.proof.sightings import Stop
from invgen.ir import facts
from invgen.ir.points import Point, entry_of, moved, place_of
from invgen.settings import Settings

DEAD: Block = [Ghost([ABSURD]), Halt()]


class _Way(NamedTuple):
    """An edge that leaves an instruction."""

    target: Target
    test: Expr | None
    code: Block


class Code:
    def __init__(self, replay: Replay, settings: Settings) -> None:
        self.replay = replay
        self.frames, self.owner, self.theory = replay.frames, replay.owner, replay.frames.theory
        self.functions, self.invariants = replay.program.functions, replay.frames.proof.invariants
        self.start = replay.stop(0, ((self.owner, 0),))
        self.loops = cache(self._loops)
        self.extents = cache(lambda name: _extents(self.functions[name].code))
        edges = [(stop, after) for stop in replay.reached for after in self._successors(stop).values()]
        entries = Counter([self.start, *(after for _, after in edges)])
        self.labelled = {
            stop for stop in replay.reached if entries[stop] > 1 or stop.point in self.invariants
        }
        self.labelled.update(
            to
            for stop, to in edges
            if to in replay.reached and set(self.loops(stop.point)) - set(self.loops(to.point))
        )
        self.ghost = guarded(replay)
        self.instructions = Instructions(replay, settings)
        self.labels: dict[Stop, str] = {}

    def procedure(self) -> Procedure:
        signature = self.frames.interface(self.owner).signature
        if self.owner not in self.frames.proof.contracts:
            signature = replace(signature, requires=self.frames.at_start())
        body = [
            *signature.copies,
            *self._edge(Stop(0, entry_of(self.owner)), None),
            *self._from(self.start),
        ]
        for stop in sorted(self.labelled):
            body += [self._label(stop), *self._run(stop)]
        return Procedure(signature, body, self._repeats())

    def _repeats(self) -> float:
        if any(stop.round for stop in self.labelled) and any(
            self.loops(stop.point) for stop in self.labelled
        ):
            return math.inf
        visits, repeats = Counter[Point | None]({entry_of(self.owner): 1}), 0
        for source, ends in sorted(self.replay.ends.items()):
            repeats += (visits[source] - 1) * ends.total()
            for end, count in ends.items():
                visits[end] += count * visits[source] * (end not in self.loops(source))
        return repeats

    def _loops(self, point: Point) -> tuple[Point, ...]:
        """The cut points of the loops that a point lies in, outermost first."""
        heads = (
            (*point[:depth], (name, head))
            for depth, (name, pc) in enumerate(point)
            for head, last in self.extents(name).items()
            if head <= pc <= last
        )
        return tuple(head for head in heads if head in self.invariants)

    def _edge(self, stop: Stop, target: Target) -> Block:
        block = self.ghost.get((stop, target))
        return [Ghost(block)] if block else []

    def _successors(self, stop: Stop) -> dict[Target, Stop]:
        """By the target that names the edge."""
        round, point = stop
        instruction, pc = self.replay.instruction(point), place_of(point)
        found: dict[Target, Point]
        if isinstance(instruction, ir.Return):
            found = {None: moved(point[:-1], place_of(point[:-1]) + 1)} if len(point) > 1 else {}
        elif isinstance(instruction, ir.Call):
            after, contracts = moved(point, pc + 1), self.frames.proof.contracts
            found = {
                key: after if key in contracts else (*point, (key, 0)) for key in self.replay.callees[stop]
            }
        else:
            is_branch = isinstance(instruction, ir.Branch)
            found = {to if is_branch else None: moved(point, to) for to in facts.successors(instruction, pc)}
        round += isinstance(instruction, ir.Head) and point not in self.invariants
        return {target: self.replay.stop(round, to) for target, to in found.items()}

    def _label_name(self, stop: Stop) -> str:
        if stop not in self.labels:
            (name, pc), kind = stop.point[-1], "loop" if stop.point in self.invariants else "line"
            self.labels[stop] = self.theory.names.fresh(f"{name}_{kind}{self.functions[name].spans[pc].line}")
        return self.labels[stop]

    def _label(self, stop: Stop) -> Label:
        point = stop.point
        within = tuple(self._label_name(Stop(0, head)) for head in self.loops(point) if head != point)
        if point not in self.invariants:
            return Label(self._label_name(stop), within=within)
        names = self.frames.naming.site(point).names
        live = (
            self.frames.name(point, t) for t, name in names.items() if name.live and name.kind == "register"
        )
        variables = tuple(var for var in live if isinstance(var, Var))
        return Label(self._label_name(stop), self.frames.invariant(point).assertion, variables, within)

    def _from(self, stop: Stop) -> Block:
        if stop not in self.replay.reached:
            return list(DEAD)
        return [Goto(self._label_name(stop))] if stop in self.labelled else self._run(stop)

    def _run(self, stop: Stop) -> Block:
        """The statements from a stop up to the next labels."""
        block: Block = []
        while True:
            instruction, following = self.replay.instruction(stop.point), self._successors(stop)
            with placed(self.replay.program, stop.point):
                ways = _settled(self._ways(stop, instruction))
            if not following:
                is_return = isinstance(instruction, ir.Return) and stop not in self.replay.exits
                return [
                    *block,
                    *ways[0].code,
                    Return(self.frames.result(self.owner)) if is_return else Halt(),
                ]
            live = [way for way in ways if following.get(way.target) in self.replay.reached]
            if len(live) != 1:
                return block + self._choice(ways, following)
            (target, test, code), *others = (*live, *(way for way in ways if way is not live[0]))
            if test and others:
                block.append(If(negated(test), self._choice(others, following)))
            block, stop = block + code, following[target]
            if stop in self.labelled:
                return block + self._from(stop)

    def _ways(self, stop: Stop, instruction: ir.Instruction) -> list[_Way]:
        """In the order of the source. The last needs no test."""
        if isinstance(instruction, ir.Branch) and instruction.then != instruction.otherwise:
            test = self.instructions.test(stop, instruction.condition)
            tests = {instruction.then: test, instruction.otherwise: negated(test)}
            order = sorted(tests, key=lambda to: (to <= place_of(stop.point), to))
            return [_Way(to, tests[to], self._edge(stop, to)) for to in order]
        if isinstance(instruction, ir.Call):
            callees = self.replay.callees[stop]
            calls = [
                (key, self.instructions.call(stop, instruction, key) + self._edge(stop, key))
                for key in callees
            ]
            if isinstance(instruction.callee, ir.Addr):
                return [_Way(key, None, code) for key, code in calls]
            pointer = self.instructions.value(stop, instruction.callee, True)
            return [
                *(_Way(key, Op("==", pointer, self.frames.address(key)), code) for key, code in calls),
                _Way("", None, []),
            ]
        target = instruction.then if isinstance(instruction, ir.Branch) else None
        return [
            _Way(target, None, self.instructions.statements(stop, instruction) + self._edge(stop, target))
        ]

    def _choice(self, ways: list[_Way], following: dict[Target, Stop]) -> Block:
        (target, test, code), *others = ways
        block = code + (self._from(following[target]) if target in following else DEAD)
        return [If(test, block, self._choice(others, following))] if test and others else block


def _settled(ways: list[_Way]) -> list[_Way]:
    """A temporary that one instruction reads several times has to stay a variable."""
    real = (
        [way.test for way in ways[:-1]],
        [item for way in ways for item in way.code if not isinstance(item, Ghost)],
    )
    counts = Counter(node for node in walk(real) if isinstance(node, Var) and node.passing)
    for var in (var for var, count in counts.items() if count > 1):
        lasting = replace(var, passing=False)
        ways = [
            _Way(to, substituted(test, var, lasting), substituted(code, var, lasting))
            for to, test, code in ways
        ]
    return ways


def _extents(code: tuple[ir.Instruction, ...]) -> dict[int, int]:
    """For the head of each loop, its last instruction: the one before its first way out, or the last way back."""
    sources = defaultdict(list)
    for pc, instruction in enumerate(code):
        for target in facts.successors(instruction, pc):
            sources[target].append(pc)
    found = {}
    for head in (pc for pc, instruction in enumerate(code) if isinstance(instruction, ir.Head)):
        body, pending = {head}, [head]
        while pending:
            pending += (more := {pc for pc in sources[pending.pop()] if pc > head} - body)
            body |= more
        exits = (to - 1 for pc in sorted(body) for to in facts.successors(code[pc], pc) if to > max(body))
        found[head] = next(exits, max(body))
    return found
