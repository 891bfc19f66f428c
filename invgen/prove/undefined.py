"""What a compiler may assume of a program, although a run that breaks it shows no fault. A proof must show it."""

from __future__ import annotations

from invgen import ir
from invgen.ir.points import GLOBAL, Point
from invgen.logic.terms import NULL, Term, at_most, constant, differ, equal, linear
from invgen.prove import memory
from invgen.prove.access import Access, Unproved
from invgen.prove.naming import Naming
from invgen.prove.offsets import locate, remainder
from invgen.prove.state import TYPED, Kind, State

HEAP_ALIGNMENT = 16


def check(access: Access, naming: Naming, instruction: ir.Instruction, callers: Point, name: str) -> None:
    """Before an instruction of the function `name` takes effect."""
    match instruction:
        case ir.Label(pointer, _, align) if align > 1:
            _aligned(access, access.value(pointer), align, [*(caller for caller, _ in callers), name])
        case ir.Exclusive(ir.Addr(callee), pointer) if callee in access.program.functions:
            for key in naming.globals_of(callee):
                _exclusive(access, access.value(ir.Addr(key)), access.value(pointer), None)
        case ir.Exclusive(ir.Addr(callee)) if callee in access.program.externs:
            pass
        case ir.Exclusive(address, pointer, overlap):
            _exclusive(access, access.value(address), access.value(pointer), overlap)
        case ir.Assign(_, ir.Offset() as moved) | ir.Store(_, ir.Offset() as moved):
            _not_back_to_null(access, moved)
        case ir.Load(dst, address, _, alias) if access.variables[dst].layout.name == "_Bool":
            _boolean(access, address, alias)


def _unproved(refusal: ir.Unsupported | str) -> Unproved:
    refusal = ir.Unsupported.of(refusal) if isinstance(refusal, str) else refusal
    return Unproved("unsupported", refusal.reason, refusal.cause)


def _aligned(access: Access, pointer: Term, align: int, functions: list[str]) -> None:
    """A pointer into no known block is left alone, since nothing can be accessed through it."""
    state = access.state
    if (found := state.covering(pointer)) and pointer.sym not in state.blocks:
        segment = found.segment
        at = segment.last if found.final and segment.last else segment.start
        fits = (
            pointer.off - at.off + (segment.shape.back_entry if found.final else segment.shape.entry)
        ) % align == 0
    elif pointer.sym and (place := locate(state, pointer)):
        fits = remainder(state, [(place[1], 1)], align) == 0 and align <= _alignment(
            access, place[0], functions, align
        )
    else:
        return
    if not fits:
        raise _unproved("a conversion to a pointer that may be misaligned")


def _alignment(access: Access, sym: str, functions: list[str], wanted: int) -> int:
    """A caller's memory is taken to be aligned for whatever it holds."""
    state, program = access.state, access.program
    block = state.blocks[sym]
    if block.kind is Kind.HEAP and (program.entry == "main" or not block.layout.is_typed):
        return HEAP_ALIGNMENT
    for key, term in state.env.items() if block.kind in (Kind.VARIABLE, Kind.CONSTANT) else ():
        match key:
            case (int(frame), str(name)) if term.sym == sym and GLOBAL <= frame < len(functions):
                owner = program.functions[functions[frame]].variables if frame != GLOBAL else None
                variable = owner.get(name) if owner is not None else program.globals[name].variable
                if variable and variable.in_memory:
                    return variable.align
    return wanted


def _exclusive(access: Access, address: Term, pointer: Term, overlap: tuple[int, int] | None) -> None:
    if any(access.decide(equal(term, NULL)) for term in (address, pointer)):
        return
    try:
        if access.place(address, NULL, False).sym != access.place(pointer, NULL, False).sym:
            return
    except Unproved:
        overlap = None
    if overlap:
        before = linear("<=", [(address, 1), (pointer, -1)], 1 - overlap[0])
        after = linear("<=", [(pointer, 1), (address, -1)], overlap[1] + 1)
        if access.decide(before) or access.decide(after):
            return
    raise _unproved("another way to the memory of a `restrict` parameter")


def _not_back_to_null(access: Access, moved: ir.Offset) -> None:
    """As the address of a member does, in what `container_of` made of NULL."""
    if isinstance(moved.index, ir.Const) and moved.index.value and isinstance(moved.base, ir.Reg):
        base = access.value(moved.base)
        result = base.plus(moved.index.value * moved.scale)
        if result.off == 0 and not access.decide(differ(result, NULL)):
            raise _unproved(ir.BACK_TO_NULL)


def _boolean(access: Access, address: ir.Expr, alias: str) -> None:
    """The bytes of another type may hold more than a `_Bool` can (C11 6.2.6.1p5)."""
    sym, offset = access.at(address, constant(1), writing=False)
    state, block = access.state, access.state.blocks[sym]
    if offset.sym:
        return
    known, slot = memory.known_bytes(block, offset.off, 1), block.slots.get(offset.off)
    is_foreign = bool(alias) and slot is not None and slot.alias != TYPED and "_Bool/" not in slot.alias
    if (known or 0) > 1 or (slot and is_foreign and known is None and not _is_bit(state, slot.value)):
        raise _unproved("a `_Bool` that may be neither 0 nor 1")


def _is_bit(state: State, value: Term) -> bool:
    return state.proves(at_most(NULL, value)) and state.proves(at_most(value, constant(1)))
