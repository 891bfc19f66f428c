"""Random concrete heaps that satisfy a formula."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import NamedTuple

from invgen.heap.snapshot import Block, Snapshot
from invgen.logic import unfold
from invgen.logic.formula import Atom, Case, Cell, Segment, counter
from invgen.logic.terms import Fact, Term, constant, equal, linear

Sizes = Callable[[Segment, int], int]
"""How many cells to give a segment at a depth of nesting."""
Solve = Callable[[Sequence[Fact], Callable[[Term], Term]], dict[str, int] | None]
"""Integers that satisfy the facts. The second argument tells what became of any other term."""
MAX_FORCED = 2000
"""How many cells a heap may get beyond the sizes that were wished."""


class Model(NamedTuple):
    snapshot: Snapshot
    value: Callable[[Term], Term]
    """What a term of the case is in this heap."""


def sample(
    case: Case, names: Iterable[str], sizes: Sizes, rng: Random, solve: Solve | None = None, tries: int = 8
) -> Model | None:
    """One heap of the case, with values for `names`. What the case leaves open is junk.

    `sizes` is a wish: a segment is empty, or not, where the facts demand it. None if no try succeeds.
    """
    for _ in range(tries):
        builder = _Builder(sizes, rng)
        if builder.build(case) and builder.settle(solve or builder.guess):
            return builder.model(names)
    return None


class _Builder:
    def __init__(self, sizes: Sizes, rng: Random) -> None:
        self.sizes, self.rng = sizes, rng
        self.fresh = counter("%s")
        self.merged: dict[str, Term] = {}
        self.cells: list[Cell] = []
        self.allocated: set[str] = set()
        self.facts: list[Fact] = []
        self.apart: set[Fact] = set()
        self.final: dict[str, Term] = {}

    def find(self, term: Term) -> Term:
        while term.sym in self.merged:
            term = self.merged[term.sym].plus(term.off)
        return term

    def resolve(self, fact: Fact) -> Fact:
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

    def build(self, case: Case) -> bool:
        pending: list[tuple[Atom, int, int | None]] = []

        def add(atoms: Sequence[Atom], depth: int, facts: Sequence[Fact]) -> bool:
            pending.extend((atom, depth, None) for atom in atoms if isinstance(atom, Segment))
            self.apart.update(fact for fact in facts if fact.op == "!=")
            return self.assume(facts) and all(self.allocate(atom) for atom in atoms if isinstance(atom, Cell))

        if not add(case.atoms, 0, case.facts):
            return False
        forced = 0
        while pending:
            segment, depth, wish = pending.pop()
            assert isinstance(segment, Segment)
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
            if not add((opened.cell, *opened.body.atoms), depth + 1, opened.facts):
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
            return False
        self.allocated.add(sym)
        self.cells.append(cell)
        return True

    def settle(self, solve: Solve) -> bool:
        """Give values to the integers that facts constrain. Distinct addresses differ by themselves."""
        facts = [self.resolve(fact) for fact in self.facts]
        if any(not fact.terms and not fact.holds_at(fact.const) for fact in facts):
            return False
        numbers = solve([fact for fact in facts if fact.terms], self.find)
        if numbers is None:
            return False
        self.merged.update((sym, constant(n)) for sym, n in numbers.items() if not self.is_fixed(sym))
        return True

    def guess(self, facts: Sequence[Fact], find: Callable[[Term], Term]) -> dict[str, int] | None:
        """Solve equations one unknown at a time and try small numbers for the rest."""
        numeric = sorted({sym for fact in facts if fact.op != "!=" for sym, _ in fact.terms})
        for _ in range(40):
            numbers: dict[str, Term] = {}
            for sym in numeric:
                known = [fact.substitute(numbers) for fact in facts if fact.op != "!="]
                exact = [f for f in known if f.op == "==" and f.terms == ((sym, 1),)]
                numbers[sym] = constant(-exact[0].const if exact else self.rng.randint(-1, 8))
            if all(f.terms or f.holds_at(f.const) for f in (fact.substitute(numbers) for fact in facts)):
                return {sym: value.off for sym, value in numbers.items()}
        return None

    def value(self, term: Term) -> Term:
        term = self.find(term)
        if not term.sym or term.sym[0] == "&":
            return term
        if term.sym not in self.final:
            self.final[term.sym] = Term(f"?{len(self.final)}", -term.off)
        return self.final[term.sym].plus(term.off)

    def model(self, names: Iterable[str]) -> Model:
        for number, cell in enumerate(self.cells):
            address = self.find(cell.address)
            self.final[address.sym] = Term(f"@{number}", -address.off)
        blocks = {}
        for number, cell in enumerate(self.cells):
            given = {field.offset: value for field, value in cell.fields}
            fields = {
                f.offset: self.value(given.get(f.offset) or Term(self.fresh())) for f in cell.layout.fields
            }
            size = self.find(cell.size)
            if size.sym:
                self.merged[size.sym] = constant(self.rng.randint(1, 24) - size.off)
            blocks[f"@{number}"] = Block(cell.layout, self.find(size).off, fields)
        values = {name: self.value(Term(name)) for name in names if name[0] != "&"}
        return Model(Snapshot(values, blocks), self.value)


def small(rng: Random, largest: int = 3) -> Sizes:
    """Sizes from 0 to `largest`, smaller for nested structures."""
    return lambda segment, depth: rng.randint(0, max(largest - depth, 2 if depth < 2 else 1))
