"""The blocks of `alloca` and of variable-length arrays.

Formulas describe them like heap blocks, and a register in scope holds each, so none is ever lost. What is left to
show is that each fits on the stack, and that nothing frees one before its time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from invgen import ir
from invgen.ir import facts, stack
from invgen.ir.points import Point
from invgen.kernel.execution.access import Access, Unproved
from invgen.kernel.symbolic.state import State
from invgen.logic.terms import NULL, Term, at_most, constant, equal

ASSUMPTION = "the stack holds each variable-length array and `alloca`, whatever its size"


class Stack:
    def __init__(self, program: ir.Program) -> None:
        self._program = program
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

    def check_call(self, point: Point, callee: str, args: Sequence[Term]) -> None:
        """A recursion that is followed call by call may go deeper than lowering has left room for."""
        names, what = [*(name for name, _ in point), callee], None
        if callee in self._bottomless:
            what = "a recursion with no base case"
        elif self._counts_far(callee, args):
            what = "a recursion that counts further than the stack allows"
        elif len(names) > stack.RECURSION:
            room, functions = self._room if self._registers else 0, self._program.functions
            if (
                sum(n * stack.frame(functions[name], room) for name, n in Counter(names).items())
                > stack.LIMIT
            ):
                what = f"a recursion whose locals may need more than {stack.LIMIT >> 20} MiB of stack"
        if what:
            refusal = ir.Unsupported.of(what)
            raise Unproved("unsupported", refusal.reason, refusal.cause)

    def _counts_far(self, callee: str, args: Sequence[Term]) -> bool:
        function = self._program.functions[callee]
        return any(
            min((end - args[at].off) // step for end in ends) > stack.deepest(function)
            for at, step, ends in stack.counts(function)
            if not args[at].sym
        )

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
