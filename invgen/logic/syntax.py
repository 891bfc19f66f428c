"""Reads a formula's text into a syntax tree. Only `parser` looks at the tree."""

from __future__ import annotations

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from invgen.errors import InputError

MAX_DEPTH = 40
"""How deep parentheses may nest."""

_CAUSES = (
    (r"&&|/\\|∧", "join facts and predicates with `*`"),
    (r"!(?!=)", "there is no negation; use `!=` or the opposite comparison"),
)


class FormulaError(InputError):
    def __init__(self, line: int | None, column: int | None, cause: str) -> None:
        place = f"column {column or 1}" if line in (1, None) else f"line {line}, column {column}"
        super().__init__(f"{place} of the formula: {cause}")


def error(node: Tree | Token, cause: str) -> FormulaError:
    """An error at the start of `node`."""
    place = node if isinstance(node, Token) else node.meta
    return FormulaError(getattr(place, "line", None), getattr(place, "column", None), cause)


def text_of(token: Token) -> str:
    """A name without its quotes."""
    return token[1:-1].replace("``", "`") if token.startswith("`") else " ".join(token.split())


@cache
def _lark() -> Lark:
    # The folder lies inside the package in a wheel, and beside it in a checkout.
    folders = ["grammars", "../grammars"]
    return Lark.open_from_package(
        "invgen", "formula.lark", folders, start="formula", parser="lalr", propagate_positions=True
    )


def read(text: str) -> Tree:
    depth = 0
    for match in re.finditer(r"[()]", text):
        depth += 1 if match[0] == "(" else -1
        if depth > MAX_DEPTH:
            raise _error_at(text, match.start(), f"parentheses nest more than {MAX_DEPTH} deep")
    try:
        return _lark().parse(text)
    except UnexpectedInput as problem:
        if isinstance(problem, UnexpectedToken) and problem.token.type == "$END":
            cause = "it ends too early" if text.strip() else "it is empty; the empty heap is `emp`"
            raise _error_at(text, len(text.rstrip()), cause) from None
        assert isinstance(problem, UnexpectedToken | UnexpectedCharacters)
        start = problem.pos_in_stream or 0
        raise _error_at(text, start, _cause(text, start)) from None


def _cause(text: str, start: int) -> str:
    found = re.match(r"[\w$]{1,30}|&&|\|\||\|->|.", text[start:], re.DOTALL)
    cause = f"unexpected {found[0]!r}" if found else "it ends too early"
    if text.startswith("*", start) and re.search(r"(?<![\w$])[0-9]+\s*$", text[max(0, start - 50) : start]):
        return cause + "; `*` separates heaps, so write a multiple as `2n`"
    nearby = text[max(0, start - 1) : start + 2]
    return next((f"{cause}; {hint}" for pattern, hint in _CAUSES if re.search(pattern, nearby)), cause)


def _error_at(text: str, index: int, cause: str) -> FormulaError:
    return FormulaError(text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index), cause)
