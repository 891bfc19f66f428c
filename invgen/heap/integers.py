"""Random small integers that satisfy linear facts. It may fail to find any where there are some."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from math import inf
from random import Random

from invgen.logic.terms import Fact

Limits = dict[str, tuple[float, float]]
Sum = tuple[tuple[tuple[str, int], ...], int]
"""It is at most zero."""
Forced = Callable[[Limits], Mapping[str, int]]
"""The values that follow from those chosen so far, by rules that are not linear."""
STEPS = (0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 9)
NEAR = 12
"""An upper limit that is no further than this is sometimes met."""
FARTHEST = 1 << 40
PASSES = 12
"""How often the limits of one symbol are tightened in one go."""
_ENDLESS = (-inf, inf)


def choose(
    facts: Sequence[Fact],
    limits: Mapping[str, tuple[float, float]],
    syms: Sequence[str],
    rng: Random,
    forced: Forced = lambda values: {},
    first: Container[str] = (),
    tries: int = 12,
    far: float = 0.0,
) -> dict[str, int] | None:
    """One symbol after another gets a value near zero or near a limit, and the limits of the others follow.

    `far` is the chance that it meets its upper limit however far that is.
    """
    start = {sym: limits.get(sym, (-inf, inf)) for sym in syms}
    sums = [(f.terms, f.const) for f in facts if f.op in ("<=", "==")]
    sums += [(tuple((sym, -k) for sym, k in f.terms), -f.const) for f in facts if f.op == "=="]
    uses: dict[str, list[Sum]] = {sym: [] for sym in syms}
    for item in sums:
        for sym, _ in item[0]:
            uses[sym].append(item)
    if not _narrowed(start, uses, syms):
        return None
    uses = {sym: [item for item in held if len(item[0]) > 1] for sym, held in uses.items()}
    multiples = {
        sym for f in facts if f.op == "==" for sym, k in f.terms if abs(k) < max(abs(c) for _, c in f.terms)
    }
    barred = {(f.terms[0][0], -f.const) for f in facts if f.op == "!=" and len(f.terms) == 1}
    for _ in range(tries):
        known, values = dict(start), dict[str, int]()
        for sym in sorted(
            rng.sample(list(syms), len(syms)), key=lambda sym: (sym not in first, sym in multiples)
        ):
            if known[sym][0] < known[sym][1]:
                number = _pick(*known[sym], rng, far)
                number += (sym, number) in barred and number < known[sym][1]
                known[sym] = number, number
                if not _narrowed(known, uses, [sym]):
                    break
            more = {s: (n, n) for s, n in forced(known).items() if s in known and known[s] != (n, n)}
            if any(not known[s][0] <= n <= known[s][1] for s, (n, _) in more.items()):
                break
            known |= more
            if more and not _narrowed(known, uses, more):
                break
        else:
            values = {sym: int(low) for sym, (low, _) in known.items()}
            if all(f.holds_at(f.const + sum(k * values[sym] for sym, k in f.terms)) for f in facts):
                return values
    return None


def _pick(low: float, high: float, rng: Random, far: float) -> int:
    centre, step = min(max(0, low), high), rng.choice(STEPS)
    if rng.random() < max(far, 0.2 * (high - centre <= NEAR)):
        return int(max(low, min(high, FARTHEST) - step // 5))
    downwards = centre == high or (low < centre and rng.random() < 0.3)
    return int(max(low, centre - step) if downwards else centre + step % (high - centre + 1))


def _narrowed(limits: Limits, uses: Mapping[str, Sequence[Sum]], changed: Iterable[str]) -> bool:
    """Tighten the limits by the sums that hold these symbols, and so on. False if one has no value left."""
    queue, passes = dict.fromkeys(item for sym in changed for item in uses[sym]), dict[str, int]()
    while queue:
        terms, least = queue.popitem()[0]
        free = []
        for sym, k in terms:
            if (end := limits[sym][k < 0]) in _ENDLESS:
                free.append((sym, k))
            else:
                least += k * int(end)
        for sym, k in () if len(free) > 1 else free or terms:
            low, high = limits[sym]
            room = -least if free else k * int(high if k < 0 else low) - least
            if k > 0 and room // k < high:
                high = room // k
            elif k < 0 and -(-room // k) > low:
                low = -(-room // k)
            else:
                continue
            if low > high:
                return False
            limits[sym], passes[sym] = (low, high), passes.get(sym, 0) + 1
            if passes[sym] <= PASSES:
                queue.update(dict.fromkeys(uses[sym]))
    return True
