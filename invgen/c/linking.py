"""Which files of a project make up one program, going by the names that each defines and needs."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from invgen.settings import Build, Link, Linkage


class Exports(NamedTuple):
    """The external names of a translation unit."""

    functions: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """With an initialiser."""
    tentative: tuple[str, ...] = ()
    """Variables with none, which several files may share."""
    needs: tuple[str, ...] = ()
    of_system: tuple[str, ...] = ()
    """Those of its needs that a system header declares."""
    runs_uncalled: bool = False
    """It has a constructor or the like."""
    abi: str = ""

    @property
    def is_program(self) -> bool:
        return "main" in self.functions


class Member(NamedTuple):
    build: Build
    exports: Exports
    wanted: bool = False
    """The user has said that it is part of every program."""


class Project:
    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self._definers: dict[str, list[Member]] = defaultdict(list)
        for member in members:
            for name in (*member.exports.functions, *member.exports.variables, *member.exports.tentative):
                self._definers[name].append(member)

    def linkage(self, root: Member) -> Linkage:
        """Like a linker with an archive, it takes a file for a name that is needed."""
        linked = {root.build: root}
        linked.update((m.build, m) for m in self.members if self._always_joins(m, root))
        provides: dict[Build, list[str]] = defaultdict(list)
        ambiguous: dict[str, tuple[str, ...]] = {}
        work, seen = list(linked.values()), set()
        for member in work:
            for name in (name for name in member.exports.needs if name not in seen):
                seen.add(name)
                found = self._candidates(name, member, root)
                if len(found) > 1:
                    ambiguous[name] = tuple(other.build.path for other in found)
                for other in found if len(found) == 1 else ():
                    provides[other.build].append(name)
                    work += [other] * (other.build not in linked)
                    linked[other.build] = other
        for member in work:
            for name in (*member.exports.functions, *member.exports.variables):
                rivals = [
                    m for m in self._definers[name] if m.build in linked and name not in m.exports.tentative
                ]
                if len(rivals) > 1:
                    ambiguous.setdefault(name, tuple(other.build.path for other in rivals))
                elif name not in seen:  # A tentative definition elsewhere may be of the same variable.
                    provides[member.build] += [name] * (name in member.exports.variables)
        links = (Link(m.build, tuple(provides[m.build]), m.exports.runs_uncalled) for m in work[1:])
        return Linkage(tuple(links), tuple(sorted(ambiguous.items())))

    def _always_joins(self, member: Member, root: Member) -> bool:
        is_part = member.wanted or (member.exports.runs_uncalled and root.exports.is_program)
        return is_part and not member.exports.is_program and _may_join(member, root)

    def _candidates(self, name: str, user: Member, root: Member) -> list[Member]:
        """Another program's `main` cannot be linked, and its `strdup` is not the one that a library means."""
        apart = root.exports.is_program or name in user.exports.of_system
        found = [
            member
            for member in self._definers.get(name, ())
            if member is root or (_may_join(member, root) and not (apart and member.exports.is_program))
        ]
        found = [member for member in found if name not in member.exports.tentative] or found[:1]
        alike = [member for member in found if member.build[1:] == user.build[1:]]
        return alike if len(alike) == 1 == len({member.build.path for member in found}) else found


def _may_join(member: Member, root: Member) -> bool:
    return member.exports.abi == root.exports.abi and os.path.normpath(member.build.path) != os.path.normpath(
        root.build.path
    )
