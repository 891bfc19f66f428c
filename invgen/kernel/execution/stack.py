"""The blocks of `alloca` and of variable-length arrays.

Formulas describe them like heap blocks, and a register in scope holds each, so none is ever lost. What is left to
show is that each fits on the stack, and that nothing frees one before its time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NoReturn

from invgen import ir
from invgen.ir import facts, stack
from invgen.ir.points import Point
from invgen.kernel.execution.access import Access, Unproved
from invgen.kernel.symbolic.keys import Part
from invgen.kernel.symbolic.offsets import remainder
from invgen.kernel.symbolic.state import State
from invgen.kernel.symbolic.values import lies_within
from invgen.logic.terms import NULL, Term, at_most, constant, equal

ASSUMPTION = "the stack holds each variable-length array and `alloca`, whatever its size"
UNBOUNDED = 1 << 27
"""A count that may go this far is as large as its input, and the result lists that the stack holds it."""


class Stack:
    def __init__(self, program: ir.Program, never_fails: bool) -> None:
        """Where allocation `never_fails`, the stack too holds what an input asks for."""
        self._program, self._never_fails = program, never_fails
        self._counts: dict[str, tuple[set[str], list[stack.Count]]] = {}
        self._registers = {
            name: {item.dst for item in found}
            for name, function in program.functions.items()
            if (found := stack.allocations(function))
        }

    @cached_property
    def _room(self) -> int:
        return stack.room(self._program)

    @cached_property
    def _bottomless(self) -> frozenset[str]:
        return stack.bottomless(self._program)

    def check_call(self, state: State, point: Point, callee: str, args: Sequence[Term]) -> None:
        """A recursion that is followed call by call may go deeper than lowering has left room for."""
        names = [*(name for name, _ in point), callee]
        if callee in self._bottomless:
            _refuse("a recursion with no base case")
        if names == [callee] * 2 and self._repeats(state, self._program.functions[callee], args):
            _refuse("a recursion that may repeat its own call")
        if (counts := self._started(point, callee)) is not None and (
            any(self._counts_far(state, count, args) for count in counts)
            or stack.counts_far_in_memory(self._program.functions[callee])
        ):
            _refuse("a recursion that counts further than the stack allows")
        if len(names) > stack.RECURSION:
            room, functions = self._room if self._registers else 0, self._program.functions
            if (
                sum(n * stack.frame(functions[name], room) for name, n in Counter(names).items())
                > stack.LIMIT
            ):
                _refuse(f"a recursion whose locals may need more than {stack.LIMIT >> 20} MiB of stack")

    def check_contract(self, state: State, point: Point, callee: str, args: Sequence[Term]) -> None:
        """Large frames need a count that bounds their number."""
        counts = self._started(point, callee)
        is_large = counts is not None and stack.frame(self._program.functions[callee]) > stack.LARGE_FRAME
        if is_large and not any(_rounds(state, count, args) <= count.deepest for count in counts or ()):
            _refuse(f"a recursion with over {stack.LARGE_FRAME:,} bytes of locals and no known depth")

    def _started(self, point: Point, callee: str) -> list[stack.Count] | None:
        """The counts of the recursion that this call enters, if it enters one."""
        if callee not in facts.recursive(self._program):
            return None
        if callee not in self._counts:
            below = facts.reached_from(self._program, [callee])
            self._counts[callee] = below, list(stack.counts(self._program, callee))
        below, counts = self._counts[callee]
        return None if any(name in below for name, _ in point) else counts

    def _repeats(self, state: State, function: ir.Function, args: Sequence[Term]) -> bool:
        first = (state.env.get((Part.OLD, key)) for key in function.params)
        return function.name in stack.repeatable(self._program) and all(
            old is not None and state.proves(equal(old, new)) for old, new in zip(first, args, strict=True)
        )

    def _counts_far(self, state: State, count: stack.Count, args: Sequence[Term]) -> bool:
        """One that alone decides the depth in a whole program must be shown to end in time."""
        start, most = args[count.position], _rounds(state, count, args)
        if count.decides and self._program.entry == "main" and not (start.sym and self._never_fails):
            return not any(_arrives(state, count, start, end) for end in count.ends)
        is_fixed = not any(args[place].sym for place in (count.position, *count.limits))
        return count.deepest < most and (most < UNBOUNDED or is_fixed)

    def blocks(self, state: State, point: Point) -> Iterator[Term]:
        """The address of each that may be live."""
        for frame, (name, pc) in enumerate(point if self._registers else ()):
            scope = self._program.functions[name].scope[pc]
            for key in sorted(self._registers.get(name, set()).intersection(scope)):
                if (term := state.env.setdefault((frame, key), Term(state.fresh()))) != NULL:
                    yield term

    def fits(self, access: Access, alloc: ir.Alloc, never_fails: bool) -> bool:
        """False if that is only assumed, as it is where no allocation fails."""
        size = access.value(alloc.size)
        if isinstance(alloc.size, ir.Const) or access.state.proves(at_most(size, constant(self._room))):
            return True
        if never_fails and size.sym:
            return False
        refusal = stack.too_large(self._room)
        raise Unproved("unsupported", refusal.reason, refusal.cause)

    def check_free(self, access: Access, pointer: ir.Expr, point: Point) -> None:
        for block in self.blocks(access.state, point):
            if access.decide(equal(access.value(pointer), block)) and not access.decide(equal(block, NULL)):
                raise Unproved("free", "freeing a block that may lie on the stack")

    def may_be_freed(self, frame: State, point: Point, callee: str) -> bool:
        """By a call through a contract, whose proof sees none of these registers. `frame` is what it leaves alone."""
        if all(block.sym in frame.blocks for block in self.blocks(frame, point)):
            return False
        graph, reached = facts.call_graph(self._program), [callee]
        for name in reached:
            reached += sorted(graph[name].difference(reached))
        return any(
            function.is_promised or any(isinstance(i, ir.Free) and not i.stack for i in function.code)
            for function in map(self._program.functions.__getitem__, reached)
        )


def _refuse(what: str) -> NoReturn:
    refusal = ir.Unsupported.of(what)
    raise Unproved("unsupported", refusal.reason, refusal.cause)


def _rounds(state: State, count: stack.Count, args: Sequence[Term]) -> float:
    """The most that it may make."""
    ends, is_rising = [*map(constant, count.ends), *(args[at] for at in count.limits)], count.step > 0
    start = state.range(args[count.position])[not is_rising]
    return min((state.range(end)[is_rising] - start) / count.step for end in ends or [NULL])


def _arrives(state: State, count: stack.Count, start: Term, end: int) -> bool:
    sign, stride = (1, count.step) if count.step > 0 else (-1, -count.step)
    distance = [(constant(end), sign), (start, -sign)]
    if count.must_hit:
        offsets = {(other - end) % stride for other in count.ends}
        if len(offsets) < stride and remainder(state, distance, stride) != 0:
            return False
    return lies_within(state, distance, 0 if count.must_hit else -(1 << 65), count.deepest * stride)
