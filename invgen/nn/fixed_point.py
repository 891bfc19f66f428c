"""The original graph neural network (Scarselli et al. 2009), a baseline for gated propagation."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from invgen.nn.propagation import Messages


class FixedPoint(nn.Module):
    """Solves h = tanh(W x + mean of the neighbours' messages). It can stand in for `Propagation`.

    Every row of every message matrix is scaled to an absolute sum of at most `contraction`, so the step
    is a contraction in the maximum norm and has one fixed point. Gradients come from the Almeida-Pineda
    iteration at that point, so memory does not grow with the number of steps.
    """

    def __init__(
        self, width: int, edge_types: int, contraction: float = 0.9, tolerance: float = 1e-4
    ) -> None:
        super().__init__()
        if not 0 < contraction < 1:
            raise ValueError("the contraction factor must lie strictly between 0 and 1")
        self.contraction = contraction
        self.tolerance = tolerance
        self.own = nn.Linear(width, width)
        self.messages = Messages(width, edge_types)

    def transition(
        self, labels: Tensor, source: Tensor, target: Tensor, kind: Tensor
    ) -> Callable[[Tensor], Tensor]:
        """The contraction on states [N, D] for this graph."""
        reads, writes = self.messages.routes(source, target, kind)
        receivers = writes // 2
        share = 1 / torch.bincount(receivers)[receivers].to(labels.dtype)
        matrix = self.messages.maps.weight
        bounded = {
            "maps.weight": matrix / (matrix.abs().sum(1, keepdim=True) / self.contraction).clamp(min=1)
        }
        own = self.own(labels)

        def step(states: Tensor) -> Tensor:
            heard = functional_call(self.messages, bounded, (states, reads, writes, share))
            incoming, outgoing = heard.chunk(2, 1)
            return torch.tanh(own + incoming + outgoing)

        return step

    def forward(self, labels: Tensor, source: Tensor, target: Tensor, kind: Tensor) -> Tensor:
        """labels [N, D] -> the fixed point [N, D]."""
        step = self.transition(labels, source, target, kind)
        with torch.no_grad():
            point = self._solve(step, torch.zeros_like(labels))
        states = step(point)
        if states.requires_grad:
            probe = point.clone().requires_grad_()
            image = step(probe)

            def through_the_loop(gradient: Tensor) -> Tensor:
                """Solve z = gradient + z J, where J is the Jacobian of the step."""
                return self._solve(
                    lambda z: gradient + torch.autograd.grad(image, probe, z, retain_graph=True)[0], gradient
                )

            states.register_hook(through_the_loop)
        return states

    def _solve(self, step: Callable[[Tensor], Tensor], value: Tensor) -> Tensor:
        """Iterate until the change is small, for at most the steps that the contraction should need."""
        for _ in range(1 + math.ceil(math.log(self.tolerance, self.contraction))):
            previous, value = value, step(value)
            if (value - previous).abs().max() <= self.tolerance * value.abs().max():
                break
        return value
