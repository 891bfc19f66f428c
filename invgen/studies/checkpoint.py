"""The state of a training run, as one safetensors file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from invgen.studies.errors import InputError
from invgen.studies.files import write_atomically

FORMAT = "1"


@dataclass
class Progress:
    updates: int = 0
    best_score: float = float("-inf")  # on validation data
    cpu_seconds: float = 0.0


@dataclass
class TrainingState:
    model: nn.Module
    best: nn.Module  # a copy of the model at its best validation score
    optimizer: torch.optim.Optimizer
    progress: Progress

    def _networks(self) -> nn.Module:
        return nn.ModuleDict({"model": self.model, "best": self.best})

    def save(self, path: Path) -> None:
        tensors = dict(self._networks().state_dict())
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in moments.items()}
        metadata = {"format": FORMAT, "progress": json.dumps(asdict(self.progress))}
        write_atomically(path, safetensors.torch.save(tensors, metadata))

    def load(self, path: Path) -> None:
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise InputError(f"{path}: not a checkpoint of format {FORMAT}; delete it to train again")
            tensors = safetensors.torch.load_file(path)
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for key in [key for key in tensors if key.startswith("optimizer.")]:
                _, index, name = key.split(".")
                moments.setdefault(int(index), {})[name] = tensors.pop(key).clone()
            self._networks().load_state_dict(tensors)
            self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
            self.progress = Progress(**json.loads(metadata["progress"]))
        except (safetensors.SafetensorError, RuntimeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: damaged checkpoint; delete it to train again") from error
