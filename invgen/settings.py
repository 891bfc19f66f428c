"""The options of one analysis."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

SHORT_TIMEOUT = 20
NO_MODEL = "none"


class Build(NamedTuple):
    """A file, and how it is compiled."""

    path: str
    flags: tuple[str, ...] = ()
    cc: str | None = None
    directory: str = ""


class Link(NamedTuple):
    """A file that a program takes some of its names from."""

    build: Build
    provides: tuple[str, ...]
    runs_uncalled: bool = False


class Linkage(NamedTuple):
    links: tuple[Link, ...] = ()
    ambiguous: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The names with several definitions, each with their files."""
    users: tuple["User", ...] = ()
    """The files of `--with` that call into this one."""


class User(NamedTuple):
    """A file that is run for evidence, as a program of its own."""

    build: Build
    linkage: Linkage
    functions: tuple[str, ...]
    """Those that it exports."""


@dataclass(frozen=True)
class Settings:
    """Everything but the source that a verdict depends on."""

    cpp_flags: tuple[str, ...] = ()
    """The compiler's flags, in the order given."""
    units: tuple[str, ...] = ()
    """Other translation units of the same program."""
    functions: tuple[str, ...] = ()
    requires: str | None = None
    malloc_never_fails: bool = False
    property: Literal["memory", "all"] = "all"
    leaks: Literal["lost", "unfreed", "ignore"] = "lost"
    """What counts as one: a block that becomes unreachable, also one that outlasts `main`, or nothing."""
    timeout: float = 60.0
    seed: int = 0
    model: str | None = None
    """A file, or `NO_MODEL` for no network. By default the shipped model."""
    allocators: tuple[str, ...] = ()
    """Functions and function pointers that are trusted to act like `malloc`; the next two likewise."""
    zeroing_allocators: tuple[str, ...] = ()
    deallocators: tuple[str, ...] = ()
    never_fail: tuple[str, ...] = ()
    """The allocator functions that end the program where they would return NULL."""
    fixed_allocators: tuple[tuple[str, int], ...] = ()
    """The allocator functions that take no size, each with the bytes of its blocks."""
    never_return: tuple[str, ...] = ()
    only_read: tuple[str, ...] = ()
    """The functions that are trusted to change nothing."""
    reallocators: tuple[str, ...] = ()
    """Functions and function pointers that are trusted to act like `realloc`."""
    cc: str | None = None
    """The compiler, as a shell would spell the command. By default `$CC`, or else `cc`."""
    directory: str = ""
    """Where the compiler runs, if not in the working directory."""
    linkage: Linkage = Linkage()
    """How `units` are linked, once a project's files have been surveyed."""

    def build(self, path: str) -> Build:
        return Build(path, self.cpp_flags, self.cc, self.directory)

    def patience(self) -> float:
        """The factor on the search's allowances of work: a longer time limit buys more, in proportion."""
        return max(1.0, self.timeout / SHORT_TIMEOUT)
