"""`setjmp` and `longjmp`. A buffer is known by its address, so nothing else may write to it."""

from __future__ import annotations

from invgen import ir
from invgen.ir import facts, jumps
from invgen.ir.points import GLOBAL, Point, owner_of
from invgen.kernel.execution.access import Access, Unproved
from invgen.kernel.symbolic.keys import RESULT, Part
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic.terms import NULL, equal

_HIDDEN = ir.Unsupported.of("`setjmp` on a shared buffer, or `longjmp`, across a call that has a contract")
_WRITTEN = ir.Unsupported.of("a `jmp_buf` that the program may write to")


def arm(access: Access, instruction: ir.Arm, stack: Point) -> None:
    """Whoever had set the buffer before has lost it."""
    state, buffer = access.state, access.value(instruction.buffer)
    if not _is_whole(access.program, stack) and not _is_local(access, instruction.buffer):
        raise _unproved(_HIDDEN)
    held = [
        (frame, key)
        for frame, (name, pc) in enumerate(stack)
        for key in jumps.armed(access.program.functions[name], pc)
        if (frame, key) != (access.frame, instruction.dst)
    ]
    taken = [key for key in held if key in state.env and access.decide(equal(state.env[key], buffer))]
    state.env.update(dict.fromkeys(taken, NULL))
    state.env[access.frame, instruction.dst] = buffer


def land(access: Access, leap: ir.Leap, stack: Point, is_intact: bool) -> Point | None:
    """Ends the calls that it leaves, and gives the landing. None if no call on the stack holds the buffer."""
    state, program = access.state, access.program
    buffer, value = access.value(leap.buffer), access.value(leap.value)
    for frame, (name, pc) in reversed(list(enumerate(stack))):
        for found, target in jumps.landings(program.functions[name], pc):
            if (frame, found.dst) not in state.env:
                raise _unproved(jumps.UNARMED)
            if access.decide(equal(state.env[frame, found.dst], buffer)):
                if not is_intact:
                    raise _unproved(_WRITTEN)
                _unwind(access, stack, frame + 1)
                state.env[frame, found.result] = value
                return (*stack[:frame], (name, target))
    return None


def leave(access: Access, leap: ir.Leap, stack: Point, is_handler: bool, is_intact: bool) -> None:
    """Ends all calls, for a landing in the entry's caller, which holds the buffer.

    A handler has a contract by which it never returns. Its callers show that they would lose nothing if it left.
    """
    state, program, buffer = access.state, access.program, access.value(leap.buffer)
    is_whole = _is_whole(program, stack)
    if not is_whole and (not is_handler or any(map(jumps.arms, program.functions.values()))):
        raise _unproved(_HIDDEN)
    if not jumps.may_leave(program) or _is_local(access, leap.buffer):
        raise _unproved(jumps.UNARMED)
    if not is_intact:
        raise _unproved(_WRITTEN)
    _unwind(access, stack, 0)
    if not is_whole:  # Its arguments may be held by nothing but the locals of its callers.
        state.drop(Part.OLD)
    state.env[RESULT] = buffer


def abandoned(access: Access, stack: Point) -> State:
    """The state if a handler that is called now leaves."""
    state = access.state.copy()
    _unwind(Access(state, access.program, access.frame, access.variables), stack, 0)
    return state


def _is_whole(program: ir.Program, stack: Point) -> bool:
    """Whether the stack shows every open call."""
    return owner_of(stack) == program.entry and program.entry not in facts.recursive(program)


def _is_local(access: Access, buffer: ir.Expr) -> bool:
    sym = access.place(access.value(buffer), NULL, writing=False).sym
    shared = (term.sym for term in access.state.part(GLOBAL).values())
    return access.state.blocks[sym].kind is Kind.VARIABLE and sym not in shared


def _unwind(access: Access, stack: Point, first: int) -> None:
    state, ending = access.state, []
    for frame, (name, pc) in list(enumerate(stack))[first:]:
        function = access.program.functions[name]
        ending += [
            state.env[frame, key].sym for key in function.scope[pc] if function.variables[key].in_memory
        ]
        for key in jumps.stack_blocks(function, pc):
            if (frame, key) not in state.env:
                raise Unproved("free", "ending a block on the stack that may not be live")
            if not access.decide(equal(state.env[frame, key], NULL)):
                ending.append(access.heap_block(state.env[frame, key]))
    for sym in ending:
        state.release(sym)
    for frame in range(first, len(stack)):
        state.drop(frame)


def _unproved(refusal: ir.Unsupported) -> Unproved:
    return Unproved("unsupported", refusal.reason, refusal.cause)
