"""What an analysis returns. Plain data, so that it crosses processes and renders without the program."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from invgen.errors import Span

BugKind = Literal["deref", "free", "leak", "assert"]
Verdict = Literal["safe", "unsafe", "unknown", "error"]


@dataclass(frozen=True)
class Replay:
    """Everything that a run chose. With these the interpreter repeats it exactly."""

    inputs: tuple[int, ...] = ()
    """What the nondeterministic calls returned, in order."""
    failed_allocations: tuple[int, ...] = ()
    """Which allocations returned NULL, counted from 0."""
    garbage: tuple[int, ...] = ()
    """What the uninitialised integers held, in the order of their first use."""


@dataclass(frozen=True)
class Bug:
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


@dataclass(frozen=True)
class Invariant:
    function: str
    span: Span
    formula: str
    proved: bool
    disjuncts: int
    context: tuple[str, ...] = ()
    """The calls that lead to the loop, outermost first, each as `caller:line`."""


@dataclass(frozen=True)
class FunctionContract:
    function: str
    span: Span
    requires: str
    ensures: str
    proved: bool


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
    definitions: tuple[str, ...] = ()
    """The definition of each predicate that the formulas use."""
    fault: bool = False
    """With the verdict `error`: the cause lies in invgen, not in the input."""
    stats: dict[str, float] = field(default_factory=dict)
