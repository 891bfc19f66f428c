"""Random entailments over defined predicates and `ref`s, valid or nearly so.

The left side is a chain of steps and paths of one predicate. The right side joins some of them, perhaps
under a related predicate, and is then often damaged.
"""

from __future__ import annotations

import itertools
import random
from functools import cache

from benchmarks.entailment_generator import NEXT, NODE
from invgen.layout import Layouts
from invgen.logic import definitions
from invgen.logic.formula import Case, Definition, Formula, Instance, Ref, segment
from invgen.logic.predicates import defined
from invgen.logic.terms import NULL, Term, at_most, differ, equal

_LIST = "plain(node *x) := x == NULL || exists y. x |-> {next: y} * plain(y)"
TEXTS = {
    "defined orders": (
        "sorted(node *x, int k) := x == NULL || exists y, m. k <= m * x |-> {next: y, key: m} * sorted(y, m)",
        "rising(node *x, int k) := x == NULL || exists y, m. k < m * x |-> {next: y, key: m} * rising(y, m)",
        "first(node *x, int k) := x == NULL || exists y, m. k <= m * x |-> {next: y, key: k} * first(y, m)",
        "count(node *x, int k) := x == NULL * k == 0 || exists y. x |-> {next: y} * count(y, k - 1)",
        _LIST,
    ),
    "defined tags and back links": (
        "marked(node *x) := x |-> {key: 0} || exists y, k. k > 0 * x |-> {key: k, next: y} * marked(y)",
        "ended(node *x) := x |-> {} || exists y. x |-> {next: y} * ended(y)",
        "both(node *x, node *p) := x == NULL || exists y. x |-> {next: y, prev: p} * both(y, x)",
        "odds(node *x) := exists y. x |-> {next: y} * evens(y)",
        "evens(node *x) := x == NULL || exists y. x |-> {next: y} * odds(y)",
        _LIST,
    ),
    "defined trees and lanes": (
        "forks(node *x) := x == NULL || exists y, z. x |-> {next: y, other: z} * forks(y) * forks(z)",
        "thin(node *x) := x == NULL || exists y. x |-> {next: y, other: NULL} * thin(y)",
        "lane(node *x) := x == NULL || exists y, z. x |-> {next: y, other: z} * plain(y) until plain(z) * lane(z)",
        _LIST,
    ),
    "defined refs": (
        "linked(node *x) := x == NULL || exists y, z. x |-> {next: y, val: z} * ref(z) * linked(y)",
        "own(node *x) := x == NULL || exists y. x |-> {next: y, val: x} * own(y)",
        _LIST,
    ),
}


@cache
def predicates(family: str) -> list[Definition]:
    return list(defined((("", text) for text in TEXTS[family]), Layouts([NODE])).values())


class Generator:
    def __init__(self, family: str, seed: str) -> None:
        self.known, self.rng = predicates(family), random.Random(seed)
        self.numbers = itertools.count()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def args(self, definition: Definition, root: Term) -> tuple[Term, ...]:
        """Those at one root are called alike."""
        names = (f"{'p' if param.scalar.pointer else 'k'}{root.sym}" for param in definition.params[1:])
        return root, *map(Term, names)

    def path(self, definition: Definition, start: Term, end: Term | None) -> Case:
        if definition.name == "plain" and self.chance(0.15):
            return Case(atoms=(segment(NODE, (NEXT,), start, end or NULL),))
        hole = self.args(definition, end) if end else ()
        return Case(instances=(Instance(definition, self.args(definition, start), hole),))

    def step(self, path: Case) -> Case:
        """One way to unfold it, with its integers called so."""
        if not path.instances:
            return path
        ways = definitions.final if path.instances[0].hole and self.chance(0.4) else definitions.first
        way = self.rng.choice(list(ways(path.instances[0], lambda: f"t{next(self.numbers)}")))
        held = [item for cell in way.cells for item in cell.fields] + [
            i for p in way.instances for i in p.typed()
        ]
        names = {
            t.sym: Term("k" + t.sym) for field, t in held if not field.scalar.pointer and t.sym[:1] == "t"
        }
        return way._replace(exists=()).instantiate(names, str)

    def entailment(self) -> tuple[Formula, Formula]:
        rng, given = self.rng, self.rng.choice(self.known)
        wanted = given if self.chance(0.5) else rng.choice(self.known)
        points: list[Term | None] = [*map(Term, "ab"[: rng.randint(1, 2)])]
        points.append(rng.choice([None, None, None, Term("e"), NULL, points[0]]))
        parts = [self.path(given, start or NULL, end) for start, end in itertools.pairwise(points)]
        left = definitions.joined(*(self.step(part) if self.chance(0.35) else part for part in parts))
        right = self.path(wanted, Term("a"), points[-1])
        if len(parts) > 1 and self.chance(0.25):
            right = definitions.joined(self.path(wanted, Term("a"), Term("b")), parts[1])
        if self.chance(0.15):
            left, right = right, left
        if given.referred or self.chance(0.1):
            left, right = (self.referring(side) for side in (left, right))
        left = self.constrained(left) if self.chance(0.4) else left
        right = self.damaged(right) if self.chance(0.35) else right
        hidden = (sym for sym in right.free() if sym not in left.free() or self.chance(0.1))
        return (left,), (right._replace(exists=tuple(hidden)),)

    def pointer(self, case: Case) -> Term:
        return Term(self.rng.choice(["", "q", *(sym for sym in case.free() if sym[0] != "k")]))

    def referring(self, case: Case) -> Case:
        return case._replace(refs=(*case.refs, Ref(NODE, self.pointer(case)))) if self.chance(0.6) else case

    def constrained(self, case: Case) -> Case:
        numbers = [Term(sym) for sym in case.free() if sym[0] == "k"]
        if numbers and self.chance(0.6):
            fact = at_most(self.rng.choice(numbers), self.rng.choice([*numbers, NULL]))
        else:
            fact = (differ if self.chance(0.8) else equal)(self.pointer(case), self.pointer(case))
        return case._replace(facts=(*case.facts, fact))

    def damaged(self, case: Case) -> Case:
        if not case.free() or self.chance(0.3):
            return self.constrained(case)
        old = self.rng.choice(case.free())
        new = Term(old, self.rng.choice([1, -1])) if old[0] == "k" else self.pointer(case)
        return case.instantiate({old: new}, str)
