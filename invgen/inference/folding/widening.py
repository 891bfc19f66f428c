"""The formula at one point: a case for each skeleton, with the facts that all its states have had."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from invgen.inference import footprint
from invgen.inference.concretise import returned
from invgen.inference.folding import liveness
from invgen.inference.folding.folder import Folder, Roles, anonymous, starts
from invgen.inference.folding.skeleton import Ladder, Skeleton
from invgen.inference.strategies import Mode
from invgen.ir.points import ENTRY, EXIT, REMEMBERED, Name, Point
from invgen.kernel.symbolic import arithmetic
from invgen.kernel.symbolic.state import Kind, State
from invgen.learn.assemble import without_unused
from invgen.learn.cover import TooLarge
from invgen.logic import sorts
from invgen.logic.definitions import solved
from invgen.logic.formula import Case, Formula, Ref
from invgen.logic.terms import Fact, equal
from invgen.prove.entail import Missed
from invgen.prove.matching import Matcher
from invgen.prove.search import Search

if TYPE_CHECKING:
    from invgen.inference.guesses import Guesses

MANY_STATES = 8
MAX_PARTS = 24
"""A state with more cells and predicates, once it is folded, has some that no predicate fits."""


class _Entry:
    def __init__(self, skeleton: Skeleton, constants: Sequence[int]) -> None:
        self.ladders: list[Ladder] = list(skeleton.ladders(constants))
        self.refs = skeleton.refs()
        self.case = skeleton.case

    def widen(self, skeleton: Skeleton) -> None:
        state, values, refs = skeleton.state, skeleton.values, skeleton.refs()

        def holds(fact: Fact) -> bool:
            return state.proves(fact.substitute(values))

        ladders = (ladder for ladder in self.ladders if holds(ladder[-1]))
        self.ladders = [
            ladder[bisect_left(ladder, True, hi=len(ladder) - 1, key=holds) :] for ladder in ladders
        ]
        self.refs = [ref for ref in self.refs if ref in refs]
        facts = (*skeleton.case.facts, *_briefly([ladder[0] for ladder in self.ladders]))
        self.case = without_unused(solved(skeleton.case._replace(facts=facts, refs=tuple(self.refs))))


def _briefly(facts: Sequence[Fact]) -> Iterable[Fact]:
    """With an equation for two opposite bounds, and without what the bounds of single numbers imply."""
    known, limits = set(facts), dict[str, arithmetic.Range]()
    for fact in (fact for fact in facts if fact.op == "<=" and len(fact.terms) == 1):
        ((sym, sign),), (low, high) = fact.terms, limits.get(fact.terms[0][0], arithmetic.ANY)
        limits[sym] = (low, -fact.const) if sign > 0 else (fact.const, high)
    for fact in facts:
        opposite = Fact("<=", tuple((sym, -k) for sym, k in fact.terms), -fact.const)
        is_single = fact.op == "<=" and len(fact.terms) == 1
        is_strict = fact.op == "!=" and any(
            f.op == "<=" and f.const > 0 and f.terms in (fact.terms, opposite.terms) for f in facts
        )
        if (not is_single and arithmetic.by_intervals(fact, limits)) or (is_strict and not fact.const):
            continue
        sides = fact.sides() if fact.op == "<=" and opposite in known else None
        yield equal(*sides) if sides else fact


class Widening:
    def __init__(self, guesses: Guesses, point: Point, names: Sequence[Name], dead: Sequence[Name]) -> None:
        """Those of the `dead` pointers are described that alone lead to something."""
        library = guesses.task.library(guesses.strategy.folding, guesses.learner.deadline)
        assert library
        self.guesses, self.point, self.names, self.dead = guesses, point, names, dead
        self.roles, self.mode = Roles(library), guesses.strategy.mode
        self._states: set[object] = set()
        """The values that the flags have had together. Each earns work as a further loop would."""
        self._entries: dict[Case, _Entry] = {}
        self._active: dict[Case, State | None] = {}
        """The skeletons whose cases no other implies, each with its case as a state."""

    @property
    def formula(self) -> Formula:
        return tuple(dict.fromkeys(self._entries[key].case for key in self._active))

    def add(self, escapes: Iterable[Missed]) -> None:
        """A state that the prover has split is taken part by part only if that changes nothing as a whole."""
        escapes, before = list(escapes), self.formula
        for state in {id(missed.whole): missed.whole or missed.state for missed in escapes}.values():
            for part in self.roles.foldable(state):
                self._add(part)
        for missed in escapes if self.formula == before else ():
            self._add(missed.state)
        if len(self._states) > MANY_STATES:
            self.guesses.on_point(len(self.guesses.guesses) + len(self._states) // 2)
        if len(self._active) > self.guesses.strategy.max_cases:
            raise TooLarge("the invariant would need too many cases")

    def _add(self, state: State) -> None:
        skeleton = self._skeleton(state)
        if len(skeleton.case.parts()) > MAX_PARTS:
            raise TooLarge("no predicate fits some cells")
        if (key := skeleton.case) not in self._entries:
            self._entries[key] = _Entry(skeleton, self.guesses.task.relevance.tested)
        entry, before = self._entries[key], self._entries[key].case
        entry.widen(skeleton)
        if key in self._active and entry.case == before:
            return
        self._active.pop(key, None)
        self._active = {
            k: heap for k, heap in self._active.items() if heap and not self._implies(heap, entry.case)
        }
        self._active[key] = self._produced(entry.case)

    def _produced(self, case: Case) -> State | None:
        naming = self.guesses.naming
        state = naming.blank(self.point)
        names = (text for text, name in naming.site(self.point).names.items() if name.kind != "address")
        values = naming.values(state, self.point, (*names, *case.free()))
        state.env = dict(values.items())
        return state if state.produce(case, values) else None

    def _implies(self, state: State, case: Case) -> bool:
        """As far as that shows with no split. A precondition chooses its logical variables."""
        values = {name: value for name, value in state.env.items() if isinstance(name, str)}
        is_entry = self.point[-1][1] == ENTRY
        ghosts = tuple(sym for sym in case.free() if is_entry and sym.startswith(REMEMBERED))
        case = case._replace(exists=ghosts + case.exists)
        matcher = Matcher(state, Search(), framing=False)
        found = values.keys() >= set(case.free()) and matcher.match(case, matcher.instance(case, values))
        self.guesses.learner.deadline.check(1 + matcher.goals // 2)
        return bool(found)

    def _skeleton(self, state: State) -> Skeleton:
        guesses, relevance, place = self.guesses, self.guesses.task.relevance, self.point[-1][1]
        unread = self._unread(state)
        pointers = [
            name.field.name for name in self.names if name.field.scalar.pointer and name not in unread
        ]
        numbers = {
            name.field.name: kin
            for name in self.names
            if not name.field.scalar.pointer and (kin := relevance.kin(self.point[name.frame][0], name))
        }
        state = returned(state) if place == EXIT else state.copy()
        (ghosts, counts), roles = self._ghosts(), self.roles
        pointers += [ghost for ghost in ghosts if ghost not in counts]
        if place == ENTRY:
            state = footprint.lending(state, guesses.naming.site(self.point), guesses.program, False)
            roles = self._cut_out(state, pointers)
        others = [
            name.field.name for name in self.names if name.kind == "old" and self.mode is not Mode.APART
        ]
        if self.mode is Mode.LOOSE:
            self._blur_tables(state, pointers)
        others += [ghost for ghost in ghosts if ghost.startswith(REMEMBERED)]
        named = [name for name in pointers if name not in others]
        for name in (
            *(name for name in pointers if name in others),
            *(name.field.name for name in (*unread, *self.dead)),
        ):
            if place != ENTRY and self._adds(state, named, name):
                named.append(name)
        pointers += [name for name in named if name not in pointers]
        promised = [ghost for ghost in ghosts if ghost in counts] if counts or place < 0 else None
        Folder(state, roles, self.mode, guesses.learner.deadline, promised).fold(
            [state.env[name] for name in named],
            [state.env[name] for name in pointers if name not in named],
            whole=place < 0,
        )
        kins = {**numbers, **dict.fromkeys(ghost for ghost in ghosts if ghost in counts)}
        return Skeleton(state, self.roles, kins, pointers, relevance.kin_of, logical=place == ENTRY)

    def _blur_tables(self, state: State, pointers: Sequence[str]) -> None:
        """The items of an array that own nothing are only `ref`s, or there would be a case for each pattern."""
        items = [n.field for n in self.names if n.field.name in pointers and n.field.name.endswith("]")]
        others = [name for name in pointers if not name.endswith("]")]
        for field in items:
            layout = self.guesses.program.layouts.get(field.target)
            if layout and layout in self.roles.referred and not self._adds(state, others, field.name):
                state.env[field.name] = anonymous(state, Ref(layout, state.env[field.name]))

    def _unread(self, state: State) -> list[Name]:
        """The pointers of the loop's own function that are dead while its flags have these values."""
        guesses, (function, place) = self.guesses, self.point[-1]
        own = [name for name in self.names if name.kind == "register" and name.frame == len(self.point) - 1]
        numbers = ((name, state.env[name.field.name]) for name in own if not name.field.scalar.pointer)
        flags = frozenset(
            (name.key, value.off)
            for name, value in numbers
            if not value.sym
            and (kin := guesses.task.relevance.kin(function, name))
            and kin.is_flag(value.off)
        )
        self._states.add(flags)
        code, pointers = guesses.program.functions[function], (n for n in own if n.field.scalar.pointer)
        return [
            n for n in pointers if flags and place >= 0 and not liveness.is_read(code, place, n.key, flags)
        ]

    def _ghosts(self) -> tuple[tuple[str, ...], set[str]]:
        """The logical variables, and those of them that are integers."""
        guesses, entry = self.guesses, ((self.point[0][0], ENTRY),)
        ghosts = () if self.point == entry else guesses.ghosts(entry[0][0])
        counts = (
            sorts.numbers([guesses.guess(entry).formula], guesses.naming.scope(entry)) if ghosts else set()
        )
        return ghosts, counts

    def _adds(self, state: State, named: Sequence[str], name: str) -> bool:
        """Whether it leads to a part of the heap that the others do not."""
        known = self.roles.reached(state, (state.env[other] for other in named))
        more = set(self.roles.reached(state, [state.env[name]])).difference(known)
        return any(start.sym in more for start in starts(state).values())

    def _cut_out(self, state: State, pointers: Sequence[str]) -> Roles:
        """Keep what a callee's arguments own. It gets no `ref` to a type of which the caller keeps cells."""
        before = state.copy()
        kept = set(self.roles.reached(state, (state.env[name] for name in pointers), backwards=False))
        state.blocks = {
            s: b for s, b in state.blocks.items() if s in kept or b.kind not in (Kind.HEAP, Kind.LENT)
        }
        state.segments = [segment for segment in state.segments if segment.start.sym in kept]
        state.instances = [instance for instance in state.instances if instance.root.sym in kept]
        left = {b.layout for sym, b in before.blocks.items() if sym not in state.blocks}
        left.update(
            layout for part in before.instances if part not in state.instances for layout in part.layouts
        )
        state.forget_refs(left)
        library = self.roles.library
        usable = tuple(
            definition for definition in library.definitions if definition.referred.isdisjoint(left)
        )
        return self.roles if usable == library.definitions else Roles(library._replace(definitions=usable))
