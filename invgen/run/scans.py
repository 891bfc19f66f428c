"""The meaning of each `ir.Scan` operation, on the bytes that it reads and the numbers that it is given."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from invgen.run import numerals
from invgen.run.numerals import Numeral

UNTERMINATED = "a string that has no terminator, and is read only in part,"


def _compare(a: bytes, b: bytes) -> int:
    return next((x - y for x, y in zip(a + b"\0", b + b"\0", strict=False) if x != y), 0)


def _prefix(text: bytes, members: bytes, inside: bool) -> int:
    return next((index for index, byte in enumerate(text) if (byte in members) != inside), len(text))


def _folder_end(path: bytes) -> int:
    """0 if the path names no folder. Just two slashes at its start are both kept."""
    head = path[: (path.rstrip(b"/") or path).rfind(b"/") + 1]
    return len(head.rstrip(b"/")) or (2 if head == b"//" else len(head[:1]))


def _wide(data: bytes) -> list[int]:
    return list(memoryview(data).cast("i"))


def _compare_wide(a: bytes, b: bytes) -> int:
    return (_wide(a) > _wide(b)) - (_wide(a) < _wide(b))


def _find_wide(data: bytes, wanted: int, which: int) -> int:
    return ([at for at, found in enumerate(_wide(data)) if found == wanted] or [-1])[which]


def _read_number(part: str, parse: Callable[..., Numeral], *args: Any) -> int:
    return int(getattr(parse(*args), part))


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
    "find_folded": lambda text, part: text.lower().find(part.lower()),
    "last_byte": lambda data, byte: data.rfind(byte & 255),
    "compare_wide": _compare_wide,
    "find_wide": _find_wide,
    "lasting": lambda text: 0,
    "name_end": lambda path: len(path.rstrip(b"/")) or len(path),
    "name_start": lambda path: min(path.rfind(b"/") + 1, len(path) - 1),
    "folder_end": _folder_end,
    "leading": lambda number, width: width - number.bit_length(),
    "trailing": lambda number, width: (number & -number).bit_length() - 1,
    "ones": lambda number, width: number.bit_count(),
    "has_binary_prefix": lambda text: int(text.lstrip().lstrip(b"+-")[:2].lower() == b"0b"),
    **{f"integer_{part}": partial(_read_number, part, numerals.integer) for part in Numeral._fields},
    **{f"real_{part}": partial(_read_number, part, numerals.real) for part in Numeral._fields},
}


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


FOLDED: dict[str, Callable[[int], int]] = {
    "compare": _sign,
    "compare_folded": _sign,
    "differ": lambda number: int(number != 0),
}
"""What a compiler gives in place of the library's result, where it computes the operation itself."""


def stops_early(op: str, texts: Sequence[bytes], numbers: Sequence[int]) -> bool:
    """Whether the library has its result before it comes to the end of what can be read."""
    text, *others = texts
    if op.startswith("compare"):
        pairs = zip(*(t.lower() if op == "compare_folded" else t for t in texts), strict=False)
        return any(a != b for a, b in pairs)
    if not all(other.endswith(b"\0") for other in others):
        return False
    if op.startswith(("integer_", "real_", "has_binary")):
        return bool(re.search(rb"[^\s\w.+-]|\w\s", text))
    is_search = op in ("first", "any", "span", "gap", "find", "find_folded")
    return is_search and 0 <= OPERATIONS[op](text, *(other[:-1] for other in others), *numbers) < len(text)
