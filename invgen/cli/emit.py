"""`--emit`: files for other tools go where the report would, and what is not `safe` is told on stderr."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeGuard

import click

from invgen.c.read.annotations import parse
from invgen.cli.output import check_output, complain, standard_output
from invgen.errors import InputError
from invgen.export.targets import Document, export
from invgen.project.analysis import Job
from invgen.project.runner import gathered
from invgen.report import status, text
from invgen.report.terminal import printable
from invgen.results import Result
from invgen.storage import read_text, writing

_NOTHING = {
    "witness": "no program was decided",
    "driver": "no bug was found",
    "smtlib": "no entailment was proved",
}


def emit(target: str, jobs: Sequence[Job], output: str | None, in_place: bool, replace_stale: bool) -> int:
    """Gives the exit status."""
    to_folder = output is not None and (output.endswith(os.sep) or os.path.isdir(output))
    inputs = [path for job in jobs for path in (job.source.path, *job.settings.units)]
    is_set, gathering = target == "formulas", list[Document]()
    to_folder |= is_set and output not in (None, "-")
    if len(jobs) > 1 and not to_folder and not in_place and not is_set:
        raise InputError(f"--emit {target} of several files needs a folder: -o DIR/")
    if not to_folder:
        check_output(output, inputs)
    root = os.path.commonpath([os.path.dirname(os.path.abspath(job.source.path)) for job in jobs])
    results, refused, written = [], False, False
    for job in jobs:
        done = export(target, job, replace_stale)
        results += done.results
        for refusal in done.refusals:
            complain(refusal)
        for clause in done.removed if done.documents else ():
            _note(f"{clause.span}: this `{clause.keyword}` was stale, and is removed")
        if target == "c" and not replace_stale and _may_be_stale(job, done.results):
            _note(
                f"{job.source.path}: if its annotations are stale, `infer --replace-stale` writes them again"
            )
        refused, written = refused or bool(done.refusals), written or bool(done.documents)
        if is_set:
            gathering += done.documents
        elif output is not None and to_folder:
            below = os.path.relpath(os.path.dirname(os.path.abspath(job.source.path)), root)
            _into_folder(done.documents, os.path.join(output, below), inputs)
        elif done.documents and done.documents[0].split and _is_plain(output):
            _into_file(done.documents[0], output, inputs)
        elif done.documents:
            _write(_single(target, done.documents), job.source.path if in_place else output)
    if gathering:
        _write_set(gathering, output if to_folder else None, inputs)
    results = gathered(results, jobs[0].source.path)
    for cause in dict.fromkeys(result.reason for result in results if result.verdict == "error"):
        complain(cause or "")
    click.echo(text.render([r for r in results if r.verdict in ("unsafe", "unknown")]), err=True, nl=False)
    if not written and not refused:
        _note(f"nothing is written: {_NOTHING.get(target, 'nothing was proved')}")
    return status.worst([status.exit_status(results), status.UNDECIDED if refused else status.SAFE])


def _may_be_stale(job: Job, results: Sequence[Result]) -> bool:
    with suppress(InputError):
        path = job.source.path
        failed = any(result.verdict in ("unknown", "error") for result in results)
        return failed and bool(parse(read_text(path), path, lenient=True).clauses)
    return False


def _note(message: str) -> None:
    click.echo(f"invgen: {printable(message)}", err=True)


def _single(target: str, documents: Sequence[Document]) -> bytes:
    if target == "smtlib":
        return b"(reset)\n".join(document.data for document in documents)
    if len(documents) > 1:
        _note(f"this is for the first of {len(documents)} bugs; -o DIR/ writes a file for each")
    return documents[0].data


def _write_set(documents: Sequence[Document], folder: str | None, inputs: Sequence[str]) -> None:
    """All sources make one formula set."""
    from invgen.export import formulas

    whole = Document(formulas.NAME, formulas.merged(document.data for document in documents))
    if folder is None:
        _write(whole.data, None)
    else:
        _into_folder([whole], folder, inputs)


def _into_folder(documents: Sequence[Document], folder: str, inputs: Sequence[str]) -> None:
    for document in documents:
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as problem:
            raise InputError(f"{folder}: cannot be written: {problem.strerror}") from None
        _into_file(document, os.path.normpath(os.path.join(folder, document.name)), inputs)


def _is_plain(path: str | None) -> TypeGuard[str]:
    """A device or a pipe has no folder for a header."""
    return (
        path is not None
        and path != "-"
        and (os.path.isfile(path) or not os.path.exists(path))
        and not os.path.islink(path)
    )


def _into_file(document: Document, path: str, inputs: Sequence[str]) -> None:
    files = {path: document.data}
    if document.split:
        text, name, header = document.split(Path(path).stem)
        files = {str(Path(path).with_name(name)): header.encode(), path: text.encode()}
    for name in files:
        check_output(name, inputs)
    for name, data in files.items():
        _write(data, name)


def _write(data: bytes, path: str | None) -> None:
    """A file is left alone if it already holds this."""
    if path is None or path == "-":
        with standard_output() as stream:
            stream.buffer.write(data)
        return
    with suppress(OSError):
        if os.path.isfile(path) and Path(path).read_bytes() == data:
            return
    with writing(path) as stream:
        stream.buffer.write(data)
