"""Puts the program's expressions together again, which lowering took apart into temporaries and jumps."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from invgen.export.proof.language import (
    Assign,
    Block,
    Called,
    Close,
    Comment,
    Expr,
    FieldOf,
    Fixed,
    Ghost,
    Goto,
    Havoc,
    If,
    Invoke,
    Literal,
    Machine,
    Op,
    Open,
    Return,
    Statement,
    Var,
    negated,
    substituted,
    walk,
    written,
)

REACH = 12
"""How many statements back the value of a temporary is looked for."""


def holds(node: object, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in walk(node))


def is_pure(value: Expr) -> bool:
    """Ghost code may evaluate it too."""
    return not holds(value, Called, Machine)


def may_precede(test: Expr, ghost: Block) -> bool:
    """Whether the test can do without the ghost code that comes before it."""
    return not holds(test, FieldOf, Invoke) or not holds(ghost, Open, Close, Invoke)


def leading(block: Block) -> tuple[Block, Block]:
    """The ghost steps with which a block starts, and the rest."""
    count = next((index for index, item in enumerate(block) if not isinstance(item, Ghost)), len(block))
    return [step for item in block[:count] if isinstance(item, Ghost) for step in item.body], block[count:]


def ghostly(steps: Block) -> Block:
    return [Ghost(steps)] if steps else []


def without_temporaries(block: Block, kept: Collection[Var]) -> Block:
    """Each value is computed where it is read, if nothing between could change or hide it."""
    out: Block = []
    for statement in block:
        if isinstance(statement, If):
            arms = (without_temporaries(arm, kept) for arm in (statement.then, statement.otherwise))
            statement = If(statement.condition, *arms)
        while not isinstance(statement, Ghost) and (shorter := _absorbing(statement, out, kept)):
            statement = shorter
        out.append(statement)
    return out


def _operands(statement: Statement) -> list[object]:
    match statement:
        case Assign(FieldOf(base), value):
            return [base, value]
        case Assign(_, value) | If(value) | Return(value):
            return [value]
        case Invoke(_, args):
            return list(args)
    return [] if written(statement) else [statement]


def _absorbing(statement: Statement, before: Block, kept: Collection[Var]) -> Statement | None:
    """With one more temporary replaced by its value, whose assignment is then taken out of `before`."""
    operands = _operands(statement)
    read = {node for node in walk(operands) if isinstance(node, Var) and node.passing and node not in kept}
    read.update(
        node
        for node in operands
        if isinstance(statement, Return) and isinstance(node, Var) and node.is_result
    )
    for index in reversed(range(max(0, len(before) - REACH), len(before))):
        source, between = before[index], before[index + 1 :]
        if (var := written(source)) is None or var not in read:
            continue
        read.remove(var)
        value = source.value if isinstance(source, Assign) else _called(source)
        if value is None or not all(_may_pass(value, var, item) for item in between):
            continue
        if holds(value, Called) and (holds(operands, FieldOf, Called) or _has_ghosts(statement)):
            continue
        before[index:] = substituted(between, var, value)
        if isinstance(statement, If):
            return replace(statement, condition=substituted(statement.condition, var, value))
        return substituted(statement, var, value)
    return None


def _has_ghosts(statement: Statement) -> bool:
    return isinstance(statement, Invoke) and bool(statement.ghost_args or statement.ghost_results)


def _called(statement: Statement) -> Called | None:
    return Called(statement) if isinstance(statement, Havoc | Invoke) and not _has_ghosts(statement) else None


def _may_pass(value: Expr, var: Var, other: Statement) -> bool:
    parts: Iterable[object] = list(walk(other))
    if isinstance(other, Comment):
        return True
    if isinstance(other, Ghost):
        hides = any(isinstance(part, Close) and not part.is_empty for part in parts)
        if holds(value, Invoke):
            return all(isinstance(step, Assign) and isinstance(step.value, Literal) for step in other.body)
        return not (hides and holds(value, FieldOf)) and (is_pure(value) or var not in parts)
    if not isinstance(other, Assign | Havoc | Invoke) or var in parts or written(other) in list(walk(value)):
        return False
    is_quiet = isinstance(other, Assign) and isinstance(other.target, Var) and not holds(other, Called)
    return isinstance(value, Var | Literal | Fixed) or (is_quiet and not holds(value, Called))


def with_connectives(block: Block) -> Block:
    """Two tests that jump to one label become `&&` or `||`."""
    out: Block = []
    for statement in block:
        if isinstance(statement, If):
            statement = If(statement.condition, *map(with_connectives, (statement.then, statement.otherwise)))
            while joined := _joined(statement):
                hoisted, statement = joined
                out += ghostly(hoisted)
        out.append(statement)
    return out


def _ways(test: If) -> list[tuple[Expr, Block, Block]]:
    return [(test.condition, test.then, test.otherwise), (negated(test.condition), test.otherwise, test.then)]


def _joined(outer: If) -> tuple[Block, If] | None:
    for first, onwards, aside in _ways(outer):
        (middle, rest), (early, jump) = leading(onwards), leading(aside)
        if len(rest) != 1 or not isinstance(inner := rest[0], If) or not inner.otherwise:
            continue
        if (line := getattr(first, "line", 0)) != getattr(inner.condition, "line", 0):
            continue
        for second, both, late_arm in _ways(inner) if len(jump) == 1 and isinstance(jump[0], Goto) else ():
            late, same = leading(late_arm)
            if same != jump:
                continue
            hoisted: Block = []
            if may_precede(second, middle):
                both, late = ghostly(middle) + both, middle + late
            else:
                hoisted = [If(first, middle)]
            if (hoisted or late != early) and not is_pure(first):
                continue
            failed = ghostly(early if late == early else [If(first, late, early)]) + jump
            test = Op("&&", first, second, line)
            return hoisted, If(test, both, failed) if both and late_arm is inner.otherwise else If(
                negated(test), failed, both
            )
    return None
