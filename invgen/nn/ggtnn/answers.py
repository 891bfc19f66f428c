"""Answer heads. An answer is a row of words padded with PAD, whichever head gives it."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, pad

from invgen.nn.ggtnn.encoder import PAD
from invgen.nn.propagation import GatedUpdate


class Answer(nn.Module, ABC):
    """Turns the aggregate [B, H] into logits over V words; `votes` [B, V] are nodes naming themselves."""

    def __init__(self, width: int, words: int, length: int) -> None:
        super().__init__()
        self.length = length
        self.output = nn.Linear(width, words)

    def forward(self, aggregate: Tensor, votes: Tensor) -> Tensor:
        return self.output(aggregate) + votes

    @abstractmethod
    def loss(self, logits: Tensor, answers: Tensor) -> Tensor:
        """The mean loss against answers [B, at most `length`]."""

    @abstractmethod
    def decode(self, logits: Tensor) -> list[list[int]]:
        """The words of each answer, without padding."""


class WordAnswer(Answer):
    def loss(self, logits: Tensor, answers: Tensor) -> Tensor:
        return cross_entropy(logits, answers[:, 0])

    def decode(self, logits: Tensor) -> list[list[int]]:
        return logits.argmax(-1, keepdim=True).tolist()


class SetAnswer(Answer):
    def loss(self, logits: Tensor, answers: Tensor) -> Tensor:
        members = torch.zeros_like(logits).scatter(1, answers, (answers != PAD).to(logits.dtype))
        return binary_cross_entropy_with_logits(logits, members, reduction="sum") / len(logits)

    def decode(self, logits: Tensor) -> list[list[int]]:
        return [[word for word, chosen in enumerate(row) if chosen] for row in (logits > 0).tolist()]


class SequenceAnswer(Answer):
    """Up to `length` words, then PAD as the stop symbol. Logits are [B, length + 1, V]."""

    def __init__(self, width: int, words: int, length: int) -> None:
        super().__init__(width, words, length)
        self.advance = GatedUpdate(width, width)

    def forward(self, aggregate: Tensor, votes: Tensor) -> Tensor:
        states = [torch.zeros_like(aggregate)]
        for _ in range(self.length + 1):
            states.append(self.advance(aggregate, states[-1]))
        return super().forward(torch.stack(states[1:], 1), votes[:, None])

    def loss(self, logits: Tensor, answers: Tensor) -> Tensor:
        stopped = pad(answers, (0, logits.shape[1] - answers.shape[1]), value=PAD)
        return cross_entropy(logits.transpose(1, 2), stopped, reduction="sum") / len(logits)

    def decode(self, logits: Tensor) -> list[list[int]]:
        return [row[: row.index(PAD)] if PAD in row else row for row in logits.argmax(-1).tolist()]


ANSWERS: dict[str, type[WordAnswer | SetAnswer | SequenceAnswer]] = {
    "word": WordAnswer,
    "set": SetAnswer,
    "sequence": SequenceAnswer,
}
