"""A sequence of calls as C statements."""

from __future__ import annotations

from collections.abc import Iterator

from invgen.c.types import VOID_POINTER, Integer, Pointer, Real, Record, Type
from invgen.client import callbacks
from invgen.client.caller import ROOM, item_text
from invgen.client.interface import record_of
from invgen.client.parameters import Kind
from invgen.client.sequence import RESULT, Call, Callback, Fresh, Held, Inner, Item, Name, Null, Number, Text
from invgen.client.session import Failure, Session
from invgen.run.memory import Block


def statements(session: Session, failure: Failure) -> tuple[str, ...]:
    """Of the calls that the session has made. A handle that is left unusable is let go of."""
    speller = _Speller(session)
    lines = [line for call in session.calls for line in speller.call(call)]
    held = (name for name, v in session.holdings.variables.items() if set(v.blocks) & set(failure.lost))
    return (*lines, *(f"{speller.names[name]} = NULL;" for name in held))


def spelled(session: Session) -> tuple[list[str], dict[Name, str]]:
    """Each call on its own, and the names of the variables that `statements` gives."""
    speller = _Speller(session)
    calls = [
        next(line for line in list(speller.call(call)) if f"{call.operation.name}(" in line)
        for call in session.calls
    ]
    return calls, {name: speller.names[name] for name in session.made if name in speller.names}


def _declared(kind: Type, name: str) -> str:
    if isinstance(kind, Pointer):
        return _declared(kind.to, "*" + name)
    return f"{kind.name if isinstance(kind, Integer | Real | Record) and kind.name else 'void'} {name}"


def _quoted(text: bytes) -> str:
    plain = {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n", ord("\t"): "\\t", ord("?"): "\\?"}
    return '"' + "".join(plain.get(c) or (chr(c) if 32 <= c < 127 else f"\\{c:03o}") for c in text) + '"'


class _Speller:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.names: dict[object, str] = {}
        self.taken = {symbol.name for symbol in session.interface.unit.symbols.values()}
        self.stems: dict[Name, str] = {}
        """A variable is named after the first parameter that it is passed for."""
        for call in session.calls:
            for argument, parameter in zip(call.arguments, call.operation.parameters, strict=True):
                if isinstance(argument, Held):
                    self.stems.setdefault(argument.name, parameter.name)
        self.lines: list[str] = []

    def _name(self, key: object, stem: str) -> str:
        stem, number = stem.rstrip("0123456789"), 1
        while f"{stem}{number}" in self.taken:
            number += 1
        self.taken.add(name := f"{stem}{number}")
        self.names[key] = name
        return name

    def call(self, call: Call) -> Iterator[str]:
        op, name = call.operation, (call.number, RESULT)
        self.lines = []
        text = f"{op.name}({', '.join(self._argument(call, at) for at in range(len(call.arguments)))});"
        is_kept = isinstance(op.result, Record) or type(self.session.made.get(name)) is tuple
        if is_kept or name in self.stems:
            is_typed = name in self.stems or isinstance(op.result, Record) or record_of(op.result)
            kind = op.result if is_typed else VOID_POINTER
            text = f"{_declared(kind, self._name(name, self.stems.get(name, 'result')))} = {text}"
        if call.failing is not None:
            text += f" /* its allocation {call.failing + 1} fails */"
        yield from self.lines
        yield text
        for made, member in self.session.hooked:
            if made[0] == call.number:
                yield f"{self.names[made]}.{member} = any_callback;"

    def _argument(self, call: Call, at: int) -> str:
        argument, parameter, name = call.arguments[at], call.operation.parameters[at], (call.number, at)
        stem, value = self.stems.get(name, parameter.name), self.session.made[name]
        match argument:
            case Null():
                return "NULL"
            case Number(number):
                return str(number)
            case Callback():
                return callbacks.behaviour(parameter.type) or "any_callback"
            case Text(text) if parameter.kind is Kind.STREAM:
                file = self._name(name, "file")
                self.lines += [f"FILE *{file} = tmpfile();", f"fputs({_quoted(text)}, {file});"]
                self.lines.append(f"rewind({file});")
                return file
            case Text(text) if name in self.session.paths:
                file, path = self._name(name, "file"), _quoted(self.session.paths[name])
                self.lines += [f'FILE *{file} = fopen({path}, "w");', f"fputs({_quoted(text)}, {file});"]
                self.lines.append(f"fclose({file});")
                return path
            case Text(text) if parameter.kind is Kind.PLACE:
                self.lines.append(
                    f"char *{self._name(name, stem)} = (char[{len(text) + ROOM}]){{{_quoted(text)}}};"
                )
                return "&" + self.names[name]
            case Text(text, roomy):
                written = bytes(
                    cell[1] % 256 if type(cell[1]) is int else 0 for cell in value[0].cells.values()
                )
                if not roomy and written == text + b"\0" and not self.session.protocol.takes_text:
                    return _quoted(text)
                return self._buffer(name, stem, value[0], text)
            case Item():
                return self.names.get(argument) or self._buffer(
                    argument, "item", value[0], item_text(argument.key)
                )
            case Fresh(zeroed):
                self._declare(call, at, stem, zeroed)
                if argument.setting and parameter.record:
                    start = self.names[name] + ("->" if self._is_pointer(name) else ".")
                    leaves = self.session.interface.settings(parameter.record)
                    self.lines += [f"{start}{leaf.name} = {argument.setting};" for leaf in leaves]
                if parameter.kind in (Kind.NUMBERS, Kind.VALUE) or value[0].kind == "heap":
                    return "*" * (parameter.kind is Kind.VALUE and self._is_pointer(name)) + self.names[name]
                return "&" + self.names[name]
            case Inner(position, member, link):
                handle = call.arguments[position]
                assert isinstance(handle, Held)
                header = self.names[handle.name] + ("->" if self._is_pointer(handle.name) else ".")
                return "->".join([header + member.name, *([link.name] if link else [])])
            case Held(held):
                if parameter.kind is Kind.VALUE:
                    return "*" * self._is_pointer(held) + self.names[held]
                return "&" * (parameter.kind is Kind.SLOT or not self._is_pointer(held)) + self.names[held]

    def _is_pointer(self, name: Name) -> bool:
        variable = self.session.holdings.variables[name]
        return not variable.is_struct or variable.homes[0].kind == "heap"

    def _buffer(self, key: object, stem: str, block: Block, text: bytes) -> str:
        name = self._name(key, stem)
        if block.alive and (isinstance(key, Item) or not self.session.protocol.takes_text):
            self.lines.append(f"char {name}[{block.size}] = {_quoted(text)};")
        else:
            self.lines.append(f"char *{name} = strcpy(calloc({block.size}, 1), {_quoted(text)});")
        return name

    def _declare(self, call: Call, at: int, stem: str, zeroed: bool) -> None:
        parameter, key = call.operation.parameters[at], (call.number, at)
        name, kind = self._name(key, stem), parameter.type
        target = kind.to if isinstance(kind, Pointer) else kind
        if parameter.kind is Kind.NUMBERS:
            is_freed = not self.session.made[key][0].alive
            start = f" = calloc({ROOM}, sizeof *{name})" if is_freed else f"[{ROOM}] = {{0}}"
            self.lines.append(f"{_declared(kind if is_freed else target, name)}{start};")
        elif parameter.kind in (Kind.SLOT, Kind.PLACE):
            self.lines.append(f"{_declared(target, name)} = NULL;")
        elif zeroed and self._is_pointer(key):
            self.lines.append(f"{_declared(Pointer(target), name)} = calloc(1, sizeof *{name});")
        else:
            self.lines.append(f"{_declared(target, name)}{' = {0}' * zeroed};")
