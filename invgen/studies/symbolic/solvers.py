"""Networks behind one interface: symbolic problems in, logits for each answer step out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence

from invgen.nn.fixed_point import FixedPoint
from invgen.nn.ggnn import GGNN, GGSNN, NodeEncoder
from invgen.nn.graphs import Graphs
from invgen.nn.recurrent import Recurrent
from invgen.studies.checkpoint import Progress
from invgen.studies.symbolic.problem import Problem, Task
from invgen.studies.training import Job, Schedule, Trainer

_PAST_THE_END = -100  # which cross_entropy ignores


@dataclass(frozen=True)
class Recipe:
    network: Literal["gated", "fixed-point", "rnn", "lstm"]
    schedule: Schedule
    width: int = 16
    steps: int = 5
    latent_bits: int = 0  # annotation bits beyond those that state the question
    noise: float = 0.0  # the standard deviation added to annotations in training
    observed: bool = False  # see ObservedSolver
    gain: float = 2.0  # see Propagation.amplify


def _answers(problems: Sequence[Problem]) -> Tensor:
    length = max(len(problem.answer) for problem in problems)
    return torch.tensor([(problem.answer + (_PAST_THE_END,) * length)[:length] for problem in problems])


class Solver(nn.Module, ABC):
    @abstractmethod
    def forward(self, problems: Sequence[Problem], length: int) -> Tensor:
        """Logits [B, length, choices]. The answers of the problems are not read."""

    def loss(self, problems: Sequence[Problem]) -> Tensor:
        answers = _answers(problems)
        return cross_entropy(self(problems, answers.shape[1]).transpose(1, 2), answers)

    @torch.no_grad()
    def accuracy(self, problems: Sequence[Problem]) -> float:
        """The percentage of problems with every step right, the end included."""
        answers = _answers(problems)
        right = (self(problems, answers.shape[1]).argmax(-1) == answers) | (answers == _PAST_THE_END)
        return 100 * int(right.all(1).sum()) / len(problems)


@lru_cache(maxsize=2048)
def _as_graph(problem: Problem, task: Task, bits: int) -> Graphs:
    """One bit per question type and argument. The last bit marks the node that ends a sequence of nodes."""
    annotations = torch.zeros(problem.nodes, bits)
    for position, node in enumerate(problem.arguments):
        annotations[node, problem.question * task.arguments + position] = 1
    if task.sequence and task.classes is None:
        annotations[-1, -1] = 1
    return Graphs.single(annotations, problem.edges)


class GraphSolver(Solver):
    def __init__(self, task: Task, recipe: Recipe) -> None:
        super().__init__()
        self.task = task
        self.noise = recipe.noise
        self.bits = task.questions * task.arguments + recipe.latent_bits
        if recipe.network == "gated":
            encoder = NodeEncoder.gated(recipe.width, self.bits, task.edge_types, recipe.steps, recipe.gain)
        else:
            encoder = NodeEncoder(FixedPoint(recipe.width, task.edge_types), recipe.width, self.bits)
        self.network = (GGSNN if task.sequence else GGNN)(encoder, task.classes)

    def forward(self, problems: Sequence[Problem], length: int) -> Tensor:
        graphs = self._graphs(problems)
        graphs = replace(graphs, annotations=self._noisy(graphs.annotations))
        return self.network(graphs, length)[0] if self.task.sequence else self.network(graphs)[:, None]

    def _graphs(self, problems: Sequence[Problem]) -> Graphs:
        return Graphs.union([_as_graph(problem, self.task, self.bits) for problem in problems])

    def _noisy(self, annotations: Tensor) -> Tensor:
        return annotations + self.noise * torch.randn_like(annotations) if self.training else annotations


class ObservedSolver(GraphSolver):
    """For sequences of nodes. Training gives two true bits per step: just emitted, and emitted so far."""

    def loss(self, problems: Sequence[Problem]) -> Tensor:
        graphs, answers = self._graphs(problems), _answers(problems)
        number = torch.cat([torch.arange(problem.nodes) for problem in problems])
        emitted = (number == answers[graphs.graph].T).float()  # [length, N]
        truth = graphs.annotations.repeat(len(emitted), 1, 1)
        truth[..., self.task.arguments] = emitted
        truth[..., self.task.arguments + 1] = emitted.cumsum(0)
        graphs = replace(graphs, annotations=self._noisy(graphs.annotations))
        logits, annotations = self.network(graphs, len(truth), self._noisy(truth[:-1]))
        asked = (answers != _PAST_THE_END)[graphs.graph].T
        bits = binary_cross_entropy_with_logits(annotations[asked], truth[asked])
        return cross_entropy(logits.transpose(1, 2), answers) + self.bits * bits


class TokenSolver(Solver):
    """Reads `source kind target end-of-line` per fact, the question, and one answer token per step."""

    def __init__(self, task: Task, cell: Literal["rnn", "lstm"], nodes: int) -> None:
        super().__init__()
        self.first_kind = nodes
        self.first_question = nodes + task.edge_types
        self.end_of_line = self.first_question + task.questions
        self.prompt = self.end_of_line + 1
        self.network = Recurrent(cell, self.prompt + 1, task.classes or nodes)

    def forward(self, problems: Sequence[Problem], length: int) -> Tensor:
        rows = []
        for problem in problems:
            row = [
                t for a, kind, b in problem.edges for t in (a, self.first_kind + kind, b, self.end_of_line)
            ]
            row += [self.first_question + problem.question, *problem.arguments, *[self.prompt] * length]
            rows.append(torch.tensor(row))
        positions = torch.tensor([len(row) - length for row in rows])[:, None] + torch.arange(length)
        return self.network(pad_sequence(rows, batch_first=True), positions)


def train(label: str, task: Task, recipe: Recipe, examples: int, trainer: Trainer) -> tuple[Solver, Progress]:
    """Train on a set generated from the trainer's seed, and validate on 50 further examples."""
    training = task.draw("train", examples, trainer.seed)
    validation = task.draw("validation", 50, trainer.seed)

    def build() -> Solver:
        if recipe.network == "rnn" or recipe.network == "lstm":
            return TokenSolver(task, recipe.network, training[0].nodes)
        return (ObservedSolver if recipe.observed else GraphSolver)(task, recipe)

    def loss(solver: Solver, random: Random) -> Tensor:
        return solver.loss(random.choices(training, k=recipe.schedule.batch))

    return trainer.fit(
        Job(
            f"{label}-{recipe.network}-{examples}",
            (recipe, training),
            build,
            loss,
            lambda solver: solver.accuracy(validation),
            recipe.schedule,
        )
    )
