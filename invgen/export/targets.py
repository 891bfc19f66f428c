"""From a source file to the files for another tool."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from invgen.c.frontend import Unit
from invgen.c.read.annotations import Placed, drafted
from invgen.export import Inexpressible, comments, stale
from invgen.export.placement import Text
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
    "formulas": ".txt",
}


class Document(NamedTuple):
    name: str
    """What it is called in a folder."""
    data: bytes
    split: Callable[[str], tuple[str, str, str]] | None = None
    """For a file with this stem: its text without what goes into a header, and that header's name and text."""


class Export(NamedTuple):
    results: list[Result]
    documents: list[Document]
    refusals: list[str]
    """What the target cannot express."""
    removed: list[Placed]
    """The stale clauses that the annotated C leaves out."""


class _Session:
    """Analyses a file here, since the proofs are too large to keep or to send."""

    def __init__(self, target: str, job: Job, text: Text | None = None) -> None:
        """The annotations are those of `text`, if it is given."""
        self.target, self.job = target, job
        self.analyses: list[Analysis] = []
        self.loaded: tuple[Unit, Settings] | None = None
        with _reading(text):
            self.results = analyse(job, self._prove)

    def _prove(self, unit: Unit, path: str, entry: str, settings: Settings) -> Result:
        self.loaded = self.loaded or (unit, settings)
        analysis = comments.already_proved(unit, path, entry, settings) if self.target == "c" else None
        if analysis is None and self.job.command == "infer":
            from invgen.inference import driver

            analysis = driver.analyse(unit, path, entry, settings)
        self.analyses.append(analysis or annotated.analyse(unit, path, entry, settings))
        return self.analyses[-1].result


def _reading(text: Text | None) -> AbstractContextManager[None]:
    return drafted(text.path, text.scannable(text.text)) if text else nullcontext()


def export(target: str, job: Job, replace_stale: bool = False) -> Export:
    path = job.source.path
    removed = stale.find(job, lambda job, text: _Session(target, job, text).results) if replace_stale else []
    text = Text(path, removed) if removed else None
    session = _Session(target, job, text)
    done = Export(session.results, [], [], removed)
    if session.loaded:
        unit, settings = session.loaded
        for part in _parts(target, session.analyses):
            try:
                with _reading(text):
                    done.documents.extend(
                        _documents(target, unit, path, part, settings, removed, job.command == "infer")
                    )
            except Inexpressible as cause:
                done.refusals.append(f"{path}: cannot emit {target}: {cause}")
    return done


def _parts(target: str, analyses: list[Analysis]) -> list[list[Analysis]]:
    """The results that go into each export."""
    if target in ("witness", "driver"):
        programs = [a for a in analyses if a.proof and not a.result.contract and target == "witness"]
        return [[analysis] for analysis in analyses if analysis.result.bug] + [[a] for a in programs]
    proved = [a for a in analyses if a.proof or (target == "c" and comments.has_proof(a.result))]
    return [[analysis] for analysis in proved] if target == "smtlib" else [proved] if proved else []


def _documents(
    target: str,
    unit: Unit,
    path: str,
    part: list[Analysis],
    settings: Settings,
    removed: list[Placed],
    infers: bool,
) -> Iterator[Document]:
    stem, suffix, (result, proof) = Path(path).stem, SUFFIXES[target], part[0]
    if target == "c":
        results = [analysis.result for analysis in part]
        yield Document(Path(path).name, comments.emit(unit, Text(path, removed), results, settings))
        return
    if target == "formulas":
        from invgen.export import formulas

        yield Document(formulas.NAME, formulas.emit(part))
        return
    if settings.leaks == "ignore" and proof and target != "witness":
        raise Inexpressible("a proof that ignores leaks")
    if settings.leaks == "unfreed" and target == "driver" and result.bug and result.bug.kind == "leak":
        raise Inexpressible("the sanitizer sees only the leaks of `--leaks lost`")
    emit = import_module(f"invgen.export.{target}").emit
    if target == "smtlib":
        problems = emit(unit, result.entry, proof, settings)
        texts = {f"{stem}.{result.entry}.{number:03}": text for number, text in enumerate(problems, 1)}
    elif target in ("witness", "driver"):
        texts = {
            f"{stem}.{result.entry}.{target}": emit(unit, path, result, settings, *filter(None, [proof]))
        }
    elif target == "verifast":
        files = emit(unit, path, part, settings, infers=infers)
        yield Document(f"{stem}.verifast{suffix}", files.single().encode(), files.split)
        return
    else:
        texts = {stem: emit(unit, path, part, settings, infers=infers)}
    yield from (
        Document(name + suffix, text.encode("utf-8", "surrogateescape")) for name, text in texts.items()
    )
