"""Shows that one predicate implies another, by induction on the number of blocks."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from invgen.kernel.symbolic.solver import ANY
from invgen.kernel.symbolic.state import Expand, State, Unfold
from invgen.layout import Layout
from invgen.logic.formula import Case, Formula, Instance, Segment
from invgen.logic.terms import Fact, Term, at_most, equal

MAX_DEPTH = 4
"""How many lemmas may wait for one another."""
Predicate = Instance | Segment


class Lemma(NamedTuple):
    """For all values of the symbols: `facts * given |- wanted`, and each cell of a `watched` type keeps its type."""

    given: Predicate
    wanted: Predicate
    facts: tuple[Fact, ...]
    watched: frozenset[Layout]


def implies(
    state: State,
    given: Predicate,
    wanted: Predicate,
    watched: frozenset[Layout],
    is_valid: Callable[[State, Formula], bool],
) -> bool:
    """While a lemma is proved it may be used, since `given` is then a part of its heap that lacks the root's cell."""
    if isinstance(given, Instance) and isinstance(wanted, Instance) and given.definition is wanted.definition:
        pairs = zip(given.terms(), wanted.terms(), strict=False)
        if len(given.hole) == len(wanted.hole) and all(a == b or state.proves(equal(a, b)) for a, b in pairs):
            return True
    lemma = _generalised(state, given, wanted, watched)
    if lemma in state.hypotheses:
        return True
    return len(state.hypotheses) < MAX_DEPTH and _holds(lemma, state.hypotheses, is_valid)


def _generalised(state: State, given: Predicate, wanted: Predicate, watched: frozenset[Layout]) -> Lemma:
    """A lemma of which this is an instance. It keeps which terms are the same, and the order of the numbers."""
    pointers: dict[str, Term] = {}
    numbers: dict[Term, Term] = {}
    named: list[list[tuple[str, Term]]] = []

    def general(part: Predicate) -> Predicate:
        named.append([])
        if isinstance(part, Segment):
            return _with_pointers(part._replace(length=None), pointers)
        terms = []
        for place, (param, term) in enumerate(zip(2 * part.definition.params, part.terms(), strict=False)):
            if param.scalar.pointer:
                terms.append(_pointer(term, pointers))
            else:
                terms.append(numbers.setdefault(term, Term(f"#n{len(numbers)}")))
                named[-1].append((param.name + "'" * (place >= len(part.args)), term))
        return Instance(part.definition, tuple(terms[: len(part.args)]), tuple(terms[len(part.args) :]))

    left, right = general(given), general(wanted)
    names = {name for name, _ in named[0]}
    pairs = [(a, b) for own, a in named[0] for other, b in named[1] if own == other or other not in names]
    order = (
        at_most(numbers[low], numbers[high])
        for a, b in pairs
        for low, high in ((a, b), (b, a))
        if a != b and state.proves(at_most(low, high))
    )
    return Lemma(left, right, tuple(dict.fromkeys(order)), watched)


def _pointer(term: Term, names: dict[str, Term]) -> Term:
    return names.setdefault(term.sym, Term(f"#p{len(names)}")).plus(term.off) if term.sym else term


def _with_pointers(segment: Segment, names: dict[str, Term]) -> Segment:
    for term in segment.terms():
        _pointer(term, names)
    return segment.substitute(names)


@lru_cache(maxsize=4096)
def _holds(lemma: Lemma, hypotheses: frozenset[object], is_valid: Callable[[State, Formula], bool]) -> bool:
    """The heap is unfolded before the hypothesis can be used, so that every predicate left in it is smaller."""
    given, wanted, facts, watched = lemma
    state = State()
    state.hypotheses, state.watched = hypotheses | {lemma}, watched
    syms = dict.fromkeys(term.sym for term in (*given.terms(), *wanted.terms()) if term.sym)
    state.env = {sym: Term(sym) for sym in syms}
    state.ranges = {sym: ANY for sym in syms if sym.startswith("#n")}
    state.facts = dict.fromkeys(facts)
    if isinstance(given, Instance):
        state.instances.append(given)
    else:
        state.segments.append(given)
    goal = Case(instances=(wanted,)) if isinstance(wanted, Instance) else Case(atoms=(wanted,))
    parts = state.split(Expand(given) if isinstance(given, Instance) else Unfold(given))
    return all(is_valid(part, (goal,)) for part in parts)
