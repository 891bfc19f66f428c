"""Text for a terminal, in which the user's own text cannot act as a control sequence."""

from collections.abc import Sequence

WIDTH = 100
"""Where no terminal says otherwise."""
_COLOURS = {
    "safe": "1;32",
    "unsafe": "1;31",
    "error": "1;31",
    "unknown": "1;33",
    "warning": "1;33",
    "note": "1;36",
    "place": "1",
}


def printable(text: str) -> str:
    """One line, with escapes for control characters, direction marks and undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def paint(text: str, role: str) -> str:
    return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
