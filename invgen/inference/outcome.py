"""Turns a proof, a failed check or a bug into a `Result`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import NamedTuple, cast

from invgen import ir
from invgen.errors import Span
from invgen.heap.describe import exact
from invgen.inference import premises, sites, vacuity
from invgen.inference.concretise import Concretiser
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.ir.points import ENTRY, EXIT, Point
from invgen.logic import printer
from invgen.logic.formula import Contract, Formula
from invgen.logic.terms import Fact
from invgen.prove.checker import Failed, Proved
from invgen.prove.execute import Refusal
from invgen.prove.naming import Naming, mentioned
from invgen.prove.state import State, steps
from invgen.results import FunctionContract, Invariant, Result
from invgen.settings import Settings

NEVER_FAILS = "allocation never fails"
ASSERTIONS_END_RUNS = "a failed assertion ends the run"


class Analysis(NamedTuple):
    result: Result
    proof: Proved | None = None


def assumptions(settings: Settings) -> tuple[str, ...]:
    return (NEVER_FAILS,) * settings.malloc_never_fails + (ASSERTIONS_END_RUNS,) * (
        settings.property == "memory"
    )


def concluded(written: Written, proof: Proved) -> Analysis:
    naming, path, settings = written.naming, written.path, written.settings
    if why := vacuity.objection(written, proof):
        return Analysis(
            Result(path, naming.program.entry, "unknown", *why, assumptions=assumptions(settings))
        )
    trusted = (*assumptions(settings), *proof.assumptions, *premises.of(naming, proof))
    result = Result(path, naming.program.entry, "safe", assumptions=trusted)
    result = _with_unrolled(result, naming.program, proof)
    contracts = {
        name: premises.spelled_out(naming, name, contract) for name, contract in proof.contracts.items()
    }
    return Analysis(annotated(result, naming, proof.invariants, contracts, proved=True), proof)


def _with_unrolled(result: Result, program: ir.Program, proof: Proved) -> Result:
    """Reads off the record which loops and recursive functions were executed in full."""
    passed: set[tuple[object, ...]] = set()
    seen: set[int] = set()
    for event in (event for obligations in proof.record.values() for event in obligations.events):
        step = None if isinstance(event, Refusal) else event.state.trail
        while step is not None and id(step) not in seen:
            seen.add(id(step))
            if step.rule == "execute":
                passed.add(step.data)
            step = step.before
    points = cast(set[tuple[Point, str, int]], passed)
    loops = {
        (name, program.functions[name].spans[pc])
        for callers, name, pc in points
        if isinstance(program.functions[name].code[pc], ir.Head)
        and (*callers, (name, pc)) not in proof.invariants
    }
    calls = {name for callers, name, _ in points if callers} & facts.recursive(program)
    return replace(
        result,
        unrolled=tuple(sorted(loops, key=lambda loop: loop[::-1])),
        unrolled_calls=tuple(sorted(calls)),
    )


def context(program: ir.Program, point: Point) -> tuple[str, ...]:
    calls = sites.call_sites(program, point)
    return tuple(f"{call.function}:{call.line}" + (f"#{call.nth}" if call.nth else "") for call in calls)


def annotated(
    result: Result,
    naming: Naming,
    invariants: Mapping[Point, Formula],
    contracts: Mapping[str, Contract],
    proved: bool,
) -> Result:
    """The result with these formulas as text. A logical variable has one name in all of them."""
    program = naming.program
    definitions: dict[str, None] = {}
    loops, functions = [], []
    taken = {variable.name for f in program.functions.values() for variable in f.variables.values()}
    taken.update(
        program.functions, program.externs, (item.variable.name for item in program.globals.values())
    )
    ghosts = {
        name: printer.logical_names(naming.ghosts(name, contract.requires), taken)
        for name, contract in contracts.items()
    }
    in_loops: dict[str, set[str]] = defaultdict(set)
    for point, formula in invariants.items():
        names = ghosts.get(point[0][0], {})
        scope = naming.scope(point, (term.sym for term in names.values()))
        formula = printer.renamed(
            sites.without_facts(formula, sites.unsaid(sites.aliases(naming, point))), names
        )
        in_loops[point[0][0]].update(mentioned(formula))
        text, span = printer.show(formula, scope), naming.site(point).span
        loops.append(
            Invariant(point[-1][0], span, text, proved, len(formula), context(program, point), point)
        )
        definitions.update(dict.fromkeys(printer.definitions([formula], scope)))
    for name, contract in contracts.items():
        point = ((name, EXIT),)
        contract = Contract(*(printer.renamed(formula, ghosts[name]) for formula in contract))
        shared = [term.sym for term in ghosts[name].values() if term.sym in in_loops[name]]
        texts = printer.show_contract(contract, naming.scope(point), shared)
        functions.append(FunctionContract(name, naming.site(point).span, *texts, proved))
        definitions.update(dict.fromkeys(printer.definitions(contract, naming.scope(point))))
    loops.sort(key=lambda loop: loop.span)
    return replace(
        result, invariants=tuple(loops), contracts=tuple(functions), definitions=tuple(definitions)
    )


def unknown(
    naming: Naming, path: str, settings: Settings, failure: Failed, ghosts: tuple[str, ...]
) -> Result:
    """Names the obligation that failed, with a heap that shows it."""
    source, alarm = failure.source.point, failure.alarm
    heap = None
    if alarm is not None:
        reason, span = alarm.message, alarm.span
        if alarm.kind not in ("unsupported", "limit"):
            reason = f"could not rule out {_ALARMS[alarm.kind]}: {reason}"
            heap = failure.source.case and _origin(naming, source, ghosts, failure, alarm.state)
    else:
        point, missed, span = failure.escapes[0]
        function, place = point[-1]
        if place == ENTRY:
            reason = f"the precondition of `{function}` may not hold at this call"
        elif place == EXIT:
            reason = f"the postcondition of `{function}` may not hold"
        else:
            failing = "be kept by the loop" if _inside(source, point) else "hold on entry"
            reason = f"the invariant may not {failing}"
        heap = _shown(naming, point, ghosts, missed.state)
    return Result(
        path,
        naming.program.entry,
        "unknown",
        reason,
        span,
        counterexample=heap,
        assumptions=assumptions(settings),
    )


_ALARMS = {
    "deref": "a bad dereference",
    "free": "a bad free",
    "leak": "a leak",
    "assert": "a failed assertion",
    "arithmetic": "a failed division",
}


def _inside(source: Point, loop: Point) -> bool:
    """Whether a path from `source` to the loop's head comes from its body."""
    depth = len(loop) - 1
    return (
        len(source) > depth
        and source[:depth] == loop[:depth]
        and source[depth] >= loop[depth]
        and source[depth][0] == loop[depth][0]
    )


def _shown(naming: Naming, point: Point, ghosts: tuple[str, ...], state: State) -> str | None:
    names = naming.site(point).names
    snapshot = min(Concretiser(state).heaps(Random(0)), key=lambda heap: len(heap.blocks), default=None)
    if snapshot is None:
        return None
    values = {
        text: value
        for text, value in snapshot.values.items()
        if text not in names or names[text].live or value.sym in snapshot.blocks
    }
    return printer.show(
        exact(snapshot._replace(values=values)), naming.scope(point, (*ghosts, *values.keys() - names.keys()))
    )


def _origin(naming: Naming, point: Point, ghosts: tuple[str, ...], failure: Failed, end: State) -> str | None:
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
    return _shown(naming, point, ghosts, state)


def timed_out(naming: Naming, path: str, settings: Settings) -> Result:
    span: Span = naming.program.functions[naming.program.entry].span
    reason = f"the time limit of {settings.timeout:g} s passed"
    return Result(path, naming.program.entry, "unknown", reason, span, ("raise the limit with --timeout",))
