"""Arrays and strings as a size and some bytes, and the operations on them as functions with a contract.

An array is two ghost members at its address. The verifier checks that each access stays inside it, and that a
string has a terminator. It is told of the contents only which bytes are zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from invgen.export.proof.language import (
    NULL,
    NUMBER,
    REFERENCE,
    ZEROS,
    Apply,
    Assertion,
    Either,
    Expr,
    FieldOf,
    Invoke,
    Literal,
    Member,
    Op,
    Owns,
    Signature,
    Type,
    Var,
    address_of,
)
from invgen.export.proof.printer import word_name

if TYPE_CHECKING:
    from invgen.export.proof.theory import Theory

ZERO = Literal(0)


def members(offset: int) -> tuple[Member, Member]:
    """The size of an array in bytes, and a number that stands for its contents."""
    return Member("array", "length", NUMBER, True, offset), Member("array", "bytes", NUMBER, True, offset)


SIZE, BYTES = members(0)


def is_zero(contents: Expr, index: Expr) -> Expr:
    return Op("==", Apply("byte", (contents, index)), ZERO)


def terminator(contents: Expr) -> Expr:
    return Apply("zero_after", (contents, ZERO))


class _Array:
    """The ghost parameters through which an operation sees one array."""

    def __init__(self, theory: Theory, role: str) -> None:
        self.base = theory.names.ghost(role + "_array", REFERENCE)
        self.size, self.bytes = (theory.names.ghost(f"{role}_{part}", NUMBER) for part in ("length", "bytes"))
        self.at, self.struct = Var(theory.names.of(("array", role), role), REFERENCE), theory.array()
        self.offset = Op("-", address_of(self.at), address_of(self.base))
        self.params = self.base, self.size, self.bytes

    def holding(self, contents: Expr) -> Assertion:
        return (Owns(self.base, self.struct, "lent", ((SIZE, self.size), (BYTES, contents))),)

    def has(self, count: Expr) -> Assertion:
        return Op("<=", ZERO, self.offset), Op("<=", Op("+", self.offset, count), self.size)

    def written(self, count: Expr, contents: Expr | None = None) -> Assertion:
        """With no `contents`, the new bytes are any."""
        now = FieldOf(self.base, BYTES)
        return self.holding(
            Apply("stored", (self.bytes, self.offset, Op("+", self.offset, count), contents or now))
        )


class Arrays:
    """The ghost variables `target` and `source` tell a call its arrays, and `zeros` where their strings end."""

    def __init__(self, theory: Theory) -> None:
        self.theory, names = theory, theory.names
        self.target, self.source = (names.ghost("in_" + role, REFERENCE) for role in ("target", "source"))
        self.zeros = [names.ghost(f"in_zero{number}", NUMBER) for number in (1, 2)]
        self.into, self.out_of = _Array(theory, "target"), _Array(theory, "source")
        self.count = Var(names.of(("array", "count"), "count"), Type(False, theory.model.size))

    def _call(
        self,
        name: str,
        arrays: Sequence[_Array],
        given: Sequence[tuple[Var, Expr]],
        contract: tuple[Assertion, Assertion],
        result: Var | None = None,
        more: Sequence[tuple[Var, Expr]] = (),
    ) -> Invoke:
        theory, owned = self.theory, tuple(part for array in arrays for part in array.holding(array.bytes))
        if name not in theory.operations:
            theory.operations[name] = Signature(
                theory.names.fresh(name),
                tuple(param for param, _ in given),
                owned + contract[0],
                contract[1],
                (*(param for array in arrays for param in array.params), *(param for param, _ in more)),
                result and self._result(result),
            )
        bases = (self.target if array is self.into else self.source for array in arrays)
        ghosts = (part for base in bases for part in (base, FieldOf(base, SIZE), FieldOf(base, BYTES)))
        args = tuple(arg for _, arg in given)
        return Invoke(theory.operations[name], args, (*ghosts, *(arg for _, arg in more)), result)

    def _result(self, like: Var) -> Var:
        return Var(self.theory.names.of("result", "res"), like.type)

    def load(self, target: Var, at: Expr, size: int) -> Invoke:
        array = self.out_of
        told = Op("==", Op("==", self._result(target), ZERO), is_zero(array.bytes, array.offset))
        result, scalar = self._result(target), target.type.scalar
        limits = (
            (Op("<=", Literal(scalar.low), result), Op("<=", result, Literal(scalar.high))) if scalar else ()
        )
        contract = array.has(Literal(size)), (*array.holding(array.bytes), *limits, *[told] * (size == 1))
        return self._call("load_" + word_name(target.type), [array], [(array.at, at)], contract, target)

    def store(self, at: Expr, value: Expr, kind: Type, size: int) -> Invoke:
        array, item = self.into, Var(self.theory.names.of(("array", "item"), "item"), kind)
        told = Op("==", Op("==", item, ZERO), is_zero(FieldOf(array.base, BYTES), array.offset))
        contract = array.has(Literal(size)), (*array.written(Literal(size)), *[told] * (size == 1))
        return self._call("store_" + word_name(kind), [array], [(array.at, at), (item, value)], contract)

    def fill(self, at: Expr, count: Expr, zeroed: bool) -> Invoke:
        array = self.into
        contract = array.has(self.count), array.written(self.count, ZEROS if zeroed else None)
        given = [(array.at, at), (self.count, count)]
        return self._call("write_zeros" if zeroed else "write_bytes", [array], given, contract)

    def read(self, at: Expr, count: Expr) -> Invoke:
        array = self.out_of
        contract = array.has(self.count), array.holding(array.bytes)
        return self._call("read_bytes", [array], [(array.at, at), (self.count, count)], contract)

    def copy(self, target: Expr, source: Expr, count: Expr, is_inside: bool) -> Invoke:
        """With `is_inside`, both lie in one array."""
        into, origin = self.into, self.into if is_inside else self.out_of
        start = Op("-", address_of(self.out_of.at), address_of(origin.base))
        requires = (
            *into.has(self.count),
            Op("<=", ZERO, start),
            Op("<=", Op("+", start, self.count), origin.size),
        )
        ensures = into.written(self.count, Apply("shifted", (origin.bytes, Op("-", start, into.offset))))
        return self._call(
            "move_bytes" if is_inside else "copy_bytes",
            [into] if is_inside else [into, origin],
            [(into.at, target), (self.out_of.at, source), (self.count, count)],
            (requires, ensures if is_inside else ensures + origin.holding(origin.bytes)),
        )

    def measure(self, length: Var, at: Expr, known: Expr) -> Invoke:
        array, zero = self.out_of, self.theory.names.ghost("source_zero", NUMBER)
        requires = (Op("<=", ZERO, array.offset), Op("<=", array.offset, zero), Op("<", zero, array.size))
        end = Op("+", array.offset, self._result(length))
        ensures = Op("==", end, Apply("zero_after", (array.bytes, array.offset))), Op("<=", end, zero)
        contract = (*requires, is_zero(array.bytes, zero)), (*array.holding(array.bytes), *ensures)
        return self._call("string_length", [array], [(array.at, at)], contract, length, [(zero, known)])

    def size(self, size: Var, at: Expr) -> Invoke:
        array = self.out_of
        contract = (
            (Op("==", array.at, array.base),),
            (*array.holding(array.bytes), Op("==", self._result(size), array.size)),
        )
        return self._call("block_size", [array], [(array.at, at)], contract, size)

    def allocate(self, target: Var, count: Expr, zeroed: bool) -> Invoke:
        block = self._result(target)
        values = ((SIZE, self.count), (BYTES, ZEROS))[: 1 + zeroed]
        fits = Op("<=", self.count, Literal(self.theory.model.largest))
        ensures = (Either(Op("!=", block, NULL), (Owns(block, self.theory.array(), "heap", values), fits)),)
        return self._call(
            "calloc_array" if zeroed else "malloc_array", [], [(self.count, count)], ((), ensures), target
        )


def holds_zero(base: Expr, offset: int, index: Expr) -> Assertion:
    """Of the array at `base + offset`."""
    size, contents = (FieldOf(base, member) for member in members(offset))
    return Op("<=", ZERO, index), Op("<", index, size), is_zero(contents, index)
