"""The program names that a formula may use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from invgen.layout import Field, Layouts


class Scope(NamedTuple):
    names: Mapping[str, Field]
    """By the symbol that stands for each in a term: `p`, `list.head`, `main::p`, `&list`, `old(p)`."""
    layouts: Layouts
