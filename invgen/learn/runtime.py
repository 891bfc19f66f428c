"""Runs a trained model without torch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from invgen.errors import InputError
from invgen.learn.batch import Batch, Outputs, batch
from invgen.learn.graph import VOCABULARY, Graph

SHIPPED = Path(__file__).with_name("model.onnx")
FORMAT_KEY = "invgen.model"
REMEMBERED = 20_000


class Model:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: cannot read the model: {error.strerror}") from error
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path}: not a model written by `invgen train`, or cut short") from error
        version = self._session.get_modelmeta().custom_metadata_map.get(FORMAT_KEY)
        if version is None:
            raise InputError(f"{path}: not a model written by `invgen train`")
        if version != str(VOCABULARY):
            raise InputError(
                f"{path}: model format {version}, but this invgen reads format {VOCABULARY}; upgrade it"
            )
        self._known: dict[object, Outputs] = {}

    def run(self, graphs: Sequence[Graph]) -> list[Outputs]:
        """The outputs for each graph. Equal graphs get the same object."""
        if len(self._known) > REMEMBERED:
            self._known.clear()
        keys = [(tuple(graph.bits), tuple(graph.edges)) for graph in graphs]
        new = {key: graph for key, graph in zip(keys, graphs, strict=True) if key not in self._known}
        if new:
            arrays = batch(list(new.values()))
            outputs = self._session.run(None, dict(zip(Batch._fields, arrays, strict=True)))
            # Rounding hides the last bits, which depend on what else was in the batch.
            needed, predicate, *by_node = (np.round(array, 2) for array in outputs)
            for index, (key, first) in enumerate(zip(new, arrays.first.tolist(), strict=True)):
                nodes = slice(first, first + len(key[0]))
                self._known[key] = Outputs(
                    needed[index], predicate[index], *(array[nodes] for array in by_node)
                )
        return [self._known[key] for key in keys]


@cache
def load(path: str | None) -> Model:
    return Model(SHIPPED if path is None else Path(path))
