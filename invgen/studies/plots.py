"""Reports and stories as PNG images."""

import cmath
import io
import math
import textwrap
from collections.abc import Mapping
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyArrowPatch

from invgen.studies.report import Report
from invgen.studies.stories.story import Graph, Step, Story

_MOST_PANELS = 24


def _png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=90)
    return image.getvalue()


def plot_report(report: Report) -> bytes:
    figure = _curves(report) if report.curves else _bars(report)
    figure.suptitle(report.title)
    return _png(figure)


def _bars(report: Report) -> Figure:
    rows = report.rows
    figure = Figure(figsize=(8, 1.6 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.task}: {row.setting}" for row in rows]
    axes.barh(labels, [row.mean for row in rows], xerr=[row.deviation for row in rows], label="ours")
    published = [math.nan if row.published is None else row.published for row in rows]
    axes.plot(published, labels, "D", color="tab:orange", label="published")
    axes.set(xlim=(0, 103), ylim=(len(rows) - 0.4, -0.6), xlabel="test accuracy (%)")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _curves(report: Report) -> Figure:
    figure = Figure(figsize=(4.5 * len(report.curves), 3.5), layout="constrained")
    for column, (quantity, curves) in enumerate(report.curves.items(), 1):
        axes = figure.add_subplot(1, len(report.curves), column)
        for network, values in curves.items():
            axes.plot(values, ".-", label=network)
        positive = [value for values in curves.values() for value in values if value > 0]
        if positive and max(positive) > 1000 * min(positive):
            axes.set_yscale("log")
        axes.set(xlabel="distance in edges", ylabel=quantity)
        axes.locator_params(axis="x", integer=True)
        axes.legend()
    return figure


def draw_story(story: Story) -> bytes:
    """One panel per sentence, for the first 24. A node keeps its place, and new edges are bold."""
    story = story[:_MOST_PANELS]
    relations = sorted({relation for step in story for _, relation, _ in step.graph.edges})
    palette = colormaps["tab10" if len(relations) <= 10 else "tab20"]
    colours = {relation: palette(index) for index, relation in enumerate(relations)}
    count = len(story[-1].graph.nodes)
    places = [cmath.rect(1, 2 * math.pi * node / count) for node in range(count)]
    columns = min(4, len(story))
    rows = math.ceil(len(story) / columns)
    figure = Figure(figsize=(3.4 * columns, 3.4 * rows + 0.6), layout="constrained")
    before = Graph()
    for number, step in enumerate(story, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(f"{number}. {_caption(step)}", fontsize=9)
        for edge in step.graph.edges:
            source, relation, target = edge
            bend = 0.1 + 0.3 * relations.index(relation) / len(relations)  # keeps parallel edges apart
            style = {"color": colours[relation], "linewidth": 0.8 if edge in before.edges else 2.4}
            _draw_edge(axes, places[source], places[target], bend, style)
        for name, place in zip(step.graph.nodes, places, strict=False):
            box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "grey"}
            axes.text(place.real, place.imag, name, ha="center", va="center", fontsize=8, bbox=box)
        axes.set(xlim=(-1.4, 1.4), ylim=(-1.4, 1.4))
        axes.set_axis_off()
        before = step.graph
    if relations:
        lines = [Line2D([], [], color=colour) for colour in colours.values()]
        figure.legend(lines, relations, loc="outside lower center", ncols=2 * columns)
    return _png(figure)


def _caption(step: Step) -> str:
    lines = [" ".join(step.words)]
    lines += [f"{' '.join(asked.words)}? {', '.join(asked.answer)}" for asked in step.questions[:2]]
    return "\n".join(textwrap.fill(line, 44) for line in lines)


def _draw_edge(axes: Axes, source: complex, target: complex, bend: float, style: Mapping[str, Any]) -> None:
    if source == target:
        axes.add_patch(Circle((1.15 * source.real, 1.15 * source.imag), bend / 2 + 0.08, fill=False, **style))
        return
    ends = (source.real, source.imag), (target.real, target.imag)
    arrow = {"arrowstyle": "-|>", "mutation_scale": 12, "shrinkA": 10, "shrinkB": 16, **style}
    axes.add_patch(FancyArrowPatch(*ends, connectionstyle=f"arc3,rad={bend}", **arrow))
