"""What a symbolic task and one of its examples consist of."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from invgen.studies import splits

Edge = tuple[int, int, int]  # source, kind, target


@dataclass(frozen=True)
class Problem:
    nodes: int
    edges: tuple[Edge, ...]  # in the order that a recurrent baseline reads them
    question: int
    arguments: tuple[int, ...]  # nodes
    answer: tuple[int, ...]  # nodes or classes

    def identity(self) -> object:
        """The order of the facts does not make a new example."""
        return sorted(self.edges), self.question, self.arguments


@dataclass(frozen=True)
class Task:
    generate: Callable[[Random], Problem]
    edge_types: int
    arguments: int = 1
    questions: int = 1
    classes: int | None = None  # None when the answers are nodes
    sequence: bool = False  # the answer ends with the last class, or with the last node, which is isolated

    def draw(self, split: splits.Split, count: int, seed: int) -> list[Problem]:
        return splits.draw(self.generate, Problem.identity, split, count, seed)


def shuffled(random: Random, edges: list[Edge]) -> tuple[Edge, ...]:
    return tuple(random.sample(edges, len(edges)))
