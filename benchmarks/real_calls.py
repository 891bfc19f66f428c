"""Runs a file's tests in the interpreter, and counts the calls that the printed preconditions admit.

python -m benchmarks.real_calls FILE TEST... [--flags FLAGS]
"""

from __future__ import annotations

import shlex
from collections import Counter

import click

from benchmarks.functions import printed_precondition
from invgen.errors import InputError
from invgen.inference.driver import infer_entry
from invgen.inference.library import admission, evidence
from invgen.ir.points import ENTRY
from invgen.kernel.execution.naming import Naming
from invgen.project.planning import plan
from invgen.project.shelf import Shelf
from invgen.settings import Settings


@click.command(help=__doc__)
@click.argument("path")
@click.argument("tests", nargs=-1, required=True)
@click.option("--flags", default="", help="For the compiler.")
@click.option("--timeout", default=10.0, show_default=True, help="Seconds for each function.")
def main(path: str, tests: tuple[str, ...], flags: str, timeout: float) -> None:
    given = Settings(
        tuple(shlex.split(flags)), tests, malloc_never_fails=True, property="memory", timeout=timeout
    )
    shelf, counts = Shelf(timeout), Counter[str]()
    settings = plan("infer", [path], given, shelf).jobs[0].settings
    unit, _ = shelf.unit(path, settings)
    calls = evidence.of(unit, path, settings).study.uses.entries.of
    for name in (name for name in unit.defined if calls[name]):
        result, naming = infer_entry(unit, path, name, settings), Naming(unit.program(name))
        counts["called"] += 1
        if result.verdict == "safe":
            try:
                requires, site = printed_precondition(result, naming), naming.site(((name, ENTRY),))
            except InputError as problem:
                print(f"{name} is not counted, since its precondition cannot be read back: {problem}")
                continue
            missed = list(admission.excluded(calls[name], requires, naming.program, site))
            counts.update(safe=1, calls=len(calls[name]), admitted=len(calls[name]) - len(missed))
            print(*(f"{name} leaves out {call.caller}\n" for call in missed), sep="", end="")
        elif "leaves out" in (result.reason or ""):
            counts["narrow"] += 1
            print(f"{name}: {result.reason}")
    print(
        f"{path}: {counts['called']} functions are called; {counts['safe']} are safe, and admit {counts['admitted']} "
        f"of {counts['calls']} sampled calls; {counts['narrow']} are unknown for leaving one out"
    )


if __name__ == "__main__":
    main()
