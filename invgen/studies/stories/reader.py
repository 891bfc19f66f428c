"""A trained GGT-NN at work. It is given sentences and questions, never a graph or an answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from invgen.nn.ggtnn.model import GGTNN
from invgen.studies.stories.story import Question, Step, Story, Words
from invgen.studies.stories.vocabulary import Vocabulary

Text = Sequence[tuple[Words, Sequence[Words]]]
"""Each statement with the questions that follow it."""

_BATCH = 50


def text_of(story: Story) -> Text:
    return [(step.words, [question.words for question in step.questions]) for step in story]


@dataclass(frozen=True)
class Reader:
    model: GGTNN
    vocabulary: Vocabulary

    @torch.no_grad()
    def retell(self, texts: Sequence[Text]) -> list[Story]:
        """Each text with the graphs that the model builds and the answers that it gives."""
        stories: list[list[Step]] = [[] for _ in texts]
        longest_first = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
        for start in range(0, len(texts), _BATCH):
            batch = longest_first[start : start + _BATCH]
            for steps in self._in_lockstep([texts[index] for index in batch]):
                for index, step in zip(batch, steps, strict=False):
                    stories[index].append(step)
        return [tuple(story) for story in stories]

    def answer_accuracy(self, stories: Sequence[Story]) -> float:
        """The percentage of questions answered exactly."""
        arrange = sorted if self.model.shape.answer == "set" else list
        right = [
            arrange(given.answer) == arrange(asked.answer)
            for story, retold in zip(stories, self.retell([text_of(story) for story in stories]), strict=True)
            for step, ours in zip(story, retold, strict=True)
            for asked, given in zip(step.questions, ours.questions, strict=True)
        ]
        return 100 * sum(right) / len(right)

    def graph_accuracy(self, stories: Sequence[Story]) -> float:
        """The percentage of stories, which have no questions, in which every graph is exact."""
        retold = self.retell([text_of(story) for story in stories])
        return 100 * sum(ours == story for ours, story in zip(retold, stories, strict=True)) / len(stories)

    def _in_lockstep(self, texts: Sequence[Text]) -> Iterator[list[Step]]:
        """For each position, the steps of the texts that reach it. Texts come longest first."""
        model, vocabulary = self.model, self.vocabulary
        graph = model.empty(len(texts))
        for position in range(len(texts[0])):
            lines = [text[position] for text in texts if position < len(text)]
            if len(lines) < len(graph.strength):
                graph = graph.select(torch.arange(len(lines)))
            graph = model.read(graph, vocabulary.encode_words([statement for statement, _ in lines]))
            answered: list[list[Question]] = [[] for _ in lines]
            if asked := [(row, words) for row, (_, queries) in enumerate(lines) for words in queries]:
                rows, queries = zip(*asked, strict=True)
                logits = model.ask(graph.select(torch.tensor(rows)), vocabulary.encode_words(queries))
                for (row, words), answer in zip(asked, model.answer.decode(logits), strict=True):
                    answered[row].append(Question(words, tuple(vocabulary.words[word] for word in answer)))
            yield [
                Step(statement, built, tuple(questions))
                for (statement, _), built, questions in zip(
                    lines, vocabulary.decode_graphs(graph), answered, strict=True
                )
            ]
