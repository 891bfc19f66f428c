"""Follows the names that invgen numbers, such as `$literal7` and `get__2`, when their numbers have moved.

Unrelated code shifts the numbers and keeps their order. A wrong match costs a proof, and never makes a false one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

_NUMBERED = re.compile(r"(\$[a-z]*|\b\w+?__)([0-9]{1,9})\b")


def _numbers(texts: Iterable[str]) -> dict[str, list[int]]:
    found = defaultdict(set)
    for text in texts:
        for stem, number in _NUMBERED.findall(text):
            found[stem].add(int(number))
    return {stem: sorted(numbers) for stem, numbers in found.items()}


def followed(texts: Iterable[str], names: Iterable[str]) -> list[str]:
    """The texts, in which a stem whose numbers are not among `names` has those, if there are as many."""
    texts, present, moved = list(texts), _numbers(names), dict[str, str]()
    for stem, old in _numbers(texts).items():
        new = present.get(stem, [])
        if len(old) == len(new):
            moved.update((f"{stem}{a}", f"{stem}{b}") for a, b in zip(old, new, strict=True))
    return [_NUMBERED.sub(lambda found: moved.get(found[0], found[0]), text) for text in texts]
