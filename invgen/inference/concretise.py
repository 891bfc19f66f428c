"""Small concrete heaps of a symbolic state. They teach the learner and illustrate failures; none is a bug."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from random import Random

from invgen.heap import integers, snapshot
from invgen.heap.sample import Sizes, sample
from invgen.heap.snapshot import Snapshot
from invgen.kernel.symbolic import arithmetic, contents, memory, solver
from invgen.kernel.symbolic.arithmetic import ANY, TYPE_RANGES, Definition
from invgen.kernel.symbolic.offsets import quotient, remainder
from invgen.kernel.symbolic.pieces import ZEROS, Loose, Slice, Text
from invgen.kernel.symbolic.solver import Answer
from invgen.kernel.symbolic.state import Block, Kind, State
from invgen.layout import BYTES, LITERAL, Field, Layout, Scalar, untyped
from invgen.logic.formula import Case, Cell, Content, Items, Nul, Segment, Shape, counter, field_symbol, items
from invgen.logic.reading import is_read
from invgen.logic.terms import NULL, Fact, Term, constant, equal

ENOUGH_CELLS = 80
LONGEST = 6


def _layout(state: State, sym: str) -> Layout:
    block = state.blocks[sym]
    layout = block.layout
    if layout.is_many and remainder(state, [(block.size, 1)], layout.unit) != 0:
        return BYTES
    if layout.is_typed or layout.is_lent:
        return layout
    shapes = [piece.shape for piece in block.slices if piece.shape is not ZEROS]
    if shapes and remainder(state, [(block.size, 1)], shapes[0].layout.size) == 0:
        return shapes[0].layout.many()
    pointer = next((scalar for scalar, term, _ in block.slots.values() if scalar.pointer and term.sym), None)
    is_text = not block.zero and any(contents.zeros_from(state, sym, NULL))
    return untyped(block.layout, None if block.size.sym else block.size.off, pointer, is_text)


def cell_of(state: State, sym: str) -> Cell:
    """A block as an atom."""
    block, layout = state.blocks[sym], _layout(state, sym)
    fields = tuple((f, memory.read(state, sym, f.offset, f.scalar)) for f in layout.fields)
    return Cell(
        Term(sym, block.start), layout, quotient(state, [(block.size, 1)], layout.unit) or NULL, fields
    )


@cache
def _holding(scalar: Scalar) -> Shape:
    """Of an item that equals its argument."""
    field = Field("[0]", 0, scalar)
    body = Case(facts=(equal(Term("own"), Term("given")),))
    return items(
        Layout("value", scalar.size, (field,)), NULL, 0, NULL, NULL, (body,), {"own": field_symbol(field)}
    ).shape


def _contents(state: State, sym: str) -> Iterator[Content]:
    """All that is known of a block's arrays. Zeros come first, since they lie under the rest."""
    block = state.blocks[sym]
    base, slots = Term(sym, block.start), [Loose(constant(at), *slot) for at, slot in block.slots.items()]
    for piece in (*contents.gaps(block), *block.pieces, *slots) if block.layout.arrays else ():
        if isinstance(piece, Text) or (
            isinstance(piece, Loose) and piece.scalar.size == 1 and piece.value == NULL
        ):
            yield Nul(base, 0, piece.stop.plus(-1))
            continue
        if isinstance(piece, Loose):
            if piece.scalar.size == 1:  # If it came out as zero, it would pass for a terminator.
                continue
            piece = Slice(_holding(piece.scalar), piece.start, piece.stop, (piece.value,))
        if (offset := remainder(state, [(piece.start, 1)], piece.stride)) is not None:
            low, high = (quotient(state, [(end.plus(-offset), 1)], piece.stride) for end in piece[1:3])
            if low and high:
                yield Items(piece.shape, base, offset, low, high, piece.args)


def is_string(block: Block) -> bool:
    if block.kind is not Kind.CONSTANT:
        return False
    return block.layout == LITERAL or (
        block.size.off > 0 and memory.known_bytes(block, block.size.off - 1, 1) == 0
    )


def returned(state: State) -> State:
    """Without what goes back to the caller as it was."""
    state = state.copy()
    state.segments = [segment for segment in state.segments if not segment.shape.layout.is_read]
    state.blocks = {
        sym: block._replace(
            pieces=tuple(p for p in block.pieces if not (isinstance(p, Slice) and is_read(p.shape)))
        )
        for sym, block in state.blocks.items()
        if not block.layout.is_read
    }
    for sym, block in state.blocks.items():
        if block.protected:
            state.blocks[sym] = block._replace(slots={}, pieces=())
    return state


class Concretiser:
    """The state's `env` holds the values of names; an address name stands for its variable.

    With `arrays`, or if the state describes some items, the heaps show the contents of arrays.
    """

    def __init__(self, state: State, arrays: bool = False) -> None:
        self.state = state = state.copy()
        self.arrays = arrays or any(
            piece.shape is not ZEROS for b in state.blocks.values() for piece in b.slices
        )
        named = {key: term for key, term in state.env.items() if isinstance(key, str)}
        self.renaming = {term.sym: Term(text, -term.off) for text, term in named.items() if text[0] == "&"}
        self.names = [text for text in named if text[0] != "&"]
        owned = [sym for sym, block in state.blocks.items() if block.kind in (Kind.HEAP, Kind.LENT)]
        cells = [cell_of(state, sym) for sym in owned]
        self.variables: dict[str, Layout] = {}
        self.strings: dict[str, snapshot.Block] = {}
        """The constant ones that have names."""
        for sym, block in state.blocks.items() if self.arrays else ():
            if is_string(block) and sym in self.renaming:
                size = block.size.off
                self.strings[self.renaming[sym].sym] = snapshot.Block(
                    LITERAL, size, {}, {}, ((size - 1, size),)
                )
            elif is_string(block):
                cells.append(Cell(Term(sym, block.start), LITERAL, block.size))
                owned += [sym] * (block.layout == LITERAL)
            elif block.kind is Kind.VARIABLE and block.layout.arrays and sym in self.renaming:
                self.variables[self.renaming[sym].sym] = block.layout
                owned.append(sym)
        known = tuple(part for sym in owned if self.arrays for part in _contents(state, sym))
        for sym, block in state.blocks.items():
            if block.kind not in (Kind.HEAP, Kind.LENT) and sym not in self.renaming and sym[0] == "&":
                self.renaming[sym] = Term("#" + sym)
        facts = [*(equal(Term(text), named[text]) for text in self.names), *state.facts]
        case = Case((), tuple(facts), (*cells, *state.segments), known, tuple(state.instances), state.refs)
        self.case = case.instantiate(self.renaming, str)

    def closed(self, names: Collection[str]) -> Case:
        """The state as a formula over these names, without what it knows of integers beyond equations."""
        values: dict[str, Term] = {}
        facts = []
        for name in (name for name in self.names if name in names):
            term = self.state.env[name].substitute(self.renaming)
            if term.sym[:1] == "#" and term.sym not in values:
                values[term.sym] = Term(name, -term.off)
            else:
                facts.append(equal(Term(name), term.substitute(values)))
        strings = {
            atom.address for atom in self.case.atoms if isinstance(atom, Cell) and atom.layout == LITERAL
        }
        described = (
            part
            for part in self.case.contents
            if part.base not in strings and (isinstance(part, Nul) or part.shape.layout.name != "value")
        )
        case = self.case._replace(
            facts=self.case.facts[len(self.names) :], contents=tuple(described)
        ).instantiate(values, str)
        held = {*names, *case._replace(facts=tuple(facts)).symbols()}
        facts += [f for f in case.facts if all(sym in held or sym[0] == "&" for sym, _ in f.terms)]
        case = case._replace(facts=tuple(facts))
        return case._replace(exists=tuple(sym for sym in case.free() if sym[0] == "#")).instantiate(
            {}, counter("%v")
        )

    def heap(self, sizes: Sizes, rng: Random) -> Snapshot | None:
        solver.spend(len(self.case.atoms))
        case = self._measured(sizes)
        model = case and sample(case, self.names, sizes, rng, partial(self._solve, rng), 3, self.variables)
        if model and self.strings:
            blocks = (*model.snapshot.blocks.values(), *model.snapshot.statics.values())
            held = {
                v.sym for v in (*model.snapshot.values.values(), *(v for b in blocks for v in b.targets()))
            }
            strings = {sym: block for sym, block in self.strings.items() if sym in held}
            return model.snapshot._replace(statics={**model.snapshot.statics, **strings})
        return model and model.snapshot

    def _measured(self, sizes: Sizes) -> Case | None:
        """The case with a small length for each list, as near to its wish as the facts allow."""
        counted = [segment for segment in self.state.segments if segment.length and segment.length.sym]
        state, facts = self.state.copy(), []
        state.env = {str(index): segment.length or NULL for index, segment in enumerate(counted)}
        for index, segment in enumerate(counted):
            wish = sizes(segment, 0)
            for length in sorted(range(LONGEST + 1), key=lambda length: abs(length - wish)):
                if (trial := state.copy()).assume(equal(state.env[str(index)], constant(length))):
                    state = trial
                    facts.append(equal(segment.length or NULL, constant(length)))
                    break
            else:
                return None
        return self.case._replace(facts=(*facts, *self.case.facts))

    def heaps(self, rng: Random, thorough: bool = False) -> Iterator[Snapshot]:
        """Long segments first, since they show the most; then short and mixed ones."""
        plans = (
            ((0, 1, 1, 2),) * 30 if thorough else ((2,), (0,), (1,), (3, 2), (0, 1, 2), (0, 1, 2), (0, 1, 3))
        )
        cells = 0
        for choices in plans if self.state.segments or self.state.instances or self.arrays else plans[:2]:
            if (heap := self.heap(_sizes(choices, rng, thorough), rng)) is not None:
                solver.spend(sum(len(block.fields) for block in heap.blocks.values()) // 8)
                yield heap
                if (cells := cells + len(heap.blocks)) > ENOUGH_CELLS * (5 if thorough else 1):
                    return

    def _solve(
        self, rng: Random, facts: Sequence[Fact], find: Callable[[Term], Term], small: bool
    ) -> dict[str, int] | None:
        """Numbers for the integers that the state constrains. Those that it does not are left as junk."""
        state = self.state
        ranges: dict[str, arithmetic.Range] = {}
        for sym, (low, high) in state.ranges.items():
            now = find(Term(sym))
            known = ranges.get(now.sym, ANY) if now.sym else (0, 0)
            ranges[now.sym] = (max(low - now.off, known[0]), min(high - now.off, known[1]))
            if ranges[now.sym][0] > ranges[now.sym][1]:
                return None
        ranges.pop("", None)
        constraints: list[arithmetic.Constraint] = [
            fact for fact in facts if fact.op != "!=" or any(sym in ranges for sym, _ in fact.terms)
        ]
        held = {find(term).sym for term in state.env.values()}
        held.update(find(term).sym for block in state.blocks.values() for term in block.values())
        for operation, result in state.definitions.items():
            args = tuple(map(find, operation.args))
            is_narrowed = any(not arg.sym or ranges.get(arg.sym, ANY) not in TYPE_RANGES for arg in args[:1])
            if is_narrowed or constraints or self.arrays:
                constraints.append(Definition(find(result), operation._replace(args=args)))
        narrowed = [
            sym
            for sym in ranges
            if sym in held and (ranges[sym] not in TYPE_RANGES or (self.arrays and not ranges[sym][0]))
        ]
        if self.arrays:
            held.update(sym for fact in facts for sym, _ in fact.terms if fact.op != "!=")
            values = [find(term).sym for term in state.env.values()]
            values += [find(term).sym for block in state.blocks.values() for term in block.values()]
            narrowed += [sym for sym in ranges if values.count(sym) > 1]
        constraints = arithmetic.connected(
            constraints, held | {find(b.size).sym for b in state.blocks.values()}
        )
        narrowed += [sym for b in state.blocks.values() if self.arrays and (sym := find(b.size).sym)]
        syms = list(dict.fromkeys([*narrowed, *(sym for c in constraints for sym in arithmetic.symbols(c))]))
        if not syms:
            return {}
        far = rng.choice((0, 0.2, 0.6)) if self.arrays and not small else 0
        return _by_chance(constraints, ranges, syms, rng, far) or _by_solver(constraints, ranges, syms)


def _sizes(choices: Sequence[int], rng: Random, thorough: bool) -> Sizes:
    """Within a structure, one nested structure of each shape may have two cells, so that sizes do not multiply."""
    shown: set[Shape] = set()

    def size(segment: Segment, depth: int) -> int:
        if not depth:
            shown.clear()
        most = 3 if not depth else 2 if thorough or segment.shape not in shown else 1
        count = min(rng.choice(choices), most)
        shown.update([segment.shape] * (count > 1))
        return count

    return size


def _by_chance(
    constraints: Sequence[arithmetic.Constraint],
    ranges: dict[str, arithmetic.Range],
    syms: Sequence[str],
    rng: Random,
    far: float,
) -> dict[str, int] | None:
    """Random numbers near zero or near an end of their range, with what follows from them computed."""
    definitions = [c for c in constraints if isinstance(c, Definition)]

    operands = {arg.sym for c in definitions for arg in c.operation.args}.intersection(syms)

    def forced(limits: integers.Limits) -> dict[str, int]:
        values = {sym: constant(int(limits[sym][0])) for sym in operands if limits[sym][0] == limits[sym][1]}
        folded = ((c.result, _folded(c, values)) for c in definitions)
        return {result.sym: number - result.off for result, number in folded if number is not None}

    results = {c.result.sym for c in definitions}
    found = integers.choose(
        [c for c in constraints if isinstance(c, Fact)],
        ranges,
        syms,
        rng,
        forced,
        operands - results,
        far=far,
    )
    values = {sym: constant(number) for sym, number in (found or {}).items()}
    agree = (_folded(c, values) in (None, c.result.substitute(values).off) for c in definitions)
    return found if found and all(agree) else None


def _folded(definition: Definition, values: dict[str, Term]) -> int | None:
    operation = definition.operation
    return arithmetic.fold(operation._replace(args=tuple(arg.substitute(values) for arg in operation.args)))


def _by_solver(
    constraints: Sequence[arithmetic.Constraint], ranges: dict[str, arithmetic.Range], syms: Sequence[str]
) -> dict[str, int] | None:
    answer, numbers = solver.check(constraints, ranges, syms, exact=False)
    return numbers if answer is Answer.SAT else None
