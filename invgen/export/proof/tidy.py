"""Removes the ghost code that a proof turns out not to need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from invgen.export.proof.language import Assign, Block, Ghost, If, Statement, Var, walk


def filtered(block: Block, keep: Callable[[Statement], bool]) -> Block:
    """The ghost statements to keep, with no branch whose arms are left the same."""
    found: Block = []
    for statement in block:
        if isinstance(statement, If):
            statement = If(
                statement.condition, filtered(statement.then, keep), filtered(statement.otherwise, keep)
            )
            found += statement.then if statement.then == statement.otherwise else [statement]
        elif keep(statement):
            found.append(statement)
    return found


def read(blocks: Iterable[Block], results: Iterable[Var]) -> set[Var]:
    """The variables that the results, or anything but an assignment to a variable, depend on."""
    sources: dict[Var, list[object]] = defaultdict(list)
    pending: list[object] = list(results)
    statements = [statement for block in blocks for statement in block]
    while statements:
        statement = statements.pop()
        if isinstance(statement, If):
            pending.append(statement.condition)
            statements += statement.then + statement.otherwise
        elif isinstance(statement, Ghost):
            statements += statement.body
        elif isinstance(statement, Assign) and isinstance(statement.target, Var):
            sources[statement.target].append(statement.value)
        else:
            pending.append(statement)
    found: set[Var] = set()
    while pending:
        for node in walk(pending.pop()):
            if isinstance(node, Var) and node not in found:
                found.add(node)
                pending += sources[node]
    return found


def only(block: Block, needed: set[Var]) -> Block:
    return filtered(
        block, lambda s: not (isinstance(s, Assign) and isinstance(s.target, Var)) or s.target in needed
    )


def without_unread(block: Block, results: Iterable[Var]) -> Block:
    return only(block, read([block], results))
