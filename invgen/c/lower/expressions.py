"""Lowers C expressions."""

from __future__ import annotations

import itertools
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import stdio
from invgen.c.lower import initializers
from invgen.c.lower.builder import carrier
from invgen.c.lower.declarations import Declarations
from invgen.c.lower.operations import Place
from invgen.c.read import literals
from invgen.c.read.syntax import OMITTED, Node, span_of
from invgen.c.symbols import NOTHING, Linked, Linker, Local, Scope, Value, integer
from invgen.c.types import NotModelled, Pointer, Record, Type
from invgen.errors import Span
from invgen.ir import facts, fold
from invgen.ir.flow import Mark

MAX_ORDERED_OPERANDS = 3
MAX_EXPRESSION_PARTS = 48
"""A larger expression goes through a temporary, so that code that walks the IR may recurse."""
_FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


class Expressions(Declarations):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, scope, span)
        self.name = ""
        """Of the function being lowered; empty at file scope."""
        self.addressed: set[Node] = set()
        """The declarations of the locals whose address is taken."""
        self.unsequenced: dict[Node, list[list[ir.Instruction]]] = {}
        """The code of the operands of each expression that leaves their order open."""
        self.conflicts: frozenset[Node] = frozenset()
        """The expressions whose operands are run in every order."""
        self._types: dict[Node, Type] = {}

    @abstractmethod
    def call(self, node: Node, used: bool) -> Value: ...

    @abstractmethod
    def statement_expression(self, node: Node, used: bool) -> Value: ...

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """Gives what is emitted inside the line of `node`. An `Unsupported` keeps the innermost line."""
        outer = self.span
        self.span = span_of(node) or outer
        yield
        self.span = outer

    def type_of(self, node: Node) -> Type:
        if node not in self._types:
            addressed = set(self.addressed)
            with self.unevaluated():
                found = self.locate(node) if self._is_place(node) else self.value(node)
                if isinstance(found, Place) and found.bits:
                    found = self.read(found)  # a bit-field is promoted by its width
                self._types[node] = found.type
            self.addressed = addressed
        return self._types[node]

    def _is_place(self, node: Node) -> bool:
        match node:
            case c_ast.ID():
                return not isinstance(self.scope.find(node.name), Value)
            case c_ast.UnaryOp():
                return bool(node.op == "*")
            case c_ast.Constant():
                return bool(node.type == "string")
        return isinstance(node, c_ast.StructRef | c_ast.ArrayRef | c_ast.CompoundLiteral)

    def locate(self, node: Node) -> Place:
        match node:
            case c_ast.ID():
                return self._named(node.name)
            case c_ast.StructRef():
                base = self.value(node.name)
                record = base.type.to if isinstance(base.type, Pointer) and node.type == "->" else base.type
                if not isinstance(record, Record):
                    raise NotModelled(
                        record.reason if isinstance(record, types.Opaque) else "this member access"
                    )
                member = record.member(node.field.name)
                return Place(member.type, fold.offset(base.expr, ir.Const(member.offset)), member.bits)
            case c_ast.ArrayRef():
                return self._pointee(self.binary("+", *self.values(node, [node.name, node.subscript])))
            case c_ast.UnaryOp(op="*"):
                return self._pointee(self.value(node.expr))
            case c_ast.Constant(type="string"):
                return self._string(literals.string(node.value))
            case c_ast.CompoundLiteral():
                return self._compound_literal(node)
        raise NotModelled("an assignment to, or the address of, this kind of expression")

    def _pointee(self, pointer: Value) -> Place:
        if not isinstance(pointer.type, Pointer):
            raise NotModelled("a dereference of a value that is not a pointer")
        return Place(pointer.type.to, pointer.expr)

    def _string(self, text: bytes) -> Place:
        symbol = self.linker.string(text, self.span)
        return Place(symbol.type, ir.Addr(symbol.key))

    def _named(self, name: str) -> Place:
        match self.scope.find(name):
            case Local(key, kind, _):
                if isinstance(kind, types.Opaque):
                    raise NotModelled(kind.reason)
                if key not in self.variables:
                    raise NotModelled(f"the local `{name}` in a static initialiser")
                return Place(kind, ir.Addr(key) if self.variables[key].in_memory else key)
            case Linked(symbol, kind):
                if symbol.problem:
                    raise NotModelled(symbol.problem)
                if not isinstance(symbol.type, types.Signature):
                    types.size_of(symbol.type)
                return Place(kind, ir.Addr(symbol.key))
        if name in _FUNCTION_NAMES:
            return self._string(self.name.encode("latin-1"))
        raise NotModelled(f"the undeclared name `{name}`")

    def _compound_literal(self, node: Node) -> Place:
        kind = self.completed(self.resolve(node.type), node.init)
        if not self.name:
            types.size_of(kind)
            symbol = self.linker.symbol(node, "$literal", kind, self.span)
            symbol.defined, symbol.definition, symbol.scope = True, node.init, self.scope
            return Place(kind, ir.Addr(symbol.key))
        place = Place(kind, self.scratch(kind, "$literal"))
        self.initialize(place, node.init)
        return place

    def initialize(self, place: Place, node: Node) -> None:
        items = initializers.flatten(self, place.type, node).items
        if isinstance(place.where, str):
            self.write(place, self.value(items[0][1]) if items else integer(0))
            return
        size = types.size_of(place.type)
        covered = {
            part.offset: len(item) if isinstance(item, bytes) else types.size_of(part.type)
            for part, item in items
            if not part.bits
        }
        ends = {0, *(offset + length for offset, length in covered.items())}
        if ends != {size, *covered}:
            self.emit(ir.Fill(place.where, fold.ZERO, ir.Const(size)))
        values = iter(self.values(node, [item for _, item in items if not isinstance(item, bytes)]))
        for part, item in items:
            address = fold.offset(place.where, ir.Const(part.offset))
            if isinstance(item, bytes):
                text = self.read(self._string(item.removesuffix(b"\0")))
                self.emit(ir.Copy(address, text.expr, ir.Const(len(item))))
            else:
                self.write(Place(part.type, address, part.bits), next(values))

    def values(self, node: Node, operands: Sequence[Node]) -> list[Value]:
        return self.in_any_order(node, [partial(self.value, operand) for operand in operands])

    def in_any_order(self, node: Node, operands: Sequence[Callable[[], Value]]) -> list[Value]:
        """Evaluates operands whose order C leaves open: left to right, unless the order matters."""
        if len(operands) < 2:
            return [operand() for operand in operands]
        if node in self.conflicts:
            return self._in_every_order(node, operands)
        values, code = [], []
        for operand in operands:
            start = len(self.lines)
            values.append(operand())
            code.append([i for i, _, _ in self.lines[start:] if not isinstance(i, Mark)])
            if isinstance(values[-1].type, Record):  # its bytes are read later, but belong to the operand
                code[-1].append(ir.Scan("$", "read", (values[-1].expr,), None))
        if any(code):
            self._refuse_races(values, code)
            self.unsequenced[node] = code
        return values

    def _refuse_races(self, values: list[Value], code: list[list[ir.Instruction]]) -> None:
        """A variable that one operand sets and another uses is undefined (C11 6.5p2)."""
        sets = [{key for i in part if (key := facts.written(i)) and key[0] == "%"} for part in code]
        if any(sets):
            for index, (value, part) in enumerate(zip(values, code, strict=True)):
                used = facts.registers([value.expr, *(e for i in part for e in facts.operands(i))])
                for key in (used | sets[index]) & set().union(*sets[:index], *sets[index + 1 :]):
                    raise NotModelled(f"an unsequenced change and use of `{self.variables[key].name}`")

    def _in_every_order(self, node: Node, operands: Sequence[Callable[[], Value]]) -> list[Value]:
        """An uninitialised temporary picks the order, so the choice is not among the run's inputs."""
        probes = []
        for operand in operands:
            with self.unevaluated() as emitted:
                kind = operand().type
                probes.append((kind, bool(emitted) or isinstance(kind, Record)))
        active = [index for index, (_, emits) in enumerate(probes) if emits]
        if len(active) > MAX_ORDERED_OPERANDS:
            raise NotModelled(f"the order of {len(active)} operands whose effects conflict")
        self.assumptions[f"the operands at {self.span} run in any order, but are not interleaved"] = None
        keys = {i: self.temporary(carrier(probes[i][0])) for i in active}
        copies = {
            i: Place(kind, self.scratch(kind))
            for i, (kind, _) in enumerate(probes)
            if isinstance(kind, Record)
        }
        choice, end = self.temporary(types.INT), self.label()
        self.emit(ir.Declare(choice))
        orders = list(itertools.permutations(active))
        for number, order in enumerate(orders):
            picked = self.compare("==", Value(ir.Reg(choice), types.INT), integer(number))
            with self.when(fold.ONE if order is orders[-1] else picked):
                for index in order:
                    value = operands[index]()
                    self.assign(
                        keys[index], (self.write(copies[index], value) if index in copies else value).expr
                    )
                self.jump(end)
        self.place(end)
        return [
            Value(ir.Reg(keys[index]), probes[index][0]) if index in keys else operand()
            for index, operand in enumerate(operands)
        ]

    def value(self, node: Node) -> Value:
        value = self.evaluate(node, True)
        large = next(itertools.islice(facts.parts([value.expr]), MAX_EXPRESSION_PARTS, None), None)
        return self.hold(value) if large and value.type != types.VOID else value

    def evaluate(self, node: Node, used: bool) -> Value:
        with self.at(node):
            if isinstance(node, c_ast.ID) and node.name in stdio.STREAMS:
                bound = self.scope.find(node.name)
                if isinstance(bound, Linked) and not bound.symbol.defined:
                    return Value(stdio.standard_stream(self, node.name).expr, bound.type)
            if self._is_place(node):
                return self.read(self.locate(node))
            match node:
                case c_ast.ID():
                    enumerator = self.scope.find(node.name)
                    assert isinstance(enumerator, Value)
                    return enumerator
                case c_ast.Constant():
                    return integer(*literals.number(node.value))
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
        if op in ("sizeof", "_Alignof"):
            kind = self.operand_type(node.expr)
            return integer(types.size_of(kind) if op == "sizeof" else types.align_of(kind), types.SIZE)
        if op == "&":
            place = self.locate(node.expr)
            if not isinstance(place.where, str):
                return Value(place.where, Pointer(place.type))
            local = self.scope.find(node.expr.name)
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
        scalar = types.scalar_of(value.type)
        if op == "-" and isinstance(value.type, types.Real):
            return Value(fold.real(f"negate:{scalar.size}", scalar, value.expr), value.type)
        if op == "+":
            return value
        return self.binary("-", integer(0 if op == "-" else scalar.wrap(-1), value.type), value)

    def operand_type(self, node: Node) -> Type:
        """The type of an operand that is a type name or an expression."""
        return self.resolve(node) if isinstance(node, c_ast.Typename) else self.type_of(node)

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
        if not omitted and self.name and isinstance(node.cond, c_ast.BinaryOp) and not self._folds(node.cond):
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

    def _folds(self, node: Node) -> bool:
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
            return types.common(*kinds)
        pointers = [
            kind
            for kind, arm in zip(kinds, arms, strict=True)
            if isinstance(kind, Pointer) and not (kind == types.VOID_POINTER and self._folds(arm))
        ]
        return pointers[0] if len(set(pointers)) == 1 else types.VOID_POINTER
