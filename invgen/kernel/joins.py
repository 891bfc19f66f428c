"""Where paths join: the rules that weaken a state, and the test that it is one that has been followed."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence

from invgen import ir
from invgen.kernel.certificate import Abstract, Forget, Read, Widen, at, require
from invgen.kernel.entailment.goals import Goal
from invgen.kernel.execution.events import Path
from invgen.kernel.symbolic import arithmetic, memory
from invgen.kernel.symbolic.defining import require_fact, require_known
from invgen.kernel.symbolic.keys import Variable
from invgen.kernel.symbolic.state import State
from invgen.layout import Layouts
from invgen.logic.formula import Case, Instance, Ref, Segment
from invgen.logic.scope import Scope
from invgen.logic.terms import NULL, Term
from invgen.logic.validate import validate


def forget(program: ir.Program, path: Path, step: Forget) -> None:
    """A register or some bytes now hold anything. The address of a variable is never forgotten."""
    state, stack = path
    for frame, key in step.registers:
        require(not program.functions[at(stack, frame)[0]].variables[key].in_memory, "this is no register")
        del state.env[frame, key]
    for sym, offset, size in step.bytes:
        state.blocks[sym] = memory.forgotten(state.blocks[sym], offset, size)
    for fact in step.facts:
        del state.facts[fact]


def collect(state: State) -> None:
    """Forget what is known only of symbols that nothing holds any more."""
    held = {term.sym for term in _terms(state)} | state.blocks.keys()
    state.refs = tuple(ref for ref in dict.fromkeys(state.refs) if ref.target.sym and ref.target.sym in held)
    kept = arithmetic.connected(state.constraints(), held)
    held.update(sym for c in kept if c[0] != "!=" for sym in arithmetic.symbols(c))
    useful = {c for c in kept if held.issuperset(arithmetic.symbols(c))}
    state.facts = {fact: None for fact in state.facts if fact in useful}
    state.definitions = {op: value for op, value in state.definitions.items() if (value, op) in useful}
    state.ranges = {sym: limits for sym, limits in state.ranges.items() if sym in held}


def _terms(state: State) -> Iterator[Term]:
    yield from state.env.values()
    for block in state.blocks.values():
        yield block.size
        yield from (slot.value for slot in block.slots.values())
        yield from (term for piece in block.pieces for term in piece.terms())
    for parts in (state.segments, state.instances):
        yield from (term for part in parts for term in part.terms())


def segment_of(state: State, step: Abstract) -> Segment:
    """The one atom of the step's case. It is well formed, and over the state's symbols."""
    case = step.match.case
    segment = case.atoms[0]
    assert isinstance(segment, Segment)
    require(case == Case(atoms=(segment,)), "only a segment is folded at a join")
    _require_fit(state, segment)
    return segment


def abstract(state: State, step: Abstract, goal: Goal) -> None:
    """From `H * F` go on with `P * F`, where the goal has shown `H |- P`."""
    require(all(isinstance(item, int | str) for item in goal.used), "only blocks and segments are folded")
    for fact in step.facts:
        require_fact(state, fact)
        require(state.proves(fact), "a fact at a join is not proved")
    rest = (segment for index, segment in enumerate(state.segments) if index not in goal.used)
    state.segments = [*rest, segment_of(state, step)]
    state.blocks = {sym: block for sym, block in state.blocks.items() if sym not in goal.used}
    state.facts.update(dict.fromkeys(step.facts))


def widen(state: State, step: Widen) -> None:
    """`x == NULL` entails `P(x, NULL)`, with `last == prev`."""
    shape, start = step.shape, Term(state.fresh())
    last = Term(state.fresh()) if shape.back and not shape.is_tree else None
    _require_fit(state, segment := Segment(shape, start, NULL, shape.back and NULL, last))
    require(_exchange(state, step.place, start) == NULL, "only NULL is widened")
    state.segments.append(segment)


def _exchange(state: State, place: Variable | Read, value: Term) -> Term:
    if isinstance(place, Read):
        block, offset = state.blocks[place.block], place.offset.off
        scalar, old, alias = block.slots[offset]
        require(scalar.pointer, "only a pointer is widened")
        state.blocks[place.block] = memory.written(block, offset, scalar, value, alias)
    else:
        require(place[0] >= 0, "this is no register")
        old, state.env[place] = state.env[place], value
    return old


def _require_fit(state: State, segment: Segment) -> None:
    require_known(state, segment.terms())
    names: Mapping = dict.fromkeys(term.sym for term in segment.terms())
    validate((Case(atoms=(segment,)),), Scope(names, Layouts()))


def fingerprint(path: Path, symbols: Sequence[str]) -> Hashable:
    """Equal ones mean the same place and equal states, once each one's `symbols` are numbered in turn."""
    state, referred = path.state, path.state.referred
    names = {sym: Term(f"@{n}") for n, sym in enumerate(symbols) if sym[:1] == "#"}

    def term(value: Term) -> Term:
        return value.substitute(names)

    blocks = frozenset(
        (
            term(Term(sym, b.start)),
            term(b.size),
            b.kind,
            b.layout in referred and b.layout,
            b.zero,
            b.protected,
            tuple(piece.substitute(names) for piece in b.pieces),
            frozenset((offset, s, term(v), alias) for offset, (s, v, alias) in b.slots.items()),
        )
        for sym, b in state.blocks.items()
    )
    parts: list[Segment | Instance | Ref] = [*state.segments, *state.instances, *state.refs]
    parts = [part.substitute(names) for part in parts]
    return (
        path.stack,
        frozenset((key, term(value)) for key, value in state.env.items()),
        blocks,
        state.lost,
        frozenset((part, parts.count(part)) for part in parts),
        frozenset(fact.substitute(names) for fact in state.facts),
        frozenset((term(Term(sym)), limits) for sym, limits in state.ranges.items()),
        frozenset(
            (op[:2], tuple(map(term, op.args)), term(value)) for op, value in state.definitions.items()
        ),
    )
