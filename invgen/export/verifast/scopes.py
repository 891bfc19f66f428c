"""Declares each variable in the innermost block that holds its uses, with its first value if it can."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from invgen.export.proof.language import (
    Assign,
    Block,
    Called,
    Declare,
    Ghost,
    If,
    Label,
    Scope,
    Statement,
    Var,
    While,
    walk,
    written,
)


def mentioned(node: object) -> dict[Var, None]:
    parts = list(walk(node))
    results = [written(part.statement) for part in parts if isinstance(part, Called)]
    return dict.fromkeys(part for part in parts if isinstance(part, Var) and part not in results)


def declared(block: Block, variables: Collection[Var]) -> Block:
    """`variables` are those that nothing outside the block uses."""
    block = [
        step
        for item in block
        for step in ([Ghost([s]) for s in item.body] if isinstance(item, Ghost) else [item])
    ]
    uses = [[var for var in mentioned(item) if var in variables] for item in block]
    counts, seen = Counter(var for found in uses for var in found), set[Var]()
    has_label, hoisted, out = any(isinstance(item, Label) for item in block), Block(), Block()
    for item, found in zip(block, uses, strict=True):
        item, inside = _descended(item, [var for var in found if counts[var] == 1])
        step = item.body[0] if isinstance(item, Ghost) else item
        for var in (var for var in found if var not in seen and var not in inside):
            seen.add(var)
            if (
                var == written(step)
                and not has_label
                and not (isinstance(step, Assign) and var in mentioned(step.value))
            ):
                item = Ghost([Declare(var, step)]) if isinstance(item, Ghost) else Declare(var, step)
            else:
                (hoisted if has_label else out).append(Declare(var))
        out.append(item)
    return [*hoisted, Scope(out)] if hoisted else out  # A label sees no variable of its own block.


def _descended(item: Statement, own: list[Var]) -> tuple[Statement, set[Var]]:
    """With those of its own variables declared inside it that only one of its blocks uses."""
    if isinstance(item, Ghost):
        step, inside = _descended(item.body[0], own)
        return Ghost([step]), inside
    if isinstance(item, While):
        inside = set(own) - mentioned((item.condition, item.invariant)).keys()
        return replace(item, body=declared(item.body, inside)), inside
    if isinstance(item, If):
        then = set(own) - mentioned((item.condition, item.otherwise)).keys()
        otherwise = set(own) - mentioned((item.condition, item.then)).keys()
        return If(
            item.condition, declared(item.then, then), declared(item.otherwise, otherwise)
        ), then | otherwise
    return item, set()
