"""The differentiable edits of a soft graph (Johnson 2017, section 3)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from invgen.nn.ggtnn.encoder import Sentence
from invgen.nn.ggtnn.graph import Nodes, SoftGraph
from invgen.nn.propagation import GatedUpdate, Propagation
from invgen.nn.segments import segment_sum


class NodeUpdate(nn.Module):
    """Every node hears the sentence; then, by direct reference, what it says of the node's own type."""

    def __init__(self, word_width: int, sentence_width: int, width: int, direct_reference: bool) -> None:
        super().__init__()
        self.everyone = GatedUpdate(word_width + sentence_width, width)
        self.named = GatedUpdate(word_width + sentence_width, width) if direct_reference else None

    def forward(self, nodes: Nodes, sentence: Sentence) -> Tensor:
        """The new states, [B, n, D]."""
        x = nodes.types @ sentence.type_vectors  # [B, n, W]
        heard = sentence.vector[:, None].expand(-1, x.shape[1], -1)
        states = self.everyone(torch.cat([x, heard], -1), nodes.states)
        if self.named is None:
            return states
        return self.named(torch.cat([x, nodes.types @ sentence.references], -1), states)


class SoftPropagation(nn.Module):
    """`Propagation` over the edges of non-zero belief, each message weighted by that belief.

    Where one edge type brings a node a total weight above 1, its messages are averaged. A node with
    sixty neighbours then hears what one with six does, which lets a model outgrow its training graphs.
    In training, `jitter` is the log-normal spread of the shares in that average, so that the model cannot
    come to rely on proportions that hold only in small graphs.
    """

    def __init__(self, width: int, edge_types: int, steps: int, jitter: float = 0.0) -> None:
        super().__init__()
        self.jitter = jitter
        self.propagation = Propagation(width, edge_types, steps)
        self.propagation.amplify(2.5)

    def forward(self, graph: SoftGraph) -> Tensor:
        """The new states, [B, n, D]."""
        belief = graph.edges * graph.pairs
        b, u, v, y = belief.nonzero(as_tuple=True)
        source, target = b * belief.shape[1] + u, b * belief.shape[1] + v
        inbox, _ = self.propagation.messages.routes(target, source, y)  # one per receiver, type and direction

        def total(values: Tensor) -> Tensor:
            return segment_sum(values[:, None], inbox, 2 * belief[:, :, 0].numel())[inbox, 0]

        weight = belief[b, u, v, y].repeat(2)
        share = weight * torch.exp(self.jitter * torch.randn_like(weight)) if self.training else weight
        weight = total(weight).clamp(max=1) * share / total(share)
        states = self.propagation(graph.states.flatten(0, 1), source, target, y, weight)
        return states.view_as(graph.states)


class Summary(nn.Module):
    """Features that some node of the graph has. A maximum, unlike a sum, does not drift with size."""

    def __init__(self, width: int, out_width: int) -> None:
        super().__init__()
        self.features = nn.Linear(width, out_width)

    def forward(self, nodes: Nodes) -> Tensor:
        """[B, out_width]; zero for an empty graph."""
        return (torch.relu(self.features(nodes.states)) * nodes.strength[..., None]).amax(1)


@dataclass(frozen=True)
class Proposal:
    """Logits for P new nodes per graph."""

    strength: Tensor  # [B, P]
    types: Tensor  # [B, P, T]

    def soft(self) -> tuple[Tensor, Tensor]:
        return torch.sigmoid(self.strength), torch.softmax(self.types, -1)

    def rounded(self) -> tuple[Tensor, Tensor]:
        """Definite nodes, in order of type so that equal graphs get equal slots."""
        kinds, order = self.types.argmax(-1).sort(dim=1, stable=True)
        made = self.strength.gather(1, order) > 0
        return made.to(self.types.dtype), torch.eye(self.types.shape[-1])[kinds]


class NodeAddition(nn.Module):
    """A GRU proposes P nodes. Each picks its type by matching what is known about every type."""

    def __init__(self, word_width: int, sentence_width: int, context_width: int, width: int, slots: int):
        super().__init__()
        self.slots = slots
        self.width = width
        self.describe = nn.Linear(word_width + sentence_width + 1, width)
        self.advance = GatedUpdate(context_width + width, width)
        self.emit = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1 + width))

    def forward(self, graph: SoftGraph, sentence: Sentence, context: Tensor) -> Proposal:
        present = (graph.types * graph.strength[..., None]).amax(1)[..., None]  # [B, T, 1]
        names = sentence.type_vectors.expand(len(context), -1, -1)
        # Centred and scaled, so that one input among a hundred is noticed early in training.
        types = torch.relu(self.describe(torch.cat([names, sentence.references, 8 * present - 4], -1)))
        inputs = torch.cat([context, types.amax(1)], -1)
        states = [context.new_zeros(len(context), self.width)]
        for _ in range(self.slots):
            states.append(self.advance(inputs, states[-1]))
        emitted = self.emit(torch.stack(states[1:], 1))  # [B, P, 1 + H]
        return Proposal(emitted[..., 0], emitted[..., 1:] @ types.transpose(1, 2))


@dataclass(frozen=True)
class EdgeEdit:
    """Logits [B, n, n, Y] of setting an absent edge and of clearing a present one."""

    set: Tensor
    clear: Tensor

    def apply(self, edges: Tensor) -> Tensor:
        return edges * torch.sigmoid(-self.clear) + (1 - edges) * torch.sigmoid(self.set)


class EdgeUpdate(nn.Module):
    """One hidden layer per ordered pair. Its input map is split by end, and so runs once per node."""

    def __init__(self, node_width: int, context_width: int, width: int, edge_types: int) -> None:
        super().__init__()
        self.node = nn.Linear(node_width, width)
        self.context = nn.Linear(context_width, width)
        self.ends = nn.Linear(width, 2 * width)
        self.between = nn.Linear(2 * edge_types + 1, width, bias=False)
        self.edit = nn.Linear(width, 2 * edge_types)
        nn.init.constant_(self.edit.bias, -3.0)  # start by leaving the graph alone

    def forward(self, graph: SoftGraph, sentence: Sentence, context: Tensor) -> EdgeEdit:
        own = torch.cat([graph.types @ sentence.type_vectors, graph.states], -1)
        source, target = self.ends(torch.relu(self.node(own) + self.context(context)[:, None])).chunk(2, -1)
        same = torch.eye(own.shape[1]).expand(len(own), -1, -1)[..., None]
        between = self.between(torch.cat([graph.edges, graph.edges.transpose(1, 2), same], -1))
        hidden = between.add_(source[:, :, None]).add_(target[:, None, :]).relu_()  # [B, n, n, H]
        return EdgeEdit(*self.edit(hidden).chunk(2, -1))
