"""The meaning of `ir.Float`. An operation is written `op:size`, with the size of its float operands."""

import math
import struct
from collections.abc import Callable, Sequence
from fractions import Fraction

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
    "scale": lambda a, b: (
        math.ldexp(a, int(b)) if abs(a) < math.inf and math.frexp(a)[1] + b <= 1024 or not a else a * math.inf
    ),
    "mantissa": lambda a: math.frexp(a)[0],
    "exponent": lambda a: math.frexp(a)[1],
    "rounded": lambda a: a,  # A literal with more digits than its type.
}


def _whole(to_integer: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: math.copysign(to_integer(a), a) if math.isfinite(a) else a


def _rounded(a: float) -> int:
    """Halves go away from zero."""
    return math.floor(abs(a)) + (abs(a) % 1 >= 0.5)


def _logarithm(plain: Callable[[float], float]) -> Callable[[float], float]:
    return lambda a: plain(a) if a else -math.inf


def _power(a: float, b: float) -> float:
    try:
        return math.pow(a, b) if a or b >= 0 else _divide(1, math.pow(a, -b))
    except OverflowError:
        return math.copysign(math.inf, a) if b % 2 == 1 else math.inf


FUNCTIONS: dict[str, tuple[int, Callable[..., float]]] = {
    **{name: (1, getattr(math, name)) for name in ("sqrt", "fabs", "exp", "tanh", "cosh")},
    **{name: (1, getattr(math, name)) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: (1, _logarithm(getattr(math, name))) for name in ("log", "log2", "log10")},
    **{name: (1, _whole(getattr(math, name))) for name in ("floor", "ceil", "trunc")},
    **{name: (2, getattr(math, name)) for name in ("atan2", "fmod", "copysign")},
    **{name: (1, getattr(math, name)) for name in ("exp2", "expm1", "cbrt", "asinh", "acosh", "erf", "erfc")},
    **{name: (1, _whole(round)) for name in ("rint", "nearbyint")},
    "sinh": (1, lambda a: math.sinh(a) if abs(a) < 710.4 or math.isnan(a) else a * math.inf),
    "atanh": (1, lambda a: a * math.inf if abs(a) == 1 else math.atanh(a)),
    "log1p": (1, lambda a: -math.inf if a == -1 else math.log1p(a)),
    "hypot": (2, math.hypot),
    "remainder": (2, math.remainder),
    "fdim": (2, lambda a, b: 0.0 if a <= b else a - b),
    "round": (1, _whole(_rounded)),
    "pow": (2, _power),
    "fmin": (2, lambda a, b: a if a < b or math.isnan(b) else b),
    "fmax": (2, lambda a, b: a if a > b or math.isnan(b) else b),
}
"""Those of `<math.h>`, each with the number of its arguments."""
NEVER_FAILING = {
    "fabs",
    "floor",
    "ceil",
    "trunc",
    "round",
    "rint",
    "nearbyint",
    "copysign",
    "mantissa",
    "exponent",
}
"""These leave `errno` alone."""
_APPROXIMATE = FUNCTIONS.keys() - NEVER_FAILING - {"sqrt", "fmod", "remainder"}
"""Libraries differ in the last digit of these, or in the sign of a zero."""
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
    try:
        return to_bits((_ARITHMETIC.get(name) or FUNCTIONS[name][1])(*values), type.size)
    except (ValueError, OverflowError) as problem:
        return to_bits(math.nan if isinstance(problem, ValueError) else math.inf, type.size)


def decides(op: str) -> bool:
    """Its result is an integer."""
    return op.partition(":")[0] in ("to_int", *_RELATIONS)


def is_certain(op: str, type: Scalar, args: Sequence[int], result: int, wide: bool) -> bool:
    """Whether every compiler and library gives these very bits. Not even the sign of a NaN is fixed."""
    if decides(op):
        return True
    if math.isnan(from_bits(result, type.size)):
        return False
    return op.partition(":")[0] not in _APPROXIMATE and not may_differ(op, type, args, result, wide)


def may_differ(op: str, type: Scalar, args: Sequence[int], result: int, wide: bool) -> bool:
    """Whether the result was rounded in a way that the real program need not share."""
    name, _, size = op.partition(":")
    if name in _APPROXIMATE or (wide and name == "sqrt"):
        return not from_bits(result, type.size).is_integer()
    if not wide or name not in _ARITHMETIC:
        return wide and name == "from_int" and from_bits(result, type.size) != args[0]
    values = [from_bits(bits, int(size)) for bits in args]
    if not all(map(math.isfinite, values)) or (name == "/" and not values[1]):
        return False
    return name == "rounded" or from_bits(result, type.size) != _ARITHMETIC[name](*map(Fraction, values))
