"""Gated propagation over typed edges (Li et al. 2016, section 3.2)."""

import torch
from torch import Tensor, nn

from invgen.nn.segments import segment_sum


class GatedUpdate(nn.Module):
    """The GRU of both papers. Unlike `nn.GRUCell`, it resets the state before the matrix."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(in_width + width, 2 * width)
        self.candidate = nn.Linear(in_width + width, width)

    def forward(self, inputs: Tensor, states: Tensor) -> Tensor:
        """inputs [..., in_width], states [..., D] -> [..., D]."""
        update, reset = torch.sigmoid(self.gates(torch.cat([inputs, states], -1))).chunk(2, -1)
        candidate = torch.tanh(self.candidate(torch.cat([inputs, reset * states], -1)))
        return states + update * (candidate - states)


class Messages(nn.Module):
    """What each node hears from its neighbours: one affine map per edge type and direction."""

    def __init__(self, width: int, edge_types: int) -> None:
        super().__init__()
        self.width = width
        self.edge_types = edge_types
        self.maps = nn.Linear(width, 2 * edge_types * width)

    def routes(self, source: Tensor, target: Tensor, kind: Tensor) -> tuple[Tensor, Tensor]:
        """For each edge in each direction, the row it reads and the row it adds to, both [2E]."""
        stride = 2 * self.edge_types
        reads = torch.cat([source * stride + kind, target * stride + self.edge_types + kind])
        return reads, torch.cat([2 * target, 2 * source + 1])

    def forward(self, states: Tensor, reads: Tensor, writes: Tensor, weight: Tensor | None = None) -> Tensor:
        """states [N, D] -> [N, 2D], the sums over incoming and over outgoing edges."""
        sent = self.maps(states).reshape(-1, self.width).index_select(0, reads)  # [2E, D]
        if weight is not None:
            sent = sent * weight[:, None]
        return segment_sum(sent, writes, 2 * states.shape[0]).reshape(-1, 2 * self.width)


class Propagation(nn.Module):
    """`steps` rounds of messages and gated updates with one set of weights.

    A batch is one disjoint graph, so time and memory are linear in nodes plus edges.
    """

    def __init__(self, width: int, edge_types: int, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.messages = Messages(width, edge_types)
        self.update = GatedUpdate(2 * width, width)

    def forward(
        self, states: Tensor, source: Tensor, target: Tensor, kind: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        """states [N, D] and int64 edge lists [E] -> states [N, D].

        `weight` [2E] scales the messages along the edges, then those against them.
        """
        routes = self.messages.routes(source, target, kind)
        for _ in range(self.steps):
            states = self.update(self.messages(states, *routes, weight), states)
        return states

    def amplify(self, gain: float) -> None:
        """Scale the weights that carry a message from one node's state into the next one's.

        Torch's initial weights shrink a signal about tenfold per edge. Where an answer lies several edges
        away, calling this once on a new module gives training a gradient to follow.
        """
        with torch.no_grad():
            self.messages.maps.weight.mul_(gain)
            self.update.candidate.weight.mul_(gain)
