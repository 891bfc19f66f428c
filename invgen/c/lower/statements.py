"""Lowers statements."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.lower.scopes import Scopes
from invgen.c.read.syntax import Node
from invgen.c.read.tokens import RANGE
from invgen.c.symbols import NOTHING, Linker, Scope, Value, integer
from invgen.c.types import NotModelled, Record
from invgen.errors import Span


class Statements(Scopes):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, scope, span)
        self._break: int | None = None
        self._continue: int | None = None
        self._cases: dict[Node, int] = {}
        self._placed: dict[str, tuple[tuple[Node, ...], tuple[str, ...]]] = {}
        self.unrolled: set[int] = set()
        """The first label of each loop that takes variable arguments."""
        self.conditional: set[int] = set()
        """The first label of each loop whose condition is no constant, if the compiler minds."""

    @abstractmethod
    def leave(self, value: Value) -> None:
        """Lowers `return`."""

    def _test(self, node: Node, then: int, otherwise: int) -> None:
        with self.full_expression():
            self.condition(node, then, otherwise)

    @contextmanager
    def _leading(self, out: int | None, onwards: int | None) -> Iterator[None]:
        """Says where `break` and `continue` go."""
        saved, self._break, self._continue = (self._break, self._continue), out, onwards
        try:
            yield
        finally:
            self._break, self._continue = saved

    def statement_expression(self, node: Node, used: bool) -> Value:
        items = node.block_items or []
        result = NOTHING
        with self.block(node):
            for item in items[:-1]:
                self.statement(item)
            if items and used and isinstance(items[-1], _EXPRESSIONS):
                result = self.as_declared(items[-1], self.value(items[-1]))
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
                    with self.declaring():
                        self.declaration(node)
                case c_ast.DeclList():
                    self.after = None  # The names of a `for` end with it.
                    for declaration in node.decls:
                        self.statement(declaration)
                case c_ast.Typedef():
                    self.sole_size = node.type
                    self.typedef(node)
                case c_ast.Compound():
                    with self.block(node):
                        for item in node.block_items or ():
                            self.statement(item)
                case c_ast.If():
                    with self._implied_block(node):
                        self._if(node)
                case c_ast.While() | c_ast.DoWhile() | c_ast.For():
                    with self._implied_block(node):
                        self._loop(node)
                case c_ast.Switch():
                    with self._implied_block(node):
                        self._switch(node)
                case c_ast.Case() | c_ast.Default():
                    if node not in self._cases:
                        raise NotModelled("a `case` outside a `switch`")
                    self.place(self._cases[node])
                    for item in node.stmts or ():
                        self.statement(item)
                case c_ast.Break() | c_ast.Continue():
                    target = self._break if isinstance(node, c_ast.Break) else self._continue
                    if target is None:  # In a loop's header, gcc and clang take it for different loops.
                        raise NotModelled("a `break` or `continue` outside the body of a loop")
                    self.jump(target)
                case c_ast.Label():
                    self._placed[node.name] = self.blocks, self.alive
                    self.place(self.named_labels.setdefault(node.name, self.label()))
                    self.statement(node.stmt)
                case c_ast.Goto():
                    self._goto(node.name)
                case c_ast.Return():
                    with self.full_expression():
                        self.leave(self.value(node.expr) if node.expr else NOTHING)
                case c_ast.EmptyStatement() | c_ast.StaticAssert():
                    pass
                case _:
                    with self.full_expression():
                        self.evaluate(node, False)
        self.after = outer

    def _implied_block(self, node: Node) -> AbstractContextManager[None]:
        """Since C99 these are blocks even without braces (C11 6.8.4p3), so their compound literals end with them."""
        declares = isinstance(getattr(node, "init", None), c_ast.DeclList)
        return self.block(node) if self.target.standard >= 199901 or declares else nullcontext()

    def _substatement(self, node: Node) -> None:
        with nullcontext() if isinstance(node, _BLOCKS) else self._implied_block(node):
            self.statement(node)

    def _goto(self, name: str) -> None:
        if name in self._placed:
            self.hoist(*self._placed[name])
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
        alive, taken = self.alive, self.taken_arguments
        with self._leading(None, None):
            if node.cond and not tests_last:
                self._test(node.cond, body, end)
            self.place(body)
            with self._leading(end, step):
                self._substatement(node.stmt)
            self.place(step)
            if getattr(node, "next", None):
                self.statement(node.next)
            if tests_last:
                self._test(node.cond, head, end)
            else:
                self.jump(head)
        if self.taken_arguments > taken:
            self.unrolled.add(head)
        if self.alive != alive:
            self.hoist(self.blocks, alive)
        self.place(end)
        if self.target.ending_loops and not self.in_model and node.cond and not self.folds(node.cond):
            self.conditional.add(head)

    def _switch(self, node: Node) -> None:
        default = end = self.label()
        cases = list(_cases(node.stmt))
        self._cases.update((case, self.label()) for case in cases)
        with self.full_expression():
            value = self.value(node.cond)
            value = self.convert(value, types.promoted(value.type))
            for case in cases:
                if isinstance(case, c_ast.Default):
                    default = self._cases[case]
                    continue
                self._dispatch(value, case.expr, self._cases[case])
            self.jump(default)
        with self._leading(end, self._continue):
            self._substatement(node.stmt)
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


_BLOCKS = (c_ast.Compound, c_ast.If, c_ast.While, c_ast.DoWhile, c_ast.For, c_ast.Switch)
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
