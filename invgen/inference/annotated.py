"""`invgen check` for one entry point: the user's annotations go to the checker as they are."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from invgen.c.frontend import Unit
from invgen.causes import Cause
from invgen.errors import Deadline, OutOfTime, Span
from invgen.inference import obligation, outcome, sites
from invgen.inference.concretise import Concretiser, returned
from invgen.inference.outcome import Analysis
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.ir.points import EXIT, Point
from invgen.kernel.execution.naming import Naming
from invgen.logic.formula import EMP, Contract, Formula
from invgen.prove.checker import Checker, Failed, Found
from invgen.results import Result, undecided
from invgen.settings import Settings

MAX_ENDINGS = 200
"""How many different states a function with no `ensures` may end in."""
LAST_LOOK = 0.2
"""Seconds for the search for a failing run, if the proof has used up the time limit."""


class _Missing(Exception):
    def __init__(self, cause: Cause, what: str, span: Span) -> None:
        self.cause, self.what, self.span = cause, what, span


class _AsWritten:
    """A missing `requires` is `emp`. A missing `ensures` lists the states that the function ends in."""

    def __init__(self, written: Written) -> None:
        self.written, self.naming, self.program = written, written.naming, written.program
        self.unrolled = written.unrolled
        self.endings: dict[str, Formula] = {}

    def invariant(self, point: Point) -> Formula:
        contract = self.contract(point[0][0])
        formula = self.written.invariant(
            point, self.naming.ghosts(point[0][0], contract.requires) if contract else ()
        )
        if formula is None:
            route = " > ".join(sites.route(self.program, point))
            where = f" `in {route}`" if route else ""
            cause = Cause("missing-invariant", point[-1][0])
            raise _Missing(cause, f"this loop has no invariant{where}", self.naming.site(point).span)
        return formula

    def contract(self, function: str) -> Contract | None:
        requires, ensures = self.written.contract(function)
        is_entry = function == self.program.entry
        if is_entry and self.written.is_whole_program():
            return None
        if ensures is None and function in self._circular:
            what = "no contract" if requires is None else "no `ensures`"
            cause, span = Cause("missing-contract", function), self.program.functions[function].span
            raise _Missing(cause, f"`{function}` is recursive and has {what}", span)
        if requires is None and ensures is None and not is_entry:
            return None
        if ensures is None:
            ensures = self.endings.setdefault(function, ())
        return Contract(EMP if requires is None else requires, ensures)

    @cached_property
    def _circular(self) -> set[str]:
        """The functions on a cycle of calls that no `ensures` cuts and no `unroll` allows."""
        graph = facts.call_graph(self.program)
        clauses = {name: self.written.clauses(name) for name in facts.recursive(self.program)}
        bare = {name for name, found in clauses.items() if not found.ensures and not found.unroll}
        graph = {name: graph[name] & bare for name in bare}
        groups = facts.components(graph)
        return {name for group in groups for name in group if len(group) > 1 or name in graph[name]}

    def admit(self, failure: Failed) -> bool:
        """Adds the states that reached the end of a function with no `ensures`. False if none is new."""
        before = dict(self.endings)
        for point, missed, _ in failure.escapes:
            function, place = point[-1]
            known = self.endings.get(function)
            if place == EXIT and known is not None and len(known) < MAX_ENDINGS:
                state = Concretiser(returned(missed.state))
                self.endings[function] = tuple(dict.fromkeys((*known, state.closed(state.names))))
        return self.endings != before

    def notes(self, result: Result) -> tuple[str, ...]:
        """The defaults that bear on the result."""
        if result.verdict == "safe":
            return tuple(
                f"`{name}` has no `ensures`: shown are the states that it ends in" for name in self.endings
            )
        names = dict.fromkeys((self.program.entry, *self.endings))
        if self.written.is_whole_program():
            del names[self.program.entry]
        return tuple(
            f"`{name}` has no `requires`, so it was given no memory; write one, or let `invgen infer` find it"
            for name in names
            if self.written.clauses(name).requires is None
        )


def check_entry(unit: Unit, path: str, entry: str, settings: Settings) -> Result:
    return analyse(unit, path, entry, settings).result


def analyse(unit: Unit, path: str, entry: str, settings: Settings) -> Analysis:
    """When the proof fails, a search for a failing run follows."""
    deadline = unit.deadline(entry)
    naming = Naming(unit.program(entry))
    written = Written(naming, path, settings)
    analysis = prove(written, deadline)
    if analysis.proof:
        return analysis
    from invgen.inference.starts import starts
    from invgen.inference.task import Task

    deadline = Deadline.after(max(deadline.left, LAST_LOOK))
    requires = None if written.is_whole_program() else written.contract(entry)[0]
    task = Task(naming, path, written, settings, requires, starts(naming, requires or (), settings.seed))
    try:
        runnable = written.is_whole_program() or task.starts
        return Analysis((runnable and (task.hunt(1, deadline) or task.hunt(2, deadline))) or analysis.result)
    except OutOfTime:
        return analysis


def prove(written: Written, deadline: Deadline) -> Analysis:
    naming, path, settings = written.naming, written.path, written.settings
    annotations = _AsWritten(written)
    checker = Checker(naming, settings, annotations, deadline)
    try:
        while isinstance(verdict := checker.verify(), Failed) and annotations.admit(verdict):
            pass
        concluded = isinstance(verdict, Found) and outcome.concluded(written, verdict, deadline)
    except OutOfTime:
        return Analysis(outcome.timed_out(naming, path, settings))
    except _Missing as missing:
        return Analysis(undecided(path, naming.program.entry, missing.cause, missing.what, missing.span))
    if concluded:
        result, proof = concluded
    else:
        assert isinstance(verdict, Failed)
        proof = None
        result = obligation.unknown(written, verdict, annotations, checker.ghosts)
    # Nothing is guessed here: a missing `requires` is the user's `emp`.
    contracts = tuple(
        replace(item, basis="written")
        for item in result.contracts
        if proof or item.function not in annotations.endings
    )
    notes = (*result.notes, *annotations.notes(result))
    return Analysis(replace(result, contracts=contracts, notes=notes), proof)
