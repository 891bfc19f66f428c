"""Finds the code that a program runs without calling it by its name. It may be declared anywhere in a file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from pycparser.c_lexer import Token

from invgen.c.read import source, tokens
from invgen.c.read.source import Chunk
from invgen.errors import InputError, Span

_HINT = re.compile(r"structor|ifunc|section|alias|asm")
_RUN_SECTION = re.compile(r"(?<!no)init(?!data|const)|fini|[cd]tors|mod_term")
HANDLERS = ("the attribute `constructor`", "the attribute `destructor`")
"""They only call a function before or after `main`, which a precondition allows for."""


def find(
    chunks: Sequence[Chunk], words: tokens.Keywords, in_library: Callable[[str], bool]
) -> Iterator[tuple[Span, str]]:
    """Constructors and their kin, and functions that take the place of the library's under another name."""
    for chunk in chunks:
        if not _HINT.search(chunk.text) or (chunk.system and not re.search("structor|_array", chunk.text)):
            continue
        try:
            kept, written = tokens.translate(tokens.scan(chunk, words), None)
        except InputError:
            yield chunk.start, "a declaration of this size, which may hold a constructor,"
            continue
        for index, items in written.items():
            span = next((Span(token.filename, token.lineno) for token in kept[index:]), chunk.start)
            for name, args in items:
                text = "".join(part.value.strip('"') for arg in args for part in arg)
                if name in ("constructor", "destructor", "ifunc") or (
                    name == "section" and _RUN_SECTION.search(text)
                ):
                    yield span, f"the attribute `{name}`"
                elif name == "alias" and (taken := next(filter(in_library, _outer_names(kept)), None)):
                    yield span, f"an alias that takes the place of `{taken}`"
                elif name == "asm" and in_library(text) and _defines_other(chunks, _outer_names(kept), text):
                    yield span, f"a function that takes the place of `{text}`"


def _outer_names(kept: Sequence[Token]) -> list[str]:
    depths = itertools.accumulate((token.type == "LPAREN") - (token.type == "RPAREN") for token in kept)
    return [
        token.value for token, depth in zip(kept, depths, strict=True) if token.type == "ID" and not depth
    ]


def _defines_other(chunks: Sequence[Chunk], names: Sequence[str], label: str) -> bool:
    """A preprocessed file also keeps the labels by which the C library picks one of its own versions."""
    others = {name for name in names if name not in label}
    return any(chunk.body and others & source.declared(chunk.text[: chunk.body]) for chunk in chunks)
