"""The report for people: the bugs, then what is undecided, then the proofs, and the totals last."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from invgen.causes import MEANINGS
from invgen.report import groups, words, wrapping
from invgen.report.diagnostics import Diagnostics
from invgen.report.terminal import WIDTH, printable, table
from invgen.results import REGRESSIONS, Change, ChangeKind, Comparison, Result

SMALL_FILE = 12
"""A file with at most this many entry points is reported in full."""
MAX_SUBJECTS = 5
MAX_ASSUMPTIONS = 6


def render(
    results: Sequence[Result],
    comparison: Comparison | None = None,
    colour: bool = False,
    width: int = WIDTH,
    formulas: bool = False,
) -> str:
    """Errors are only counted, since the command line prints each on stderr. `formulas` leaves nothing out."""
    is_small = len(results) <= SMALL_FILE and len({result.file for result in results}) <= 1
    in_full = formulas or is_small
    page = Diagnostics(colour, width, None if formulas else 6 if is_small else 2)
    summary = _Summary(results, width, formulas)
    sections: list[Iterable[str]] = [page.finding(item, in_full) for item in groups.findings(results)]
    if in_full:
        shown = [result for verdict in ("unknown", "safe") for result in results if result.verdict == verdict]
        sections += [*map(page.result, shown), page.definitions(results)]
    if not is_small:
        sections += [summary.undecided(), summary.proved(), summary.files()]
    if comparison:
        sections.append(summary.changes(comparison, page))
    if len(results) > 1 or comparison:
        sections.append(wrapping.prose("", words.totals(results, comparison), width))
    return _joined(sections)


def changes(comparison: Comparison, width: int = WIDTH) -> str:
    """What a baseline adds to the report, for when that is not read as text."""
    results, page = comparison.results, Diagnostics(False, width, 2)
    totals = wrapping.prose("", words.totals(results, comparison), width)
    return _joined([_Summary(results, width, False).changes(comparison, page), totals])


def _joined(sections: Iterable[Iterable[str]]) -> str:
    return "\n".join(filter(None, ("".join(line + "\n" for line in section) for section in sections)))


class _Summary:
    """A project in a few lines, however many functions it has."""

    def __init__(self, results: Sequence[Result], width: int, whole: bool) -> None:
        self.results, self.width, self.whole = results, width, whole
        self.name = words.Names(results)

    def _listed(self, lead: str, items: Sequence[Result | Change], indent: str, most: int) -> list[str]:
        names = [self.name(item) for item in items]
        return wrapping.names(lead, names, self.width, indent, None if self.whole else most)

    def undecided(self) -> Iterator[str]:
        obstacles = groups.obstacles(self.results)
        yield from ["Undecided, by cause (--function NAME explains one):"] * bool(obstacles)
        for code, results, subjects in obstacles:
            summary, advice = MEANINGS[code]
            yield from wrapping.prose(f"{len(results):5}  ", f"{summary} [{code}]", self.width, " " * 7)
            if advice:
                yield from wrapping.prose(" " * 7 + "help: ", advice, self.width, " " * 13)
            if list(subjects) == [None]:
                yield from self._listed(" " * 7 + "in ", results, " " * 10, 1)
                continue
            shown = list(subjects.items())[: None if self.whole else MAX_SUBJECTS]
            for subject, group in shown:
                *first, last = wrapping.prose(
                    " " * 7, f"{subject or 'others'} ({len(group)}):", self.width, " " * 9
                )
                yield from (*first, *self._listed(last + " in ", group, " " * 10, 1))
            yield from [f"       and {len(subjects) - len(shown)} more"] * (len(subjects) > len(shown))

    def proved(self) -> Iterator[str]:
        proofs = [result for result in self.results if result.verdict == "safe"]
        yield from ["Safe:" if self.whole else "Safe (--formulas shows the proofs):"] * bool(proofs)
        for basis, meaning in words.BASES.items():
            if group := [result for result in proofs if words.basis(result) == basis]:
                yield from wrapping.prose(f"{len(group):5}  ", meaning, self.width, " " * 7)
                yield from self._listed(" " * 7, group, " " * 7, 2)
        counts = Counter(text for result in proofs for text in result.assumptions)
        shown = counts.most_common(None if self.whole else MAX_ASSUMPTIONS)
        for text, count in shown:
            share = "" if count == len(proofs) else f" ({count} of them)"
            yield from wrapping.prose("  assuming: ", text + share, self.width)
        yield from [f"  assuming: {len(counts) - len(shown)} more things"] * (len(counts) > len(shown))

    def files(self) -> list[str]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for result in self.results:
            counts[words.file(result)][result.verdict] += 1
        verdicts = [v for v in words.VERDICTS if any(v in found for found in counts.values())]
        rows = [(file, *(str(found[v] or "-") for v in verdicts)) for file, found in counts.items()]
        return table([("file", *verdicts), *rows]) if len(rows) > 1 else []

    def changes(self, comparison: Comparison, page: Diagnostics) -> Iterator[str]:
        by_kind: dict[ChangeKind, list[Change]] = defaultdict(list)
        for change in comparison.changes:
            by_kind[change.kind].append(change)
        yield from [printable(f"Changes since {comparison.baseline}:")] * bool(by_kind)
        for kind, title in words.CHANGES.items():
            if kind not in REGRESSIONS and by_kind[kind]:
                names = [self.name(change) + words.step(change) for change in by_kind[kind]]
                yield from wrapping.names(
                    f"  {title}: ", names, self.width, "    ", None if self.whole else 3
                )
            for change in by_kind[kind] if kind in REGRESSIONS else ():
                yield from wrapping.prose(
                    f"  {title}: ", f"{self.name(change)}: {words.regression(change)}", self.width
                )
                for item in words.preconditions(change):
                    yield from page.labelled(item, "    ")
