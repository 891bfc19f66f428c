"""Recognises a recursive definition as an instance of the predicate schema, by its structure alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from invgen.layout import Field
from invgen.logic.formula import THIS, Case, Cell, Formula, Segment, field_symbol, segment
from invgen.logic.terms import NULL, Term, differ, equal


class Inexpressible(Exception):
    """The input is well formed, but no formula of ours means exactly the same."""


class Rule(NamedTuple):
    """One case of a definition: `case`, separated from the recursive calls with these arguments."""

    case: Case
    calls: tuple[tuple[Term, ...], ...] = ()


def translate(params: list[Term], rules: list[Rule], fresh: Callable[[], str]) -> Formula:
    """A formula over `params` that is equivalent to the least solution of `rules`."""
    if not any(rule.calls for rule in rules):
        return tuple(rule.case for rule in rules)
    base, step = min(rules, key=lambda rule: len(rule.calls)), max(rules, key=lambda rule: len(rule.calls))
    if len(rules) != 2 or base.calls or base.case.atoms or base.case.exists:
        raise Inexpressible("it is not one empty case and one recursive case")
    cell, links, prev, back = _roles(params, step)
    start = cell.address
    fixed = [param for param in params if param not in (start, prev)]
    end, last = _ends(base.case, start, prev, fixed)
    if len(links) > 1 and (end != NULL or last):
        raise Inexpressible("its branches share an end other than nil")

    guard = differ(start, end)
    # Only the outermost `last != prev` says anything: further in, both are cells of the segment.
    open_ends = differ(last, prev) if last and prev else None
    facts = [fact for fact in step.case.facts if fact not in (guard, open_ends)]
    bound = {start.sym: THIS}
    for field, value in sorted(cell.fields, key=lambda pair: pair[0] not in links):
        if value.sym not in bound and (value.sym in step.case.exists or field == back):
            bound[value.sym] = field_symbol(field)
        else:
            symbol = fresh()
            bound[symbol] = field_symbol(field)
            facts.append(equal(Term(symbol), value))
    atoms = list(step.case.atoms)
    atoms.remove(cell)
    rest = Case((), tuple(facts), tuple(atoms))
    body = (rest._replace(exists=tuple(s for s in rest.free() if s in step.case.exists and s not in bound)),)
    unnamed = (fresh(),) if back and not last and len(links) == 1 else ()
    whole = segment(
        cell.layout,
        links,
        start,
        end,
        back=back,
        prev=prev,
        last=Term(unnamed[0]) if unnamed else last,
        body=body,
        bound=bound,
    )
    if end != NULL and guard not in step.case.facts:
        if back:
            raise Inexpressible("it has a back link and may pass its own end")
        return (Case(atoms=(whole,)), _lasso(whole, step, params.index(start), fresh))
    if open_ends is not None and open_ends in step.case.facts:
        return (base.case, Case((), (guard, open_ends), (whole,)))
    return (Case(unnamed, (), (whole,)),)


def _roles(params: list[Term], step: Rule) -> tuple[Cell, tuple[Field, ...], Term | None, Field | None]:
    """The first cell, its links, and the parameter and field for the cell before it."""
    moving = [i for i, param in enumerate(params) if any(call[i] != param for call in step.calls)]
    cells = [a for a in step.case.atoms if isinstance(a, Cell) and a.address in (params[i] for i in moving)]
    if len(cells) != 1:
        raise Inexpressible("its recursive case does not start with exactly one cell")
    cell = cells[0]
    holder = {value: field for field, value in reversed(cell.fields)}
    children = [call[params.index(cell.address)] for call in step.calls]
    if len(set(children)) < len(children) or any(
        child not in holder or child.sym not in step.case.exists for child in children
    ):
        raise Inexpressible("its recursion does not follow fields of the cell")
    links = tuple(sorted((holder[child] for child in children), key=lambda field: field.offset))
    match [i for i in moving if params[i] != cell.address]:
        case []:
            return cell, links, None, None
        case [i] if params[i] in holder and all(call[i] == cell.address for call in step.calls):
            return cell, links, params[i], holder[params[i]]
    raise Inexpressible("a parameter other than the start and the back link changes")


def _ends(base: Case, start: Term, prev: Term | None, fixed: list[Term]) -> tuple[Term, Term | None]:
    """`end` and `last`, read off the empty case, which must say `start == end * last == prev` and no more."""
    for end in (NULL, *fixed):
        for last in (None, *(fixed if prev else ())):
            expected = {equal(start, end), *([equal(last, prev)] if last and prev else [])}
            if set(base.facts) == expected:
                return end, last
    raise Inexpressible("its empty case is not `start = end`")


def _lasso(path: Segment, step: Rule, position: int, fresh: Callable[[], str]) -> Case:
    """A path that reaches its end, takes a step from it, and returns to it.

    The end is then one of its cells, so it cannot pass the end a second time.
    """
    again = path._replace(start=step.calls[0][position])
    loop = step.case._replace(atoms=(*step.case.atoms, again)).instantiate({path.start.sym: path.end}, fresh)
    return loop._replace(atoms=(path, *loop.atoms))
