"""From failing sequences to findings: shrunk, told from misuse, and each laid at one function's door."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from invgen.client import guards
from invgen.client.exploration import LARGE, Exploration
from invgen.client.holdings import Misuse
from invgen.client.provenance import Event, Trace
from invgen.client.regularity import Regularity
from invgen.client.sequence import Call, Calls, Held, Null
from invgen.client.session import Failure
from invgen.client.shrinking import ordinary, run, shrink
from invgen.client.spelling import statements
from invgen.errors import Span
from invgen.results import Bug, Replay
from invgen.run.interpreter import TRACE_LINES, history

WORK = 1_500_000
"""What judging all of a file's failures may take."""
SHORT = 6
"""A bug with more calls than this is shrunk again, with more work."""
SESSIONS = 60
"""How many sessions show what is regular."""
VICTIMS = 3
"""With this many lines that fail only after one function has run, that function is to blame."""


class Finding(NamedTuple):
    function: str
    cause: Span
    """The line of that function, or of a helper, that the failure goes back to."""
    bug: Bug
    calls: Calls
    is_traced: bool
    """The bad pointer leads back to an earlier call."""
    suspects: tuple[str, ...]
    """The functions that may have broken the structure before, in order."""
    helper: str | None
    """The `static` function of this file that holds the line, if one does."""


class Judgement(NamedTuple):
    findings: dict[str, Finding]
    """By function."""
    consequences: dict[Span, str]
    """Each line that has failed, with the function that is to blame."""
    excused: list[tuple[tuple[str, ...], str, str]]
    """The sequences that may be misuses, each with its failure and the reason."""


def judge(exploration: Exploration) -> Judgement:
    library, found, excused = exploration.library, list[Finding](), []
    limit = library.work + WORK * library.effort
    groups = sorted(exploration.failures.values(), key=lambda examples: len(examples[0]))
    regularity = Regularity(library, exploration.complete[-SESSIONS:])
    settled: set[int] = set()
    guarded: set[tuple[str, Span]] = set()
    for rank, number in sorted((rank, n) for n, group in enumerate(groups) for rank in range(len(group))):
        attempts = [groups[number][rank]]
        if len(attempts[0]) > LARGE and any(
            f.calls[-1].operation is attempts[0][-1].operation and not f.bug.replay.failed_allocations
            for f in found
        ):
            continue
        for given in attempts:
            if number in settled or library.work > limit or (calls := shrink(library, given)) is None:
                break
            try:
                trace, failure, why = _weighed(regularity, calls)
                if failure and not why and len(calls) > SHORT:
                    trace, failure, why = _weighed(
                        regularity, calls := shrink(library, calls, WORK // 4) or calls
                    )
            except Misuse:
                break
            if failure and why:
                excused.append((statements(trace, failure), f"{failure.span}: {failure.message}", why))
                if not calls[-1].operation.is_helper:
                    guarded.add((calls[-1].operation.function.name, failure.span))
                attempts += filter(None, [ordinary(calls)] * (len(attempts) == 1))
            elif failure:
                settled.add(number)
                item = _finding(trace, failure)
                common = exploration.common.get((op := calls[-1].operation, failure.span), set()) | op.reaches
                suspects = (name for name in item.suspects if name in common or name == item.function)
                found.append(_at_breaker(item._replace(suspects=tuple(suspects)), regularity))
    guarded -= {(item.calls[-1].operation.function.name, item.bug.span) for item in found}
    found = [_at_caller(item, guarded) for item in found]
    return Judgement(*_distinct(found, exploration.fillers), excused)


def _at_breaker(item: Finding, regularity: Regularity) -> Finding:
    """A function that fails on an irregular structure is the victim of the call that left it so."""
    is_open = not item.is_traced and item.suspects and not item.bug.replay.failed_allocations
    if not is_open or (index := regularity.breaker(item.calls[:-1])) is None:
        return item
    function = item.calls[index].operation.function
    note = function.span, f"`{function.name}` leaves links or a count that disagree"
    bug = replace(item.bug, notes=(*item.bug.notes, note))
    return Finding(function.name, function.span, bug, item.calls, True, (), None)


def _at_caller(item: Finding, guarded: set[tuple[str, Span]]) -> Finding:
    """Where a client would have misused the function that fails, the library's own caller of it has."""
    is_misused = not item.is_traced and (item.function, item.bug.span) in guarded
    return item._replace(function=item.calls[-1].operation.function.name, helper=None) if is_misused else item


def _weighed(regularity: Regularity, calls: Calls) -> tuple[Trace, Failure | None, str | None]:
    """With the reason why it may be a misuse."""
    failure = run(trace := Trace(regularity.library), calls)
    why = failure and guards.excuse(trace, failure)
    if failure and why and len(calls) > 2 and not guards.excuse(trace, failure, is_broken=True):
        index = regularity.breaker(calls[:-1])
        structures = () if index is None else [p for p in calls[index].operation.parameters if p.record]
        if len(structures) == 1 and not trace.machine.failures:  # Two may not belong together.
            why = None
    return trace, failure, why


def _distinct(found: list[Finding], fillers: set[str]) -> tuple[dict[str, Finding], dict[Span, str]]:
    """One for each faulty line, and for each function: that with the fewest calls, and no failed allocation."""
    found = sorted(found, key=lambda item: (bool(item.bug.replay.failed_allocations), len(item.calls)))
    kept: dict[str, Finding] = {}
    blame: dict[Span, str] = {}
    while culprit := _culprit(found, fillers):
        victims = [item for item in found if culprit in item.suspects]
        best = min(victims, key=lambda item: item.function != culprit)
        kept.setdefault(culprit, best._replace(function=culprit))
        blame = {item.bug.span: culprit for item in victims} | blame
        found = [item for item in found if culprit not in item.suspects]
    starved = {item.function for item in found if item.bug.replay.failed_allocations}
    for item in found:
        if item.function in starved and not item.bug.replay.failed_allocations:  # Both can then be shown.
            item = item._replace(function=item.helper or item.function)
        faulty = (f for f in item.suspects if f in kept and not kept[f].bug.replay.failed_allocations)
        if not (function := blame.get(item.cause) or blame.get(item.bug.span) or next(faulty, None)):
            function = kept.setdefault(item.function, item).function
        blame = {item.cause: function, item.bug.span: function} | blame
    return kept, blame


def _culprit(found: list[Finding], fillers: set[str]) -> str | None:
    """A function that breaks a structure, so that others fail. Of two that explain as much, the later."""
    victims: dict[str, set[Span]] = defaultdict(set)
    lateness: Counter[str] = Counter()
    for item in found:
        for place, function in enumerate(item.suspects):
            victims[function].add(item.bug.span)
            lateness[function] += place
    traced = {item.function for item in found if item.is_traced and item.suspects}
    weights = {
        f: len(spans) + (f in traced) - (f in fillers and f not in traced) for f, spans in victims.items()
    }
    likely = (function for function, weight in weights.items() if weight >= VICTIMS)
    return max(likely, key=lambda f: (weights[f], f not in fillers, lateness[f]), default=None)


def _blamed(trace: Trace, failure: Failure) -> tuple[Event, str | None]:
    """The event that the failure goes back to, and what to say of it if an earlier call has it."""
    assert trace.last
    origin, block = trace.culprit, failure.block
    if failure.lost:
        events = (trace.unlinked.get(b) or trace.born.get(b) for b in failure.lost)
        event = max((e for e in events if e and e.call == trace.last.call), default=trace.last)
        refusal = trace.refusal if trace.refusal and trace.refusal.call == event.call else None
        if refusal and event.time < refusal.time and event.function != refusal.function:
            # What had the block before has returned.
            event = refusal if refusal.function == trace.last.function else trace.last
        is_refuser = trace.refusal and trace.refusal.inside == event.inside in trace.interface.unit.defined
        return event._replace(function=event.inside) if is_refuser else event, None
    if block and block in trace.died and trace.died[block].call < trace.last.call:
        return trace.died[block], "leaves a pointer to the block that it frees"
    if trace.garbage:
        origin, block = trace.garbage, None
    if trace.refusal and trace.refusal.call < trace.last.call:
        return _in_helper(trace, trace.refusal), "leaves its structure broken if this allocation fails"
    if block or origin.source != "unwritten" or not origin.place:
        return trace.last, None
    maker = trace.declared.get(origin.place[0])
    made = origin.event or (_start(trace, trace.calls.index(maker)) if maker else None)
    if (
        not made and origin.place[0].kind == "local"
    ):  # The function that filled in the rest should have set it.
        made = trace.filled.get(origin.place[0])
    is_null = failure.is_null and not trace.garbage
    if is_null and not trace.is_written(origin.place) and (index := guards.called_setter(trace)) is not None:
        return _start(trace, index), "leaves the pointer unset"
    is_unset = not is_null or (
        origin.place[0] in trace.types
        and not (trace.protocol.passed[trace.calls[-1].operation] and guards.setters(trace, origin.place))
    )
    return (made, "leaves a member unset") if made and is_unset else (trace.last, None)


def _in_helper(trace: Trace, event: Event) -> Event:
    """A helper of this file that changes the structure is to blame itself, whichever function called it."""
    is_own = event.inside in trace.interface.unit.defined and (event.call, event.inside) in trace.changers
    return event._replace(function=event.inside) if is_own else event


def _start(trace: Trace, index: int) -> Event:
    function = trace.calls[index].operation.function
    return Event(0, index, function.span, function.name, function.name)


def _finding(trace: Trace, failure: Failure) -> Finding:
    (event, remark), machine, calls = _blamed(trace, failure), trace.machine, tuple(trace.calls)
    assert trace.last
    place = event if failure.lost else trace.last
    frames = zip(machine.frames, machine.frames[1:], strict=False)
    stack = [(a.function.spans[a.pc], f"in the call of `{b.function.name}`") for a, b in frames]
    block = failure.block
    places = [(trace.born[block].span, "allocated here")] if block in trace.born and block else []
    places += [(trace.died[block].span, "freed here")] if block in trace.died and block else []
    notes = (
        *(places or history(block)),
        *reversed(stack),
        *([(event.span, f"`{event.function}` {remark}")] if remark else []),
        *_siblings(trace),
    )
    bug = Bug(
        failure.kind,
        place.span,
        failure.message,
        Replay(tuple(trace.choices.supplied), tuple(machine.failures)),
        notes,
        tuple(trace.spans[-TRACE_LINES:]),
        stdin=machine.files.stdin.original(),
        calls=statements(trace, failure),
        function=place.inside,
        flaw=failure.flaw,
    )
    unit, suspects = trace.interface.unit, _suspects(trace, failure, event.function if remark else None)
    helper = event.inside if event.inside in unit.defined and unit.symbols[event.inside].static else None
    return Finding(event.function, event.span, bug, calls, bool(remark), suspects, helper)


def _siblings(trace: Trace) -> Iterator[tuple[Span, str]]:
    op = trace.calls[-1].operation
    for at, given in enumerate(trace.calls[-1].arguments):
        if isinstance(given, Null) and (count := trace.protocol.siblings.get((op, at))):
            name = op.parameters[at].name
            yield (
                op.function.span,
                f"all {count} other functions that change a structure accept NULL for `{name}`",
            )


def _suspects(trace: Trace, failure: Failure, traced: str | None) -> tuple[str, ...]:
    """What wrote before the last call, and for a leak in it too. Makers count only if nothing else has run.

    Nor does a function that another calls only to build something new.
    """
    if trace.refusal:
        return ()
    now, op = len(trace.calls) - 1, trace.calls[-1].operation
    makers = {index for index, call in enumerate(trace.calls[:-1]) if _makes(trace, call)}
    if len(makers) == now and not failure.lost:
        found = [name for index, name in trace.writers if index < now][-1:]
    else:
        counts = (w for w in trace.writers if w[0] not in makers and (w[0] < now or failure.lost))
        called = {(index, call.operation.function.name) for index, call in enumerate(trace.calls[:-1])}
        found = [name for index, name in counts if (index, name) in called | trace.spoilers]
        found *= bool(trace.protocol.passed[op] or failure.lost)
    return tuple(dict.fromkeys((*found, *filter(None, [traced]))))


def _makes(trace: Trace, call: Call) -> bool:
    """It makes a structure from no other of its kind, or a view."""
    variables = trace.holdings.variables
    given = {variables[argument.name].record for argument in call.arguments if isinstance(argument, Held)}
    made = (variable for (number, _), variable in variables.items() if number == call.number)
    return any(variable.record not in given or variable.bases for variable in made)
