"""What to pass for each parameter, going by its type and by what the code does with it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.frontend import Unit
from invgen.c.types import Integer, Pointer, Real, Record, Signature, Type
from invgen.ir import facts, fold
from invgen.layout import STREAM


class Kind(Enum):
    NUMBER = auto()
    REAL = auto()
    TEXT = auto()
    ITEM = auto()
    """A `void *`, which the library is to keep or to read."""
    NUMBERS = auto()
    """An array of numbers, or a place for one."""
    HANDLE = auto()
    """A pointer to a struct."""
    SLOT = auto()
    """A pointer to a handle."""
    PLACE = auto()
    """A pointer to any other pointer."""
    VALUE = auto()
    """A struct itself."""
    CALLBACK = auto()
    STREAM = auto()


class Parameter(NamedTuple):
    name: str
    kind: Kind
    type: Type
    record: Record | None
    is_tested: bool
    """The function, or one that it hands the value to, compares it with NULL or 0."""
    is_sought: bool
    """The function compares it with pointers that are not parameters."""
    is_length: bool
    """It says how many bytes the parameter before it has."""
    is_kept: bool
    """The function, or one that it hands the value to, stores it in memory."""


_HELD = "*"
"""Before a parameter: what it points to."""
Finder = Callable[[ir.Function, ir.Instruction], Iterable[tuple[ir.Expr, object]]]
"""The values that an instruction uses in some way, each with what that shows of it."""


class Parameters:
    def __init__(self, unit: Unit, program: ir.Program) -> None:
        self._unit, self._program = unit, program
        self._found: dict[tuple[str, Finder], dict[str, object]] = {}
        self.cast: dict[str, Record] = {}
        """By the name of its layout, each struct that a function takes as a `void *`."""
        self.headed: dict[Type, Record] = {}
        """For each type of pointer that a function reads a header before, a struct that stands for its handles."""

    def of(self, function: ir.Function, signature: Signature) -> tuple[Parameter, ...] | None:
        """None if the client cannot call it."""
        keys, found = function.params[isinstance(signature.result, Record) :], []
        if len(keys) != len(signature.params or ()):
            return None
        tested, sought = self._uses(function, _tests), _sought(function)
        lengths = dict(self._lengths(function, keys, signature.params or ()))
        for key, given in zip(keys, signature.params or (), strict=True):
            kind, record = _kind(given), _record(given)
            if kind in (Kind.ITEM, Kind.TEXT) and (record := self._hidden(function, key, given)):
                kind = Kind.HANDLE
            if kind is Kind.PLACE and _HELD + key in self._uses(function, _steps_back):
                assert isinstance(given, Pointer)
                kind, record = Kind.SLOT, self._headed(given.to)
            if kind is Kind.HANDLE and function.variables[key].value.target == STREAM.name:
                kind, record = Kind.STREAM, None
            if kind is Kind.ITEM and key in lengths:
                kind = Kind.TEXT
            if kind is None:
                return None
            uses = key in tested, key in sought, key in lengths.values(), key in self._uses(function, _keeps)
            found.append(Parameter(function.variables[key].name, kind, given, record, *uses))
        return tuple(found)

    def _lengths(
        self, function: ir.Function, keys: Sequence[str], kinds: Sequence[Type]
    ) -> Iterator[tuple[str, str]]:
        """Each pointer to bytes with the number after it, unless that may as well be an index or a value."""
        for (pointer, kind), (number, other) in pairwise(zip(keys, kinds, strict=True)):
            if _kind(kind) in (Kind.ITEM, Kind.TEXT) and isinstance(other, Integer) and other.scalar.size > 1:
                sized, read = self._uses(function, _sizes), self._uses(function, _reads_bytes)
                stored = self._uses(function, _stores)
                is_view = _kind(kind) is Kind.TEXT and stored.get(pointer, 0) == stored.get(number, 1)
                is_walked = (pointer in read or is_view) and pointer not in self._uses(
                    function, _reads_to_end
                )
                if is_walked or (pointer in sized and number in sized):
                    yield pointer, number

    def _hidden(self, function: ir.Function, key: str, given: Type) -> Record | None:
        """The struct behind a `void *` or a `char *` that is really a handle."""
        if key in self._uses(function, _steps_back):
            return self._headed(given)
        name = str(self._uses(function, _casts).get(key))
        record = self._unit.named_type(name) if given == types.VOID_POINTER else None
        return self.cast.setdefault(name, record) if isinstance(record, Record) else None

    @cached_property
    def header_sizes(self) -> set[object]:
        bodies = self._program.functions.values()
        return {size for body in bodies for item in body.code for _, size in _steps_back(body, item)}

    def _headed(self, kind: Type) -> Record:
        return self.headed.setdefault(kind, Record(False, None))

    def _uses(self, function: ir.Function, finder: Finder) -> dict[str, object]:
        """The parameters that the function uses so, or hands to one that does. Likewise what they point to."""
        if (function.name, finder) not in self._found:
            found = self._found[function.name, finder] = {}
            for instruction, copies in _with_copies(function, loads=True):
                uses = [(value, "", fact) for value, fact in finder(function, instruction)]
                is_direct = isinstance(instruction, ir.Call) and isinstance(instruction.callee, ir.Addr)
                name, *args = facts.operands(instruction) if is_direct else [None]
                if isinstance(name, ir.Addr) and (callee := self._program.functions.get(name.var)):
                    inner = self._uses(callee, finder)
                    uses += [
                        (a, way, inner[way + key])
                        for a, key in zip(args, callee.params, strict=False)
                        for way in ("", _HELD)
                        if a and way + key in inner
                    ]
                uses = [(_uncast(value), way, fact) for value, way, fact in uses]
                found.update((way + copies[value], fact) for value, way, fact in uses if value in copies)
        return self._found[function.name, finder]


def _tests(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    if isinstance(instruction, ir.Branch) and not is_demand(function, instruction):
        yield from [(instruction.condition.left, True)] * (instruction.condition.right == ir.Const(0))


def _keeps(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    if isinstance(instruction, ir.Store) and not isinstance(fold.root(instruction.address), ir.Addr):
        yield instruction.value, True


def _stores(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    """With the struct that gets the value."""
    if isinstance(instruction, ir.Store):
        yield instruction.value, fold.root(instruction.address)


def _casts(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    if isinstance(instruction, ir.Label) and instruction.layout.pointers:
        yield instruction.pointer, instruction.layout.name


def _sizes(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    """The pointers and the numbers of a copy, a comparison or a scan that is given a size."""
    if isinstance(instruction, ir.Copy | ir.Scan | ir.Measure) and not _is_unbounded(instruction):
        operands = facts.operands(instruction)
        pointers = operands[:2] if isinstance(instruction, ir.Copy) else operands[:1]
        yield from ((part, True) for part in (*pointers, *facts.parts(operands[len(pointers) :])))


def _reads_to_end(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    if _is_unbounded(instruction):
        yield from ((operand, True) for operand in facts.operands(instruction))


def _is_unbounded(instruction: ir.Instruction) -> bool:
    match instruction:
        case ir.Scan(size=None) | ir.Measure(limit=None):
            return True
    return False


def _reads_bytes(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    """At an index, or through a cursor."""
    match instruction:
        case ir.Load(_, ir.Offset(base, index), scalar) if scalar.size == 1 and not isinstance(
            index, ir.Const
        ):
            yield base, True
        case ir.Assign(_, ir.Offset(base, ir.Const(1), 1)):
            yield base, True


def _steps_back(function: ir.Function, instruction: ir.Instruction) -> Iterator[tuple[ir.Expr, object]]:
    """Only from a parameter that is never moved, since a cursor may look back too. With how far."""
    for part in facts.parts(facts.operands(instruction)):
        if (
            isinstance(part, ir.Offset)
            and isinstance(part.index, ir.Const)
            and part.index.value * part.scale < 0
        ):
            moved = {facts.written(other) for other in function.code}.intersection(function.params)
            yield from [(part.base, -part.index.value * part.scale)] * moved.isdisjoint(
                facts.registers([part.base])
            )


def is_demand(function: ir.Function, branch: ir.Branch) -> bool:
    """It is an assertion, or the check of a `nonnull` parameter."""
    return any(isinstance(function.code[to], ir.Fail) for to in (branch.then, branch.otherwise))


def _with_copies(
    function: ir.Function, loads: bool = False
) -> Iterator[tuple[ir.Instruction, dict[ir.Expr, str]]]:
    """Each instruction, with the registers that the code above it gives a parameter, or `loads` through one."""
    copies: dict[ir.Expr, str] = {ir.Reg(key): key for key in function.params}
    for instruction in function.code:
        yield instruction, copies
        if (key := facts.written(instruction)) and key not in function.params:
            copies.pop(ir.Reg(key), None)
            if isinstance(instruction, ir.Assign) and (value := _uncast(instruction.value)) in copies:
                copies[ir.Reg(key)] = copies[value]
            elif loads and isinstance(instruction, ir.Load) and instruction.address in copies:
                copies[ir.Reg(key)] = _HELD + copies[instruction.address]


def _uncast(value: ir.Expr) -> ir.Expr:
    match value:
        case ir.Cast(_, _, inner):
            return _uncast(inner)
    return value


def _sought(function: ir.Function) -> set[str]:
    found = set[str]()
    for instruction, copies in _with_copies(function):
        if isinstance(instruction, ir.Branch) and (test := instruction.condition).type.pointer:
            sides = [copies.get(side) for side in (test.left, test.right) if isinstance(side, ir.Reg)]
            if len(sides) == 2 and sides.count(None) == 1:
                found.update(filter(None, sides))
    return found


def _record(kind: Type) -> Record | None:
    while isinstance(kind, Pointer):
        kind = kind.to
    return kind if isinstance(kind, Record) else None


def _kind(kind: Type) -> Kind | None:
    match kind:
        case Integer():
            return Kind.NUMBER
        case Real():
            return Kind.REAL
        case Record() if kind.members is not None:
            return Kind.VALUE
        case Pointer(Record()):
            return Kind.HANDLE
        case Pointer(Pointer(Record())):
            return Kind.SLOT
        case Pointer(Pointer(to)) if not isinstance(to, Signature):
            return Kind.PLACE
        case Pointer(Signature()):
            return Kind.CALLBACK
        case Pointer(types.Void()):
            return Kind.ITEM
        case Pointer(Integer(_, scalar)) if scalar.size == 1 and kind.to != types.BOOL:
            return Kind.TEXT
        case Pointer(Integer() | Real()):
            return Kind.NUMBERS
    return None
