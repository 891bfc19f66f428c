"""The attempts at a proof, in the order that they are made: short formulas first."""

from typing import NamedTuple

from invgen.learn.detail import Detail, Split


class Strategy(NamedTuple):
    label: str
    """Completes the sentence "tried ..." in a report."""
    detail: Detail = Detail()
    max_cases: int = 40
    """At one point. An attempt that needs more is given up."""
    dead: bool = False
    """Keep every pointer variable in the invariants, live or not."""
    unroll: bool = False
    backwards: bool = False
    """Hand a recursive call what its arguments reach through back links too."""
    roles: int = 0
    """Which reading of the pointer fields to take, where the snapshots allow several."""
    inline: bool = False
    """Execute recursive calls in full, for recursion that a constant bounds."""
    modular: bool = False
    """Give every function with a loop a contract, as if it were recursive."""


_CASES = Detail(Split.NULLS, explicit=True, integers=True, successors=True)

COARSE = Strategy("one formula for each loop", max_cases=8)
UNROLL = Strategy("executing every loop in full", unroll=True)
FLAGS = Strategy("a case for each value of the flags", Detail(integers=True), max_cases=120)
INLINE = Strategy("executing recursive calls in full", _CASES, inline=True)
CASES = Strategy("a case for each pattern of NULL pointers and flags", _CASES)
ALIASES = Strategy(
    "a case for each pattern of aliases",
    _CASES._replace(split=Split.ALIASES, tails=False, thin=True),
    dead=True,
    backwards=True,
)
LENGTHS = Strategy("lengths", _CASES._replace(lengths=True))
NEIGHBOURS = Strategy(
    "a case for each pattern of neighbours",
    _CASES._replace(
        split=Split.NEIGHBOURS,
    ),
    dead=True,
)
OTHER_ROLES = Strategy("other roles for the pointer fields", _CASES, roles=1)

QUICK = (COARSE, UNROLL, FLAGS, CASES, INLINE)
THOROUGH = (LENGTHS, ALIASES, NEIGHBOURS, OTHER_ROLES)
