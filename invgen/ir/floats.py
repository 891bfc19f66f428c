"""The meaning of `ir.Float`. An operation is written `op:size`, with the size of its float operands."""

import math
import struct
from collections.abc import Callable, Sequence

from invgen.layout import Scalar

_FORMAT = {4: "<f", 8: "<d"}


def to_bits(value: float, size: int) -> int:
    try:
        return int.from_bytes(struct.pack(_FORMAT[size], value), "little")
    except OverflowError:
        return to_bits(math.copysign(math.inf, value), size)


def from_bits(bits: int, size: int) -> float:
    return float(struct.unpack(_FORMAT[size], bits.to_bytes(size, "little"))[0])


def _sticky(number: int) -> int:
    """Fits a double exactly, and rounds to the same float, so that nothing is rounded twice."""
    return number if abs(number) < 2**53 or number % 2048 == 0 else number >> 11 << 11 | 2048


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


_ARITHMETIC: dict[str, Callable[..., float]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": _divide,
    "negate": lambda a: -a,
    "resize": lambda a: a,
}
_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "==": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
}


def evaluate(op: str, type: Scalar, args: Sequence[int]) -> int | None:
    """The result, or None where C leaves it undefined."""
    name, _, size = op.partition(":")
    if name == "from_int":
        return to_bits(float(args[0] if type.size == 8 else _sticky(args[0])), type.size)
    values = [from_bits(bits, int(size)) for bits in args]
    if name == "to_int":
        return int(values[0]) if type.low - 1 < values[0] < type.high + 1 else None
    if name in _RELATIONS:
        return int(_RELATIONS[name](*values))
    return to_bits(_ARITHMETIC[name](*values), type.size)
