"""Verifies a function with no harness: guess a precondition, test it, prove the function under it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import islice

from invgen.errors import Deadline, OutOfTime
from invgen.heap.snapshot import Snapshot
from invgen.inference import readonly, strategies
from invgen.inference.library import callees, evidence, limits, order
from invgen.inference.library.learned import Learned, precondition
from invgen.inference.library.mining import mined
from invgen.inference.library.observed import Observed, as_observed, observed_inputs
from invgen.inference.library.search import Search, completed
from invgen.inference.library.trials import Failure, Fit
from invgen.inference.library.verdicts import judged, refuted, with_guards
from invgen.inference.outcome import Analysis
from invgen.inference.proving import FULL, QUICK, Plan, prove
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.logic.formula import Formula, Items, Segment
from invgen.results import Bug, Result

MAX_PROOFS = 4


def decide(task: Task, deadline: Deadline) -> Analysis:
    return order.in_turn(task, deadline, _decide)


def premises(task: Task, deadline: Deadline) -> tuple[Formula | None, Learned | None, list[bool]]:
    """What the rest of the file suggests as its precondition: the likeliest guess, and what the runs show."""
    assert task.unit
    search, invariants = Search(task, deadline), evidence.of(task.unit, task.path, task.settings)
    learned = precondition(invariants, task.naming.program, search.site, search.habits.own)
    guess = search.families.formula(search.plans[0]) if search.plans else None
    formulas = filter(None, (guess, learned and learned.formula))
    are_wide = [search.calls.missed(formula) is None for formula in formulas]
    return guess, learned and learned._replace(handles={}, given=()), are_wide


def _decide(task: Task, deadline: Deadline) -> Analysis:
    requires = task.written.contract(task.naming.program.entry)[0]
    if requires is not None:
        return _under(task, completed(task, requires, deadline), deadline)
    search = Search(task, deadline)
    observed = observed_inputs(task, search)
    restored = observed and observed.restoring(deadline.share(0.4))
    if observed and restored and observed.learned.is_complete:
        return observed.credited(with_guards(restored, observed.fit), True)
    if observed and observed.learned.has_view and not restored:
        observed = None
    watched = _Watched(**{item.name: getattr(task, item.name) for item in fields(task)})
    failed: list[Result] = []
    tried: set[Formula] = set()
    try:
        for fits in (partial(_fits, search, observed), partial(mined, search)):
            earlier = len(failed)
            for fit, analysis in _attempts(watched, search, fits, tried, deadline):
                result = analysis.result
                if result.verdict == "safe":
                    analysis = with_guards(analysis, fit)
                    if observed:
                        return observed.credited(analysis, bool(restored))
                    return as_observed(analysis) if fit.is_observed else analysis
                if result.bug:
                    return _or_flat(judged(search, result, fit.requires), watched, search, observed, deadline)
                is_repeated = any(
                    (r.cause, r.reason_span) == (result.cause, result.reason_span) for r in failed
                )
                failed.append(result)
                if len(failed) - earlier == MAX_PROOFS or (is_repeated and search.has_arrays):
                    break
            if restored or task.effort.is_limited or not _may_lack_bounds(failed):
                break
    except OutOfTime:
        if not failed and not restored:
            raise
    if observed and restored:
        return observed.credited(with_guards(restored, observed.fit), True)
    return _or_flat(failed[0] if failed else refuted(search, deadline), watched, search, observed, deadline)


def _or_flat(
    result: Result, task: _Watched, search: Search, observed: Observed | None, deadline: Deadline
) -> Analysis:
    """The result, unless it rests on lists that the function never goes along, and a proof needs none of them."""
    is_doubtful = (
        result.bug.flaw == "null" and not result.bug.replay.failed_allocations if result.bug else True
    )
    if not is_doubtful or (flat := search.flattened()) is None:
        return Analysis(result)
    with suppress(OutOfTime):
        fits = (fit for fit in flat.clean() if observed is None or observed.is_admitted(fit.requires))
        for fit in islice(fits, 1):
            if (analysis := _within_limits(task, fit.requires, deadline)).proof:
                analysis = with_guards(analysis, fit)
                return observed.credited(analysis, False) if observed else analysis
    return Analysis(result)


def _may_lack_bounds(failed: list[Result]) -> bool:
    cause = failed[-1].cause if failed else None
    return cause is None or cause.code in ("unproved-deref", "undescribed-memory")


@dataclass
class _Watched(Task):
    """Keeps the input of each bug, since the fault may lie with the guess."""

    failures: list[Failure] = field(default_factory=list)

    def unsafe(self, bug: Bug, start: Snapshot | None) -> Result:
        self.failures += [Failure(start, bug, bug.replay)] if start else []
        return super().unsafe(bug, start)


def _attempts(
    task: _Watched, search: Search, fits: Callable[[], Iterable[Fit]], tried: set[Formula], deadline: Deadline
) -> Iterator[tuple[Fit, Analysis]]:
    """A bug that the first runs missed sends the search back, unless it needs an allocation to fail."""
    offers = iter(fits())
    while fit := next((fit for fit in offers if fit.requires not in tried), None):
        tried.add(fit.requires)
        analysis = _within_limits(task, fit.requires, deadline.share(0.8) if len(tried) == 1 else deadline)
        bug = analysis.result.bug
        if bug is None or bug.replay.failed_allocations:
            yield fit, analysis
        else:
            search.learn(task.failures[-1])
            offers = iter(fits())


def _within_limits(task: Task, requires: Formula, deadline: Deadline) -> Analysis:
    """A proof that fails only through an overflow is tried again for structures of moderate size."""
    task.alarms.clear()
    analysis, smaller = _under(task, requires, deadline), limits.limited(requires)
    overflows = (limits.needs_overflow(alarm.state) for alarm in task.alarms)
    if analysis.result.verdict != "unknown" or smaller == requires or not any(overflows):
        return analysis
    result, proof = _under(task, smaller, deadline)
    return Analysis(replace(result, notes=(*result.notes, limits.NOTE)), proof) if proof else analysis


def _fits(search: Search, observed: Observed | None) -> Iterator[Fit]:
    """A guess from the types may admit more than the library's own calls build. It must not admit less."""
    if observed and observed.learned.is_complete:
        yield observed.fit
    for fit in search.clean():
        if observed is None or observed.is_admitted(fit.requires):
            yield fit
        elif not observed.learned.is_complete:
            yield fit._replace(requires=(*observed.fit.requires, *fit.requires))
    if observed:
        yield observed.fit


def _has_ranges(requires: Formula) -> bool:
    return any(isinstance(part, Items) for case in requires for part in case.contents)


def _under(task: Task, requires: Formula, deadline: Deadline) -> Analysis:
    is_guess = isinstance(task, _Watched)
    task = replace(task, requires=requires, starts=starts(task.naming, requires, task.settings.seed))
    bug = task.hunt(1, deadline) if task.starts else None
    if bug:
        return Analysis(bug)
    lent = (
        readonly.lent(task.naming.program, requires)
        if is_guess and _has_ranges(requires) and task.has_still_loop
        else requires
    )
    if lent != requires:  # The structure then need not be put together again.
        reader = replace(task, requires=lent, starts=starts(task.naming, lent, task.settings.seed))
        if (analysis := prove(reader, deadline, [strategies.CARRYING])).proof:
            return analysis
    if written := callees.with_contracts(task, _decide, deadline):
        analysis = prove(replace(task, written=written), deadline.share(0.5), _plan(requires, QUICK))
        if analysis.proof:
            return analysis
    return prove(task, deadline, _plan(requires, FULL))


def _plan(requires: Formula, plan: Plan) -> Plan:
    """A length in the precondition belongs in the postcondition, and is often what a loop relies on."""
    if any(isinstance(atom, Segment) and atom.length for case in requires for atom in case.atoms):
        return (strategies.LENGTHS, *(step for step in plan if step != strategies.LENGTHS))
    return plan
