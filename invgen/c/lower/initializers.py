"""Works out which part of an object each expression of an initialiser sets (C11 6.7.9)."""

from __future__ import annotations

from typing import Protocol

from msgspec import Struct
from pycparser import c_ast

from invgen.c import types
from invgen.c.read import literals
from invgen.c.read.syntax import Node
from invgen.c.read.tokens import RANGE
from invgen.c.target import Target
from invgen.c.types import Array, Member, NotModelled, Record, Type

MAX_REPEATED = 1 << 16
"""The items that the ranges of one initialiser may set."""


class Context(Protocol):
    target: Target

    def constant(self, node: Node) -> int: ...

    def type_of(self, node: Node) -> Type: ...


class Flat(Struct):
    items: list[tuple[Member, Node]] = []
    """Each a scalar, a struct with an expression of its type, or an array with the bytes of a string."""
    length: int = 0
    """For an array, the number of elements that are set."""
    omits: bool = False
    """Some part has no expression of its own, and so is zero, or does not fill its bytes."""
    padding: list[tuple[int, int]] = []
    """The start and the end of the bytes that belong to no part. In a local, C gives them no value."""


Tree = dict[int, "Tree | Node"]
"""What is set in an aggregate, by position. An expression or a string's bytes stand for a whole part."""
Cursor = list[tuple[Member, int]]


def flatten(context: Context, kind: Type, node: Node) -> Flat:
    reader, whole, flat = _Reader(context), Member(None, kind), Flat()
    tree = reader.read(whole, node)
    if isinstance(tree, dict):
        flat.length = max(tree, default=-1) + 1
    elif isinstance(tree, bytes) and isinstance(kind, Array):
        flat.length = len(tree) // context.target.size_of(kind.item)
    reader.collect(whole, tree, flat)
    return flat


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context, self.size_of = context, context.target.size_of
        self._repeated = 0

    def read(self, whole: Member, node: Node) -> Tree | Node:
        if (text := self._text(whole.type, node)) is not None:
            return text
        if not isinstance(node, c_ast.InitList):
            return node
        tree: Tree = {}
        cursor = [(whole, 0)]
        for item in node.exprs:
            others = range(0)
            if isinstance(item, c_ast.NamedInitializer):
                (cursor, others), item = self._designate(whole, item.name), item.expr
            named = len(cursor)
            while (part := self._child(*cursor[-1])) and self._elides_braces(part.type, item):
                cursor.append((part, 0))
            if part is None:
                raise NotModelled("an initialiser with excess elements")
            if not types.is_object(part.type) and part is not whole:
                raise NotModelled("an initialiser for a flexible array member")
            if others and (len(cursor) > named or not _is_inert(item)):
                raise NotModelled("this value for a range of indexes")
            for index in (*others, cursor[-1][1]):
                cursor[-1] = cursor[-1][0], index
                _set(tree, cursor, named, self.read(part, item))
                self._repeated += bool(others)
                if self._repeated > MAX_REPEATED:
                    raise NotModelled("so long a range of indexes in an initialiser")
            self._advance(cursor)
        return tree

    def collect(self, whole: Member, tree: Tree | Node, flat: Flat) -> None:
        kind = whole.type
        if isinstance(tree, bytes) and isinstance(kind, Array):
            tree = tree if kind.count is None else tree[: self.size_of(kind)]
            flat.omits |= kind.count is not None and len(tree) < self.size_of(kind)
        if not isinstance(tree, dict):
            flat.items.append((whole, tree))
            flat.omits |= bool(whole.bits)
            return
        for index in sorted(tree):
            part = self._child(whole, index)
            assert part
            self.collect(part, tree[index], flat)
        if not isinstance(kind, Record):
            flat.omits |= len(tree) != (kind.count if isinstance(kind, Array) else 1)
            return
        flat.omits |= kind.union or len(tree) < len(kind.complete())
        if kind.union and self.context.target.clears_unions:
            return
        done = 0
        for index, member in enumerate(kind.complete()):
            if (index in tree or not kind.union) and types.is_object(member.type):
                flat.padding += [(whole.offset + done, whole.offset + member.offset)] * (done < member.offset)
                done = member.offset + (
                    (sum(member.bits) + 7) // 8 if member.bits else self.size_of(member.type)
                )
        flat.padding += [(whole.offset + done, whole.offset + kind.size)] * (0 < done < kind.size)

    def _text(self, kind: Type, node: Node) -> bytes | None:
        """The string that initialises an array of characters."""
        if isinstance(node, c_ast.InitList) and len(node.exprs) == 1:
            node = node.exprs[0]
        if not isinstance(node, c_ast.Constant) or node.type != "string":
            return None
        if isinstance(kind, Array) and isinstance(kind.item, types.Integer) and kind.item != types.BOOL:
            size = literals.character_type(node.value, self.context.target).scalar.size
            if size != kind.item.scalar.size:
                raise NotModelled("a string that initialises an array of another type")
            return literals.string(node.value, size) + bytes(size)
        return None

    def _child(self, parent: Member, index: int) -> Member | None:
        kind = parent.type
        if isinstance(kind, Array):
            if kind.count is None and parent.name:
                raise NotModelled("an initialiser for a flexible array member")
            inside = kind.count is None or 0 <= index < kind.count
            return (
                Member(None, kind.item, parent.offset + index * self.size_of(kind.item)) if inside else None
            )
        if isinstance(kind, Record):
            members = kind.complete()
            if index < len(members):
                return members[index]._replace(offset=parent.offset + members[index].offset)
            return None
        return parent if index == 0 else None

    def _elides_braces(self, kind: Type, node: Node) -> bool:
        if not isinstance(kind, Array | Record) or isinstance(node, c_ast.InitList) or self._text(kind, node):
            return False
        return isinstance(kind, Array) or self.context.type_of(node) is not kind

    def _advance(self, cursor: Cursor) -> None:
        while True:
            parent, index = cursor.pop()
            kind = parent.type
            index = len(kind.complete()) if isinstance(kind, Record) and kind.union else index + 1
            if not cursor or self._child(parent, index):
                cursor.append((parent, index))
                return

    def _designate(self, whole: Member, designators: list[Node]) -> tuple[Cursor, range]:
        """For GNU's range of indexes, the last of them, and the others."""
        cursor: Cursor = []
        part: Member | None = whole
        others = range(0)
        for designator in designators:
            if others:
                raise NotModelled("a designator after a range of indexes")
            if not isinstance(designator, c_ast.ArrayDesignator):
                path = part.type.path(designator.name) if part and isinstance(part.type, Record) else []
            elif getattr(designator.expr, "op", None) == RANGE:
                others = range(*map(self.context.constant, (designator.expr.left, designator.expr.right)))
                if len(others) > MAX_REPEATED:
                    raise NotModelled("so long a range of indexes in an initialiser")
                path = [others.stop]
            else:
                path = [self.context.constant(designator.expr)]
            for index in path or [-1]:
                if part is None or index < 0:
                    raise NotModelled("a designator that names no member")
                cursor.append((part, index))
                part = self._child(part, index)
        return cursor, others


def _set(tree: Tree, cursor: Cursor, named: int, value: Tree | Node) -> None:
    """A later item replaces the whole of its part. Compilers differ where it reaches into an earlier one's."""
    for depth, (parent, index) in enumerate(cursor, 1):
        is_union = isinstance(parent.type, Record) and parent.type.union
        for old in [n for n in tree if n != index] if is_union else ():
            _drop(tree.pop(old))
        if depth == len(cursor):
            _drop(tree.get(index, {}))
            tree[index] = value
            return
        tree = tree.setdefault(index, {})
        if not isinstance(tree, dict) or (tree and depth >= named):
            raise NotModelled("an initialiser that sets part of an object twice")


def _drop(tree: Tree | Node) -> None:
    if isinstance(tree, dict):
        for part in tree.values():
            _drop(part)
    elif not isinstance(tree, bytes) and not _is_inert(tree):
        raise NotModelled("an item with side effects that a later one overrides")


def _is_inert(node: Node) -> bool:
    changes = isinstance(node, c_ast.UnaryOp) and node.op[-2:] in ("++", "--")
    acts = isinstance(node, c_ast.FuncCall | c_ast.Assignment | c_ast.Compound)
    return not changes and not acts and all(map(_is_inert, node))
