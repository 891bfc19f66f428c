"""From a source file to the files for another tool."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from invgen.c.frontend import Unit
from invgen.export import Inexpressible, comments
from invgen.inference import annotated
from invgen.inference.outcome import Analysis
from invgen.project.analysis import Job, analyse
from invgen.results import Result
from invgen.settings import Settings

SUFFIXES = {
    "c": ".c",
    "verifast": ".c",
    "viper": ".vpr",
    "smtlib": ".smt2",
    "witness": ".yml",
    "driver": ".c",
}


class Document(NamedTuple):
    name: str
    """What it is called in a folder."""
    data: bytes


class Export(NamedTuple):
    results: list[Result]
    documents: list[Document]
    refusals: list[str]
    """What the target cannot express."""


def export(target: str, job: Job) -> Export:
    """The proofs stay in this process, since they are too large to keep or to send."""
    analyses: list[Analysis] = []
    loaded: list[tuple[Unit, Settings]] = []

    def prove(unit: Unit, path: str, entry: str, settings: Settings) -> Result:
        loaded.append((unit, settings))
        analysis = comments.already_proved(unit, path, entry, settings) if target == "c" else None
        if analysis is None and job.command == "infer":
            from invgen.inference import driver

            analysis = driver.analyse(unit, path, entry, settings)
        analyses.append(analysis or annotated.analyse(unit, path, entry, settings))
        return analyses[-1].result

    done = Export(analyse(job, prove), [], [])
    if analyses:
        unit, settings = loaded[0]
        for part in _parts(target, analyses):
            try:
                done.documents.extend(_documents(target, unit, job.source.path, part, settings))
            except Inexpressible as cause:
                done.refusals.append(f"{job.source.path}: cannot emit {target}: {cause}")
    return done


def _parts(target: str, analyses: list[Analysis]) -> list[list[Analysis]]:
    """The results that go into each export."""
    if target in ("witness", "driver"):
        return [[analysis] for analysis in analyses if analysis.result.bug]
    proved = [a for a in analyses if a.proof or (target == "c" and comments.has_proof(a.result))]
    return [[analysis] for analysis in proved] if target == "smtlib" else [proved] if proved else []


def _documents(
    target: str, unit: Unit, path: str, part: list[Analysis], settings: Settings
) -> Iterator[Document]:
    stem, suffix, (result, proof) = Path(path).stem, SUFFIXES[target], part[0]
    if target == "c":
        yield Document(Path(path).name, comments.emit(unit, path, [a.result for a in part], settings))
        return
    emit = import_module(f"invgen.export.{target}").emit
    if target == "smtlib":
        problems = emit(unit, result.entry, proof, settings)
        texts = {f"{stem}.{result.entry}.{number:03}": text for number, text in enumerate(problems, 1)}
    elif target in ("witness", "driver"):
        texts = {f"{stem}.{result.entry}.{target}": emit(unit, path, result, settings)}
    else:
        texts = {stem + ".verifast" * (target == "verifast"): emit(unit, path, part, settings)}
    yield from (
        Document(name + suffix, text.encode("utf-8", "surrogateescape")) for name, text in texts.items()
    )
