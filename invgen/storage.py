"""Reads the user's files, and writes ours so that an interruption leaves no half of one."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from invgen import interrupts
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
    """A stream whose text replaces that of `path` once it is complete. A device or a pipe is written directly."""
    special = os.path.exists(path) and not os.path.isfile(path)
    target = Path(os.path.realpath(path))
    partial = Path(path) if special else target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        check_writable(path)
        mode = 0o600 if target.exists() else 0o666
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT, mode)
        with open(descriptor, "w", encoding="utf-8", errors="backslashreplace") as stream:
            yield stream
        if not special:
            _replace(target, partial)
    except OSError as problem:
        raise InputError(f"{path}: cannot be written: {problem.strerror}") from None
    finally:
        if not special and partial.exists():
            partial.unlink()


def check_writable(path: StrPath) -> None:
    """Its folder would let a read-only file be replaced, and so would being root."""
    if os.path.isfile(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        raise InputError(f"{path}: cannot be written: it is read-only")


def _replace(target: Path, complete: Path) -> None:
    """The file keeps its permissions, its owner and its other names."""
    if target.exists():
        old, new = target.stat(), complete.stat()
        if old.st_nlink > 1 or (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            _overwrite(target, complete.read_bytes())
            return
        shutil.copystat(target, complete)
        os.utime(complete)
    os.replace(complete, target)


@interrupts.postponed()
def _overwrite(target: Path, data: bytes) -> None:
    """The file grows first, so that a full disk shows before any of the old text is lost."""
    size = target.stat().st_size
    try:
        with open(target, "ab") as stream:
            stream.write(data[size:])
    except OSError:
        os.truncate(target, size)
        raise
    with open(target, "r+b") as stream:
        stream.write(data)
        stream.truncate()
