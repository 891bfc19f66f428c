"""Whether the locals of a chain of calls fit on the stack."""

from __future__ import annotations

from invgen import ir
from invgen.causes import Cause
from invgen.errors import Span
from invgen.ir import facts

LIMIT = 7 << 20
"""A main thread usually has 8 MiB, some of which the C library and the environment take."""
RECURSION = 100
"""How deep a recursion must be able to go. That the stack holds more is listed with a proof."""


def allocations(function: ir.Function) -> list[ir.Alloc]:
    return [item for item in function.code if isinstance(item, ir.Alloc) and item.stack]


def frame(function: ir.Function, room: int = 0) -> int:
    """`room` is for each block whose size is not a constant."""
    sizes = (item.size.value if isinstance(item.size, ir.Const) else room for item in allocations(function))
    variables = (variable for variable in function.variables.values() if variable.in_memory)
    return sum(sizes) + sum(variable.layout.size + variable.align - 1 for variable in variables)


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


def too_large(size: int) -> ir.Unsupported:
    what = "a block that may not fit on the stack"
    return ir.Unsupported(f"{what} (over {size:,} bytes) is not modelled", Cause("unsupported", what))
