"""Works out which part of an object each expression of an initialiser sets (C11 6.7.9)."""

from __future__ import annotations

import itertools
from functools import lru_cache
from typing import Protocol

from msgspec import Struct
from pycparser import c_ast

from invgen.c import types
from invgen.c.read import literals
from invgen.c.read.syntax import Node
from invgen.c.read.tokens import RANGE
from invgen.c.target import Target
from invgen.c.types import Array, Member, NotModelled, Record, Type


class Context(Protocol):
    target: Target

    def constant(self, node: Node) -> int: ...

    def type_of(self, node: Node) -> Type: ...


class Flat(Struct, frozen=True):
    items: list[tuple[Member, Node]]
    """Each a scalar, a struct with an expression of its type, or an array with the bytes of a string."""
    length: int
    """For an array, the number of elements that are set."""
    unset: list[range]
    """The bytes of each union that lie beyond the member that is set."""


Items = list[tuple[Member, Node]]
Tails = dict[Member, range]


def flatten(context: Context, kind: Type, node: Node) -> Flat:
    items: Items = []
    tails: Tails = {}
    count = _fill(context, Member(None, kind), node, items, tails)
    if any(not types.is_object(part.type) and part.type is not kind for part, _ in items) or (
        types.is_object(kind) and any(part.offset >= context.target.size_of(kind) for part, _ in items)
    ):
        raise NotModelled("an initialiser for a flexible array member")
    if _overlap(context, items):
        raise NotModelled("an initialiser that sets part of an object twice")
    return Flat(items, count, [tail for tail in tails.values() if tail])


def sets_all(target: Target, kind: Type, items: Items) -> bool:
    """Only padding is left, which compilers then do not clear."""
    sizes = (len(item) if isinstance(item, bytes) else _data(target, part.type) for part, item in items)
    return not any(part.bits for part, _ in items) and sum(sizes) == _data(target, kind)


@lru_cache(maxsize=256)
def _data(target: Target, kind: Type) -> int:
    """The size without padding."""
    if isinstance(kind, Array):
        return (kind.count or 0) * _data(target, kind.item)
    if isinstance(kind, Record) and not kind.union:
        return sum(_data(target, member.type) for member in kind.complete())
    return target.size_of(kind)


def _overlap(context: Context, items: Items) -> bool:
    extents = []
    for part, item in items:
        shift, width = part.bits or (
            0,
            8 * (len(item) if isinstance(item, bytes) else context.target.size_of(part.type)),
        )
        extents.append((8 * part.offset + shift, width))
    return any(
        start + width > following for (start, width), (following, _) in itertools.pairwise(sorted(extents))
    )


def _text(kind: Type, node: Node) -> bytes | None:
    """The string that initialises an array of characters."""
    if isinstance(node, c_ast.InitList) and len(node.exprs) == 1:
        node = node.exprs[0]
    if not isinstance(node, c_ast.Constant) or node.type != "string":
        return None
    if isinstance(kind, Array) and isinstance(kind.item, types.Integer) and kind.item != types.BOOL:
        return literals.string(node.value) + b"\0"
    return None


def _child(context: Context, parent: Member, index: int) -> Member | None:
    kind = parent.type
    if isinstance(kind, Array):
        inside = kind.count is None or 0 <= index < kind.count
        return (
            Member(None, kind.item, parent.offset + index * context.target.size_of(kind.item))
            if inside
            else None
        )
    if isinstance(kind, Record):
        members = kind.complete()
        if index < len(members):
            return members[index]._replace(offset=parent.offset + members[index].offset)
        return None
    return parent if index == 0 else None


def _fill(context: Context, whole: Member, node: Node, items: Items, tails: Tails) -> int:
    if (text := _text(whole.type, node)) is not None:
        assert isinstance(whole.type, Array)
        items.append((whole, text[: whole.type.count]))
        return len(text)
    if not isinstance(node, c_ast.InitList):
        items.append((whole, node))
        return 1
    cursor = [(whole, 0)]
    count = reached = 0
    for item in node.exprs:
        if isinstance(item, c_ast.NamedInitializer):
            cursor, item = _designate(context, whole, item.name), item.expr
            if (
                isinstance(item, c_ast.InitList)
                and (part := _child(context, *cursor[-1]))
                and part.offset < reached
            ):
                inside = range(part.offset, part.offset + context.target.size_of(part.type))
                items[:] = [earlier for earlier in items if earlier[0].offset not in inside]
        while (part := _child(context, *cursor[-1])) and _elides_braces(context, part.type, item):
            cursor.append((part, 0))
        if part is None:
            raise NotModelled("an initialiser with excess elements")
        _fill(context, part, item, items, tails)
        for parent, index in cursor:
            if isinstance(parent.type, Record) and parent.type.union:
                used = context.target.size_of(parent.type.complete()[index].type)
                tails[parent] = range(parent.offset + used, parent.offset + parent.type.size)
        count, reached = (
            max(count, cursor[0][1] + 1),
            max(reached, part.offset + context.target.size_of(part.type)),
        )
        _advance(context, cursor)
    return count


def _elides_braces(context: Context, kind: Type, node: Node) -> bool:
    if not isinstance(kind, Array | Record) or isinstance(node, c_ast.InitList) or _text(kind, node):
        return False
    return isinstance(kind, Array) or context.type_of(node) is not kind


def _advance(context: Context, cursor: list[tuple[Member, int]]) -> None:
    while True:
        parent, index = cursor.pop()
        kind = parent.type
        index = len(kind.complete()) if isinstance(kind, Record) and kind.union else index + 1
        if not cursor or _child(context, parent, index):
            cursor.append((parent, index))
            return


def _designate(context: Context, whole: Member, designators: list[Node]) -> list[tuple[Member, int]]:
    cursor: list[tuple[Member, int]] = []
    part: Member | None = whole
    for designator in designators:
        if isinstance(designator, c_ast.ArrayDesignator):
            if getattr(designator.expr, "op", None) == RANGE:
                raise NotModelled("a range of indexes in an initialiser")
            path = [context.constant(designator.expr)]
        else:
            path = part.type.path(designator.name) if part and isinstance(part.type, Record) else []
        for index in path or [-1]:
            if part is None or index < 0:
                raise NotModelled("a designator that names no member")
            cursor.append((part, index))
            part = _child(context, part, index)
    return cursor
