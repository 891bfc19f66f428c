"""The values of number, character and string literals."""

import math
import re
from decimal import Decimal
from fractions import Fraction

from invgen.c import types
from invgen.c.target import Target
from invgen.c.types import NotModelled
from invgen.ir import floats

MAX_LITERAL = 100_000
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))|(.)", re.S)
_NAMED = {"a": 7, "b": 8, "e": 27, "E": 27, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,30})([ul]*)")
_FLOAT = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|0x[0-9a-f]*\.?[0-9a-f]*p[-+]?\d{1,4})(f?)")


def unescape(text: str) -> list[int]:
    codes: list[int] = []
    for octal, hexadecimal, short, long, named, plain in _ESCAPE.findall(text):
        if short or long:
            codes += chr(min(int(short or long, 16), 0x10FFFF)).encode(errors="replace")
        elif octal or hexadecimal:
            codes.append(int(octal, 8) if octal else int(hexadecimal, 16))
        else:
            codes.append(_NAMED.get(named) or ord(named or plain))
    return codes


def _units(text: str, size: int) -> list[int]:
    """The code units of the source text between two quotes, which is UTF-8 with a character for each byte."""
    if size == 1:
        return [code & 255 for code in unescape(text)]
    try:
        text = text.encode("latin-1").decode()
    except UnicodeError:
        raise NotModelled("a wide literal that is not UTF-8") from None
    units: list[int] = []
    for match in _ESCAPE.finditer(text):
        point = int(match[3] or match[4], 16) if match[3] or match[4] else unescape(match[0])[0]
        if size == 2 and point > 0xFFFF and not (match[1] or match[2]):
            units += 0xD800 | (point - 0x10000) >> 10, 0xDC00 | point & 0x3FF
        else:
            units.append(point % (1 << 8 * size))
    return units


def character_type(text: str, target: Target) -> types.Integer:
    """Of the items of a string, or of a character with a prefix."""
    if text.startswith("u8"):
        return types.UCHAR if text.endswith("'") or target.is_c23 else target.char
    wide = {"L": target.wchar, "u": target.sized(2, False), "U": types.UNSIGNED}
    return wide.get(text[0], target.char)


def string(text: str, size: int = 1) -> bytes:
    """The bytes of adjacent string literals whose items have this size, without the terminator."""
    if len(text) > MAX_LITERAL:
        raise NotModelled(f"a string literal of more than {MAX_LITERAL:,} characters")
    parts = re.findall(r'"((?:[^"\\]|\\.)*)"', text)
    return b"".join(unit.to_bytes(size, "little") for part in parts for unit in _units(part, size))


def number(text: str, target: Target) -> tuple[int, types.Type]:
    """The value (for a float, the bits) and type of a number or character (C11 6.4.4)."""
    if text.endswith("'") and not text.startswith("'"):
        wide = character_type(text, target)
        units = _units(text[text.index("'") + 1 : -1], wide.scalar.size)
        if len(units) != 1:
            raise NotModelled("a wide character literal of several units")
        return wide.scalar.wrap(units[0]), wide
    if text.endswith("'"):
        data = bytes(_units(text[1:-1], 1))
        signed = len(data) == 1 and target.char.scalar.signed
        return types.INT.scalar.wrap(int.from_bytes(data, "big", signed=signed)), types.INT
    if text in ("true", "false", "nullptr"):
        return int(text == "true"), types.VOID_POINTER if text == "nullptr" else types.BOOL
    plain = text.lower().replace("'", "")
    if match := _INTEGER.fullmatch(plain):
        digits, suffix = match.groups()
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        for kind in target.ranked[2 * suffix.count("l") :]:
            in_c89 = not target.standard and kind.name == "unsigned long"
            unsigned = "u" in suffix or digits[0] == "0" or in_c89
            if ("u" not in suffix if kind.scalar.signed else unsigned) and value <= kind.scalar.high:
                return value, kind
    elif (match := _FLOAT.fullmatch(plain)) and target.double_constants:
        real = types.FLOAT if match[2] else types.DOUBLE
        return floats.to_bits(_real(match[1]) if real.size == 8 else _single(match[1]), real.size), real
    raise NotModelled(f"the constant {text[:40]}")


def _real(digits: str) -> float:
    try:
        return float.fromhex(digits) if "x" in digits else float(digits)
    except OverflowError:
        return math.inf


def _single(digits: str) -> float:
    """A double that rounds to the same float as the digits do. The nearest may lie halfway between two."""
    near = _real(digits)
    if not 1e-50 < near < 1e50:
        return near
    if "x" in digits:
        (whole, _, part), power = digits[2:].partition("p")[0].partition("."), int(digits.partition("p")[2])
        exact = int(whole + part, 16) * Fraction(2) ** (power - 4 * len(part))
    else:
        exact = Fraction(Decimal(digits))
    is_odd = floats.to_bits(near, 8) & 1
    return near if exact == near or is_odd else math.nextafter(near, math.inf if exact > near else 0)


def is_exact(text: str, kind: types.Real) -> bool:
    """Whether a floating constant has no more digits than its type."""
    digits = text.lower().replace("'", "").removesuffix("f")
    kept = floats.from_bits(floats.to_bits(_real(digits), kind.size), kind.size)
    if "x" in digits:
        return kept == _real(digits) and len(digits.partition("p")[0]) <= len("0x1.") + 13
    return kept == float(digits) and len(digits.partition("e")[2]) < 5 and Decimal(digits) == Decimal(kept)
