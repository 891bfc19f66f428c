"""Where the comments, loops and functions of a C file stand, read off its text before preprocessing."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from invgen.errors import InputError, Span

Loop = tuple[Span, int]
"""The line of a loop's keyword or label, and its place among the loops on that line, from 0."""

_TOKEN = re.compile(
    r"""(?P<comment>/\*.*?(?:\*/|\Z)|//(?:\\\n|[^\n])*)
      | (?P<directive>^[ \t]*\#(?:\\\n|"(?:\\.|[^"\\\n])*"|/\*.*?\*/|[^\n])*)
      | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | [\w$]+ | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_LINE_MARKER = re.compile(r'\s*#\s*(?:line\s+)?([0-9]{1,9})(?:\s+"([^"]*)")?')
_NOT_NAMES = re.compile(
    r"if|switch|return|sizeof|typeof|asm|void|int|char|long|__\w+__|__asm|__declspec|_[A-Z]\w+"
)


class Token(NamedTuple):
    text: str
    span: Span
    offset: int


def scan(source: str, file: str) -> tuple[list[Token], dict[int, list[Token]]]:
    """The C tokens, and the `@` comments by the index of the token that follows them."""
    tokens: list[Token] = []
    comments: dict[int, list[Token]] = {}
    line, seen = 1, 0
    for match in _TOKEN.finditer(source):
        line += source.count("\n", seen, match.start())
        seen = match.start()
        token = Token(match[0], Span(file, line), seen)
        if match.lastgroup is None:
            tokens.append(token)
        elif marker := _LINE_MARKER.match(token.text):
            file, line = marker[2] or file, int(marker[1]) - 1
        elif token.text[:3] in ("/*@", "//@"):
            comments.setdefault(len(tokens), []).append(token)
    return tokens, comments


class Outline:
    """Just enough of C's syntax to tell what a comment stands next to."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.partner: dict[int, int] = {}
        """From each bracket to its match."""
        self.depth: list[int] = []
        """Before each token, how many brackets are open."""
        opened: list[int] = []
        for index, (text, _, _) in enumerate(tokens):
            self.depth.append(len(opened))
            if text in ("(", "{"):
                opened.append(index)
            elif text in (")", "}") and opened:
                start = opened.pop()
                self.partner.update({start: index, index: start})
        self.loops: dict[int, Loop] = {}
        """By their first token."""
        self.starts: dict[int, int] = {}
        """The loop that a keyword or label belongs to."""
        self.headers: dict[int, int] = {}
        """The loop whose header ends at a token."""
        self._find_loops()

    def text(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def end_of_arguments(self, index: int) -> int | None:
        """The end of the parentheses that follow a token."""
        return self.partner.get(index + 1) if self.text(index + 1) == "(" else None

    def _find_loops(self) -> None:
        once = set()
        """The `do ... while (0)`s, which never repeat and so have no cut point."""
        pending: list[int] = []
        """The `do`s whose `while` is still to come."""
        jumped_to = self._backward_targets()
        for index, (text, _, _) in enumerate(self.tokens):
            closing = self.end_of_arguments(index)
            after_body = pending and self.depth[pending[-1]] == self.depth[index]
            if text == "while" and closing and after_body and self.text(index - 1) in (";", "}"):
                self.starts[index] = self.headers[closing] = pending.pop()
                if closing == index + 3 and self.text(index + 2) in ("0", "false"):
                    once.add(self.starts[index])
                continue
            if text == "do":
                pending.append(index)
                end = index
            elif index in jumped_to:
                end = index + 1
            elif closing and (text in ("for", "while") or self._is_loop_macro(index, closing)):
                end = closing
            else:
                continue
            self.starts[index] = self.headers[end] = index
        counts: Counter[Span] = Counter()
        for index in sorted(set(self.starts.values()) - once):
            span = self.tokens[index].span
            self.loops[index] = span, counts[span]
            counts[span] += 1

    def _backward_targets(self) -> set[int]:
        """The labels that a later `goto` names."""
        labels: dict[str, int] = {}
        targets = set()
        for index, (text, _, _) in enumerate(self.tokens):
            if not self.depth[index]:
                labels.clear()
            elif text == "goto" and self.text(index + 1) in labels:
                targets.add(labels[self.text(index + 1)])
            elif self.text(index + 1) == ":" and self.text(index - 1) in (";", "{", "}", ":", ")", "else"):
                labels[text] = index
        return targets

    def _is_name(self, index: int) -> bool:
        return self.text(index).isidentifier() and not _NOT_NAMES.fullmatch(self.text(index))

    def _is_loop_macro(self, index: int, closing: int) -> bool:
        """`list_for_each(p, head)` followed by a statement."""
        following = self.text(closing + 1)
        return (
            self.depth[index] > 0 and self._is_name(index) and (following == "{" or following.isidentifier())
        )

    def loop_at(self, position: int, span: Span) -> Loop:
        before = self.loops.get(self.headers.get(position - 1, -1))
        after = self.loops.get(self.starts.get(position, -1))
        if before and (not after or self.tokens[position - 1].span == span):
            return before
        if after:
            return after
        if self.text(position).isupper() and self.end_of_arguments(position) and self.depth[position]:
            return self.tokens[position].span, 0
        raise InputError(
            f"{span}: this annotation must stand just before a loop, or between its header and body"
        )

    def statement_start(self, position: int) -> int:
        while self.text(position - 1) not in ("", ";", "}", "{"):
            position -= 1
        return position

    def function_at(self, position: int, span: Span) -> str:
        start = self.statement_start(position)
        names, index = [], start
        while self.text(index) not in ("", ";", "{", "=") and not self.depth[start]:
            closing = self.end_of_arguments(index)
            if closing and self.text(index).isidentifier() and self.text(index + 2) != "*":
                names += [self.text(index)] if self._is_name(index) else []
                index = closing
            index += 1
        if not names or self.text(index) == "=" or self.text(start) == "typedef":
            raise InputError(f"{span}: a contract must stand just before a function")
        return min(names, key=str.isupper)
