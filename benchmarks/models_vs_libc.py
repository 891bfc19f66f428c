"""Compares each model of a library function with glibc, in the interpreter and in the checker.

Usage: python -m benchmarks.models_vs_libc [--count N] [--first SEED] [--build FLAGS]... [FUNCTION]...

A run must give the real results and write the real bytes. The checker must keep a path on which they are the real
ones. A case that reads is run natively twice: on the text that the interpreter made up, and on any other.
"""

from __future__ import annotations

import argparse
import math
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import libc_system, libc_wide  # noqa: F401 (they add their makers)
from benchmarks.libc_cases import MAKERS, Case, Look
from benchmarks.libc_files import any_input
from invgen import ir
from invgen.c import frontend
from invgen.errors import Deadline
from invgen.ir import floats
from invgen.ir.points import ENTRY
from invgen.kernel.certificate import Source
from invgen.kernel.execution.cuts import start_of
from invgen.kernel.execution.events import Alarm
from invgen.kernel.execution.naming import Naming
from invgen.prove.checker import FUEL
from invgen.prove.paths import Explorer
from invgen.results import File, Replay
from invgen.run import choices
from invgen.run.files import TEMPORARY
from invgen.run.interpreter import Finished, Interpreter
from invgen.run.machine import Machine, Replayer
from invgen.run.memory import Value
from invgen.settings import Settings

BATCH = 200
BUILDS = ["-m64", "-m32"]
COLUMNS = ["cases", "values", "runs differ", "excluded", "undecided"]
HEADERS = "arpa/inet ctype err errno fcntl inttypes math stdarg stdint stdio stdlib string strings termios time unistd"
HEADERS += (
    " dirent getopt locale malloc poll pthread setjmp signal syslog sys/ioctl sys/socket sys/stat sys/time"
)
HEADERS += " sched sys/epoll sys/random sys/resource sys/uio sys/wait wchar wctype"
PRELUDE = "#define _GNU_SOURCE\n" + "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
PRELUDE += """int __printf_chk(int, const char *, ...), __fprintf_chk(FILE *, int, const char *, ...);
int __sprintf_chk(char *, int, size_t, const char *, ...);
int __snprintf_chk(char *, size_t, int, size_t, const char *, ...);
int __dprintf_chk(int, int, const char *, ...), __asprintf_chk(char **, int, const char *, ...);
#define THROUGH(name, first, call) static int through_##name(first a, size_t n, const void *format, ...) \\
    { va_list list; va_start(list, format); int result = call; va_end(list); return result; }
THROUGH(vprintf, int, vprintf(format, list))
THROUGH(vfprintf, FILE *, vfprintf(a, format, list))
THROUGH(vdprintf, int, vdprintf(a, format, list))
THROUGH(vsprintf, char *, vsprintf(a, format, list))
THROUGH(vsnprintf, char *, vsnprintf(a, n, format, list))
THROUGH(vasprintf, char **, vasprintf(a, format, list))
THROUGH(vwprintf, int, vwprintf(format, list))
THROUGH(vfwprintf, FILE *, vfwprintf(a, format, list))
THROUGH(vswprintf, wchar_t *, vswprintf(a, n, format, list))
static int ascending(const void *a, const void *b) { return *(const char *)a / 4 - *(const char *)b / 4; }
static int ascending_by(const void *a, const void *b, void *sign) { return *(int *)sign * ascending(a, b); }
static void nothing(void) {}
char *dirname(char *), *__xpg_basename(char *);
"""

RUNNING = """void emit(char *tag, long long value);
static long long AROUND(long long value, int radius) { return value; }
"""
CHECKING = """void reach_error(void);
long long __VERIFIER_nondet_longlong(void);
#define AROUND(value, radius) \\
    ({ long long n = __VERIFIER_nondet_longlong(); if (n < value - radius || n > value + radius) return; n; })
"""
DRIVER = """void emit(char *tag, long long value) {
    int old = errno;
    dprintf(2, "\\n=%%lld\\n", value);
    errno = old;
}
static void (*cases[])(void) = {%s};
int main(int argc, char **argv) { setbuf(stdout, 0); cases[atoi(argv[1])](); return 0; }
"""


class Finding(NamedTuple):
    case: Case
    values: int
    column: str = ""
    """Empty if all is well."""
    detail: str = ""


def _observing(case: Case) -> str:
    return "\n".join(f'emit("", {step.value});' if isinstance(step, Look) else step for step in case.steps)


def _expecting(case: Case, values: Sequence[int]) -> str:
    """Calls `reach_error` only if every result is the real one."""
    lines, rest = [], list(values)
    for step in case.steps:
        if not rest:
            break
        lines.append(
            f"if ((long long)({step.value}) != (long long){rest.pop(0) % 2**64}ULL) return;"
            if isinstance(step, Look)
            else step
        )
    return "\n".join([*lines, "reach_error();"])


def _unit(path: Path, start: str, bodies: Sequence[str], settings: Settings) -> frontend.Unit:
    path.write_text(
        PRELUDE + start + "".join(f"void c{n}(void) {{\n{body}\n}}\n" for n, body in enumerate(bodies))
    )
    return frontend.load(str(path), settings)


class World(NamedTuple):
    """What a run finds outside its memory."""

    stdin: str = ""
    files: Sequence[File] = ()
    environment: Sequence[tuple[str, str | None]] = ()


def native(binary: Path, index: int, case: Case, world: World) -> list[int]:
    """It runs in a folder of its own. If a file is not to be created, a dead link has its name."""
    with tempfile.TemporaryDirectory(dir=binary.parent) as folder:
        for name, state, text in (*world.files, File("input", "present", world.stdin)):
            if state == "present":
                Path(folder, name).write_bytes(text.encode("latin-1"))
            elif state == "barred":
                Path(folder, name).symlink_to("no/such")
        variables = {name: value for name, value in world.environment if value is not None}
        sink = Path("/dev/full") if case.fails else binary.with_name("output")
        with Path(folder, "input").open("rb") as source, sink.open("wb") as output:
            done = subprocess.run(
                [binary, str(index)],
                stdin=source,
                stdout=output,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=variables,
                timeout=60,
            )
    return [int(line[1:]) for line in done.stderr.split(b"\n") if line.startswith(b"=")]


class Interpreted(NamedTuple):
    values: list[int]
    world: World
    ending: str
    """Empty if the run finished."""
    is_cut: bool
    """The values stop where the run took something for granted, or needed what cannot be arranged."""


def interpreted(program: ir.Program, settings: Settings, case: Case, inputs: Sequence[int]) -> Interpreted:
    values, machines = [], []

    def is_cut(machine: Machine) -> bool:
        return bool(machine.files.doubt) or machine.files.is_barred(TEMPORARY)

    def emit(machine: Machine, extern: ir.Extern | None, args: list[Value]) -> None:
        machines.append(machine)
        if not is_cut(machine):
            values.append(args[1])

    chooser = (
        choices.RandomChooser(case.rng, choices.uses(program), 5)
        if case.reads
        else Replayer(Replay(tuple(inputs)))
    )
    outcome = Interpreter(program, settings, emit).run(chooser, explain=False).outcome
    ending = "" if isinstance(outcome, Finished) else str(outcome)
    if not machines:
        return Interpreted([], World(), ending or "there is no result", False)
    files, environment = machines[0].files, tuple(machines[0].environment.items())
    return Interpreted(
        values, World(files.stdin.original(), files.needs(), environment), ending, is_cut(machines[0])
    )


def _agree(case: Case, look: Look, real: int, ours: int) -> bool:
    if look.strictness == "sign":
        return (real > 0, real < 0) == (ours > 0, ours < 0)
    if look.strictness == "near":
        size = 4 if case.function.endswith("f") and case.function[:-1] in floats.FUNCTIONS else 8
        a, b = (floats.from_bits(bits % 256**size, size) for bits in (real, ours))
        return abs(real - ours) <= 4 or a == b or (math.isnan(a) and math.isnan(b))
    return look.strictness == "free" or real == ours


def _difference(case: Case, real: Sequence[int], ours: Sequence[int]) -> str:
    looks = [step for step in case.steps if isinstance(step, Look)]
    for look, a, b in zip(looks, real, ours, strict=False):
        if not _agree(case, look, a, b):
            return f"`{look.value}` is {a}, not {b}"
    return "" if len(real) == len(ours) else f"there are {len(real)} results, not {len(ours)}"


def alarms(program: ir.Program, settings: Settings) -> Iterator[Alarm]:
    """On all the checker's paths. Its verdict would name only the first."""
    naming = Naming(program)
    executor = Explorer(naming, settings, Deadline.after(60), lambda function: None, lambda point: True)
    for path in start_of(naming, Source(((program.entry, ENTRY),), None), ()):
        yield from (event for event in executor.run(path, FUEL) if isinstance(event, Alarm))


def _checked(program: ir.Program, settings: Settings) -> tuple[str, str]:
    """An alarm on the way hides whether the real results were kept, but is no proof either."""
    found = "excluded", "the checker excludes the real results"
    for alarm in alarms(program, settings):
        if alarm.kind == "assert":
            return "", ""
        if alarm.kind != "leak":
            found = "undecided", alarm.message
    return found


def compare(cases: Sequence[Case], folder: Path, build: str) -> Iterator[Finding]:
    """Two findings for each case: the interpreter's and the checker's."""
    settings, binary = Settings(("-fno-builtin", *build.split())), folder / "cases"
    unit = _unit(folder / "running.c", RUNNING, [_observing(case) for case in cases], settings)
    driver = '#include "running.c"\n' + DRIVER % ", ".join(f"c{n}" for n in range(len(cases)))
    (folder / "driver.c").write_text(driver)
    subprocess.run(["gcc", "-w", *settings.cpp_flags, folder / "driver.c", "-lm", "-o", binary], check=True)
    results = []
    for index, case in enumerate(cases):
        text = any_input(case.rng).decode("latin-1") * case.reads
        real = native(binary, index, case, World(text, [File("a", "present", text)]))
        results.append((real, text))
        ours = interpreted(unit.program(f"c{index}"), settings, case, real[: case.replays])
        real = native(binary, index, case, ours.world) if case.reads else real
        detail = ours.ending or _difference(
            case, real[: len(ours.values)] if ours.is_cut else real, ours.values
        )
        yield Finding(
            case, len(ours.values), "runs differ" * bool(detail), detail + f" in {ours.world}" * case.reads
        )
    bodies = [_expecting(case, real) for case, (real, _) in zip(cases, results, strict=True)]
    unit = _unit(folder / "checking.c", CHECKING, bodies, settings)
    for index, (case, (real, text)) in enumerate(zip(cases, results, strict=True)):
        column, detail = _checked(unit.program(f"c{index}"), settings)
        yield Finding(case, 0, column, f"{detail}: {real}" + f" on {text!r}" * case.reads)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(MAKERS))
    parser.add_argument("--count", type=int, default=50, help="for each function and build")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--build", action="append", help="as in --build='-m32 -O2'")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    calls = [(function, seed) for seed in seeds for function in options.functions]
    counts = {build: Counter(cases=len(calls)) for build in options.build or BUILDS}
    with tempfile.TemporaryDirectory() as folder:
        for build, row in counts.items():
            for start in range(0, len(calls), BATCH):
                cases = [Case(*call) for call in calls[start : start + BATCH]]
                for case, values, column, detail in compare(cases, Path(folder), build):
                    row.update({column: 1, "values": values})
                    if column:
                        print(f"{column}: {build}: {case.function}, seed {case.seed}: {detail}", flush=True)
    print(f"{len(options.functions)} functions")
    print("| build |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for build, row in counts.items():
        print(f"| {build} |", " | ".join(f"{row[column]:,}" for column in COLUMNS), "|")
    return int(any(row["runs differ"] or row["excluded"] for row in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
