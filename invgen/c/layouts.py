"""How C's types flatten into layouts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from invgen import layout as layouts
from invgen.c.target import Target
from invgen.c.types import Array, Integer, Member, Opaque, Pointer, Real, Record, Type, is_object
from invgen.layout import STREAM, Field, Layout

MAX_FIELDS = 1024
OPEN_STREAM = Opaque(STREAM.name, STREAM.size)
_STREAM_TAGS = ("struct _IO_FILE", "struct __sFILE")
_PRIVATE = re.compile(r"pthread_(?:mutex|rwlock|cond)(?:attr)?_t|struct __jmp_buf_tag")
"""Only the library looks inside these."""
MAX_GAPS = 256
"""An object with more stretches of padding counts as padding, from the first of the rest to their end."""

Ranges = tuple[tuple[int, int], ...]


class Flattener:
    """Makes layouts, and remembers the type behind each name that it gives out."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.types: dict[str, Type] = {}
        self._layouts: dict[Type, Layout] = {}
        self._padding: dict[Type, Ranges] = {}
        self._names: dict[object, str] = {}

    def name(self, kind: Type) -> str:
        match kind:
            case Integer() | Real():
                name = kind.name
            case Pointer(to):
                inner = self.name(to)
                name = inner + ("*" if inner.endswith("*") else " *")
            case Array(item, count) if count is not None:
                name = f"{self.name(item)}[{count}]"
            case Record() if kind.members is not None:
                name = self._record_name(kind)
            case Opaque(reason, size) if size:
                name = reason.removeprefix("the type ")
            case _:
                return "void"
        self.types.setdefault(name, kind)
        return name

    def _record_name(self, record: Record) -> str:
        """Definitions in two units share a name if they agree; other namesakes are numbered."""
        if record not in self._names:
            base = record.name or ("union anonymous" if record.union else "struct anonymous")
            shape = (base, record.size, *((m.name, m.offset, _outline(m.type)) for m in record.complete()))
            name, number = base, 1
            while shape not in self._names and name in self.types:
                number += 1
                name = f"{base}__{number}"
            self._names[record] = self._names.setdefault(shape, name)
        return self._names[record]

    def field(self, name: str, kind: Type) -> Field:
        target = self.name(kind.to) if isinstance(kind, Pointer) and is_object(kind.to) else None
        if isinstance(kind, Pointer) and isinstance(kind.to, Record) and kind.to.name in _STREAM_TAGS:
            target = self.name(OPEN_STREAM)
        return Field(name, 0, self.target.scalar_of(kind), target)

    def layout(self, kind: Type) -> Layout:
        if kind not in self._layouts:
            size = self.target.size_of(kind)
            if isinstance(kind, Array):
                self._layouts[kind] = _bounded(self.layout(kind.item).array(kind.count or 0))
            elif isinstance(kind, Record):
                self._layouts[kind] = _bounded(self._record(kind))
            elif isinstance(kind, Opaque):
                self._layouts[kind] = Layout(self.name(kind), size)
            else:
                self._layouts[kind] = Layout(self.name(kind), size, (self.field("[0]", kind),))
        return self._layouts[kind]

    def alternatives(self, name: str) -> list[str]:
        """What the members of a union point to. Its layout keeps only one field for each place."""
        kind = self.types.get(name)
        members = kind.complete() if isinstance(kind, Record) and kind.union else ()
        leaves = (leaf for m in members if is_object(m.type) for leaf in self.layout(m.type).pointers)
        return [leaf.target for leaf in leaves if leaf.target]

    def padding(self, kind: Type) -> Ranges:
        """The start and the end of the bytes that hold no part of any member."""
        if kind not in self._padding:
            gaps: list[tuple[int, int]] = []
            if isinstance(kind, Array) and kind.count and (inner := self.padding(kind.item)):
                step, count = self.target.size_of(kind.item), min(kind.count, MAX_GAPS + 1)
                gaps = [(n * step + first, n * step + end) for n in range(count) for first, end in inner]
                gaps += [(count * step, kind.count * step)] * (count < kind.count)
            elif isinstance(kind, Record):
                used = sorted(part for member in kind.complete() for part in self._used(member))
                gaps = list(_between(used, kind.size))
            self._padding[kind] = (*gaps[:MAX_GAPS], *[(at, gaps[-1][1]) for at, _ in gaps[MAX_GAPS:][:1]])
        return self._padding[kind]

    def _used(self, member: Member) -> Iterator[tuple[int, int]]:
        name, kind, offset, bits = member
        if bits and name:
            yield offset, offset + (sum(bits) + 7) // 8
        elif not bits and is_object(kind):
            parts = _between(self.padding(kind), self.target.size_of(kind))
            yield from ((offset + first, offset + end) for first, end in parts)

    def _record(self, record: Record) -> Layout:
        fields: list[Field] = []
        members: list[tuple[str, int, str]] = []
        arrays: list[layouts.Array] = []
        declared = () if _PRIVATE.fullmatch(record.name or "") else record.complete()
        for index, (name, kind, offset, bits) in enumerate(declared, 1):
            if isinstance(kind, Array) and is_object(kind.item) and (item := self.layout(kind.item)).size:
                is_open = index == len(declared) and (kind.count or 0) <= 1
                arrays.append(layouts.Array(name or "", offset, item, None if is_open else kind.count))
            if bits or not is_object(kind):
                continue
            inner = self.layout(kind)
            prefix = (name or "") + ("." if name and isinstance(kind, Record) else "")
            for leaf in inner.fields:
                path = prefix + leaf.name if isinstance(kind, Record | Array) else prefix
                fields.append(leaf._replace(name=path, offset=offset + leaf.offset))
            if name and isinstance(kind, Record):
                members.append((name, offset, inner.name))
            members += [(prefix + path, offset + at, layout) for path, at, layout in inner.members]
            for array in inner.arrays if isinstance(kind, Record) else ():
                arrays.append(array._replace(path=prefix + array.path, offset=offset + array.offset))
        if record.union:
            fields = _without_overlap(fields)
        return Layout(self.name(record), record.size, tuple(fields), tuple(members), tuple(arrays))


def _between(ranges: Iterable[tuple[int, int]], size: int) -> Iterator[tuple[int, int]]:
    """What these ranges, which are sorted, leave of `size` bytes."""
    done = 0
    for first, end in (*ranges, (size, size)):
        if done < first:
            yield done, first
        done = max(done, end)


def _bounded(layout: Layout) -> Layout:
    """Nested arrays and structs multiply. Past the limit they have no fields, like a long array."""
    if len(layout.fields) + len(layout.members) + len(layout.arrays) <= MAX_FIELDS:
        return layout
    return Layout(layout.name, layout.size, arrays=layout.arrays[:MAX_FIELDS])


def _outline(kind: Type) -> object:
    if isinstance(kind, Pointer):
        return "*", _outline(kind.to)
    if isinstance(kind, Array):
        return kind.count, _outline(kind.item)
    return kind.name if isinstance(kind, Record | Integer | Real) else None


def _without_overlap(fields: list[Field]) -> list[Field]:
    kept = []
    taken: set[int] = set()
    for leaf in sorted(fields, key=lambda leaf: not leaf.scalar.pointer):
        covered = range(leaf.offset, leaf.offset + leaf.scalar.size)
        if taken.isdisjoint(covered):
            taken.update(covered)
            kept.append(leaf)
    return sorted(kept, key=lambda leaf: leaf.offset)
