"""Exports each proof, has Viper and VeriFast check it, and prints the shares and the causes of the rest.

    python -m benchmarks.exports samples|functions|programs [--only REGEX] [--tool viper] [--damage]

Viper needs SILICON_JAR (see .ci/viper), and VeriFast `verifast` on the PATH.
"""

from __future__ import annotations

import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import click
from tqdm import tqdm

from benchmarks import functions, programs, verifiers
from benchmarks.programs import FOLDER, LIMIT
from invgen.c import frontend
from invgen.errors import InputError
from invgen.export import Inexpressible, verifast, viper
from invgen.inference.driver import analyse
from invgen.settings import Settings

TOOLS = {
    "viper": (viper.emit, verifiers.viper, verifiers.SILICON),
    "verifast": (verifast.emit, verifiers.verifast, verifiers.VERIFAST),
}


class Task(NamedTuple):
    folder: Path
    path: str
    entry: str
    settings: Settings


def tasks(table: str, yardsticks: Path, corpora: Path) -> Iterator[Task]:
    if table == "samples":
        folder = Path(__file__).parents[1] / "programs"
        for path in sorted(folder.glob("*.c")):
            if path.read_text(encoding="utf-8").startswith("// expect: safe"):
                yield Task(folder, path.name, "main", Settings())
    elif table == "functions":
        for row in functions.rows(yardsticks, corpora, ""):
            if row.expected == "safe":
                yield Task(
                    corpora, str(Path(row.path).relative_to(corpora)), row.function, row.settings(LIMIT)
                )
    else:
        for root, name, flags, expected, _ in programs.rows(yardsticks, corpora):
            settings = Settings(tuple(flags), malloc_never_fails=True, property="memory", timeout=LIMIT)
            yield from [Task(root, name, "main", settings)] * (expected == "safe")


def exported(task: Task, tools: tuple[str, ...]) -> Iterator[tuple[str, str | Inexpressible]]:
    """Each tool with its file, if the task is proved."""
    _, path, entry, settings = task
    try:
        unit = frontend.load(path, settings)
        analysis = analyse(unit, path, entry, settings)
    except InputError:
        return
    for tool in tools if analysis.proof else ():
        try:
            yield tool, TOOLS[tool][0](unit, path, [analysis], settings)
        except Inexpressible as cause:
            yield tool, cause


def checked(tool: str, texts: dict[str, str]) -> dict[str, str | None]:
    return dict(zip(texts, TOOLS[tool][1](list(texts.values())), strict=True))


def report(tool: str, exports: dict[str, str | Inexpressible], damage: bool) -> bool:
    """False if a damaged export was accepted."""
    start = time.perf_counter()
    verdicts = checked(tool, {name: text for name, text in exports.items() if isinstance(text, str)})
    accepted = [name for name, verdict in verdicts.items() if verdict is None]
    share, seconds = len(accepted) / len(exports), time.perf_counter() - start
    print(f"{tool}: {len(accepted)} of {len(exports)} proofs accepted ({share:.0%}), in {seconds:.0f} s")
    causes = defaultdict(list)
    for name, export in exports.items():
        if isinstance(export, Inexpressible):
            causes[f"not exported: {export}"].append(name)
        elif verdicts[name]:
            causes["rejected"].append(f"{name}: {verdicts[name]}")
    for cause, names in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"  {len(names)} {cause}", *(f"      {name}" for name in names), sep="\n")
    if not damage:
        return True
    twins = {
        f"{name}, {how}": text for name in accepted for how, text in verifiers.damaged(str(exports[name]))
    }
    missed = [name for name, verdict in checked(tool, twins).items() if not verifiers.is_refuted(verdict)]
    print(f"  {len(twins) - len(missed)} of {len(twins)} damaged exports rejected", *missed, sep="\n      ")
    return not missed


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(["samples", "functions", "programs"]))
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows whose PATH:FUNCTION matches.")
@click.option(
    "--tool", "tools", type=click.Choice(list(TOOLS)), multiple=True, help="Default: all installed."
)
@click.option("--damage", is_flag=True, help="Also check each export with a `free` dropped, and repeated.")
def main(
    table: str, yardsticks: Path, corpora: Path, only: str, tools: tuple[str, ...], damage: bool
) -> None:
    installed = tuple(tool for tool in TOOLS if TOOLS[tool][2])
    if not installed or not set(tools) <= set(installed):
        raise click.UsageError("the verifier is not installed")
    exports: dict[str, dict[str, str | Inexpressible]] = defaultdict(dict)
    named = {f"{task.path}:{task.entry}": task for task in tasks(table, yardsticks, corpora)}
    for name in tqdm([name for name in named if re.search(only, name)], "invgen", disable=None):
        with chdir(named[name].folder):
            for tool, export in exported(named[name], tools or installed):
                exports[tool][name] = export
    sound = [report(tool, found, damage) for tool, found in exports.items()]
    sys.exit(not all(sound))


if __name__ == "__main__":
    main()
