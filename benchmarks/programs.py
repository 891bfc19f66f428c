"""Runs the table of whole programs and prints right, wrong, undecided and time by shape.

python -m benchmarks.programs [--table sv-comp] [--predator] [--one-process] [--plot cactus.png]
"""

from __future__ import annotations

import csv
import json
import os
import re
import resource
import shlex
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import click
from tqdm import tqdm

from invgen.kernel import replay
from invgen.project.analysis import Job, analyse
from invgen.project.sources import Source
from invgen.report.terminal import table
from invgen.settings import NO_MODEL, Settings

LIMIT = 20
_KINDS = {"valid-deref": "deref", "valid-free": "free", "valid-memtrack": "leak"}
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
MODEL = click.option(
    "--model",
    callback=lambda _, __, name: name if name in (None, NO_MODEL) else os.path.abspath(name),
    help="A model's file, or `none`.",
)


class Row(NamedTuple):
    root: Path
    path: str
    flags: list[str]
    expected: str
    """`safe`, or `unsafe:` and the kind of bug."""
    shape: str


class Run(NamedTuple):
    row: Row
    verdict: str
    cpu: float
    seconds: float
    """From source to verdict."""
    disjuncts: Sequence[int] = ()
    megabytes: float = 0
    replay: float = 0
    """The part of `cpu` that the kernel took, if the run was in this process."""

    @property
    def mark(self) -> str:
        decided = self.verdict.partition(":")[0]
        if decided not in ("safe", "unsafe"):
            return "undecided"
        return "right" if decided == self.row.expected.partition(":")[0] else "wrong"


def rows(yardsticks: Path, corpora: Path, name: str = "programs") -> Iterator[Row]:
    with open(yardsticks / f"{name}.tsv", encoding="utf-8") as stream:
        for row in csv.DictReader(stream, delimiter="\t"):
            flags = [
                flag.replace("{include}", str(yardsticks / "include")) for flag in shlex.split(row["flags"])
            ]
            kind = row.get("kind") or _KINDS.get(row["fails"], "")
            expected = "safe" if row["expected"] == "safe" else "unsafe:" + kind
            shape = row.get("shape") or Path(row["path"]).parent.name
            yield Row(corpora / row["repo"], row["path"], flags, expected, shape)


def _timed(command: Sequence[str], row: Row) -> tuple[str, resource.struct_rusage]:
    with subprocess.Popen(
        [*command, row.path, *row.flags],
        cwd=row.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return output, usage


def own_process(row: Row, model: str | None = None) -> Run:
    options = f"infer --malloc-never-fails --property memory --timeout {LIMIT} --no-cache --format json"
    chosen = ["--model", model] if model else []
    output, usage = _timed([sys.executable, "-m", "invgen", *options.split(), *chosen], row)
    (result,) = json.loads(output)["results"]
    verdict = result["verdict"] + (":" + result["bug"]["kind"] if result["bug"] else "")
    return Run(
        row,
        verdict,
        usage.ru_utime + usage.ru_stime,
        result["stats"]["seconds"],
        [i["disjuncts"] for i in result["invariants"] if i["proved"]],
        usage.ru_maxrss / 1024,
    )


def this_process(row: Row, model: str | None = None) -> Run:
    settings = Settings(
        tuple(row.flags), malloc_never_fails=True, property="memory", timeout=LIMIT, model=model
    )
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + time.process_time()
    replays, check = [], replay.check

    def timed(*args: Any) -> replay.Proved:
        replays.append(-time.process_time())
        try:
            return check(*args)
        finally:
            replays.append(time.process_time())

    with chdir(row.root), patch.object(replay, "check", timed):
        (result,) = analyse(Job("infer", Source(row.path), settings))
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + time.process_time() - start
    verdict = result.verdict + (":" + result.bug.kind if result.bug else "")
    disjuncts = [i.disjuncts for i in result.invariants if i.proved]
    return Run(row, verdict, cpu, result.stats["seconds"], disjuncts, replay=sum(replays))


def predator(row: Row, yardsticks: Path) -> Run:
    verdict, cpu = _timed([sys.executable, str(yardsticks / "run-predator"), "--time"], row)[0].split("\t")[
        :2
    ]
    return Run(row, verdict, float(cpu), float(cpu))


def report(name: str, runs: Sequence[Run]) -> None:
    shapes = defaultdict(list)
    for run in runs:
        shapes[run.row.shape].append(run)
    lines = [(name, "programs", "right", "wrong", "undecided", "CPU s", "median s")]
    for shape, some in (*sorted(shapes.items()), ("all", runs)):
        marks = (sum(run.mark == mark for run in some) for mark in ("right", "wrong", "undecided"))
        times = sum(run.cpu for run in some), statistics.median(run.seconds for run in some)
        lines.append((shape, str(len(some)), *map(str, marks), f"{times[0]:.1f}", f"{times[1]:.3f}"))
    print("", *table(lines), sep="\n")
    trees = [run for run in runs if run.row.expected == "safe" and run.row.shape.startswith("tree")]
    print(f"safe tree programs proved: {sum(run.mark == 'right' for run in trees)} of {len(trees)}")
    if disjuncts := [count for run in runs for count in run.disjuncts]:
        print(f"disjuncts in an invariant: median {statistics.median(disjuncts):g}, largest {max(disjuncts)}")
    undecided = [run.cpu for run in runs if run.mark == "undecided"]
    print(f"undecided: {sum(undecided):.1f} s in all, {max(undecided, default=0):.1f} s at most")
    if proved := [run for run in runs if run.replay]:
        share = sum(run.replay for run in proved) / sum(run.cpu for run in proved)
        most = max(run.replay / run.cpu for run in proved)
        print(f"the kernel's replay: {share:.0%} of the time for the proved programs, {most:.0%} at most")
    if peak := max(run.megabytes for run in runs):
        print(f"peak memory: {peak:.0f} MB")
    for run in runs:
        if run.verdict != run.row.expected or run.cpu > 1.5:
            print(f"  {run.row.path}: {run.verdict}, expected {run.row.expected} ({run.cpu:.1f} s)")


def cactus(tools: dict[str, list[Run]], path: Path) -> None:
    from itertools import accumulate

    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, runs in tools.items():
        times = list(accumulate(sorted(run.cpu for run in runs if run.mark == "right")))
        axes.plot(range(1, len(times) + 1), times, label=name)
    axes.set(xlabel="programs right", ylabel="total CPU seconds", yscale="log")
    axes.legend()
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--table", "table_name", type=click.Choice(["programs", "sv-comp"]), default="programs")
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose path matches.")
@click.option(
    "--one-process", is_flag=True, help="Analyse all files in this process, and start none for each."
)
@click.option("--both", is_flag=True, help="Measure one process for each file, and one for all.")
@click.option(
    "--predator", "peer", is_flag=True, help="Run Predator too. PREDATOR_BUILD names its build folder."
)
@MODEL
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Write a cactus plot.")
def main(
    yardsticks: Path,
    corpora: Path,
    table_name: str,
    only: str,
    one_process: bool,
    both: bool,
    peer: bool,
    model: str | None,
    plot: Path | None,
) -> None:
    tools: dict[str, Callable[[Row], Run]] = (
        {"invgen": partial(own_process, model=model)} if both or not one_process else {}
    )
    tools |= {"invgen, one process": partial(this_process, model=model)} if both or one_process else {}
    tools |= {"Predator": lambda row: predator(row, yardsticks)} if peer else {}
    runs: dict[str, list[Run]] = defaultdict(list)
    for row in tqdm(
        [row for row in rows(yardsticks, corpora, table_name) if re.search(only, row.path)], disable=None
    ):
        for name, tool in tools.items():
            runs[name].append(tool(row))
    for name in tools:
        report(name, runs[name])
    if plot:
        cactus(runs, plot)
    sys.exit(any(run.mark == "wrong" for name in tools if name != "Predator" for run in runs[name]))


if __name__ == "__main__":
    main()
