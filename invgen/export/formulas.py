"""`--emit formulas`: what proofs teach, as the training file of a formula set."""

from __future__ import annotations

from collections.abc import Iterable

from invgen.inference.outcome import Analysis
from invgen.learn import dataset
from invgen.learn.outline import outlines

NAME = "train.txt"


def taught(analyses: Iterable[Analysis]) -> list[str]:
    proofs = filter(None, (analysis.proof for analysis in analyses))
    return [
        text
        for proof in proofs
        for text in outlines([*proof.invariants.values(), *(f for c in proof.contracts.values() for f in c)])
    ]


def emit(analyses: Iterable[Analysis]) -> bytes:
    return dataset.written(dict.fromkeys(taught(analyses))).encode()


def merged(files: Iterable[bytes]) -> bytes:
    texts = (text for file in files for text in file.decode().splitlines()[1:])
    return dataset.written(dict.fromkeys(texts)).encode()
