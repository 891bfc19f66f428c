"""Lays a picture out: a list runs to the right, and what else a cell points to starts a row below."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from invgen.results import Box, Picture

WIDTH, LINE, GAP, MARGIN = 116, 18, 44, 22


class Placed(NamedTuple):
    box: Box
    x: int
    y: int
    labels: list[str]
    """The variables that point to it."""

    @property
    def height(self) -> int:
        return LINE * (len(self.box.fields) + 1) + 4


class Drawing(NamedTuple):
    boxes: list[Placed]
    arrows: list[str]
    """SVG paths."""
    others: list[str]
    """The variables that point to no box, each with its value."""
    width: int
    height: int


def draw(picture: Picture) -> Drawing:
    boxes = {box.id: box for box in picture.boxes}
    labels: dict[str, list[str]] = defaultdict(list)
    others = []
    for name, text, target in picture.variables:
        if target in boxes:
            labels[target].append(f"{name} ({text})" if text else name)
        else:
            others.append(f"{name} = {'a block not shown' if target else text}")
    grid = _grid(boxes, list(labels))
    placed: dict[str, Placed] = {}
    bottom = 0
    for row in sorted({row for row, _ in grid.values()}):
        members = [id for id in grid if grid[id][0] == row]
        y = bottom + 14 + 14 * max(len(labels[id]) for id in members)
        for id in members:
            placed[id] = Placed(boxes[id], MARGIN + grid[id][1] * (WIDTH + GAP), y, labels[id])
        bottom = max(y + placed[id].height for id in members) + 10
    arrows = [
        _arrow(source, index, placed[target])
        for source in placed.values()
        for index, (_, _, target) in enumerate(source.box.fields)
        if target in placed
    ]
    width = max((item.x for item in placed.values()), default=0) + WIDTH + GAP
    return Drawing(list(placed.values()), arrows, others, width, bottom + 26)


def _grid(boxes: dict[str, Box], named: list[str]) -> dict[str, tuple[int, int]]:
    """The row and column of each box. Structures start where nothing else leads."""
    targets = {target for box in boxes.values() for _, _, target in box.fields if target != box.id}
    grid: dict[str, tuple[int, int]] = {}

    def place(id: str, row: int, column: int) -> None:
        grid[id] = row, column
        children = sorted(
            (target for _, _, target in boxes[id].fields if target in boxes),
            key=lambda target: (
                boxes[target].type != boxes[id].type or boxes[target].nested != boxes[id].nested
            ),
        )
        for child in children:
            if child not in grid:
                straight = (row, column + 1) not in grid.values()
                place(child, row if straight else free_row(), column + 1)

    def free_row() -> int:
        return max((row for row, _ in grid.values()), default=-1) + 1

    for id in sorted([*named, *boxes], key=lambda id: id in targets):
        if id not in grid:
            place(id, free_row(), 0)
    return grid


def _arrow(source: Placed, index: int, target: Placed) -> str:
    x, y = source.x + WIDTH - 9, source.y + LINE * (index + 1) + LINE // 2 + 1
    if target.x > source.x:
        end, level = target.x, target.y + LINE // 2
        if target.y == source.y and target.x > source.x + WIDTH + GAP:
            low = source.y + max(source.height, target.height) + 34
            return f"M{x},{y} C{x + 40},{low} {end - 20},{low} {end + 10},{target.y + target.height}"
        return f"M{x},{y} C{x + 38},{y} {end - 30},{level} {end},{level}"
    if target.y > source.y:
        end = target.x + WIDTH - 12
        return f"M{x},{y} C{x + 40},{y} {end + 22},{target.y - 30} {end},{target.y}"
    low = max(source.y + source.height, target.y + target.height) + 28
    end = target.x + WIDTH // 2
    return f"M{x},{y} C{x + 10},{low} {end + 20},{low} {end},{target.y + target.height}"
