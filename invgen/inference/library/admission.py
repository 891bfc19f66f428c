"""Holds a precondition against calls that were really made."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, islice

from invgen import ir
from invgen.client.entries import FUNCTION, Entry, snapshot
from invgen.heap.evaluate import contains
from invgen.heap.snapshot import Snapshot
from invgen.inference.library.invariants import Invariants
from invgen.ir.points import Site
from invgen.layout import BYTES, LITERAL, STRING, Layout
from invgen.logic.formula import Atom, Case, Cell, Formula, Items, Shape, counter, shape_like
from invgen.logic.terms import Term, at_most

INNER_SHARE = 0.1
"""How many of the calls that the file makes for the generated client may be left out. That may misuse it unnoticed."""
DIRECT_SHARE = 0.8
"""And how many of the client's own, which heeds no guard."""


class Calls:
    """Of one function. A precondition that leaves out too many of them says little about the project."""

    def __init__(self, invariants: Invariants | None, program: ir.Program, site: Site) -> None:
        self._program, self._site = program, site
        real = invariants.study.uses.entries.of[program.entry] if invariants else []
        seen = invariants.observations.entries.of[program.entry] if invariants else []
        inner, direct = [e for e in seen if e.caller], [e for e in seen if not e.caller]
        self._groups = [(real, 0.0), (inner, INNER_SHARE), (direct, DIRECT_SHARE)]
        self._known: dict[Formula, Entry | None] = {}

    @cached_property
    def heaps(self) -> list[Snapshot]:
        entries = (entry for group, _ in self._groups for entry in group)
        return [snapshot(entry, self._program, self._site, {}) for entry in entries]

    def missed(self, requires: Formula) -> Entry | None:
        """A call that it should admit, and does not."""
        if requires not in self._known:
            too_many = (
                islice(
                    excluded(entries, requires, self._program, self._site), int(share * len(entries)), None
                )
                for entries, share in self._groups
            )
            self._known[requires] = next(chain.from_iterable(too_many), None)
        return self._known[requires]


def excluded(entries: Iterable[Entry], requires: Formula, program: ir.Program, site: Site) -> Iterator[Entry]:
    """Those of which it describes no part. Any function counts as any other, and any memory as a heap block.

    So do the first bytes or items of a block.
    """
    functions = (
        text for text, name in site.names.items() if name.kind == "address" and not name.field.target
    )
    plain = [_longer(case) for case in _plain(requires, dict.fromkeys(functions, Term(FUNCTION)))]
    wanted = [
        {a.address.sym: a.layout for a in case.cells if a.address.sym in site.names and not a.address.off}
        for case in plain
    ]
    for entry in entries:
        heap = cache(partial(_heap, entry, program, site))
        ways = (
            (case, layouts, tails)
            for tails in (False, True)
            for case, layouts in zip(plain, wanted, strict=True)
        )
        if not any(contains(heap(tuple(layouts.items()), tails), (case,)) for case, layouts, tails in ways):
            yield entry


def _heap(
    entry: Entry, program: ir.Program, site: Site, wanted: Iterable[tuple[str, Layout]], tails: bool
) -> Snapshot:
    return snapshot(entry, program, site, dict(wanted), tails)


def _longer(case: Case) -> Case:
    atoms, facts, fresh = list(case.atoms), list(case.facts), counter("%room")
    for at, cell in enumerate(atoms):
        if isinstance(cell, Cell) and (cell.layout.is_many or cell.layout == BYTES):
            size = Term(fresh())
            atoms[at] = cell._replace(size=size)
            facts.append(at_most(cell.size, size))
    return case._replace(atoms=tuple(atoms), facts=tuple(facts))


def _plain(formula: Formula, functions: dict[str, Term]) -> Formula:
    """Whoever owns its blocks, and silent about which literal a table holds."""

    def owned(shape: Shape) -> Shape:
        return shape_like(shape, _owned(shape.layout), _plain(shape.body, functions))

    def atom(old: Atom) -> Atom:
        if isinstance(old, Cell):
            return old._replace(layout=_owned(old.layout))
        return old._replace(shape=owned(old.shape))

    return tuple(
        Case(
            case.exists,
            tuple(fact for fact in case.facts if not any(sym.startswith("&$str") for sym, _ in fact.terms)),
            tuple(map(atom, case.atoms)),
            tuple(p._replace(shape=owned(p.shape)) if isinstance(p, Items) else p for p in case.contents),
        ).instantiate(functions, counter("%a"))
        for case in formula
    )


def _owned(layout: Layout) -> Layout:
    return STRING if layout == LITERAL else replace(layout, name=layout.bare)
