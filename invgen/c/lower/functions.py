"""Lowers whole functions."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import NamedTuple

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import catalogue, descriptors
from invgen.c.library.invocation import Watched
from invgen.c.lower import landings, progress, restrictions, varargs
from invgen.c.lower.builder import carrier
from invgen.c.lower.declarators import RESTRICTED
from invgen.c.lower.inlining import Inlining
from invgen.c.lower.operations import Place
from invgen.c.lower.scopes import Born
from invgen.c.lower.sequencing import Unsequenced
from invgen.c.read.syntax import Node
from invgen.c.symbols import NOTHING, Linker, Local, Scope, Symbol, Value, integer
from invgen.c.types import NotModelled, Pointer, Record, Signature, Type
from invgen.errors import Deadline, OutOfTime, Span
from invgen.ir import facts, flow, fold
from invgen.ir.effects import Influence, Orders


class Variant(NamedTuple):
    """What the rest of a program decides about the code of a function."""

    orders: frozenset[tuple[Node, tuple[Orders, tuple[Type, ...]]]] = frozenset()
    watched: Watched = Watched()
    refusal: tuple[Span, str] | None = None
    """Why none of it is modelled."""
    influences: frozenset[tuple[str, Influence]] = frozenset()
    """Of its callees, if the compiler takes one of its loops to end."""
    is_droppable: bool = False
    """It is `pure` or `const`, or one that is calls it. Each of its loops is then taken to end."""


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
        lowering.orders, lowering.watched = dict(variant.orders), variant.watched
        function = lowering.function(variant)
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
        if symbol.name:
            self.scope.function, self.scope.horizon = symbol, symbol.offset
        self.params: list[str] = []
        self._passed: list[Type] = []

    def function(self, variant: Variant) -> ir.Function:
        result, refusal = None, variant.refusal or self.symbol.spoilt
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
            if variant.is_droppable or self.target.ending_loops == "all":
                progress.cover(self, None, dict(variant.influences))
            elif self.conditional:
                progress.cover(self, self.conditional, dict(variant.influences))
            for key in self.restricted:
                self.lines = restrictions.guarded(self.lines, key, self.variables, key in self.params)
            self.unrolled |= landings.add(self, self.volatile)
            descriptors.add_checks(self)
        body = flow.finish(self.lines, self.variables, self.duties, self.unrolled)
        used = {*self.params, *(key for scope in body.scope for key in scope), *map(facts.written, body.code)}
        variables = {key: variable for key, variable in self.variables.items() if key in used}
        name, span, passing = (
            self.symbol.key,
            self.symbol.span,
            self.convention(self.signature, self._passed),
        )
        return ir.Function(
            name,
            span,
            tuple(self.params),
            result,
            variables,
            *body,
            tuple(self.assumptions),
            passing,
            self.symbol.reads_rest,
            self.symbol.definition is None,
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
        if self.symbol.reads_rest:
            self._parameter(varargs.REST, types.VOID_POINTER)
        if self.symbol.problem:
            raise NotModelled(self.symbol.problem)
        if only_parameters:
            return
        if self.name == "reach_error" and self.linker.checks_assertions:
            catalogue.fail(self, self.name, ())
        with self.block(node, own_scope=False):
            for index, (item, value) in enumerate(zip(declared, values, strict=True)):
                if not node.param_decls:
                    self._evaluate_sizes(item.declaration)
                self._receive(item, value, index in self.symbol.nonnull)
            for declaration in node.param_decls or ():
                self._evaluate_sizes(declaration)
            with self.block(node.body, own_scope=False):
                for statement in node.body.block_items or ():
                    self.statement(statement)
                self.span = end
                self.leave(integer(0) if self.name == "main" else NOTHING)

    def _evaluate_sizes(self, declaration: Node) -> None:
        """They run on entry, even one that only decays. What the type defines enters the function's scope."""
        if isinstance(declaration, c_ast.ID):
            return
        self.parameter_type(declaration)
        if isinstance(declaration.type, c_ast.ArrayDecl) and declaration.type.dim:
            with self.full_expression():
                self.evaluate(declaration.type.dim, False)

    def _receive(self, item: _Parameter, value: Value, nonnull: bool) -> None:
        assert isinstance(value.expr, ir.Reg)
        declarator = getattr(item.declaration, "type", None)
        if nonnull and isinstance(value.type, Pointer):
            why = f"NULL for `{item.name}`, which is declared `nonnull`,"
            self.stop_if(self.compare("==", value, integer(0)), ir.Unsupported.of(why))
        if self.is_restricted(declarator):
            if item.declaration in self.addressed:
                raise NotModelled(RESTRICTED)
            self.restricted.append(value.expr.var)
        if item.declaration in self.addressed or isinstance(item.type, Record) or item.type != value.type:
            self.write(self.local(item.name, item.type, item.declaration), value)
            self.release([value.expr.var])
        else:
            self.scope.names[item.name] = Local(value.expr.var, item.type, item.declaration)

    def _parameters(self, node: Node) -> list[_Parameter]:
        args = getattr(node.decl.type, "args", None)
        old_style = {declaration.name: declaration for declaration in node.param_decls or ()}
        found = []
        with self.prototype():
            self.scope.names.update((name, Local("", types.INT, item)) for name, item in old_style.items())
            for index, param in enumerate(args.params if args else ()):
                if isinstance(param, c_ast.ID):
                    declaration = old_style.get(param.name, param)
                    kind = types.INT if declaration is param else self.foretell(declaration)
                    found.append(_Parameter(param.name, kind, types.passed(kind), declaration))
                elif (
                    not isinstance(param, c_ast.EllipsisParam)
                    and (kind := self.foretell(param)) != types.VOID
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
        if self.name == "main" and self.watched.from_start:
            return self._end_program()
        if kind == types.VOID or isinstance(kind, Record):
            return self.finish(None)
        if value.type == types.VOID:
            value = Value(ir.Reg(key := self.temporary(kind)), kind)
            self.emit(ir.Declare(key))
        value = self.convert(value, kind)
        if -1 in self.symbol.nonnull:
            why = f"NULL from `{self.name}`, which is declared `returns_nonnull`,"
            self.stop_if(self.compare("==", value, integer(0)), ir.Unsupported.of(why))
        return self.finish(value)

    def _end_program(self) -> None:
        """The locals of `main` end before the exit handler runs. No verdict rests on its result."""
        alive = self.alive
        self.release(alive)
        self.apply(catalogue.internal("_run_exit_handler"), (), False)
        self.emit(ir.Return(None if self.signature.result == types.VOID else fold.ZERO))
        self.alive = alive
