"""The strings that the client passes: keys, pieces of the code's own literals, and documents for a parser."""

from __future__ import annotations

import string
from collections.abc import Callable
from functools import cache
from random import Random

from invgen import ir
from invgen.client.interface import Interface, Operation, record_of
from invgen.client.parameters import Kind
from invgen.ir import facts
from invgen.layout import INT

_KEYS = (b"a", b"b", b"c", b"a", b"b", b"ab", b"", b"1")
_NAMES = (b"a", b"b", b"c", b"d")
_SCALARS = (
    *(b"1", b"-2.5e1", b"true", b"false", b"null", b'"a"', b'"b"', b'""'),
    *(rb'"\n\""', rb'"\u00e9"', rb'"\ud834\udd1e"', b"[]", b"{}"),
)
_PLAIN = (b"b", b"b c", b"'b'", b"0x1f", b"", b"b ; c", b"b # c", b'"""b"""', b"2001-02-03T04:05:06Z")
LONGEST = 80
MARKS = 3
"""Code that tests for so many marks of punctuation parses something."""
_PUNCTUATION = string.punctuation.encode()


def _value(rng: Random, member: bytes, depth: int = 2) -> bytes:
    """Scalars in brackets and braces. `member` spells a name with its value."""
    if not depth or rng.random() < 0.6 - 0.2 * depth:
        return rng.choice(_SCALARS)
    parts = {name: _value(rng, member, depth - 1) for name in _NAMES[: rng.choice((1, 1, 2, 2, 3))]}
    if rng.random() < 0.5:
        return b"[%s]" % b",".join(parts.values())
    return b"{%s}" % b",".join(member % item for item in parts.items())


def _nested(rng: Random) -> bytes:
    return _value(rng, b'"%s":%s')


def _sections(rng: Random) -> bytes:
    """Lines of settings, under headings."""
    lines = []
    for name in _NAMES[: rng.randint(1, 4)]:
        if rng.random() < 0.4:
            lines.append(rng.choice((b"[%s]", b"[%s]", b"[[%s]]", b"[s.%s]", b"# %s", b"; %s")) % (name * 2))
        value = _value(rng, b"%s = %s", rng.randrange(3)) if rng.random() < 0.6 else rng.choice(_PLAIN)
        lines.append(b"%s = %s" % (name, value))
    return b"\n".join((*lines, b""))


_NOTATIONS = {_nested: (b"[", b"{", b":"), _sections: (b"[", b"]", b"=#;")}
"""Each is used for code that tests for one character of each group."""


def _has_marks(words: list[bytes]) -> bool:
    return sum(len(word) == 1 and word in _PUNCTUATION for word in words) >= MARKS


class Texts:
    def __init__(self, interface: Interface, rng: Random) -> None:
        self.interface, self.rng = interface, rng
        self.found: list[bytes] = []
        """Those that have led to new code."""
        self._constants: dict[Operation, list[int]] = {}
        self._words: dict[Operation, list[bytes]] = {}
        self._own_words = cache(self._find_words)
        self._parsed: dict[Operation, bool] = {}
        self._notations: dict[Operation, list[Callable[[Random], bytes]]] = {}

    def compared(self, op: Operation) -> list[int]:
        """The small constants that the function and its callees test for."""
        if op not in self._constants:
            whole = self.interface.program
            bodies = {name: body for name, body in whole.functions.items() if name in op.reaches}
            program = ir.Program(op.name, bodies, {}, {}, whole.layouts)
            self._constants[op] = [value for value in facts.constants(program) if -1 <= value < 256]
        return self._constants[op]

    def words(self, op: Operation) -> list[bytes]:
        """The characters and the string literals that its code holds, or that of the functions which read for it."""
        if op not in self._words:
            readers = (word for other in self.readers(op) for word in self._own_words(other))
            self._words[op] = list(dict.fromkeys((*self._own_words(op), *readers)))
        return self._words[op]

    def readers(self, op: Operation) -> list[Operation]:
        """If it only puts a text into a structure: the functions that take that and test for characters."""
        keeps = any(p.is_kept and p.kind in (Kind.TEXT, Kind.ITEM, Kind.STREAM) for p in op.parameters)
        records = {record_of(op.result), *(p.record for p in op.parameters)} - {None}
        return [
            other
            for other in (self.interface.operations if keeps and not _has_marks(self._own_words(op)) else ())
            if any(p.record in records for p in other.parameters) and _has_marks(self._own_words(other))
            if not other.takes_text
        ]

    def _find_words(self, op: Operation) -> list[bytes]:
        program, symbols = self.interface.unit.program(op.function.name), self.interface.unit.symbols
        code = [i for name in sorted(op.reaches) for i in program.functions[name].code]
        sought = [n for i in code if isinstance(i, ir.Scan) for n in facts.parts(i.numbers)]
        calls = (i for i in code if isinstance(i, ir.Call))
        sought += (
            arg for i in calls for arg, kind in zip(i.args, i.types, strict=True) if kind.size <= INT.size
        )
        characters = [*self.compared(op), *(n.value for n in sought if isinstance(n, ir.Const))]
        literals = (symbols[key].text for key in program.globals if key in symbols)
        words = [bytes([c]) for c in characters if 9 <= c < 127]
        words += (text for text in literals if text and len(text) < 8 and 0 not in text)
        return list(dict.fromkeys(words))

    def is_parsed(self, op: Operation) -> bool:
        """Its text is held against several marks."""
        if op not in self._parsed:
            self._parsed[op] = op.takes_text and _has_marks(self.words(op))
        return self._parsed[op]

    def notations(self, op: Operation) -> list[Callable[[Random], bytes]]:
        """Those that it seems to parse."""
        if op not in self._notations:
            marks = set(b"".join(self.words(op) if op.takes_text else ()))
            self._notations[op] = [
                write for write, groups in _NOTATIONS.items() if all(map(marks.intersection, groups))
            ]
        return self._notations[op]

    def text(self, op: Operation, spread: int, is_plain: bool) -> bytes:
        """`spread` is the number of different keys."""
        rng, words, notations = self.rng, self.words(op), self.notations(op)
        if notations and rng.random() < 0.8:
            text, edits = rng.choice(notations)(rng), 0 if is_plain else rng.choice((0, 0, 0, 1))
        elif is_plain or not words or rng.random() < 0.5:
            number = rng.randrange(spread)
            return _KEYS[number] if number < len(_KEYS) else b"k%d" % number
        else:
            text = rng.choice(self.found) if self.found and rng.random() < 0.7 else b"a"
            edits = rng.randrange(3)
        for _ in range(edits):
            at = rng.choice((0, len(text), rng.randint(0, len(text))))
            piece = rng.choice(rng.choice((words, words, self.found or words, _KEYS)))
            text = text[:at] + piece + text[at + (rng.random() < 0.2) :]
        if notations and not is_plain and rng.random() < 0.15:
            text = text[: rng.randint(0, len(text))]
        return text[:LONGEST].replace(b"%", b"") if op.is_variadic else text[:LONGEST]
