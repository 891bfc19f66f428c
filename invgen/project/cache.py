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
from invgen.settings import Build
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


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder, self._started = folder, time.time()
        self._digest, self._surroundings = cache(footprint.digest), cache(footprint.surroundings)
        self._files: dict[Build, list[str]] = {}

    def survey(self, build: Build) -> Surveyed | None:
        """The last one, if the file need not even be preprocessed again."""
        known = self._read(self._survey_key(build), _Known)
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
                self._write(self._survey_key(build), _Known(survey, read))
        return survey

    def results(self, job: Job, surveys: Mapping[Build, Surveyed]) -> list[Result] | None:
        key = self._results_key(job, surveys)
        stored = key and self._read(key, list[Result])
        return (
            [replace(r, stats={**r.stats, "cached": 1}) for r in stored] if isinstance(stored, list) else None
        )

    def keep_results(self, job: Job, surveys: Mapping[Build, Surveyed], results: list[Result]) -> None:
        key = self._results_key(job, surveys)
        with suppress(OSError):
            if (
                key
                and all(result.verdict != "error" for result in results)
                and self._is_settled(_builds(job))
            ):
                self._write(key, results)

    def _is_settled(self, builds: Iterable[Build]) -> bool:
        """A file that was edited meanwhile must not lend its verdict to the text that was hashed."""
        return all(os.stat(file).st_ctime < self._started for build in builds for file in self._files[build])

    def _survey_key(self, build: Build) -> str:
        return _hash([_installation(), build, self._surroundings(build.cc, build.directory)])

    def _results_key(self, job: Job, surveys: Mapping[Build, Surveyed]) -> str | None:
        digests = [surveys.get(build, Surveyed()).digest for build in _builds(job)]
        model = job.settings.model and self._digest(job.settings.model)
        return _hash([_installation(), job, model, *digests]) if all(digests) else None

    def _read(self, key: str, kind: type[T]) -> T | None:
        try:
            return msgspec.convert(json.loads((self._folder / f"{key}.json").read_bytes()), kind)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError):
            return None

    def _write(self, key: str, content: object) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with suppress(InputError), writing(self._folder / f"{key}.json") as stream:
            json.dump(msgspec.to_builtins(content), stream)


def _builds(job: Job) -> list[Build]:
    return [job.settings.build(job.source.path), *(link.build for link in job.settings.linkage.links)]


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
