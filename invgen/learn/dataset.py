"""Formula sets on disk, and the heaps drawn from them.

A set is a folder with one subfolder for each family, holding `train.txt`, `validation.txt` and
`test.txt`: a version line, then one formula a line. One family's folder is a set too.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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
PAYLOADS = "val", "val2", "val3", "val4"
"""The fields that own a structure of another type."""


class Example(NamedTuple):
    text: str
    case: Case
    names: tuple[str, ...]


def families(seed: int = 0) -> dict[str, dict[str, list[str]]]:
    """The formulas of the three recipes, by family and split."""
    rng = Random(seed)
    made = {
        "paper": recipes.paper(),
        "nested": recipes.nested(),
        "programs": recipes.programs(rng, PROGRAM_FORMULAS),
    }
    return {family: divided(texts, rng) for family, texts in made.items()}


def divided(texts: Iterable[str], rng: Random) -> dict[str, list[str]]:
    """Split 6:2:2."""
    formulas = list(texts)
    rng.shuffle(formulas)
    cuts = (0, len(formulas) * 6 // 10, len(formulas) * 8 // 10, len(formulas))
    return {split: formulas[start:stop] for split, start, stop in zip(SPLITS, cuts, cuts[1:], strict=False)}


def generate(folder: str | Path, seed: int = 0) -> None:
    for family, splits in families(seed).items():
        write(Path(folder, family), splits)


def write(folder: Path, splits: Mapping[str, Iterable[str]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for split, texts in splits.items():
        with writing(folder / f"{split}.txt") as stream:
            stream.write(written(texts))


def written(texts: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in (f"{HEADER}{VERSION}", *texts))


def read(folder: str | Path, split: str) -> dict[str, list[Example]]:
    """The formulas of one split, by family."""
    found: dict[str, list[Example]] = {}
    for file in (*Path(folder).glob(f"{split}.txt"), *sorted(Path(folder).glob(f"*/{split}.txt"))):
        if examples := list(_examples(file)):
            found.setdefault(file.absolute().parent.name, []).extend(examples)
    if not found:
        raise InputError(
            f"{folder}: no formulas in {split}.txt or */{split}.txt; write a set with `invgen generate -o DIR`"
        )
    return found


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


def _layout(links: Iterable[str], payloads: Iterable[str], level: int) -> Layout:
    fields = tuple(Field(name, 8 * index, POINTER) for index, name in enumerate((*links, *payloads)))
    return Layout(f"struct {'_'.join(field.name for field in fields)}{level}", 8 * len(fields), fields)


def _typed(case: Case, level: int) -> Case:
    """Give lists, trees and records a struct type each, and each level of nesting its own, as C code does."""
    levels: dict[str, int] = {}
    for _ in case.atoms:
        for atom in case.atoms:
            own = levels.get(atom.terms()[0].sym, level)
            targets = (
                [(f.name in PAYLOADS, v) for f, v in atom.fields]
                if isinstance(atom, Cell)
                else [(False, atom.end)]
            )
            levels.update((v.sym, own + deeper) for deeper, v in targets if v.sym and own + deeper > level)
    used = {field.name for atom in case.atoms if isinstance(atom, Cell) for field, _ in atom.fields}
    payloads = [name for name in PAYLOADS if name == "val" or name in used]
    return case._replace(
        atoms=tuple(_retyped(atom, payloads, levels.get(atom.terms()[0].sym, level)) for atom in case.atoms)
    )


def _retyped(atom: Atom, payloads: list[str], level: int) -> Atom:
    if isinstance(atom, Cell):
        given = {field.name: value for field, value in atom.fields}
        layout = _layout([name for name in ("next", "left", "right") if name in given], payloads, level)
        fields = tuple((field, given[field.name]) for field in layout.fields if field.name in given)
        return Cell(atom.address, layout, constant(layout.size), fields)
    layout = _layout([link.name for link in atom.shape.links], payloads, level)
    inner = {name: f"{name}/{level}" for name in (THIS, *map(field_symbol, layout.fields))}
    values = {name: Term(sym) for name, sym in inner.items()} | {
        f"%{i}": arg for i, arg in enumerate(atom.args)
    }
    body = tuple(
        _typed(case.instantiate(values, counter(f"%b{level}/")), level + 1) for case in atom.shape.body
    )
    bound = {sym: name for name, sym in inner.items()}
    return segment(layout, layout.fields[: -len(payloads)], atom.start, atom.end, body=body, bound=bound)
