"""What the runs of a file's own API say about one of its functions."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from weakref import WeakKeyDictionary

from invgen import ir
from invgen.c.frontend import Unit
from invgen.c.read.annotations import read
from invgen.c.types import Pointer
from invgen.causes import Cause
from invgen.client.conventions import null_failure
from invgen.client.study import Study, study
from invgen.inference import outcome
from invgen.inference.library.invariants import Invariants
from invgen.results import Result, undecided
from invgen.settings import Settings

_STUDIES: WeakKeyDictionary[Unit, Invariants] = WeakKeyDictionary()


def of(unit: Unit, path: str, settings: Settings) -> Invariants:
    """The client cannot be held to a written precondition, so it leaves such functions alone."""
    if unit not in _STUDIES:
        files = (
            {path, *(unit.symbols[name].span.file for name in unit.defined)}
            if path.endswith(".c")
            else {path}
        )
        contracts = (item for file in sorted(files) for item in read(file).contracts.items())
        written = {name for name, contract in contracts if isinstance(name, str) and contract.requires}
        _STUDIES[unit] = Invariants(study(unit, settings, written))
    return _STUDIES[unit]


def refutation(found: Study, path: str, entry: str, settings: Settings) -> Result | None:
    """`unsafe`, if a sequence of calls fails and this function is to blame."""
    if (finding := found.judgement.findings.get(entry)) is None:
        return None
    bug, functions = finding.bug, found.library.program.functions
    used = dict.fromkeys(name for call in finding.calls for name in sorted(call.operation.reaches))
    trusted = dict.fromkeys(
        text for name in used if name in functions for text in functions[name].assumptions
    )
    notes = ("this bug needs an allocation to fail; --malloc-never-fails leaves such bugs aside",)
    return Result(
        path,
        entry,
        "unsafe",
        bug.message,
        bug.span,
        notes * bool(bug.replay.failed_allocations),
        assumptions=(*outcome.assumptions(settings), *trusted),
        bug=bug,
    )


def weighed(found: Study, result: Result, program: ir.Program) -> Result:
    """With the parameters for which it expects NULL, which a baseline holds it to."""
    operations = (op for op in found.library.interface.operations if op.function.name == result.entry)
    tested = (p for op in operations for p in op.parameters if p.is_tested and isinstance(p.type, Pointer))
    return replace(_yielding(found, result, program), optional=tuple(parameter.name for parameter in tested))


def refusal(found: Study, entry: str, names: Container[str]) -> str | None:
    """Says how the function fails if one of these parameters is NULL."""
    for op in (op for op in found.library.interface.operations if op.function.name == entry):
        for at, parameter in enumerate(op.parameters):
            is_asked = parameter.name in names and isinstance(parameter.type, Pointer)
            if is_asked and (failure := null_failure(found.library, found.sequences, (op, at))):
                return f"it now fails if `{parameter.name}` is NULL: {failure.span}: {failure.message}"
    return None


def _yielding(found: Study, result: Result, program: ir.Program) -> Result:
    """A failure on a guessed input yields to what the library's own structures have shown."""
    bug, entry = result.bug, result.entry or ""
    findings = found.judgement.findings.values()
    alike = (
        f.function for f in findings if bug and f.bug.kind == bug.kind and f.function in program.functions
    )
    span = bug.span if bug else result.reason_span if result.cause else None
    if culprit := (span and found.judgement.consequences.get(span)) or next(alike, None):
        reason = f"reaches the bug that is reported for `{culprit}`"
        cause = Cause("reported-elsewhere", culprit)
        return undecided(result.file, entry, cause, reason, result.reason_span, (), result.assumptions)
    if bug and entry in found.exercised and (entry, bug.kind) not in found.symptoms:
        reason = "fails on a guessed input, but on none that the library's own functions built"
        notes = (f"the failure: {bug.message}", *result.notes)
        return undecided(
            result.file,
            entry,
            Cause("doubtful-precondition"),
            reason,
            bug.span,
            notes,
            result.assumptions,
            bug.heap,
        )
    if result.verdict == "safe" and (lapse := found.lapses.get(entry)):
        notes = (f"it is proved under {result.contract.requires}",) if result.contract else ()
        cause = Cause("unlike-its-api")
        return undecided(result.file, entry, cause, *lapse, notes, result.assumptions)
    return result
