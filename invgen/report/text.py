"""The report for people, laid out like a compiler's diagnostics."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from invgen.errors import InputError, Span
from invgen.report.terminal import paint, printable, table
from invgen.results import Bug, FunctionContract, Invariant, Replay, Result
from invgen.storage import read_text

WIDTH = 100
MAX_SOURCE_WIDTH = 200
MAX_INPUTS = 60


def render(results: Sequence[Result], colour: bool = False) -> str:
    """Errors appear only in the table, since the command line prints each on stderr."""
    page = _Page(colour)
    sections = [_overview(results)] if len(results) > 1 else []
    sections += [list(page.result(result)) for result in results if result.verdict != "error"]
    if definitions := dict.fromkeys(line for result in results for line in result.definitions):
        sections.append(["where", *("  " + printable(line) for line in definitions)])
    if len(results) > 1:
        counts = Counter(result.verdict for result in results)
        sections.append(
            [", ".join(f"{counts[v]} {v}" for v in ("safe", "unsafe", "unknown", "error") if v in counts)]
        )
    return "\n".join("".join(line + "\n" for line in section) for section in sections)


def _overview(results: Sequence[Result]) -> list[str]:
    def detail(result: Result) -> str:
        if result.bug:
            return f"{result.bug.kind} at line {result.bug.span.line}"
        return (result.reason or "").removeprefix(f"{result.file}: ")

    rows = [
        (r.file, r.entry or "-", r.verdict, f"{r.stats.get('seconds', 0):.2f}", detail(r)) for r in results
    ]
    return table([("file", "function", "verdict", "seconds", ""), *rows])


def _replay(replay: Replay) -> str:
    """The choices of a failing run, in words."""

    def listed(numbers: Sequence[int]) -> str:
        more = f", ... ({len(numbers)} in all; see --format json)" if len(numbers) > MAX_INPUTS else ""
        return ", ".join(map(str, numbers[:MAX_INPUTS])) + more

    parts = [f"inputs {listed(replay.inputs)}"] if replay.inputs else []
    if replay.failed_allocations:
        parts.append(
            f"NULL from allocation number {listed([index + 1 for index in replay.failed_allocations])}"
        )
    if replay.garbage:
        parts.append(f"uninitialised values {listed(replay.garbage)}")
    return "; ".join(parts) or "the run needs no input"


def _cases(formula: str) -> list[str]:
    """The text cut before each `||` that is outside all parentheses."""
    cuts, depth = [0], 0
    for match in re.finditer(r"`[^`]*`|[()]|\|\|", formula):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match[0] == "||" and depth == 0:
            cuts.append(match.start())
    return [formula[start:end].strip() for start, end in zip(cuts, [*cuts[1:], None], strict=True)]


class _Page:
    def __init__(self, colour: bool) -> None:
        self.colour = colour
        self.sources: dict[str, list[str]] = {}

    def heading(self, place: object, role: str, message: str) -> str:
        where, word = printable(f"{place}:"), f"{role}:"
        if self.colour:
            where, word = paint(where, "place"), paint(word, role)
        return f"{where} {word} {printable(message)}"

    def source_line(self, span: Span) -> str | None:
        if span.file not in self.sources:
            self.sources[span.file] = []
            with suppress(InputError):
                self.sources[span.file] = (
                    read_text(span.file).split("\n") if os.path.isfile(span.file) else []
                )
        lines = self.sources[span.file]
        if not 0 < span.line <= len(lines):
            return None
        line = lines[span.line - 1].expandtabs(4).rstrip()
        return printable(line if len(line) <= MAX_SOURCE_WIDTH else line[:MAX_SOURCE_WIDTH] + "...")

    def diagnostic(self, span: Span, role: str, message: str, *clauses: tuple[str, str]) -> Iterator[str]:
        """A message, its source line, and formulas under that line."""
        yield self.heading(span, role, message)
        line = self.source_line(span)
        gutter = f"{span.line:5}"
        if line is not None:
            yield f"{gutter} | {line}"
        margin = f"{' ' * len(gutter)} | {' ' * (len(line or '') - len((line or '').lstrip()))}"
        for keyword, formula in clauses:
            first, *rest = _cases(formula) if len(margin + keyword + formula) >= WIDTH else [formula]
            yield f"{margin}{keyword} {printable(first)}"
            yield from (f"{margin}{' ' * (len(keyword) - 2)}{printable(case)}" for case in rest)

    def result(self, result: Result) -> Iterator[str]:
        yield self.heading(result.file, result.verdict, result.entry or "the file")
        if result.bug:
            yield from self.bug(result.bug)
        if result.reason and result.reason_span:
            yield from self.diagnostic(result.reason_span, "note", result.reason)
        elif result.reason and not (result.bug and result.bug.message == result.reason):
            yield f"  reason: {printable(result.reason)}"
        if result.counterexample:
            yield f"  a heap that shows it: {printable(result.counterexample)}"
        annotations: list[FunctionContract | Invariant] = [*result.contracts, *result.invariants]
        for item in sorted(annotations, key=lambda item: item.span):
            yield from self.annotation(item)
        yield from (f"  assuming: {printable(text)}" for text in result.assumptions)
        yield from (f"  note: {printable(text)}" for text in result.notes)

    def bug(self, bug: Bug) -> Iterator[str]:
        yield from self.diagnostic(bug.span, "error", f"{bug.message} [{bug.kind}]")
        for span, message in bug.notes:
            yield from self.diagnostic(span, "note", message)
        if bug.heap:
            yield f"  called with: {printable(bug.heap)}"
        yield f"  replay: {_replay(bug.replay)}"

    def annotation(self, item: FunctionContract | Invariant) -> Iterator[str]:
        status = "proved" if item.proved else "unproved"
        if isinstance(item, FunctionContract):
            clauses = ("requires", item.requires), ("ensures ", item.ensures)
            return self.diagnostic(item.span, "note", f"{status} contract of {item.function}", *clauses)
        context = f", called from {' > '.join(item.context)}" if item.context else ""
        message = f"{status} invariant in {item.function}{context}"
        return self.diagnostic(item.span, "note", message, ("invariant", item.formula))
