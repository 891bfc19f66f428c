"""Turns a proof into a `Result`, and formulas into its text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from invgen import ir
from invgen.causes import TIMEOUT, Cause
from invgen.errors import Deadline, Span
from invgen.heap.describe import exact
from invgen.heap.snapshot import Snapshot
from invgen.inference import premises, sites, trial_runs, vacuity
from invgen.inference.written import Written
from invgen.ir import facts
from invgen.ir.points import EXIT, Point
from invgen.kernel import replay
from invgen.kernel.certificate import Certificate, Rejected, require
from invgen.kernel.execution.naming import Naming, mentioned
from invgen.kernel.replay import Proved
from invgen.logic import printer, sorts
from invgen.logic.formula import Contract, Formula
from invgen.prove.checker import Found
from invgen.results import FunctionContract, Invariant, Result, undecided
from invgen.settings import Settings

NEVER_FAILS = "allocation never fails"
ASSERTIONS_END_RUNS = "a failed assertion ends the run"
LEAKS_IGNORED = "a leak is no bug"
GRACE = 0.2
"""The share of the time limit that the kernel gets if the search has left less."""


class Analysis(NamedTuple):
    result: Result
    proof: Proved | None = None


def assumptions(settings: Settings) -> tuple[str, ...]:
    made = {
        NEVER_FAILS: settings.malloc_never_fails,
        ASSERTIONS_END_RUNS: settings.property == "memory",
        LEAKS_IGNORED: settings.leaks == "ignore",
    }
    return tuple(text for text, holds in made.items() if holds)


def concluded(written: Written, found: Found, deadline: Deadline) -> Analysis:
    naming, path, settings = written.naming, written.path, written.settings
    if why := vacuity.objection(written, found):
        cause = Cause("no-input")
        return Analysis(undecided(path, naming.program.entry, cause, *why, assumptions=assumptions(settings)))
    return certified(written, found.certificate(), deadline)


def certified(written: Written, certificate: Certificate, deadline: Deadline) -> Analysis:
    """The only way to `safe`."""
    naming, path, settings = written.naming, written.path, written.settings
    try:
        _require_claims(written, certificate)
        proof = replay.check(
            Naming(naming.program),
            settings,
            certificate,
            Deadline.after(max(deadline.left, GRACE * settings.timeout)),
        )
    except Rejected as problem:
        entry, reason = (
            naming.program.functions[naming.program.entry],
            f"the kernel rejected the proof: {problem}",
        )
        return Analysis(
            undecided(
                path,
                entry.name,
                Cause("rejected-proof"),
                reason,
                entry.span,
                assumptions=assumptions(settings),
            )
        )
    if seen := trial_runs.objection(written, proof, deadline):
        return Analysis(undecided(path, naming.program.entry, *seen, assumptions=assumptions(settings)))
    trusted = (
        *assumptions(settings),
        *proof.assumptions,
        *premises.of(naming, proof, settings.malloc_never_fails),
    )
    result = Result(path, naming.program.entry, "safe", assumptions=trusted)
    result = _with_unrolled(result, naming.program, proof)
    contracts = {
        name: premises.spelled_out(naming, name, contract) for name, contract in proof.contracts.items()
    }
    return Analysis(annotated(result, written, proof.invariants, contracts, proved=True), proof)


def _require_claims(written: Written, certificate: Certificate) -> None:
    """A certificate assumes nothing of a program's start, and of a function with no body only what is written."""
    program, contracts = written.program, certificate.contracts
    require(
        written.is_whole_program() != (program.entry in contracts), "it is not a proof of this entry point"
    )
    for name, contract in contracts.items():
        if name in program.functions and program.functions[name].is_promised:
            require(written.contract(name) == contract, f"it assumes another contract of `{name}`")


def _with_unrolled(result: Result, program: ir.Program, proof: Proved) -> Result:
    loops = {(name, program.functions[name].spans[pc]) for name, pc in proof.passed_loops}
    return replace(
        result,
        unrolled=tuple(sorted(loops, key=lambda loop: loop[::-1])),
        unrolled_calls=tuple(sorted(proof.entered & facts.recursive(program))),
    )


def context(program: ir.Program, point: Point) -> tuple[str, ...]:
    calls = sites.call_sites(program, point)
    return tuple(f"{call.function}:{call.line}" + (f"#{call.nth}" if call.nth else "") for call in calls)


def numbers(naming: Naming, function: str, contract: Iterable[Formula]) -> set[str]:
    """The logical variables of a function's contract that are integers."""
    return sorts.numbers(contract, naming.scope(((function, EXIT),)))


def described(naming: Naming, point: Point, heap: Snapshot, contract: Iterable[Formula]) -> str:
    """A heap as the formula that holds of it alone. `contract` tells the types of its logical variables."""
    formula, logical = exact(heap), heap.values.keys() - naming.site(point).names.keys()
    counts = numbers(naming, point[0][0], contract) | sorts.numbers([formula], naming.scope(point))
    return printer.show(formula, naming.scope(point, logical).with_numbers(counts))


def annotated(
    result: Result,
    written: Written,
    invariants: Mapping[Point, Formula],
    contracts: Mapping[str, Contract],
    proved: bool,
) -> Result:
    """The result with these formulas as text. A logical variable has one name in all of them."""
    naming, program = written.naming, written.program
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
        counts = numbers(naming, point[0][0], contracts.get(point[0][0], ()))
        scope = naming.scope(point, (term.sym for term in names.values()))
        scope = scope.with_numbers(term.sym for sym, term in names.items() if sym in counts)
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
        span, basis = naming.site(point).span, written.basis(name, proved)
        function = program.functions[name]
        parameters = tuple(function.variables[key].name for key in function.params)
        functions.append(FunctionContract(name, span, *texts, proved, basis=basis, parameters=parameters))
        definitions.update(dict.fromkeys(printer.definitions(contract, naming.scope(point))))
    loops.sort(key=lambda loop: loop.span)
    return replace(
        result, invariants=tuple(loops), contracts=tuple(functions), definitions=tuple(definitions)
    )


def timed_out(naming: Naming, path: str, settings: Settings) -> Result:
    span: Span = naming.program.functions[naming.program.entry].span
    reason = f"the time limit of {settings.timeout:g} s passed"
    return undecided(path, naming.program.entry, TIMEOUT, reason, span)
