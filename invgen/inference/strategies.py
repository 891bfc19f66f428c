"""The attempts at a proof, in the order that they are made: short formulas first."""

from enum import Enum
from typing import NamedTuple

from invgen.learn.detail import Detail, Split


class Mode(Enum):
    """What becomes of the cells that variables point to."""

    LOOSE = "loose"
    """One that another cell owns is folded in, and the variable keeps a `ref`."""
    CUT = "cut"
    """A predicate starts or ends there."""
    APART = "apart"
    """It stays a cell."""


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
    remember: bool = False
    """Let a postcondition say what became of the pointers that lent memory held on entry."""
    roles: int = 0
    """Which reading of the pointer fields to take, where the snapshots allow several."""
    reading: bool = False
    """Lend a recursive call what it does not write to, only to be read."""
    carrying: bool = False
    """Keep the state in which a loop is entered, where the loop leaves the shape of the heap alone."""
    inline: bool = False
    """Execute recursive calls in full, for recursion that a constant bounds."""
    folding: int = 0
    """Fold states into defined predicates, with no network: the n-th set that the runs suggest, or `WRITTEN`."""
    mode: Mode = Mode.CUT

    @property
    def _route(self) -> tuple[int, ...]:
        return self.roles, self.inline, self.unroll, self.reading, self.carrying, self.detail.roots

    def refines(self, other: "Strategy", counters: bool) -> bool:
        """Whether it tells apart all that the other does, and so needs at least as many cases.

        Lengths take the place of a case for each value of a counter, if the program has `counters`.
        """
        mine, theirs = self.detail, other.detail
        lengths = mine.lengths == theirs.lengths or (mine.lengths and not counters)
        finer = mine.split >= theirs.split and mine.integers >= theirs.integers and lengths
        finer &= mine.arrays == theirs.arrays
        return finer and not self.folding and not other.folding and self._route == other._route


WRITTEN = -1
_CASES = Detail(Split.NULLS, explicit=True)
_TAGS = _CASES._replace(integers=True, successors=True)

COARSE = Strategy("one formula for each loop", max_cases=8)
UNROLL = Strategy("executing every loop in full", unroll=True)
PATHS = Strategy("executing every path in full", unroll=True)
CASES = Strategy("a case for each pattern of NULL pointers", _CASES)
FLAGS = Strategy("a case for each value of the flags", Detail(integers=True), max_cases=48)
ROOTS = Strategy("the tags of roots and sentinels", _CASES._replace(integers=True, roots=True))
TAGS = Strategy("a case for each value of the tags in cells", _TAGS)
INLINE = Strategy("executing recursive calls in full", _CASES._replace(integers=True), inline=True)
LENGTHS = Strategy("lengths", _CASES._replace(integers=True, lengths=True))
PARITY = Strategy("even and odd lengths", LENGTHS.detail._replace(parity=True))
KEYS = Strategy("facts about the keys in named cells", _CASES._replace(keys=True), remember=True)
ROOTS_AND_KEYS = Strategy("the tags of roots and sentinels, with keys", ROOTS.detail._replace(keys=True))
ALIASES = Strategy(
    "a case for each pattern of aliases",
    _CASES._replace(split=Split.ALIASES, tails=False, thin=True),
    dead=True,
    backwards=True,
)
NEIGHBOURS = Strategy(
    "a case for each pattern of neighbours", _TAGS._replace(split=Split.NEIGHBOURS), dead=True
)
OTHER_ROLES = Strategy("other roles for the pointer fields", _CASES, roles=1)

BOUNDS = Strategy(
    "ranges of items, strings and bounds", Detail(integers=True, arrays=True), max_cases=12, remember=True
)
RANGES = Strategy(
    "ranges with a case for each pattern of NULL pointers and flags",
    _TAGS._replace(arrays=True, sums=True),
    remember=True,
)
CARRYING = BOUNDS._replace(label="keeping all that a loop does not change", carrying=True)
READING = BOUNDS._replace(label="lending recursive calls what they only read", reading=True)
COPIES = Strategy(
    "ranges and lengths", LENGTHS.detail._replace(arrays=True, backwards=True, sums=True), remember=True
)

_MODES = {Mode.LOOSE: ", with cursors as `ref`s", Mode.CUT: "", Mode.APART: ", with named cells apart"}


def _folding(label: str, number: int) -> tuple[Strategy, ...]:
    return tuple(
        Strategy(label + how, Detail(integers=True), max_cases=400, folding=number, mode=mode)
        for mode, how in _MODES.items()
    )


PREDICATES = _folding("the written predicates", WRITTEN)
DEFINITIONS = (
    *_folding("predicates that the runs suggest", 1),
    *_folding("a second set of predicates", 2),
    *_folding("a third set of predicates", 3),
)

QUICK = (COARSE, UNROLL, READING, CARRYING, BOUNDS, CASES, INLINE, FLAGS, ROOTS, TAGS)
THOROUGH = (RANGES, LENGTHS, COPIES, KEYS, ROOTS_AND_KEYS, ALIASES, PARITY, NEIGHBOURS, OTHER_ROLES, PATHS)
