"""Whether every heap block is still reachable.

A lost block stays lost, so it is enough to ask wherever a path ends or is cut.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import lru_cache

from invgen.logic import unfold
from invgen.logic.formula import Segment, Shape, field_symbol
from invgen.logic.terms import NULL, Term, equal
from invgen.prove.state import Kind, State

MAX_SPLITS = 200


def leaking(state: State, roots: Iterable[Hashable]) -> State | None:
    """A case of the state in which a block may be lost. These keys and all variables' blocks are roots."""
    roots = list(roots)
    pending = [state]
    for _ in range(MAX_SPLITS):
        if not pending:
            return None
        state = pending.pop()
        lost, doubtful = _unreached(state, [state.env[key] for key in roots if key in state.env])
        if lost and doubtful is not None:
            pending += state.split(equal(doubtful.start, doubtful.end))
        elif lost and not state.is_contradictory():
            return state
    return pending[-1] if pending else None


def remains(state: State) -> bool:
    """Whether some heap block may still be allocated."""
    held = any(block.kind is Kind.HEAP for block in state.blocks.values())
    filled = (not state.proves(equal(segment.start, segment.end)) for segment in state.segments)
    return (held or any(filled)) and not state.is_contradictory()


def discard(state: State, roots: Iterable[Hashable]) -> None:
    """From `H * G` go on with `H`, where nothing leads to `G`. If leaks do not count, any `G` may be given up."""
    reached = {state.env[key].sym for key in roots if key in state.env}
    reached.update(sym for sym, block in state.blocks.items() if block.kind is not Kind.HEAP)
    while True:
        blocks = {sym: block for sym, block in state.blocks.items() if sym in reached}
        segments = [s for s in state.segments if {s.start.sym, (s.last or s.start).sym} & (reached - {""})]
        found = {term.sym for block in blocks.values() for term in block.values()}
        found.update(term.sym for segment in segments for term in segment.terms())
        if found <= reached:
            state.blocks, state.segments = blocks, segments
            return
        reached |= found


def _unreached(state: State, pointers: list[Term]) -> tuple[bool, Segment | None]:
    """Whether something was not reached, and a segment whose emptiness might change that."""
    blocks = {sym: block for sym, block in state.blocks.items() if block.kind is Kind.HEAP}
    pointers += [term for b in state.blocks.values() if b.kind is not Kind.HEAP for term in b.values()]
    unseen, doubtful = dict(enumerate(state.segments)), []
    by_symbol: dict[str, list[int]] = {}
    for index, segment in unseen.items():
        for sym in {segment.start.sym, (segment.last or segment.start).sym}:
            by_symbol.setdefault(sym, []).append(index)
    seen = set()
    while pointers:
        pointer = pointers.pop()
        if not pointer.sym or pointer in seen:
            continue
        seen.add(pointer)
        block = blocks.get(pointer.sym)
        if block is not None and 0 <= pointer.off - block.start < block.extent:
            del blocks[pointer.sym]
            pointers += block.values()
        for index in by_symbol.get(pointer.sym, ()):
            segment = state.segments[index]
            shape, start, end, prev, last = segment[:5]
            if _within(pointer, start, shape.entry, shape) or (
                last and _within(pointer, last, shape.back_entry, shape)
            ):
                if _holds_its_parts(shape):
                    unseen.pop(index, None)
                if state.is_nonempty(segment):
                    pointers += [end, prev or NULL]
                    pointers += [segment.args[arg].plus(amount) for arg, amount in _held_arguments(shape)]
                    continue
                # Empty or not, the start leads to the end, and the last cell back to `prev`.
                pointers += [end] if pointer == start else [prev] if pointer == last and prev else []
                doubtful.append(segment)
    doubtful += [segment for segment in unseen.values() if not state.is_nonempty(segment)]
    return bool(blocks or unseen), next(iter(doubtful), None)


def _within(pointer: Term, at: Term, entry: int, shape: Shape) -> bool:
    return pointer.sym == at.sym and 0 <= pointer.off - at.off + entry < shape.layout.size


@lru_cache(maxsize=10_000)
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


@lru_cache(maxsize=10_000)
def _holds_its_parts(shape: Shape) -> bool:
    """All that the body owns is reachable from the cell, whatever the arguments are."""
    if not any(case.atoms for case in shape.body):
        return True
    base = State()
    base.env["cell"] = at = Term(base.fresh())
    count = sum(sym[1:].isdigit() for sym in {sym for case in shape.body for sym in case.free()})
    args = tuple(Term(base.fresh()) for _ in range(count))
    segment = Segment(shape, at, NULL, Term(base.fresh()) if shape.back else None, args=args)
    for opened in list(unfold.first(segment, base.fresh)):
        state = base.copy()
        if state.add((opened.cell, *opened.body.atoms), opened.body.facts) and leaking(state, ["cell"]):
            return False
    return True
