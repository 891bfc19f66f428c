"""A proof that no run can enter, or that an assumed postcondition cuts short, shows nothing."""

from __future__ import annotations

from random import Random

from invgen.errors import InputError, Span
from invgen.inference.concretise import Concretiser
from invgen.inference.written import Written
from invgen.ir.points import ENTRY, Point
from invgen.kernel.certificate import Source
from invgen.kernel.execution.cuts import start_of
from invgen.prove.checker import Found
from invgen.prove.contradiction import is_contradictory


def objection(written: Written, proof: Found) -> tuple[str, Span] | None:
    """Why the proof may be vacuous. If what the user wrote is to blame, that is an `InputError`."""
    naming, entry = written.naming, written.program.entry
    returned: dict[tuple[Point, str], bool] = {}
    for promises in proof.promises:
        for call, comes_back in promises.items():
            returned[call] = comes_back or returned.get(call, False)
    for (stack, callee), comes_back in returned.items():
        if not comes_back and (clause := written.clauses(callee).ensures):
            where = naming.program.functions[stack[-1][0]].spans[stack[-1][1]]
            raise InputError(
                f"{clause.span}: the postcondition of `{callee}` cannot hold after the call at {where}"
            )
    if entry not in proof.contracts:
        return None
    point, requires = ((entry, ENTRY),), proof.contracts[entry].requires
    ghosts = naming.ghosts(entry, requires)
    states = (path.state for case in requires for path in start_of(naming, Source(point, case), ghosts))
    possible = [state for state in states if not is_contradictory(state)]
    clause = written.clauses(entry).requires
    if clause and not possible:
        place = clause.span if clause.span.line else clause.span.file
        raise InputError(f"{place}: no input satisfies the precondition of `{entry}`")
    if possible and (not clause or any(any(Concretiser(state).heaps(Random(0), True)) for state in possible)):
        return None
    return "no input was found that satisfies the precondition", naming.site(point).span
