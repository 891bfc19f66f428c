"""Fits prose, formulas and lists of names to a width."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from invgen.report.terminal import printable
from invgen.report.words import cases


def prose(lead: str, text: str, width: int, indent: str = "    ") -> list[str]:
    """`lead` starts the first line, and `indent` the others."""
    return _filled(lead, printable(text).split(" "), width, indent)


def formula(lead: str, text: str, width: int, margin: str) -> list[str]:
    """Unless all fits on a line, each case starts one. A case is broken after a `*` where it can be.

    `margin` starts the later lines, and is at least three characters shorter than `lead`.
    """
    text = printable(text)
    if len(lead + text) <= width:
        return [lead + text]
    lines, inside = list[str](), margin.ljust(len(lead) + 2)
    for case in cases(text):
        pieces = [
            word
            for part in case.replace(" * ", " *\n").split("\n")
            for word in ([part] if len(inside + part) <= width else part.split(" "))
        ]
        lines += _filled(margin.ljust(len(lead) - 3) if lines else lead, pieces, width, inside)
    return lines


def names(lead: str, items: Sequence[str], width: int, indent: str, most: int | None) -> list[str]:
    """As many as fit on `most` lines, and then how many more there are."""
    items = [printable(item) for item in items]
    shown = len(items) if most is None else min(len(items), most * width // 3)
    while True:
        rest = [f"and {len(items) - shown} more"] if shown < len(items) else []
        pieces = [item + "," for item in items[: shown - 1]] + items[shown - 1 : shown] + rest
        lines = _filled(lead, pieces, width, indent)
        if most is None or len(lines) <= most or shown <= 1:
            return lines
        shown -= 1


def _filled(lead: str, pieces: Iterable[str], width: int, indent: str) -> list[str]:
    """`textwrap` would break a piece at its spaces."""
    lines, is_empty = [lead], True
    for piece in pieces:
        if len(lines[-1]) + len(piece) + (not is_empty) > width and (
            not is_empty or len(lead) > len(indent) + 20
        ):
            lines[-1:], is_empty = [lines[-1].rstrip(), indent], True
        lines[-1] += piece if is_empty else " " + piece
        is_empty = False
    return lines
