"""The structures that the project's tests pass, put as the generated client's are, so that one formula fits both."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from invgen.c.types import Record
from invgen.client import entries
from invgen.client.observation import THIS
from invgen.client.parameters import Kind
from invgen.client.study import Study
from invgen.heap.snapshot import Block, Snapshot
from invgen.inference.library.excerpts import leaf_at
from invgen.ir.points import ENTRY, site
from invgen.logic.formula import counter
from invgen.logic.terms import Term

_Place = tuple[str, int]


def passed(study: Study, record: Record, seen: Iterable[Snapshot]) -> Iterator[Snapshot]:
    """Each with its handle at `THIS`. `seen` are the client's own."""
    protocol, interface, known = study.library.protocol, study.library.interface, _held(seen)
    for op in interface.operations:
        keys = op.function.params[len(op.function.params) - len(op.parameters) :]
        for at, parameter in enumerate(op.parameters):
            is_whole = op not in protocol.nested and (op, at) not in protocol.initialises[record]
            calls = study.uses.entries.of[op.function.name]
            if parameter.record is record and parameter.kind is Kind.HANDLE and is_whole and calls:
                program = interface.unit.program(op.function.name)
                where = site(program, ((program.entry, ENTRY),))
                text = next(text for text, name in where.names.items() if name.key == keys[at])
                for heap in (entries.snapshot(call, program, where, {}) for call in calls):
                    if heap.values[text].sym in heap.blocks:
                        yield Snapshot({THIS: heap.values[text]}, _conformed(heap.blocks, known))


def _places(block: Block) -> Iterator[tuple[int, _Place, Term]]:
    """Its pointers that have no type to point to: payloads and functions."""
    for at, value in {**block.fields, **block.cells}.items():
        if value.sym and (found := leaf_at(block, at)) and not found[1].target:
            yield at, (found[0].bare, found[1].offset), value


def _held(heaps: Iterable[Snapshot]) -> Mapping[_Place, set[Term]]:
    found = defaultdict(set)
    for block in (block for heap in heaps for block in heap.blocks.values()):
        for _, place, value in _places(block):
            found[place].add(value)
    return found


def _conformed(blocks: Mapping[str, Block], known: Mapping[_Place, set[Term]]) -> dict[str, Block]:
    """A function becomes the client's, and a payload is unknown wherever the client's is."""
    junk, found = counter("?t"), {}
    for sym, block in blocks.items():
        new = {
            at: min((term for term in known[place] if term.sym[0] == "&"), default=Term(junk()))
            for at, place, _ in _places(block)
            if not any(term.sym[0] == "@" for term in known[place])
        }
        fields, cells = (
            {at: new.get(at, v) for at, v in part.items()} for part in (block.fields, block.cells)
        )
        found[sym] = block._replace(fields=fields, cells=cells)
    return found
