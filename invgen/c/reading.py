"""Declares all that a translation unit holds."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from pycparser import c_ast

from invgen.c import types
from invgen.c.library import catalogue
from invgen.c.linking import Exports
from invgen.c.lower import functions
from invgen.c.lower.functions import Functions
from invgen.c.read import meaning, source, syntax, uncalled
from invgen.c.read.claims import Claims
from invgen.c.read.compiler import Compiler
from invgen.c.read.pragmas import Pragmas
from invgen.c.read.source import Chunk
from invgen.c.read.syntax import Node
from invgen.c.read.tokens import MAX_CHARACTERS, UNSUPPORTED, Dialect
from invgen.c.symbols import Alias, Linker, Origin, Scope, Symbol
from invgen.c.target import Target
from invgen.c.types import Signature
from invgen.errors import InputError, Span
from invgen.settings import Build

_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_CALLED = re.compile(r"(?<![\w$.])(?<!->)([A-Za-z_$][\w$]*)\s*\(")
_EXTERN = re.compile(r"\bextern\b[^;]*")
_KINDS = ("short", "long long", "long double", "double")


class Survey(NamedTuple):
    defined: tuple[str, ...]
    """The functions that the file itself defines, in order."""
    exports: Exports


class File:
    """It is preprocessed and parsed once, and declared again for each program that it is part of."""

    def __init__(self, build: Build, timeout: float) -> None:
        compiler = Compiler(build, timeout)
        self.path, self.source = build.path, compiler.preprocess()
        self.target, self.claims = self.source.target, Claims(compiler, self.source)
        self._chunks, directives = source.split(self.source.text, self.path)
        self._pragmas = Pragmas(directives, self.target.wraps or not self.target.strict_aliasing)
        dialect = Dialect(self.target.is_gnu, self.target.standard > 199900, self.target.is_c23)
        self._parser = syntax.Parser(dialect, self.target.builtin_types)
        self._refusals: list[tuple[Span, str]] = []
        if flag := meaning.unlisted(self.target.flags):
            self._refusals.append((Span(self.path, 1), f"the flag `{flag}`"))
        if self.source.stale:
            self._refusals.append((Span(self.path, 1), f"the stale precompiled header {self.source.stale}"))
        self._bodies: dict[int, tuple[Node, Span]] = {}

    @cached_property
    def _declarations(self) -> list[tuple[Chunk, Node]]:
        """A function's body is left out until it is needed."""
        return [
            (chunk, node)
            for chunk in source.needed(self._chunks)
            for node in self._parsed(chunk, chunk if chunk.body is None else _with_body(chunk, ""))
        ]

    def read(self, linker: Linker) -> tuple[str, ...]:
        """Gives the functions that the file itself defines."""
        scope = Scope(Origin(self.target, self._parser, self._pragmas, self.claims, self.path))
        scope.names.update((name, Alias(kind)) for name, kind in self.target.builtin_types.items())
        reader = functions.reader(linker, scope, Span(self.path, 1))
        scope.since.update(dict.fromkeys(scope.names, 0))
        reader.after = 0
        if not reader.agrees(*_basics(self.target)):
            raise InputError(f"{self.path}: the target's basic types, or its character set, are not modelled")
        spoilt, defined = self._spoilt(linker), []
        for chunk, node in self._declarations:
            reader.after, reader.offset, reader.system = chunk.end, chunk.end, chunk.system
            if isinstance(node, c_ast.Typedef):
                reader.typedef(node)
            elif isinstance(node, c_ast.FuncDef):
                symbol = _define(reader, node, chunk, partial(self._body, chunk), spoilt.get(chunk.offset))
                defined += [symbol.key] * chunk.own
            elif isinstance(node, c_ast.Decl):
                kind = reader.object_type(node)
                if node.name and not reader.name_constant(node, kind):
                    reader.link(node, kind).published |= not chunk.own
            fresh = itertools.islice(reversed(scope.names), len(scope.names) - len(scope.since))
            scope.since.update(dict.fromkeys(fresh, chunk.end))
        linker.startup += self._uncalled
        linker.refusals += self._refusals
        return tuple(dict.fromkeys(defined))

    @cached_property
    def _uncalled(self) -> list[tuple[Span, str]]:
        taken = (item for item, name in self._pragmas.renamed if catalogue.knows(name) and not item.system)
        return [
            *uncalled.find(self._chunks, self._parser.keywords, catalogue.knows),
            *((item.span, "a pragma that renames a library function") for item in taken),
        ]

    def survey(self) -> Survey:
        """What it defines and needs, without a look inside its functions but for their words."""
        linker = Linker(self.target, False, {})
        defined = self.read(linker)
        code = dict.fromkeys(
            chunk for chunk, node in self._declarations if chunk.body or getattr(node, "init", None)
        )
        text = " ".join(chunk.text[chunk.body :] for chunk in code if not chunk.system)
        symbols = {symbol.name: symbol for symbol in linker.symbols.values() if not symbol.static}
        local = (name for found in _EXTERN.findall(text) for name in _WORD.findall(found))
        undeclared = {*_CALLED.findall(text), *local} - {symbol.name for symbol in linker.symbols.values()}
        needs = sorted(
            undeclared | {name for name in _WORD.findall(text) if name in symbols and _is_open(symbols[name])}
        )
        given = [
            s for s in symbols.values() if s.defined and not s.system and (not s.inline or s.key in defined)
        ]
        data = [symbol for symbol in given if not isinstance(symbol.type, Signature)]
        return Survey(
            defined,
            Exports(
                tuple(symbol.name for symbol in given if isinstance(symbol.type, Signature)),
                tuple(symbol.name for symbol in data if symbol.definition),
                tuple(symbol.name for symbol in data if not symbol.definition),
                tuple(needs),
                tuple(name for name in needs if name in symbols and symbols[name].system),
                bool(linker.startup),
                f"{self.target.model.name} {self.target.char.scalar.signed}",
            ),
        )

    def _spoilt(self, linker: Linker) -> dict[int, tuple[Span, str]]:
        """By their offset, the functions that hold an error or a directive that is not modelled."""
        found: dict[int, tuple[Span, str]] = {}
        for item in self.claims.heeded(self._pragmas.unlisted):
            problem, (chunk, *_) = (
                (item.span, f"`{' '.join(item.text.split()[:4])[:60]}`"),
                self._at(item.offset),
            )
            if chunk.body is not None and item.offset > chunk.offset + chunk.body:
                found.setdefault(chunk.offset, problem)
            elif not item.system:
                linker.startup.append(problem)
        for offset, message in sorted(self.claims.errors.items()):
            span, chunks = self._span(offset), self._at(offset)
            if not (bodies := [chunk for chunk in chunks if chunk.body is not None]):
                raise InputError(f"{span}: {message}")
            for chunk in bodies:
                found.setdefault(chunk.offset, (span, f"code that does not compile ({message})"))
        return found

    def _at(self, offset: int) -> list[Chunk]:
        """The chunks that hold the rest of the line, or else the last."""
        chunks = self._chunks or [Chunk("", Span(self.path, 1), None, True, False)]
        end = offset + len(self.source.text[offset : offset + MAX_CHARACTERS].partition("\n")[0].rstrip())
        first, last = (bisect.bisect(chunks, at, key=lambda chunk: chunk.end) for at in (offset, end - 1))
        return chunks[first : max(first, last) + 1] or chunks[-1:]

    def _span(self, offset: int) -> Span:
        chunk = self._at(offset)[0]
        span = chunk.start
        for line in self.source.text[chunk.offset : offset].split("\n")[:-1]:
            found = source.marker(line.lstrip(), span.file)
            span = found[0] if found else Span(span.file, span.line + 1)
        return span

    def _parsed(self, chunk: Chunk, part: Chunk) -> list[Node]:
        try:
            return self._parser.read(part)
        except InputError as error:
            if chunk.system:
                return []
            if isinstance(error, syntax.Misplaced):
                self._refusals.append((error.span, error.what))
                return []
            if complaint := self._complaint(chunk):
                raise InputError(complaint) from None
            # It is valid C, so it spoils only the code that uses what it declares.
            where, _, cause = str(error).partition(": ")
            names = {
                *source.declared(part.text),
                *_WORD.findall(source.without_directives(part.text).split("=")[0]),
            }
            if "main" in names:
                raise
            problem = f"the declaration at line {where.rpartition(':')[2]} ({cause})"
            self._pragmas.problems.update(dict.fromkeys(names, problem))
            return []

    def _body(self, chunk: Chunk) -> tuple[Node, Span]:
        """A definition and its last line. Valid C that the parser cannot read spoils only this function."""
        if chunk.offset not in self._bodies:
            try:
                nodes = self._parser.read(chunk)
            except InputError as error:
                if not isinstance(error, syntax.Misplaced) and (complaint := self._complaint(chunk)):
                    raise InputError(complaint) from None
                where = str(error).partition(": ")[0].rpartition(":")[2]
                what = getattr(error, "what", "the syntax, size or depth of nesting")
                nodes = self._parser.read(_with_body(chunk, f'{UNSUPPORTED}("{what} at line {where}");'))
            self._bodies[chunk.offset] = nodes[-1], self._parser.end
        return self._bodies[chunk.offset]

    def _complaint(self, chunk: Chunk) -> str | None:
        """The compiler's first error in a chunk, which says more than the parser's."""
        for offset, message in sorted(self.claims.plain_errors.items()):
            if chunk in self._at(offset):
                return f"{self._span(offset)}: {message}"
        return None


def _is_open(symbol: Symbol) -> bool:
    """Another file may define it, as one should an `inline` function."""
    return not symbol.defined or (symbol.inline and not symbol.system)


def _basics(target: Target) -> list[str]:
    """What no macro tells."""
    sizes = [(name, target.basic(name.split())) for name in _KINDS]
    return [
        *(f"sizeof({name}) == {target.size_of(kind)}" for name, kind in sizes),
        f"((char)-1 < 0) == {target.char.scalar.signed:d}",
        "'A' == 65 && sizeof(\"\\u00e9\") == 3" if target.standard else "'A' == 65",
    ]


def _with_body(chunk: Chunk, statements: str) -> Chunk:
    return chunk._replace(text=f"{chunk.text[: chunk.body]}{{ {statements} }}")


def _define(
    reader: Functions,
    head: Node,
    chunk: Chunk,
    body: Callable[[], tuple[Node, Span]],
    spoilt: tuple[Span, str] | None,
) -> Symbol:
    kind = reader.object_type(head.decl)
    if not isinstance(kind, Signature):
        kind = Signature(types.Opaque(f"the type of `{head.decl.name}`"), None)
    symbol = reader.link(head.decl, kind)
    span, is_inline = syntax.span_of(head.decl) or symbol.span, "inline" in head.decl.funcspec
    words = hash(tuple(source.without_directives(chunk.text[chunk.body :]).split()))
    differs = symbol.defined and words != symbol.words and not symbol.system and not reader.system
    if differs or (is_inline and not symbol.static and reader.linker.is_ambiguous(symbol.name)):
        symbol.problem = f"`{symbol.name}`, of whose two definitions a call may run either,"  # C11 6.7.4p7
    if symbol.defined and (is_inline or symbol.weak):
        return symbol
    if symbol.defined and not symbol.inline:
        raise InputError(f"{span}: `{symbol.name}` is already defined at {symbol.span}")
    symbol.type, symbol.span, symbol.offset, symbol.spoilt = kind, span, reader.offset, spoilt
    symbol.defined, symbol.definition, symbol.scope = True, body, reader.scope
    symbol.system, symbol.inline, symbol.words = reader.system, is_inline, words
    symbol.reads_rest = kind.variadic and "va_start" in chunk.text
    return symbol
