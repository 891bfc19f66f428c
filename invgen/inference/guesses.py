"""The candidate annotations of one attempt, and how they learn from what the checker could not show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from random import Random
from typing import TYPE_CHECKING

from invgen.heap.snapshot import Snapshot, is_junk
from invgen.inference import footprint, readonly, sites, vocabulary
from invgen.inference.carrying import changes
from invgen.inference.carrying.carrier import Carrier
from invgen.inference.carrying.transcript import Unfit
from invgen.inference.concretise import Concretiser, returned
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.ir import facts
from invgen.ir.points import ENTRY, EXIT, Name, Point
from invgen.kernel.certificate import Source
from invgen.kernel.symbolic.state import State
from invgen.layout import LONG, POINTER, Field
from invgen.learn import numbers
from invgen.learn.arrays import in_range
from invgen.learn.assemble import without_unused
from invgen.learn.bounds import Context
from invgen.learn.cover import Cover, Learner, TooLarge, Unexplained
from invgen.logic import sorts
from invgen.logic.formula import Case, Contract, Formula, Segment
from invgen.logic.reading import mentions_read
from invgen.logic.terms import NULL, Term, at_most, constant
from invgen.prove.checker import Escape

if TYPE_CHECKING:
    from invgen.inference.folding.widening import Widening

MAX_HEAPS = 42
"""About how many heaps are drawn from all the states that escaped one formula."""
MAX_SUSPECTS = 12
MAX_VERBATIM = 6
"""How many symbolic states may be added to one formula as they are."""


class Guess:
    """The formula at one point."""

    def __init__(self, point: Point, guesses: Guesses, given: Formula = ()) -> None:
        self.point, self.guesses, self.given = point, guesses, given
        self.same = sites.aliases(guesses.naming, point)
        self.seen: list[Snapshot] = []
        self.verbatim: list[Case] = []
        self.wrapping: dict[str, int] = {}
        """The signed counters that can overflow, each with the span of its type."""
        self.ghosts = [] if point[-1][1] == ENTRY else list(guesses.ghosts(point[0][0]))
        self.cover = guesses.cover(point, self._names(guesses.keeps), self.ghosts)
        self.formula = given
        self.widening: Widening | None = None
        self.carrier: Carrier | None = None
        """It stands in for the network, for as long as the loop is seen to leave the heap's shape alone."""
        extents, program = guesses.task.extents if guesses.strategy.carrying else None, guesses.program
        if extents and point[-1][1] >= 0 and (changed := changes.of(program, point, extents)):
            self.carrier = Carrier(point, changed, extents, program.layouts, sites.unsaid(self.same))

    def fold(self, escapes: Sequence[Escape]) -> bool:
        """Widen the formula to these states with defined predicates. False if it stays as it was."""
        from invgen.inference.folding.widening import Widening

        if self.widening is None:
            modular = self.point[0][0] in self.guesses.modular
            names = self._names(lambda _, name: name.kind == "old" and modular)
            names = [name for name in names if not name.field.name.rpartition("::")[2].startswith("$literal")]
            dead = [
                name for name in self._names(lambda _, name: name.field.scalar.pointer) if name not in names
            ]
            self.widening = Widening(self.guesses, self.point, names, dead)
        self.widening.add(escape.missed for escape in escapes)
        before = self.formula
        self.formula = (*self.given, *sites.with_facts(self.widening.formula, sites.unsaid(self.same)))
        return self.formula != before

    def carry(self, carrier: Carrier, source: Source, escapes: Sequence[Escape]) -> None:
        """Widen the formula to these states, or else raise `Unfit`."""
        guesses, deadline = self.guesses, self.guesses.learner.deadline
        if not carrier.holds_source(source.point):
            carrier.prune(guesses.is_current)
        for missed in carrier.join([escape.missed for escape in escapes])[:1]:
            if carrier.holds_source(source.point):
                carrier.overwritten(missed.state, deadline)
                continue
            names = [
                n for n in self._names(guesses.keeps) if not (n.layout and in_range(n.layout, n.field.offset))
            ]
            matters = guesses.task.extents.matters
            names = [n for n in names if n.field.scalar.pointer or matters(self.point[n.frame][0], n)]
            dead = (n for n in self._names(lambda _, name: name.field.scalar.pointer) if not n.live)
            ghosts = [field for field in self.cover.names if field.name in self.ghosts]
            state = returned(missed.state) if self.point[-1][1] == EXIT else missed.state
            carrier.enter(source, state, names, ghosts, [name for name in dead if name not in names])
        self.formula = (*self.given, *carrier.formula)

    def essential(self) -> list[Field]:
        """The names that even the coarsest formula has to place."""
        names = [name.field for name in self._names(self.guesses.is_root)]
        return names + [Field(ghost, 0, POINTER) for ghost in self.ghosts]

    def _names(self, keeps: Callable[[Point, Name], bool]) -> list[Name]:
        guesses, place = self.guesses, self.point[-1][1]
        site = guesses.naming.site(self.point)
        wanted = {
            self.same.get(text, text)
            for text, name in site.names.items()
            if name.kind != "address" and (guesses.is_live(self.point, name) or keeps(self.point, name))
        }
        names = [name for text, name in reversed(site.names.items()) if text in wanted]
        names = names[::-1] if place < 0 else names
        names.sort(key=lambda name: (not name.live and place != EXIT, -name.frame))
        return names

    def learn(self, snapshots: Sequence[Snapshot], tolerant: bool = False) -> bool:
        """Widen the formula to these heaps. False if it stays as it was."""
        if not snapshots:
            return False
        guesses, names = self.guesses, self.guesses.naming.site(self.point).names
        guesses.learner.roles.observe(snapshots)
        guesses.note_roots(self.point, snapshots)
        self.ghosts += dict.fromkeys(
            n for s in snapshots for n in s.values if n not in names and n not in self.ghosts
        )
        self.seen += snapshots
        earlier: Sequence[Snapshot] = ()
        fresh = guesses.cover(self.point, self._names(guesses.keeps), self.ghosts)
        if fresh.names != self.cover.names:
            self.cover = fresh
            earlier = self.seen[: -len(snapshots)]
        for snapshot in (*earlier, *snapshots):
            for ghost in self.ghosts:
                snapshot.values.setdefault(ghost, Term("?" + ghost))
        names_used = [name.name for name in self.cover.names]
        heaps = (readonly.needed(heap, names_used, guesses.learner.roles) for heap in (*earlier, *snapshots))
        self.cover.add(heaps, tolerant or bool(earlier))
        return self._refresh()

    def _refresh(self) -> bool:
        before, cases = self.formula, (*self.cover.formula, *self.verbatim)
        cases = tuple(vocabulary.spoken(case, self.guesses.vocabulary) for case in cases)
        for name, span in self.wrapping.items():
            cases += tuple(numbers.wrapped(case, name, span) for case in cases if numbers.counts(case, name))
        self.formula = tuple(dict.fromkeys((*self.given, *sites.with_facts(cases, sites.unsaid(self.same)))))
        return self.formula != before

    def weaken(self, escape: Escape) -> bool:
        """Drop the integer facts that alone kept a state out: no small heap shows that a counter can wrap."""
        signed = {
            name.name: 1 << 8 * name.scalar.size
            for name in self.cover.names
            if name.scalar.signed and name.scalar.size < 8
        }
        state = escape.missed.state
        for group in (group for groups in self.cover.groups.values() for group in groups):
            shape = vocabulary.spoken(group.case, self.guesses.vocabulary)[2:]
            failed = [facts for case, facts in escape.missed.unproved.items() if case[2:] == shape]
            for unproved in failed[:1]:
                involved = {sym for fact in unproved for sym, _ in fact.terms} - self.wrapping.keys()
                counters = {
                    name: signed[name]
                    for name in signed
                    if name in involved
                    and numbers.counts(group.case, name)
                    and state.proves(at_most(state.env[name], constant(-1)))
                }
                if counters:
                    self.wrapping |= counters
                    self.guesses.wraps = True
                    return self._refresh()
            dropped = {fact for facts in failed for fact in facts}
            dropped |= {
                fact.substitute({name: Term(name, -span)})
                for fact in dropped
                for name, span in self.wrapping.items()
            }
            if self.cover.detail.arrays:  # Without the equation of a cursor, nothing would be known of it.
                pointers = sorts.sorts(group.case, {n.name: n.scalar.pointer for n in self.cover.names})
                dropped = {fact for fact in dropped if not any(pointers.get(sym) for sym, _ in fact.terms)}
            if dropped and self.cover.detail.arrays:
                self.cover.refute(group, dropped)
            signs = {at_most(NULL, Term(name)) for name in self.wrapping}
            kept = (
                new
                for fact in group.case.facts
                for new in (numbers.weaker(fact) if fact in dropped - signs else [fact])
            )
            group.case = without_unused(group.case._replace(facts=tuple(dict.fromkeys(kept))))
        return self._refresh()

    def admit(self, escape: Escape) -> bool:
        """Add a state as it is. The network has no formula for it, or has one that the prover cannot show."""
        if (
            len(self.verbatim) == MAX_VERBATIM
            or not self.guesses.strategy.detail.explicit
            or self.guesses.strategy.detail.arrays
            or self.point[-1][1] == ENTRY
        ):
            return False
        named = {name.name for name in self.cover.names}
        self.verbatim.append(without_unused(Concretiser(escape.missed.state).closed(named)))
        return self._refresh()


class Guesses:
    """The `Annotations` of one attempt: what the user wrote, and predictions for the rest."""

    def __init__(
        self, task: Task, learner: Learner, strategy: Strategy, snapshots: Mapping[Point, Sequence[Snapshot]]
    ) -> None:
        self.task, self.naming, self.program, self.written = (
            task,
            task.naming,
            task.naming.program,
            task.written,
        )
        self.learner, self.strategy, self.snapshots, self.requires = (
            learner,
            strategy,
            snapshots,
            task.requires,
        )
        self.rng = Random(task.settings.seed)
        self.guesses: dict[Point, Guess] = {}
        self.on_point: Callable[[int], None] = lambda count: None
        """Told how many points there are, whenever the checker reaches a new one."""
        self.modular = set() if strategy.unroll or strategy.inline else set(task.recursive)
        self.modular -= {name for name in self.modular if self.written.clauses(name).unroll}
        if self.requires is None:
            self.modular.discard(self.program.entry)
        else:
            self.modular.add(self.program.entry)
        self.vocabulary = vocabulary.of(task.requires or ()) if strategy.detail.arrays else ()
        self.wraps = False
        """Some counter was seen to overflow."""
        self._numbers: set[str] = set()
        """The logical variables that record integers."""
        self._stale: dict[Point, set[str]] = {}
        self._roots: set[tuple[str, str, bool]] = set()
        self._ghosts: dict[str, tuple[str, ...]] = {}
        for point, heaps in snapshots.items():
            self.note_roots(point, heaps)

    def guess(self, point: Point) -> Guess:
        if point not in self.guesses:
            self.on_point(len(self.guesses) + 1)
            function, entering = point[0][0], point[-1][1] == ENTRY
            given = self.requires if function == self.program.entry else self.written.contract(function)[0]
            is_kept = entering or (point[-1][1] == EXIT and self._may_keep(function))
            self.guesses[point] = Guess(point, self, (given or ()) if is_kept else ())
            if not entering and not self.guesses[point].carrier and not self.strategy.folding:
                self._seed(self.guesses[point])
        return self.guesses[point]

    def _seed(self, guess: Guess) -> None:
        snapshots = () if self.ghosts(guess.point[0][0]) else self.snapshots.get(guess.point, ())
        guess.learn(snapshots, tolerant=True)

    def _is_own(self, function: str) -> bool:
        """Its postcondition is only reported: the proof uses it at no call."""
        return function == self.program.entry and function not in self.task.recursive

    def _may_keep(self, function: str) -> bool:
        """Whether to offer its precondition as a postcondition. One with contents is costly to learn again."""
        given = self.requires or ()
        return (
            self._is_own(function)
            and any(case.contents for case in given)
            and not any(map(mentions_read, given))
        )

    def is_current(self, source: Source) -> bool:
        guess = self.guesses.get(source.point)
        return guess is None or source.case in guess.formula

    def is_written(self, point: Point) -> bool:
        function, place = point[-1]
        if place >= 0:
            return self.written.invariant(point, self.ghosts(point[0][0])) is not None
        requires, ensures = self.written.contract(function)
        return ensures is not None and (place == EXIT or requires is not None)

    def invariant(self, point: Point) -> Formula:
        formula = self.written.invariant(point, self.ghosts(point[0][0]))
        return self.guess(point).formula if formula is None else formula

    def unrolled(self, point: Point) -> bool:
        return self.written.unrolled(point) or (self.strategy.unroll and not self.is_written(point))

    def contract(self, function: str) -> Contract | None:
        requires, ensures = self.written.contract(function)
        if function not in self.modular and (requires is None or ensures is None):
            return None
        requires = self.guess(((function, ENTRY),)).formula
        return Contract(requires, self.guess(((function, EXIT),)).formula if ensures is None else ensures)

    def ghosts(self, function: str) -> tuple[str, ...]:
        if function not in self._ghosts:
            has_contract = function in self.modular or all(
                part is not None for part in self.written.contract(function)
            )
            requires = self.guess(((function, ENTRY),)).formula if has_contract else ()
            self._ghosts[function] = self.naming.ghosts(function, requires)
        return self._ghosts[function]

    def learn(self, source: Source, escapes: Iterable[Escape]) -> bool:
        """Widen the formulas that these states escaped. False if none could be."""
        by_point: dict[Point, list[Escape]] = {}
        for escape in escapes:
            if not self.is_written(escape.point):
                by_point.setdefault(escape.point, []).append(escape)
        changed = False
        for point, missed in by_point.items():
            guess = self.guess(point)
            changed |= guess.fold(missed) if self.strategy.folding else self._cover(guess, source, missed)
            function = point[0][0]
            if point[-1][1] == ENTRY and self.naming.ghosts(function, guess.formula) != self.ghosts(function):
                del self._ghosts[function]
                self.guesses = {
                    at: g for at, g in self.guesses.items() if at[0][0] != function or at == point
                }
        return changed

    def _cover(self, guess: Guess, source: Source, missed: Sequence[Escape]) -> bool:
        """The last resort for the entry point's postcondition is to list the states that it ends in."""
        is_ending = (
            guess.point[-1][1] == EXIT and self._is_own(guess.point[0][0]) and self.strategy.detail.arrays
        )
        if guess.carrier is None:
            with suppress(*[Unexplained] * is_ending):
                if (changed := self._widen(guess, missed)) or not is_ending:
                    return changed
            guess.carrier = Carrier(guess.point, changes.NONE, self.task.extents, self.program.layouts, ())
        try:
            guess.carry(guess.carrier, source, missed)
        except Unfit:
            guess.carrier, guess.formula = None, ()
            if is_ending:
                return False
            self._seed(guess)
        return True

    def _widen(self, guess: Guess, missed: Sequence[Escape]) -> bool:
        each = max(2, MAX_HEAPS // len(missed))
        try:
            return (
                (self.wraps and any(map(guess.weaken, missed)))
                or guess.learn([heap for escape in missed for heap in islice(self._heaps(escape), each)])
                or any(map(guess.weaken, missed))
                or any(
                    guess.learn(list(self._heaps(missed[0], thorough=True)))
                    for _ in range(1 + 2 * self.strategy.detail.arrays)
                )
                or guess.admit(missed[0])
            )
        except Unexplained as problem:
            if isinstance(problem, TooLarge) or not guess.admit(missed[0]):
                raise
            return True

    def _heaps(self, escape: Escape, thorough: bool = False) -> Iterable[Snapshot]:
        state, (function, place) = escape.missed.state, escape.point[-1]
        site, roles = self.naming.site(escape.point), self.learner.roles
        arrays, parts = self.strategy.detail.arrays, list[State]()
        if arrays:
            parts = list(islice(escape.missed.suspects(), MAX_SUSPECTS))
        if place == ENTRY:
            state, *parts = (
                footprint.lending(part, site, self.program, arrays, roles.sentinels.links)
                for part in (state, *parts)
            )
        if place == EXIT:
            state, *parts = map(returned, (state, *parts))
        elif (
            place == ENTRY
            and self.strategy.reading
            and (types := readonly.written(self.program, function)) is not None
        ):
            state, *parts = (readonly.marked(part, types) for part in (state, *parts))
        aimed = (heap for part in parts for heap in islice(Concretiser(part, arrays).heaps(self.rng), 1))
        drawn = chain(aimed, Concretiser(state, arrays).heaps(self.rng, thorough))
        if place != ENTRY:
            return drawn
        heaps = list(drawn)
        roles.observe(heaps)
        return [
            footprint.of(
                heap,
                self.program,
                site,
                roles,
                self.strategy,
                self.learner.detail,
                self._numbers,
            )
            for heap in heaps
        ]

    def cover(self, point: Point, names: Sequence[Name], ghosts: Sequence[str]) -> Cover:
        detail = self.strategy.detail
        relevance = self.task.extents if detail.arrays else self.task.relevance
        matters = self.task.extents.measures if detail.arrays and not detail.explicit else relevance.matters
        if detail.arrays:
            names = [n for n in names if not (n.layout and in_range(n.layout, n.field.offset))]
        numbers = [name for name in names if not name.field.scalar.pointer]
        kept = [
            n
            for n in names
            if n.field.scalar.pointer or detail.keys or (detail.integers and matters(point[n.frame][0], n))
        ]
        counters = {
            n.field.name
            for n in numbers
            if (detail.lengths or detail.arrays) and relevance.counts(point[n.frame][0], n)
        }
        given = self.requires or () if point[0][0] == self.program.entry else ()
        lengths = {a.length.sym for case in given for a in case.atoms if isinstance(a, Segment) and a.length}
        if detail.arrays and ghosts and point[-1][1] != ENTRY:
            entry = ((point[0][0], ENTRY),)
            lengths |= sorts.numbers([self.guess(entry).formula], self.naming.scope(entry))
        lengths |= self._numbers
        fields = [name.field for name in kept] + [
            Field(g, 0, LONG if g in lengths else POINTER) for g in ghosts
        ]
        ceilings = {
            n.field.name: self.task.extents.ceilings(point[n.frame][0], n) for n in numbers if detail.arrays
        }
        ceilings |= {ghost: set(self.learner.detail.bounds) for ghost in ghosts}
        return Cover(self.learner, fields, counters=counters | lengths, context=Context(ceilings=ceilings))

    # Dead variables

    def _identity(self, point: Point, name: Name) -> tuple[str, str, bool]:
        function = self.program.functions[point[name.frame][0]]
        return function.name, name.key, name.kind == "old" and name.key in facts.assigned(function)

    def is_live(self, point: Point, name: Name) -> bool:
        return name.live and name.field.name not in self._stale.get(point, ())

    def _note_stale(self, point: Point, snapshots: Iterable[Snapshot]) -> None:
        """A caller's variable in memory counts as live, unless it is seen to dangle."""
        if self.strategy.dead or point[-1][1] < 0:
            return
        names = self.naming.site(point).names
        callers = [
            t
            for t, n in names.items()
            if n.kind == "memory" and 0 <= n.frame < len(point) - 1 and n.field.scalar.pointer
        ]
        scalars = [text for text in callers if "&" + text in names]
        self._stale.setdefault(point, set()).update(
            t for s in snapshots for t in scalars if is_junk(s.values[t])
        )

    def is_root(self, point: Point, name: Name) -> bool:
        return self._identity(point, name) in self._roots

    def keeps(self, point: Point, name: Name) -> bool:
        """Whether a dead variable stays in the formulas, as it must where it is a structure's only root."""
        if not name.field.scalar.pointer:
            return (
                name.kind == "old"
                and point[0][0] in self.modular
                and (self.strategy.dead or self.strategy.detail.arrays)
            )
        if name.kind == "old" and point[0][0] not in self.modular:
            return False
        in_callee = point[0][0] != self.program.entry and point[-1][1] != EXIT
        detail, is_moved = self.strategy.detail, self._identity(point, name)[2]
        if name.kind == "old" and (
            in_callee or (detail.explicit and not (detail.roots and is_moved)) or detail.arrays
        ):
            return True
        if self.strategy.dead:
            return name.field.name.rpartition("::")[2][0] != "$" or self.is_root(point, name)
        return self.is_root(point, name)

    def note_roots(self, point: Point, snapshots: Sequence[Snapshot]) -> None:
        self._note_stale(point, snapshots)
        names, roles = self.naming.site(point).names, self.learner.roles
        dead = [
            text
            for text, name in reversed(names.items())
            if not self.is_live(point, name) and name.field.scalar.pointer
        ]
        dead.sort(key=lambda text: ("$" in text, names[text].kind != "old", names[text].frame))
        for snapshot in snapshots if dead else ():
            used = [
                t
                for t in snapshot.values
                if t not in names or self.is_live(point, names[t]) or self.is_root(point, names[t])
            ]
            reached = footprint.reachable(snapshot, used, roles, False)
            reached.update(sym for sym, block in snapshot.blocks.items() if block.layout.is_read)
            while len(reached) < len(snapshot.blocks):
                gains = {text: footprint.reachable(snapshot, [text], roles, False) - reached for text in dead}
                best = max(dead, key=lambda text: len(gains[text]))
                if not gains[best]:
                    break
                self._roots.add(self._identity(point, names[best]))
                reached |= gains[best]
