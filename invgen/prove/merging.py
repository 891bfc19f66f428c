"""Decides which paths from one source need not be followed, since an equal state has been."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from invgen import ir
from invgen.ir.points import GLOBAL, Point
from invgen.kernel import joins
from invgen.kernel.certificate import Collect, Forget, Join, Merge, Step
from invgen.kernel.execution.events import Path
from invgen.kernel.symbolic.keys import Variable
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic.formula import Shape
from invgen.prove import canonical
from invgen.prove.abstraction import Abstraction, Differences, Weakener
from invgen.prove.search import Search

MERGE_AFTER = 12
"""Looking for equal states costs more than it saves until this many paths have forked."""
ABSTRACT_AFTER = 24
CROWD = 8
"""With more states than this at one join, their differences are forgotten at all joins."""
THRONG = 6
"""With more than this even then, all numbers are."""


class _Variable(NamedTuple):
    key: Variable
    live: bool
    pointer: bool


class Merger:
    """States are weakened at joins, as far as `limit` allows and as the number of paths calls for."""

    def __init__(
        self, program: ir.Program, limit: Abstraction, shapes: Callable[[], Iterable[Shape]]
    ) -> None:
        self.program, self.limit = program, limit
        self.forks = 0
        self._allowed = Abstraction.UNKNOWNS
        self._seen: dict[Point, dict[Hashable, Join]] = defaultdict(dict)
        self._met: set[int] = set()
        self._differences: dict[Point, Differences] = defaultdict(lambda: Differences(shapes))

    @property
    def is_active(self) -> bool:
        return self.forks > MERGE_AFTER

    @property
    def level(self) -> Abstraction:
        if self.forks <= ABSTRACT_AFTER:
            return Abstraction.NOTHING
        return min(self.limit, self._allowed)

    def starts_again(self, state: State, stack: Point) -> bool:
        """True when a join becomes crowded. All paths must then be followed anew, with smaller states."""
        most = CROWD if self._allowed is Abstraction.UNKNOWNS else THRONG
        if self.level is self._allowed < self.limit and len(self._seen[stack]) > most:
            has_heap = (
                state.segments
                or state.instances
                or any(block.kind in (Kind.HEAP, Kind.LENT) for block in state.blocks.values())
            )
            self._allowed = Abstraction(self._allowed + 1) if has_heap else self.limit
            self._seen.clear()
            self._met.clear()
            return True
        return False

    def has_met(self, path: Path, search: Search) -> bool:
        """Weakens the state, and notes it for the next time."""
        (state, stack), weakener = path, Weakener(self.program, path, search)
        variables = self._variables(state, stack)
        others = sorted(key for key in state.env if isinstance(key, tuple) and key[0] < GLOBAL)
        if self.level >= Abstraction.UNKNOWNS:
            weakener.forget_unknowns()
        if self.level >= Abstraction.DIFFERENCES:
            live = [variable for variable in variables if variable.live]
            if Search().leaking(state, [*others, *(variable.key for variable in live)]) is None:
                variables = live
        if self.level is Abstraction.NUMBERS:
            weakener.forget_numbers(variable.key for variable in variables if not variable.pointer)
        keys = dict.fromkeys([*others, *(variable.key for variable in variables)])
        weakener.forget(Forget(tuple(key for key in weakener.registers() if key not in keys)))
        if self.level >= Abstraction.DIFFERENCES:
            self._differences[stack].forget(weakener, ((v.key, v.pointer) for v in variables), keys)
        joins.collect(state)
        symbols = canonical.symbols(state, keys)
        new = Join(symbols)
        first = self._seen[stack].setdefault(joins.fingerprint(path, symbols), new)
        search.steps += Collect(), new if first is new else Merge(symbols)
        if first is not new:
            self._met.add(id(first))
        return first is not new

    def needs(self, step: Step) -> bool:
        """A join that no path has met is no cut point."""
        return not isinstance(step, Join) or id(step) in self._met

    def _variables(self, state: State, stack: Point) -> list[_Variable]:
        """Those that matter from here on: dead integers do not. One in memory stands for its address."""
        shared = sorted(state.part(GLOBAL))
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
