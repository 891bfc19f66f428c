"""Which items `qsort` and `bsearch` compare, in the order that glibc takes."""

from __future__ import annotations

from collections.abc import Callable, Generator

Plan = Generator[tuple[int, int], int, list[int]]
"""Yields the items to compare and is sent each result. It returns the new order of the items."""


def _merge_sort(items: list[int]) -> Plan:
    if len(items) < 2:
        return items
    left = yield from _merge_sort(items[: len(items) // 2])
    right = yield from _merge_sort(items[len(items) // 2 :])
    merged, a, b = [], 0, 0
    while a < len(left) and b < len(right):
        is_in_order = (yield left[a], right[b]) <= 0
        merged.append(left[a] if is_in_order else right[b])
        a, b = a + is_in_order, b + (not is_in_order)
    return merged + left[a:] + right[b:]


def _binary_search(count: int) -> Plan:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if (yield middle, middle) < 0 else (middle + 1, high)
    return []


class Sorting:
    """A comparator may itself sort, so the plans form a stack."""

    def __init__(self) -> None:
        self._plans: list[tuple[Plan, tuple[int, int] | None]] = []
        self.order: list[int] = []
        """What the next `ir.Permute` is to do."""

    def _advance(self, plan: Plan, step: Callable[[], tuple[int, int]]) -> int:
        try:
            self._plans.append((plan, step()))
        except StopIteration as done:
            self._plans.append((plan, None))
            self.order = done.value
        return 0

    def sort(self, count: int) -> int:
        plan = _merge_sort(list(range(count)))
        return self._advance(plan, plan.__next__)

    def search(self, count: int) -> int:
        plan = _binary_search(count)
        return self._advance(plan, plan.__next__)

    def comparing(self) -> int:
        return 1 if self._plans[-1][1] else self.finish()

    def item(self, side: int) -> int:
        pair = self._plans[-1][1]
        assert pair
        return pair[side]

    def compared(self, result: int) -> int:
        plan, _ = self._plans.pop()
        return self._advance(plan, lambda: plan.send(result))

    def finish(self) -> int:
        self._plans.pop()
        return 0


STEPS = ("sort", "search", "comparing", "item", "compared", "finish")
