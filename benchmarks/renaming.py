"""Renames every field, type, function and variable of a file at random, and compares the verdicts.

python -m benchmarks.renaming [--only REGEX] [--every N] [--projects]
"""

from __future__ import annotations

import csv
import re
import shlex
import string
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import click

import invgen
from benchmarks import functions
from benchmarks.programs import FOLDER

_MARKER = re.compile(r'# \d+ "(.*)"(.*)')
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.?\d[\w.]*|\w+""")
_KEPT = (
    "main asm typeof auto break case char const continue default do double else enum extern float for goto if "
    "inline int long register restrict return short signed sizeof static struct switch typedef union unsigned "
    "void volatile while"
)


def renamed(text: str, rng: Random) -> tuple[str, dict[str, str]]:
    """The preprocessed text, and each new name. Names that a system header uses at file scope stay."""
    lines, is_system, kept, depth = list[tuple[str, bool]](), False, set(_KEPT.split()), 0
    for line in text.splitlines():
        if marker := _MARKER.match(line):
            is_system = "3" in marker[2].split() and marker[1].startswith("/usr/")
        elif is_system:
            for token in re.findall(r"\w+|[{}]", line):
                depth += (token == "{") - (token == "}")
                kept.update([token] * (not depth or "_" in token or token.isupper()))
        lines.append((line, not is_system and not line.startswith("#")))
    names: dict[str, str] = {}

    def fresh(token: re.Match[str]) -> str:
        if not token[0][0].isalpha() or token[0] in kept:
            return token[0]
        return names.setdefault(token[0], "".join(rng.choices(string.ascii_lowercase, k=8)))

    return "\n".join(_TOKEN.sub(fresh, line) if is_own else line for line, is_own in lines) + "\n", names


def compared(
    path: Path, flags: Sequence[str], entries: Sequence[str], timeout: float
) -> Iterator[tuple[str, str, str]]:
    """Each function, with its verdict before and after. Both files are preprocessed, so only the names differ."""
    options = {"malloc_never_fails": True, "property": "memory", "timeout": timeout}
    plain = subprocess.check_output(["cc", "-E", *flags, path], text=True, errors="replace")
    text, names = renamed(plain, Random(0))
    with tempfile.TemporaryDirectory() as folder:
        (original := Path(folder, "original.i")).write_text(plain)
        before = invgen.infer(original, functions=entries, **options)
        (twin := Path(folder, "renamed.i")).write_text(text)
        after = invgen.infer(twin, functions=[names.get(name, name) for name in entries], **options)
    verdicts = {result.entry: result.verdict for result in after}
    for name, result in ((result.entry or "", result) for result in before):
        yield name, result.verdict, verdicts.get(names.get(name, name), "missing")


def _files(yardsticks: Path, corpora: Path, only: str) -> Iterator[tuple[Path, list[str], list[str]]]:
    with open(yardsticks / "projects.tsv", encoding="utf-8") as stream:
        for row in csv.DictReader(stream, delimiter="\t"):
            root = (corpora / row["repo"]).resolve()
            flags = [re.sub("^-I", f"-I{root}/", flag) for flag in shlex.split(row["flags"] or "")]
            paths = (path for pattern in row["files"].split() for path in sorted(root.glob(pattern)))
            yield from ((path, flags, []) for path in paths if re.search(only, str(path)))


@click.command(help=__doc__)
@click.option("--yardsticks", type=FOLDER, default="../shared/yardsticks", show_default=True)
@click.option("--corpora", type=FOLDER, default="../corpora", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Only the rows or files that match.")
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Only every Nth of those.")
@click.option("--projects", is_flag=True, help="The files of projects.tsv, not the rows of functions.tsv.")
@click.option("--timeout", default=10.0, show_default=True, help="Seconds for each function.")
def main(yardsticks: Path, corpora: Path, only: str, every: int, projects: bool, timeout: float) -> None:
    rows = ((Path(r.path), list(r.flags), [r.function]) for r in functions.rows(yardsticks, corpora, only))
    counts = Counter[bool]()
    for path, flags, entries in list(_files(yardsticks, corpora, only) if projects else rows)[::every]:
        for name, before, after in compared(path, flags, entries, timeout):
            counts[before == after] += 1
            if before != after:
                print(f"{path.name}:{name}: {before}, and renamed {after}", flush=True)
    print(f"{counts[True]} of {counts.total()} verdicts stay")
    sys.exit(counts[False] > 0)


if __name__ == "__main__":
    main()
