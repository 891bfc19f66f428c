"""What a file offers its callers, read off its declarations and its code. No name is interpreted."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.frontend import Unit
from invgen.c.library import stand_ins
from invgen.c.symbols import Symbol
from invgen.c.types import Integer, Member, Pointer, Real, Record, Signature, Type
from invgen.errors import InputError
from invgen.ir import facts
from invgen.layout import Field, Layout, Layouts
from invgen.settings import Settings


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


class Parameter(NamedTuple):
    name: str
    kind: Kind
    type: Type
    record: Record | None
    is_tested: bool
    """The function, or one that it hands the value to, compares it with NULL or 0."""
    is_sought: bool
    """The function compares it with pointers that are not parameters."""


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    function: ir.Function
    parameters: tuple[Parameter, ...]
    result: Type
    is_helper: bool
    """No header declares it and the file calls it, so it may rely on more than a client knows."""
    uses_globals: bool
    resets_globals: bool
    """It writes to globals and reads none, as an initialiser does."""
    allocates: bool
    is_test: bool
    """It compares values, and changes nothing."""
    reaches: frozenset[str]
    """The functions that it may call."""


def record_of(kind: Type) -> Record | None:
    return kind.to if isinstance(kind, Pointer) and isinstance(kind.to, Record) else None


def is_state(item: ir.Global) -> bool:
    """Whether the library may keep something in this global from one call to the next."""
    return not item.constant and item.variable.key != ir.ERRNO and not item.variable.name.startswith("$")


class Interface:
    def __init__(self, unit: Unit, settings: Settings, excluded: Container[str] = ()) -> None:
        self.unit = unit
        symbols = [unit.symbols[key] for key in unit.defined]
        has_header = any(symbol.published for symbol in symbols)
        records = unit.private_records() if has_header else set()
        self.private = {record for record in records if isinstance(record, Record)}
        programs = dict(
            _programs(unit, (s for s in symbols if _is_public(s, settings) and s.name not in excluded))
        )
        self.program = _merged(list(programs.values()), unit)
        called = {
            callee
            for name, function in self.program.functions.items()
            for callee in _direct_callees(function)
            if callee != name
        }
        self._tested: dict[str, set[str]] = {}
        found = (
            self._operation(unit.symbols[key], program, key in called and not unit.symbols[key].published)
            for key, program in programs.items()
        )
        self.operations = [op for op in found if op and not (has_header and op.is_helper)]
        self.made_elsewhere = {
            record_of(symbol.type.result)
            for symbol in unit.symbols.values()
            if isinstance(symbol.type, Signature) and symbol.key not in programs and not symbol.static
        }
        """The structs that a function which the client cannot call hands out."""
        self._globals: dict[str, list[str]] = {}
        self._parts: dict[Record, set[Record]] = {}

    def layout(self, record: Record) -> Layout:
        return self.unit.layout(record)

    def globals_of(self, function: str) -> list[str]:
        """Those that it or its callees name, and in which the library may keep something."""
        if function not in self._globals:
            self._globals[function] = [
                key
                for key, item in self.unit.program(function).globals.items()
                if is_state(item) and key in self.program.globals
            ]
        return self._globals[function]

    def is_open(self, record: Record) -> bool:
        """A caller can declare one, and read and write its members."""
        return record.members is not None and record.name is not None and record not in self.private

    def settings(self, record: Record) -> list[Field]:
        """Its numbers that no code stores to."""
        layout = self.layout(record)
        return [
            f for f in layout.fields if not f.scalar.pointer and (layout.name, f.offset) not in self._stored
        ]

    @cached_property
    def _stored(self) -> set[tuple[str | None, int]]:
        found = set()
        for function in self.program.functions.values():
            for store in (i for i in function.code if isinstance(i, ir.Store)):
                address, offset = store.address, 0
                while isinstance(address, ir.Offset) and isinstance(address.index, ir.Const):
                    offset += address.index.value * address.scale
                    address = address.base
                if isinstance(address, ir.Reg):
                    found.add((function.variables[address.var].value.target, offset))
        return found

    def hooks(self, record: Record) -> list[Member]:
        """Its pointers to functions that return a number."""
        return [
            member
            for member in record.members or ()
            if member.name and isinstance(member.type, Pointer) and isinstance(member.type.to, Signature)
            if isinstance(member.type.to.result, Integer)
        ]

    def is_node(self, record: Record) -> bool:
        """It points to its own kind."""
        return record in map(record_of, _members(record))

    def parts(self, record: Record) -> set[Record]:
        """The structs that its pointers may lead to."""
        if record not in self._parts:
            found, work = set[Record](), [record]
            for outer in work:
                for kind in _members(outer):
                    while isinstance(kind, Pointer | types.Array):
                        kind = kind.to if isinstance(kind, Pointer) else kind.item
                    if isinstance(kind, Record) and kind not in found:
                        found.add(kind)
                        work.append(kind)
            self._parts[record] = found
        return self._parts[record]

    def _operation(self, symbol: Symbol, program: ir.Program, is_helper: bool) -> Operation | None:
        signature, function = symbol.type, self.program.functions[symbol.key]
        assert isinstance(signature, Signature)
        keys = function.params[isinstance(signature.result, Record) :]
        kinds = [_kind(kind) for kind in signature.params or ()]
        if signature.variadic or len(keys) != len(kinds) or None in kinds:
            return None
        tested, sought = self._tested_in(function), _sought(function)
        parameters = tuple(
            Parameter(function.variables[key].name, kind, given, _record(given), key in tested, key in sought)
            for key, kind, given in zip(keys, filter(None, kinds), signature.params or (), strict=True)
        )
        code = [instruction for body in program.functions.values() for instruction in body.code]
        state = {key for key, item in program.globals.items() if is_state(item)}
        read = (e for i in code for e in facts.operands(i)[isinstance(i, ir.Store | ir.Fill) :])
        return Operation(
            symbol.name,
            function,
            parameters,
            signature.result,
            is_helper,
            bool(state),
            bool(state) and not state.intersection(facts.addresses(read)),
            any(isinstance(instruction, ir.Alloc) for instruction in code),
            not any(isinstance(instruction, ir.Store | ir.Free) for instruction in code)
            and any(isinstance(part, ir.Compare) for i in code for part in facts.parts(facts.operands(i))),
            frozenset(program.functions),
        )

    def _tested_in(self, function: ir.Function) -> set[str]:
        if function.name not in self._tested:
            found = self._tested[function.name] = set()
            for instruction, copies in _with_copies(function):
                tested: list[ir.Expr] = []
                if isinstance(instruction, ir.Branch) and instruction.condition.right == ir.Const(0):
                    tested = [] if is_demand(function, instruction) else [instruction.condition.left]
                elif (
                    isinstance(instruction, ir.Call)
                    and isinstance(instruction.callee, ir.Addr)
                    and (callee := self.program.functions.get(instruction.callee.var))
                ):
                    pairs = zip(instruction.args, callee.params, strict=False)
                    tested = [arg for arg, key in pairs if key in self._tested_in(callee)]
                found.update(copies[e] for e in tested if e in copies)
        return self._tested[function.name]


def is_demand(function: ir.Function, branch: ir.Branch) -> bool:
    """It is an assertion, or the check of a `nonnull` parameter."""
    return any(isinstance(function.code[to], ir.Fail) for to in (branch.then, branch.otherwise))


def _is_public(symbol: Symbol, settings: Settings) -> bool:
    return not symbol.static and symbol.name != "main" and not stand_ins.is_declared(symbol.name, settings)


def _programs(unit: Unit, symbols: Iterable[Symbol]) -> Iterator[tuple[str, ir.Program]]:
    for symbol in symbols:
        try:
            program = unit.program(symbol.key)
        except InputError:  # The function's own analysis reports it.
            continue
        if not isinstance(program.functions[symbol.key].code[0], ir.Unsupported):
            yield symbol.key, program


def _merged(programs: list[ir.Program], unit: Unit) -> ir.Program:
    """Where one of them reads `errno`, its bodies are taken, since they set it."""
    whole = ir.Program("", {}, {}, {}, Layouts(), model=unit.target.model)
    for program in sorted(programs, key=lambda program: ir.ERRNO in program.globals):
        made_up = set(program.stand_ins.values())
        bodies = {key: body for key, body in program.functions.items() if key not in made_up}
        whole = replace(
            whole,
            functions={**whole.functions, **bodies},
            externs={**whole.externs, **program.externs},
            globals={**whole.globals, **program.globals},
        )
        whole.layouts.named.update(program.layouts.named)
    return whole


def _direct_callees(function: ir.Function) -> Iterator[str]:
    return (i.callee.var for i in function.code if isinstance(i, ir.Call) and isinstance(i.callee, ir.Addr))


def _with_copies(function: ir.Function) -> Iterator[tuple[ir.Instruction, dict[ir.Expr, str]]]:
    """Each instruction, with the registers that the code above it gives the value of a parameter."""
    copies: dict[ir.Expr, str] = {ir.Reg(key): key for key in function.params}
    for instruction in function.code:
        yield instruction, copies
        if (key := facts.written(instruction)) and key not in function.params:
            copies.pop(ir.Reg(key), None)
            if isinstance(instruction, ir.Assign) and instruction.value in copies:
                copies[ir.Reg(key)] = copies[instruction.value]


def _sought(function: ir.Function) -> set[str]:
    found = set[str]()
    for instruction, copies in _with_copies(function):
        if isinstance(instruction, ir.Branch) and (test := instruction.condition).type.pointer:
            sides = [copies.get(side) for side in (test.left, test.right) if isinstance(side, ir.Reg)]
            if len(sides) == 2 and sides.count(None) == 1:
                found.update(filter(None, sides))
    return found


def _members(record: Record) -> Iterator[Type]:
    """With those of the structs and arrays inside it."""
    for member in record.members or ():
        kind = member.type
        while isinstance(kind, types.Array):
            kind = kind.item
        yield kind
        if isinstance(kind, Record):
            yield from _members(kind)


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
