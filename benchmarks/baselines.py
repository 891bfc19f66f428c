"""Counts the faults of mutants.tsv that fail a baseline, at a few seconds each.

python -m benchmarks.baselines [--only REGEX] [--every N]

`benchmarks.mutants` runs the whole file for each fault. This analyses only the functions that the client blames
and the edited one, which get the verdicts that they have in a whole run. So the count is a lower bound. Each
file is also compared with itself, reformatted, on the functions that its faults edit.
"""

from __future__ import annotations

import csv
import itertools
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import chdir
from functools import cache
from pathlib import Path

import click

from benchmarks.mutants import reformatted
from benchmarks.programs import FOLDER
from invgen.baseline import changes, stored
from invgen.inference.library import evidence
from invgen.project.analysis import analyse
from invgen.project.planning import plan
from invgen.project.shelf import Shelf
from invgen.report import json
from invgen.results import Change, Result
from invgen.settings import Settings


class Version:
    """A file in a copy of its repository. Each function is analysed when it is first asked for."""

    def __init__(self, root: Path, path: str, settings: Settings) -> None:
        self.root, self.path, self.shelf = root, path, Shelf(settings.timeout)
        with chdir(root):
            (self.job,) = plan("infer", [path], settings, self.shelf).jobs
        self.result = cache(self._result)

    def _result(self, function: str) -> Result:
        with chdir(self.root):
            return analyse(self.job._replace(part=(function,)), shelf=self.shelf)[0]

    def blamed(self) -> list[str]:
        with chdir(self.root):
            unit, _ = self.shelf.unit(self.path, self.job.settings)
            return list(evidence.of(unit, self.path, self.job.settings).study.judgement.findings)

    def regression(self, original: Version, functions: Iterable[str]) -> Change | None:
        for function in dict.fromkeys(functions):
            (report := self.root / "baseline.json").write_text(json.render([original.result(function)]))
            with chdir(self.root):
                comparison = changes.compare(
                    str(report), stored.read(report), [self.result(function)], [self.job]
                )
            if comparison.regressions:
                return comparison.regressions[0]
        return None


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose `path:function:line` matches.")
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Only every Nth of those.")
@click.option("--timeout", default=5.0, show_default=True, help="Seconds for each function.")
def main(yardsticks: Path, corpora: Path, only: str, every: int, timeout: float) -> None:
    with open(yardsticks / "mutants.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    rows = [row for row in rows if re.search(only, "{path}:{function}:{line}".format(**row))][::every]
    counts: Counter[str] = Counter()
    for (repo, path, flags), group in itertools.groupby(
        rows, lambda row: (row["repo"], row["path"], row["flags"])
    ):
        given, *units = (part.strip() for part in flags.split("--with"))
        settings = Settings(tuple(shlex.split(given)), tuple(units), property="memory", timeout=timeout)
        mutants = list(group)
        original, source = Version(corpora / repo, path, settings), corpora / repo / path
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copytree(
                corpora / repo, root := Path(scratch, "repo"), ignore=shutil.ignore_patterns(".git")
            )
            for row in mutants:
                edit = [sys.executable, yardsticks / "mutate", source, row["line"], row["edit"]]
                (root / path).write_bytes(subprocess.check_output(edit))
                mutant = Version(root, path, settings)
                change = mutant.regression(original, [*mutant.blamed(), row["function"]])
                counts[word := change.kind if change else "passes"] += 1
                print(f"{word:15}", "{path}:{line} {function} {edit}".format(**row), flush=True)
            (root / path).write_bytes(reformatted(source.read_bytes()))
            same = Version(root, path, settings)
            change = same.regression(original, [*same.blamed(), *(row["function"] for row in mutants)])
            counts.update(files=1, unchanged=int(change is None))
            print(
                f"{'reformatted':15} {path}: {f'{change.kind} {change.entry}' if change else 'passes'}",
                flush=True,
            )
    failed = len(rows) - counts["passes"]
    print(f"\nthe baseline fails on {failed} of {len(rows)} mutants, {counts['new-bug']} with a new bug")
    print(f"it passes on {counts['unchanged']} of {counts['files']} reformatted files")


if __name__ == "__main__":
    main()
