"""Names in scope, and the functions and globals that the translation units share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from invgen import ir
from invgen.c import types
from invgen.c.layouts import Flattener
from invgen.c.read.claims import Claims
from invgen.c.read.pragmas import Pragmas
from invgen.c.read.syntax import Node, Parser
from invgen.c.target import Target
from invgen.c.types import Type
from invgen.errors import Span
from invgen.ir import fold


class Value(NamedTuple):
    """The result of a C expression. That of a struct is its address."""

    expr: ir.Expr
    type: Type


NOTHING = Value(fold.ZERO, types.VOID)


def integer(value: int, kind: Type = types.INT) -> Value:
    return Value(ir.Const(value), kind)


class Local(Struct, frozen=True):
    key: str
    type: Type
    declaration: Node


class Alias(Struct, frozen=True):
    """A typedef."""

    type: Type
    constant: bool = False
    align: int | None = None
    """What an attribute gives it in place of the type's own."""
    signed: bool = False
    """It was spelt with `signed`, or names an enum, so no flag makes a bit-field of it unsigned."""
    restricted: bool = False


class Symbol(Struct, eq=False):
    """A function, or an object that lives as long as the program."""

    key: str
    name: str
    type: Type
    span: Span
    defined: bool = False
    constant: bool = False
    definition: Node = None
    """The initialiser, or what parses the function's definition. It is read in `scope`."""
    scope: Scope | None = None
    text: bytes | None = None
    """For a string literal, its bytes."""
    problem: str | None = None
    static: bool = False
    parameters: tuple[str | None, ...] = ()
    """The names that a function's prototype gives them."""
    returns: bool = True
    """False if it is declared `noreturn`."""
    writable: frozenset[int] | None = None
    """The parameters that are not spelt as pointers to `const`, if a prototype lists them."""
    nonnull: frozenset[int] = frozenset()
    """The positions of the parameters that must not be NULL, and -1 for the result."""
    purity: str | None = None
    """`pure` or `const`, if it is declared so."""
    allocates: bool = False
    """It is declared to return a block that nothing else points to."""
    sized_by: tuple[int, ...] = ()
    """The parameters whose product it is declared to allocate, if the build checks that."""
    weak: bool = False
    align: int = 1
    system: bool = False
    """A system header declares it, and nothing else defines it."""
    inline: bool = False
    reads_rest: bool = False
    """Its body uses `va_start`."""
    words: int = 0
    """For a function, a hash of its body."""
    published: bool = False
    """A header declares it."""
    offset: int = 0
    """Where its definition ends in the text of its translation unit."""
    spoilt: tuple[Span, str] | None = None
    """What keeps a function's whole body from being modelled."""

    @property
    def path(self) -> str | None:
        """The translation unit that defines it."""
        return self.scope.origin.path if self.scope else None


class Linked(Struct, frozen=True):
    """A symbol, with the type that one declaration gives it."""

    symbol: Symbol
    type: Type
    offset: int = 0
    earlier: Linked | None = None
    """The declaration before this one, which is all that a function between the two can see."""


Binding = Local | Alias | Linked | Value | Type
"""An enumerator is a `Value`. A tag, under a name such as `struct node`, is a `Type`."""


class Origin(NamedTuple):
    """A translation unit. The library's models have no compiler to confirm anything."""

    target: Target
    parser: Parser
    pragmas: Pragmas
    claims: Claims | None
    path: str = ""


class Scope(Struct, eq=False):
    origin: Origin
    parent: Scope | None = None
    names: dict[str, Binding] = field(default_factory=dict)
    function: Symbol | None = None
    """The one that it lies in."""
    horizon: int | None = None
    """A body is read after the whole file, but sees only what was declared up to this offset."""
    since: dict[str, int] = field(default_factory=dict)
    """At file scope, where the first declaration of each name ends."""

    def child(self) -> Scope:
        return Scope(self.origin, self, {}, self.function, self.horizon)

    def find(self, name: str) -> Binding | None:
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.parent
        if scope is None or (self.horizon is not None and scope.since.get(name, 0) > self.horizon):
            return None
        return scope.names[name]


class Linker:
    def __init__(
        self, target: Target, checks_assertions: bool, ambiguous: Mapping[str, Sequence[str]]
    ) -> None:
        self.target, self.checks_assertions, self._ambiguous = target, checks_assertions, ambiguous
        self.providers: dict[str, Callable[[], None]] = {}
        """For a name that another file defines, what reads that file."""
        self.symbols: dict[str, Symbol] = {}
        self.flattener = Flattener(target)
        self.tagged: dict[Node, Type] = {}
        """The type made for each struct, union or enum definition, which may be read several times."""
        self.startup: list[tuple[Span, str]] = []
        """What would run without being called, and is not modelled."""
        self.refusals: list[tuple[Span, str]] = []
        """What else keeps every program that these files are part of from being modelled."""
        self.is_promised: Callable[[Symbol], bool] = lambda symbol: False
        """Whether a function with no body has a contract, or the settings say what it does."""
        self.minds_leaks = True
        self._by_identity: dict[object, Symbol] = {}

    def symbol(self, identity: object, name: str, kind: Type, span: Span) -> Symbol:
        """An external name is its own identity. Static namesakes get numbered keys."""
        if identity not in self._by_identity:
            key, number = name, 1
            while key in self.symbols:
                number += 1
                key = f"{name}__{number}"
            self.symbols[key] = self._by_identity[identity] = Symbol(key, name, kind, span)
        return self._by_identity[identity]

    def external(self, name: str, path: str, kind: Type, span: Span) -> Symbol:
        """What the name means in this file: its own definition, or else the only one."""
        files = self._ambiguous.get(name, ())
        symbol = self.symbol((path, name) if path in files else name, name, kind, span)
        if files and path not in files:
            symbol.problem = f"`{name}`, which is defined in {' and in '.join(files)},"
        return symbol

    def is_ambiguous(self, name: str) -> bool:
        return name in self._ambiguous

    def provide(self, symbol: Symbol) -> None:
        """Reads the file that defines it."""
        if not symbol.static and symbol.name in self.providers:
            self.providers.pop(symbol.name)()

    def defines(self, name: str) -> bool:
        """Whether the program has its own definition of this external name."""
        symbol = self._by_identity.get(name)
        return name in self.providers or (symbol is not None and symbol.defined and not symbol.system)

    def string(
        self, text: bytes, span: Span, owner: object = None, item: types.Integer | None = None
    ) -> Symbol:
        """`text` lacks its terminator. Equal literals are sure to share their bytes only if they have one `owner`."""
        item = item or self.target.char
        kind = types.Array(item, len(text) // item.scalar.size + 1)
        symbol = self.symbol((owner, item, text), f"$str{len(self.symbols)}", kind, span)
        symbol.text, symbol.defined, symbol.constant = text, True, True
        return symbol
