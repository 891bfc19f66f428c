"""The report for people, laid out like a compiler's diagnostics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from invgen.report import words
from invgen.report.terminal import paint, printable, table
from invgen.results import FunctionContract, Result

WIDTH = 100


def render(results: Sequence[Result], colour: bool = False) -> str:
    """Errors appear only in the table, since the command line prints each on stderr."""
    page = _Page(colour)
    sections = [_overview(results)] if len(results) > 1 else []
    sections += [list(page.result(result)) for result in results if result.verdict != "error"]
    if definitions := words.definitions(results):
        sections.append(["where", *("  " + printable(line) for line in definitions)])
    if len(results) > 1:
        sections.append([words.totals(results)])
    return "\n".join("".join(line + "\n" for line in section) for section in sections)


def _overview(results: Sequence[Result]) -> list[str]:
    rows = [
        (r.file, r.entry or "-", r.verdict, f"{r.stats.get('seconds', 0):.2f}", words.detail(r))
        for r in results
    ]
    return table([("file", "function", "verdict", "seconds", ""), *rows])


class _Page:
    def __init__(self, colour: bool) -> None:
        self.colour = colour
        self.sources = words.Sources()

    def heading(self, place: object, role: str, message: str) -> str:
        where, word = printable(f"{place}:"), f"{role}:"
        if self.colour:
            where, word = paint(where, "place"), paint(word, role)
        return f"{where} {word} {printable(message)}"

    def diagnostic(self, remark: words.Remark) -> Iterator[str]:
        """A message, its source line, and formulas under that line."""
        span, role, message, item = remark
        yield self.heading(span, role, message)
        line = self.sources.line(span)
        gutter = f"{span.line:5}"
        if line is not None:
            yield f"{gutter} | {line}"
        margin = f"{' ' * len(gutter)} | {' ' * (len(line or '') - len((line or '').lstrip()))}"
        if isinstance(item, FunctionContract):
            clauses = [("requires", item.requires), ("ensures ", item.ensures)]
        else:
            clauses = [("invariant", item.formula)] if item else []
        for keyword, formula in clauses:
            first, *rest = words.cases(formula) if len(margin + keyword + formula) >= WIDTH else [formula]
            yield f"{margin}{keyword} {printable(first)}"
            yield from (f"{margin}{' ' * (len(keyword) - 2)}{printable(case)}" for case in rest)

    def result(self, result: Result) -> Iterator[str]:
        yield self.heading(result.file, result.verdict, result.entry or "the file")
        for remark in words.findings(result):
            yield from self.diagnostic(remark)
        yield from (f"  {label}: {printable(text)}" for label, text in words.evidence(result))
        for remark in words.formulas(result):
            yield from self.diagnostic(remark)
        yield from (f"  assuming: {printable(text)}" for text in result.assumptions)
        yield from (f"  note: {printable(text)}" for text in words.notes(result))
