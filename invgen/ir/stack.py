"""Whether the locals of a chain of calls fit on the stack."""

from __future__ import annotations

from collections.abc import Iterator, Set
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
LARGE_FRAME = LIMIT // 1000
"""With more bytes of locals, that is not taken on trust."""
_STEADY = {
    *(ir.Assign, ir.Load, ir.Measure, ir.Scan, ir.Label, ir.Declare),
    *(ir.Branch, ir.Jump, ir.Head, ir.Return, ir.Halt, ir.Fail, ir.Unsupported),
}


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
    """A parameter to which a cycle of calls adds a constant."""

    position: int
    step: int
    ends: list[int]
    """The constants that it is compared with."""
    limits: list[int]
    """The positions of the other parameters that it is compared with."""
    deepest: int
    """How many rounds are sure to fit."""
    decides: bool
    """The cycle tests nothing else, and calls nothing that may end it."""
    must_hit: bool
    """It is tested only for equality."""


def counts(program: ir.Program, name: str) -> Iterator[Count]:
    first = program.functions[name]
    for position, key in enumerate(first.params):
        work, seen = [([(first, key)], 0)], {(name, position)}
        for chain, step in work:
            for callee, place, amount in _passed_on(*chain[-1]):
                if (callee, place) == (name, position) and step + amount:
                    yield _count(chain, step + amount)
                elif (callee, place) not in seen and callee in facts.recursive(program):
                    seen.add((callee, place))
                    other = program.functions[callee]
                    work += [([*chain, (other, p)], step + amount) for p in other.params[place : place + 1]]


def _count(cycle: list[tuple[ir.Function, str]], step: int) -> Count:
    (first, own), names = cycle[0], {ir.Addr(function.name) for function, _ in cycle}
    code = [(function, ir.Reg(key), item) for function, key in cycle for item in function.code]
    tests = [(function, key, item.condition) for function, key, item in code if isinstance(item, ir.Branch)]
    others = [
        (function, other)
        for function, key, test in tests
        for side, other in ((test.left, test.right), (test.right, test.left))
        if side == key
    ]
    ends = [other.value for _, other in others if isinstance(other, ir.Const)]
    return Count(
        first.params.index(own),
        step,
        ends,
        [place for place, key in enumerate(first.params) if (first, ir.Reg(key)) in others],
        LIMIT // sum(frame(function) + OVERHEAD for function, _ in cycle),
        0 < len(ends) == len(tests) and all(i.callee in names for _, _, i in code if isinstance(i, ir.Call)),
        all(test.op in ("==", "!=") for _, _, test in tests),
    )


def counts_far_in_memory(function: ir.Function) -> bool:
    """It steps a number in memory, and tests nothing but a constant that is too far away."""
    tests = [item.condition for item in function.code if isinstance(item, ir.Branch)]
    limits = (side.value for test in tests for side in (test.left, test.right) if isinstance(side, ir.Const))
    steps = any(isinstance(item, ir.Store) and isinstance(item.value, ir.Binary) for item in function.code)
    return steps and 0 < len(tests) == sum(abs(limit) > deepest(function) for limit in limits)


@lru_cache(maxsize=64)
def repeatable(program: ir.Program) -> frozenset[str]:
    """The recursive functions that change nothing and take no input, so the same arguments lead the same way."""
    graph, steady = facts.call_graph(program), set[str]()
    for group in facts.components(graph) if facts.recursive(program) else ():
        known = {ir.Addr(name) for name in (*steady, *group)}
        code = (item for name in group for item in program.functions[name].code)
        if all(item.callee in known if isinstance(item, ir.Call) else type(item) in _STEADY for item in code):
            steady.update(group)
    return facts.recursive(program) & steady


def _passed_on(function: ir.Function, key: str) -> Iterator[tuple[str, int, int]]:
    """Each callee and argument that gets the parameter plus a constant, going by the order of the code."""
    added = {key: 0}
    for item in function.code:
        match item:
            case ir.Assign(dst, ir.Reg(source)) if source in added:
                added[dst] = added[source]
            case ir.Assign(dst, ir.Binary("+" | "-" as op, _, ir.Reg(source), ir.Const(step))) if (
                source in added
            ):
                added[dst] = added[source] + (step if op == "+" else -step)
            case ir.Call(_, ir.Addr(callee), args):
                given = ((n, arg.var) for n, arg in enumerate(args) if isinstance(arg, ir.Reg))
                yield from ((callee, n, added[source]) for n, source in given if source in added)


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
