"""The proofs that no other verifier is given."""

from invgen import ir
from invgen.export import Inexpressible
from invgen.logic.formula import has_contents, has_sentinels
from invgen.prove.checker import Proved


def require_plain(program: ir.Program, proof: Proved) -> None:
    formulas = (
        *proof.invariants.values(),
        *(part for contract in proof.contracts.values() for part in contract),
    )
    if program.command_line:
        raise Inexpressible("the command line")
    if any(map(has_contents, formulas)):
        raise Inexpressible("a range of items, the end of a string, or a cell whose size varies")
    if any(map(has_sentinels, formulas)):
        raise Inexpressible("a tree whose leaves point to a sentinel")
