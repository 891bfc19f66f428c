"""Tries the exports on both tables: `--emit c` and then `check` on each proof, and each bug's driver.

python -m benchmarks.round_trip [--only REGEX] [--timeout SECONDS]
"""

from __future__ import annotations

import csv
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
from tqdm import tqdm

from benchmarks.programs import FOLDER, LIMIT
from invgen.c.frontend import Unit, load
from invgen.errors import Deadline, OutOfTime
from invgen.export import Inexpressible, comments, driver, smtlib, witness
from invgen.export.placement import Text
from invgen.export.targets import export
from invgen.inference.driver import analyse as infer
from invgen.inference.entail import Invalid, Valid, decide
from invgen.inference.outcome import Analysis
from invgen.logic import smtlib as reader
from invgen.project.analysis import Job, analyse
from invgen.project.faults import describe
from invgen.project.sources import Source
from invgen.report import html
from invgen.report.pictures import illustrated
from invgen.report.terminal import table
from invgen.settings import Settings

SANITIZER = {
    "deref": "AddressSanitizer: (SEGV|[a-z]+-(buffer-(over|under)flow|use-after-[a-z]+)|unknown-crash)",
    "free": "AddressSanitizer: (attempting (double-)?free|SEGV)",
    "leak": "LeakSanitizer: detected memory leaks",
    "assert": "AddressSanitizer: ABRT",
}
"""What it must report for each kind of bug."""
PASSED = "passed"


class Case(NamedTuple):
    unit: Unit
    path: str
    settings: Settings
    analysis: Analysis
    scratch: Path


def annotated_copy_checks(case: Case) -> str:
    data = comments.emit(case.unit, Text(case.path), [case.analysis.result], case.settings)
    copy = case.scratch / Path(case.path).name
    copy.write_bytes(data)
    settings = replace(
        case.settings, cpp_flags=(*case.settings.cpp_flags, "-iquote", str(Path(case.path).parent))
    )
    job = Job("check", Source(str(copy)), settings)
    (result,) = analyse(job)
    if result.verdict != "safe":
        return f"check gives {result.verdict}: {result.reason}"
    again = export("c", job._replace(command="infer")).documents
    return PASSED if [document.data for document in again] == [data] else "emitting again changes the file"


def driver_fails(case: Case) -> str:
    result = case.analysis.result
    assert result.bug
    (case.scratch / "driver.c").write_text(driver.emit(case.unit, case.path, result, case.settings))
    built = subprocess.run(
        driver.command(case.settings, result.bug), cwd=case.scratch, capture_output=True, text=True
    )
    if built.returncode:
        return "does not compile: " + next(
            line for line in built.stderr.splitlines() if re.search("error|undef", line)
        )
    ran = subprocess.run(
        [case.scratch / "driver"], stdin=subprocess.DEVNULL, capture_output=True, timeout=LIMIT
    )
    report = ran.stderr.decode(errors="replace")
    if ran.returncode and re.search(SANITIZER[result.bug.kind], report):
        return PASSED
    return f"expected {result.bug.kind}, got {re.findall('ERROR: .*', report)[:1] or 'no report'}"


def entailments_are_proved_again(case: Case) -> str:
    """By invgen's own reader of the format, which knows no integers and no tree with a hole."""
    result, proof = case.analysis
    assert proof and result.entry
    unread = False
    for problem in smtlib.emit(case.unit, result.entry, proof, case.settings):
        try:
            answer = decide(*reader.parse(problem, case.path), Deadline.after(LIMIT))
        except (reader.Inexpressible, OutOfTime):
            answer = None
        if isinstance(answer, Invalid):
            return "invalid " + problem.partition("\n")[0]
        unread |= not isinstance(answer, Valid)
    return "written, but not all decided" if unread else PASSED


def witness_is_written(case: Case) -> str:
    return witness.emit(case.unit, case.path, case.analysis.result, case.settings) and PASSED


def page_has_pictures(case: Case) -> str:
    result = illustrated(case.unit, case.analysis.result, case.settings)
    html.render([result])
    bare = (result.bug and not result.bug.pictures) or any(not loop.pictures for loop in result.invariants)
    return "a picture is missing" if bare else PASSED


TRIALS: dict[str, tuple[tuple[str, ...], Callable[[Case], str]]] = {
    "c": (("safe",), annotated_copy_checks),
    "driver": (("unsafe",), driver_fails),
    "smtlib": (("safe",), entailments_are_proved_again),
    "witness": (("unsafe",), witness_is_written),
    "html": (("safe", "unsafe"), page_has_pictures),
}


def outcomes(path: str, entry: str, settings: Settings, trials: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    unit = load(path, settings)
    analysis = infer(unit, path, entry, settings)
    for name in trials:
        verdicts, trial = TRIALS[name]
        if analysis.result.verdict in verdicts and (name != "witness" or entry == "main"):
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    yield name, trial(Case(unit, path, settings, analysis, Path(scratch)))
                except Inexpressible as cause:
                    yield name, f"refused: {cause}"
                except Exception as problem:
                    yield name, describe(problem)


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose path matches.")
@click.option("--timeout", type=float, default=LIMIT, show_default=True)
@click.option("--trial", "trials", type=click.Choice(list(TRIALS)), multiple=True, default=list(TRIALS))
def main(yardsticks: Path, corpora: Path, only: str, timeout: float, trials: tuple[str, ...]) -> None:
    counts: dict[tuple[str, str], Counter[bool]] = defaultdict(Counter)
    for name in ("programs.tsv", "functions.tsv"):
        with open(yardsticks / name, encoding="utf-8") as stream:
            rows = [row for row in csv.DictReader(stream, delimiter="\t") if re.search(only, row["path"])]
        for row in tqdm(rows, desc=name, disable=None):
            flags = (
                flag.replace("{include}", str(yardsticks / "include")) for flag in shlex.split(row["flags"])
            )
            entry = row.get("function", "main")
            settings = Settings(tuple(flags), (), (entry,), None, True, "memory", timeout)
            with chdir(corpora / row["repo"]):
                try:
                    found = list(outcomes(row["path"], entry, settings, trials))
                except Exception as problem:
                    found = [("infer", describe(problem))]
            for trial, outcome in found:
                counts[trial, name][outcome == PASSED] += 1
                if outcome != PASSED:
                    tqdm.write(f"{trial}: {row['path']} ({entry}): {outcome}")
    lines = [(*key, str(count[True]), str(count.total())) for key, count in sorted(counts.items())]
    print("", *table([("export", "table", "passed", "of"), *lines]), sep="\n")
    sys.exit(any(count[False] for (trial, _), count in counts.items() if trial in ("c", "driver")))


if __name__ == "__main__":
    main()
