"""Decides a function's callees before it, each once. A caller of one that resisted proof gets only a glance."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from invgen import ir
from invgen.c.frontend import Unit
from invgen.errors import Deadline, OutOfTime
from invgen.inference.outcome import Analysis
from invgen.inference.task import Effort, Task
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.settings import Settings

Decide = Callable[[Task, Deadline], Analysis]
RESISTANCE = 30_000
"""A function that is undecided after so much work is likely to be so in its callers too."""
GLANCE = 8_000
SMALL = 150
"""A function with fewer instructions, those of its callees among them, is not worth their analysis."""


class Decided(NamedTuple):
    proof: Proved | None = None
    obstacle: str | None = None
    """The function that resisted: itself or a callee."""
    unclaimed: Analysis | None = None
    """It was made for a caller, and waits for the function's own turn."""


_DECIDED: WeakKeyDictionary[Unit, dict[tuple[str, Settings], Decided]] = WeakKeyDictionary()


def in_turn(task: Task, deadline: Deadline, decide: Decide) -> Analysis:
    if task.unit is None or task.settings.requires is not None:
        return decide(task, deadline)
    known, key = _DECIDED.setdefault(task.unit, {}), _key(task, task.naming.program.entry)
    if key in known and (analysis := known[key].unclaimed):
        known[key] = known[key]._replace(unclaimed=None)
        return analysis
    obstacle = _obstacle(task, deadline.share(0.5), decide)
    effort = Effort(GLANCE * task.settings.patience()) if obstacle else Effort()
    known[key] = Decided(obstacle=obstacle or key[0])  # Unless it ends in time.
    result, proof = analysis = decide(replace(task, effort=effort), deadline)
    if result.verdict != "unknown":
        known[key] = Decided(proof)
    elif obstacle:
        note = f"little was tried, since it calls `{obstacle}`, which is undecided: begin there"
        return Analysis(replace(result, notes=(*result.notes, note)))
    elif effort.spent < RESISTANCE and deadline.left > 0:
        known[key] = Decided()
    return analysis


def callee(task: Task, name: str, deadline: Deadline, decide: Decide) -> Decided:
    """What comes of a function on its own."""
    assert task.unit
    known, key = _DECIDED.setdefault(task.unit, {}), _key(task, name)
    if key not in known:
        naming, settings = Naming(task.unit.program(name)), key[1]
        alone = Task(naming, task.path, Written(naming, task.path, settings), settings, unit=task.unit)
        with suppress(OutOfTime):
            analysis = in_turn(alone, deadline, decide)
            known[key] = known[key]._replace(unclaimed=analysis if deadline.left > 1 else None)
    return known.get(key, Decided())


def repeating_callees(program: ir.Program) -> Iterator[str]:
    """Those that loop or recurse at any depth, and do not lead back to the entry point. Callees first."""
    loops, groups = inlined_loops(program), facts.components(facts.call_graph(program))
    cycle = next(group for group in groups if program.entry in group)
    called = facts.reached_from(program, [program.entry]).difference(cycle)
    return (name for name, count in loops.items() if count and name in called)


def inlined_loops(program: ir.Program) -> dict[str, int]:
    """Counted once for each chain of calls. A recursive function counts as a loop."""
    graph, counts = facts.call_graph(program), dict[str, int]()
    for group in facts.components(graph):
        for name in group:
            code = program.functions[name].code
            called = (i.callee.var for i in code if isinstance(i, ir.Call) and isinstance(i.callee, ir.Addr))
            own = sum(isinstance(i, ir.Head) for i in code) + (len(group) > 1 or name in graph[name])
            counts[name] = own + sum(counts.get(other, 0) for other in called if other not in group)
    return counts


def _key(task: Task, name: str) -> tuple[str, Settings]:
    return name, replace(task.settings, requires=None, functions=())


def _obstacle(task: Task, deadline: Deadline, decide: Decide) -> str | None:
    """A written precondition may be just what the callee lacked."""
    program, unit = task.naming.program, task.unit
    if not unit or facts.size(program) < SMALL or task.written.clauses(program.entry).requires:
        return None
    own = (name for name in repeating_callees(program) if name in unit.defined)
    return next(filter(None, (callee(task, name, deadline, decide).obstacle for name in own)), None)
