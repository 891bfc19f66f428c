"""A pointer to any cell of a tree that an invariant describes, as an iterator holds or a helper is given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from invgen.client.observation import THIS
from invgen.heap.evaluate import satisfies
from invgen.heap.snapshot import Snapshot
from invgen.inference.library import cases
from invgen.layout import Field
from invgen.learn.sentinels import Sentinels
from invgen.logic import unfold
from invgen.logic.formula import Case, Cell, Formula, Segment, counter
from invgen.logic.terms import Term, differ


def of_iterator(
    formula: Formula, nodes: Sequence[tuple[Field, Term]], heaps: Iterable[Snapshot], sentinels: Sentinels
) -> Formula:
    """Just one of the iterator's pointers to cells must always have led to a cell or a leaf. The others may be any."""
    for heap in heaps:
        if own := heap.blocks.get(heap.values[THIS].sym):
            leaves = sentinels.of(heap)
            nodes = [n for n in nodes if (v := own.fields[n[0].offset]).sym in heap.blocks or v in leaves]
    return _placed(formula, nodes[0][1], nodes[0][0].target, True) if len(nodes) == 1 else ()


def of_helper(
    invariant: Formula, header: Field, node: Field, heaps: Sequence[Snapshot], sentinels: Sentinels
) -> Formula | None:
    """Over the names of its two parameters. None unless it held at each of its calls."""
    fresh = counter("%c")
    whole = tuple(case.instantiate({THIS: Term(header.name)}, fresh) for case in invariant)
    may_be_leaf = any(heap.values[node.name] in sentinels.of(heap) for heap in heaps)
    formula = tuple(map(cases.closed, _placed(whole, Term(node.name), node.target, may_be_leaf)))
    return formula if heaps and all(satisfies(heap, formula, junk_is_any=True) for heap in heaps) else None


def _placed(formula: Formula, at: Term, layout: str | None, may_be_leaf: bool) -> Formula:
    """With `at` pointing to a cell of this layout, in each way. The cases' existentials are not bound."""
    ways = (way for case in formula for way in _ways(case, at, layout, may_be_leaf))
    return tuple(dict.fromkeys(filter(None, map(cases.solved, ways))))


def _ways(case: Case, at: Term, layout: str | None, may_be_leaf: bool) -> Iterator[Case]:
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
        above = tree.prev and Term("%above")
        parts = tree._replace(end=at, last=above), tree._replace(start=at, prev=above)
        others = (atom for atom in case.atoms if atom is not tree)
        yield case._replace(facts=(*case.facts, differ(at, tree.leaf)), atoms=(*others, *parts))
