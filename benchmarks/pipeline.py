"""Measures what a pipeline pays: starting up, two processes against one, and a cached rerun.

python -m benchmarks.pipeline [FOLDER] [--rounds N]

The default folder is a copy of programs/*.c.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from invgen.report.terminal import table

PROGRAMS = Path(__file__).parents[1] / "programs"
LIBRARIES = "import click, msgspec, numpy, onnxruntime, pycparser"
"""What `infer` loads for a small program with no annotation."""
QUIET = {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
"""invgen sets these for itself, so the libraries alone get them too."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def cost(*arguments: str, statuses: Container[int] = (0, 1, 3)) -> Cost:
    """Of one run of Python, which must end with one of these statuses."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments],
        env=environment | QUIET,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stderr
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise click.ClickException(f"{' '.join(arguments):.200}: status {process.returncode}\n{errors}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def least(rounds: int, *commands: Sequence[str]) -> list[Cost]:
    """The commands take turns, so that a busy moment slows them alike."""
    runs = [[cost(*command) for command in commands] for _ in range(rounds)]
    return [Cost(*map(min, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]


@click.command(help=__doc__)
@click.argument("folder", required=False)
@click.option("--rounds", default=3, show_default=True, help="The least time of these is shown.")
@click.pass_context
def main(context: click.Context, folder: str | None, rounds: int) -> None:
    if folder is None:
        folder = context.with_resource(tempfile.TemporaryDirectory())
        for program in PROGRAMS.glob("*.c"):
            shutil.copy(program, folder)
    infer = ("-m", "invgen", "infer", "--malloc-never-fails")
    libraries, cold = least(5 * rounds, ("-c", LIBRARIES), (*infer, str(PROGRAMS / "dispose.c")))
    one, two = least(rounds, *((*infer, folder, "--no-cache", "--jobs", jobs) for jobs in "12"))
    with tempfile.TemporaryDirectory() as cache:
        first = cost(*infer, folder, "--cache", cache, "--jobs", "1")
        (again,) = least(5 * rounds, (*infer, folder, "--cache", cache, "--jobs", "1"))
    pairs = {
        "cold infer / importing its libraries": (cold, libraries),
        "--jobs 1 / --jobs 2": (one, two),
        "first run / cached rerun": (first, again),
    }
    rows = [
        (name, *(f"{a:.3f} s / {b:.3f} s = {a / b:.2f}" for a, b in zip(over[:2], under[:2], strict=True)))
        for name, (over, under) in pairs.items()
    ]
    print(*table([("", "wall", "CPU"), *rows]), f"load average {os.getloadavg()[0]:.1f}", sep="\n")


if __name__ == "__main__":
    main()
