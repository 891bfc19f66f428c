"""Runs a C file and gathers its snapshots, by program point."""

from __future__ import annotations

from collections import Counter
from random import Random
from typing import NamedTuple

from invgen.c import frontend, ir, points
from invgen.errors import Deadline, InputError, OutOfTime, Span
from invgen.heap.files import Trace
from invgen.heap.sample import sample, small
from invgen.heap.snapshot import Snapshot
from invgen.logic.parser import parse
from invgen.logic.scope import Scope
from invgen.project.analysis import entries, undefined
from invgen.results import Bug
from invgen.run.explore import explore
from invgen.settings import Settings

STARTS = 20
"""How many inputs are drawn from each case of a precondition."""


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
        function = program.functions[entry]
        starts = [] if settings.requires is None else _starts(program, settings.requires, settings.seed)
        if (
            entry != "main"
            and not starts
            and any(function.variables[p].value.scalar.pointer for p in function.params)
        ):
            outcome.gaps.append((f"describe the arguments of `{entry}` with --requires", function.span))
            continue
        try:
            exploration = explore(program, settings, Deadline.after(settings.timeout), starts=starts)
        except OutOfTime:
            outcome.gaps.append(("the time limit passed", function.span))
            continue
        outcome.bugs.extend([exploration.bug] if exploration.bug else [])
        outcome.gaps.extend([exploration.stuck] if exploration.stuck else [])
        for point, snapshots in exploration.snapshots.items():
            site = points.site(program, point)
            label = _label(program, site)
            labels[label] += 1
            scope = _scope(program, site)
            outcome.traces.append(
                Trace(label + (f" #{labels[label]}" if labels[label] > 1 else ""), scope, snapshots)
            )
    return outcome


def _scope(program: ir.Program, site: points.Site) -> Scope:
    return Scope({text: name.field for text, name in site.names.items()}, program.layouts)


def _starts(program: ir.Program, requires: str, seed: int) -> list[Snapshot]:
    """Small heaps of the precondition."""
    site = points.site(program, ((program.entry, points.ENTRY),))
    try:
        formula = parse(requires, _scope(program, site))
    except InputError as problem:
        raise InputError(f"in --requires, {problem}") from None
    rng = Random(seed)
    names = [text for text, name in site.names.items() if name.kind != "address"]
    models = (sample(case, names, small(rng), rng) for case in formula for _ in range(STARTS))
    starts = [model.snapshot for model in models if model]
    if not starts:
        raise InputError("no heap was found that satisfies --requires")
    return starts


def _label(program: ir.Program, site: points.Site) -> str:
    *calls, (function, place) = site.point
    what = {points.ENTRY: "entry of", points.EXIT: "exit of"}.get(place, "loop in")
    context = " > ".join(f"{caller}:{program.functions[caller].spans[pc].line}" for caller, pc in calls)
    return f"{site.span} {what} {function}" + (f", called from {context}" if context else "")
