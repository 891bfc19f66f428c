"""Analyses entry points of one file. Whatever goes wrong, the outcome is a list of results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from invgen import clock
from invgen.causes import TIMEOUT
from invgen.errors import InputError, OutOfTime
from invgen.garbage import seldom_collected
from invgen.project.faults import describe
from invgen.project.shelf import Shelf
from invgen.project.sources import Source
from invgen.results import Result, undecided
from invgen.settings import Settings

if TYPE_CHECKING:
    from invgen.c.frontend import Unit
    from invgen.inference.reuse import Store

Command = Literal["infer", "check"]
Prover = Callable[["Unit", str, str, Settings], Result]
"""Takes the path and the entry point."""


class Job(NamedTuple):
    command: Command
    source: Source
    settings: Settings
    part: tuple[str, ...] | None = None
    """Some of the file's entry points; by default all."""
    pictures: bool = False


def entries(defined: Sequence[str], settings: Settings) -> tuple[str, ...]:
    """The functions that were asked for, or else `main`, or else all that the file defines."""
    return tuple(dict.fromkeys(settings.functions)) or (("main",) if "main" in defined else tuple(defined))


def undefined(path: str, entry: str) -> Result:
    return Result(path, entry, "error", f"{path}: no function `{entry}` is defined", stats={"seconds": 0.0})


def fault(path: str, entry: str | None, cause: str) -> Result:
    return Result(path, entry, "error", f"{path}: {cause}", fault=True, stats={"seconds": 0.0})


@seldom_collected()
def analyse(
    job: Job, prove: Prover | None = None, shelf: Shelf | None = None, store: Store | None = None
) -> list[Result]:
    """`prove` stands in for the prover of the job's command. `store` keeps the results of `infer`."""
    path, settings, shelf = job.source.path, job.settings, shelf or Shelf(job.settings.timeout)
    start = clock.now()
    try:
        if job.source.refusal:
            raise InputError(job.source.refusal)
        unit, seconds = shelf.unit(path, settings)
        names = entries(unit.defined, settings)
        if not names and job.source.named:
            raise InputError(f"{path}: defines no function")
        if settings.requires is not None and len(names) > 1:
            raise InputError(
                f"{path}: --requires is the precondition of one function; name it with --function"
            )
    except Exception as problem:
        return [_timed(_failure(path, None, problem), clock.now() - start)]
    prove = prove or _prover(job.command, store)
    return [_analyse_entry(job, unit, name, seconds / len(names), prove) for name in job.part or names]


def _analyse_entry(job: Job, unit: Unit, entry: str, loading: float, prove: Prover) -> Result:
    """`loading` is this entry point's share of the time that reading the file took."""
    path = job.source.path
    if not unit.has(entry) or unit.symbols[entry].path != path:
        return undefined(path, entry)
    start = clock.now()
    try:
        result = prove(unit, path, entry, job.settings)
        result = _with_caveat(result)
        if job.pictures:
            from invgen.report.pictures import illustrated

            result = illustrated(unit, result, job.settings)
    except Exception as problem:
        result = _failure(path, entry, problem)
    return _timed(result, loading + clock.now() - start)


def _with_caveat(result: Result) -> Result:
    from invgen.c.read.annotations import MARK, read

    if not read(result.file).foreign:
        return result
    note = f"the `@` comments are for another verifier; only those that start with `{MARK}` count"
    return replace(result, notes=(*result.notes, note))


@clock.paused()
def _prover(command: Command, store: Store | None) -> Prover:
    if command == "infer":
        from invgen.inference.driver import infer_entry

        return partial(infer_entry, store=store)
    from invgen.inference.annotated import check_entry

    return check_entry


def _timed(result: Result, seconds: float) -> Result:
    return replace(result, stats={**result.stats, "seconds": round(seconds, 4)})


def _failure(path: str, entry: str | None, problem: Exception) -> Result:
    if isinstance(problem, OutOfTime):
        return undecided(path, entry, TIMEOUT, "the time limit passed")
    if isinstance(problem, InputError):
        return Result(path, entry, "error", str(problem))
    return fault(path, entry, describe(problem))
