"""Runs a C file and gathers its snapshots, by program point."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from invgen import ir
from invgen.c import frontend
from invgen.errors import Deadline, InputError, OutOfTime, Span
from invgen.heap.files import Trace
from invgen.inference import sites
from invgen.inference.library.search import inputs
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.ir import points
from invgen.kernel.execution.naming import Naming
from invgen.logic.scope import Scope
from invgen.project.analysis import entries, undefined
from invgen.results import Bug
from invgen.run.explore import explore
from invgen.settings import Settings


class Tracing(NamedTuple):
    traces: list[Trace]
    bugs: list[Bug]
    """The runs of an entry point stop at its first bug."""
    gaps: list[tuple[str, Span]]
    """Why, and where, some runs could not go on."""


def trace(path: str, settings: Settings) -> Tracing:
    unit = frontend.load(path, settings)
    names = entries(unit.defined, settings)
    if not names:
        raise InputError(f"{path}: defines no function")
    outcome = Tracing([], [], [])
    labels: Counter[str] = Counter()
    for entry in names:
        if not unit.has(entry):
            raise InputError(undefined(path, entry).reason)
        program = unit.program(entry)
        function = program.functions[entry]
        deadline, naming = Deadline.after(settings.timeout), Naming(program)
        task = Task(naming, path, Written(naming, path, settings), settings, unit=unit)
        try:
            starts = [] if task.written.is_whole_program() else inputs(task, deadline)
            if not starts and not task.written.is_whole_program():
                raise InputError(f"{function.span}: no heap was found that satisfies the precondition")
            exploration = explore(program, settings, deadline, starts=starts)
        except OutOfTime:
            outcome.gaps.append(("the time limit passed", function.span))
            continue
        outcome.bugs.extend([exploration.bug] if exploration.bug else [])
        outcome.gaps.extend([(stuck.reason, stuck.span)] if (stuck := exploration.stuck) else [])
        for point, snapshots in exploration.snapshots.items():
            site = points.site(program, point, naming.functions)
            label = _label(program, site)
            labels[label] += 1
            scope = _scope(naming, site)
            outcome.traces.append(
                Trace(label + (f" #{labels[label]}" if labels[label] > 1 else ""), scope, snapshots)
            )
    return outcome


def _scope(naming: Naming, site: points.Site) -> Scope:
    """A name that equals another by the look of the code counts as dead."""
    same = sites.aliases(naming, site.point)
    live = {same.get(text, text) for text, name in site.names.items() if name.live}
    fields = {text: name.field for text, name in site.names.items()}
    return Scope(fields, naming.program.layouts, frozenset(fields.keys() - live))


def _label(program: ir.Program, site: points.Site) -> str:
    *calls, (function, place) = site.point
    what = {points.ENTRY: "entry of", points.EXIT: "exit of"}.get(place, "loop in")
    context = " > ".join(f"{caller}:{program.functions[caller].spans[pc].line}" for caller, pc in calls)
    return f"{site.span} {what} {function}" + (f", called from {context}" if context else "")
