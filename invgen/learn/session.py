"""The one module that talks to onnxruntime."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import onnxruntime

from invgen.errors import InputError
from invgen.learn.batch import Batch, batch
from invgen.learn.graph import FORMAT_KEY, VOCABULARY, Graph, Outputs


class Session:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # It is planned anew for each size of batch.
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

    def run(self, graphs: Sequence[Graph]) -> Iterator[Outputs]:
        arrays = batch(graphs)
        outputs = self._session.run(None, dict(zip(Batch._fields, arrays, strict=True)))
        # Rounding hides the last bits, which depend on what else was in the batch.
        needed, predicate, witness, end, explained = (array.round(2).tolist() for array in outputs)
        for index, (graph, first) in enumerate(zip(graphs, arrays.first.tolist(), strict=True)):
            nodes = slice(first, first + len(graph.bits))
            yield Outputs(needed[index], predicate[index], witness[nodes], end[nodes], explained[nodes])
