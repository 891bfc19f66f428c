"""Whether every heap block is still reachable.

A lost block stays lost, so it is enough to ask wherever a path ends or is cut.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from invgen.kernel.certificate import Connection
from invgen.kernel.prover import Prover
from invgen.kernel.symbolic.keys import Key
from invgen.kernel.symbolic.offsets import locate
from invgen.kernel.symbolic.state import Block, Kind, State
from invgen.layout import LITERAL
from invgen.logic import unfold
from invgen.logic.formula import Case, Cell, Definition, Instance, Segment, Shape, field_symbol
from invgen.logic.reading import is_read
from invgen.logic.terms import NULL, Fact, Term, at_most, equal


def remains(state: State) -> bool:
    """Whether some heap block may still be allocated."""
    held = (
        state.lost
        or bool(state.instances)
        or any(b.kind is Kind.HEAP or state.owns_something(b) for b in state.blocks.values())
    )
    filled = (not state.proves(equal(segment.start, segment.end)) for segment in state.segments)
    return held or any(filled)


def discard(state: State, roots: Iterable[Key]) -> None:
    """From `H * G` go on with `H`, where nothing leads to `G`. If leaks do not count, any `G` may be given up."""
    reached = {state.env[key].sym for key in roots if key in state.env}
    reached.update(sym for sym, block in state.blocks.items() if block.kind is not Kind.HEAP)
    reached = reached_from(state, reached)
    state.forget_refs(state.referred)  # Their targets may be among what is given up.
    state.blocks, state.segments = _among(state, reached)
    state.instances = [instance for instance in state.instances if _is_entered(instance, reached)]
    state.lost = False


def reached_from(state: State, reached: set[str]) -> set[str]:
    """These symbols, and those that the blocks and segments at them lead to."""
    while True:
        blocks, segments = _among(state, reached)
        found = {term.sym for block in blocks.values() for term in block.values()}
        found.update(term.sym for segment in segments for term in segment.terms())
        entered = [instance for instance in state.instances if _is_entered(instance, reached)]
        found.update(term.sym for instance in entered for term in instance.terms())
        refs = tuple(ref for ref in state.refs if ref.target.sym in reached)
        for layout in Case(instances=tuple(entered), refs=refs).referred:
            found.update(sym for sym, block in state.blocks.items() if block.layout == layout)
            found.update(p.terms()[0].sym for p in _predicates(state) if layout in p.layouts)
        found.update(place[0] for sym in reached if (place := locate(state, Term(sym))))
        if found <= reached:
            return reached
        reached = reached | found


def _predicates(state: State) -> list[Segment | Instance]:
    return [*state.segments, *state.instances]


def _is_entered(instance: Instance, syms: set[str]) -> bool:
    backs = (instance.hole[index] for index in instance.definition.backs if instance.hole)
    return any(term.sym and term.sym in syms for term in (instance.root, *backs))


def _among(state: State, syms: set[str]) -> tuple[dict[str, Block], list[Segment]]:
    segments = [s for s in state.segments if {s.start.sym, (s.last or s.start).sym} & (syms - {""})]
    return {sym: block for sym, block in state.blocks.items() if sym in syms}, segments


def unreached(prover: Prover, state: State, roots: Iterable[Key]) -> list[Segment | Instance] | None:
    """None if these keys and the variables' blocks lead to all of the heap.

    Otherwise, the predicates for which it might help to know whether they are empty.
    """
    pointers = [state.env[key] for key in roots if key in state.env]
    blocks = {sym: block for sym, block in state.blocks.items() if block.kind is Kind.HEAP}
    pointers += [term for b in state.blocks.values() if b.kind is not Kind.HEAP for term in b.values()]
    unseen, doubtful = dict(enumerate(state.segments)), []
    by_symbol: dict[str, list[int]] = {}
    for index, segment in unseen.items():
        for sym in {segment.start.sym, (segment.last or segment.start).sym}:
            by_symbol.setdefault(sym, []).append(index)
    seen: set[Term] = set()
    unmet, unsure = {i: part for i, part in enumerate(state.instances) if part.root != NULL}, []
    while pointers or (blocks and (pointers := _through_cursors(state, seen, blocks))):
        pointer = pointers.pop()
        if not pointer.sym or pointer in seen:
            continue
        seen.add(pointer)
        block = blocks.get(pointer.sym)
        if block is not None and 0 <= pointer.off - block.start < max(
            block.extent, state.range(block.size)[0]
        ):
            del blocks[pointer.sym]
            pointers += block.values()
        for index, instance in enumerate(state.instances):
            if (onwards := _through(prover, state, instance, pointer)) is not None:
                unmet.pop(index, None)
                unsure.append(instance)
                pointers += onwards
        for index in by_symbol.get(pointer.sym, ()):
            segment = state.segments[index]
            shape, start, end, prev, last = segment[:5]
            if _within(pointer, start, shape.entry, shape) or (
                last and _within(pointer, last, shape.back_entry, shape)
            ):
                if _holds_its_parts(prover, shape):
                    unseen.pop(index, None)
                if state.is_nonempty(segment):
                    pointers += [end, prev or NULL, segment.leaf]  # Some side of a tree ends at its leaf.
                    held = _held_arguments(shape) if segment.args else ()
                    pointers += [segment.args[arg].plus(amount) for arg, amount in held]
                    continue
                # Empty or not, the start leads to the end, and the last cell back to `prev`.
                pointers += [end] if pointer == start else [prev] if pointer == last and prev else []
                doubtful.append(segment)
    unseen = {index: segment for index, segment in unseen.items() if not segment.shape.layout.is_read}
    doubtful += [segment for segment in unseen.values() if not state.is_nonempty(segment)]
    slices = (piece for block in state.blocks.values() if block.pieces for piece in block.slices)
    lost = state.lost or not all(_holds_its_parts(prover, piece.shape) for piece in slices)
    return [*doubtful, *unsure, *unmet.values()] if blocks or unseen or unmet or lost else None


def emptiness(instance: Instance) -> Fact:
    return equal(instance.root, instance.hole[0] if instance.hole else NULL)


def _through(prover: Prover, state: State, instance: Instance, pointer: Term) -> list[Term] | None:
    """What else the pointer leads to, if it leads to all blocks of the instance.

    Empty or not, the root leads to the hole, and a back link at the hole to that of the root. If there is a
    cell, those back links lead to the root too, and its fields to the arguments that they hold.
    """
    definition, args, hole = instance
    found = [args[i] for i in definition.backs if hole and hole[i] == pointer]
    if not (found or pointer == args[0]) or not _is_connected(prover, definition):
        return None
    found += hole[:1] if pointer == args[0] else ()
    if (hole or definition.ends_at_null) and state.proves(emptiness(instance).negated()):
        found += [args[0], *(args[i] for i in definition.held)]
    return found


def _is_connected(prover: Prover, definition: Definition) -> bool:
    """The step of an induction: in each case, of any predicate that it uses, the root leads to every part."""
    for inner in definition.closure:
        for case in inner.cases:
            reached, left = {Term(inner.names[0])}, [*case.atoms, *case.instances]
            while part := next((part for part in left if _is_led_to(part, reached)), None):
                left.remove(part)
                if isinstance(part, Cell):
                    reached.update(value for field, value in part.fields if field.scalar.pointer)
                else:
                    reached.update(part.hole[:1] if isinstance(part, Instance) else [part.end])
            if left or not all(_holds_its_parts(prover, shape) for shape in case.shapes()):
                return False
    return True


def _is_led_to(part: Cell | Segment | Instance, pointers: set[Term]) -> bool:
    start = part.terms()[0]
    if isinstance(part, Cell):
        inside = (0 <= p.off - start.off < max(part.layout.size, 1) for p in pointers if p.sym == start.sym)
        return part.layout == LITERAL or any(inside)
    return start in pointers


def _through_cursors(state: State, pointers: Iterable[Term], blocks: Mapping[str, Block]) -> list[Term]:
    """The starts of those blocks that a pointer is known to lie in, where an offset or a size is not one number."""
    found, state = [], state.copy()  # An offset may get a symbol.
    others = state.blocks.keys() - blocks.keys() | state.ranges.keys()
    for pointer in sorted(p for p in pointers if p.sym not in others):
        sym, offset = locate(state, pointer) or ("", NULL)
        if (
            sym in blocks
            and state.proves(at_most(NULL, offset))
            and state.proves(at_most(offset.plus(1), blocks[sym].size))
        ):
            found.append(Term(sym, blocks[sym].start))
    return [start for start in found if start not in pointers]


def _within(pointer: Term, at: Term, entry: int, shape: Shape) -> bool:
    return pointer.sym == at.sym and 0 <= pointer.off - at.off + entry < shape.layout.size


def _held_arguments(shape: Shape) -> tuple[tuple[int, int], ...]:
    """The arguments, each with an offset, that some field of every cell holds."""
    fields = {field_symbol(field) for field in shape.fields}
    by_case = [
        {
            (int(arg.sym[1:]), arg.off - field.off)
            for fact in case.facts
            if fact.op == "==" and (sides := fact.sides())
            for field, arg in (sides, sides[::-1])
            if field.sym in fields and arg.sym[1:].isdigit()
        }
        for case in shape.body
    ]
    return tuple(sorted(set.intersection(*by_case))) if by_case else ()


def _holds_its_parts(prover: Prover, shape: Shape) -> bool:
    return not shape.owns or is_read(shape) or prover.has(Connection(shape))


def body_is_reachable(prover: Prover, shape: Shape) -> bool:
    """All that the body owns is reachable from the cell, whatever the arguments are."""
    base = State()
    args = tuple(Term(base.fresh()) for sym in shape.mentioned if sym[1:].isdigit())
    if not shape.links:
        return not any(prover.leaking(state, []) for state in base.with_item("cell", shape, args))
    base.env["cell"] = at = Term(base.fresh())
    segment = Segment(shape, at, NULL, Term(base.fresh()) if shape.back else None, args=args)
    for opened in list(unfold.first(segment, base.fresh)):
        state, body = base.copy(), opened.body
        if state.add((opened.cell, *body.atoms), body.facts, body.contents) and prover.leaking(
            state, ["cell"]
        ):
            return False
    return True
