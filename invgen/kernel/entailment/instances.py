"""The rules for defined predicates and for `ref`. None knows any particular predicate."""

from __future__ import annotations

from msgspec.structs import replace

from invgen.kernel.certificate import at
from invgen.kernel.entailment import cells, induction
from invgen.kernel.entailment.goals import Along, Goal, Held, Partial
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic import definitions
from invgen.logic.formula import Instance, Ref, Segment
from invgen.logic.terms import NULL, Term, differ


def fold(judge: Judge, goal: Goal, wanted: Instance, case: int, way: int) -> Goal | None:
    """By the definition, each of its cases is an instance. Past the last case lies only the empty path."""
    chosen = wanted.definition.cases[case : case + 1]
    body = at(list(definitions.first(wanted, judge.fresh(goal), chosen)), way)
    if (longer := cells.take(judge, goal, body.cells[0]) if body.atoms else goal) is None:
        return None
    return replace(
        longer,
        atoms=(*body.atoms[1:], *body.instances, *longer.atoms),
        facts=(*longer.facts, *body.facts),
        contents=(*map(Along, body.contents), *longer.contents),
        refs=(*body.refs, *longer.refs),
    )


def use(
    judge: Judge, goal: Goal, wanted: Instance | Partial, resource: int | Held, hole: tuple[Term, ...]
) -> Goal | None:
    """A predicate of the heap takes the place of what it implies: all that is wanted, or its start up to a hole.

    For the latter, `P(a) until P(b) * P(b) |- P(a)`: one derivation fills the other's hole. The rest of a
    segment must end at NULL, which is none of the cells before it.
    """
    state = judge.state
    given = (
        at(state.segments, resource) if isinstance(resource, int) else at(state.instances, resource.number)
    )
    start: Instance | Segment
    if isinstance(wanted, Partial):
        start, rest = remainder(goal, wanted), list[Instance]()
        is_fit = start.end == start.leaf == NULL and not (start.length or start.last)
    elif hole:
        start, rest = wanted._replace(hole=hole), [wanted._replace(args=hole)]
        is_fit = len(hole) == len(wanted.args)
    else:
        start, rest, is_fit = wanted, [], True
    if not is_fit or resource in goal.used:
        return None
    if not induction.implies(judge.prover, state, given, start, judge.watched):
        return None
    return replace(goal, used=goal.used | {resource}, atoms=(*rest, *goal.atoms))


def remainder(goal: Goal, partial: Partial) -> Segment:
    return partial.segment._replace(start=partial.at, prev=partial.before).substitute(goal.values)


def refers(state: State, ref: Ref, depth: int = 8) -> bool:
    """The target is NULL, is known to be a cell of the type, is one, or is the root of an instance that has one.

    The last holds of an instance with a hole if it is not empty, and else if it holds of the hole.
    """
    layout, target = ref
    if target == NULL or ref in state.refs:
        return True
    if block := state.blocks.get(target.sym):
        return block.kind is Kind.HEAP and block.layout == layout and block.start == target.off
    for given in state.instances:
        if given.root == target and given.definition.starts_with(layout):
            if not given.hole and given.definition.ends_at_null:
                return True
            if given.hole and (
                state.proves(differ(target, given.hole[0]))
                or (depth and refers(state, Ref(layout, given.hole[0]), depth - 1))
            ):
                return True
    return False


def keeps_targets(judge: Judge, goal: Goal) -> bool:
    """A callee takes the target of a `ref` to be in its own heap, so it must get all cells of that type."""
    state, given = judge.state, goal.used - goal.read
    parts: list[tuple[object, Instance | Segment]] = [*enumerate(state.segments)]
    parts += [(Held(index), instance) for index, instance in enumerate(state.instances)]
    for layout in judge.referred:
        left = [key for key, part in parts if layout in part.layouts]
        left += [sym for sym, b in state.blocks.items() if b.kind is Kind.HEAP and b.layout == layout]
        slices = (piece for block in state.blocks.values() for piece in block.slices)
        if state.lost or not given.issuperset(left) or any(layout in piece.shape.owned for piece in slices):
            return False
    return True
