"""Declares all that a translation unit holds."""

from __future__ import annotations

import bisect

from pycparser import c_ast

from invgen.c import types
from invgen.c.lower import functions
from invgen.c.lower.functions import Functions
from invgen.c.read import source, syntax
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
from invgen.settings import Settings

_KINDS = ("short", "long long", "long double", "double")


class File:
    """It is preprocessed once, and read again whenever the compiler has refused a claim."""

    def __init__(self, path: str, settings: Settings) -> None:
        compiler = Compiler(path, settings)
        self.path, self.source = path, compiler.preprocess()
        self.target, self.claims = self.source.target, Claims(compiler, self.source)
        self._chunks, directives = source.split(self.source.text, path)
        self._needed = source.needed(self._chunks)
        self._pragmas = Pragmas(directives, self.target.wraps or not self.target.strict_aliasing)

    def read(self, linker: Linker) -> tuple[str, ...]:
        """Gives the functions that the file itself defines."""
        dialect = Dialect(self.target.is_gnu, self.target.standard > 199900, self.target.is_c23)
        parser = syntax.Parser(dialect, self.target.builtin_types)
        scope = Scope(Origin(self.target, parser, self._pragmas, self.claims))
        scope.names.update((name, Alias(kind)) for name, kind in self.target.builtin_types.items())
        reader = functions.reader(linker, scope, Span(self.path, 1))
        reader.after = 0
        if not reader.agrees(*_basics(self.target)):
            raise InputError(f"{self.path}: the target's basic types, or its character set, are not modelled")
        spoilt, defined = self._spoilt(linker), []
        for chunk in self._needed:
            reader.after, reader.offset, reader.system = chunk.end, chunk.end, chunk.system
            for node in self._parsed(parser, chunk, linker):
                if isinstance(node, c_ast.Typedef):
                    reader.typedef(node)
                elif isinstance(node, c_ast.FuncDef):
                    symbol = _define(reader, node, parser.end)
                    symbol.spoilt = spoilt.get(chunk.offset)
                    defined += [symbol.key] * chunk.own
                elif isinstance(node, c_ast.Decl):
                    kind = reader.object_type(node)
                    if node.name and not reader.name_constant(node, kind):
                        reader.link(node, kind)
        return tuple(dict.fromkeys(defined))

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

    def _parsed(self, parser: syntax.Parser, chunk: Chunk, linker: Linker) -> list[Node]:
        """Valid C that the parser cannot read spoils only the function that holds it."""
        try:
            return parser.read(chunk)
        except InputError as error:
            if chunk.system and chunk.body is None:
                return []
            if chunk.body is None and isinstance(error, syntax.Misplaced):
                linker.startup.append((parser.end, error.what))
                return []
            if not isinstance(error, syntax.Misplaced) and (complaint := self._complaint(chunk)):
                raise InputError(complaint) from None
            if chunk.body is None:
                raise
            where = str(error).partition(": ")[0].rpartition(":")[2]
            what = getattr(error, "what", "the syntax, size or depth of nesting")
            try:
                return parser.read(
                    chunk._replace(
                        text=f'{chunk.text[: chunk.body]}{{ {UNSUPPORTED}("{what} at line {where}"); }}'
                    )
                )
            except InputError:
                if chunk.system:
                    return []
                raise

    def _complaint(self, chunk: Chunk) -> str | None:
        """The compiler's first error in a chunk, which says more than the parser's."""
        for offset, message in sorted(self.claims.plain_errors.items()):
            if chunk in self._at(offset):
                return f"{self._span(offset)}: {message}"
        return None


def _basics(target: Target) -> list[str]:
    """What no macro tells."""
    sizes = [(name, target.basic(name.split())) for name in _KINDS]
    return [
        *(f"sizeof({name}) == {target.size_of(kind)}" for name, kind in sizes),
        f"((char)-1 < 0) == {target.char.scalar.signed:d}",
        "'A' == 65 && sizeof(\"\\u00e9\") == 3" if target.standard else "'A' == 65",
    ]


def _define(reader: Functions, node: Node, end: Span) -> Symbol:
    kind = reader.object_type(node.decl)
    if not isinstance(kind, Signature):
        kind = Signature(types.Opaque(f"the type of `{node.decl.name}`"), None)
    symbol = reader.link(node.decl, kind)
    span = syntax.span_of(node.decl) or end
    is_inline = "inline" in node.decl.funcspec
    if symbol.defined and not is_inline and not symbol.inline:
        raise InputError(f"{span}: `{symbol.name}` is already defined at {symbol.span}")
    if symbol.defined and is_inline and not symbol.inline:
        return symbol
    symbol.type, symbol.span, symbol.end, symbol.offset = kind, span, end, reader.offset
    symbol.defined, symbol.definition, symbol.scope = True, node, reader.scope
    symbol.system, symbol.inline = reader.system, is_inline
    return symbol
