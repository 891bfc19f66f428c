"""Adds pictures of heaps to a result: samples of each formula, and the last lines of a bug's run."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from random import Random

from invgen.c.frontend import Unit
from invgen.errors import InputError
from invgen.heap.evaluate import walk
from invgen.heap.sample import Model, Sizes, sample, small
from invgen.ir.points import EXIT
from invgen.kernel.execution.naming import Naming
from invgen.layout import Field
from invgen.logic import printer, sorts
from invgen.logic.formula import Case, Cell, Definition, Formula, Items
from invgen.logic.parser import parse, parse_contract, words
from invgen.logic.predicates import defined, reported
from invgen.logic.scope import Scope
from invgen.logic.terms import Term, at_most
from invgen.report import films
from invgen.report.rerun import Rerun
from invgen.report.rows import TERMINATOR, cropped, rows, title
from invgen.results import Box, Picture, Result
from invgen.settings import Settings

MAX_CASES = 8
_DERIVATIONS = 12
"""Of so many heaps with defined predicates, the clearest is drawn."""


def illustrated(unit: Unit, result: Result, settings: Settings) -> Result:
    if result.entry is None or result.verdict == "error":
        return result
    naming = Naming(unit.program(result.entry))
    elsewhere = {word for item in result.invariants for word in words(item.formula)}
    predicates = _predicates(result, naming)
    ghosts, counts, contracts, invariants = {}, {}, [], []
    for item in result.contracts:
        try:
            scope = naming.scope(((item.function, EXIT),))._replace(predicates=predicates)
            contract = parse_contract(item.requires, item.ensures, scope, elsewhere)
        except InputError:  # An unproved candidate need not be well formed.
            contracts.append(item)
            continue
        ghosts[item.function] = naming.ghosts(item.function, contract.requires)
        counts[item.function] = sorts.numbers(contract, scope)
        contracts.append(replace(item, pictures=tuple(_samples(formula, scope) for formula in contract)))
    for loop in result.invariants:
        try:
            scope = naming.scope(loop.point, ghosts.get(loop.point[0][0], ()))
            scope = scope.with_numbers(counts.get(loop.point[0][0], ()))._replace(predicates=predicates)
            invariants.append(replace(loop, pictures=_samples(parse(loop.formula, scope), scope)))
        except InputError:
            invariants.append(loop)
    bug = result.bug
    if bug and bug.calls:
        bug = replace(bug, pictures=films.of_calls(unit, result, settings))
    elif bug:
        bug = replace(bug, pictures=films.of_run(Rerun(naming.program, bug, settings)))
    span = naming.program.functions[result.entry].span
    structures = tuple(filter(None, (_structure(line, naming, predicates) for line in result.definitions)))
    result = replace(result, invariants=tuple(invariants), contracts=tuple(contracts), structures=structures)
    return replace(result, span=span, bug=bug)


def _predicates(result: Result, naming: Naming) -> dict[str, Definition]:
    try:
        texts = reported(result.definitions).values()
        return defined(((result.file, text) for text in texts), naming.program.layouts)
    except InputError:  # An unproved candidate need not be well formed.
        return {}


def _structure(
    line: str, naming: Naming, predicates: dict[str, Definition]
) -> tuple[str, tuple[Picture, ...]] | None:
    """A defined predicate, or a representation invariant, which is defined under the name of its struct."""
    program, match = naming.program, re.fullmatch(r"(\w+)\((.*?)\) := (.*)", line)
    if not match:
        return None
    layouts = (program.layouts.get(tag + match[1]) for tag in ("struct ", "union ", ""))
    if match[1] in predicates:
        params = predicates[match[1]].params
    elif match[2] == "x" and (layout := next(filter(None, layouts), None)):
        params = (Field("x", 0, program.model.pointer, layout.name),)
    else:
        return None
    known = naming.scope(((program.entry, EXIT),)).names
    names = {text: field for text, field in known.items() if text[0] == "&"} | {p.name: p for p in params}
    scope = Scope(names, program.layouts, predicates=predicates)
    try:
        return line, _samples(parse(match[3], scope), scope)
    except InputError:
        return None


def _samples(formula: Formula, scope: Scope) -> tuple[Picture, ...]:
    """One heap for each case, large enough to show every predicate and range."""
    rng, pictures = Random(0), []
    for case in formula[:MAX_CASES]:
        names, most = case.free(), 3 if len(case.atoms) < 3 else 2
        bases = (scope.names.get(part.base.sym) for part in case.contents if part.base.sym[:1] == "&")
        variables = {
            base.name: layout for base in bases if base and (layout := scope.layouts.get(base.target))
        }
        ranges = (part for part in case.contents if isinstance(part, Items))
        filled = case._replace(facts=(*case.facts, *(at_most(p.low.plus(1), p.high) for p in ranges)))
        tries = range(_DERIVATIONS if case.instances else 1)
        models = filter(
            None, (sample(filled, names, _exactly(most), rng, variables=variables) for _ in tries)
        )
        model = max(models, key=partial(_clarity, case), default=None) or sample(
            case, names, small(rng), rng, tries=60, variables=variables
        )
        pictures += [_explained(case, model, scope)] if model else []
    return tuple(pictures)


def _clarity(case: Case, model: Model) -> tuple[int, int]:
    """Each part should have a cell, and each instance about two."""
    shown = {index for index, _ in _owners(case, model).values()}
    return len(shown), -abs(len(model.snapshot.blocks) - len(case.atoms) - 2 * len(case.instances))


def _exactly(cells: int) -> Sizes:
    return lambda segment, depth: 2 if depth else cells + segment.shape.is_tree


def _owners(case: Case, model: Model) -> dict[str, tuple[int, bool]]:
    """For each block the part of the case that explains it, and whether a cell or an item of that owns it."""
    heap = model.snapshot
    owners: dict[str, tuple[int, bool]] = {}
    held: list[tuple[Term, int]] = []
    for index, atom in enumerate(case.atoms):
        if isinstance(atom, Cell):
            owners[model.value(atom.address).sym] = index, False
            continue
        shape, ends = atom.shape, map(model.value, (atom.start, atom.end, atom.leaf))
        found = walk(
            heap.blocks, shape.layout.name, shape.entry, [link.offset for link in shape.links], *ends
        )
        for sym in found.cells if found else ():
            owners[sym] = index, False
            held += [(value, index) for value in heap.blocks[sym].targets()]
    for index, part in enumerate(case.contents, len(case.atoms)):
        base = model.value(part.base)
        owners.setdefault(base.sym, (index, False))
        if isinstance(part, Items) and (block := heap.block(base.sym)):
            low, high = (
                part.offset + model.value(end).off * part.shape.layout.size for end in (part.low, part.high)
            )
            held += [(value, index) for at, value in block.cells.items() if low <= at < high]
    first = len(case.atoms) + len(case.contents)
    roots = [(model.value(instance.root).sym, instance) for instance in case.instances]
    for index, (root, instance) in enumerate(roots, first):
        work, stops = [root], {sym for sym, _ in roots if sym != root}
        stops.update(model.value(term).sym for term in instance.hole[:1])
        for sym in work:
            block = heap.blocks.get(sym)
            if block and sym not in owners and sym not in stops and block.layout in instance.layouts:
                owners[sym] = index, block.layout != heap.blocks[root].layout
                work += (value.sym for value in block.targets())
    for value, index in held:
        if value.sym not in owners and (block := heap.block(value.sym)):
            owners[value.sym] = index, True
            held += [(inner, index) for inner in block.targets()]
    return owners


def _explained(case: Case, model: Model, scope: Scope) -> Picture:
    blocks, owners = {**model.snapshot.blocks, **model.snapshot.statics}, _owners(case, model)

    def entry(name: str, value: Term, field: Field | None) -> tuple[str, str, str]:
        if value.sym in blocks:
            return name, f"{value.off:+}" if value.off else "", value.sym
        if value.sym:
            return name, value.sym if value.sym[0] == "&" or value == TERMINATOR else "any", ""
        return name, "NULL" if not value.off and field and field.scalar.pointer else str(value.off), ""

    boxes = [
        Box(
            sym,
            title(block),
            tuple(entry(f.name, v, f) for f, v in rows(block)),
            *owners.get(sym, (None, False)),
        )
        for sym, block in blocks.items()
    ]
    variables = [entry(name, value, scope.names.get(name)) for name, value in model.snapshot.values.items()]
    variables += [(sym, "", sym) for sym in blocks if sym[0] == "&"]
    variables += [entry(name, value, None) for name, value in _bound(case, model, scope).items()]
    return cropped(variables, boxes)._replace(legend=tuple(printer.conjuncts(case, scope)))


def _bound(case: Case, model: Model, scope: Scope) -> dict[str, Term]:
    """The cells that the formula calls by a name of its own."""
    values = {name: model.value(Term(sym)) for sym, name in printer.bound_names(case, scope).items()}
    return {name: value for name, value in values.items() if value.sym in model.snapshot.blocks}
