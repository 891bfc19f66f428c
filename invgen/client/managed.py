"""Signs that a member which holds no pointer is the library's to set, and not its caller's."""

from __future__ import annotations

from invgen.client.interface import Slot
from invgen.client.provenance import Trace
from invgen.client.session import Failure
from invgen.run.memory import Block


def _member(trace: Trace, failure: Failure) -> tuple[Block, Slot] | None:
    """Where the NULL or uninitialised pointer came from, if that is a header which the library has made."""
    block, offset = trace.culprit.place or (None, 0)
    if not block or not block.layout or block.layout.is_linked or offset not in block.layout.by_offset:
        return None
    is_unset = (failure.is_null or failure.is_uninitialised) and not trace.situation.members
    is_made = block in trace.types and block not in trace.zeroed
    return (block, (block.layout.name, offset)) if is_unset and is_made else None


def adds_cell(trace: Trace, failure: Failure) -> bool:
    """The function has been seen to add cells to that header, and may put one in that very member."""
    op, (block, slot) = trace.calls[-1].operation, _member(trace, failure) or (None, None)
    if not block or not block.layout or not slot:
        return False
    target = trace.interface.program.layouts.get(block.layout.by_offset[slot[1]].target)
    fills = any((op, at) in trace.protocol.fills for at, handle in trace.passed if block in handle.blocks)
    return fills and target is not None and target.is_linked and trace.interface.gives(op, slot)


def is_managed(trace: Trace, failure: Failure) -> bool:
    """The library means to look after the member, without a call that prepares it."""
    interface, (block, slot) = trace.interface, _member(trace, failure) or (None, None)
    maker = block and (
        trace.declared.get(block) or (block in trace.born and trace.calls[trace.born[block].call])
    )
    if not block or not slot or not maker:
        return False
    op, record = trace.calls[-1].operation, trace.types[block]
    members = getattr(record, "members", None) or ()
    if any(member.offset == slot[1] and member.type in maker.operation.ignored for member in members):
        return True  # Its constructor takes a value of the member's type, and drops it.
    writers = [other for other in interface.operations if interface.gives(other, slot)]
    takers = (
        o for o in writers if o is not maker.operation and any(p.record is record for p in o.parameters)
    )
    is_prepared = not all(interface.reads(other, slot) for other in takers)
    return (
        bool(writers) and not is_prepared and (failure.is_uninitialised or (op in writers and op.allocates))
    )
