"""Chooses the next call, from what the client holds."""

from __future__ import annotations

from itertools import count
from random import Random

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
from invgen.client.texts import Texts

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
        self._trials: dict[tuple[Operation, int], int] = {}
        self._numbers = count()
        self._returned = {record_of(op.result) for op in self.interface.operations}
        self.texts = Texts(self.interface, rng)
        self.is_plain = False
        """The current session only wants many keys, and documents that are well formed."""
        self.wanted: bytes | None = None
        """The text for the next argument that takes one."""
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
        if self.wanted is not None and kind in (Kind.TEXT, Kind.STREAM) and self.texts.is_parsed(op):
            text, self.wanted = self.wanted, None
            return Text(text.replace(b"%", b"") if op.is_variadic else text, port in self.protocol.roomy)
        if (
            (parameter.is_tested or port in self.protocol.optional)
            and kind is not Kind.VALUE
            and rng.random() < self.nulls / (4 if parameter.record else 1)
        ):
            return Null()
        if kind in (Kind.HANDLE, Kind.SLOT, Kind.VALUE):
            return self._handle(session, op, at, earlier)
        if kind in (Kind.ITEM, Kind.TEXT) and not self.is_plain and session.calls and rng.random() < 0.25:
            used = rng.choice(session.calls[-4:])  # A key that a structure holds is the interesting one.
            pairs = zip(used.operation.parameters, used.arguments, strict=True)
            again = next((a for p, a in pairs if p.kind is kind and not isinstance(a, Null)), None)
            if isinstance(again, Text) and not (
                op.is_variadic or self.texts.notations(op) or len(again.value) > 8
            ):
                return Text(again.value, port in self.protocol.roomy)
            if isinstance(again, Item) and session.items[again.key].alive:
                return again
        if kind is Kind.ITEM:
            key = rng.randrange(self.spread)
            while key in session.items and not session.items[key].alive:
                key += self.spread
            return Item(key)
        if kind is Kind.CALLBACK:
            return Callback()
        assert isinstance(parameter.type, Pointer)
        is_cursor = port in self.protocol.reads and _is_text(parameter.type.to)
        if kind in (Kind.TEXT, Kind.STREAM) or is_cursor:
            return Text(self.texts.text(op, self.spread, self.is_plain), port in self.protocol.roomy)
        return Fresh()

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
        cell = interface.layout(record)
        links = [leaf for leaf in cell.pointers if leaf.target == cell.name and interface.is_open(record)]
        return [
            Inner(position, leaf, link)
            for position, (argument, header) in enumerate(zip(earlier, op.parameters, strict=False))
            if isinstance(argument, Held) and header.kind is Kind.HANDLE and header.record
            if interface.is_open(header.record) and not interface.is_node(header.record)
            for leaf in interface.layout(header.record).pointers
            if leaf.target == cell.name
            for link in (None, self.rng.choice([None, *links]))
        ]

    def _number(self, op: Operation, at: int, earlier: list[Argument]) -> int:
        kind, rng = op.parameters[at].type, self.rng
        assert isinstance(kind, Integer)
        if kind == types.BOOL:
            return rng.randrange(2)
        is_length = op.parameters[at].is_length or rng.random() < (0.8 if self.texts.is_parsed(op) else 0.5)
        if is_length and earlier and isinstance(text := earlier[-1], Text):
            is_whole = rng.random() < (0.95 if self.texts.is_parsed(op) else 0.7)
            return len(text.value) if is_whole else rng.randint(0, len(text.value))
        if rng.random() < 0.1 and (constants := self.texts.compared(op)):
            return kind.scalar.wrap(rng.choice(constants))
        return rng.choice((0, 1, 2, rng.randrange(self.spread), rng.randrange(self.spread)))


def _is_text(kind: types.Type) -> bool:
    return isinstance(kind, Pointer) and isinstance(kind.to, Integer) and kind.to.scalar.size == 1
