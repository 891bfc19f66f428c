"""Follows every path from a source, choosing where states are weakened and merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from invgen import ir
from invgen.errors import Deadline
from invgen.ir.points import Point
from invgen.kernel.certificate import Execute
from invgen.kernel.execution.events import Alarm, Event, Path, Retry
from invgen.kernel.execution.execute import Executor
from invgen.kernel.execution.naming import Naming
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic import solver
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic.formula import Contract, Shape
from invgen.prove.abstraction import Abstraction
from invgen.prove.contradiction import is_contradictory
from invgen.prove.merging import Merger
from invgen.prove.search import Search
from invgen.settings import Settings

_EXECUTE, _ASIDE = Execute(), Execute(aside=True)


class Explorer(Executor):
    def __init__(
        self,
        naming: Naming,
        settings: Settings,
        deadline: Deadline,
        contract: Callable[[str], Contract | None],
        unrolled: Callable[[Point], bool],
    ) -> None:
        self.search = Search(deadline)
        super().__init__(naming, settings, deadline, contract, unrolled, self.search)
        self.merging = True
        self.shapes: Callable[[], Iterable[Shape]] = tuple
        """What cells may be folded into at a crowded join."""
        self.forgotten = Abstraction.NOTHING
        self.abandoned = 0
        """How many events came before the paths were last started anew. The steps lead only to the others."""
        self.promises: dict[tuple[Point, str], bool] = {}
        """The calls of functions that have a contract and no body, each with whether any path came back."""
        self._executing = 0

    def reset(self) -> None:
        """For the next source."""
        self.prover = self.search = Search(self.deadline)
        self.forgotten, self.abandoned, self.promises = Abstraction.NOTHING, 0, {}
        self.seeds, self.passed = set(), set()

    def run(self, start: Path, fuel: int, most: Abstraction = Abstraction.NOTHING) -> Iterator[Event]:
        """Follow every path from `start`, for at most `fuel` stretches of straight code.

        Once there are many paths, states are weakened at joins as far as `most` allows, so that more merge.
        """
        pending, steps, count = [start._replace(state=start.state.copy())], self.search.steps, 0
        merger = Merger(self.program, most if self.merging else Abstraction.NOTHING, self.shapes)
        while pending:
            state, stack = path = pending.pop()
            self.deadline.check(2)
            if (fuel := fuel - 1) < 0:
                yield Alarm(state, "limit", self.span(stack), "too many paths lead through here")
                return
            name, pc = stack[-1]
            may_meet = (
                self.merging and merger.is_active and pc in self.joins(name) and not isinstance(path, Retry)
            )
            if may_meet and merger.starts_again(state, stack):
                pending, self.abandoned = [start._replace(state=start.state.copy())], count
                steps.clear()
                continue
            with solver.until(self.deadline):
                items = (
                    [self.end(path)]
                    if may_meet and self._meets(merger, path)
                    else self._execute(merger, path)
                )
            before = len(pending)
            for item in items:
                if isinstance(item, Path):
                    pending.append(item)
                else:
                    count += 1
                    yield item
            merger.forks += len(pending) > before + 1
        if merger.is_active:
            steps[:] = filter(merger.needs, steps)

    def _meets(self, merger: Merger, path: Path) -> bool:
        self.deadline.check(_weight(path.state, merger.level))
        self.forgotten = max(self.forgotten, merger.level)
        return merger.has_met(path, self.search)

    def _execute(self, merger: Merger, path: Path) -> list[Path | Event]:
        self.aside, self._executing = merger.level > Abstraction.NOTHING, len(self.search.steps)
        self.search.steps.append(_EXECUTE)
        return list(self.advance(path))

    def _set_aside(self, state: State, stack: Point) -> Path:
        self.forgotten = max(self.forgotten, Abstraction.UNKNOWNS)
        self.search.steps[self._executing] = _ASIDE
        return super()._set_aside(state, stack)

    def _outcomes(
        self, frame: State, leaf: Matched, callee: ir.Function, contract: Contract, stack: Point
    ) -> list[State]:
        outcomes, (name, pc) = super()._outcomes(frame, leaf, callee, contract, stack), stack[-1]
        is_expected = self.program.functions[name].code[pc + 1] != ir.Halt(impossible=True)
        if callee.is_promised and is_expected and not is_contradictory(frame):
            comes_back = not all(map(is_contradictory, outcomes))
            self.promises[stack, callee.name] = comes_back or self.promises.get((stack, callee.name), False)
        return outcomes


def _weight(state: State, level: Abstraction) -> int:
    """What it costs to compare it with others. With no numbers left, variables cost nothing."""
    variables = sum(block.kind is not Kind.HEAP for block in state.blocks.values())
    parts = len(state.blocks) + len(state.segments) - variables * (level is Abstraction.NUMBERS)
    return parts * max(1, min(2, level))
