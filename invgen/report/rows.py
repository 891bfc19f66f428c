"""What fits into a picture: the nearest blocks, and of each its fields, and its arrays with like items as one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from invgen.heap.snapshot import Block, is_junk
from invgen.layout import BYTE, Array, Field
from invgen.logic.formula import SIZEOF
from invgen.logic.terms import Term, constant
from invgen.results import Box, Picture

MAX_BOXES = 24
MAX_FIELDS = 6
MAX_ROWS = 12
UNKNOWN, TERMINATOR = Term("?"), Term("'\\0'")
Row = tuple[Field, Term]


def title(block: Block) -> str:
    layout = block.layout
    if layout.is_many:
        return f"{layout.bare.removesuffix('[]')}[{block.size // layout.unit}]"
    return f"{layout.bare}({block.size})" if layout.is_bytes else layout.bare


def rows(block: Block) -> list[Row]:
    """Pointers are the last to be left out."""
    layout = block.layout
    fields = [
        f for f in layout.fields if not any(a.offset <= f.offset < a.stop(block.size) for a in layout.arrays)
    ]
    kept = sorted(fields, key=lambda field: not field.scalar.pointer)[:MAX_FIELDS]
    found = [(field, block.fields[field.offset]) for field in fields if field in kept]
    for array in layout.arrays:
        found += _text(block, array) if array.is_text else _items(block, array)
    found += [(SIZEOF, constant(block.size))] * (0 < layout.size < block.size)
    kept = [field for field, _ in sorted(found, key=lambda row: row[1].sym[:1] != "@")][:MAX_ROWS]
    return [row for row in found if row[0] in kept]


def _indices(array: Array, first: int, stop: int) -> str:
    return f"{array.path}[{first}]" if stop == first + 1 else f"{array.path}[{first}..{stop - 1}]"


def _text(block: Block, array: Array) -> Iterator[Row]:
    """Up to its first terminator."""
    count = array.stop(block.size) - array.offset
    size = block.text_size(array.offset) or (count if block.layout.is_string else 0)
    length = size - 1 if 0 < size <= count else count
    if length:
        yield Field(_indices(array, 0, length), array.offset, BYTE), UNKNOWN
    if length < count:
        yield Field(_indices(array, length, length + 1), array.offset + length, BYTE), TERMINATOR


def _items(block: Block, array: Array) -> Iterator[Row]:
    stride = array.item.size

    def item(run: tuple[int, int]) -> list[Row]:
        part = block.part(array.offset + run[0] * stride, array.item, UNKNOWN.sym)
        shown = [(field, UNKNOWN if is_junk(v) and v.sym[1:2] != "!" else v) for field, v in rows(part)]
        return [row for row in shown if row[1] != UNKNOWN] or [(Field("[0]", 0, BYTE), UNKNOWN)]

    runs = block.runs(array.offset, stride, 0, (array.stop(block.size) - array.offset) // stride)
    for shown, group in groupby(runs, item):
        alike = list(group)
        indices = _indices(array, alike[0][0], sum(alike[-1]))
        for field, value in shown:
            is_whole = field.name == "[0]" and not array.item.item
            name = "" if is_whole else field.name if field.name[0] == "[" else "." + field.name
            yield field._replace(name=indices + name), value


def cropped(variables: list[tuple[str, str, str]], boxes: list[Box]) -> Picture:
    """Keeps the lost blocks and those nearest to a variable, in their order."""
    by_id = {box.id: box for box in boxes}
    near = [box.id for box in boxes if box.state == "lost"][: MAX_BOXES // 2]
    near += [target for _, _, target in variables if target in by_id]
    kept: set[str] = set()
    for id in near:
        if id not in kept and len(kept) < MAX_BOXES:
            kept.add(id)
            near += [target for _, _, target in by_id[id].fields if target in by_id]
    kept.update([box.id for box in boxes if box.id not in kept][: MAX_BOXES - len(kept)])
    return Picture(
        tuple(variables), tuple(box for box in boxes if box.id in kept), hidden=len(boxes) - len(kept)
    )
