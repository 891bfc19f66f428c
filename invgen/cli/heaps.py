"""`invgen trace` and `invgen predict`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from invgen.cli import options
from invgen.cli.output import check_output, complain, deliver
from invgen.errors import InputError
from invgen.report import status
from invgen.report.terminal import printable

if TYPE_CHECKING:
    from invgen.heap.files import Trace

MAX_NAMED = 400
PACKED_FROM = 5_000
CAVEAT = "These formulas fit the snapshots. No program was read and nothing is proved."


@click.command(cls=options.CompilerCommand)
@click.argument("file")
@options.program
@options.output
def trace(file: str, output: str | None, **given: Any) -> None:
    """Run a C program and write its heap snapshots.

    The exit status is 1 if a run met a bug, and 3 if one could not go on.
    """
    from invgen.heap import files
    from invgen.project import tracing
    from invgen.settings import Settings

    check_output(output, [file, *given["units"]])
    traces, bugs, gaps = tracing.trace(file, Settings(**given))
    deliver(files.lines(traces), output)
    remarks = [f"{bug.span}: error: {bug.message} [{bug.kind}]" for bug in bugs]
    remarks += [f"{span}: note: not traced to the end: {reason}" for reason, span in gaps]
    remarks.append(f"snapshots: {sum(len(item.snapshots) for item in traces)}, program points: {len(traces)}")
    click.echo("\n".join(map(printable, remarks)), err=True)
    sys.exit(status.BUG if bugs else status.UNDECIDED if gaps else status.SAFE)


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="HEAPS...")
@options.model
@options.report_format("text", "json")
@options.output
def predict(paths: tuple[str, ...], model: str | None, form: str, output: str | None) -> None:
    """Predict a formula for each program point from heap snapshots.

    No C is read and nothing is proved. The exit status is 3 if some point gets no formula.
    """
    from invgen.heap import files
    from invgen.report.json import document

    check_output(output, paths)
    traces: list[Trace] = []
    statuses = []
    for path in paths:
        try:
            traces += [_within_limits(item, path) for item in files.read(path, PACKED_FROM)]
        except InputError as problem:
            complain(str(problem))
            statuses.append(status.BAD_INPUT)
    predictions = [_prediction(item, model) for item in files.merged(traces)]
    if form == "json":
        deliver([document(note=CAVEAT, predictions=predictions)], output)
    elif predictions or not statuses:
        deliver((printable(line) + "\n" for line in _lines(predictions)), output)
    sys.exit(status.worst(statuses + [status.UNDECIDED for item in predictions if item["formula"] is None]))


def _within_limits(item: Trace, path: str) -> Trace:
    for snapshot in item.snapshots:
        if (
            sum(sym in snapshot.blocks for sym in {value.sym for value in snapshot.values.values()})
            > MAX_NAMED
        ):
            raise InputError(
                f"{path}: at `{item.label}`, names point to more than {MAX_NAMED} different blocks"
            )
    return item


def _prediction(item: Trace, model: str | None) -> dict[str, Any]:
    from invgen.learn.predict import predict
    from invgen.logic import printer

    formula = predict(item.snapshots, item.scope, model) if item.snapshots else None
    return {
        "point": item.label,
        "snapshots": len(item.snapshots),
        "formula": None if formula is None else printer.show(formula, item.scope),
        "proved": False,
        "definitions": printer.definitions([formula or ()], item.scope),
    }


def _lines(predictions: list[dict[str, Any]]) -> list[str]:
    lines = []
    for item in predictions:
        lines.append(f"{item['point']} ({item['snapshots']} snapshot{'s' * (item['snapshots'] != 1)})")
        lines.append(f"  {item['formula'] or 'no formula found'}")
    if definitions := dict.fromkeys(line for item in predictions for line in item["definitions"]):
        lines += ["", "where", *(f"  {line}" for line in definitions)]
    return [*lines, "", CAVEAT]
