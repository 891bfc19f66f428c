"""Random small integers that satisfy linear facts. It may fail to find any where there are some."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from math import inf
from random import Random

from invgen.logic.terms import Fact

Limits = dict[str, tuple[float, float]]
Forced = Callable[[Mapping[str, int]], Mapping[str, int]]
"""The values that follow from those chosen so far, by rules that are not linear."""
STEPS = (0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 9)
NEAR = 300
"""An upper limit that is no further than this is sometimes met."""
PASSES = 12


def choose(
    facts: Sequence[Fact],
    limits: Mapping[str, tuple[float, float]],
    syms: Sequence[str],
    rng: Random,
    forced: Forced = lambda values: {},
    last: Container[str] = (),
    tries: int = 12,
) -> dict[str, int] | None:
    """One symbol after another gets a value near zero or near a limit, and the limits of the others follow."""
    start = {sym: limits.get(sym, (-inf, inf)) for sym in syms}
    sums = [(f.terms, f.const) for f in facts if f.op in ("<=", "==")]
    sums += [(tuple((sym, -k) for sym, k in f.terms), -f.const) for f in facts if f.op == "=="]
    if not _narrowed(start, sums):
        return None
    multiples = {
        sym for f in facts if f.op == "==" for sym, k in f.terms if abs(k) < max(abs(c) for _, c in f.terms)
    }
    for _ in range(tries):
        known, values = dict(start), dict[str, int]()
        for sym in sorted(rng.sample(list(syms), len(syms)), key=lambda sym: sym in multiples or sym in last):
            if known[sym][0] < known[sym][1]:
                known[sym] = (number := _pick(*known[sym], rng), number)
                if not _narrowed(known, sums):
                    break
            values = {s: int(low) for s, (low, high) in known.items() if low == high}
            more = {s: (n, n) for s, n in forced(values).items() if s in known and known[s] != (n, n)}
            if any(not known[s][0] <= n <= known[s][1] for s, (n, _) in more.items()):
                break
            known |= more
            if more and not _narrowed(known, sums):
                break
        else:
            values = {sym: int(low) for sym, (low, _) in known.items()}
            if all(f.holds_at(f.const + sum(k * values[sym] for sym, k in f.terms)) for f in facts):
                return values
    return None


def _pick(low: float, high: float, rng: Random) -> int:
    centre, step = min(max(0, low), high), rng.choice(STEPS)
    if high - centre <= NEAR and rng.random() < 0.2:
        return int(max(low, high - step // 4))
    downwards = centre == high or (low < centre and rng.random() < 0.3)
    return int(max(low, centre - step) if downwards else centre + step % (high - centre + 1))


def _narrowed(limits: Limits, sums: Sequence[tuple[tuple[tuple[str, int], ...], int]]) -> bool:
    """Tighten the limits by each sum, which is at most zero. False if some symbol has no value left."""
    for _ in range(PASSES):
        changed = False
        for terms, const in sums:
            least = [k * limits[sym][k < 0] for sym, k in terms]
            for index, (sym, k) in enumerate(terms):
                rest = const + sum(least[:index]) + sum(least[index + 1 :])
                if rest == -inf:
                    continue
                low, high = old = limits[sym]
                limits[sym] = new = (low, min(high, -rest // k)) if k > 0 else (max(low, -(rest // k)), high)
                if new[0] > new[1]:
                    return False
                changed |= new != old
        if not changed:
            break
    return True
