"""Restates an invariant so that the cell which the loop's test reads is explicit.

No ghost step can come between an invariant and a `while` test. The new formula is checked like the old one.
"""

from __future__ import annotations

from collections.abc import Iterator

from invgen import ir
from invgen.export.proof.sightings import split
from invgen.ir import facts
from invgen.ir.points import Point, owner_of
from invgen.kernel.certificate import Source
from invgen.kernel.execution.cuts import start_of
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.logic import unfold
from invgen.logic.formula import Case, Formula, Segment, counter
from invgen.logic.terms import Fact, Term, differ


def opened(naming: Naming, proof: Proved) -> dict[Point, Formula]:
    return {point: _opened(naming, proof, point) for point in proof.invariants}


def _opened(naming: Naming, proof: Proved, point: Point) -> Formula:
    formula, contract = proof.invariants[point], proof.contracts.get(owner_of(point))
    ghosts = naming.ghosts(owner_of(point), contract.requires) if contract else ()
    for number, name in enumerate(_read_through(naming, point)):
        cases = (part for case in formula for part in _cases(case, Term(name), f"?{number}."))
        formula = tuple(case for case in cases if any(start_of(naming, Source(point, case), ghosts)))
    return formula


def _read_through(naming: Naming, point: Point) -> list[str]:
    """The variables that the test dereferences. It is all that comes before the last early way out."""
    name, head = point[-1]
    function, found, read = naming.program.functions[name], list[str](), list[str]()
    texts = {
        n.key: t
        for t, n in naming.site(point).names.items()
        if n.kind == "register" and n.frame == len(point) - 1
    }
    for pc, item in enumerate(function.code[head + 1 :], head + 1):
        is_test = isinstance(item, ir.Branch) or (isinstance(item, ir.Load) and item.dst[0] == "$")
        if not is_test or function.spans[pc] != function.spans[head]:
            break
        if isinstance(item, ir.Load):
            read += (texts[key] for key in facts.registers([split(item.address)[0]]) if key in texts)
        else:
            found = list(dict.fromkeys(read))
    return found


def _cases(case: Case, start: Term, prefix: str) -> Iterator[Case]:
    same = {
        start,
        *(
            side
            for fact in case.facts
            if fact.op == "==" and start in (sides := fact.sides() or ())
            for side in sides
        ),
    }
    segment = next((atom for atom in case.atoms if isinstance(atom, Segment) and atom.start in same), None)
    if segment is None or not segment.start.sym:
        yield case
        return
    others, fresh = tuple(atom for atom in case.atoms if atom is not segment), counter(prefix)
    if differ(segment.start, segment.end) not in case.facts:
        yield from _cases(
            case._replace(facts=(*case.facts, *unfold.empty(segment)), atoms=others),
            segment.end,
            prefix + "e",
        )
    for way in unfold.first(segment, fresh):
        known: tuple[Fact, ...] = tuple(dict.fromkeys((*case.facts, *way.facts)))
        new = Case((), known, (*others, *way.atoms))
        yield new._replace(exists=(*case.exists, *(sym for sym in new.free() if sym.startswith(prefix))))
