"""Compares the interpreter with gcc and its sanitizers, on the output and errors of generated programs.

Usage: python -m benchmarks.interpreter_vs_gcc [--count N] [--first SEED] [--build FLAGS]... [--cc COMPILER]

The seeds are dealt out to the builds in batches. A program that invgen refuses agrees if its output does up to there.
"""

from __future__ import annotations

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.c_generator import PRELUDE, Generator
from invgen import ir
from invgen.c import frontend
from invgen.results import Bug, Replay
from invgen.run.interpreter import Finished, Interpreter, Stuck
from invgen.run.machine import Machine, Replayer
from invgen.run.memory import Value
from invgen.settings import Settings

BATCH = 50
BUILDS = ["-O0", "-m32", "-funsigned-char", "-O2", "-m32 -funsigned-char -O2"]
SHARED = ["-fwrapv", *(f"-fno-builtin-{name}" for name in ("malloc", "calloc", "realloc", "free", "memset"))]
"""A compiler that knows these functions removes some of the planted faults."""
CHECKS = [
    "-w",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-fno-sanitize=alignment,shift-base",
]
COLUMNS = ["clean", "deref", "free", "leak", "refused", "disagree", "values"]
ENVIRONMENT = {"ASAN_OPTIONS": "symbolize=0", "LSAN_OPTIONS": "use_stacks=0:use_registers=0"}
DRIVER = """#include <stdio.h>
#include <stdlib.h>
void emit(char *tag, long long value) { printf("%%lld\\n", value); fflush(stdout); }
void %s;
static void (*programs[])(void) = {%s};
int main(int argc, char **argv) { programs[atoi(argv[1])](); return 0; }
"""
_REPORTS = {
    "free": "attempting double-free|attempting free|alloc-dealloc-mismatch",
    "leak": "detected memory leaks",
    "deref": "buffer-(over|under)flow|use-after|SEGV|null pointer|unknown-crash|out of bounds",
}


class Behaviour(NamedTuple):
    ending: str
    output: list[int]


class Comparison(NamedTuple):
    seed: int
    expected: Behaviour
    actual: Behaviour

    @property
    def outcome(self) -> str:
        """The ending that they share, or `refused`, or `disagree`."""
        expected, (ending, output) = self.expected, self.actual
        if ending == "leak" or ending.startswith("refused"):  # The sanitizer runs to the end.
            expected = expected._replace(output=expected.output[: len(output)])
        if expected.output == output and ending.startswith("refused"):
            return "refused"
        return ending if expected == self.actual else "disagree"

    def __str__(self) -> str:
        pairs = enumerate(zip(self.expected.output, self.actual.output, strict=False))
        first = next((f"; value {index} is {a}, not {b}" for index, (a, b) in pairs if a != b), "")
        return f"seed {self.seed}: native {self.expected.ending}; invgen {self.actual.ending}{first}"


def native(binary: Path, index: int) -> Behaviour:
    done = subprocess.run([binary, str(index)], capture_output=True, text=True, env=ENVIRONMENT, timeout=60)
    kinds = (kind for kind, pattern in _REPORTS.items() if re.search(pattern, done.stderr))
    ending = next(kinds, done.stderr[:200] or "crash") if done.returncode else "clean"
    return Behaviour(ending, [int(line) for line in done.stdout.split()])


def interpreted(program: ir.Program, settings: Settings) -> Behaviour:
    runs: dict[Machine, list[int]] = {}  # A failing run may be repeated.

    def emit(machine: Machine, extern: ir.Extern | None, args: list[Value]) -> None:
        runs.setdefault(machine, []).append(args[1])

    outcome = Interpreter(program, settings, emit).run(Replayer(Replay()), explain=False).outcome
    output = next(iter(runs.values()), [])
    if isinstance(outcome, Stuck):
        return Behaviour(f"refused at line {outcome.span.line}: {outcome.reason}", output)
    ending = "clean" if outcome == Finished() else outcome.kind if isinstance(outcome, Bug) else str(outcome)
    return Behaviour(ending, output)


def compare(seeds: range, folder: Path, build: str = BUILDS[0], cc: str = "gcc") -> Iterator[Comparison]:
    flags = (*SHARED, *build.split())
    generators = [Generator(seed) for seed in seeds]
    names = [generator.name for generator in generators]
    source, driver, binary = folder / "programs.c", folder / "driver.c", folder / "programs"
    source.write_text(PRELUDE + "".join(generator.program() for generator in generators))
    driver.write_text(DRIVER % (", ".join(f"{name}(void)" for name in names), ", ".join(names)))
    built = subprocess.run(
        [cc, *flags, *CHECKS, source, driver, "-o", binary], capture_output=True, text=True
    )
    if built.returncode:
        raise RuntimeError(f"{seeds} do not build:\n{built.stderr}")
    settings = Settings(flags, cc=cc, malloc_never_fails=True)
    unit = frontend.load(str(source), settings)
    for index, (seed, name) in enumerate(zip(seeds, names, strict=True)):
        yield Comparison(seed, native(binary, index), interpreted(unit.program(name), settings))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--build", action="append", help="as in --build='-m32 -O1'")
    parser.add_argument("--cc", default="gcc")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    counts = {build: Counter[str]() for build in options.build or BUILDS}
    with tempfile.TemporaryDirectory() as folder:
        for start, build in zip(range(0, len(seeds), BATCH), itertools.cycle(counts)):
            for result in compare(seeds[start : start + BATCH], Path(folder), build, options.cc):
                counts[build].update({result.outcome: 1, "values": len(result.actual.output)})
                if result.outcome in ("refused", "disagree"):
                    print(f"{result.outcome}: {build}: {result}", flush=True)
    total = sum(counts.values(), Counter[str]())
    print("| build |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for build, row in (*counts.items(), ("all", total)):
        print(f"| {build} |", " | ".join(f"{row[column]:,}" for column in COLUMNS), "|")
    return int(total["disagree"] > 0)


if __name__ == "__main__":
    sys.exit(main())
