"""How variable arguments lie in memory: each has a tag for its type, and then its value."""

from __future__ import annotations

from invgen.ir import formats
from invgen.ir.formats import Printed
from invgen.layout import INT, SIZE, DataModel, Scalar

END, POINTER, DOUBLE, OTHER = range(4)
"""The tag of an integer is its size."""
VALUE, STEP = 8, 16
MISMATCH = "a `va_list` that does not match its format"


def taken_by(item: Printed, model: DataModel) -> list[tuple[int, Scalar]]:
    """The tag and the type of each argument that a conversion takes."""
    stars = [(INT.size, INT)] * ((item.width == "*") + (item.precision == "*"))
    if item.letter in "sp":
        return [*stars, (POINTER, model.pointer)]
    if item.letter in "fFeEgGaA":
        return [*stars, (DOUBLE, SIZE)]
    size = max(shown_as(item, model).size, INT.size)
    return [*stars, (size, Scalar(size, item.letter in "di"))]


def shown_as(item: Printed, model: DataModel) -> Scalar:
    """The type that a number is converted to."""
    if item.letter in "fFeEgGaA":
        return SIZE
    return formats.integer("hh" if item.letter == "c" else item.modifier, item.letter in "di", model)
