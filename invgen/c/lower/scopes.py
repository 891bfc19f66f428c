"""Gives locals their lifetimes: blocks, `cleanup`, variable-length arrays and `alloca`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.lower.calls import Calls
from invgen.c.lower.declarators import ON_TYPES, RESTRICTED
from invgen.c.lower.operations import Place
from invgen.c.read import attributes
from invgen.c.read.attributes import Attribute
from invgen.c.read.syntax import Node
from invgen.c.symbols import Linked, Linker, Local, Scope, Value, integer
from invgen.c.types import VOID_POINTER, Array, NotModelled, Opaque, Pointer, Record, Signature, Type
from invgen.errors import Span
from invgen.ir import fold
from invgen.ir.flow import Duty

_LITERAL, _ALLOCA = "$literal", "$alloca"


class Born(NamedTuple):
    """A local or a compound literal, and the block in which it lives from the start (C11 6.2.4p6)."""

    block: Node
    declaration: Node
    name: str
    type: Type
    align: int = 1


class Scopes(Calls):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, scope, span)
        self.hoisted: dict[Node, Born] = {}
        """By declaration, those that a jump goes back over. They are made where their block starts."""
        self.blocks: tuple[Node, ...] = ()
        self.restricted: list[str] = []
        """The registers that are declared `restrict`."""
        self.volatile: set[str] = set()
        self._births: dict[str, Born] = {}
        self._early: dict[Node, str] = {}
        self._first = 0
        """Where the innermost block's part of `alive` starts."""

    @contextmanager
    def block(self, node: Node, own_scope: bool = True) -> Iterator[None]:
        saved, count = (self.scope, self.blocks, self._first), len(self.alive)
        self.scope = self.scope.child() if own_scope else self.scope
        self.blocks, self._first = (*self.blocks, node), count
        for born in self.hoisted.values():
            if born.block is node:
                self._early[born.declaration] = self._create(born)
        try:
            yield
        finally:
            self.scope, self.blocks, self._first = saved
        self.release(self.alive[count:])

    def hoist(self, blocks: Sequence[Node], alive: Sequence[str]) -> None:
        """A jump goes back to where these were open and alive. The function is then lowered again."""
        older = set(alive)
        for key in self.alive:
            if key not in older and (born := self._births.get(key)) and born.block in blocks:
                self.hoisted[born.declaration] = born

    def _create(self, born: Born) -> str:
        name = f"{born.name}{len(self.variables)}" if born.name in (_LITERAL, _ALLOCA) else born.name
        is_addressed = born.name == _LITERAL or born.declaration in self.addressed
        key = self.variable(
            name, born.type, is_addressed or isinstance(born.type, Record | Array | Opaque), born.align
        )
        self._births[key] = born
        self.declare(key)
        if born.name == _ALLOCA:
            self.emit(ir.Assign(key, fold.ZERO))
            self.duties[key] = Duty((ir.Free(ir.Reg(key), stack=True),))
            self.pinned.add(key)
        elif not self.target.is_clang:  # gcc ends a block's objects only after all its cleanups.
            own = self.alive[self._first : -1]
            at = self._first + next((n for n, other in enumerate(own) if self._is_cleanup(other)), len(own))
            self.alive = (*self.alive[:at], key, *self.alive[at:-1])
        return key

    def _is_cleanup(self, key: str) -> bool:
        return key in self.duties and key not in self.variables and bool(self.duties[key].leaving)

    def literal(self, node: Node, kind: Type) -> tuple[ir.Addr, bool]:
        if not self.blocks:
            raise NotModelled("a compound literal in a list of parameters")
        early = self._early.get(node)
        return ir.Addr(early or self._create(Born(self.blocks[-1], node, _LITERAL, kind))), not early

    def local(self, name: str, kind: Type, declaration: Node, align: int = 1) -> Place:
        self.scope.names[name] = Local("", Opaque(f"the variable `{name}`"), declaration)
        key = self._early.get(declaration)
        if key is None:
            key = self._create(Born(self.blocks[-1], declaration, name, kind, align))
        elif self.variables[key].in_memory:  # It keeps its address, and loses its value.
            self.emit(ir.Copy(ir.Addr(key), self.scratch(kind), ir.Const(self.target.size_of(kind))))
            self.release([self.alive[-1]])
        else:
            self.emit(ir.Declare(key))
        declarator = getattr(declaration, "type", None)
        while isinstance(declarator, c_ast.ArrayDecl):
            declarator = declarator.type
        self.volatile.update([key] * ("volatile" in getattr(declarator, "quals", ())))
        self.scope.names[name] = Local(key, kind, declaration)
        return self.named(name)

    @contextmanager
    def full_expression(self) -> Iterator[None]:
        count = len(self.alive)
        with self.guard():
            yield
        self.release([key for key in self.alive[count:] if key.startswith("$tmp")])

    @contextmanager
    def declaring(self) -> Iterator[None]:
        """A declaration that is not modelled spoils the rest of its block, even for a jump that passes it."""
        refusal = None
        with self.guard():
            try:
                yield
            except NotModelled as problem:
                refusal = ir.Unsupported.of(str(problem))
                raise
        if refusal:
            self.oblige(Duty(entering=(refusal,)))

    def declaration(self, node: Node) -> None:
        self.sole_size = node.type
        kind = self.object_type(node)
        if node.name is None or self.name_constant(node, kind):
            return
        if isinstance(kind, Signature) or "extern" in node.storage or "static" in node.storage:
            self.link(node, kind)
            return
        self.scope.names[node.name] = Local("", kind, node)
        found = self.attributes(node)
        if types.varies(kind):
            attributes.allow(found, ())
            self._variable_length(node, kind)
            return
        attributes.allow(found, (*ON_TYPES, "cleanup"))
        cleanups = [item for item in found if item.name == "cleanup"]
        self.addressed.update([node] * len(cleanups))
        kind = self.completed(kind, node.init)
        place = self.local(node.name, kind, node, self.alignment(node, kind))
        self.confirm_size(node, kind)
        if self.is_restricted(node.type):
            if not isinstance(place.where, str):
                raise NotModelled(RESTRICTED)
            self.restricted.append(place.where)
        if node.init:
            with self.full_expression():
                self.initialize(place, node.init)
        elif self.target.zeroes_locals and isinstance(place.where, str):
            self.emit(ir.Assign(place.where, fold.ZERO))
        elif self.target.zeroes_locals and not isinstance(place.where, str):
            self.emit(ir.Fill(place.where, fold.ZERO, self.size(kind).expr))
        if isinstance(place.where, ir.Addr) and node not in self._early and self.declares_constant(node):
            self.emit(ir.Protect(place.where.var))
        if cleanups:
            self._clean_up(place, cleanups)

    def _clean_up(self, place: Place, cleanups: Sequence[Attribute]) -> None:
        names = [getattr(arg, "name", "") for item in cleanups for arg in item.args]
        bound = self.lookup(names[0]) if len(names) == 1 else None
        if not isinstance(bound, Linked) or not isinstance(signature := bound.type, Signature):
            raise NotModelled("this `cleanup`")
        if isinstance(signature.result, Record) or signature.variadic or not isinstance(place.where, ir.Addr):
            raise NotModelled("a `cleanup` function of this type")
        callee, passing = self.read(self.named(names[0])).expr, self.convention(signature, [VOID_POINTER])
        self.oblige(Duty((ir.Call(None, callee, (place.where,), (self.pointer,), passing),)))

    def _variable_length(self, node: Node, kind: Type) -> None:
        """The variable is a register that points to its block."""
        if node.init or node.align or self.is_constant(node.type):
            raise NotModelled("a variable-length array with an initialiser, an alignment or `const`")
        item, size = kind, self.size(kind)
        while isinstance(item, Array) and types.varies(item):
            item = item.item
        key = self.variable(node.name, Pointer(item), False)
        self.emit(ir.Alloc(key, size.expr, self.target.zeroes_locals, stack=True))
        self.alive += (key,)
        self.name_block(ir.Reg(key), item)
        skipped = ir.Unsupported.of("a jump past a variable-length array")
        self.duties[key] = Duty((ir.Free(ir.Reg(key), stack=True),), (skipped,))
        self.scope.names[node.name] = Local(key, kind, node)

    def alloca(self, node: Node, size: Value) -> Value:
        """Each call has a register, which holds its block until the function returns."""
        if not self.blocks or any(key in self.duties and key[0] == "%" for key in self.alive):
            raise NotModelled("`alloca` in the scope of a variable-length array")
        self.hoisted.setdefault(node, Born(self.blocks[0], node, _ALLOCA, VOID_POINTER))
        block = Value(ir.Reg(key := self._early.get(node) or self.temporary(VOID_POINTER)), VOID_POINTER)
        self.refuse_if(self.compare("!=", block, integer(0)), "an `alloca` that runs twice in one call")
        self.emit(ir.Alloc(key, size.expr, False, stack=True))
        return block

    def finish(self, result: Value | None) -> None:
        """Returns, after all that the locals in scope are due."""
        alive = self.alive
        first = next(
            (n for n, key in enumerate(alive) if key in self.duties and self.duties[key].leaving), None
        )
        if first is not None:
            result = result and self.copy(result)
            self.release(alive[first:])
        self.emit(ir.Return(result and result.expr))
        self.alive = alive
