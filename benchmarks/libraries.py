"""Runs every function of some unedited list and tree libraries, and prints the share that is decided.

python -m benchmarks.libraries [--only REGEX] [--verbose]
"""

from __future__ import annotations

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.programs import FOLDER, LIMIT
from invgen.c import frontend
from invgen.errors import InputError
from invgen.project.analysis import Job, analyse
from invgen.project.sources import Source
from invgen.report.terminal import table
from invgen.results import Result
from invgen.settings import Settings

VERDICTS = ("safe", "unsafe", "unknown", "error")


def files(corpora: Path) -> Iterator[tuple[str, Path, Settings]]:
    source = corpora / "srdja/Collections-C/src"
    settings = Settings(("-I", str(source / "include")))
    for name in ("list", "slist", "treetable", "tsttable"):
        yield "Collections-C", source / f"cc_{name}.c", settings
    yield "Collections-C", source / "cc_treeset.c", replace(settings, units=(str(source / "cc_treetable.c"),))
    for folder in ("linked_list", "binary_trees"):
        for path in sorted((corpora / "TheAlgorithms/C/data_structures" / folder).glob("*.c")):
            yield "TheAlgorithms", path, Settings()
    macros = Settings(("-I", str(corpora / "troydhanson/uthash/src")))
    for path in sorted(Path(__file__).with_name("utlist").glob("*.c")):
        yield "utlist", path, macros


def results(path: Path, settings: Settings, only: str) -> list[Result]:
    """Of each function but `main`."""
    try:
        names = frontend.load(str(path), settings).defined
    except InputError as problem:
        print(f"not read: {problem}")
        return []
    chosen = tuple(name for name in names if name != "main" and re.search(only, f"{path}:{name}"))
    return analyse(Job("infer", Source(str(path)), replace(settings, functions=chosen))) if chosen else []


def cause(result: Result) -> str:
    return result.cause.code if result.cause else result.verdict


@click.command(help=__doc__)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the functions whose `path:name` matches.")
@click.option("--timeout", default=float(LIMIT), show_default=True, help="Seconds for each function.")
@click.option("--malloc-may-fail", is_flag=True, help="Leave out --malloc-never-fails.")
@click.option("--verbose", is_flag=True, help="Print the safe functions too.")
def main(corpora: Path, only: str, timeout: float, malloc_may_fail: bool, verbose: bool) -> None:
    groups: dict[str, list[Result]] = defaultdict(list)
    for library, path, settings in files(corpora):
        settings = replace(
            settings, timeout=timeout, malloc_never_fails=not malloc_may_fail, property="memory"
        )
        for result in results(path, settings, only):
            groups[library].append(result)
            if verbose or result.verdict != "safe":
                requires = [item.requires for item in result.contracts if item.function == result.entry]
                heap = result.bug.heap if result.bug else result.counterexample
                line = result.reason_span and f"line {result.reason_span.line}"
                detail = "; ".join(filter(None, [line, result.reason, *requires, heap]))
                print(
                    f"{result.verdict} {path.name}:{result.entry} ({result.stats['seconds']:.2f} s) {detail}",
                    flush=True,
                )
    everything = [result for group in groups.values() for result in group]
    lines = [("library", "functions", *VERDICTS, "decided", "median s")]
    for name, group in (*groups.items(), ("all", everything)):
        counts = Counter(result.verdict for result in group)
        share = (counts["safe"] + counts["unsafe"]) / len(group)
        median = statistics.median(result.stats["seconds"] for result in group)
        lines.append(
            (name, str(len(group)), *(str(counts[v]) for v in VERDICTS), f"{share:.0%}", f"{median:.2f}")
        )
    print("", *table(lines), "", sep="\n")
    for text, count in Counter(cause(r) for r in everything if r.verdict in VERDICTS[2:]).most_common():
        print(f"{count:4} {text}")


if __name__ == "__main__":
    main()
