"""Binds the names that declarations introduce, and links them."""

from __future__ import annotations

import re

from pycparser import c_ast

from invgen.c import types
from invgen.c.lower import initializers
from invgen.c.lower.declarators import CONVENTIONS, INFERRED, RESTRICTED, Declarators
from invgen.c.read import attributes
from invgen.c.read.attributes import Attribute
from invgen.c.read.syntax import Node, span_of
from invgen.c.symbols import Alias, Binding, Linked, Scope, Symbol
from invgen.c.types import Array, Integer, NotModelled, Opaque, Pointer, Record, Signature, Type

_SECTION = re.compile(r'"+([\w.,]+)"+')
_WRITABLE = re.compile(r"\w.*|\.(?:[st]?data|[st]?bss|noinit).*")
"""The names of sections that a loader leaves open to writing."""


class Declarations(Declarators):
    offset = 0
    """Where in its translation unit the function or the declaration that is being read ends."""
    system = False
    """It lies in a system header."""

    def lookup(self, name: str) -> Binding | None:
        """A function's body is read after the whole file, but sees only what was declared before it."""
        found = self.scope.find(name)
        while isinstance(found, Linked) and found.offset > self.offset:
            found = found.earlier
        return found

    def is_constant(self, node: Node) -> bool:
        """Whether the declarator makes a `const` object."""
        alias = self.alias_of(node)
        while isinstance(node, c_ast.ArrayDecl):
            node = node.type
        inner = node.type if isinstance(node, c_ast.TypeDecl) else None
        copies = (
            isinstance(inner, c_ast.TypeOf)
            and inner.op == "typeof"
            and isinstance(inner.expr, c_ast.Typename)
        )
        if inner and copies and self.is_constant(inner.expr.type):
            return True
        return "const" in getattr(node, "quals", ()) or bool(alias and alias.constant)

    def declares_constant(self, node: Node) -> bool:
        """Types here have no qualifiers, so the compiler is asked about those that `typeof` passes on."""
        if self.is_constant(node.type) or "constexpr" in node.storage:
            return True
        base, own = node.type, f"__typeof__({node.name}) *"
        while isinstance(base, c_ast.ArrayDecl | c_ast.TypeDecl):
            base = base.type
        return isinstance(base, c_ast.TypeOf) and not self.agrees(
            f"!__builtin_types_compatible_p({own}, const {own})"
        )

    def alignment(self, node: Node, kind: Type) -> int:
        """What the declaration of a variable asks for beyond its type."""
        return max(self.stated_alignment(node), self.inherited_alignment(node.type, kind) or 1)

    def typedef(self, node: Node) -> None:
        if self.system and attributes.has(self.attributes(node), "transparent_union"):
            self.scope.names[node.name] = Alias(
                types.VOID_POINTER
            )  # Such a parameter takes several pointer types.
            return
        kind = self.declared_type(node)
        constant, signed = self.declares_constant(node), self.is_signed(node.type)
        if isinstance(kind, Record) and kind.name is None:
            kind.name = node.name
        try:
            align = self.stated_alignment(node) or self.inherited_alignment(node.type, kind)
            self.confirm_size(node, kind)
        except NotModelled as problem:
            kind, align = Opaque(str(problem)), None
        self.scope.names[node.name] = Alias(kind, constant, align, signed, self.is_restricted(node.type))

    def confirm_size(self, node: Node, kind: Type) -> None:
        """For what is declared in a way that leaves room for doubt."""
        base = getattr(node.type, "type", None)
        computed = isinstance(base, c_ast.TypeOf | c_ast.InferredType) or getattr(base, "names", ()) == [
            "__auto_type"
        ]
        doubtful = computed or isinstance(kind, Array) or self.attributes(node) or "_Atomic" in node.quals
        if doubtful and types.is_object(kind):
            conditions = [f"sizeof({node.name}) == {self.target.size_of(kind)}"]
            if isinstance(kind, Integer):
                plain = (
                    f"__typeof__((0, *(__typeof__({node.name}) *)0))"  # clang has no cast to an atomic type.
                )
                conditions.append(f"(({plain})-1 < 0) == {kind.scalar.signed:d}")
            if not self.agrees(*conditions):
                raise NotModelled(f"the type that the compiler gives to `{node.name}`")

    def object_type(self, node: Node) -> Type:
        """The type of a variable or a function, as far as its initialiser completes it."""
        if (
            node.name is None
            and isinstance(node.type, c_ast.Struct | c_ast.Union)
            and node.type.decls is None
        ):
            tag = f"{type(node.type).__name__.lower()} {node.type.name}"  # This hides the tag of an outer scope.
            self.scope.names.setdefault(
                tag, self.linker.tagged.setdefault(node.type, Record("union " in tag, tag))
            )
        kind = self.declared_type(node, None)
        if kind == INFERRED and node.init:
            try:
                return types.decayed(self.type_of(node.init))
            except NotModelled as problem:
                return Opaque(str(problem))
        return kind

    def completed(self, kind: Type, initializer: Node) -> Type:
        """An array of unknown size takes it from its initialiser."""
        if initializer and isinstance(kind, Array) and kind.count is None and kind.length is None:
            try:
                return Array(kind.item, initializers.flatten(self, kind, initializer).length)
            except NotModelled as problem:
                return Opaque(str(problem))
        return kind

    def name_constant(self, node: Node, kind: Type) -> bool:
        """Binds a `constexpr` number to its value."""
        if "constexpr" not in node.storage or not isinstance(kind, Integer | types.Real):
            return False
        try:
            self.constant(node.init)
        except NotModelled:
            return False
        self.scope.names[node.name] = self.convert(self.value(node.init), kind)
        return True

    def link(self, node: Node, kind: Type) -> Symbol:
        """Declares a function, a global or a static local."""
        span = span_of(node) or self.span
        earlier, function = self.lookup(node.name), isinstance(kind, Signature)
        is_static = "static" in node.storage or "constexpr" in node.storage
        if not isinstance(earlier, Linked) or earlier.offset < 0:  # A static local has no linkage.
            earlier = None
        if is_static and self.scope.parent:
            symbol, earlier, offset = self.linker.symbol(node, node.name, kind, span), None, -1
        else:
            if earlier:
                symbol = earlier.symbol
            elif is_static:
                symbol = self.linker.symbol((self.scope, node.name), node.name, kind, span)
            else:
                symbol = self.linker.external(node.name, self.scope.origin.path, kind, span)
            offset = self.offset
        vague = kind.params is None if isinstance(kind, Signature) else not types.is_object(kind)
        if vague and earlier and not isinstance(kind, Opaque):
            kind = earlier.type
        self.scope.names[node.name] = Linked(symbol, kind, offset, earlier)
        if not function and (node.init or "extern" not in node.storage):
            kind = self.completed(kind, node.init)
            if symbol.defined and not earlier and self._sizes_differ(kind, symbol.type):
                symbol.problem = f"`{node.name}`, which two files define with different sizes,"
            symbol.type, symbol.defined, symbol.constant = kind, True, self.declares_constant(node)
            self.scope.names[node.name] = Linked(symbol, kind, offset, earlier)
            if node.init:
                symbol.definition, symbol.scope, symbol.span = node.init, self._frozen_scope(), span
                symbol.offset = self.offset
        elif not symbol.defined:
            symbol.type, symbol.constant = kind, not function and self.is_constant(node.type)
        if isinstance(node.type, c_ast.FuncDecl) and node.type.args:
            names = tuple(getattr(param, "name", None) for param in node.type.args.params)
            symbol.parameters = names if any(names) else symbol.parameters
            symbol.writable = frozenset(
                n for n, p in enumerate(node.type.args.params) if self._may_be_written(p)
            )
            symbol.nonnull |= {n for n, param in enumerate(node.type.args.params) if self._is_nonnull(param)}
        if not function and self.is_restricted(node.type):
            symbol.problem = RESTRICTED
        symbol.static |= is_static
        symbol.system |= self.system and not symbol.defined
        symbol.returns &= "_Noreturn" not in node.funcspec
        symbol.problem = symbol.problem or self.scope.origin.pragmas.problems.get(node.name)
        symbol.weak |= attributes.has(self.attributes(node), "weak")
        try:
            symbol.align = max(symbol.align, self.alignment(node, kind))
            for attribute in self.attributes(node):
                self._apply(attribute, symbol, kind)
            self.confirm_size(node, kind)
        except NotModelled as problem:
            symbol.problem = str(problem)
        return symbol

    def _sizes_differ(self, *kinds: Type) -> bool:
        return len({self.target.size_of(kind) for kind in kinds if types.is_object(kind)}) > 1

    def _may_be_written(self, param: Node) -> bool:
        declarator: Node = getattr(param, "type", None)
        is_pointer = isinstance(declarator, c_ast.PtrDecl | c_ast.ArrayDecl)
        return not isinstance(param, c_ast.EllipsisParam) and not (
            is_pointer and self.is_constant(declarator.type)
        )

    def _is_nonnull(self, param: Node) -> bool:
        is_promised = "static" in getattr(getattr(param, "type", None), "dim_quals", ())
        return is_promised or attributes.has(self.attributes(param), "nonnull")

    def _apply(self, attribute: Attribute, symbol: Symbol, kind: Type) -> None:
        name, text = attribute.name, "".join(getattr(arg, "value", "") for arg in attribute.args)
        if name == "section":
            section = _SECTION.fullmatch(text)
            if not section or not (
                isinstance(kind, Signature) or symbol.constant or _WRITABLE.fullmatch(section[1])
            ):
                raise NotModelled(f"the section of `{symbol.name}`")
        elif name == "malloc":
            symbol.allocates |= not self.system
        elif name in attributes.SIZES:
            if self.target.checks_sizes and not self.system:
                if name != "alloc_size" or not isinstance(kind, Signature):
                    raise NotModelled(f"`{name}` in a build that checks sizes")
                symbol.sized_by = tuple(self.constant(arg) - 1 for arg in attribute.args)
        elif not isinstance(kind, Signature) and name in ("noreturn", "nonnull", "returns_nonnull"):
            raise NotModelled(f"the attribute `{name}` on the pointer `{symbol.name}`")
        elif name == "noreturn":
            symbol.returns = False
        elif name == "returns_nonnull":
            symbol.nonnull |= {-1}
        elif name == "nonnull" and isinstance(kind, Signature):
            every = (
                n
                for n, param in enumerate(kind.params or (types.VOID_POINTER,) * 64)
                if isinstance(param, Pointer)
            )
            symbol.nonnull |= {self.constant(arg) - 1 for arg in attribute.args} or set(every)
        elif name in ("pure", "const"):
            symbol.purity = name
        elif name == "asm" and (
            self.system or re.fullmatch(rf'"+(?:__isoc\d\d_)?{symbol.name}"', text.replace(" ", ""))
        ):
            pass  # The C library picks one of its versions.
        elif name == "optimize" and self.target.strict_aliasing and not self.target.wraps:
            pass  # It can only take away from what the compiler is taken to assume.
        elif name not in ("aligned", "packed", "mode", *CONVENTIONS):
            raise NotModelled(f"`{name}` on the declaration of `{symbol.name}`")

    def _frozen_scope(self) -> Scope:
        """The names visible now, unaffected by later declarations in the enclosing blocks."""
        scope = self.scope
        names: dict[str, Binding] = {}
        while scope.parent:
            names = scope.names | names
            scope = scope.parent
        return Scope(scope.origin, scope, names, self.scope.function, self.offset)
