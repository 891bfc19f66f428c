"""From C files to the IR of what an entry point reaches."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import libc, stand_ins
from invgen.c.lower import calls, initializers, statements
from invgen.c.lower.builder import carrier
from invgen.c.read import source, syntax
from invgen.c.read.annotations import Annotations, read
from invgen.c.read.syntax import Node
from invgen.c.symbols import Alias, Linker, Scope, Symbol
from invgen.c.types import NotModelled, Signature
from invgen.errors import InputError, Span
from invgen.ir import effects as order
from invgen.ir import facts, flow
from invgen.layout import BYTE, Layouts, Scalar
from invgen.settings import Settings

_PYTHON_FRAMES = 12_000
"""Enough for `syntax.MAX_NESTING` brackets, and for chains of a few thousand operators or `else if`s."""


@contextmanager
def _deep_recursion(path: str) -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _PYTHON_FRAMES))
    try:
        yield
    except RecursionError:
        raise InputError(f"{path}: a declaration nests too deeply") from None
    finally:
        sys.setrecursionlimit(limit)


def load(path: str, settings: Settings) -> Unit:
    """Reads a file, and `settings.units` for their definitions."""
    linker = Linker()
    with _deep_recursion(path):
        defined = _read(linker, path, settings)
        for other in settings.units:
            _read(linker, other, settings)
    return Unit(linker, defined, path, settings)


def _reader(linker: Linker, scope: Scope, span: Span) -> statements.Statements:
    """Evaluates the constant expressions that lie outside functions."""
    reader = statements.Statements(linker, Symbol("", "", Signature(types.VOID, ()), span, scope=scope))
    reader.scope = scope
    return reader


def _read(linker: Linker, path: str, settings: Settings) -> tuple[str, ...]:
    """Declares all that a translation unit holds, and gives the functions that the file itself defines."""
    parser = syntax.Parser()
    scope = Scope(parser)
    scope.names.update((name, Alias(types.Opaque(f"the type {name}"))) for name in syntax.BUILTIN_TYPES)
    reader = _reader(linker, scope, Span(path, 1))
    defined = []
    compiles = False
    for chunk in source.needed(source.split(source.preprocess(path, settings), path)):
        try:
            nodes = parser.parse(chunk)
        except InputError as error:
            if not compiles:
                source.compiler(path, settings, "-fsyntax-only")  # raises, with a better message, on bad C
                compiles = True
            nodes = _without_body(parser, chunk, error)
        for node in nodes:
            if isinstance(node, c_ast.Typedef):
                reader.typedef(node)
            elif isinstance(node, c_ast.FuncDef):
                symbol = _define(reader, node, parser.end)
                if chunk.own:
                    defined.append(symbol.key)
            elif isinstance(node, c_ast.Decl):
                kind = reader.declared_type(node)
                if node.name:
                    reader.link(node, kind)
    return tuple(dict.fromkeys(defined))


def _without_body(parser: syntax.Parser, chunk: source.Chunk, error: InputError) -> list[Node]:
    """Valid C that the parser cannot read spoils only the function that holds it."""
    if chunk.body is None:
        if chunk.system:
            return []
        raise error
    where = str(error).partition(": ")[0].rpartition(":")[2]
    body = f'{{ {syntax.UNSUPPORTED}("the syntax, size or depth of nesting at line {where}"); }}'
    return parser.parse(chunk._replace(text=chunk.text[: chunk.body] + body))


def _define(reader: statements.Statements, node: Node, end: Span) -> Symbol:
    kind = reader.declared_type(node.decl)
    if not isinstance(kind, Signature):
        kind = Signature(types.Opaque(f"the type of `{node.decl.name}`"), None)
    symbol = reader.link(node.decl, kind)
    span = syntax.span_of(node.decl) or end
    if symbol.defined and "inline" not in node.decl.funcspec:
        raise InputError(f"{span}: `{symbol.name}` is already defined at {symbol.span}")
    symbol.type, symbol.span, symbol.end = kind, span, end
    symbol.defined, symbol.definition, symbol.scope = True, node, reader.scope
    return symbol


class Unit:
    """A parsed program. Functions are lowered when an entry point first reaches them."""

    def __init__(self, linker: Linker, defined: tuple[str, ...], path: str, settings: Settings) -> None:
        self.defined = defined
        """The functions that the file itself defines, in order."""
        self._linker, self._path, self._settings = linker, path, settings
        self._comments: dict[str, Annotations] = {}
        self._lowered: dict[tuple[str, frozenset[Node]], statements.Lowered] = {}
        linker.is_promised = lambda symbol: self._contract(symbol) is not None

    @property
    def symbols(self) -> Mapping[str, Symbol]:
        """The functions and globals, by key."""
        return self._linker.symbols

    def has(self, name: str) -> bool:
        symbol = self._linker.symbols.get(name)
        return symbol is not None and symbol.defined and isinstance(symbol.type, Signature)

    def program(self, entry: str) -> ir.Program:
        if not self.has(entry):
            raise InputError(f"no function `{entry}` is defined")
        with _deep_recursion(self._path):
            return self._program(entry)

    def _lower(self, key: str, conflicts: frozenset[Node] = frozenset()) -> statements.Lowered:
        if (key, conflicts) not in self._lowered:
            self._lowered[key, conflicts] = statements.lower(
                self._linker, self._linker.symbols[key], conflicts
            )
        return self._lowered[key, conflicts]

    def _program(self, entry: str) -> ir.Program:
        linker = self._linker
        functions: dict[str, ir.Function] = {}
        externs: dict[str, ir.Extern] = {}
        variables: dict[str, ir.Global] = {}
        trusted: dict[str, ir.Function] = {}
        problems = list(linker.startup)
        work, seen = [entry], {entry}
        for key in work:
            symbol = linker.symbols[key]
            used: list[ir.Expr] = []
            try:
                if not isinstance(symbol.type, Signature):
                    variables[key] = self._global(symbol)
                    used = [value for _, _, value in variables[key].initial or ()]
                elif key != entry and (role := stand_ins.named_role(symbol.name, self._settings)):
                    extern, sure = self._extern(symbol, symbol.type), symbol.name in self._settings.never_fail
                    trusted[key] = stand_ins.acting(role, extern, symbol.name, sure)
                    externs[key] = extern
                elif (contract := self._contract(symbol)) is not None:
                    externs[key] = self._extern(symbol, symbol.type)
                    externs[ir.PROMISE] = ir.Extern(ir.PROMISE, symbol.span, (), None)
                    used = stand_ins.named_globals(contract, externs[key], linker.symbols.values())
                    trusted[key] = stand_ins.promising(externs[key], used)
                elif symbol.defined or calls.is_inline(symbol, symbol.type):
                    functions[key] = self._lower(key).function
                    used = [e for instruction in functions[key].code for e in facts.operands(instruction)]
                else:
                    externs[key] = self._extern(symbol, symbol.type)
            except NotModelled as problem:
                problems.append((symbol.span, f"{problem} (in `{symbol.name}`)"))
            for other in reversed(facts.addresses(used)):
                if other in linker.symbols and other not in seen:
                    seen.add(other)
                    work.append(other)
        program = ir.Program(entry, functions, externs, variables, Layouts())
        if entry == "main" and functions[entry].live[0]:
            problems.append((functions[entry].span, "the use of the parameters of `main`"))
        if problems:
            span, what = problems[0]
            refusal = flow.Line(ir.Unsupported(f"{what} is not modelled"), span, ())
            function = statements.lower(linker, linker.symbols[entry], refusal=refusal).function
            program = ir.Program(entry, {entry: function}, {}, {}, Layouts())
        else:
            self._settle_order(program, functions)
            hooks = (
                {} if entry == "main" else dict(stand_ins.for_pointers(functions.values(), linker.symbols))
            )
            program = replace(
                program,
                functions=functions | trusted | {function.name: function for function in hooks.values()},
                externs={key: extern for key, extern in externs.items() if key not in trusted},
                stand_ins={use: function.name for use, function in hooks.items()},
            )
        self._collect_layouts(program)
        return program

    def _contract(self, symbol: Symbol) -> str | None:
        """The text of both clauses, for a function with neither a body nor a model."""
        for file in () if symbol.defined or libc.knows(symbol.name) else (self._path, symbol.span.file):
            if file not in self._comments and os.path.isfile(file):
                self._comments[file] = read(file)
            if file in self._comments and (found := self._comments[file].contracts.get(symbol.key)):
                if not found.requires or not found.ensures:
                    raise InputError(
                        f"{symbol.span}: `{symbol.name}` has no body, so it needs both `requires` and `ensures`"
                    )
                return f"{found.requires.text} {found.ensures.text}"
        return None

    def _settle_order(self, program: ir.Program, functions: dict[str, ir.Function]) -> None:
        effects = None
        for key in functions:
            conflicts = set()
            for node, operands in self._lower(key).unsequenced.items():
                if sum(map(bool, operands)) > 1:
                    effects = effects or order.Effects(program)
                    if effects.conflict(operands):
                        conflicts.add(node)
            functions[key] = self._lower(key, frozenset(conflicts)).function

    def _global(self, symbol: Symbol) -> ir.Global:
        variable = ir.Variable(symbol.key, symbol.name, self._linker.flattener.layout(symbol.type), True)
        if symbol.text is not None:
            return ir.Global(variable, tuple(_characters(0, symbol.text)), True)
        if not symbol.definition:
            return ir.Global(variable, () if symbol.defined else None, symbol.constant)
        assert symbol.scope
        reader = _reader(self._linker, symbol.scope, symbol.span)
        initial: dict[int, tuple[int, Scalar, ir.Expr]] = {}
        for part, item in initializers.flatten(reader, symbol.type, symbol.definition).items:
            if isinstance(item, bytes):
                initial.update((cell[0], cell) for cell in _characters(part.offset, item))
                continue
            value = reader.convert(reader.value(item), part.type)
            if part.bits and isinstance(value.expr, ir.Const):
                _set_bits(initial, 8 * part.offset + part.bits[0], part.bits[1], value.expr.value)
                continue
            if reader.lines or part.bits or isinstance(part.type, types.Record):
                raise NotModelled("a static initialiser of this form")
            initial[part.offset] = part.offset, types.scalar_of(part.type), value.expr
        return ir.Global(variable, tuple(initial.values()), symbol.constant)

    def _extern(self, symbol: Symbol, signature: Signature) -> ir.Extern:
        field = self._linker.flattener.field
        kinds, result = list(signature.params or ()), signature.result
        names = dict(enumerate(symbol.parameters))
        if isinstance(result, types.Record):
            kinds, result, names = [result, *kinds], types.VOID, dict(enumerate(symbol.parameters, 1))
        params = tuple(field(names.get(i) or f"arg{i}", carrier(kind)) for i, kind in enumerate(kinds))
        return ir.Extern(
            symbol.key, symbol.span, params, None if result == types.VOID else field("result", result)
        )

    def _collect_layouts(self, program: ir.Program) -> None:
        flattener = self._linker.flattener
        work = [item.variable.layout for item in program.globals.values()]
        fields = [field for extern in program.externs.values() for field in (*extern.params, extern.result)]
        for function in program.functions.values():
            work += [variable.layout for variable in function.variables.values()]
            work += [i.layout for i in function.code if isinstance(i, ir.Label)]
            fields.append(function.result)
        work += [flattener.layout(flattener.types[f.target]) for f in fields if f and f.target]
        for layout in work:
            if layout.name not in program.layouts.named:
                program.layouts.add(layout)
                names = [f.target for f in layout.pointers if f.target] + [m[2] for m in layout.members]
                work += [flattener.layout(flattener.types[name]) for name in names]


def _set_bits(initial: dict[int, tuple[int, Scalar, ir.Expr]], first: int, width: int, value: int) -> None:
    """Byte by byte, since the integer around a bit-field may overlap other members."""
    for index in range(width):
        offset, shift = divmod(first + index, 8)
        old = initial.get(offset, (0, BYTE, ir.Const(0)))[2]
        byte = old.value if isinstance(old, ir.Const) else 0
        initial[offset] = offset, BYTE, ir.Const(byte & ~(1 << shift) & 255 | (value >> index & 1) << shift)


def _characters(offset: int, text: bytes) -> Iterator[tuple[int, Scalar, ir.Expr]]:
    char = types.CHAR.scalar
    return ((offset + index, char, ir.Const(char.wrap(code))) for index, code in enumerate(text))
