"""The bytes of a file. They are made up as they are read, so every run has a file that repeats it."""

from __future__ import annotations

from collections.abc import Container

FILLERS = b"\n?!~\x01"
"""One of these parts two fields, or fails to match. None can start a number."""


class Contents:
    def __init__(self, ended: bool = False) -> None:
        self.text = bytearray()
        self.ended = ended
        """Nothing more is made up."""
        self.barred: frozenset[int] = frozenset()
        """A read looked one byte ahead, and stopped only if the next that is made up is none of these."""
        self.goes_on = False
        """The program has been told that there is such a byte."""
        self.is_known = True
        """False after output whose text the run does not have."""
        self.is_changed = False
        """The run has made or changed it, so its owner, permissions, links and times are not open to choice."""
        self._made = bytearray()

    def other(self, members: Container[int]) -> int | None:
        return next((byte for byte in FILLERS if byte not in members and byte not in self.barred), None)

    def extend(self, wish: int | None) -> None:
        """Adds the byte `wish` if it may stand there. None ends the file."""
        if wish in self.barred or (wish is None and self.goes_on):
            wish = self.other(())
        if wish is None and self.goes_on:
            wish = min(set(range(256)) - self.barred)
        if wish is None:
            self.ended = True
        else:
            self.text.append(wish)
            self._made.append(wish)
        self.barred, self.goes_on = frozenset(), False

    def end(self) -> None:
        while not self.ended:
            self.extend(None)

    def write(self, place: int, data: bytes) -> None:
        if place + len(data) >= len(self.text):
            self.end()
        self.text += bytes(max(0, place - len(self.text)))
        self.text[place : place + len(data)] = data

    def original(self) -> str:
        """What it held when the run began, one character for each byte. The run must be over."""
        self.end()
        return self._made.decode("latin-1")
