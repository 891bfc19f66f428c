"""Runs the client on a file, once for all of the file's functions."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from invgen.c.frontend import Unit
from invgen.c.types import Record
from invgen.client import conventions
from invgen.client.caller import Library
from invgen.client.exploration import Exploration
from invgen.client.findings import Judgement, judge
from invgen.client.interface import Interface
from invgen.client.sequence import Calls
from invgen.client.users import Uses
from invgen.settings import Settings

SESSIONS = 60


class Study(NamedTuple):
    library: Library
    judgement: Judgement
    exercised: frozenset[str]
    """The functions that ran on structures which the library itself had built."""
    symptoms: frozenset[tuple[str, str]]
    """Each function whose call failed in some session, bug or not, with the kind of the failure."""
    sequences: tuple[Calls, ...]
    """Some that do not fail, and between them reach all the code that any has."""
    grown: tuple[Calls, ...]
    """A few that build large structures."""
    uses: Uses
    lapses: dict[str, conventions.Lapse]


def study(unit: Unit, settings: Settings, excluded: Container[str]) -> Study:
    """The functions in `excluded` are not called. The result depends on the seed, and never on time."""
    library = Library(Interface(unit, settings, excluded), settings)
    uses, exploration = Uses(unit, settings), Exploration(library)
    for op in library.interface.operations:
        omitted = (at for name, at in uses.nulls if name == op.function.name)
        library.protocol.omit(op, [at - isinstance(op.result, Record) for at in omitted])
    if library.interface.operations:
        exploration.run()
        conventions.omit_results(exploration)
    grown = tuple(exploration.grown())
    protocol, ran = library.protocol, library.interpreter.compiler.compiled
    exercised = {
        name
        for op, situations in protocol.passed.items()
        if any(situation.filled for situation in situations)
        if not any(p.record and protocol.starts_zeroed(p.record) for p in op.parameters)
        for name in op.reaches
        if name in ran
    }
    sequences = _longest((*exploration.complete[-SESSIONS:], *exploration.corpus))
    return Study(
        library,
        judge(exploration),
        frozenset(exercised),
        frozenset(exploration.symptoms),
        sequences,
        grown,
        uses,
        conventions.lapses(exploration),
    )


def _longest(sequences: tuple[Calls, ...]) -> tuple[Calls, ...]:
    """Without those that another goes on from."""
    passed = {call for calls in sequences for call in calls[:-1]}
    return tuple({calls[-1]: calls for calls in sequences if calls and calls[-1] not in passed}.values())
