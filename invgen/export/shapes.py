"""The proofs that no other verifier is given."""

from invgen import ir
from invgen.export import Inexpressible
from invgen.kernel.replay import Proved
from invgen.layout import LITERAL
from invgen.logic.formula import Case, Cell, Formula, Items, has_contents, has_definitions, has_sentinels


def require_plain(program: ir.Program, proof: Proved) -> None:
    require_flat(program, proof)
    if any(map(has_contents, _formulas(proof))):
        raise Inexpressible("the end of a string, or a cell whose size varies")
    if any(map(has_sentinels, _formulas(proof))):
        raise Inexpressible("a tree whose leaves point to a sentinel")


def require_flat(program: ir.Program, proof: Proved) -> None:
    """Arrays and strings may occur, as long as nothing is said of their items."""
    if program.command_line:
        raise Inexpressible("the command line")
    if any(map(has_definitions, _formulas(proof))):
        raise Inexpressible("a defined predicate, or a `ref`")
    for case in (inner for formula in _formulas(proof) for outer in formula for inner in outer.nested()):
        _require_flat(case)


def _formulas(proof: Proved) -> list[Formula]:
    return [*proof.invariants.values(), *(part for contract in proof.contracts.values() for part in contract)]


def _require_flat(case: Case) -> None:
    layouts = [
        *(atom.layout for atom in case.atoms if isinstance(atom, Cell)),
        *(s.layout for s in case.shapes()),
    ]
    if any(isinstance(part, Items) for part in case.contents):
        raise Inexpressible("a range of items (`each`)")
    if any(shape.is_open for shape in case.shapes()):
        raise Inexpressible("a struct whose size varies")
    if LITERAL in layouts:
        raise Inexpressible("a `const string` in a formula")
    if any(layout.is_read for layout in layouts):
        raise Inexpressible("memory that is lent only to be read")
