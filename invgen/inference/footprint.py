"""The part of a caller's heap that a call hands over, as snapshots of the callee's entry."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from invgen import ir
from invgen.heap.snapshot import Snapshot
from invgen.inference.strategies import Strategy
from invgen.ir import facts
from invgen.ir.points import REMEMBERED, Site
from invgen.kernel.symbolic import contents, memory
from invgen.kernel.symbolic.offsets import locate
from invgen.kernel.symbolic.state import Block, Kind, Slot, State, Undecided
from invgen.layout import BYTES, Field, Layout
from invgen.learn.detail import Detail
from invgen.learn.roles import Roles
from invgen.logic.formula import SIZEOF
from invgen.logic.terms import NULL, Term, constant

Key = TypeVar("Key")


def ghost_name(parameter: str, back: Field) -> str:
    """The logical variable for what a field of a parameter's cell held on entry."""
    return REMEMBERED + re.sub(r"\W+", "_", f"{parameter}_{back.name.removeprefix('[0]')}").rstrip("_")


def of(
    snapshot: Snapshot,
    program: ir.Program,
    site: Site,
    roles: Roles,
    strategy: Strategy,
    detail: Detail,
    numbers: set[str],
) -> Snapshot:
    """The cells that the callee may reach. Unless the strategy says otherwise, back links lead out of them.

    So do the fields of a parameter's cell that the callee never reads. Both become logical variables.
    So does a pointer to a sentinel in a header or a global, and a header's root that the callee never reads.
    Where arrays are described, so do the sizes that it is given. Their names are added to `numbers`.
    """
    (snapshot,) = roles.sentinels.inert(
        [snapshot], [n.field for n in site.names.values() if n.kind == "memory"]
    )
    backwards, roots = strategy.backwards, list(snapshot.values)
    values, blocks, cut = dict(snapshot.values), dict(snapshot.blocks), dict(snapshot.blocks)
    callee, leaves = program.functions[site.point[0][0]], roles.sentinels.of(snapshot)
    for text, name in site.names.items():
        if name.kind == "memory" and roles.sentinels.is_holder(text):
            values[REMEMBERED + re.sub(r"\W+", "_", text)] = values[text]
        pointer = values[text] if name.kind == "register" else NULL
        if (block := snapshot.blocks.get(pointer.sym)) is None:
            continue
        if pointer in leaves and block.layout.name in roles.sentinels.links:
            continue
        is_header = name.field.target == block.layout.bare or roles.sentinels.is_holder(text)
        for field in _roots(block.layout, roles) if is_header else ():
            ghost, followed = ghost_name(text, field), _read_below(program, callee.name, name.key)
            is_unread = field.offset - pointer.off not in followed
            if is_unread and (pointer in leaves or not _is_kept(program, callee.name, name.key)):
                block = block._replace(fields=block.fields | {field.offset: Term("?" + ghost)})
                blocks[pointer.sym] = cut[pointer.sym] = block
            elif not roles.sentinels.is_holder((block.layout.name, field.offset)):
                continue
            values[ghost] = block.fields[field.offset]
        if backwards:
            continue
        read, spine = _fields_read(callee, name.key), roles[block.layout]
        if spine.back and _only_stored(callee, name.key) == {spine.back.offset - spine.entry}:
            roots.remove(text)
            continue
        for field in block.layout.pointers if block.layout.is_lent and strategy.remember else ():
            values[ghost_name(text, field)] = block.fields[field.offset]
        sizes = {
            f: block.fields[f.offset]
            for f in detail.described(block.layout)
            if not f.scalar.pointer and not pointer.off
        }
        if block.layout.item and not block.layout.is_lent:
            sizes[SIZEOF] = constant(block.size // block.layout.item.size)
        for field in () if block.layout.item else block.layout.pointers:
            held = snapshot.blocks.get(block.fields[field.offset].sym)
            if held and held.layout.item and held.layout.is_typed:
                sizes[field._replace(name=f"{field.name}.{SIZEOF.name}")] = constant(
                    held.size // held.layout.item.size
                )
        for field, size in sizes.items() if detail.arrays else ():
            if not size.sym:
                values[ghost_name(text, field)] = size
                numbers.add(ghost_name(text, field))
        unread = [f for f in spine.links if read is not None and f.offset - pointer.off not in read]
        for field in (*unread, *filter(None, [spine.back])):
            values[ghost_name(text, field)] = block.fields[field.offset]
        blocks[pointer.sym] = block._replace(fields=block.fields | {field.offset: NULL for field in unread})
    kept = reachable(Snapshot(values, blocks, snapshot.statics), roots, roles, backwards)
    outside = {sym: Term("?" + sym) for sym in blocks if sym not in kept}
    blocks = {
        sym: b._replace(fields=_renamed(b.fields, outside), cells=_renamed(b.cells, outside))
        for sym, b in cut.items()
        if sym in kept
    }
    return Snapshot(_renamed(values, outside), blocks, snapshot.statics)


def _roots(header: Layout, roles: Roles) -> list[Field]:
    """Its own fields that point to the cells of a tree with a sentinel."""
    links = roles.sentinels.links
    kinds = {link.target for fields in links.values() for link in fields}
    inner = tuple(path + "." for path, _, kind in header.members if kind in kinds)
    fields = () if header.name in links else header.pointers
    return [field for field in fields if field.target in kinds and not field.name.startswith(inner)]


@lru_cache(maxsize=4096)
def _read_below(program: ir.Program, name: str, key: str) -> frozenset[int]:
    """The offsets that the function and its callees load through a parameter."""
    loads = (
        (i.address, held)
        for function, held in _copies(program, name, key)
        for i in function.code
        if isinstance(i, ir.Load)
    )
    return frozenset(_split(address)[1] for address, held in loads if _split(address)[0] == held)


@lru_cache(maxsize=4096)
def _fields_read(function: ir.Function, key: str) -> frozenset[int] | None:
    """The offsets loaded through a parameter. None if it is also copied, so that more may be."""
    parameter, offsets = ir.Reg(key), set()
    for instruction in function.code:
        operands = list(facts.operands(instruction))
        if isinstance(instruction, ir.Load | ir.Store):
            address, offset = _split(operands[0])
            if address == parameter:
                offsets.update([offset] * isinstance(instruction, ir.Load))
                del operands[0]
        if not isinstance(instruction, ir.Branch | ir.Free | ir.Label) and key in facts.registers(operands):
            return None
    return frozenset(offsets)


@lru_cache(maxsize=4096)
def _only_stored(function: ir.Function, key: str) -> set[int] | None:
    """The offsets of the fields that a parameter is stored in, if that and comparing are all its uses."""
    offsets = set()
    for instruction in function.code:
        if isinstance(instruction, ir.Store) and instruction.value == ir.Reg(key):
            offsets.add(_split(instruction.address)[1])
        elif not isinstance(instruction, ir.Branch) and key in facts.registers(facts.operands(instruction)):
            return None
    return offsets


def _split(address: ir.Expr) -> tuple[ir.Expr, int]:
    if isinstance(address, ir.Offset) and isinstance(address.index, ir.Const):
        return address.base, address.index.value * address.scale
    return address, 0


def _renamed(values: Mapping[Key, Term], renaming: Mapping[str, Term]) -> dict[Key, Term]:
    return {key: value.substitute(renaming) for key, value in values.items()}


def reachable(snapshot: Snapshot, names: Iterable[str], roles: Roles, backwards: bool) -> set[str]:
    """The blocks that these names, and the arrays in variables, lead to."""
    pending, found = [snapshot.values[name].sym for name in names], set()
    pending += [value.sym for sym, block in snapshot.statics.items() for value in block.cells.values()]
    while pending:
        sym = pending.pop()
        if sym not in found and (block := snapshot.blocks.get(sym)):
            found.add(sym)
            back = None if backwards else roles[block.layout].back
            pending += [block.fields[field.offset].sym for field in block.layout.pointers if field != back]
            pending += [
                value.sym
                for at, value in block.cells.items()
                if value.sym and at not in block.layout.by_offset
            ]
    return found


def _is_kept(program: ir.Program, name: str, key: str) -> bool:
    """Whether the function or a callee may store, free or return the pointer that a parameter holds."""
    return any(
        held in facts.operands(instruction)[-1:]
        for function, held in _copies(program, name, key)
        for instruction in function.code
        if isinstance(instruction, ir.Store | ir.Free | ir.Return)
    )


def _copies(program: ir.Program, name: str, key: str) -> Iterator[tuple[ir.Function, ir.Reg]]:
    """The parameter, and the variables here and in callees that it is copied to."""
    pending, seen = [(name, key)], set()
    while pending:
        seen.add(place := pending.pop())
        function, held = program.functions[place[0]], ir.Reg(place[1])
        yield function, held
        for instruction in function.code:
            match instruction:
                case ir.Assign(dst, value) if value == held:
                    pending += {(place[0], dst)} - seen
                case ir.Call(_, ir.Addr(callee), args) if callee in program.functions:
                    passed = zip(program.functions[callee].params, args, strict=False)
                    pending += {(callee, param) for param, arg in passed if arg == held} - seen


def _lend_arrays(state: State, site: Site, program: ir.Program, shared: Container[str]) -> None:
    """A parameter that points into an array gets the rest of it, and a later one may point into that."""
    loans: dict[str, tuple[Term, Term]] = {}
    for text, name in site.names.items():
        place = (
            locate(state, state.env[text]) if name.kind == "register" and name.field.scalar.pointer else None
        )
        if place is None or place[0] in shared:
            continue
        (sym, offset), block = place, state.blocks[place[0]]
        low = state.range(offset)[0]
        array = next((a for a in reversed(block.layout.arrays) if a.offset <= max(low, 0)), None)
        item = program.layouts.get(name.field.target)
        if not array or not block.is_writable or (item and item.size != array.item.size):
            continue
        if (
            not offset.sym
            and not block.layout.item
            and offset.off >= array.stop(block.extent)
            and array.length
        ):
            continue
        if block.kind is Kind.HEAP and offset == NULL and _is_kept(program, site.point[0][0], name.key):
            continue
        if sym not in loans:
            size, start = state.total([(block.size, 1), (offset, -1)]), Term(state.fresh())
            layout = BYTES if array.is_text else array.item.many()
            state.blocks[start.sym], loans[sym] = (
                Block(0, size, Kind.LENT, layout.lent(), {}),
                (start, offset),
            )
            with suppress(Undecided):
                contents.copy(state, start.sym, NULL, sym, offset, size)
        start, origin = loans[sym]
        state.env[text] = state.total([(start, 1), (state.total([(offset, 1), (origin, -1)]), 1)])


def lending(
    state: State, site: Site, program: ir.Program, arrays: bool, sentinels: Container[str] = ()
) -> State:
    """The state with a lent block in place of each variable or field that a parameter points to.

    A member whose type is among the `sentinels` moves with it.
    """
    state, layouts = state.copy(), program.layouts
    shared = {term.sym for key, term in state.env.items() if isinstance(key, str) and key[0] == "&"}
    loans: dict[Term, Term] = {}
    if arrays:
        _lend_arrays(state, site, program, shared)
    for text, name in site.names.items():
        layout = layouts.get(name.field.target) if name.kind == "register" else None
        pointer = state.env[text] if layout else Term("")
        block = state.blocks.get(pointer.sym)
        if (
            not layout
            or not layout.size
            or not block
            or pointer.sym in shared
            or (arrays and block.kind is Kind.LENT and block.layout.item)
            or block.kind in (Kind.CONSTANT, Kind.FUNCTION)
        ):
            continue
        offset = pointer.off - block.start
        is_part = (
            layout.size < block.extent
            and (layout.is_scalar or not layout.name.startswith("struct "))
            and bool(layout.pointers)
        )
        if (block.kind is not Kind.HEAP or is_part) and 0 <= offset <= block.extent - layout.size:
            if pointer not in loans:
                loans[pointer] = Term(state.fresh())
                members = (at for _, at, kind in layout.members if at and kind in sentinels)
                loans.update((pointer.plus(at), loans[pointer].plus(at)) for at in members)
                slots = {
                    f.offset: Slot(f.scalar, memory.read(state, pointer.sym, offset + f.offset, f.scalar))
                    for f in layout.fields
                }
                state.blocks[loans[pointer].sym] = Block(
                    0, Term("", layout.size), Kind.LENT, layout.lent(), slots
                )
            state.env[text] = loans[pointer]
    for sym, block in state.blocks.items():
        state.blocks[sym] = block.changed(lambda term: loans.get(term, term))
    state.segments = [
        segment._replace(
            end=loans.get(segment.end, segment.end),
            prev=segment.prev and loans.get(segment.prev, segment.prev),
            leaf=loans.get(segment.leaf, segment.leaf),
        )
        for segment in state.segments
    ]
    return state
