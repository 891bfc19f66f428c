"""Reads a file as the functions of `<stdio.h>` do. Text that is made up gives the result that is wished for."""

from __future__ import annotations

import string
from collections.abc import Callable, Container
from typing import NamedTuple

from invgen.ir import floats, formats
from invgen.ir.formats import WHITESPACE, Scanned
from invgen.layout import DataModel
from invgen.run import numerals
from invgen.run.contents import FILLERS, Contents
from invgen.run.numerals import Numeral

EOF = -1
MAX_FIELD = 70_000
"""The most characters that are made up for one word, line or block."""
_DRAWN = 64
"""The characters of a field after these are all the same."""
_IN_NUMBERS = frozenset((string.ascii_letters + string.digits + ".(").encode())
_EVERY, _SPACES = frozenset(range(256)), frozenset(WHITESPACE)
_SPELLINGS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X"}
_BASES = {"d": 10, "i": 0, "u": 10, "o": 8, "x": 16, "X": 16}
_ENDINGS = (b"", b"0", b"nf", b"f", b"nity", b"ity", b"ty", b"y", b"an", b"n")
"""One of these makes a number of any text that starts one."""

Field = tuple[int, bytes]
"""The value of a conversion, or for text its length and its characters."""


class Services(NamedTuple):
    model: DataModel
    draw: Callable[[], int]
    """Gives any byte."""
    doubt: Callable[[str], None]
    """Notes something that the real program need not repeat."""
    phrase: Callable[[], bytes]
    """Gives what the next line is to spell, if anything."""


class Reader:
    def __init__(self, file: Contents, services: Services) -> None:
        self.file, self._services = file, services
        self.place = 0
        self.pushed: list[int] = []
        """By `ungetc`."""
        self._met_end = self._looked = False
        self._count = 0

    @property
    def _is_open(self) -> bool:
        """The next character has yet to be made up."""
        return not self.pushed and self.place >= len(self.file.text) and not self.file.ended

    def _peek(self, wish: int | None) -> int:
        """The next character. Where the text has none yet, it is `wish` if that may stand there."""
        if self.pushed:
            return self.pushed[-1]
        if self._is_open:
            self.file.extend(wish)
        self._looked = False
        self._met_end |= self.place >= len(self.file.text)
        return self.file.text[self.place] if self.place < len(self.file.text) else EOF

    def _look(self, barred: frozenset[int]) -> None:
        """Looks ahead at a character that is made up later."""
        self.file.barred, self._looked = self.file.barred | barred, True

    def has_met_end(self, wish: bool) -> bool:
        if self._looked and self.place >= len(self.file.text):
            if wish or self.file.ended or self.file.barred == _EVERY:
                self._peek(None)
            else:
                self.file.goes_on = True
        return self._met_end

    def forget_end(self) -> None:
        self._met_end = self._looked = False

    def move(self, place: int) -> None:
        """Text is made up as far as the new place, or else the file ends before it."""
        self.place, self.pushed = len(self.file.text), []
        if not self.file.ended:
            self.block(place - self.place)
        self.place, self.pushed = place, []
        self.forget_end()

    def _skip_space(self) -> None:
        barred = self.file.barred
        if (
            self._is_open
            and barred
            and (space := next((byte for byte in b"\n " if byte not in barred), None))
        ):
            self._peek(space)
        while not self._is_open and self._peek(None) in _SPACES:
            self.character(0)
        if self._is_open:
            self._look(_SPACES)

    def _member(self, members: frozenset[int], index: int) -> int | None:
        """Small numbers are drawn most often, and stand for a letter and the digits."""
        drawn = self._services.draw() if index < _DRAWN else 0
        byte = ord("a") if drawn == 0 else ord("0") + drawn if drawn < 10 else 0 if drawn == 255 else drawn
        return (
            byte
            if byte in members
            else min(members, key=lambda other: (not 32 < other < 127, other), default=None)
        )

    def character(self, wish: int) -> int:
        byte = self._peek(None if wish == EOF else wish)
        self._count += byte != EOF
        if self.pushed:
            return self.pushed.pop()
        self.place += byte != EOF
        return byte

    def has_more(self, wish: bool) -> bool:
        if self._is_open and wish and not self.file.barred.issuperset(FILLERS):
            return True
        return self._peek(None) != EOF

    def offer_phrase(self) -> None:
        """The next line may be made up as a number or a format, which single characters seldom spell."""
        if self._is_open and not self.file.barred and (phrase := self._services.phrase()):
            for byte in phrase + b"\n":
                self.file.extend(byte)

    def line(self, count: int, limit: int, delimiter: int) -> bytes:
        """What `fgets` reads with room for `limit` characters, if it can be `count` of them."""
        line, count, others = bytearray(), min(count, limit, MAX_FIELD), _EVERY - {delimiter}
        while len(line) < limit and line[-1:] != bytes([delimiter]):
            wish = self._member(others, len(line)) if self._is_open and len(line) < count else None
            is_last = (
                len(line) == count - 1 and count < limit and wish != 254
            )  # That one ends the file instead.
            if (byte := self.character(delimiter if is_last else EOF if wish is None else wish)) == EOF:
                break
            line.append(byte)
        return bytes(line)

    def block(self, size: int, wish: int = MAX_FIELD) -> bytes:
        """Up to `size` bytes. No more than the first `wish` are made up."""
        data = bytearray()
        while len(data) < size:
            is_made = self._is_open and len(data) < min(wish, MAX_FIELD)
            drawn = EOF if not is_made else self._services.draw() if len(data) < _DRAWN else 1
            if (byte := self.character(drawn)) == EOF:
                break
            data.append(byte)
        return bytes(data)

    def scan(self, format: str, wish: int, choose: Callable[[Scanned], int]) -> tuple[int, list[Field]]:
        """`scanf`, with the result `wish` if some text gives it. `choose` gives a value or a length."""
        items, done, fields, self._count = formats.scanned(format), 0, list[Field](), 0
        total = sum(isinstance(item, Scanned) and item.is_counted for item in items)
        for item in items:
            if isinstance(item, Scanned) and item.letter == "n":
                fields += [(self._count, b"")] * item.is_stored
                continue
            if item == " " or (isinstance(item, Scanned) and item.letter not in "c["):
                self._skip_space()
            if item == " ":
                continue
            if done >= wish != total:
                self._peek(None if wish == EOF else self.file.other(_taken_by(item)))
            before = self._count
            if (field := self._match(item, choose)) is None:
                is_over = not done and self._count == before and self._peek(None) == EOF
                return EOF if is_over else done, fields
            if isinstance(item, Scanned) and item.is_stored:
                fields.append(field)
                done += 1
        return done, fields

    def _match(self, item: str | Scanned, choose: Callable[[Scanned], int]) -> Field | None:
        if isinstance(item, str):
            return (self.character(0), b"") if self._peek(ord(item)) == ord(item) else None
        wish = choose(item)
        if item.letter == "c" and not item.is_text:
            byte = self.character(wish & 255)
            return None if byte == EOF else (byte, b"")
        if item.is_text:
            text = self._word(item, min(wish, MAX_FIELD))
            return (len(text), text) if text else None
        text = self._made_numeral(_spelled(item, wish)) or self._numeral(item)
        number = self._parsed(item, text)
        if text.lstrip(b"+-") and (number.error or number.length < len(text)):
            self._services.doubt("a number that is incomplete or out of range")
        return (number.value, b"") if number.length else None

    def _made_numeral(self, text: bytes) -> bytes:
        if not self._is_open or text[0] in self.file.barred:
            return b""
        for byte in text:
            self.character(byte)
        self._look(_IN_NUMBERS)
        return text

    def _numeral(self, item: Scanned) -> bytes:
        """The longest text that can start a number."""
        word = b""
        while (byte := self._peek(FILLERS[0])) not in (EOF, *WHITESPACE) and len(word) != (item.width or -1):
            options = (word + bytes([byte]) + ending for ending in _ENDINGS)
            if not any(self._parsed(item, option).length == len(option) for option in options):
                break
            word += bytes([self.character(0)])
        return word

    def _parsed(self, item: Scanned, text: bytes) -> Numeral:
        if item.letter not in _BASES:
            return numerals.real(text, 8 if item.modifier else 4)
        model, signed = self._services.model, item.letter in "di"
        wide = max(formats.integer(modifier, signed, model) for modifier in ("l", item.modifier))
        return numerals.integer(text, _BASES[item.letter], wide.low, wide.high)

    def _word(self, item: Scanned, count: int) -> bytes:
        word = bytearray()
        while len(word) != (item.width or -1):
            if len(word) >= count and self._is_open and item.letter != "c":
                self._look(item.members)
                break
            wish = self._member(item.members, len(word)) if self._is_open and len(word) < count else None
            if self._peek(wish) not in item.members:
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


def _spelled(item: Scanned, value: int) -> bytes:
    """The text of a number, cut to the field's width."""
    if item.letter in _SPELLINGS:
        text = format(value, _SPELLINGS[item.letter])[: item.width or None]
        return b"0" if text == "-" else text.encode()
    size = 8 if item.modifier else 4
    real = floats.from_bits(value, size)
    is_subnormal = 0 < abs(real) < (2.0**-1022 if size == 8 else 2.0**-126)
    text = real.hex() if is_subnormal else repr(real)  # In decimal it would underflow, and set `errno`.
    return b"0" if len(text) > (item.width or 99) else text.encode()
