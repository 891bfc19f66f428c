"""Surveys and results on disk, under a hash of everything that they depend on.

A cache that is damaged or cannot be written only costs time.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec

from invgen.errors import InputError
from invgen.project import footprint
from invgen.project.analysis import Job
from invgen.project.faults import PACKAGE
from invgen.project.planning import Surveyed
from invgen.results import Result
from invgen.settings import NO_MODEL, Build
from invgen.storage import writing

if TYPE_CHECKING:
    from invgen.c.read.compiler import Preprocessed

_ENTERS_HEADER = re.compile(r'^# \d+ ".*" 1\b.*$', re.MULTILINE)
T = TypeVar("T")


class _Known(NamedTuple):
    survey: Surveyed
    footprint: footprint.Footprint


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "invgen")


class Entries(NamedTuple):
    """Values in a folder, each under the hash of a key, of `context` and of invgen itself."""

    folder: Path
    context: str = ""
    is_doubted: bool = False

    def read(self, key: list[object], kind: type[T]) -> T | None:
        try:
            return msgspec.convert(json.loads(self._path(key).read_bytes()), kind)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError):
            return None

    def write(self, key: list[object], content: object) -> None:
        with suppress(OSError, InputError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with writing(self._path(key)) as stream:
                stream.write(json.dumps(msgspec.to_builtins(content), separators=(",", ":")))

    def _path(self, key: list[object]) -> Path:
        return self.folder / f"{_hash([_installation(), self.context, *key])}.json"


class Cache:
    def __init__(self, folder: Path, model: str | None, recheck: bool = False) -> None:
        self._surveys, self._started = Entries(folder), time.time()
        self.entries = Entries(
            folder, footprint.digest(model) if model and model != NO_MODEL else model or "", recheck
        )
        """For results, of files and of single entry points."""
        self._digest, self._surroundings = cache(footprint.digest), cache(footprint.surroundings)
        self._files: dict[Build, list[str]] = {}

    def survey(self, build: Build) -> Surveyed | None:
        """The last one, if the file need not even be preprocessed again."""
        known = self._surveys.read(self._survey_key(build), _Known)
        if known is None or any(self._digest(path) != value for path, value in known.footprint.items()):
            return None
        self._files[build] = list(filter(os.path.isfile, known.footprint))
        return known.survey

    def keep_survey(self, build: Build, survey: Surveyed, source: Preprocessed) -> Surveyed:
        """Gives it with its digest. Preprocessing drops annotations, so the files that hold them count too."""
        from invgen.c.read.source import marker

        markers = (marker(line, "") for line in _ENTERS_HEADER.findall(source.text))
        names = {build.path, *(found[0].file for found in markers if found), *footprint.named_by(build)}
        files = self._files[build] = sorted(filter(os.path.isfile, names))
        compiler = footprint.identity(build.cc, build.directory)
        survey = survey._replace(
            digest=_hash([build, compiler, source.text, source.target.macros, *map(self._digest, files)])
        )
        with suppress(OSError):
            if (read := footprint.take(files, source.searched, build, self._digest)) and self._is_settled(
                [build]
            ):
                self._surveys.write(self._survey_key(build), _Known(survey, read))
        return survey

    def results(self, job: Job, surveys: Mapping[Build, Surveyed]) -> list[Result] | None:
        key = _results_key(job, surveys)
        stored = self.entries.read(key, list[Result]) if key else None
        if stored is None or (self.entries.is_doubted and any(r.verdict == "safe" for r in stored)):
            return None
        return [replace(r, stats={**r.stats, "cached": 1}) for r in stored]

    def keep_results(self, job: Job, surveys: Mapping[Build, Surveyed], results: list[Result]) -> None:
        key = _results_key(job, surveys)
        with suppress(OSError):
            if (
                key
                and all(result.verdict != "error" for result in results)
                and self._is_settled(_builds(job))
            ):
                self.entries.write(key, [replace(r, stats={"seconds": r.stats["seconds"]}) for r in results])

    def _is_settled(self, builds: Iterable[Build]) -> bool:
        """A file that was edited meanwhile must not lend its verdict to the text that was hashed."""
        return all(os.stat(file).st_ctime < self._started for build in builds for file in self._files[build])

    def _survey_key(self, build: Build) -> list[object]:
        return [build, self._surroundings(build.cc, build.directory)]


def _results_key(job: Job, surveys: Mapping[Build, Surveyed]) -> list[object] | None:
    digests = [surveys.get(build, Surveyed()).digest for build in _builds(job)]
    return [job, *digests] if all(digests) else None


def _builds(job: Job) -> list[Build]:
    linkage = job.settings.linkage
    links = (link for other in (linkage, *(user.linkage for user in linkage.users)) for link in other.links)
    return [
        job.settings.build(job.source.path),
        *(link.build for link in links),
        *(u.build for u in linkage.users),
    ]


def _hash(parts: list[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@cache
def _installation() -> str:
    """Stands for invgen's version and its shipped model, and changes with any edit to either."""
    parts: list[object] = []
    for folder, subfolders, files in os.walk(PACKAGE):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        parts += [footprint.digest(os.path.join(folder, name)) for name in sorted(files)]
    return _hash(parts)
