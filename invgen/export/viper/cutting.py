"""Makes each loop a method of its own, where Silicon would check it again for too many paths that enter it."""

from __future__ import annotations

from dataclasses import replace

from invgen.export.proof.language import (
    Assign,
    Block,
    Goto,
    Invoke,
    Label,
    Procedure,
    Return,
    Scope,
    Signature,
    Var,
    rewritten,
    walk,
)
from invgen.export.proof.names import Names

MAX_REPEATS = 100


def cut(procedure: Procedure, names: Names) -> list[Procedure]:
    """The function, and then one for the rest of it from each invariant. A jump to a loop becomes a call."""
    if procedure.repeats <= MAX_REPEATS:
        return [procedure]
    whole, start = procedure.signature, Block()
    runs: dict[str, Block] = {}
    run = start
    for item in procedure.body:
        run = runs.setdefault(item.name, []) if isinstance(item, Label) else run
        run.append(item)
    labels = (item for item in procedure.body if isinstance(item, Label) and item.invariant is not None)
    rests = {label.name: _rest(whole, label, names) for label in labels}

    def called(node: object) -> Scope | None:
        if not isinstance(node, Goto) or node.label not in rests:
            return None
        callee = rests[node.label]
        args = (*whole.params, *(copy.target for copy in callee.copies))
        return Scope([Invoke(callee, args, whole.ghost_params, whole.result, whole.ghost_results), Return()])

    def code(first: Block) -> Block:
        reached, pending = set[str](), [first]
        while pending:
            targets = {node.label for node in walk(pending.pop()) if isinstance(node, Goto)}
            pending += (runs[name] for name in targets - reached - rests.keys())
            reached |= targets - rests.keys()
        return rewritten([*first, *(item for name in runs if name in reached for item in runs[name])], called)

    parts = (Procedure(rest, code([*rest.copies, *runs[name][1:]])) for name, rest in rests.items())
    return [Procedure(whole, code(start)), *parts]


def _rest(whole: Signature, label: Label, names: Names) -> Signature:
    """It is given the function's parameters, and the variables that are live or that the invariant names."""
    named = (node for node in walk(label.invariant) if isinstance(node, Var))
    fixed = {*whole.params, *whole.ghost_params}
    given = {
        var: Var(names.of(("entering", var.name), "in_" + var.name), var.type, var.ghost)
        for var in (*label.variables, *named)
        if var not in fixed
    }
    return replace(
        whole,
        name=label.name,
        params=(*whole.params, *given.values()),
        requires=rewritten(
            label.invariant or (), lambda node: given.get(node) if isinstance(node, Var) else None
        ),
        copies=tuple(Assign(var, value) for var, value in given.items()),
    )
