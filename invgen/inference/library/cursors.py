"""A pointer to any cell of a tree that an invariant describes, as an iterator holds or a helper is given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from invgen.inference.library import cases
from invgen.logic import unfold
from invgen.logic.formula import Case, Cell, Formula, Segment
from invgen.logic.terms import Term, differ


def placed(formula: Formula, at: Term, layout: str, may_be_leaf: bool, fresh: Callable[[], str]) -> Formula:
    """With `at` pointing to a cell of this layout, in each way. The cases' existentials are not bound."""
    ways = (way for case in formula for way in _ways(case, at, layout, may_be_leaf, fresh))
    return tuple(dict.fromkeys(filter(None, map(cases.solved, ways))))


def _ways(case: Case, at: Term, layout: str, may_be_leaf: bool, fresh: Callable[[], str]) -> Iterator[Case]:
    trees = [a for a in case.atoms if isinstance(a, Segment) and a.shape.layout.name == layout]
    cells = [a.address for a in case.atoms if isinstance(a, Cell) and a.layout.name == layout]
    leaves = {tree.leaf for tree in trees}
    if not trees:  # It is empty, so what should point to a cell points to the sentinel.
        held = (item for a in case.atoms if isinstance(a, Cell) for item in a.fields)
        uses = Counter(case.symbols())
        leaves = {v for field, v in held if field.target == layout and (uses[v.sym] > 1 or v.sym[:1] == "&")}
    for place in sorted(leaves.union(cells)):
        if may_be_leaf or place not in leaves:
            yield cases.joined(case, cases.same((at, place)))
    for tree in filter(unfold.is_whole, trees):
        above = tree.prev and Term(fresh())
        parts = tree._replace(end=at, last=above), tree._replace(start=at, prev=above)
        others = (atom for atom in case.atoms if atom is not tree)
        yield case._replace(facts=(*case.facts, differ(at, tree.leaf)), atoms=(*others, *parts))
