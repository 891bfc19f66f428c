"""A function's inputs as the library's own calls build them, and what a proof then says of the invariants."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from invgen.errors import Deadline, OutOfTime
from invgen.heap.evaluate import contains
from invgen.heap.snapshot import Snapshot
from invgen.inference import strategies
from invgen.inference.library import cases, evidence, upkeep
from invgen.inference.library.invariants import Invariants
from invgen.inference.library.learned import Learned, precondition
from invgen.inference.library.search import Search
from invgen.inference.library.shorthand import shorthand
from invgen.inference.library.sizing import sized
from invgen.inference.library.trials import Fit
from invgen.inference.outcome import Analysis
from invgen.inference.proving import prove
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.ir.points import ENTRY
from invgen.layout import LENT, Layout
from invgen.logic.formula import Cell, Formula, has_contents, has_sentinels
from invgen.results import Result

_RESTORING = (strategies.LENGTHS, strategies.COARSE, strategies.CASES)


class _Restoring(Written):
    """What the user wrote, and a postcondition for the entry point."""

    def __init__(self, written: Written, ensures: Formula) -> None:
        super().__init__(written.naming, written.path, written.settings, written.files)
        self.ensures = ensures

    def contract(self, name: str) -> tuple[Formula | None, Formula | None]:
        return (None, self.ensures) if name == self.program.entry else super().contract(name)


def _proved(
    task: Task, invariants: Invariants, requires: Formula, ensures: Formula, deadline: Deadline
) -> Analysis | None:
    if task.written.clauses(task.naming.program.entry).ensures:
        return None
    heaps = starts(task.naming, requires, task.settings.seed)
    task = replace(task, requires=requires, starts=heaps, written=_Restoring(task.written, ensures))
    task.relevance = invariants.relevance  # A loop must keep the counters that only others read.
    task.extents = invariants.extents
    plan = (
        (strategies.CARRYING, strategies.BOUNDS, strategies.RANGES)
        if has_contents(requires) or has_contents(ensures)
        else (strategies.FLAGS, strategies.ROOTS)[invariants.is_rooted :]
        if has_sentinels(requires)
        else _RESTORING
    )
    with suppress(OutOfTime):
        if task.hunt(1, deadline) is None and (analysis := prove(task, deadline, plan)).proof:
            return analysis
    return None


def establishing(task: Task, analysis: Analysis, deadline: Deadline) -> Analysis:
    """If it is a constructor, with a proof that what it makes has the invariant of its type."""
    assert task.unit
    invariants, entry = evidence.of(task.unit, task.path, task.settings), task.naming.program.entry
    interface = invariants.library.interface
    op = next((op for op in interface.operations if op.function.name == entry), None)
    record = op and upkeep.made(op)
    if not analysis.proof or not op or not record or not upkeep.keepers(interface, record):
        return analysis
    requires = analysis.proof.contracts[entry].requires
    ensures = upkeep.established(invariants, op, requires, task.naming.site(((entry, ENTRY),)))
    if not ensures or not _proved(task, invariants, requires, ensures, deadline):
        return analysis
    result, (text, lines) = analysis.result, invariants.named(record, "result")
    result = replace(
        result,
        keeps=(interface.layout(record).name,),
        notes=(*result.notes, f"what it makes is proved to have the invariant {text.partition('(')[0]}"),
        definitions=tuple(dict.fromkeys((*lines, *result.definitions))),
    )
    return analysis._replace(result=result)


class Observed:
    def __init__(
        self, search: Search, invariants: Invariants, learned: Learned, whole: Formula, fit: Fit
    ) -> None:
        """`fit` is `whole` with the guards that the function needs."""
        self.task, self.invariants, self.learned, self.fit = search.task, invariants, learned, fit
        self.search = search
        self.whole = tuple(map(cases.closed, whole))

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

    def restoring(self, deadline: Deadline) -> Analysis | None:
        """A proof that the function ends with the invariants that it starts from, and with nothing else."""
        if not self.learned.handles:
            return None
        return _proved(self.task, self.invariants, self.fit.requires, self.whole, deadline)

    def credited(self, analysis: Analysis, is_restored: bool) -> Analysis:
        """A proof under a precondition that admits these inputs."""
        result, proof, handles = analysis.result, analysis.proof, self.learned.handles
        contract = proof.contracts[self.task.naming.program.entry] if proof else None
        is_exact = contract is not None and contract.requires == self.fit.requires
        is_whole = is_exact and not self.fit.excluded and len(self.fit.requires) == len(self.whole)
        short = shorthand(self.search, self.invariants, self.learned, self.whole) if is_whole else None
        shown = (
            (short,) * (1 + (is_restored and contract is not None and contract.ensures == self.whole))
            if short
            else ()
        )
        contracts = (
            replace(c, basis="observed", named=shown) if c.function == result.entry else c
            for c in result.contracts
        )
        records = dict(self.learned.given if short else ()) | handles
        named = {name: self.invariants.named(record, name) for name, record in records.items()}
        definitions = dict.fromkeys(
            (*(line for _, lines in named.values() for line in lines), *result.definitions)
        )
        what = " * ".join(named[name][0] for name in handles)
        note = f"it is {'proved' if is_restored else 'not shown'} to keep the invariant {what}"
        result = replace(result, contracts=tuple(contracts), definitions=tuple(definitions))
        result = replace(result, notes=(*result.notes, *[note] * bool(handles)))
        if contract and is_exact and not (self.invariants.is_rooted or self.invariants.is_tagged):
            result = self._with_upkeep(result, is_restored or self._frees(contract.ensures), is_whole)
        return analysis._replace(result=result)

    def _frees(self, ensures: Formula) -> bool:
        """Nothing is left of its structures."""
        return bool(self.learned.given) and not any(case.owns for case in ensures)

    def _with_upkeep(self, result: Result, is_kept: bool, is_whole: bool) -> Result:
        interface = self.invariants.library.interface
        types = {interface.layout(r).name: upkeep.keepers(interface, r) for _, r in self.learned.given}
        relied = tuple((name, functions) for name, functions in types.items() if functions)
        is_relied = is_whole and len(relied) == len(types)
        return replace(result, keeps=tuple(types) * is_kept, relies_on=relied * is_relied)


def as_observed(analysis: Analysis) -> Analysis:
    result = analysis.result
    contracts = (replace(c, basis="observed") if c.function == result.entry else c for c in result.contracts)
    return analysis._replace(result=replace(result, contracts=tuple(contracts)))


def observed_inputs(task: Task, search: Search) -> Observed | None:
    """None if the library does not build them, or no formula for them is one under which runs pass."""
    if task.unit is None:
        return None
    invariants = evidence.of(task.unit, task.path, task.settings)
    found = _observed(task, search, invariants)
    if invariants.rooted and (not found or found.fit.excluded):  # What every root has is better than a guard.
        options = filter(None, (found, _observed(task, search, invariants.rooted)))
        return min(options, key=lambda option: len(option.fit.excluded), default=None)
    if not found and invariants.tagged:
        return _observed(task, search, invariants.tagged)
    return found


def _observed(task: Task, search: Search, invariants: Invariants) -> Observed | None:
    learned = precondition(invariants, task.naming.program, search.site, search.habits.own)
    if learned is None:
        return None
    fitted = cache(lambda formula: search.trials.fit(formula, search.deadline))
    fit = sized(search.habits, lambda: fitted(search.completing(learned)), search.may_go_on)
    whole = search.completing(learned)
    return (
        Observed(search, invariants, learned, whole, fit)
        if fit.requires and not fit.failure and search.is_wide(fit)
        else None
    )
