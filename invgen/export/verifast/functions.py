"""From a procedure of labelled statements to a function as the program has it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from invgen.export.proof.language import (
    Allocate,
    Assign,
    Block,
    Declare,
    FieldOf,
    Free,
    Ghost,
    If,
    Label,
    Procedure,
    Signature,
    Var,
    rewritten,
    substituted,
    walk,
)
from invgen.export.proof.names import Names
from invgen.export.verifast.expressions import without_temporaries
from invgen.export.verifast.nesting import nested
from invgen.export.verifast.scopes import declared, mentioned

MAX_REPEATS = 1500
"""With more, the loops stay labels, which VeriFast checks once."""


class Function(NamedTuple):
    signature: Signature
    body: Block | None
    native: set[Var]
    """The addresses of the variables in memory that need no allocation."""


def rebuilt(procedure: Procedure, names: Names, is_flat: bool) -> Function:
    signature, body, repeats = procedure
    if not body:
        return Function(signature, None, set())
    body = _with_own_parameters(signature, body)
    kept = mentioned([item.invariant for item in body if isinstance(item, Label)])
    native = set() if is_flat else _lasting(body)
    code = (
        nested(without_temporaries(_without_ends(body, native), kept), names)
        if repeats <= MAX_REPEATS
        else None
    )
    if code is None:
        code, native = without_temporaries(body, kept), set()
    given = {*signature.params, *signature.ghost_params, *(copy.target for copy in signature.copies)}
    results = signature.ghost_results
    own = [var for var in mentioned(code) if var not in given and var not in results and var not in native]
    first = [
        *(var for var in mentioned(code) if var in native),
        *results,
    ]  # VeriFast wants these at the start.
    return Function(signature, [*map(Declare, first), *declared(code, set(own))], native)


def _with_own_parameters(signature: Signature, body: Block) -> Block:
    """A C function may assign its parameters. Their first values are kept only if the proof speaks of them."""
    body = body[len(signature.copies) :]
    used = mentioned(body)
    for copy in signature.copies:
        if isinstance(copy.value, Var) and copy.value in used:
            old = replace(copy.value, ghost=True)
            body = [Ghost([Assign(old, copy.target)]), *substituted(body, copy.value, old)]
    return body


def _lasting(body: Block) -> set[Var]:
    """VeriFast keeps a scalar in memory only if the code takes its address."""
    real = rewritten(
        body, lambda node: Ghost([]) if isinstance(node, Ghost | Label | Free | Allocate) else None
    )
    taken = mentioned(rewritten(real, lambda node: Ghost([]) if isinstance(node, FieldOf) else None))
    news = (node for node in walk(body) if isinstance(node, Allocate) and node.lasts)
    return {new.target for new in news if new.target in taken or not new.struct.is_scalar}


def _without_ends(block: Block, native: set[Var]) -> Block:
    out: Block = []
    for item in block:
        if isinstance(item, If):
            out.append(
                If(item.condition, _without_ends(item.then, native), _without_ends(item.otherwise, native))
            )
        elif not isinstance(item, Free) or item.storage == "heap" or item.pointer not in native:
            out.append(item)
    return out
