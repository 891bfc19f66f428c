"""A pool of local processes in which a worker that dies loses only its own job."""

from __future__ import annotations

import multiprocessing
import signal
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sized
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from invgen import interrupts
from invgen.project.analysis import Job, fault
from invgen.results import Result

Work = Callable[[Job], list[Result]]
Outcomes = Generator[tuple[int, list[Result]], None, None]
"""The number of each job with its results, as they finish. Closing it stops all work."""


def in_processes(work: Work, jobs: list[Job], count: int) -> Outcomes:
    waiting: dict[object, deque[int]] = defaultdict(deque)
    for number, job in enumerate(jobs):
        waiting[job.source].append(number)
    loaded: dict[Connection, object] = {}
    workers: dict[Connection, BaseProcess] = {}
    running: dict[Connection, int] = {}
    try:
        while waiting or running:
            while waiting and len(running) < count:
                idle = next((pipe for pipe in workers if pipe not in running), None) or _start(work, workers)
                loaded[idle] = file = _next_file(waiting, loaded.get(idle), loaded.values())
                running[idle] = waiting[file].popleft()
                if not waiting[file]:
                    del waiting[file]
                with suppress(OSError):  # a dead worker shows when its answer is read
                    idle.send(jobs[running[idle]])
            for pipe in wait(list(running)):
                assert isinstance(pipe, Connection)
                number = running.pop(pipe)
                try:
                    results = pipe.recv()
                except (EOFError, OSError):
                    status = _stop(pipe, workers.pop(pipe))
                    cause = f"internal error: its worker process ended with status {status}"
                    results = [
                        fault(jobs[number].source.path, entry, cause) for entry in jobs[number].part or [None]
                    ]
                yield number, results
    finally:
        for pipe, process in workers.items():
            _stop(pipe, process)


def _next_file(waiting: Mapping[object, Sized], own: object, taken: Iterable[object]) -> object:
    """A worker stays with the file that it has read. It joins another only when no file is left to start."""
    if own in waiting:
        return own
    started = set(taken)
    return next((file for file in waiting if file not in started), None) or max(
        waiting, key=lambda f: len(waiting[f])
    )


def _start(work: Work, workers: dict[Connection, BaseProcess]) -> Connection:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, theirs, [ours, *workers]), daemon=True)
    with interrupts.postponed():  # until the worker is on the list of those to stop
        process.start()
        workers[ours] = process
    theirs.close()
    return ours


def _stop(pipe: Connection, process: BaseProcess) -> int | None:
    """Let the worker end its compiler and remove its unfinished files, but do not wait for a solver."""
    pipe.close()
    process.terminate()
    process.join(0.5)
    process.kill()
    process.join()
    return process.exitcode


def _serve(work: Work, pipe: Connection, inherited: list[Connection]) -> None:
    for other in inherited:
        other.close()
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, _leave)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, interrupts.STOPS)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(work(pipe.recv()))


def _leave(number: int, _: object) -> None:
    raise SystemExit(128 + number)
