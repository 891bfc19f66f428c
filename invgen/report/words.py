"""What the text and the page both say."""

from __future__ import annotations

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from invgen.errors import InputError, Span
from invgen.report.terminal import printable
from invgen.results import (
    Basis,
    Bug,
    Change,
    ChangeKind,
    Comparison,
    FunctionContract,
    Invariant,
    Picture,
    Replay,
    Result,
    Verdict,
)
from invgen.storage import read_text

MAX_SOURCE_WIDTH = 200
MAX_INPUTS = 60
MAX_TYPED = 200
VERDICTS: tuple[Verdict, ...] = ("safe", "unsafe", "unknown", "error")
BASES: dict[Basis | None, str] = {
    None: "as whole programs",
    "written": "under a written precondition",
    "proved": "under a precondition that every call is proved to meet",
    "observed": "under a precondition that held in every run",
    "guessed": "under a guessed precondition",
}
CHANGES: dict[ChangeKind, str] = {
    "new-bug": "new bug",
    "new-error": "new error",
    "no-longer-safe": "no longer safe",
    "admits-less": "admits less",
    "new-verdict": "another verdict",
    "new-precondition": "another precondition, which admits as much",
    "added": "added",
    "removed": "removed",
}
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\\": "\\\\", '"': '\\"'}


class Sources:
    """The user's lines, fit to be shown. A file that cannot be read has none."""

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}

    def lines(self, file: str) -> list[str]:
        if file not in self._lines:
            self._lines[file] = []
            with suppress(InputError):
                self._lines[file] = (
                    read_text(file).removesuffix("\n").split("\n") if os.path.isfile(file) else []
                )
        return self._lines[file]

    def line(self, span: Span) -> str | None:
        lines = self.lines(span.file)
        if not 0 < span.line <= len(lines):
            return None
        line = lines[span.line - 1].expandtabs(4).rstrip()
        return printable(line if len(line) <= MAX_SOURCE_WIDTH else line[:MAX_SOURCE_WIDTH] + "...")


def file(item: Result | Change) -> str:
    return f"{item.file} [{item.build}]" if item.build else item.file


class Names:
    """Names an entry point with as much of its file as tells it from the others."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._files = {result.file for result in results}
        self._namesakes = Counter(map(os.path.basename, self._files))

    def __call__(self, item: Result | Change) -> str:
        place = item.file if self._namesakes[short := os.path.basename(item.file)] > 1 else short
        name = item.entry if item.entry and self._files == {item.file} else f"{place}:{item.entry or ''}"
        return name.removesuffix(":") + (f" [{item.build}]" if item.build else "")


def basis(result: Result) -> Basis | None:
    return result.contract.basis if result.contract else None


class Clause(NamedTuple):
    keyword: str
    formula: str
    pictures: tuple[Picture, ...] = ()


class Remark(NamedTuple):
    """Something to say about one line."""

    span: Span
    role: str
    message: str
    clauses: tuple[Clause, ...] = ()
    is_proved: bool = False


class Evidence(NamedTuple):
    label: str
    lines: tuple[str, ...]
    """Only statements have more than one. They and text are never wrapped, since they are to be copied."""
    form: Literal["prose", "formula", "text", "statements"] = "prose"


def findings(result: Result) -> Iterator[Remark]:
    """The bug with its history, or else where the proof stopped."""
    if bug := result.bug:
        yield Remark(bug.span, "error", f"{bug.message} [{bug.kind}]")
        for (span, message), count in Counter(bug.notes).items():
            yield Remark(span, "note", message + (f" ({count} times)" if count > 1 else ""))
    elif result.reason and result.reason_span:
        yield Remark(result.reason_span, "warning", _reason(result))


def _reason(result: Result) -> str:
    return f"{result.reason} [{result.cause.code}]" if result.cause else result.reason or ""


def formulas(result: Result) -> list[Remark]:
    """In the order of the source. Calls that share a loop's invariant share its remark."""
    remarks = [_contract(result, item) for item in result.contracts if item.proved or not result.bug]
    alike: dict[tuple[Span, str, bool], list[Invariant]] = defaultdict(list)
    for loop in (loop for loop in result.invariants if loop.proved or not result.bug):
        alike[loop.span, loop.formula, loop.proved].append(loop)
    for first, *others in alike.values():
        callers = " and from ".join(
            dict.fromkeys(" > ".join(i.context) for i in (first, *others) if i.context)
        )
        message = f"{_status(first)} invariant in {first.function}" + (
            f", called from {callers}" if callers else ""
        )
        clause = Clause("invariant", first.formula, first.pictures)
        remarks.append(Remark(first.span, "note", message, (clause,), first.proved))
    remarks += [
        Remark(span, "note", f"this loop in {function} was unrolled: the proof runs it to its end")
        for function, span in result.unrolled
    ]
    return sorted(remarks, key=lambda remark: remark.span)


def _contract(result: Result, item: FunctionContract) -> Remark:
    """An unproved postcondition is worth reading only where it is what failed."""
    before, after = item.pictures or ((), ())
    requires, ensures = (*item.named, *(item.requires, item.ensures)[len(item.named) :])
    clauses = [Clause("requires", requires, before)]
    if item.proved or (result.cause and result.cause.code == "unproved-postcondition"):
        clauses.append(Clause("ensures", ensures, after))
    message = f"{_status(item)} contract of {item.function} (basis: {item.basis})"
    return Remark(item.span, "note", message, tuple(clauses), item.proved)


def _status(item: Invariant | FunctionContract) -> str:
    return "proved" if item.proved else "unproved"


def notes(result: Result) -> list[str]:
    unrolled = (
        f"the recursion of `{name}` was unrolled: the proof runs each call" for name in result.unrolled_calls
    )
    return [*unrolled, *result.notes]


def detail(result: Result) -> str:
    """A few words beside the verdict."""
    if result.bug:
        return f"{result.bug.kind} at line {result.bug.span.line}"
    return (result.reason or "").removeprefix(f"{result.file}: ")


def totals(results: Sequence[Result], comparison: Comparison | None = None) -> str:
    counts = Counter(result.verdict for result in results)
    text = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if verdict in counts)
    if comparison is None:
        return text
    count = len(comparison.regressions)
    return f"{text}; {count or 'no'} regression{'s' * (count > 1)} since {comparison.baseline}"


def step(change: Change) -> str:
    """The verdicts to put after the name of a change that is no regression."""
    after = change.result.verdict if change.result else None
    verdicts = [verdict for verdict in (change.before, after) if verdict]
    return f" ({' -> '.join(verdicts)})" if change.kind != "new-precondition" else ""


def regression(change: Change) -> str:
    result = change.result
    assert result
    if change.reason:
        return change.reason
    what, span = (
        (result.bug.message, result.bug.span) if result.bug else (_reason(result), result.reason_span)
    )
    return what + (f", at {span}" if span else "") + (f" (was {change.before})" if change.before else "")


def preconditions(change: Change) -> Iterator[Evidence]:
    if change.required and change.result and change.result.contract:
        yield Evidence("was", (change.required,), "formula")
        yield Evidence("now", (change.result.contract.requires,), "formula")
    if change.counterexample:
        yield Evidence("such as", (change.counterexample,), "formula")


def definitions(results: Sequence[Result]) -> list[str]:
    """Each once. Where one name has several, each says which files use it."""
    files: dict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        for line in result.definitions:
            files[line][result.file] = None
    heads = Counter(line.partition(" := ")[0] for line in files)
    several = len({result.file for result in results}) > 1

    def users(names: list[str]) -> str:
        return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

    return [
        f"{line}  (in {users(list(files[line]))})"
        if several and heads[line.partition(" := ")[0]] > 1
        else line
        for line in sorted(files, key=lambda line: line.partition(" := ")[0])
    ]


def cases(text: str) -> list[str]:
    """A formula's text, cut before each `||` that is outside all parentheses."""
    cuts, depth = [0], 0
    for match in re.finditer(r"`[^`]*`|[()]|\|\|", text):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match[0] == "||" and depth == 0:
            cuts.append(match.start())
    return [text[start:end].strip() for start, end in zip(cuts, [*cuts[1:], None], strict=True)]


def evidence(result: Result) -> Iterator[Evidence]:
    """What backs the verdict."""
    if bug := result.bug:
        if bug.calls:
            yield Evidence("calls", bug.calls, "statements")
        if bug.heap:
            yield Evidence("called with", (bug.heap,), "formula")
        yield from _replay(bug)
    elif result.reason and not result.reason_span:
        yield Evidence("reason", (_reason(result),))
    if result.counterexample:
        yield Evidence("a heap that shows it", (result.counterexample,), "formula")


def _replay(bug: Bug) -> Iterator[Evidence]:
    """What to type, as a C string, and then the run's other choices."""
    others = _choices(bug.besides_stdin or bug.replay)
    if bug.arguments:
        yield Evidence("arguments", (shlex.join(bug.arguments),), "text")
    if bug.reads_stdin:
        yield Evidence("standard input", (_typed(bug.stdin),), "text")
    if bug.environment:
        values = (
            f"{name} is not set" if text is None else f"{name}={_typed(text)}"
            for name, text in bug.environment
        )
        yield Evidence("environment", tuple(values), "statements")
    if bug.files:
        states = {"absent": "does not exist", "barred": "does not exist and cannot be created"}
        lines = (f"{_typed(f.name)} {states.get(f.state) or f'holds {_typed(f.text)}'}" for f in bug.files)
        yield Evidence("files", tuple(lines), "statements")
    if others or not bug.besides_stdin:
        yield Evidence("replay", (others or "the run needs no input",))


def _typed(text: str) -> str:
    typed = (_ESCAPES.get(c, c if " " <= c <= "~" else f"\\{ord(c):03o}") for c in text[:MAX_TYPED])
    more = f"... ({len(text)} bytes in all; see --format json)" * (len(text) > MAX_TYPED)
    return f'"{"".join(typed)}"{more}'


def _choices(choices: Replay) -> str:
    def listed(numbers: Sequence[int]) -> str:
        more = f", ... ({len(numbers)} in all; see --format json)" if len(numbers) > MAX_INPUTS else ""
        return ", ".join(map(str, numbers[:MAX_INPUTS])) + more

    parts = [f"inputs {listed(choices.inputs)}"] if choices.inputs else []
    if choices.failed_allocations:
        parts.append(
            f"NULL from allocation number {listed([index + 1 for index in choices.failed_allocations])}"
        )
    if choices.garbage:
        parts.append(f"uninitialised values {listed(choices.garbage)}")
    return "; ".join(parts)
