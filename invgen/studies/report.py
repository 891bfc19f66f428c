"""The figures that a study measured."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from statistics import fmean, pstdev

from invgen.studies.stories.story import Story

FORMAT = 1


@dataclass(frozen=True)
class Row:
    task: str
    setting: str
    accuracies: tuple[float, ...]  # on test data, in percent, one per set
    published: float | None
    cpu_seconds: float  # of training, over all sets; 0 if an earlier row has the same models

    @property
    def mean(self) -> float:
        return fmean(self.accuracies)

    @property
    def deviation(self) -> float:
        return pstdev(self.accuracies)


@dataclass(frozen=True)
class Report:
    title: str
    rows: list[Row]
    summary: str = ""
    # For each quantity and network, its value at distance 0, 1, 2 and so on.
    curves: Mapping[str, Mapping[str, list[float]]] = field(default_factory=dict)
    drawings: Mapping[str, Story] = field(default_factory=dict)  # by file name, as a model retold them

    def table(self) -> str:
        lines = [("task", "setting", "ours %", "published %", "sets", "training CPU s")]
        for row in self.rows:
            ours = f"{row.mean:.2f}" + (f" +- {row.deviation:.2f}" if len(row.accuracies) > 1 else "")
            published = "-" if row.published is None else f"{row.published:.1f}"
            seconds = f"{row.cpu_seconds:.1f}" if row.cpu_seconds else "-"
            lines.append((row.task, row.setting, ours, published, str(len(row.accuracies)), seconds))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([self.title, *body, self.summary]).rstrip()

    def as_json(self, settings: Mapping[str, object]) -> str:
        rows = [asdict(row) | {"mean": row.mean, "deviation": row.deviation} for row in self.rows]
        content = {"title": self.title, "summary": self.summary, "rows": rows, "curves": self.curves}
        return json.dumps({"format": FORMAT, **settings, **content}, indent=1) + "\n"
