"""Reductions over the rows that share an index, such as the nodes of one graph in a batch."""

from torch import Tensor


def segment_sum(rows: Tensor, segment: Tensor, count: int) -> Tensor:
    """Add rows [N, D] into [count, D], row i going to segment[i]."""
    # Not index_add: its ONNX export loses rows that share an index.
    return rows.new_zeros(count, rows.shape[1]).scatter_add(0, segment[:, None].expand_as(rows), rows)


def segment_max(scores: Tensor, segment: Tensor, count: int) -> Tensor:
    """The largest of scores [N] in each segment, [count]; -inf for an empty segment."""
    return scores.new_full((count,), float("-inf")).scatter_reduce(0, segment, scores, "amax")
