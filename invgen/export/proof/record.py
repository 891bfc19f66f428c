"""Checks a proof again, keeping every path and the state at each step, and arranges the steps as a tree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from invgen.errors import Deadline
from invgen.export import Inexpressible
from invgen.ir.points import Point
from invgen.kernel.execution.execute import Ended, Event, Executor, Path
from invgen.kernel.execution.naming import Naming
from invgen.kernel.symbolic.state import State, Step
from invgen.logic.formula import Contract, Formula
from invgen.prove.checker import Checker, Proved, Source
from invgen.prove.entail import Matched
from invgen.settings import Settings


class Traced(State):
    """A state that ends the data of each step with a copy of itself as it then was."""

    __slots__ = ()

    @classmethod
    def of(cls, state: State) -> State:
        twin = State.copy(state)
        twin.__class__ = cls
        return twin

    def record(self, rule: str, *data: object) -> None:
        plain: State = self.copy()
        plain.__class__ = State
        super().record(rule, *data, plain)


@dataclass(eq=False)
class Node:
    """A step, and the steps that follow it on some path. Siblings are the cases of one split."""

    rule: str
    data: tuple[Any, ...]
    state: State
    children: list[Node] = field(default_factory=list)
    end: Matched | Ended | None = None


def tree(ends: Iterable[Matched | Ended]) -> list[Node]:
    """The first steps of the paths with these ends."""
    roots: list[Node] = []
    nodes: dict[int, Node] = {}
    for end in ends:
        new: list[Step] = []
        step = end.state.trail
        while step is not None and id(step) not in nodes:
            new.append(step)
            step = step.before
        for step in reversed(new):
            *data, state = step.data
            assert isinstance(state, State)
            nodes[id(step)] = node = Node(step.rule, tuple(data), state)
            (roots if step.before is None else nodes[id(step.before)].children).append(node)
        nodes[id(end.state.trail)].end = end
    return roots


class _Naming(Naming):
    def blank(self, point: Point) -> State:
        return Traced.of(super().blank(point))


class _Executor(Executor):
    def run(self, start: Path, *limits: Any, **options: Any) -> Iterator[Event]:
        return super().run(start._replace(state=Traced.of(start.state)), *limits, **options)


class _Annotations:
    def __init__(self, proof: Proved) -> None:
        self.proof = proof

    def invariant(self, point: Point) -> Formula:
        return self.proof.invariants[point]

    def unrolled(self, point: Point) -> bool:
        return point not in self.proof.invariants

    def contract(self, function: str) -> Contract | None:
        return self.proof.contracts.get(function)


def retrace(naming: Naming, proof: Proved, settings: Settings) -> Mapping[Source, list[Node]]:
    """The steps that leave each source: none if its case is contradictory."""
    checker = Checker(
        _Naming(naming.program), settings, _Annotations(proof), Deadline.after(settings.timeout)
    )
    checker.executor.__class__ = _Executor
    checker.executor.merging = False
    again = checker.verify()
    if not isinstance(again, Proved):
        raise Inexpressible("a proof that holds only where its paths are merged")
    found = {}
    for source, shown in again.record.items():
        ends: list[Matched | Ended] = []
        for index, event in enumerate(shown.events):
            ends += [event] if isinstance(event, Ended) else shown.leaves[index]
        found[source] = tree(ends)
    return found
