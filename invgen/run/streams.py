"""What the models ask about streams and descriptors: the operations of `ir.Input` and `ir.Ask`."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Container
from functools import partial
from typing import Literal

from invgen.causes import Cause
from invgen.ir import formats
from invgen.ir.formats import Scanned
from invgen.run import files
from invgen.run.contents import Contents
from invgen.run.files import Handle
from invgen.run.machine import Location, Machine
from invgen.run.memory import Fault, Stuck, Value
from invgen.run.reader import EOF, MAX_FIELD, Reader

INPUTS: dict[str, Callable[..., int]] = {}
"""Each takes the machine, the result that the run wishes for, and the operands."""
QUESTIONS: dict[str, Callable[..., int]] = {}
"""Each takes the machine and the operands."""
_UNKNOWN_ERROR = -1
_MODES = {"r": "r", "w": "wct", "a": "wca"}
_FLAGS = {0o100: "c", 0o200: "x", 0o1000: "t", 0o2000: "a"}
_HARMLESS_FLAGS = 0o400 | 0o100000 | 0o400000 | 0o2000000
"""Linux's `O_NOCTTY`, `O_LARGEFILE`, `O_NOFOLLOW` and `O_CLOEXEC`."""


def _listed(table: dict[str, Callable[..., int]], operation: Callable[..., int]) -> Callable[..., int]:
    table[operation.__name__[1:]] = operation
    return operation


wished, asked = partial(_listed, INPUTS), partial(_listed, QUESTIONS)


def handle_of(m: Machine, stream: Value, kind: Literal["deref", "free"] = "deref") -> Handle:
    """Fails unless it is an open stream."""
    verb = "use" if kind == "deref" else "close"
    if type(stream) is int:
        what = "an invalid address" if stream else "NULL"
        raise Fault("deref", f"{verb} of a stream that is {what}", flaw="address" if stream else "null")
    block = stream[0]
    if block.kind == "opaque" and block.name in m.files.streams and not stream[1]:
        return m.files.streams[block.name]
    if block.kind == "opaque" or (block.foreign and not block.is_stream):
        raise Stuck(
            f"the {verb} of a stream that the precondition does not describe", Cause("undescribed-memory")
        )
    if block.kind == "uninitialised":
        raise Fault("deref", f"{verb} of an uninitialised pointer as a stream", flaw="uninitialised")
    if not block.is_stream or stream[1]:
        raise Fault(kind, f"{verb} of {block} as a stream", block)
    if not block.alive:
        raise Fault(kind, f"{verb} of a stream after it was closed", block, "dead")
    if block not in m.files.streams:
        m.files.streams[block] = m.files.inherit(None) or m.files.streams["$stdin"]
    return m.files.streams[block]


def descriptor(m: Machine, number: int, stages: Container[str] = ()) -> Handle | None:
    """The operation is also followed on a socket at one of these stages."""
    handle = m.files.handles.get(number) or (m.files.inherit(number) if m.has_caller else None)
    if handle is None:
        m.files.fail(files.EBADF)
    elif handle.stage and handle.stage not in stages:
        m.files.note("this use of a socket")
    return handle


def _source(m: Machine, stream: Value) -> Reader:
    """A stream that cannot be read gives nothing."""
    handle = handle_of(m, stream)
    m.read_stdin |= handle.file is m.files.stdin
    return handle if m.files.begin(handle, "read", True) else Reader(Contents(True), m.files.services)


# Opening and closing


def _access(m: Machine, mode: Value) -> str | None:
    text = m.memory.string(mode).decode("latin-1")
    if text[:1] not in _MODES:
        m.files.fail(files.EINVAL)
        return None
    if text[1:].strip("+bxet"):
        m.files.note(f"the mode `{text}`")
    return _MODES[text[0]] + "rw" * ("+" in text) + "x" * ("x" in text and text[0] != "r")


def _offer(m: Machine, handle: Handle | None) -> int:
    m.files.opened = handle
    return int(handle is not None)


@wished
def _fopen(m: Machine, wish: int, path: Value, mode: Value) -> int:
    access = _access(m, mode)
    return _offer(m, m.files.open(m.memory.string(path), access, bool(wish)) if access else None)


@wished
def _tmpfile(m: Machine, wish: int) -> int:
    return _offer(m, m.files.temporary(bool(wish)))


@asked
def _fdopen(m: Machine, number: int, mode: Value) -> int:
    access, handle = _access(m, mode), descriptor(m, number)
    if access is None or handle is None:
        return 0
    ways = {"r", "w"}.intersection(access)
    if not ways.issubset(handle.access):
        m.files.fail(files.EINVAL)
        return 0
    if handle in m.files.streams.values() or "a" in access:
        m.files.note("a second stream on a descriptor, or a change of its mode")
    handle.access = "".join(ways) + "a" * ("a" in handle.access)
    return _offer(m, handle)


@asked
def _attach(m: Machine, stream: Value) -> int:
    """Gives the stream the file that was just opened."""
    assert m.files.opened
    is_standard = stream[0].kind == "opaque"
    m.files.streams[stream[0].name if is_standard else stream[0]] = m.files.opened
    m.files.opened.file.is_known &= not (is_standard and "w" in m.files.opened.access)
    return 0


@asked
def _detach(m: Machine, stream: Value) -> int:
    handle = handle_of(m, stream, "free")
    handle.last = None
    m.files.streams.pop(stream[0], None)
    if m.files.handles.get(handle.number) is not handle:
        return m.files.fail(files.EBADF)
    return m.files.close(handle.number)


@wished
def _open(m: Machine, wish: int, path: Value, flags: int, is_linux: int) -> int:
    if flags & ~(3 | is_linux * (sum(_FLAGS) | _HARMLESS_FLAGS)) or flags & 3 == 3:
        m.files.note("these flags of `open`")
    access = ("r", "w", "rw", "")[flags & 3] + "".join(way for bit, way in _FLAGS.items() if flags & bit)
    handle = m.files.open(m.memory.string(path), access, wish > 0)
    return handle.number if handle else -1


@asked
def _close(m: Machine, number: int) -> int:
    handle = m.files.handles.get(number) or descriptor(m, number)
    if handle in m.files.streams.values():
        m.files.note("a stream whose descriptor is closed")
    return m.files.close(number) if handle else -1


@wished
def _remove(m: Machine, wish: int, path: Value) -> int:
    return int(m.files.remove(m.memory.string(path), bool(wish)) == 0)


@wished
def _rename(m: Machine, wish: int, old: Value, new: Value) -> int:
    return int(m.files.rename(m.memory.string(old), m.memory.string(new), bool(wish)) == 0)


@wished
def _exists(m: Machine, wish: int, path: Value, mode: int) -> int:
    if mode & ~6:
        m.files.note("whether a file can be executed")
    m.files.fail(files.ENOENT)
    return int(m.files.find(m.memory.string(path), bool(wish)) is not None)


# Input


@wished
def _character(m: Machine, wish: int, stream: Value) -> int:
    return _source(m, stream).character(wish)


@wished
def _more(m: Machine, wish: int, stream: Value) -> int:
    return int(_source(m, stream).has_more(bool(wish)))


@wished
def _line(m: Machine, wish: int, stream: Value, limit: int, delimiter: int) -> int:
    """Where any length fits, some wishes are for long lines."""
    is_long = limit == m.memory.model.size.high and wish % 3 == 0
    (reader := _source(m, stream)).offer_phrase()
    m.text = reader.line(wish * 50 if is_long else wish, limit, delimiter & 255)
    return len(m.text)


@wished
def _items(m: Machine, wish: int, stream: Value, size: int, count: int) -> int:
    m.text = _source(m, stream).block(size * count, size * wish)
    return len(m.text) // size


@wished
def _bytes(m: Machine, wish: int, number: int, size: int) -> int:
    handle, m.text = descriptor(m, number, ["connected"]), b""
    if handle is None or not m.files.begin(handle, "read", False):
        return -1
    m.read_stdin |= handle.file is m.files.stdin
    if wish > 0:
        handle.offer_phrase()
    m.text = handle.block(size, wish)
    return len(m.text)


@asked
def _read_error(m: Machine, stream: Value, old: int) -> int:
    """What `errno` is after a read."""
    handle = handle_of(m, stream)
    return old if m.files.allows(handle, "read") else files.EBADF


@asked
def _length(m: Machine) -> int:
    return len(m.text)


@asked
def _trimmed(m: Machine) -> int:
    return len(m.text.removesuffix(b"\n"))


@asked
def _grown(m: Machine, room: int) -> int:
    """The size to which `getline` takes a block that is too small for the line."""
    return max(2 * room, len(m.text) + 1)


@asked
def _push(m: Machine, stream: Value, byte: int) -> int:
    reader = _source(m, stream)
    if reader.pushed or "r" not in handle_of(m, stream).access:
        m.files.note("a second `ungetc`, or one on a stream for output")
    reader.pushed.append(byte)
    reader.forget_end()
    return 0


def scan(m: Machine, at: Location, wish: int, format: Value, stream: Value) -> int:
    def choose(item: Scanned) -> int:
        """The value of a conversion, or the length of its text."""
        limits = formats.choices(item, m.memory.model)
        return m.input((at[0], -1 - at[1]), *limits, typed=True) if item.is_stored else 1

    if "r" not in handle_of(m, stream).access:  # glibc does not note this error in the stream.
        m.fields.clear()
        return m.files.fail(files.EBADF)
    return _scanned(m, _source(m, stream), format, wish, choose)


@asked
def _scan_text(m: Machine, format: Value, text: Value, unit: int) -> int:
    file = Contents(ended=True)
    file.text += m.memory.text(unit, text)
    return _scanned(m, Reader(file, m.files.services), format, EOF, lambda item: 1)


def _scanned(m: Machine, reader: Reader, format: Value, wish: int, choose: Callable[[Scanned], int]) -> int:
    result, fields = reader.scan(m.memory.string(format).decode("latin-1"), wish, choose)
    m.fields = deque(fields)
    return result


@asked
def _field(m: Machine) -> int:
    value, m.text = m.fields.popleft()
    return value


@asked
def _has_field(m: Machine) -> int:
    return int(bool(m.fields))


# Output


def status(m: Machine, at: Location, low: int, high: int, stream: Value = None) -> int:
    """From `low` for a failure to `high` for a success. Only the standard output is ever full."""
    handle = m.files.streams["$stdout"] if stream is None else handle_of(m, stream)
    if not m.files.begin(handle, "write", True):
        m.input(at, low, high, typed=True)
        return low
    wish = m.input(at, low, high, typed=not handle.is_sink)
    m.files.error = files.ENOSPC
    m.output_failed |= handle.is_sink and (wish < 0 or low == 0)
    return wish if handle.is_sink else high


@asked
def _send(m: Machine, stream: Value, data: Value = None, size: int = 0) -> int:
    """Writes these bytes, or else the text that was last formatted."""
    handle = handle_of(m, stream)
    if (data is None or size) and m.files.begin(handle, "write", True) and not handle.is_sink:
        m.files.write(handle, m.text if data is None else m.memory.read(data, size))
    return 0


@asked
def _send_byte(m: Machine, stream: Value, byte: int) -> int:
    m.text = bytes([byte & 255])
    return _send(m, stream)


@asked
def _send_unknown(m: Machine, stream: Value) -> int:
    handle_of(m, stream).file.is_known = False
    return _send_byte(m, stream, 0)


@asked
def _write(m: Machine, number: int, data: Value = None, size: int = 0) -> int:
    """Without `data` the text is not known."""
    handle = descriptor(m, number, ["connected"])
    if handle is None or not m.files.begin(handle, "write", False):
        return -1
    handle.file.is_known &= data is not None
    m.files.write(handle, b"\0" if data is None else m.memory.read(data, size))
    return size


@asked
def _flush(m: Machine, stream: Value) -> int:
    for handle in m.files.handles.values() if stream == 0 else [handle_of(m, stream)]:
        if handle.last == "write":
            handle.last = None
    return 0


# Positions and flags


def _moved(m: Machine, handle: Handle, offset: int, whence: int, wish: int) -> int:
    m.read_stdin |= handle.file is m.files.stdin
    return m.files.seek(handle, offset, whence, min(wish, MAX_FIELD))


@wished
def _seek(m: Machine, wish: int, stream: Value, offset: int, whence: int) -> int:
    return _moved(m, handle_of(m, stream), offset, whence, max(wish, 0))


@wished
def _lseek(m: Machine, wish: int, number: int, offset: int, whence: int) -> int:
    handle = descriptor(m, number)
    if handle and handle.last:
        m.files.note("what a stream has in its buffer")
    return _moved(m, handle, offset, whence, max(wish, 0)) if handle else -1


@asked
def _tell(m: Machine, stream: Value) -> int:
    handle = handle_of(m, stream)
    m.read_stdin |= handle.file is m.files.stdin
    if handle.is_sink or not handle.file.is_known or len(handle.pushed) > handle.place:
        m.files.note("the position of a stream")
    return max(0, handle.place - len(handle.pushed))


@wished
def _ended(m: Machine, wish: int, stream: Value) -> int:
    return int(handle_of(m, stream).has_met_end(not wish))


@asked
def _failed(m: Machine, stream: Value) -> int:
    handle = handle_of(m, stream)
    if handle.is_sink and m.output_failed:
        m.files.note("which stream failed")
    return int(handle.has_failed)


@asked
def _clear(m: Machine, stream: Value) -> int:
    handle = handle_of(m, stream)
    handle.has_failed = False
    handle.forget_end()
    return 0


@asked
def _number(m: Machine, stream: Value) -> int:
    return handle_of(m, stream).number


@asked
def _is_open(m: Machine, number: int) -> int:
    return 0 if descriptor(m, number) else -1


@asked
def _terminal(m: Machine, number: int) -> int:
    """No descriptor of a run is a terminal."""
    return m.files.fail(files.ENOTTY) if descriptor(m, number) else -1


@asked
def _error(m: Machine) -> int:
    return m.files.error


@wished
def _variable(m: Machine, wish: int, name: Value) -> int:
    """Whether it is set."""
    m.lender = key = m.memory.string(name).decode("latin-1")
    if not key or "=" in key:
        return 0
    return int((m.environment.get(key, "") if wish else m.environment.setdefault(key, None)) is not None)


@wished
def _value(m: Machine, wish: int) -> int:
    """Unless it spells a phrase, a wish from 0 up is for so many letters, and one below for a number."""
    if (key := str(m.lender)) not in m.environment:
        m.environment[key] = m.files.services.phrase().decode() or ("a" * wish if wish >= 0 else str(-wish))
    m.text = (m.environment[key] or "").encode()
    return wish


@asked
def _message(m: Machine, error: int) -> int:
    """glibc frees the text of an unknown number when it makes the next."""
    m.text, m.lender = os.strerror(error).encode(), error
    if not _is_error(m, error):
        m.lender = _UNKNOWN_ERROR
        if old := m.borrowed.pop(_UNKNOWN_ERROR, None):
            old.end(m.innermost.span)
    return 0


@asked
def _is_error(m: Machine, error: int) -> int:
    return int(not os.strerror(error).startswith("Unknown"))


@asked
def _doubt(m: Machine, what: Value) -> int:
    m.files.note(m.memory.string(what).decode())
    return 0


@asked
def _seed(m: Machine, seed: int) -> int:
    drawn = len(m.inputs) - len(m.typed_inputs)
    if m.seeds.setdefault(seed or 1, drawn) != drawn:
        m.files.note("random numbers that differ after the same seed")
    return 0


@asked
def _process(m: Machine, number: int) -> int:
    if m.process not in (0, number):
        m.files.note("a process whose number changes")
    m.process = number
    return 0


@asked
def _mask(m: Machine, mask: int) -> int:
    old, m.mask = m.mask, mask & 0o777
    return old
