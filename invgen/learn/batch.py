"""Many graphs as the arrays of one disjoint graph."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from invgen.learn.graph import Bit, Graph

Floats = np.ndarray[Any, np.dtype[np.float32]]
Integers = np.ndarray[Any, np.dtype[np.int64]]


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


_POSITIONS = np.arange(len(Bit))


def batch(graphs: Sequence[Graph]) -> Batch:
    sizes = np.array([len(graph.bits) for graph in graphs])
    first = sizes.cumsum() - sizes
    masks = np.fromiter(chain.from_iterable(graph.bits for graph in graphs), np.int64)
    flat = chain.from_iterable(chain.from_iterable(graph.edges for graph in graphs))
    edges = np.fromiter(flat, np.int64).reshape(-1, 3)
    shift = first.repeat([len(graph.edges) for graph in graphs])
    bits = (masks[:, None] >> _POSITIONS & 1).astype(np.float32)
    owner = np.arange(len(graphs)).repeat(sizes)
    return Batch(bits, edges[:, 0] + shift, edges[:, 1] + shift, edges[:, 2].copy(), owner, first)
