"""The experiments of Li et al. (2016): our settings, their figures, and the protocol."""

from collections.abc import Iterable
from typing import Literal

from invgen.studies.options import Options
from invgen.studies.report import Report, Row
from invgen.studies.symbolic import algorithms, babi
from invgen.studies.symbolic.problem import Task
from invgen.studies.symbolic.solvers import Recipe, train
from invgen.studies.training import Schedule

TASKS = babi.TASKS | algorithms.tasks()
RECIPES = {
    "4": Recipe("gated", Schedule(150, 0.01, 25), steps=2),
    "15": Recipe("gated", Schedule(150, 0.01, 25), steps=3),
    "16": Recipe("gated", Schedule(200, 0.005, 25), steps=4, gain=2.5),
    "18": Recipe("gated", Schedule(600, 0.01, 50, 0.3), steps=2, noise=0.3),
    "19": Recipe("gated", Schedule(1200, 0.01, 50, 0.3), 28, steps=1, latent_bits=4, noise=0.2, gain=3.0),
    "shortest-path": Recipe("gated", Schedule(800, 0.005, 16, 0.3), 32, 3, latent_bits=8, noise=0.2),
    "eulerian-circuit": Recipe("gated", Schedule(400, 0.01, 4, 0.1), 20, 2, latent_bits=6, noise=0.1),
}
_OBSERVED_CIRCUIT = Recipe(
    "gated", Schedule(300, 0.01, 4, 0.1), 20, 1, latent_bits=3, noise=0.1, observed=True
)
_TEST_EXAMPLES = 1000

# For each task, the training sizes that we try, with the published accuracy where there is one.
_GATED: dict[str, dict[int, float | None]] = {
    **{name: {25: None, 50: 100.0} for name in ("4", "15", "16", "18")},
    "19": {50: 71.1, 100: 92.5, 250: 99.0},
    **{name: {50: 100.0} for name in algorithms.tasks()},
}
_RECURRENT: dict[Literal["rnn", "lstm"], dict[str, float]] = {
    "rnn": dict(zip(TASKS, (97.3, 48.6, 33.0, 88.9, 24.7, 9.7, 0.3), strict=True)),
    "lstm": dict(zip(TASKS, (97.4, 50.3, 37.5, 88.9, 28.2, 10.5, 0.1), strict=True)),
}


def _measure(
    name: str, recipe: Recipe, examples: int, published: float | None, options: Options, sets: int
) -> list[Row]:
    """One row, and a second where the task has larger graphs to try the same models on."""
    network = f"{recipe.network} with observed annotations" if recipe.observed else recipe.network
    tests: dict[str, Task] = {f"{network}, {examples} examples": TASKS[name]}
    if recipe.network == "gated" and name in algorithms.tasks():
        tests[f"{network}, graphs twice the size"] = algorithms.tasks(2)[name]
    trainers = options.trainers(sets)
    runs = [train(name, TASKS[name], recipe, examples, trainer) for trainer in trainers]
    seconds = sum(progress.cpu_seconds for _, progress in runs)
    rows = []
    for setting, task in tests.items():
        accuracies = tuple(
            solver.accuracy(task.draw("test", _TEST_EXAMPLES, trainer.seed))
            for (solver, _), trainer in zip(runs, trainers, strict=True)
        )
        rows.append(Row(name, setting, accuracies, published, seconds))
        published, seconds = None, 0.0
    return rows


def _gated(names: Iterable[str], options: Options) -> list[Row]:
    return [
        row
        for name in options.chosen(names)
        for examples, published in _GATED[name].items()
        for row in _measure(name, RECIPES[name], examples, published, options, 10)
    ]


def babi_symbolic(options: Options) -> Report:
    return Report("GG-NN and GGS-NN on symbolic bAbI", _gated(babi.TASKS, options))


def graph_algorithms(options: Options) -> Report:
    rows = _gated(algorithms.tasks(), options)
    if "eulerian-circuit" in options.chosen(algorithms.tasks()):
        rows += _measure("eulerian-circuit", _OBSERVED_CIRCUIT, 50, None, options, 10)
    return Report("GGS-NN on graph algorithms", rows)


def baselines(options: Options) -> Report:
    """Each baseline with its published number of examples, beside the gated network with its own."""
    rows = []
    for name in options.chosen(TASKS):
        for cell, published in _RECURRENT.items():
            recipe = Recipe(cell, Schedule(2000, 0.005, 50, checks=10))
            rows += _measure(name, recipe, 250 if name == "4" else 950, published[name], options, 3)
        if not TASKS[name].sequence:
            rows += _measure(name, Recipe("fixed-point", Schedule(400, 0.02, 25)), 50, None, options, 3)
        examples = 100 if name == "19" else 50
        rows += _measure(name, RECIPES[name], examples, _GATED[name][examples], options, 3)[:1]
    return Report("Baselines beside the gated networks", rows)
