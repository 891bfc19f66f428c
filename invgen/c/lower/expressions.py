"""Lowers C expressions."""

from __future__ import annotations

import itertools
import re
from abc import abstractmethod
from functools import partial

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import streams
from invgen.c.lower.builder import carrier
from invgen.c.lower.operations import Place
from invgen.c.lower.places import Places
from invgen.c.read import literals
from invgen.c.read.syntax import Node
from invgen.c.read.tokens import OMITTED
from invgen.c.symbols import NOTHING, Linked, Linker, Local, Scope, Value, integer
from invgen.c.types import NotModelled, Pointer, Record, Signature, Type
from invgen.errors import Deadline, Span
from invgen.ir import facts, fold

MAX_EXPRESSION_PARTS = 48
"""A larger expression goes through a temporary, so that code that walks the IR may recurse."""


class Expressions(Places):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, scope, span)
        self.addressed: set[Node] = set()
        """The declarations of the locals whose address is taken."""
        self.deadline = Deadline()
        self._types: dict[Node, Type] = {}

    @abstractmethod
    def call(self, node: Node, used: bool) -> Value: ...

    @abstractmethod
    def statement_expression(self, node: Node, used: bool) -> Value: ...

    def type_of(self, node: Node) -> Type:
        if node not in self._types or self.in_model:
            addressed = set(self.addressed)
            with self.unevaluated():
                chosen = self.selected(node)
                found = self.locate(chosen) if self.is_place(chosen) else self.value(chosen)
                if isinstance(found, Place) and found.bits:
                    found = self.read(found)  # a bit-field is promoted by its width
                self._types[node] = found.type
            self.addressed = addressed
        return self._types[node]

    def selected(self, node: Node) -> Node:
        if isinstance(node, c_ast.GenericSelection):
            return self.selected(self._association(node))
        if isinstance(node, c_ast.FuncCall) and getattr(node.name, "name", "") == "__builtin_choose_expr":
            test, first, second = node.args.exprs
            return self.selected(first if self.constant(test) else second)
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

    def value(self, node: Node) -> Value:
        value = self.evaluate(node, True)
        large = next(itertools.islice(facts.parts([value.expr]), MAX_EXPRESSION_PARTS, None), None)
        return self.hold(value) if large and value.type != types.VOID else value

    def evaluate(self, node: Node, used: bool) -> Value:
        self.deadline.check()
        with self.at(node):
            node = self.selected(node)
            bound = self.scope.find(node.name) if isinstance(node, c_ast.ID) else None
            if isinstance(bound, Value):
                if isinstance(bound.type, types.Opaque):
                    raise NotModelled(bound.type.reason)
                return bound
            if isinstance(bound, Linked) and (fixed := streams.value_of(self, bound.symbol)):
                return fixed
            if self.is_place(node):
                found = self.read(self.locate(node))
                is_far = not isinstance(fold.root(found.expr), ir.Addr)
                if not used and is_far and isinstance(found.type, Record) and types.is_object(found.type):
                    self.write(Place(found.type, self.scratch(found.type)), found)  # It may be `volatile`.
                return found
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
                    return self._binary(node)
                case c_ast.UnaryOp():
                    return self._unary(node, used)
                case c_ast.Cast():
                    kind = self.resolve(node.to_type)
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

    def _binary(self, node: Node) -> Value:
        left, right = self.values(node, [node.left, node.right])
        result = self.binary(node.op, left, right)
        measure = node.right
        while isinstance(measure, c_ast.Cast):
            measure = measure.expr
        is_offset = (
            isinstance(measure, c_ast.FuncCall) and getattr(measure.name, "name", "") == "__builtin_offsetof"
        )
        if (
            node.op == "-" and is_offset and isinstance(result.type, Pointer)
        ):  # It leads out of an array member.
            result = Value(fold.unbounded(self.pointer, result.expr), result.type)
            self.name_block(result.expr, self.operand_type(measure.args.exprs[0]))
        return result

    def as_declared(self, node: Node, value: Value) -> Value:
        """clang promotes a bit-field by its width only where it can still see one."""
        if not self.target.is_clang or value.type != types.INT:
            return value
        while True:
            match node := self.selected(node):
                case c_ast.ExprList(exprs=[*_, last]) | c_ast.Assignment(lvalue=last):
                    node = last
                case c_ast.UnaryOp(op="++" | "--"):
                    node = node.expr
                case c_ast.StructRef():
                    with self.unevaluated():
                        kind = self.locate(node).type
                    return self.convert(value, kind)
                case _:
                    return value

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
            kind = self.operand_type(node.expr)
            if op == "sizeof" and types.varies(kind):  # The operand is then evaluated.
                is_type = isinstance(node.expr, c_ast.Typename)
                return self.size(self.resolve(node.expr) if is_type else self.locate(node.expr).type)
            return integer(self._measure(node, kind), self.target.size)
        if op == "&":
            place = self.locate(node.expr)
            if not isinstance(place.where, str):
                return self.address(place)
            local = self.scope.find(self.selected(node.expr).name)
            assert isinstance(local, Local)
            self.addressed.add(local.declaration)  # the function is then lowered again
            return Value(ir.Addr(place.where), Pointer(place.type))
        if op in ("++", "--", "p++", "p--"):
            place = self.locate(node.expr)
            old = self.read(place)
            if op[0] == "p" and used:
                old = self.hold(old)
            new = self.write(place, self.binary(op[-1], old, integer(1)))
            return self.as_declared(node.expr, old) if op[0] == "p" else new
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

    def _measure(self, node: Node, kind: Type) -> int:
        """A size or an alignment. That of a variable, and GNU's of a type, may be more than that of a member."""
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
        if any(map(types.is_variably_modified, kinds)):
            raise NotModelled("a conditional expression with a variable-length array in its type")
        pointers = [
            kind
            for kind, arm in zip(kinds, arms, strict=True)
            if isinstance(kind, Pointer)
            and not (kind == types.VOID_POINTER and self.folds(arm) and not self.constant(arm))
        ]
        if (
            len(set(pointers)) > 1
            and types.may_be_compatible(*pointers)
            and not isinstance(pointers[0].to, Signature)
        ):
            raise NotModelled("a conditional expression whose arms complete each other's type")
        return pointers[0] if len(set(pointers)) == 1 else types.VOID_POINTER
