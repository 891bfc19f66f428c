"""Parses top-level declarations one at a time, and finds what each attribute stands on.

pycparser knows no GNU attribute and keeps no extents, so some rules of its grammar are wrapped here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from pycparser import c_ast, c_parser
from pycparser.c_lexer import Token

from invgen.c.read import tokens
from invgen.c.read.attributes import Attribute
from invgen.c.read.source import Chunk
from invgen.errors import InputError, Span

Node = Any
"""A pycparser node. None leaves the package `c`."""
Extent = tuple[int, int]
"""Offsets in the preprocessed text."""
DECLARATORS = (c_ast.PtrDecl, c_ast.ArrayDecl, c_ast.FuncDecl)
_WITH_TYPES = ("__builtin_types_compatible_p",)


class _Feed:
    """Takes the place of pycparser's lexer."""

    def __init__(self, **_: object) -> None:
        self.tokens: Iterator[Token] = iter(())
        self.filename = ""
        self.line = 0

    def input(self, text: str, filename: str) -> None:
        self.filename = filename

    def token(self) -> Token | None:
        token = next(self.tokens, None)
        if token:
            self.line = token.lineno
        return token


class Parser(c_parser.CParser):
    _tokens: Any

    def __init__(self, dialect: tokens.Dialect, typedefs: Iterable[str]) -> None:
        super().__init__(lexer=_Feed, dialect="c23")
        self.extents: dict[Node, Extent] = {}
        """Of block items, struct bodies, constant expressions, and what the compiler is asked about."""
        self.end = Span("", 0)
        """Where the last chunk ended."""
        self._infers = dialect.c23
        self.keywords = tokens.keywords(dialect)
        self._typedefs = dict.fromkeys(typedefs, -1)
        """Each with the offset of its declaration, since bodies are parsed later."""
        self._offset = 0
        self._body: int | None = None
        self._type_names = 0
        """How many are open."""
        self._attributes: dict[Node, tuple[Attribute, ...]] = {}
        self._list: list[Token] = []
        self._written: dict[int, list[tokens.Written]] = {}
        self._owners: dict[int, tuple[str, int]] = {}

    def attributes(self, node: Node) -> tuple[Attribute, ...]:
        """Those of a declaration, a type name, a struct, a union or an enum, less the harmless ones."""
        return self._attributes.get(node, ())

    def read(self, chunk: Chunk) -> list[Node]:
        body = None if chunk.body is None else chunk.offset + chunk.body
        self._list, self._written = tokens.translate(tokens.scan(chunk, self.keywords), body)
        self._owners, self._offset, self._body, self._type_names = {}, chunk.offset, body, 0
        if self._list:
            self.end = Span(self._list[-1].filename, self._list[-1].lineno)
        for token in self._list if "$" in chunk.text else ():
            if token.value.startswith("$"):  # Such names are kept for temporaries.
                raise Misplaced(Span(token.filename, token.lineno), f"the name `{token.value}`")
        self.clex.tokens = iter(self._list)
        try:
            nodes = self.parse("", self.end.file).ext
        except (c_parser.ParseError, ValueError, RecursionError) as error:
            cause = str(error).partition(": ")[2] or "it is too deeply nested"
            raise InputError(f"{self.end.file}:{self.clex.line}: cannot parse this C ({cause})") from error
        for index in self._written.keys() - self._owners.keys():
            name, token = self._written[index][0].name, self._list[min(index, len(self._list) - 1)]
            if not chunk.system:
                raise Misplaced(Span(token.filename, token.lineno), f"`{name}` in this place")
        for node in nodes:
            if isinstance(node, c_ast.Typedef):
                self._typedefs.setdefault(node.name, chunk.offset)
        return list(nodes)

    def _is_type_in_scope(self, name: str) -> bool:
        for scope in reversed(self._scope_stack):
            if name in scope:
                return bool(scope[name])
        return self._typedefs.get(name, self._offset) < self._offset

    def _is_inferred_auto(self, spec: Any) -> bool:
        return self._infers and super()._is_inferred_auto(spec)

    # Attributes. An inner rule ends first, so it takes its own before an outer one can.

    def _take(self, indexes: Iterable[int], owner: tuple[str, int]) -> tuple[Attribute, ...]:
        """pycparser may go back and read a type name again, so an owner may come twice."""
        places = [at for at in indexes if at in self._written and self._owners.setdefault(at, owner) == owner]
        return tuple(
            Attribute(item.name, tuple(map(self._argument, item.args)))
            for at in places
            for item in self._written[at]
        )

    def _argument(self, items: list[Token]) -> Node:
        saved = self._tokens, self._list, self._written
        self._tokens = c_parser._TokenStream(iter([*items, *[None] * 4]).__next__)
        self._list, self._written = items, {}
        try:
            return self._parse_assignment_expression()
        except c_parser.ParseError:
            return None
        finally:
            self._tokens, self._list, self._written = saved

    def _attach(self, node: Node, found: tuple[Attribute, ...]) -> None:
        if found:
            self._attributes[node] = self._attributes.get(node, ()) + found

    def _parse_specifiers(self, *, allow_storage_and_function: bool) -> Any:
        start = self._mark()
        spec, *rest = super()._parse_specifiers(allow_storage_and_function=allow_storage_and_function)
        if spec is not None and self._written:
            spec["attributes"] = self._take(range(start, self._mark() + 1), ("specifiers", start))
        return spec, *rest

    def _declarator(self, node: Node, start: int) -> Node:
        if node is not None and self._written:
            self._attach(_innermost(node), self._take(range(start, self._mark() + 1), ("declarator", start)))
        return node

    def _parse_declarator_kind(self, kind: str, allow_paren: bool) -> Node:
        start = self._mark()
        return self._declarator(super()._parse_declarator_kind(kind, allow_paren), start)

    def _parse_abstract_declarator_opt(self) -> Node:
        start = self._mark()
        return self._declarator(super()._parse_abstract_declarator_opt(), start)

    def _parse_struct_declarator(self) -> Any:
        found = super()._parse_struct_declarator()
        self._declarator(found["decl"], self._mark())
        return found

    def _declared(self, node: Node, spec: Any, own: tuple[Attribute, ...]) -> Node:
        self._attach(node, spec.get("attributes", ()) + own)
        return node

    def _of_declarator(self, declarator: Node) -> tuple[Attribute, ...]:
        """Asked before the declaration is built, since pycparser then drops the node that an `_Atomic(T)` names."""
        is_declarator = self._written and isinstance(declarator, (*DECLARATORS, c_ast.TypeDecl))
        return self.attributes(_innermost(declarator)) if is_declarator else ()

    def _build_declarations(self, spec: Any, decls: Any, typedef_namespace: bool = False) -> list[Node]:
        own = [self._of_declarator(item["decl"]) for item in decls]
        nodes = super()._build_declarations(spec, decls, typedef_namespace)
        return [self._declared(node, spec, found) for node, found in zip(nodes, own, strict=True)]

    def _build_type_name(self, spec: Any, decl: Node, coord: Any) -> Node:
        own = self._of_declarator(decl)
        return self._declared(super()._build_type_name(spec, decl, coord), spec, own)

    def _parse_type_name(self) -> Node:
        self._type_names += 1
        try:
            return super()._parse_type_name()
        finally:
            self._type_names -= 1

    def _parse_array_decl_common(self, base_type: Node, coord: Any = None) -> Node:
        """pycparser takes the `*` of `[*count]` for that of `[*]`."""
        if self._peek_type(2) != "TIMES" or self._peek_type(3) == "RBRACKET":
            return super()._parse_array_decl_common(base_type, coord)
        opening, size, _ = self._advance(), self._parse_assignment_expression(), self._expect("RBRACKET")
        return c_ast.ArrayDecl(
            type=base_type, dim=size, dim_quals=[], coord=coord or self._tok_coord(opening)
        )

    def _tagged(self, node: Node, start: int) -> Node:
        end = self._mark()
        defines = self._list[end - 1].type == "RBRACE"
        self._attach(node, self._take((start + 1, end)[: 1 + defines], ("tag", start)))
        token, names = self._list[start], node.name or isinstance(node, c_ast.Enum)
        if defines and names and self._type_names and self._body is not None and token.column > self._body:
            # The names outlast the expression, even where it is never evaluated and so never lowered.
            raise Misplaced(
                Span(token.filename, token.lineno), f"`{token.value}` with a body inside an expression"
            )
        if defines:
            opening = next(at for at in range(start, end) if self._list[at].type == "LBRACE")
            self.extents[node] = self._list[opening].column, self._list[end - 1].column + 1
        return node

    def _parse_struct_or_union_specifier(self) -> Node:
        start = self._mark()
        return self._tagged(super()._parse_struct_or_union_specifier(), start)

    def _parse_enum_specifier(self) -> Node:
        start = self._mark()
        return self._tagged(super()._parse_enum_specifier(), start)

    # Extents

    def _measured(self, node: Node, start: int) -> Node:
        last = self._list[self._mark() - 1]
        for item in node if isinstance(node, list) else (node,):
            self.extents.setdefault(item, (self._list[start].column, last.column + len(last.value)))
        return node

    def _parse_block_item(self) -> Any:
        start = self._mark()
        item = super()._parse_block_item()
        # An expression may have an extent of its own, so a statement's is kept under a key beside it.
        self._measured([(node,) for node in (item if isinstance(item, list) else (item,))], start)
        return item

    def after(self, item: Node) -> int | None:
        """Where a block item ends, with its `;`. None for any other statement."""
        extent = self.extents.get((item,))
        return extent and extent[1]

    def _parse_constant_expression(self) -> Node:
        start = self._mark()
        return self._measured(super()._parse_constant_expression(), start)

    def _parse_unary_expression(self) -> Node:
        start = self._mark()
        node = super()._parse_unary_expression()
        return self._measured(node, start) if self._list[start].type in _ASKED else node

    def _parse_generic_association(self) -> Node:
        """Its extent ends before the `:`."""
        start = self._mark()
        node = super()._parse_generic_association()
        colon = next(token for token in self._list[start:] if token.type == "COLON")
        self.extents[node] = self._list[start].column, colon.column
        return node

    def _parse_primary_expression(self) -> Node:
        start, token = self._mark(), self._peek()
        if token is None or token.value not in _WITH_TYPES:
            node = super()._parse_primary_expression()
            return self._measured(node, start) if token.type in ("OFFSETOF", "_GENERIC") else node
        name = self._parse_identifier()
        self._expect("LPAREN")
        first, _, second = self._parse_type_name(), self._expect("COMMA"), self._parse_type_name()
        self._expect("RPAREN")
        return self._measured(c_ast.FuncCall(name, c_ast.ExprList([first, second]), name.coord), start)


_ASKED = ("SIZEOF", "_ALIGNOF")


class Misplaced(InputError):
    """Valid C that lowering would overlook, such as an attribute that stands on nothing that could carry it."""

    def __init__(self, span: Span, what: str) -> None:
        super().__init__(f"{span}: {what} is not modelled")
        self.span, self.what = span, what


def _innermost(declarator: Node) -> Node:
    while isinstance(declarator, DECLARATORS) and declarator.type is not None:
        declarator = declarator.type
    return declarator


def span_of(node: Node) -> Span | None:
    return Span(node.coord.file, node.coord.line) if node.coord else None
