"""Writes generated programs and libraries, or proves them and writes what the proofs teach.

python -m benchmarks.corpus write DIR [--first SEED] [--programs N] [--libraries N]
python -m benchmarks.corpus teach data/proofs

The model is trained on the seeds below 1,000. Any others are fresh.
"""

from __future__ import annotations

import tempfile
from collections import Counter
from pathlib import Path
from random import Random
from unittest import mock

import click
from tqdm import tqdm

from benchmarks.corpus import sources
from invgen.export.targets import export
from invgen.learn import dataset, decode
from invgen.project.analysis import Job
from invgen.project.sources import Source
from invgen.settings import Settings

WIDE = {"BEAM": 8, "OPTIONS": 8, "MARGIN": 8.0}
KEPT = 1500
"""The formulas that occur in the most files."""
_folder = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
_programs = click.option("--programs", default=250, show_default=True)
_libraries = click.option("--libraries", default=16, show_default=True)


def _write(folder: Path, first: int, programs: int, libraries: int) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for make, count in ((sources.program, programs), (sources.library, libraries)):
        for seed in range(first, first + count):
            paths.append(folder / f"{make.__name__}{seed:04}.c")
            paths[-1].write_text(make(seed), encoding="utf-8")
    return paths


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@_folder
@click.option("--first", default=1000, show_default=True, help="The first seed.")
@_programs
@_libraries
def write(folder: Path, first: int, programs: int, libraries: int) -> None:
    """Write the C files."""
    _write(folder, first, programs, libraries)


@main.command()
@_folder
@_programs
@_libraries
def teach(folder: Path, programs: int, libraries: int) -> None:
    """Prove them with a wide beam, and write the outlines of the proofs as one family of formulas."""
    settings, texts, verdicts = Settings(malloc_never_fails=True, timeout=10), Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch, mock.patch.multiple(decode, **WIDE):
        for path in tqdm(_write(Path(scratch), 0, programs, libraries), disable=None):
            done = export("formulas", Job("infer", Source(str(path)), settings))
            texts.update(
                text for document in done.documents for text in document.data.decode().splitlines()[1:]
            )
            for result in done.results:
                verdicts[result.verdict] += 1
                if result.verdict != "safe":
                    print(f"{path.name}: {result.verdict}: {result.entry}: {result.reason}", flush=True)
    kept = sorted(texts, key=lambda text: (-texts[text], len(text), text))[:KEPT]
    dataset.write(folder, dataset.divided(kept, Random(0)))
    print(f"{len(texts)} formulas from {dict(verdicts)}")


if __name__ == "__main__":
    main()
