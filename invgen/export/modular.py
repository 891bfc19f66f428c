"""Proves a program again with a contract for each function, so that an export need not inline it.

The checker decides as always. Where no contract is found, the function stays in its callers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from invgen import ir
from invgen.c.frontend import Unit
from invgen.errors import Deadline, OutOfTime
from invgen.inference import strategies
from invgen.inference.library.callees import WithProofs, fits
from invgen.inference.outcome import Analysis
from invgen.inference.proving import prove
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.settings import Settings

PLAN = (strategies.COARSE, strategies.CASES._replace(remember=True))
SHARE = 0.25
"""Of the time limit, for all attempts."""
MAX_ONE_BY_ONE = 24
"""If not all callees get a contract, up to this many are tried one after another."""


@dataclass
class _Task(Task):
    apart: frozenset[str] = frozenset()

    @cached_property
    def recursive(self) -> frozenset[str]:
        """These are the functions for which a contract is learned."""
        return facts.recursive(self.naming.program) | self.apart

    @property
    def patience(self) -> float:
        return 1


def separated(
    unit: Unit,
    analysis: Analysis,
    others: Iterable[Analysis],
    settings: Settings,
    suits: Callable[[Analysis], bool],
) -> Analysis:
    """The proof with the most contracts that `suits` the export. The entry point keeps its own.

    The contracts of `others`, which are the file's other entry points, are tried first.
    """
    result, proof = analysis
    if proof is None or result.entry is None or result.unrolled or result.unrolled_calls:
        return analysis
    naming, deadline = Naming(unit.program(result.entry)), Deadline.after(settings.timeout * SHARE)
    wanted = [name for name in _callees(naming.program) if name not in proof.contracts]
    is_few = 1 < len(wanted) <= MAX_ONE_BY_ONE
    own = {a.result.entry: a.proof for a in others if a.proof and a.result.entry in wanted}

    def attempt(names: Iterable[str], known: Iterable[Proved] = ()) -> Analysis | None:
        written = WithProofs(Written(naming, result.file, settings))
        written.proved.update(item for item in proof.contracts.items() if item[0] == result.entry)
        for other in known:
            if fits(other, naming):
                written.add(other)
        contract = proof.contracts.get(naming.program.entry)
        task = _Task(
            naming, result.file, written, settings, contract and contract.requires, apart=frozenset(names)
        )
        with suppress(OutOfTime):
            found = prove(task, deadline.share(0.5 if is_few else 1), PLAN)
            return found if found.proof and suits(found) else None
        return None

    if not wanted:
        return analysis
    if whole := (own and attempt(wanted, own.values())) or attempt(wanted):
        return whole
    best, chosen = analysis, list[str]()
    for name in wanted if is_few else ():
        if found := attempt([*chosen, name]):
            best = found
            chosen.append(name)
    return best


def _callees(program: ir.Program) -> list[str]:
    """Those with a source that are only called by name, callers first."""
    graph, taken = facts.call_graph(program), facts.address_taken(program)
    reached = facts.reached_from(program, [program.entry]) - taken - {program.entry}
    names = (name for group in reversed(facts.components(graph)) for name in group if name in reached)
    return [name for name in names if program.functions[name].has_source]
