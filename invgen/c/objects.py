"""The initial contents of globals, static locals and string literals."""

from __future__ import annotations

from collections.abc import Iterator

from invgen import ir
from invgen.c import types
from invgen.c.library.options import VARIABLES
from invgen.c.lower import functions, initializers
from invgen.c.symbols import Linker, Symbol
from invgen.c.types import NotModelled
from invgen.layout import BYTE, Scalar

Initial = tuple[int, Scalar, ir.Expr]


def lower(linker: Linker, symbol: Symbol) -> ir.Global:
    layout, align = linker.flattener.layout(symbol.type), linker.target.own_alignment(symbol.type)
    variable = ir.Variable(symbol.key, symbol.name, layout, True, max(align, symbol.align))
    exposed = not symbol.static and not symbol.constant
    return ir.Global(
        variable, _initial(linker, symbol), symbol.constant, exposed, types.holds_pointers(symbol.type)
    )


def _initial(linker: Linker, symbol: Symbol) -> tuple[Initial, ...] | None:
    if symbol.text is not None:
        return tuple(_characters(0, symbol.text, symbol.type))
    if (
        not symbol.defined
        and symbol.name in VARIABLES
        and isinstance(symbol.type, types.Integer | types.Pointer)
    ):
        return ((0, linker.target.scalar_of(symbol.type), ir.Const(VARIABLES[symbol.name])),)
    if not symbol.definition:
        return () if symbol.defined else None
    assert symbol.scope
    reader = functions.reader(linker, symbol.scope, symbol.span)
    reader.offset = symbol.offset
    initial: dict[int, Initial] = {}
    for part, item in initializers.flatten(reader, symbol.type, symbol.definition).items:
        if isinstance(item, bytes):
            initial.update((cell[0], cell) for cell in _characters(part.offset, item, part.type))
            continue
        value = reader.convert(reader.value(item), part.type)
        if part.bits and isinstance(value.expr, ir.Const):
            _set_bits(initial, 8 * part.offset + part.bits[0], part.bits[1], value.expr.value)
            continue
        if reader.lines or part.bits or isinstance(part.type, types.Record):
            raise NotModelled("a static initialiser of this form")
        initial[part.offset] = part.offset, reader.target.scalar_of(part.type), value.expr
    return tuple(initial.values())


def _set_bits(initial: dict[int, Initial], first: int, width: int, value: int) -> None:
    for index in range(width):
        offset, shift = divmod(first + index, 8)
        old = initial.get(offset, (0, BYTE, ir.Const(0)))[2]
        byte = old.value if isinstance(old, ir.Const) else 0
        initial[offset] = offset, BYTE, ir.Const(byte & ~(1 << shift) & 255 | (value >> index & 1) << shift)


def _characters(offset: int, text: bytes, array: types.Type) -> Iterator[Initial]:
    assert isinstance(array, types.Array) and isinstance(array.item, types.Integer)
    scalar = array.item.scalar
    for at in range(0, len(text), scalar.size):
        yield (
            offset + at,
            scalar,
            ir.Const(scalar.wrap(int.from_bytes(text[at : at + scalar.size], "little"))),
        )
