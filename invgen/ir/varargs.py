"""How variable arguments lie in memory: each has a tag for its type, and then its value."""

from __future__ import annotations

from msgspec import structs

from invgen import ir
from invgen.ir import formats
from invgen.ir.formats import Printed
from invgen.layout import INT, SIZE, DataModel, Layout, Scalar

END, POINTER, DOUBLE, OTHER = range(4)
"""The tag of an integer is its size."""
ANY = -1
"""The tag of `GIVEN`."""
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


GIVEN = "$arguments"
"""A constant that stands for the variable arguments of a function on its own. Only a format may take them."""
FITTING = "the variable arguments fit the format that they are printed with, and lie outside its target"
UNKNOWN = "reading variable arguments one by one, without the callers,"


def without_callers(function: ir.Function) -> tuple[ir.Function, ir.Global]:
    """Its last parameter, which only `va_start` reads, gives way to `GIVEN`."""
    *params, rest = function.params
    code = (
        structs.replace(item, value=ir.Addr(GIVEN))
        if isinstance(item, ir.Assign | ir.Store) and item.value == ir.Reg(rest)
        else item
        for item in function.code
    )
    alone = structs.replace(
        function,
        params=tuple(params),
        code=tuple(code),
        scope=tuple(tuple(key for key in keys if key != rest) for keys in function.scope),
        live=tuple(keys - {rest} for keys in function.live),
        assumptions=(*function.assumptions, FITTING),
        reads_rest=False,
    )
    variable = ir.Variable(GIVEN, GIVEN, Layout("struct given_arguments", STEP), True, VALUE)
    return alone, ir.Global(variable, ((0, INT, ir.Const(ANY)),), True)
