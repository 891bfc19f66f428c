"""`invgen infer` for one entry point."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from invgen.c.frontend import Unit
from invgen.errors import Deadline, OutOfTime
from invgen.inference import outcome
from invgen.inference.proving import AFTER_A_GLANCE, Analysis, prove
from invgen.inference.reuse import Store, reused
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.kernel.execution.naming import Naming
from invgen.learn import runtime
from invgen.results import Result
from invgen.settings import Settings


def infer_entry(unit: Unit, path: str, entry: str, settings: Settings, store: Store | None = None) -> Result:
    return analyse(unit, path, entry, settings, store).result


def analyse(unit: Unit, path: str, entry: str, settings: Settings, store: Store | None = None) -> Analysis:
    runtime.load(settings.model)  # A missing model is an error even where a run finds a bug first.
    naming = Naming(unit.program(entry))
    task = Task(naming, path, Written(naming, path, settings), settings, unit=unit)
    if task.written.is_whole_program() or task.written.clauses(entry).requires:
        return _in_time(task, unit.deadline(entry), store, tuple)
    from invgen.inference.library import evidence, function

    found = evidence.of(unit, path, settings).study
    if refuted := evidence.refutation(found, path, entry, settings):
        return Analysis(refuted)
    deadline = unit.deadline(entry)
    analysis = _in_time(task, deadline, store, lambda: function.premises(task, deadline))
    return analysis._replace(result=evidence.weighed(found, analysis.result, naming.program))


def _in_time(task: Task, deadline: Deadline, store: Store | None, premises: Callable[[], object]) -> Analysis:
    def within(work: Callable[[], Analysis]) -> Analysis:
        try:
            return work()
        except OutOfTime:
            return Analysis(outcome.timed_out(task.naming, task.path, task.settings))

    anew = partial(within, partial(_analyse, task, deadline))
    return within(lambda: reused(store, task, premises(), anew)) if store else anew()


def _analyse(task: Task, deadline: Deadline) -> Analysis:
    analysis = _decide(task, deadline)
    bug = analysis.result.bug
    if bug is None or not bug.replay.failed_allocations:
        return analysis
    settings = replace(task.settings, malloc_never_fails=True)
    hopeful = replace(task, settings=settings, written=Written(task.naming, task.path, settings))
    try:
        rest = _decide(hopeful, deadline).result
    except OutOfTime:
        return analysis
    if rest.bug is not None:
        return Analysis(replace(rest, assumptions=analysis.result.assumptions))
    verdict = (
        "the rest is proved safe" if rest.verdict == "safe" else f"the rest is undecided ({rest.reason})"
    )
    note = f"this bug needs an allocation to fail; with --malloc-never-fails {verdict}"
    return Analysis(replace(rest, **{**_verdict_of(analysis.result), "notes": (note,)}))


def _verdict_of(result: Result) -> dict[str, Any]:
    names = ("verdict", "cause", "reason", "reason_span", "bug", "assumptions", "counterexample")
    return {name: getattr(result, name) for name in names}


def _decide(task: Task, deadline: Deadline) -> Analysis:
    if not task.written.is_whole_program():
        from invgen.inference.library.function import decide
        from invgen.inference.library.observed import establishing

        analysis = decide(task, deadline)
        is_written = task.written.clauses(task.naming.program.entry).requires
        return analysis if is_written else establishing(task, analysis, deadline)
    bug = task.hunt(0, deadline)
    return Analysis(bug) if bug else prove(task, deadline, AFTER_A_GLANCE)
