"""Compares the prover with brute force: `valid` on every small heap, and `invalid` on the heap it gives.

Usage: python -m benchmarks.prover_vs_enumeration [--count N] [--first SEED] [--extra-cells N] [--defined]
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from typing import NamedTuple

from benchmarks import defined_entailments, small_heaps
from benchmarks.entailment_generator import FAMILIES, Generator
from invgen.errors import Deadline, OutOfTime
from invgen.inference.entail import Invalid, Valid, decide
from invgen.logic.formula import Formula

SECONDS = 0.25
DEFINED_CELLS = 3


class Comparison(NamedTuple):
    family: str
    answer: str
    heaps: int
    objection: str | None = None


def compare(seed: int, extra_cells: int = 0) -> Comparison:
    name, family = list(FAMILIES.items())[seed % len(FAMILIES)]
    left, right = Generator(family, str(seed)).entailment()
    return _compared(name, left, right, family.offsets, family.cells + extra_cells)


def compare_defined(name: str, seed: int, extra_cells: int = 0) -> Comparison:
    left, right = defined_entailments.Generator(name, str(seed)).entailment()
    return _compared(name, left, right, [0], DEFINED_CELLS + extra_cells)


def _compared(name: str, left: Formula, right: Formula, offsets: list[int], cells: int) -> Comparison:
    try:
        answer = decide(left, right, Deadline.after(SECONDS))
    except OutOfTime:
        return Comparison(name, "unknown", 0)
    if isinstance(answer, Valid):
        heap, tried = small_heaps.counterexample(left, right, offsets, cells)
        return Comparison(name, "valid", tried, heap and f"{left} does not entail {right}: {heap}")
    if not isinstance(answer, Invalid):
        return Comparison(name, "unknown", 0)
    heap = small_heaps.numbered(answer.heap)
    sides = [small_heaps.holds(side, *heap, offsets) for side in (left, right)]
    objection = None if sides == [True, False] else f"{left} and {right} are {sides} of {answer.heap}"
    return Comparison(name, "invalid", 1, objection)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--extra-cells", type=int, default=0)
    parser.add_argument("--defined", action="store_true", help="over defined predicates, not built-in ones")
    options = parser.parse_args()
    names = list(defined_entailments.TEXTS if options.defined else FAMILIES)
    counts = {name: Counter[str]() for name in (*names, "all")}
    for seed in range(options.first, options.first + options.count):
        family, answer, heaps, objection = (
            compare_defined(names[seed % len(names)], seed, options.extra_cells)
            if options.defined
            else compare(seed, options.extra_cells)
        )
        for row in (family, "all"):
            counts[row].update({answer: 1, "heaps": heaps, "wrong": int(objection is not None)})
        if objection:
            print(f"seed {seed}: wrongly {answer}: {objection}", flush=True)
    for name, row in counts.items():
        print(
            f"{name}:", ", ".join(f"{row[k]} {k}" for k in ("valid", "invalid", "unknown", "heaps", "wrong"))
        )
    return int(counts["all"]["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
