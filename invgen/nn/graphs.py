"""Annotated graphs, and batches of them as one disjoint graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Graphs:
    annotations: Tensor  # [N, L]
    source: Tensor  # [E]
    target: Tensor  # [E]
    kind: Tensor  # [E]
    graph: Tensor  # [N] which graph each node belongs to, in rising order
    count: int

    @staticmethod
    def single(annotations: Tensor, edges: Sequence[tuple[int, int, int]]) -> "Graphs":
        """One graph, from (source, kind, target) triples."""
        source, kind, target = torch.tensor(edges, dtype=torch.int64).reshape(-1, 3).unbind(1)
        return Graphs(annotations, source, target, kind, torch.zeros(len(annotations), dtype=torch.int64), 1)

    @staticmethod
    def union(parts: Sequence["Graphs"]) -> "Graphs":
        nodes, edges, counts = torch.tensor(
            [(part.graph.shape[0], part.kind.shape[0], part.count) for part in parts]
        ).unbind(1)
        shift = (nodes.cumsum(0) - nodes).repeat_interleave(edges)
        return Graphs(
            torch.cat([part.annotations for part in parts]),
            torch.cat([part.source for part in parts]) + shift,
            torch.cat([part.target for part in parts]) + shift,
            torch.cat([part.kind for part in parts]),
            torch.cat([part.graph for part in parts]) + (counts.cumsum(0) - counts).repeat_interleave(nodes),
            int(counts.sum()),
        )

    def by_graph(self, scores: Tensor) -> Tensor:
        """Node scores [N] as logits [count, most nodes], with -inf where a graph has no such node."""
        position = torch.arange(len(scores)) - torch.searchsorted(self.graph, self.graph)
        table = scores.new_full((self.count, int(position.max()) + 1), float("-inf"))
        return table.index_put((self.graph, position), scores)
