"""Training a GGT-NN on stories with true graphs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

import torch
from torch import Tensor

from invgen.nn.ggtnn.model import GGTNN, Architecture
from invgen.studies.checkpoint import Progress
from invgen.studies.stories.reader import Reader
from invgen.studies.stories.story import Graph, Question, Story, Words
from invgen.studies.stories.vocabulary import Vocabulary
from invgen.studies.training import Job, Schedule, Trainer


@dataclass(frozen=True)
class Lesson:
    """From a true graph, imitate some steps and then perhaps answer a question."""

    start: Graph
    steps: Story
    question: Question | None = None


@dataclass(frozen=True)
class Course:
    label: str
    stories: Sequence[Story]
    kinds: Mapping[str, str]  # of the interchangeable names
    validate: Callable[[Reader], float]
    shape: Architecture
    schedule: Schedule
    emphasis: Mapping[Words, int] = field(default_factory=dict)  # how much more often to draw a statement


def lessons(story: Story, memory: bool) -> Iterator[Lesson]:
    """With memory, a question needs all the steps before it. Without, each sentence stands alone."""
    before = Graph()
    for position, step in enumerate(story):
        if memory:
            yield from (Lesson(Graph(), story[: position + 1], question) for question in step.questions)
        else:
            yield Lesson(before, (step,))
            yield from (Lesson(step.graph, (), question) for question in step.questions)
        before = step.graph
    if memory and not story[-1].questions:
        yield Lesson(Graph(), story)


def lesson_loss(model: GGTNN, vocabulary: Vocabulary, batch: Sequence[Lesson]) -> Tensor:
    """The loss of lessons that are alike in their number of steps and in having a question."""
    width = model.shape.width
    graph = vocabulary.encode_graphs([lesson.start for lesson in batch], width)
    total = torch.zeros(())
    for steps in zip(*(lesson.steps for lesson in batch), strict=True):
        truth = vocabulary.encode_graphs([step.graph for step in steps], width)
        graph, loss = model.imitate(graph, vocabulary.encode_words([step.words for step in steps]), truth)
        total = total + loss / len(batch[0].steps)
    if questions := [lesson.question for lesson in batch if lesson.question]:
        logits = model.ask(graph, vocabulary.encode_words([question.words for question in questions]))
        total = total + model.answer.loss(logits, vocabulary.encode_words([q.answer for q in questions]))
    return total


def teach(course: Course, trainer: Trainer) -> tuple[Reader, Progress]:
    vocabulary = Vocabulary(course.stories, course.kinds)
    buckets: dict[tuple[int, bool], list[Lesson]] = defaultdict(list)
    for story in course.stories:
        for lesson in lessons(story, course.shape.memory):
            copies = course.emphasis.get(lesson.steps[-1].words, 1) if lesson.steps else 1
            buckets[len(lesson.steps), lesson.question is None] += [lesson] * copies

    def loss(model: GGTNN, random: Random) -> Tensor:
        chosen = list(buckets.values())  # without memory: the statements and the questions
        if course.shape.memory:
            chosen = random.choices(chosen, weights=[len(bucket) for bucket in chosen])
        batches = [random.choices(bucket, k=course.schedule.batch) for bucket in chosen]
        return torch.stack([lesson_loss(model, vocabulary, batch) for batch in batches]).sum()

    model, progress = trainer.fit(
        Job(
            course.label,
            (course.shape, course.emphasis, vocabulary.language, course.stories),
            lambda: GGTNN(vocabulary.language, course.shape),
            loss,
            lambda model: course.validate(Reader(model, vocabulary)),
            course.schedule,
        )
    )
    return Reader(model, vocabulary), progress
