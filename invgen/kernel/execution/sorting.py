"""What is known of an array once its items have been put in any order: whatever held of them all."""

from __future__ import annotations

from collections.abc import Iterator

from invgen.kernel.prover import Prover
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import quotient, remainder
from invgen.kernel.symbolic.pieces import ZEROS, Slice
from invgen.kernel.symbolic.state import State
from invgen.layout import LITERAL, STRING, Field, Layout
from invgen.logic.formula import Case, Cell, Items, Shape, field_symbol, items
from invgen.logic.terms import NULL, Term


def permute(prover: Prover, state: State, sym: str, start: Term, count: Term, stride: int) -> None:
    """The items are gathered into one slice. If they fit none, they are overwritten."""
    size, offset = state.total([(count, stride)]), remainder(state, [(start, 1)], stride)
    low = None if offset is None else quotient(state, [(start.plus(-offset), 1)], stride)
    for shape, args in _shapes(state, sym, stride) if low else ():
        assert low and offset is not None
        base, high = Term(sym, state.blocks[sym].start), state.total([(low, 1), (count, 1)])
        goal = prover.find(state, Case(contents=(Items(shape, base, offset, low, high, args),)))
        if goal is not None and sym not in goal.used:
            stop = contents.end_of(state, start, size)
            goal.take_from(state)
            contents.forget(state, sym, start, stop)
            block = state.blocks[sym]
            state.blocks[sym] = block._replace(pieces=(*block.pieces, Slice(shape, start, stop, args)))
            return
    contents.fill(state, sym, start, size, False)


def _shapes(state: State, sym: str, stride: int) -> Iterator[tuple[Shape, tuple[Term, ...]]]:
    """Those of the block's slices, and then strings."""
    for piece in state.blocks[sym].slices:
        if piece.shape is not ZEROS and piece.stride == stride and not piece.shape.uses_address:
            yield piece.shape, piece.args
    field = Field("[0]", 0, state.model.pointer, "char")
    holds_pointers = any(slot.scalar.pointer for slot in state.blocks[sym].slots.values())
    for text in (LITERAL, STRING) if stride == field.scalar.size and holds_pointers else ():
        body = Case(("size",), (), (Cell(Term("text"), text, Term("size")),))
        yield (
            items(
                Layout("char *", stride, (field,)),
                NULL,
                0,
                NULL,
                NULL,
                (body,),
                {"text": field_symbol(field)},
            ).shape,
            (),
        )
