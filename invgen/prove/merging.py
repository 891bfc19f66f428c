"""Decides which paths from one source need not be followed, since an equal state has been."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from invgen import ir
from invgen.ir.points import GLOBAL, Point
from invgen.kernel.execution import leaks
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic.formula import Shape
from invgen.prove import canonical
from invgen.prove.blur import Blur, Join, forget_numbers, forget_unknowns

MERGE_AFTER = 12
"""Looking for equal states costs more than it saves until this many paths have forked."""
BLUR_AFTER = 24
CROWD = 8
"""With more states than this at one join, their differences are forgotten at all joins."""
THRONG = 6
"""With more than this even then, all numbers are."""


class _Variable(NamedTuple):
    key: Hashable
    live: bool
    pointer: bool


class Merger:
    """States are weakened at joins, as far as `limit` allows and as the number of paths calls for."""

    def __init__(self, program: ir.Program, limit: Blur, shapes: Callable[[], Iterable[Shape]]) -> None:
        self.program, self.limit = program, limit
        self.forks = 0
        self._level = Blur.UNKNOWNS
        self._seen: dict[Point, set[Hashable]] = defaultdict(set)
        self._joins: dict[Point, Join] = defaultdict(lambda: Join(shapes))

    @property
    def is_active(self) -> bool:
        return self.forks > MERGE_AFTER

    @property
    def blur(self) -> Blur:
        if self.forks <= BLUR_AFTER:
            return Blur.NOTHING
        return min(self.limit, self._level)

    def starts_again(self, state: State, stack: Point) -> bool:
        """True when a join becomes crowded. All paths must then be followed anew, with smaller states."""
        most = CROWD if self._level is Blur.UNKNOWNS else THRONG
        if self.blur is self._level < self.limit and len(self._seen[stack]) > most:
            has_heap = (
                state.segments
                or state.instances
                or any(block.kind in (Kind.HEAP, Kind.LENT) for block in state.blocks.values())
            )
            self._level = Blur(self._level + 1) if has_heap else self.limit
            self._seen.clear()
            return True
        return False

    def has_met(self, state: State, stack: Point) -> bool:
        """Weakens the state, and notes it for the next time."""
        variables = self._variables(state, stack)
        others = sorted(key for key in state.env if isinstance(key, tuple) and key[0] < GLOBAL)
        if self.blur >= Blur.UNKNOWNS:
            forget_unknowns(state)
        if self.blur >= Blur.DIFFERENCES:
            live = [variable for variable in variables if variable.live]
            if leaks.leaking(state, [*others, *(variable.key for variable in live)]) is None:
                variables = live
        if self.blur is Blur.NUMBERS:
            forget_numbers(state, (variable.key for variable in variables if not variable.pointer))
        keys = [*others, *(variable.key for variable in variables)]
        if self.blur >= Blur.DIFFERENCES:
            state.env = {key: state.env[key] for key in keys if key in state.env}
            self._joins[stack].forget_differences(state, ((v.key, v.pointer) for v in variables))
        canonical.prune(state, keys)
        seen, key = self._seen[stack], canonical.key(state)
        if key in seen:
            return True
        seen.add(key)
        return False

    def _variables(self, state: State, stack: Point) -> list[_Variable]:
        """Those that matter from here on: dead integers do not. One in memory stands for its address."""
        shared = sorted(key for key in state.env if isinstance(key, tuple) and key[0] == GLOBAL)
        found = [_Variable(key, True, True) for key in shared]
        for frame, (name, pc) in enumerate(stack):
            function = self.program.functions[name]
            live = function.live[pc] | (function.live[pc + 1] if frame < len(stack) - 1 else frozenset())
            for key in sorted(live.union(function.scope[pc])):
                variable = function.variables[key]
                if variable.in_memory:
                    found.append(_Variable((frame, key), True, True))
                elif key in live or variable.value.scalar.size == 8:
                    found.append(_Variable((frame, key), key in live, variable.value.scalar.pointer))
        return found
