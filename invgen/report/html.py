"""The report as one page that needs nothing else."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from invgen.errors import Span
from invgen.report import drawing, words
from invgen.report.templates import fill
from invgen.report.terminal import printable
from invgen.results import Result

CONTEXT = 6
"""How many lines are shown around a remark, where a file is not shown whole."""


class Line(NamedTuple):
    number: int
    text: str
    remarks: list[words.Remark]
    after_gap: bool


def render(results: Sequence[Result]) -> str:
    sources = words.Sources()
    entries = Counter(result.file for result in results)
    return fill(
        "report.html.j2",
        results=results,
        listings=[_listings(result, sources, entries[result.file] == 1) for result in results],
        sources=sources,
        words=words,
        drawing=drawing,
        printable=printable,
    )


def _listings(result: Result, sources: words.Sources, whole: bool) -> dict[str, list[Line]]:
    """By file. Where a file has several entry points, each shows only the lines that bear on it."""
    remarks: dict[Span, list[words.Remark]] = defaultdict(list)
    for remark in (*words.findings(result), *words.formulas(result)):
        remarks[remark.span].append(remark)
    listings = {}
    for file in dict.fromkeys([result.file] * (result.verdict != "error") + [span.file for span in remarks]):
        lines = sources.lines(file)
        shown = set(range(1, len(lines) + 1)) if whole and file == result.file else set()
        for span in (span for span in remarks if span.file == file):
            end = next((n for n in range(span.line, len(lines)) if lines[n - 1].startswith("}")), len(lines))
            shown.update(
                range(max(1, span.line - CONTEXT), min(end, span.line + 10 * CONTEXT) + 1), [span.line]
            )
        listings[file] = [
            Line(
                n,
                sources.line(Span(file, n)) or "",
                remarks.get(Span(file, n), []),
                n > 1 and n - 1 not in shown,
            )
            for n in sorted(shown)
        ]
    return listings
