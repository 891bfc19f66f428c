"""The S-expressions of SMT-LIB."""

from __future__ import annotations

import re

from invgen.errors import InputError

MAX_DEPTH = 100

_TOKEN = re.compile(r';[^\n]*|\|[^|]*\||"[^"]*"|[^\s()|";]+|\S')


class List(list["List | str"]):
    """A parenthesised list that knows the line on which it opens."""

    line: int


def parse(text: str, file: str) -> list[List]:
    """The commands of a file. `|x|` and `x` are the same symbol."""
    commands: list[List] = []
    opened: list[List] = []
    line, seen = 1, 0
    for match in _TOKEN.finditer(text):
        line += text.count("\n", seen, match.start())
        seen, token = match.start(), match[0]
        if token[0] == ";":
            continue
        if token == "(":
            if len(opened) == MAX_DEPTH:
                raise InputError(f"{file}:{line}: parentheses nest more than {MAX_DEPTH} deep")
            item = List()
            item.line = line
            (opened[-1] if opened else commands).append(item)
            opened.append(item)
        elif not opened:
            raise InputError(f"{file}:{line}: expected an SMT-LIB command, found {token[:20]!r}")
        elif token == ")":
            opened.pop()
        elif token in ("|", '"'):
            raise InputError(f"{file}:{line}: this {token} is never closed")
        else:
            opened[-1].append(token.strip("|"))
    if opened:
        raise InputError(f"{file}:{opened[0].line}: the file ends inside this command")
    return commands
