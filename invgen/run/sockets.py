"""A TCP socket that the program makes itself, and whose peer may send any text. Any other use leaves a doubt."""

from __future__ import annotations

import ipaddress

from invgen.layout import Scalar
from invgen.run.files import Handle
from invgen.run.machine import Machine
from invgen.run.memory import Value
from invgen.run.reader import MAX_FIELD
from invgen.run.streams import asked, wished

_INTERNET, _STREAM, _TCP, _ADDRESS_SIZE, _MULTICAST = 2, 1, 6, 16, 224
_EMFILE, _EADDRINUSE, _ECONNABORTED, _ECONNRESET, _ECONNREFUSED = 24, 98, 103, 104, 111
_STEPS = {
    b"bind": ("new", "bound", _EADDRINUSE),
    b"listen": ("bound", "listening", _EADDRINUSE),
    b"connect": ("new", "connected", _ECONNREFUSED),
}
"""The stage that each needs, the one that it leads to, and why it may fail."""


def _unfollowed(m: Machine, result: int) -> int:
    m.files.note("the result of a system call")
    return result


def _at_stage(m: Machine, number: int, stage: str) -> Handle | None:
    handle = m.files.handles.get(number)
    return handle if handle and handle.stage == stage else None


@wished
def _socket(m: Machine, wish: int, family: int, kind: int, protocol: int, is_linux: int) -> int:
    if not is_linux or (family, kind, protocol or _TCP) != (_INTERNET, _STREAM, _TCP):
        return _unfollowed(m, wish)
    return m.files.fail(_EMFILE) if wish < 0 else m.files.socket().number


@wished
def _socket_step(m: Machine, wish: int, name: Value, number: int, address: Value, size: int) -> int:
    before, after, error = _STEPS[m.memory.string(name)]
    handle = _at_stage(m, number, before)
    is_second = after == "bound" and any(h.stage in ("bound", "listening") for h in m.files.handles.values())
    if not handle or is_second or (after != "listening" and not _is_internet(m, address, size)):
        return _unfollowed(m, wish)
    if wish < 0:
        handle.stage = "failed"
        return m.files.fail(error)
    m.files.advance(handle, after)
    return 0


def _is_internet(m: Machine, address: Value, size: int) -> bool:
    if size != _ADDRESS_SIZE:
        return False
    family, port, host = (m.memory.load((address[0], address[1] + at), Scalar(2, False)) for at in (0, 2, 4))
    return bool(family == _INTERNET and port and host & 255 < _MULTICAST)


@wished
def _accept(m: Machine, wish: int, number: int, address: Value) -> int:
    if address or not _at_stage(m, number, "listening"):
        return _unfollowed(m, wish)
    if wish < 0:
        return m.files.fail(_ECONNABORTED)
    m.files.advance(handle := m.files.socket(), "connected")
    return handle.number


@wished
def _received(m: Machine, wish: int, number: int, room: int, flags: int) -> int:
    handle, count = _at_stage(m, number, "connected"), min(wish, room, MAX_FIELD)
    if not handle or flags or not room:
        m.text = bytes(max(count, 0))
        return _unfollowed(m, count)
    if wish < 0:
        handle.stage = "failed"
        return m.files.fail(_ECONNRESET)
    if count:
        handle.offer_phrase()
    m.text = handle.line(count, max(count, 1), ord("\n")) if handle.has_more(bool(count)) else b""
    return len(m.text)


@asked
def _internet_address(m: Machine, text: Value) -> int:
    try:
        return int.from_bytes(ipaddress.IPv4Address(m.memory.string(text).decode()).packed, "little")
    except ValueError:
        return _unfollowed(m, -1)
