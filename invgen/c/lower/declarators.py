"""Reads declarators into types, and has the compiler confirm them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.lower.operations import Operations
from invgen.c.read import attributes
from invgen.c.read.attributes import Attribute
from invgen.c.read.claims import Claim, literal
from invgen.c.read.syntax import DECLARATORS, Node
from invgen.c.symbols import Alias, Local, Value, integer
from invgen.c.target import Declared
from invgen.c.types import Array, Integer, NotModelled, Opaque, Pointer, Record, Signature, Type
from invgen.ir import effects
from invgen.ir.flow import Mark

INFERRED = Opaque("the type __auto_type")
RESTRICTED = "a `restrict` pointer that lives in memory"
_MODES = {"QI": 1, "byte": 1, "HI": 2, "SI": 4, "DI": 8}
CONVENTIONS = ("stdcall", "fastcall", "thiscall", "regparm", "ms_abi")
ON_TYPES = ("aligned", "packed", "mode", "malloc", *attributes.SIZES, *CONVENTIONS)


class Declarators(Operations, ABC):
    name = ""
    """Of the function being lowered; empty at file scope."""
    after: int | None = None
    """Where the declaration that is being read ends, if a claim can stand there."""
    sole_size: Node = None
    """The declarator of an array whose size is sure to be read only once, so that it may have effects."""
    _shared: frozenset[Node] = frozenset()
    """The specifier of the last member, which the next may share."""

    @abstractmethod
    def value(self, node: Node) -> Value: ...

    @abstractmethod
    def type_of(self, node: Node) -> Type:
        """The type of an expression, before arrays and functions decay."""

    def constant(self, node: Node) -> int:
        if node is None:
            raise NotModelled("this argument of an attribute")
        with self.unevaluated() as emitted:
            value = self.value(node)
        if emitted or not isinstance(value.expr, ir.Const):
            raise NotModelled("a constant expression of this form")
        return value.expr.value

    def attributes(self, node: Node) -> tuple[Attribute, ...]:
        return self.scope.origin.parser.attributes(node)

    # Claims

    def agrees(self, *conditions: str) -> bool:
        """Whether the compiler finds these true after the declaration that is being read."""
        claims = self.scope.origin.claims
        return not claims or self.after is None or claims.holds(Claim(" && ".join(conditions), self.after))

    def agrees_on(self, node: Node, value: int, text: str | None = None) -> bool:
        """Whether the compiler gives this value to the expression, or to `text` in its place."""
        claims, extent = self.scope.origin.claims, self.scope.origin.parser.extents.get(node)
        if not claims or not extent:
            return True
        return claims.holds(Claim(f"({text or claims.text(extent)}) == {literal(value)}", *extent))

    def confirmed(self, node: Node, value: int) -> int:
        if not self.agrees_on(node, value):
            raise NotModelled("a constant to which the compiler gives another value")
        return value

    def _spelling(self, node: Node, keyword: str, is_free: bool) -> str | None:
        """How a claim names the struct, union or enum that is defined here."""
        claims, (start, end) = self.scope.origin.claims, self.scope.origin.parser.extents[node]
        if claims is None:
            return None
        if is_free and not node.name and keyword != "enum" and not self.attributes(node):
            return f"{keyword} {claims.text((start, end))}"  # Its scope may end before the claim stands.
        return f"{keyword} {node.name or claims.tag(start)}"

    # Types

    def resolve(self, node: Node, is_free: bool = False) -> Type:
        """The type that a declarator or type name spells. `is_free`: it is not part of a declaration."""
        match node:
            case c_ast.Typename():
                return self.declared_type(node, ("mode", *CONVENTIONS), True)
            case c_ast.TypeDecl():
                return self.resolve(node.type, is_free)
            case c_ast.IdentifierType():
                named = self.scope.find(node.names[0])
                return named.type if isinstance(named, Alias) else self.target.basic(node.names)
            case c_ast.PtrDecl():
                return Pointer(self.stored(node.type, self.resolve(node.type, is_free)))
            case c_ast.ArrayDecl():
                return self._array(node, is_free)
            case c_ast.FuncDecl():
                return self._signature(node)
            case c_ast.Struct() | c_ast.Union():
                return self._record(node, is_free)
            case c_ast.Enum():
                return self._enum(node)
            case c_ast.TypeOf():
                return self._type_of_operand(node.expr)
            case c_ast.InferredType():
                return INFERRED
        return Opaque(f"a type of the form {type(node).__name__}")

    def operand_type(self, node: Node) -> Type:
        """The type of an operand that is a type name or an expression. Nothing in it runs."""
        with self.unevaluated():
            return self.resolve(node) if isinstance(node, c_ast.Typename) else self.type_of(node)

    def _type_of_operand(self, node: Node) -> Type:
        kind = self.operand_type(node)
        if types.is_variably_modified(kind) and not isinstance(
            node, c_ast.ID
        ):  # The operand is then evaluated.
            self.emit(ir.Unsupported.of("`typeof` of a variable-length array"))
        return kind

    def declared_type(
        self, node: Node, modelled: Sequence[str] | None = ON_TYPES, is_free: bool = False
    ) -> Type:
        """With `modelled`, any other attribute makes the type opaque."""
        try:
            kind = self.resolve(node.type, is_free)
            if modelled is not None:
                attributes.allow(self.attributes(node), modelled)
            for attribute in self.attributes(node):
                if attribute.name == "mode":
                    kind = self._in_mode(kind, attribute)
                elif attribute.name in CONVENTIONS:
                    kind = _called_by(kind, f"{attribute.name} {[*map(self.constant, attribute.args)]}")
        except NotModelled as problem:
            return Opaque(str(problem))
        return kind

    def _in_mode(self, kind: Type, attribute: Attribute) -> Type:
        mode = attributes.plain(getattr(attribute.args[0], "name", "") if attribute.args else "")
        size = self.pointer.size if mode in ("word", "pointer") else _MODES.get(mode)
        if size is None or not isinstance(kind, Integer):
            raise NotModelled(f"the attribute `mode({mode})` on this type")
        return self.target.sized(size, kind.scalar.signed)

    def alias_of(self, node: Node) -> Alias | None:
        """The typedef that a declarator makes an object or an array of."""
        while isinstance(node, c_ast.ArrayDecl | c_ast.TypeDecl):
            node = node.type
        named = self.scope.find(node.names[0]) if isinstance(node, c_ast.IdentifierType) else None
        return named if isinstance(named, Alias) else None

    def is_restricted(self, declarator: Node) -> bool:
        alias = self.alias_of(declarator) if isinstance(declarator, c_ast.TypeDecl) else None
        qualifiers = getattr(declarator, "dim_quals", None) or getattr(declarator, "quals", ())
        return "restrict" in qualifiers or bool(alias and alias.restricted)

    def stored(self, declarator: Node, kind: Type) -> Type:
        """The type of a member, an item or what is pointed to."""
        if isinstance(kind, Pointer) and self.is_restricted(declarator):
            return Opaque(RESTRICTED, self.pointer.size, self.target.align_of(kind))
        return kind

    def natural_alignment(self, node: Node, kind: Type) -> int:
        """Of what a declaration or a type name declares, before its own attributes."""
        return self.inherited_alignment(node.type, kind) or self.target.align_of(kind)

    def inherited_alignment(self, declarator: Node, kind: Type) -> int | None:
        """What a typedef or `_Atomic` gives in place of the type's own."""
        if "_Atomic" in getattr(declarator, "quals", ()) and types.is_object(kind):
            size = self.target.size_of(kind)
            if size in (2, 4, 8, 16) and size > self.target.align_of(kind):
                return size
        alias = self.alias_of(declarator)
        return alias.align if alias else None

    def stated_alignment(self, node: Node) -> int:
        """What `aligned` and `_Alignas` ask for, or 0."""
        found = [
            self.constant(item.args[0]) if item.args else self.target.biggest_alignment
            for item in self.attributes(node)
            if item.name == "aligned"
        ]
        for specifier in getattr(node, "align", None) or ():
            asked = specifier.alignment
            is_type = isinstance(asked, c_ast.Typename)
            found.append(
                self.natural_alignment(asked, self.resolve(asked)) if is_type else self.constant(asked)
            )
        return max(found, default=0)

    def is_signed(self, node: Node) -> bool:
        """Whether the sign of a declarator's type is more than a default."""
        alias, base = self.alias_of(node), getattr(node, "type", None)
        return alias.signed if alias else "signed" in getattr(base, "names", ("signed",))

    def _array(self, node: Node, is_free: bool) -> Type:
        item = self.stored(node.type, self.resolve(node.type, is_free))
        try:
            count = self.constant(node.dim) if node.dim else None
        except NotModelled:
            with self.guard():
                self._measure_length(node, item)
            return Array(item, None, node)
        return Opaque("an array of negative size") if count and count < 0 else Array(item, count)

    def _measure_length(self, node: Node, item: Type) -> None:
        """The size of a variable-length array is code that runs where its type is written."""
        if not self.name:
            raise NotModelled("an array whose size is not a known constant")
        start, count = len(self.lines), self.value(node.dim)
        code = [line.instruction for line in self.lines[start:]]
        is_plain = all(isinstance(i, Mark | ir.Fail | ir.Unsupported) or effects.only_reads(i) for i in code)
        if not is_plain and (node is not self.sole_size or types.is_variably_modified(item)):
            raise NotModelled("a side effect in the size of this array")
        step = self.size(item)
        step = self.binary("+", step, self.binary("==", step, integer(0)))
        most = self.binary("/", integer(self.target.model.largest, self.target.size), step)
        self.refuse_if(self.compare("<", count, integer(0)), "a variable-length array of negative length")
        self.refuse_if(self.compare(">", count, most), "a variable-length array larger than any object")
        if (key := self.lengths.get(node)) is None:
            key = self.lengths[node] = self.temporary(self.target.size)
            self.pinned.add(key)
        self.emit(ir.Assign(key, self.convert(count, self.target.size).expr))
        self.alive += (key,) * (key not in self.alive)

    @contextmanager
    def prototype(self) -> Iterator[None]:
        """The scope of a list of parameters."""
        outer, self.scope = self.scope, self.scope.child()
        try:
            with self.unevaluated():
                yield
        finally:
            self.scope = outer

    def foretell(self, declaration: Node) -> Type:
        """The type of a parameter in a `prototype`, where it hides what has its name from those that follow."""
        kind = self.parameter_type(declaration)
        if declaration.name:
            self.scope.names[declaration.name] = Local("", kind, declaration)
        return kind

    def parameter_type(self, declaration: Node) -> Type:
        if isinstance(declaration.type, c_ast.ArrayDecl):
            return Pointer(self.stored(declaration.type.type, self.resolve(declaration.type.type)))
        return types.decayed(self.declared_type(declaration, (*ON_TYPES, "nonnull")))

    def _signature(self, node: Node) -> Type:
        result = self.resolve(node.type)
        params = node.args.params if node.args else []
        if not params or isinstance(params[0], c_ast.ID):
            return Signature(result, () if self.target.is_c23 and not params else None)
        with self.prototype():
            kinds = [self.foretell(p) for p in params if not isinstance(p, c_ast.EllipsisParam)]
        return Signature(result, () if kinds == [types.VOID] else tuple(kinds), len(kinds) < len(params))

    def _record(self, node: Node, is_free: bool, is_unnamed: bool = False) -> Type:
        keyword = "union" if isinstance(node, c_ast.Union) else "struct"
        tag = node.name and f"{keyword} {node.name}"
        known = self.linker.tagged.get(node)
        if node in self._shared and isinstance(known, Record):
            return known
        visible = tag and (self.scope.find(tag) if node.decls is None else self.scope.names.get(tag))
        if node.decls is None and isinstance(visible, Record):
            return visible
        record = known or visible
        if not isinstance(record, Record):
            record = Record(keyword == "union", tag)
        self.linker.tagged[node] = record
        if tag:
            self.scope.names[tag] = record
        if node.decls is not None:
            # Read again even if known: the members may declare tags and enumerators in this scope.
            members, outer, self._shared = [], self._shared, frozenset()
            for item in (item for item in node.decls if isinstance(item, c_ast.Decl)):
                members.append((item, self._member_type(item, is_free)))
                self._shared = frozenset({innermost(item.type)})
            self._shared = outer
            try:
                self._define(record, node, members)
                if not is_unnamed and (name := self._spelling(node, keyword, is_free)):
                    self._confirm(record, name)
            except NotModelled as problem:
                record.members, record.problem = None, str(problem)
        return record

    def _member_type(self, node: Node, is_free: bool) -> Type:
        if _is_anonymous(node):
            return self._record(node.type, is_free, is_unnamed=True)
        return self.stored(node.type, self.declared_type(node, is_free=is_free))

    def _define(self, record: Record, node: Node, members: list[tuple[Node, Type]]) -> None:
        attributes.allow(self.attributes(node), ("aligned", "packed"))
        packed = attributes.has(self.attributes(node), "packed") or "-fpack-struct" in self.target.flags
        declared = []
        for item, kind in members:
            if types.is_variably_modified(kind):
                raise NotModelled("a member whose size is not a known constant")
            if self.target.checks_sizes and attributes.has(self.attributes(item), "counted_by"):
                record.refused[item.name] = "`counted_by` in a build that checks sizes"
            if item.name or item.bitsize or _is_anonymous(item):
                width = self.constant(item.bitsize) if item.bitsize else None
                if width and isinstance(kind, Integer) and self.target.unsigned_bit_fields:
                    kind = kind if self.is_signed(item.type) else self.target.sized(kind.scalar.size, False)
                natural, aligned = self.natural_alignment(item, kind), self.stated_alignment(item)
                tight = packed or attributes.has(self.attributes(item), "packed")
                declared.append(Declared(item.name, kind, natural, width, aligned, tight))
        pack = self.scope.origin.pragmas.pack(self.scope.origin.parser.extents[node][1]) or self.target.pack
        self.target.define(record, declared, pack, self.stated_alignment(node) or 1)

    def _confirm(self, record: Record, name: str) -> None:
        conditions = [f"sizeof({name}) == {record.size}"]
        for member in (member for member in record.named() if not member.bits):
            conditions.append(f"__builtin_offsetof({name}, {member.name}) == {member.offset}")
            if isinstance(member.type, Array | Integer) and types.is_object(member.type):
                conditions.append(
                    f"sizeof((({name} *)0)->{member.name}) == {self.target.size_of(member.type)}"
                )
        if not self.agrees(*conditions):
            raise NotModelled(f"the layout that the compiler gives to {record.name or 'an unnamed struct'}")

    def _enum(self, node: Node) -> Type:
        tag = f"enum {node.name}"
        fixed = node.underlying_type and self.resolve(node.underlying_type)
        if node.values is None:
            known = self.scope.find(tag)
            kind = fixed or (
                known if isinstance(known, Integer | Opaque) else Opaque(f"the incomplete {tag}")
            )
        else:
            try:
                kind = self._enumerate(node, fixed)
            except NotModelled as problem:
                kind = Opaque(str(problem))
                self.scope.names.update((item.name, integer(0, kind)) for item in node.values.enumerators)
        if node.values is not None or fixed:
            self.scope.names[tag] = kind
        return kind

    def _enumerate(self, node: Node, fixed: Type | None) -> Type:
        attributes.allow(self.attributes(node), ("packed",))
        found: dict[str, int] = {}
        number, own = -1, fixed or types.INT
        for item in node.values.enumerators:
            number = self.constant(item.value) if item.value else number + 1
            if not fixed:
                options = (
                    types.INT,
                    self.type_of(item.value) if item.value else own,
                    types.INT64,
                    types.UINT64,
                )
                own = _holding(options, number)
            found[item.name], self.scope.names[item.name] = number, integer(number, own)
        short = self.target.short_enums or attributes.has(self.attributes(node), "packed")
        sizes = (1, 2, 4, 8) if short else (4, 8)
        kind = fixed or _holding(
            [self.target.sized(n, s) for n in sizes for s in (False, True)], *found.values()
        )
        if name := self._spelling(node, "enum", False) if node.name or not fixed else None:
            scalar = self.target.scalar_of(kind)
            if not self.agrees(f"sizeof({name}) == {scalar.size}", f"(({name})-1 < 0) == {scalar.signed:d}"):
                raise NotModelled(
                    f"the type that the compiler gives to {'enum ' + (node.name or '')}".strip()
                )
        narrow = {
            name for name, number in found.items() if not fixed and number == types.INT.scalar.wrap(number)
        }
        # Since C23, one enumerator that is too wide for `int` changes the type of all the others.
        for plain in (narrow, narrow if len(narrow) == len(found) else ()):
            values = {name: integer(n, types.INT if name in plain else kind) for name, n in found.items()}
            if self.agrees(*(self._described(name, value) for name, value in values.items())):
                self.scope.names.update(values)
                return kind
        raise NotModelled("an enumerator to which the compiler gives another value")

    def _described(self, name: str, value: Value) -> str:
        assert isinstance(value.expr, ir.Const)
        scalar = self.target.scalar_of(types.promoted(value.type))
        sign = f"({name} * 0 - 1 < 0) == {scalar.signed:d}"
        return f"{name} == {literal(value.expr.value)} && sizeof(+{name}) == {scalar.size} && {sign}"


def _called_by(kind: Type, convention: str) -> Type:
    match kind:
        case Signature(result, params, variadic, others):
            return Signature(result, params, variadic, others + convention)
        case Pointer(to):
            return Pointer(_called_by(to, convention))
        case Array(item, count, length):
            return Array(_called_by(item, convention), count, length)
    return kind


def _holding(kinds: Sequence[Type], *numbers: int) -> Type:
    low, high = min(numbers), max(numbers)
    for kind in kinds:
        if isinstance(kind, Integer) and kind.scalar.low <= low and high <= kind.scalar.high:
            return kind
    raise NotModelled("an enum that no type holds")


def _is_anonymous(member: Node) -> bool:
    return not member.name and isinstance(member.type, c_ast.Struct | c_ast.Union) and not member.type.name


def innermost(declarator: Node) -> Node:
    """The specifier that a declarator builds on."""
    while isinstance(declarator, (*DECLARATORS, c_ast.TypeDecl)):
        declarator = declarator.type
    return declarator
