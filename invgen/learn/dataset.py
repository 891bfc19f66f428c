"""Formula sets on disk, and the heaps drawn from them.

A set is a folder with one subfolder for each family, holding `train.txt`, `validation.txt` and
`test.txt`: a version line, then one formula a line.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import NamedTuple

from invgen.errors import InputError
from invgen.heap.sample import Model, Sizes, sample
from invgen.layout import POINTER, Field, Layout
from invgen.learn import recipes
from invgen.logic.formula import THIS, Atom, Case, Cell, counter, field_symbol, segment
from invgen.logic.parser import parse_untyped
from invgen.logic.terms import Term, constant
from invgen.storage import read_text, writing

HEADER = "# invgen formulas, version "
VERSION = 1
SPLITS = ("train", "validation", "test")
PROGRAM_FORMULAS = 2500


class Example(NamedTuple):
    text: str
    case: Case
    names: tuple[str, ...]


def generate(folder: str | Path, seed: int = 0) -> None:
    """Write the three families, each split 6:2:2 by formula."""
    rng = Random(seed)
    families = {
        "paper": recipes.paper(),
        "nested": recipes.nested(),
        "programs": recipes.programs(rng, PROGRAM_FORMULAS),
    }
    for family, texts in families.items():
        formulas = list(texts)
        rng.shuffle(formulas)
        cuts = (0, len(formulas) * 6 // 10, len(formulas) * 8 // 10, len(formulas))
        Path(folder, family).mkdir(parents=True, exist_ok=True)
        for split, start, stop in zip(SPLITS, cuts, cuts[1:], strict=False):
            with writing(Path(folder, family, split + ".txt")) as stream:
                print(f"{HEADER}{VERSION}", *formulas[start:stop], sep="\n", file=stream)


def read(folder: str | Path, split: str) -> dict[str, list[Example]]:
    """The formulas of one split, by family."""
    files = sorted(Path(folder).glob(f"*/{split}.txt"))
    families = {file.parent.name: examples for file in files if (examples := list(_examples(file)))}
    if not families:
        raise InputError(
            f"{folder}: no formulas in */{split}.txt; write a set with `invgen generate -o {folder}`"
        )
    return families


def _examples(file: Path) -> Iterable[Example]:
    lines = read_text(file).splitlines()
    numbered = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    if not numbered or not numbered[0][1].startswith(HEADER):
        raise InputError(f"{file}:1: not a formula set: it must start with `{HEADER}{VERSION}`")
    if (version := numbered[0][1].removeprefix(HEADER)) != str(VERSION):
        raise InputError(
            f"{file}:1: formula set version {version}, but this invgen reads {VERSION}; upgrade it"
        )
    for number, text in numbered:
        if not text.startswith("#"):
            try:
                yield example(text)
            except InputError as error:
                raise InputError(f"{file}:{number}: {error}") from error


def example(text: str) -> Example:
    (formula,), scope = parse_untyped(text)
    if len(formula) != 1:
        raise InputError("a formula in a set has one case, with no `||`")
    return Example(text, _typed(formula[0], 0), tuple(sorted(scope.names)))


def heaps(item: Example, count: int, sizes: Sizes, rng: Random) -> list[Model]:
    models = (sample(item.case, item.names, sizes, rng) for _ in range(count))
    return [model for model in models if model]


def _layout(links: Iterable[str], level: int) -> Layout:
    names = [*links, "val"]
    fields = tuple(Field(name, 8 * index, POINTER) for index, name in enumerate(names))
    return Layout(f"struct {'_'.join(names)}{level}", 8 * len(fields), fields)


def _typed(case: Case, level: int) -> Case:
    """Give lists, trees and records a struct type each, and each level of nesting its own, as C code does."""
    levels: dict[str, int] = {}
    for _ in case.atoms:
        for atom in case.atoms:
            own = levels.get(atom.terms()[0].sym, level)
            targets = (
                [(f.name == "val", v) for f, v in atom.fields]
                if isinstance(atom, Cell)
                else [(False, atom.end)]
            )
            levels.update((v.sym, own + deeper) for deeper, v in targets if v.sym and own + deeper > level)
    return case._replace(
        atoms=tuple(_retyped(atom, levels.get(atom.terms()[0].sym, level)) for atom in case.atoms)
    )


def _retyped(atom: Atom, level: int) -> Atom:
    if isinstance(atom, Cell):
        given = {field.name: value for field, value in atom.fields}
        layout = _layout([name for name in ("next", "left", "right") if name in given], level)
        fields = tuple((field, given[field.name]) for field in layout.fields if field.name in given)
        return Cell(atom.address, layout, constant(layout.size), fields)
    layout = _layout([link.name for link in atom.shape.links], level)
    inner = {name: f"{name}/{level}" for name in (THIS, *map(field_symbol, layout.fields))}
    values = {name: Term(sym) for name, sym in inner.items()} | {
        f"%{i}": arg for i, arg in enumerate(atom.args)
    }
    body = tuple(
        _typed(case.instantiate(values, counter(f"%b{level}/")), level + 1) for case in atom.shape.body
    )
    bound = {sym: name for name, sym in inner.items()}
    return segment(layout, layout.fields[:-1], atom.start, atom.end, body=body, bound=bound)
