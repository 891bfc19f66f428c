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
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from invgen.errors import InputError
from invgen.project.analysis import Job, analyse
from invgen.project.faults import PACKAGE
from invgen.results import Result
from invgen.storage import read_text, writing

VERSION = 1

_ENTERS_HEADER = re.compile(r'^# \d+ ".*" 1$', re.MULTILINE)
_hints = cache(typing.get_type_hints)


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "invgen")


def analyse_cached(job: Job, folder: Path) -> list[Result]:
    """Like `analyse`. A cache that is damaged or cannot be written only costs time."""
    started = time.time()
    hashed = None if job.source.refusal else _key(job)
    if hashed is None:
        return analyse(job)
    key, files = hashed
    path = folder / f"{key}.json"
    with suppress(InputError, ValueError, TypeError, KeyError, RecursionError):
        stored = json.loads(read_text(path))
        if stored["version"] == VERSION:
            results = _decode(tuple[Result, ...], stored["results"])
            return [dataclasses.replace(result, stats={**result.stats, "cached": 1}) for result in results]
    results = analyse(job)
    with suppress(InputError, OSError):
        # A file that was edited meanwhile must not lend its verdict to the text that was hashed.
        unchanged = all(os.stat(file).st_ctime < started for file in files)
        if unchanged and all(result.verdict != "error" for result in results):
            folder.mkdir(parents=True, exist_ok=True)
            with writing(path) as stream:
                json.dump({"version": VERSION, "results": [dataclasses.asdict(r) for r in results]}, stream)
    return results


def _key(job: Job) -> tuple[str, list[str]] | None:
    """The hash, and the files that went into it. None if one cannot be read: the analysis will say why."""
    from invgen.c.source import marker, preprocess

    paths = [job.source.path, *job.settings.units]
    try:
        texts = [preprocess(path, job.settings) for path in paths]
        # Preprocessing drops comments, so the annotations are hashed with the files that hold them.
        markers = (marker(line, "") for text in texts for line in _ENTERS_HEADER.findall(text))
        names = {*paths, job.settings.model or "", *(found[0].file for found in markers if found)}
        files = sorted(filter(os.path.isfile, names))
        parts = [_installation(), ascii(job).encode(), *(text.encode("latin-1") for text in texts)]
        return _hash(parts + [Path(file).read_bytes() for file in files]).hex(), files
    except (InputError, OSError):
        return None


def _hash(parts: list[bytes]) -> bytes:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).digest()


@cache
def _installation() -> bytes:
    """Stands for invgen's version and its shipped model, and changes with any edit to either."""
    files = sorted(path for path in PACKAGE.rglob("*.*") if path.suffix != ".pyc" and path.is_file())
    return _hash([path.read_bytes() for path in files])


def _decode(kind: Any, data: Any) -> Any:
    """The value of type `kind` that `dataclasses.asdict` and JSON turned into `data`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if data is None else _decode(arguments[0], data)
    if origin is tuple:
        kinds = arguments[:1] * len(data) if arguments[-1] is ... else arguments
        return tuple(_decode(*pair) for pair in zip(kinds, data, strict=True))
    if origin is typing.Literal and data not in arguments:
        raise ValueError(data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _decode(hint, data[name]) for name, hint in _hints(kind).items()})
    if hasattr(kind, "_fields"):
        return kind(*(_decode(*pair) for pair in zip(_hints(kind).values(), data, strict=True)))
    return data
