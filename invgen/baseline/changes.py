"""What has changed for each entry point since the baseline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from invgen.baseline.pairing import paired
from invgen.baseline.stored import Stored, StoredContract
from invgen.errors import Deadline, InputError
from invgen.project.analysis import Job, analyse
from invgen.results import REGRESSIONS, Change, ChangeKind, Comparison, Result
from invgen.settings import Settings

if TYPE_CHECKING:
    from invgen.c.frontend import Unit


def compare(
    path: str, earlier: Sequence[Stored], results: Sequence[Result], jobs: Sequence[Job]
) -> Comparison:
    """`jobs` are those that gave the results. A file is read again only if a function may admit less."""
    olds, gone = paired(earlier, results)
    if earlier and not any(olds) and not gone and any(result.verdict != "error" for result in results):
        raise InputError(f"{path}: the baseline has none of these files, and none of their functions")
    changes, open_ = [], {}
    for old, result in zip(olds, results, strict=True):
        if kind := _kind(old, result):
            before = old.verdict if old else None
            changes.append(Change(kind, result.file, result.entry, result.build, before, result))
        if old and kind == "new-precondition":
            open_[len(changes) - 1] = old.contract or StoredContract(old.entry or "", "emp")
    for job in jobs:
        mine = {index: old for index, old in open_.items() if changes[index].file == job.source.path}
        for index, change in _judged(job, {index: (changes[index], old) for index, old in mine.items()}):
            changes[index] = change
            del open_[index]
    assert not open_, "a result belongs to no job"
    failing = {id(change.result) for change in changes if change.kind in REGRESSIONS}
    pairs = zip(olds, results, strict=True)
    stricter = [(o, r) for o, r in pairs if o and id(r) not in failing and set(o.optional) - set(r.optional)]
    for job in jobs:
        suspects = [(o, r) for o, r in stricter if r.file == job.source.path and not r.bug]
        for change in _refusals(job, suspects):
            changes = [*(other for other in changes if other.result is not change.result), change]
    unread = {result.file for result in results if result.entry is None}
    asked = {name for job in jobs for name in job.settings.functions}
    changes += [
        Change("removed", old.file, old.entry, old.build, old.verdict)
        for old in gone
        if old.entry and old.file not in unread and (not asked or old.entry in asked)
    ]
    return Comparison(path, tuple(results), tuple(changes))


def _kind(old: Stored | None, result: Result) -> ChangeKind | None:
    """A bug is known by its kind and the function that holds it, which no edit elsewhere changes."""
    if bug := result.bug:
        known = old and old.bug and old.bug.kind == bug.kind and old.bug.function in ("", bug.function)
        if old and old.bug and old.bug.failed_allocations and not bug.replay.failed_allocations:
            known = False  # The old one needed an allocation to fail.
        return None if known else "new-bug"
    if result.verdict == "error":
        return None if old and old.verdict == "error" else "new-error"
    if old is None:
        return "added"
    if old.verdict != result.verdict:
        return "no-longer-safe" if old.verdict == "safe" else "new-verdict"
    if result.verdict != "safe" or result.contract is None:
        return None
    required = old.contract.requires if old.contract else "emp"
    is_same = required == result.contract.requires and _meaning(required, old) == _meaning(required, result)
    return None if is_same else "new-precondition"


def _meaning(formula: str, result: Stored | Result) -> set[str]:
    """The definitions of the predicates that it uses, at any depth, but for the built-in ones."""
    from invgen.logic.parser import words
    from invgen.logic.predicates import reported

    known, texts = reported(result.definitions), [formula]
    for text in texts:
        texts += [known[word] for word in words(text) if word in known and known[word] not in texts]
    return set(texts)


def _judged(job: Job, pending: dict[int, tuple[Change, StoredContract]]) -> Iterator[tuple[int, Change]]:
    """Each change of a precondition, with what the prover makes of it."""
    if not pending:
        return
    from invgen.baseline.admission import gap
    from invgen.kernel.execution.naming import Naming

    done: dict[int, Change] = {}

    def judge(unit: Unit, path: str, entry: str, settings: Settings) -> Result:
        for index, (change, old) in pending.items():
            if change.entry == entry and (result := change.result) and result.contract:
                naming, deadline = Naming(unit.program(entry)), Deadline.after(settings.timeout)
                done[index] = replace(change, required=old.requires)
                if found := gap(naming, old, result.contract, deadline):
                    done[index] = replace(done[index], kind="admits-less", **found._asdict())
        return Result(path, entry, "safe")

    names = tuple(change.entry for change, _ in pending.values() if change.entry)
    outcomes = analyse(job._replace(settings=replace(job.settings, functions=names)), judge)
    trouble = next((result.reason for result in outcomes if result.reason), None)
    for index, (change, old) in pending.items():
        why = f"the two preconditions could not be compared: {trouble}"
        yield index, done.get(index) or replace(change, kind="admits-less", required=old.requires, reason=why)


def _refusals(job: Job, pairs: Sequence[tuple[Stored, Result]]) -> list[Change]:
    """The functions, proved or not, that no longer test a parameter for NULL, and fail on it in a run."""
    found: list[Change] = []

    def judge(unit: Unit, path: str, entry: str, settings: Settings) -> Result:
        from invgen.inference.library import evidence

        study = evidence.of(unit, path, settings).study
        for old, result in (pair for pair in pairs if pair[1].entry == entry):
            if why := evidence.refusal(study, entry, set(old.optional) - set(result.optional)):
                found.append(
                    Change("admits-less", path, entry, result.build, old.verdict, result, reason=why)
                )
        return Result(path, entry, "safe")

    if names := tuple(result.entry for _, result in pairs if result.entry):
        analyse(job._replace(settings=replace(job.settings, functions=names)), judge)
    return found
