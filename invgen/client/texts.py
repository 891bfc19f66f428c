"""The strings that the client passes: keys, pieces of the code's own literals, and documents for a parser."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from invgen import ir
from invgen.client.interface import Interface, Operation
from invgen.ir import facts

_KEYS = (b"a", b"b", b"c", b"a", b"b", b"ab", b"", b"1")
_NAMES = (b"a", b"b", b"c", b"d")
_SCALARS = (
    *(b"1", b"-2.5e1", b"true", b"false", b"null", b'"a"', b'"b"', b'""'),
    *(rb'"\n\""', rb'"\u00e9"', rb'"\ud834\udd1e"', b"[]", b"{}"),
)
_PLAIN = (b"b", b"b c", b"'b'", b"0x1f", b"", b"b ; c", b"b # c", b'"""b"""', b"2001-02-03T04:05:06Z")
_LONGEST = 80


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


class Texts:
    def __init__(self, interface: Interface, rng: Random) -> None:
        self.interface, self.rng = interface, rng
        self.found: list[bytes] = []
        """Those that have led to new code."""
        self._constants: dict[Operation, list[int]] = {}
        self._words: dict[Operation, list[bytes]] = {}
        self._notations: dict[Operation, list[Callable[[Random], bytes]]] = {}

    def compared(self, op: Operation) -> list[int]:
        """The small constants that the function and its callees test for."""
        if op not in self._constants:
            whole = self.interface.program
            bodies = {name: body for name, body in whole.functions.items() if name in op.reaches}
            program = ir.Program(op.name, bodies, {}, {}, whole.layouts)
            self._constants[op] = [value for value in facts.constants(program) if -1 <= value < 256]
        return self._constants[op]

    def _dictionary(self, op: Operation) -> list[bytes]:
        """The characters and the string literals that its code holds."""
        if op not in self._words:
            functions, symbols = self.interface.program.functions, self.interface.unit.symbols
            code = [i for name in sorted(op.reaches) if name in functions for i in functions[name].code]
            operands = [operand for instruction in code for operand in facts.operands(instruction)]
            literals = (symbols[key].text for key in facts.addresses(operands) if key in symbols)
            sought = [n for i in code if isinstance(i, ir.Scan) for n in facts.parts(i.numbers)]
            characters = [*self.compared(op), *(n.value for n in sought if isinstance(n, ir.Const))]
            words = [bytes([c]) for c in characters if 9 <= c < 127]
            words += [text for text in literals if text and len(text) < 8 and 0 not in text]
            self._words[op] = list(dict.fromkeys(words))
        return self._words[op]

    def notations(self, op: Operation) -> list[Callable[[Random], bytes]]:
        """Those that it seems to parse."""
        if op not in self._notations:
            marks = set(b"".join(self._dictionary(op) if op.takes_text else ()))
            self._notations[op] = [
                write for write, groups in _NOTATIONS.items() if all(map(marks.intersection, groups))
            ]
        return self._notations[op]

    def text(self, op: Operation, spread: int, is_plain: bool) -> bytes:
        """`spread` is the number of different keys."""
        rng, words, notations = self.rng, self._dictionary(op), self.notations(op)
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
        return text[:_LONGEST].replace(b"%", b"") if op.is_variadic else text[:_LONGEST]
