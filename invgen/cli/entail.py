"""`invgen entail`: the prover alone."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from invgen.cli import options
from invgen.cli.output import complain, say
from invgen.errors import Deadline, InputError, OutOfTime
from invgen.report import status

if TYPE_CHECKING:
    from invgen.heap.snapshot import Snapshot
    from invgen.logic.formula import Formula


@click.command()
@click.argument("arguments", nargs=-1, required=True, metavar="'A' 'B' | FILE.smt2...")
@options.timeout("entailment")
def entail(arguments: tuple[str, ...], timeout: float) -> None:
    """Decide whether one formula entails another.

    For two formulas, prints `valid` (exit status 0), `invalid` with a heap (1) or `unknown` (3).
    For SL-COMP files, prints a line for each that ends in `unsat`, `sat` or `unknown`.
    """
    if all(argument.endswith(".smt2") for argument in arguments):
        sys.exit(status.worst([_file(path, timeout) for path in arguments]))
    if len(arguments) != 2:
        raise click.UsageError("give two formulas, each in quotes, or files that end in .smt2")
    sys.exit(_formulas(arguments, timeout))


def _decide(left: Formula, right: Formula, timeout: float) -> tuple[int, Snapshot | None]:
    from invgen.inference.entail import Invalid, Valid, decide

    try:
        answer = decide(left, right, Deadline.after(timeout))
    except OutOfTime:
        return status.UNDECIDED, None
    if isinstance(answer, Invalid):
        return status.BUG, answer.heap
    return status.SAFE if isinstance(answer, Valid) else status.UNDECIDED, None


def _formulas(texts: tuple[str, ...], timeout: float) -> int:
    from invgen.heap.describe import exact
    from invgen.logic.parser import parse_untyped
    from invgen.logic.printer import show

    for side, text in zip(("first", "second"), texts, strict=True):
        try:
            parse_untyped(text)
        except InputError as problem:
            raise InputError(f"in the {side} argument, {problem}") from None
    (left, right), scope = parse_untyped(*texts)
    outcome, heap = _decide(left, right, timeout)
    say({status.SAFE: "valid", status.BUG: "invalid", status.UNDECIDED: "unknown"}[outcome])
    if heap:
        say(f"  only the first holds of: {show(exact(heap), scope)}")
    return outcome


def _file(path: str, timeout: float) -> int:
    from invgen.logic import smtlib
    from invgen.storage import read_text

    try:
        problems = smtlib.split(read_text(path))
    except InputError as problem:
        complain(str(problem))
        return status.BAD_INPUT
    labels = [f"{path}#{number + 1}" for number in range(len(problems))] if len(problems) > 1 else [path]
    return status.worst([_problem(*pair, path, timeout) for pair in zip(labels, problems, strict=True)])


def _problem(label: str, text: str, path: str, timeout: float) -> int:
    from invgen.logic import smtlib
    from invgen.project.faults import describe

    cause = ""
    try:
        outcome, _ = _decide(*smtlib.parse(text, path), timeout)
    except smtlib.Inexpressible as problem:
        outcome, cause = status.UNDECIDED, f"({problem}) "
    except InputError as problem:
        complain(str(problem))
        return status.BAD_INPUT
    except Exception as problem:
        complain(f"{path}: {describe(problem)}")
        return status.FAULT
    say(f"{label}: {cause}" + {status.SAFE: "unsat", status.BUG: "sat", status.UNDECIDED: "unknown"}[outcome])
    return outcome
