"""Strings that a structure holds but does not own, such as keys that are not copied."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from invgen.inference.library.usage import Member
from invgen.layout import BYTES, LITERAL, STRING
from invgen.logic.formula import Case, Cell, Formula, Items, Nul, Segment, Shape, field_symbol, shape_like
from invgen.logic.terms import Term

Owns = Callable[[Member], bool]


def borrowed(formula: Formula, owns: Owns, held: Collection[Term] = ()) -> Formula:
    """With a constant string wherever a member that owns nothing holds one. `held` are more such pointers."""
    return tuple(_case(case, owns, {*held, *_held(case, owns)}) for case in formula)


def _held(case: Case, owns: Owns) -> Iterator[Term]:
    return (value for cell in case.cells for f, value in cell.fields if not owns((cell.layout.bare, f.name)))


def _case(case: Case, owns: Owns, held: Collection[Term]) -> Case:
    ends = {part.base: part.place.plus(1) for part in case.contents if isinstance(part, Nul)}
    strings = {
        cell.address
        for cell in case.cells
        if cell.address in held
        if cell.layout == STRING or (cell.layout == BYTES and ends.get(cell.address) == cell.size)
    }
    atoms = (
        atom._replace(shape=_shape(atom.shape, owns))
        if isinstance(atom, Segment)
        else Cell(atom.address, LITERAL, atom.size)
        if atom.address in strings
        else atom
        for atom in case.atoms
    )
    contents = (
        part._replace(shape=_shape(part.shape, owns)) if isinstance(part, Items) else part
        for part in case.contents
        if part.base not in strings
    )
    return case._replace(atoms=tuple(atoms), contents=tuple(contents))


def _shape(shape: Shape, owns: Owns) -> Shape:
    """A bare pointer in an array has no member to tell by."""
    fields = () if shape.layout.is_scalar else shape.layout.pointers
    held = [Term(field_symbol(f)) for f in fields if not owns((shape.layout.bare, f.name))]
    return shape_like(shape, shape.layout, borrowed(shape.body, owns, held))
