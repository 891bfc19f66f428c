"""The standard input of a run. Its text is made up as it is read, so every run has one that repeats it."""

from __future__ import annotations

import math
import string
from collections import deque
from collections.abc import Callable, Container

from invgen.ir import floats, formats
from invgen.ir.formats import WHITESPACE, Scanned

EOF = -1
MAX_FIELD = 70_000
"""The most characters of one word or line."""
_DRAWN = 64
"""The characters of a field after these are all the same."""
_FILLERS = b"\n?!~\x01"
"""One of these parts two fields, or fails to match. None can start a number."""
_IN_NUMBERS = frozenset((string.ascii_letters + string.digits + ".(").encode())
_EVERY = frozenset(range(256))
_SPELLINGS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X"}

Field = tuple[int, bytes]
"""The value of a conversion, or for text its length and its characters."""


class Stdin:
    def __init__(self, draw: Callable[[], int]) -> None:
        """`draw` gives any byte."""
        self.text = bytearray()
        self.fields: deque[Field] = deque()
        """What the last `scan` read, and the program has not yet stored."""
        self._draw, self._place, self._ended = draw, 0, False
        self._barred: frozenset[int] = frozenset()
        """The last read looked one character ahead, and stopped only if that is none of these."""

    def _peek(self, wish: int | None) -> int:
        """The next character. Where the text has none yet, it is `wish` if that may stand there."""
        if self._place == len(self.text) and not self._ended:
            if wish in self._barred:
                wish = self._other(())
            if wish is None:
                self._ended = True
            else:
                self.text.append(wish)
            self._barred = frozenset()
        return self.text[self._place] if self._place < len(self.text) else EOF

    def _other(self, members: Container[int]) -> int | None:
        return next((byte for byte in _FILLERS if byte not in members and byte not in self._barred), None)

    def _skip_space(self) -> None:
        if self._barred and self._place == len(self.text):
            if (space := next((byte for byte in b"\n " if byte not in self._barred), None)) is None:
                self._barred |= frozenset(WHITESPACE)
                return
            self._peek(space)
        while self._place < len(self.text) and self.text[self._place] in WHITESPACE:
            self._place += 1
        self._barred = frozenset(WHITESPACE if self._place == len(self.text) else ())

    def _member(self, members: frozenset[int], index: int) -> int | None:
        """Small numbers are drawn most often, and stand for a letter and the digits."""
        drawn = self._draw() if index < _DRAWN else 0
        byte = ord("a") if drawn == 0 else ord("0") + drawn if drawn < 10 else 0 if drawn == 255 else drawn
        return (
            byte
            if byte in members
            else min(members, key=lambda other: (not 32 < other < 127, other), default=None)
        )

    def character(self, wish: int) -> int:
        byte = self._peek(None if wish == EOF else wish)
        self._place += byte != EOF
        return byte

    def has_more(self, wish: bool) -> bool:
        if self._place == len(self.text) and (not wish or self._barred.issuperset(_FILLERS)):
            self._peek(None)
        return self._place < len(self.text) or not self._ended

    def line(self, count: int, limit: int) -> bytes:
        """What `fgets` reads with room for `limit` characters, if it can be `count` of them."""
        line, count = bytearray(), min(count, limit, MAX_FIELD)
        while len(line) < limit and not line.endswith(b"\n"):
            wish = self._member(_EVERY - {10}, len(line)) if len(line) < count else None
            is_last = (
                len(line) == count - 1 and count < limit and wish != 254
            )  # That one ends the input instead.
            if (byte := self.character(10 if is_last else EOF if wish is None else wish)) == EOF:
                break
            line.append(byte)
        return bytes(line)

    def scan(self, format: str, wish: int, choose: Callable[[Scanned], int]) -> int:
        """`scanf`, with the result `wish` if some text gives it. `choose` gives a value or a length."""
        items, done = formats.scanned(format), 0
        total = sum(isinstance(item, Scanned) and item.is_stored for item in items)
        self.fields.clear()
        for item in items:
            succeeds = done < wish or wish == total
            if item == " " or (isinstance(item, Scanned) and item.letter not in "c["):
                self._skip_space()
            if item == " ":
                continue
            if not succeeds:
                self._peek(None if wish == EOF else self._other(_taken_by(item)))
            field = self._match(item, choose)
            if field is None:
                return EOF if not done and self._peek(None) == EOF else done
            if isinstance(item, Scanned) and item.is_stored:
                self.fields.append(field)
                done += 1
        return done

    def _match(self, item: str | Scanned, choose: Callable[[Scanned], int]) -> Field | None:
        if isinstance(item, str):
            return (self.character(0), b"") if self._peek(ord(item)) == ord(item) else None
        if item.letter == "c" and not item.is_text:
            byte = self.character(choose(item) & 255) if self.has_more(True) else EOF
            return None if byte == EOF else (byte, b"")
        if item.is_text:
            text = self._word(item, min(choose(item), MAX_FIELD))
            return (len(text), text) if text else None
        if self._place < len(self.text) or self._ended:
            return None
        value, text = _spelled(item, choose(item))
        if self._peek(text[0]) != text[0]:
            return None
        self.text += text[1:]
        self._place, self._barred = len(self.text), _IN_NUMBERS
        return value, b""

    def _word(self, item: Scanned, count: int) -> bytes:
        word = bytearray()
        while len(word) != (item.width or -1):
            if len(word) >= count and self._place == len(self.text) and item.letter != "c":
                self._barred = item.members
                break
            if (
                self._peek(self._member(item.members, len(word)) if len(word) < count else None)
                not in item.members
            ):
                break
            word.append(self.character(0))
        return bytes(word)


def _taken_by(item: str | Scanned) -> Container[int]:
    """Those of the fillers that would not stop a `scanf` here."""
    return (
        item.encode("latin-1")
        if isinstance(item, str)
        else _EVERY
        if item.letter in "sc"
        else item.members
        if item.letter == "["
        else WHITESPACE
    )


def _spelled(item: Scanned, value: int) -> tuple[int, bytes]:
    """The text of a number, and the value that it has once it is cut to the field's width."""
    if item.letter in _SPELLINGS:
        text = format(value, _SPELLINGS[item.letter])[: item.width or None]
        text = "0" if text == "-" else text
        return int(text, {"o": 8, "x": 16, "X": 16}.get(item.letter, 10)), text.encode()
    size = 8 if item.modifier else 4
    real = floats.from_bits(value, size)
    is_subnormal = 0 < abs(real) < (2.0**-1022 if size == 8 else 2.0**-126)
    text = real.hex() if is_subnormal else repr(real)  # In decimal it would underflow, and set `errno`.
    if len(text) > (item.width or 99):
        return 0, b"0"
    return floats.to_bits(math.nan if text == "nan" else real, size), text.encode()
