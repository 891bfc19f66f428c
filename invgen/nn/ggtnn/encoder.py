"""Sentences as vectors, and what they say about each node type."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

PAD = 0
"""The word that pads sentences, and that ends and pads an answer."""

_RANKS = 4


@dataclass(frozen=True)
class Sentence:
    vector: Tensor  # [B, S]
    references: Tensor  # [B, T, S] the reader's states summed over the mentions of each node type
    type_vectors: Tensor  # [T, W] the embedding of each node type's name


class SentenceEncoder(nn.Module):
    """A GRU over the words.

    `classes[w]` is the embedding row of word w, and `names[k]` the word that names node type k.
    Words of one class differ only through direct reference, so what is learned about one holds for all.
    """

    classes: Tensor
    names: Tensor

    def __init__(self, classes: tuple[int, ...], names: tuple[int, ...], word_width: int, width: int) -> None:
        super().__init__()
        self.register_buffer("classes", torch.tensor(classes), persistent=False)
        self.register_buffer("names", torch.tensor(names), persistent=False)
        self.embedding = nn.Embedding(max(classes) + 1, word_width)
        self.reader = nn.GRU(word_width, width, batch_first=True)
        # Two short cuts for gradients. The bag keeps early words from fading before the sentence ends.
        self.bag = nn.Embedding(max(classes) + 1, width, padding_idx=classes[PAD])
        # The rank tells "from A to B" from "from B to A" before the reader has learned anything.
        self.rank = nn.Embedding(_RANKS + 1, width)

    def forward(self, words: Tensor) -> Sentence:
        """words [B, L], right-padded with PAD. The amount of padding does not change the result."""
        states, _ = self.reader(self.embedding(self.classes[words]))  # [B, L, S]
        last = (words != PAD).sum(1) - 1
        mentions = (words[:, None, :] == self.names[None, :, None]).to(states.dtype)  # [B, T, L]
        rank = mentions.sum(1).cumsum(1).clamp(max=_RANKS).long()  # [B, L] 1 at the first name, and so on
        references = mentions @ (states + self.rank(rank))
        names = self.embedding(self.classes[self.names])
        bag = self.bag(self.classes[words]).sum(1) / 4
        return Sentence(states[torch.arange(len(words)), last] + bag, references, names)
