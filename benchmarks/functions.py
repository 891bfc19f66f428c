"""Runs the table of single functions, and checks that each precondition admits the row's `min_pre`.

python -m benchmarks.functions [--only REGEX] [--verbose]
"""

from __future__ import annotations

import csv
import re
import shlex
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
from tqdm import tqdm

from benchmarks.programs import FOLDER, LIMIT, MODEL
from invgen.c import frontend
from invgen.heap.evaluate import satisfies
from invgen.heap.sample import sample, small
from invgen.heap.snapshot import Snapshot
from invgen.ir.points import ENTRY, EXIT
from invgen.kernel.execution.naming import Naming
from invgen.layout import LENT
from invgen.logic.formula import Cell, Formula
from invgen.logic.parser import parse, parse_contract
from invgen.project.analysis import Job, analyse
from invgen.project.sources import Source
from invgen.results import Result
from invgen.settings import Settings

LARGEST = 20


class Row(NamedTuple):
    path: str
    flags: tuple[str, ...]
    function: str
    expected: str
    min_pre: str

    def settings(self, timeout: float) -> Settings:
        return Settings(self.flags, (), (self.function,), None, True, "memory", timeout)

    def infer(self, timeout: float, model: str | None = None) -> Result:
        return analyse(Job("infer", Source(self.path), replace(self.settings(timeout), model=model)))[0]

    def naming(self) -> Naming:
        return Naming(frontend.load(self.path, self.settings(LIMIT)).program(self.function))


def rows(yardsticks: Path, corpora: Path, only: str) -> Iterator[Row]:
    with open(yardsticks / "functions.tsv", encoding="utf-8") as stream:
        for row in csv.DictReader(stream, delimiter="\t"):
            if re.search(only, f"{row['path']}:{row['function']}"):
                path = str(corpora / row["repo"] / row["path"])
                yield Row(
                    path, tuple(shlex.split(row["flags"])), row["function"], row["expected"], row["min_pre"]
                )


def intended(shorthand: str) -> str:
    """As a formula. `min_pre.tsv` has a model-labelled translation of each shorthand that follows no rule."""
    with open(Path(__file__).with_name("min_pre.tsv"), encoding="utf-8") as stream:
        table = dict(csv.reader(stream, delimiter="\t"))
    return table.get(shorthand) or re.sub(r"dll\((\w+)\)", r"dll(\1, NULL, _, NULL)", shorthand).replace(
        "&", "*"
    )


def printed_precondition(result: Result, naming: Naming) -> Formula:
    """Read back from the report."""
    contract = next(item for item in result.contracts if item.function == result.entry)
    scope = naming.scope(((contract.function, EXIT),))
    return parse_contract(
        contract.requires, "emp", scope, set(re.findall(r"[\w$]+", contract.requires))
    ).requires


def _owned(formula: Formula, naming: Naming) -> Formula:
    """A heap block is one way to lend memory."""

    def plain(cell: Cell) -> Cell:
        return cell._replace(
            layout=naming.program.layouts.get(cell.layout.name.removeprefix(LENT)) or cell.layout
        )

    return tuple(
        case._replace(atoms=tuple(plain(a) if isinstance(a, Cell) else a for a in case.atoms))
        for case in formula
    )


def _parts(heap: Snapshot) -> Iterator[Snapshot]:
    """The heap, none of it, and the part that the arguments reach without each kind of field: the rest is a frame."""
    yield from (heap, heap._replace(blocks={}))
    offsets = {leaf.offset for block in heap.blocks.values() for leaf in block.layout.pointers}
    for skipped in (None, *sorted(offsets)):
        reached = [value.sym for value in heap.values.values() if value.sym in heap.blocks]
        for sym in reached:
            fields = heap.blocks[sym].fields.items()
            reached += {v.sym for at, v in fields if at != skipped and v.sym in heap.blocks} - set(reached)
        yield heap._replace(blocks={sym: heap.blocks[sym] for sym in reached})


def admits(row: Row, result: Result) -> bool:
    naming, rng = row.naming(), Random(0)
    point = ((row.function, ENTRY),)
    requires = _owned(printed_precondition(result, naming), naming)
    models = [
        sample(case, naming.site(point).names, sizes, rng)
        for case in parse(intended(row.min_pre), naming.scope(point))
        for size in range(LARGEST + 1)
        for sizes in (small(rng, size), lambda segment, depth, size=size: size)  # type: ignore[misc]
    ]
    heaps = [model.snapshot for model in models if model]
    assert heaps, f"no heap satisfies {row.min_pre}"
    return all(any(satisfies(part, requires) for part in _parts(heap)) for heap in heaps)


def mark(row: Row, result: Result) -> str:
    if result.verdict not in ("safe", "unsafe"):
        return "undecided"
    if result.verdict != row.expected:
        return "wrong"
    return "right" if result.verdict == "unsafe" or admits(row, result) else "narrow"


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose `path:function` matches.")
@click.option("--timeout", default=float(LIMIT), show_default=True, help="Seconds for each function.")
@click.option("--verbose", is_flag=True, help="Print every row, not only the misses and the slow ones.")
@MODEL
def main(
    yardsticks: Path, corpora: Path, only: str, timeout: float, verbose: bool, model: str | None
) -> None:
    marks, seconds, bugs = Counter[str](), [], Counter[bool]()
    for row in tqdm(list(rows(yardsticks, corpora, only)), disable=None):
        result = row.infer(timeout, model)
        marks[outcome := mark(row, result)] += 1
        seconds.append(result.stats["seconds"])
        bugs[outcome == "right"] += row.expected == "unsafe"
        if verbose or outcome != "right" or seconds[-1] > 1.5:
            requires = [item.requires for item in result.contracts if item.function == row.function]
            place = "/".join(Path(row.path).parts[-2:])
            detail = "; ".join(filter(None, [result.reason, *requires]))
            tqdm.write(f"{outcome} {place}:{row.function} ({seconds[-1]:.2f} s) {result.verdict}: {detail}")
    print(", ".join(f"{marks[name]} {name}" for name in ("right", "narrow", "undecided", "wrong")))
    print(f"bugs found: {bugs[True]} of {bugs.total()}")
    print(f"seconds: median {statistics.median(seconds):.3f}, total {sum(seconds):.1f}")
    sys.exit(marks["wrong"] > 0)


if __name__ == "__main__":
    main()
