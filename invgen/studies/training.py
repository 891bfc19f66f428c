"""The training loop of every study."""

import copy
import hashlib
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from invgen.studies.checkpoint import Progress, TrainingState

Model = TypeVar("Model", bound=nn.Module)


@dataclass(frozen=True)
class Schedule:
    updates: int
    rate: float  # the peak of a short warm-up and a cosine decay
    batch: int
    weight_decay: float = 0.0
    checks: int = 4  # how many times to validate and save

    def rate_at(self, update: int) -> float:
        done = (update + 0.5) / self.updates
        return self.rate * min(1.0, 20 * done) * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class Job(Generic[Model]):
    """One model to train. No field has a use for test data."""

    label: str
    identity: object  # the settings and data: a checkpoint is resumed only if their repr is the same
    build: Callable[[], Model]
    loss: Callable[[Model, Random], Tensor]  # on one random training batch
    validate: Callable[[Model], float]  # higher is better
    schedule: Schedule


@dataclass(frozen=True)
class Trainer:
    folder: Path  # of checkpoints
    seed: int = 0
    updates: int | None = None  # in place of each job's own number

    def fit(self, job: Job[Model]) -> tuple[Model, Progress]:
        """The model that validated best, the later one on a tie. A resumed run gives the same weights."""
        schedule = job.schedule if self.updates is None else replace(job.schedule, updates=self.updates)
        digest = hashlib.blake2b(repr((job.identity, schedule, self.seed)).encode(), digest_size=6)
        path = self.folder / f"{job.label}-{digest.hexdigest()}.safetensors"
        torch.default_generator.manual_seed(self._random(job, "weights").getrandbits(63))
        model = job.build()
        best = copy.deepcopy(model).eval()
        optimizer = torch.optim.AdamW(
            model.parameters(), betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True
        )
        state = TrainingState(model, best, optimizer, Progress())
        self.folder.mkdir(parents=True, exist_ok=True)
        if path.exists():
            state.load(path)
        progress = state.progress
        interval = math.ceil(schedule.updates / schedule.checks)
        with tqdm(
            desc=job.label, total=schedule.updates, initial=progress.updates, leave=False, disable=None
        ) as bar:
            while progress.updates < schedule.updates:
                started = time.process_time()
                model.train()
                for update in range(progress.updates, min(progress.updates + interval, schedule.updates)):
                    random = self._random(job, update)
                    torch.default_generator.manual_seed(random.getrandbits(63))
                    _descend(optimizer, job.loss(model, random), schedule.rate_at(update))
                    progress.updates += 1
                    bar.update()
                with torch.no_grad():
                    score = job.validate(model.eval())
                if score >= progress.best_score:
                    progress.best_score = score
                    best.load_state_dict(model.state_dict())
                progress.cpu_seconds += time.process_time() - started
                state.save(path)
                bar.set_postfix(validation=score)
        outcome = f"{job.label}, seed {self.seed}: {progress.best_score:.1f} on validation data"
        tqdm.write(outcome, file=sys.stderr)
        return best, progress

    def _random(self, job: Job[Model], purpose: object) -> Random:
        return Random(f"{self.seed} {job.label} {purpose}")


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor, rate: float) -> None:
    (group,) = optimizer.param_groups
    group["lr"] = rate
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(group["params"], 1.0, foreach=True)
    optimizer.step()
