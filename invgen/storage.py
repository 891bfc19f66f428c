"""Reads the user's files, and writes ours so that an interruption leaves no half of one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from invgen.errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def reading(path: StrPath) -> Iterator[TextIO]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as stream:
            yield stream
    except OSError as problem:
        raise InputError(f"{path}: cannot be read: {problem.strerror}") from None


def read_text(path: StrPath) -> str:
    with reading(path) as stream:
        return stream.read()


@contextmanager
def writing(path: StrPath) -> Iterator[TextIO]:
    """A stream whose text replaces `path` once it is complete. A device or a pipe is written directly."""
    special = os.path.exists(path) and not os.path.isfile(path)
    target = Path(os.path.realpath(path))
    partial = Path(path) if special else target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(partial, "w", encoding="utf-8", errors="backslashreplace") as stream:
            yield stream
        if not special:
            partial.replace(target)
    except OSError as problem:
        raise InputError(f"{path}: cannot be written: {problem.strerror}") from None
    finally:
        if not special and partial.exists():
            partial.unlink()
