"""The user's function as statements, with the ghost code of its proof on the edges.

The statements come from the IR alone. Where the proof says that no run arrives, the verifier is asked to
show as much.
"""

from __future__ import annotations

from collections import Counter

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof.instructions import Instructions
from invgen.export.proof.language import (
    ABSURD,
    Block,
    Ghost,
    Goto,
    Halt,
    If,
    Label,
    Procedure,
    Return,
    Var,
)
from invgen.export.proof.paths import guarded
from invgen.export.proof.replay import Replay
from invgen.ir import facts
from invgen.ir.points import ENTRY, Point
from invgen.settings import Settings


class Code:
    def __init__(self, replay: Replay, settings: Settings) -> None:
        self.replay = replay
        self.frames, self.owner, self.theory = replay.frames, replay.owner, replay.frames.theory
        self.functions = replay.program.functions
        self.entries = Counter(after for point in replay.reached for after in self._successors(point))
        self.entries[((self.owner, 0),)] += 1
        self.ghost = guarded(replay)
        self.instructions = Instructions(replay, settings)
        self.labels: dict[Point, str] = {}

    def procedure(self) -> Procedure:
        owner = self.owner
        body = self.instructions.start()
        body += self._edge(((owner, ENTRY),), None) + self._from(((owner, 0),))
        for point in sorted(self.replay.reached):
            if self._is_labelled(point):
                body += self._label(point) + self._run(point)
        return Procedure(self.frames.interface(owner).signature, body)

    def _edge(self, point: Point, target: int | None) -> Block:
        block = self.ghost.get((point, target))
        return [Ghost(block)] if block else []

    def _successors(self, point: Point) -> list[Point]:
        instruction, (name, pc) = self.replay.instruction(point), point[-1]
        if isinstance(instruction, ir.Return):
            return [(*point[:-2], (point[-2][0], point[-2][1] + 1))] if len(point) > 1 else []
        callee = instruction.callee if isinstance(instruction, ir.Call) else None
        if isinstance(callee, ir.Addr) and callee.var not in self.frames.proof.contracts:
            return [(*point, (callee.var, 0))]
        return [(*point[:-1], (name, to)) for to in facts.successors(instruction, pc)]

    def _is_labelled(self, point: Point) -> bool:
        return self.entries[point] > 1 or isinstance(self.replay.instruction(point), ir.Head)

    def _label_name(self, point: Point) -> str:
        if point not in self.labels:
            kind = "loop" if isinstance(self.replay.instruction(point), ir.Head) else "line"
            line = self.functions[point[-1][0]].spans[point[-1][1]].line
            self.labels[point] = self.theory.names.fresh(f"{point[-1][0]}_{kind}{line}")
        return self.labels[point]

    def _label(self, point: Point) -> Block:
        if not isinstance(self.replay.instruction(point), ir.Head):
            return [Label(self._label_name(point))]
        names = self.frames.naming.site(point).names
        live = (
            self.frames.name(point, text)
            for text, name in names.items()
            if name.live and name.kind == "register"
        )
        variables = tuple(var for var in live if isinstance(var, Var))
        return [Label(self._label_name(point), self.frames.invariant(point).assertion, variables)]

    def _from(self, point: Point) -> Block:
        if point not in self.replay.reached:
            return [Ghost([ABSURD]), Halt()]
        return [Goto(self._label_name(point))] if self._is_labelled(point) else self._run(point)

    def _run(self, point: Point) -> Block:
        """The statements from a point up to the next labels."""
        block: Block = []
        while True:
            instruction, following = self.replay.instruction(point), self._successors(point)
            if isinstance(instruction, ir.Branch):
                then, otherwise = (self._edge(point, to[-1][1]) + self._from(to) for to in following)
                return [*block, If(self.instructions.test(point, instruction.condition), then, otherwise)]
            try:
                block += self.instructions.statements(point, instruction) + self._edge(point, None)
            except Inexpressible as what:
                raise Inexpressible(
                    f"{what}, at {self.functions[point[-1][0]].spans[point[-1][1]]}"
                ) from None
            if not following:
                return [*block, Return() if isinstance(instruction, ir.Return) else Halt()]
            (point,) = following
            if point not in self.replay.reached or self._is_labelled(point):
                return block + self._from(point)
