"""From paths to results, in an order that does not depend on how the work was spread."""

from __future__ import annotations

import itertools
import os
import shlex
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from invgen.c.read import flags
from invgen.errors import InputError
from invgen.project import configuration, sources
from invgen.project.analysis import Command, Job, analyse, undefined
from invgen.results import Result
from invgen.settings import Settings
from invgen.storage import StrPath

if TYPE_CHECKING:
    from invgen.project.processes import Outcomes, Work


class Execution(NamedTuple):
    """How the work is done. None of it changes a verdict."""

    jobs: int | None = 1
    """Local processes. None is one for each core, and at most one for each file."""
    cache: StrPath | None = None
    """The folder that keeps results."""
    scheduler: str | None = None
    """The address of a Dask scheduler, in place of local processes."""
    progress: bool = False
    """Draw a bar on stderr."""
    pictures: bool = False
    """Add pictures of heaps to the results, for the HTML report."""


def run(command: Command, paths: list[str], settings: Settings, execution: Execution) -> list[Result]:
    found = sources.find(paths, settings.cc is not None)
    if not found:
        raise InputError("no path is given")
    processes = execution.jobs or min(os.cpu_count() or 1, len(found))
    shards = max(1, processes // len(found))
    jobs = [
        job._replace(shard=shard, shards=shards, pictures=execution.pictures)
        for job in plan(command, found, settings)
        for shard in range(shards)
    ]
    done: dict[int, list[Result]] = {}
    if execution.cache is not None:
        from invgen.project.cache import unchanged

        done = unchanged(jobs, Path(execution.cache))
    if left := [number for number in range(len(jobs)) if number not in done]:
        with closing(_start([jobs[number] for number in left], processes, execution)) as outcomes:
            shown = _with_bar(outcomes, len(left)) if execution.progress and len(left) > 1 else outcomes
            done.update((left[index], results) for index, results in shown)
    results = [
        result
        for first in range(0, len(jobs), shards)
        for row in itertools.zip_longest(*(done[first + shard] for shard in range(shards)))
        for result in row
        if result
    ]
    return gathered(results, paths[0])


def plan(command: Command, found: list[sources.Source], settings: Settings) -> list[Job]:
    """One job for each file."""
    return [Job(command, *_configured(source, settings)) for source in found]


def _configured(source: sources.Source, settings: Settings) -> tuple[sources.Source, Settings]:
    try:
        given = flags.essential(settings.cpp_flags)
        settings = replace(
            settings,
            cpp_flags=(*source.flags, *(flags.absolute(given) if source.directory else given)),
            cc=source.compiler or shlex.join(flags.compiler_of(settings.cc)),
            directory=source.directory,
        )
        return source, configuration.configured(source.path, settings)
    except InputError as problem:
        return source._replace(refusal=source.refusal or str(problem)), settings


def gathered(results: list[Result], path: str) -> list[Result]:
    """A function that was asked for by name need only be in one of the files."""
    defined = {r.entry for r in results if r.entry and r != undefined(r.file, r.entry)}
    results = [r for r in results if not (r.entry and r.entry in defined and r == undefined(r.file, r.entry))]
    return results or [Result(path, None, "error", f"{path}: defines no function", stats={"seconds": 0.0})]


def _start(jobs: list[Job], processes: int, execution: Execution) -> Outcomes:
    work: Work = analyse
    if execution.cache is not None:
        from invgen.project.cache import analyse_cached

        work = partial(analyse_cached, folder=Path(execution.cache))
    if execution.scheduler:
        from invgen.project.cluster import on_cluster

        return on_cluster(work, jobs, execution.scheduler)
    if processes > 1:
        from invgen.project.processes import in_processes

        return in_processes(work, jobs, processes)
    return ((number, work(job)) for number, job in enumerate(jobs))


def _with_bar(outcomes: Outcomes, total: int) -> Iterable[tuple[int, list[Result]]]:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # no thread, since workers are forked
    return tqdm(outcomes, total=total, unit="file", leave=False, miniters=1)
