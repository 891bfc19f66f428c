"""Reads a snapshot off a machine, and sets a machine up from one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Mapping
from functools import partial

from invgen import ir
from invgen.heap import snapshot
from invgen.heap.snapshot import Snapshot, is_junk
from invgen.ir.points import GLOBAL, REMEMBERED, Name, Site
from invgen.layout import BYTE, BYTES, LITERAL, STRING, Field, Layout, Scalar, untyped
from invgen.logic.terms import Term
from invgen.run.arguments import borrowed
from invgen.run.machine import Machine
from invgen.run.memory import Block, Cell, Value, number_of, read_bytes

HELD = "@held"


def _address(machine: Machine, name: Name) -> Block:
    owner = machine.globals if name.frame == GLOBAL else machine.frames[name.frame].registers
    block: Block = owner[name.key][0]
    return block


def _peek(block: Block, leaf: Field) -> Value:
    """The value of a field, without the side effects of a load; None if it is uninitialised."""
    cell = block.cells.get(leaf.offset)
    if cell and cell[0] == leaf.scalar:
        return cell[1]
    if cell and cell[0].size == leaf.scalar.size and type(cell[1]) is tuple:
        return cell[1] if leaf.scalar.pointer else None
    if not cell and block.fill is None:
        return None
    data = read_bytes(block, leaf.offset, leaf.scalar.size, lambda v: v if type(v) is int else None)
    return None if None in data else leaf.scalar.wrap(number_of(data))


def _layout(block: Block) -> Layout:
    label = block.layout or BYTES
    if label.is_typed:
        return label
    values = [value for _, value in block.cells.values()]
    pointer = next(
        (s._replace(signed=True, pointer=True) for s, v in block.cells.values() if type(v) is tuple), None
    )
    return untyped(label, block.size, pointer, block.text and (block.fill == 0 or 0 in values))


def _zeros(block: Block) -> tuple[tuple[int, int], ...]:
    found, done = [], 0
    for at, (scalar, value) in sorted(block.cells.items()):
        found += [(done, at)] * (block.fill == 0) + [(at, at + scalar.size)] * (value == 0)
        done = at + scalar.size
    return snapshot.joined([*found, (done, block.size)] if block.fill == 0 else found)


def _is_literal(block: Block) -> bool:
    return (
        block.constant and block.kind == "global" and block.size > 0 and _peek(block, _last_byte(block)) == 0
    )


def _last_byte(block: Block) -> Field:
    return Field("", block.size - 1, BYTE)


def outline(block: Block) -> snapshot.Block:
    """One block on its own. A pointer in it is `HELD` plus the offset at which it lies."""
    layout = _layout(block)

    def term(at: int, value: Value) -> Term:
        return Term("", value) if type(value) is int else Term("?unset") if value is None else Term(HELD, at)

    fields = {leaf.offset: term(leaf.offset, _peek(block, leaf)) for leaf in layout.fields}
    cells = {at: term(at, value) for at, (_, value) in block.cells.items() if value}
    return snapshot.Block(layout, block.size, fields, cells, _zeros(block))


def take(machine: Machine, site: Site, arrays: bool = False) -> Snapshot:
    """Blocks are numbered in the order that the names reach them. With `arrays`, their contents are shown."""
    symbols = {_address(machine, n): text for text, n in site.names.items() if n.kind == "address"}
    junk = map("?{}".format, itertools.count(1))
    queue: list[Block] = []
    statics: dict[str, snapshot.Block] = {}

    def shown(block: Block, layout: Layout) -> snapshot.Block:
        fields = {leaf.offset: term(_peek(block, leaf)) for leaf in layout.fields}
        if not arrays or not layout.arrays:
            return snapshot.Block(layout, block.size, fields)
        cells = {at: term(value) for at, (_, value) in sorted(block.cells.items()) if value}
        return snapshot.Block(layout, block.size, fields, cells, _zeros(block))

    def term(value: Value) -> Term:
        if type(value) is int:
            return Term("", value)
        if value is None:
            return Term(next(junk))
        block = value[0]
        if block not in symbols:
            if block.alive and (block.kind == "heap" or block.layout):
                queue.append(block)
                symbols[block] = f"@{len(queue)}"
            else:
                symbols[block] = next(junk)
        if arrays and _is_literal(block):
            statics[symbols[block]] = snapshot.Block(LITERAL, block.size, {}, {}, _zeros(block))
        return Term(symbols[block], int(value[1]))

    values = {}
    for text, name in site.names.items():
        if name.kind == "register":
            values[text] = term(machine.frames[name.frame].registers.get(name.key))
        elif name.kind == "memory":
            values[text] = term(_peek(_address(machine, name), name.field))
        elif name.kind != "address":
            values[text] = term(machine.arguments[name.key] if name.kind == "old" else machine.result)
    for text, layout in site.arrays.items() if arrays else ():
        statics[text] = shown(_address(machine, site.names[text]), layout)
    blocks: dict[str, snapshot.Block] = {}
    for other in (None, *machine.memory.heap, *(value[0] for value in machine.kept if value[0].alive)):
        if other and other not in symbols:
            term((other, 0))
        while len(blocks) < len(queue):
            block = queue[len(blocks)]
            blocks[symbols[block]] = shown(block, _layout(block))
    return Snapshot(values, blocks, statics)


def restore(machine: Machine, site: Site, start: Snapshot) -> Callable[[], Snapshot]:
    """Sets the heap, the arguments and the globals that `start` lists. The result gives it with numbers for its junk.

    The characters of constant strings are chosen last.
    """
    memory = machine.memory
    blocks = {symbol: memory.allocate(item.size, None) for symbol, item in start.blocks.items()}
    numbers, meaningful = dict[str, int](), set[str]()
    strings = {symbol: item for symbol, item in start.statics.items() if symbol not in site.names}
    blocks |= {symbol: borrowed(bytes(item.size - 1)) for symbol, item in strings.items()}
    if any(
        is_junk(term) for b in (*start.blocks.values(), *start.statics.values()) for term in b.cells.values()
    ):
        meaningful = start.meaningful()

    def put_contents(block: Block, item: snapshot.Block) -> dict[int, Cell]:
        for first, stop in item.zeros:
            memory.fill((block, first), 0, stop - first)
        for offset, term in item.cells.items():
            scalar = item.layout.scalar_at(offset)
            if scalar and (not is_junk(term) or term.sym in meaningful):
                memory.put(block, offset, (scalar, value(term, scalar)))
        return block.cells.copy()

    def value(term: Term, scalar: Scalar) -> Value:
        if not term.sym:
            return scalar.wrap(term.off)
        if is_junk(term) and not scalar.pointer:
            if term.sym not in numbers:
                numbers[term.sym] = machine.garbage(scalar)
            return scalar.wrap(numbers[term.sym] + term.off)
        if term.sym in site.names:
            return memory.reinterpret((_address(machine, site.names[term.sym]), term.off), scalar)
        if term.sym not in blocks:
            blocks[term.sym] = Block("opaque")
        return memory.reinterpret((blocks[term.sym], term.off), scalar)

    values = {}
    for text, name in site.names.items():
        if name.kind == "register" or (name.kind == "memory" and text in start.values):
            values[text] = actual = value(start.values.get(text) or Term(f"?{text}"), name.field.scalar)
            if name.kind == "register":
                machine.arguments[name.key] = actual
            else:
                memory.put(_address(machine, name), name.field.offset, (name.field.scalar, actual))
    machine.kept = [
        (blocks[term.sym], term.off)
        for text, term in start.values.items()
        if text not in site.names and not text.startswith(REMEMBERED) and term.sym in start.blocks
    ]
    machine.kept += [(blocks[symbol], 0) for symbol, item in start.blocks.items() if item.layout.is_lent]
    cells = {}
    for symbol, item in start.blocks.items():
        block, leaves = blocks[symbol], item.layout.by_offset
        block.foreign, block.text = True, item.layout.is_string
        block.layout = None if item.layout in (BYTES, STRING) else item.layout
        if block.text and block.size and not item.zeros:
            block.cells[block.size - 1] = BYTE, 0
        for offset, term in item.fields.items():
            block.cells[offset] = leaves[offset].scalar, value(term, leaves[offset].scalar)
        cells[symbol] = put_contents(block, item)
    for symbol, item in start.statics.items():
        if symbol in site.names:
            cells[symbol] = put_contents(_address(machine, site.names[symbol]), item)
    for symbol, item in strings.items():
        cells[symbol] = {at: (BYTE, machine.garbage(BYTE)) for at in range(item.size - 1)}
        blocks[symbol].cells.update(cells[symbol])
    return partial(_settled, start, values, cells, strings.keys())


def _settled(
    start: Snapshot,
    values: Mapping[str, Value],
    cells: Mapping[str, Mapping[int, Cell]],
    strings: Container[str],
) -> Snapshot:
    def term(old: Term, actual: Value) -> Term:
        return Term("", actual) if old.sym and type(actual) is int else old

    def block(symbol: str, item: snapshot.Block) -> snapshot.Block:
        held = {at: value for at, (_, value) in cells[symbol].items()}
        if symbol in strings:
            return item._replace(cells={at: Term("", byte) for at, byte in held.items()})
        return item._replace(
            fields={at: term(old, held.get(at)) for at, old in item.fields.items()},
            cells={at: term(old, held[at]) for at, old in item.cells.items() if at in held},
        )

    named = {
        text: term(start.values.get(text) or Term(f"?{text}"), actual) for text, actual in values.items()
    }
    blocks, statics = (
        {sym: block(sym, b) for sym, b in part.items()} for part in (start.blocks, start.statics)
    )
    return Snapshot(start.values | named, blocks, statics)


def global_block(item: ir.Global) -> Block:
    """The block of a global, before its initial values are stored."""
    if item.variable.name.startswith("$std"):  # What a stream holds is the library's concern.
        return Block("opaque", 0, item.variable.name)
    block = Block("global", item.variable.layout.size, item.variable.name)
    block.fill = None if item.initial is None else 0
    block.foreign, block.constant = item.initial is None, item.constant
    block.text = item.variable.name.startswith("$str")
    return block
