"""What a symbolic state can be split on."""

from __future__ import annotations

from typing import NamedTuple

from invgen.kernel.symbolic.pieces import Cut, Open
from invgen.logic.formula import Instance, Ref, Segment
from invgen.logic.terms import Fact


class Unfold(NamedTuple):
    """A case split on a segment: empty, or with its first or its final cell explicit."""

    segment: Segment
    final: bool = False


class Expand(NamedTuple):
    """A case split on an instance: by its first step, or by the last one before its hole."""

    instance: Instance
    final: bool = False


Question = Fact | Unfold | Expand | Ref | Open | Cut
"""A `Ref` asks which cell its target is."""


class Undecided(Exception):
    """The state is to be split, and what raised this is to be done again in each part."""

    def __init__(self, question: Question) -> None:
        self.question = question
