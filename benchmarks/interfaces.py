"""Times each way into invgen, as a new process, on a small input and on one ten times as large.

python -m benchmarks.interfaces [--only REGEX]
"""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.pipeline import cost

DATA = Path(__file__).parents[1] / "data"
INVGEN = ("-m", "invgen")
PRELUDE = "#include <stdlib.h>\nint __VERIFIER_nondet_int(void);\n"
STAGE = """
struct jobN { int id; struct jobN *next; };
static struct jobN *submitN(struct jobN *jobs) {
    while (__VERIFIER_nondet_int()) {
        struct jobN *job = malloc(sizeof *job);
        if (!job) abort();
        job->id = N;
        job->next = jobs;
        jobs = job;
    }
    return jobs;
}
static void stageN(void) {
    struct jobN *waiting = submitN(NULL), *done = NULL;
    while (waiting) {
        struct jobN *job = waiting;
        waiting = job->next;
        if (__VERIFIER_nondet_int()) { job->next = done; done = job; } else free(job);
    }
    while (done) { struct jobN *rest = done->next; free(done); done = rest; }
}
"""
FAULT = "int *last = malloc(sizeof *last); free(last); return *last;"


def program(stages: int, ending: str = "return 0;", name: str = "stages.c") -> str:
    """Each stage has a type, two functions and three loops of its own."""
    text = "".join(re.sub(r"N\b", str(number), STAGE) for number in range(stages))
    calls = "".join(f"    stage{number}();\n" for number in range(stages))
    Path(name).write_text(f"{PRELUDE}{text}int main(void) {{\n{calls}    {ending}\n}}\n")
    return name


def _queues(count: int, cells: int) -> Iterator[dict[str, object]]:
    """Doubly linked lists, each with a cursor."""
    yield {"format": "invgen-heaps", "version": 1}
    links = [{"name": name, "to": "struct item"} for name in ("next", "prev")]
    yield {"struct": "struct item", "fields": [*links, {"name": "key", "type": "int32"}]}
    yield {"point": "scan", "names": [{"name": name, "to": "struct item"} for name in ("first", "cursor")]}
    for number in range(count):
        size = cells - number % (cells // 2)
        yield {"snapshot": "scan", "values": {"first": "@0", "cursor": f"@{(7 * number + size // 3) % size}"}}
        for cell in range(size):
            after, before = (f"@{other}" if 0 <= other < size else None for other in (cell + 1, cell - 1))
            fields = {"next": after, "prev": before, "key": cell * number % 1009}
            yield {"block": f"@{cell}", "type": "struct item", "fields": fields}


def predict(count: int, cells: int) -> Sequence[str]:
    with open("heaps.jsonl", "w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record) + "\n" for record in _queues(count, cells))
    return *INVGEN, "predict", "heaps.jsonl"


def check(stages: int) -> Sequence[str]:
    cost(*INVGEN, "infer", program(stages), "--emit", "c", "--in-place")
    return *INVGEN, "check", "stages.c"


def entail(segments: int) -> Sequence[str]:
    chain = " * ".join(f"ls(x{n}, x{n + 1})" for n in range(segments))
    return *INVGEN, "entail", f"{chain} * ls(x{segments}, NULL)", "ls(x0, NULL)"


def emit(target: str, ending: str, stages: int) -> Sequence[str]:
    return *INVGEN, "infer", program(stages, ending), "--emit", target


def api(files: int) -> Sequence[str]:
    for number in range(files):
        program(1 + number % 3, name=f"part{number}.c")
    return "-c", "import invgen; assert all(result.verdict == 'safe' for result in invgen.infer('.'))"


class Interface(NamedTuple):
    name: str
    unit: str
    size: int
    """Of the large input."""
    prepare: Callable[[int], Sequence[str]]
    """Writes an input of some size, and gives Python's arguments."""
    status: int = 0


INTERFACES = (
    Interface("`infer`", "stages", 500, lambda n: (*INVGEN, "infer", program(n))),
    Interface("`check`", "stages", 500, check),
    Interface("`trace`", "stages", 500, lambda n: (*INVGEN, "trace", program(n))),
    Interface("`predict`", "cells", 1_000_000, lambda n: predict(1, n)),
    Interface("`predict`", "snapshots", 10_000, lambda n: predict(n, 40)),
    Interface("`entail`", "segments", 300, entail),
    Interface("`train`", "steps", 200, lambda n: (*INVGEN, "train", f"--formulas={DATA}", f"--steps={n}")),
    *(
        Interface(f"`--emit {target}`", "stages", 500, partial(emit, target, "return 0;"))
        for target in ("c", "verifast", "viper", "smtlib")
    ),
    *(
        Interface(f"`--emit {target}`", "stages", 500, partial(emit, target, FAULT), status=1)
        for target in ("witness", "driver")
    ),
    Interface("`--format html`", "stages", 500, lambda n: (*INVGEN, "infer", program(n), "--format=html")),
    Interface("`invgen.infer`", "files", 50, api),
)


@click.command(help=__doc__)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose name or unit matches.")
def main(only: str) -> None:
    print(
        "| Interface | Large input | CPU, a tenth | CPU, whole | Ratio | Peak memory |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for name, unit, size, prepare, status in INTERFACES:
        if re.search(only, f"{name} {unit}"):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                small, large = (cost(*prepare(n), statuses=[status]) for n in (size // 10, size))
            times = f"{small.cpu:.2f} s | {large.cpu:.2f} s | {large.cpu / small.cpu:.1f}"
            print(f"| {name} | {size:,} {unit} | {times} | {large.megabytes:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
