"""Program points, and the names that a formula or a snapshot may use at each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from invgen import ir
from invgen.errors import Span
from invgen.layout import POINTER, Field, Layout

GLOBAL = -1
"""The frame number of a global."""
ENTRY, EXIT = -1, -2
"""The places of a function's precondition and postcondition."""

REMEMBERED = "old$"
"""Starts a logical variable that only records a value. The caller keeps every other as a root."""

Point = tuple[tuple[str, int], ...]
"""A call stack, outermost first: each function with the place of its call, then of the cut point."""


def entry_of(function: str) -> Point:
    return ((function, ENTRY),)


def exit_of(function: str) -> Point:
    return ((function, EXIT),)


def owner_of(point: Point) -> str:
    """The function whose proof it belongs to."""
    return point[0][0]


def function_of(point: Point) -> str:
    """The function in whose code it lies."""
    return point[-1][0]


def place_of(point: Point) -> int:
    """`ENTRY`, `EXIT`, or the number of an instruction."""
    return point[-1][1]


def is_in_code(point: Point) -> bool:
    return place_of(point) >= 0


def moved(point: Point, place: int) -> Point:
    """In the same call."""
    return (*point[:-1], (function_of(point), place))


class Name(NamedTuple):
    """Something that a formula can mention."""

    field: Field
    """Its text (`p`, `list.head`, `main::p`, `&list`, `old(p)`), type, and offset inside the variable."""
    kind: Literal["register", "memory", "address", "old", "result"]
    frame: int
    key: str
    live: bool
    layout: Layout | None = None
    """Of the variable, if it lies in memory and is not constant."""


class Site(Struct, frozen=True):
    point: Point
    span: Span
    names: dict[str, Name]

    @property
    def arrays(self) -> dict[str, Layout]:
        """The variables that hold arrays and may change, by their addresses."""
        return {
            t: n.layout for t, n in self.names.items() if n.kind == "address" and n.layout and n.layout.arrays
        }


def site(program: ir.Program, point: Point, functions: Iterable[str] | None = None) -> Site:
    """The names at `point`. A caller's are written `caller::name`; a hidden variable gains a `'`.

    In a contract a parameter stands for its value on entry. At a loop that value is `old(name)`.
    The addresses of `functions` are named too; by default those of all.
    """
    names: dict[str, Name] = {}
    taken: set[str] = {"result"} if point[-1][1] in (ENTRY, EXIT) else set()

    def add(variable: ir.Variable, frame: int, prefix: str, live: bool, leaves: bool = True) -> None:
        text = prefix + variable.name
        while text in taken or text in RESERVED:
            text += "'"
        taken.add(text)
        if not variable.in_memory:
            kind: Literal["old", "register"] = "old" if point[-1][1] == EXIT else "register"
            names[text] = Name(variable.value._replace(name=text), kind, frame, variable.key, live)
            return
        address = Field("&" + text, 0, POINTER, variable.layout.name)
        names[address.name] = Name(
            address, "address", frame, variable.key, True, variable.layout if leaves else None
        )
        for leaf in variable.layout.fields if leaves else ():
            path = _path(text, variable, leaf)
            names[path] = Name(leaf._replace(name=path), "memory", frame, variable.key, True, variable.layout)

    function, place = program.functions[point[-1][0]], point[-1][1]
    if place < 0:
        for key in function.params:
            add(function.variables[key], 0, "", place == ENTRY)
        if place == EXIT and function.result:
            names["result"] = Name(function.result._replace(name="result"), "result", 0, "", True)
    else:
        for frame in reversed(range(len(point))):
            owner, pc = program.functions[point[frame][0]], point[frame][1]
            top = frame == len(point) - 1
            live = owner.live[pc] if top else _live_across(owner, pc)
            for key in reversed(owner.scope[pc]):
                add(owner.variables[key], frame, "" if top else owner.name + "::", key in live)
        outermost = program.functions[point[0][0]]
        for key in outermost.params:
            variable = outermost.variables[key]
            text = f"old({variable.name})"
            names[text] = Name(variable.value._replace(name=text), "old", 0, key, False)
    for item in program.globals.values():
        add(item.variable, GLOBAL, "", True, leaves=not item.constant)
    for key in (*program.functions, *program.externs) if functions is None else functions:
        text = "&" + key
        while text in names:
            text += "'"
        names[text] = Name(Field(text, 0, POINTER), "address", GLOBAL, key, True)
    return Site(point, function.span if place < 0 else function.spans[place], names)


RESERVED = frozenset({"NULL", "emp", "exists", "this", "old", "false", "_"})
"""Words of the formula language. A variable so named gains a `'`."""


def _path(text: str, variable: ir.Variable, leaf: Field) -> str:
    if leaf.name == "[0]" and not variable.layout.name.endswith("]"):
        return text
    return text + leaf.name if leaf.name.startswith("[") else f"{text}.{leaf.name}"


def _live_across(function: ir.Function, pc: int) -> frozenset[str]:
    call = function.code[pc]
    assert isinstance(call, ir.Call)
    return function.live[pc + 1] - {call.dst}
