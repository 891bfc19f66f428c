"""The one gateway to z3.

Callers rely on `UNSAT` alone, so an unknown answer or an ignored constraint errs on the safe side.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import cache, lru_cache
from typing import Any

from invgen import interrupts
from invgen.errors import Deadline
from invgen.kernel.symbolic.arithmetic import (
    ANY,
    TYPE_RANGES,
    Constraint,
    Definition,
    Range,
    by_intervals,
    connected,
    symbols,
)
from invgen.kernel.symbolic.queries import is_bounded, is_linear, query
from invgen.layout import INT
from invgen.logic.terms import Fact

WORK = 400_000
"""z3's resource limit for one query. Unlike a timeout, it gives the same answer on every machine."""
TIMEOUT_MS = 800
"""A backstop for work that z3 does not count."""
FRUITLESS = 2_000
"""What a query that reaches that limit costs, in a `Deadline`'s units of work."""

_WIDE = {(low, high) for low, high in TYPE_RANGES if high >= INT.high}
"""A narrower one may be that of an index, as into 256 characters."""


_NEVER = Deadline()
_deadline = ContextVar("deadline", default=_NEVER)
_is_afresh = ContextVar("is_afresh", default=False)


@contextmanager
def until(deadline: Deadline) -> Iterator[None]:
    """Inside, a query raises `OutOfTime` at the deadline: one instruction can ask many that are slow."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


@contextmanager
def afresh() -> Iterator[None]:
    """Inside, an answer that a proof rests on is worked out again. Only one that proves nothing is remembered."""
    token = _is_afresh.set(True)
    try:
        yield
    finally:
        _is_afresh.reset(token)


def spend(work: int) -> None:
    """Charge the deadline of the enclosing `until`."""
    _deadline.get().check(work)


class Answer(Enum):
    SAT = "sat"
    UNSAT = "unsat"
    UNKNOWN = "unknown"


_Problem = bool | tuple[list[Constraint], str | None]


def refutes(
    constraints: Sequence[Constraint],
    ranges: Mapping[str, Range],
    near: Iterable[str],
    floors: Iterable[tuple[str, int]] = (),
) -> bool:
    """Whether no integers satisfy the constraints that bear on the symbols `near`.

    `floors` are the least values of addresses. They count only for those that an equation holds.
    """
    given = tuple(constraints), tuple(ranges.items()), frozenset(near), tuple(floors)
    if not _refutes(_problem(*given), ranges, True):
        return False
    return not _is_afresh.get() or _refutes(_problem.__wrapped__(*given), ranges, False)


def is_satisfiable(constraints: Sequence[Constraint], ranges: Mapping[str, Range]) -> bool:
    if check(constraints, ranges)[0] is not Answer.SAT:
        return False
    return not _is_afresh.get() or check(constraints, ranges, remembered=False)[0] is Answer.SAT


def _refutes(problem: _Problem, ranges: Mapping[str, Range], remembered: bool) -> bool:
    if isinstance(problem, bool):
        return problem
    kept, text = problem
    if text is None:
        return check(kept, ranges, exact=False, remembered=remembered)[0] is Answer.UNSAT
    spend(3 + len(kept) // 3)
    return (_is_absurd if remembered else _is_absurd.__wrapped__)(text)


@lru_cache(maxsize=4096)
def _problem(
    constraints: tuple[Constraint, ...],
    limits: tuple[tuple[str, Range], ...],
    near: frozenset[str],
    floors: tuple[tuple[str, int], ...],
) -> _Problem:
    """The answer, unless constraints can really interact. Then those, with their query if they are linear."""
    related, ranges = connected(constraints, near), dict(limits)
    summed = {sym for c in related if c[0] == "==" for sym in symbols(c)}
    related += (Fact("<=", ((sym, -1),), least) for sym, least in sorted(floors) if sym in summed)
    if any(isinstance(c, Fact) and by_intervals(c, ranges) is False for c in related):
        return True
    apart = [c for c in related if c[0] == "!="]
    hard = _binding([c for c in related if c[0] != "!="], ranges, {sym for c in apart for sym in symbols(c)})
    if not hard or (len(hard) == 1 and hard[0][0] == "<=" and not apart):
        return False
    kept = [*hard, *apart]
    if not all(isinstance(c, Fact) or is_linear(c.operation) or is_bounded(c.operation) for c in kept):
        return kept, None
    syms = list(dict.fromkeys(sym for c in kept for sym in symbols(c)))
    return kept, query(kept, ranges, syms, exact=False)


def _binding(hard: list[Constraint], ranges: Mapping[str, Range], fenced: set[str]) -> list[Constraint]:
    """Without those that yield, until none does."""
    uses = Counter(sym for c in hard for sym in symbols(c))
    while True:
        slack = {sym for sym, count in uses.items() if count == 1 and ranges.get(sym, ANY) in _WIDE}
        loose = [c for c in hard if not slack.isdisjoint(symbols(c)) and _yields(c, slack, fenced)]
        if not loose:
            return hard
        uses.subtract(sym for c in loose for sym in symbols(c))
        hard = [c for c in hard if c not in loose]


@cache
def _session() -> Any:
    import z3

    context = z3.Context()
    z3.Z3_eval_smtlib2_string(context.ref(), f"(set-option :rlimit {WORK})(set-option :ctrl_c false)")
    return context


@lru_cache(maxsize=50_000)
@interrupts.postponed()
def _is_absurd(text: str) -> bool:
    """For linear problems, which z3 decides at once. To set up a solver would take ten times as long."""
    import z3

    return bool(z3.Z3_eval_smtlib2_string(_session().ref(), f"(push){text}(check-sat)(pop)") == "unsat\n")


def _yields(constraint: Constraint, slack: set[str], fenced: set[str]) -> bool:
    """It has a symbol that nothing else constrains, so it can hardly be part of a contradiction."""
    if isinstance(constraint, Definition):
        return constraint.result.sym in slack and constraint.result.sym not in fenced
    return any(
        sym in slack and (constraint.op == "<=" or (sym not in fenced and abs(k) == 1))
        for sym, k in constraint.terms
    )


def check(
    constraints: Sequence[Constraint],
    ranges: Mapping[str, Range],
    extra: Iterable[str] = (),
    exact: bool = True,
    remembered: bool = True,
) -> tuple[Answer, dict[str, int]]:
    """Ask z3. With `SAT` come values for the constraints' symbols and for `extra`.

    Unless it is to be `exact`, only bounds are given for a quotient, a remainder or the bits of two unknowns.
    """
    spend(10 + len(constraints))
    syms = list(dict.fromkeys([*(sym for c in constraints for sym in symbols(c)), *extra]))
    answer, values = (ask if remembered else ask.__wrapped__)(
        query(constraints, ranges, syms, exact), len(syms)
    )
    spend(FRUITLESS * (answer is Answer.UNKNOWN))
    return answer, dict(zip(syms, values, strict=False))


@lru_cache(maxsize=20_000)
@interrupts.postponed()
def ask(text: str, count: int) -> tuple[Answer, tuple[int, ...]]:
    import z3

    deadline = _deadline.get()
    solver = z3.SimpleSolver()
    timeout = int(min(TIMEOUT_MS, 1000 * max(deadline.left, 0) + 5))
    solver.set("rlimit", WORK, "timeout", timeout, "random_seed", 0, "ctrl_c", False)
    solver.from_string(text)
    answer = Answer(str(solver.check()))
    if answer is Answer.UNKNOWN:
        deadline.check()  # An answer that was cut short must not be remembered.
    if answer is not Answer.SAT:
        return answer, ()
    model = solver.model()
    values = {
        declaration.name(): model[declaration].as_long() for declaration in model if not declaration.arity()
    }
    return answer, tuple(values.get(f"v{index}", 0) for index in range(count))
