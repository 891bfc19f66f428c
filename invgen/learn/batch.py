"""Many graphs as the arrays of one disjoint graph."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invgen.learn.graph import Bit, Graph

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


class Batch(NamedTuple):
    bits: Floats
    """[N, len(Bit)]"""
    source: Integers
    target: Integers
    kind: Integers
    graph: Integers
    """[N]: which graph each node belongs to."""
    first: Integers
    """[G]: the first node of each graph."""


_ROWS = (np.arange(1 << len(Bit))[:, None] >> np.arange(len(Bit)) & 1).astype(np.float32)
"""The bits of each mask."""


def batch(graphs: Sequence[Graph]) -> Batch:
    sizes = np.array([len(graph.bits) for graph in graphs])
    first = sizes.cumsum() - sizes
    masks = np.fromiter(chain.from_iterable(graph.bits for graph in graphs), np.int64)
    flat = chain.from_iterable(chain.from_iterable(graph.edges for graph in graphs))
    edges = np.fromiter(flat, np.int64).reshape(-1, 3)
    shift = first.repeat([len(graph.edges) for graph in graphs])
    owner = np.arange(len(graphs)).repeat(sizes)
    return Batch(_ROWS[masks], edges[:, 0] + shift, edges[:, 1] + shift, edges[:, 2].copy(), owner, first)
