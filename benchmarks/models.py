"""Compares models, and `none`, on one table or on C programs: verdicts, time, and first candidates.

python -m benchmarks.models [--table programs|functions|sv-comp] [--model MODEL]... [FILE...]

Each analysis has a forked process of its own, with every module and model already loaded.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import click
from tqdm import tqdm

from benchmarks import functions, programs
from invgen.inference import proving
from invgen.inference.attempt import Attempt, attempt
from invgen.inference.guesses import Guesses
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.ir.points import Point
from invgen.learn import decode, runtime
from invgen.learn.graph import Graph
from invgen.logic.formula import Formula
from invgen.project.analysis import Job, analyse
from invgen.project.sources import Source
from invgen.prove.checker import Found
from invgen.report.terminal import table
from invgen.settings import NO_MODEL, Settings

SHIPPED = "shipped"


class Row(NamedTuple):
    root: Path
    path: str
    settings: Settings

    def __str__(self) -> str:
        return ":".join((self.path, *self.settings.functions))


class Run(NamedTuple):
    verdict: str
    """A library is `safe` if all its functions are."""
    seconds: float
    """Of CPU time, without the compiler's."""
    decoding: float
    loops: int
    """Those with a proved invariant."""
    at_once: int
    """Those of them whose first candidate was the proved one, before it was shortened."""
    attempts: tuple[tuple[str, bool, float], ...] = ()
    """The strategy of each, whether it gave a proof, and its CPU time."""


def rows(yardsticks: Path, corpora: Path, name: str, files: Sequence[str]) -> list[Row]:
    settings = Settings(malloc_never_fails=True, property="memory", timeout=programs.LIMIT)
    if files:
        return [Row(Path.cwd(), path, settings) for path in files]
    if name == "functions":
        listed = functions.rows(yardsticks, corpora, "")
        return [Row(corpora, row.path, row.settings(programs.LIMIT)) for row in listed]
    whole = programs.rows(yardsticks, corpora, name)
    return [Row(row.root, row.path, replace(settings, cpp_flags=tuple(row.flags))) for row in whole]


def _measured(row: Row) -> Run:
    first: dict[tuple[Formula | None, Point], Formula] = {}
    is_first: dict[Point, bool] = {}
    invariant, search, decoding = Guesses.invariant, decode.search, [0.0]

    def noted(guesses: Guesses, point: Point) -> Formula:
        if formula := invariant(guesses, point):
            is_first[point] = first.setdefault((guesses.requires, point), formula) == formula
        return formula

    def clocked(function: Callable[..., Any], *args: Any) -> Any:
        start, value = time.process_time(), function(*args)
        decoding[0] += time.process_time() - start
        return value

    def timed(*args: Any) -> Iterator[object]:
        drafts = search(*args)
        return iter(lambda: clocked(next, drafts, None), None)

    def logged(task: Task, strategy: Strategy, *args: Any) -> Attempt:
        start, proved = time.process_time(), False
        try:
            made = attempt(task, strategy, *args)
            proved = isinstance(made.outcome, Found)
            return made
        finally:
            attempts.append((strategy.label, proved, time.process_time() - start))

    attempts: list[tuple[str, bool, float]] = []
    os.chdir(row.root)
    start = time.process_time()
    with (
        mock.patch.object(Guesses, "invariant", noted),
        mock.patch.object(decode, "search", timed),
        mock.patch.object(proving, "attempt", logged),
    ):
        results = analyse(Job("infer", Source(row.path), row.settings))
    proved = (invariant.point for result in results for invariant in result.invariants if invariant.proved)
    loops = [is_first[point] for point in proved if point in is_first]
    verdict = next((result.verdict for result in results if result.verdict != "safe"), "safe")
    return Run(verdict, time.process_time() - start, decoding[0], len(loops), sum(loops), tuple(attempts))


def run(row: Row, model: str) -> Run:
    name = None if model == SHIPPED else model if model == NO_MODEL else os.path.abspath(model)
    if loaded := runtime.load(name):
        loaded.run([Graph([0], [(0, 0, 0)], [], {})])
    for module in ("invgen.inference.driver", "invgen.inference.library.function", "z3"):
        import_module(module)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(_measured, [row._replace(settings=replace(row.settings, model=name))])


def report(names: Sequence[str], runs: dict[str, list[Run]]) -> None:
    together = list(zip(*runs.values(), strict=True))
    shared = [all(one.verdict == "safe" for one in row) for row in together]
    lines = [
        (
            "model",
            "safe",
            "unsafe",
            "other",
            "CPU s",
            "decoding s",
            "failed attempts s",
            "first candidate",
            "all rows, s",
        )
    ]
    for model, own in runs.items():
        safe, unsafe = (sum(one.verdict == verdict for one in own) for verdict in ("safe", "unsafe"))
        common = [one for one, is_shared in zip(own, shared, strict=True) if is_shared]
        _, *columns, _ = zip(*common, Run("", 0, 0, 0, 0), strict=True)
        failed = sum(seconds for one in common for _, proved, seconds in one.attempts if not proved)
        seconds, decoding, loops, at_once = map(sum, columns)
        counts = map(str, (safe, unsafe, len(own) - safe - unsafe))
        total = sum(one.seconds for one in own)
        times = (f"{part:.1f}" for part in (seconds, decoding, failed))
        lines.append((model, *counts, *times, f"{at_once}/{loops}", f"{total:.1f}"))
    print(*table(lines), f"Times and candidates are for the {sum(shared)} that all prove.", sep="\n")
    for name, row in zip(names, together, strict=True):
        times = [one.seconds for one in row]
        if len({one.verdict for one in row}) > 1 or max(times) > 0.5 + 1.5 * min(times):
            print(f"  {name}:", ", ".join(f"{one.verdict} ({one.seconds:.1f} s)" for one in row))


@click.command(help=__doc__)
@click.argument("files", nargs=-1)
@click.option("--yardsticks", type=Path, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=Path, default="../corpora", show_default=True)
@click.option("--table", "name", type=click.Choice(["programs", "functions", "sv-comp"]), default="programs")
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose `path:function` matches.")
@click.option("--model", "models", multiple=True, default=[SHIPPED, NO_MODEL], show_default=True)
@click.option("--save", type=Path, help="Write every run as JSON.")
def main(
    files: Sequence[str],
    yardsticks: Path,
    corpora: Path,
    name: str,
    only: str,
    models: Sequence[str],
    save: Path | None,
) -> None:
    listed = rows(yardsticks.resolve(), corpora.resolve(), name, files)
    chosen = [row for row in listed if re.search(only, str(row))]
    runs: dict[str, list[Run]] = {model: [] for model in models}
    for row in tqdm(chosen, disable=None):
        for model, own in runs.items():
            own.append(run(row, model))
    if save:
        save.write_text(json.dumps({"rows": list(map(str, chosen)), "runs": runs}), encoding="utf-8")
    report(list(map(str, chosen)), runs)


if __name__ == "__main__":
    main()
