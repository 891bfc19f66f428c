"""Whether the locals of a chain of calls fit on the stack."""

from __future__ import annotations

from collections.abc import Set
from functools import lru_cache
from typing import NamedTuple

from invgen import ir
from invgen.causes import Cause
from invgen.errors import Span
from invgen.ir import facts, flow

LIMIT = 7 << 20
"""A main thread usually has 8 MiB, some of which the C library and the environment take."""
OVERHEAD = 64
"""What a call takes beside its locals in memory."""
RECURSION = 100
"""How deep a recursion must be able to go. That the stack holds more is listed with a proof."""


def allocations(function: ir.Function) -> list[ir.Alloc]:
    return [item for item in function.code if isinstance(item, ir.Alloc) and item.stack]


def frame(function: ir.Function, room: int = 0) -> int:
    """`room` is for each block whose size is not a constant."""
    sizes = (item.size.value if isinstance(item.size, ir.Const) else room for item in allocations(function))
    variables = (variable for variable in function.variables.values() if variable.in_memory)
    return sum(sizes) + sum(variable.layout.size + variable.align - 1 for variable in variables)


def deepest(function: ir.Function) -> int:
    """How many of its calls are sure to fit."""
    return LIMIT // (frame(function) + OVERHEAD)


class Count(NamedTuple):
    """A parameter to which a call of the function by itself adds a constant."""

    position: int
    step: int
    ends: list[int]
    """The constants that it is compared with, or else 0."""


@lru_cache(maxsize=256)
def counts(function: ir.Function) -> list[Count]:
    made = {item.dst: item.value for item in function.code if isinstance(item, ir.Assign)}
    tests = [(i.condition.left, i.condition.right) for i in function.code if isinstance(i, ir.Branch)]
    found = []
    for call in function.code:
        if isinstance(call, ir.Call) and call.callee == ir.Addr(function.name):
            for position, (key, arg) in enumerate(zip(function.params, call.args, strict=False)):
                match made.get(getattr(arg, "var", "")):
                    case ir.Binary("+" | "-" as op, _, ir.Reg(name), ir.Const(step)) if name == key and step:
                        ends = [
                            s.value
                            for sides in tests
                            if ir.Reg(key) in sides
                            for s in sides
                            if type(s) is ir.Const
                        ]
                        found.append(Count(position, step if op == "+" else -step, ends or [0]))
    return found


def room(program: ir.Program) -> int:
    """A size that each `alloca` and variable-length array may have, with the stack sure to hold them all."""
    sizes = (mantissa << shift for shift in reversed(range(21)) for mantissa in (7, 6, 5, 4))
    return next((size for size in sizes if size < LIMIT and not overflow(program, size)), 0)


def overflow(program: ir.Program, room: int = 0) -> tuple[Span, str] | None:
    frames = {name: frame(function, room) for name, function in program.functions.items()}
    if sum(frames.values()) * RECURSION <= LIMIT:
        return None
    graph, needs = facts.call_graph(program), dict[str, int]()
    for group in facts.components(graph):
        depth = RECURSION if len(group) > 1 or group[0] in graph[group[0]] else 1
        below = max((needs.get(callee, 0) for name in group for callee in graph[name]), default=0)
        needs.update(dict.fromkeys(group, below + depth * sum(frames[name] for name in group)))
        if needs[group[0]] > LIMIT:
            what = f"a call of `{group[0]}`, whose locals and callees may need more than {LIMIT >> 20} MiB of stack,"
            return program.functions[group[0]].span, what
    return None


def bottomless(program: ir.Program) -> frozenset[str]:
    """The recursive functions in which no path returns or exits before it makes another such call."""
    found, graph, functions = facts.recursive(program), facts.call_graph(program), program.functions
    exiting: set[str] = set()
    for group in facts.components(graph) if found else ():
        if any(graph[name] & exiting or any(map(_exits, functions[name].code)) for name in group):
            exiting.update(group)
    while ending := {name for name in found if _may_end(functions[name], found, exiting)}:
        found -= ending
    return found


def _exits(item: ir.Instruction) -> bool:
    return isinstance(item, ir.Halt | ir.Unsupported)


def _may_end(function: ir.Function, endless: Set[str], exiting: Set[str]) -> bool:
    graph, ends = flow.edges(function.code), set()
    for pc, item in enumerate(function.code):
        callees = facts.callees(item, frozenset(exiting - endless)) if isinstance(item, ir.Call) else set()
        if callees & endless:
            graph[pc] = ()
        elif callees & exiting or _exits(item) or isinstance(item, ir.Return):
            ends.add(pc)
    return not ends.isdisjoint(flow.reached(graph, 0))


def too_large(size: int) -> ir.Unsupported:
    what = "a block that may not fit on the stack"
    return ir.Unsupported(f"{what} (over {size:,} bytes) is not modelled", Cause("unsupported", what))
