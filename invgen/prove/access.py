"""Expressions and checked memory accesses on one symbolic state.

An operation that needs a case split raises `Undecided` before it has any effect; the executor splits
the state and repeats the instruction in each part.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, assert_never

from invgen.c import ir
from invgen.c.points import GLOBAL
from invgen.layout import BYTES, POINTER
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, equal, linear
from invgen.prove import solver, values
from invgen.prove.solver import Operation
from invgen.prove.state import FIRST_ADDRESS, Block, Kind, Question, State
from invgen.results import BugKind

MAX_INDEX_CASES = 64
"""An index into an array of pointers is split into its values up to this many."""

Trouble = BugKind | Literal["unsupported", "limit"]


class Undecided(Exception):
    def __init__(self, question: Question) -> None:
        self.question = question


class Unproved(Exception):
    """The instruction may fail, or is not modelled."""

    def __init__(self, kind: Trouble, message: str) -> None:
        self.kind, self.message = kind, message


class Place(NamedTuple):
    """Bytes that lie inside the block with this symbol. `offset` is None if it is not one number."""

    sym: str
    offset: int | None


def static_address(state: State, program: ir.Program, key: str, initial: bool = False) -> Term:
    """The address of a global, literal or function. Its block is made on first use, with any contents
    unless it is constant or `initial`."""
    if (GLOBAL, key) not in state.env:
        state.env[GLOBAL, key] = Term("&" + key)
        item = program.globals.get(key)
        if item is None:
            state.blocks["&" + key] = Block(0, NULL, Kind.FUNCTION, BYTES, {})
        else:
            layout, known = item.variable.layout, item.initial is not None and (initial or item.constant)
            kind = Kind.CONSTANT if item.constant else Kind.VARIABLE
            state.blocks["&" + key] = block = Block(0, constant(layout.size), kind, layout, {}, zero=known)
            for offset, scalar, value in item.initial or () if known else ():
                block.slots[offset] = (scalar, Access(state, program, 0, {}, initial).value(value))
    return state.env[GLOBAL, key]


class Access:
    def __init__(
        self,
        state: State,
        program: ir.Program,
        frame: int,
        variables: Mapping[str, ir.Variable],
        initial: bool = False,
    ) -> None:
        self.state, self.program, self.frame, self.variables, self.initial = (
            state,
            program,
            frame,
            variables,
            initial,
        )

    def value(self, expression: ir.Expr) -> Term:
        state = self.state
        match expression:
            case ir.Reg(var):
                if (self.frame, var) not in state.env:
                    state.env[self.frame, var] = state.unknown(self.variables[var].value.scalar)
                return state.env[self.frame, var]
            case ir.Const(number):
                return constant(number)
            case ir.Offset(base, index, scale):
                return self._offset(self.value(base), self.value(index), scale)
            case ir.Addr(var):
                if var in self.variables:
                    return state.env[self.frame, var]
                return static_address(state, self.program, var, self.initial)
            case ir.Binary(op, scalar, left, right):
                return values.binary(state, op, scalar, self.value(left), self.value(right))
            case ir.Compare():
                return constant(self.decide(self.condition(expression)))
            case ir.Cast(_, scalar, inner):
                return values.convert(state, self.value(inner), scalar)
            case ir.Float(op, scalar, args):
                return values.defined(state, Operation("float " + op, scalar, tuple(map(self.value, args))))
            case _:
                assert_never(expression)

    def condition(self, test: ir.Compare) -> Fact:
        return values.relation(test.op, self.value(test.left), self.value(test.right))

    def decide(self, fact: Fact) -> bool:
        if self.state.proves(fact):
            return True
        if self.state.proves(fact.negated()):
            return False
        raise Undecided(fact)

    def _offset(self, base: Term, index: Term, scale: int) -> Term:
        state = self.state
        if not index.sym:
            return (
                constant(POINTER.wrap(base.off + index.off * scale))
                if not base.sym
                else base.plus(index.off * scale)
            )
        block = state.blocks.get(base.sym)
        if block is None and (question := state.covering(base)):
            raise Undecided(question)
        if block and scale and (block.layout.pointers or any(s.pointer for s, _ in block.slots.values())):
            first = -((base.off - block.start) // abs(scale))
            for number in range(first, first + min(block.extent // abs(scale), MAX_INDEX_CASES)):
                if self.decide(equal(index, constant(number))):
                    return base.plus(number * scale)
        low, high = state.range(index)
        if max(-low, high) * abs(scale) >= 1 << 62 and not self._is_modest(index, scale):
            return state.unknown(POINTER)  # The address may wrap around.
        return values.total(state, [(base, 1), (index, scale)])

    def _is_modest(self, index: Term, scale: int) -> bool:
        limit = (1 << 62) // abs(scale)
        return self.state.proves(at_most(index, constant(limit))) and self.state.proves(
            at_most(constant(-limit), index)
        )

    def place(self, address: Term, size: Term, writing: bool) -> Place:
        """Prove that `size` bytes at `address` can be read or written."""
        state, verb = self.state, "write" if writing else "read"
        if not address.sym:
            raise Unproved(
                "deref", f"a {verb} through {'NULL' if address.off < FIRST_ADDRESS else 'a number'}"
            )
        sym, offset = address.sym, None
        if sym not in state.blocks:
            if question := state.covering(address):
                raise Undecided(question)
            related = solver.connected([fact for fact in state.facts if fact.op == "=="], [sym])
            sym = next((s for fact in related for s in solver.symbols(fact) if s in state.blocks), "")
            if not sym:
                raise Unproved("deref", f"a {verb} through a pointer that may not point to a live block")
        block = state.blocks[sym]
        if block.kind is Kind.FUNCTION or (writing and block.kind is Kind.CONSTANT):
            raise Unproved("deref", f"a {verb} of memory that does not allow it")
        if sym == address.sym:
            offset = address.off - block.start
        if offset is not None and not size.sym and not block.size.sym:
            inside = offset >= 0 and offset + size.off <= block.size.off
        else:
            start = Term(sym, block.start)
            beyond = linear("<=", [(address, 1), (size, 1), (start, -1), (block.size, -1)])
            for fact in (at_most(start, address), beyond):
                self.decide(fact)
            inside = state.proves(at_most(start, address)) and state.proves(beyond)
        if not inside:
            raise Unproved("deref", f"a {verb} outside its block")
        return Place(sym, offset)

    def heap_block(self, pointer: Term) -> str:
        """Prove that `pointer` is the start of a live heap block."""
        block = self.state.blocks.get(pointer.sym)
        if block is None and (question := self.state.covering(pointer)):
            raise Undecided(question)
        if block is None:
            raise Unproved("free", "freeing a pointer that may not point to a live block")
        if block.kind is not Kind.HEAP or block.start != pointer.off:
            raise Unproved("free", "freeing a pointer that is not the start of a heap block")
        return pointer.sym
