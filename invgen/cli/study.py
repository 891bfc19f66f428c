"""`invgen study`: reproduce a published experiment."""

from importlib.util import find_spec
from pathlib import Path

import click

_NAMES = ("babi-symbolic", "algorithms", "baselines", "ring", "babi", "rule30", "turing")
_TRAIN_EXTRA = ("torch", "safetensors", "scipy", "matplotlib")


class _CannotRun(click.ClickException):
    exit_code = 2


@click.command()
@click.argument("name", type=click.Choice(_NAMES), metavar="NAME")
@click.option(
    "--data", type=click.Path(path_type=Path), metavar="DIR", help="The public bAbI files, for babi."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="study-results",
    show_default=True,
    metavar="DIR",
    help="Where figures, plots and checkpoints go.",
)
@click.option("--task", "tasks", multiple=True, help="Run only this task of the study; repeatable.")
@click.option("--seed", type=int, default=0, show_default=True, help="For weights and generated data.")
@click.option("--sets", type=click.IntRange(min=1), help="How many seeds to average over, from --seed up.")
@click.option("--updates", type=click.IntRange(min=1), help="Train each model for this many updates.")
@click.option(
    "--draw",
    type=click.IntRange(min=1),
    metavar="N",
    help="Draw the graphs a GGT-NN builds for test story N.",
)
def study(
    name: str,
    data: Path | None,
    output: Path,
    tasks: tuple[str, ...],
    seed: int,
    sets: int | None,
    updates: int | None,
    draw: int | None,
) -> None:
    """Reproduce a published experiment.

    Prints our figures beside the published ones, and writes them as JSON and as a plot.
    A study that was stopped resumes when it is run again. NAME is one of:

    \b
      babi-symbolic  GG-NN and GGS-NN on bAbI tasks 4, 15, 16, 18 and 19
      algorithms     GGS-NN on shortest paths and Eulerian circuits
      baselines      RNN, LSTM and fixed-point GNN on those seven tasks
      ring           signal over distance, with and without contraction
      babi           GGT-NN on the text of all 20 bAbI tasks (needs --data)
      rule30         GGT-NN as a cellular automaton
      turing         GGT-NN as a universal Turing machine
    """
    if missing := [module for module in _TRAIN_EXTRA if find_spec(module) is None]:
        raise _CannotRun(f'study needs {missing[0]}; install the train extra: pip install ".[train]"')

    from invgen.studies.catalogue import run
    from invgen.studies.errors import InputError
    from invgen.studies.options import Options

    try:
        report, written = run(name, Options(output, data, tasks, seed, sets, updates, draw))
    except InputError as error:
        raise _CannotRun(str(error)) from error
    except OSError as error:
        raise _CannotRun(f"{error.filename or output}: {error.strerror}") from error
    click.echo(report.table())
    for path in written:
        click.echo(f"wrote {path}", err=True)
