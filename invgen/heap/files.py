"""The snapshot file: JSON Lines that any tracer can write. docs/snapshots.md defines it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from invgen.errors import InputError
from invgen.heap.packed import Packer
from invgen.heap.snapshot import Block, Snapshot
from invgen.layout import BYTES, ILP32, POINTER, STRING, Field, Layout, Layouts, Scalar
from invgen.logic.scope import Scope
from invgen.logic.terms import NULL, Term
from invgen.storage import StrPath, reading, writing

FORMAT = "invgen-heaps"
VERSION = 1

Record = dict[str, Any]

_SCALARS = {
    "pointer": POINTER,
    "pointer32": ILP32.pointer,
    **{
        f"{'' if signed else 'u'}int{8 * size}": Scalar(size, signed)
        for size in (1, 2, 4, 8, 16)
        for signed in (True, False)
    },
}
_SCALAR_NAMES = {scalar: name for name, scalar in _SCALARS.items()}
_KINDS = {str: "a string", int: "an integer", list: "a list", dict: "an object"}


class Trace(NamedTuple):
    """The snapshots of one program point."""

    label: str
    scope: Scope
    snapshots: list[Snapshot]


def write(path: StrPath, traces: Iterable[Trace]) -> None:
    with writing(path) as stream:
        stream.writelines(lines(traces))


def lines(traces: Iterable[Trace]) -> Iterator[str]:
    """The text of a snapshot file. The labels must differ."""
    return (json.dumps(record) + "\n" for record in _records(traces))


def _records(traces: Iterable[Trace]) -> Iterator[Record]:
    yield {"format": FORMAT, "version": VERSION}
    declared = {BYTES, STRING}

    def declare(layout: Layout) -> Iterator[Record]:
        if layout not in declared:
            declared.add(layout)
            fields = [{**_typed(field), "offset": field.offset} for field in layout.fields]
            members = [{"name": path, "offset": start, "type": name} for path, start, name in layout.members]
            yield {"struct": layout.name, "size": layout.size, "fields": fields} | (
                {"members": members} if members else {}
            )

    layouts = None
    for label, scope, snapshots in traces:
        if scope.layouts is not layouts:
            layouts = scope.layouts
            for layout in list(layouts.named.values()):
                yield from declare(layout)
        yield {
            "point": label,
            "names": [_name(name, field, name not in scope.dead) for name, field in scope.names.items()],
        }
        for values, blocks, _ in snapshots:
            yield {"snapshot": label, "values": {name: _value(value) for name, value in values.items()}}
            for key, (layout, size, contents, _, _) in blocks.items():
                yield from declare(layout)
                record: Record = {"block": key, "type": layout.name}
                if size != layout.size:
                    record["size"] = size
                record["fields"] = {field.name: _value(contents[field.offset]) for field in layout.fields}
                yield record


def _typed(field: Field) -> Record:
    return {"name": field.name, "type": _SCALAR_NAMES[field.scalar]} | (
        {"to": field.target} if field.target else {}
    )


def _name(name: str, field: Field, is_live: bool) -> Record:
    return _typed(field) | {"name": name} | ({} if is_live == _is_own(name) else {"live": is_live})


def _is_own(name: str) -> bool:
    """A temporary or a caller's variable is dead, unless the file says otherwise."""
    return name[0] == "&" or (name[0] != "$" and "::" not in name)


def _value(term: Term) -> object:
    return term.off if not term.sym else [term.sym, term.off] if term.off else term.sym


def read(path: StrPath, packed_from: int | None = None) -> list[Trace]:
    """One trace for each point that the file declares, in order.

    A snapshot of `packed_from` blocks or more takes little memory, but has other symbols and cannot be changed.
    """
    reader = _Reader(packed_from)
    with reading(path) as stream:
        for number, line in enumerate(stream, 1):
            try:
                if not line.isspace():
                    reader.record(_decode(line))
            except _Malformed as cause:
                raise InputError(f"{path}:{number}: {cause}") from None
    if not reader.started:
        raise InputError(f"{path}: the file is empty")
    reader.finish_snapshot()
    return list(reader.traces.values())


def merged(traces: Iterable[Trace]) -> list[Trace]:
    """Join the traces that several files hold for one point: the same label, names and types."""
    joined: dict[object, Trace] = {}
    for label, scope, snapshots in traces:
        types = frozenset((layout, layout.fields) for layout in scope.layouts.named.values())
        key = label, frozenset(scope.names.items()), types
        first = joined.setdefault(key, Trace(label, scope, []))
        first.snapshots.extend(snapshots)
        joined[key] = first._replace(scope=first.scope._replace(dead=first.scope.dead & scope.dead))
    return list(joined.values())


class _Malformed(Exception):
    """The cause of an error in the current line."""


def _decode(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError, ValueError):
        pass  # The slower reader takes more, such as NaN, and tells the column.
    try:
        return json.loads(line)
    except json.JSONDecodeError as problem:
        raise _Malformed(f"not a JSON record: {problem.msg} (column {problem.colno})") from None
    except (RecursionError, ValueError):
        raise _Malformed("the record nests too deeply or holds too long a number") from None


def _get(record: Any, key: str, kind: type, default: Any = None) -> Any:
    if not isinstance(record, dict):
        raise _Malformed(f"expected an object with `{key}`")
    value = record.get(key, default)
    if type(value) is not kind or value == "":
        raise _Malformed(f"`{key}` must be {_KINDS[kind]}" if key in record else f"`{key}` is missing")
    return value


def _field(record: Any, offset: int) -> Field:
    name, scalar = _get(record, "name", str), _get(record, "type", str, "pointer")
    if scalar not in _SCALARS:
        raise _Malformed(f"the type of `{name}` must be one of {', '.join(_SCALARS)}")
    target = None if record.get("to") is None else _get(record, "to", str)
    return Field(name, _get(record, "offset", int, offset), _SCALARS[scalar], target)


@lru_cache(maxsize=4096)
def _integer(value: int) -> Term:
    """A large heap repeats its numbers."""
    return Term("", int(value))


class _Reader:
    def __init__(self, packed_from: int | None) -> None:
        self.packed_from = packed_from
        self.packer: Packer | None = None
        self.started = False
        self.layouts = Layouts()
        self.traces: dict[str, Trace] = {}
        self.snapshot: Snapshot | None = None
        self.snapshots: list[Snapshot] = []
        """Those of its point."""
        self.names: dict[str, Field] = {}
        self.pointers: dict[str, Term] = {}
        """The symbols of the current snapshot, by their spelling."""
        self.junk = itertools.count()

    def record(self, record: Any) -> None:
        if not self.started:
            self.header(record)
        elif not isinstance(record, dict):
            raise _Malformed("a record must be an object")
        elif "block" in record:
            self.block(record)
        elif "snapshot" in record:
            self.start_snapshot(record)
        elif "point" in record:
            self.point(record)
        elif "struct" in record:
            self.struct(record)
        else:
            raise _Malformed("a record needs one of the keys `struct`, `point`, `snapshot` and `block`")

    def header(self, record: Any) -> None:
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise _Malformed(
                f'not a snapshot file: it must start {{"format": "{FORMAT}", "version": {VERSION}}}'
            )
        if (version := _get(record, "version", int)) != VERSION:
            raise _Malformed(f"the file has version {version}, and this invgen reads version {VERSION}")
        self.started = True

    def struct(self, record: Record) -> None:
        name = _get(record, "struct", str)
        if name in self.layouts.named or name in (BYTES.name, STRING.name):
            raise _Malformed(f"`{name}` is already declared")
        fields: list[Field] = []
        end = 0
        for item in _get(record, "fields", list):
            fields.append(_field(item, end))
            end = fields[-1].offset + fields[-1].scalar.size
        end = 0
        for field in sorted(fields, key=lambda field: field.offset):
            if field.offset < end:
                raise _Malformed(f"the field `{field.name}` overlaps another, or has a negative offset")
            end = field.offset + field.scalar.size
        members = tuple(
            (_get(item, "name", str), _get(item, "offset", int), _get(item, "type", str))
            for item in _get(record, "members", list, [])
        )
        layout = Layout(name, _get(record, "size", int, end), tuple(fields), members)
        if layout.size < end or len(layout.by_name) < len(fields):
            raise _Malformed(f"the fields of `{name}` must have different names and fit in its size")
        self.layouts.add(layout)

    def point(self, record: Record) -> None:
        label = _get(record, "point", str)
        if label in self.traces:
            raise _Malformed(f"the point `{label}` is already declared")
        items = _get(record, "names", list)
        fields = [_field(item, 0) for item in items]
        names = {field.name: field for field in fields}
        if len(names) < len(fields) or any(name[0] in "@?%#" for name in names):
            raise _Malformed("the names of a point must differ, and none may start with @, ?, % or #")
        dead = frozenset(item["name"] for item in items if item.get("live", _is_own(item["name"])) is False)
        self.traces[label] = Trace(label, Scope(names, self.layouts, dead), [])

    def start_snapshot(self, record: Record) -> None:
        self.finish_snapshot()
        label, given = _get(record, "snapshot", str), _get(record, "values", dict)
        if label not in self.traces:
            raise _Malformed(f"the point `{label}` is not declared")
        trace = self.traces[label]
        self.names, self.pointers = dict(trace.scope.names), {}
        for name in given:
            if name not in self.names or name[0] == "&":
                raise _Malformed(f"`{name}` is not a variable of the point `{label}`")
        self.snapshot = Snapshot({name: self.value(given[name]) for name in self.names if name in given}, {})
        self.snapshots = trace.snapshots

    def block(self, record: Record) -> None:
        if self.snapshot is None:
            raise _Malformed("a block must follow its snapshot")
        key, name = self.pointer(_get(record, "block", str)).sym, _get(record, "type", str)
        blocks = self.packer or self.snapshot.blocks
        if key[0] != "@" or key in blocks:
            raise _Malformed(f"`{record['block']}` is not a new name for a block")
        layout = self.layouts.named.get(name) or {BYTES.name: BYTES, STRING.name: STRING}.get(name)
        if layout is None:
            raise _Malformed(f"the type `{name}` is not declared")
        size, given = _get(record, "size", int, layout.size), _get(record, "fields", dict, {})
        if size < layout.size:
            raise _Malformed(f"a block of `{name}` has at least {layout.size} bytes")
        contents = {field.offset: self.value(given.pop(field.name, "?")) for field in layout.fields}
        if given:
            raise _Malformed(f"`{name}` has no field `{min(given)}`")
        blocks[key] = Block(layout, size, contents)
        if self.packer:
            self.pointers.clear()
        elif len(self.snapshot.blocks) == self.packed_from:
            self.packer = Packer()
            for key, block in self.snapshot.blocks.items():
                self.packer[key] = block

    def value(self, value: Any) -> Term:
        match value:
            case str():
                return self.pointer(value)
            case int():
                return _integer(value)
            case None | 0:
                return NULL
            case [str(base), int(offset)]:
                return self.pointer(base).plus(offset)
        raise _Malformed("a value must be an integer, null, a block's name or [name, offset]")

    def pointer(self, text: str) -> Term:
        if term := self.pointers.get(text):
            return term
        if text == "?":
            return Term(f"? {next(self.junk)}")
        if text.startswith("&") and text not in self.names:
            raise _Malformed(f"`{text}` is not among the names of the point")
        term = self.pointers[text] = Term(text if text.startswith(("@", "&", "?")) else "@" + text)
        return term

    def finish_snapshot(self) -> None:
        """A pointer to a block that the snapshot does not list is junk."""
        if self.snapshot is None:
            return
        values, blocks, _ = self.snapshot
        self.snapshots.append(self.packer.snapshot(values) if self.packer else self.snapshot)
        if self.packer:
            self.packer = None
            return
        lost = {
            sym: Term("?" + sym) for sym, _ in self.pointers.values() if sym[0] == "@" and sym not in blocks
        }
        if lost:
            values.update({name: value.substitute(lost) for name, value in values.items()})
            for block in blocks.values():
                block.fields.update(
                    {offset: value.substitute(lost) for offset, value in block.fields.items()}
                )
