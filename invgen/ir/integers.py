"""The one table of integer semantics. Results wrap, and `>>` on a negative value keeps the sign."""

import operator
from collections.abc import Callable

from invgen.layout import Scalar


def _quotient(a: int, b: int) -> int:
    """Rounds towards zero (C11 6.5.5)."""
    return abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))


ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
"""Before wrapping. Lowering keeps divisors nonzero and shift counts below the width."""

RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
}


def binary(op: str, type: Scalar, a: int, b: int) -> int:
    return type.wrap(ARITHMETIC[op](a, b))


def compare(op: str, a: int, b: int) -> bool:
    return RELATIONS[op](a, b)
