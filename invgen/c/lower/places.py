"""Lowers the expressions that designate objects, and the initialisers of those."""

from __future__ import annotations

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
from invgen.c.lower.operations import Place
from invgen.c.lower.sequencing import Sequencing
from invgen.c.read import literals
from invgen.c.read.syntax import Node, span_of
from invgen.c.symbols import Linked, Local, Value, integer
from invgen.c.types import Array, Member, NotModelled, Pointer, Record, Type
from invgen.ir import facts, fold
from invgen.ir.flow import Mark

MAX_SPELLED_PADDING = 64
"""More bytes of padding in a row are given one unknown value, at the price of what is known around them."""
_FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")
_OF_THE_LINKER = re.compile(r"_[_A-Z]\w+|_?(?:etext|edata|end)")
"""With no definition, such a name marks a place in the program's image, and is no object."""


class Places(Sequencing):
    @abstractmethod
    def selected(self, node: Node) -> Node:
        """What `_Generic` or `__builtin_choose_expr` stands for, or else the node itself."""

    @abstractmethod
    def literal(self, node: Node, kind: Type) -> tuple[ir.Addr, bool]:
        """The object of a compound literal in a function, and whether it is made where it stands."""

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """Gives what is emitted inside the line of `node`. An `Unsupported` keeps the innermost line."""
        outer = self.span
        self.span = outer if self.in_model else span_of(node) or outer
        yield
        self.span = outer

    def values(self, node: Node, operands: Sequence[Node]) -> list[Value]:
        return self.in_any_order(node, [partial(self.value, operand) for operand in operands])

    def is_place(self, node: Node) -> bool:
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

    def locate(self, node: Node) -> Place:
        match node := self.selected(node):
            case c_ast.ID():
                return self.named(node.name)
            case c_ast.StructRef():
                return self._member(node)
            case c_ast.ArrayRef():
                return self._item(node)
            case c_ast.UnaryOp(op="*"):
                return self.pointee(self.value(node.expr))
            case c_ast.Constant(type="string"):
                item = literals.character_type(node.value, self.target)
                return self._string(
                    literals.string(node.value, item.scalar.size), self.scope.origin.path, item
                )
            case c_ast.CompoundLiteral():
                return self._compound_literal(node)
        raise NotModelled("an assignment to, or the address of, this kind of expression")

    def pointee(self, pointer: Value) -> Place:
        if not isinstance(pointer.type, Pointer):
            self.target.scalar_of(pointer.type)  # It may have a better reason.
            raise NotModelled("a dereference of a value that is not a pointer")
        return Place(pointer.type.to, pointer.expr, part="item")

    def _item(self, node: Node) -> Place:
        arrays: list[Place] = []

        def operand(node: Node) -> Value:
            if isinstance(node, c_ast.ID) and not isinstance(
                getattr(self.lookup(node.name), "type", None), Array
            ):
                return self.value(node)
            if not self.is_place(node):
                return self.value(node)
            with self.at(node):
                place = self.locate(node)
                if not isinstance(place.type, Array):
                    return self.read(place)
            arrays.append(place)
            return self.first_item(place, indexed=True)

        base, index = self.in_any_order(node, [partial(operand, node.name), partial(operand, node.subscript)])
        item = self.pointee(self.binary("+", base, index))
        if not arrays:
            return item
        array, kind = arrays[-1], arrays[-1].type
        assert isinstance(kind, Array)
        if kind.length is not None and array.part == "item":
            number = self.convert(index if isinstance(base.type, Pointer) else base, self.target.size)
            self.refuse_if(self.compare(">=", number, self.count(kind)), "a subscript outside its row")
        is_closed = types.is_object(kind) and (
            array.part != "member" or array.room or kind.count not in (0, 1)
        )
        room = (
            self.target.size_of(kind.item)
            if is_closed and kind.count != 1
            else array.room
            if kind.count
            else None
        )
        return item._replace(room=room, path=array.path, union=array.union, packed=array.packed)

    def _member(self, node: Node) -> Place:
        if node.type == "->":
            whole = self.pointee(self.value(node.name))
        elif self.is_place(self.selected(node.name)):
            with self.at(node.name):
                whole = self.locate(node.name)
        else:
            value = self.value(node.name)
            if isinstance(value.type, Record) and not isinstance(node.name, c_ast.FuncCall):
                # The value is a copy, which ends with the full expression (C11 6.2.4p8).
                value = self.write(Place(value.type, self.scratch(value.type)), value)
            whole = self._whole(value.type, value.expr)
        if not isinstance(whole.type, Record) or isinstance(whole.where, str):
            raise NotModelled(
                whole.type.reason if isinstance(whole.type, types.Opaque) else "this member access"
            )
        return self._inside(whole, node.field.name)

    def _inside(self, whole: Place, name: str) -> Place:
        assert isinstance(whole.type, Record) and not isinstance(whole.where, str)
        room, union, packed = whole.room, whole.union, whole.packed
        for record, step in whole.type.steps(name):
            if step.name in record.refused:
                raise NotModelled(record.refused[step.name or ""])
            union, size = union or (record if record.union else None), 0
            if types.is_object(step.type):
                size, align = self.target.size_of(step.type), self.target.align_of(step.type)
                packed |= record.align < align or step.offset % align > 0
            room = room and room - step.offset if record.union or step is record.complete()[-1] else size
        member, owner = whole.type.member(name), self.linker.flattener.name(whole.type)
        path = f"{owner}/" if member.bits else f"{owner}.{name}/"
        where, unit = self.moved(whole.where, member.offset), self._unit(record, step) if step.bits else 0
        return Place(member.type, where, member.bits, "member", room, path + whole.path, union, packed, unit)

    def _unit(self, record: Record, field: Member) -> int:
        """A compiler may access a bit-field together with the rest of the word that holds it."""
        size = self.target.size_of(field.type)
        later = (item.offset for item in record.complete() if not item.bits and item.offset > field.offset)
        return min(record.size, field.offset // size * size + size, *later) - field.offset

    def _whole(self, kind: Type, address: ir.Expr) -> Place:
        return Place(kind, address, room=self.target.size_of(kind) if types.is_object(kind) else None)

    def _string(self, text: bytes, owner: object, item: types.Integer | None = None) -> Place:
        symbol = self.linker.string(text, self.span, owner, item)
        return Place(symbol.type, ir.Addr(symbol.key))

    def named(self, name: str) -> Place:
        match self.lookup(name):
            case Local(key, kind, _):
                if isinstance(kind, types.Opaque) and not kind.size:
                    raise NotModelled(kind.reason)
                if key not in self.variables:
                    raise NotModelled(f"the local `{name}` in a static initialiser")
                if types.varies(kind):
                    return Place(kind, ir.Reg(key))
                return self._whole(kind, ir.Addr(key)) if self.variables[key].in_memory else Place(kind, key)
            case Linked(symbol, kind):
                self.linker.provide(symbol)
                if symbol.problem:
                    raise NotModelled(symbol.problem)
                if streams.is_standard(symbol):
                    raise NotModelled(f"a change of `{name}`, or its address,")
                if not isinstance(symbol.type, types.Signature):
                    size = self.target.size_of(symbol.type)
                    if isinstance(kind, Array) and types.is_object(kind) and self.target.size_of(kind) < size:
                        raise NotModelled(f"`{name}`, which is declared with fewer items than it has,")
                    if not symbol.defined and not symbol.system and _OF_THE_LINKER.fullmatch(name):
                        raise NotModelled(f"`{name}`, which the linker may define,")
                return self._whole(kind, ir.Addr(symbol.key))
        if name == "__PRETTY_FUNCTION__" and self.target.is_clang:
            raise NotModelled("the text that clang gives `__PRETTY_FUNCTION__`")
        if name in _FUNCTION_NAMES and (function := self.scope.function):
            return self._string(function.name.encode("latin-1"), (function, name))
        raise NotModelled(self.scope.origin.pragmas.problems.get(name) or f"the undeclared name `{name}`")

    # Initialisers

    def _compound_literal(self, node: Node) -> Place:
        kind = self.completed(self.resolve(node.type), node.init)
        constant = self.is_constant(node.type.type) or "constexpr" in node.storage
        if not self.name or "static" in node.storage:
            self.target.size_of(kind)
            symbol = self.linker.symbol(node, "$literal", kind, self.span)
            symbol.defined, symbol.definition, symbol.scope = True, node.init, self.scope
            symbol.constant, symbol.static, symbol.offset = constant, True, self.offset
            return self._whole(kind, ir.Addr(symbol.key))
        address, is_new = self.literal(node, kind)
        self.initialize(Place(kind, address), node.init)
        if constant and is_new:
            self.emit(ir.Protect(address.var))
        return self._whole(kind, address)

    def initialize(self, place: Place, node: Node) -> None:
        flat = initializers.flatten(self, place.type, node)
        if isinstance(place.where, str):
            self.write(place, self.value(flat.items[0][1]) if flat.items else integer(0))
            return
        start = len(self.lines)
        values = self.values(node, [item for _, item in flat.items if not isinstance(item, bytes)])
        if isinstance(node, c_ast.InitList):
            self._refuse_early_use(place.where, start, values)
        if flat.omits:
            self.emit(ir.Fill(place.where, fold.ZERO, self.size(place.type).expr))
            for first, end in flat.padding:
                self._pad(place.where, first, end)
        given = iter(values)
        for part, item in flat.items:
            address = self.moved(place.where, part.offset)
            if isinstance(item, bytes):
                text = self._string(item.removesuffix(b"\0"), self.scope.origin.path)
                self.emit(ir.Copy(address, self.read(text).expr, ir.Const(len(item))))
            else:
                self.write(self._part(place, part), next(given))

    def _part(self, whole: Place, part: Member) -> Place:
        """Its bytes are new, so a read of any type that the object holds may see them."""
        assert not isinstance(whole.where, str)
        kind = whole.type
        while isinstance(kind, Array):
            kind = kind.item
        union = kind if isinstance(kind, Record) and types.holds_union(kind) else None
        return Place(part.type, self.moved(whole.where, part.offset), part.bits, union=union, packed=True)

    def _refuse_early_use(self, address: ir.Expr, start: int, values: Sequence[Value]) -> None:
        """C does not say whether one item is stored before the next is evaluated (C11 6.7.9p23)."""
        code = [line.instruction for line in self.lines[start:] if not isinstance(line.instruction, Mark)]
        code += [
            ir.Scan("$", "read", (value.expr,), None) for value in values if isinstance(value.type, Record)
        ]
        if all(isinstance(item, ir.Assign | ir.Branch | ir.Jump | ir.Label) for item in code):
            return
        used = (e for item in code if not isinstance(item, ir.Label) for e in facts.operands(item))
        if address in facts.parts(used):
            del self.lines[start:]
            raise NotModelled("an initialiser that uses its own object")

    def _pad(self, address: ir.Expr, at: int, end: int) -> None:
        """Most compilers write zeros, and so does a run, but no proof rests on that."""
        if end - at > MAX_SPELLED_PADDING:
            byte = self.unspecified(integer(0, types.UCHAR))
            self.emit(ir.Fill(self.moved(address, at), byte.expr, ir.Const(end - at)))
            return
        while at < end:
            kind = self.target.sized(next(n for n in (8, 4, 2, 1) if at % n == 0 and at + n <= end), False)
            value = self.unspecified(integer(0, kind))
            self.emit(ir.Store(self.moved(address, at), value.expr, kind.scalar, pads=True))
            at += kind.scalar.size
