"""Surveys the files of a project, and links each with those that it needs."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from invgen.c.linking import Exports, Member, Project
from invgen.c.read import flags
from invgen.errors import InputError
from invgen.project import configuration, sources
from invgen.project.analysis import Command, Job
from invgen.project.shelf import Shelf
from invgen.project.sources import Source
from invgen.settings import Build, Settings, User

if TYPE_CHECKING:
    from invgen.project.cache import Cache


class Surveyed(NamedTuple):
    defined: tuple[str, ...] = ()
    exports: Exports | None = None
    """None if the file cannot be read. Its analysis says why."""
    digest: str = ""
    """With a cache: of all that the file's verdicts depend on."""


class Plan(NamedTuple):
    jobs: list[Job]
    """One for each file that gets verdicts."""
    surveys: dict[Build, Surveyed]


def plan(
    command: Command, paths: Sequence[str], settings: Settings, shelf: Shelf, cache: Cache | None = None
) -> Plan:
    found = sources.find(paths, settings.cc is not None)
    if not found:
        raise InputError("no path is given")
    jobs = [Job(command, *_configured(source, settings)) for source in found]
    given = {os.path.realpath(source.path) for source in found}
    more = [
        s
        for s in sources.find(settings.units, settings.cc is not None)
        if os.path.realpath(s.path) not in given
    ]
    # A file that is given beside a compilation database is built like the first that the database lists.
    extras = [
        Job(command, *_configured(s if s.compiler else found[0]._replace(path=s.path), settings))
        for s in more
    ]
    for source in more:
        if source.refusal or not os.path.isfile(source.path):
            raise InputError(source.refusal or f"{source.path}: No such file or directory")
    surveys = {}
    for job, is_needed in (*((job, False) for job in jobs), *((job, job.source.named) for job in extras)):
        if not job.source.refusal:
            build = job.settings.build(job.source.path)
            surveys[build] = _surveyed(build, shelf, cache, is_needed)
    wanted = {os.path.realpath(path) for path in settings.units}
    members = {
        build: Member(build, item.exports, os.path.realpath(build.path) in wanted)
        for build, item in surveys.items()
        if item.exports
    }
    project = Project(list(members.values()))
    return Plan(
        [_linked(job, project, members.get(job.settings.build(job.source.path))) for job in jobs], surveys
    )


def _configured(source: Source, settings: Settings) -> tuple[Source, Settings]:
    try:
        given = flags.essential(settings.cpp_flags)
        settings = replace(
            settings,
            cpp_flags=(*source.flags, *(flags.absolute(given) if source.directory else given)),
            cc=source.compiler or shlex.join(flags.compiler_of(settings.cc)),
            directory=source.directory,
            units=(),
        )
        return source, configuration.configured(source.path, settings)
    except InputError as problem:
        return source._replace(refusal=source.refusal or str(problem)), settings


def _surveyed(build: Build, shelf: Shelf, cache: Cache | None, is_needed: bool) -> Surveyed:
    if cache and (known := cache.survey(build)):
        return known
    from invgen.c.frontend import deep_recursion

    try:
        with deep_recursion(build.path):
            found = Surveyed(*shelf.file(build).survey())
    except Exception as problem:  # The file's own analysis meets it again, and reports it.
        if is_needed and isinstance(problem, InputError):
            raise
        return Surveyed()
    return cache.keep_survey(build, found, shelf.file(build).source) if cache else found


def _linked(job: Job, project: Project, member: Member | None) -> Job:
    if member is None or len(project.members) == 1:
        return job
    offered = set(member.exports.functions) if not member.exports.is_program else set()
    users = tuple(
        User(other.build, project.linkage(other), other.exports.functions)
        for other in project.members
        if other.wanted and other is not member and not offered.isdisjoint(other.exports.needs)
    )
    linkage = project.linkage(member)._replace(users=users)
    units = tuple(link.build.path for link in linkage.links)
    return job._replace(settings=replace(job.settings, units=units, linkage=linkage))
