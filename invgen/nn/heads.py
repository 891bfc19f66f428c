"""Output heads. Each reads u [N, in_width]: the final node states beside the annotations."""

import torch
from torch import Tensor, nn

from invgen.nn.segments import segment_max, segment_sum


def mlp(in_width: int, width: int, out_width: int) -> nn.Sequential:
    """One tanh hidden layer and a linear output."""
    return nn.Sequential(nn.Linear(in_width, width), nn.Tanh(), nn.Linear(width, out_width))


def segment_log_softmax(scores: Tensor, graph: Tensor, count: int) -> Tensor:
    """Normalise scores [N] over the nodes of each of `count` graphs; graph [N] says which."""
    shifted = scores - segment_max(scores.detach(), graph, count)[graph]
    return shifted - segment_sum(shifted.exp()[:, None], graph, count)[graph, 0].log()


class NodeSelection(nn.Module):
    """One score per node, to be normalised by `segment_log_softmax`."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.score = mlp(in_width, width, 1)
        self.gate = nn.Linear(in_width, 1)

    def forward(self, u: Tensor) -> Tensor:
        """u [N, in_width] -> scores [N]."""
        return (self.score(u) * torch.sigmoid(self.gate(u)))[:, 0]


class Aggregation(nn.Module):
    """One vector per graph: the gated sum of its nodes. An empty graph gives zero."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(in_width, width)
        self.value = nn.Linear(in_width, width)

    def forward(self, u: Tensor, graph: Tensor, count: int, strength: Tensor | None = None) -> Tensor:
        """u [N, in_width] -> [count, width]. In a soft graph, strength [N] weighs the nodes."""
        rows = torch.sigmoid(self.gate(u)) * torch.tanh(self.value(u))
        if strength is not None:
            rows = rows * strength[:, None]
        return segment_sum(rows, graph, count)


class GraphLevel(nn.Module):
    """Class logits for each whole graph."""

    def __init__(self, in_width: int, width: int, classes: int) -> None:
        super().__init__()
        self.aggregate = Aggregation(in_width, width)
        self.classify = mlp(width, width, classes)

    def forward(self, u: Tensor, graph: Tensor, count: int) -> Tensor:
        """u [N, in_width], graph [N] -> logits [count, classes]."""
        return self.classify(torch.tanh(self.aggregate(u, graph, count)))


class NodeAnnotation(nn.Module):
    """Logits of the next annotation bits, for each node separately."""

    def __init__(self, in_width: int, width: int, bits: int) -> None:
        super().__init__()
        self.bits = mlp(in_width, width, bits)

    def forward(self, u: Tensor) -> Tensor:
        """u [N, in_width] -> logits [N, bits]."""
        return self.bits(u)
