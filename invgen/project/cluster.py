"""Runs jobs on a Dask cluster whose workers have invgen, `cc` and the same files."""

from __future__ import annotations

import contextlib
import os
import threading
from importlib.util import find_spec

from invgen.errors import InputError
from invgen.project.analysis import Job, fault
from invgen.project.faults import describe
from invgen.project.processes import Outcomes, Work
from invgen.results import Result

CONNECT_SECONDS = 10

_ONE_AT_A_TIME = threading.Lock()
"""The working directory and the solver belong to a whole process."""


def on_cluster(work: Work, jobs: list[Job], address: str) -> Outcomes:
    """The scheduler gives the jobs of a worker that dies to another."""
    if find_spec("distributed") is None:
        raise InputError('--scheduler needs Dask; install the cluster extra: pip install ".[cluster]"')
    from distributed import Client, as_completed

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise InputError(f"{address}: cannot reach a Dask scheduler: {problem}") from None
    with client:
        futures = {client.submit(_run, work, job, os.getcwd(), pure=False): n for n, job in enumerate(jobs)}
        for future in as_completed(futures, loop=client.loop):
            number = futures[future]
            try:
                results = future.result()
            except Exception as problem:
                results = [fault(jobs[number].source.path, None, describe(problem))]
            yield number, results


def _run(work: Work, job: Job, directory: str) -> list[Result]:
    with _ONE_AT_A_TIME, contextlib.chdir(directory):
        return work(job)
