"""Reading and writing a block at any offset, with all that is known of it. Bounds are the caller's concern.

An operation that needs a case split raises `Undecided` before it has any effect.
"""

from __future__ import annotations

from collections.abc import Iterator

from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.offsets import remainder
from invgen.kernel.symbolic.pieces import ZEROS, Cut, Loose, Open, Piece, Slice, Text
from invgen.kernel.symbolic.state import RAW, TYPED, Block, Slot, State, Undecided
from invgen.layout import Scalar
from invgen.logic.formula import Shape
from invgen.logic.terms import NULL, Term, at_most, constant, differ, equal

MAX_COMPARED = 24
"""With more slots than this in reach of an access, the solver is not asked about each."""
MAX_NOTES = 6
"""How many numbers and strings a block remembers beside its slots."""
MAX_GAPS = 8


def end_of(state: State, start: Term, size: Term) -> Term:
    return state.total([(start, 1), (size, 1)]) if size.sym else start.plus(size.off)


def _may_overlap(state: State, piece: Piece, start: Term, stop: Term) -> bool:
    ends = (piece.start, stop), (start, piece.stop), (piece.start, piece.stop), (start, stop)
    return state.allows(*(at_most(low.plus(1), high) for low, high in ends))


def _is_within(state: State, start: Term, stop: Term, low: Term, high: Term) -> bool:
    return state.proves(at_most(low, start)) and state.proves(at_most(stop, high))


def _near(state: State, block: Block, start: Term, stop: Term) -> list[Loose]:
    """The slots that the ranges of the symbols do not keep out of these bytes."""
    low, high = state.range(start)[0], state.range(stop)[1]
    return [
        Loose(constant(at), *s) for at, s in block.slots.items() if at < high and low < at + s.scalar.size
    ]


def _is_structured(block: Block) -> bool:
    """Whether it is worth a case split to keep what is known of each item."""
    return any(piece.shape is not ZEROS for piece in block.slices) or any(
        array.item.pointers for array in block.layout.arrays
    )


def gaps(block: Block) -> list[Slice]:
    """What the `zero` flag says."""
    found, done = [], 0
    for at in sorted(block.slots) if block.zero else ():
        found += [Slice(ZEROS, constant(done), constant(at))] * (done < at)
        done = at + block.slots[at].scalar.size
    return found + [Slice(ZEROS, constant(done), block.size)] * (block.zero and block.size != constant(done))


def _without_flag(block: Block) -> Block:
    found = gaps(block)
    if len(found) > MAX_GAPS or any(array.is_text and array.path for array in block.layout.arrays):
        block = memory.spelled(block)
    return block._replace(zero=False, pieces=(*block.pieces, *found[-MAX_GAPS:]))


def _ignores(shape: Shape, offset: int, size: int) -> bool:
    """The body says nothing of these bytes of an item."""
    fields = (f.offset < offset + size and offset < f.offset + f.scalar.size for f in shape.fields)
    return offset + size <= shape.layout.size and not any(fields) and not shape.describes_bytes


def _is_unaffected(state: State, piece: Slice, start: Term, stop: Term) -> bool:
    inner = remainder(state, [(start, 1), (piece.start, -1)], piece.stride) if start.sym == stop.sym else None
    return inner is not None and _ignores(piece.shape, inner, stop.off - start.off)


def expose(state: State, sym: str, start: Term, stop: Term) -> None:
    """Split until each slice lies inside these bytes or outside. An item that holds them, or an edge, is opened."""
    for piece in state.blocks[sym].slices:
        if piece.shape is ZEROS or not _may_overlap(state, piece, start, stop):
            continue
        if _is_unaffected(state, piece, start, stop):
            continue
        is_small = start.sym == stop.sym and stop.off - start.off <= piece.stride
        for edge in (start, stop):
            inner = remainder(state, [(edge, 1), (piece.start, -1)], piece.stride)
            if inner is None:
                continue
            at = edge.plus(-inner)
            if inner or (is_small and edge is start):
                if state.decide(at_most(piece.start, at)) and state.decide(
                    at_most(at.plus(piece.stride), piece.stop)
                ):
                    raise Undecided(Open(sym, piece, at))
            elif state.decide(at_most(piece.start.plus(1), at)) and state.decide(
                at_most(at.plus(1), piece.stop)
            ):
                raise Undecided(Cut(sym, piece, at))


# Reading


def load(state: State, sym: str, offset: Term, scalar: Scalar, alias: str = TYPED) -> Term:
    block, stop = state.blocks[sym], offset.plus(scalar.size)
    if not offset.sym and (not block.pieces or memory.knows(block, offset.off, scalar.size)):
        return memory.read(state, sym, offset.off, scalar, alias)
    known = [piece for piece in block.pieces if isinstance(piece, Loose)]
    near = _near(state, block, offset, stop)
    known = [
        piece for piece in known + near * (len(near) <= MAX_COMPARED) if piece.scalar.size == scalar.size
    ]
    careful = scalar.pointer or _is_structured(block)
    known.sort(key=lambda piece: piece.start != offset)
    for piece in known:
        same = equal(piece.start, offset)
        if state.decide(same) if careful else piece.start.sym and state.proves(same):
            return memory.as_read(state, Slot(*piece[1:]), scalar, alias)
    expose(state, sym, offset, stop)
    for zeros in (piece for piece in (*block.slices, *gaps(block)[-MAX_GAPS:]) if piece.shape is ZEROS):
        test = state.decide if careful and _may_overlap(state, zeros, offset, stop) else state.proves
        if test(at_most(zeros.start, offset)) and test(at_most(stop, zeros.stop)):
            return NULL
    if scalar.size == 1 and any(state.decide(equal(offset, end)) for end in terminators(state, block)):
        return NULL
    value = _from_table(state, block, near, Loose(offset, scalar, NULL, alias)) or state.unknown(scalar)
    if offset.sym:
        state.blocks[sym] = _noted(block, Loose(offset, scalar, value, alias))
    else:
        state.blocks[sym] = block._replace(slots={**block.slots, offset.off: Slot(scalar, value, alias)})
    return value


def _from_table(state: State, block: Block, near: list[Loose], read: Loose) -> Term | None:
    """A number between the least and the greatest of a block that is an array of known numbers."""
    offset, scalar, _, alias = read
    if scalar.pointer or not near or block.size.sym or remainder(state, [(offset, 1)], scalar.size) != 0:
        return None
    slots = block.slots
    if any(
        s.scalar != scalar or s.value.sym or at % scalar.size or memory.is_punned(s, scalar, alias)
        for at, s in slots.items()
    ):
        return None
    if not block.zero and len(slots) * scalar.size < block.size.off:
        return None
    values = [slot.value.off for slot in slots.values()] + [0] * (len(slots) * scalar.size < block.size.off)
    return state.between(min(values), max(values))


def _noted(block: Block, piece: Piece) -> Block:
    """With one more piece. Of many numbers and strings the oldest string and the newest of all are kept."""
    pieces = [*block.pieces, piece] if piece not in block.pieces else list(block.pieces)
    if not _is_structured(block):
        notes = [p for p in pieces if isinstance(p, Text) or (isinstance(p, Loose) and not p.scalar.pointer)]
        if len(notes) > MAX_NOTES:
            pieces.remove(next((p for p in notes if _zero_of(p) is None), notes[1]))
    return block._replace(pieces=tuple(pieces))


def note(state: State, sym: str, piece: Loose) -> None:
    """Remembers a value that was found. One at a plain offset is known already, or not worth a slot."""
    if piece.start.sym:
        state.blocks[sym] = _noted(state.blocks[sym], piece)


def _zero_of(piece: Piece) -> Term | None:
    if isinstance(piece, Text):
        return piece.end
    return (
        piece.start if isinstance(piece, Loose) and piece.value == NULL and piece.scalar.size == 1 else None
    )


def terminators(state: State, block: Block) -> list[Term]:
    """Places of zero bytes that may end a string: those that were noted, and the last that is plainly known."""
    found = [end for piece in block.pieces if (end := _zero_of(piece))]
    zeros = (piece for piece in (*block.slices, *gaps(block)[-1:]) if piece.shape is ZEROS)
    found += [z.stop.plus(-1) for z in zeros if state.proves(at_most(z.start.plus(1), z.stop))][-1:]
    slots = [at for at, slot in block.slots.items() if slot.value == NULL and slot.scalar.size == 1]
    return list(dict.fromkeys(found + [constant(max(slots))] if slots else found))


def zeros_from(state: State, sym: str, offset: Term) -> Iterator[Term]:
    """Zero bytes at or after `offset`, the likeliest ends of a string first."""
    block = state.blocks[sym]
    found = [end for piece in reversed(block.pieces) if (end := _zero_of(piece))]
    if not offset.sym and (lengths := memory.string_lengths(state, block, offset.off)):
        found.append(offset.plus(lengths[1]))
    for zeros in (piece for piece in (*block.slices, *gaps(block)[-MAX_GAPS:]) if piece.shape is ZEROS):
        ends = [constant(a.offset + a.length - 1) for a in block.layout.arrays if a.is_text and a.length]
        found += [at for at in (zeros.start, offset, *ends) if _is_within(state, at, at.plus(1), *zeros[1:3])]
    found += terminators(state, block)
    return (end for end in dict.fromkeys(found) if state.proves(at_most(offset, end)))


def is_zero(state: State, sym: str, offset: Term) -> bool:
    """Whether the block has a byte there, and it is zero."""
    block = state.blocks[sym]
    if not offset.sym and memory.known_bytes(block, offset.off, 1) == 0:
        return _is_within(state, offset, offset.plus(1), NULL, block.size)
    zeros = (piece for piece in (*block.slices, *gaps(block)[-MAX_GAPS:]) if piece.shape is ZEROS)
    ends = sorted(terminators(state, block), key=lambda end: end != offset)
    return any(state.proves(equal(end, offset)) for end in ends) or any(
        _is_within(state, offset, offset.plus(1), piece.start, piece.stop) for piece in zeros
    )


def length(state: State, sym: str, offset: Term) -> Term | None:
    """The length of the string at `offset`, if the block is known to hold its terminator."""
    expose(state, sym, offset, offset.plus(1))
    block = state.blocks[sym]
    for text in (piece for piece in block.pieces if isinstance(piece, Text)):
        if _is_within(state, offset, offset, text.start, text.end):
            return _measured(state, state.total([(text.end, 1), (offset, -1)]))
    known = None if offset.sym else memory.string_lengths(state, block, offset.off)
    if known and known[0] == known[1]:
        return constant(known[0])
    ends = list(zeros_from(state, sym, offset))
    if not ends and not any(state.decide(at_most(offset, end)) for end in terminators(state, block)):
        return None
    most = min(state.model.largest, *(state.range(end)[1] - state.range(offset)[0] for end in ends))
    result = state.between(known[0] if known else min(_starts_filled(state, block, offset), most), most)
    last = end_of(state, offset, result)
    state.facts.update((fact, None) for end in ends if (fact := at_most(last, end)).terms)
    state.blocks[sym] = _noted(block, Text(offset, last))
    return result


def _measured(state: State, count: Term) -> Term:
    """A number that is known to be a length. Its range says so, as that of a `size_t` must."""
    if count.sym:
        low, high = state.range(count)
        state.ranges[count.sym] = max(low, 0) - count.off, min(high, state.model.largest) - count.off
    return count


def _starts_filled(state: State, block: Block, offset: Term) -> bool:
    known = (*block.pieces, *_near(state, block, offset, offset.plus(1))[:MAX_COMPARED])
    first = (p.value for p in known if isinstance(p, Loose) and p.start == offset and p.scalar.size == 1)
    return any(state.proves(differ(value, NULL)) for value in first)


# Writing


def _surviving(
    state: State, piece: Piece, start: Term, stop: Term, zero: bool, careful: bool
) -> list[Piece] | None:
    """What is left of a piece after a write, of zeros or of anything. None if what it owns may be lost."""
    if not _may_overlap(state, piece, start, stop):
        return [piece]
    if isinstance(piece, Text):
        last = Text(piece.end, piece.end)
        return [last] if zero or not _may_overlap(state, last, start, stop) else []
    if isinstance(piece, Slice) and piece.shape is not ZEROS:
        return [piece] if _is_unaffected(state, piece, start, stop) else None if piece.shape.owns else []
    if zero and (isinstance(piece, Slice) or _zero_of(piece)):
        return [piece]
    careful |= isinstance(piece, Loose) and piece.scalar.pointer and bool(piece.value.sym)
    if careful and (state.decide(at_most(stop, piece.start)) or state.decide(at_most(piece.stop, start))):
        return [piece]
    if isinstance(piece, Loose):
        return []
    test = state.decide if careful else state.proves
    parts = [
        Slice(ZEROS, *ends)
        for ends in ((piece.start, start), (stop, piece.stop))
        if ends[0] != ends[1] and test(at_most(*ends))
    ]
    return [part for part in parts if _is_within(state, part.start, part.stop, piece.start, piece.stop)]


def _overwritten(
    state: State, block: Block, start: Term, stop: Term, zero: bool, careful: bool
) -> tuple[Block, bool]:
    """The block without the pieces in these bytes, and whether one that owns something is among them.

    Its slots and its flag are left to `memory` if the bytes are plain numbers.
    """
    if start.sym or stop.sym:
        block = _without_flag(block)
        near = _near(state, block, start, stop)
        if len(near) > MAX_COMPARED:
            is_clear = not _may_overlap(state, _hull(near), start, stop)
            asked = [p for p in near if p.scalar.pointer and p.value.sym] + [p for p in near if _zero_of(p)][
                -2:
            ]
            kept = near if is_clear else [p for p in asked if _surviving(state, p, start, stop, zero, False)]
        else:
            kept = [p for p in near if _surviving(state, p, start, stop, zero, careful)]
        gone = {piece.start.off for piece in near} - {piece.start.off for piece in kept}
        block = block._replace(slots={at: slot for at, slot in block.slots.items() if at not in gone})
    left = [_surviving(state, piece, start, stop, zero, careful) for piece in block.pieces]
    return block._replace(pieces=tuple(piece for pieces in left for piece in pieces or ())), None in left


def _hull(slots: list[Loose]) -> Slice:
    return Slice(ZEROS, constant(min(s.start.off for s in slots)), constant(max(s.stop.off for s in slots)))


def store(state: State, sym: str, offset: Term, scalar: Scalar, value: Term, alias: str = TYPED) -> None:
    block, lost = state.blocks[sym], False
    if offset.sym or block.pieces:
        stop, careful = offset.plus(scalar.size), scalar.pointer or _is_structured(block)
        expose(state, sym, offset, stop)
        block, lost = _overwritten(state, block, offset, stop, value == NULL, careful)
    state.lost |= lost
    state.blocks[sym] = _holding(block, Loose(offset, scalar, value, alias))


def _holding(block: Block, piece: Piece) -> Block:
    if isinstance(piece, Loose) and not piece.start.sym:
        return memory.written(block, piece.start.off, *piece[1:])
    return block if isinstance(piece, Slice) and piece.start == piece.stop else _noted(block, piece)


def fill(state: State, sym: str, start: Term, size: Term, zero: bool) -> None:
    """Write zeros, or any bytes."""
    stop = end_of(state, start, size)
    expose(state, sym, start, stop)
    block, is_plain = state.blocks[sym], not start.sym and not stop.sym
    is_spelled = is_plain and zero and (size.off <= memory.MAX_SPELLED or block.zero)
    block = block if is_spelled or not is_plain else _kept_zeros(block)
    block, lost = _overwritten(state, block, start, stop, zero, _is_structured(block))
    if zero and start == NULL and stop == block.size:
        block = block._replace(slots={}, zero=True, pieces=())
    elif is_spelled:
        block = memory.zeroed(block, start.off, size.off, state.model.pointer)
    else:
        block = memory.forgotten(block, start.off, size.off) if is_plain else block
        if zero:
            block = _holding(block, Text(start, start) if size == constant(1) else Slice(ZEROS, start, stop))
    state.lost |= lost
    state.blocks[sym] = block


def _kept_zeros(block: Block) -> Block:
    """A block that is about to lose its flag keeps what the flag says of its arrays."""
    if not block.zero or not block.layout.arrays:
        return block
    return memory.spelled(block)._replace(pieces=_without_flag(block).pieces)


def forget(state: State, sym: str, start: Term = NULL, stop: Term | None = None) -> None:
    """Anything was written to these bytes, or to all. It splits no case."""
    block = state.blocks[sym]
    if stop is None:
        state.lost |= state.owns_something(block)
        state.blocks[sym] = block._replace(slots={}, zero=False, pieces=())
        return
    if start.sym or stop.sym:
        block = _without_flag(block)
        near = {p.start.off for p in _near(state, block, start, stop) if _may_overlap(state, p, start, stop)}
        block = block._replace(slots={at: slot for at, slot in block.slots.items() if at not in near})
    else:
        block = memory.forgotten(block, start.off, stop.off - start.off)
    gone = tuple(piece for piece in block.pieces if _may_overlap(state, piece, start, stop))
    state.lost |= state.owns_something(block._replace(pieces=gone))
    zeros = (piece for piece in gone if isinstance(piece, Slice) and piece.shape is ZEROS)
    left = [part for piece in zeros for part in _surviving(state, piece, start, stop, False, False) or ()]
    state.blocks[sym] = block._replace(
        pieces=(*(piece for piece in block.pieces if piece not in gone), *left)
    )


def copy(
    state: State, target: str, start: Term, source: str, origin: Term, size: Term, alias: str = RAW
) -> None:
    """What the copied items own goes with them."""
    stop, limit = end_of(state, start, size), end_of(state, origin, size)
    expose(state, source, origin, limit)
    expose(state, target, start, stop)
    old, is_plain = state.blocks[source], not (start.sym or origin.sym or size.sym)
    taken = list(_inside(state, old, origin, limit, is_plain, start.sym == origin.sym))
    moved = [piece for piece in taken if isinstance(piece, Slice) and piece.shape.owns]
    emptied = old._replace(pieces=_less(old.pieces, moved))
    block = emptied if target == source else state.blocks[target]
    block = block if start.sym or stop.sym or (is_plain and old.zero) else _kept_zeros(block)
    block, lost = _overwritten(state, block, start, stop, False, _is_structured(block))
    if is_plain:
        block = memory.copied(block, start.off, old, origin.off, size.off, state.model.pointer, alias)
    elif not start.sym and not stop.sym:
        block = memory.forgotten(block, start.off, stop.off - start.off)
    for piece in taken:
        ends = [state.total([(at, 1), (start, 1), (origin, -1)]) for at in (piece.start, piece.stop)]
        if isinstance(piece, Loose):
            value = memory.as_read(state, Slot(*piece[1:]), piece.scalar, alias)
            block = _holding(block, piece._replace(start=ends[0], value=value, alias=alias))
        elif isinstance(piece, Text):
            block = _holding(block, Text(ends[0], ends[1].plus(-1)))
        else:
            block = block._replace(pieces=(*block.pieces, piece._replace(start=ends[0], stop=ends[1])))
    state.lost |= lost
    state.blocks[source] = emptied
    state.blocks[target] = block


def _less(pieces: tuple[Piece, ...], gone: list[Slice]) -> tuple[Piece, ...]:
    left = list(pieces)
    for piece in gone:
        left.remove(piece)
    return tuple(left)


def _inside(
    state: State, block: Block, start: Term, stop: Term, is_plain: bool, is_aligned: bool
) -> Iterator[Piece]:
    """The pieces in these bytes. With `is_plain`, the slots and the flag are left to `memory`."""
    near = [] if is_plain else _near(state, block, start, stop)
    if near and _is_within(state, *_hull(near)[1:3], start, stop) and (is_aligned or len(near) <= MAX_NOTES):
        yield from near
        near = []
    near = [p for p in near if p.scalar.pointer or _zero_of(p) or _is_structured(block)][-4 * MAX_COMPARED :]
    for piece in (*near, *block.pieces, *([] if is_plain else gaps(block)[-MAX_GAPS:])):
        if isinstance(piece, Text):
            if _is_within(state, piece.end, piece.stop, start, stop):
                ways = ((start, piece.start), (piece.start, start))
                yield Text(next((b for a, b in ways if state.proves(at_most(a, b))), piece.end), piece.end)
        elif isinstance(piece, Slice) and piece.shape is ZEROS:
            low = next(
                (b for a, b in ((start, piece.start), (piece.start, start)) if state.proves(at_most(a, b))),
                None,
            )
            high = next(
                (a for a, b in ((stop, piece.stop), (piece.stop, stop)) if state.proves(at_most(a, b))), None
            )
            if low and high and state.proves(at_most(low, high)):
                yield Slice(ZEROS, low, high)
        elif not (isinstance(piece, Slice) and piece.shape.uses_address):
            test = state.decide if isinstance(piece, Loose) and piece.scalar.pointer else state.proves
            if test(at_most(start, piece.start)) and test(at_most(piece.stop, stop)):
                yield piece
