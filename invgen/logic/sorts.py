"""Whether a symbol is a pointer or an integer, judging by where a formula uses it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from invgen.logic.formula import (
    SIZEOF,
    THIS,
    Atom,
    Case,
    Cell,
    Content,
    Formula,
    Instance,
    Items,
    Nul,
    Ref,
    Segment,
    Shape,
    field_symbol,
)
from invgen.logic.scope import Scope
from invgen.logic.terms import NULL, Term


def numbers(formulas: Iterable[Formula], scope: Scope) -> set[str]:
    """The logical variables, which `scope` lacks, that these formulas use as integers."""
    known = {name: field.scalar.pointer for name, field in scope.names.items()}
    found: set[str] = set()
    for case in (case for formula in formulas for case in formula):
        used = sorts(case, known | dict.fromkeys(found, False))
        sizes = {atom.size.sym for atom in case.atoms if isinstance(atom, Cell)}
        found.update(sym for sym in case.free() if sym not in known and (sym in sizes or not used[sym]))
    return found


def sorts(case: Case, known: Mapping[str, bool]) -> dict[str, bool]:
    """Whether each symbol of the case is a pointer, from where it is used."""
    found = {term.sym: pointer for part in case.parts() for term, pointer in sorted_terms(part)} | dict(known)
    found.pop("", None)
    for fact in 2 * case.facts:
        symbols = [sym for sym, _ in fact.terms]
        numeric = [False] if fact.const or fact.op in ("<=", "even") else []
        for pointer in [found[sym] for sym in symbols if sym in found] + numeric:
            found = dict.fromkeys(symbols, pointer) | found
    return {sym: found.get(sym, True) for sym in (*case.exists, *case.symbols())}


def body_sorts(shape: Shape) -> dict[str, bool]:
    """The sorts of the free symbols of a shape's body."""
    found = {THIS: True} | {field_symbol(field): field.scalar.pointer for field in (*shape.fields, SIZEOF)}
    for case in shape.body:
        found |= {sym: pointer for sym, pointer in sorts(case, found).items() if sym not in case.exists}
    return found


def sorted_terms(atom: Atom | Content | Instance | Ref) -> Iterator[tuple[Term, bool]]:
    """The terms of an atom, each with whether it is a pointer. For a segment, in its predicate's order."""
    if isinstance(atom, Cell):
        yield atom.address, True
        yield from ((value, field.scalar.pointer) for field, value in atom.fields)
        yield from ((term, False) for term in (atom.size, atom.width) if term and atom.width)
        return
    if isinstance(atom, Instance):
        yield from ((term, param.scalar.pointer) for param, term in atom.typed())
        return
    if isinstance(atom, Ref):
        yield atom.target, True
        return
    if isinstance(atom, Nul):
        yield from ((atom.base, True), (atom.place, False))
        return
    if isinstance(atom, Items):
        yield from ((atom.base, True), (atom.low, False), (atom.high, False))
    else:
        ends = (atom.start, atom.prev, atom.last, atom.end if has_end(atom) else None)
        yield from ((term, True) for term in ends if term is not None)
        if atom.length is not None:
            yield atom.length, False
    kinds = body_sorts(atom.shape)
    yield from ((arg, kinds[f"%{index}"]) for index, arg in enumerate(atom.args))
    if isinstance(atom, Segment) and atom.leaf != NULL:
        yield atom.leaf, True


def has_end(segment: Segment) -> bool:
    """All but a whole tree with parent pointers, which has no cell above a hole to name."""
    return segment.shape.back is None or segment.last is not None
