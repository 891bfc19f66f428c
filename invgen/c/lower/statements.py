"""Lowers statements, and whole functions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.lower import calls
from invgen.c.lower.builder import carrier
from invgen.c.lower.operations import Place
from invgen.c.read.syntax import RANGE, Node, Parser
from invgen.c.symbols import NOTHING, Linker, Local, Scope, Symbol, Value, integer
from invgen.c.types import Array, NotModelled, Opaque, Record, Signature, Type
from invgen.ir import facts, flow


class Lowered(Struct, frozen=True):
    function: ir.Function
    unsequenced: dict[Node, list[list[ir.Instruction]]]


def lower(
    linker: Linker, symbol: Symbol, conflicts: frozenset[Node] = frozenset(), refusal: flow.Line | None = None
) -> Lowered:
    """Locals start in registers. If one's address turns out to be taken, lowering starts again."""
    addressed: set[Node] = set()
    while True:
        lowering = Statements(linker, symbol)
        lowering.addressed, lowering.conflicts = set(addressed), conflicts
        function = lowering.function(refusal)
        if lowering.addressed <= addressed:
            return Lowered(function, lowering.unsequenced)
        addressed |= lowering.addressed


class Statements(calls.Calls):
    def __init__(self, linker: Linker, symbol: Symbol) -> None:
        super().__init__(linker, (symbol.scope or Scope(Parser())).child(), symbol.span)
        assert isinstance(symbol.type, Signature)
        self.symbol, self.signature, self.name = symbol, symbol.type, symbol.name
        self.params: list[str] = []
        self._breaks: list[int] = []
        self._continues: list[int] = []
        self._cases: dict[Node, int] = {}
        self._placed: dict[str, tuple[Scope, tuple[str, ...]]] = {}
        self._homes: dict[str, Scope] = {}

    def function(self, refusal: flow.Line | None) -> ir.Function:
        result = None
        try:
            with self.guard():
                kind = self.signature.result
                if kind != types.VOID and not isinstance(kind, Record):
                    result = self.linker.flattener.field("result", kind)
                self._body()
        except RecursionError:
            refusal = flow.Line(
                ir.Unsupported("code that is nested this deeply is not modelled"), self.span, ()
            )
        if refusal:
            self.lines = [refusal._replace(scope=tuple(self.params))]
        body = flow.finish(self.lines, self.variables)
        used = {*self.params, *(key for scope in body.scope for key in scope), *map(facts.written, body.code)}
        variables = {key: variable for key, variable in self.variables.items() if key in used}
        name, span = self.symbol.key, self.symbol.span
        return ir.Function(name, span, tuple(self.params), result, variables, *body, tuple(self.assumptions))

    def _parameter(self, name: str, kind: Type) -> Value:
        self.params.append(self.variable(name, carrier(kind), False))
        self.alive += (self.params[-1],)
        return Value(ir.Reg(self.params[-1]), kind)

    def _body(self) -> None:
        if isinstance(self.signature.result, Record):
            self._parameter("$result", self.signature.result)
        node = self.symbol.definition
        if node is None:  # a library function whose address is taken
            values = [self._parameter(f"arg{i}", kind) for i, kind in enumerate(self.signature.params or ())]
            if self.signature.variadic:
                raise NotModelled(f"a call of `{self.name}` through a pointer")
            self._return(calls.inline(self, self.symbol, self.signature, values, True))
            return
        declared = self._parameters(node)
        values = [self._parameter(name, passed) for name, _, passed, _ in declared]
        for value, (name, kind, _, declaration) in zip(values, declared, strict=True):
            assert isinstance(value.expr, ir.Reg)
            if declaration in self.addressed or isinstance(kind, Record) or kind != value.type:
                self.write(self._local(name, kind, declaration), value)
                self.release([value.expr.var])
            else:
                self.scope.names[name] = Local(value.expr.var, kind, declaration)
        for item in node.body.block_items or ():
            self.statement(item)
        self.span = self.symbol.end or self.span
        self._return(integer(0) if self.name == "main" else NOTHING)

    def _parameters(self, node: Node) -> list[tuple[str, Type, Type, Node]]:
        """Each with its name, its type, the type that it is passed as, and its declaration."""
        args = getattr(node.decl.type, "args", None)
        old_style = {declaration.name: declaration for declaration in node.param_decls or ()}
        found = []
        for index, param in enumerate(args.params if args else ()):
            if isinstance(param, c_ast.ID):
                kind = self.parameter_type(old_style[param.name]) if param.name in old_style else types.INT
                passed = types.DOUBLE if kind == types.FLOAT else types.promoted(kind)
                found.append((param.name, kind, passed, param))
            elif not isinstance(param, c_ast.EllipsisParam):
                kind = self.parameter_type(param)
                if kind != types.VOID:
                    found.append((param.name or f"arg{index}", kind, kind, param))
        return found

    def _return(self, value: Value) -> None:
        kind = self.signature.result
        if isinstance(kind, Record) and value.type != types.VOID:
            self.write(Place(kind, ir.Reg(self.params[0])), value)
        if kind == types.VOID or isinstance(kind, Record):
            self.emit(ir.Return(None))
        elif value.type == types.VOID:
            key = self.temporary(kind)
            self.emit(ir.Declare(key))
            self.emit(ir.Return(ir.Reg(key)))
        else:
            self.emit(ir.Return(self.convert(value, kind).expr))

    def _local(self, name: str, kind: Type, declaration: Node) -> Place:
        self.scope.names[name] = Local("", Opaque(f"the variable `{name}`"), declaration)
        key = self.variable(name, kind, isinstance(kind, Record | Array) or declaration in self.addressed)
        self.scope.names[name] = Local(key, kind, declaration)
        self._homes[key] = self.scope
        self.declare(key)
        return self._named(name)

    def _declaration(self, node: Node) -> None:
        kind = self.declared_type(node)
        if node.name is None:
            return
        if kind == Opaque("the type __auto_type") and node.init:
            kind = types.decayed(self.type_of(node.init))
        self.refuse_variable_length(kind)
        if isinstance(kind, Signature) or "extern" in node.storage or "static" in node.storage:
            self.link(node, kind)
            return
        place = self._local(node.name, self.completed(kind, node.init), node)
        if "cleanup" in self.attributes(node):
            raise NotModelled("the attribute `cleanup`")
        if node.init:
            with self._full_expression():
                self.initialize(place, node.init)

    @contextmanager
    def _block(self) -> Iterator[None]:
        outer, count = self.scope, len(self.alive)
        self.scope = outer.child()
        try:
            yield
        finally:
            self.scope = outer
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
        with self._block():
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
        with self.at(node), self.guard():
            match node:
                case c_ast.Decl():
                    self._declaration(node)
                case c_ast.DeclList():
                    for declaration in node.decls:
                        self.statement(declaration)
                case c_ast.Typedef():
                    self.typedef(node)
                    self.refuse_variable_length(self.resolve(node))
                case c_ast.Compound():
                    with self._block():
                        for item in node.block_items or ():
                            self.statement(item)
                case c_ast.If():
                    self._if(node)
                case c_ast.While() | c_ast.DoWhile() | c_ast.For():
                    with self._block():
                        self._loop(node)
                case c_ast.Switch():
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
                    self._placed[node.name] = self.scope, self.alive
                    self.place(self.named_labels.setdefault(node.name, self.label()))
                    self.statement(node.stmt)
                case c_ast.Goto():
                    self._goto(node.name)
                case c_ast.Return():
                    with self._full_expression():
                        self._return(self.value(node.expr) if node.expr else NOTHING)
                case c_ast.EmptyStatement() | c_ast.StaticAssert():
                    pass
                case _:
                    with self._full_expression():
                        self.evaluate(node, False)

    def _goto(self, name: str) -> None:
        if name in self._placed:
            scope: Scope | None
            scope, alive = self._placed[name]
            ending = [key for key in self.alive if key not in alive and self.variables[key].in_memory]
            while scope:
                # Such an object outlives the jump (C11 6.2.4p6), but a `Release` would end it.
                if any(self._homes.get(key) is scope for key in ending):
                    raise NotModelled("a `goto` back over the declaration of a local that lives in memory")
                scope = scope.parent
        self.jump(self.named_labels.setdefault(name, self.label()))

    def _if(self, node: Node) -> None:
        then, otherwise, end = self.label(), self.label(), self.label()
        self._test(node.cond, then, otherwise)
        self.place(then)
        self.statement(node.iftrue)
        self.jump(end)
        self.place(otherwise)
        if node.iffalse:
            self.statement(node.iffalse)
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
        self.statement(node.stmt)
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
        self.statement(node.stmt)
        self._breaks.pop()
        self.place(end)

    def _dispatch(self, value: Value, key: Node, target: int) -> None:
        ranged = isinstance(key, c_ast.BinaryOp) and key.op == RANGE
        following = self.label()
        for op, bound in ((">=", key.left), ("<=", key.right)) if ranged else (("==", key),):
            limit, passed = (
                integer(types.scalar_of(value.type).wrap(self.constant(bound)), value.type),
                self.label(),
            )
            self.branch(self.compare(op, value, limit), passed, following)
            self.place(passed)
        self.jump(target)
        self.place(following)


_EXPRESSIONS = (
    *(c_ast.ID, c_ast.Constant, c_ast.UnaryOp, c_ast.BinaryOp, c_ast.TernaryOp, c_ast.Assignment, c_ast.Cast),
    *(c_ast.FuncCall, c_ast.StructRef, c_ast.ArrayRef, c_ast.ExprList, c_ast.CompoundLiteral, c_ast.Compound),
)


def _cases(node: Node) -> Iterator[Node]:
    if isinstance(node, c_ast.Case | c_ast.Default):
        yield node
    if not isinstance(node, c_ast.Switch):
        for child in node:
            yield from _cases(child)
