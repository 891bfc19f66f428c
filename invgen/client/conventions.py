"""Holds a function to what the rest of its API does: to accepting NULL, and to setting or freeing what they use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from invgen.c.types import Record
from invgen.client.caller import Library
from invgen.client.exploration import Exploration
from invgen.client.holdings import Misuse
from invgen.client.parameters import Kind
from invgen.client.protocol import Port
from invgen.client.provenance import Trace
from invgen.client.sequence import Calls, Null
from invgen.client.session import Failure, Session
from invgen.client.shrinking import run
from invgen.errors import Span

PLACES = 3
HANDLES = 5
"""How many other functions must accept NULL for a place for a result, and for any other pointer."""
_PROBES = 40


class Lapse(NamedTuple):
    """It may be meant, so it is no bug. But it lies outside the precondition that the API leads a caller to expect."""

    reason: str
    span: Span


def _exceptions(exploration: Exploration) -> Iterator[tuple[Port, int]]:
    """The one parameter of its kind that is not tested for NULL, with the number of those that are."""
    protocol, groups = exploration.protocol, defaultdict[Hashable, list[Port]](list)
    for op in (op for op in exploration.operations if not op.is_helper):
        is_changer = 30 * exploration.changes[op] > exploration.tries[op]
        is_changer &= not any(op in ops for ops in protocol.advancing.values())
        for at, parameter in enumerate(op.parameters):
            if parameter.kind is Kind.PLACE and is_changer and (op, at) not in protocol.reads:
                groups[parameter.type, parameter.name].append((op, at))
            elif parameter.kind is Kind.HANDLE:
                groups[parameter.record].append((op, at))
    for ports in groups.values():
        untested = [(op, at) for op, at in ports if not op.parameters[at].is_tested]
        others = len({op for op, _ in ports} - {op for op, _ in untested})
        # The functions that call it only inherit its fault.
        roots = [port for port in untested if all(port[0].function.name in op.reaches for op, _ in untested)]
        if len(roots) == 1:
            yield roots[0], others


def _with_null(passed: Iterable[Calls], port: Port) -> Iterator[Calls]:
    """The shortest beginnings of those sequences that end in a call of the function, with NULL there."""
    op, at = port
    starts = {call: calls[:end] for calls in passed for end, call in enumerate(calls) if call.operation is op}
    for call in sorted(starts, key=lambda call: len(starts[call]))[:_PROBES]:
        yield (*starts[call], call.with_argument(at, Null()))


def null_failure(library: Library, passed: Iterable[Calls], port: Port) -> Failure | None:
    """How a call that has passed fails, once it is given NULL there."""
    for calls in _with_null(passed, port):
        with suppress(Misuse):
            if (failure := run(Session(library), calls)) and failure.is_null:
                return failure
    return None


def omit_results(exploration: Exploration) -> None:
    """Where all the other functions that change a structure let a caller ignore a result, so must this one."""
    for (op, at), others in _exceptions(exploration):
        if op.parameters[at].kind is Kind.PLACE and others >= PLACES:
            exploration.protocol.optional.add((op, at))
            exploration.protocol.siblings[op, at] = others
            for calls in _with_null(exploration.corpus, (op, at)):
                exploration.retry(calls)


def lapses(exploration: Exploration) -> dict[str, Lapse]:
    """By function."""
    return dict((*_unset(exploration), *_untested(exploration), *_unfinished(exploration)))


def _untested(exploration: Exploration) -> Iterator[tuple[str, Lapse]]:
    for (op, at), others in _exceptions(exploration):
        parameter = op.parameters[at]
        is_expected = parameter.kind is Kind.HANDLE and others >= HANDLES
        if is_expected and (failure := null_failure(exploration.library, exploration.corpus, (op, at))):
            reason = f"fails if `{parameter.name}` is NULL, unlike the {others} other functions that take one"
            yield op.function.name, Lapse(reason, failure.span)


def _unfinished(exploration: Exploration) -> Iterator[tuple[str, Lapse]]:
    """The finalisers that leave what the library has allocated, where no function could free it afterwards."""
    protocol = exploration.protocol
    ended = {record for record, ports in protocol.destructors.items() if ports}
    for op, left in protocol.leftovers.items():
        lost = sorted(name for record, kind, name in left if record not in ended and kind not in ended)
        if lost and not op.is_helper and all(other is op for other, _ in protocol.finalisers):
            reason = f"ends a structure and leaves {lost[0]} in it, which no function frees"
            yield op.function.name, Lapse(reason, op.function.span)


def _unset(exploration: Exploration) -> Iterator[tuple[str, Lapse]]:
    """The makers of structs that leave a number unset, which no function sets later and one branches on."""
    for op, calls in exploration.unset.items():
        trace = Trace(exploration.library)
        with suppress(Misuse):
            run(trace, calls)
        for (block, offset), span in trace.unset_tests.items():
            record = trace.types.get(block)
            if not isinstance(record, Record) or trace.protocol.setters.get((record, offset)):
                continue
            maker = trace.declared.get(block) or (block in trace.born and calls[trace.born[block].call])
            leaf = trace.interface.layout(record).by_offset.get(offset)
            if (
                leaf
                and maker
                and maker.operation is not op
                and not trace.interface.is_in_union(record, offset)
            ):
                name = trace.born[block].function if block in trace.born else maker.operation.function.name
                yield name, Lapse(f"leaves `{leaf.name}` unset, on which `{op.name}` then branches", span)
