"""The order in which the rules for defined predicates are tried."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from invgen.kernel.certificate import FoldInstance, UseInstance, UseSegment
from invgen.kernel.entailment import instances
from invgen.kernel.entailment.goals import Goal, Held, Partial
from invgen.kernel.symbolic.state import Expand, Unfold
from invgen.logic.formula import Definition, Instance, Ref
from invgen.logic.terms import NULL, Term, equal
from invgen.prove.witnesses import bound, new_facts

if TYPE_CHECKING:
    from invgen.prove.matching import Matcher


def steps(matcher: Matcher, goal: Goal, wanted: Instance, atom: int) -> Iterator[Goal]:
    """Its root has a value. The longest ways come first, unless the hole is known to be at the root."""
    is_there = wanted.hole[:1] == wanted.args[:1]
    if is_there:
        yield from _fold(matcher, goal, wanted, atom, with_cell=False)
    for index, given in enumerate(matcher.state.instances):
        if given.root == wanted.root and Held(index) not in goal.used:
            yield from _join(matcher, goal, wanted, atom, index)
    for index, segment in enumerate(matcher.state.segments):
        if segment.start == wanted.root and index not in goal.used:
            yield from _from_segment(matcher, goal, wanted, atom, index)
    if wanted.root.sym in matcher.state.blocks:
        yield from _fold(matcher, goal, wanted, atom, with_cell=True)
    elif (question := matcher.state.exposing(wanted.root)) and question.final:
        matcher.ask(goal, question, 0.5)
    if not is_there:
        yield from _fold(matcher, goal, wanted, atom, with_cell=False)


def _fold(matcher: Matcher, goal: Goal, wanted: Instance, atom: int, with_cell: bool) -> Iterator[Goal]:
    for case, way in _ways(wanted, with_cell):
        longer = matcher.attempt(goal, wanted, FoldInstance(atom, case, way))
        if longer and isinstance(tested := new_facts(matcher, goal, longer), Goal):
            yield tested


def _ways(wanted: Instance, with_cell: bool) -> list[tuple[int, int]]:
    """A path to a hole is empty, or goes through one of a case's uses of the predicate itself."""
    definition = wanted.definition
    if not wanted.hole:
        return [(index, 0) for index, case in enumerate(definition.cases) if bool(case.atoms) == with_cell]
    if not with_cell:
        return [(len(definition.cases), 0)]
    counts = (sum(inner.definition is definition for inner in case.instances) for case in definition.cases)
    return [(index, way) for index, count in enumerate(counts) for way in range(count)]


def _join(matcher: Matcher, goal: Goal, wanted: Instance, atom: int, index: int) -> Iterator[Goal]:
    given = matcher.state.instances[index]
    if given.hole and wanted.hole:
        stop = goal.value(wanted.hole[0])
        if stop is None:
            matcher.ask(goal, Expand(given, final=True), -len(goal.used) - 1)
        elif (
            stop.sym and stop != given.hole[0] and any(stop == given.hole[i] for i in given.definition.backs)
        ):
            matcher.ask(goal, Expand(given, final=True), 2)
    longer = _borrowing(goal, wanted, given)
    wanted = wanted.substitute(longer.values)
    hole = _by_name(wanted.definition, given.definition, given.hole) if given.hole else ()
    fits = bool(hole) if given.hole else wanted.hole[:1] in ((), (NULL,))
    is_bound = all(map(longer.value, wanted.args if hole else wanted.terms()))
    if fits and is_bound and (done := matcher.attempt(longer, wanted, UseInstance(atom, index, hole))):
        yield done
    else:
        matcher.ask(goal, Expand(given), -0.5)


def _borrowing(goal: Goal, wanted: Instance, given: Instance) -> Goal:
    """An argument that has no witness takes the value of its namesake."""
    known = dict(zip(given.definition.names, given.args, strict=True))
    for name, arg in zip(wanted.definition.names, wanted.args, strict=True):
        if goal.value(arg) is None and name in known:
            goal = bound(goal, arg, known[name])
    return goal


def _by_name(wanted: Definition, given: Definition, args: Sequence[Term]) -> tuple[Term, ...]:
    known = dict(zip(given.names, args, strict=True)) | {wanted.names[0]: args[0]}
    return tuple(known[name] for name in wanted.names) if known.keys() >= set(wanted.names) else ()


def _from_segment(matcher: Matcher, goal: Goal, wanted: Instance, atom: int, index: int) -> Iterator[Goal]:
    given = matcher.state.segments[index]
    matcher.ask(goal, Unfold(given), -0.5)
    hole = () if given.end == given.leaf and not wanted.hole else (given.end, *wanted.args[1:])
    if all(map(goal.value, wanted.args)) and (
        done := matcher.attempt(goal, wanted, UseSegment(atom, index, hole))
    ):
        yield done


def as_segment(matcher: Matcher, goal: Goal, partial: Partial, atom: int) -> Iterator[Goal]:
    for index, given in enumerate(matcher.state.instances):
        if given.root == partial.at and Held(index) not in goal.used:
            matcher.ask(goal, Expand(given), -0.5)
            is_ready = not given.hole and all(map(goal.value, instances.remainder(goal, partial).terms()))
            if is_ready and (done := matcher.attempt(goal, partial, UseInstance(atom, index))):
                yield done


def refers(matcher: Matcher, goal: Goal, ref: Ref) -> bool:
    """If not, the last instance on the way from the target is to be unfolded."""
    state, way = matcher.state, [ref.target]
    if instances.refers(state, ref):
        return True
    for target in way:
        paths = (given for given in state.instances if given.root == target and given.hole)
        way += [p.hole[0] for p in paths if p.definition.starts_with(ref.layout) and p.hole[0] not in way]
    for target in reversed(way):
        if target.sym not in state.blocks and (question := state.exposing(target)):
            matcher.ask(goal, question)
    return False


def maybe_empty(matcher: Matcher, goal: Goal, given: Instance) -> None:
    """Of an instance that is left over."""
    there = equal(given.root, given.hole[0] if given.hole else NULL)
    if matcher.state.allows(there):
        matcher.ask(goal, Expand(given) if matcher.proves(there) else there)
