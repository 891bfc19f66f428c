"""Uses the proved contracts of callees where running their bodies at each call would cost too much.

They reach the checker as annotations, with the invariants of their proofs, so nothing here is trusted.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

from invgen import ir
from invgen.c.frontend import Unit
from invgen.errors import Deadline, OutOfTime
from invgen.inference.outcome import Analysis
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.ir.points import Point
from invgen.logic.formula import Contract, Formula
from invgen.prove.checker import Proved
from invgen.prove.naming import Naming
from invgen.settings import Settings

MAX_INLINED_LOOPS = 5
"""Up to this many loops, counted once for each chain of calls, each gets an invariant in its context."""
_PROOFS: WeakKeyDictionary[Unit, dict[tuple[str, Settings], Proved | None]] = WeakKeyDictionary()


class WithProofs(Written):
    """What the user wrote, and the contracts and invariants of earlier proofs."""

    def __init__(self, written: Written) -> None:
        super().__init__(written.naming, written.path, written.settings, written.files)
        self.proved: dict[str, Contract] = {}
        self.loops: dict[Point, Formula] = {}

    def add(self, proof: Proved) -> None:
        for name, contract in proof.contracts.items():
            if name not in self.proved and name != self.program.entry:
                self.proved[name] = contract
                self.loops.update(item for item in proof.invariants.items() if item[0][0][0] == name)

    def contract(self, name: str) -> tuple[Formula | None, Formula | None]:
        return self.proved.get(name) or super().contract(name)

    def invariant(self, point: Point, ghosts: tuple[str, ...]) -> Formula | None:
        return self.loops[point] if point in self.loops else super().invariant(point, ghosts)


def _inlined_loops(program: ir.Program) -> dict[str, int]:
    """Callees first. A recursive function counts as a loop."""
    graph, counts = facts.call_graph(program), dict[str, int]()
    for group in facts.components(graph):
        for name in group:
            code = program.functions[name].code
            called = (i.callee.var for i in code if isinstance(i, ir.Call) and isinstance(i.callee, ir.Addr))
            own = sum(isinstance(i, ir.Head) for i in code) + (len(group) > 1 or name in graph[name])
            counts[name] = own + sum(counts.get(callee, 0) for callee in called if callee not in group)
    return counts


def _calls_unknown_code(program: ir.Program) -> bool:
    """Then the callees on the way there have no proof."""
    calls = (i for function in program.functions.values() for i in function.code if isinstance(i, ir.Call))
    return any(
        isinstance(call.callee, ir.Addr) and call.callee.var in program.externs.keys() - {ir.PROMISE}
        for call in calls
    )


def _common(settings: Settings) -> Settings:
    return replace(settings, requires=None, functions=())


def remember(task: Task, proof: Proved | None) -> None:
    """For the callers that are analysed later."""
    if task.unit is not None and task.settings.requires is None:
        _PROOFS.setdefault(task.unit, {})[task.naming.program.entry, _common(task.settings)] = proof


def with_contracts(
    task: Task, decide: Callable[[Task, Deadline], Analysis], deadline: Deadline
) -> WithProofs | None:
    """None if the callees are few enough to run in context, or none of them could be proved."""
    program, unit = task.naming.program, task.unit
    loops = _inlined_loops(program)
    if (
        unit is None
        or loops[program.entry] <= MAX_INLINED_LOOPS
        or task.stuck
        or _calls_unknown_code(program)
    ):
        return None
    settings = _common(task.settings)
    proofs, written = _PROOFS.setdefault(unit, {}), WithProofs(task.written)
    graph = facts.call_graph(program)
    cycle = next(group for group in facts.components(graph) if program.entry in group)
    for name in (name for name, count in loops.items() if count and name not in cycle and unit.has(name)):
        if (name, settings) not in proofs:
            naming = Naming(unit.program(name))
            alone = Task(naming, task.path, Written(naming, task.path, settings), settings, unit=unit)
            proofs[name, settings] = None
            with suppress(OutOfTime):  # A callee that takes too long is run in context.
                decide(alone, deadline.share(0.5))
        proof = proofs.get((name, settings))
        if proof and name in graph[program.entry] and fits(proof, task.naming):
            written.add(proof)
    return written if written.proved else None


def fits(proof: Proved, naming: Naming) -> bool:
    """Its places and its functions exist in the caller's program too, as stand-ins need not."""
    functions = naming.program.functions
    formulas = [
        *proof.invariants.values(),
        *(part for contract in proof.contracts.values() for part in contract),
    ]
    addresses = {sym for formula in formulas for case in formula for sym in case.free() if sym[0] == "&"}
    known = {
        text for point in proof.invariants if point[0][0] in functions for text in naming.site(point).names
    }
    known.update("&" + key for key in (*functions, *naming.program.externs, *naming.program.globals))
    is_fixed = all(name in functions and not functions[name].reads_rest for name in proof.contracts)
    return is_fixed and addresses <= known
