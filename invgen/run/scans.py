"""The meaning of each `ir.Scan` operation, on the bytes that it reads and the numbers that it is given."""

import re
from collections.abc import Callable


def _compare(a: bytes, b: bytes) -> int:
    return next((x - y for x, y in zip(a + b"\0", b + b"\0", strict=False) if x != y), 0)


def _prefix(text: bytes, members: bytes, inside: bool) -> int:
    return next((index for index, byte in enumerate(text) if (byte in members) != inside), len(text))


def _signed(text: bytes, base: int, most: int) -> int:
    match = re.match(rb"\s*([-+]?)0*(\d{1,20})", text)
    return max(-most - 1, min(most, int(match[1] + match[2], base))) if match else 0


OPERATIONS: dict[str, Callable[..., int]] = {
    "read": lambda data: 0,
    "compare": _compare,
    "differ": _compare,
    "compare_folded": lambda a, b: _compare(a.lower(), b.lower()),
    "find": bytes.find,
    "first": lambda text, byte: (text + b"\0").find(byte & 255),
    "last": lambda text, byte: (text + b"\0").rfind(byte & 255),
    "any": lambda text, members: next((i for i, byte in enumerate(text) if byte in members), -1),
    "span": lambda text, members: _prefix(text, members, True),
    "gap": lambda text, members: _prefix(text, members, False),
    "signed": _signed,
}


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


FOLDED: dict[str, Callable[[int], int]] = {
    "compare": _sign,
    "compare_folded": _sign,
    "differ": lambda number: int(number != 0),
}
"""What a compiler gives in place of the library's result, where it computes the operation itself."""
