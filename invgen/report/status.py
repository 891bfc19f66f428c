"""The exit statuses."""

from collections.abc import Iterable

from invgen.results import Result

SAFE, BUG, BAD_INPUT, UNDECIDED, FAULT = range(5)

_BY_VERDICT = {"safe": SAFE, "unsafe": BUG, "error": BAD_INPUT, "unknown": UNDECIDED}


def worst(statuses: Iterable[int]) -> int:
    return min(statuses, key=(FAULT, BAD_INPUT, BUG, UNDECIDED, SAFE).index, default=SAFE)


def exit_status(results: Iterable[Result]) -> int:
    return worst(FAULT if result.fault else _BY_VERDICT[result.verdict] for result in results)
