"""What each instruction with one successor does to a symbolic state."""

from __future__ import annotations

from invgen import ir
from invgen.layout import BYTES
from invgen.logic.terms import NULL, Term, at_most, constant, differ, equal
from invgen.prove import memory
from invgen.prove.access import Access
from invgen.prove.naming import declare
from invgen.prove.state import LARGEST, Kind, State

REMEMBERED_NEIGHBOURS = 12
"""A freed address is remembered to differ from the other blocks if there are no more than this."""
INPUT = -5
"""The part of `State.env` that holds the run's inputs, in order, when they are recorded."""


def apply(access: Access, instruction: ir.Instruction, record_inputs: bool) -> bool:
    """An instruction with one successor. False if it shows the path to be impossible."""
    state, frame, value = access.state, access.frame, access.value
    blocks = state.blocks
    match instruction:
        case ir.Assign(dst, expression):
            state.env[frame, dst] = value(expression)
        case ir.Load(dst, address, scalar):
            sym, offset = access.place(value(address), constant(scalar.size), writing=False)
            state.env[frame, dst] = (
                state.unknown(scalar) if offset is None else memory.read(state, sym, offset, scalar)
            )
        case ir.Store(address, expression, scalar):
            stored = value(expression)
            sym, offset = access.place(value(address), constant(scalar.size), writing=True)
            if offset is not None:
                blocks[sym] = memory.written(blocks[sym], offset, scalar, stored)
                return True
            blocks[sym] = memory.forgotten(blocks[sym])
            if stored == NULL:
                return _terminated(state, sym)
        case ir.Declare(var):
            state.env.pop((frame, var), None)
            if access.variables[var].in_memory:
                declare(state, frame, access.variables[var])
        case ir.Release(var):
            del blocks[state.env.pop((frame, var)).sym]
        case ir.Free(pointer, moved):
            return _free(access, value(pointer), moved)
        case ir.BlockSize(dst, pointer):
            state.env[frame, dst] = blocks[access.heap_block(value(pointer))].size
        case ir.Label(pointer, layout):
            at = value(pointer)
            block = blocks.get(at.sym)
            if block and block.layout == BYTES and block.start == at.off and not block.size.sym:
                blocks[at.sym] = block._replace(layout=layout.filling(block.size.off) or BYTES)
        case ir.Copy(target, source, size):
            return _copy(access, value(target), value(source), value(size))
        case ir.Fill(target, byte, size):
            return _fill(access, value(target), value(byte), value(size))
        case ir.Measure(dst, pointer, limit):
            state.env[frame, dst] = access.string(value(pointer), value(limit) if limit else None)
        case ir.Scan(dst, _, pointers, size, limit):
            for pointer in pointers:
                if size is None:
                    access.string(value(pointer), value(limit) if limit else None)
                elif value(size) != NULL:
                    access.place(value(pointer), value(size), writing=False)
            state.env[frame, dst] = state.unknown(access.variables[dst].value.scalar)
        case ir.Input(dst, low, high):
            state.env[frame, dst] = state.between(low, high)
            if record_inputs:
                state.env[INPUT, state.fresh()] = state.env[frame, dst]
        case _:
            raise AssertionError(instruction)
    return True


def _free(access: Access, pointer: Term, moved: bool) -> bool:
    state = access.state
    if pointer == NULL:
        return True
    if (
        pointer.sym not in state.blocks
        and not state.covering(pointer)
        and access.decide(equal(pointer, NULL))
    ):
        return True
    del state.blocks[access.heap_block(pointer)]
    others = [Term(sym, b.start) for sym, b in state.blocks.items() if b.kind is Kind.HEAP and not moved]
    for other in (NULL, *(others if len(others) <= REMEMBERED_NEIGHBOURS else ())):
        state.facts[differ(pointer, other)] = None
    return True


def _fill(access: Access, target: Term, filler: Term, count: Term) -> bool:
    if count == NULL:
        return True
    state, zero = access.state, filler == NULL
    sym, offset = access.place(target, count, writing=True)
    block = state.blocks[sym]
    if offset is not None and not count.sym:
        state.blocks[sym] = (memory.zeroed if zero else memory.forgotten)(block, offset, count.off)
        return True
    state.blocks[sym] = memory.forgotten(block, offset or 0)._replace(
        zero=zero and offset == 0 and count == block.size
    )
    return _terminated(state, sym) if zero and state.proves(at_most(constant(1), count)) else True


def _copy(access: Access, target: Term, source: Term, size: Term) -> bool:
    if size == NULL:
        return True
    state = access.state
    origin, place = access.place(source, size, writing=False), access.place(target, size, writing=True)
    block, text = state.blocks[place.sym], state.blocks[origin.sym].text
    if place.offset is None or origin.offset is None or size.sym:
        block = memory.forgotten(block, place.offset or 0)
    else:
        block = memory.copied(block, place.offset, state.blocks[origin.sym], origin.offset, size.off)
    state.blocks[place.sym] = block
    if text is not None and origin.offset == 0 and state.proves(at_most(text.plus(1), size)):
        if place.offset != 0:
            return _terminated(state, place.sym)
        state.blocks[place.sym] = block._replace(text=text)
    return True


def _terminated(state: State, sym: str) -> bool:
    """Note that the block holds a zero byte somewhere."""
    text = state.between(0, LARGEST)
    state.blocks[sym] = state.blocks[sym]._replace(text=text)
    return state.assume(at_most(text.plus(1), state.blocks[sym].size))
