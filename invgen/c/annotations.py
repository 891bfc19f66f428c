"""Finds the invariants and contracts in a C file's comments. Their formulas stay text here."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from invgen.errors import InputError, Span
from invgen.storage import read_text


class Clause(NamedTuple):
    text: str
    span: Span


class CallSite(NamedTuple):
    """`function:line`, or `function:line#nth` for one of several calls on that line, counted from 1."""

    function: str
    line: int
    nth: int | None = None

    def covers(self, call: CallSite) -> bool:
        return self[:2] == call[:2] and self.nth in (None, call.nth or 1)


class LoopAnnotation(NamedTuple):
    span: Span
    context: tuple[CallSite, ...]
    """The innermost calls that must lead to the loop, outermost first. Empty for any caller."""
    invariant: str | None
    """None for `unroll`."""


class ContractAnnotation(NamedTuple):
    requires: Clause | None = None
    ensures: Clause | None = None


Loop = tuple[Span, int]
"""The line of a loop's keyword or label, and its place among the loops on that line, from 0."""


@dataclass(frozen=True)
class Annotations:
    loops: Mapping[Loop, tuple[LoopAnnotation, ...]] = field(default_factory=dict)
    contracts: Mapping[str, ContractAnnotation] = field(default_factory=dict)

    def at(self, span: Span, ordinal: int, calls: Sequence[CallSite] = ()) -> LoopAnnotation | None:
        """The most specific annotation for a loop that `calls`, outermost first, lead to."""
        fitting = [
            item
            for item in self.loops.get((span, ordinal), ())
            if len(item.context) <= len(calls)
            and all(map(CallSite.covers, reversed(item.context), reversed(calls)))
        ]
        return max(fitting, key=_specificity, default=None)


def _specificity(item: LoopAnnotation) -> tuple[int, int]:
    return len(item.context), sum(call.nth is not None for call in item.context)


_KEYWORDS = ("invariant", "unroll", "requires", "ensures")
_KEYWORD = re.compile(rf"({'|'.join(_KEYWORDS)})\b")
_CALL = re.compile(r"\s*([\w$]+):([0-9]{1,9})(?:#([1-9][0-9]{0,8}))?\s*")
_CONTEXT = re.compile(r"\s+in\s+(?=[\w$]+:[0-9])")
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


class _Token(NamedTuple):
    text: str
    span: Span


def read(path: str) -> Annotations:
    return parse(read_text(path), path)


def parse(source: str, file: str) -> Annotations:
    if "/*@" not in source and "//@" not in source:
        return Annotations()
    tokens, comments = _scan(source, file)
    code = _Code(tokens)
    loops: dict[Loop, tuple[LoopAnnotation, ...]] = {}
    contracts: dict[str, ContractAnnotation] = {}
    for position, group in comments.items():
        for keyword, clause in _clauses(group):
            if keyword in ("invariant", "unroll"):
                loop, item = code.loop_at(position, clause.span), _loop_annotation(keyword, clause)
                if any(other.context == item.context for other in loops.get(loop, ())):
                    raise InputError(
                        f"{clause.span}: the loop already has an annotation; join the two in one"
                    )
                loops[loop] = (*loops.get(loop, ()), item)
                continue
            name = code.function_at(position, clause.span)
            contract = contracts.get(name, ContractAnnotation())
            earlier = getattr(contract, keyword)
            clause = clause._replace(text=_formula(keyword, clause.text, clause.span))
            if earlier and earlier.text != clause.text:
                raise InputError(f"{clause.span}: `{name}` has a different `{keyword}` at {earlier.span}")
            contracts[name] = contract._replace(**{keyword: clause})
    return Annotations(loops, contracts)


def _scan(source: str, file: str) -> tuple[list[_Token], dict[int, list[_Token]]]:
    """The C tokens, and the `@` comments by the index of the token that follows them."""
    tokens: list[_Token] = []
    comments: dict[int, list[_Token]] = {}
    line, seen = 1, 0
    for match in _TOKEN.finditer(source):
        line += source.count("\n", seen, match.start())
        seen = match.start()
        token = _Token(match[0], Span(file, line))
        if match.lastgroup is None:
            tokens.append(token)
        elif marker := _LINE_MARKER.match(token.text):
            file, line = marker[2] or file, int(marker[1]) - 1
        elif token.text[:3] in ("/*@", "//@"):
            comments.setdefault(len(tokens), []).append(token)
    return tokens, comments


def _clauses(comments: list[_Token]) -> Iterator[tuple[str, Clause]]:
    """Split neighbouring comments into clauses. Those of other tools, such as `/*@null@*/`, are skipped."""
    clauses: list[tuple[str, Span, list[str]]] = []
    unfinished = False
    for text, (file, first_line) in comments:
        lines = [line.strip(" \t@\\") for line in text[3:].removesuffix("*/").split("\n")]
        opening = " ".join(lines).lstrip()
        if not _KEYWORD.match(opening) and not (unfinished and text.startswith("//")):
            if close := difflib.get_close_matches(opening.partition(" ")[0], _KEYWORDS, 1, 0.8):
                raise InputError(f"{file}:{first_line}: unknown annotation; did you mean `{close[0]}`?")
            continue
        for number, line in enumerate(lines, first_line):
            for index, piece in enumerate(part.strip() for part in line.split(";")):
                unfinished = unfinished and index == 0
                if keyword := _KEYWORD.match(piece):
                    clauses.append((keyword[0], Span(file, number), [piece[keyword.end() :]]))
                    unfinished = True
                elif unfinished:
                    clauses[-1][2].append(piece)
                elif piece:
                    raise InputError(
                        f"{file}:{number}: a clause must start with one of {', '.join(_KEYWORDS)}"
                    )
    return ((keyword, Clause(" ".join(parts), span)) for keyword, span, parts in clauses)


def _formula(keyword: str, text: str, span: Span) -> str:
    if not text.strip():
        raise InputError(f"{span}: `{keyword}` needs a formula")
    return " ".join(text.split())


def _loop_annotation(keyword: str, clause: Clause) -> LoopAnnotation:
    text, span = clause
    context: list[CallSite] = []
    if opening := _CONTEXT.match(text):
        text = ">" + text[opening.end() :]
        while text.startswith(">") and (call := _CALL.match(text, 1)):
            context.append(CallSite(call[1], int(call[2]), int(call[3]) if call[3] else None))
            text = text[call.end() :]
        if not text.startswith(":") and (text or keyword == "invariant"):
            raise InputError(f"{span}: write the context as in `{keyword} in main:12 > helper:30#2: ...`")
        text = text[1:]
    if keyword == "invariant":
        return LoopAnnotation(span, tuple(context), _formula(keyword, text, span))
    if text.strip():
        raise InputError(f"{span}: `unroll` takes no formula")
    return LoopAnnotation(span, tuple(context), None)


class _Code:
    """Just enough of C's syntax to tell what a comment stands next to."""

    def __init__(self, tokens: list[_Token]) -> None:
        self.tokens = tokens
        self.partner: dict[int, int] = {}
        """From each bracket to its match."""
        self.depth: list[int] = []
        """Before each token, how many brackets are open."""
        opened: list[int] = []
        for index, (text, _) in enumerate(tokens):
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

    def _closing(self, index: int) -> int | None:
        """The end of the parentheses that follow a token."""
        return self.partner.get(index + 1) if self.text(index + 1) == "(" else None

    def _find_loops(self) -> None:
        once = set()
        """The `do ... while (0)`s, which never repeat and so have no cut point."""
        pending: list[int] = []
        """The `do`s whose `while` is still to come."""
        jumped_to = self._backward_targets()
        for index, (text, _) in enumerate(self.tokens):
            closing = self._closing(index)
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
        for index, (text, _) in enumerate(self.tokens):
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
        if self.text(position).isupper() and self._closing(position) and self.depth[position]:
            return self.tokens[position].span, 0
        raise InputError(
            f"{span}: this annotation must stand just before a loop, or between its header and body"
        )

    def function_at(self, position: int, span: Span) -> str:
        start = position
        while self.text(start - 1) not in ("", ";", "}", "{"):
            start -= 1
        names, index = [], start
        while self.text(index) not in ("", ";", "{", "=") and not self.depth[start]:
            closing = self._closing(index)
            if closing and self.text(index).isidentifier() and self.text(index + 2) != "*":
                names += [self.text(index)] if self._is_name(index) else []
                index = closing
            index += 1
        if not names or self.text(index) == "=" or self.text(start) == "typedef":
            raise InputError(f"{span}: a contract must stand just before a function")
        return min(names, key=str.isupper)
