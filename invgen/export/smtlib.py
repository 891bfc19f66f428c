"""`--emit smtlib`: the entailments of a proof, each as a problem in SL-COMP's format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

from invgen.c.frontend import Unit
from invgen.errors import Deadline
from invgen.export import Inexpressible
from invgen.export.shapes import require_plain
from invgen.export.slcomp import Problem
from invgen.inference.concretise import cell_of
from invgen.ir.points import ENTRY, EXIT, Point, entry_of, owner_of, place_of
from invgen.kernel import replay
from invgen.kernel.certificate import Source
from invgen.kernel.execution.events import Arrival, Ended
from invgen.kernel.execution.naming import Naming, mentioned
from invgen.kernel.prover import Matched
from invgen.kernel.replay import Proved
from invgen.kernel.symbolic.state import Kind, State, bounds, steps
from invgen.logic.formula import Atom, Case, Cell, Formula, counter
from invgen.logic.terms import NULL, Fact, Term, equal
from invgen.prove.search import Search
from invgen.report.terminal import printable
from invgen.settings import Settings


class _Entailment(NamedTuple):
    title: str
    point: Point
    state: State
    """Its `env` holds the values of the formula's free symbols."""
    formula: Formula
    frame: Matched | None = None
    """At a call, what tells the part that the callee takes from the rest."""


def emit(unit: Unit, entry: str, proof: Proved, settings: Settings) -> list[str]:
    """One problem for each arrival at a cut point and each call through a contract, less repeats."""
    naming, deadline = Naming(unit.program(entry)), Deadline.after(settings.timeout)
    require_plain(naming.program, proof)
    problems: dict[str, str] = {}
    for entailment in _entailments(naming, proof, settings, deadline):
        try:
            problems.setdefault(_problem(naming, entailment, deadline), entailment.title)
        except Inexpressible as cause:
            raise Inexpressible(f"{entailment.title}: {cause}") from None
    return [f"; {printable(title)}\n{text}" for text, title in problems.items()]


def _describe(naming: Naming, point: Point) -> str:
    function, place = point[-1]
    if place in (ENTRY, EXIT):
        return f"the {'precondition' if place == ENTRY else 'postcondition'} of {function}"
    return f"the invariant at {naming.site(point).span}"


def _entailments(
    naming: Naming, proof: Proved, settings: Settings, deadline: Deadline
) -> Iterator[_Entailment]:
    ends: dict[Source, list[Arrival | Matched | Ended]] = {source: [] for source in proof.certificate.proofs}
    replay.check(naming, settings, proof.certificate, deadline, lambda source, end: ends[source].append(end))
    for source, events in ends.items():
        origin = _describe(naming, source.point) if source.case else f"the start of {owner_of(source.point)}"
        calls: dict[int, tuple[str, Matched]] = {}
        for event in events:
            for rule, data, _ in steps(event.state.trail):
                if rule == "call" and isinstance(data[1], Matched):
                    calls[id(data)] = cast(tuple[str, Matched], data[:2])
            if isinstance(event, Arrival):
                point, state = event.point, event.state.copy()
                formula = (
                    proof.contracts[owner_of(point)].ensures
                    if place_of(point) == EXIT
                    else proof.invariants[point]
                )
                state.env = dict(naming.values(state, point, mentioned(formula)).items())
                yield _Entailment(f"from {origin} to {_describe(naming, point)}", point, state, formula)
        for callee, leaf in calls.values():
            point = entry_of(callee)
            if callee in naming.program.functions:
                yield _Entailment(
                    f"from {origin} to {_describe(naming, point)}", point, leaf.state, (leaf.case,), leaf
                )


def _problem(naming: Naming, entailment: _Entailment, deadline: Deadline) -> str:
    """With no integers if the entailment needs none, since few solvers take them."""
    _, point, state, formula, frame = entailment
    names = naming.site(point).names
    numbers = {text for text, name in names.items() if not name.field.scalar.pointer}
    linear = state.copy()
    linear.definitions = {}
    shapes = linear.copy()
    shapes.ranges = {}
    shapes.facts = {fact: None for fact in state.facts if _is_about_addresses(fact, state)}
    for kept, arithmetic in ((shapes, False), (linear, True)):
        if _holds(kept, formula, frame is not None, deadline):
            left, right = _sides(kept.copy(), formula, frame)
            return Problem(left, right, numbers | state.ranges.keys(), arithmetic).text()
    raise Inexpressible("it rests on C's wrapping or bitwise arithmetic, which SL-COMP's logics lack")


def _holds(state: State, formula: Formula, framing: bool, deadline: Deadline) -> bool:
    return all(isinstance(leaf, Matched) for leaf in Search(deadline).entail(state, formula, framing))


def _is_about_addresses(fact: Fact, state: State) -> bool:
    plain = fact.op in ("==", "!=") and fact.sides() is not None and not fact.const
    return plain and not any(sym in state.ranges for sym, _ in fact.terms)


def _sides(state: State, formula: Formula, frame: Matched | None) -> tuple[Case, Formula]:
    """A variable whose address is named is a cell on both sides, so that it lies apart from the heap."""
    values = cast(Mapping[str, Term], state.env)
    named = [equal(Term(text), values[text]) for text in mentioned(formula)]
    cells = {
        sym: cell_of(state, sym) for sym, b in list(state.blocks.items()) if b.kind in (Kind.HEAP, Kind.LENT)
    }
    heap = Case((), tuple(named), (*cells.values(), *state.segments))
    held = set(heap.symbols())
    rest = [
        Cell(Term(sym, block.start), block.layout, NULL)
        for sym, block in state.blocks.items()
        if sym in held and sym not in cells
    ]
    facts = [*named, *state.facts]
    held.update(sym for fact in state.facts for sym, _ in fact.terms)
    facts += [
        fact for sym, limits in state.ranges.items() if sym in held for fact in bounds(Term(sym), limits)
    ]
    left = Case((), tuple(facts), (*heap.atoms, *rest))
    others: list[Atom] = [*rest]
    if frame is not None:
        if any(isinstance(item, tuple) for item in frame.goal.used):
            raise Inexpressible("the callee borrows a part of a block, and SL-COMP's cells are whole")
        others += [
            cell._replace(fields=tuple(pair for pair in cell.fields if pair[0].scalar.pointer))
            for sym, cell in cells.items()
            if sym not in frame.goal.used
        ]
        others += [segment for index, segment in enumerate(state.segments) if index not in frame.goal.used]
    cases = (case.instantiate({}, counter("\0")) for case in formula)
    return left, tuple(case._replace(atoms=(*case.atoms, *others)) for case in cases)
