"""The state of a GGT-NN: a batch of graphs whose nodes, types and edges are beliefs."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class Nodes:
    """B rows of n slots. A slot of strength 0 is padding."""

    strength: Tensor  # [B, n] belief that the node exists
    types: Tensor  # [B, n, T] distribution over node types
    states: Tensor  # [B, n, D]


@dataclass(frozen=True)
class SoftGraph(Nodes):
    """Each graph's nodes fill its first slots; n is the size of the largest graph, and at least 1."""

    edges: Tensor  # [B, n, n, Y] belief in an edge u -> v of type y

    @staticmethod
    def empty(count: int, node_types: int, edge_types: int, width: int) -> "SoftGraph":
        return SoftGraph(
            torch.zeros(count, 1),
            torch.zeros(count, 1, node_types),
            torch.zeros(count, 1, width),
            torch.zeros(count, 1, 1, edge_types),
        )

    @property
    def sizes(self) -> Tensor:
        """The number of nodes of each graph, [B]."""
        return (self.strength > 0).sum(1)

    @property
    def pairs(self) -> Tensor:
        """Belief that both ends of a pair exist, [B, n, n, 1]."""
        return self.strength[:, :, None, None] * self.strength[:, None, :, None]

    def select(self, rows: Tensor) -> "SoftGraph":
        """The graphs with the given indices, without the padding that only the others needed."""
        n = max(1, int(self.sizes[rows].max()))
        return SoftGraph(
            self.strength[rows, :n], self.types[rows, :n], self.states[rows, :n], self.edges[rows, :n, :n]
        )

    def append(self, new: Nodes) -> "SoftGraph":
        """Add nodes with no edges. One of strength 0 gets no slot, so it never costs anything."""
        made = new.strength > 0
        row = made.nonzero()[:, 0]
        slot = (self.sizes[:, None] + made.cumsum(1) - 1)[made]
        extra = max(0, int((self.sizes + made.sum(1)).max()) - self.strength.shape[1])
        return SoftGraph(
            pad(self.strength, (0, extra)).index_put((row, slot), new.strength[made]),
            pad(self.types, (0, 0, 0, extra)).index_put((row, slot), new.types[made]),
            pad(self.states, (0, 0, 0, extra)).index_put((row, slot), new.states[made]),
            pad(self.edges, (0, 0, 0, extra, 0, extra)),
        )

    def added_since(self, earlier: "SoftGraph", slots: int) -> tuple[Tensor, Tensor]:
        """Strengths [B, slots] and types [B, slots, T] of the nodes that `earlier` does not have yet."""
        if int((self.sizes - earlier.sizes).max()) > slots:
            raise ValueError(f"a sentence adds more than {slots} nodes")
        index = torch.arange(len(self.strength))[:, None], earlier.sizes[:, None] + torch.arange(slots)
        return pad(self.strength, (0, slots))[index], pad(self.types, (0, 0, 0, slots))[index]
