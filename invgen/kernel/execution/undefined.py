"""What a compiler may assume of a program, although a run that breaks it shows no fault. A proof must show it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from graphlib import CycleError, TopologicalSorter

from invgen import ir
from invgen.errors import Deadline
from invgen.ir import fold, hazards, members, taints
from invgen.ir.booleans import Doubt
from invgen.ir.hazards import Disputed
from invgen.ir.pointers import Outside
from invgen.ir.points import GLOBAL, Point
from invgen.ir.regions import Region
from invgen.kernel.execution import leaks
from invgen.kernel.execution.access import Access, Place, Unproved
from invgen.kernel.execution.naming import Naming
from invgen.kernel.symbolic import contents, memory
from invgen.kernel.symbolic.offsets import locate, remainder
from invgen.kernel.symbolic.pieces import Home, Loose
from invgen.kernel.symbolic.state import RAW, TYPED, Kind, State, Undecided
from invgen.layout import BYTE
from invgen.logic.terms import NULL, Term, at_most, constant, differ, equal, linear

MAX_SPELLED_PADDING = 16


def check(access: Access, naming: Naming, stack: Point, deadline: Deadline, seeds: set[taints.Seed]) -> None:
    """Before the instruction at the top of the stack takes effect. It may add to the `seeds`."""
    site, found = stack[-1], hazards.of(access.program, deadline)
    instruction = access.program.functions[site[0]].code[site[1]]
    if not all(_is_bit(access, access.value(ir.Reg(key))) for key in sorted(found.registers.get(site, ()))):
        raise _unproved(hazards.NO_BIT)
    for key, start in found.numbers.get(site, ()):
        if (access.frame, key) not in access.state.env:
            seeds.add(taints.Seed((site[0], start), None, taints.UNSET))
    for side, (address, size) in enumerate(members.ranges(instruction) if found.members else ()):
        if (site, side) in found.members:
            count = access.value(size) if size else _string_size(access, address, instruction)
            _stays_in_member(access, address, count, members.along(found.members, stack, side))
    if site in found.spoilers:
        raise _unproved("a call of `strerror` while the text of an earlier one is still in use")
    if isinstance(instruction, ir.Load | ir.Store | ir.Copy):
        if site in found.reads:
            _forget_stated(access, instruction, found.reads[site])
        if site in found.writes and _disputed(access, instruction, -1, found.writes[site]):
            raise _unproved("a write through one struct to what is read through another")
        if site in found.misaligned:
            _aligned_access(access, instruction, stack)
    match instruction:
        case ir.Label(pointer, _, align) if align > 1:
            if not _is_aligned(access, access.value(pointer), align, stack):
                raise _unproved("a conversion to a pointer that may be misaligned")
        case ir.Exclusive(ir.Addr(callee), pointer, _, follows) if callee in access.program.functions:
            for key in naming.globals_of(callee):
                _exclusive(access, access.value(ir.Addr(key)), access.value(pointer), None, follows)
        case ir.Exclusive(ir.Addr(callee)) if callee in access.program.externs:
            pass
        case ir.Exclusive(address, pointer, overlap, follows):
            _exclusive(access, access.value(address), access.value(pointer), overlap, follows)
        case ir.Assign(_, ir.Offset() as moved) | ir.Store(_, ir.Offset() as moved):
            _not_back_to_null(access, moved)
        case ir.Load() if site in found.booleans:
            _boolean(access, instruction, found.booleans[site])


def _unproved(refusal: ir.Unsupported | str) -> Unproved:
    refusal = ir.Unsupported.of(refusal) if isinstance(refusal, str) else refusal
    return Unproved("unsupported", refusal.reason, refusal.cause)


def _size(access: Access, item: ir.Load | ir.Store | ir.Copy) -> Term:
    return access.value(item.size) if isinstance(item, ir.Copy) else constant(item.type.size)


def _string_size(access: Access, pointer: ir.Expr, reader: ir.Instruction) -> Term:
    """At least as many bytes as are read."""
    assert isinstance(reader, ir.Measure | ir.Scan)
    limit = access.value(reader.limit) if reader.limit else None
    whole = access.string(pointer, limit).plus(1)
    return limit if limit and not access.decide(at_most(whole, limit)) else whole


def _stays_in_member(access: Access, address: ir.Expr, size: Term, origins: members.Origins) -> None:
    """In each array that the pointer is traced to. If it may come another way too, in one of all those."""
    if size == NULL:
        return
    sym, start = access.place(access.value(address), size, writing=False)
    name = members.kind_of(access.state.blocks[sym].layout)
    traced, others = (
        {m._replace(type=name) for m in found if m.type in (None, name)} for found in origins[:2]
    )
    base = None if origins.is_moved or others else locate(access.state, access.value(fold.root(address)))

    def holds(array: members.Member, at: Term = start, count: Term = size) -> bool:
        if (first := _start_of(access.state, array, base[1] if base else at)) is None:
            return True
        beyond = linear("<=", [(at, 1), (count, 1), (first, -1)], -array.size)
        return access.decide(at_most(first, at)) and access.decide(beyond)

    if others:
        arrays = sorted(traced | others)
        is_inside = not all(array.size for array in arrays) or any(map(holds, arrays))
    else:
        arrays = sorted(array for array in traced if array.size)
        is_inside = all(holds(array) for array in arrays if not base or holds(array, base[1], constant(1)))
    if not is_inside:
        raise Unproved("deref", "an access outside its array")


def _start_of(state: State, array: members.Member, near: Term) -> Term | None:
    """Of several, the last that starts at or before an offset. None if that is not known, which the result lists."""
    if not array.stride:
        return constant(array.offset)
    inner = remainder(state, [(near.plus(-array.offset), 1)], array.stride)
    return None if inner is None else near.plus(-inner)


def _aligned_access(access: Access, instruction: ir.Load | ir.Store | ir.Copy, stack: Point) -> None:
    """A contract does not say where in the caller's block the memory lies that it lends."""
    for term in map(access.value, hazards.addresses(instruction)):
        kind = access.state.blocks[access.place(term, NULL, False).sym].kind
        is_borrowed = kind is Kind.LENT and stack[0][0] != access.program.entry
        if is_borrowed or not _is_aligned(access, term, instruction.align, stack):
            raise _unproved("an access through a pointer that may be misaligned")


def _is_aligned(access: Access, pointer: Term, align: int, stack: Point) -> bool:
    """A pointer into no known block is left alone, since nothing can be accessed through it."""
    state = access.state
    if (found := state.covering(pointer)) and pointer.sym not in state.blocks:
        segment = found.segment
        at = segment.last if found.final and segment.last else segment.start
        return (
            pointer.off - at.off + (segment.shape.back_entry if found.final else segment.shape.entry)
        ) % align == 0
    if question := state.finding(pointer):
        raise Undecided(question)
    if not pointer.sym or not (place := locate(state, pointer)):
        return True
    functions = [name for name, _ in stack]
    return remainder(state, [(place[1], 1)], align) == 0 and align <= _alignment(
        access, place[0], functions, align
    )


def _alignment(access: Access, sym: str, functions: list[str], wanted: int) -> int:
    """A caller's memory is taken to be aligned for whatever it holds."""
    state, program = access.state, access.program
    block = state.blocks[sym]
    if block.kind is Kind.HEAP and (program.entry == "main" or not block.layout.is_typed):
        return ir.HEAP_ALIGNMENT
    for key, term in state.env.items() if block.kind in (Kind.VARIABLE, Kind.CONSTANT) else ():
        match key:
            case (int(frame), str(name)) if term.sym == sym and GLOBAL <= frame < len(functions):
                owner = program.functions[functions[frame]].variables if frame != GLOBAL else None
                variable = owner.get(name) if owner is not None else program.globals[name].variable
                if variable and variable.in_memory:
                    return variable.align
    return wanted


def _exclusive(
    access: Access, address: Term, pointer: Term, overlap: tuple[int, int] | None, follows: bool
) -> None:
    if any(access.decide(equal(term, NULL)) for term in (address, pointer)):
        return
    try:
        start, own = (access.place(term, NULL, False).sym for term in (address, pointer))
        if own not in (leaks.reached_from(access.state, {start}) if follows else (start,)):
            return
    except Unproved:
        overlap = None
    if overlap:
        before = linear("<=", [(address, 1), (pointer, -1)], 1 - overlap[0])
        after = linear("<=", [(pointer, 1), (address, -1)], overlap[1] + 1)
        if access.decide(before) or access.decide(after):
            return
    raise _unproved("another way to the memory of a `restrict` pointer")


def _not_back_to_null(access: Access, moved: ir.Offset) -> None:
    """As the address of a member does, in what `container_of` made of NULL."""
    if isinstance(moved.index, ir.Const) and moved.index.value and isinstance(moved.base, ir.Reg):
        base = access.value(moved.base)
        result = base.plus(moved.index.value * moved.scale)
        if result.off == 0 and not access.decide(differ(result, NULL)):
            raise _unproved(ir.BACK_TO_NULL)


def _disputed(
    access: Access, item: ir.Load | ir.Store | ir.Copy, side: int, among: Set[Disputed]
) -> Home | None:
    """The bytes at one of its addresses, unless their block or their offset shows them to be none of these."""
    size = _size(access, item)
    sym, start = access.at(hazards.addresses(item)[side], size, writing=False)
    block = access.state.blocks[sym]
    for region, length in among:
        if isinstance(region.block, Outside):
            name, layout = region.block.type or "", block.layout
            is_possible = not name.startswith("struct ") or not layout.is_typed or name in layout.parts
        else:
            is_possible = block.kind is Kind.LENT or (
                region.block == (block.kind is Kind.HEAP)
                and (bool(block.size.sym) or length in (None, block.size.off))
                and (bool(start.sym) or region.overlaps(1, Region(None, at=start.off), 1))
            )
        if is_possible:
            return Home(sym, start, size)
    return None


def _forget_stated(access: Access, read: ir.Load | ir.Store | ir.Copy, among: Set[Disputed]) -> None:
    """What a formula has said of these bytes is of no use, since another type may have written them."""
    if (home := _disputed(access, read, 0, among)) is None:
        return
    state, is_copy, (sym, start, size) = access.state, isinstance(read, ir.Copy), home
    block, stop = state.blocks[sym], start.plus(size.off)
    contents.expose(state, sym, start, stop)
    known = [Loose(constant(at), *slot) for at, slot in block.slots.items()]
    for piece in (*known, *block.pieces):
        is_stated = piece.alias == TYPED if isinstance(piece, Loose) else is_copy and piece in block.slices
        if is_stated and state.allows(at_most(piece.start.plus(1), stop), at_most(start.plus(1), piece.stop)):
            contents.forget(state, sym, start, stop)
            return


def _boolean(access: Access, load: ir.Load, doubt: Doubt) -> None:
    sym, offset = access.at(load.address, constant(1), writing=False)
    if _is_bit(access, contents.load(access.state, sym, offset, load.type, load.alias)):
        return
    if Doubt.ANY in doubt:
        raise _unproved(hazards.NO_BIT)
    access.made.append((None, taints.FLAG))


def _is_bit(access: Access, value: Term) -> bool:
    return access.state.proves(at_most(value, constant(1)))


def forget_padding(state: State, struct: Place, padding: Iterable[tuple[int, int]]) -> None:
    """It splits no case, and keeps what is known of the other bytes."""
    sym, offset = struct
    for first, end in padding:
        block, start, stop = state.blocks[sym], offset.plus(first), offset.plus(end)
        if block.zero and not offset.sym and not block.pieces and end - first <= MAX_SPELLED_PADDING:
            for at in range(start.off, stop.off):
                state.blocks[sym] = memory.written(state.blocks[sym], at, BYTE, state.unknown(BYTE), RAW)
        elif offset.sym or block.pieces or memory.knows(block, start.off, end - first):
            contents.forget(state, sym, start, stop)


def ends(access: Access, chain: ir.Chain) -> bool:
    """Whether every way along the links leads to NULL or to a stop."""
    state, done = access.state, {NULL, *map(access.value, chain.stops)}
    start = access.value(chain.start)
    if (first := _linked(state, start, chain.first)) is None:
        return start == NULL
    graph, work = dict[Term, list[Term]](), [term for term in first if term not in done]
    for pointer in work:
        if pointer not in graph:
            if (later := _linked(state, pointer, chain.links)) is None:
                return False
            graph[pointer] = [term for term in later if term not in done]
            work += graph[pointer]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return False
    return True


def _linked(state: State, pointer: Term, links: Sequence[int]) -> list[Term] | None:
    """Where the links lead out of its block or its segment."""
    if block := state.blocks.get(pointer.sym):
        slots = [block.slots.get(pointer.off - block.start + link) for link in links]
        return [slot.value if slot else NULL for slot in slots] if block.zero or all(slots) else None
    for segment in state.segments:
        shape = segment.shape
        if segment.start == pointer and {shape.entry + link for link in links} <= {
            f.offset for f in shape.links
        }:
            return [segment.end]
        if (
            segment.last == pointer
            and segment.prev
            and shape.back
            and (shape.back.offset - shape.back_entry,) == links
        ):
            return [segment.prev]
    return None
