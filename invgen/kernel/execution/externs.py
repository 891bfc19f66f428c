"""Calls of functions that have no body."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from invgen import ir
from invgen.causes import Cause
from invgen.ir.points import Point, owner_of
from invgen.kernel.execution.access import Access, Unproved
from invgen.kernel.symbolic.state import State
from invgen.layout import Scalar
from invgen.logic.terms import Term

if TYPE_CHECKING:
    from invgen.kernel.execution.execute import Executor


def call(
    executor: Executor, access: Access, instruction: ir.Call, target: Term, args: Sequence[Term], stack: Point
) -> Iterator[tuple[State, tuple[Scalar, Term] | None]]:
    """The states after the call, each with its result."""
    if target == Term("&" + ir.PROMISE) and len(stack) == 1 and executor.contract(owner_of(stack)):
        return iter(())  # The contract of a function with no body is an axiom, listed as an assumption.
    known = target.sym[1:] in executor.program.externs
    what = f"`{target.sym[1:]}`, which has no body," if known else "an unknown function"
    cause = Cause("no-body", target.sym[1:]) if known else Cause("unknown-callee")
    raise Unproved("unsupported", f"a call of {what} is not modelled", cause)
