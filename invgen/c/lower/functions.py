"""Lowers whole functions."""

from __future__ import annotations

import itertools
import time
from collections.abc import Mapping
from typing import NamedTuple

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import catalogue, descriptors
from invgen.c.lower.builder import carrier
from invgen.c.lower.declarators import sizes_in
from invgen.c.lower.inlining import Inlining
from invgen.c.lower.operations import Place
from invgen.c.lower.sequencing import Unsequenced
from invgen.c.lower.statements import Born
from invgen.c.read.syntax import Node
from invgen.c.symbols import NOTHING, Linker, Local, Scope, Symbol, Value, integer
from invgen.c.types import NotModelled, Pointer, Record, Signature, Type
from invgen.errors import Deadline, OutOfTime, Span
from invgen.ir import facts, flow, fold
from invgen.ir.effects import Orders


class Variant(NamedTuple):
    """What the rest of a program decides about the code of a function."""

    orders: frozenset[tuple[Node, tuple[Orders, tuple[Type, ...]]]] = frozenset()
    watches_errno: bool = False
    refusal: tuple[Span, str] | None = None
    """Why none of it is modelled."""


class Lowered(NamedTuple):
    function: ir.Function
    unsequenced: Mapping[Node, Unsequenced]
    seconds: float


def lower(linker: Linker, symbol: Symbol, variant: Variant, seconds: float) -> Lowered:
    """Locals start in registers. If one's address turns out to be taken, lowering starts again."""
    started, deadline = time.monotonic(), Deadline.after(seconds)
    addressed: set[Node] = set()
    hoisted: dict[Node, Born] = {}
    while True:
        lowering = Functions(linker, symbol)
        lowering.addressed, lowering.hoisted, lowering.deadline = set(addressed), dict(hoisted), deadline
        lowering.orders, lowering.watches_errno = dict(variant.orders), variant.watches_errno
        function = lowering.function(variant.refusal or symbol.spoilt)
        if lowering.addressed <= addressed and lowering.hoisted.keys() <= hoisted.keys():
            return Lowered(function, lowering.unsequenced, time.monotonic() - started)
        addressed, hoisted = addressed | lowering.addressed, lowering.hoisted


def reader(linker: Linker, scope: Scope, span: Span) -> Functions:
    """Reads the declarations and the constant expressions that lie outside functions."""
    found = Functions(linker, Symbol("", "", Signature(types.VOID, ()), span, scope=scope))
    found.scope = scope
    return found


class _Parameter(NamedTuple):
    name: str
    type: Type
    passed: Type
    declaration: Node


class Functions(Inlining):
    def __init__(self, linker: Linker, symbol: Symbol) -> None:
        super().__init__(linker, (symbol.scope or catalogue.scope(linker.target)).child(), symbol.span)
        assert isinstance(symbol.type, Signature)
        self.symbol, self.signature, self.name, self.offset = symbol, symbol.type, symbol.name, symbol.offset
        self.params: list[str] = []
        self._passed: list[Type] = []
        self._restricted: set[str] = set()

    def function(self, refusal: tuple[Span, str] | None) -> ir.Function:
        result = None
        try:
            with self.guard():
                kind = self.signature.result
                if kind != types.VOID and not isinstance(kind, Record):
                    result = self.linker.flattener.field("result", kind)
                self._body(refusal is not None)
        except RecursionError:
            refusal = self.span, "code that is nested this deeply"
        except OutOfTime:
            refusal = self.span, "code that takes longer than the time limit to read"
        if refusal:
            self.lines = [flow.Line(ir.Unsupported.of(refusal[1]), refusal[0], tuple(self.params))]
        else:
            self._keep_restrictions()
            descriptors.add_checks(self)
        body = flow.finish(self.lines, self.variables)
        used = {*self.params, *(key for scope in body.scope for key in scope), *map(facts.written, body.code)}
        variables = {key: variable for key, variable in self.variables.items() if key in used}
        name, span, passing = (
            self.symbol.key,
            self.symbol.span,
            self.convention(self.signature, self._passed),
        )
        return ir.Function(
            name, span, tuple(self.params), result, variables, *body, tuple(self.assumptions), passing
        )

    def _parameter(self, name: str, kind: Type) -> Value:
        self.params.append(self.variable(name, carrier(kind), False))
        self.alive += (self.params[-1],)
        return Value(ir.Reg(self.params[-1]), kind)

    def _body(self, only_parameters: bool) -> None:
        if isinstance(self.signature.result, Record):
            self._parameter("$result", self.signature.result)
        if self.symbol.definition is None or catalogue.model_of(
            self.symbol
        ):  # a library function whose address is taken
            self._passed = list(self.signature.params or ())
            values = [self._parameter(f"arg{index}", kind) for index, kind in enumerate(self._passed)]
            if self.signature.variadic:
                raise NotModelled(f"a call of `{self.name}` through a pointer")
            self.leave(self.without_body(self.symbol, self.signature, values, True))
            return
        node, end = self.symbol.definition()
        declared = self._parameters(node)
        self._passed = [item.passed for item in declared]
        values = [self._parameter(item.name, item.passed) for item in declared]
        if self.symbol.problem:
            raise NotModelled(self.symbol.problem)
        if only_parameters:
            return
        if self.name == "reach_error" and self.linker.checks_assertions:
            catalogue.fail(self, self.name, ())
        with self.block(node, own_scope=False):
            for index, (item, value) in enumerate(zip(declared, values, strict=True)):
                self._receive(item, value, index in self.symbol.nonnull)
            with self.block(node.body, own_scope=False):
                for statement in node.body.block_items or ():
                    self.statement(statement)
                self.span = end
                self.leave(integer(0) if self.name == "main" else NOTHING)

    def _receive(self, item: _Parameter, value: Value, nonnull: bool) -> None:
        assert isinstance(value.expr, ir.Reg)
        declarator = getattr(item.declaration, "type", None)
        for size in sizes_in(declarator):  # They run on entry, even one that only decays.
            if _has_effects(size):
                self.evaluate(size, False)
        if nonnull and isinstance(value.type, Pointer):
            why = f"NULL for `{item.name}`, which is declared `nonnull`,"
            self.stop_if(self.compare("==", value, integer(0)), ir.Unsupported.of(why))
        if "restrict" in (getattr(declarator, "dim_quals", None) or getattr(declarator, "quals", ())):
            self._restricted.add(value.expr.var)
        if item.declaration in self.addressed or isinstance(item.type, Record) or item.type != value.type:
            self.write(self.local(item.name, item.type, item.declaration), value)
            self.release([value.expr.var])
        else:
            self.scope.names[item.name] = Local(value.expr.var, item.type, item.declaration)

    def _parameters(self, node: Node) -> list[_Parameter]:
        args = getattr(node.decl.type, "args", None)
        old_style = {declaration.name: declaration for declaration in node.param_decls or ()}
        found = []
        for index, param in enumerate(args.params if args else ()):
            if isinstance(param, c_ast.ID):
                declaration = old_style.get(param.name, param)
                kind = types.INT if declaration is param else self.parameter_type(declaration)
                found.append(_Parameter(param.name, kind, types.passed(kind), declaration))
            elif (
                not isinstance(param, c_ast.EllipsisParam)
                and (kind := self.parameter_type(param)) != types.VOID
            ):
                found.append(_Parameter(param.name or f"arg{index}", kind, kind, param))
        return found

    def leave(self, value: Value) -> None:
        if self.in_model:
            return super().leave(value)
        kind = self.signature.result
        if not self.symbol.returns:
            raise NotModelled(f"a return from `{self.name}`, which is declared `noreturn`,")
        if isinstance(kind, Record) and value.type != types.VOID:
            self.write(Place(kind, ir.Reg(self.params[0])), value)
        if kind == types.VOID or isinstance(kind, Record):
            return self.emit(ir.Return(None))
        if value.type == types.VOID:
            value = Value(ir.Reg(key := self.temporary(kind)), kind)
            self.emit(ir.Declare(key))
        value = self.convert(value, kind)
        if -1 in self.symbol.nonnull:
            why = f"NULL from `{self.name}`, which is declared `returns_nonnull`,"
            self.stop_if(self.compare("==", value, integer(0)), ir.Unsupported.of(why))
        return self.emit(ir.Return(value.expr))

    def _keep_restrictions(self) -> None:
        """What is written through a `restrict` parameter, or read through one, must not overlap the other."""
        if not self._restricted:
            return
        code = [line.instruction for line in self.lines]
        written = {
            fold.root(facts.operands(i)[0]) for i in code if isinstance(i, ir.Store | ir.Copy | ir.Fill)
        }
        read = {fold.root(i.address) for i in code if isinstance(i, ir.Load)}
        used = [key for key in self.params if ir.Reg(key) in written | read]
        body, self.lines, self.alive, self.span = self.lines, [], tuple(self.params), self.symbol.span
        for pair in itertools.combinations(used, 2):
            a, b = map(ir.Reg, pair)
            if self._restricted.intersection(pair) and written & {a, b}:
                with self.when(ir.Compare("==", self.pointer, a, b)):
                    why = "the same pointer for two parameters, one of them `restrict`,"
                    self.stop_if(ir.Compare("!=", self.pointer, a, fold.ZERO), ir.Unsupported.of(why))
        self.lines += body


def _has_effects(node: Node) -> bool:
    """It may do more than read variables."""
    plain = (
        isinstance(node, c_ast.ID | c_ast.Constant | c_ast.BinaryOp) or getattr(node, "op", "") == "sizeof"
    )
    return not plain or (isinstance(node, c_ast.BinaryOp) and any(map(_has_effects, node)))
