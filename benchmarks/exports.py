"""Exports each proof, has Viper and VeriFast check it, and prints the shares and the causes of the rest.

    python -m benchmarks.exports samples|functions|programs|projects [--only REGEX] [--every N] [--damage]

Viper needs SILICON_JAR (see .ci/viper), and VeriFast `verifast` on the PATH.
"""

from __future__ import annotations

import csv
import re
import shlex
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import click
from tqdm import tqdm

from benchmarks import functions, programs, verifiers
from benchmarks.programs import FOLDER, LIMIT
from invgen.c import frontend
from invgen.errors import InputError
from invgen.export import Inexpressible, verifast, viper
from invgen.inference.driver import analyse
from invgen.project.planning import plan
from invgen.project.shelf import Shelf
from invgen.settings import Settings

TOOLS: dict[str, tuple[Callable[..., str], Callable[[list[str]], list[str | None]], str | None]] = {
    "viper": (viper.emit, verifiers.viper, verifiers.SILICON),
    "verifast": (lambda *args: verifast.emit(*args).single(), verifiers.verifast, verifiers.VERIFAST),
}

PROJECT = "srdja/Collections-C"


class Task(NamedTuple):
    folder: Path
    path: str
    entry: str
    settings: Settings


def tasks(table: str, yardsticks: Path, corpora: Path) -> Iterator[Task]:
    if table == "samples":
        folder = Path(__file__).parents[1] / "programs"
        for path in sorted(folder.glob("*.c")):
            if path.read_text(encoding="utf-8").startswith("// expect: safe"):
                yield Task(folder, path.name, "main", Settings())
    elif table == "functions":
        for row in functions.rows(yardsticks, corpora, ""):
            if row.expected == "safe":
                yield Task(
                    corpora, str(Path(row.path).relative_to(corpora)), row.function, row.settings(LIMIT)
                )
    elif table == "projects":
        with open(yardsticks / "projects.tsv", encoding="utf-8") as stream:
            chosen = [row for row in csv.DictReader(stream, delimiter="\t") if row["repo"] == PROJECT]
        yield from (task for row in chosen for task in _project(corpora / row["repo"], row))
    else:
        for root, name, flags, expected, _ in programs.rows(yardsticks, corpora):
            settings = Settings(tuple(flags), malloc_never_fails=True, property="memory", timeout=LIMIT)
            yield from [Task(root, name, "main", settings)] * (expected == "safe")


def _project(root: Path, row: dict[str, str]) -> list[Task]:
    settings = Settings(
        tuple(shlex.split(row["flags"])), malloc_never_fails=True, property="memory", timeout=10
    )
    with chdir(root):
        paths = [str(path) for pattern in row["files"].split() for path in sorted(Path().glob(pattern))]
        jobs = plan("infer", paths, settings, Shelf(settings.timeout)).jobs
        units = [(job, load(root, job.source.path, job.settings)) for job in jobs]
    return [Task(root, job.source.path, name, job.settings) for job, unit in units for name in unit.defined]


@lru_cache(maxsize=16)
def load(folder: Path, path: str, settings: Settings) -> frontend.Unit:
    """The functions of a file share what its client has found."""
    return frontend.load(path, settings)


def exported(task: Task, tools: tuple[str, ...]) -> Iterator[tuple[str, str | Inexpressible]]:
    """Each tool with its file, if the task is proved."""
    folder, path, entry, settings = task
    try:
        unit = load(folder, path, settings)
        analysis = analyse(unit, path, entry, settings)
    except InputError:
        return
    for tool in tools if analysis.proof else ():
        try:
            yield tool, TOOLS[tool][0](unit, path, [analysis], settings)
        except Inexpressible as cause:
            yield tool, cause


def checked(tool: str, texts: dict[str, str]) -> dict[str, str | None]:
    return dict(zip(texts, TOOLS[tool][1](list(texts.values())), strict=True))


def readability(tasks: dict[str, Task], exports: dict[str, str | Inexpressible]) -> None:
    """How far the functions of VeriFast's exports are from the source."""
    codes = {
        name: text.rpartition(verifast.PROGRAM)[2] for name, text in exports.items() if isinstance(text, str)
    }
    ratios = (
        code.count("\n") / (tasks[name].folder / tasks[name].path).read_bytes().count(b"\n")
        for name, code in codes.items()
    )
    print(
        f"  without its header, the median export has {statistics.median(ratios):.1f} lines for each of the source"
    )
    for mark, what in (
        (", inlined", "inline a function"),
        ("goto ", "have a `goto`"),
        ("while (true)", "move a loop's test"),
    ):
        print(f"  {sum(mark in code for code in codes.values())} of {len(codes)} {what}")


def report(tool: str, exports: dict[str, str | Inexpressible], damage: bool) -> bool:
    """False if a damaged export was accepted."""
    start = time.perf_counter()
    verdicts = checked(tool, {name: text for name, text in exports.items() if isinstance(text, str)})
    accepted = [name for name, verdict in verdicts.items() if verdict is None]
    share, seconds = len(accepted) / len(exports), time.perf_counter() - start
    print(f"{tool}: {len(accepted)} of {len(exports)} proofs accepted ({share:.0%}), in {seconds:.0f} s")
    causes = defaultdict(list)
    for name, export in exports.items():
        if isinstance(export, Inexpressible):
            causes[f"not exported: {export}"].append(name)
        elif verdicts[name]:
            causes["rejected"].append(f"{name}: {verdicts[name]}")
    for cause, names in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"  {len(names)} {cause}", *(f"      {name}" for name in names), sep="\n")
    if not damage:
        return True
    twins = {
        f"{name}, {how}": text for name in accepted for how, text in verifiers.damaged(str(exports[name]))
    }
    missed = [name for name, verdict in checked(tool, twins).items() if not verifiers.is_refuted(verdict)]
    print(f"  {len(twins) - len(missed)} of {len(twins)} damaged exports rejected", *missed, sep="\n      ")
    return not missed


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(["samples", "functions", "programs", "projects"]))
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose PATH:FUNCTION matches.")
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Only every Nth of those.")
@click.option(
    "--tool", "tools", type=click.Choice(list(TOOLS)), multiple=True, help="Default: all installed."
)
@click.option("--damage", is_flag=True, help="Also check each export with a `free` dropped, and repeated.")
def main(
    table: str, yardsticks: Path, corpora: Path, only: str, every: int, tools: tuple[str, ...], damage: bool
) -> None:
    installed = tuple(tool for tool in TOOLS if TOOLS[tool][2])
    if not installed or not set(tools) <= set(installed):
        raise click.UsageError("the verifier is not installed")
    exports: dict[str, dict[str, str | Inexpressible]] = defaultdict(dict)
    named = {f"{task.path}:{task.entry}": task for task in tasks(table, yardsticks, corpora)}
    for name in tqdm([name for name in named if re.search(only, name)][::every], "invgen", disable=None):
        with chdir(named[name].folder):
            for tool, export in exported(named[name], tools or installed):
                exports[tool][name] = export
    sound = [report(tool, found, damage) for tool, found in exports.items()]
    if any(isinstance(export, str) for export in exports["verifast"].values()):
        readability(named, exports["verifast"])
    sys.exit(not all(sound))


if __name__ == "__main__":
    main()
