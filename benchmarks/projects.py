"""Runs the table of real projects, and prints the share of their functions that is proved.

python -m benchmarks.projects [--only REGEX] [--save results.json]
"""

from __future__ import annotations

import csv
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path

import click

import invgen
from benchmarks.programs import FOLDER, MODEL
from invgen import ir
from invgen.ir import facts
from invgen.project.planning import plan
from invgen.project.shelf import Shelf
from invgen.report import json
from invgen.report.terminal import table
from invgen.results import Result
from invgen.settings import Settings

VERDICTS = ("safe", "unsafe", "unknown", "error")


def repeating(paths: list[str], settings: Settings) -> Iterator[tuple[str, str]]:
    """The file and name of each function that loops or recurses, itself or in a callee."""
    shelf = Shelf(settings.timeout)
    for job in plan("infer", paths, settings, shelf).jobs:
        unit, _ = shelf.unit(job.source.path, job.settings)
        for name in unit.defined:
            program = unit.program(name)
            code = (instruction for function in program.functions.values() for instruction in function.code)
            if facts.recursive(program) or any(isinstance(i, ir.Head) and not i.unrolled for i in code):
                yield job.source.path, name


def line(name: str, results: Sequence[Result]) -> tuple[str, ...]:
    counts, seconds = Counter(r.verdict for r in results), sum(r.stats["seconds"] for r in results)
    share = counts["safe"] / max(len(results), 1)
    return name, str(len(results)), *(str(counts[v]) for v in VERDICTS), f"{share:.0%}", f"{seconds:.0f}"


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the projects whose name matches.")
@click.option("--jobs", default=1, show_default=True, help="Processes.")
@click.option("--save", type=click.File("w", encoding="utf-8"), help="Write all results as a JSON report.")
@MODEL
def main(
    yardsticks: Path,
    corpora: Path,
    only: str,
    jobs: int,
    model: str | None,
    save: click.utils.LazyFile | None,
) -> None:
    with open(yardsticks / "projects.tsv", encoding="utf-8") as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if re.search(only, row["repo"])]
    lines, everything, loops = [("project", "functions", *VERDICTS, "proved", "seconds")], [], set()
    for row in rows:
        options = {"malloc_never_fails": True, "property": "memory", "timeout": 10, "model": model}
        flags = tuple(shlex.split(row["flags"] or ""))
        with chdir(corpora / row["repo"]):
            paths = [str(path) for pattern in row["files"].split() for path in sorted(Path().glob(pattern))]
            results = invgen.infer(*paths, cpp_flags=flags, jobs=jobs, **options)
            loops.update(repeating(paths, Settings(flags, **options)))
        lines.append(line(row["repo"], results))
        everything += results
    lines.append(line("all", everything))
    lines.append(line("that loop or recurse", [r for r in everything if (r.file, r.entry) in loops]))
    bases = Counter(r.contract.basis if r.contract else "main" for r in everything if r.verdict == "safe")
    print(*table(lines), "", "proofs by basis: " + ", ".join(f"{n} {b}" for b, n in bases.items()), sep="\n")
    for code, count in Counter(r.cause.code for r in everything if r.cause).most_common():
        print(f"{count:4} {code}")
    for result in (result for result in everything if result.bug):
        print(f"unsafe: {result.entry}: {result.bug.span}: {result.bug.message}")
    if save:
        save.write(json.render(everything))


if __name__ == "__main__":
    main()
