"""Runs a trained model without torch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from invgen import clock, interrupts
from invgen.learn.graph import Graph, Outputs
from invgen.settings import NO_MODEL

if TYPE_CHECKING:
    from invgen.learn.session import Session

SHIPPED = Path(__file__).with_name("model.onnx")
REMEMBERED = 20_000


class Model:
    """The file is opened at once. With none it is the shipped model, opened when a graph first needs it."""

    def __init__(self, path: Path | None = None) -> None:
        self._session = _open(path) if path else None
        self._known: dict[object, Outputs] = {}

    def run(self, graphs: Sequence[Graph]) -> list[Outputs]:
        """The outputs for each graph. Equal graphs get the same object."""
        if len(self._known) > REMEMBERED:
            self._known.clear()
        keys = [(tuple(graph.bits), tuple(graph.edges)) for graph in graphs]
        found = list(map(self._known.get, keys))
        if new := {key: graph for key, graph, known in zip(keys, graphs, found, strict=True) if not known}:
            self._session = self._session or _open(SHIPPED)
            self._known.update(zip(new, self._session.run(list(new.values())), strict=True))
        return [known or self._known[key] for key, known in zip(keys, found, strict=True)]


def _open(path: Path) -> Session:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Otherwise onnxruntime reports to its maker.
    with clock.paused(), interrupts.postponed():
        from invgen.learn.session import Session
    return Session(path)


@cache
def load(name: str | None) -> Model | None:
    """As `--model` names it: the shipped model by default, and None for `none`."""
    return None if name == NO_MODEL else Model(None if name is None else Path(name))
