"""One result as text, laid out like a compiler's diagnostics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from invgen.report import words, wrapping
from invgen.report.groups import Finding
from invgen.report.terminal import paint, printable
from invgen.results import Result


class Diagnostics:
    def __init__(self, colour: bool, width: int, most: int | None) -> None:
        """`most` is how many lines a formula gets, unless it is part of a proof."""
        self.colour, self.width, self.most = colour, width, most
        self.sources = words.Sources()

    def heading(self, place: object, role: str, message: str) -> list[str]:
        """It stays on one line, for the tools that read a compiler's, unless it is a long list of callers."""
        where, word = printable(f"{place}:"), f"{role}:"
        lead = f"{where} {word}"
        lines = [f"{lead} {printable(message)}"]
        if role == "note" and len(message) > self.width:
            lines = wrapping.prose(lead + " ", message, self.width)
        if self.colour:
            lines[0] = f"{paint(where, 'place')} {paint(word, role)}{lines[0][len(lead) :]}"
        return lines

    def _cut(self, lines: list[str], margin: str) -> list[str]:
        if self.most is None or len(lines) <= self.most + 1:
            return lines
        return [*lines[: self.most], f"{margin}... {len(lines) - self.most} more lines with --formulas"]

    def diagnostic(self, remark: words.Remark) -> Iterator[str]:
        """A message, its source line, and formulas under that line."""
        yield from self.heading(remark.span, remark.role, remark.message)
        line, gutter = self.sources.line(remark.span), f"{remark.span.line:5}"
        if line is not None:
            shown = f"{gutter} | {line}"
            yield shown if len(shown) <= self.width else shown[: self.width - 3] + "..."
        depth = min(len(line or "") - len((line or "").lstrip()), self.width // 8)
        margin = f"{' ' * len(gutter)} | {' ' * depth}"
        for keyword, formula, _ in remark.clauses:
            lines = wrapping.formula(f"{margin}{keyword:8} ", formula, self.width, margin)
            yield from lines if remark.is_proved else self._cut(lines, margin)

    def labelled(self, item: words.Evidence, indent: str = "  ") -> list[str]:
        lead, margin = f"{indent}{item.label}: ", indent + "  "
        if item.form == "statements":
            return [lead.rstrip(), *(margin + printable(line) for line in item.lines)]
        if item.form == "text":
            return [lead + item.lines[0]]
        if item.form == "prose":
            return self._cut(wrapping.prose(lead, item.lines[0], self.width, margin), margin)
        lines = wrapping.formula(lead, item.lines[0], self.width, margin)
        return self._cut(lines, margin)

    def finding(self, finding: Finding, in_full: bool) -> Iterator[str]:
        first, *others = finding.results
        yield from self.result(first, in_full)
        if others:
            names = list(map(words.Names(finding.results), others))
            yield from wrapping.names("  also reached from: ", names, self.width, "    ", self.most)

    def result(self, result: Result, in_full: bool = True) -> Iterator[str]:
        yield from self.heading(words.file(result), result.verdict, result.entry or "the file")
        for remark in words.findings(result):
            shows_line = in_full or remark.role != "note"
            yield from self.diagnostic(remark) if shows_line else self.heading(*remark[:3])
        for item in words.evidence(result):
            yield from self.labelled(item)
        for remark in words.formulas(result) if in_full else ():
            yield from self.diagnostic(remark)
        for label, texts in (
            ("assuming", result.assumptions if in_full else ()),
            ("note", words.notes(result)),
        ):
            yield from (line for text in texts for line in self.labelled(words.Evidence(label, (text,))))

    def definitions(self, results: Sequence[Result]) -> Iterator[str]:
        definitions = words.definitions(results)
        yield from ["where"] * bool(definitions)
        for head, _, body in (line.partition(" := ") for line in definitions):
            lead = printable(f"  {head} := ")
            if len(lead + body) > self.width:
                yield lead.rstrip()
                lead = " " * 7
            yield from wrapping.formula(lead, body, self.width, "")
