"""Reads declarators into types, and binds the names that declarations introduce."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.lower import initializers
from invgen.c.lower.operations import Operations
from invgen.c.read.syntax import Attributes, Node, span_of
from invgen.c.symbols import Alias, Binding, Linked, Linker, Scope, Symbol, Value, integer
from invgen.c.types import Array, Member, NotModelled, Opaque, Pointer, Record, Signature, Type
from invgen.errors import Span

_CHANGES_TYPE = ("mode", "vector_size", "transparent_union", "scalar_storage_order", "ms_struct", "copy")
_VARIABLE_LENGTH = Opaque("a variable-length array")
_RUN_SECTION = re.compile("init|fini|[cd]tors")


class Declarations(Operations, ABC):
    def __init__(self, linker: Linker, scope: Scope, span: Span) -> None:
        super().__init__(linker, span)
        self.scope = scope

    @abstractmethod
    def value(self, node: Node) -> Value: ...

    @abstractmethod
    def type_of(self, node: Node) -> Type:
        """The type of an expression, before arrays and functions decay."""

    def constant(self, node: Node) -> int:
        with self.unevaluated() as emitted:
            value = self.value(node)
        if emitted or not isinstance(value.expr, ir.Const):
            raise NotModelled("a constant expression of this form")
        return value.expr.value

    def resolve(self, node: Node) -> Type:
        """The type that a declarator or type name spells."""
        match node:
            case c_ast.TypeDecl() | c_ast.Typename() | c_ast.Decl() | c_ast.Typedef():
                return self.resolve(node.type)
            case c_ast.IdentifierType():
                named = self.scope.find(node.names[0])
                if isinstance(named, Alias):
                    return named.type
                return types.basic(node.names)
            case c_ast.PtrDecl():
                return Pointer(self.resolve(node.type))
            case c_ast.ArrayDecl():
                return self._array(node)
            case c_ast.FuncDecl():
                return self._signature(node)
            case c_ast.Struct() | c_ast.Union():
                return self._record(node)
            case c_ast.Enum():
                return self._enum(node)
            case c_ast.TypeOf():
                return (
                    self.resolve(node.expr)
                    if isinstance(node.expr, c_ast.Typename)
                    else self.type_of(node.expr)
                )
        return Opaque(f"a type of the form {type(node).__name__}")

    def attributes(self, declaration: Node) -> Attributes:
        node = declaration.type
        while isinstance(node, c_ast.PtrDecl | c_ast.ArrayDecl | c_ast.FuncDecl):
            node = node.type
        return self.scope.parser.attributes(node) if isinstance(node, c_ast.TypeDecl) else {}

    def declared_type(self, declaration: Node, affects_layout: bool = False) -> Type:
        """The type with its attributes. Alignment matters only for members and typedefs."""
        try:
            kind = self.resolve(declaration)
            attributes = self.attributes(declaration)
            _refuse(attributes, _CHANGES_TYPE)
            if affects_layout:
                _refuse(attributes, ("packed",))
                if "aligned" in attributes and _alignment(attributes) != types.align_of(kind):
                    raise NotModelled("the attribute `aligned` on a member or typedef")
                if getattr(declaration, "align", None):
                    raise NotModelled("`_Alignas` on a member")
        except NotModelled as problem:
            return Opaque(str(problem))
        return kind

    def _array(self, node: Node) -> Type:
        item = self.resolve(node.type)
        try:
            count = self.constant(node.dim) if node.dim else None
        except NotModelled:
            return _VARIABLE_LENGTH
        return Opaque("an array of negative size") if count and count < 0 else Array(item, count)

    def refuse_variable_length(self, kind: Type) -> None:
        """Even behind a pointer, the size of such an array is code that runs where the type is written."""
        while isinstance(kind, Pointer | Array):
            kind = kind.to if isinstance(kind, Pointer) else kind.item
        if kind == _VARIABLE_LENGTH:
            raise NotModelled(_VARIABLE_LENGTH.reason)

    def parameter_type(self, declaration: Node) -> Type:
        if isinstance(declaration.type, c_ast.ArrayDecl):
            return Pointer(self.resolve(declaration.type.type))
        return types.decayed(self.declared_type(declaration))

    def _signature(self, node: Node) -> Type:
        result = self.resolve(node.type)
        params = node.args.params if node.args else []
        if not params or isinstance(params[0], c_ast.ID):
            return Signature(result, None)
        kinds = [self.parameter_type(p) for p in params if not isinstance(p, c_ast.EllipsisParam)]
        return Signature(result, () if kinds == [types.VOID] else tuple(kinds), len(kinds) < len(params))

    def _record(self, node: Node) -> Type:
        union = isinstance(node, c_ast.Union)
        tag = node.name and f"{'union' if union else 'struct'} {node.name}"
        known = self.linker.tagged.get(node)
        visible = tag and (self.scope.find(tag) if node.decls is None else self.scope.names.get(tag))
        if node.decls is None and isinstance(visible, Record):
            return visible
        record = known or visible
        if not isinstance(record, Record):
            record = Record(union, tag)
        self.linker.tagged[node] = record
        if tag:
            self.scope.names[tag] = record
        if node.decls is not None:
            # Read again even if known: the members may declare tags and enumerators in this scope.
            declared = [(d, self.declared_type(d, True)) for d in node.decls if isinstance(d, c_ast.Decl)]
            try:
                self._define(record, declared, self.scope.parser.attributes(node))
            except NotModelled as problem:
                record.problem = str(problem)
        return record

    def _define(self, record: Record, declared: list[tuple[Node, Type]], attributes: Attributes) -> None:
        _refuse(attributes, _CHANGES_TYPE)
        members = [
            Member(d.name, kind, bits=(0, self.constant(d.bitsize)) if d.bitsize else None)
            for d, kind in declared
            if d.name or d.bitsize or (isinstance(kind, Record) and kind.name is None)
        ]
        pack = 1 if "packed" in attributes else int(attributes.get("pack", 0)) or None
        record.define(members, pack, _alignment(attributes) if "aligned" in attributes else 1)

    def _enum(self, node: Node) -> Type:
        tag = f"enum {node.name}"
        if node.values is None:
            known = self.scope.find(tag)
            return known if isinstance(known, types.Integer | Opaque) else Opaque(f"the incomplete {tag}")
        values = [-1]
        kind: Type
        try:
            for item in node.values.enumerators:
                values.append(self.constant(item.value) if item.value else values[-1] + 1)
                self.scope.names[item.name] = integer(values[-1])
            low, high = min(values[1:]), max(values[1:])
            fitting = (types.UNSIGNED, types.INT, types.SIZE, types.LONG)
            kind = next((t for t in fitting if t.scalar.low <= low and high <= t.scalar.high), types.LONG)
            for item, value in zip(node.values.enumerators, values[1:], strict=True):
                if value != types.INT.scalar.wrap(value):
                    self.scope.names[item.name] = integer(value, kind)
            if node.underlying_type or self.scope.parser.attributes(node):
                raise NotModelled("an enum with an attribute or a fixed type")
        except NotModelled as problem:
            kind = Opaque(str(problem))
        self.scope.names[tag] = kind
        return kind

    def is_constant(self, node: Node) -> bool:
        """Whether the declarator makes a `const` object."""
        while isinstance(node, c_ast.ArrayDecl):
            node = node.type
        if "const" in getattr(node, "quals", ()):
            return True
        if isinstance(node, c_ast.TypeDecl) and isinstance(node.type, c_ast.IdentifierType):
            named = self.scope.find(node.type.names[0])
            return isinstance(named, Alias) and named.constant
        return False

    def typedef(self, node: Node) -> None:
        kind = self.declared_type(node, affects_layout=True)
        if isinstance(kind, Record) and kind.name is None:
            kind.name = node.name
        self.scope.names[node.name] = Alias(kind, self.is_constant(node.type))

    def completed(self, kind: Type, initializer: Node) -> Type:
        """An array of unknown size takes it from its initialiser."""
        if initializer and isinstance(kind, Array) and kind.count is None:
            try:
                return Array(kind.item, initializers.flatten(self, kind, initializer).length)
            except NotModelled as problem:
                return Opaque(str(problem))
        return kind

    def link(self, node: Node, kind: Type) -> Symbol:
        """Declares a function, a global or a static local."""
        span = span_of(node) or self.span
        earlier = self.scope.find(node.name)
        function = isinstance(kind, Signature)
        if "static" in node.storage and self.scope.parent:
            symbol, earlier = self.linker.symbol(node, node.name, kind, span), None
        elif isinstance(earlier, Linked):
            symbol = earlier.symbol
        else:
            identity = (self.scope, node.name) if "static" in node.storage else node.name
            symbol = self.linker.symbol(identity, node.name, kind, span)
        vague = kind.params is None if isinstance(kind, Signature) else not types.is_object(kind)
        if vague and isinstance(earlier, Linked):
            kind = earlier.type
        self.scope.names[node.name] = Linked(symbol, kind)
        if not function and (node.init or "extern" not in node.storage):
            symbol.type = kind = self.completed(kind, node.init)
            symbol.defined, symbol.constant = True, self.is_constant(node.type)
            self.scope.names[node.name] = Linked(symbol, kind)
            if node.init:
                symbol.definition, symbol.scope, symbol.span = node.init, self._frozen_scope(), span
        elif not symbol.defined:
            symbol.type = kind
        if isinstance(node.type, c_ast.FuncDecl) and node.type.args:
            names = tuple(getattr(param, "name", None) for param in node.type.args.params)
            symbol.parameters = names if any(names) else symbol.parameters
        symbol.static |= "static" in node.storage
        symbol.returns &= "_Noreturn" not in node.funcspec and "noreturn" not in self.attributes(node)
        for name, argument in self.attributes(node).items():
            if name in ("constructor", "destructor") or (name == "section" and _RUN_SECTION.search(argument)):
                self.linker.startup.append((span, f"the attribute `{name}`"))
            elif name in ("alias", "weakref", "ifunc", "asm", "weak"):
                symbol.problem = f"`{name}` on the declaration of `{node.name}`"
        return symbol

    def _frozen_scope(self) -> Scope:
        """The names visible now, unaffected by later declarations in the enclosing blocks."""
        scope = self.scope
        names: dict[str, Binding] = {}
        while scope.parent:
            names = scope.names | names
            scope = scope.parent
        return Scope(scope.parser, scope, names)


def _refuse(attributes: Attributes, names: tuple[str, ...]) -> None:
    for name in names:
        if name in attributes:
            raise NotModelled(f"the attribute `{name}`")


def _alignment(attributes: Attributes) -> int:
    text = attributes["aligned"].strip("() ") or "16"
    if not text.isdigit() or not int(text):
        raise NotModelled("the attribute `aligned` with a computed argument")
    return int(text)
