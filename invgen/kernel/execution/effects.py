"""What each instruction with one successor does to a symbolic state."""

from __future__ import annotations

from collections.abc import Iterable

from invgen import ir
from invgen.causes import Cause
from invgen.ir import facts, fold, formats
from invgen.kernel.execution import printing, sorting, undefined, wide
from invgen.kernel.execution.access import Access, Unproved, static_address
from invgen.kernel.execution.naming import declare
from invgen.kernel.prover import Prover
from invgen.kernel.symbolic import contents, memory
from invgen.kernel.symbolic.keys import Part
from invgen.kernel.symbolic.offsets import remainder
from invgen.kernel.symbolic.state import RAW, Kind, State, Undecided
from invgen.layout import LITERAL, STREAM, Layout, labelled
from invgen.logic.formula import Cell
from invgen.logic.terms import NULL, Term, at_most, constant, differ, equal, linear

REMEMBERED_NEIGHBOURS = 12
"""A freed address is remembered to differ from the other blocks if there are no more than this."""


def apply(access: Access, instruction: ir.Instruction, prover: Prover) -> bool:
    """An instruction with one successor. False if it shows the path to be impossible."""
    state, frame, value = access.state, access.frame, access.value
    blocks = state.blocks
    match instruction:
        case ir.Assign(dst, expression):
            state.env[frame, dst] = value(expression)
        case ir.Load(dst, address, scalar, alias):
            sym, offset = access.at(address, constant(scalar.size), writing=False)
            state.env[frame, dst] = contents.load(state, sym, offset, scalar, alias)
        case ir.Store(address, expression, scalar, alias):
            stored = value(expression)
            sym, offset = access.at(address, constant(scalar.size), writing=True)
            contents.store(state, sym, offset, scalar, stored, alias)
        case ir.Declare(var):
            state.env.pop((frame, var), None)
            if access.variables[var].in_memory:
                declare(state, frame, access.variables[var])
        case ir.Protect(var):
            sym = state.env[frame, var].sym
            blocks[sym] = blocks[sym]._replace(protected=True)
        case ir.Release(var):
            state.release(state.env.pop((frame, var)).sym)
        case ir.Free(pointer, stream=True):
            state.release(_stream(access, value(pointer), closing=True))
        case ir.Scan(_, "stream", (pointer,)):
            _stream(access, value(pointer), closing=False)
        case ir.Scan(_, "lasting", (pointer,)):
            access.string(pointer, None)
            if state.blocks[access.place(value(pointer), NULL, False).sym].kind is not Kind.CONSTANT:
                refusal = ir.Unsupported.of("`getopt` on strings that may change")
                raise Unproved("unsupported", refusal.reason, refusal.cause)
        case ir.Scan(dst, "format", pointers, numbers=(ir.Const(is_shown), ir.Const(unit))):
            state.env[frame, dst] = printing.length(access, bool(is_shown), unit, *map(value, pointers))
        case ir.Free(pointer, moved):
            return _free(access, value(pointer), moved)
        case ir.BlockSize(dst, pointer):
            state.env[frame, dst] = blocks[access.heap_block(value(pointer))].size
        case ir.Label(pointer, layout):
            _label(state, value(pointer), layout)
        case ir.Copy(target, source, size, alias, padding):
            _copy(access, target, source, value(size), alias, padding)
        case ir.Fill(target, byte, size):
            _fill(access, target, value(byte) == NULL, value(size))
        case ir.Receive(target, size):
            _fill(access, target, False, value(size))
        case ir.Permute(target, count, size):
            whole, stride = value(fold.binary("*", state.model.size, count, size)), value(size)
            if stride.sym or not stride.off or whole == NULL:
                _fill(access, target, False, whole)
            else:
                sym, start = access.at(target, whole, writing=False)
                argv = access.program.command_line and access.program.layouts.argv(state.model.pointer)
                access.at(target, whole, writing=blocks[sym].layout != argv)  # Its order may change.
                sorting.permute(prover, state, sym, start, value(count), stride.off)
        case ir.Ask(dst, low, high):
            state.env[frame, dst] = state.between(low, high)
        case ir.Apart():
            _apart(access, *map(value, facts.operands(instruction)), or_same=instruction.or_same)
        case ir.Unmodelled():
            _unmodelled(access, instruction)
        case ir.Unspecified(dst, usual, low, high, unless=chain):
            is_usual = access.as_run or (chain and undefined.ends(access, chain))
            state.env[frame, dst] = value(usual) if is_usual else state.between(low, high)
        case ir.Format(dst, conversion, args):
            state.env[frame, dst] = state.between(
                *formats.lengths(conversion, [_limits(state, value(a)) for a in args])
            )
        case ir.Borrow(dst):
            state.env[frame, dst] = start = Term(state.fresh())
            return state.add([Cell(start, LITERAL, Term(state.fresh()))], [])
        case ir.Measure(dst, pointer, limit, unit) if unit > 1:
            state.env[frame, dst] = wide.length(
                access, unit, value(pointer), value(limit) if limit else None, pointer
            )
        case ir.Measure(dst, pointer, limit):
            state.env[frame, dst] = access.string(pointer, value(limit) if limit else None)
        case ir.Scan(dst, _, pointers, size, limit):
            for pointer in pointers:
                if size is None:
                    access.string(pointer, value(limit) if limit else None)
                elif value(size) == NULL:
                    access.nothing_at(value(pointer))
                else:
                    access.at(pointer, value(size), writing=False)
            scalar = access.variables[dst].value.scalar
            order, is_shorter = _order(access, instruction), _ends_sooner(access, instruction)
            limits = {None: (scalar.low, scalar.high), -1: (scalar.low, -1), 0: (0, 0), 1: (1, scalar.high)}
            state.env[frame, dst] = result = state.between(*limits[order])
            return not is_shorter or state.assume(differ(result, NULL))
        case ir.Input(dst, low, high):
            state.env[frame, dst] = state.between(low, high)
            if access.as_run:
                state.env[Part.INPUT, state.fresh()] = state.env[frame, dst]
        case _:
            raise AssertionError(instruction)
    return True


def _order(access: Access, scan: ir.Scan) -> int | None:
    """The sign of `strcmp`, if both strings are spelled out."""
    if scan.op != "compare" or scan.size or scan.limit:
        return None
    a, b = (printing.spelled(access, access.value(pointer)) for pointer in scan.pointers)
    return None if a is None or b is None else (a > b) - (a < b)


def _ends_sooner(access: Access, scan: ir.Scan) -> bool:
    """For `strncmp`: one string is known to fill the limit, and the other does not."""
    if not scan.op.startswith("compare") or not scan.limit or (limit := access.value(scan.limit)) == NULL:
        return False
    places = (access.place(access.value(pointer), constant(1), writing=False) for pointer in scan.pointers)
    a, b = (contents.length(access.state, *place) for place in places)
    if a is None or b is None:
        return False
    others = (other for full, other in ((a, b), (b, a)) if access.state.proves(at_most(limit, full)))
    return any(not access.decide(at_most(limit, other)) for other in others)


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
    state.release(access.heap_block(pointer))
    others = [Term(sym, b.start) for sym, b in state.blocks.items() if b.kind is Kind.HEAP and not moved]
    for other in (NULL, *(others if len(others) <= REMEMBERED_NEIGHBOURS else ())):
        state.facts[differ(pointer, other)] = None
    return True


def _stream(access: Access, pointer: Term, closing: bool) -> str:
    """Prove that `pointer` is an open stream, and if it is to be closed, one that the program owns."""
    state = access.state
    if question := state.finding(pointer):
        raise Undecided(question)
    block = state.blocks.get(pointer.sym)
    if block is None or block.size != constant(STREAM.size) or block.start != pointer.off:
        raise Unproved("free" if closing else "deref", "using a pointer that may not be an open stream")
    if closing and block.kind is not Kind.HEAP:
        raise Unproved("free", "closing a stream that is only lent")
    return pointer.sym


def _limits(state: State, term: Term) -> tuple[int, int]:
    low, high = state.range(term)
    return int(max(low, -(1 << 63))), int(min(high, (1 << 64) - 1))


def _apart(
    access: Access, first: Term, first_size: Term, second: Term, second_size: Term, *, or_same: bool
) -> None:
    if NULL in (first_size, second_size):
        return
    if access.place(first, first_size, False).sym == access.place(second, second_size, False).sym:
        ways = (
            linear("<=", [(first, 1), (first_size, 1), (second, -1)]),
            linear("<=", [(second, 1), (second_size, 1), (first, -1)]),
            *(equal(size, NULL) for size in (first_size, second_size)),
            *[equal(first, second)] * or_same,
        )
        if not any(map(access.decide, ways)):
            raise Unproved("deref", "a copy between bytes that may overlap")


def _unmodelled(access: Access, call: ir.Unmodelled) -> None:
    """It could free or change whatever a global leads it to, so each must lead nowhere."""
    state = access.state
    for key in facts.changed_by(call, access.program):
        item, sym = access.program.globals[key], static_address(state, access.program, key).sym
        pointers = item.variable.layout.pointers
        held = (memory.read(state, sym, field.offset, field.scalar, RAW) for field in pointers)
        is_unlisted = not pointers or item.variable.layout.hides_pointers
        if item.holds_pointers and not call.system and (is_unlisted or any(term != NULL for term in held)):
            what = f"`{call.name}`, which has no body, can do to the memory that `{item.variable.name}` points to"
            raise Unproved("unsupported", f"what {what} is not modelled", Cause("no-body", call.name))
        contents.forget(state, sym)


def _label(state: State, at: Term, layout: Layout) -> None:
    block = state.blocks.get(at.sym)
    if block and block.kind is Kind.HEAP and layout.size and layout != block.layout:
        size, offset = None if block.size.sym else block.size.off, at.off - block.start
        divides = not offset and remainder(state, [(block.size, 1)], layout.size) == 0
        label = labelled(block.layout, size, offset, layout, divides)
        if state.proves(at_most(constant(label.size), block.size)):
            if label != block.layout:
                state.unlabel(at.sym)
            state.blocks[at.sym] = block._replace(layout=label)


def _fill(access: Access, target: ir.Expr, zero: bool, count: Term) -> None:
    if count == NULL:
        access.nothing_at(access.value(target))
    else:
        contents.fill(access.state, *access.at(target, count, writing=True), count, zero)


def _copy(
    access: Access,
    target: ir.Expr,
    source: ir.Expr,
    size: Term,
    alias: str,
    padding: Iterable[tuple[int, int]],
) -> None:
    if size == NULL:
        access.nothing_at(access.value(target))
        access.nothing_at(access.value(source))
    else:
        origin = access.at(source, size, writing=False)
        place = access.at(target, size, writing=True)
        contents.copy(access.state, *place, *origin, size, alias)
        undefined.forget_padding(access.state, place, padding)
