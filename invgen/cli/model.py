"""`invgen generate`, `invgen train` and `invgen evaluate`."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import click

from invgen.cli import options
from invgen.cli.output import check_output, deliver, say
from invgen.errors import InputError

_formulas = click.option(
    "--formulas",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="A formula set, or one family of it: from `invgen generate` or `invgen infer --emit formulas`.",
)


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder to write.",
)
@options.seed
def generate(output: Path, seed: int) -> None:
    """Write a formula set, split into train, validation and test."""
    from invgen.learn import dataset

    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as problem:
        raise InputError(f"{output}: cannot be written: {problem.strerror}") from None
    dataset.generate(output, seed)
    say(f"wrote {output}")


@click.command()
@_formulas
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="model.onnx",
    show_default=True,
    metavar="MODEL",
    help="The model to write.",
)
@click.option(
    "--steps", type=click.IntRange(min=0), metavar="N", help="Updates; 0 writes an untrained model."
)
@click.option(
    "--from", "start", metavar="MODEL", help="Start from this model, or from `shipped`, not from scratch."
)
@options.seed
def train(formulas: Path, output: Path, steps: int | None, start: str | None, seed: int) -> None:
    """Train the network that predicts formulas."""
    if missing := [
        module for module in ("torch", "onnx", "onnxscript", "safetensors") if not find_spec(module)
    ]:
        raise InputError(f'train needs {missing[0]}; install the train extra: pip install ".[train]"')
    check_output(str(output), ())
    from invgen.learn import runtime, training

    origin = None if start is None else runtime.SHIPPED if start == "shipped" else Path(start)
    training.train(formulas, output, steps, seed, origin)
    say(f"wrote {output}")


@click.command()
@_formulas
@options.model
@options.seed
@options.report_format("text", "json")
@options.output
def evaluate(formulas: Path, model: str | None, seed: int, form: str, output: str | None) -> None:
    """Measure accuracy on the test formulas, with and without search."""
    from invgen.learn.evaluation import evaluate as measure
    from invgen.report.json import document
    from invgen.report.terminal import table

    check_output(output, [model] if model else [])
    rows = measure(formulas, model, seed)
    if form == "json":
        keys = ("name", "formulas", "first_choice", "with_search")
        deliver([document(accuracy=[{key: getattr(row, key) for key in keys} for row in rows])], output)
        return
    cells = [
        (row.name, str(row.formulas), f"{row.first_choice:.2%}", f"{row.with_search:.2%}") for row in rows
    ]
    deliver(
        (line + "\n" for line in table([("set", "formulas", "first choice", "with search"), *cells])), output
    )
