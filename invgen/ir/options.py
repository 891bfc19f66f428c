"""The options that `getopt` is told of. A call ends in one of them, which both semantics know by its position."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

NONE, REQUIRED, OPTIONAL = 0, 1, 2
END, UNKNOWN, MISSING, OPERAND = range(4)
"""The positions of the outcomes that are no option."""


class Option(NamedTuple):
    value: int
    argument: int = NONE
    flag: Any = None
    """The address at which a long option stores its value, in place of returning it."""
    entry: int | None = None
    """Its place in the table of long options."""


def outcomes(letters: bytes, table: Iterable[Option]) -> list[Option | None]:
    """None for one that cannot happen."""
    plain = letters[1:] if letters[:1] in (b"+", b"-") else letters
    others = [
        Option(-1),
        Option(ord("?")),
        Option(ord(":")) if plain.startswith(b":") else None,
        Option(1, REQUIRED) if letters.startswith(b"-") else None,
    ]
    short = (Option(found[0][0], len(found[0]) - 1) for found in re.finditer(b"[^:]:{0,2}", plain))
    return [*others, *short, *table]
