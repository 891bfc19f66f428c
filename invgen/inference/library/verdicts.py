"""What the runs under a guessed precondition say of a function: a bug, a doubt, or a guard to report."""

from __future__ import annotations

from dataclasses import replace

from invgen.causes import Cause
from invgen.errors import Deadline
from invgen.inference import outcome
from invgen.inference.library.doubts import doubt
from invgen.inference.library.search import Search
from invgen.inference.library.trials import Fit
from invgen.inference.outcome import Analysis
from invgen.logic import printer
from invgen.logic.formula import Formula
from invgen.results import Bug, Result, undecided
from invgen.run.interpreter import Cut, Stuck

BOUNDS_NOTE = "it can fail outside the bounds in the precondition, so check that its callers keep them"


def refuted(search: Search, deadline: Deadline) -> Result:
    """No family passed. The likeliest that shows a bug decides, unless a likelier one is not modelled."""
    task, planner = search.task, search.families.planner
    if search.narrow:
        return _too_narrow(search, search.narrow[0].requires)
    cause, reason, span = Cause("no-input"), "no input was found on which it returns", search.site.span
    for fit in search.failed:
        assert fit.failure
        ending = fit.failure.outcome
        if isinstance(ending, Stuck):
            cause, reason, span = ending.cause, ending.reason, ending.span
            if any(map(planner.ends_at_sentinel, planner.slots)):
                cause = Cause("doubtful-precondition")
                reason = (
                    "its tree ends at a sentinel, and no invariant was learned under which it never fails"
                )
            break
        if isinstance(ending, Bug):
            start, _, replay = search.trials.smallest(fit, deadline)
            run = search.trials.interpreter.replay(replay, start, deadline)
            if isinstance(run.outcome, Bug):
                small = search.trials.unchecked_null(start) if run.outcome.flaw == "null" else None
                why = small and f"`{small.pointer.text}` may be promised not to be NULL"
                return judged(search, task.unsafe(run.outcome, start), fit.requires, why)
    entry, assumptions = task.naming.program.entry, outcome.assumptions(task.settings)
    return undecided(task.path, entry, cause, reason, span, assumptions=assumptions)


def _too_narrow(search: Search, requires: Formula) -> Result:
    task, naming, call = search.task, search.task.naming, search.calls.missed(requires)
    assert call
    scope = naming.scope(search.site.point, naming.ghosts(naming.program.entry, requires))
    what = f"the call at {call.caller}" if call.caller else "most calls of the generated client"
    return undecided(
        task.path,
        naming.program.entry,
        Cause("doubtful-precondition"),
        f"runs pass only under a precondition that leaves out {what}",
        search.site.span,
        (f"that precondition is {printer.show(requires, scope)}",),
        outcome.assumptions(task.settings),
    )


def judged(search: Search, result: Result, requires: Formula, why: str | None = None) -> Result:
    """A failing run is a bug only if nothing suggests that its input is ill-formed."""
    naming, bug = search.task.naming, result.bug
    assert bug
    scope = naming.scope(search.site.point, naming.ghosts(naming.program.entry, requires))
    guessed = f"the guessed precondition is {printer.show(requires, scope)}"
    why = doubt(search.families.planner, bug) or (None if bug.replay.failed_allocations else why)
    if why is None:
        trusted = (
            text
            for name in naming.program.stand_ins.values()
            if f"&{name}" in (bug.heap or "")
            for text in naming.program.functions[name].assumptions
        )
        return replace(result, notes=(*result.notes, guessed), assumptions=(*result.assumptions, *trusted))
    cause, reason = (
        Cause("doubtful-precondition"),
        f"fails under every precondition that was guessed, but {why}",
    )
    notes = f"the failure: {bug.message}", guessed
    return undecided(result.file, result.entry, cause, reason, bug.span, notes, result.assumptions, bug.heap)


def with_guards(analysis: Analysis, fit: Fit) -> Analysis:
    notes = tuple(
        f"the precondition rules out inputs with {small}, on which it can fail: {ending.message}"
        if isinstance(ending, Bug)
        else f"the precondition rules out inputs with {small}, on which {ending.reason}"
        for small, (_, ending, _) in fit.excluded.items()
        if not isinstance(ending, Cut)
    )
    notes += (BOUNDS_NOTE,) * fit.needs_bounds
    return analysis._replace(result=replace(analysis.result, notes=analysis.result.notes + notes))
