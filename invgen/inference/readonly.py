"""Guesses what a callee only reads, so that its caller may keep pointers into it. The checker tests the guess."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache, partial

from invgen import ir
from invgen.heap.snapshot import Snapshot
from invgen.inference import footprint
from invgen.ir import facts, fold, writes
from invgen.kernel.symbolic.pieces import Slice
from invgen.kernel.symbolic.state import Kind, State
from invgen.layout import LITERAL, STREAM, Layout
from invgen.learn.roles import Roles
from invgen.logic.formula import Atom, Cell, Content, Formula, Items, Segment, Shape
from invgen.logic.reading import as_read


@lru_cache(maxsize=1024)
def written(program: ir.Program, name: str) -> frozenset[str] | None:
    """The types that the function or a callee writes through. None if it frees, links or returns anything."""
    result = program.functions[name].result
    return None if result and result.scalar.pointer else _written(program, name)


def _written(program: ir.Program, name: str) -> frozenset[str] | None:
    graph, reached, found = facts.call_graph(program), [name], set[str]()
    for caller in reached:
        reached += sorted((graph[caller] & program.functions.keys()).difference(reached))
        function = program.functions[caller]
        for instruction in function.code:
            roots = [root for root in map(fold.root, writes.targets(instruction)) if isinstance(root, ir.Reg)]
            links = roots and isinstance(instruction, ir.Store) and instruction.type.pointer
            if links or isinstance(instruction, ir.Free):
                return None
            found.update(function.variables[root.var].value.target or "char" for root in roots)
    return frozenset(found)


def _is_spared(layout: Layout, types: Container[str]) -> bool:
    if layout.is_bytes:
        return not any(name in types for name in ("char", "unsigned char", "signed char"))
    names = [(layout.item or layout).bare, *(member for _, _, member in layout.members)]
    return not any(name in types for name in names)


def _layouts(shape: Shape) -> Iterable[Layout]:
    atoms = [atom for case in shape.body for inner in case.nested() for atom in inner.atoms]
    return *[shape.layout] * bool(shape.links), *(
        a.layout if isinstance(a, Cell) else a.shape.layout for a in atoms
    )


def _shape(types: Container[str], shape: Shape) -> Shape:
    layouts = list(_layouts(shape))
    return as_read(shape) if layouts and all(_is_spared(layout, types) for layout in layouts) else shape


def lent(program: ir.Program, requires: Formula) -> Formula:
    """The entry point's precondition, with what it does not write to lent to be read."""
    if (types := _written(program, program.entry)) is None:
        return requires

    def atom(part: Atom) -> Atom:
        if isinstance(part, Segment):
            return part._replace(shape=_shape(types, part.shape))
        is_read = (
            not part.width
            and part.layout not in (LITERAL, STREAM, STREAM.lent())
            and _is_spared(part.layout, types)
        )
        return part._replace(layout=part.layout.read()) if is_read else part

    def content(part: Content) -> Content:
        return part._replace(shape=_shape(types, part.shape)) if isinstance(part, Items) else part

    return tuple(
        case._replace(atoms=tuple(map(atom, case.atoms)), contents=tuple(map(content, case.contents)))
        for case in requires
    )


def marked(state: State, types: Container[str]) -> State:
    """With all that has none of these types lent to be read."""
    state, shape_of = state.copy(), partial(_shape, types)
    state.segments = [segment._replace(shape=shape_of(segment.shape)) for segment in state.segments]
    for sym, block in state.blocks.items():
        pieces = tuple(
            p._replace(shape=shape_of(p.shape)) if isinstance(p, Slice) else p for p in block.pieces
        )
        block = block._replace(pieces=pieces)
        if block.kind in (Kind.HEAP, Kind.LENT) and _is_spared(block.layout, types):
            block = block._replace(kind=Kind.LENT, layout=block.layout.read(), protected=True)
        state.blocks[sym] = block
    return state


def needed(heap: Snapshot, names: Sequence[str], roles: Roles) -> Snapshot:
    """Without the blocks that are only read and that these names do not lead to."""
    if not any(block.layout.is_read for block in heap.blocks.values()):
        return heap
    reached = footprint.reachable(heap, names, roles, backwards=True)
    return heap._replace(
        blocks={s: b for s, b in heap.blocks.items() if s in reached or not b.layout.is_read}
    )
