"""The report as one page that needs nothing else."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from invgen.causes import MEANINGS
from invgen.errors import Span
from invgen.report import drawing, groups, words
from invgen.report.templates import fill
from invgen.report.terminal import printable
from invgen.report.text import SMALL_FILE
from invgen.results import REGRESSIONS, Comparison, Picture, Result

CONTEXT = 6
"""How many lines are shown around a remark, in a file that has no entry point."""


class Note(NamedTuple):
    remark: words.Remark
    results: list[Result]
    """All that make it."""


class Line(NamedTuple):
    number: int
    text: str
    after_gap: bool
    own: list[Note]
    others: list[Note]
    """From the results of callers."""


class Part(NamedTuple):
    """The lines from one entry point up to the next. The filters show or hide them together."""

    results: list[Result]
    lines: list[Line]

    @property
    def concerned(self) -> list[Result]:
        """Lines that no entry point owns go with the results that remark on them."""
        remarking = (result for line in self.lines for note in line.own for result in note.results)
        return self.results or list({id(result): result for result in remarking}.values())


class _Listings:
    """Each file once, under the first name that it is met by."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.sources, self._real = words.Sources(), cache(os.path.realpath)
        self._names: dict[str, str] = {}
        self._starts: dict[Span, list[Result]] = defaultdict(list)
        self._notes: dict[Span, dict[object, Note]] = defaultdict(dict)
        self._passed: set[Span] = set()
        for result in results:
            if result.verdict != "error":
                self._starts[self._place(result.span or Span(result.file, 0))].append(result)
        for result in results:
            for remark in (*words.findings(result), *words.formulas(result)):
                key = remark.message, *(clause.formula for clause in remark.clauses)
                notes = self._notes[self._place(remark.span)]
                notes.setdefault(key, Note(remark, [])).results.append(result)
            self._passed.update(self._place(span) for span, _ in (result.bug.pictures if result.bug else ()))
        self._numbers = {file: number for number, file in enumerate(self._names.values())}

    def _place(self, span: Span) -> Span:
        return Span(self._names.setdefault(self._real(span.file), span.file), span.line)

    def anchor(self, span: Span) -> str:
        return f"f{self._numbers.get(self._place(span).file)}-{span.line}"

    def files(self) -> Iterator[tuple[str, list[Part]]]:
        marked: dict[str, set[int]] = defaultdict(set)
        for file, line in (*self._starts, *self._notes, *self._passed):
            marked[file].add(line)
        whole = {span.file for span in self._starts}
        for file in self._numbers:
            length = len(self.sources.lines(file))
            near = (range(max(1, n - CONTEXT), min(length, n + CONTEXT) + 1) for n in marked[file])
            shown = marked[file].union(range(1, length + 1)) if file in whole else marked[file].union(*near)
            yield file, self._parts(file, shown)

    def _parts(self, file: str, shown: set[int]) -> list[Part]:
        parts: list[Part] = []
        for number in sorted(shown):
            span = Span(file, number)
            if span in self._starts or not parts:
                parts.append(Part(self._starts.get(span, []), []))
            here = set(map(id, parts[-1].results))
            line = Line(number, self.sources.line(span) or "", number > 1 and number - 1 not in shown, [], [])
            for note in self._notes.get(span, {}).values():
                is_own = note.remark.role == "error" or not here or not here.isdisjoint(map(id, note.results))
                (line.own if is_own else line.others).append(note)
            if number or line.own or line.others:
                parts[-1].lines.append(line)
        return parts


def render(results: Sequence[Result], comparison: Comparison | None = None) -> str:
    listings, numbers = _Listings(results), {id(result): number for number, result in enumerate(results, 1)}
    structures: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        for structure in result.structures:
            structures[structure].append(result)
    stocked: dict[Picture, int] = {}  # A large page holds each picture once, and shows it on request.
    return fill(
        "report.html.j2",
        results=results,
        comparison=comparison,
        structures=structures,
        stocked=stocked,
        stock=lambda heaps: " ".join(str(stocked.setdefault(heap, len(stocked))) for heap in heaps),
        is_small=len(results) <= SMALL_FILE,
        findings=groups.findings(results),
        obstacles=groups.obstacles(results),
        filters={
            "verdict": Counter(result.verdict for result in results),
            "basis": Counter(filter(None, map(words.basis, results))),
            "cause": Counter(result.cause.code for result in results if result.cause),
        },
        files=list(listings.files()),
        anchor=listings.anchor,
        number=lambda result: numbers[id(result)],
        name=words.Names(results),
        meanings=MEANINGS,
        regressions=REGRESSIONS,
        Span=Span,
        words=words,
        drawing=drawing,
        printable=printable,
    )
