"""The verifier's GGS-NN: one propagation model under the five heads of the paper's algorithm."""

import torch
from torch import Tensor, nn

from invgen.learn.graph import Bit, Edge, Predicate
from invgen.nn.heads import GraphLevel, NodeAnnotation, NodeSelection
from invgen.nn.propagation import Propagation

WIDTH = 32
STEPS = 5


class HeapNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        both = WIDTH + len(Bit)
        self.propagation = Propagation(WIDTH, len(Edge), STEPS)
        self.propagation.amplify(2.0)
        self.needed = GraphLevel(both, WIDTH, 2)
        self.predicate = GraphLevel(both, WIDTH, len(Predicate))
        self.witness = NodeSelection(both, WIDTH)
        self.end = NodeSelection(both, WIDTH)
        self.explained = NodeAnnotation(both, WIDTH, 1)

    def forward(
        self, bits: Tensor, source: Tensor, target: Tensor, kind: Tensor, graph: Tensor, first: Tensor
    ) -> tuple[Tensor, ...]:
        """The fields of `Batch` in, those of `Outputs` out."""
        states = self.propagation(nn.functional.pad(bits, (0, WIDTH - len(Bit))), source, target, kind)
        u = torch.cat([states, bits], 1)  # [N, WIDTH + bits]
        count = first.shape[0]
        return (
            self.needed(u, graph, count),
            self.predicate(u, graph, count),
            self.witness(u),
            self.end(u),
            self.explained(u)[:, 0],
        )
