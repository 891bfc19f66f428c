"""The exit statuses."""

from collections.abc import Iterable

from invgen.results import Comparison, Result

SAFE, BUG, BAD_INPUT, UNDECIDED, FAULT = range(5)

_BY_VERDICT = {"safe": SAFE, "unsafe": BUG, "error": BAD_INPUT, "unknown": UNDECIDED}


def worst(statuses: Iterable[int]) -> int:
    return min(statuses, key=(FAULT, BAD_INPUT, BUG, UNDECIDED, SAFE).index, default=SAFE)


def exit_status(results: Iterable[Result]) -> int:
    return worst(FAULT if result.fault else _BY_VERDICT[result.verdict] for result in results)


def regression_status(comparison: Comparison) -> int:
    """What the baseline already has does not count. A precondition that admits less leaves inputs undecided."""
    results = [change.result for change in comparison.regressions if change.result]
    return worst([exit_status(results), UNDECIDED if results else SAFE])
