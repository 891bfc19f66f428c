"""The C files that a path stands for, each with its preprocessor flags."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from invgen.c.read import flags
from invgen.errors import InputError
from invgen.storage import read_text


class Source(NamedTuple):
    path: str
    flags: tuple[str, ...] = ()
    named: bool = True
    """The user named this very file, so it is an error if it holds no function."""
    refusal: str | None = None
    """Why it cannot be analysed."""
    compiler: str | None = None
    """The build's own, and next the folder in which it runs."""
    directory: str = ""
    label: str = ""
    """What tells it from the other builds of the same file."""


def is_collection(path: str) -> bool:
    return os.path.isdir(path) or path.endswith(".json")


def find(paths: Sequence[str], has_compiler: bool = False) -> list[Source]:
    """Each build of a file once, in the order of `paths`. With `has_compiler`, the user has named one."""
    sources: list[Source] = []
    for path in paths:
        if not is_collection(path):
            sources.append(Source(path))
            continue
        try:
            found = list(_folder(path) if os.path.isdir(path) else _database(path, has_compiler))
            sources += found or [Source(path, refusal=f"{path}: holds no C file")]
        except InputError as problem:
            sources.append(Source(path, refusal=str(problem)))
    unique: dict[object, Source] = {}
    for source in sources:
        unique.setdefault((os.path.realpath(source.path), source.flags, source.compiler), source)
    builds = defaultdict(list)
    for source in unique.values():
        builds[source.path].append(source)
    return [_labelled(source, builds[source.path]) for source in unique.values()]


def _labelled(source: Source, builds: list[Source]) -> Source:
    if len(builds) == 1:
        return source
    words = [[build.compiler or "", *_paired(build.flags)] for build in (source, *builds)]
    own = [word for word in words[0] if not all(word in others for others in words)]
    return source._replace(label=" ".join(filter(None, own)) or f"build {builds.index(source) + 1}")


def _paired(words: Sequence[str]) -> list[str]:
    """Each flag with its value."""
    return [flag.replace("\0", " ") for flag in re.split(r"\0(?=-)", "\0".join(words))]


def _folder(path: str) -> Iterator[Source]:
    problems: list[OSError] = []
    seen = set()
    for folder, subfolders, files in os.walk(path, onerror=problems.append, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # Links may lead in a circle.
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(files):
            if name.endswith(".c") and not name.startswith("."):
                yield Source(str(Path(folder, name)), named=False)
    for problem in problems:
        yield Source(problem.filename, refusal=f"{problem.filename}: cannot be read: {problem.strerror}")


def _database(path: str, has_compiler: bool) -> Iterator[Source]:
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
        directory = str(Path(os.path.dirname(path), directory))
        file = str(Path(directory, file))
        if file.endswith(".c"):
            yield _built(file, arguments, "" if directory == "." else directory, has_compiler)


def _built(file: str, command: list[str], directory: str, has_compiler: bool) -> Source:
    try:
        compiler, arguments = ([], command[1:]) if has_compiler else flags.split_command(command)
        kept = tuple(flags.essential(arguments, directory))
    except InputError as problem:
        return Source(file, named=False, refusal=f"{file}: {problem}")
    return Source(file, kept, False, None, shlex.join(compiler) or None, directory)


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
