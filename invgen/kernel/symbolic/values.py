"""C's integer operations on symbolic values. Each result lies in the range of its type."""

from __future__ import annotations

from math import isqrt

from invgen.kernel.symbolic import arithmetic, solver
from invgen.kernel.symbolic.arithmetic import Operation, Range
from invgen.kernel.symbolic.state import State
from invgen.layout import LONG, Scalar
from invgen.logic.terms import Fact, Term, at_most, constant, differ, equal, linear


def relation(op: str, a: Term, b: Term) -> Fact:
    return equal(a, b) if op == "==" else differ(a, b) if op == "!=" else at_most(a.plus(op == "<"), b)


def count_up_to(state: State, *limits: Term) -> Term:
    """Any number from zero up to each of these sizes."""
    count = state.between(0, max(0, min(state.model.largest, *(state.range(limit)[1] for limit in limits))))
    if count.sym:
        state.facts.update((at_most(count, limit), None) for limit in limits if limit.sym)
    return count


def least(state: State, a: Term, b: Term) -> Term:
    """The smaller of two sizes, or if that is not known, any number up to both."""
    return next((x for x, y in ((a, b), (b, a)) if state.proves(at_most(x, y))), None) or count_up_to(
        state, a, b
    )


def lies_within(state: State, parts: list[tuple[Term, int]], low: int, high: int) -> bool:
    upper = linear("<=", parts, -high)
    lower = linear("<=", [(term, -k) for term, k in parts], low)
    return state.proves(upper) and state.proves(lower)


def _fits(state: State, parts: list[tuple[Term, int]], scalar: Scalar) -> bool:
    """False is always safe, and is the answer for a sum that may already have wrapped and was never tested."""
    summed = {term.sym for term, _ in parts} if len(parts) > 1 else set()
    for operation, result in state.definitions.items():
        if (
            result.sym in summed
            and operation.op[0] in "+-*"
            and state.range(result) == (scalar.low, scalar.high)
            and not any(result.sym in dict(fact.terms) for fact in state.facts)
        ):
            return False
    return lies_within(state, parts, scalar.low, scalar.high)


def convert(state: State, value: Term, scalar: Scalar) -> Term:
    if not value.sym:
        return constant(scalar.wrap(value.off))
    word = state.model.pointer.size
    if scalar.size >= word:
        block = state.blocks.get(value.sym)
        holds_addresses = scalar.pointer or scalar.size == 8 or not scalar.signed
        reach = state.model.largest if word == 8 else block.extent if block else 0
        if block is not None and holds_addresses and 0 <= value.off - block.start <= reach:
            return value  # An address is positive.
        for (op, through, args), result in state.definitions.items() if scalar.pointer else ():
            if op == "cast" and through.size >= word and result == value:
                value = args[0]  # A cast to the width of a pointer keeps all the bits.
                break
        if (scalar.pointer or scalar == LONG) and value.sym not in state.ranges:
            return value  # A pointer.
    return (
        value if _fits(state, [(value, 1)], scalar) else defined(state, Operation("cast", scalar, (value,)))
    )


def binary(state: State, op: str, scalar: Scalar, a: Term, b: Term, wraps: bool = True) -> Term:
    operation = Operation(op if wraps else op + arithmetic.OR_ANY, scalar, (a, b))
    if (folded := arithmetic.fold(operation)) is not None:
        return constant(folded)
    parts = None
    if op in ("+", "-"):
        parts = [(a, 1), (b, 1 if op == "+" else -1)]
    elif op == "*" and not (a.sym and b.sym):
        parts = [(a, b.off) if a.sym else (b, a.off)]
    if (
        parts
        and operation not in state.definitions
        and ((scalar.pointer and wraps) or _fits(state, parts, scalar))
    ):
        return state.total(parts)
    return defined(state, operation)


def may_overflow(state: State, op: str, scalar: Scalar, a: Term, b: Term) -> bool:
    """For an operation that `binary` has just done."""
    if Operation(op + arithmetic.OR_ANY, scalar, (a, b)) not in state.definitions:
        return False
    if op != "*" or not (a.sym and b.sym):
        return True
    sizes = sorted((max(map(abs, state.range(term))), term) for term in (a, b))
    first = int(max(1, min(sizes[0][0], isqrt(scalar.high))))
    limits = zip(sizes, (first, scalar.high // first), strict=True)
    return not all(lies_within(state, [(term, 1)], -most, most) for (_, term), most in limits)


def may_be_deleted(state: State, test: Fact) -> bool:
    """Whether only an overflow makes the fact false, so that a compiler may take it for true."""
    if not any(operation.op.endswith(arithmetic.OR_ANY) for operation in state.definitions):
        return False
    near = arithmetic.connected(state.constraints(), dict(test.terms))
    exact = [arithmetic.without_overflow(constraint) for constraint in near]
    return exact != near and not solver.is_satisfiable([*exact, test.negated()], state.ranges)


def defined(state: State, operation: Operation) -> Term:
    """A symbol for the result, which z3 can relate to the operands if it comes to matter."""
    if operation not in state.definitions:
        state.definitions[operation] = state.between(*_limits(state, operation))
    return state.definitions[operation]


def _limits(state: State, operation: Operation) -> Range:
    op, scalar, args = operation
    if op in ("%", "&") and not args[1].sym and args[1].off > 0:
        most = args[1].off - (op == "%")
        return (-most if op == "%" and state.range(args[0])[0] < 0 else 0), most
    return scalar.low, scalar.high
