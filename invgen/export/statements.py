"""Finds where the statement that fails starts. The IR knows only its line."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from invgen.c import frontend
from invgen.c.read.outline import Outline, scan
from invgen.errors import InputError
from invgen.results import Bug
from invgen.run.interpreter import Interpreter
from invgen.settings import Settings

_MARK = 1_000_000
"""The lines from this multiple of a candidate's number onwards belong to that candidate."""


def starts(code: Outline) -> list[int]:
    """The first token of each statement and local declaration, and the last of each block."""
    found: list[int] = []
    in_block = [False]
    """For each open bracket, whether it holds statements."""
    for index, (text, _, _) in enumerate(code.tokens):
        before = code.text(index - 1)
        opener = code.text(code.partner.get(index - 1, 0) - 1)
        follows = (
            before in (";", "{", "}", "else", "do")
            or (before == ")" and opener in ("if", "while", "for", "switch"))
            or (before == ":" and bool(found) and _is_label(code, found[-1], index - 1))
        )
        is_start = in_block[-1] and follows and text not in (";", ",", "else")
        found += [index] * (is_start and text != "{")
        if text in ("(", "{"):
            in_block.append(text == "{" and (is_start or (len(in_block) == 1 and before in (")", ";"))))
        elif text in (")", "}") and len(in_block) > 1:
            in_block.pop()
    return found


def _is_label(code: Outline, start: int, colon: int) -> bool:
    return code.text(start) == "case" or start == colon - 1


def failing(text: str, path: str, bug: Bug, settings: Settings, is_main: bool) -> int | None:
    """The offset in `text`, which is that of `path`. None if no token of it has the bug's line."""
    code = Outline(scan(text, path)[0])
    on_line = [index for index, token in enumerate(code.tokens) if token.span == bug.span]
    if not on_line:
        return None
    every = starts(code)
    enclosing = max((index for index in every if index <= on_line[0]), default=on_line[0])
    indexes = dict.fromkeys([enclosing, *(index for index in every if on_line[0] <= index <= on_line[-1])])
    offsets = [code.tokens[index].offset for index in indexes]
    if is_main and len(offsets) > 1:
        with suppress(InputError, IndexError):
            return offsets[_by_running(text, path, offsets, bug, settings)]
    return offsets[0]


def _by_running(text: str, path: str, offsets: list[int], bug: Bug, settings: Settings) -> int:
    """Gives each candidate lines of its own, and repeats the run to see on which it fails."""
    pieces = (text[start:stop] for start, stop in pairwise([*offsets, len(text)]))
    marked = (f'\n# {_MARK * number} "statement"\n{piece}' for number, piece in enumerate(pieces, 1))
    flags = ("-iquote", os.path.dirname(os.path.abspath(path)), *settings.cpp_flags)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, Path(path).name)
        copy.write_text(text[: offsets[0]] + "".join(marked), encoding="utf-8")
        program = frontend.load(str(copy), replace(settings, cpp_flags=flags)).program("main")
    again = Interpreter(program, settings).replay(bug.replay).outcome
    return max(0, again.span.line // _MARK - 1) if isinstance(again, Bug) else 0
