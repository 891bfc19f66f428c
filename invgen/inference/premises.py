"""What a proof rests on that its formulas do not show."""

from __future__ import annotations

from collections.abc import Iterator

from invgen import ir
from invgen.ir import facts, fold
from invgen.ir.points import ENTRY
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.layout import Layout
from invgen.logic.formula import Case, Cell, Contract
from invgen.logic.terms import Term, differ


def of(naming: Naming, proof: Proved, never_fails: bool) -> Iterator[str]:
    program = naming.program
    for name in sorted(facts.recursive(program) & proof.contracts.keys()):
        depth = "however deep it goes" if never_fails else "which may be as deep as its input is large"
        yield f"the stack holds the recursion of `{name}`, {depth}"
    contract = proof.contracts.get(program.entry)
    if program.command_line and not contract:
        yield "the command line begins with the program's name, so that `argc` is at least 1"
    shared = [
        program.globals[key].variable.name for key in naming.globals_of(program.entry) if key != ir.ERRNO
    ]
    if contract and shared and any(map(_lent, contract.requires)):
        yield f"no lent memory is part of {', '.join(f'`{name}`' for name in shared)}"
    for name, function in program.functions.items():
        if any(map(fold.array_of, _passed_on(function))):
            yield f"the pointers that `{name}` makes from an array member, and keeps or passes on, stay in that array"


def _passed_on(function: ir.Function) -> Iterator[ir.Expr]:
    for instruction in function.code:
        if isinstance(instruction, ir.Assign | ir.Store | ir.Return) and instruction.value:
            yield instruction.value


def _lent(case: Case) -> list[Cell]:
    return [atom for atom in case.atoms if isinstance(atom, Cell) and atom.layout.is_lent]


def spelled_out(naming: Naming, function: str, contract: Contract) -> Contract:
    """The precondition says that lent memory is none of the globals of its type, as the proof takes for granted."""
    program, shared = naming.program, naming.globals_of(function)
    names = naming.site(((function, ENTRY),)).names
    addresses = {
        text: name.key for text, name in names.items() if name.kind == "address" and name.key in shared
    }

    def completed(case: Case) -> Case:
        apart = (
            differ(cell.address, Term(text, offset))
            for cell in _lent(case)
            for text, key in addresses.items()
            for offset in _places(program.globals[key].variable.layout, cell.layout)
        )
        return case._replace(facts=tuple(dict.fromkeys((*case.facts, *apart))))

    return contract._replace(requires=tuple(map(completed, contract.requires)))


def _places(whole: Layout, part: Layout) -> list[int]:
    """The offsets at which a variable has a part of this type."""
    name = part.bare
    if whole.name == name:
        return [0]
    if part.is_scalar:
        return [field.offset for field in whole.fields if field[2:] == part.fields[0][2:]]
    return [offset for _, offset, member in whole.members if member == name]
