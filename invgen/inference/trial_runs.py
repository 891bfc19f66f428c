"""Runs that stand against a proof, for what no formula says: how deep calls go, and whether a `_Bool` was set.

They can only turn `safe` into `unknown`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from random import Random

from invgen.causes import Cause
from invgen.errors import Deadline, Span
from invgen.heap.snapshot import Snapshot
from invgen.inference.starts import starts
from invgen.inference.written import Written
from invgen.ir import facts, hazards, stack
from invgen.kernel.replay import Proved
from invgen.layout import Scalar
from invgen.run import choices
from invgen.run.closures import MAX_CALL_DEPTH
from invgen.run.interpreter import STEPS, Cut, Interpreter, Run
from invgen.run.machine import Location, Replayer

SIZES = (0, 1, 2, 3, 2, 5, 1, 4, 3, 7, 2, 3)
SMALL = 100
"""A recursion may be as deep as an input is large, so the inputs are not."""
MAX_LARGE = 36
"""A call that repeats itself shows in a short run, so that many inputs near the larger constants are tried too."""
FEW = 8
"""A recursion that takes an input less often than every so many calls is not kept going by them."""
SHORT = 3_000
"""The steps of a run before it is asked whether it is worth going on."""


class _Modest(choices.RandomChooser):
    def input(self, at: Location, low: int, high: int) -> int:
        return max(low, min(high, _small(super().input(at, low, high))))

    def garbage(self, scalar: Scalar) -> int:
        return _small(super().garbage(scalar)) if scalar.size > 1 else super().garbage(scalar)


def _small(number: int) -> int:
    return number if abs(number) <= SMALL else number % 7


def objection(written: Written, proof: Proved, deadline: Deadline) -> tuple[Cause, str, Span] | None:
    program = written.program
    recursive = facts.recursive(program) & proof.contracts.keys()
    if not recursive and not hazards.of(program, deadline).booleans:
        return None
    for run in _runs(written, proof, bool(recursive), deadline):
        if run.bad_flag:
            return hazards.NO_BIT.cause, hazards.NO_BIT.reason, run.bad_flag
        if recursive and (run.too_deep or (isinstance(run.outcome, Cut) and run.blocks > MAX_CALL_DEPTH)):
            name = run.too_deep if run.too_deep in recursive else min(recursive)
            what = "goes too deep for the stack in a run" if run.too_deep else "may follow a very large heap"
            why = f"the recursion of `{name}` {what}"
            return (
                Cause("unsupported", "a recursion that exhausts the stack"),
                why,
                program.functions[name].span,
            )
    return None


def _runs(written: Written, proof: Proved, is_recursive: bool, deadline: Deadline) -> Iterator[Run]:
    """The deepest of those that are cut goes on for as long as its calls or its heap grow.

    Where allocation never fails, the stack too holds what more and more inputs ask for, unless no run ends.
    With only memory checked as well, as in SV-COMP, it holds any recursion that some input ends.
    """
    program, settings = written.program, written.settings
    interpreter, rng, uses = Interpreter(program, settings), Random(settings.seed), choices.uses(program)
    inputs: Sequence[Snapshot | None] = [None]
    if contract := proof.contracts.get(program.entry):
        inputs = [
            s for s in starts(written.naming, contract.requires, settings.seed, few=True) if _is_small(s)
        ]
    cut, index = [], 0
    for index, size in enumerate(SIZES if inputs else ()):
        start = inputs[index * len(inputs) // len(SIZES)]
        run = interpreter.run(_Modest(rng, uses, size), start=start, steps=SHORT, explain=False)
        yield run
        cut += [(run, start)] if isinstance(run.outcome, Cut) else []
        if start is None and not run.replay.inputs and not run.replay.garbage:
            break
    if is_recursive and inputs == [None] and stack.repeatable(program):
        for value in [value for value in uses.constants if abs(value) > SMALL][:MAX_LARGE]:
            yield interpreter.run(choices.SteadyChooser(value), steps=SHORT, explain=False)
    if settings.malloc_never_fails and len(cut) <= index:
        cut = [item for item in cut if settings.property == "all" and _is_unprompted(item[0])]
    if cut and is_recursive:
        run, start = max(cut, key=lambda item: (item[0].depth, item[0].blocks))
        steps, reached = SHORT, 0
        while isinstance(run.outcome, Cut) and steps < STEPS and max(run.depth, run.blocks) > 2 * reached:
            steps, reached = min(12 * steps, STEPS), max(run.depth, run.blocks)
            run = interpreter.run(
                Replayer(run.replay), start=start, steps=steps, deadline=deadline, explain=False
            )
            yield run


def _is_unprompted(run: Run) -> bool:
    return len(run.replay.inputs) * FEW < run.depth


def _is_small(start: Snapshot) -> bool:
    values = (*start.values.values(), *(v for block in start.blocks.values() for v in block.fields.values()))
    return all(value.sym or abs(value.off) <= SMALL for value in values)
