"""Deletes one `free`, NULL check or link update from each safe function of the table, and checks the verdicts.

A mutant that comes out `safe` is compiled with the address sanitizer and run on inputs of its printed
precondition. Every mutant is also run on inputs of the original's, which shows that the harness sees faults.

python -m benchmarks.function_mutants [--only REGEX] [--verbose]
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import click
from tqdm import tqdm

from benchmarks import native_heaps
from benchmarks.functions import Row, printed_precondition, rows
from benchmarks.programs import FOLDER, LIMIT
from benchmarks.sanitized import FLAGS
from invgen.kernel.execution.naming import Naming
from invgen.report.terminal import table
from invgen.results import Result

_POINTER = r"\*?\w+(?:->\w+)*"
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
HARNESS = """#define main original_main
#include "mutant.c"
#undef main
extern long *invgen_kept;
void invgen_call(void) {{ {call}; }}
"""
DRIVER = r"""#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
long *invgen_kept;
void invgen_call(void);
static void stop(int number) { _exit(0); }

int main(void) {
    static char text[1 << 20];
    setvbuf(stdin, 0, _IONBF, 0);
    for (int run = 0, status; fgets(text, sizeof text, stdin); run++) {
        if (!fork()) {
            signal(SIGALRM, stop), signal(SIGABRT, stop), ualarm(200000, 0), srand(run);
            FILE *line = fmemopen(text, strlen(text), "r");
            invgen_kept = build(line), fclose(line), invgen_call(), ualarm(0, 0), exit(0);
        }
        wait(&status);
        if (status) return 1;
    }
}
"""


def mutants(text: str, function: str, links: set[str]) -> Iterator[tuple[str, int, str]]:
    """Each with its kind and line."""
    code = _COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), text)
    header = re.search(rf"\b{function}\s*\([^;{{}}]*\)\s*{{", code)
    assert header, function
    end, depth = header.end(), 1
    while depth:
        depth += {"{": 1, "}": -1}.get(code[end], 0)
        end += 1
    edits = [
        ("free", r"\bfree\s*\([^;]*\)\s*;", ";"),
        ("NULL check", rf"{_POINTER}\s*!=\s*NULL", "1"),
        ("NULL check", rf"{_POINTER}\s*==\s*NULL", "0"),
        ("link update", rf"{_POINTER}\s*->\s*(?:{'|'.join(sorted(links))})\s*=(?!=)[^;]*;", ";"),
    ]
    for kind, pattern, replacement in edits:
        for found in re.compile(pattern).finditer(code, header.end(), end):
            yield (
                kind,
                code.count("\n", 0, found.start()) + 1,
                text[: found.start()] + replacement + text[found.end() :],
            )


def inputs(result: Result, naming: Naming) -> str:
    requires, rng = printed_precondition(result, naming), Random(0)
    heaps = [heap for _ in range(2) for heap in native_heaps.drawn(naming, requires, rng)]
    return "".join(native_heaps.line(naming, heap, (), rng) for heap in heaps)


def compiled(row: Row, naming: Naming, original: Result, folder: Path) -> Path:
    function = naming.program.functions[row.function]
    arguments = ", ".join(f"invgen_kept[{index + 1}]" for index in range(len(function.params)))
    call = f"{'invgen_kept[0] = (long)' if function.result else ''}{row.function}({arguments})"
    bodiless = re.findall(r"`(\w+)` has no body", " ".join(original.assumptions))
    (folder / "harness.c").write_text(HARNESS.format(call=call))
    (folder / "stubs.c").write_text(
        "".join(f"long {name}() {{ return rand() % 7 - 2; }}\n" for name in bodiless)
    )
    if not (folder / "driver.o").exists():
        (folder / "driver.c").write_text(native_heaps.BUILDER + DRIVER)
        subprocess.run(["gcc", *FLAGS, "-c", "driver.c"], cwd=folder, check=True)
    lenient = ["-Wno-error=int-conversion", "-Wno-error=implicit-function-declaration", "-Wl,--gc-sections"]
    command = ["gcc", *FLAGS, *lenient, "-ffunction-sections", *row.flags, "harness.c", "stubs.c", "driver.o"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "a.out"


def fails(binary: Path, lines: str) -> bool:
    """A stack overflow is a recursion that does not end, about which nothing is claimed."""
    environment = {"ASAN_OPTIONS": "symbolize=0", "LSAN_OPTIONS": "use_stacks=0:use_registers=0"}
    done = subprocess.run(
        [binary], input=lines, capture_output=True, text=True, env=environment, errors="replace"
    )
    return done.returncode != 0 and "stack-overflow" not in done.stderr


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose `path:function` matches.")
@click.option("--timeout", default=float(LIMIT), show_default=True, help="Seconds for each function.")
@click.option(
    "--verbose", is_flag=True, help="Name the mutants that are narrowed, undecided or not confirmed."
)
def main(yardsticks: Path, corpora: Path, only: str, timeout: float, verbose: bool) -> None:
    counts, wrong = Counter[tuple[str, str, bool]](), 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in tqdm(
            [row for row in rows(yardsticks, corpora, only) if row.expected == "safe"], disable=None
        ):
            if (original := row.infer(timeout)).verdict != "safe":
                continue
            naming, source = row.naming(), Path(row.path)
            links = {f.name for layout in naming.program.layouts.named.values() for f in layout.pointers}
            wide = inputs(original, naming)
            changed = row._replace(
                path=str(folder / "mutant.c"), flags=(*row.flags, "-I", str(source.parent))
            )
            for kind, line, text in mutants(source.read_text(), row.function, links - {"[0]"}):
                Path(changed.path).write_text(text)
                result, binary = changed.infer(timeout), compiled(changed, naming, original, folder)
                faulty = fails(binary, wide)
                counts[kind, result.verdict, faulty] += 1
                place = f"{source.parent.name}/{source.name}:{line} ({kind})"
                if result.verdict == "safe" and fails(binary, inputs(result, changed.naming())):
                    wrong += 1
                    tqdm.write(f"WRONG {place}")
                elif verbose and result.verdict != ("unsafe" if faulty else "safe"):
                    detail = result.contracts[0].requires if result.verdict == "safe" else result.reason
                    tqdm.write(f"{result.verdict}, {'fails' if faulty else 'passes'} {place}: {detail}")
    verdicts = ("unsafe", "unknown", "safe", "error")
    lines = [("deleted", "under the original precondition", *verdicts)]
    for kind in sorted({kind for kind, _, _ in counts}):
        for faulty, text in ((True, "fails"), (False, "passes")):
            lines.append((kind, text, *(str(counts[kind, verdict, faulty]) for verdict in verdicts)))
    print(*table(lines), sep="\n")
    print(f"{counts.total()} mutants; {wrong} are `safe` and fail under their own precondition")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
