"""Results on disk, under a hash of everything that they depend on."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import re
import time
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from invgen.errors import InputError
from invgen.project import footprint
from invgen.project.analysis import Job, analyse
from invgen.project.faults import PACKAGE
from invgen.results import Result
from invgen.storage import read_text, writing

VERSION = 1

_ENTERS_HEADER = re.compile(r'^# \d+ ".*" 1\b.*$', re.MULTILINE)
_DAMAGE = (InputError, ValueError, TypeError, KeyError, AttributeError, RecursionError)


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "invgen")


def unchanged(jobs: Sequence[Job], folder: Path) -> dict[int, list[Result]]:
    """By number, the stored results of the jobs that need not even be preprocessed."""
    found, digest, surroundings = {}, cache(footprint.digest), cache(footprint.surroundings)
    for number, job in enumerate(jobs):
        with suppress(*_DAMAGE):
            known = json.loads(
                read_text(_footprint_path(job, folder, surroundings(job.settings.cc, job.settings.directory)))
            )
            if all(digest(path) == value for path, value in known["paths"].items()):
                found[number] = _stored(folder / f"{known['key']}.json")
    return found


def analyse_cached(job: Job, folder: Path) -> list[Result]:
    """Like `analyse`. A cache that is damaged or cannot be written only costs time."""
    started = time.time()
    hashed = None if job.source.refusal else _key(job)
    if hashed is None:
        return analyse(job)
    key, files, searched = hashed
    path, results, read = folder / f"{key}.json", None, None
    with suppress(OSError):
        read = footprint.take(files, searched, job.settings)
    with suppress(*_DAMAGE):
        results = _stored(path)
    is_new = results is None
    results = analyse(job) if results is None else results
    with suppress(InputError, OSError):
        # A file that was edited meanwhile must not lend its verdict to the text that was hashed.
        if all(os.stat(file).st_ctime < started for file in files) and all(
            r.verdict != "error" for r in results
        ):
            if is_new:
                _store(path, {"version": VERSION, "results": [dataclasses.asdict(r) for r in results]})
            if read is not None:
                around = footprint.surroundings(job.settings.cc, job.settings.directory)
                _store(_footprint_path(job, folder, around), {"key": key, "paths": read})
    return results


def _footprint_path(job: Job, folder: Path, surroundings: bytes) -> Path:
    return folder / f"{_hash([_installation(), ascii(job).encode(), surroundings]).hex()}.read.json"


def _stored(path: Path) -> list[Result]:
    stored = json.loads(read_text(path))
    if stored["version"] != VERSION:
        raise ValueError(stored["version"])
    results = map(_decoder(Result), stored["results"])
    return [dataclasses.replace(result, stats={**result.stats, "cached": 1}) for result in results]


def _store(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as stream:
        stream.write(json.dumps(content))


def _key(job: Job) -> tuple[str, list[str], list[str]] | None:
    """The hash, the files that went into it and the folders of headers. None if the analysis will give an error."""
    from invgen.c.read.compiler import Compiler
    from invgen.c.read.source import marker

    paths, settings = [job.source.path, *job.settings.units], job.settings
    try:
        sources = [Compiler(path, settings).preprocess() for path in paths]
        # Preprocessing drops comments, so the annotations are hashed with the files that hold them.
        markers = (marker(line, "") for source in sources for line in _ENTERS_HEADER.findall(source.text))
        names = {*paths, settings.model or "", *(found[0].file for found in markers if found)}
        files = sorted(filter(os.path.isfile, names | footprint.named_by(settings)))
        parts = [_installation(), ascii(job).encode(), footprint.identity(settings.cc, settings.directory)]
        parts += [(source.text + ascii(source.target.macros)).encode("latin-1") for source in sources]
        return (
            _hash(parts + [Path(file).read_bytes() for file in files]).hex(),
            files,
            list(sources[0].searched),
        )
    except (InputError, OSError):
        return None


def _hash(parts: list[bytes]) -> bytes:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).digest()


@cache
def _installation() -> bytes:
    """Stands for invgen's version and its shipped model, and changes with any edit to either."""
    parts = []
    for folder, subfolders, files in os.walk(PACKAGE):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        parts += [footprint.digest(os.path.join(folder, name)).encode() for name in sorted(files)]
    return _hash([b"".join(parts)])


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    """Gives the value of type `kind` that `dataclasses.asdict` and JSON turned into some data."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return lambda data: None if data is None else _decoder(arguments[0])(data)
    if origin is typing.Literal:
        return {value: value for value in arguments}.__getitem__
    if origin is tuple and arguments[-1] is ...:
        return lambda data: tuple(map(_decoder(arguments[0]), data))
    if origin is tuple:
        return partial(_items, tuple(map(_decoder, arguments)))
    if not dataclasses.is_dataclass(kind) and not hasattr(kind, "_fields"):
        return lambda data: data
    parts = {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()}
    if hasattr(kind, "_fields"):
        return lambda data: kind(*_items(parts.values(), data))
    return lambda data: kind(**{name: decode(data[name]) for name, decode in parts.items()})


def _items(decoders: Iterable[Callable[[Any], Any]], data: Any) -> tuple[Any, ...]:
    return tuple([decode(item) for decode, item in zip(decoders, data, strict=True)])
