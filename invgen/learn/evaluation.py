"""Accuracy on test formulas: a prediction counts if it has the same atoms as the formula behind the heaps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from tqdm import tqdm

from invgen.heap.snapshot import Snapshot
from invgen.layout import POINTER, Field
from invgen.learn import dataset, runtime
from invgen.learn.cover import Cover, Learner, Unexplained
from invgen.learn.dataset import Example
from invgen.learn.roles import Roles
from invgen.logic.formula import Atom, Case, Cell, Segment
from invgen.logic.terms import NULL, Term

HEAPS = 16
"""For each prediction."""
SMALL, LARGE = (1, 5), (100, 500)
"""The cells in a structure: as in training, and a hundred times as many."""
PREDICTIONS = 300
"""For each row. A family with fewer formulas is drawn from several times."""
LARGE_PREDICTIONS = 25
BUDGET = 420
"""How many times decoding may start for one formula, counting retries and nested bodies: as for one loop."""


class Row(NamedTuple):
    name: str
    formulas: int
    first_choice: float
    with_search: float


def evaluate(formulas: str | Path, model: str | None = None, seed: int = 0) -> list[Row]:
    loaded, rows = runtime.load(model), []
    for family, examples in dataset.read(formulas, "test").items():
        for label, sizes, repeats in (
            ("", SMALL, max(1, PREDICTIONS // len(examples))),
            (", 100x cells", LARGE, 1),
        ):
            chosen = (examples * repeats)[:PREDICTIONS] if sizes == SMALL else examples[:LARGE_PREDICTIONS]
            rng = Random(seed)
            trials = [
                _trial(item, sizes, loaded, rng)
                for item in tqdm(chosen, family + label, leave=False, disable=None)
            ]
            first, searched = (sum(column) / len(trials) for column in zip(*trials, strict=True))
            rows.append(Row(family + label, len({item.text for item in chosen}), first, searched))
    return rows


def _trial(item: Example, sizes: tuple[int, int], model: runtime.Model | None, rng: Random) -> list[bool]:
    def size(segment: Segment, depth: int) -> int:
        """A small segment is as short as it can be one time in four. Nested structures stay small."""
        if depth:
            return rng.randint(0, 3 if sizes == SMALL else 1 + (rng.random() < 0.1))
        return 0 if sizes == SMALL and rng.random() < 0.25 else rng.randint(*sizes)

    count = HEAPS if sizes == SMALL else HEAPS // 4
    snapshots = [sampled.snapshot for sampled in dataset.heaps(item, count, size, rng)]
    roles = Roles(snapshots)
    return [
        _is_right(item, snapshots, Learner(model, roles, search=search, limit=BUDGET))
        for search in (False, True)
    ]


def _is_right(item: Example, snapshots: Sequence[Snapshot], learner: Learner) -> bool:
    cover = Cover(learner, [Field(name, 0, POINTER) for name in item.names])
    try:
        cover.add(snapshots)
    except Unexplained:
        return False
    return [skeleton(case) for case in cover.formula] == [skeleton(item.case)]


def _folded(case: Case) -> list[Atom]:
    """A cell followed only by unnamed segments is one segment that is not empty, and is counted as such."""
    uses = Counter(term for atom in case.atoms for term in atom.terms())
    unnamed = {
        a.start: a
        for a in case.atoms
        if isinstance(a, Segment) and a.start.sym in case.exists and uses[a.start] == 2
    }
    atoms = list(case.atoms)
    for cell in (atom for atom in case.atoms if isinstance(atom, Cell)):
        owns = any(
            field.name in dataset.PAYLOADS and uses[value] > 1 and value.sym for field, value in cell.fields
        )
        rest = [unnamed.get(value) for field, value in cell.fields if field.name not in dataset.PAYLOADS]
        parts = sorted(filter(None, rest), key=lambda part: part.end != NULL)
        if not owns and parts and len(parts) == len(rest) and all(part.end == NULL for part in parts[:-1]):
            atoms = [atom for atom in atoms if atom != cell and atom not in parts] + [
                parts[-1]._replace(start=cell.address)
            ]
    return atoms


def skeleton(case: Case) -> Hashable:
    """The atoms, whatever their order and the names of the existentials. Pure facts are not predicted."""
    left, numbers = _folded(case), dict[str, int]()

    def term(value: Term) -> Hashable:
        return numbers.setdefault(value.sym, len(numbers)) if value.sym in case.exists else value

    found = []
    while left:
        atom = min(
            left,
            key=lambda a: (
                numbers.get(sym := a.terms()[0].sym, len(case.exists) if sym in case.exists else -1),
                sym,
            ),
        )
        left.remove(atom)
        if isinstance(atom, Cell):
            links = [
                (field.name, term(value))
                for field, value in atom.fields
                if field.name not in dataset.PAYLOADS
            ]
            owned = [
                term(v)
                for f, v in atom.fields
                if f.name in dataset.PAYLOADS and any(a.terms()[0] == v for a in case.atoms)
            ]
            found.append((term(atom.address), *links, *owned))
        else:
            bodies = {skeleton(inner) for inner in atom.shape.body}
            found.append((term(atom.start), term(atom.end), len(atom.shape.links), *bodies))
    return tuple(found)
