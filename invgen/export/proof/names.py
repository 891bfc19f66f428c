"""Identifiers that are legal in the target, and differ whenever they mean different things."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count

from invgen.export.proof.language import Type, Var


class Names:
    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._counts: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
        self._given: dict[Hashable, str] = {}

    def fresh(self, hint: str) -> str:
        stem = hint
        if not re.fullmatch(r"_*[A-Za-z]\w*", hint, re.ASCII):
            stem = re.sub(r"[^A-Za-z0-9]+", "_", hint).strip("_")
            stem = stem if stem[:1].isalpha() else "t" + stem
        name = next(
            n for i in self._counts[stem] if (n := f"{stem}_{i}" if i > 1 else stem) not in self._taken
        )
        self._taken.add(name)
        return name

    def of(self, meaning: Hashable, hint: str) -> str:
        if meaning not in self._given:
            self._given[meaning] = self.fresh(hint)
        return self._given[meaning]

    def ghost(self, hint: str, kind: Type) -> Var:
        """The same variable for the same hint and sort."""
        return Var(self.of(("ghost", hint, kind.pointer), hint), kind, ghost=True)


def comment(text: str) -> str:
    """Text that cannot end a line comment, extend it or turn it into an annotation."""
    return re.sub(r"[^ -~]|[\\@*]", "?", text).replace("??", "? ?").replace("??", "? ?")
