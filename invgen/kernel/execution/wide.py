"""Strings whose characters have more than one byte."""

from __future__ import annotations

from collections.abc import Iterator

from invgen import ir
from invgen.ir import fold
from invgen.kernel.execution.access import Access, Unproved
from invgen.kernel.symbolic import contents, memory, values
from invgen.kernel.symbolic.offsets import remainder
from invgen.kernel.symbolic.pieces import ZEROS, Loose
from invgen.kernel.symbolic.state import RAW, Block, State
from invgen.layout import Scalar
from invgen.logic.terms import NULL, Term, at_most, constant, equal


def spelled(access: Access, unit: int, pointer: Term) -> bytes | None:
    """The string, if each of its characters is known and lies in ASCII."""
    sym, start = access.place(pointer, constant(unit), writing=False)
    known = [] if start.sym else _spelled(access.state, access.state.blocks[sym], start.off, unit)
    plain = [character for character in known if character is not None and 0 <= character < 128]
    return bytes(plain[:-1]) if plain == known and plain[-1:] == [0] else None


def length(access: Access, unit: int, pointer: Term, limit: Term | None, origin: ir.Expr = fold.ZERO) -> Term:
    """Prove that the string, or its first `limit` characters, can be read. Gives how many there are.

    They must lie in each array that the expression `origin` goes through.
    """
    state = access.state
    if limit is not None and access.decide(equal(limit, NULL)):
        access.nothing_at(pointer)
        return NULL
    sym, start = access.place(pointer, constant(unit), writing=False)
    least, ends = _zeros(state, state.blocks[sym], start, unit)
    if not ends and limit is None:
        raise Unproved("deref", "reading a wide string that may not be terminated")
    if limit is not None and not ends:
        access.place(pointer, size := state.total([(limit, unit)]), writing=False)
        access.stay_inside(origin, pointer, size)
        return values.count_up_to(state, limit)
    most = min(state.model.largest, *(state.range(end)[1] - state.range(start)[0] for end in ends))
    count = state.between(least, int(most) // unit)
    size = state.total([(count, unit)])
    last = contents.end_of(state, start, size)
    state.facts.update((fact, None) for end in ends if (fact := at_most(last, end)).terms)
    access.stay_inside(origin, pointer, size.plus(unit))
    if limit is None:
        contents.note(state, sym, Loose(last, Scalar(unit, True), NULL, RAW))
    return count if limit is None else values.least(state, count, limit)


def _zeros(state: State, block: Block, start: Term, unit: int) -> tuple[int, list[Term]]:
    """How many characters are known not to be zero, and the places of some that are, at or after `start`."""
    known = [] if start.sym else _spelled(state, block, start.off, unit)
    least = next((index for index, value in enumerate(known) if not value), len(known))
    found = [start.plus(unit * known.index(0))] if 0 in known else []
    found += (
        at
        for at in dict.fromkeys(_candidates(state, block, start, unit))
        if remainder(state, [(at, 1), (start, -1)], unit) == 0
        and state.proves(at_most(start, at))
        and state.proves(at_most(at.plus(unit), block.size))
    )
    return least, found


def _spelled(state: State, block: Block, start: int, unit: int) -> list[int | None]:
    """The characters up to the first zero, as far as slots tell."""
    stop, found = min(state.range(block.size)[0], start + memory.MAX_SPELLED), []
    for at in range(start, int(stop) - unit + 1, unit):
        found.append(memory.known_bytes(block, at, unit))
        if found[-1] == 0:
            break
    return found


def _candidates(state: State, block: Block, start: Term, unit: int) -> Iterator[Term]:
    slots = [at for at, slot in block.slots.items() if slot.value == NULL and slot.scalar.size >= unit]
    yield from map(constant, sorted(slots)[-1:])
    for piece in (*block.pieces, *contents.gaps(block)[-1:]):
        if isinstance(piece, Loose) and piece.value == NULL and piece.scalar.size >= unit:
            yield piece.start
        elif getattr(piece, "shape", None) is ZEROS and state.proves(
            at_most(piece.start.plus(unit), piece.stop)
        ):
            yield from (piece.start, piece.stop.plus(-unit))
