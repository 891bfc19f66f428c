"""From C files to the IR of what an entry point reaches."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial

from invgen import ir
from invgen.c.assembly import Assembler
from invgen.c.linking import Member, Project
from invgen.c.reading import File
from invgen.c.symbols import Linker, Symbol
from invgen.c.types import Signature, Type
from invgen.errors import Deadline, InputError
from invgen.layout import Layout
from invgen.settings import Build, Settings

_PYTHON_FRAMES = 16_000
"""Enough for `tokens.MAX_NESTING` brackets, and for chains of a few thousand operators or `else if`s."""

Opener = Callable[[Build], File]


@contextmanager
def deep_recursion(path: str) -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _PYTHON_FRAMES))
    try:
        yield
    except RecursionError:
        raise InputError(f"{path}: a declaration nests too deeply") from None
    finally:
        sys.setrecursionlimit(limit)


def load(path: str, settings: Settings, opener: Opener | None = None) -> Unit:
    """Reads a file. The files that it is linked with are read when a name leads to them."""
    with deep_recursion(path):
        return Unit(path, settings, opener or cache(partial(File, timeout=settings.timeout)))


class Unit:
    """A parsed program. No code leaves it before the compiler has confirmed what its lowering worked out."""

    def __init__(self, path: str, settings: Settings, opener: Opener) -> None:
        self._path, self._settings, self._open = path, settings, opener
        self._root = opener(settings.build(path))
        self.target, self._linkage = self._root.target, settings.linkage
        if settings.units and not self._linkage.links:
            builds = map(settings.build, dict.fromkeys((path, *settings.units)))
            members = [Member(build, opener(build).survey().exports, True) for build in builds]
            self._linkage = Project(members).linkage(members[0])
        self._read()
        self._confirmed(self._likely())

    def _read(self) -> None:
        self._linker = Linker(self.target, self._settings.property == "all", dict(self._linkage.ambiguous))
        self._files: dict[Build, File] = {}
        for link in self._linkage.links:
            self._linker.providers.update(dict.fromkeys(link.provides, partial(self._link, link.build)))
        self.defined = self._root.read(self._linker)
        """The functions that the file itself defines, in order."""
        for link in self._linkage.links:
            if link.runs_uncalled:
                self._link(link.build)
        self._assembler = Assembler(self._linker, self._path, self._settings, self.defined)

    def _link(self, build: Build) -> None:
        if build not in self._files:
            self._files[build] = self._open(build)
            self._files[build].read(self._linker)

    def _likely(self) -> list[str]:
        """The entry points to expect, so that the compiler is asked only once."""
        asked = [name for name in self._settings.functions if self.has(name)]
        return ["main"] if "main" in self.defined and not asked else [*self.defined, *asked]

    def _confirmed(self, entries: list[str]) -> None:
        while True:
            self._assembler.prepare(entries)
            if all([file.claims.confirm() for file in (self._root, *self._files.values())]):  # noqa: C419
                return
            self._read()

    @property
    def symbols(self) -> Mapping[str, Symbol]:
        """The functions and globals, by key."""
        return self._linker.symbols

    def layout(self, kind: Type) -> Layout:
        return self._linker.flattener.layout(kind)

    def named_type(self, layout: str) -> Type | None:
        return self._linker.flattener.types.get(layout)

    def private_records(self) -> set[Type]:
        """The structs and unions that the file itself defines, so that no caller sees their members."""
        own = {self.symbols[name].span.file for name in self.defined}
        return {
            kind
            for node, kind in self._linker.tagged.items()
            if getattr(node, "decls", None) is not None and node.coord and node.coord.file in own
        }

    def has(self, name: str) -> bool:
        symbol = self._linker.symbols.get(name)
        return symbol is not None and symbol.defined and isinstance(symbol.type, Signature)

    def program(self, entry: str) -> ir.Program:
        if not self.has(entry):
            raise InputError(f"no function `{entry}` is defined")
        with deep_recursion(self._path):
            self._confirmed([entry])
            return self._assembler.program(entry)

    def deadline(self, entry: str) -> Deadline:
        """The time limit of an entry point, less what its lowering has taken so far."""
        return Deadline.after(self._settings.timeout - self._assembler.seconds(entry))
