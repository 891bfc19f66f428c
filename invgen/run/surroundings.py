"""What the models ask about the command line, the calendar and the state of files: more operations of `ir.Ask`."""

from __future__ import annotations

import re
import time

from invgen.layout import INT
from invgen.run import files
from invgen.run.machine import Machine
from invgen.run.memory import Value
from invgen.run.reader import MAX_FIELD, Reader
from invgen.run.streams import asked, descriptor, wished

_FAR = 1 << 37
_PLAIN_FORMAT = re.compile(rb"(?:[^%]|%[aAbBdeFHIjmMpSTyY%])*")


@asked
def _text(m: Machine, text: Value) -> int:
    m.text = m.lender = m.memory.string(text)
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


# The calendar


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


def _size(m: Machine, reader: Reader, wish: int) -> int:
    file = reader.file
    m.files.use(file, None, "read")
    if not file.ended:
        reader.move(len(file.text) + max(0, min(wish, MAX_FIELD)))
        file.end()
    return len(file.text)
