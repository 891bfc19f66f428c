"""The meaning of each `ir.Scan` operation, on the bytes that it reads."""

import re
from collections.abc import Callable

from invgen.layout import INT, LONG


def _compare(a: bytes, b: bytes) -> int:
    return next((x - y for x, y in zip(a + b"\0", b + b"\0", strict=False) if x != y), 0)


def _prefix(text: bytes, members: bytes, inside: bool) -> int:
    return next((index for index, byte in enumerate(text) if (byte in members) != inside), len(text))


def _number(text: bytes) -> int:
    match = re.match(rb"\s*([-+]?)0*(\d{1,20})", text)
    return max(LONG.low, min(LONG.high, int(match[1] + match[2]))) if match else 0


def _print(data: bytes, format: str, part: str) -> int:
    """The length of a formatted integer, or its four characters from the offset `part`."""
    number = int.from_bytes(data, "little", signed=format[-1] in "di")
    text = (format % number).encode("latin-1")
    return len(text) if part == "length" else INT.wrap(int.from_bytes(text[int(part) :][:4], "little"))


_OPERATIONS: dict[str, Callable[..., int]] = {
    "read": lambda data: 0,
    "compare": _compare,
    "compare_folded": lambda a, b: _compare(a.lower(), b.lower()),
    "strstr": bytes.find,
    "strchr": lambda text, byte: text.find(byte) if byte else len(text),
    "strrchr": bytes.rfind,
    "strpbrk": lambda text, members: next((i for i, byte in enumerate(text) if byte in members), -1),
    "strspn": lambda text, members: _prefix(text, members, True),
    "strcspn": lambda text, members: _prefix(text, members, False),
    "number_low": lambda text: INT.wrap(_number(text)),
    "number_high": lambda text: _number(text) >> 32,
}


def evaluate(op: str, data: list[bytes]) -> int:
    if op.startswith("print "):
        format, _, part = op.removeprefix("print ").rpartition(" ")
        return _print(data[0], format, part)
    return _OPERATIONS[op](*data)
