"""What a file offers its callers, read off its declarations and its code. No word is interpreted."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from invgen import ir
from invgen.c import types
from invgen.c.frontend import Unit
from invgen.c.library import stand_ins
from invgen.c.symbols import Symbol
from invgen.c.types import Integer, Member, Pointer, Record, Signature, Type
from invgen.client.parameters import Kind, Parameter, Parameters
from invgen.errors import InputError
from invgen.ir import facts
from invgen.layout import Field, Layout, Layouts
from invgen.run.memory import Value
from invgen.settings import Settings

_HEADED = Layout("handle", 0)
Slot = tuple[str | None, int]
"""A member, by layout and offset."""


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    function: ir.Function
    parameters: tuple[Parameter, ...]
    result: Type
    is_helper: bool
    """No header offers it and the file calls it, so it may rely on more than a client knows."""
    uses_globals: bool
    resets_globals: bool
    """It writes to globals and reads none, as an initialiser does."""
    allocates: bool
    is_test: bool
    """It compares values, and changes nothing."""
    reaches: frozenset[str]
    """The functions that it may call."""
    is_variadic: bool
    """It is given no further argument, and so no format that asks for one."""

    @property
    def takes_text(self) -> bool:
        return any(parameter.kind in (Kind.TEXT, Kind.STREAM) for parameter in self.parameters)

    @property
    def ignored(self) -> list[Type]:
        """The types of the parameters that it never looks at."""
        keys = self.function.params[len(self.function.params) - len(self.parameters) :]
        return [
            p.type for key, p in zip(keys, self.parameters, strict=True) if key not in self.function.live[0]
        ]

    @cached_property
    def shifts(self) -> bool:
        """All that it does is to add an argument to a member, which it takes on trust."""
        code, given = self.function.code, set(self.function.params)
        sums = (
            p
            for i in code
            for p in facts.parts(facts.operands(i))
            if isinstance(p, ir.Binary) and p.op in "+-"
        )
        return (
            not any(isinstance(i, ir.Branch | ir.Call | ir.Alloc) for i in code)
            and [i.type.pointer for i in code if isinstance(i, ir.Store)] == [False]
            and any(given & facts.registers([total]) for total in sums)
        )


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
            programs_of(unit, (s for s in symbols if _is_public(s, settings) and s.name not in excluded))
        )
        self.program = merged(list(programs.values()), unit)
        called = {
            callee
            for name, function in self.program.functions.items()
            for callee in direct_callees(function)
            if callee != name
        }
        self._parameters = Parameters(unit, self.program)
        found = (
            self._operation(unit.symbols[key], program, key in called and not _is_offered(unit.symbols[key]))
            for key, program in programs.items()
        )
        self.operations = [op for op in found if op and not (has_header and op.is_helper)]
        self.made_elsewhere = {
            record_of(symbol.type.result)
            for symbol in unit.symbols.values()
            if isinstance(symbol.type, Signature) and symbol.key not in programs and not symbol.static
        }
        """The structs that a function which the client cannot call hands out."""
        self.untyped = set(self._parameters.cast.values())
        """Those that are passed as a `void *`."""
        self.headed = set(self._parameters.headed.values())
        """Those that stand for a pointer with a header before it."""
        self._globals: dict[str, list[str]] = {}
        self._nodes: dict[Record, bool] = {}
        self._parts: dict[Record, set[Record]] = {}

    def layout(self, record: Record) -> Layout:
        return _HEADED if record in self.headed else self.unit.layout(record)

    def handle_in(self, kind: Type, value: Value) -> Record | None:
        """The struct that a result of this type is a handle of. Without a type, the block tells."""
        if record_of(kind) or type(value) is not tuple or value[0].kind != "heap":
            return record_of(kind)
        block, offset = value
        if offset:  # A `void *` may as well point to another member.
            is_member = kind == types.VOID_POINTER and offset not in self._parameters.header_sizes
            return None if is_member else self._parameters.headed.get(kind)
        return self._parameters.cast.get(block.layout.name) if block.layout else None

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
            f for f in layout.fields if not f.scalar.pointer and (layout.name, f.offset) not in self.stored
        ]

    @cached_property
    def stored(self) -> set[Slot]:
        """The members that some code stores to."""
        return {slot for body in self.program.functions.values() for slot in _slots(body, ir.Store)}

    @cached_property
    def computed(self) -> set[Slot]:
        """Those of them that may get something other than a constant."""
        return {
            s for body in self.program.functions.values() for s in _slots(body, ir.Store, constants=False)
        }

    def gives(self, op: Operation, slot: Slot) -> bool:
        """It may store something other than a constant in the member."""
        bodies = filter(None, map(self.program.functions.get, op.reaches))
        return any(slot in _slots(body, ir.Store, constants=False) for body in bodies)

    def reads(self, op: Operation, slot: Slot) -> bool:
        return any(
            slot in _slots(body, ir.Load)
            for body in filter(None, map(self.program.functions.get, op.reaches))
        )

    def rewinders(self, slot: Slot) -> set[Operation]:
        """If the member is a cursor, which nothing that allocates reads: those that set it without a look."""
        readers = {name for name, body in self.program.functions.items() if slot in _slots(body, ir.Load)}
        users = (op for op in self.operations if any(p.record for p in op.parameters))
        if any(op.allocates and op.reaches & readers for op in users):
            return set()
        blind = (op for op in self.operations if not op.allocates and not op.reaches & readers)
        return {op for op in blind if slot in _slots(op.function, ir.Store)}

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
        if record not in self._nodes:
            self._nodes[record] = record in map(record_of, _members(record))
        return self._nodes[record]

    def is_in_union(self, record: Record, offset: int) -> bool:
        return record.union or any(
            isinstance(m.type, Record)
            and 0 <= offset - m.offset < m.type.size
            and self.is_in_union(m.type, offset - m.offset)
            for m in record.members or ()
        )

    def go_together(self, one: Record, other: Record) -> bool:
        """Several functions take both, and the first is no part of the second."""
        taken = ([parameter.record for parameter in op.parameters] for op in self.operations)
        is_apart = one is not other and one not in self.parts(other)
        return is_apart and sum(one in records and other in records for records in taken) > 1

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
        if (parameters := self._parameters.of(function, signature)) is None:
            return None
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
            signature.variadic,
        )


def _slots(function: ir.Function, kind: type[ir.Load | ir.Store], constants: bool = True) -> Iterator[Slot]:
    for access in (i for i in function.code if isinstance(i, kind)):
        if not constants and isinstance(access, ir.Store) and isinstance(access.value, ir.Const):
            continue
        address, offset = access.address, 0
        while isinstance(address, ir.Offset) and isinstance(address.index, ir.Const):
            offset += address.index.value * address.scale
            address = address.base
        if isinstance(address, ir.Reg):
            yield function.variables[address.var].value.target, offset


def _is_offered(symbol: Symbol) -> bool:
    """C reserves the names that start with an underscore for an implementation (7.1.3)."""
    return symbol.published and not symbol.name.startswith("_")


def _is_public(symbol: Symbol, settings: Settings) -> bool:
    return not symbol.static and symbol.name != "main" and not stand_ins.is_declared(symbol.name, settings)


def programs_of(unit: Unit, symbols: Iterable[Symbol]) -> Iterator[tuple[str, ir.Program]]:
    for symbol in symbols:
        try:
            program = unit.program(symbol.key)
        except InputError:  # The function's own analysis reports it.
            continue
        if not isinstance(program.functions[symbol.key].code[0], ir.Unsupported):
            yield symbol.key, program


def merged(programs: list[ir.Program], unit: Unit) -> ir.Program:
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


def direct_callees(function: ir.Function) -> Iterator[str]:
    return (i.callee.var for i in function.code if isinstance(i, ir.Call) and isinstance(i.callee, ir.Addr))


def _members(record: Record) -> Iterator[Type]:
    """With those of the structs and arrays inside it."""
    for member in record.members or ():
        kind = member.type
        while isinstance(kind, types.Array):
            kind = kind.item
        yield kind
        if isinstance(kind, Record):
            yield from _members(kind)
