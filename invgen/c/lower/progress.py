"""A compiler may take a loop to end (C11 6.8.5p6). It then deletes one that does not, or lets its counter run on."""

from __future__ import annotations

from collections.abc import Container, Mapping

from invgen import ir
from invgen.c import types
from invgen.c.lower.builder import Builder
from invgen.ir import facts, fold, loops
from invgen.ir.effects import OUTGOING, Influence, reaches_far
from invgen.ir.flow import Line, Mark
from invgen.ir.loops import Counter, Loop

_WRAPS = ir.Unsupported.of("a counter that wraps, in a loop that the compiler takes to end,")

Code = list[ir.Instruction | Mark]


def cover(out: Builder, heads: Container[int] | None, influences: Mapping[str, Influence]) -> None:
    """`heads` has the first label of each such loop. None stands for all loops."""
    code, changed = [line.instruction for line in out.lines], dict[int, Code]()
    for loop in loops.of(code, out.variables):
        head = code[loop.head]
        if not isinstance(head, Mark) or (heads is not None and head.label not in heads) or loop.ends:
            continue
        exits = {pc: test.then if answer else test.otherwise for pc, (test, answer) in loop.exits.items()}
        if not exits or any(isinstance(item, OUTGOING) for item in loop.body.values()):
            continue
        if loop.counters:
            for counter in (counter for counter in loop.counters if not loop.is_held(counter)):
                for pc, step in counter.steps.items():
                    ending = _WRAPS if step.wraps else ir.Jump(exits[min(exits)])
                    changed[pc] = [
                        *_at_limit(out, counter, step.amount, ending),
                        *changed.get(pc, [code[pc]]),
                    ]
        elif _may_go(loop, influences):
            for pc, target in exits.items():
                changed[pc] = [
                    *_way_out(out, loop, target, out.lines[pc].scope),
                    *changed.get(pc, [code[pc]]),
                ]
    out.lines = [
        Line(item, line.span, line.scope)
        for pc, line in enumerate(out.lines)
        for item in changed.get(pc, [line.instruction])
    ]


def callee_key(callee: ir.Expr) -> str:
    """Its key among the `influences`. All calls through pointers share one."""
    return callee.var if isinstance(callee, ir.Addr) else ""


def _at_limit(out: Builder, counter: Counter, amount: int, ending: ir.Instruction) -> Code:
    value, scalar, then, otherwise = ir.Reg(counter.key), counter.type, out.label(), out.label()
    sides = (ir.Const(scalar.high - amount), value) if amount > 0 else (value, ir.Const(scalar.low - amount))
    return [ir.Branch(ir.Compare("<", scalar, *sides), then, otherwise), Mark(then), ending, Mark(otherwise)]


def _may_go(loop: Loop, influences: Mapping[str, Influence]) -> bool:
    """Whether the compiler may find all that it changes to be dead. It cannot, behind a pointer from memory."""

    def influence(call: ir.Call) -> Influence:
        return influences.get(callee_key(call.callee), Influence.MORE)

    code = loop.body.values()
    if any(isinstance(item, ir.Call) and influence(item) is Influence.MORE for item in code):
        return False
    return not reaches_far(code, lambda call: influence(call) is Influence.NEAR)


def _way_out(out: Builder, loop: Loop, target: int, scope: Container[str]) -> Code:
    """A proof may take the exit whatever its test says. A run does not."""
    choice, then, otherwise = out.temporary(types.INT), out.label(), out.label()
    relinks = any(
        isinstance(item, ir.Copy | ir.Permute)
        or (isinstance(item, ir.Store) and (item.type.pointer or not item.alias))
        for item in loop.body.values()
    )
    lost = (key for key in loop.writers if key[0] != "$" and key in scope and _has_formula(loop))
    return [
        ir.Unspecified(choice, fold.ZERO, 0, 1, unless=None if relinks else loop.chain),
        ir.Branch(ir.Compare("!=", types.INT.scalar, ir.Reg(choice), fold.ZERO), then, otherwise),
        Mark(then),
        *map(ir.Declare, lost),
        ir.Jump(target),
        Mark(otherwise),
    ]


def _has_formula(loop: Loop) -> bool:
    """Whether the compiler may work out what the registers hold at the end, from a test that never passes."""
    for branch, _ in loop.exits.values():
        test = branch.condition
        for key in facts.registers([test]) & loop.writers.keys():
            sources = [loop.body[pc] for pc in loop.writers[key]]
            if any(isinstance(item, ir.Call) or _is_sum(loop, item, key) for item in sources):
                return True
            if key[0] != "$" and test.op in ("==", "!="):
                return True
    return False


def _is_sum(loop: Loop, item: ir.Instruction, key: str) -> bool:
    value = item.value if isinstance(item, ir.Assign) else None
    while isinstance(value, ir.Cast):
        value = value.value
    match value:
        case ir.Binary("+" | "-", _, a, b) | ir.Offset(a, b):
            return facts.registers([a, b]) & loop.writers.keys() == {key}
    return False
