"""Expressions and checked memory accesses on one symbolic state.

An operation that needs a case split raises `Undecided` before it has any effect; the executor splits
the state and repeats the instruction in each part.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, assert_never

from invgen import ir
from invgen.causes import NULL_RANGE, Cause
from invgen.ir import fold
from invgen.ir.foregone import Answers
from invgen.ir.points import GLOBAL
from invgen.ir.taints import Suspects, Taint
from invgen.kernel.symbolic import contents, values
from invgen.kernel.symbolic.arithmetic import Operation
from invgen.kernel.symbolic.offsets import locate
from invgen.kernel.symbolic.state import FIRST_ADDRESS, Block, Kind, Slot, State, Undecided
from invgen.layout import BYTES, INT, STREAM
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, equal, linear
from invgen.results import BugKind

MAX_INDEX_CASES = 64
"""An index into an array of pointers is split into its values up to this many."""
WRAPPED = 1 << 30
"""A counter that has wrapped is at least this far from zero, on the other side."""

Trouble = BugKind | Literal["unsupported", "limit"]


class Unproved(Exception):
    """The instruction may fail, or is not modelled."""

    def __init__(self, kind: Trouble, message: str, cause: Cause | None = None) -> None:
        """`cause` is for where it is more than `kind` says."""
        self.kind, self.message, self.cause = kind, message, cause


class Place(NamedTuple):
    """The start of bytes that lie inside the block with this symbol."""

    sym: str
    offset: Term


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
                block.slots[offset] = Slot(scalar, Access(state, program, 0, {}, initial).value(value))
    return state.env[GLOBAL, key]


class Access:
    def __init__(
        self,
        state: State,
        program: ir.Program,
        frame: int,
        variables: Mapping[str, ir.Variable],
        initial: bool = False,
        as_run: bool = False,
    ) -> None:
        """With `as_run`, what C leaves open is taken as the interpreter takes it. That proves nothing."""
        self.as_run = as_run
        self.foregone: Answers | None = None
        """What a compiler may make of the current instruction."""
        self.suspects: Suspects | None = None
        self.made: list[tuple[ir.Expr | None, Taint]] = []
        """The tainted numbers that it may make."""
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
            case ir.Binary(_, scalar) if self._may_be_rewritten(expression):
                return self._arbitrary(expression, scalar.low, scalar.high)
            case ir.Binary(op, scalar, left, right, wraps):
                a, b = self.value(left), self.value(right)
                result = self._distance(a, b) if scalar.pointer and op == "-" else None
                result = result or values.binary(state, op, scalar, a, b, wraps or self.as_run)
                if not scalar.pointer and not self.as_run and (self.suspects or not wraps):
                    self._note_taints(expression, a, b)
                return values.convert(state, result, state.model.difference) if scalar.pointer else result
            case ir.Compare():
                fact = self.condition(expression)
                if any(self.is_unreliable(expression, fact, answer) for answer in (True, False)):
                    most = self.suspects.tests.get(expression, 1) if self.suspects else 1
                    return self._arbitrary(expression, 0, most)
                return constant(int(self.decide(fact)))
            case ir.Cast(_, scalar, inner):
                return values.convert(state, self.value(inner), scalar)
            case ir.Float(op, scalar, args):
                return values.defined(state, Operation("float " + op, scalar, tuple(map(self.value, args))))
            case _:
                assert_never(expression)

    def _arbitrary(self, operation: ir.Binary | ir.Compare, low: int, high: int) -> Term:
        """It is the same number when the instruction is repeated after a split."""
        args = self.value(operation.left), self.value(operation.right)
        key = Operation(f"any {operation.op} to {high}", operation.type, args)
        return self.state.definitions.setdefault(key, self.state.between(low, high))

    def condition(self, test: ir.Compare) -> Fact:
        sides = [self.value(test.left), self.value(test.right)]
        if test.type.pointer and test.op in ("<", "<=") and any(map(self._is_number, sides)):
            sides = [
                values.convert(self.state, side, self.state.model.size) for side in sides
            ]  # Addresses have no sign.
        return values.relation(test.op, *sides)

    def is_unreliable(self, test: ir.Compare, holds: Fact, answer: bool) -> bool:
        """Whether compiled code may give this answer to the test although it is wrong."""
        if self.suspects and (test in self.suspects.tests or self._is_outrun(self.suspects, test, answer)):
            return True
        fact = holds if answer else holds.negated()
        is_foregone = bool(self.foregone and self.foregone.tests.get(test) is answer)
        is_foregone |= bool(self.suspects and (test, answer) in self.suspects.settled)
        may_be_deleted = is_foregone or (bool(fact.terms) and values.may_be_deleted(self.state, fact))
        return may_be_deleted and not self.state.proves(fact)

    def _is_outrun(self, suspects: Suspects, test: ir.Compare, answer: bool) -> bool:
        """A counter that has wrapped may be tested as if it had gone on."""
        return any(
            answer == ((side == test.right) == (step > 0)) and self.decide(self._wrapped(side, step))
            for side, step in sorted(suspects.counters.get(test, ()), key=repr)
        )

    def _wrapped(self, counter: ir.Expr, step: int) -> Fact:
        return linear("<=", [(self.value(counter), step)], WRAPPED)

    def _note_taints(self, operation: ir.Binary, a: Term, b: Term) -> None:
        op, scalar, right = operation.op, operation.type, operation.right
        general = Taint(8 * scalar.size - 1)
        if not operation.wraps and values.may_overflow(self.state, op, scalar, a, b):
            counts = op != "*" and isinstance(right, ir.Const) and abs(right.value) == 1
            self.made.append((operation, general._replace(step=counts * b.off * (-1 if op == "-" else 1))))
        for side, step in self.suspects.counters.get(operation, ()) if self.suspects else ():
            low, high = (1 - WRAPPED, INT.high) if step > 0 else (INT.low, WRAPPED - 1)
            if not values.lies_within(self.state, [(self.value(side), 1)], low, high):
                self.made.append((side, general))

    def _may_be_rewritten(self, operation: ir.Binary) -> bool:
        if self.suspects and operation in self.suspects.rewritten:
            return True
        if not self.foregone or operation not in self.foregone.operands:
            return False
        operand, most = self.foregone.operands[operation]
        return not values.lies_within(self.state, [(self.value(operand), 1)], 0, most)

    def decide(self, fact: Fact) -> bool:
        return self.state.decide(fact)

    def _distance(self, a: Term, b: Term) -> Term | None:
        """Between two pointers into one block, as a number with a range."""
        first, second = (locate(self.state, pointer) if a.sym != b.sym else None for pointer in (a, b))
        if first and second and first[0] == second[0]:
            return self.state.total([(first[1], 1), (second[1], -1)])
        return None

    def _offset(self, base: Term, index: Term, scale: int) -> Term:
        """An exact sum where the address cannot wrap around, and otherwise any value if it does."""
        state = self.state
        if not base.sym and not index.sym:
            return constant(state.model.pointer.wrap(base.off + index.off * scale))
        if not index.sym:
            moved = base.plus(index.off * scale)
            if abs(moved.off) <= self._farthest and not self._is_number(base):
                return moved
        elif base.sym:
            self._bring_out(base)
            if (item := self._item(base, index, scale)) is not None:
                return item
            if (place := locate(state, base)) and self._is_near([(place[1], 1), (index, scale)]):
                offset = state.total([(place[1], 1), (index, scale)])
                return state.total([(Term(place[0], state.blocks[place[0]].start), 1), (offset, 1)])
        return values.binary(state, "+", state.model.pointer, base, state.total([(index, scale)]), False)

    @property
    def _farthest(self) -> int:
        """A pointer this near to a block has not come round to it again."""
        return min(1 << 62, self.state.model.difference.high)

    def _item(self, base: Term, index: Term, scale: int) -> Term | None:
        """Split an index into pointers that have names into its values, so that each keeps its own."""
        block = self.state.blocks.get(base.sym)
        if not block or not scale or block.size.sym or block.slices:
            return None
        offset = base.off - block.start
        array = next((a for a in block.layout.arrays if a.offset <= offset < a.stop(block.extent)), None)
        start, stop = (array.offset, array.stop(block.extent)) if array else (0, block.extent)
        if any(start <= field.offset < stop for field in block.layout.pointers) or (
            not block.layout.is_typed and any(slot.scalar.pointer for slot in block.slots.values())
        ):
            first = -((offset - start) // abs(scale))
            for number in range(first, first + min((stop - start) // abs(scale), MAX_INDEX_CASES)):
                if self.decide(equal(index, constant(number))):
                    return self._offset(base, constant(number), scale)
        return None

    def _is_near(self, distance: list[tuple[Term, int]]) -> bool:
        return values.lies_within(self.state, distance, -self._farthest, self._farthest)

    def _is_number(self, pointer: Term) -> bool:
        """It is a constant or was made from an integer, so it may lie anywhere among the addresses."""
        state = self.state
        return not pointer.sym or (
            pointer.sym in state.ranges and not state.covering(pointer) and not locate(state, pointer)
        )

    def _bring_out(self, pointer: Term) -> None:
        if question := self.state.finding(pointer):
            raise Undecided(question)

    def at(self, expression: ir.Expr, size: Term, writing: bool) -> Place:
        """Like `place`, and the bytes must lie in each array that the expression goes through."""
        address = self.value(expression)
        found = self.place(address, size, writing)
        self.stay_inside(expression, address, size)
        return found

    def stay_inside(self, expression: ir.Expr, address: Term, size: Term) -> None:
        while array := fold.array_of(expression):
            start, expression = self.value(array), array.base
            beyond = linear("<=", [(address, 1), (size, 1), (start, -1)], -array.extent)
            if not self.decide(at_most(start, address)) or not self.decide(beyond):
                raise Unproved("deref", "an access outside its array")

    def nothing_at(self, pointer: Term) -> None:
        """A library function that touches no byte may still be assumed not to get NULL."""
        if self.decide(equal(pointer, NULL)):
            raise Unproved(
                "unsupported", "NULL with a size of 0, which C leaves undefined, is not modelled", NULL_RANGE
            )

    def place(self, address: Term, size: Term, writing: bool) -> Place:
        """Prove that `size` bytes at `address` can be read or written."""
        state, verb = self.state, "write" if writing else "read"
        if not address.sym:
            raise Unproved(
                "deref", f"a {verb} through {'NULL' if address.off < FIRST_ADDRESS else 'a number'}"
            )
        self._bring_out(address)
        if (found := locate(state, address)) is None:
            raise Unproved("deref", f"a {verb} through a pointer that may not point to a live block")
        sym, offset = found
        block = state.blocks[sym]
        if block.kind is Kind.FUNCTION or (writing and not block.is_writable):
            raise Unproved("deref", f"a {verb} of memory that does not allow it")
        if not (offset.sym or size.sym or block.size.sym):
            inside = offset.off >= 0 and offset.off + size.off <= block.size.off
        else:
            beyond = linear("<=", [(offset, 1), (size, 1), (block.size, -1)])
            inside = self.decide(at_most(NULL, offset)) and self.decide(beyond)
        if not inside:
            raise Unproved("deref", f"a {verb} outside its block")
        return Place(sym, offset)

    def string(self, expression: ir.Expr, limit: Term | None) -> Term:
        """Prove that a string, or its first `limit` characters, can be read. Gives how many there are."""
        pointer = self.value(expression)
        if limit == NULL:
            self.nothing_at(pointer)
            return NULL
        length = self.length(pointer, limit)
        if array := fold.array_of(expression):
            is_cut = limit is not None and self.state.proves(at_most(limit, constant(array.extent)))
            self.stay_inside(expression, pointer, limit if limit and is_cut else length.plus(1))
        return length

    def length(self, pointer: Term, limit: Term | None) -> Term:
        sym, offset = self.place(pointer, constant(1), writing=False)
        length = contents.length(self.state, sym, offset)
        if limit is None:
            if length is None:
                raise Unproved("deref", "reading a string that may not be terminated")
            return length
        if length is None:
            self.place(pointer, limit, writing=False)
            return values.count_up_to(self.state, limit)
        return values.least(self.state, length, limit)

    def heap_block(self, pointer: Term) -> str:
        """Prove that `pointer` is the start of a live heap block."""
        if pointer.sym:
            self._bring_out(pointer)
        block = self.state.blocks.get(pointer.sym)
        if block is None:
            raise Unproved("free", "freeing a pointer that may not point to a live block")
        if block.kind is not Kind.HEAP or block.start != pointer.off or block.size == constant(STREAM.size):
            raise Unproved("free", "freeing a pointer that is not the start of a heap block")
        return pointer.sym
