"""What the models ask about the command line, the calendar and the state of files: more operations of `ir.Ask`."""

from __future__ import annotations

import re
import time

from invgen.ir.formats import WIDE
from invgen.layout import INT
from invgen.run import files, memory
from invgen.run.machine import Machine
from invgen.run.memory import Fault, Value
from invgen.run.printing import unsupported
from invgen.run.reader import MAX_FIELD, Reader
from invgen.run.scans import UNTERMINATED
from invgen.run.streams import asked, descriptor, wished

_FAR, _YEAR, _SECOND = 1 << 37, 1 << 25, 10**9
_PLAIN_FORMAT = re.compile(rb"(?:[^%]|%[aAbBdeFHIjmMpSTyY%])*")


@asked
def _text(m: Machine, text: Value) -> int:
    m.text = m.lender = m.memory.string(text)
    return 0


@asked
def _repeat(m: Machine, character: int, count: int) -> int:
    m.memory.charge(count)
    m.text = character.to_bytes(4, "little", signed=True) * count
    return 0


@asked
def _widen(m: Machine, text: Value = None, size: int = 0) -> int:
    """These bytes, or else the text that was last read or formatted."""
    narrow = m.text if text is None else m.memory.read(text, size)
    m.text = _plain(m, narrow).decode("latin-1").encode("utf-32-le")
    return 0


@asked
def _narrow(m: Machine, text: Value, count: int) -> int:
    m.text = _plain(m, m.memory.wide_string(WIDE, text, count))
    return 0


def _plain(m: Machine, text: bytes) -> bytes:
    if not text.isascii():
        m.files.note("a character that the C locale lacks")
    return text


@asked
def _compare_ends_early(m: Machine, first: Value, second: Value, limit: int) -> int:
    """Stops the run if `wcsncmp` has its result before the end of an array that has no terminator."""
    for at in range(0, limit * WIDE, WIDE):
        a, b = (m.memory.load(memory.plus(text, at), INT) for text in (first, second))
        m.memory.charge(1)
        if a != b or not a:
            try:
                for text in (first, second):
                    m.memory.wide_string(WIDE, text, limit)
            except Fault:
                raise unsupported(UNTERMINATED) from None
            break
    return 0


@asked
def _find_bytes(m: Machine, start: Value, size: int, part: Value, length: int) -> int:
    return m.memory.read(start, size).find(m.memory.read(part, length))


@asked
def _align(m: Machine, pointer: Value, alignment: int) -> int:
    pointer[0].align = alignment
    return 0


# The command line


@asked
def _option(m: Machine, *args: Value) -> int:
    position = m.options.step(*args)
    m.sorting.order, m.lent = m.options.order, m.options.argument
    return position


@asked
def _has_argument(m: Machine) -> int:
    return int(m.options.argument != 0)


@asked
def _next_word(m: Machine) -> int:
    return m.options.next


@asked
def _bad_option(m: Machine) -> int:
    return m.options.bad


@asked
def _within(m: Machine, number: int, low: int, high: int, what: Value) -> int:
    if not low <= number <= high:
        m.files.note(m.memory.string(what).decode())
    return 0


@asked
def _signal(m: Machine, number: int) -> int:
    if not 0 < number < 32 or number in (9, 19):
        m.files.note(f"the signal {number}")
    return 0


@asked
def _disposition(m: Machine, number: int, new: int) -> int:
    """The old one, or -1 if the process still has what it inherited."""
    old, m.dispositions[number] = m.dispositions.get(number, -1), new
    return old


@asked
def _hold(m: Machine, lock: Value, name: Value) -> int:
    step, readers = m.memory.string(name), m.locks.get(lock, 0)
    if step == b"release":
        if not readers and not m.has_caller:
            m.files.note("the release of a lock that is not held")
    elif readers < 0 or (readers and step != b"share"):
        m.files.note("a lock that is already held")
    m.locks[lock] = {b"take": -1, b"share": readers + 1, b"release": max(readers - 1, 0), b"end": 0}[step]
    return 0


# The calendar


@asked
def _seconds(m: Machine, wish: int) -> int:
    m.now = max(m.now, min(wish, INT.high - _YEAR) * _SECOND)
    return min(m.now // _SECOND, INT.high)


@asked
def _now(m: Machine, size: int, unit: int) -> int:
    """A struct with the seconds, and then the rest in so many nanoseconds."""
    seconds, rest = divmod(m.now, _SECOND)
    m.text = b"".join(
        (part % 256 ** (size // 2)).to_bytes(size // 2, "little") for part in (seconds, rest // unit)
    )
    return 0


@asked
def _wait(m: Machine, seconds: int, nanoseconds: int) -> int:
    m.now += seconds * _SECOND + nanoseconds
    return 0


@asked
def _pause(m: Machine, seconds: int, nanoseconds: int) -> int:
    is_valid = seconds >= 0 and 0 <= nanoseconds < _SECOND
    return _wait(m, seconds, nanoseconds) if is_valid else m.files.fail(files.EINVAL)


@asked
def _date(m: Machine, name: Value, seconds: int) -> int:
    date, part = time.gmtime(max(-_FAR // 4, min(seconds, _FAR))), m.memory.string(name).decode()
    value: int = getattr(date, "tm_" + part)
    return (value + 1) % 7 if part == "wday" else value - {"year": 1900, "mon": 1, "yday": 1}.get(part, 0)


@asked
def _spell_date(m: Machine, seconds: int) -> int:
    m.text = time.asctime(time.gmtime(seconds)).encode() + b"\n"
    return 0


@asked
def _format_date(m: Machine, format: Value, date: Value) -> int:
    text = m.memory.string(format)
    second, minute, hour, day, month, year, weekday, number = (
        m.memory.load((date[0], date[1] + 4 * n), INT) for n in range(8)
    )
    parts = (year + 1900, month + 1, day, hour, minute, second, (weekday + 6) % 7, number + 1, 0)
    try:
        if (
            not _PLAIN_FORMAT.fullmatch(text)
            or not text.isascii()
            or not day
            or not 0 <= weekday < 7
            or month < 0
        ):
            raise ValueError(text)
        m.text = time.strftime(text.decode(), parts).encode()
    except (ValueError, OverflowError):
        m.files.note("the text of a date")
        m.text = b""
    return len(m.text)


# Files


@wished
def _file_size(m: Machine, wish: int, path: Value) -> int:
    """A file whose end is not yet known gets `wish` more bytes."""
    file = m.files.find(m.memory.string(path), wish >= 0)
    return m.files.fail(files.ENOENT) if file is None else _size(m, Reader(file, m.files.services), wish)


@wished
def _open_size(m: Machine, wish: int, number: int) -> int:
    handle = descriptor(m, number)
    if handle and (handle.is_sink or handle.file is m.files.stdin):
        m.files.note("what a standard stream is connected to")
    return _size(m, Reader(handle.file, m.files.services), wish) if handle else -1


@asked
def _change(m: Machine, number: int) -> int:
    if handle := descriptor(m, number):
        handle.file.is_changed = True
    return 0


def _size(m: Machine, reader: Reader, wish: int) -> int:
    file = reader.file
    m.files.use(file, None, "read")
    if file.is_changed:
        m.files.note("the status of a file that the program has changed")
    if not file.ended:
        reader.move(len(file.text) + max(0, min(wish, MAX_FIELD)))
        file.end()
    return len(file.text)
