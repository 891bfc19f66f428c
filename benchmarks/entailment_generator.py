"""Random entailments that are valid or nearly so, for each role that a shape can have.

The left side is a chain of cells and segments. The right side joins some neighbours, hides some names,
and is then often damaged in one place.
"""

from __future__ import annotations

import itertools
import random
from typing import NamedTuple

from invgen.layout import INT, POINTER, Field, Layout
from invgen.logic.formula import EMP, THIS, Atom, Case, Cell, Formula, Segment, field_symbol, segment
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal, linear

VAL, NEXT, PREV, OTHER = (
    Field(name, 8 * index, POINTER, "node") for index, name in enumerate(("val", "next", "prev", "other"))
)
KEY = Field("key", 32, INT)
NODE = Layout("node", 40, (VAL, NEXT, PREV, OTHER, KEY))
_OWN = {"this": THIS, **{field.name: field_symbol(field) for field in NODE.fields}}
_VAL, _SHARED, _SENTINEL = Term("val"), Term("s"), Term("z")


def _cell(address: Term, *fields: tuple[Field, Term]) -> Cell:
    return Cell(address, NODE, constant(NODE.size), fields)


def _says(*facts: Fact) -> Formula:
    return (Case(facts=facts),)


def _owns(atom: Atom) -> Formula:
    return (Case(atoms=(atom,)),)


_NOTHING = _says(equal(_VAL, NULL))
NESTED = (
    _owns(segment(NODE, (NEXT,), _VAL)),
    _owns(segment(NODE, (NEXT,), _VAL, _SHARED)),
    _owns(segment(NODE, (NEXT,), _VAL, Term("this"))),
    _owns(_cell(_VAL, (NEXT, NULL))),
    _owns(_cell(_VAL)) + _NOTHING,
    _NOTHING,
)
SHARED = (
    _says(equal(_VAL, _SHARED)),
    _says(differ(_VAL, _SHARED)),
    _says(differ(_VAL, NULL)),
    _says(equal(_VAL, Term("this"))),
    _says(differ(Term("next"), _SHARED)),
    _says(at_most(Term("key"), NULL)),
    _says(equal(Term("key"), NULL)),
    _NOTHING,
    EMP,
)


class Family(NamedTuple):
    links: tuple[Field, ...] = (NEXT,)
    back: Field | None = None
    entry: int = 0
    back_entry: int = 0
    bodies: tuple[Formula, ...] = (EMP,)
    ring: bool = False
    lengths: bool = False
    pieces: int = 3
    cells: int = 4
    """The largest heaps to enumerate."""
    grows: bool = False
    """The right side is a tree, of which the left has one branch."""
    sentinel: bool = False
    """Trees end at `z`, which may be a cell beside them."""

    @property
    def offsets(self) -> list[int]:
        return sorted({0, self.entry, self.back_entry})


FAMILIES = {
    "lists": Family(pieces=4),
    "rings": Family(ring=True),
    "lengths": Family(lengths=True),
    "back links": Family(back=PREV),
    "rings with back links and lengths": Family(back=PREV, ring=True, lengths=True),
    "entry offsets": Family(entry=8),
    "back links to a field": Family(back=PREV, back_entry=8, pieces=2, cells=3),
    "embedded back links": Family(back=PREV, entry=8, back_entry=8, pieces=2, cells=3),
    "trees with holes": Family((NEXT, OTHER), pieces=2, cells=3),
    "trees with parents": Family((NEXT, OTHER), PREV, pieces=2, cells=3),
    "lists as trees": Family(bodies=(_says(equal(Term("other"), NULL)),) * 3 + (EMP,), pieces=2, grows=True),
    "nested bodies": Family(bodies=NESTED, pieces=2),
    "shared arguments": Family(bodies=SHARED, pieces=2, cells=3),
    "trees with sentinels": Family((NEXT, OTHER), pieces=2, cells=3, sentinel=True),
    "trees with sentinels and parents": Family((NEXT, OTHER), PREV, pieces=2, cells=3, sentinel=True),
    "lists as trees with sentinels": Family(
        bodies=(_says(equal(Term("other"), _SENTINEL)), _says(equal(Term("other"), NULL))),
        pieces=2,
        cells=3,
        grows=True,
        sentinel=True,
    ),
}


class Generator:
    def __init__(self, family: Family, seed: str) -> None:
        self.family, self.rng = family, random.Random(seed)
        self.names = (f"t{number}" for number in itertools.count())
        self.body = self.rng.choice(family.bodies)
        self.leaf = _SENTINEL if family.sentinel else NULL

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def some_body(self) -> Formula:
        return self.body if self.chance(0.7) else self.rng.choice(self.family.bodies)

    def segment(self, family: Family, ends: tuple[Term, Term, Term, Term], length: Term | None) -> Segment:
        start, end, prev, last = ends
        back = family.back
        leaf = self.leaf if len(family.links) > 1 else NULL
        if family.sentinel and leaf != NULL and self.chance(0.1):
            leaf = self.rng.choice([NULL, Term("e"), start])
        whole = len(family.links) > 1 and end == leaf and self.chance(0.7)
        return segment(
            *(NODE, family.links, start, end),
            entry=family.entry,
            back=back,
            back_entry=family.back_entry,
            prev=prev if back else None,
            last=last if back and not whole else None,
            length=length,
            leaf=leaf,
            body=EMP if family != self.family and self.family.grows else self.some_body(),
            bound=_OWN,
        )

    def cell(self, at: Term, following: Term, prev: Term) -> Case:
        """One cell of the family, with what it owns."""
        family, this = self.family, at.plus(-self.family.entry)
        fields, atoms = {self.rng.choice(family.links): following}, list[Atom]()
        for link in family.links:
            if link not in fields:
                fields[link] = side = self.leaf if self.chance(0.5) else Term(next(self.names))
                below = this.plus(family.back_entry)
                ends = (side, self.leaf, below, Term(next(self.names)))
                atoms += [self.segment(family, ends, None)] if side != self.leaf else []
        fields |= {family.back: prev} if family.back else {}
        body = self.rng.choice(self.some_body())
        for field in NODE.fields:
            if field.name in body.free() and field not in fields:
                fields[field] = Term(("k" if field == KEY else "") + next(self.names))
        body = body.instantiate({"this": this, **{f.name: v for f, v in fields.items()}}, self.names.__next__)
        return Case((), body.facts, (_cell(this, *fields.items()), *atoms, *body.atoms))

    def entailment(self) -> tuple[Formula, Formula]:
        family, rng = self.family, self.rng
        count = rng.randint(1, family.pieces)
        points = [Term(name) for name in "abcd"[:count]]
        points.append(points[0] if family.ring else rng.choice([self.leaf, self.leaf, Term("e")]))
        explicit = [self.chance(0.4) for _ in range(count)]
        lasts = [Term("p") if self.chance(0.5) else self.leaf]
        for index, is_cell in enumerate(explicit):
            lasts.append(
                points[index].plus(family.back_entry - family.entry) if is_cell else Term(f"l{index}")
            )
        lasts[0] = lasts[-1] if family.ring else lasts[0]
        lengths = [constant(1) if is_cell else Term(f"n{index}") for index, is_cell in enumerate(explicit)]

        def span(i: int, j: int, shape: Family, length: Term) -> Case:
            ends = (points[i], points[j], lasts[i], lasts[j])
            counted = family.lengths and self.chance(0.85)
            return Case(atoms=(self.segment(shape, ends, length if counted else None),))

        pieces = [
            self.cell(points[i], points[i + 1], lasts[i])
            if explicit[i]
            else span(i, i + 1, family, lengths[i])
            for i in range(count)
        ]
        cuts = [
            0,
            *(i for i in range(1, count) if self.chance(0.7 if family.ring and i == 1 else 0.35)),
            count,
        ]
        joined = []
        for i, j in itertools.pairwise(cuts):
            if j == i + 1 and self.chance(0.6):
                joined.append(pieces[i])
                continue
            wider = family._replace(links=(NEXT, OTHER)) if family.grows else family
            shape = wider._replace(back=None) if self.chance(0.1) else wider
            joined.append(span(i, j, shape, Term(f"m{i}")))
            if family.lengths:
                parts = [(Term(f"m{i}"), -1), *((length, 1) for length in lengths[i:j])]
                joined.append(Case((f"m{i}",), (linear(rng.choice(["==", "==", "<=", "even"]), parts),)))
        if family.sentinel and self.chance(0.5):
            pieces, joined = ([*side, Case(atoms=(_cell(_SENTINEL),))] for side in (pieces, joined))
        left, right = _together(pieces), _together(joined)
        left = left._replace(facts=left.facts + tuple(self.fact(left) for _ in range(rng.randint(0, 2))))
        if self.chance(0.15):
            return self.reversed(left, right)
        hidden = [sym for sym in right.free() if sym not in left.free() or self.chance(0.15)]
        right = right._replace(exists=(*right.exists, *hidden))
        if self.chance(0.4):
            left, right = (self.damaged(left), right) if self.chance(0.3) else (left, self.damaged(right))
        if self.chance(0.15):
            split = self.fact(left)
            return (left,), (_with(right, split), _with(self.damaged(right), split.negated()))
        atoms = rng.sample(right.atoms, len(right.atoms))
        return (left,), (right._replace(atoms=tuple(atoms)),)

    def reversed(self, detailed: Case, joined: Case) -> tuple[Formula, Formula]:
        """The prover has to find the pieces inside the joined segments."""
        detailed = detailed._replace(exists=tuple(s for s in detailed.free() if s not in joined.free()))
        return (_with(joined, self.fact(joined)),), (detailed, self.damaged(detailed))

    def pointer(self, case: Case) -> Term:
        return Term(self.rng.choice(["", *(sym for sym in case.free() if sym[0] not in "nmk")]))

    def fact(self, case: Case) -> Fact:
        numbers = [sym for sym in case.free() if sym[0] in "nmk"]
        if numbers and self.chance(0.5):
            parts = [(Term(sym), self.rng.choice([1, -1])) for sym in self.rng.choices(numbers, k=2)]
            op = self.rng.choice(["==", "!=", "<=", "even"])
            return linear(op, parts[: self.rng.randint(1, 2)], self.rng.randint(-2, 1))  # type: ignore[arg-type]
        first, second = self.pointer(case), self.pointer(case)
        second = Term("e") if first == second else second
        return (differ if self.chance(0.8) else equal)(first, second)

    def damaged(self, case: Case) -> Case:
        rng, atoms = self.rng, list(case.atoms)
        if not atoms or self.chance(0.2):
            return _with(case, self.fact(case))
        index, draw = rng.randrange(len(atoms)), rng.random()
        atom = atoms[index]
        if draw < 0.12:
            del atoms[index]
        elif draw < 0.2:
            atoms.append(atom)
        elif draw < 0.4 and isinstance(atom, Segment) and atom.length:
            atoms[index] = atom._replace(length=atom.length.plus(rng.choice([1, -1])))
        else:
            old = rng.choice([term.sym for term in atom.terms() if term.sym[:1] not in "nmk"] or ["a"])
            atoms[index] = atom.substitute(
                {old: self.pointer(case).plus(rng.choice([0, *self.family.offsets]))}
            )
        return case._replace(atoms=tuple(atoms))


def _together(cases: list[Case]) -> Case:
    exists, facts, atoms, *_ = (tuple(itertools.chain(*parts)) for parts in zip(*cases, strict=True))
    return Case(exists, facts, atoms)


def _with(case: Case, fact: Fact) -> Case:
    return case._replace(facts=(*case.facts, fact))
