"""A function's inputs as the library's own calls build them, and what a proof then says of the invariants."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from invgen.errors import Deadline, OutOfTime
from invgen.heap.evaluate import contains
from invgen.heap.snapshot import Snapshot
from invgen.inference.library import evidence
from invgen.inference.library.learned import Learned, precondition
from invgen.inference.library.search import Search
from invgen.inference.library.trials import Fit
from invgen.inference.outcome import Analysis
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.layout import LENT, Layout
from invgen.logic.formula import Case, Cell, Formula
from invgen.logic.terms import NULL, Term, equal
from invgen.prove import solver
from invgen.prove.entail import Matched, entail
from invgen.prove.naming import mentioned
from invgen.prove.state import State


class Observed:
    def __init__(self, task: Task, learned: Learned, fit: Fit) -> None:
        self.task, self.learned, self.fit = task, learned, fit

    @cached_property
    def _heaps(self) -> list[Snapshot]:
        heaps = starts(self.task.naming, self.fit.requires, self.task.settings.seed, few=True)
        return [
            heap._replace(
                blocks={sym: b._replace(layout=self._plain(b.layout)) for sym, b in heap.blocks.items()}
            )
            for heap in heaps
        ]

    def _plain(self, layout: Layout) -> Layout:
        return self.task.naming.program.layouts.get(layout.name.removeprefix(LENT)) or layout

    def is_admitted(self, requires: Formula) -> bool:
        """Whether the formula holds of a part of each sampled input."""
        owned = tuple(
            case._replace(
                exists=(*case.exists, *self.task.naming.ghosts(self.task.naming.program.entry, (case,))),
                atoms=tuple(
                    a._replace(layout=self._plain(a.layout)) if isinstance(a, Cell) else a for a in case.atoms
                ),
            )
            for case in requires
        )
        return all(contains(heap, owned) for heap in self._heaps)

    def credited(self, analysis: Analysis, deadline: Deadline) -> Analysis:
        """A proof under a precondition that admits these inputs."""
        result, notes = analysis.result, list[str]()
        contracts = (
            replace(c, basis="observed") if c.function == result.entry else c for c in result.contracts
        )
        assert analysis.proof and result.entry
        with suppress(OutOfTime), solver.until(deadline):
            notes += self._restored(analysis.proof.contracts[result.entry].ensures, deadline)
        return analysis._replace(
            result=replace(result, contracts=tuple(contracts), notes=(*result.notes, *notes))
        )

    def _restored(self, ensures: Formula, deadline: Deadline) -> Iterator[str]:
        for name, invariant in self.learned.invariants.items():
            is_header = all(any(_is_at(atom, name) for atom in case.atoms) for case in invariant)
            alive = [case for case in ensures if any(_is_at(atom, name) for atom in case.atoms)]
            wanted = (*invariant, Case((), (equal(Term(name), NULL),)))
            if is_header and alive and all(_entails(case, wanted, deadline) for case in ensures):
                yield f"it is proved to restore the invariant of `{name}`"


def observed_inputs(task: Task, search: Search) -> Observed | None:
    """None if the library does not build them, or no formula for them is one under which runs pass."""
    if task.unit is None:
        return None
    invariants = evidence.of(task.unit, task.path, task.settings)
    learned = precondition(invariants, task.naming.program, search.site)
    fit = learned and search.completing(learned)
    return Observed(task, learned, fit) if learned and fit and fit.requires and not fit.failure else None


def _is_at(atom: object, name: str) -> bool:
    return isinstance(atom, Cell) and atom.address == Term(name)


def _entails(case: Case, wanted: Formula, deadline: Deadline) -> bool:
    """With a frame."""
    state = State()
    values = {name: Term(state.fresh()) for name in mentioned((case, *wanted))}
    state.env.update(values.items())
    leaves = entail(state, wanted, deadline, framing=True) if state.produce(case, values) else ()
    return all(isinstance(leaf, Matched) for leaf in leaves)
