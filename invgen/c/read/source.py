"""Cuts a preprocessed text into top-level declarations, leaving out unused ones from system headers."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from invgen.c.read.literals import unescape
from invgen.errors import Span

QUOTED = r""""(?:[^"\\\n]|\\.)*"|(?:(?<!\w)|(?<=\b[LuU])|(?<=\bu8))'(?:[^'\\\n]|\\.)*'"""
"""A string or a character. An apostrophe inside a number only separates digits."""
_BOUNDARY = re.compile(rf"\{{|\}}|;|<%|%>|{QUOTED}|#.*")
_MARKER = re.compile(r'#\s*(?:line\s+)?(\d+)(?:\s+"(.*)"(.*))?')
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.M)
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_GROUP = r"\((?:[^()]++|" * 32 + "(?!)" + r")*+\)" * 32
_ATTRIBUTE = re.compile(rf"__attribute(?:__)?\s*{_GROUP}")
_PARAMETERS = re.compile(r"\((?!\s*\*)[^()]*\)(?!\s*\()")
_DECLARED = re.compile(r"\b([\w$]++)\s*+(?:[;,)\[={]|\((?!\s*\*)|__asm|asm\b)")
_TAG = re.compile(r"\b(?:struct|union)\s+(\w+)\s*\{")
_HEADS_BODY = re.compile(r"\)\s*(?:\[[^=]*\])?$")
_STANDARD_ATTRIBUTE = re.compile(r"\[\s*\[.*?\]\s*\]", re.S)
_OLD_STYLE = re.compile(r"\w\s*\([\w\s,]*\)\s*\w")
_NOT_NAMES = frozenset(
    {"int", "void", "char", "long", "short", "unsigned", "double", "float", "struct", "union", "enum"}
    | {"sizeof", "const", "__asm__", "__attribute__", "__typeof__"}
)


class Chunk(NamedTuple):
    """One top-level declaration or function definition."""

    text: str
    start: Span
    body: int | None
    """For a function definition, where its `{` is in the text."""
    own: bool
    """It lies in the file itself, not in a header."""
    system: bool
    offset: int = 0
    """Where it starts in the whole text."""

    @property
    def end(self) -> int:
        return self.offset + len(self.text)


class Directive(NamedTuple):
    """A line that starts with `#` and is no line marker."""

    text: str
    offset: int
    span: Span
    system: bool


def marker(directive: str, file: str) -> tuple[Span, str] | None:
    """For a line marker, the position of the line after it, and its flags."""
    match = _MARKER.match(directive)
    if not match:
        return None
    return Span(file if match[2] is None else _file_name(match[2]), int(match[1])), match[3] or ""


@lru_cache(maxsize=1024)
def _file_name(quoted: str) -> str:
    return os.fsdecode(bytes(c & 255 for c in unescape(quoted)))


def split(text: str, path: str) -> tuple[list[Chunk], list[Directive]]:
    chunks: list[Chunk] = []
    directives: list[Directive] = []
    begin, start = 0, Span(path, 1)
    seen, here = 0, start
    depth, includes, system = 0, 0, False
    body: int | None = None
    for match in _BOUNDARY.finditer(text):
        token = {"<%": "{", "%>": "}"}.get(match[0], match[0])
        if token[0] == "#":
            if found := marker(token, here.file):
                (here, flags), seen = found, match.end() + 1
                includes += ("1" in flags) - ("2" in flags)
                system = "3" in flags
            else:
                span = Span(here.file, here.line + text.count("\n", seen, match.start()))
                directives.append(Directive(token, match.start(), span, system and includes > 0))
        elif token == "{":
            if depth == 0:
                head = _bare(text[begin : match.start()]).strip()
                while not head and chunks and chunks[-1].body is None:  # the parameters of K&R C
                    last = chunks.pop()
                    begin, start = begin - len(last.text), last.start
                    head = ")" if _OLD_STYLE.search(last.text) else ""
                body = match.start() - begin if _HEADS_BODY.search(head) and "=" not in head else None
            depth += 1
        elif token in "};":
            depth -= token == "}"
            if depth <= 0 and (token == ";" or body is not None):
                end = match.end()
                own = includes <= 0
                chunks.append(Chunk(text[begin:end], start, body, own, system and not own, begin))
                here = Span(here.file, here.line + text.count("\n", seen, end))
                begin, seen, start, body, depth = end, end, here, None, 0
    if _bare(text[begin:]).strip():
        chunks.append(Chunk(text[begin:], start, None, True, False, begin))
    return chunks, directives


def _bare(text: str) -> str:
    return _STANDARD_ATTRIBUTE.sub(" ", _ATTRIBUTE.sub(" ", without_directives(text)))


def without_directives(text: str) -> str:
    return _DIRECTIVE.sub("", text)


@lru_cache(maxsize=1 << 14)  # The files of a project share their headers.
def declared(text: str) -> frozenset[str]:
    """At least the names and tags that a chunk, less its body, declares at file scope."""
    text, tags = _bare(text), []
    if "{" in text:
        if "enum" in text:
            return frozenset(_WORD.findall(text)) - _NOT_NAMES
        tags = _TAG.findall(text)
        if "=" not in text:
            text = text[: text.index("{") + 1] + text[text.rfind("}") :]
    return frozenset((*tags, *_DECLARED.findall(_PARAMETERS.sub(";", text)))) - _NOT_NAMES


def needed(chunks: list[Chunk]) -> list[Chunk]:
    """All but the declarations in system headers that nothing else mentions."""
    declaring: dict[str, list[int]] = defaultdict(list)
    work = []
    for index, chunk in enumerate(chunks):
        if not chunk.system:
            work.append(index)
        else:
            for name in declared(chunk.text[: chunk.body]):
                declaring[name].append(index)
    kept = set(work)
    while work:
        for word in declaring.keys() & _WORD.findall(chunks[work.pop()].text):
            fresh = [index for index in declaring.pop(word) if index not in kept]
            kept.update(fresh)
            work += fresh
    return [chunks[index] for index in sorted(kept)]
