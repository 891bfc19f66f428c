"""Emits the instructions of one function, and keeps track of its variables and labels."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import structs

from invgen import ir
from invgen.c import types
from invgen.c.symbols import Linker, Scope, Value
from invgen.c.types import NotModelled, Type
from invgen.errors import Span
from invgen.ir import flow, fold
from invgen.ir.flow import Duty, Line, Mark


class Builder:
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        self.linker, self.scope, self.span = linker, scope, span
        self.target = scope.origin.target
        self.pointer = self.target.model.pointer
        self.lines: list[Line] = []
        self.variables: dict[str, ir.Variable] = {}
        self.alive: tuple[str, ...] = ()
        """The locals in scope, and the temporaries that have a block."""
        self.duties: dict[str, Duty] = {}
        self.lengths: dict[object, str] = {}
        """The register that holds the count of each variable-length array type, by its declarator."""
        self.assumptions: dict[str, None] = {}
        self.named_labels: dict[str, int] = {}
        self.in_model = False
        """The code comes from the library's models, and stands at the line of the call."""
        self.is_compiled = False
        """It is that of a function which compilers do not expand."""
        self.pinned: set[str] = set()
        """The temporaries that have a name in a model, and so may be read, or written, more than once."""
        self._labels = itertools.count()

    def emit(self, instruction: ir.Instruction | Mark) -> None:
        self.lines.append(Line(instruction, self.span, self.alive))

    def label(self) -> int:
        return next(self._labels)

    def place(self, label: int) -> None:
        self.emit(Mark(label))

    def jump(self, label: int) -> None:
        self.emit(ir.Jump(label))

    def branch(self, test: ir.Expr, then: int, otherwise: int) -> None:
        """`test` is a comparison or a constant."""
        if isinstance(test, ir.Const):
            self.jump(then if test.value else otherwise)
        else:
            assert isinstance(test, ir.Compare)
            self.emit(ir.Branch(test, then, otherwise, self.is_compiled))

    @contextmanager
    def when(self, test: ir.Expr) -> Iterator[None]:
        """What is emitted inside runs only if `test` holds."""
        then, end = self.label(), self.label()
        self.branch(test, then, end)
        self.place(then)
        yield
        self.place(end)

    def stop_if(self, test: ir.Expr, ending: ir.Instruction) -> None:
        if test != fold.ZERO:
            with self.when(test):
                self.emit(ending)

    def variable(self, name: str, kind: Type, in_memory: bool, align: int = 1) -> str:
        key = name if name.startswith("$") else "%" + name
        if key in self.variables:
            key += f".{len(self.variables)}"
        layout, align = self.linker.flattener.layout(kind), max(align, self.target.own_alignment(kind))
        self.variables[key] = ir.Variable(key, name, layout, in_memory, align)
        return key

    def temporary(self, kind: Type) -> str:
        return self.variable(f"${len(self.variables)}", kind, False)

    def declare(self, key: str) -> None:
        self.emit(ir.Declare(key))
        self.alive += (key,)

    def scratch(self, kind: Type) -> ir.Addr:
        """An uninitialised object that ends with the full expression."""
        key = self.variable(f"$tmp{len(self.variables)}", kind, True)
        self.declare(key)
        return ir.Addr(key)

    def oblige(self, duty: Duty) -> None:
        """It holds from here to the end of the block."""
        key = f"$duty{len(self.duties)}"
        self.duties[key] = duty
        self.alive += (key,)

    def release(self, keys: Sequence[str]) -> None:
        for key in reversed(keys):
            for step in flow.ending(key, self.variables, self.duties):
                self.emit(step)
            index = len(self.alive) - 1 if self.alive[-1] == key else self.alive.index(key)
            self.alive = self.alive[:index] + self.alive[index + 1 :]

    def moved(self, address: ir.Expr, amount: int) -> ir.Expr:
        return fold.offset(self.pointer, address, ir.Const(amount))

    def _is_spent(self, value: ir.Expr) -> bool:
        """It is a temporary that is written once and read once."""
        return isinstance(value, ir.Reg) and value.var.startswith("$") and value.var not in self.pinned

    def _widens_truth(self, source: str, target: str) -> bool:
        """The read of a `_Bool` is known by the type of its register."""
        return self.variables[source].layout.name == types.BOOL.name != self.variables[target].layout.name

    def assign(self, key: str, value: ir.Expr) -> None:
        """Where `value` is a temporary that was just computed, computes it straight into `key`."""
        if isinstance(value, ir.Reg) and self._is_spent(value) and not self._widens_truth(value.var, key):
            place = len(self.lines) - 1
            while place > 0 and isinstance(label := self.lines[place].instruction, ir.Label):
                if label.pointer != value:
                    break
                place -= 1
            if self.lines and getattr(self.lines[place].instruction, "dst", None) == value.var:
                for index, line in enumerate(self.lines[place:], place):
                    change: dict = {"dst": key} if index == place else {"pointer": ir.Reg(key)}
                    assert not isinstance(line.instruction, Mark)
                    self.lines[index] = line._replace(instruction=structs.replace(line.instruction, **change))
                return
        self.emit(ir.Assign(key, value))

    def hold(self, value: Value) -> Value:
        """The same value in a form that later assignments do not change."""
        if isinstance(value.expr, ir.Const | ir.Addr) or self._is_spent(value.expr):
            return value
        return self.copy(value)

    def copy(self, value: Value) -> Value:
        key = self.temporary(carrier(value.type))
        self.emit(ir.Assign(key, value.expr))
        return Value(ir.Reg(key), value.type)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turns a construct that is not modelled into an `Unsupported` where it would run."""
        start, alive, scope = len(self.lines), self.alive, self.scope
        first = self.label()
        try:
            yield
        except NotModelled as problem:
            placed = {line.instruction for line in self.lines[start:] if isinstance(line.instruction, Mark)}
            self.alive, self.scope = alive, scope
            for label in range(first, self.label()):
                if Mark(label) not in placed and label not in self.named_labels.values():
                    self.place(label)
            self.emit(ir.Unsupported.of(str(problem)))

    @contextmanager
    def unevaluated(self) -> Iterator[list[Line]]:
        """What is emitted inside goes to the list that this yields, not into the function."""
        saved = self.lines, self.alive, self.span, dict(self.assumptions)
        self.lines = []
        try:
            yield self.lines
        finally:
            self.lines, self.alive, self.span, self.assumptions = saved


def carrier(kind: Type) -> Type:
    """The type of the register that holds a value of this type."""
    return types.Pointer(kind) if isinstance(kind, types.Record) else kind
