"""Has the kernel replay a certificate, keeping the state at each step, and arranges the steps as a tree."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from invgen.errors import Deadline
from invgen.kernel import replay
from invgen.kernel.certificate import Source
from invgen.kernel.execution.events import Arrival, Ended
from invgen.kernel.execution.naming import Naming
from invgen.kernel.prover import Matched
from invgen.kernel.replay import Proved
from invgen.kernel.symbolic.state import State
from invgen.kernel.symbolic.trail import Entry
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
        new: list[Entry] = []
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
    def empty(self) -> State:
        return Traced.of(super().empty())


def retrace(naming: Naming, proof: Proved, settings: Settings) -> Mapping[Source, list[Node]]:
    """The steps that leave each source: none if its case is contradictory. No path of the proof is merged."""
    ends: dict[Source, list[Matched | Ended]] = {source: [] for source in proof.certificate.proofs}

    def watch(source: Source, end: Arrival | Matched | Ended) -> None:
        ends[source] += [] if isinstance(end, Arrival) else [end]

    replay.check(
        _Naming(naming.program), settings, proof.certificate, Deadline.after(settings.timeout), watch
    )
    return {source: tree(found) for source, found in ends.items()}
