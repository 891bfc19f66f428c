"""Runs a C file and gathers its snapshots, by program point."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from invgen.c import frontend, ir, points
from invgen.errors import Deadline, InputError, OutOfTime, Span
from invgen.heap.files import Trace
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
    names = entries(unit, settings)
    if not names:
        raise InputError(f"{path}: defines no function")
    outcome = Tracing([], [], [])
    labels: Counter[str] = Counter()
    for entry in names:
        if not unit.has(entry):
            raise InputError(undefined(path, entry).reason)
        program = unit.program(entry)
        try:
            exploration = explore(program, settings, Deadline.after(settings.timeout))
        except OutOfTime:
            outcome.gaps.append(("the time limit passed", program.functions[entry].span))
            continue
        outcome.bugs.extend([exploration.bug] if exploration.bug else [])
        outcome.gaps.extend([exploration.stuck] if exploration.stuck else [])
        for point, snapshots in exploration.snapshots.items():
            site = points.site(program, point)
            label = _label(program, site)
            labels[label] += 1
            scope = Scope({text: name.field for text, name in site.names.items()}, program.layouts)
            outcome.traces.append(
                Trace(label + (f" #{labels[label]}" if labels[label] > 1 else ""), scope, snapshots)
            )
    return outcome


def _label(program: ir.Program, site: points.Site) -> str:
    *calls, (function, place) = site.point
    what = {points.ENTRY: "entry of", points.EXIT: "exit of"}.get(place, "loop in")
    context = " > ".join(f"{caller}:{program.functions[caller].spans[pc].line}" for caller, pc in calls)
    return f"{site.span} {what} {function}" + (f", called from {context}" if context else "")
