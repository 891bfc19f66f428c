"""From paths to results, in an order that does not depend on how the work was spread."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from invgen.garbage import seldom_collected
from invgen.project.analysis import Command, Job, analyse, entries, undefined
from invgen.project.basis import settled
from invgen.project.planning import Plan, Surveyed, plan
from invgen.project.shelf import Shelf
from invgen.results import Result
from invgen.settings import Settings
from invgen.storage import StrPath

if TYPE_CHECKING:
    from invgen.project.processes import Outcomes, Work

FUNCTIONS_FOR_A_PROCESS = 8
"""Fewer than these do not pay for starting a process, or for reading a file on a cluster's worker."""


class Execution(NamedTuple):
    """How the work is done. None of it changes a verdict."""

    jobs: int | None = 1
    """Local processes. None is one for each core, as far as there is work for them."""
    cache: StrPath | None = None
    """The folder that keeps results."""
    scheduler: str | None = None
    """The address of a Dask scheduler, in place of local processes."""
    progress: bool = False
    """Draw a bar on stderr."""
    pictures: bool = False
    """Add pictures of heaps to the results, for the HTML report."""
    recheck: bool = False
    """Reuse a stored `safe` only once the kernel has checked its certificate."""


@seldom_collected()
def run(command: Command, paths: list[str], settings: Settings, execution: Execution) -> list[Result]:
    shelf, cache = Shelf(settings.timeout), None
    if execution.cache is not None:
        from invgen.project.cache import Cache

        cache = Cache(Path(execution.cache), settings.model, execution.recheck)
    planned = plan(command, paths, settings, shelf, cache)
    files = [job._replace(pictures=execution.pictures) for job in planned.jobs]
    done = {
        n: known
        for n, job in enumerate(files)
        if cache and (known := cache.results(job, planned.surveys)) is not None
    }
    size = FUNCTIONS_FOR_A_PROCESS if execution.scheduler else 1
    parts = [(n, part) for n, job in enumerate(files) if n not in done for part in _parts(job, planned, size)]
    left, pieces = Counter(n for n, _ in parts), dict[int, list[Result]]()
    work = partial(analyse, shelf=shelf, store=cache.entries if cache and not execution.scheduler else None)
    with closing(_start(work, [part for _, part in parts], execution)) as outcomes:
        for index, results in (
            _with_bar(outcomes, len(parts)) if execution.progress and len(parts) > 1 else outcomes
        ):
            pieces[index], number = results, parts[index][0]
            left[number] -= 1
            if not left[number]:
                done[number] = _joined(
                    files[number], (pieces[at] for at, (n, _) in enumerate(parts) if n == number)
                )
                if cache:
                    cache.keep_results(files[number], planned.surveys, done[number])
    return gathered([result for number in range(len(files)) for result in done[number]], paths[0])


def _parts(job: Job, planned: Plan, size: int) -> list[Job]:
    """The job, cut into some with at most `size` entry points."""
    survey = planned.surveys.get(job.settings.build(job.source.path), Surveyed())
    names = entries(survey.defined, job.settings) if survey.exports else ()
    return [job._replace(part=names[at : at + size]) for at in range(0, len(names), size)] or [job]


def _joined(job: Job, pieces: Iterable[list[Result]]) -> list[Result]:
    """Each part of a file that cannot be read has said so."""
    results = [replace(result, build=job.source.label) for piece in pieces for result in piece]
    return next(([result] for result in results if result.entry is None), None) or settled(results)


def gathered(results: list[Result], path: str) -> list[Result]:
    """A function that was asked for by name need only be in one of the files."""

    def is_missing(result: Result) -> bool:
        return bool(result.entry) and result.reason == undefined(result.file, result.entry or "").reason

    defined = {result.entry for result in results if not is_missing(result)}
    results = [result for result in results if not (is_missing(result) and result.entry in defined)]
    return results or [Result(path, None, "error", f"{path}: defines no function", stats={"seconds": 0.0})]


def _start(work: Work, jobs: list[Job], execution: Execution) -> Outcomes:
    if jobs and execution.scheduler:
        from invgen.project.cluster import on_cluster

        return on_cluster(work, jobs, execution.scheduler)
    worthwhile = max(len({job.source for job in jobs}), len(jobs) // FUNCTIONS_FOR_A_PROCESS)
    if (processes := min(len(jobs), execution.jobs or min(os.cpu_count() or 1, worthwhile))) > 1:
        from invgen.project.processes import in_processes

        return in_processes(work, jobs, processes)
    return ((number, work(job)) for number, job in enumerate(jobs))


def _with_bar(outcomes: Outcomes, total: int) -> Iterable[tuple[int, list[Result]]]:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # no thread, since workers are forked
    return tqdm(outcomes, total=total, unit="function", leave=False, miniters=1)
