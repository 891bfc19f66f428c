"""The RNN and LSTM baselines, which read a graph as a string of tokens."""

from typing import Literal

import torch
from torch import Tensor, nn


class Recurrent(nn.Module):
    def __init__(self, cell: Literal["rnn", "lstm"], tokens: int, choices: int, width: int = 50) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, width)
        self.reader = (nn.LSTM if cell == "lstm" else nn.RNN)(width, width, batch_first=True)
        self.output = nn.Linear(width, choices)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """tokens [B, L], right-padded -> logits [B, K, choices] at the answer positions [B, K]."""
        states, _ = self.reader(self.embedding(tokens))
        return self.output(states[torch.arange(len(tokens))[:, None], positions])
