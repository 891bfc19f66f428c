"""Preprocesses a file and cuts it into top-level declarations, leaving out unused ones from headers."""

from __future__ import annotations

import os
import re
import subprocess
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from invgen.c.read.literals import unescape
from invgen.errors import InputError, Span
from invgen.settings import Settings

QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_BOUNDARY = re.compile(rf"\{{|\}}|;|{QUOTED}|#.*")
_COMMENT = re.compile(rf"({QUOTED})|//.*|/\*[\s\S]*?\*/")
_MARKER = re.compile(r'#\s*(?:line\s+)?(\d+)(?:\s+"(.*)"(.*))?')
_PACK = re.compile(r"#\s*pragma\s+pack\s*\((.*)\)")
_DIRECTIVE = re.compile(r"#.*")
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_ATTRIBUTE = re.compile(r"__attribute(?:__)?\s*\(\((?:[^()]++|\((?:[^()]++|\([^()]*\))*+\))*+\)\s*\)")
_PARAMETERS = re.compile(r"\((?!\s*\*)[^()]*\)(?!\s*\()")
_DECLARED = re.compile(r"\b([\w$]++)\s*+(?:[;,)\[={]|\((?!\s*\*)|__asm|asm\b)")
_TAG = re.compile(r"\b(?:struct|union)\s+(\w+)\s*\{")
_OLD_STYLE = re.compile(r"\w\s*\([\w\s,]*\)\s*\w")
_NOT_NAMES = frozenset(
    {"int", "void", "char", "long", "short", "unsigned", "double", "float", "struct", "union", "enum"}
    | {"sizeof", "const", "__asm__", "__attribute__", "__typeof__"}
)
_PLAIN_LIBC = ("-D__NO_CTYPE", "-U_FORTIFY_SOURCE")
"""With these, glibc's headers declare functions, which have models, in place of macros over its internals."""


class Chunk(NamedTuple):
    """One top-level declaration or function definition."""

    text: str
    start: Span
    body: int | None
    """For a function definition, where its `{` is in the text."""
    own: bool
    """It lies in the file itself, not in a header."""
    system: bool
    pack: int | None
    """The alignment limit set by `#pragma pack`."""


def preprocess(path: str, settings: Settings) -> str:
    """The text after `cc -E`, one character per byte."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if b"\0" in data:
        raise InputError(f"{path}: not C source: it holds NUL bytes (binary, or UTF-16)")
    if not path.endswith(".i"):
        return compiler(path, settings, "-E")
    text = data.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    return _COMMENT.sub(lambda m: m[1] or " " + "\n" * m[0].count("\n"), text)


def compiler(path: str, settings: Settings, mode: str) -> str:
    """What `cc` prints in this mode. Its first error becomes an `InputError`."""
    argument = f"./{path}" if path.startswith("-") else path
    command = ["cc", mode, "-w", *_PLAIN_LIBC, *settings.cpp_flags, "-x", "c", argument]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=max(settings.timeout, 5),
            env={**os.environ, "LC_ALL": "C"},
        )
    except OSError as error:
        raise InputError(f"{path}: cannot run the C compiler `cc`: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{path}: the C compiler did not finish in time") from error
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or [f"{path}: the C compiler failed"]
        first = next((line for line in lines if "error: " in line), lines[0])
        raise InputError(re.sub(r"(?:fatal )?error: ", "", first, count=1))
    return done.stdout.decode("latin-1")


def marker(directive: str, file: str) -> tuple[Span, str] | None:
    """For a line marker, the position of the line after it, and its flags."""
    match = _MARKER.match(directive)
    if not match:
        return None
    return Span(file if match[2] is None else _file_name(match[2]), int(match[1])), match[3] or ""


@lru_cache(maxsize=1024)
def _file_name(quoted: str) -> str:
    return os.fsdecode(bytes(c & 255 for c in unescape(quoted)))


def split(text: str, path: str) -> list[Chunk]:
    chunks: list[Chunk] = []
    begin, start = 0, Span(path, 1)
    seen, here = 0, start
    depth, includes, system = 0, 0, False
    body: int | None = None
    packs: list[int | None] = [None]
    for match in _BOUNDARY.finditer(text):
        token = match[0]
        if token[0] == "#":
            if found := marker(token, here.file):
                (here, flags), seen = found, match.end() + 1
                includes += ("1" in flags) - ("2" in flags)
                system = "3" in flags
            elif pack := _PACK.match(token):
                _set_pack(packs, pack[1])
        elif token == "{":
            if depth == 0:
                head = _bare(text[begin : match.start()]).strip()
                while not head and chunks and chunks[-1].body is None:  # the parameters of K&R C
                    last = chunks.pop()
                    begin, start = begin - len(last.text), last.start
                    head = ")" if _OLD_STYLE.search(last.text) else ""
                body = match.start() - begin if head.endswith(")") and "=" not in head else None
            depth += 1
        elif token in "};":
            depth -= token == "}"
            if depth <= 0 and (token == ";" or body is not None):
                end = match.end()
                own = includes <= 0
                chunks.append(Chunk(text[begin:end], start, body, own, system and not own, packs[-1]))
                here = Span(here.file, here.line + text.count("\n", seen, end))
                begin, seen, start, body, depth = end, end, here, None, 0
    if _bare(text[begin:]).strip():
        chunks.append(Chunk(text[begin:], start, None, True, False, None))
    return chunks


def _set_pack(packs: list[int | None], arguments: str) -> None:
    if "push" in arguments:
        packs.append(packs[-1])
    elif "pop" in arguments and len(packs) > 1:
        packs.pop()
    number = re.search(r"\b\d+", arguments)
    if number or not arguments.strip():
        packs[-1] = int(number[0]) if number else None


def _bare(text: str) -> str:
    return _ATTRIBUTE.sub(" ", _DIRECTIVE.sub("", text))


@lru_cache(maxsize=1 << 14)  # The files of a project share their headers.
def _declared(text: str) -> frozenset[str]:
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
        if not chunk.system or "structor" in chunk.text or "init_array" in chunk.text:  # These run uncalled.
            work.append(index)
        else:
            for name in _declared(chunk.text[: chunk.body]):
                declaring[name].append(index)
    kept = set(work)
    while work:
        for word in declaring.keys() & _WORD.findall(chunks[work.pop()].text):
            fresh = [index for index in declaring.pop(word) if index not in kept]
            kept.update(fresh)
            work += fresh
    return [chunks[index] for index in sorted(kept)]
