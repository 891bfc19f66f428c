"""`getopt` in a run. As in glibc, the words that are no options move to the end."""

from __future__ import annotations

from collections.abc import Iterator

from invgen.ir import options
from invgen.ir.options import END, MISSING, NONE, OPERAND, REQUIRED, UNKNOWN, Option
from invgen.layout import INT
from invgen.run.memory import Memory, Value


class Options:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.next, self.bad = 1, 0
        """`optind` and `optopt`."""
        self.argument: Value = 0
        self.order: list[int] = []
        """Where the word at each place was before the last call."""
        self._rest: Value = 0
        """The letters of a word that are still to come."""
        self._operands: range | None = None
        """The words that were passed over."""
        self._words: list[Value] = []

    def step(self, count: int, words: Value, format: Value, table: Value, start: int) -> int:
        """The position of the outcome."""
        memory, pointer = self._memory, self._memory.model.pointer
        self._words = [memory.load(_plus(words, n * pointer.size), pointer) for n in range(count)]
        self.next, self.argument, self.order = start or 1, 0, list(range(count))
        if not start or self._operands is None:
            self._operands, self._rest = range(self.next, self.next), 0
        letters, entries = memory.string(format), list(self._entries(table))
        outcomes = options.outcomes(letters, (option for _, option in entries))
        if self._rest and memory.string(self._rest):
            position = self._short(outcomes)
        elif (position := self._advance(letters[:1])) < 0:
            self._rest = _plus(self._word(self.next), 1)
            is_long = table and self._text(self.next).startswith(b"--")
            position = self._long(entries, len(outcomes) - len(entries)) if is_long else self._short(outcomes)
        return position if outcomes[position] else UNKNOWN

    def _word(self, index: int) -> Value:
        return self._words[self.order[index]]

    def _text(self, index: int) -> bytes:
        return self._memory.string(self._word(index))

    def _is_operand(self, index: int) -> bool:
        return not self._text(index).startswith(b"-") or self._text(index) == b"-"

    def _entries(self, table: Value) -> Iterator[tuple[bytes, Option]]:
        memory, pointer, index = self._memory, self._memory.model.pointer, 0
        while table and (name := memory.load(at := _plus(table, 4 * index * pointer.size), pointer)):
            kinds = enumerate((INT, pointer, INT), 1)
            argument, flag, value = (memory.load(_plus(at, n * pointer.size), kind) for n, kind in kinds)
            yield memory.string(name), Option(value, argument, flag, index)
            index += 1

    def _gather(self) -> int:
        """Moves the operands behind the options that followed them, and gives where they start."""
        assert self._operands is not None
        first, stop = min(self._operands.start, self.next), min(self._operands.stop, self.next)
        self.order[first : self.next] = self.order[stop : self.next] + self.order[first:stop]
        return first + self.next - stop

    def _advance(self, mode: bytes) -> int:
        """To the next word that holds options. Negative if there is one."""
        count = len(self._words)
        if mode not in (b"+", b"-"):
            first = self._gather()
            while self.next < count and self._is_operand(self.next):
                self.next += 1
            self._operands = range(first, self.next)
        if self.next < count and self._text(self.next) == b"--":
            self.next += 1
            self._operands, self.next = range(self._gather(), count), count
        if self.next == count:
            self.next = min(self._operands.start, count) if self._operands else count
            return END
        if not self._is_operand(self.next):
            return -1
        if mode == b"+":
            return END
        self._take_word()
        return OPERAND

    def _take_word(self) -> bool:
        if self.next == len(self._words):
            return False
        self.argument, self.next = self._word(self.next), self.next + 1
        return True

    def _short(self, outcomes: list[Option | None]) -> int:
        letter, *rest = self._memory.string(self._rest)
        self._rest, self.next = _plus(self._rest, 1), self.next + (not rest)
        found = [
            (n, o)
            for n, o in enumerate(outcomes)
            if n > OPERAND and o and (o.value, o.entry) == (letter, None)
        ]
        if not found:
            self.bad = letter - 256 * (letter > 127)
            return UNKNOWN
        position, option = found[0]
        if option.argument != NONE:
            self.argument, self._rest, self.next = self._rest if rest else 0, 0, self.next + bool(rest)
            if not rest and option.argument == REQUIRED and not self._take_word():
                self.bad = letter
                return MISSING
        return position

    def _long(self, entries: list[tuple[bytes, Option]], first: int) -> int:
        start, self._rest, self.next = _plus(self._rest, 1), 0, self.next + 1
        name, equals, _ = self._memory.string(start).partition(b"=")
        found = [option for own, option in entries if own == name][:1] or [
            option for own, option in entries if own.startswith(name)
        ]
        if len({option[:3] for option in found}) != 1:
            self.bad = 0
            return UNKNOWN
        option = found[0]
        if equals and option.argument != NONE:
            self.argument = _plus(start, len(name) + 1)
        elif equals or (option.argument == REQUIRED and not self._take_word()):
            self.bad = option.value
            return UNKNOWN if equals else MISSING
        return first + (option.entry or 0)


def _plus(pointer: Value, amount: int) -> Value:
    return pointer + amount if type(pointer) is int else (pointer[0], pointer[1] + amount)
