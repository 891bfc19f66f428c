"""Chooses the next call, from what the client holds."""

from __future__ import annotations

from itertools import count
from random import Random

from invgen import ir
from invgen.c import types
from invgen.c.types import Integer, Pointer
from invgen.client.caller import Library
from invgen.client.interface import Operation, record_of
from invgen.client.parameters import Kind
from invgen.client.sequence import (
    Argument,
    Call,
    Callback,
    Fresh,
    Held,
    Inner,
    Item,
    Name,
    Null,
    Number,
    Text,
)
from invgen.client.session import Session
from invgen.ir import facts

_KEYS = (b"a", b"b", b"c", b"a", b"b", b"ab", b"", b"1")
_ITEMS = 40
_TRIALS = 4
"""How often a function is given an uninitialised struct before it is taken to be no initialiser."""


class Generator:
    def __init__(self, library: Library, rng: Random) -> None:
        self.library, self.protocol, self.interface, self.rng = (
            library,
            library.protocol,
            library.interface,
            rng,
        )
        self._constants: dict[Operation, list[int]] = {}
        self._words: dict[Operation, list[bytes]] = {}
        self._trials: dict[tuple[Operation, int], int] = {}
        self._numbers = count()
        self._returned = {record_of(op.result) for op in self.interface.operations}
        self.texts: list[bytes] = []
        """The strings that have led to new code."""
        self.spread = 4
        """How many different keys and numbers the current session uses."""
        self.nulls = 0.12
        """How often it passes NULL where that is tested for."""

    def call(self, session: Session, op: Operation, fixed: tuple[int, Name] | None) -> Call | None:
        """`fixed` is a position and the variable for it. None if the client holds nothing of some type."""
        arguments: list[Argument] = []
        for at in range(len(op.parameters)):
            is_fixed = fixed and fixed[0] == at
            argument = Held(fixed[1]) if fixed and is_fixed else self._argument(session, op, at, arguments)
            if argument is None:
                return None
            arguments.append(argument)
        return Call(next(self._numbers), op, tuple(arguments))

    def _argument(self, session: Session, op: Operation, at: int, earlier: list[Argument]) -> Argument | None:
        parameter, port, rng = op.parameters[at], (op, at), self.rng
        kind = parameter.kind
        if kind is Kind.NUMBER:
            return Number(self._number(op, at, earlier))
        if kind is Kind.REAL:
            return Number(rng.choice((1.0, 2.0, 0.5)))
        if (
            (parameter.is_tested or port in self.protocol.optional)
            and kind is not Kind.VALUE
            and rng.random() < self.nulls / (4 if parameter.record else 1)
        ):
            return Null()
        if kind in (Kind.HANDLE, Kind.SLOT, Kind.VALUE):
            return self._handle(session, op, at, earlier)
        if kind is Kind.ITEM:
            key = rng.randrange(self.spread)
            while key in session.items and not session.items[key].alive:
                key += self.spread
            return Item(key)
        if kind is Kind.CALLBACK:
            return Callback()
        assert isinstance(parameter.type, Pointer)
        is_cursor = port in self.protocol.reads and _is_text(parameter.type.to)
        return (
            Text(self._text(op), port in self.protocol.roomy) if kind is Kind.TEXT or is_cursor else Fresh()
        )

    def _handle(self, session: Session, op: Operation, at: int, earlier: list[Argument]) -> Argument | None:
        parameter, port, rng, protocol = op.parameters[at], (op, at), self.rng, self.protocol
        record = parameter.record
        assert record
        members = [] if port in protocol.adopts else self._members(op, at, earlier)
        if members and (port in protocol.destructors[record] or rng.random() < 0.6):
            return rng.choice(members)
        held = [
            name for name, v in session.holdings.usable if v.record is record and Held(name) not in earlier
        ]
        if parameter.kind is Kind.SLOT:
            if port not in protocol.reads or not held or rng.random() < 0.1:
                return Fresh()
        elif parameter.kind is Kind.HANDLE and port not in protocol.reads and self.interface.is_open(record):
            tried = self._trials[port] = self._trials.get(port, 0) + 1
            share = 1 - 0.3 * parameter.is_sought if protocol.is_initialiser(port, record) else 0.1
            if tried <= _TRIALS or not held or rng.random() < share:
                return Fresh(zeroed=False, hooked=rng.random() < 0.8)
        is_wanted = not held or rng.random() < (0.8 if port in protocol.adopts else 0.1)
        if parameter.kind is not Kind.SLOT and is_wanted and protocol.starts_zeroed(record):
            return Fresh(setting=rng.choice((0, 4, 8, 12)) if self.interface.settings(record) else 0)
        may_be_empty = parameter.kind is Kind.HANDLE and self.interface.is_node(record)
        if may_be_empty and port not in protocol.refuses_null and rng.random() < (0.03 if held else 0.5):
            return Null()
        if port in protocol.adopts and not parameter.is_sought:
            held = [name for name in held if not session.holdings.variables[name].owner]
        if not held:
            return None
        return Held(rng.choice((held[0], held[-1], rng.choice(held))))

    def _members(self, op: Operation, at: int, earlier: list[Argument]) -> list[Inner]:
        """Where no function hands out a cell, a caller must read one from the header."""
        interface, record = self.interface, op.parameters[at].record
        if (
            not record
            or op.parameters[at].kind is not Kind.HANDLE
            or record in self._returned
            or not interface.is_node(record)
        ):
            return []
        return [
            Inner(position, leaf)
            for position, (argument, header) in enumerate(zip(earlier, op.parameters, strict=False))
            if isinstance(argument, Held) and header.kind is Kind.HANDLE and header.record
            if interface.is_open(header.record) and not interface.is_node(header.record)
            for leaf in interface.layout(header.record).pointers
            if leaf.target == interface.layout(record).name
        ]

    def _number(self, op: Operation, at: int, earlier: list[Argument]) -> int:
        kind, rng = op.parameters[at].type, self.rng
        assert isinstance(kind, Integer)
        if kind == types.BOOL:
            return rng.randrange(2)
        is_length = op.parameters[at].is_length or rng.random() < 0.5
        if is_length and earlier and isinstance(text := earlier[-1], Text):
            return len(text.value) if rng.random() < 0.7 else rng.randint(0, len(text.value))
        if rng.random() < 0.1 and (constants := self._compared(op)):
            return kind.scalar.wrap(rng.choice(constants))
        return rng.choice((0, 1, 2, rng.randrange(self.spread), rng.randrange(self.spread)))

    def _compared(self, op: Operation) -> list[int]:
        """The small constants that the function and its callees test for."""
        if op not in self._constants:
            bodies = {
                name: body for name, body in self.library.program.functions.items() if name in op.reaches
            }
            program = ir.Program(op.name, bodies, {}, {}, self.library.program.layouts)
            self._constants[op] = [value for value in facts.constants(program) if -1 <= value < 256]
        return self._constants[op]

    def _dictionary(self, op: Operation) -> list[bytes]:
        """The characters and the string literals that its code holds."""
        if op not in self._words:
            functions, symbols = self.library.program.functions, self.interface.unit.symbols
            code = [i for name in sorted(op.reaches) if name in functions for i in functions[name].code]
            operands = [operand for instruction in code for operand in facts.operands(instruction)]
            literals = (symbols[key].text for key in facts.addresses(operands) if key in symbols)
            sought = [n for i in code if isinstance(i, ir.Scan) for n in facts.parts(i.numbers)]
            characters = [*self._compared(op), *(n.value for n in sought if isinstance(n, ir.Const))]
            words = [bytes([c]) for c in characters if 9 <= c < 127]
            words += [text for text in literals if text and len(text) < 8 and 0 not in text]
            self._words[op] = list(dict.fromkeys(words))
        return self._words[op]

    def _text(self, op: Operation) -> bytes:
        rng, words = self.rng, self._dictionary(op)
        if not words or rng.random() < 0.5:
            number = rng.randrange(self.spread)
            return _KEYS[number] if number < len(_KEYS) else b"k%d" % number
        text = rng.choice(self.texts) if self.texts and rng.random() < 0.7 else b"a"
        for _ in range(rng.randrange(3)):
            at = rng.choice((0, len(text), rng.randint(0, len(text))))
            piece = rng.choice(rng.choice((words, words, self.texts or words, _KEYS)))
            text = text[:at] + piece + text[at + (rng.random() < 0.2) :]
        return text[:_ITEMS]


def _is_text(kind: types.Type) -> bool:
    return isinstance(kind, Pointer) and isinstance(kind.to, Integer) and kind.to.scalar.size == 1
