"""Tries harder than `State.assume` to show that no heap is in a state."""

from __future__ import annotations

from invgen.kernel.certificate import Clash, Split, Step
from invgen.kernel.symbolic.state import Expand, State
from invgen.logic.terms import equal

MAX_CASES = 64
MAX_EXPANDED = 6
"""How many instances are unfolded."""


def is_contradictory(state: State) -> bool:
    return refutation(state) is not None


def refutation(state: State) -> list[Step] | None:
    """It decides for each segment whether it is empty."""
    pending, steps = [state], list[Step]()
    for _ in range(MAX_CASES):
        if not pending:
            return steps
        state = pending.pop()
        if segment := next((s for s in state.segments if not state.is_nonempty(s)), None):
            steps.append(split := Split(equal(segment.start, segment.end)))
            pending += reversed(state.split(split.question))
        elif state.has_clash():
            steps.append(Clash())
        elif not _cannot_expand(state, min(len(state.instances), MAX_EXPANDED), steps):
            return None
    return None


def _cannot_expand(state: State, count: int, steps: list[Step]) -> bool:
    """No choice of cases for so many of its oldest instances is consistent."""
    if not count or not state.instances:
        return False
    steps.append(split := Split(Expand(state.instances[0])))
    return all(_cannot_expand(part, count - 1, steps) for part in state.split(split.question))
