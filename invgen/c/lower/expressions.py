"""Lowers C expressions."""

from __future__ import annotations

import itertools
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import streams
from invgen.c.lower import initializers
from invgen.c.lower.builder import carrier
from invgen.c.lower.operations import Place
from invgen.c.lower.sequencing import Sequencing
from invgen.c.read import literals
from invgen.c.read.syntax import Node, span_of
from invgen.c.read.tokens import OMITTED
from invgen.c.symbols import NOTHING, Linked, Linker, Local, Scope, Value, integer
from invgen.c.types import Array, NotModelled, Pointer, Record, Type
from invgen.errors import Deadline, Span
from invgen.ir import facts, fold

MAX_EXPRESSION_PARTS = 48
"""A larger expression goes through a temporary, so that code that walks the IR may recurse."""
_FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


class Expressions(Sequencing):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, scope, span)
        self.name = ""
        """Of the function being lowered; empty at file scope."""
        self.addressed: set[Node] = set()
        """The declarations of the locals whose address is taken."""
        self.deadline = Deadline()
        self._punned: set[Node] = set()
        """The arrays that were reached through a union."""
        self._types: dict[Node, Type] = {}

    @abstractmethod
    def call(self, node: Node, used: bool) -> Value: ...

    @abstractmethod
    def statement_expression(self, node: Node, used: bool) -> Value: ...

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """Gives what is emitted inside the line of `node`. An `Unsupported` keeps the innermost line."""
        outer = self.span
        self.span = outer if self.in_model else span_of(node) or outer
        yield
        self.span = outer

    def type_of(self, node: Node) -> Type:
        if node not in self._types or self.in_model:
            addressed = set(self.addressed)
            with self.unevaluated():
                chosen = self._selected(node)
                found = self.locate(chosen) if self._is_place(chosen) else self.value(chosen)
                if isinstance(found, Place) and found.bits:
                    found = self.read(found)  # a bit-field is promoted by its width
                self._types[node] = found.type
            self.addressed = addressed
        return self._types[node]

    def _selected(self, node: Node) -> Node:
        """What `_Generic` or `__builtin_choose_expr` stands for, or else the node itself."""
        if isinstance(node, c_ast.GenericSelection):
            return self._selected(self._association(node))
        if isinstance(node, c_ast.FuncCall) and getattr(node.name, "name", "") == "__builtin_choose_expr":
            test, first, second = node.args.exprs
            return self._selected(first if self.constant(test) else second)
        return node

    def _association(self, node: Node) -> Node:
        """Types here have no qualifiers, so the compiler has the last word among those that may fit."""
        claims, extents = self.scope.origin.claims, self.scope.origin.parser.extents
        assert claims
        given, items = types.decayed(self.type_of(node.expr)), node.associations
        opening = claims.text((extents[node][0], extents[items[0]][0]))
        question = (
            opening + ", ".join(f"{claims.text(extents[item])}: {n}" for n, item in enumerate(items)) + ")"
        )

        def doubt(number: int) -> int:
            named = items[number].type
            return 1 if named is None else 0 if types.may_be_compatible(given, self.resolve(named)) else 2

        for number in sorted(range(len(items)), key=doubt):
            if self.agrees_on(node, number, question):
                return items[number].expr
        raise NotModelled("this generic selection")

    def _is_place(self, node: Node) -> bool:
        match node:
            case c_ast.ID():
                bound = self.scope.find(node.name)
                return not (
                    isinstance(bound, Value)
                    or (isinstance(bound, Linked) and streams.is_standard(bound.symbol))
                )
            case c_ast.UnaryOp():
                return bool(node.op == "*")
            case c_ast.Constant():
                return bool(node.type == "string")
        return isinstance(node, c_ast.StructRef | c_ast.ArrayRef | c_ast.CompoundLiteral)

    def locate(self, node: Node, accessed: bool = True) -> Place:
        """If it is not `accessed`, only its address is wanted."""
        match node := self._selected(node):
            case c_ast.ID():
                return self._named(node.name)
            case c_ast.StructRef():
                return self._member(node)
            case c_ast.ArrayRef():
                base, index = self.values(node, [node.name, node.subscript])
                row = self.type_of(node.name) if accessed and isinstance(node.name, c_ast.ArrayRef) else None
                if isinstance(row, Array) and row.count:
                    base = Value(fold.bounded(base.expr, self.target.size_of(row)), base.type)
                place = self._pointee(self.binary("+", base, index))
                return self._noted(node, place._replace(punned=node.name in self._punned))
            case c_ast.UnaryOp(op="*"):
                return self._pointee(self.value(node.expr))
            case c_ast.Constant(type="string"):
                return self._string(literals.string(node.value))
            case c_ast.CompoundLiteral():
                return self._compound_literal(node)
        raise NotModelled("an assignment to, or the address of, this kind of expression")

    def _noted(self, node: Node, place: Place) -> Place:
        if place.punned and isinstance(place.type, Array):
            self._punned.add(node)
        return place

    def _member(self, node: Node) -> Place:
        if node.type == "->":
            whole = self._pointee(self.value(node.name))
        elif self._is_place(node.name):
            with self.at(node.name):
                whole = self.locate(node.name)
        else:
            address, kind = self.value(node.name)
            whole = Place(kind, address)
        if not isinstance(whole.type, Record) or isinstance(whole.where, str):
            raise NotModelled(
                whole.type.reason if isinstance(whole.type, types.Opaque) else "this member access"
            )
        steps, member = whole.type.steps(node.field.name), whole.type.member(node.field.name)
        punned = whole.punned or any(record.union for record, _ in steps)
        followed = whole.followed or any(
            not record.union and step is not record.complete()[-1] for record, step in steps
        )
        where = self.moved(whole.where, member.offset)
        return self._noted(node, Place(member.type, where, member.bits, punned, followed and not punned))

    def _pointee(self, pointer: Value) -> Place:
        if not isinstance(pointer.type, Pointer):
            self.target.scalar_of(pointer.type)  # It may have a better reason.
            raise NotModelled("a dereference of a value that is not a pointer")
        return Place(pointer.type.to, pointer.expr)

    def _string(self, text: bytes) -> Place:
        symbol = self.linker.string(text, self.span)
        return Place(symbol.type, ir.Addr(symbol.key))

    def _named(self, name: str) -> Place:
        match self.lookup(name):
            case Local(key, kind, _):
                if isinstance(kind, types.Opaque) and not kind.size:
                    raise NotModelled(kind.reason)
                if key not in self.variables:
                    raise NotModelled(f"the local `{name}` in a static initialiser")
                return Place(kind, ir.Addr(key) if self.variables[key].in_memory else key)
            case Linked(symbol, kind):
                self.linker.provide(symbol)
                if symbol.problem:
                    raise NotModelled(symbol.problem)
                if streams.is_standard(symbol):
                    raise NotModelled(f"a change of `{name}`, or its address,")
                if not isinstance(symbol.type, types.Signature):
                    self.target.size_of(symbol.type)
                return Place(kind, ir.Addr(symbol.key))
        if name == "__PRETTY_FUNCTION__" and self.target.is_clang:
            raise NotModelled("the text that clang gives `__PRETTY_FUNCTION__`")
        if name in _FUNCTION_NAMES:
            return self._string(self.name.encode("latin-1"))
        raise NotModelled(f"the undeclared name `{name}`")

    def _compound_literal(self, node: Node) -> Place:
        kind = self.completed(self.resolve(node.type), node.init)
        constant = self.is_constant(node.type.type) or "constexpr" in node.storage
        if not self.name or "static" in node.storage:
            self.target.size_of(kind)
            symbol = self.linker.symbol(node, "$literal", kind, self.span)
            symbol.defined, symbol.definition, symbol.scope = True, node.init, self.scope
            symbol.constant, symbol.static, symbol.offset = constant, True, self.offset
            return Place(kind, ir.Addr(symbol.key))
        address = self.scratch(kind, "$literal")
        self.initialize(Place(kind, address), node.init)
        if constant:
            self.emit(ir.Protect(address.var))
        return Place(kind, address)

    def initialize(self, place: Place, node: Node) -> None:
        items = initializers.flatten(self, place.type, node).items
        if isinstance(place.where, str):
            self.write(place, self.value(items[0][1]) if items else integer(0))
            return
        size = self.target.size_of(place.type)
        covered = {
            part.offset: len(item) if isinstance(item, bytes) else self.target.size_of(part.type)
            for part, item in items
            if not part.bits
        }
        ends = {0, *(offset + length for offset, length in covered.items())}
        if ends != {size, *covered}:
            self.emit(ir.Fill(place.where, fold.ZERO, ir.Const(size)))
        values = iter(self.values(node, [item for _, item in items if not isinstance(item, bytes)]))
        for part, item in items:
            address = self.moved(place.where, part.offset)
            if isinstance(item, bytes):
                text = self.read(self._string(item.removesuffix(b"\0")))
                self.emit(ir.Copy(address, text.expr, ir.Const(len(item))))
            else:
                self.write(Place(part.type, address, part.bits), next(values))

    def values(self, node: Node, operands: Sequence[Node]) -> list[Value]:
        return self.in_any_order(node, [partial(self.value, operand) for operand in operands])

    def value(self, node: Node) -> Value:
        value = self.evaluate(node, True)
        large = next(itertools.islice(facts.parts([value.expr]), MAX_EXPRESSION_PARTS, None), None)
        return self.hold(value) if large and value.type != types.VOID else value

    def evaluate(self, node: Node, used: bool) -> Value:
        self.deadline.check()
        with self.at(node):
            node = self._selected(node)
            bound = self.scope.find(node.name) if isinstance(node, c_ast.ID) else None
            if isinstance(bound, Value):
                if isinstance(bound.type, types.Opaque):
                    raise NotModelled(bound.type.reason)
                return bound
            if isinstance(bound, Linked) and (fixed := streams.value_of(self, bound.symbol)):
                return fixed
            if self._is_place(node):
                return self.read(self.locate(node))
            match node:
                case c_ast.Constant():
                    return self._number(node.value)
                case c_ast.Assignment():
                    return self._assignment(node)
                case c_ast.FuncCall():
                    return self.call(node, used)
                case c_ast.BinaryOp(op="&&" | "||"):
                    return self._logical(node)
                case c_ast.BinaryOp():
                    return self.binary(node.op, *self.values(node, [node.left, node.right]))
                case c_ast.UnaryOp():
                    return self._unary(node, used)
                case c_ast.Cast():
                    kind = self.resolve(node.to_type)
                    self.refuse_variable_length(kind)
                    return self.convert(self.evaluate(node.expr, kind != types.VOID), kind)
                case c_ast.TernaryOp():
                    return self._conditional(node, used)
                case c_ast.ExprList():
                    for item in node.exprs[:-1]:
                        self.evaluate(item, False)
                    return self.evaluate(node.exprs[-1], used)
                case c_ast.Compound():
                    return self.statement_expression(node, used)
            words = re.sub(r"(?<=.)([A-Z])", r" \1", type(node).__name__).lower()
            raise NotModelled(f"a {words}")

    def _number(self, text: str) -> Value:
        expr, kind = integer(*literals.number(text, self.target))
        if isinstance(kind, types.Real) and not literals.is_exact(text, kind):
            expr = self.real(f"rounded:{kind.size}", self.target.scalar_of(kind), expr)
        return Value(expr, kind)

    def _assignment(self, node: Node) -> Value:
        place = Place(types.VOID, "")

        def target() -> Value:
            nonlocal place
            place = self.locate(node.lvalue)
            return NOTHING if isinstance(place.where, str) else Value(place.where, Pointer(place.type))

        if node.op == "=":
            value, address = self.in_any_order(node, [partial(self.value, node.rvalue), target])
        else:
            # The read and the write of a compound assignment are one step (C11 6.5.16.2p3).
            address, value = self.in_any_order(node, [target, partial(self.value, node.rvalue)])
        if address is not NOTHING:
            place = place._replace(where=address.expr)
        if node.op != "=":
            value = self.binary(node.op[:-1], self.read(place), value)
        return self.write(place, value)

    def _unary(self, node: Node, used: bool) -> Value:
        op = node.op
        if op in ("sizeof", "_Alignof", "__alignof__"):
            return integer(self._measure(node), self.target.size)
        if op == "&":
            place = self.locate(node.expr, accessed=False)
            if not isinstance(place.where, str):
                return Value(place.where, Pointer(place.type))
            local = self.scope.find(self._selected(node.expr).name)
            assert isinstance(local, Local)
            self.addressed.add(local.declaration)  # the function is then lowered again
            return Value(ir.Addr(place.where), Pointer(place.type))
        if op in ("++", "--", "p++", "p--"):
            place = self.locate(node.expr)
            old = self.read(place)
            if op[0] == "p" and used:
                old = self.hold(old)
            new = self.write(place, self.binary(op[-1], old, integer(1)))
            return old if op[0] == "p" else new
        value = self.value(node.expr)
        if op == "!":
            return Value(fold.compare("==", types.INT.scalar, self.truth(value), fold.ZERO), types.INT)
        value = self.convert(value, types.promoted(value.type))
        scalar = self.target.scalar_of(value.type)
        if op == "-" and isinstance(value.type, types.Real):
            return Value(self.real(f"negate:{scalar.size}", scalar, value.expr), value.type)
        if op == "+":
            return value
        return self.binary(
            "-", integer(0 if op == "-" else scalar.wrap(-1), value.type), value, wraps=op == "~"
        )

    def _measure(self, node: Node) -> int:
        """A size or an alignment. That of a variable, and GNU's of a type, may be more than that of a member."""
        kind = self.operand_type(node.expr)
        options = [self.target.size_of(kind)]
        if node.op != "sizeof":
            is_type = isinstance(node.expr, c_ast.Typename)
            options = [self.natural_alignment(node.expr, kind) if is_type else self.target.align_of(kind), 8]
        return next((value for value in options if self.agrees_on(node, value)), None) or self.confirmed(
            node, options[0]
        )

    def condition(self, node: Node, then: int, otherwise: int) -> None:
        if isinstance(node, c_ast.BinaryOp) and node.op in ("&&", "||"):
            middle = self.label()
            self.condition(node.left, *((middle, otherwise) if node.op == "&&" else (then, middle)))
            self.place(middle)
            self.condition(node.right, then, otherwise)
        elif isinstance(node, c_ast.UnaryOp) and node.op == "!":
            self.condition(node.expr, otherwise, then)
        else:
            with self.at(node), self.guard():
                self.branch(self.truth(self.value(node)), then, otherwise)

    def _logical(self, node: Node) -> Value:
        left = self.truth(self.value(node.left))
        decided = ir.Const(int(node.op == "||"))
        if isinstance(left, ir.Const):
            return Value(left if left == decided else self.truth(self.value(node.right)), types.INT)
        key = self.temporary(types.INT)
        middle, true, false, end = (self.label() for _ in range(4))
        self.branch(left, *((middle, false) if node.op == "&&" else (true, middle)))
        self.place(middle)
        self.condition(node.right, true, false)
        for label, result in ((true, fold.ONE), (false, fold.ZERO)):
            self.place(label)
            self.emit(ir.Assign(key, result))
            self.jump(end)
        self.place(end)
        return Value(ir.Reg(key), types.INT)

    def _conditional(self, node: Node, used: bool) -> Value:
        omitted = isinstance(node.iftrue, c_ast.ID) and node.iftrue.name == OMITTED
        kind = self._joined(node.cond if omitted else node.iftrue, node.iffalse) if used else types.VOID
        labels, end = (self.label(), self.label()), self.label()
        first = NOTHING
        if not omitted and self.name and isinstance(node.cond, c_ast.BinaryOp) and not self.folds(node.cond):
            self.condition(node.cond, *labels)
        else:
            first = self.value(node.cond)
            test = self.truth(first)
            if isinstance(test, ir.Const):
                taken = node.iftrue if test.value else node.iffalse
                return self.convert(first if omitted and test.value else self.evaluate(taken, used), kind)
            self.branch(test, *labels)
        key = None if kind == types.VOID else self.temporary(carrier(kind))
        for label, arm in zip(labels, (node.iftrue, node.iffalse), strict=True):
            self.place(label)
            with self.guard():
                if omitted and label == labels[0]:
                    result = self.convert(first, kind)
                else:
                    result = self.convert(self.evaluate(arm, key is not None), kind)
                if key:
                    self.assign(key, result.expr)
            self.jump(end)
        self.place(end)
        return Value(ir.Reg(key), kind) if key else NOTHING

    def folds(self, node: Node) -> bool:
        try:
            self.constant(node)
        except NotModelled:
            return False
        return True

    def _joined(self, *arms: Node) -> Type:
        """The type of a conditional expression with these arms (C11 6.5.15)."""
        kinds = [types.decayed(self.type_of(arm)) for arm in arms]
        if types.VOID in kinds or isinstance(kinds[0], Record):
            return types.VOID if types.VOID in kinds else kinds[0]
        if not any(isinstance(kind, Pointer) for kind in kinds):
            return self.target.common(*kinds)
        pointers = [
            kind
            for kind, arm in zip(kinds, arms, strict=True)
            if isinstance(kind, Pointer) and not (kind == types.VOID_POINTER and self.folds(arm))
        ]
        return pointers[0] if len(set(pointers)) == 1 else types.VOID_POINTER
