"""Whether the locals of a chain of calls fit on the stack."""

from __future__ import annotations

from invgen import ir
from invgen.errors import Span
from invgen.ir import facts

LIMIT = 7 << 20
"""A main thread usually has 8 MiB, some of which the C library and the environment take."""
RECURSION = 100
"""How deep a recursion must be able to go. That the stack holds more is listed with a proof."""


def frame(function: ir.Function) -> int:
    return sum(variable.layout.size for variable in function.variables.values() if variable.in_memory)


def overflow(program: ir.Program) -> tuple[Span, str] | None:
    frames = {name: frame(function) for name, function in program.functions.items()}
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
