"""A block's slots and its `zero` flag, at offsets that are plain numbers.

Its pieces are left alone, so what the program writes goes through `contents`.
"""

from __future__ import annotations

from invgen.ir import aliasing
from invgen.kernel.symbolic.state import RAW, TYPED, Block, Slot, State
from invgen.kernel.symbolic.values import convert
from invgen.layout import BYTE, LP64, Scalar
from invgen.logic.terms import NULL, Term, constant

MAX_SPELLED = 4096
"""How many zeros are written out as slots, and how far a string is followed through them."""


def _overlapping(block: Block, offset: int, size: int) -> list[int]:
    slots = block.slots
    starts = range(offset - 7, offset + size) if size + 7 < len(slots) else slots
    return [at for at in starts if at in slots and at < offset + size and offset < at + slots[at][0].size]


def known_bytes(block: Block, offset: int, size: int) -> int | None:
    """The unsigned little-endian number in these bytes, if each of them is known."""
    number, covered = 0, 0
    for at in _overlapping(block, offset, size):
        scalar, term, _ = block.slots[at]
        if term.sym:
            return None
        bits = term.off % (1 << 8 * scalar.size)
        number |= bits << 8 * (at - offset) if at >= offset else bits >> 8 * (offset - at)
        covered += min(at + scalar.size, offset + size) - max(at, offset)
    return number % (1 << 8 * size) if block.zero or covered == size else None


def is_punned(slot: Slot, scalar: Scalar, alias: str) -> bool:
    """Whether the compiler may assume that this read does not see that write (C11 6.5p7)."""
    if RAW in (slot.alias, alias) or (alias == TYPED and scalar.size == 1):
        return False
    if TYPED not in (slot.alias, alias):
        return not aliasing.meet(slot.alias, alias)
    alike = (slot.scalar.size, slot.scalar.pointer) == (scalar.size, scalar.pointer)
    return not alike and aliasing.is_plain(slot.alias) and aliasing.is_plain(alias)


def knows(block: Block, offset: int, size: int) -> bool:
    """Whether the slots or the flag say anything of these bytes."""
    return block.zero or bool(_overlapping(block, offset, size))


def as_read(state: State, slot: Slot, scalar: Scalar, alias: str) -> Term:
    """The value of a slot of the same size."""
    if slot.scalar == scalar and (alias == TYPED or slot.alias in (alias, TYPED)):
        return slot.value
    if is_punned(slot, scalar, alias):
        return state.unknown(scalar)
    return slot.value if slot.scalar == scalar else convert(state, slot.value, scalar)


def read(state: State, sym: str, offset: int, scalar: Scalar, alias: str = TYPED) -> Term:
    """The value at `offset`. An unknown one is remembered, so that reading twice gives the same."""
    block = state.blocks[sym]
    slot = block.slots.get(offset)
    if slot is not None and slot.scalar.size == scalar.size:
        return as_read(state, slot, scalar, alias)
    hit = _overlapping(block, offset, scalar.size)
    if any(is_punned(block.slots[at], scalar, alias) for at in hit):
        return state.unknown(scalar)
    if (number := known_bytes(block, offset, scalar.size)) is not None:
        return constant(scalar.wrap(number))
    value = state.unknown(scalar)
    if not hit and not any(array.offset <= offset < array.stop(LP64.largest) for array in block.described):
        state.blocks[sym] = block._replace(slots={**block.slots, offset: Slot(scalar, value, alias)})
    return value


def spelled(block: Block) -> Block:
    """The block without its `zero` flag, keeping the zeros that its layout has fields for."""
    if not block.zero:
        return block
    zeros = {
        f.offset: Slot(f.scalar, NULL, RAW)
        for f in block.layout.fields
        if not _overlapping(block, f.offset, f.scalar.size)
    }
    return block._replace(slots=block.slots | zeros, zero=False)


def _cleared(block: Block, offset: int, size: int) -> Block:
    """The block with no slot in these bytes, and a dict of its own."""
    hit = _overlapping(block, offset, size)
    if any(at < offset or at + block.slots[at][0].size > offset + size for at in hit):
        block = spelled(block)  # The rest of a slot that is cut is unknown, not zero.
        hit = _overlapping(block, offset, size)
    slots = dict(block.slots)
    for at in hit:
        del slots[at]
    return block._replace(slots=slots)


def written(block: Block, offset: int, scalar: Scalar, value: Term, alias: str = TYPED) -> Block:
    block = _cleared(block, offset, scalar.size)
    block.slots[offset] = Slot(scalar, value, alias)
    return block


def forgotten(block: Block, offset: int, size: int) -> Block:
    """The block after anything was written to these bytes."""
    return _cleared(spelled(block), offset, size)


def zeroed(block: Block, offset: int, size: int, pointer: Scalar) -> Block:
    if offset == 0 and block.size == constant(size):
        return block._replace(slots={}, zero=True)
    block = _cleared(block, offset, size)
    at, stop = offset, offset + size
    while not block.zero and at < stop and size <= MAX_SPELLED:
        scalar = pointer if at % pointer.size == 0 and at + pointer.size <= stop else BYTE
        block.slots[at] = Slot(scalar, NULL, RAW)
        at += scalar.size
    return block


def copied(
    target: Block, offset: int, source: Block, origin: int, size: int, pointer: Scalar, alias: str = RAW
) -> Block:
    hit = _overlapping(source, origin, size)
    whole = [at for at in hit if origin <= at and at + source.slots[at][0].size <= origin + size]
    whole = [at for at in whole if not is_punned(source.slots[at], source.slots[at].scalar, alias)]
    if not source.zero or len(whole) < len(hit):
        target = forgotten(target, offset, size)
        target.slots.update((at - origin + offset, source.slots[at]._replace(alias=alias)) for at in whole)
        return target
    target, done = _cleared(target, offset, size), origin
    for at in [*sorted(whole), origin + size]:
        if at > done:
            target = zeroed(target, done - origin + offset, at - done, pointer)
        if at < origin + size:
            target = written(target, at - origin + offset, *source.slots[at][:2], alias)
            done = at + source.slots[at][0].size
    return target


def string_lengths(state: State, block: Block, offset: int) -> tuple[int, int] | None:
    """The least and the greatest length of the string at `offset`, if a zero is known to follow."""
    stop = int(max(0, min(state.range(block.size)[0], offset + MAX_SPELLED)))
    if not block.zero:
        stop = min(
            stop, max((at + s.scalar.size for at, s in block.slots.items() if not s.value.sym), default=0)
        )
    certain = None
    for at in range(offset, stop):
        byte = known_bytes(block, at, 1)
        if byte is None and certain is None:
            certain = at
        if byte == 0:
            return (at if certain is None else certain) - offset, at - offset
    return None
