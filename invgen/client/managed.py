"""Signs that a member which holds no pointer is the library's to set, and not its caller's."""

from __future__ import annotations

from invgen.c.types import Record
from invgen.client.interface import Operation, Slot
from invgen.client.provenance import Trace
from invgen.client.session import Failure
from invgen.run.memory import Block


def made_by(trace: Trace, block: Block) -> Operation | None:
    """The function that has allocated the block, or has initialised it and not only written to it."""
    if call := trace.declared.get(block):
        op, record = call.operation, trace.types[block]
        ports = ((op, at) for at in range(len(op.parameters)))
        is_made = op.result is record or (
            isinstance(record, Record) and any(trace.protocol.is_initialiser(port, record) for port in ports)
        )
        return op if is_made else None
    return trace.calls[trace.born[block].call].operation if block in trace.born else None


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
    maker = block and made_by(trace, block)
    if not block or not slot or not maker:
        return False
    op, record = trace.calls[-1].operation, trace.types[block]
    members = (record.members if isinstance(record, Record) else None) or ()
    if any(member.offset == slot[1] and member.type in maker.ignored for member in members):
        return True  # Its constructor takes a value of the member's type, and drops it.
    writers = [other for other in interface.operations if interface.gives(other, slot)]
    takers = (o for o in writers if o is not maker and any(p.record is record for p in o.parameters))
    is_prepared = not all(interface.reads(other, slot) for other in takers)
    return (
        bool(writers) and not is_prepared and (failure.is_uninitialised or (op in writers and op.allocates))
    )
