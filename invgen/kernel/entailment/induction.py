"""Shows that one predicate implies another, by induction on the number of blocks."""

from __future__ import annotations

from invgen.kernel.certificate import Implication, Induction
from invgen.kernel.prover import Prover, is_valid
from invgen.kernel.symbolic.arithmetic import ANY
from invgen.kernel.symbolic.state import Expand, State, Unfold
from invgen.layout import Layout
from invgen.logic.formula import Case, Instance, Segment
from invgen.logic.terms import Term, at_most, equal

Predicate = Instance | Segment


def implies(
    prover: Prover, state: State, given: Predicate, wanted: Predicate, watched: frozenset[Layout]
) -> bool:
    """While a lemma is proved it may be used, since `given` is then a part of its heap that lacks the root's cell."""
    if isinstance(given, Instance) and isinstance(wanted, Instance) and given.definition is wanted.definition:
        pairs = zip(given.terms(), wanted.terms(), strict=False)
        if len(given.hole) == len(wanted.hole) and all(a == b or state.proves(equal(a, b)) for a, b in pairs):
            return True
    claim = _generalised(state, given, wanted, watched)
    return claim in state.hypotheses or prover.has(Induction(claim, state.hypotheses))


def _generalised(
    state: State, given: Predicate, wanted: Predicate, watched: frozenset[Layout]
) -> Implication:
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
    return Implication(left, right, tuple(dict.fromkeys(order)), watched)


def _pointer(term: Term, names: dict[str, Term]) -> Term:
    return names.setdefault(term.sym, Term(f"#p{len(names)}")).plus(term.off) if term.sym else term


def _with_pointers(segment: Segment, names: dict[str, Term]) -> Segment:
    for term in segment.terms():
        _pointer(term, names)
    return segment.substitute(names)


def holds(prover: Prover, lemma: Induction) -> bool:
    """The heap is unfolded before a hypothesis can be used, so that every predicate left in it is smaller."""
    claim, state = lemma.claim, State()
    given, wanted = claim.given, claim.wanted
    state.hypotheses, state.watched = lemma.hypotheses | {claim}, claim.watched
    syms = dict.fromkeys(term.sym for term in (*given.terms(), *wanted.terms()) if term.sym)
    state.env = {sym: Term(sym) for sym in syms}
    state.ranges = {sym: ANY for sym in syms if sym.startswith("#n")}
    state.facts = dict.fromkeys(claim.facts)
    if isinstance(given, Instance):
        state.instances.append(given)
    else:
        state.segments.append(given)
    goal = Case(instances=(wanted,)) if isinstance(wanted, Instance) else Case(atoms=(wanted,))
    parts = state.split(Expand(given) if isinstance(given, Instance) else Unfold(given))
    return all(is_valid(prover, part, (goal,)) for part in parts)
