"""Which reads a compiler lets see which writes (C11 6.5p7).

An access is described by a string. The empty one sees everything, as a character type does. A plain one names
its type and then the members that lead to it, innermost first: `int/struct item.key/`. One through a union, or of
a whole struct, lists all that it may hold: `|int/|float/`.
"""

from collections.abc import Iterable

POINTER = "pointer/"


def any_of(plain: Iterable[str]) -> str:
    options = sorted(set(plain))
    return "" if "" in options else "".join("|" + option for option in options)


def is_plain(alias: str) -> bool:
    """The bytes are accessed as one type, and all of them at once."""
    return bool(alias) and alias[0] != "|"


def meet(first: str, second: str) -> bool:
    """An `int` may be the member of any struct, but not the member of two."""
    return any(
        a.startswith(b) or b.startswith(a)
        for a in first.removeprefix("|").split("|")
        for b in second.removeprefix("|").split("|")
    )


def outermost(alias: str) -> str | None:
    """The struct that a plain access starts from, if any."""
    parts = alias.split("/")
    return parts[-2].partition(".")[0] if is_plain(alias) and len(parts) > 2 else None
