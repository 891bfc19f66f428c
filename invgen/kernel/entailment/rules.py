"""Applies the rules of a match, one at a time, until nothing of the goal or of the heap is left."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from invgen.kernel import certificate as step
from invgen.kernel.certificate import AtomRule, ContentRule, Match, Rejected, Rule, require
from invgen.kernel.entailment import cells, instances, ranges, segments
from invgen.kernel.entailment.goals import Along, Applied, Goal, Held, Partial, Taken
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.symbolic.defining import require_known
from invgen.kernel.symbolic.state import Kind
from invgen.logic.formula import Case, Cell, Instance, Segment
from invgen.logic.reading import is_read
from invgen.logic.terms import at_most


def check(judge: Judge, instance: Case, match: Match) -> Goal:
    """The finished goal, if the match shows that the heap satisfies this instance of its case."""
    require(all(sym[:1] == "!" for sym, _ in match.witnesses), "a witness is given for another symbol")
    require_known(judge.state, (value for _, value in match.witnesses))
    judge.witnesses.update(match.witnesses)
    goal = judge.start(instance)
    for rule in match.rules:
        if (rest := apply(judge, goal, rule)) is None:
            raise Rejected(f"`{type(rule).__name__}` does not apply")
        goal = rest
    require(not goal.atoms and not goal.contents, "a part of a formula is not matched")
    require(takes_blocks(judge, goal) and not any(predicates_left(judge, goal)), "some memory is left over")
    refs = (ref.substitute(goal.values) for ref in goal.refs)
    require(all(instances.refers(judge.state, ref) for ref in refs), "a `ref` may lead nowhere")
    facts = dict.fromkeys(fact.substitute(goal.values) for fact in goal.facts)
    require(all(map(judge.proves, facts)), "a fact of a formula is not proved")
    return goal


def apply(judge: Judge, goal: Goal, rule: Rule) -> Goal | None:
    """A goal that suffices for this one. A read may raise `Undecided`."""
    if isinstance(rule, ContentRule):
        return to_content(judge, *goal.without_content(rule.content), rule)
    return to_atom(judge, *goal.without_atom(rule.atom), rule)


def to_atom(judge: Judge, rest: Goal, atom: Cell | Partial | Instance, rule: AtomRule) -> Goal | None:
    result, opened = None, None
    match rule, atom:
        case step.TakeCell(), Cell():
            result = cells.take(judge, rest, atom)
        case step.CloseSegment(), Partial():
            result = segments.close(judge, rest, atom)
        case step.JoinSegment(_, index), Partial():
            result = segments.join(judge, rest, atom, index)
        case step.FoldSegment(_, link, case), Partial():
            opened = segments.opened(judge, rest, atom, link, case)
            result = segments.fold(judge, rest, atom, opened)
        case step.FoldInstance(_, case, way), Instance():
            result = instances.fold(judge, rest, atom, case, way)
        case step.UseSegment(_, index, hole), Instance():
            require_known(judge.state, hole)
            result = instances.use(judge, rest, atom, index, hole)
        case step.UseInstance(_, index, hole), Instance() | Partial():
            require_known(judge.state, hole)
            result = instances.use(judge, rest, atom, Held(index), hole)
    return result and replace(result, derivation=(*rest.derivation, Applied(rule, atom, opened)))


def to_content(judge: Judge, rest: Goal, along: Along, rule: ContentRule) -> Goal | None:
    result = None
    match rule, ranges.Walk.of(judge, rest, along):
        case step.Terminator(), None:
            result = ranges.terminator(judge, rest, along)
        case step.PassSlice(_, piece, ends_inside), ranges.Walk() as walk:
            result = walk.through(piece, ends_inside)
        case step.TakeItem(_, case), ranges.Walk() as walk:
            result = walk.item(case)
        case step.CloseRange(), ranges.Walk() as walk:
            result = walk.close()
    return result and replace(result, derivation=(*rest.derivation, Applied(rule, along)))


def takes_blocks(judge: Judge, goal: Goal) -> bool:
    """No block is left over, nor what any item owns. With `framing`, only the items of taken blocks count."""
    state = judge.state
    for sym, block in state.blocks.items():
        for piece in block.slices if block.pieces and (sym in goal.used or not judge.framing) else ():
            is_left = piece.shape.owns and not is_read(piece.shape) and Taken(sym, piece) not in goal.used
            if is_left and not judge.holds(goal, at_most(piece.stop, piece.start)):
                return False
    if judge.framing:
        return not (judge.lending and judge.referred) or instances.keeps_targets(judge, goal)
    owned = (sym for sym, b in state.blocks.items() if b.kind in (Kind.HEAP, Kind.LENT) and not b.protected)
    return not state.lost and goal.used.issuperset(owned)


def predicates_left(judge: Judge, goal: Goal) -> Iterator[Segment | Instance]:
    """Those that the goal would have to take, and has not."""
    if not judge.framing:
        own = enumerate(judge.state.segments)
        yield from (part for index, part in own if index not in goal.used and not part.shape.layout.is_read)
        yield from (part for index, part in enumerate(judge.state.instances) if Held(index) not in goal.used)
