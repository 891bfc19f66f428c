"""Small concrete heaps of a symbolic state. They teach the learner and illustrate failures; none is a bug."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from random import Random

from invgen.heap.sample import Sizes, sample
from invgen.heap.snapshot import Snapshot
from invgen.layout import Layout, untyped
from invgen.logic.formula import Case, Cell, Segment, Shape, counter
from invgen.logic.terms import NULL, Fact, Term, constant, equal
from invgen.prove import memory, solver
from invgen.prove.solver import ANY, TYPE_RANGES, Answer, Definition
from invgen.prove.state import Block, Kind, State, bounds

ENOUGH_CELLS = 80
LONGEST = 6


def _layout(state: State, sym: str) -> Layout:
    block = state.blocks[sym]
    if block.layout.is_typed:
        return block.layout
    pointer = next((scalar for scalar, term, _ in block.slots.values() if scalar.pointer and term.sym), None)
    text = block.text or (not block.zero and memory.string_length(state, sym, 0))
    return untyped(block.layout, None if block.size.sym else block.size.off, pointer, bool(text))


def cell_of(state: State, sym: str, start: int = 0, layout: Layout | None = None) -> Cell:
    """A block, or the part of it from `start` that `layout` covers, as an atom."""
    block: Block = state.blocks[sym]
    size = block.size if layout is None else constant(layout.size)
    layout = layout or _layout(state, sym)
    fields = tuple((f, memory.read(state, sym, start + f.offset, f.scalar)) for f in layout.fields)
    return Cell(Term(sym, block.start + start), layout, size, fields)


class Concretiser:
    """The state's `env` holds the values of names; an address name stands for its variable."""

    def __init__(self, state: State) -> None:
        self.state = state = state.copy()
        named = {key: term for key, term in state.env.items() if isinstance(key, str)}
        self.renaming = {term.sym: Term(text, -term.off) for text, term in named.items() if text[0] == "&"}
        self.names = [text for text in named if text[0] != "&"]
        cells = [
            cell_of(state, sym)
            for sym, block in list(state.blocks.items())
            if block.kind in (Kind.HEAP, Kind.LENT)
        ]
        for sym, block in state.blocks.items():
            if block.kind not in (Kind.HEAP, Kind.LENT) and sym not in self.renaming and sym[0] == "&":
                self.renaming[sym] = Term("#" + sym)
        facts = [*(equal(Term(text), named[text]) for text in self.names), *state.facts]
        self.case = Case((), tuple(facts), (*cells, *state.segments)).instantiate(self.renaming, str)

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
        case = self.case._replace(facts=self.case.facts[len(self.names) :]).instantiate(values, str)
        held = {*names, *case._replace(facts=tuple(facts)).symbols()}
        facts += [f for f in case.facts if all(sym in held or sym[0] == "&" for sym, _ in f.terms)]
        case = case._replace(facts=tuple(facts))
        return case._replace(exists=tuple(sym for sym in case.free() if sym[0] == "#")).instantiate(
            {}, counter("%v")
        )

    def heap(self, sizes: Sizes, rng: Random) -> Snapshot | None:
        case = self._measured(sizes)
        model = case and sample(
            case, self.names, sizes, rng, lambda facts, find: self._solve(facts, find, rng), tries=3
        )
        return model and model.snapshot

    def _measured(self, sizes: Sizes) -> Case | None:
        """The case with a small length for each list, as near to its wish as the facts allow."""
        counted = [segment for segment in self.state.segments if segment.length and segment.length.sym]
        state, facts = self.state.copy(), []
        state.env = {index: segment.length or NULL for index, segment in enumerate(counted)}
        for index, segment in enumerate(counted):
            wish = sizes(segment, 0)
            for length in sorted(range(LONGEST + 1), key=lambda length: abs(length - wish)):
                if (trial := state.copy()).assume(equal(state.env[index], constant(length))):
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
        for choices in plans if self.state.segments else plans[:2]:
            if (snapshot := self.heap(_sizes(choices, rng, thorough), rng)) is not None:
                yield snapshot
                if (cells := cells + len(snapshot.blocks)) > ENOUGH_CELLS * (5 if thorough else 1):
                    return

    def _solve(
        self, facts: Sequence[Fact], find: Callable[[Term], Term], rng: Random
    ) -> dict[str, int] | None:
        """Numbers for the integers that the state constrains. Those that it does not are left as junk."""
        state = self.state
        ranges: dict[str, solver.Range] = {}
        for sym, (low, high) in state.ranges.items():
            now = find(Term(sym))
            known = ranges.get(now.sym, ANY) if now.sym else (0, 0)
            ranges[now.sym] = (max(low - now.off, known[0]), min(high - now.off, known[1]))
            if ranges[now.sym][0] > ranges[now.sym][1]:
                return None
        ranges.pop("", None)
        constraints: list[solver.Constraint] = [
            fact for fact in facts if fact.op != "!=" or any(sym in ranges for sym, _ in fact.terms)
        ]
        held = {find(term).sym for term in state.env.values()}
        held.update(find(term).sym for block in state.blocks.values() for term in block.values())
        for operation, result in state.definitions.items():
            args = tuple(map(find, operation.args))
            if any(not arg.sym or ranges.get(arg.sym, ANY) not in TYPE_RANGES for arg in args[:1]) or len(
                constraints
            ):
                constraints.append(Definition(find(result), operation._replace(args=args)))
        narrowed = [sym for sym in ranges if sym in held and ranges[sym] not in TYPE_RANGES]
        constraints = solver.connected(constraints, held | {find(b.size).sym for b in state.blocks.values()})
        syms = list(dict.fromkeys([*narrowed, *(sym for c in constraints for sym in solver.symbols(c))]))
        return (
            _by_chance(constraints, ranges, syms, rng) or _by_solver(constraints, ranges, syms)
            if syms
            else {}
        )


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
    constraints: Sequence[solver.Constraint],
    ranges: dict[str, solver.Range],
    syms: Sequence[str],
    rng: Random,
) -> dict[str, int] | None:
    """Random numbers near zero or near an end of their range, with what follows from them computed."""
    results = {c.result.sym for c in constraints if isinstance(c, Definition)}
    for _ in range(12):
        values: dict[str, Term] = {}
        for sym in sorted(syms, key=lambda sym: sym in results):
            low, high = ranges.get(sym, ANY)
            centre = min(max(0, low), high)
            number = int(min(max(centre + rng.choice((0, 0, 1, 1, 2, 3, 5, 9, -1, -2, -7)), low), high))
            for c in constraints:
                if isinstance(c, Definition):
                    folded = _folded(c, values) if c.result.sym == sym else None
                    number = number if folded is None else folded - c.result.off
                elif c.op == "==" and (rest := c.substitute(values)).terms == ((sym, 1),):
                    number = -rest.const
            values[sym] = constant(number)
        facts = [fact for sym in syms for fact in bounds(values[sym], ranges.get(sym, ANY))]
        for c in constraints:
            if isinstance(c, Fact):
                facts.append(c.substitute(values))
            elif (folded := _folded(c, values)) is not None:
                facts.append(equal(c.result.substitute(values), constant(folded)))
        if all(fact.holds_at(fact.const) for fact in facts):
            return {sym: value.off for sym, value in values.items()}
    return None


def _folded(definition: Definition, values: dict[str, Term]) -> int | None:
    operation = definition.operation
    return solver.fold(operation._replace(args=tuple(arg.substitute(values) for arg in operation.args)))


def _by_solver(
    constraints: Sequence[solver.Constraint], ranges: dict[str, solver.Range], syms: Sequence[str]
) -> dict[str, int] | None:
    answer, numbers = solver.check(constraints, ranges, syms)
    return numbers if answer is Answer.SAT else None
