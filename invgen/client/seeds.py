"""The texts that have led a parser to new code, and variations of them."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from invgen.client.interface import Operation
from invgen.client.sequence import Call, Text
from invgen.client.texts import LONGEST, Texts

PATIENCE = 400
"""After this many variations with no new code, none is tried until there is some."""
_SHORT = 24
_WORDS = (b"a", b"1")


class Seeds:
    def __init__(self, texts: Texts, rng: Random) -> None:
        self._texts, self._rng = texts, rng
        self._found: list[tuple[Operation, bytes]] = []
        self._idle = 0

    def credit(self, calls: Sequence[Call]) -> None:
        """The last call has reached new code, with its own text or with one that a structure keeps."""
        for call in reversed(calls):
            op = call.operation
            given = (
                argument.value
                for argument, parameter in zip(call.arguments, op.parameters, strict=True)
                if isinstance(argument, Text) and (parameter.is_kept or call is calls[-1])
            )
            if (text := next(given, None)) is not None and self._texts.is_parsed(op):
                self._found += [(op, text)] * ((op, text) not in self._found)
                self._idle = 0
                return

    def is_due(self, is_alone: bool) -> bool:
        """`is_alone` if nothing else is left to try."""
        return bool(self._found) and self._idle < PATIENCE and (is_alone or self._rng.random() < 0.7)

    def varied(self) -> tuple[Operation, bytes]:
        """A text that went furthest is mostly a start that lacks its next token, so most edits are at the end."""
        rng, self._idle = self._rng, self._idle + 1
        drawn = (rng.choice(self._found[-rng.choice((2, 6, len(self._found))) :]) for _ in range(2))
        op, text = min(drawn, key=lambda seed: len(seed[1]) // _SHORT)
        for _ in range(rng.choice((1, 1, 2, 2, 3))):
            other = rng.choice(self._found)[1]
            start = rng.randint(0, len(other)) * rng.randrange(2)
            piece = rng.choice((*[rng.choice(self._texts.words(op))] * 4, rng.choice(_WORDS), other[start:]))
            at = rng.choice((len(text), len(text), max(0, len(text) - 1), rng.randint(0, len(text))))
            text = text[:at] + piece + text[at + (rng.random() < 0.25) :]
        return op, text[:LONGEST]
