"""Adds the ways from a function's calls back to its `setjmp`s, as `ir/jumps.py` describes them."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from msgspec import structs

from invgen import ir
from invgen.c import types
from invgen.c.library import rivals
from invgen.c.lower.builder import Builder
from invgen.ir import facts, flow, fold, jumps
from invgen.ir.flow import Line, Mark

_CLEANUP = ir.Unsupported.of("a `longjmp` into a function with a `cleanup` or a variable-length array")
_CHANGED = ir.Unsupported.of("a local struct or array that changes between `setjmp` and `longjmp`")
_WRITES = (ir.Store, ir.Copy, ir.Fill, ir.Receive)

Code = Sequence[ir.Instruction | Mark]


def add(out: Builder, volatile: Container[str]) -> set[int]:
    """Gives the labels of the landings."""
    code = [line.instruction for line in out.lines]
    arms = {pc: item for pc, item in enumerate(code) if isinstance(item, ir.Arm)}
    if not arms:
        return set()
    edges, labels = flow.edges(code), {pc: out.label() for pc in arms}
    later = {pc: flow.reached(edges, pc) for pc in arms}
    changed: dict[int, list[ir.Instruction | Mark]] = {}
    for pc, item in enumerate(code):
        if isinstance(item, ir.Call | ir.Leap) and (ways := [at for at in arms if pc in later[at]]):
            changed[pc] = list(_caught(out, item, [(arms[at].dst, labels[at]) for at in ways]))
    leading = {
        pc for pc in set[int]().union(*later.values()) if not flow.reached(edges, pc).isdisjoint(changed)
    }
    for pc, arm in arms.items():
        between = [code[at] for at in later[pc] & leading]
        keys = [key for key in out.lines[pc].scope if key in out.variables and key not in volatile]
        spoilt, end = [_CLEANUP] if out.duties else _spoilt(out, keys, between, code), out.label()
        changed[pc] = [
            arm,
            ir.Assign(arm.result, fold.ZERO),
            ir.Jump(end),
            Mark(labels[pc]),
            *spoilt,
            Mark(end),
        ]
    start = [out.lines[0]._replace(instruction=ir.Assign(arm.dst, fold.ZERO)) for arm in arms.values()]
    out.lines = start + [
        Line(item, line.span, line.scope)
        for pc, line in enumerate(out.lines)
        for item in changed.get(pc, [line.instruction])
    ]
    return set(labels.values())


def _caught(
    out: Builder, call: ir.Call | ir.Leap, ways: Sequence[tuple[str, int]]
) -> Iterator[ir.Instruction | Mark]:
    """A call that does not return sets no variable."""
    result = facts.written(call)
    kept = f"${len(out.variables)}"
    if result:
        out.variables[kept] = structs.replace(out.variables[result], key=kept, name=kept)
    yield structs.replace(call, dst=kept) if result else call
    for key, label in ways:
        following = out.label()
        yield ir.Branch(ir.Compare("==", out.pointer, ir.Reg(key), jumps.NEVER), label, following)
        yield Mark(following)
    if result:
        yield ir.Assign(result, ir.Reg(kept))


def _spoilt(out: Builder, keys: Sequence[str], between: Code, code: Code) -> Iterator[ir.Instruction | Mark]:
    """A local that has changed since may have either value (C11 7.13.2.1p3), unless a callee can reach it.

    An optimiser may inline that callee, and then only the locals that hold a buffer are sure to stay in memory.
    """
    written = {facts.written(item) for item in between if not isinstance(item, Mark)}
    stored = facts.addresses(facts.operands(item)[0] for item in between if isinstance(item, _WRITES))
    shared = facts.addresses(value for item in code if not isinstance(item, Mark) for value in _passed(item))
    kept = facts.addresses(item.buffer for item in code if isinstance(item, ir.Arm))
    kept += (item.var for item in code if isinstance(item, ir.Protect))
    for key in keys:
        if key in stored and key not in shared:
            yield _CHANGED
        elif key in shared and key not in kept and rivals.optimises(out.target):
            yield from _forgotten(out, key)
        elif key in written and not out.variables[key].in_memory:
            scalar = out.variables[key].value.scalar
            yield ir.Unspecified(key, ir.Reg(key), scalar.low, scalar.high)


def _forgotten(out: Builder, key: str) -> Iterator[ir.Instruction | Mark]:
    """To a proof it holds any bytes. A run leaves it alone."""
    choice, then, end = out.temporary(types.INT), out.label(), out.label()
    yield ir.Unspecified(choice, fold.ZERO, 0, 1)
    yield ir.Branch(ir.Compare("!=", types.INT.scalar, ir.Reg(choice), fold.ZERO), then, end)
    yield from (Mark(then), ir.Receive(ir.Addr(key), ir.Const(out.variables[key].layout.size)), Mark(end))


def _passed(item: ir.Instruction) -> Sequence[ir.Expr]:
    if isinstance(item, ir.Call | ir.Assign | ir.Arm):
        return facts.operands(item)
    return [item.value] if isinstance(item, ir.Store) else []
