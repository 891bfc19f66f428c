"""Integer reasoning, and the one gateway to z3.

Callers rely on `UNSAT` alone, so an unknown answer or an ignored constraint errs on the safe side.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import cache, lru_cache
from math import inf
from typing import Any, NamedTuple, cast, get_args

from invgen import interrupts, ir
from invgen.errors import Deadline
from invgen.ir import integers
from invgen.layout import INT, Scalar
from invgen.logic.terms import Fact, Term

WORK = 400_000
"""z3's resource limit for one query. Unlike a timeout, it gives the same answer on every machine."""
TIMEOUT_MS = 800
"""A backstop for work that z3 does not count."""
FRUITLESS = 2_000
"""What a query that reaches that limit costs, in a `Deadline`'s units of work."""

OR_ANY, EXACT = "?", "!"
"""After an operator: an overflow gives any value, or does not happen."""

Range = tuple[float, float]
ANY: Range = (-inf, inf)
TYPE_RANGES = {ANY} | {
    (s.low, s.high) for size in (1, 2, 4, 8) for s in (Scalar(size, True), Scalar(size, False))
}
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


class Operation(NamedTuple):
    """A C operator whose result wraps into `type`. An operator that is not C's gives any value."""

    op: str
    type: Scalar
    args: tuple[Term, ...]


class Definition(NamedTuple):
    result: Term
    operation: Operation


Constraint = Fact | Definition
_Problem = bool | tuple[list[Constraint], str | None]


@lru_cache(maxsize=20_000)
def symbols(constraint: Constraint) -> tuple[str, ...]:
    if isinstance(constraint, Fact):
        return tuple(sym for sym, _ in constraint.terms)
    return tuple(term.sym for term in (constraint.result, *constraint.operation.args) if term.sym)


def without_overflow(constraint: Constraint) -> Constraint:
    if isinstance(constraint, Fact):
        return constraint
    operation = constraint.operation
    return Definition(constraint.result, operation._replace(op=operation.op.replace(OR_ANY, EXACT)))


def fold(operation: Operation) -> int | None:
    """The result of an operation on constants."""
    op, scalar, args = operation
    if any(arg.sym for arg in args):
        return None
    a, b = args[0].off, args[-1].off
    if op == "cast":
        return scalar.wrap(a)
    if op.endswith(EXACT):
        return integers.ARITHMETIC[op[0]](a, b)
    if op.endswith(OR_ANY):
        exact = integers.ARITHMETIC[op[0]](a, b)
        return exact if scalar.low <= exact <= scalar.high else None
    undefined = (op in ("/", "%") and b == 0) or (op in ("<<", ">>") and not 0 <= b < 8 * scalar.size)
    return (
        None
        if undefined or op not in get_args(ir.Arithmetic)
        else integers.binary(cast(ir.Arithmetic, op), scalar, a, b)
    )


def interval(terms: Iterable[tuple[str, int]], const: int, ranges: Mapping[str, Range]) -> Range:
    low: float = const
    high: float = const
    for sym, k in terms:
        least, most = ranges.get(sym, ANY)
        low, high = (low + k * least, high + k * most) if k > 0 else (low + k * most, high + k * least)
    return low, high


def by_intervals(fact: Fact, ranges: Mapping[str, Range]) -> bool | None:
    """The fact's truth, if the ranges of its symbols settle it."""
    low, high = interval(fact.terms, fact.const, ranges)
    if low == high:
        return fact.holds_at(int(low))
    if fact.op == "<=":
        return True if high <= 0 else False if low > 0 else None
    return fact.op == "!=" if fact.op in ("==", "!=") and not low <= 0 <= high else None


def connected(constraints: Iterable[Constraint], seeds: Iterable[str]) -> list[Constraint]:
    """The constraints that bear on these symbols. A disequality is included but leads no further."""
    reached, found = set(seeds), []
    rest = [(constraint, symbols(constraint)) for constraint in constraints]
    while near := [item for item in rest if not reached.isdisjoint(item[1])]:
        rest = [item for item in rest if reached.isdisjoint(item[1])]
        for constraint, syms in near:
            found.append(constraint)
            if constraint[0] != "!=":
                reached.update(syms)
    return found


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
    if not all(isinstance(c, Fact) or _is_linear(c.operation) or _is_bounded(c.operation) for c in kept):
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


def _is_bounded(operation: Operation) -> bool:
    op, _, args = operation
    return op in ("%", "/", "&", "|", "^") and bool(args[1].sym and (op in "%/" or args[0].sym))


def _is_linear(operation: Operation) -> bool:
    op, _, args = operation
    return op == "cast" or op[0] in "+-" or (op[0] in "*/%><" and not args[-1].sym)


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
    ask = _ask if remembered else _ask.__wrapped__
    answer, values = ask(query(constraints, ranges, syms, exact), len(syms))
    spend(FRUITLESS * (answer is Answer.UNKNOWN))
    return answer, dict(zip(syms, values, strict=False))


def against(
    constraints: Sequence[Constraint], ranges: Mapping[str, Range], facts: Sequence[Fact]
) -> dict[str, int] | None:
    """Values under which the constraints hold and one of the facts does not, if z3 finds any. It proves nothing."""
    near = connected(constraints, (sym for fact in facts for sym in symbols(fact)))
    spend(10 + len(near) + len(facts) // 4)
    syms = list(dict.fromkeys(sym for c in (*near, *facts) for sym in symbols(c)))
    names = {sym: f"v{index}" for index, sym in enumerate(syms)}
    broken = f"(assert (not (and true {' '.join(_fact(fact, names) for fact in facts)})))"
    answer, values = _ask(query(near, ranges, syms, exact=False) + broken, len(syms))
    spend(FRUITLESS * (answer is Answer.UNKNOWN))
    return dict(zip(syms, values, strict=True)) if answer is Answer.SAT else None


def query(
    constraints: Sequence[Constraint], ranges: Mapping[str, Range], syms: Sequence[str], exact: bool = True
) -> str:
    """The constraints in SMT-LIB, with the symbols numbered so that equal problems get equal text."""
    names = {sym: f"v{index}" for index, sym in enumerate(syms)}
    lines = [f"(declare-const {name} Int)" for name in names.values()]
    for sym, name in names.items():
        low, high = ranges.get(sym, ANY)
        lines += [f"(assert (<= {_number(int(low))} {name}))"] if low != -inf else []
        lines += [f"(assert (<= {name} {_number(int(high))}))"] if high != inf else []
    for c in constraints:
        text = (
            _fact(c, names)
            if isinstance(c, Fact)
            else (not exact and _bounded(c, names)) or _definition(c, names)
        )
        lines.append(f"(assert {text})")
    return "\n".join(lines)


@lru_cache(maxsize=20_000)
@interrupts.postponed()
def _ask(text: str, count: int) -> tuple[Answer, tuple[int, ...]]:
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


def _number(value: int) -> str:
    return f"{value:d}" if value >= 0 else f"(- {-value:d})"


def _term(term: Term, names: Mapping[str, str]) -> str:
    return f"(+ {names[term.sym]} {_number(term.off)})" if term.sym else _number(term.off)


def _fact(fact: Fact, names: Mapping[str, str]) -> str:
    total = (
        f"(+ {_number(fact.const)} 0 {' '.join(f'(* {_number(k)} {names[sym]})' for sym, k in fact.terms)})"
    )
    forms = {"==": "(= {} 0)", "!=": "(distinct {} 0)", "<=": "(<= {} 0)", "even": "(= (mod {} 2) 0)"}
    return forms[fact.op].format(total)


def _masked(value: str, mask: int) -> str:
    """`value & mask` as a sum over the mask's runs of ones. z3 is far slower with bit vectors."""
    runs = (run.span() for run in re.finditer("1+", f"{mask:b}"[::-1]))
    parts = (f"(* {1 << low} (mod (div {value} {1 << low}) {1 << high - low}))" for low, high in runs)
    return f"(+ 0 0 {' '.join(parts)})"


def _bounded(definition: Definition, names: Mapping[str, str]) -> str | None:
    """What is linear of `a % b`, `a / b`, and the bitwise operators."""
    op, _, args = definition.operation
    if not _is_bounded(definition.operation):
        return None
    a, b, r = (_term(term, names) for term in (*args, definition.result))
    if op == "&":
        return f"(and (=> (<= 0 {a}) (<= 0 {r} {a})) (=> (<= 0 {b}) (<= 0 {r} {b})))"
    if op in "|^":
        zero = f"(= {a} {b})" if op == "^" else f"(= 0 {a} {b})"
        least = f"(<= {a} {r}) (<= {b} {r})" if op == "|" else f"(<= 0 {r})"
        return (
            f"(and (= (= {r} 0) {zero}) (=> (and (<= 0 {a}) (<= 0 {b})) (and {least} (<= {r} (+ {a} {b})))))"
        )
    if op == "/":
        return f"(=> (and (<= 0 {a}) (< 0 {b})) (and (<= 0 {r} {a}) (= (< {a} {b}) (= {r} 0))))"
    near = f"(=> (< {a} {b}) (= {r} {a})) (=> (and (<= {b} {a}) (< {a} (* 2 {b}))) (= {r} (- {a} {b})))"
    return f"(=> (< 0 {b}) (and (< (- {b}) {r} {b}) (=> (<= 0 {a}) (and (<= 0 {r} {a}) {near}))))"


def _definition(definition: Definition, names: Mapping[str, str]) -> str:
    op, scalar, args = definition.operation
    a, b = _term(args[0], names), _term(args[-1], names)
    known = None if args[-1].sym else args[-1].off
    bits, low = 8 * scalar.size, _number(scalar.low)
    quotient = f"(ite (<= 0 {a}) (div {a} {b}) (- (div (- {a}) {b})))"  # C truncates; SMT-LIB does not.
    if op[-1] in (OR_ANY, EXACT):
        same = f"(= {_term(definition.result, names)} ({op[0]} {a} {b}))"
        return same if op[-1] == EXACT else f"(=> (<= {low} ({op[0]} {a} {b}) {scalar.high}) {same})"
    if op == "cast":
        exact = a
    elif op in ("+", "-", "*"):
        exact = f"({op} {a} {b})"
    elif op in ("/", "%"):
        exact = quotient if op == "/" else f"(- {a} (* {b} {quotient}))"
    elif op in ("<<", ">>") and known is not None and 0 <= known < bits:
        exact = f"({'*' if op == '<<' else 'div'} {a} {1 << known})"
    elif op in ("&", "|", "^") and not (args[0].sym and args[1].sym):
        both = _masked(b, args[0].off % (1 << bits)) if known is None else _masked(a, known % (1 << bits))
        exact = both if op == "&" else f"(- (+ {a} {b}) (* {1 + (op == '^')} {both}))"
    elif op in ("&", "|", "^"):
        name = {"&": "bvand", "|": "bvor", "^": "bvxor"}[op]
        exact = f"(bv2nat ({name} ((_ int2bv {bits}) {a}) ((_ int2bv {bits}) {b})))"
    else:
        return "true"
    span = 1 << bits
    if op in ("+", "-"):  # Both operands lie in the type, so the result is off by one span at most.
        wrapped = f"(ite (< e {low}) (+ e {span}) (ite (< {scalar.high} e) (- e {span}) e))"
    else:
        wrapped = f"(+ (mod (- e {low}) {span}) {low})"
    return f"(= {_term(definition.result, names)} (let ((e {exact})) {wrapped}))"
