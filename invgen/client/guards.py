"""Tells a bug from a misuse. A failure is the caller's if a guard that a caller can see would prevent it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from invgen import ir
from invgen.c.types import BYTE_POINTER, VOID, VOID_POINTER, Integer, Record
from invgen.client import managed
from invgen.client.holdings import Misuse
from invgen.client.interface import Operation, record_of
from invgen.client.protocol import GLOBALS, Written
from invgen.client.provenance import ANSWER, Address, Trace
from invgen.client.sequence import Fresh, Held, Inner, Null, Number, Text, replaced
from invgen.client.session import Failure, Session
from invgen.client.shrinking import is_measured, run
from invgen.ir import facts, writes

FAR = 1000
"""An index that no structure of the client's has."""

_NEAR = (0, 1, 2, 3, 4, 8)
_MEASURES = 6
"""So many numbers are varied at each end of a sequence. Those between only fill a structure."""


def excuse(trace: Trace, failure: Failure, is_broken: bool = False) -> str | None:
    """What the library may expect of its callers, which this run does not give it.

    No caller has to check the state of a structure that `is_broken` by the library.
    """
    for guard in (
        _helper,
        _made_up,
        _malformed,
        _building,
        _relation,
        _unfinalised,
        _waiting,
        _null,
        _unset,
        _unstarted,
        _unconfigured,
        _empty,
        _unchecked,
        _unterminated,
        _number,
        _home_made,
        _other_kind,
        _still_linked,
        _given_twice,
        _callers_item,
        _second_start,
        _handler,
        _doubtful,
    ):
        if not (is_broken and guard in (_unset, _empty, _unchecked)) and (why := guard(trace, failure)):
            return why
    return None


def _is_own_fault(trace: Trace, failure: Failure) -> bool:
    """It uses the result of a failed allocation, or loses a block that it has just allocated."""
    if failure.lost:
        return all(
            block in trace.born and trace.born[block].call == len(trace.calls) - 1 for block in failure.lost
        )
    return failure.is_null and trace.culprit.source == "allocation" and bool(trace.machine.failures)


def _helper(trace: Trace, failure: Failure) -> str | None:
    """A helper that only builds something relies on nothing."""
    for index, call in enumerate(trace.calls):
        builds = any(name[0] == call.number and not v.owner for name, v in trace.holdings.variables.items())
        is_given = any(p.record for p in call.operation.parameters) or call.operation.uses_globals
        if call.operation.is_helper and is_given and not (builds and index + 1 < len(trace.calls)):
            return f"`{call.operation.name}` may rely on what its callers ensure"
    return None


def _made_up(trace: Trace, failure: Failure) -> str | None:
    place, initialises = trace.culprit.place, trace.protocol.initialises
    for call in trace.calls:
        for at, given in enumerate(call.arguments):
            if (
                isinstance(given, Fresh)
                and not given.zeroed
                and (record := call.operation.parameters[at].record)
            ):
                written = initialises[record].get((call.operation, at), Written())
                is_setter = len(written.fields) == 1 and record in trace.protocol.constructed
                if not written.fields or (is_setter and failure.is_uninitialised):
                    return "a struct may have to be initialised"
    if trace.resized and not trace.protocol.resizes:
        return "a callback may copy a block, and not resize it"
    if ANSWER in trace.measures:
        return "a callback's result, or a number in the caller's memory, may have to be in a certain range"
    if not failure.lost and (trace.was_to_fill or (place and place[0] in trace.handed)):
        return "a callback may fill in what it is given"
    if not failure.lost and place:
        is_checked = trace.tests_state and (trace.wants_cell or failure.block in trace.born)
        is_blank = place[0].name == "$slot" and trace.culprit.source == "unwritten" and not is_checked
        if is_blank or place[0] in trace.holdings.lent:
            return "the caller's data may have to hold a pointer"
    unset = [trace.garbage.place] if trace.garbage and trace.garbage.place else []
    unset = [(block, at) for block, at in unset if block in trace.declared and block.kind != "heap"]
    if any(not setters(trace, address) for address in (*trace.unset, *unset)):
        return "the caller may have to set a member that the library only reads"
    return None


def _malformed(trace: Trace, failure: Failure) -> str | None:
    """A parser reads outside its text. It is at fault if it takes any length, and means to reject what is wrong."""
    call = trace.calls[-1]
    if failure.lost or failure.block not in trace.holdings.lent:
        return None
    for at, given in enumerate(call.arguments):
        if isinstance(given, Text) and trace.made[call.number, at][0] is failure.block:
            numbers = [other for other in call.arguments if isinstance(other, Number)]
            kind = call.operation.parameters[at].type
            is_whole = call.arguments[at + 1 : at + 2] == (Number(len(given.value)),)
            is_plain = is_whole and len(numbers) == 1 if numbers else kind != BYTE_POINTER
            is_past = trace.loaded is None or trace.loaded[1] > 0
            if (
                is_plain
                and is_past
                and trace.protocol.parsers[call.operation]
                and call.operation.result != VOID
            ):
                return None
    return "a text may have to be well formed"


def _building(trace: Trace, failure: Failure) -> str | None:
    """What a constructor calls on its blank struct may overwrite what a finished one holds."""
    op, protocol = trace.calls[-1].operation, trace.protocol
    if not failure.lost or trace.tests_state or _is_own_fault(trace, failure):
        return None
    for record in (variable.record for _, variable in trace.passed if variable.record):
        makers = [
            other
            for other, at in protocol.initialises[record]
            if protocol.is_initialiser((other, at), record)
        ]
        makers += (other for other in trace.interface.operations if record_of(other.result) is record)
        if any(other is not op and op.function.name in other.reaches for other in makers) and not trace.died:
            return "a structure may have to be blank"
    return None


def _relation(trace: Trace, failure: Failure) -> str | None:
    """How the arguments relate must be a way in which the function has been seen to work."""
    op, holdings, protocol = trace.calls[-1].operation, trace.holdings, trace.protocol
    if trace.has_ends and not _is_own_fault(trace, failure):
        return "two pointers may have to be the ends of one structure"
    for member in holdings.strays(trace.passed):
        if member.record and trace.interface.is_node(member.record) or failure.kind == "free":
            return "a member may have to be passed with its owner"
    passed = protocol.passed[op]
    is_known = any(other.members == failure.situation.members for other in passed)
    for _, (at, _) in holdings.unrelated(trace.passed):
        if (op, at) not in protocol.adopts or failure.lost:
            return "one argument may have to lie inside another"
    for at in failure.situation.members:
        record, port = op.parameters[at].record, (op, at)
        links = port in protocol.adopts or (record and protocol.is_initialiser(port, record))
        is_taken = links and op.parameters[at].is_sought
        if not is_known and not is_taken and (passed or len(trace.passed) > 1 + op.uses_globals):
            return "an argument may have to lie outside every structure"
    for at, given in enumerate(trace.calls[-1].arguments if failure.lost else ()):
        if isinstance(given, Inner) and trace.effect.changed == dict(trace.passed)[at].blocks:
            return "a cell that is only filled in may have to be the caller's own"
    for call in trace.calls if failure.lost else ():
        if (
            any((call.operation, at) in protocol.adopts for at in range(len(call.arguments)))
            and call is trace.calls[-1]
            and not _is_own_fault(trace, failure)
        ):
            return "a cell that is linked in may have to be on its own"
    return None


def _destroyed(trace: Trace) -> list[Record | None]:
    return [v.record for v, blocks in trace.effect.handles.items() if blocks and not blocks[0].alive]


def _unfinalised(trace: Trace, failure: Failure) -> str | None:
    """One function frees a handle, and another what it holds."""
    op, protocol = trace.calls[-1].operation, trace.protocol
    destroyed = _destroyed(trace) if failure.lost else []
    for other, at in protocol.finalisers:
        if (
            at != GLOBALS
            and other.parameters[at].record in destroyed
            and other.function.name not in op.reaches
        ):
            return "a structure may have to be finalised before it is freed"
    return None


def _waiting(trace: Trace, failure: Failure) -> str | None:
    passed = trace.protocol.passed[trace.calls[-1].operation]
    for call in trace.calls:
        for at, parameter in enumerate(call.operation.parameters):
            if trace.protocol.is_ambiguous((call.operation, at), parameter.record):
                return "the functions of two kinds of iterator may have been mixed"
    for at, view in trace.passed:
        is_doubtful = at in failure.situation.waiting and trace.protocol.advancing[view.record]
        if is_doubtful and not any(at in other.waiting for other in passed):
            return "an iterator may have to be advanced first"
    return None


def _null(trace: Trace, failure: Failure) -> str | None:
    origin = trace.culprit
    if failure.lost or origin.source != "argument" or not failure.is_null:
        return None
    call = trace.calls[-1]
    omitted = {(call.operation, at) for at, given in enumerate(call.arguments) if isinstance(given, Null)}
    is_handled = origin.event in trace.nulls or (omitted and omitted <= trace.protocol.optional)
    is_own = origin.event and origin.event.call == len(trace.calls) - 1
    return None if is_own and is_handled else "an argument may have to be other than NULL"


def setters(trace: Trace, address: Address) -> set[Operation]:
    return trace.protocol.setters.get((trace.types.get(address[0]), address[1]), set())


def called_setter(trace: Trace) -> int | None:
    """The last earlier call that could have set the member from which the bad pointer came."""
    origin = trace.culprit
    if origin.place is None:
        return None
    able, start = setters(trace, origin.place), origin.event.call if origin.event else -1
    calls = (n for n, call in enumerate(trace.calls[:-1]) if n > start and call.operation in able)
    return max((n for n in calls if origin.place[0] in trace.reached[n]), default=None)


def _tests_for_empty(trace: Trace) -> bool:
    """An iterator that has yielded nothing is at no cell, so the tests on its way say nothing."""
    tested = () if trace.situation.waiting else trace.zeros
    return _must_tell_end(trace) or any(setters(trace, address) for address in tested)


def _unset(trace: Trace, failure: Failure) -> str | None:
    """The pointer comes from a member that the caller, or a call that was not made, may have to set."""
    origin = trace.culprit
    if (
        failure.lost
        or not origin.place
        or origin.place[0] not in trace.types
        or _is_own_fault(trace, failure)
    ):
        return None
    if not failure.is_null and not failure.is_uninitialised:
        return None
    (block, offset), why = origin.place, "a member may have to be set first"
    record = trace.types[block]
    if origin.source != "unwritten" and origin.event and origin.event.call == len(trace.calls) - 1:
        return None
    if isinstance(record, Record) and trace.interface.is_in_union(record, offset) and not trace.tests_state:
        return "the call may be meant for another member of the union"
    if called_setter(trace) is not None or _must_tell_end(trace) or _is_position(trace, origin.place):
        return None
    if managed.adds_cell(trace, failure) or managed.is_managed(trace, failure):
        return None
    if setters(trace, origin.place):
        is_peeked = failure.is_uninitialised and trace.calls[-1].operation in setters(trace, origin.place)
        return None if is_peeked and not _has_passed(trace) else why
    if isinstance(record, Record) and not trace.interface.is_open(record):
        return None
    if failure.is_uninitialised and not _has_passed(trace) and _has_twin(trace, origin.place):
        return None
    maker = managed.made_by(trace, block)
    if failure.is_uninitialised and maker and origin.target:
        # The function that made the struct was given something of the member's type.
        given = {p.record for p in maker.parameters if p.record and p.record is not record}
        known = given.union(*(trace.interface.parts(other) for other in given))
        if any(other.members and trace.interface.layout(other).name == origin.target for other in known):
            return None
    is_own = origin.event and origin.event.call == len(trace.calls) - 1 and block not in trace.declared
    return None if is_own else why


def _unstarted(trace: Trace, failure: Failure) -> str | None:
    """It reads a cursor that the library keeps inside a structure, and nothing has put that at its start."""
    origins = (trace.garbage, trace.culprit if trace.culprit.source == "unwritten" else None)
    called = {call.operation for call in trace.calls}
    for block, offset in (origin.place for origin in origins if origin and origin.place):
        if block.layout and block not in trace.declared:
            rewinders = trace.interface.rewinders((block.layout.name, offset))
            if rewinders and rewinders.isdisjoint(called):
                return "an iteration may have to be started first"
    return None


def _unconfigured(trace: Trace, failure: Failure) -> str | None:
    """A size comes from a global that is still zero, and that only a function which was not called sets."""
    program = trace.interface.program
    if failure.flaw != "outside" and failure.kind != "arithmetic":
        return None
    ran = {name for call in trace.calls for name in call.operation.reaches if name in program.functions}
    code = (item for name in trace.calls[-1].operation.reaches & ran for item in program.functions[name].code)
    read = facts.addresses(i.address for i in code if isinstance(i, ir.Load) and not i.type.pointer)
    unset = writes.unchanged(program, ran) - writes.unchanged(program, program.functions)
    sizes = (program.globals[key] for key in sorted(unset.intersection(read)))
    size = next((item for item in sizes if item.initial == () and item.variable.layout.is_scalar), None)
    return f"`{size.variable.name}` may have to be set first" if size else None


def _home_made(trace: Trace, failure: Failure) -> str | None:
    """The client's text was resized, freed or read as bytes, in place of a block that the library makes."""
    made = {op.result for op in trace.interface.operations if op.allocates and not op.is_helper}
    for call in trace.calls:
        for at, given in enumerate(call.arguments):
            kind = call.operation.parameters[at].type
            if isinstance(given, Text) and kind == BYTE_POINTER and kind in made:
                block = trace.made[call.number, at][0]
                if not block.alive or at == 0:
                    return "bytes may have to be in the library's own format"
    return None


def _other_kind(trace: Trace, failure: Failure) -> str | None:
    """It takes a struct for the start of a larger one, and was given the start of another."""
    op, block = trace.calls[-1].operation, failure.block
    if failure.flaw != "outside" or not block or not block.layout or block.layout.size != block.size:
        return None
    bases = {trace.interface.layout(p.record).name for p in op.parameters if p.record and p.record.members}
    for cast in (item.layout for item in op.function.code if isinstance(item, ir.Label)):
        if cast.size > block.size and bases & set(cast.parts) & set(block.layout.parts):
            return f"an argument may have to be a `{cast.name}`"
    return None


def _still_linked(trace: Trace, failure: Failure) -> str | None:
    """A call freed its argument and changed nothing else, and another function hands out such cells unlinked."""
    died = trace.died.get(failure.block) if failure.block and not failure.lost else None
    if not died or died.call == len(trace.calls) - 1 or any(n == died.call for n, _ in trace.changers):
        return None
    call, loose = trace.calls[died.call], {record_of(op.result) for op in trace.protocol.hands_out}
    for at, parameter in enumerate(call.operation.parameters):
        value = trace.made[call.number, at]
        if parameter.record and parameter.record in loose and at and value == (failure.block, 0):
            return "a cell may have to be unlinked before it is freed"
    return None


def _given_twice(trace: Trace, failure: Failure) -> str | None:
    """The freed block is one that the client gave to two calls, each of which kept it in another structure."""
    is_shared = failure.block in trace.died and failure.block and len(trace.takers[failure.block]) > 1
    return "a structure may take over what it is given" if is_shared and not failure.lost else None


def _callers_item(trace: Trace, failure: Failure) -> str | None:
    """An earlier call put the lost block into the caller's container, just as a caller puts its own items."""
    handles = {variable.pointer for _, variable in trace.passed if variable.record}
    is_item = any(not handles.isdisjoint(trace.containers[block]) for block in failure.lost)
    return "the caller may have to free the items" if is_item and not _is_own_fault(trace, failure) else None


def _second_start(trace: Trace, failure: Failure) -> str | None:
    """It is given no pointer, and without a look overwrites a global in which its own earlier call left a block."""
    op, now = trace.calls[-1].operation, len(trace.calls) - 1
    births = [trace.born.get(block) for block in failure.lost]
    is_repeated = all(b and b.call < now and trace.calls[b.call].operation is op for b in births)
    is_plain = all(isinstance(parameter.type, Integer) for parameter in op.parameters)
    accesses = (i for i in op.function.code if isinstance(i, ir.Load | ir.Store) and i.type.pointer)
    if failure.lost and is_repeated and is_plain and isinstance(next(accesses, None), ir.Store):
        return f"`{op.name}` may be meant to be called once"
    return None


def _handler(trace: Trace, failure: Failure) -> str | None:
    """It tells a callback, which gives no result, that an allocation has failed."""
    return "a handler may be meant not to return" if trace.told_refusal and failure.is_null else None


def _doubtful(trace: Trace, failure: Failure) -> str | None:
    """As for any run: it took something for granted, or another build does not fail alike."""
    if doubt := trace.machine.doubt:
        return f"it fails {doubt[0]}"
    if any(trace.machine.files.expected.values()):
        return "it fails only with a file that the client has not written"
    for variants in trace.machine.variants.others(thorough=True):
        session = Session(trace.library)
        session.machine.variants = variants
        with suppress(Misuse):
            if (other := run(session, tuple(trace.calls))) and other[:2] == failure[:2]:
                continue
        return "it may fail only through a result that depends on the compiler or the library"
    return None


def _has_twin(trace: Trace, address: Address) -> bool:
    """It is a link that the library sets elsewhere, and the same struct has been given another such link."""
    block, offset = address
    leaf = block.layout.by_offset.get(offset) if block.layout else None
    if not block.layout or not leaf or (block.layout.name, offset) not in trace.interface.stored:
        return False
    twins = (other for other in block.layout.pointers if other.target == leaf.target == block.layout.name)
    return any(trace.is_written((block, other.offset)) for other in twins)


def _is_position(trace: Trace, address: Address) -> bool:
    """It is a pointer to a cell, in an iterator that has just yielded something. No other call is then owed."""
    block, offset = address
    leaf = block.layout.by_offset.get(offset) if block.layout else None
    target = trace.interface.program.layouts.get(leaf.target) if leaf else None
    is_current = any(view.advanced and block in view.blocks for _, view in trace.passed)
    return is_current and target is not None and target.is_linked


def _has_passed(trace: Trace) -> bool:
    return bool(trace.protocol.passed[trace.calls[-1].operation])


def _empty(trace: Trace, failure: Failure) -> str | None:
    """It has only ever worked on structures that hold more."""
    passed, (filled, members, _) = trace.protocol.passed[trace.calls[-1].operation], failure.situation
    if _is_own_fault(trace, failure) or failure.situation in passed or trace.culprit.source == "argument":
        return None
    if _tests_for_empty(trace) or managed.adds_cell(trace, failure):
        return None
    if any(other.filled > filled and other.members == members for other in passed):
        return "a structure may have to hold something"
    return None


def _must_tell_end(trace: Trace) -> bool:
    """It moves an iterator and returns a status, and no other function tells whether there is more."""
    op, views = trace.calls[-1].operation, [v.record for _, v in trace.passed if v.bases]
    if not views or op not in trace.protocol.advancing[views[0]] or not isinstance(op.result, Integer):
        return False
    others = (o for o in trace.interface.operations if any(p.record is views[0] for p in o.parameters))
    return any(isinstance(a, Fresh) for a in trace.calls[-1].arguments) and not any(o.is_test for o in others)


def _unchecked(trace: Trace, failure: Failure) -> str | None:
    """It works in other states, and relies on this one without a look at it."""
    if _is_own_fault(trace, failure) or failure.is_uninitialised or not _has_passed(trace):
        return None
    now, block = len(trace.calls) - 1, failure.block
    if _loses_essential(trace, failure) or managed.adds_cell(trace, failure):
        return None
    nodes = [v.record for _, v in trace.passed if v.record and trace.interface.is_node(v.record)]
    holder = trace.culprit.place and trace.culprit.place[0].layout
    if holder and not holder.is_linked and not failure.lost:  # No caller can see the rest of a private node.
        nodes = list(filter(trace.interface.is_open, nodes))
    is_from_state = bool(failure.lost) or trace.culprit.read_in == now
    if nodes and is_from_state and (failure.is_null or (failure.lost and not trace.tests_state)):
        return "a node may have to have certain links"
    if block and block.died and not any(variable.bases for _, variable in trace.passed):
        return None
    op = trace.calls[-1].operation
    ended = _destroyed(trace) or [
        p.record for p in op.parameters if len(op.parameters) == 1 and op.result == VOID
    ]
    if failure.lost and any(ended) and not any(trace.protocol.emptied[record] - {op} for record in ended):
        return None  # No caller could have emptied it first.
    if is_from_state and not trace.tests_state and not _must_tell_end(trace):
        return "it relies on a state that it does not test for"
    if block and block.size and failure.flaw == "outside" and trace.loaded == (block, 0):
        return "a block may have to hold another kind of value"
    has_text = any(isinstance(a, Text) for call in trace.calls for a in call.arguments)
    is_fixed = block is not None and (block.kind != "heap" or failure.flaw == "subscript")
    is_search = (
        not trace.protocol.parsers.get(op)
        and failure.is_null
        and not trace.culprit.place
        and not trace.wants_cell
    )
    if has_text and not failure.lost and (is_search or is_fixed):
        return "a string may have to have a certain form"
    if (
        is_fixed
        and any(at == GLOBALS for at, _ in trace.passed)
        and block
        and block.kind == "global"
        and not trace.tests_state
    ):
        return "an array may have to have room"
    return None


def _loses_essential(trace: Trace, failure: Failure) -> bool:
    """The lost block was in a member that holds one from the start, so no caller could have emptied it first."""
    for _, handle in trace.passed if failure.lost else ():
        if handle.record and not handle.bases and not trace.interface.is_node(handle.record):
            for block, born in zip(trace.effect.handles[handle], handle.first_state, strict=False):
                held = (v for at, (_, v) in trace.effect.before.get(block, {}).items() if born.get(at))
                lost = (v[0] for v in held if type(v) is tuple and v[0] in failure.lost)
                if any(not (part.layout and part.layout.is_linked) for part in lost):
                    return True
    return False


def _unterminated(trace: Trace, failure: Failure) -> str | None:
    """Bytes of no type were stored, and are read as a string. It passes if their size counts the zero."""
    for index, call in enumerate(trace.calls[:-1] if failure.flaw == "outside" else ()):
        for at, (given, parameter) in enumerate(zip(call.arguments, call.operation.parameters, strict=True)):
            if isinstance(given, Text) and is_measured(call, at) and parameter.type == VOID_POINTER:
                _, is_made, other = _with_number(trace, index, at + 1, len(given.value) + 1)
                if is_made and not other:
                    return "bytes that are read as a string may have to include its end"
    return None


def _number(trace: Trace, failure: Failure) -> str | None:
    """The failure hangs on an index or a size, and the function does not reject one that is far too large."""
    if failure.is_null and _is_own_fault(trace, failure):
        return None
    measures = list(_measures(trace))
    for index, at, value in (*measures[:_MEASURES], *measures[_MEASURES:][-_MEASURES:]):
        is_size = not any(isinstance(given, Held) for given in trace.calls[index].arguments)
        skips_work = is_size and not trace.calls[index].operation.uses_globals  # If it is 0.
        near = _NEAR[1:] if skips_work else _NEAR
        others = (_with_number(trace, index, at, other) for other in near if other != value)
        if not any(is_made and (not other or other[:2] != failure[:2]) for _, is_made, other in others):
            continue
        call, (session, is_made, far) = trace.calls[index], _with_number(trace, index, at, FAR)
        parameter = call.operation.parameters[at]
        is_rejected = len(session.changes) > index and not session.changes[index]
        is_signed = not isinstance(parameter.type, Integer) or parameter.type.scalar.signed
        is_low = value <= 0 and (not is_rejected or (is_signed and (call.number, at) not in trace.signs))
        records = [variable.record for _, variable in trace.passed if variable.record]
        is_pair = failure.flaw == "outside" and len(set(records)) < len(records)
        must_agree = is_pair and not any(isinstance(a, Held) for a in call.arguments)
        if is_low or must_agree or (not is_rejected and (far or not is_made)):
            return f"`{parameter.name}` may have to be in a certain range"
    return None


def _measures(trace: Trace) -> Iterator[tuple[int, int, float]]:
    """A string's own length is always right. So is that of other bytes, but they may be values of one type."""
    numbers = [
        (index, call, at, argument.value)
        for index, call in enumerate(trace.calls)
        for at, argument in enumerate(call.arguments)
        if isinstance(argument, Number) and ((call.number, at) in trace.measures or call.operation.shifts)
    ]
    sizes = {value for _, call, at, value in numbers if call.operation.parameters[at].is_length}
    for index, call, at, value in numbers:
        before = call.arguments[at - 1] if is_measured(call, at - 1) else None
        is_varied = len(sizes) > 1 and call.operation.parameters[at - 1].type == VOID_POINTER
        if is_varied or not (isinstance(before, Text) and len(before.value) == value):
            yield index, at, value


def _with_number(trace: Trace, index: int, at: int, number: int) -> tuple[Session, bool, Failure | None]:
    """Runs the calls with another number. Says whether they were those of a careful client, and how they fail."""
    session, calls = Session(trace.library), tuple(trace.calls)
    try:
        return (
            session,
            True,
            run(session, replaced(calls, index, calls[index].with_argument(at, Number(number)))),
        )
    except Misuse:
        return session, False, None
