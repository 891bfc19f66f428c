"""Between words and graphs on one side and tensors on the other."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from invgen.nn.ggtnn.encoder import PAD
from invgen.nn.ggtnn.graph import SoftGraph
from invgen.nn.ggtnn.model import Language
from invgen.studies.stories.story import Graph, Story, Words

_UNKNOWN = 1


class Vocabulary:
    """Everything that the training stories name. Names to which `kinds` gives one kind share an embedding."""

    def __init__(self, stories: Sequence[Story], kinds: Mapping[str, str]) -> None:
        steps = [step for story in stories for step in story]
        questions = [question for step in steps for question in step.questions]
        self.node_types = sorted({node for story in stories for node in story[-1].graph.nodes})
        self.edge_types = sorted({relation for step in steps for _, relation, _ in step.graph.edges})
        said = {word for step in steps for word in step.words}
        said |= {word for question in questions for word in question.words + question.answer}
        self.words = ["<pad>", "<unknown>", *sorted(said.union(self.node_types))]
        self._word = {word: index for index, word in enumerate(self.words)}
        self._node = {node: index for index, node in enumerate(self.node_types)}
        self._edge = {relation: index for index, relation in enumerate(self.edge_types)}
        classes = [f"<{kinds[word]}>" if word in kinds else word for word in self.words]
        sizes = ([0, *(len(step.graph.nodes) for step in story)] for story in stories)
        self.language = Language(
            classes=tuple(classes.index(each) for each in classes),
            names=tuple(self._word[node] for node in self.node_types),
            edge_types=len(self.edge_types),
            new_nodes=max(after - before for story in sizes for before, after in pairwise(story)),
            answer_length=max((len(question.answer) for question in questions), default=1),
        )

    def encode_words(self, sentences: Sequence[Words]) -> Tensor:
        rows = np.full((len(sentences), max(map(len, sentences))), PAD)
        for row, sentence in zip(rows, sentences, strict=True):
            row[: len(sentence)] = [self._word.get(word, _UNKNOWN) for word in sentence]
        return torch.from_numpy(rows)

    def encode_graphs(self, graphs: Sequence[Graph], width: int) -> SoftGraph:
        count, n = len(graphs), max(1, *(len(graph.nodes) for graph in graphs))
        types = np.zeros((count, n, len(self.node_types)), np.float32)
        edges = np.zeros((count, n, n, len(self.edge_types)), np.float32)
        for row, graph in enumerate(graphs):
            for slot, node in enumerate(graph.nodes):
                types[row, slot, self._node[node]] = 1
            for source, relation, target in graph.edges:
                edges[row, source, target, self._edge[relation]] = 1
        one_hot = torch.from_numpy(types)
        return SoftGraph(one_hot.sum(-1), one_hot, torch.zeros(count, n, width), torch.from_numpy(edges))

    def decode_graphs(self, batch: SoftGraph) -> list[Graph]:
        edges: list[list[tuple[int, str, int]]] = [[] for _ in batch.strength]
        for row, source, target, relation in (batch.edges > 0.5).nonzero().tolist():
            edges[row].append((source, self.edge_types[relation], target))
        return [
            Graph(tuple(self.node_types[node] for node in nodes[:size]), tuple(sorted(links)))
            for nodes, size, links in zip(
                batch.types.argmax(-1).tolist(), batch.sizes.tolist(), edges, strict=True
            )
        ]
