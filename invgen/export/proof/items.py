"""The instructions that work on arrays: which array each path uses, and the calls that stand for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof.arrays import Arrays
from invgen.export.proof.cursor import Cursor
from invgen.export.proof.language import Assign, Block, Expr, Ghost, Havoc, Literal, Type, Var, plus
from invgen.export.proof.theory import Theory
from invgen.kernel.execution.access import Access
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import locate
from invgen.kernel.symbolic.state import Kind, State
from invgen.layout import BYTE, Scalar
from invgen.logic.terms import NULL, Term, at_most, constant


class Place(NamedTuple):
    block: str
    start: int
    """Of the array, in the block."""
    offset: Term
    """Of the address, in the block."""


class Use(NamedTuple):
    """How an instruction uses arrays. It has to be the same on every path."""

    is_array: tuple[bool, ...]
    """For each of its addresses. The others lead to constants."""
    is_inside: bool = False
    """It copies within one array."""
    zero: int | None = None
    """It copies a constant, whose first zero comes after so many bytes."""


def addresses(instruction: ir.Instruction) -> tuple[ir.Expr, ...]:
    match instruction:
        case ir.Store(pads=True):
            return ()
        case (
            ir.Load(_, at)
            | ir.Store(at)
            | ir.Fill(at)
            | ir.Receive(at)
            | ir.Measure(_, at)
            | ir.BlockSize(_, at)
        ):
            return (at,)
        case ir.Copy(target, source):
            return target, source
        case ir.Scan(_, op, pointers) if op not in ("stream", "format"):
            return pointers
    return ()


def _place(theory: Theory, state: State, address: Term) -> Place | None:
    if (found := locate(state, address)) is None or state.blocks[found[0]].kind is Kind.CONSTANT:
        return None
    sym, offset = found
    struct = theory.struct(state.blocks[sym].layout, state.blocks[sym].size)
    for start, size in struct.arrays.items():
        ends = at_most(constant(start), offset), at_most(offset, constant(start + (size or 0) - 1))
        if (len(struct.arrays) == 1 and not struct.real) or all(map(state.proves, ends)):
            return Place(sym, start, offset)
    return None


def chosen(arrays: Arrays, cursor: Cursor, access: Access, instruction: ir.Instruction) -> Use | None:
    """Tells the ghost variables which arrays it uses on this path. None if it uses none."""
    state, terms = access.state, [access.value(address) for address in addresses(instruction)]
    places = [_place(arrays.theory, state, term) for term in terms]
    if not any(places):
        return None
    others = [state.blocks.get(term.sym) for term, place in zip(terms, places, strict=True) if not place]
    if any(block is None or block.kind is not Kind.CONSTANT for block in others) or len(places) > 2:
        raise Inexpressible("a copy or a comparison between an array and a struct")
    reads_only = isinstance(instruction, ir.Load | ir.Measure | ir.BlockSize)
    roles = zip(
        (arrays.source,) if reads_only else (arrays.target, arrays.source), arrays.zeros, places, strict=False
    )
    for variable, zero, place in roles:
        if place is None:
            continue
        block = state.blocks[place.block]
        cursor.block.append(Assign(variable, plus(cursor.symbol(place.block), block.start + place.start)))
        if isinstance(instruction, ir.Measure | ir.Scan) and not getattr(instruction, "size", None):
            ends = (
                end
                for end in contents.zeros_from(state, place.block, place.offset)
                if not end.sym or cursor.find(end.sym)
            )
            if (end := next(ends, None)) is None:
                raise Inexpressible("a string that is read up to a limit, or whose end nothing holds")
            cursor.block.append(Assign(zero, cursor.term(end.plus(-place.start), False)))
    if isinstance(instruction, ir.Load) and instruction.type.pointer and (place := places[0]):
        item = contents.load(state, place.block, place.offset, instruction.type, instruction.alias)
        if item.sym in state.blocks or state.covering(item):
            raise Inexpressible("an array that is indexed by a variable, and points to blocks")
    use = Use(tuple(map(bool, places)))
    if not isinstance(instruction, ir.Copy):
        return use
    if places[0] and places[1]:
        return use._replace(is_inside=places[0][:2] == places[1][:2])
    if (count := access.value(instruction.size)).sym:
        raise Inexpressible("copying a part of a constant whose length varies")
    zeros = (
        at
        for at in range(count.off)
        if contents.load(state, terms[1].sym, constant(terms[1].off + at), BYTE) == NULL
    )
    return use._replace(zero=next(zeros, None))


def calls(
    arrays: Arrays,
    instruction: ir.Instruction,
    use: Use,
    value: Callable[[ir.Expr, Type], Expr],
    variable: Callable[[str], Var],
) -> Block:
    """`value` gives an operand in a type."""
    pointer, size = Type(True), arrays.count.type
    at: Sequence[Expr] = [value(address, pointer) for address in addresses(instruction)]
    match instruction:
        case ir.Load(dst, _, scalar):
            return [arrays.load(variable(dst), at[0], scalar.size)]
        case ir.Store(_, item, scalar):
            return [arrays.store(at[0], value(item, _type(scalar)), _type(scalar), scalar.size)]
        case ir.Fill(_, byte, count):
            return [arrays.fill(at[0], value(count, size), byte == ir.Const(0))]
        case ir.Receive(_, count):
            return [arrays.fill(at[0], value(count, size), False)]
        case ir.Copy(_, _, count) if all(use.is_array):
            return [arrays.copy(at[0], at[1], value(count, size), use.is_inside)]
        case ir.Copy(_, _, count):
            ending = [] if use.zero is None else [arrays.fill(plus(at[0], use.zero), Literal(1), True)]
            return [arrays.fill(at[0], value(count, size), False), *ending]
        case ir.BlockSize(dst):
            return [arrays.size(variable(dst), at[0])]
        case ir.Measure(dst, _, None, 1):
            return [arrays.measure(variable(dst), at[0], arrays.zeros[0])]
        case ir.Scan(dst, _, _, count, None):
            block, unused = Block(), Var(arrays.theory.names.of("length", "length_read"), size)
            for index in reversed([index for index, is_array in enumerate(use.is_array) if is_array]):
                block += [] if index else [Ghost([Assign(arrays.source, arrays.target)])]
                reading = count and arrays.read(at[index], value(count, size))
                block.append(reading or arrays.measure(unused, at[index], arrays.zeros[index]))
            scalar_ = variable(dst).type.scalar
            return [*block, Havoc(variable(dst), scalar_ and (scalar_.low, scalar_.high))]
    raise Inexpressible("a string that is read up to a limit")


def _type(scalar: Scalar) -> Type:
    return Type(scalar.pointer, None if scalar.pointer else scalar)
