"""Whether a run went its way because of digits of a float that the real program need not share."""

import math
from collections.abc import Sequence

from invgen import ir
from invgen.ir import floats

_CLOSE = 1e-6
"""A few units in the last place of a `float`."""
_BUCKETS = 65521


class Rounding:
    def __init__(self) -> None:
        self.decided = False
        self.overflowed = False
        """A float was converted to an integer type that cannot hold it, which gives any value."""
        self._doubtful: set[int] = set()
        """Floats carry no mark, so they are known by their bits, hashed to bound the memory."""

    def note(self, expr: ir.Float, args: Sequence[int], result: int) -> None:
        inherits = bool(self._doubtful) and any(bits % _BUCKETS in self._doubtful for bits in args if bits)
        if floats.decides(expr.op):
            self.decided |= inherits and _is_close(expr.op, args)
        elif inherits or floats.may_differ(expr.op, expr.type, args, result, expr.wide):
            self._doubtful.add(result % _BUCKETS)
            self.decided |= _magnifies(expr, args, result, inherits)


def _magnifies(expr: ir.Float, args: Sequence[int], result: int, inherits: bool) -> bool:
    """Whether more than the last digits of the result are in doubt."""
    name, _, size = expr.op.partition(":")
    if name == "from_int":
        return False
    value, given = (
        floats.from_bits(result, expr.type.size),
        [floats.from_bits(bits, int(size)) for bits in args],
    )
    if not math.isfinite(value) or (not value and name in ("*", "/", "resize", "rounded")):
        return expr.wide and all(
            number and math.isfinite(number) for number in given
        )  # The x87 has a wider range.
    if name in ("floor", "ceil", "trunc", "round"):
        return abs(math.remainder(given[0], 0.5)) <= _CLOSE * abs(given[0])
    return inherits and name in ("+", "-", "fmod") and abs(value) < _CLOSE * max(map(abs, given))


def _is_close(op: str, args: Sequence[int]) -> bool:
    """The two sides of a comparison, or a float and the integer that it is converted to."""
    value, *other = (floats.from_bits(bits, int(op.partition(":")[2])) for bits in args)
    return math.isclose(value, other[0] if other else round(value), rel_tol=_CLOSE)
