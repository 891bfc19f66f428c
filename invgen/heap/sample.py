"""Random concrete heaps that satisfy a formula."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from invgen.heap import integers
from invgen.heap.snapshot import Block, Snapshot, is_junk, joined
from invgen.layout import BYTES, LITERAL, Field, Layout
from invgen.logic import definitions, unfold
from invgen.logic.formula import THIS, Case, Cell, Content, Instance, Items, Nul, Ref, Segment, counter
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, equal, linear

Sizes = Callable[[Segment, int], int]
"""How many cells to give a segment at a depth of nesting."""
Solve = Callable[[Sequence[Fact], Callable[[Term], Term], bool], dict[str, int] | None]
"""Integers that satisfy the facts, given what became of any other term, and whether they must be small."""
MAX_FORCED = 2000
"""How many cells a heap may get beyond the sizes that were wished."""
FEW_ITEMS, MAX_ITEMS = 6, 320
"""A longer range than the first is mostly zeros, if it may be. One that may not can have the second many items."""
DEFINED_SIZES = (0, 1, 1, 2, 2, 3, 3, 4, 6)
MAX_STEPS = 200
"""The wishes for how many steps the derivation of a defined predicate has, and how many a heap may have in all."""
_UNKNOWN = Term("?")
"""Stored over zeros that an item does not keep."""


class _Placed(NamedTuple):
    part: Content
    extent: Term | None
    """Of the item that its base starts, if one does."""
    depth: int


class Model(NamedTuple):
    snapshot: Snapshot
    value: Callable[[Term], Term]
    """What a term of the case is in this heap."""
    is_faithful: bool
    """False if memory could not hold it: an item has another width than the block's own, or a zero lies in one."""


def sample(
    case: Case,
    names: Iterable[str],
    sizes: Sizes,
    rng: Random,
    solve: Solve | None = None,
    tries: int = 8,
    variables: Mapping[str, Layout] | None = None,
) -> Model | None:
    """One heap of the case, with values for `names`. What the case leaves open is junk.

    `sizes` is a wish: a segment is empty, or not, where the facts demand it. None if no try succeeds.
    `variables` are those whose arrays are shown, by the symbols of their addresses.
    """
    for _ in range(tries * (4 if case.instances else 1)):
        builder = _Builder(sizes, rng, solve, variables or {})
        if builder.build(case) and builder.settle():
            return builder.model(names)
    return None


class _Builder:
    def __init__(
        self, sizes: Sizes, rng: Random, solve: Solve | None, variables: Mapping[str, Layout]
    ) -> None:
        self.sizes, self.rng, self.solve, self.variables = (
            sizes,
            rng,
            solve or partial(_guess, rng),
            variables,
        )
        self.fresh = counter("%s")
        self.merged: dict[str, Term] = {}
        self.cells: list[Cell] = []
        self.allocated: set[str] = set()
        self.facts: list[Fact] = []
        self.apart: set[Fact] = set()
        self.final: dict[str, Term] = {}
        self.segments: list[tuple[Segment, int, int | None]] = []
        self.contents: list[_Placed] = []
        self.instances: list[tuple[Instance, int]] = []
        self.refs: list[Ref] = []
        """Those four wait to be built."""
        self.stored: list[tuple[Term, int, Term]] = []
        """The address, size and value of what contents put into blocks. A stretch of zeros is one."""
        self.typed: list[tuple[Field, Term]] = []
        self.ends: list[tuple[Term, Term]] = []
        """The address and the place of each terminator."""

    def find(self, term: Term) -> Term:
        while term.sym in self.merged:
            term = self.merged[term.sym].plus(term.off)
        return term

    def resolve(self, fact: Fact) -> Fact:
        if not any(sym in self.merged for sym, _ in fact.terms):
            return fact
        return linear(fact.op, [(self.find(Term(sym)), k) for sym, k in fact.terms], fact.const)

    def is_fixed(self, sym: str) -> bool:
        return not sym or sym[0] == "&" or sym in self.allocated

    def assume(self, facts: Iterable[Fact]) -> bool:
        for fact in facts:
            sides = fact.sides() if fact.op == "==" else None
            if sides is None:
                self.facts.append(fact)
                if not fact.terms and not fact.holds_at(fact.const):
                    return False
                continue
            a, b = self.find(sides[0]), self.find(sides[1])
            if self.is_fixed(a.sym):
                a, b = b, a
            if a.sym == b.sym or self.is_fixed(a.sym):
                if a != b:
                    return False
            else:
                self.merged[a.sym] = b.plus(-a.off)
        return True

    def add(self, case: Case, depth: int, item: tuple[Term, int] | None = None) -> bool:
        self.segments += [(atom, depth, None) for atom in case.atoms if isinstance(atom, Segment)]
        self.refs += case.refs
        self.apart.update(fact for fact in case.facts if fact.op == "!=")
        for part in case.contents:
            self.contents.append(
                _Placed(part, constant(item[1]) if item and part.base == item[0] else None, depth)
            )
        return self.assume(case.facts) and all(
            self.allocate(atom) for atom in case.atoms if isinstance(atom, Cell)
        )

    def build(self, case: Case) -> bool:
        if not self.add(case, 0):
            return False
        self.instances = [(instance, self.rng.choice(DEFINED_SIZES)) for instance in case.instances]
        if not self.build_instances():
            return False
        while self.segments or self.contents:
            if not (self.build_segments() and self.build_contents()):
                return False
        return all(map(self.aim, self.refs))

    def build_instances(self) -> bool:
        """A step is chosen among those that are not plainly false. Once the wish is met, the smallest is."""
        for step, (instance, wish) in enumerate(self.instances):
            is_free = not self.is_fixed(self.find(instance.root).sym)
            apart = {self.resolve(fact).negated() for fact in self.apart}
            ways = [
                way
                for way in definitions.first(instance, self.fresh)
                if (is_free or not way.atoms)
                and all(self.may_hold(fact) and self.resolve(fact) not in apart for fact in way.facts)
            ]
            if not ways or step > MAX_STEPS:
                return False
            self.rng.shuffle(ways)
            way = min(ways, key=lambda way: not way.instances if wish > 0 else len(way.parts()))
            self.instances += [
                (inner, self.rng.randint((wish - 1) // 2, max(wish - 1, 0))) for inner in way.instances
            ]
            if not self.add(way, 1):
                return False
        return True

    def aim(self, ref: Ref) -> bool:
        target = self.find(ref.target)
        options = [NULL, *(self.find(cell.address) for cell in self.cells if cell.layout == ref.layout)]
        if self.is_fixed(target.sym):
            return target in options
        apart = {self.resolve(fact).negated() for fact in self.apart}
        facts = [fact for option in options if (fact := equal(target, option)) not in apart]
        return bool(facts) and self.assume([self.rng.choice(facts)])

    def build_contents(self) -> bool:
        """The ends of all ranges that wait are chosen together, and then their items are made."""
        waiting, self.contents = self.contents, []
        for part, extent, _ in waiting:
            base, unit = self.find(part.base), 1 if isinstance(part, Nul) else part.shape.layout.size
            low, high = (part.place, part.place.plus(1)) if isinstance(part, Nul) else (part.low, part.high)
            sizes = [(c.size, c.layout.unit) for c in self.cells if self.find(c.address) == base]
            sizes += [(constant(self.variables[base.sym].size), 1)] if base.sym in self.variables else []
            self.facts += [at_most(NULL, low), at_most(low, high)]
            for size, factor in [(extent, 1)] if extent else sizes:
                self.facts.append(linear("<=", [(high, unit), (size, -factor)], part.offset))
        ranges = [placed for placed in waiting if isinstance(placed.part, Items)]
        self.ends += [
            (part.base.plus(part.offset), part.place) for part, *_ in waiting if isinstance(part, Nul)
        ]
        ends = {self.find(end).sym for placed in ranges for end in placed.part.terms()[1:3]} - {""}
        if ends and not self.settle(ends):
            return False
        return all(self.build_items(part, depth) for part, _, depth in ranges if isinstance(part, Items))

    def build_items(self, part: Items, depth: int) -> bool:
        shape, stride = part.shape, part.shape.layout.size
        origin, indices = (
            part.base.plus(part.offset),
            range(self.find(part.low).off, self.find(part.high).off),
        )
        chosen: Iterable[int] = indices
        if len(indices) > FEW_ITEMS and (facts := self.when_zero(part)) is not None:
            self.stored.append((origin.plus(indices.start * stride), len(indices) * stride, NULL))
            chosen = {indices[0], indices[-1], self.rng.choice(indices)} if stride > 1 else ()
            if not self.assume(facts):
                return False
        elif len(indices) > MAX_ITEMS:
            return False
        for index in chosen:
            this, fields = origin.plus(index * stride), [(f, Term(self.fresh())) for f in shape.fields]
            self.stored += [(this, stride, _UNKNOWN)] * (chosen is not indices)
            self.typed += fields
            self.stored += [(this.plus(f.offset), f.scalar.size, value) for f, value in fields]
            if not shape.body:
                return False
            body = self.rng.choice(shape.body).instantiate(
                shape.bindings(part.args, this, fields), self.fresh
            )
            if not self.add(body, depth + 1, (this, stride)):
                return False
        return True

    def when_zero(self, part: Items) -> list[Fact] | None:
        """What makes the body true of an item that is all zeros, if anything plainly does."""
        values = part.shape.bindings(part.args, Term(THIS), ((field, NULL) for field in part.shape.fields))
        for case in () if part.shape.uses_address else part.shape.body:
            body = case.instantiate(values, self.fresh)
            empty = (fact for atom in body.atoms if isinstance(atom, Segment) for fact in unfold.empty(atom))
            facts = [*body.facts, *empty]
            is_plain = not body.contents and not any(isinstance(atom, Cell) for atom in body.atoms)
            if is_plain and all(map(self.may_hold, facts)):
                return facts
        return None

    def may_hold(self, fact: Fact) -> bool:
        """False if it is plainly false, or makes a block's address a number."""
        fact = self.resolve(fact)
        addresses = sum(k for sym, k in fact.terms if self.is_fixed(sym))
        return not (addresses and fact.op == "==") if fact.terms else fact.holds_at(fact.const)

    def build_segments(self) -> bool:
        forced, pending = 0, self.segments
        while pending:
            segment, depth, wish = pending.pop()
            size = self.size(segment, self.sizes(segment, depth) if wish is None else wish)
            if size == 0:
                if not self.assume(unfold.empty(segment)):
                    return False
                continue
            if wish == 0 and (forced := forced + 1) > MAX_FORCED:
                return False
            options = list(unfold.first(segment, self.fresh))
            opened = self.rng.choice(options)
            if wish == 0:  # The body demands this cell. Take the case that demands the fewest more.
                opened = min(
                    opened, *options, key=lambda option: sum(fact.op == "!=" for fact in option.facts)
                )
            cuts = sorted(self.rng.randint(0, size - 1) for _ in opened.sides)
            shares = [b - a for a, b in zip([0, *cuts], [*cuts, size - 1], strict=True)]
            pending.extend(
                (part, depth, n) for part, n in zip((opened.rest, *opened.sides), shares, strict=True)
            )
            own = opened.body._replace(facts=opened.facts, atoms=(opened.cell, *opened.body.atoms))
            if not self.add(own, depth + 1):
                return False
        return True

    def size(self, segment: Segment, wish: int) -> int:
        start, end = self.find(segment.start), self.find(segment.end)
        length = segment.length and self.find(segment.length)
        if length and not length.sym and 0 <= length.off <= 1000:
            return length.off
        if start == end or self.is_fixed(start.sym):
            return 0
        cannot_be_empty = equal(segment.start, segment.end).negated() in self.apart
        return max(wish, cannot_be_empty)

    def allocate(self, cell: Cell) -> bool:
        sym = self.find(cell.address).sym
        if self.is_fixed(sym):
            return cell.layout == LITERAL and bool(sym)
        self.allocated.add(sym)
        self.cells.append(cell)
        self.typed += cell.fields
        self.facts += (at_most(NULL, term) for term in (cell.size, cell.width) if term and cell.width)
        if cell.size.sym and (cell.layout.is_many or not cell.layout.is_bytes or cell.layout.is_string):
            self.facts.append(at_most(constant(cell.layout.size or cell.layout.is_string), cell.size))
        return True

    def settle(self, wanted: set[str] | None = None) -> bool:
        """Give values to these integers, or to all that facts constrain. Distinct addresses differ by themselves."""
        facts = list(dict.fromkeys(map(self.resolve, self.facts)))
        if any(not fact.terms and not fact.holds_at(fact.const) for fact in facts):
            return False
        self.facts = [fact for fact in facts if fact.terms]
        constrained = {sym for fact in facts for sym, _ in fact.terms}
        for field, term in (item for item in self.typed if not item[0].scalar.pointer):
            if not (value := self.find(term)).sym and not field.scalar.low <= value.off <= field.scalar.high:
                return False
            if value.sym in constrained:
                facts += [
                    at_most(constant(field.scalar.low), value),
                    at_most(value, constant(field.scalar.high)),
                ]
        bases = self.cursors(facts)
        origins = dict.fromkeys(bases.values(), NULL)
        for index, fact in enumerate(facts if bases else ()):
            if any(sym in bases for sym, _ in fact.terms):
                addresses = linear(
                    "<=",
                    [
                        (Term(bases.get(sym, sym)), k)
                        for sym, k in fact.terms
                        if sym in bases or self.is_fixed(sym)
                    ],
                )
                facts[index] = Fact("==", (), 0) if addresses.terms else fact.substitute(origins)
        numbers = self.solve([fact for fact in facts if fact.terms], self.find, wanted is not None)
        if numbers is None or not numbers.keys() >= (wanted or set()):
            return False
        for sym in numbers if wanted is None else wanted:
            if not self.is_fixed(sym):
                self.merged[sym] = Term(bases.get(sym, ""), numbers[sym])
        return True

    def cursors(self, facts: Sequence[Fact]) -> dict[str, str]:
        """The symbols that equations put at some distance from a block, each with that block's."""
        bases: dict[str, str] = {}
        sums = [fact for fact in facts if fact.op == "==" and len(fact.terms) > 1]
        counted = {sym for fact in facts if fact.op == "<=" and len(fact.terms) == 1 for sym, _ in fact.terms}
        for fact in 2 * sums:
            placed = [(bases.get(sym, sym), k) for sym, k in fact.terms if sym in bases or self.is_fixed(sym)]
            others = [sym for sym, k in fact.terms if len(placed) == 1 and k == -placed[0][1]]
            if others:
                bases[min(others, key=counted.__contains__)] = placed[0][0]
        return bases

    def value(self, term: Term) -> Term:
        term = self.find(term)
        if not term.sym or term.sym[0] == "&":
            return term
        if term.sym not in self.final:
            self.final[term.sym] = Term(f"?{len(self.final)}", -term.off)
        return self.final[term.sym].plus(term.off)

    def model(self, names: Iterable[str]) -> Model:
        symbols = [
            f"{'?!' if cell.layout == LITERAL else '@'}{number}" for number, cell in enumerate(self.cells)
        ]
        for sym, cell in zip(symbols, self.cells, strict=True):
            address = self.find(cell.address)
            self.final[address.sym] = Term(sym, -address.off)
            if (size := self.find(cell.size)).sym:  # Before any field that holds it is filled.
                may_be_empty = cell.layout == BYTES and not self.stored and not self.ends
                length = max(self.rng.randint(-5 if may_be_empty else 1, 24), 0)
                self.merged[size.sym] = constant(length - size.off)
        stored: dict[str, list[tuple[int, int, Term]]] = {}
        ends = ((address.plus(self.find(place).off), 1, NULL) for address, place in self.ends)
        for address, width, value in (*self.stored, *ends):
            at = self.value(address)
            stored.setdefault(at.sym, []).append(
                (at.off, width, value if value is _UNKNOWN else self.value(value))
            )
        blocks, statics = {}, {}
        for sym, cell in zip(symbols, self.cells, strict=True):
            unit = self.find(cell.width).off if cell.width else cell.layout.unit
            block = Block(cell.layout, self.find(cell.size).off * unit, {})
            given = {field.offset: self.value(value) for field, value in cell.fields}
            if cell.layout == LITERAL:
                statics[sym] = self.filled(block, {}, [*stored.get(sym, ()), (block.size - 1, 1, NULL)])
            else:
                blocks[sym] = self.filled(block, given, stored.get(sym, ()))
        for sym, layout in self.variables.items():
            statics[sym] = self.filled(Block(layout, layout.size, {}), {}, stored.get(sym, ()))
        values = {name: self.value(Term(name)) for name in names if name[0] != "&"}
        heap = Snapshot(values, blocks, statics)
        return Model(heap, self.value, all(_holds(heap.block(sym), items) for sym, items in stored.items()))

    def filled(
        self, block: Block, given: Mapping[int, Term], stored: Iterable[tuple[int, int, Term]]
    ) -> Block:
        """Later stores lie over earlier ones."""
        cells: dict[int, Term] = {}
        zeros: list[tuple[int, int]] = []
        for at, size, value in stored:
            if value != NULL:
                zeros = [
                    z for a, b in zeros for z in ((a, min(b, at)), (max(a, at + size), b)) if z[0] < z[1]
                ]
                cells |= {} if value is _UNKNOWN else {at: value}
            else:
                zeros.append((at, at + size))
                cells.pop(at, None)
        block = block._replace(cells=cells, zeros=joined(zeros)) if stored else block
        for field in block.layout.fields:
            known = block.read(field.offset, field.scalar.size) or given.get(field.offset)
            block.fields[field.offset] = known or self.value(Term(self.fresh()))
        return block


def _guess(
    rng: Random, facts: Sequence[Fact], find: Callable[[Term], Term], small: bool
) -> dict[str, int] | None:
    numeric = {sym for fact in facts if fact.op != "!=" for sym, _ in fact.terms}
    among = [fact for fact in facts if numeric.issuperset(dict(fact.terms))]
    return integers.choose(among, {}, sorted(numeric), rng, tries=40)


def _holds(block: Block | None, stored: Iterable[tuple[int, int, Term]]) -> bool:
    """Whether the block can be set up with these stores, as its layout tells the width of each value."""
    if block is None:
        return False
    given = ((f.offset, f.scalar.size, block.fields[f.offset]) for f in block.layout.fields)
    for at, size, value in (*stored, *(item for item in given if not is_junk(item[2]))):
        if value != NULL and value is not _UNKNOWN:
            scalar = block.layout.scalar_at(at)
            if not scalar or scalar.size != size or any(a < at + size and at < b for a, b in block.zeros):
                return False
    return True


def small(rng: Random, largest: int = 3) -> Sizes:
    """Sizes from 0 to `largest`, smaller for nested structures."""
    return lambda segment, depth: rng.randint(0, max(largest - depth, 2 if depth < 2 else 1))
