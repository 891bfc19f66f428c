"""The formats of `printf` and `scanf`: their parts, and the text that a conversion prints."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from invgen.ir import floats
from invgen.layout import DataModel, Scalar

WIDE = 4
"""The bytes of the library's `wchar_t`, whatever a flag makes of the program's."""
FOREIGN = "a wide format with a character outside ASCII"
WHITESPACE = b" \t\n\v\f\r"
_PRINTED = re.compile(r"%%|%([-+ #0']*)(\*|\d{0,9})(?:\.(\*|\d{0,9}))?(hh|h|ll|l|q|z|j|t|)(.?)|[^%]+", re.S)
_SCANNED = re.compile(r"%%|%(\*?)(\d{0,9})(hh|h|ll|l|q|z|j|t|)(\[\^?+.[^\]]*\]|.?)|[ \t\n\v\f\r]+|.", re.S)
_DIGITS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X"}
_LONGEST_REAL = 312
"""The characters of the largest `double`, but for those after the point."""


def integer(modifier: str, signed: bool, model: DataModel) -> Scalar:
    """The type of the number that a conversion takes."""
    return Scalar({"hh": 1, "h": 2, "": 4, "ll": 8, "q": 8, "j": 8}.get(modifier, model.size.size), signed)


def _is_modelled(modifier: str, letter: str, others: str) -> bool:
    allowed = "".join(_DIGITS) + "fFeEgGaA" * (modifier in ("", "l")) + others * (not modifier)
    return len(letter) == 1 and letter in allowed


class Printed(NamedTuple):
    text: str
    flags: str
    width: str
    precision: str | None
    modifier: str
    letter: str

    @property
    def is_wide(self) -> bool:
        return self.modifier == "l" and self.letter in ("s", "c")

    @property
    def is_modelled(self) -> bool:
        """The address sanitizer takes `%.0s` to read the whole string, and the library reads none of it."""
        is_disputed = self.letter == "s" and self.precision is not None and not self.precision.strip("0")
        return (self.is_wide or _is_modelled(self.modifier, self.letter, "csp")) and not is_disputed

    def is_modelled_in(self, unit: int, is_shown: bool) -> bool:
        """In text whose characters have this size. Making narrow text of wide text may fail."""
        return self.is_modelled and not (self.is_wide and is_shown and unit == 1)


@lru_cache(maxsize=4096)
def printed(format: str) -> tuple[str | Printed, ...]:
    return tuple(
        match[0].replace("%%", "%") if match[5] is None else Printed(match[0], *match.groups())
        for match in _PRINTED.finditer(format)
    )


def _parts(conversion: str, args: Sequence[int]) -> tuple[Printed, int, int | None, int]:
    """The conversion, its width, which is negative if it is filled on the right, its precision and its value."""
    (item,), rest = printed(conversion), iter(args)
    assert isinstance(item, Printed)
    width = next(rest) if item.width == "*" else int(item.width or 0)
    precision = (
        next(rest) if item.precision == "*" else -1 if item.precision is None else int(item.precision or 0)
    )
    return item, -abs(width) if "-" in item.flags else width, None if precision < 0 else precision, next(rest)


def _padding(conversion: str, width: int, length: int) -> int:
    """`before +` and its kin stand for the spaces around a string."""
    side, sign = conversion.split()
    return max(0, abs(width) - length) if (side == "after") == (sign == "-" or width < 0) else 0


def render(conversion: str, args: Sequence[int]) -> bytes:
    if conversion[0] != "%":
        return b" " * _padding(conversion, *args)
    item, width, precision, value = _parts(conversion, args)
    flags, prefix, zeros = item.flags, "", "0" in item.flags and width > 0
    if item.letter == "c":
        digits, zeros = chr(value), False
    elif item.letter in _DIGITS:
        digits = (
            "" if precision == 0 == value else format(abs(value), _DIGITS[item.letter]).zfill(precision or 0)
        )
        zeros &= precision is None
        if item.letter in "di":
            prefix = "-" if value < 0 else _sign(flags)
        elif "#" in flags and item.letter == "o":
            digits = "0" + digits.removeprefix("0")
        elif "#" in flags and item.letter != "u" and value:
            prefix = "0" + item.letter
    else:
        real = floats.from_bits(value, 8)
        digits = f"%{'#' * ('#' in flags)}.{6 if precision is None else precision}{item.letter}" % abs(real)
        prefix, zeros = "-" if value >> 63 else _sign(flags), zeros and math.isfinite(real)
    text = prefix + (digits.rjust(width - len(prefix), "0") if zeros else digits)
    return (text.rjust(width) if width > 0 else text.ljust(-width)).encode("latin-1")


def _sign(flags: str) -> str:
    return "+" if "+" in flags else " " if " " in flags else ""


def _is_short(conversion: str, args: Sequence[int]) -> bool:
    _, width, precision, _ = _parts(conversion, args)
    return abs(width) + (precision or 0) < 1 << 16


def lengths(conversion: str, ranges: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The least and the most characters that `render` gives for arguments in these ranges."""
    if conversion[0] != "%":
        return 0, max(0, max(map(abs, ranges[0])) - max(ranges[1][0], 0))
    if all(low == high for low, high in ranges) and _is_short(conversion, [low for low, _ in ranges]):
        return (len(render(conversion, [low for low, _ in ranges])),) * 2
    stars = [max(map(abs, limits)) for limits in ranges[:-1]]
    item, width, precision, _ = _parts(conversion, [*stars, 0])
    least = 0 if stars else max(abs(width), int(precision != 0))
    if item.letter == "c":
        most = 1
    elif item.letter not in _DIGITS:
        most = (_LONGEST_REAL if item.letter in "fF" else 8) + max(precision or 0, 6)
    elif stars or not _is_short(conversion, [0]):
        most = max(precision or 0, 22) + 2
    else:
        most = max(len(render(conversion, [end])) for end in ranges[-1])
    return least, max(most, abs(width))


class Scanned(NamedTuple):
    text: str
    is_stored: bool
    width: int
    modifier: str
    letter: str
    members: frozenset[int] = frozenset()
    """For `%s`, `%c` and `%[`, the bytes that it takes."""

    @property
    def is_modelled(self) -> bool:
        return self.letter == "n" or _is_modelled(self.modifier, self.letter, "cs[")

    @property
    def is_counted(self) -> bool:
        """It adds to the result."""
        return self.is_stored and self.letter != "n"

    @property
    def is_text(self) -> bool:
        return self.letter in "s[" or (self.letter == "c" and self.width > 1)


def choices(item: Scanned, model: DataModel) -> tuple[int, int]:
    """The range of the value that it stores, or of the length of its text. A float is given by its bits."""
    if item.is_text:
        return 1, item.width or model.largest
    if item.letter not in (*_DIGITS, "n"):
        return 0, (1 << (8 if item.letter == "c" else 64 if item.modifier else 32)) - 1
    scalar = integer(item.modifier, item.letter in "din", model)
    if item.letter == "d" and 0 < item.width < 20 and 10**item.width <= scalar.high:
        return 1 - 10 ** (item.width - 1), 10**item.width - 1
    return scalar.low, scalar.high


@lru_cache(maxsize=4096)
def scanned(format: str) -> tuple[str | Scanned, ...]:
    """A space stands for any run of white space, and any other string for one character to match."""
    return tuple(_scanned(format))


def _scanned(format: str) -> Iterator[str | Scanned]:
    for match in _SCANNED.finditer(format):
        star, width, modifier, letter = match.groups()
        if letter is None:
            yield from (" ", "%") if match[0] == "%%" else " " if ord(match[0][0]) in WHITESPACE else match[0]
        else:
            is_closed = letter != "["
            yield Scanned(match[0], not star, int(width or 0), modifier, letter[:is_closed], _members(letter))


def _members(letter: str) -> frozenset[int]:
    every = frozenset(range(256))
    if not letter.startswith("["):
        return every - set(WHITESPACE) if letter == "s" else every
    listed, found = letter[1:-1].removeprefix("^").encode("latin-1"), set[int]()
    for index, byte in enumerate(listed):
        is_range = byte == ord("-") and 0 < index < len(listed) - 1 and listed[index - 1] <= listed[index + 1]
        found.update(range(listed[index - 1], listed[index + 1]) if is_range else [byte])
    return every - found if letter.startswith("[^") else frozenset(found)
