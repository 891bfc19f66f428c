"""The experiments of Johnson (2017): our settings, the published figures, and the protocol."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

from invgen.nn.ggtnn.model import Architecture
from invgen.studies.errors import InputError
from invgen.studies.options import Options
from invgen.studies.report import Report, Row
from invgen.studies.splits import Split
from invgen.studies.stories import automata, babi_graphs, babi_text
from invgen.studies.stories.reader import Reader, text_of
from invgen.studies.stories.story import Story
from invgen.studies.stories.teaching import Course, teach
from invgen.studies.training import Schedule

# With direct reference, for tasks 1 to 10 and 11 to 20.
_PUBLISHED_BABI = (
    *(100.0, 100.0, 98.7, 98.8, 87.2, 100.0, 100.0, 100.0, 100.0, 96.6),
    *(100.0, 99.9, 100.0, 97.8, 99.1, 100.0, 88.9, 97.9, 100.0, 100.0),
)
_BABI_SHAPES = {
    3: Architecture(hidden=64, statement_steps=2, query_steps=1),
    8: Architecture(answer="set"),
    11: Architecture(memory=True),  # a pronoun refers to the previous sentence
    13: Architecture(memory=True),
    18: Architecture(query_steps=4),
    19: Architecture(answer="sequence", query_steps=2),
}
_BABI_SCHEDULES = {3: Schedule(2500, 0.004, 32, 0.05)}
_USUAL_SCHEDULE = Schedule(800, 0.005, 32, 0.05)
_TEST_STORIES = 1000


def babi_course(task: int, path: Path) -> Course:
    """The first tenth of a training file's stories are for validation, and the rest for training."""
    stories = babi_text.read(path)
    if len(stories) < 2:
        raise InputError(f"{path}: needs one story for validation and one for training")
    held_out = max(1, len(stories) // 10)
    try:
        training, kinds = babi_graphs.annotate(stories[held_out:], task)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not any(step.graph.edges for story in training for step in story):
        raise InputError(f"{path}: the training stories state no facts")
    return Course(
        f"babi-{task}",
        training,
        kinds,
        lambda reader: reader.answer_accuracy(stories[:held_out]),
        _BABI_SHAPES.get(task, Architecture()),
        _BABI_SCHEDULES.get(task, _USUAL_SCHEDULE),
    )


def _check_draw(options: Options, stories: int) -> None:
    if options.draw and options.draw > stories:
        raise InputError(f"--draw {options.draw}: there are only {stories} test stories")


def _drawing(label: str, reader: Reader, test: Sequence[Story], options: Options) -> dict[str, Story]:
    if options.draw is None:
        return {}
    return {f"{label}-story-{options.draw}": reader.retell([text_of(test[options.draw - 1])])[0]}


def babi(options: Options) -> Report:
    if options.data is None:
        raise InputError("the babi study needs --data DIR, the folder of the public bAbI files")
    prepared = {}  # all files first, so that a bad one is reported before any training
    for task in map(int, options.chosen(map(str, range(1, 21)))):
        course = babi_course(task, babi_text.find(options.data, task, "train"))
        test = babi_text.read(babi_text.find(options.data, task, "test"))
        _check_draw(options, len(test))
        prepared[task] = course, test
    rows = []
    drawings: dict[str, Story] = {}
    for task, (course, test) in prepared.items():
        runs = [teach(course, trainer) for trainer in options.trainers(1)]
        accuracies = tuple(reader.answer_accuracy(test) for reader, _ in runs)
        seconds = sum(progress.cpu_seconds for _, progress in runs)
        rows.append(
            Row(str(task), f"{course.shape.answer} answer", accuracies, _PUBLISHED_BABI[task - 1], seconds)
        )
        drawings |= _drawing(course.label, runs[0][0], test, options)
    summary = (
        f"{sum(row.mean >= 95 for row in rows)} of {len(rows)} tasks at 95% or more. Published: 18 of 20."
    )
    return Report("GGT-NN on bAbI", rows, summary, drawings=drawings)


def _automaton(
    label: str,
    course: Callable[[int], Course],
    generate: Callable[[Split, int, int, int], list[Story]],
    published: Mapping[int, float],
    options: Options,
) -> Report:
    """Train on short runs, and test on runs of each length that has a published figure."""
    options.chosen([label])
    _check_draw(options, _TEST_STORIES)
    shortest = min(published)
    accuracies: dict[int, list[float]] = {steps: [] for steps in published}
    drawings: dict[str, Story] = {}
    seconds = 0.0
    for trainer in options.trainers(1):
        reader, progress = teach(course(trainer.seed), trainer)
        seconds += progress.cpu_seconds
        for steps in tqdm(published, desc=f"{label} test", leave=False, disable=None):
            test = generate("test", _TEST_STORIES, steps, trainer.seed)
            accuracies[steps].append(reader.graph_accuracy(test))
            drawings = drawings or _drawing(label, reader, test, options)
    rows = [
        Row(label, f"{steps} steps", tuple(accuracies[steps]), figure, seconds * (steps == shortest))
        for steps, figure in published.items()
    ]
    summary = "A story counts only if its graph is exact after every sentence."
    return Report(f"GGT-NN on {label}", rows, summary, drawings=drawings)


def rule30_course(seed: int) -> Course:
    return Course(
        "rule30",
        automata.rule30_stories("train", 1000, 7, seed),
        {},
        partial(Reader.graph_accuracy, stories=automata.rule30_stories("validation", 200, 7, seed)),
        Architecture(statement_steps=2, jitter=2.0, capacity=72),
        Schedule(2500, 0.005, 16, 0.05, checks=8),
        emphasis={("simulate",): 2},
    )


def turing_course(seed: int) -> Course:
    return Course(
        "turing",
        automata.turing_stories("train", 20_000, 6, seed),
        dict.fromkeys(automata.STATES, "state"),
        partial(Reader.graph_accuracy, stories=automata.turing_stories("validation", 500, 6, seed)),
        Architecture(statement_steps=4, jitter=2.0, capacity=42),
        Schedule(6000, 0.004, 32, 0.05, checks=12),
        emphasis={("run",): 8},
    )


def rule30(options: Options) -> Report:
    return _automaton(
        "rule30", rule30_course, automata.rule30_stories, {7: 100.0, 20: 87.0, 30: 69.5}, options
    )


def turing(options: Options) -> Report:
    return _automaton(
        "turing", turing_course, automata.turing_stories, {6: 99.9, 20: 90.4, 30: 80.4}, options
    )
