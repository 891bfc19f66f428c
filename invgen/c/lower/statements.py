"""Lowers statements."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.lower.calls import Calls
from invgen.c.lower.declarators import CONVENTIONS
from invgen.c.lower.operations import Place
from invgen.c.read import attributes
from invgen.c.read.syntax import Node
from invgen.c.read.tokens import RANGE
from invgen.c.symbols import NOTHING, Linker, Local, Scope, Value, integer
from invgen.c.types import Array, NotModelled, Opaque, Record, Signature, Type
from invgen.errors import Span

_ON_LOCALS = ("aligned", "packed", "mode", *CONVENTIONS)


class Born(NamedTuple):
    """A local, and the block in which it lives from the start (C11 6.2.4p6)."""

    block: Node
    declaration: Node
    name: str
    type: Type


class Statements(Calls):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, scope, span)
        self.hoisted: dict[Node, Born] = {}
        """By declaration, the locals that a `goto` jumps back over. They are made where their block starts."""
        self._breaks: list[int] = []
        self._continues: list[int] = []
        self._cases: dict[Node, int] = {}
        self._placed: dict[str, tuple[tuple[Node, ...], tuple[str, ...]]] = {}
        self._blocks: tuple[Node, ...] = ()
        self._births: dict[str, Born] = {}
        self._early: dict[Node, str] = {}
        self._homes: dict[str, Node] = {}

    @abstractmethod
    def leave(self, value: Value) -> None:
        """Lowers `return`."""

    def declare(self, key: str) -> None:
        self._homes[key] = self._blocks[-1] if self._blocks else None
        super().declare(key)

    def local(self, name: str, kind: Type, declaration: Node) -> Place:
        self.scope.names[name] = Local("", Opaque(f"the variable `{name}`"), declaration)
        key = self._early.get(declaration)
        if key is None:
            key = self._create(Born(self._blocks[-1], declaration, name, kind))
        elif self.variables[key].in_memory:  # It keeps its address, and loses its value.
            self.emit(ir.Copy(ir.Addr(key), self.scratch(kind), ir.Const(self.target.size_of(kind))))
            self.release([self.alive[-1]])
        else:
            self.emit(ir.Declare(key))
        self.scope.names[name] = Local(key, kind, declaration)
        return self._named(name)

    def _create(self, born: Born) -> str:
        in_memory = isinstance(born.type, Record | Array | Opaque) or born.declaration in self.addressed
        key = self.variable(born.name, born.type, in_memory)
        self._births[key] = born
        self.declare(key)
        return key

    def declaration(self, node: Node) -> None:
        kind = self.object_type(node)
        self.refuse_variable_length(kind)
        if node.name is None or self.name_constant(node, kind):
            return
        if isinstance(kind, Signature) or "extern" in node.storage or "static" in node.storage:
            self.link(node, kind)
            return
        kind = self.completed(kind, node.init)
        place = self.local(node.name, kind, node)
        attributes.allow(self.attributes(node), _ON_LOCALS)
        self.confirm_size(node, kind)
        if node.init:
            with self._full_expression():
                self.initialize(place, node.init)
        is_constant = self.is_constant(node.type) or "constexpr" in node.storage
        if is_constant and isinstance(place.where, ir.Addr) and node not in self._early:
            self.emit(ir.Protect(place.where.var))

    @contextmanager
    def block(self, node: Node, own_scope: bool = True) -> Iterator[None]:
        outer, blocks, count = self.scope, self._blocks, len(self.alive)
        self.scope, self._blocks = outer.child() if own_scope else outer, (*blocks, node)
        for born in self.hoisted.values():
            if born.block is node:
                self._early[born.declaration] = self._create(born)
        try:
            yield
        finally:
            self.scope, self._blocks = outer, blocks
        self.release(list(self.alive[count:]))

    @contextmanager
    def _full_expression(self) -> Iterator[None]:
        count = len(self.alive)
        with self.guard():
            yield
        self.release([key for key in self.alive[count:] if key.startswith("$tmp")])

    def _test(self, node: Node, then: int, otherwise: int) -> None:
        with self._full_expression():
            self.condition(node, then, otherwise)

    def statement_expression(self, node: Node, used: bool) -> Value:
        items = node.block_items or []
        result = NOTHING
        with self.block(node):
            for item in items[:-1]:
                self.statement(item)
            if items and used and isinstance(items[-1], _EXPRESSIONS):
                result = self.value(items[-1])
                if isinstance(result.type, Record):
                    raise NotModelled("a statement expression that gives a struct")
                if isinstance(result.expr, ir.Addr) and result.expr.var in self.alive:
                    result = self.copy(result)  # the local may end with the block
                result = NOTHING if result.type == types.VOID else self.hold(result)
            elif items:
                self.statement(items[-1])
        return result

    def statement(self, node: Node) -> None:
        outer, self.after = self.after, self.scope.origin.parser.after(node) or self.after
        with self.at(node), self.guard():
            match node:
                case c_ast.Decl():
                    self.declaration(node)
                case c_ast.DeclList():
                    self.after = None  # The names of a `for` end with it.
                    for declaration in node.decls:
                        self.statement(declaration)
                case c_ast.Typedef():
                    self.typedef(node)
                    self.refuse_variable_length(self.resolve(node.type))
                case c_ast.Compound():
                    with self.block(node):
                        for item in node.block_items or ():
                            self.statement(item)
                case c_ast.If():
                    with self.block(node):
                        self._if(node)
                case c_ast.While() | c_ast.DoWhile() | c_ast.For():
                    with self.block(node):
                        self._loop(node)
                case c_ast.Switch():
                    with self.block(node):
                        self._switch(node)
                case c_ast.Case() | c_ast.Default():
                    if node not in self._cases:
                        raise NotModelled("a `case` outside a `switch`")
                    self.place(self._cases[node])
                    for item in node.stmts or ():
                        self.statement(item)
                case c_ast.Break() | c_ast.Continue():
                    targets = self._breaks if isinstance(node, c_ast.Break) else self._continues
                    if not targets:
                        raise NotModelled("a `break` or `continue` outside a loop")
                    self.jump(targets[-1])
                case c_ast.Label():
                    self._placed[node.name] = self._blocks, self.alive
                    self.place(self.named_labels.setdefault(node.name, self.label()))
                    self.statement(node.stmt)
                case c_ast.Goto():
                    self._goto(node.name)
                case c_ast.Return():
                    with self._full_expression():
                        self.leave(self.value(node.expr) if node.expr else NOTHING)
                case c_ast.EmptyStatement() | c_ast.StaticAssert():
                    pass
                case _:
                    with self._full_expression():
                        self.evaluate(node, False)
        self.after = outer

    def _substatement(self, node: Node) -> None:
        """It is a block even without braces (C11 6.8.4p3), so its compound literals end with it."""
        if isinstance(node, c_ast.Compound | c_ast.If):
            self.statement(node)
        else:
            with self.block(node):
                self.statement(node)

    def _goto(self, name: str) -> None:
        blocks, alive = self._placed.get(name, ((), self.alive))
        for key in (key for key in self.alive if key not in alive and self._homes.get(key) in blocks):
            if key not in self._births:
                raise NotModelled("a `goto` back over a compound literal")
            self.hoisted[self._births[key].declaration] = self._births[key]  # The function is lowered again.
        self.jump(self.named_labels.setdefault(name, self.label()))

    def _if(self, node: Node) -> None:
        then, otherwise, end = self.label(), self.label(), self.label()
        self._test(node.cond, then, otherwise)
        self.place(then)
        self._substatement(node.iftrue)
        self.jump(end)
        self.place(otherwise)
        if node.iffalse:
            self._substatement(node.iffalse)
        self.place(end)

    def _loop(self, node: Node) -> None:
        head, body, step, end = (self.label() for _ in range(4))
        tests_last = isinstance(node, c_ast.DoWhile)
        if getattr(node, "init", None):
            self.statement(node.init)
        self.place(head)
        if node.cond and not tests_last:
            self._test(node.cond, body, end)
        self.place(body)
        self._breaks.append(end)
        self._continues.append(step)
        self._substatement(node.stmt)
        self._breaks.pop()
        self._continues.pop()
        self.place(step)
        if getattr(node, "next", None):
            self.statement(node.next)
        if tests_last:
            self._test(node.cond, head, end)
        else:
            self.jump(head)
        self.place(end)

    def _switch(self, node: Node) -> None:
        default = end = self.label()
        cases = list(_cases(node.stmt))
        self._cases.update((case, self.label()) for case in cases)
        with self._full_expression():
            value = self.value(node.cond)
            value = self.convert(value, types.promoted(value.type))
            for case in cases:
                if isinstance(case, c_ast.Default):
                    default = self._cases[case]
                    continue
                self._dispatch(value, case.expr, self._cases[case])
            self.jump(default)
        self._breaks.append(end)
        self._substatement(node.stmt)
        self._breaks.pop()
        self.place(end)

    def _dispatch(self, value: Value, key: Node, target: int) -> None:
        ranged = isinstance(key, c_ast.BinaryOp) and key.op == RANGE
        following = self.label()
        for op, bound in ((">=", key.left), ("<=", key.right)) if ranged else (("==", key),):
            number = self.constant(bound) if ranged else self.confirmed(bound, self.constant(bound))
            limit, passed = integer(self.target.scalar_of(value.type).wrap(number), value.type), self.label()
            self.branch(self.compare(op, value, limit), passed, following)
            self.place(passed)
        self.jump(target)
        self.place(following)


_EXPRESSIONS = (
    *(c_ast.ID, c_ast.Constant, c_ast.UnaryOp, c_ast.BinaryOp, c_ast.TernaryOp, c_ast.Assignment, c_ast.Cast),
    *(c_ast.FuncCall, c_ast.StructRef, c_ast.ArrayRef, c_ast.ExprList, c_ast.CompoundLiteral, c_ast.Compound),
    c_ast.GenericSelection,
)


def _cases(node: Node) -> Iterator[Node]:
    if isinstance(node, c_ast.Case | c_ast.Default):
        yield node
    if not isinstance(node, c_ast.Switch):
        for child in node:
            yield from _cases(child)
