"""The C files that a path stands for, each with its preprocessor flags."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from invgen.errors import InputError
from invgen.storage import read_text

_FLAG = re.compile(r"(-[IDU]|-include|-imacros|-isystem|-iquote|-idirafter)(.*)", re.DOTALL)
_CHANGES_TYPES = re.compile(r"-m(?:16|32|x32)|-funsigned-char|-fshort-(?:enums|wchar)|-fpack-struct.*")


class Source(NamedTuple):
    path: str
    flags: tuple[str, ...] = ()
    named: bool = True
    """The user named this very file, so it is an error if it holds no function."""
    refusal: str | None = None
    """Why it cannot be analysed."""


def is_collection(path: str) -> bool:
    return os.path.isdir(path) or path.endswith(".json")


def find(paths: list[str]) -> list[Source]:
    """Each file once, in the order of `paths`."""
    sources: list[Source] = []
    for path in paths:
        if not is_collection(path):
            sources.append(Source(path))
            continue
        try:
            found = list(_folder(path) if os.path.isdir(path) else _database(path))
            sources += found or [Source(path, refusal=f"{path}: holds no C file")]
        except InputError as problem:
            sources.append(Source(path, refusal=str(problem)))
    unique: dict[tuple[str, tuple[str, ...]], Source] = {}
    for source in sources:
        unique.setdefault((os.path.abspath(source.path), source.flags), source)
    return list(unique.values())


def _folder(path: str) -> Iterator[Source]:
    problems: list[OSError] = []
    for folder, subfolders, files in os.walk(path, onerror=problems.append):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(files):
            if name.endswith(".c") and not name.startswith("."):
                yield Source(str(Path(folder, name)), named=False)
    for problem in problems:
        yield Source(problem.filename, refusal=f"{problem.filename}: cannot be read: {problem.strerror}")


def _database(path: str) -> Iterator[Source]:
    """The C files of a `compile_commands.json`."""
    try:
        entries = json.loads(read_text(path))
    except json.JSONDecodeError as problem:
        raise InputError(f"{path}:{problem.lineno}: not JSON: {problem.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: nests too deeply or holds too long a number") from None
    if not isinstance(entries, list):
        raise InputError(f"{path}: a compilation database must be a list of commands")
    for number, entry in enumerate(entries, 1):
        try:
            directory, file, arguments = _entry(entry)
        except ValueError as problem:
            raise InputError(f"{path}: entry {number}: {problem}") from None
        directory = os.path.join(os.path.dirname(path), directory)
        file = str(Path(directory, file))
        if file.endswith(".c"):
            odd = next(filter(_CHANGES_TYPES.fullmatch, arguments), None)
            refusal = odd and f"{file}: is compiled with {odd}, and invgen models only the usual LP64 types"
            yield Source(file, tuple(_flags(arguments, directory)), False, refusal)


def _entry(entry: object) -> tuple[str, str, list[str]]:
    match entry:
        case {"directory": str(directory), "file": str(file), "arguments": list(arguments)}:
            words = [str(argument) for argument in arguments]
        case {"directory": str(directory), "file": str(file), "command": str(command)}:
            words = shlex.split(command)
        case _:
            raise ValueError("needs `directory`, `file`, and `arguments` or `command`")
    if "\0" in "".join([directory, file, *words]):
        raise ValueError("holds a NUL character")
    return directory, file, words


def _flags(arguments: list[str], directory: str) -> Iterator[str]:
    """Only the flags that bear on preprocessing. No other part of the command is ever run."""
    rest = iter(arguments)
    for argument in rest:
        if argument.startswith("-std="):
            yield argument
        elif flag := _FLAG.fullmatch(argument):
            name, value = flag[1], flag[2] or next(rest, "")
            beside = os.path.join(directory, value)
            on_search_path = name in ("-include", "-imacros") and not os.path.exists(beside)
            yield from (name, value if name in ("-D", "-U") or on_search_path else beside)
