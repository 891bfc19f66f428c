"""What an analysis returns. Plain data, so that it crosses processes and renders without the program."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from invgen.causes import MEANINGS, Cause
from invgen.errors import Span

BugKind = Literal["deref", "free", "leak", "assert", "arithmetic"]
Flaw = Literal["null", "address", "uninitialised", "dead", "outside", "subscript", "interior"]
"""What is wrong with a pointer. An `address` is a mere number, and an `interior` one is freed but starts no block.

One that is `outside` has left its block, and a `subscript` only its array.
"""
Verdict = Literal["safe", "unsafe", "unknown", "error"]
Basis = Literal["written", "proved", "observed", "guessed"]
"""Why a precondition can be believed. docs/cli.md explains each."""


@dataclass(frozen=True)
class Replay:
    """Everything that a run chose. With these the interpreter repeats it exactly."""

    inputs: tuple[int, ...] = ()
    """What the nondeterministic calls returned, in order."""
    failed_allocations: tuple[int, ...] = ()
    """Which allocations returned NULL, counted from 0."""
    garbage: tuple[int, ...] = ()
    """What the uninitialised integers held, in the order of their first use."""


class Box(NamedTuple):
    """A heap block in a picture."""

    id: str
    type: str
    fields: tuple[tuple[str, str, str], ...]
    """The name of each, its value as text, and the box that it points to or else the empty string."""
    part: int | None = None
    """Which entry of the legend explains it."""
    nested: bool = False
    """A cell of that predicate owns it."""
    state: Literal["live", "freed", "lost"] = "live"


class Picture(NamedTuple):
    """A concrete heap, for people."""

    variables: tuple[tuple[str, str, str], ...]
    """Like the fields of a box."""
    boxes: tuple[Box, ...]
    legend: tuple[str, ...] = ()
    hidden: int = 0
    """How many more blocks there are."""
    caption: str = ""
    """In a client's run, the call that it belongs to."""


class File(NamedTuple):
    """What a run needs to find under a name."""

    name: str
    state: Literal["present", "absent", "barred"]
    """A file that is `barred` is absent, and cannot be created."""
    text: str = ""
    """One character for each byte."""


@dataclass(frozen=True)
class Bug:
    """A failing run."""

    kind: BugKind
    span: Span
    message: str
    replay: Replay
    notes: tuple[tuple[Span, str], ...] = ()
    """Where the block was allocated and freed, and the calls that were active."""
    trace: tuple[Span, ...] = ()
    """The source lines that the run passed, the last few hundred at most."""
    heap: str | None = None
    """For a function on its own, the input that triggers the bug, as a formula."""
    steps: int = 0
    """How many instructions the run starts. The last of them is the failure."""
    stdin: str = ""
    """What the run read from its standard input, one character for each byte."""
    pictures: tuple[tuple[Span, Picture], ...] = ()
    """If asked for: the heap after each of the last lines."""
    calls: tuple[str, ...] = ()
    """For a library, the shortest sequence of calls that fails, as C statements."""
    function: str = ""
    """The function that holds the faulty line."""
    arguments: tuple[str, ...] = ()
    """The program's command line, after its name."""
    besides_stdin: Replay | None = None
    """If the run read any text: those choices of `replay` that `stdin` and `files` do not stand for."""
    reads_stdin: bool = False
    files: tuple[File, ...] = ()
    environment: tuple[tuple[str, str | None], ...] = ()
    """The variables that the run looked up. None stands for one that is not set."""
    flaw: Flaw | None = None
    layout: str = ""
    """The type of the block concerned, if it has one."""


@dataclass(frozen=True)
class Invariant:
    """The formula of one loop, for one chain of calls."""

    function: str
    span: Span
    formula: str
    proved: bool
    disjuncts: int
    context: tuple[str, ...] = ()
    """The calls that lead to the loop, outermost first, each as `caller:line`."""
    point: tuple[tuple[str, int], ...] = ()
    """The same calls and the loop, as places in the IR."""
    pictures: tuple[Picture, ...] = ()
    """If asked for: heaps that satisfy it."""


@dataclass(frozen=True)
class FunctionContract:
    """What a function needs, and what it leaves."""

    function: str
    span: Span
    requires: str
    ensures: str
    proved: bool
    pictures: tuple[tuple[Picture, ...], ...] = ()
    """If asked for: heaps that satisfy `requires`, and heaps that satisfy `ensures`."""
    basis: Basis = "guessed"
    parameters: tuple[str, ...] = ()
    """Their names in order, by which a baseline follows one that is renamed."""
    named: tuple[str, ...] = ()
    """For people: `requires`, and perhaps `ensures`, with the invariants of its structures by name."""


@dataclass(frozen=True)
class Result:
    """The outcome for one entry point of one file."""

    file: str
    entry: str | None
    verdict: Verdict
    reason: str | None = None
    reason_span: Span | None = None
    notes: tuple[str, ...] = ()
    """What was tried, and what the user can do next."""
    counterexample: str | None = None
    """For an obligation that failed, a heap that shows it, as a formula."""
    assumptions: tuple[str, ...] = ()
    bug: Bug | None = None
    invariants: tuple[Invariant, ...] = ()
    contracts: tuple[FunctionContract, ...] = ()
    unrolled: tuple[tuple[str, Span], ...] = ()
    """The loops that the proof ran step by step, with no invariant, each with its function."""
    unrolled_calls: tuple[str, ...] = ()
    """The recursive functions that it ran likewise, with no contract."""
    definitions: tuple[str, ...] = ()
    """The definition of each predicate that the formulas use."""
    fault: bool = False
    """With the verdict `error`: the cause lies in invgen, not in the input."""
    build: str = ""
    """For a file that is built more than once, what tells this build from the others."""
    stats: dict[str, float] = field(default_factory=dict)
    cause: Cause | None = None
    """Set exactly when the verdict is `unknown`."""
    span: Span | None = None
    """If pictures were asked for: where the entry point is defined."""
    structures: tuple[tuple[str, tuple[Picture, ...]], ...] = ()
    """Likewise: each of `definitions` that is a representation invariant, with heaps that satisfy it."""
    optional: tuple[str, ...] = ()
    """The pointer parameters of a public function that it, or one that it calls, tests for NULL."""
    keeps: tuple[str, ...] = ()
    """The types whose structures it is proved to leave with their invariant, or to free."""
    relies_on: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """If its structures need only their invariants: each type, with all the functions that can make or change one."""

    def __post_init__(self) -> None:
        if (self.verdict == "unknown") != (self.cause is not None):
            raise ValueError("a result has a cause exactly when it is `unknown`")

    @property
    def contract(self) -> FunctionContract | None:
        """That of the entry point itself."""
        return next((item for item in self.contracts if item.function == self.entry), None)


def undecided(
    file: str,
    entry: str | None,
    cause: Cause,
    reason: str,
    span: Span | None = None,
    notes: tuple[str, ...] = (),
    assumptions: tuple[str, ...] = (),
    counterexample: str | None = None,
) -> Result:
    """An `unknown`. The advice that goes with its cause follows the `notes`."""
    notes += tuple(filter(None, [MEANINGS[cause.code].advice]))
    return Result(file, entry, "unknown", reason, span, notes, counterexample, assumptions, cause=cause)


ChangeKind = Literal[
    "new-bug", "new-error", "no-longer-safe", "admits-less", "new-verdict", "new-precondition", "added", "removed"
]  # fmt: skip
REGRESSIONS: tuple[ChangeKind, ...] = ("new-bug", "new-error", "no-longer-safe", "admits-less")


@dataclass(frozen=True)
class Change:
    """How one entry point differs from a baseline."""

    kind: ChangeKind
    file: str
    entry: str | None
    build: str = ""
    before: Verdict | None = None
    """None if the baseline lacks it."""
    result: Result | None = None
    """None if it was removed."""
    required: str | None = None
    """The precondition in the baseline, where that is what changed."""
    reason: str | None = None
    """Why the new precondition does not cover it."""
    counterexample: str | None = None
    """An input of the old precondition for which that could not be shown, as a formula."""


@dataclass(frozen=True)
class Comparison:
    """The results of a run, and what has changed since an earlier report."""

    baseline: str
    results: tuple[Result, ...]
    changes: tuple[Change, ...]

    @property
    def regressions(self) -> tuple[Change, ...]:
        """The changes that fail the run."""
        return tuple(change for change in self.changes if change.kind in REGRESSIONS)
