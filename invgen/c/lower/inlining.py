"""Lowers the library's models in place, so that they have no frame, no line and no name of their own."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import catalogue, rivals
from invgen.c.library.catalogue import Invocation, Model
from invgen.c.library.invocation import Watched
from invgen.c.lower.statements import Statements
from invgen.c.read.syntax import Node
from invgen.c.symbols import NOTHING, Local, Value
from invgen.c.types import NotModelled, Pointer, Signature, Type
from invgen.ir import facts
from invgen.ir.flow import Mark

_EXPANDED = re.compile(r"l*abs|isdigit|isascii|ffsl*|__builtin_\w+|__VERIFIER_\w+|assume_\w+|assert")


class _Exit(NamedTuple):
    type: Type
    result: str | None
    label: int


class Inlining(Statements):
    watched = Watched()
    _invocation: Invocation | None = None
    _exit: _Exit | None = None

    def emit(self, instruction: ir.Instruction | Mark) -> None:
        if isinstance(instruction, ir.Copy | ir.Fill) and not self.in_model:
            rivals.check_move(self.linker)
        super().emit(instruction)

    def apply(self, model: Model, values: Sequence[Value], used: bool) -> Value:
        saved = self.scope, self.in_model, self.pinned, self._exit, self._invocation
        outer = self._invocation
        self.is_compiled = self.is_compiled if self.in_model else not _EXPANDED.fullmatch(model.name)
        self.scope, self.in_model = catalogue.scope(self.target).child(), True
        self.pinned = self.pinned | {key for key in facts.registers(v.expr for v in values) if key[0] == "$"}
        try:
            if model.lower:
                return model.lower(outer or Invocation(self, model.name, used, self.watched, ()), *values)
            signature = self.resolve(model.definition.decl.type)
            assert isinstance(signature, Signature)
            rest = tuple(values[len(signature.params or ()) :])
            self._invocation = Invocation(self, model.name, used, self.watched, rest, model.declared)
            if outer:
                self._invocation = outer._replace(used=used, rest=rest or outer.rest)
            return self._inline(model.definition, signature, values)
        finally:
            self.scope, self.in_model, self.pinned, self._exit, self._invocation = saved
            self.is_compiled &= self.in_model

    def _inline(self, node: Node, signature: Signature, values: Sequence[Value]) -> Value:
        if len(values) < len(signature.params or ()):
            raise NotModelled(f"a call of `{node.decl.name}` with too few arguments")
        for param, kind, value in zip(
            node.decl.type.args.params, signature.params or (), values, strict=False
        ):
            both = isinstance(kind, Pointer) and isinstance(value.type, Pointer)
            self.scope.names[param.name] = Value(value.expr, kind) if both else self.convert(value, kind)
        kind, start = signature.result, len(self.lines)
        self._exit = end = _Exit(kind, None if kind == types.VOID else self.temporary(kind), self.label())
        last = self._straight(node.body.block_items or ())
        if all(line.instruction != ir.Jump(end.label) for line in self.lines[start:]):
            return NOTHING if last is None else self.convert(last, kind)
        if last is not None:
            self.leave(last)
        self.place(end.label)
        return Value(ir.Reg(end.result), kind) if end.result else NOTHING

    def _straight(self, items: Sequence[Node]) -> Value | None:
        """Lowers up to a `return` that is sure to be reached, and gives its value, so that constants survive."""
        for item in items:
            if isinstance(item, c_ast.Return):
                is_dropped = (
                    isinstance(item.expr, c_ast.FuncCall) and self._invocation and not self._invocation.used
                )
                return self.evaluate(item.expr, not is_dropped) if item.expr else NOTHING
            if not isinstance(item, c_ast.If) or not self.folds(item.cond):
                self.statement(item)
            elif taken := (item.iftrue if self.constant(item.cond) else item.iffalse):
                inner = taken.block_items or () if isinstance(taken, c_ast.Compound) else (taken,)
                if (value := self._straight(inner)) is not None:
                    return value
        return None

    def leave(self, value: Value) -> None:
        assert self._exit
        if self._exit.result:
            self.emit(ir.Assign(self._exit.result, self.convert(value, self._exit.type).expr))
        self.jump(self._exit.label)

    def declaration(self, node: Node) -> None:
        """A model's variables are temporaries, and one that is `const` is only a name for its value."""
        if not self.in_model:
            return super().declaration(node)
        kind = self.declared_type(node)
        value = self.convert(self.value(node.init), kind)
        changing = {item.key for item in self.scope.names.values() if isinstance(item, Local)}
        if self.is_constant(node.type) and changing.isdisjoint(facts.registers([value.expr])):
            self.scope.names[node.name] = value
            self.pinned |= {key for key in facts.registers([value.expr]) if key[0] == "$"}
        else:
            key = self.temporary(kind)
            self.assign(key, value.expr)
            self.scope.names[node.name] = Local(key, kind, node)
            self.pinned |= {key}
        return None
