"""The program names that a formula may use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from invgen.layout import LONG, Field, Layouts
from invgen.logic.formula import Definition


class Scope(NamedTuple):
    names: Mapping[str, Field]
    """By the symbol that stands for each in a term: `p`, `list.head`, `main::p`, `&list`, `old(p)`."""
    layouts: Layouts
    dead: frozenset[str] = frozenset()
    """In a snapshot file: the names that the program does not read again."""
    predicates: Mapping[str, Definition] = {}

    def with_numbers(self, logical: Iterable[str]) -> Scope:
        """These logical variables are integers, where the scope has them. The others pass for pointers."""
        numbers = {name: Field(name, 0, LONG) for name in logical if name in self.names}
        return self._replace(names={**self.names, **numbers})
