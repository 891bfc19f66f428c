"""The numbers that a text starts with, as `strtol` and `strtod` read them."""

from __future__ import annotations

import math
import re
import string
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from invgen.ir import floats

EINVAL, ERANGE = 22, 34
_REAL = re.compile(
    rb"""\s* (?P<sign>[-+]?) (?:
        0x (?P<hex> [\da-f]+\.?[\da-f]* | \.[\da-f]+ ) (?:p (?P<twos>[-+]?\d+) )?
      | (?P<decimal> \d+\.?\d* | \.\d+ ) (?:e (?P<tens>[-+]?\d+) )?
      | (?P<word> infinity | inf | nan (?:\(\w*\))? ))""",
    re.VERBOSE | re.IGNORECASE,
)
_FARTHEST = 100_000
"""An exponent beyond this gives the same float as this."""


class Numeral(NamedTuple):
    value: int = 0
    """For a float, its bits."""
    length: int = 0
    error: int = 0


@cache
def _integer_pattern(base: int) -> re.Pattern[bytes]:
    digits = {0: r"0x[\da-f]+|0[0-7]*|\d+", 16: r"(?:0x)?[\da-f]+"}.get(base)
    digits = digits or f"[{(string.digits + string.ascii_lowercase)[:base]}]+"
    return re.compile(rf"\s*([-+]?)({digits})".encode(), re.IGNORECASE)


def _digits(text: bytes, base: int) -> int:
    number = 0
    for start in range(0, len(text), 500):  # Python limits the length of a numeral.
        part = text[start : start + 500]
        number = number * base ** len(part) + int(part, base)
    return number


def integer(text: bytes, base: int, low: int, high: int) -> Numeral:
    """With a `low` of 0 the type is unsigned, and a minus sign wraps."""
    match = _integer_pattern(base).match(text)
    if not match:
        return Numeral()
    digits, sign = match[2].lower(), -1 if match[1] == b"-" else 1
    if base in (0, 16) and digits.startswith(b"0x"):
        digits, base = digits[2:], 16
    size = _digits(digits, base or (8 if digits.startswith(b"0") else 10))
    if size > (-low if low and sign < 0 else high):
        return Numeral(low if low and sign < 0 else high, match.end(), ERANGE)
    return Numeral(sign * size if low else sign * size % (high + 1), match.end())


def real(text: bytes, size: int) -> Numeral:
    match = _REAL.match(text)
    if not match:
        return Numeral()
    sign = (match["sign"] == b"-") << 8 * size - 1
    if word := match["word"]:
        return Numeral(sign | floats.to_bits(math.inf if word[0] in b"iI" else math.nan, size), match.end())
    base, step = (16, 2) if match["hex"] else (10, 10)
    whole, _, fraction = (match["hex"] or match["decimal"]).partition(b".")
    exponent = integer(match["twos"] or match["tens"] or b"", 10, -_FARTHEST, _FARTHEST).value
    exact = Fraction(_digits(whole + fraction, base), base ** len(fraction)) * Fraction(step) ** exponent
    value, is_out_of_range = _nearest(exact, size)
    return Numeral(sign | floats.to_bits(value, size), match.end(), ERANGE * is_out_of_range)


def _nearest(exact: Fraction, size: int) -> tuple[float, bool]:
    """The float, and whether it overflowed or lost digits to underflow."""
    digits, least, most = (53, -1022, 1024) if size == 8 else (24, -126, 128)
    scale = exact.numerator.bit_length() - exact.denominator.bit_length()
    scale -= exact < Fraction(2) ** scale
    unit = Fraction(2) ** (max(scale, least) - digits + 1)
    rounded = round(exact / unit) * unit
    if rounded >= 2**most:
        return math.inf, True
    return float(rounded), rounded != exact and rounded < Fraction(2) ** least
