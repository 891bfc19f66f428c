"""Building and tidying the cases of a precondition. Symbols that start with `%` are existential."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable
from itertools import product

from invgen.logic import unfold
from invgen.logic.formula import Atom, Case, Cell, Segment
from invgen.logic.terms import NULL, Fact, Term, equal


def joined(*cases: Case) -> Case:
    facts, atoms = sum((case.facts for case in cases), ()), sum((case.atoms for case in cases), ())
    return Case((), facts, atoms, sum((case.contents for case in cases), ()))


def every(*choices: Iterable[Case]) -> list[Case]:
    """The separating conjunction of disjunctions."""
    return [joined(*chosen) for chosen in product(*choices)]


def same(*pairs: tuple[Term | None, Term | None]) -> Case:
    """The equalities, without those that lack a side."""
    return Case((), tuple(equal(a, b) for a, b in pairs if a and b))


def holding(*atoms: Atom) -> Case:
    return Case((), (), atoms)


def solved(case: Case, outer: Container[str] = ()) -> Case | None:
    """With each equality substituted into the rest. None if that shows the case to be contradictory."""

    def rank(term: Term) -> tuple[int, str]:
        """The side with the highest rank is replaced."""
        fixed = not term.sym or term.sym[0] == "&"
        return 0 if fixed else 2 if term.sym[0] == "%" and term.sym not in outer else 1, term.sym

    facts, atoms, kept = list(case.facts), list(case.atoms), list[Fact]()
    contents = case.contents
    while True:
        empty = next((a for a in atoms if isinstance(a, Segment) and a.start in (a.end, a.leaf, NULL)), None)
        if empty:
            atoms.remove(empty)
            facts += unfold.empty(empty)
        found = next(
            ((f, s) for f in facts if f.op == "==" and (s := f.sides()) and rank(max(s, key=rank))[0]), None
        )
        if found:
            old, new = sorted(found[1], key=rank, reverse=True)
            values = {old.sym: new.plus(-old.off)}
            facts = [fact.substitute(values) for fact in facts if fact is not found[0]]
            atoms = [atom.substitute(values) for atom in atoms]
            contents = tuple(part.substitute(values) for part in contents)
            kept = [fact.substitute(values) for fact in kept] + [found[0]] * (rank(old)[0] == 1)
        elif not empty:
            break
    cells = [atom.address.sym for atom in atoms if isinstance(atom, Cell)]
    if any(not fact.terms and not fact.holds_at(fact.const) for fact in facts) or len({"", *cells}) <= len(
        cells
    ):
        return None
    evident = {equal(Term(sym), NULL).negated() for sym in cells}
    remaining = (fact for fact in (*kept, *facts) if fact.terms and fact not in evident)
    return Case((), tuple(dict.fromkeys(remaining)), tuple(atoms), contents)


def closed(case: Case, outer: Container[str] = ()) -> Case:
    """Binds the existentials, numbered in order, and leaves out the fields that may hold anything."""
    counts = Counter(case.symbols())

    def is_bound(sym: str) -> bool:
        return sym[:1] == "%" and sym not in outer

    atoms = tuple(
        atom._replace(
            fields=tuple((f, v) for f, v in atom.fields if counts[v.sym] > 1 or not is_bound(v.sym))
        )
        if isinstance(atom, Cell)
        else atom
        for atom in case.atoms
    )
    case = case._replace(exists=(), atoms=atoms)
    names = {sym: Term(f"%p{index}") for index, sym in enumerate(filter(is_bound, case.free()))}
    return case.instantiate(names, str)._replace(exists=tuple(term.sym for term in names.values()))
