"""What a run of the preprocessor read, so that a later run can tell that it would print the same."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from invgen.c.read import flags
from invgen.settings import Build

_VARIABLES = re.compile(
    r".*PATH|GCC_.*|CCC_.*|CLANG_.*|NIX_.*|ZIG_.*|SDKROOT|DEVELOPER_DIR|.*_DEPLOYMENT_TARGET"
)
"""Those of the environment that compilers read."""
_UNFORESEEABLE = re.compile(
    rb"__(?:DATE|TIME|TIMESTAMP)__|#\s*embed|__has_embed|__has_include\w*\s*\(\s*[A-Z]"
)
_ASKED_FOR = re.compile(rb"__has_include(?:_next)?\s*\(\s*[<\"]([^>\"\n]*)")

Footprint = dict[str, str]
"""A digest by path: of a file's bytes, or of the names in a folder where a header could hide another."""


def identity(cc: str | None, directory: str) -> bytes:
    """Changes when the compiler is replaced."""
    found = (
        shutil.which(os.path.join(directory, word) if os.sep in word else word)
        for word in flags.compiler_of(cc)
    )
    return ascii([(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, filter(None, found))]).encode()


def surroundings(cc: str | None, directory: str) -> bytes:
    """What else decides the preprocessor's output."""
    variables = sorted(item for item in os.environ.items() if _VARIABLES.fullmatch(item[0]))
    return identity(cc, directory) + ascii((os.getcwd(), variables)).encode()


def named_by(build: Build) -> set[str]:
    """Any file that a flag may name, such as one of specs."""
    return {os.path.join(build.directory, flag.rpartition("=")[2]) for flag in build.flags}


def digest(path: str) -> str:
    """Empty for what is missing."""
    try:
        if os.path.isdir(path):
            return hashlib.sha256(ascii(sorted(os.listdir(path))).encode()).hexdigest()
        with open(path, "rb", buffering=0) as stream:
            return hashlib.sha256(stream.read()).hexdigest()
    except OSError:
        return ""


def take(
    files: Sequence[str], searched: Sequence[str], build: Build, digest: Callable[[str], str]
) -> Footprint | None:
    """None if the text may depend on more than the files that were read and the names in some folders."""
    texts = [
        *(Path(file).read_bytes() for file in files),
        *map(os.fsencode, build.flags),
    ]
    if any(_UNFORESEEABLE.search(text) for text in texts):
        return None
    asked = [os.fsdecode(name) for text in texts for name in _ASKED_FOR.findall(text)]
    roots = {os.path.dirname(file) or "." for file in files} | set(searched)
    if any(re.match("--?i(?:nclude|macros)", flag) for flag in build.flags):
        roots.add(build.directory or ".")
    return {path: digest(path) for path in (*files, *sorted(_folders(roots, [*files, *asked])))}


def _folders(roots: set[str], headers: Iterable[str]) -> set[str]:
    """Where `#include` looks, and the folders below that are named like those of the headers."""
    parents = {Path(file).parent.parts for file in headers}
    below = {
        os.path.join(*parts[start:stop])
        for parts in parents
        for stop in range(len(parts) + 1)
        for start in range(stop)
    }
    inner = (os.path.join(root, path) for root in roots for path in below if not os.path.isabs(path))
    return roots | set(filter(os.path.isdir, inner))
