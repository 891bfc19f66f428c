"""The values of number, character and string literals."""

import math
import re
from decimal import Decimal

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


def string(text: str) -> bytes:
    """The bytes of adjacent string literals, without the terminator."""
    if not text.removeprefix("u8").startswith('"'):
        raise NotModelled("a wide string literal")
    if len(text) > MAX_LITERAL:
        raise NotModelled(f"a string literal of more than {MAX_LITERAL:,} characters")
    parts = re.findall(r'"((?:[^"\\]|\\.)*)"', text)
    return bytes(code & 255 for part in parts for code in unescape(part))


def number(text: str, target: Target) -> tuple[int, types.Type]:
    """The value (for a float, the bits) and type of a number or character (C11 6.4.4)."""
    if text.endswith("'"):
        if not text.startswith("'"):
            raise NotModelled("a wide character literal")
        data = bytes(code & 255 for code in unescape(text[1:-1]))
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
        return floats.to_bits(_real(match[1]), real.size), real
    raise NotModelled(f"the constant {text[:40]}")


def _real(digits: str) -> float:
    try:
        return float.fromhex(digits) if "x" in digits else float(digits)
    except OverflowError:
        return math.inf


def is_exact(text: str, kind: types.Real) -> bool:
    """Whether a floating constant has no more digits than its type."""
    digits = text.lower().replace("'", "").removesuffix("f")
    kept = floats.from_bits(floats.to_bits(_real(digits), kind.size), kind.size)
    if "x" in digits:
        return kept == _real(digits) and len(digits.partition("p")[0]) <= len("0x1.") + 13
    return kept == float(digits) and len(digits.partition("e")[2]) < 5 and Decimal(digits) == Decimal(kept)
