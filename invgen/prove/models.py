"""Values that break a guess."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from invgen.kernel.symbolic.arithmetic import Constraint, Range, connected, symbols
from invgen.kernel.symbolic.queries import of_fact, query
from invgen.kernel.symbolic.solver import FRUITLESS, Answer, ask, spend
from invgen.logic.terms import Fact


def against(
    constraints: Sequence[Constraint], ranges: Mapping[str, Range], facts: Sequence[Fact]
) -> dict[str, int] | None:
    """Values under which the constraints hold and one of the facts does not, if z3 finds any. It proves nothing."""
    near = connected(constraints, (sym for fact in facts for sym in symbols(fact)))
    spend(10 + len(near) + len(facts) // 4)
    syms = list(dict.fromkeys(sym for c in (*near, *facts) for sym in symbols(c)))
    names = {sym: f"v{index}" for index, sym in enumerate(syms)}
    broken = f"(assert (not (and true {' '.join(of_fact(fact, names) for fact in facts)})))"
    answer, values = ask(query(near, ranges, syms, exact=False) + broken, len(syms))
    spend(FRUITLESS * (answer is Answer.UNKNOWN))
    return dict(zip(syms, values, strict=True)) if answer is Answer.SAT else None
