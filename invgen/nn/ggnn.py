"""The GG-NN, which gives one output, and the GGS-NN, which gives a sequence (Li et al. 2016)."""

import copy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from invgen.nn.graphs import Graphs
from invgen.nn.heads import GraphLevel, NodeAnnotation, NodeSelection
from invgen.nn.propagation import Propagation


class NodeEncoder(nn.Module):
    """Starts each state as the annotation followed by zeros, propagates, and returns what heads read.

    `propagation` is a `Propagation`, or a `FixedPoint` for the original GNN.
    """

    def __init__(self, propagation: nn.Module, width: int, bits: int) -> None:
        super().__init__()
        if bits > width:
            raise ValueError(f"{bits} annotation bits do not fit in states of width {width}")
        self.propagation = propagation
        self.width = width
        self.bits = bits

    @staticmethod
    def gated(width: int, bits: int, edge_types: int, steps: int, gain: float = 2.0) -> "NodeEncoder":
        propagation = Propagation(width, edge_types, steps)
        propagation.amplify(gain)
        return NodeEncoder(propagation, width, bits)

    def forward(self, graphs: Graphs) -> Tensor:
        """u [N, D + L]."""
        states = pad(graphs.annotations, (0, self.width - self.bits))
        states = self.propagation(states, graphs.source, graphs.target, graphs.kind)
        return torch.cat([states, graphs.annotations], 1)


class GGNN(nn.Module):
    """Classifies each graph or, when `classes` is None, selects one of its nodes."""

    def __init__(self, encoder: NodeEncoder, classes: int | None = None) -> None:
        super().__init__()
        self.encoder = encoder
        read, width = encoder.width + encoder.bits, encoder.width
        self.head = NodeSelection(read, width) if classes is None else GraphLevel(read, width, classes)

    def forward(self, graphs: Graphs) -> Tensor:
        """Logits [count, classes], or [count, most nodes] with nodes numbered within their graph."""
        return self.read_out(self.encoder(graphs), graphs)

    def read_out(self, u: Tensor, graphs: Graphs) -> Tensor:
        if isinstance(self.head, NodeSelection):
            return graphs.by_graph(self.head(u))
        return self.head(u, graphs.graph, graphs.count)


class GGSNN(nn.Module):
    """Emits an output and rewrites the annotations, which are the only memory between output steps.

    With `shared`, both heads read one propagation; otherwise annotations get their own copy of it.
    """

    def __init__(self, encoder: NodeEncoder, classes: int | None = None, shared: bool = True) -> None:
        super().__init__()
        self.output = GGNN(encoder, classes)
        self.annotation_encoder = None if shared else copy.deepcopy(encoder)
        self.annotate = NodeAnnotation(encoder.width + encoder.bits, encoder.width, encoder.bits)

    def step(self, graphs: Graphs) -> tuple[Tensor, Tensor]:
        """The logits of one output, and those of the next annotations [N, L]."""
        u = self.output.encoder(graphs)
        for_annotations = u if self.annotation_encoder is None else self.annotation_encoder(graphs)
        return self.output.read_out(u, graphs), self.annotate(for_annotations)

    def forward(self, graphs: Graphs, length: int, observed: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Output logits [count, length, choices] and annotation logits [length, N, L].

        Annotations are latent: each step's soft ones feed the next. To train on observed annotations, pass
        the true ones after each step but the last, [length - 1, N, L], and supervise the annotation logits.
        """
        outputs: list[Tensor] = []
        annotations: list[Tensor] = []
        for step in range(length):
            if step:
                following = torch.sigmoid(annotations[-1]) if observed is None else observed[step - 1]
                graphs = replace(graphs, annotations=following)
            output, annotation = self.step(graphs)
            outputs.append(output)
            annotations.append(annotation)
        return torch.stack(outputs, 1), torch.stack(annotations)
