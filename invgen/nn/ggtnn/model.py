"""The GGT-NN pipeline: one round of transformations per statement, and a read-out per query."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from invgen.nn.ggtnn.answers import ANSWERS
from invgen.nn.ggtnn.encoder import Sentence, SentenceEncoder
from invgen.nn.ggtnn.graph import Nodes, SoftGraph
from invgen.nn.ggtnn.losses import edge_loss, node_loss
from invgen.nn.ggtnn.transformations import EdgeUpdate, NodeAddition, NodeUpdate, SoftPropagation, Summary
from invgen.nn.heads import Aggregation, NodeSelection


@dataclass(frozen=True)
class Language:
    """What the data fix about a model."""

    classes: tuple[int, ...]  # for each word, its embedding row; word 0 is PAD
    names: tuple[int, ...]  # for each node type, the word that names it
    edge_types: int
    new_nodes: int  # the most that one sentence adds
    answer_length: int = 1


@dataclass(frozen=True)
class Architecture:
    """What the user chooses."""

    width: int = 32  # of node states
    hidden: int = 48  # of sentence vectors and hidden layers
    word_width: int = 16
    statement_steps: int = 1  # of propagation before a statement edits the graph; 0 for none
    query_steps: int = 3
    answer: Literal["word", "set", "sequence"] = "word"
    direct_reference: bool = True
    memory: bool = False  # whether node states outlive a sentence; if not, the graph is the only memory
    jitter: float = 0.0  # see SoftPropagation
    capacity: int = 32  # `read` makes no node beyond this many, which bounds the cost of a bad model


class Listen(nn.Module):
    """Node state update, direct reference and propagation. Statements and queries each have one."""

    def __init__(self, language: Language, shape: Architecture, steps: int) -> None:
        super().__init__()
        self.update = NodeUpdate(shape.word_width, shape.hidden, shape.width, shape.direct_reference)
        self.propagate = SoftPropagation(shape.width, language.edge_types, steps, shape.jitter)
        self.memory = shape.memory

    def forward(self, graph: SoftGraph, sentence: Sentence) -> SoftGraph:
        if not self.memory:
            graph = replace(graph, states=torch.zeros_like(graph.states))
        graph = replace(graph, states=self.update(graph, sentence))
        return replace(graph, states=self.propagate(graph))


class GGTNN(nn.Module):
    """Start from `empty`, `read` each statement and `ask`. Only `imitate` takes a true graph."""

    def __init__(self, language: Language, shape: Architecture) -> None:
        super().__init__()
        self.language = language
        self.shape = shape
        word, hidden, node = shape.word_width, shape.hidden, shape.word_width + shape.width
        self.encoder = SentenceEncoder(language.classes, language.names, word, hidden)
        self.statement = Listen(language, shape, shape.statement_steps)
        self.summary = Summary(shape.width, hidden)
        self.add_nodes = NodeAddition(word, hidden, 2 * hidden, hidden, language.new_nodes)
        self.edit_edges = EdgeUpdate(node, 2 * hidden, hidden, language.edge_types)
        self.query = Listen(language, shape, shape.query_steps)
        self.aggregate = Aggregation(node, hidden)
        self.normalise = nn.LayerNorm(hidden)  # the paper's tanh saturates early and stops the learning
        self.vote = NodeSelection(node, hidden)
        self.answer = ANSWERS[shape.answer](hidden, len(language.classes), language.answer_length)

    def empty(self, count: int) -> SoftGraph:
        return SoftGraph.empty(count, len(self.language.names), self.language.edge_types, self.shape.width)

    def read(self, graph: SoftGraph, words: Tensor, soft: bool = False) -> SoftGraph:
        """The graph after the statements words [B, L]. Edits are rounded to 0 or 1 unless `soft`."""
        graph, sentence, context = self._listen(graph, words)
        proposal = self.add_nodes(graph, sentence, context)
        strength, types = proposal.soft() if soft else proposal.rounded()
        fits = graph.sizes[:, None] + (strength > 0).cumsum(1) <= self.shape.capacity
        graph = self._append(graph, strength * fits, types, sentence)
        edges = self.edit_edges(graph, sentence, context).apply(graph.edges) * (graph.pairs > 0)
        return replace(graph, edges=edges if soft else edges.round())

    def imitate(self, graph: SoftGraph, words: Tensor, truth: SoftGraph) -> tuple[SoftGraph, Tensor]:
        """Teacher forcing: the true next graph with the model's node states, and the loss of its edits.

        `truth` must list the nodes of `graph` first, in the same order. Its states are not read.
        """
        graph, sentence, context = self._listen(graph, words)
        strength, types = truth.added_since(graph, self.language.new_nodes)
        loss = node_loss(self.add_nodes(graph, sentence, context), strength, types)
        graph = self._append(graph, strength, types, sentence)
        loss = loss + edge_loss(self.edit_edges(graph, sentence, context), graph, truth.edges)
        return replace(graph, edges=truth.edges), loss

    def ask(self, graph: SoftGraph, words: Tensor) -> Tensor:
        """Logits for the queries words [B, L], to be given to `answer.loss` or `answer.decode`."""
        sentence = self.encoder(words)
        graph = self.query(graph, sentence)
        count, n = graph.strength.shape
        u = torch.cat([graph.types @ sentence.type_vectors, graph.states], -1).flatten(0, 1)  # [B n, W + D]
        aggregate = self.aggregate(
            u, torch.arange(count).repeat_interleave(n), count, graph.strength.flatten()
        )
        by_type = ((self.vote(u).view(count, n) * graph.strength)[..., None] * graph.types).sum(1)  # [B, T]
        votes = u.new_zeros(count, len(self.language.classes)).index_add(1, self.encoder.names, by_type)
        return self.answer(self.normalise(aggregate), votes)

    def _listen(self, graph: SoftGraph, words: Tensor) -> tuple[SoftGraph, Sentence, Tensor]:
        sentence = self.encoder(words)
        graph = self.statement(graph, sentence)
        return graph, sentence, torch.cat([sentence.vector, self.summary(graph)], -1)

    def _append(self, graph: SoftGraph, strength: Tensor, types: Tensor, sentence: Sentence) -> SoftGraph:
        """A new node hears the sentence that made it, and so knows its role when its edges are decided."""
        new = Nodes(strength, types, types.new_zeros(*strength.shape, self.shape.width))
        return graph.append(replace(new, states=self.statement.update(new, sentence)))
