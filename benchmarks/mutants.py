"""Plants the one-line faults of mutants.tsv, and counts those that are found and those that fail a baseline.

python -m benchmarks.mutants [--only REGEX] [--every N] [--reformatted]

A mutant is found if some function of its file is newly `unsafe`. It is silent if the edited function is still
`safe` and no verdict changed. Each run is the command that CI would use, on a copy of the repository.
"""

from __future__ import annotations

import csv
import itertools
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import click

from benchmarks.programs import FOLDER

_SKIPPED = r"""/\*.*?\*/|//[^\n]*|^[ \t]*\#(?:\\\n|[^\n])*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""


def reformatted(source: bytes) -> bytes:
    """The same tokens on other lines."""
    text = re.sub(
        f"(?ms)({_SKIPPED})|[{{;,]", lambda found: found[1] or found[0] + "\n  ", source.decode("latin-1")
    )
    return text.encode("latin-1")


def infer(root: Path, row: dict[str, str], options: list[str]) -> tuple[int, dict[str, Any]]:
    command = [sys.executable, "-m", "invgen", "infer", row["path"], *shlex.split(row["flags"]), *options]
    done = subprocess.run([*command, "--format", "json"], cwd=root, capture_output=True, text=True)
    if not done.stdout:
        raise click.ClickException(f"{row['path']}: {done.stderr.strip()}")
    return done.returncode, json.loads(done.stdout)


def score(row: dict[str, str], before: dict[str, Any], after: dict[str, Any]) -> str:
    old, new = ({r["entry"]: r["verdict"] for r in report["results"]} for report in (before, after))
    if any(verdict == "unsafe" != old.get(entry) for entry, verdict in new.items()):
        return "found"
    return "silent" if old == new and new.get(row["function"]) == "safe" else "undecided"


def regressions(report: dict[str, Any]) -> str:
    changes = [change for change in report["baseline"]["changes"] if change["regression"]]
    return ", ".join(f"{change['kind']} {change['entry']}" for change in changes[:4])


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose `path:function:line` matches.")
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Only every Nth of those.")
@click.option(
    "--reformatted", "reformat", is_flag=True, help="Also compare each file with itself, reformatted."
)
@click.option("--timeout", default=5.0, show_default=True, help="Seconds for each function.")
@click.option("--jobs", default=1, show_default=True, help="Processes for each run.")
@click.option(
    "--malloc-never-fails", is_flag=True, help="It hides the faults that need an allocation to fail."
)
def main(
    yardsticks: Path,
    corpora: Path,
    only: str,
    every: int,
    reformat: bool,
    timeout: float,
    jobs: int,
    malloc_never_fails: bool,
) -> None:
    with open(yardsticks / "mutants.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    rows = [row for row in rows if re.search(only, "{path}:{function}:{line}".format(**row))][::every]
    options = ["--property", "memory", "--timeout", str(timeout), "--jobs", str(jobs)]
    options += ["--malloc-never-fails"] * malloc_never_fails
    counts: Counter[str] = Counter()
    for (repo, path), group in itertools.groupby(rows, lambda row: (row["repo"], row["path"])):
        mutants = list(group)
        with tempfile.TemporaryDirectory() as scratch:
            root, baseline = Path(scratch, "repo"), Path(scratch, "baseline.json")
            shutil.copytree(corpora / repo, root, ignore=shutil.ignore_patterns(".git"))
            original, against = corpora / repo / path, [*options, "--baseline", str(baseline)]
            before = infer(root, mutants[0], options)[1]
            baseline.write_text(json.dumps(before))
            if reformat:
                (root / path).write_bytes(reformatted(original.read_bytes()))
                status, after = infer(root, mutants[0], against)
                counts.update(files=1, passed=int(status == 0))
                print(f"{'reformatted':11} exit {status}  {path}  {regressions(after)}", flush=True)
            for row in mutants:
                edit = [sys.executable, yardsticks / "mutate", original, row["line"], row["edit"]]
                (root / path).write_bytes(subprocess.check_output(edit))
                status, after = infer(root, row, against)
                counts.update([word := score(row, before, after)], failed=int(status in (1, 3)))
                what = "{path}:{line} {function} {edit}".format(**row)
                print(f"{word:11} exit {status}  {what}  {regressions(after)}", flush=True)
    print(
        f"\n{len(rows)} mutants: {counts['found']} found, {counts['silent']} silent; "
        f"the baseline fails on {counts['failed']}"
    )
    if reformat:
        print(f"it passes on {counts['passed']} of {counts['files']} reformatted files")


if __name__ == "__main__":
    main()
