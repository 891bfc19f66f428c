"""Entailment: split the heap into cases until each is an instance of some case of the formula."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from invgen.errors import Deadline
from invgen.kernel.entailment.goals import Goal
from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.pieces import ZEROS, Open, Slice
from invgen.kernel.symbolic.solver import Range
from invgen.kernel.symbolic.state import Block, Expand, Kind, Question, State, Unfold
from invgen.layout import BYTES
from invgen.logic import unfold
from invgen.logic.formula import EMP, SIZEOF, Case, Formula, Items, Segment, Shape, field_symbol
from invgen.logic.reading import is_read
from invgen.logic.terms import NULL, Fact, Term, at_most, constant
from invgen.prove.matching import Matcher

MAX_SPLITS = 500
MAX_UNFOLDS = 10
"""On one branch. An unfolding leaves a segment behind, and an item a slice, so they could go on for ever."""
MARGIN = 4
"""By how much a bound is to be false, if it can be. Its neighbours are then refuted with it."""
NO_DEADLINE = Deadline()


class Matched(NamedTuple):
    state: State
    case: Case
    instance: Case
    """The case over the state's symbols, with a `!` symbol for each witness in `goal.values`."""
    goal: Goal


class Missed(NamedTuple):
    """A part of the heap's cases that no case of the formula was shown to cover."""

    state: State
    unproved: Mapping[Case, Sequence[Fact]]
    inside: Sequence[tuple[Segment, Term]]
    refuted: Sequence[Fact] = ()
    """Facts over the state's symbols that a case needed, and that may be false."""
    misfits: Sequence[tuple[Open, tuple[Fact, ...]]] = ()
    witnesses: Mapping[Case, Mapping[str, Term]] = {}
    """For each case with `unproved` facts, what its existentials were taken to be."""
    whole: State | None = None
    """The state before any split."""

    def suspects(self) -> Iterator[State]:
        """Parts of the state in which one thing that a case needed is false, or may well be."""
        for fact in dict.fromkeys(self.refuted):
            false = fact.negated()
            ways = (
                false._replace(const=false.const + margin)
                for margin in (MARGIN, 0)
                if not margin or false.op == "<="
            )
            yield from islice((part for way in ways if (part := self.state.copy()).assume(way)), 1)
        for question, facts in dict.fromkeys(self.misfits):
            part = self.state.copy()
            part.facts.update((fact, None) for fact in facts if fact.terms)
            if self.state.allows(*facts) and question.slice in part.blocks[question.block].pieces:
                yield from 3 * part.split(question)


def entail(
    state: State, formula: Formula, deadline: Deadline = NO_DEADLINE, framing: bool = False
) -> Iterator[Matched | Missed]:
    """Leaves that together cover `state`. The formula's free symbols are keys of `state.env`.

    The entailment is proved if every leaf is `Matched`.
    """
    pending = [(state.copy(), formula, 0)]
    splits, whole = 0, state
    measured = any(isinstance(atom, Segment) and atom.length for case in formula for atom in case.atoms)
    while pending:
        state, cases, unfolds = pending.pop()
        for index, segment in enumerate(state.segments if measured else ()):
            if not segment.length and not segment.shape.is_tree:
                state.segments[index] = segment._replace(
                    length=state.between(state.is_nonempty(segment), state.longest(segment))
                )
        values = {key: term for key, term in state.env.items() if isinstance(key, str)}
        asked: list[tuple[float, Question, Case]] = []
        missed = Missed(
            state, unproved := {}, inside := [], refuted := [], misfits := [], witnesses := {}, whole
        )
        for case in cases:
            if _is_ruled_out(case, values):
                continue
            matcher = Matcher(state, includes, framing, framing, is_valid)
            instance = case.instantiate(values, matcher.fresh)
            goal = matcher.match(case, instance)
            deadline.check(1 + len(case.facts) // 4 + matcher.goals // 2)
            if goal is not None:
                yield Matched(state, case, instance, goal)
                break
            inside += matcher.inside
            refuted += matcher.refuted
            misfits += matcher.misfits
            if nearest := matcher.nearest:
                unproved[case] = matcher.unproved
                found = zip(case.exists, map(nearest.value, map(Term, instance.exists)), strict=True)
                witnesses[case] = {sym: term for sym, term in found if term}
            if matcher.question and unfolds + _cost(*matcher.question) <= MAX_UNFOLDS:
                asked.append((*matcher.question, case))
        else:
            if asked and splits < MAX_SPLITS:
                splits += 1
                rank, question, _ = max(asked, key=lambda item: item[0])
                hopeful = tuple(dict.fromkeys([case for _, _, case in asked] + list(unproved)))
                # Where a bound is false, a miss comes soonest, and tells of all the bounds that fail.
                is_bound = isinstance(question, Fact) and question.op == "<=" and not measured
                branches = state.split(question)[:: 1 if is_bound else -1]
                pending += [(branch, hopeful, unfolds + _cost(rank, question)) for branch in branches]
            elif not state.is_contradictory():
                yield missed


def _is_ruled_out(case: Case, values: Mapping[str, Term]) -> bool:
    """A quick test: the case gives a name one constant, and the state another."""
    for op, terms, const in case.facts:
        if op == "==" and len(terms) == 1:
            ((sym, factor),) = terms
            value = values.get(sym)
            if value and not value.sym and factor * value.off + const and sym not in case.exists:
                return True
    return False


def _cost(rank: float, question: Question) -> int:
    """An unfolding that is only a guess, which has a negative rank, is tried twice at most."""
    if isinstance(question, Open):
        return 3
    if isinstance(question, Expand):
        return 2 if rank >= -0.5 else MAX_UNFOLDS // 2
    return 0 if not isinstance(question, Unfold) else 1 if rank >= 0 else MAX_UNFOLDS // 2


def is_valid(state: State, formula: Formula, deadline: Deadline = NO_DEADLINE) -> bool:
    return all(isinstance(leaf, Matched) for leaf in entail(state, formula, deadline))


class _Arguments(NamedTuple):
    """All that is kept of the arguments of two shapes, over symbols of their own."""

    given: tuple[Term, ...]
    wanted: tuple[Term, ...]
    blocks: tuple[tuple[str, int, int], ...]
    """Those that point into a block of the heap, with its start and extent."""
    ranges: tuple[tuple[str, Range], ...]
    order: tuple[Fact, ...]

    @classmethod
    def of(cls, state: State, given: tuple[Term, ...], wanted: tuple[Term, ...]) -> _Arguments:
        syms = dict.fromkeys(arg.sym for arg in (*given, *wanted) if arg.sym)
        names = {sym: Term(f"#a{n}") for n, sym in enumerate(syms)}
        ordered = {sym for fact in state.facts if fact.op == "<=" for sym, _ in fact.terms}
        numbers = [a for a in dict.fromkeys((*given, *wanted)) if a.sym in state.ranges or a.sym in ordered]
        order = (
            at_most(a.plus(gap), b) for a in numbers for b in numbers for gap in (0, 1) if a.sym != b.sym
        )
        return cls(
            tuple(arg.substitute(names) for arg in given),
            tuple(arg.substitute(names) for arg in wanted),
            tuple(
                (names[sym].sym, b.start, b.extent)
                for sym in syms
                if (b := state.blocks.get(sym)) and b.kind is not Kind.CONSTANT
            ),
            tuple((names[sym].sym, state.ranges[sym]) for sym in syms if sym in state.ranges),
            tuple(fact.substitute(names) for fact in order if state.proves(fact)),
        )

    def state(self) -> State:
        state = State()
        for sym, start, extent in self.blocks:
            state.blocks[sym] = Block(start, constant(extent), Kind.VARIABLE, BYTES, {})
        state.ranges.update(self.ranges)
        state.facts.update(dict.fromkeys(self.order))
        return state


def includes(state: State, given: Segment | Slice, wanted: Segment | Items) -> bool:
    """Whether each cell or item of `given`, with what it owns, is also one of `wanted`."""
    have, need = given.shape, wanted.shape
    if have is need and given.args == wanted.args:
        return True
    if have is not ZEROS and (have.layout.size, have.entry) != (need.layout.size, need.entry):
        return False
    if have.layout.is_read != need.layout.is_read:
        return False
    if not {link.offset for link in have.links} <= {link.offset for link in need.links}:
        return False
    if isinstance(given, Segment) and given.leaf != NULL and len(have.links) < len(need.links):
        return False  # The further links are shown below to start trees that end at NULL.
    if need.back and (
        not have.back or (have.back.offset, have.back_entry) != (need.back.offset, need.back_entry)
    ):
        return False
    if need.body == EMP and len(have.links) == len(need.links):
        return (not have.owns or is_read(have)) and not have.is_open
    arguments = _Arguments.of(state, given.args, wanted.args)
    if need.links:
        return _includes_cells(have, need, arguments)
    return (
        not have.uses_address
        and not need.uses_address
        and _includes_items(have, need, arguments._replace(blocks=()))
    )


@lru_cache(maxsize=10_000)
def _includes_items(have: Shape, need: Shape, arguments: _Arguments) -> bool:
    base = arguments.state()
    if have is ZEROS:
        base.env["%cell"] = at = Term(base.fresh())
        base.blocks[at.sym] = Block(0, constant(need.layout.size), Kind.VARIABLE, need.layout, {}, zero=True)
    base.env.update((f"%{index}", arg) for index, arg in enumerate(arguments.wanted))
    for state in [base] if have is ZEROS else base.with_item("%cell", have, arguments.given):
        this = state.env["%cell"]
        fields = [(f, memory.read(state, this.sym, f.offset, f.scalar)) for f in need.fields]
        state.env.update(need.bindings((), this, fields))
        if not is_valid(state, need.body):
            return False
    return True


@lru_cache(maxsize=10_000)
def _includes_cells(have: Shape, need: Shape, arguments: _Arguments) -> bool:
    """The step of an induction: any cell of `have` meets the body of `need`, and its further links."""
    base = arguments.state()
    at = Term(base.fresh())
    this = at.plus(-have.entry)
    given = Segment(have, at, NULL, Term(base.fresh()) if have.back else None, args=arguments.given)
    for opened in list(unfold.first(given, base.fresh)):
        state = base.copy()
        if not state.add([opened.cell], []):
            continue
        fields = [(f, memory.read(state, at.sym, f.offset, f.scalar)) for f in need.fields]
        state.env.update(need.bindings(arguments.wanted, this, (*fields, (SIZEOF, opened.cell.size))))
        state.env["%cell"] = this
        if not state.add(opened.body.atoms, opened.body.facts, opened.body.contents):
            continue
        followed = {link.offset for link in have.links}
        below = Term("%cell", need.back_entry) if need.back else None
        args = tuple(Term(f"%{index}") for index in range(len(arguments.wanted)))
        sides = tuple(
            Segment(need, Term("%." + link.name), NULL, below, args=args)
            for link in need.links
            if link.offset not in followed
        )
        size = Term(field_symbol(SIZEOF)) if need.is_open else constant(need.layout.size)
        cell = opened.cell._replace(address=Term("%cell"), size=size, fields=())
        if not is_valid(state, tuple(case._replace(atoms=(cell, *sides, *case.atoms)) for case in need.body)):
            return False
    return True
