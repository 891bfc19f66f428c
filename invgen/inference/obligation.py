"""Turns a failed check into an `unknown` that names the one obligation, with a heap that shows it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random

from invgen.causes import Cause, Code
from invgen.errors import Span
from invgen.inference import outcome
from invgen.inference.concretise import Concretiser
from invgen.inference.written import Written
from invgen.ir.points import ENTRY, EXIT, Point
from invgen.kernel.execution.access import Trouble
from invgen.kernel.execution.naming import Naming
from invgen.kernel.symbolic.state import State, steps
from invgen.logic.formula import Formula
from invgen.logic.terms import Fact
from invgen.prove.checker import Annotations, Failed
from invgen.results import Result, undecided

_ERRORS: dict[Trouble, tuple[Code, str]] = {
    "deref": ("unproved-deref", "a bad dereference"),
    "free": ("unproved-free", "a bad free"),
    "leak": ("unproved-leak", "a leak"),
    "assert": ("unproved-assert", "a failed assertion"),
    "arithmetic": ("unproved-arithmetic", "a failed division"),
}


def is_about_formulas(failure: Failed) -> bool:
    """Whether another invariant or contract could mend it."""
    return failure.alarm is None or (failure.alarm.kind in _ERRORS and failure.source.case is not None)


def blamed(failure: Failed) -> Point:
    """Where the formula stands that may not hold, or else the one that is too weak to rule out an error."""
    return failure.source.point if failure.alarm else failure.escapes[0].point


def unknown(
    written: Written, failure: Failed, annotations: Annotations, ghosts: Callable[[Point], tuple[str, ...]]
) -> Result:
    """Of all the formulas that the check used, the result holds only the one that is blamed."""
    naming, start, point = written.naming, failure.source, blamed(failure)
    result = undecided(
        written.path,
        naming.program.entry,
        *_named(failure),
        assumptions=outcome.assumptions(written.settings),
    )
    if not is_about_formulas(failure):
        return result
    contract = annotations.contract(point[0][0])
    if failure.alarm:
        state = _origin(naming, point, ghosts(point), failure, failure.alarm.state)
    else:
        state = failure.escapes[0].missed.state
    heap = None if state is None else shown(naming, point, contract or (), state)
    invariants = {point: annotations.invariant(point)} if point[-1][1] >= 0 else {}
    result = outcome.annotated(
        result, written, invariants, {point[0][0]: contract} if contract else {}, False
    )
    result = replace(result, counterexample=heap, contracts=() if invariants else result.contracts)
    if start.case is None or (start.point == point and not failure.alarm):
        return result
    origin = (
        f"{'invariant' if start.point[-1][1] >= 0 else 'precondition'} at {naming.site(start.point).span}"
    )
    also = ", with the heap that is shown" if failure.alarm and heap else ""
    return replace(result, notes=(f"the failing path starts from the {origin}{also}", *result.notes))


def _named(failure: Failed) -> tuple[Cause, str, Span]:
    if alarm := failure.alarm:
        if alarm.kind not in _ERRORS:
            cause = alarm.cause or Cause("too-many-paths" if alarm.kind == "limit" else "unsupported")
            return cause, alarm.message, alarm.span
        code, error = _ERRORS[alarm.kind]
        return alarm.cause or Cause(code), f"could not rule out {error}: {alarm.message}", alarm.span
    point, _, span = failure.escapes[0]
    name, place = point[-1]
    if place == ENTRY:
        return (
            Cause("unproved-precondition", name),
            f"the precondition of `{name}` may not hold at this call",
            span,
        )
    if place == EXIT:
        return Cause("unproved-postcondition", name), f"the postcondition of `{name}` may not hold", span
    failing = "be kept by the loop" if _inside(failure.source.point, point) else "hold on entry"
    return Cause("unproved-invariant", name), f"the invariant may not {failing}", span


def _inside(source: Point, loop: Point) -> bool:
    """Whether a path from `source` to the loop's head comes from its body."""
    depth = len(loop) - 1
    return (
        len(source) > depth
        and source[:depth] == loop[:depth]
        and source[depth] >= loop[depth]
        and source[depth][0] == loop[depth][0]
    )


def shown(naming: Naming, point: Point, contract: Iterable[Formula], state: State) -> str | None:
    names = naming.site(point).names
    snapshot = min(Concretiser(state).heaps(Random(0)), key=lambda heap: len(heap.blocks), default=None)
    if snapshot is None:
        return None
    values = {
        text: value
        for text, value in snapshot.values.items()
        if text not in names or names[text].live or value.sym in snapshot.blocks
    }
    return outcome.described(naming, point, snapshot._replace(values=values), contract)


def _origin(
    naming: Naming, point: Point, ghosts: tuple[str, ...], failure: Failed, end: State
) -> State | None:
    """A heap from which the failing path can start: the source's case, with the path's splits applied."""
    assert failure.source.case is not None
    state = naming.blank(point)
    values = naming.values(state, point, (*failure.source.case.free(), *ghosts))
    state.env = dict(values.items())
    if not state.produce(failure.source.case, values):
        return None
    known = state.count
    for rule, data, _ in steps(end.trail):
        fact = data[-1] if rule in ("assume", "branch") else None
        if isinstance(fact, Fact) and all(s[1:].isdigit() and int(s[1:]) <= known for s, _ in fact.terms):
            narrower = state.copy()
            state = narrower if narrower.assume(fact) else state
    return state
