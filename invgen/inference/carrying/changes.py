"""What one pass of a loop may change, by the look of its code."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from invgen import ir
from invgen.inference.extents import Extents
from invgen.ir import facts, flow, fold, writes
from invgen.ir.points import Point


class Changes(NamedTuple):
    places: range
    """Those of its instructions."""
    registers: frozenset[str]
    rising: frozenset[str]
    """Those that it adds to."""
    stored: frozenset[Hashable]
    """The numbers in memory, as `Extents` knows them."""


NONE = Changes(range(0), frozenset(), frozenset(), frozenset())


def of(program: ir.Program, point: Point, extents: Extents) -> Changes | None:
    """None if it may allocate, free, link or recurse, or store items that the formulas describe."""
    name, head = point[-1]
    function = program.functions[name]
    places, body = _body(function, head)
    own = {instruction.var for instruction in body if isinstance(instruction, ir.Declare)}
    graph, taken, stored = facts.call_graph(program), facts.address_taken(program), set[Hashable]()
    calls = (instruction for instruction in body if isinstance(instruction, ir.Call))
    called = {callee for call in calls for callee in facts.callees(call, taken)} & graph.keys()
    reached = sorted(facts.reached_from(program, called))
    if facts.recursive(program).intersection(reached):
        return None
    callees = (program.functions[callee] for callee in reached)
    for owner, code, private in ((function, body, own), *((f, f.code, f.variables.keys()) for f in callees)):
        for instruction in code:
            if isinstance(instruction, ir.Alloc | ir.Free | ir.Permute):
                return None
            for target in writes.targets(instruction):
                if isinstance(root := fold.root(target), ir.Addr) and root.var in private:
                    continue
                if (nodes := extents.overwritten(owner.name, instruction, target)) is None:
                    return None
                stored.update(nodes)
    rising = frozenset(item.dst for item in body if isinstance(item, ir.Assign) and _adds(item.value))
    return Changes(places, frozenset(filter(None, map(facts.written, body))), rising, frozenset(stored))


def _adds(value: ir.Expr) -> bool:
    match value:
        case ir.Binary("+", _, _, step) | ir.Offset(_, step):
            return not isinstance(step, ir.Const) or step.value > 0
    return False


def _body(function: ir.Function, head: int) -> tuple[range, list[ir.Instruction]]:
    """Up to the last jump back, without the ways out."""
    code = function.code
    places = range(head, 1 + max(_sources(code, head), default=head))
    before: list[tuple[int, ...]] = [()] * len(code)
    for pc in places:
        for to in facts.successors(code[pc], pc):
            before[to] += (pc,)
    return places, [code[pc] for pc in sorted(flow.reached(before, head))]


def _sources(code: tuple[ir.Instruction, ...], head: int) -> Iterator[int]:
    return (pc for pc in range(head, len(code)) if head in facts.successors(code[pc], pc))
