"""`--replace-stale`: which of a file's clauses no longer fit its code.

Those that name a loop, a function or a call that is gone are stale by their look. Any other is stale only if
an entry point cannot be decided with it, and can without.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from invgen import ir
from invgen.c.frontend import Unit
from invgen.c.read.annotations import CallSite, Placed, drafted
from invgen.errors import InputError, Span
from invgen.export.placement import Text
from invgen.inference import sites
from invgen.project.analysis import Job, analyse
from invgen.results import Result
from invgen.settings import Settings

Attempt = Callable[[Job, Text], list[Result]]
"""Analyses a file as if it had the annotations of this text."""
_RANKS = {"invariant": 0, "unroll": 0, "ensures": 1, "requires": 2}
"""An invariant only helps a proof, but a contract says what is proved, so it is the last to go."""


def find(job: Job, attempt: Attempt) -> list[Placed]:
    """In the order of the file. There are none if it cannot be read, which its analysis then reports."""
    path = job.source.path
    try:
        clauses = Text(path).annotations.clauses
    except (InputError, OSError):
        return []
    stale = [clause for clause in clauses if clause.subject is None]
    used: dict[str, list[Placed]] = {}

    def survey(unit: Unit, path: str, entry: str, settings: Settings) -> Result:
        if not used:
            stale.extend(clause for clause in clauses if clause.subject and _dangles(clause, unit))
        program = unit.program(entry)
        used[entry] = [c for c in clauses if c.entry in (None, entry) and _owner(c, program)]
        return Result(path, entry, "safe")

    if clauses:
        with drafted(path, Text.scannable(Text(path, stale).text)):
            analyse(job, survey)
    for entry, reached in used.items():
        alone = job._replace(settings=replace(job.settings, functions=(entry,)))
        stale += _in_the_way(alone, attempt, stale, [clause for clause in reached if clause not in stale])
    return [clause for clause in clauses if clause in stale]


def _in_the_way(
    job: Job, attempt: Attempt, gone: Sequence[Placed], suspects: Sequence[Placed]
) -> list[Placed]:
    """A set of the suspects without which the job's entry point is decided, and of which none can stay."""

    def verdict(without: Sequence[Placed]) -> str:
        return attempt(job, Text(job.source.path, [*gone, *without]))[0].verdict

    if not suspects or (first := verdict([])) in ("safe", "unsafe"):
        return []
    for rank in sorted({_RANKS[clause.keyword] for clause in suspects}):
        removed = [clause for clause in suspects if _RANKS[clause.keyword] <= rank]
        # A bug under a guessed precondition is no reason to give up one that can still be read.
        if (best := verdict(removed)) == "safe" or (best, first) == ("unsafe", "error"):
            for clause in sorted(removed, key=lambda clause: -_RANKS[clause.keyword]):
                fewer = [other for other in removed if other != clause]
                removed = fewer if fewer and verdict(fewer) == best else removed
            return removed
    return []


def _loops(function: ir.Function) -> list[tuple[Span, int]]:
    heads = zip(function.code, function.spans, strict=True)
    return [(span, head.ordinal) for head, span in heads if isinstance(head, ir.Head)]


def _owner(clause: Placed, program: ir.Program) -> str | None:
    """The function with a body that the clause belongs to, if the program has it."""
    subject = clause.subject
    name = subject[0] if isinstance(subject, tuple) else subject
    for function in program.functions.values():
        if not function.is_stand_in and (name == function.name or subject in _loops(function)):
            return function.name
    return None


def _dangles(clause: Placed, unit: Unit) -> bool:
    """Whether its `at`, `for` or `in` names something that the program lacks."""
    subject, callers = clause.subject, [call.function for call in clause.context]
    named = [subject[0]] if isinstance(subject, tuple) and isinstance(subject[0], str) else []
    if not all(map(unit.has, filter(None, (clause.entry, *callers, *named)))):
        return True
    with suppress(InputError):
        if named and isinstance(subject, tuple) and len(_loops(_function(unit, named[0]))) < subject[1]:
            return True
        if callers:
            callees = [*callers[1:], _owner(clause, unit.program(callers[-1])) or ""]
            return not all(_is_made(*pair, unit) for pair in zip(clause.context, callees, strict=True))
    return False


def _function(unit: Unit, name: str) -> ir.Function:
    return unit.program(name).functions[name]


def _is_made(call: CallSite, callee: str, unit: Unit) -> bool:
    real = (sites.leading_to(site, callee) for site in sites.calls(_function(unit, call.function)).values())
    return any(call.covers(site) and site.callee.lstrip("*") == callee for site in real)
