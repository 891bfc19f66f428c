"""Stories, and the graphs that say what a reader should know after each sentence."""

from dataclasses import dataclass

Words = tuple[str, ...]


@dataclass(frozen=True)
class Graph:
    """Nodes are in order of creation, and those of one sentence in order of type. Edges are sorted."""

    nodes: tuple[str, ...] = ()  # the type of each
    edges: tuple[tuple[int, str, int], ...] = ()


@dataclass(frozen=True)
class Question:
    words: Words
    answer: Words


@dataclass(frozen=True)
class Step:
    """A statement, the true graph after it if that is known, and the questions asked before the next."""

    words: Words
    graph: Graph = Graph()
    questions: tuple[Question, ...] = ()


Story = tuple[Step, ...]


class World:
    """Builds true graphs. An entity is `type` or `type#tag`, and becomes a node with its first edge."""

    def __init__(self) -> None:
        self._facts: set[tuple[str, str, str]] = set()
        self._numbers: dict[str, int] = {}
        self._types: tuple[str, ...] = ()

    def add(self, subject: str, relation: str, value: str) -> None:
        self._facts.add((subject, relation, value))

    def forget(self, subject: str, *relations: str) -> None:
        self._facts -= {fact for fact in self._facts if fact[0] == subject and fact[1] in relations}

    def put(self, subject: str, relation: str, value: str | None) -> None:
        """Make `value` the subject's only one under this relation; None leaves it none."""
        self.forget(subject, relation)
        if value is not None:
            self.add(subject, relation, value)

    def get(self, subject: str | None, relation: str) -> str | None:
        return min((v for s, r, v in self._facts if s == subject and r == relation), default=None)

    def subjects(self, relation: str, value: str) -> list[str]:
        return sorted(s for s, r, v in self._facts if r == relation and v == value)

    def snapshot(self) -> Graph:
        numbers = self._numbers
        new = {entity for s, _, v in self._facts for entity in (s, v)} - numbers.keys()
        for kind, _, entity in sorted((*entity.partition("#")[:2], entity) for entity in new):
            numbers[entity] = len(numbers)
            self._types += (kind,)
        return Graph(self._types, tuple(sorted((numbers[s], r, numbers[v]) for s, r, v in self._facts)))
