"""The matcher's rules for defined predicates and for `ref`. None knows any particular predicate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from invgen.kernel.entailment.goals import Along, Goal, Held, Partial
from invgen.kernel.symbolic.state import Expand, Kind, Unfold
from invgen.logic import definitions
from invgen.logic.formula import Definition, Instance, Ref, Segment
from invgen.logic.terms import NULL, Fact, Term, constant, differ, equal

if TYPE_CHECKING:
    from invgen.prove.matching import Matcher


def step(matcher: Matcher, goal: Goal, wanted: Instance) -> Iterator[Goal]:
    """Its root has a value. The longest ways come first, unless the hole is known to be at the root."""
    wanted = wanted.substitute(goal.values)
    is_there = wanted.hole[:1] == wanted.args[:1]
    if is_there:
        yield from fold(matcher, goal, wanted, with_cell=False)
    for index, given in enumerate(matcher.state.instances):
        if given.root == wanted.root and Held(index) not in goal.used:
            yield from join(matcher, goal, wanted, index)
    for index, segment in enumerate(matcher.state.segments):
        if segment.start == wanted.root and index not in goal.used:
            yield from from_segment(matcher, goal, wanted, index)
    if wanted.root.sym in matcher.state.blocks:
        yield from fold(matcher, goal, wanted, with_cell=True)
    elif (question := matcher.state.exposing(wanted.root)) and question.final:
        matcher.ask(goal, question, 0.5)
    if not is_there:
        yield from fold(matcher, goal, wanted, with_cell=False)


def fold(matcher: Matcher, goal: Goal, wanted: Instance, with_cell: bool) -> Iterator[Goal]:
    """By the definition, each of its cases is an instance."""
    for case in definitions.first(wanted, matcher.fresh):
        if bool(case.atoms) != with_cell:
            continue
        longer = matcher.cell(goal, case.cells[0]) if with_cell else goal
        if longer is not None and (waiting := _undecided(matcher, longer, case.facts)) is not None:
            yield replace(
                longer.needing(*waiting),
                atoms=(*case.atoms[1:], *case.instances, *longer.atoms),
                contents=(*map(Along, case.contents), *longer.contents),
                refs=(*case.refs, *longer.refs),
            )


def _undecided(matcher: Matcher, goal: Goal, facts: Iterable[Fact]) -> list[Fact] | None:
    """Those that still lack a witness. None if another may be false."""
    waiting = []
    for fact in (fact.substitute(goal.values) for fact in facts):
        if any(sym[0] == "!" for sym, _ in fact.terms):
            waiting.append(fact)
        elif not matcher.holds(goal, fact):
            return None
    return waiting


def join(matcher: Matcher, goal: Goal, wanted: Instance, index: int) -> Iterator[Goal]:
    """`P(a) until P(b) * P(b) |- P(a)`, and likewise with a further hole: one derivation fills the other's hole.

    An instance of the heap that is not literally the start of the wanted one is first shown to imply it.
    """
    given, definition = matcher.state.instances[index], wanted.definition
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
    if given.hole:
        hole = _by_name(definition, given.definition, given.hole)
        start, rest = hole and wanted._replace(hole=hole), (Instance(definition, hole or (), wanted.hole),)
    else:
        start = wanted if wanted.hole[:1] in ((), (NULL,)) else None
    if start and all(map(longer.value, start.terms())) and (start == given or matcher.implies(given, start)):
        atoms = (*rest, *longer.atoms) if given.hole else longer.atoms
        yield replace(longer, used=longer.used | {Held(index)}, atoms=atoms)
    else:
        matcher.ask(goal, Expand(given), -0.5)


def _borrowing(goal: Goal, wanted: Instance, given: Instance) -> Goal:
    """An argument that has no witness takes the value of its namesake."""
    known = dict(zip(given.definition.names, given.args, strict=True))
    for name, arg in zip(wanted.definition.names, wanted.args, strict=True):
        if goal.value(arg) is None and name in known:
            goal = goal.binding(arg, known[name])
    return goal


def _by_name(wanted: Definition, given: Definition, args: Sequence[Term]) -> tuple[Term, ...] | None:
    known = dict(zip(given.names, args, strict=True)) | {wanted.names[0]: args[0]}
    return tuple(known[name] for name in wanted.names) if known.keys() >= set(wanted.names) else None


def from_segment(matcher: Matcher, goal: Goal, wanted: Instance, index: int) -> Iterator[Goal]:
    """A built-in predicate that implies the instance, or its start, takes its place."""
    given, definition = matcher.state.segments[index], wanted.definition
    matcher.ask(goal, Unfold(given), -0.5)
    if any(goal.value(arg) is None for arg in wanted.args):
        return
    taken = replace(goal, used=goal.used | {index})
    if given.end == given.leaf and not wanted.hole:
        if matcher.implies(given, wanted):
            yield taken
    elif matcher.implies(given, start := wanted._replace(hole=(given.end, *wanted.args[1:]))):
        yield replace(taken, atoms=(Instance(definition, start.hole, wanted.hole), *goal.atoms))


def as_segment(matcher: Matcher, goal: Goal, partial: Partial) -> Iterator[Goal]:
    """An instance that implies the rest of a built-in predicate takes its place.

    That rest ends at NULL, which is none of the cells before it.
    """
    rest = partial.segment._replace(start=partial.at, prev=partial.before).substitute(goal.values)
    for index, given in enumerate(matcher.state.instances):
        if given.root == partial.at and Held(index) not in goal.used:
            matcher.ask(goal, Expand(given), -0.5)
            is_plain = rest.end == rest.leaf == NULL and not (rest.length or rest.last or given.hole)
            if is_plain and all(map(goal.value, rest.terms())) and matcher.implies(given, rest):
                yield replace(goal, used=goal.used | {Held(index)})


def refers(matcher: Matcher, goal: Goal, ref: Ref, depth: int = 8) -> bool:
    """The target is NULL, is known to be a cell of the type, is one, or is the root of an instance that has one.

    The last holds of an instance with a hole if it is not empty, and else if it holds of the hole.
    """
    state, (layout, target) = matcher.state, ref
    if target == NULL or ref in state.refs:
        return True
    if block := state.blocks.get(target.sym):
        return block.kind is Kind.HEAP and block.layout == layout and block.start == target.off
    for given in state.instances:
        if given.root == target and given.definition.starts_with(layout):
            if not given.hole and given.definition.ends_at_null:
                return True
            if given.hole and (
                matcher.proves(differ(target, given.hole[0]))
                or (depth and refers(matcher, goal, Ref(layout, given.hole[0]), depth - 1))
            ):
                return True
    if question := state.exposing(target):
        matcher.ask(goal, question)
    return False


def keeps_targets(matcher: Matcher, goal: Goal) -> bool:
    """A callee takes the target of a `ref` to be in its own heap, so it must get all cells of that type."""
    state = matcher.state
    given = goal.used - goal.read
    for layout in matcher.referred:
        parts: list[tuple[object, Instance | Segment]] = [*enumerate(state.segments)]
        parts += [(Held(index), instance) for index, instance in enumerate(state.instances)]
        left = [
            *(key for key, part in parts if layout in part.layouts),
            *(
                sym
                for sym, block in state.blocks.items()
                if block.kind is Kind.HEAP and block.layout == layout
            ),
        ]
        slices = (piece for block in state.blocks.values() for piece in block.slices)
        if state.lost or not given.issuperset(left) or any(layout in piece.shape.owned for piece in slices):
            return False
    return True


def with_witnesses(matcher: Matcher, goal: Goal, facts: Sequence[Fact]) -> Goal:
    """Numbers that only inequalities constrain: each takes one of its bounds. The facts are proved afterwards."""
    for sym in dict.fromkeys(sym for fact in facts for sym, _ in fact.terms if sym[0] == "!"):
        if goal.value(Term(sym)) is not None:
            continue
        current = (fact.substitute(goal.values) for fact in facts)
        own = [f for f in current if [s for s, _ in f.terms if s[0] == "!"] == [sym]]
        options = [*map(constant, matcher.extremes), *(v for f in own for v in _edges(matcher, f, sym))]
        fitting = (v for v in options if all(matcher.proves(f.substitute({sym: v})) for f in own))
        if own and (value := next(fitting, options[-1] if options else None)) is not None:
            goal = goal.binding(Term(sym), value)
    return goal


def _edges(matcher: Matcher, fact: Fact, sym: str) -> list[Term]:
    factor = dict(fact.terms)[sym]
    if abs(factor) != 1 or fact.op == "even":
        return []
    rest = [(Term(s), -factor * k) for s, k in fact.terms if s != sym]
    edge = matcher.state.total([*rest, (constant(fact.const), -factor)])
    return [edge.plus(1), edge.plus(-1)] if fact.op == "!=" else [edge]


def maybe_empty(matcher: Matcher, goal: Goal, given: Instance) -> None:
    """Of an instance that is left over."""
    there = equal(given.root, given.hole[0] if given.hole else NULL)
    if matcher.state.allows(there):
        matcher.ask(goal, Expand(given) if matcher.proves(there) else there)
