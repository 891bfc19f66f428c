"""Uses the proved contracts of callees where running their bodies at each call would cost too much.

They reach the checker as annotations, with the invariants of their proofs, so nothing here is trusted.
"""

from __future__ import annotations

from invgen import ir
from invgen.errors import Deadline
from invgen.inference.library import order
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.ir.points import Point
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.logic.formula import Contract, Formula

MAX_INLINED_LOOPS = 5
"""Up to this many loops, counted once for each chain of calls, each gets an invariant in its context."""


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


def _calls_unknown_code(program: ir.Program) -> bool:
    """Then the callees on the way there have no proof."""
    calls = (i for function in program.functions.values() for i in function.code if isinstance(i, ir.Call))
    return any(
        isinstance(call.callee, ir.Addr) and call.callee.var in program.externs.keys() - {ir.PROMISE}
        for call in calls
    )


def with_contracts(task: Task, decide: order.Decide, deadline: Deadline) -> WithProofs | None:
    """None if the callees are few enough to run in context, or none of them could be proved."""
    program, unit = task.naming.program, task.unit
    is_few = order.inlined_loops(program)[program.entry] <= MAX_INLINED_LOOPS
    if unit is None or is_few or task.stuck or task.effort.is_limited or _calls_unknown_code(program):
        return None
    written, called = WithProofs(task.written), facts.call_graph(program)[program.entry]
    for name in filter(unit.has, order.repeating_callees(program)):
        proof = order.callee(task, name, deadline.share(0.5), decide).proof
        if proof and name in called and fits(proof, task.naming):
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
