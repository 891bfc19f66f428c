"""Formulas from text. Every error is an `InputError` that gives the column and the cause."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager

from lark import Token, Tree

from invgen.errors import InputError
from invgen.layout import LONG, POINTER, Field, Layout, Layouts
from invgen.logic import syntax
from invgen.logic.defaults import RESERVED
from invgen.logic.formula import Contract, Formula
from invgen.logic.resolver import Node, Resolver
from invgen.logic.scope import Scope

NODE = "node"
"""The one type of the formulas that come with no program."""
NODE_FIELDS = ("next", "left", "right", "prev", "parent", "val")


def parse(text: str, scope: Scope) -> Formula:
    return Resolver(scope).formula(syntax.read(text), {})


def words(text: str) -> set[str]:
    """At least the names in a formula, even in one that does not parse."""
    return set(re.findall(r"[\w$]+", text))


def parse_contract(requires: str, ensures: str, scope: Scope, elsewhere: Container[str] = ()) -> Contract:
    """`scope` is that of the function's exit. Any other name in `requires` is a logical variable.

    `elsewhere` holds the names that invariants use.
    """
    with _clause("requires"):
        before = syntax.read(requires)
    with _clause("ensures"):
        after = syntax.read(ensures)
    resolver = Resolver(scope)
    # A logical variable that is used once would say nothing, so it is a misspelt program name.
    uses = Counter(syntax.text_of(token) for tree in (before, after) for token in _tokens(tree, "NAME"))
    resolver.logical = {name for name, count in uses.items() if count > 1 or name in elsewhere} - {"result"}
    with _clause("requires"):
        precondition = resolver.formula(before, {})
    resolver.logical = {sym for case in precondition for sym in case.free()}
    if "result" in resolver.logical:
        raise InputError("in `requires`: only `ensures` may mention `result`")
    with _clause("ensures"):
        return Contract(precondition, resolver.formula(after, {}))


@contextmanager
def _clause(keyword: str) -> Iterator[None]:
    try:
        yield
    except InputError as problem:
        raise InputError(f"in `{keyword}`, {problem}") from None


def parse_untyped(*texts: str) -> tuple[list[Formula], Scope]:
    """Formulas with no program: every free name is a variable, and all cells have the type `node`."""
    trees = [syntax.read(text) for text in texts]
    mentioned = {
        syntax.text_of(token) for tree in trees for token in _tokens(tree, "FIELD") if token != "this"
    }
    fields = [*NODE_FIELDS, *sorted(mentioned - set(NODE_FIELDS))]
    layout = Layout(
        NODE, 8 * len(fields), tuple(Field(name, 8 * i, POINTER, NODE) for i, name in enumerate(fields))
    )
    numbers = {syntax.text_of(token) for tree in trees for token in _numbers(tree)}
    names = {
        name: Field(name, 0, LONG) if name in numbers else Field(name, 0, POINTER, NODE)
        for name in (
            syntax.text_of(token)
            for tree in trees
            for token in _tokens(tree, "NAME")
            if token not in RESERVED
        )
    }
    scope = Scope(names, Layouts([layout]))
    formulas = [Resolver(scope).formula(tree, {}) for tree in trees]
    free = {sym for formula in formulas for case in formula for sym in case.free()}
    return formulas, scope._replace(names={name: field for name, field in names.items() if name in free})


def _tokens(tree: Node, kind: str) -> Iterator[Token]:
    return tree.scan_values(lambda value: isinstance(value, Token) and value.type == kind)


def _numbers(tree: Node) -> Iterator[Token]:
    """The names that are used as integers."""
    for node in tree.iter_subtrees():
        match node:
            case Tree(data="length" | "parity" | "scaled"):
                yield from _tokens(node, "NAME")
            case Tree(data="blob", children=[_, _, Tree() as size]):
                yield from _tokens(size, "NAME")
            case Tree(data="comparison", children=[_, relation, _]):
                names = list(_tokens(node, "NAME"))
                ordered = relation not in ("==", "=", "!=", "≠")
                if ordered or len(names) > 2 or (len(names) == 1 and any(_tokens(node, "INT"))):
                    yield from names
