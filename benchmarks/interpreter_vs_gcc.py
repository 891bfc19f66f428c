"""Compares the interpreter with gcc and its sanitizers, on the output and errors of generated programs.

Usage: python -m benchmarks.interpreter_vs_gcc [--count N] [--first SEED]
"""

from __future__ import annotations

import argparse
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
from invgen.run.interpreter import Finished, Interpreter
from invgen.run.machine import Machine, Replayer
from invgen.run.memory import Value
from invgen.settings import Settings

BATCH = 50
FLAGS = ["-w", "-O0", "-fwrapv", "-fno-builtin", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
FLAGS += ["-fno-sanitize=alignment,shift-base"]
ENVIRONMENT = {"ASAN_OPTIONS": "symbolize=0", "LSAN_OPTIONS": "use_stacks=0:use_registers=0"}
DRIVER = """#include <stdio.h>
#include <stdlib.h>
void emit(const char *tag, long value) { printf("%%ld\\n", value); fflush(stdout); }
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


def native(binary: Path, index: int) -> Behaviour:
    done = subprocess.run([binary, str(index)], capture_output=True, text=True, env=ENVIRONMENT, timeout=60)
    kinds = (kind for kind, pattern in _REPORTS.items() if re.search(pattern, done.stderr))
    ending = next(kinds, done.stderr[:200] or "crash") if done.returncode else "clean"
    return Behaviour(ending, [int(line) for line in done.stdout.split()])


def interpreted(program: ir.Program, settings: Settings) -> Behaviour:
    output = []

    def emit(machine: Machine, extern: ir.Extern | None, args: list[Value]) -> None:
        output.append(args[1])

    outcome = Interpreter(program, settings, emit).run(Replayer(Replay()), explain=False).outcome
    ending = "clean" if outcome == Finished() else outcome.kind if isinstance(outcome, Bug) else str(outcome)
    return Behaviour(ending, output)


def compare(seeds: range, folder: Path) -> Iterator[tuple[int, Behaviour, Behaviour]]:
    """For each seed, what gcc's program does and what the interpreter does."""
    generators = [Generator(seed) for seed in seeds]
    names = [generator.name for generator in generators]
    source, driver, binary = folder / "programs.c", folder / "driver.c", folder / "programs"
    source.write_text(PRELUDE + "".join(generator.program() for generator in generators))
    driver.write_text(DRIVER % (", ".join(f"{name}(void)" for name in names), ", ".join(names)))
    subprocess.run(["gcc", *FLAGS, source, driver, "-o", binary], check=True)
    settings = Settings(malloc_never_fails=True)
    unit = frontend.load(str(source), settings)
    for index, (seed, name) in enumerate(zip(seeds, names, strict=True)):
        expected, actual = native(binary, index), interpreted(unit.program(name), settings)
        if actual.ending == "leak":  # the interpreter may stop at a leak; the sanitizer runs to the end
            expected = expected._replace(output=expected.output[: len(actual.output)])
        yield seed, expected, actual


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(seeds), BATCH):
            for seed, expected, actual in compare(seeds[start : start + BATCH], Path(folder)):
                counts[expected.ending if expected == actual else "disagreements"] += 1
                counts["values compared"] += len(expected.output)
                if expected != actual:
                    pairs = enumerate(zip(expected.output, actual.output, strict=False))
                    first = next(((index, *pair) for index, pair in pairs if pair[0] != pair[1]), None)
                    print(
                        f"seed {seed}: gcc {expected.ending}; invgen {actual.ending}; value {first}",
                        flush=True,
                    )
    print(", ".join(f"{count} {name}" for name, count in sorted(({"disagreements": 0} | counts).items())))
    return int(counts["disagreements"] > 0)


if __name__ == "__main__":
    sys.exit(main())
