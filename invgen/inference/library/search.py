"""Finds the preconditions under which no run of a function fails."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import groupby, product

from invgen.errors import Deadline
from invgen.heap.evaluate import satisfies
from invgen.heap.snapshot import Snapshot
from invgen.inference.library import cases, evidence
from invgen.inference.library.admission import Calls
from invgen.inference.library.families import Families
from invgen.inference.library.habits import Habits
from invgen.inference.library.learned import Learned
from invgen.inference.library.plans import Plan
from invgen.inference.library.sizing import sized
from invgen.inference.library.trials import Failure, Fit, Trials
from invgen.inference.library.usage import Path, Use
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.ir.points import ENTRY, Site
from invgen.logic.formula import Atom, Case, Cell, Formula
from invgen.logic.terms import NULL, Term, equal
from invgen.results import Bug
from invgen.run.interpreter import Stuck

MAX_PLANS = 30
MAX_STUCK = 3
WORK = 8_000
"""No further guess is tried once the runs have cost this much."""
_NOT_MODELLED = ("no-body", "unsupported")
MAX_UNION = 8
"""The most cases that joining several families may give."""


class Search:
    def __init__(self, task: Task, deadline: Deadline) -> None:
        self.task, self.deadline = task, deadline.share(1.0)
        self.site = task.naming.site(((task.naming.program.entry, ENTRY),))
        self.habits = Habits(task.naming.program, task.unit, task.settings, deadline)
        self._known: list[Failure] = []
        """Failures that a deeper search found."""
        self._is_sized = False
        self.invariants = evidence.of(task.unit, task.path, task.settings) if task.unit else None
        self.calls = Calls(self.invariants, task.naming.program, self.site)
        self.narrow: list[Fit] = []
        """Those that no run fails under, and that leave out real calls."""
        self._plan()

    def flattened(self) -> Search | None:
        """A search in which each pointer that is followed has a block of its own, unless it is walked along.

        None if that is no different.
        """
        twin = copy(self)
        twin.habits, twin.deadline = self.habits.flattened(), self.deadline.share(1.0)
        kinds = (name for name in self.task.naming.program.layouts.named if self.habits.is_node(name))
        if all(map(twin.habits.is_node, kinds)):
            return None
        twin._known, twin.narrow, twin._is_sized = [], [], False
        twin._plan()
        return twin

    def _plan(self) -> None:
        self._sizes, self.families = self.habits.sizes, Families.of(self.habits, self.site)
        self.trials = Trials(self.task, self.families, self._known)
        self.plans = self.families.planner.plans()[:MAX_PLANS]
        self._fits: dict[int, Fit] = {}

    def _likeliest(self) -> Fit:
        """Under the sizes that `habits` has now."""
        if self._sizes != self.habits.sizes:
            self._plan()
        if self.plans and 0 not in self._fits:
            self._fits[0] = self._fit(self.plans[0])
        return self._fits.get(0) or Fit((), {})

    def may_go_on(self) -> bool:
        return self.deadline.spent < min(WORK * self.task.settings.patience(), self.task.effort.limit / 4)

    @property
    def has_arrays(self) -> bool:
        """Then a proof that fails does so over bounds, and not over how lists relate."""
        return self.task.extents.are_used

    @property
    def failed(self) -> list[Fit]:
        """Likeliest first."""
        return [fit for _, fit in sorted(self._fits.items()) if fit.failure]

    def completing(self, learned: Learned) -> Formula:
        """The learned structures, with a guess for the numbers, strings and callbacks beside them."""
        names = {
            text: name
            for text, name in self.site.names.items()
            if text not in learned.names or not name.field.scalar.pointer
        }
        rest = Families.of(self.habits, Site(self.site.point, self.site.span, names))
        hooked = (wider for case in learned.formula for wider in self._hooked(case))
        formula = cases.every(hooked, rest.formula(rest.planner.plans()[0]))
        return tuple(filter(None, map(cases.solved, formula)))

    def _hooked(self, case: Case) -> list[Case]:
        """A member that the function calls, and that was not always the same, is a stand-in or else NULL.

        Such a global is a stand-in.
        """
        uses = Counter(case.symbols())

        def ways(cell: Cell) -> list[Cell]:
            found = [dict(cell.fields)]
            for leaf in cell.layout.pointers:
                member, value = (cell.layout.bare, leaf.name), found[0].get(leaf)
                is_open = value is None or (value.sym[:1] == "%" and uses[value.sym] == 1)
                if is_open and (function := self.habits.stand_in(None, member)):
                    values = Term("&" + function), *[NULL] * (Use.TESTED in self.habits.own.members[member])
                    found = [fields | {leaf: value} for fields in found for value in values]
            return [cell._replace(fields=tuple(fields.items())) for fields in found]

        options: list[Sequence[Atom]] = [
            ways(atom) if isinstance(atom, Cell) else [atom] for atom in case.atoms
        ]
        fixed = {sym for fact in case.facts if fact.op == "==" for sym, _ in fact.terms}
        pins = (
            equal(Term(text), Term("&" + function))
            for text, name in self.site.names.items()
            if name.kind == "memory" and text not in fixed
            if (function := self.habits.stand_in(Path("&" + name.key, (name.field.offset,)), ("", "")))
        )
        case = case._replace(facts=(*case.facts, *pins))
        return [case._replace(atoms=atoms) for atoms in product(*options)]

    def learn(self, failure: Failure) -> None:
        """Takes in a failing run that the trials missed."""
        self._known.append(failure)
        self._is_sized = False
        self._fits = {
            n: fit
            for n, fit in self._fits.items()
            if fit.failure or not satisfies(failure.start, fit.requires)
        }

    def clean(self) -> Iterator[Fit]:
        """Likeliest first. Code with no loop is cheap to prove, so equally likely families are joined.

        Unlikelier ones are offered only until one passes and admits the known calls: a proof that fails is no
        reason to guess worse. If those that pass are all too narrow, the last leaves out what the function ignores.
        """
        if not self._is_sized:
            self._is_sized = True
            sized(self.habits, self._likeliest, self.may_go_on)
            self._likeliest()
        passing: list[Fit] = []
        for _, numbered in groupby(enumerate(self.plans), key=lambda item: item[1].cost):
            fits: list[Fit] = []
            for number, plan in numbered:
                if self._is_called_for(plan) and not (plan.bound and fits):
                    if number not in self._fits and (self._is_blocked() or not self.may_go_on()):
                        return
                    if number not in self._fits:
                        self._fits[number] = self._fit(plan)
                    fit = self._fits[number]
                    fits += [fit] if fit.requires and not fit.failure else []
            fits.sort(key=lambda fit: sum(small.depth for small in fit.excluded))
            joined = [self._union(fits)] if len(fits) > 1 and not self.families.planner.loops else []
            passing += fits
            if wide := [fit for fit in (*joined, *fits) if self.is_wide(fit)]:
                yield from wide
                return
            if len(passing) > 1 and fits and self.is_wide(union := self._union(passing)):
                yield union
                return
        if passing and (bare := self.families.planner.bare(self.plans[0])) != self.plans[0]:
            fit = self._fit(bare)
            yield from [fit] if fit.requires and not fit.failure and self.is_wide(fit) else ()

    def is_wide(self, fit: Fit) -> bool:
        """It admits the calls that are known."""
        is_narrow = self.calls.missed(fit.requires) is not None
        self.narrow += [fit] * is_narrow
        return not is_narrow

    def _is_blocked(self) -> bool:
        """Every guess so far has failed, and several at one thing that is not modelled, which no other will change."""
        endings = [fit.failure and fit.failure.outcome for fit in self._fits.values()]
        places = Counter(e.span for e in endings if isinstance(e, Stuck) and e.cause.code in _NOT_MODELLED)
        return all(endings) and max(places.values(), default=0) >= MAX_STUCK

    def _is_called_for(self, plan: Plan) -> bool:
        """Limits on numbers may explain a NULL pointer that is followed, but no other fault."""
        endings = (fit.failure.outcome for fit in self.failed if fit.failure)
        null = any(not isinstance(ending, Bug) or ending.flaw == "null" for ending in endings)
        return null or not (plan.natural or plan.bound)

    def _fit(self, plan: Plan) -> Fit:
        fit = self.trials.fit(self.families.formula(plan), self.deadline)
        if fit.failure is None:
            extra = [case for case in self.families.extras(plan) if self.trials.passes(case, self.deadline)]
            fit = fit._replace(requires=self._distinct([*fit.requires, *extra])) if extra else fit
        return fit

    def _union(self, fits: Sequence[Fit]) -> Fit:
        requires = fits[0].requires
        for fit in fits[1:]:
            wider = self._distinct([*requires, *fit.requires])
            requires = wider if len(wider) <= MAX_UNION else requires
        return fits[0]._replace(requires=requires)

    def _distinct(self, found: list[Case]) -> Formula:
        """Without the cases whose every sample another admits. Dropping one wrongly only narrows the whole."""
        for case in reversed(found) if len(found) > 1 else ():
            others = tuple(other for other in found if other is not case)
            heaps = starts(self.task.naming, (case,), self.task.settings.seed)
            if all(satisfies(heap, others, junk_is_any=True) for heap in heaps):
                found = list(others)
        return tuple(found)


def inputs(task: Task, deadline: Deadline) -> list[Snapshot]:
    """Of the written precondition, or else of the best guess, even if runs fail under it."""
    requires = task.written.contract(task.naming.program.entry)[0]
    if requires is not None:
        return starts(task.naming, completed(task, requires, deadline), task.settings.seed)
    search = Search(task, deadline)
    fit = next(search.clean(), None) or next(iter(search.failed), None)
    return starts(task.naming, fit.requires if fit else (), task.settings.seed)


def completed(task: Task, requires: Formula, deadline: Deadline) -> Formula:
    """A user's precondition, with a stand-in for each function that is passed in and not mentioned."""
    program = task.naming.program
    if not program.stand_ins or task.written.contract(program.entry)[1] is not None:
        return requires
    habits = Habits(program, task.unit, task.settings, deadline)
    mentioned = {sym for case in requires for sym in case.free()}
    facts = tuple(
        equal(Term(text), Term("&" + function))
        for text, name in task.naming.site(((program.entry, ENTRY),)).names.items()
        if name.kind == "register" and text not in mentioned
        if (function := habits.stand_in(Path(name.key), ("", "")))
    )
    return tuple(case._replace(facts=case.facts + facts) for case in requires)
