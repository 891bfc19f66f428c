"""Lists every `unsafe` of the projects in projects.tsv, and runs its driver under the address sanitizer.

python -m benchmarks.findings [--only REGEX] [--malloc-never-fails]
"""

from __future__ import annotations

import contextlib
import csv
import re
import shlex
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.programs import FOLDER
from invgen.api import configure
from invgen.export.targets import export
from invgen.project.planning import plan
from invgen.project.shelf import Shelf
from invgen.results import Result


def confirmation(driver: bytes) -> str:
    """The sanitizer's summary of the driver's run. The driver's first comment says how to compile it."""
    command = next(line for line in driver.decode().splitlines() if "-fsanitize=address" in line)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "driver.c").write_bytes(driver)
        built = subprocess.run(
            shlex.split(command.removeprefix(" *")), cwd=folder, capture_output=True, text=True
        )
        if built.returncode:
            return f"NOT CONFIRMED: does not compile: {built.stderr[-300:]}"
        done = subprocess.run(
            ["./driver"], cwd=folder, capture_output=True, text=True, errors="replace", timeout=60
        )
    found = re.search(r"SUMMARY: (.*)|runtime error: (.*)", done.stderr)
    return f"confirmed: {found[1] or found[2]}" if found else "NOT CONFIRMED"


def analysed(paths: list[str], options: dict[str, object]) -> Iterator[tuple[Result, bytes | None]]:
    settings, _ = configure(options)
    for job in plan("infer", paths, settings, Shelf(settings.timeout)).jobs:
        done = export("driver", job)
        drivers = {document.name.split(".")[-3]: document.data for document in done.documents}
        yield from ((result, drivers.get(result.entry or "")) for result in done.results)


@click.command(help=__doc__)
@click.option("--table", type=click.File(), default="../shared/yardsticks/projects.tsv", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the repositories that match.")
@click.option("--timeout", default=10.0, show_default=True, help="Seconds for each function.")
@click.option("--malloc-never-fails", is_flag=True)
def main(table: Iterator[str], corpora: Path, only: str, timeout: float, malloc_never_fails: bool) -> None:
    for row in (row for row in csv.DictReader(table, delimiter="\t") if re.search(only, row["repo"])):
        options = {"cpp_flags": shlex.split(row["flags"]), "property": "memory", "timeout": timeout}
        counts, start = Counter[str](), time.process_time()
        with contextlib.chdir(corpora / row["repo"]):
            paths = sorted(str(path) for pattern in row["files"].split() for path in Path().glob(pattern))
            for result, driver in analysed(paths, {**options, "malloc_never_fails": malloc_never_fails}):
                counts[result.verdict] += 1
                counts.update([result.contract.basis] if result.verdict == "safe" and result.contract else [])
                if bug := result.bug:
                    print(
                        f"  {result.entry}: {bug.span}: {bug.message}\n      {' '.join(bug.calls) or bug.heap}"
                    )
                    print(
                        f"      {confirmation(driver) if driver else 'NOT CONFIRMED: no driver'}", flush=True
                    )
        tally = ", ".join(f"{count} {word}" for word, count in sorted(counts.items()))
        print(f"{row['repo']}: {tally}; {time.process_time() - start:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
