"""What the user can choose about a study."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from invgen.studies.errors import InputError
from invgen.studies.training import Trainer


@dataclass(frozen=True)
class Options:
    output: Path
    data: Path | None = None
    tasks: tuple[str, ...] = ()  # none means all
    seed: int = 0
    sets: int | None = None  # None means the study's own number
    updates: int | None = None
    draw: int | None = None  # a test story, counted from 1

    def chosen(self, available: Iterable[str]) -> list[str]:
        tasks = list(available)
        if unknown := [task for task in self.tasks if task not in tasks]:
            raise InputError(f"this study has no task '{unknown[0]}'; it has {', '.join(tasks)}")
        return [task for task in tasks if task in self.tasks or not self.tasks]

    def trainers(self, usual_sets: int) -> list[Trainer]:
        """One per set, each with its own seed."""
        seeds = range(self.seed, self.seed + (self.sets or usual_sets))
        return [Trainer(self.output / "checkpoints", seed, self.updates) for seed in seeds]
