"""Makes a failing sequence short and plain, in the manner of delta debugging."""

from __future__ import annotations

from collections.abc import Iterator

from invgen.client.caller import Library
from invgen.client.exploration import symptom
from invgen.client.holdings import Misuse
from invgen.client.sequence import Argument, Call, Calls, Fresh, Held, Item, Number, Text, replaced
from invgen.client.session import Failure, Session

WORK = 60_000
"""What shrinking a sequence may take before it is known to be a bug."""
REPEATS = 12


def run(session: Session, calls: Calls) -> Failure | None:
    """The first failure. Raises `Misuse` if the calls are not those of a careful client."""
    return next(filter(None, map(session.perform, calls)), None)


def shrink(library: Library, calls: Calls, work: int = WORK) -> Calls | None:
    """None if the sequence is no longer allowed by what is known of the library."""

    changed: list[bool] = []

    def attempt(candidate: Calls) -> tuple[object, Calls]:
        session = Session(library)
        try:
            failure = run(session, candidate)
        except Misuse:
            failure = None
        changed[:] = session.changes
        return failure and symptom(session.calls[-1], failure), tuple(session.calls)

    (wanted, calls), limit = attempt(_allowed(library, calls)), library.work + work
    if wanted is None:
        return None
    idle = {call.number for call, changes in zip(calls, changed, strict=False) if not changes}
    needed = {a.name[0] for call in calls for a in call.arguments if isinstance(a, Held)}
    if (outcome := attempt(_without(calls, idle - needed - {calls[-1].number})))[0] == wanted:
        calls = outcome[1]
    tried, improved = {calls}, True
    while improved:
        improved = False
        for simpler in (_shorter, _plainer):
            index = len(calls) - 1
            while index >= 0 and library.work < limit:
                for candidate in simpler(calls, min(index, len(calls) - 1)):
                    if candidate not in tried:
                        tried.add(candidate)
                        if (outcome := attempt(candidate))[0] == wanted:
                            calls, improved = outcome[1], True
                            break
                index -= 1
    return calls


def ordinary(calls: Calls) -> Calls | None:
    """With 2 for each 0 before the last call, which is then repeated. A capacity of 0 only brings a fault forward."""
    *earlier, last = calls
    changed = [
        Call(
            call.number,
            call.operation,
            tuple(Number(2) if a == Number(0) else a for a in call.arguments),
            call.failing,
        )
        for call in earlier
    ]
    repeats = (Call(last.number + n, last.operation, last.arguments, last.failing) for n in range(REPEATS))
    return (*changed, *repeats) if changed != earlier else None


def _allowed(library: Library, calls: Calls) -> Calls:
    """Without the calls that have turned out to be misuses since the sequence was made."""
    session = Session(library)
    for call in calls[:-1]:
        try:
            if session.perform(call):
                break
        except Misuse:
            return _allowed(library, _without(calls, {call.number}))
    return calls


def _without(calls: Calls, numbers: set[int]) -> Calls:
    """Also without the calls that need what those make."""
    kept = []
    for call in calls:
        if call.number in numbers or any(
            isinstance(a, Held) and a.name[0] in numbers for a in call.arguments
        ):
            numbers.add(call.number)
        else:
            kept.append(call)
    return tuple(kept)


def _shorter(calls: Calls, index: int) -> Iterator[Calls]:
    for size in (8, 1, 2):
        if size <= index + 1 < len(calls):
            shorter = _without(calls, {call.number for call in calls[index + 1 - size : index + 1]})
            if shorter[-1:] == calls[-1:]:
                yield shorter
    gone = calls[index]
    for source in (a for a in gone.arguments if isinstance(a, Held) and index + 1 < len(calls)):
        yield (*calls[:index], *(_redirected(call, gone.number, source) for call in calls[index + 1 :]))


def _redirected(call: Call, number: int, source: Held) -> Call:
    arguments = (source if isinstance(a, Held) and a.name[0] == number else a for a in call.arguments)
    return Call(call.number, call.operation, tuple(arguments), call.failing)


def _plainer(calls: Calls, index: int) -> Iterator[Calls]:
    call = calls[index]
    if call.failing is not None:
        yield replaced(calls, index, Call(call.number, call.operation, call.arguments))
    for at, argument in enumerate(call.arguments):
        if is_measured(call, at):  # A string and its length shrink together.
            for text in (*_plainer_arguments(argument), argument):
                assert isinstance(text, Text)
                exact = call.with_argument(at, text).with_argument(at + 1, Number(len(text.value)))
                yield replaced(calls, index, exact)
        elif not is_measured(call, at - 1):
            for plainer in _plainer_arguments(argument):
                yield replaced(calls, index, call.with_argument(at, plainer))


def is_measured(call: Call, at: int) -> bool:
    """The argument is a string, and the next says how long it is."""
    following = call.operation.parameters[at + 1 : at + 2]
    return at >= 0 and isinstance(call.arguments[at], Text) and any(p.is_length for p in following)


def _plainer_arguments(argument: Argument) -> Iterator[Argument]:
    match argument:
        case Number(int(value)) if value != 1:
            yield from (
                Number(n) for n in (1, 2, value - 1 if value < 64 else value // 2) if n == 1 or 0 <= n < value
            )
        case Fresh(setting=setting) if setting:
            yield Fresh()
        case Item(key) if key:
            yield Item(0)
        case Text(text, roomy) if len(text) > 1:
            pieces = (b"a", text[: len(text) // 2], *(text[:at] + text[at + 1 :] for at in range(len(text))))
            yield from (Text(piece, roomy) for piece in pieces)
