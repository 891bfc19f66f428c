"""A precondition that is only a type's invariant has the basis `proved` once the whole file is proved to keep that."""

from __future__ import annotations

from dataclasses import replace

from invgen.results import Result


def settled(results: list[Result]) -> list[Result]:
    """`results` are those of one file."""
    kept = {(result.entry, name) for result in results if result.verdict == "safe" for name in result.keeps}

    def settle(result: Result) -> Result:
        needed = {(function, name) for name, functions in result.relies_on for function in functions}
        if result.verdict != "safe" or not needed or not needed <= kept:
            return result
        contracts = (replace(c, basis="proved") if c is result.contract else c for c in result.contracts)
        return replace(result, contracts=tuple(contracts))

    return list(map(settle, results))
