"""The rule for a cell: a whole block, a loan of some of its bytes, or a constant string."""

from __future__ import annotations

from msgspec.structs import replace

from invgen.kernel.certificate import Read
from invgen.kernel.entailment.goals import Goal, Loan, Resource
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import locate, quotient
from invgen.kernel.symbolic.pieces import Home
from invgen.kernel.symbolic.state import Kind
from invgen.layout import INT, LITERAL, STREAM
from invgen.logic.formula import Cell
from invgen.logic.terms import NULL, Term, at_most, constant, equal

_SHARED = (Kind.CONSTANT, Kind.FUNCTION)
"""Blocks that need not lie apart."""


def take(judge: Judge, goal: Goal, cell: Cell) -> Goal | None:
    """From `H |- G` conclude `x |-> v * H |- x |-> w * G`, if the block has the size and the fields of `w`."""
    state, layout, address = judge.state, cell.layout, cell.address.substitute(goal.values)
    is_part = layout == LITERAL or (layout.is_lent and judge.lending)
    if (place := locate(state, address) if is_part or address.sym in state.blocks else None) is None:
        return None
    sym, offset = place
    block = state.blocks[sym]
    is_stream = block.size == constant(STREAM.size)
    if sym in goal.used or is_stream != (layout.size == STREAM.size):
        return None
    if layout == LITERAL:
        return _literal(judge, goal, cell, sym, offset)
    result: Goal | None
    taken: Resource
    if is_part and is_stream:
        is_free = offset == NULL and all(loan.home.block != sym for loan in goal.loans)
        result, size = goal if is_free and block.is_writable else None, block.size
        taken = Loan(address, Home(sym, offset, size))
    elif is_part:
        result, size = _loan(judge, goal, cell, sym, offset)
        taken = Loan(address, Home(sym, offset, size), layout.is_read)
    elif (
        offset != NULL
        or any(loan.home.block == sym for loan in goal.loans if judge.lending)
        or block.kind is not (Kind.LENT if layout.is_lent else Kind.HEAP)
        or block.protected != layout.is_read
        or (block.layout in judge.watched and block.layout != layout)
    ):
        return None
    else:
        result = judge.with_size(goal, cell, sym, offset) if cell.width else goal
        result, size, taken = result and sized(judge, result, cell, block.size), block.size, sym
    if result is not None and layout.is_string:
        end = state.total([(offset, 1), (size, 1)])
        if not any(judge.proves(at_most(at.plus(1), end)) for at in contents.zeros_from(state, sym, offset)):
            return None
    for field, term in cell.fields:
        if result is not None:
            result = judge.unify(
                result, term, judge.value(Read(sym, offset.plus(field.offset), field.scalar))
            )
    return result and replace(result, used=result.used | {taken})


def sized(judge: Judge, goal: Goal, cell: Cell, size: Term) -> Goal | None:
    """The cell has this many bytes."""
    layout = cell.layout
    if cell.width:
        a, b = goal.value(cell.size), goal.value(cell.width)
        is_product = a and b and judge.holds(goal, equal(judge.state.product(a, b), size))
        return goal.needing(at_most(NULL, cell.size), at_most(NULL, cell.width)) if is_product else None
    if cell.size != constant(layout.size) and not judge.holds(goal, at_most(constant(layout.size), size)):
        return None
    count = quotient(judge.state, [(size, 1)], layout.unit) if layout.is_many else size
    return count and judge.unify(goal, cell.size, count)


def _loan(judge: Judge, given: Goal, cell: Cell, sym: str, offset: Term) -> tuple[Goal | None, Term]:
    """The bytes of a lent cell lie in the block and in no other loan. Also gives how many they are."""
    state, block = judge.state, judge.state.blocks[sym]
    if (goal := judge.with_size(given, cell, sym, offset)) is None:
        return None, NULL
    size = state.total([(cell.size.substitute(goal.values), cell.layout.unit)])
    stop = contents.end_of(state, offset, size)
    inside = [at_most(NULL, offset), at_most(NULL, size), at_most(stop, block.size)]
    inside += [at_most(offset.plus(1), block.size)] * (offset != NULL)
    is_allowed = block.is_writable or (cell.layout.is_read and block.kind not in _SHARED)
    if not is_allowed or not all(judge.holds(goal, fact) for fact in inside):
        return None, size
    for other in (loan.home for loan in goal.loans if loan.home.block == sym):
        end = contents.end_of(state, other.start, other.size)
        overlaps = state.allows(at_most(offset.plus(1), end), at_most(other.start.plus(1), stop))
        if overlaps or state.allows(equal(offset, other.start)):
            return None, size
    return sized(judge, goal, cell, size), size


def _literal(judge: Judge, given: Goal, cell: Cell, sym: str, offset: Term) -> Goal | None:
    """Its last byte is a zero of a constant. It takes nothing from the heap."""
    state = judge.state
    if state.blocks[sym].kind is not Kind.CONSTANT or not judge.holds(given, at_most(NULL, offset)):
        return None
    if (goal := judge.with_size(given, cell, sym, offset)) is None:
        return None
    last = contents.end_of(state, offset, cell.size.substitute(goal.values)).plus(-1)
    if not contents.is_zero(state, sym, last):
        return None
    return goal.needing(at_most(cell.size, constant(INT.high)), at_most(offset, last))
