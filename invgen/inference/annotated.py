"""`invgen check` for one entry point: the user's annotations go to the checker as they are."""

from __future__ import annotations

from invgen.c.frontend import Unit
from invgen.c.points import Point
from invgen.errors import Deadline, OutOfTime, Span
from invgen.inference import outcome
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.logic.formula import Contract, Formula
from invgen.prove.checker import Checker, Proved
from invgen.prove.naming import Naming
from invgen.results import Result
from invgen.settings import Settings


class _Missing(Exception):
    def __init__(self, what: str, span: Span) -> None:
        self.what, self.span = what, span


class _AsWritten:
    def __init__(self, written: Written) -> None:
        self.written, self.naming, self.program = written, written.naming, written.program
        self.unrolled = written.unrolled

    def invariant(self, point: Point) -> Formula:
        contract = self.contract(point[0][0])
        formula = self.written.invariant(
            point, self.naming.ghosts(point[0][0], contract.requires) if contract else ()
        )
        if formula is None:
            raise _Missing("this loop has no invariant", self.naming.site(point).span)
        return formula

    def contract(self, function: str) -> Contract | None:
        requires, ensures = self.written.contract(function)
        if requires is not None and ensures is not None:
            return Contract(requires, ensures)
        if function == self.program.entry and not self.written.is_whole_program():
            raise _Missing(
                f"`{function}` needs both `requires` and `ensures`", self.program.functions[function].span
            )
        return None


def check_entry(unit: Unit, path: str, entry: str, settings: Settings) -> Result:
    deadline = Deadline.after(settings.timeout)
    naming = Naming(unit.program(entry))
    written = Written(naming, path, settings)
    try:
        result = _check(written, deadline)
    except OutOfTime:
        return outcome.timed_out(naming, path, settings)
    if result.verdict == "safe":
        return result
    requires = None if written.is_whole_program() else written.contract(entry)[0]
    task = Task(naming, path, written, settings, requires, starts(naming, requires or (), settings.seed))
    try:
        runnable = written.is_whole_program() or task.starts
        return (runnable and (task.hunt(1, deadline) or task.hunt(2, deadline))) or result
    except OutOfTime:
        return result


def _check(written: Written, deadline: Deadline) -> Result:
    naming, path, settings = written.naming, written.path, written.settings
    checker = Checker(naming, settings, _AsWritten(written), deadline)
    try:
        verdict = checker.verify()
    except _Missing as missing:
        note = "write it in a comment, or let `invgen infer` find it"
        return Result(path, naming.program.entry, "unknown", missing.what, missing.span, (note,))
    if isinstance(verdict, Proved):
        return outcome.safe(naming, path, settings, verdict)
    return outcome.unknown(naming, path, settings, verdict, checker.ghosts(verdict.source.point))
