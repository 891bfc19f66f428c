"""Bounds on a function's inputs, proposed from its known calls and chosen by the runs that fail without them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

from invgen.client.observation import THIS
from invgen.heap.snapshot import Snapshot
from invgen.inference.library import cases
from invgen.inference.library.excerpts import of_type
from invgen.inference.library.invariants import Invariants
from invgen.inference.library.learned import precondition
from invgen.inference.library.quantities import Inputs, Measured, Quantity
from invgen.inference.library.search import Search
from invgen.inference.library.trials import Fit
from invgen.ir.points import Site
from invgen.logic.formula import Case, Formula, counter
from invgen.logic.terms import linear

FEWEST = 3
"""A bound must have been seen to hold this often."""
MAX_QUANTITIES = 14
MAX_CHOSEN = 6
MAX_CASES = 8
WORK = 4_000
"""For the runs that choose the bounds on one formula."""
Values = Mapping[Quantity, int | None]


def mined(search: Search) -> Iterator[Fit]:
    """On the learned structures, or else on those of the likeliest guess."""
    program, invariants, calls = search.task.naming.program, search.invariants, search.calls.heaps
    if not invariants or not search.has_arrays:
        return
    is_seen, is_public = len(calls) >= FEWEST, not search.habits.is_static
    between = list(_between(invariants, search.site)) if is_public or not is_seen else []
    if not is_seen and len(between) < FEWEST:
        return
    learned = precondition(invariants, program, search.site, search.habits.own)
    bases = [(search.completing(learned), False)] if learned else []
    bases += [(search.families.formula(plan), True) for plan in search.plans[:1]]
    for formula, guessed in bases:
        fit = Miner(search, formula, between, guessed).fit() if len(formula) <= MAX_CASES else None
        if fit and fit.requires and not fit.failure and search.is_wide(fit):
            yield fit._replace(is_observed=is_seen)
            return


def _between(invariants: Invariants, site: Site) -> Iterator[Snapshot]:
    """The library's heaps between calls: its globals, and each parameter at each block of its type."""
    heaps = invariants.observations.between_calls
    yield from (heap for heap in heaps if not heap.values.keys().isdisjoint(site.names))
    for text, name in site.names.items():
        if name.kind == "register" and name.field.target:
            yield from (h._replace(values={text: h.values[THIS]}) for h in of_type(heaps, name.field.target))


class Bound(NamedTuple):
    """`sum(lower) + gap <= upper`."""

    lower: tuple[Quantity, ...]
    gap: int
    upper: Quantity

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return *self.lower, self.upper

    def slack(self, values: Values) -> int | None:
        """None where one of its quantities does not exist."""
        known = [value for quantity in self.quantities if (value := values[quantity]) is not None]
        return known[-1] - sum(known[:-1]) - self.gap if len(known) > len(self.lower) else None

    def broken(self, seen: Iterable[Values]) -> int:
        return sum((self.slack(values) or 0) < 0 for values in seen)

    def is_seen(self, seen: Iterable[Values]) -> bool:
        return sum(self.slack(values) is not None for values in seen) >= FEWEST

    def is_coupled(self, seen: Sequence[Values]) -> bool:
        """It would not hold with the numbers of different calls, so it is no accident of their sizes."""
        pairs = [(v[self.upper] or 0, slack) for v in seen if (slack := self.slack(v)) is not None]
        return max(upper - slack for upper, slack in pairs) > min(upper for upper, _ in pairs)


class Miner:
    """A static function may count on all that its callers keep.

    A public one may count on what holds of its structures between calls, and on more only where a run needs it.
    """

    def __init__(self, search: Search, formula: Formula, heaps: Sequence[Snapshot], guessed: bool) -> None:
        """`heaps` are the library's between calls."""
        task, fresh, self._search = search.task, counter("%m"), search
        inputs = Inputs(
            task.naming.program, search.site, search.habits.own, task.extents, [*search.calls.heaps, *heaps]
        )
        self._cases = [Measured(case, inputs, fresh, guessed) for case in formula]
        self._quantities = list(dict.fromkeys(q for case in self._cases for q in case.terms))[:MAX_QUANTITIES]
        self._kin = {quantity: kin for case in self._cases for quantity, kin in case.kin.items()}
        is_public = not search.habits.is_static
        self._passed = {q for q in self._quantities if is_public and self._is_parameter(q)}
        self._compared = {quantity for case in self._cases for quantity in case.compared} & self._passed
        calls = self._measured(search.calls.heaps)
        between = list({tuple(values.values()): values for values in self._measured(heaps)}.values())
        seen = [*calls, *between]
        self.bounds = [
            bound
            for bound in self._forms()
            if not bound.broken(seen if bound.lower else calls) and self._is_plausible(bound, seen)
        ]
        self.chosen = self._reduced(
            bound
            for bound in self.bounds
            if len(bound.lower) < 2
            and self._passed.isdisjoint(bound.quantities)
            and not bound.broken(between)
            if bound.is_seen(seen) and (self._are_kin(bound) or 0 in map(bound.slack, seen))
        )

    def _is_plausible(self, bound: Bound, seen: Sequence[Values]) -> bool:
        """Only a bound on an argument needs no evidence."""
        is_related = self._are_kin(bound) or bound.upper.kind == "room"
        if bound.is_seen(seen):
            return is_related or bound.is_coupled(seen)
        return is_related and len(bound.lower) < 2 and any(map(self._is_parameter, bound.quantities))

    def _are_kin(self, bound: Bound) -> bool:
        """The code itself relates its numbers."""
        return not bound.lower or len({self._kin.get(q, q) for q in bound.quantities}) == 1

    def _is_parameter(self, quantity: Quantity) -> bool:
        return not quantity.access.steps and self._search.site.names[quantity.access.name].kind == "register"

    def _measured(self, heaps: Iterable[Snapshot]) -> list[Values]:
        return [{quantity: quantity.on(heap) for quantity in self._quantities} for heap in heaps]

    def _forms(self) -> Iterator[Bound]:
        """The simpler and the weaker come first. A public function must take the empty string."""
        every, signed = self._quantities, {quantity for case in self._cases for quantity in case.signed}
        yield from (Bound((), 0, q) for q in every if q in signed or q.kind == "length")
        may_be_zero = self._compared | {q for q in self._passed if q.kind == "length"}
        yield from (Bound((), 1, q) for q in every if q not in may_be_zero)
        every = [quantity for quantity in every if self._kin.get(quantity, quantity) is not None]
        counts = [quantity for quantity in every if quantity.kind != "room"]
        simple = (Bound((a,), gap, b) for gap in (0, 1) for a, b in permutations(every, 2) if a in counts)
        pairs = ((pair, c) for pair in combinations(counts, 2) for c in every if c not in pair)
        sums = (Bound(pair, gap, c) for pair, c in pairs for gap in (0, 1))
        yield from filter(self._is_callers_duty, (*simple, *sums))

    def _is_callers_duty(self, bound: Bound) -> bool:
        """A public function that compares a parameter means to hold it against its structure itself."""
        return self._passed.issuperset(bound.quantities) or self._compared.isdisjoint(bound.lower)

    def _reduced(self, bounds: Iterable[Bound]) -> list[Bound]:
        """Without those that follow from one or two others."""
        gaps = {(bound.lower, bound.upper): bound.gap for bound in bounds}
        for (lower, upper), gap in list(gaps.items()):
            steps = ((gaps.get((lower, q)), gaps.get(((q,), upper))) for q in self._quantities)
            if any(a is not None and b is not None and a + b >= gap for a, b in steps):
                del gaps[lower, upper]
        return [Bound(lower, gap, upper) for (lower, upper), gap in gaps.items()]

    def _formula(self, bounds: Sequence[Bound]) -> Formula:
        return tuple(filter(None, (cases.solved(_bounded(case, bounds)) for case in self._cases)))

    def fit(self) -> Fit | None:
        """None if no bound applies."""
        trials, deadline, first = self._search.trials, self._search.deadline.share(1.0), len(self.chosen)
        for _ in range(MAX_CHOSEN):
            failed, passed = map(self._measured, trials.sorted(self._formula(self.chosen), deadline))
            merits = {b: _merit(b, failed, passed) for b in self.bounds if b not in self.chosen}
            if failed and deadline.spent > WORK * self._search.task.settings.patience():
                return None
            if not any(merits.values()):
                break
            self.chosen.append(max(merits, key=merits.__getitem__))
        for bound in () if failed else self.chosen[first:-1]:
            rest = [other for other in self.chosen if other != bound]
            self.chosen = self.chosen if trials.sorted(self._formula(rest), deadline)[0] else rest
        if not self.chosen:
            return None
        return trials.fit(self._formula(self.chosen), deadline)._replace(
            needs_bounds=len(self.chosen) > first
        )


def _merit(bound: Bound, failed: Sequence[Values], passed: Sequence[Values]) -> float:
    """How well it tells the inputs that fail from those that pass."""
    bad = bound.broken(failed)
    return bad and bad * bad / (bad + bound.broken(passed) + 0.5) * (0.8 if len(bound.lower) > 1 else 1)


def _bounded(measured: Measured, bounds: Sequence[Bound]) -> Case:
    terms, case = measured.terms, measured.case
    own = [bound for bound in bounds if terms.keys() >= set(bound.quantities)]
    facts = (linear("<=", [*((terms[q], 1) for q in b.lower), (terms[b.upper], -1)], b.gap) for b in own)
    ends = (end for q, end in measured.terminators.items() if any(q in bound.quantities for bound in own))
    return case._replace(facts=(*case.facts, *facts), contents=(*case.contents, *ends))
