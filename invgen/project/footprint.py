"""What a run of the preprocessor read, so that a later run can tell that it would print the same."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

_SEARCH_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH")
_UNFORESEEABLE = (b"__DATE__", b"__TIME", b"__has_include")
_SYSTEM = "/usr/"

Footprint = dict[str, str]
"""A digest by path: of a file's bytes, or of the names in a folder where a header could hide another."""


def surroundings() -> bytes:
    """What else decides the preprocessor's output."""
    compiler = os.stat(shutil.which("cc") or os.devnull)
    variables = [os.environ.get(name) for name in _SEARCH_VARIABLES]
    return ascii((os.getcwd(), compiler.st_size, compiler.st_mtime_ns, variables)).encode()


def digest(path: str) -> str:
    """Empty for what is missing."""
    try:
        if os.path.isdir(path):
            return hashlib.sha256(ascii(sorted(os.listdir(path))).encode()).hexdigest()
        with open(path, "rb", buffering=0) as stream:
            return hashlib.sha256(stream.read()).hexdigest()
    except OSError:
        return ""


def take(files: Sequence[str], flags: Sequence[str]) -> Footprint | None:
    """None if the user's files ask the preprocessor about more than the files that it read."""
    own = [Path(file).read_bytes() for file in files if not file.startswith(_SYSTEM)]
    if any(word in text for text in (*own, *map(os.fsencode, flags)) for word in _UNFORESEEABLE):
        return None
    return {path: digest(path) for path in (*files, *sorted(_folders(files, flags)))}


def _folders(files: Sequence[str], flags: Sequence[str]) -> Iterable[str]:
    """Where `#include` looks, and the folders below that are named like those of the headers."""
    roots = {os.path.dirname(file) or "." for file in files} | {"/usr/local/include"}
    for flag, following in pairwise((*flags, "")):
        roots.update(flag.removeprefix(name) or following for name in _SEARCH_FLAGS if flag.startswith(name))
        roots.update(["."] if flag.startswith(("-include", "-imacros")) else [])
    roots.update(
        part or "."
        for name in _SEARCH_VARIABLES
        if name in os.environ
        for part in os.environ[name].split(":")
    )
    parents = {Path(file).parent.parts for file in files}
    below = {os.path.join(*parts[start:]) for parts in parents for start in range(len(parts))}
    inner = (os.path.join(root, path) for root in roots for path in below)
    return roots | set(filter(os.path.isdir, inner))
