"""Supervision from the true graph after a sentence. Both losses are means over the batch."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from invgen.nn.ggtnn.graph import SoftGraph
from invgen.nn.ggtnn.transformations import EdgeEdit, Proposal


def node_loss(proposal: Proposal, strength: Tensor, types: Tensor) -> Tensor:
    """Cross-entropy under the best matching of proposals to true nodes, padded to [B, P] and [B, P, T].

    The loss is a sum over matched pairs, so an assignment solver finds the best of the P! orders in P^3.
    """
    logits = proposal.strength[:, :, None]
    cost = softplus(logits) - logits * strength[:, None, :]  # [B, proposed, true]
    cost = cost - torch.log_softmax(proposal.types, -1) @ types.transpose(1, 2)
    matches = torch.tensor([linear_sum_assignment(each)[1].tolist() for each in cost.detach().numpy()])
    return cost.gather(2, matches[..., None]).sum() / len(cost)


def edge_loss(edit: EdgeEdit, before: SoftGraph, true_edges: Tensor) -> Tensor:
    """Cross-entropy of the edited edges. Those of `before` must be 0 or 1, as under teacher forcing."""
    logits = torch.where(before.edges > 0.5, -edit.clear, edit.set)
    return binary_cross_entropy_with_logits(logits, true_edges, before.pairs, reduction="sum") / len(logits)
