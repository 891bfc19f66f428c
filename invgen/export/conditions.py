"""What a formula implies of the variables in scope, as a C expression. C cannot state a shape."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from invgen.ir.points import Site
from invgen.layout import Scalar
from invgen.logic.formula import Case, Cell, Formula
from invgen.logic.terms import NULL, Fact, Term, differ


def implied(formulas: Iterable[tuple[Site, Formula]]) -> str | None:
    """It holds wherever one of the formulas does. None if it would only be `1`."""
    cases = dict.fromkeys(
        tuple(dict.fromkeys(_parts(case, site))) for site, formula in formulas for case in formula
    )
    kept = [case for case in cases if not any(set(other) < set(case) for other in cases)]
    opposed = {
        (part.replace(" != ", " == "),) for case in kept if len(case) == 1 for part in case if " != " in part
    }
    if not kept or () in kept or opposed.intersection(kept):
        return None
    return " || ".join(
        f"({' && '.join(case)})" if len(case) > 1 < len(kept) else " && ".join(case) for case in kept
    )


def _parts(case: Case, site: Site) -> Iterator[str]:
    top = len(site.point) - 1
    scalars = {
        text: name.field.scalar
        for text, name in site.names.items()
        if name.kind == "register"
        and name.frame == top
        and name.live
        and text.isidentifier()
        and text not in case.exists
    }
    cells = (atom.address for atom in case.atoms if isinstance(atom, Cell) and not atom.address.off)
    for fact in (*(differ(address, NULL) for address in cells), *case.facts):
        if (
            fact.terms
            and all(sym in scalars for sym, _ in fact.terms)
            and (text := _comparison(fact, scalars))
        ):
            yield text


def _comparison(fact: Fact, scalars: dict[str, Scalar]) -> str | None:
    """Only one that C evaluates exactly: with no sum, and no conversion that changes a value."""
    sides, (kind, *others) = fact.sides(), {scalars[sym] for sym, _ in fact.terms}
    if sides is None or others or fact.op == "even" or (kind.pointer and (fact.const or fact.op == "<=")):
        return None
    left, right = sides
    if left.sym and right.sym:
        op = fact.op if not right.off else "<" if (fact.op, right.off) == ("<=", -1) else None
        cast = "(void *)" * kind.pointer
        return op and f"{cast}{left.sym} {op} {cast}{right.sym}"
    number = right.off if left.sym else left.off
    if not max(kind.low, -(1 << 31) + 1) <= number <= min(kind.high, (1 << 31) - 1):
        return None
    return f"{_text(left)} {fact.op} {_text(right)}"


def _text(term: Term) -> str:
    return term.sym or str(term.off)
