"""What the text and the page both say."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from invgen.errors import InputError, Span
from invgen.report.terminal import printable
from invgen.results import FunctionContract, Invariant, Replay, Result
from invgen.storage import read_text

MAX_SOURCE_WIDTH = 200
MAX_INPUTS = 60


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


class Remark(NamedTuple):
    """Something to say about one line."""

    span: Span
    role: str
    message: str
    item: Invariant | FunctionContract | None = None


def findings(result: Result) -> Iterator[Remark]:
    """The bug with its history, or else where the proof stopped."""
    if bug := result.bug:
        yield Remark(bug.span, "error", f"{bug.message} [{bug.kind}]")
        for (span, message), count in Counter(bug.notes).items():
            yield Remark(span, "note", message + (f" ({count} times)" if count > 1 else ""))
    elif result.reason and result.reason_span:
        yield Remark(result.reason_span, "warning", result.reason)


def formulas(result: Result) -> list[Remark]:
    """In the order of the source. Calls that share a loop's invariant share its remark."""
    remarks = [
        Remark(item.span, "note", f"{_status(item)} contract of {item.function}", item)
        for item in result.contracts
    ]
    alike: dict[tuple[Span, str, bool], list[Invariant]] = defaultdict(list)
    for loop in result.invariants:
        alike[loop.span, loop.formula, loop.proved].append(loop)
    for first, *others in alike.values():
        callers = " and from ".join(
            dict.fromkeys(" > ".join(i.context) for i in (first, *others) if i.context)
        )
        message = f"{_status(first)} invariant in {first.function}" + (
            f", called from {callers}" if callers else ""
        )
        remarks.append(Remark(first.span, "note", message, first))
    remarks += [
        Remark(span, "note", f"this loop in {function} was unrolled: the proof runs it to its end")
        for function, span in result.unrolled
    ]
    return sorted(remarks, key=lambda remark: remark.span)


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


def totals(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[v]} {v}" for v in ("safe", "unsafe", "unknown", "error") if v in counts)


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


def evidence(result: Result) -> Iterator[tuple[str, str]]:
    """What backs the verdict, each with a label."""
    if result.bug:
        if result.bug.heap:
            yield "called with", result.bug.heap
        yield "replay", _replay(result.bug.replay)
    elif result.reason and not result.reason_span:
        yield "reason", result.reason
    if result.counterexample:
        yield "a heap that shows it", result.counterexample


def _replay(choices: Replay) -> str:
    """The choices of a failing run."""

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
    return "; ".join(parts) or "the run needs no input"
