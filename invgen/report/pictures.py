"""Adds pictures of heaps to a result: samples of each formula, and the last lines of a bug's run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random

from invgen.c.frontend import Unit
from invgen.errors import InputError, Span
from invgen.heap.evaluate import walk
from invgen.heap.sample import Model, Sizes, sample, small
from invgen.ir.points import EXIT, GLOBAL, Name, site
from invgen.layout import Field
from invgen.logic import printer, sorts
from invgen.logic.formula import Case, Cell, Formula, Items
from invgen.logic.parser import parse, parse_contract, words
from invgen.logic.scope import Scope
from invgen.logic.terms import Term, at_most
from invgen.prove.naming import Naming
from invgen.report.rerun import Rerun
from invgen.report.rows import TERMINATOR, UNKNOWN, rows, title
from invgen.results import Box, Picture, Result
from invgen.run import snapshots
from invgen.run.machine import Machine
from invgen.run.memory import Block, Value
from invgen.settings import Settings

MAX_CASES = 8
MAX_BOXES = 24
MAX_LINES = 80
_STEPS_PER_LINE = 25


def illustrated(unit: Unit, result: Result, settings: Settings) -> Result:
    if result.entry is None or result.verdict == "error":
        return result
    naming = Naming(unit.program(result.entry))
    elsewhere = {word for item in result.invariants for word in words(item.formula)}
    ghosts, counts, contracts, invariants = {}, {}, [], []
    for item in result.contracts:
        try:
            scope = naming.scope(((item.function, EXIT),))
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
            scope = scope.with_numbers(counts.get(loop.point[0][0], ()))
            invariants.append(replace(loop, pictures=_samples(parse(loop.formula, scope), scope)))
        except InputError:
            invariants.append(loop)
    bug = result.bug
    if bug and not bug.calls:
        bug = replace(bug, pictures=_film(Rerun(naming.program, bug, settings)))
    span = naming.program.functions[result.entry].span
    return replace(result, span=span, invariants=tuple(invariants), contracts=tuple(contracts), bug=bug)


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
        model = sample(filled, names, _exactly(most), rng, variables=variables) or sample(
            case, names, small(rng), rng, tries=60, variables=variables
        )
        pictures += [_explained(case, model, scope)] if model else []
    return tuple(pictures)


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
    return _cropped(variables, boxes)._replace(legend=tuple(printer.conjuncts(case, scope)))


def _bound(case: Case, model: Model, scope: Scope) -> dict[str, Term]:
    """The cells that the formula calls by a name of its own."""
    values = {name: model.value(Term(sym)) for sym, name in printer.bound_names(case, scope).items()}
    return {name: value for name, value in values.items() if value.sym in model.snapshot.blocks}


def _cropped(variables: list[tuple[str, str, str]], boxes: list[Box]) -> Picture:
    """Keeps the lost blocks and those nearest to a variable, in their order."""
    by_id = {box.id: box for box in boxes}
    near = [box.id for box in boxes if box.state == "lost"][: MAX_BOXES // 2]
    near += [target for _, _, target in variables if target in by_id]
    kept: set[str] = set()
    for id in near:
        if id not in kept and len(kept) < MAX_BOXES:
            kept.add(id)
            near += [target for _, _, target in by_id[id].fields if target in by_id]
    kept.update([box.id for box in boxes if box.id not in kept][: MAX_BOXES - len(kept)])
    return Picture(
        tuple(variables), tuple(box for box in boxes if box.id in kept), hidden=len(boxes) - len(kept)
    )


def _film(rerun: Rerun) -> tuple[tuple[Span, Picture], ...]:
    """The heap after each line. The last one is at the failure."""
    if not rerun.is_faithful:
        return ()
    steps = MAX_LINES * _STEPS_PER_LINE
    spans = [_line(machine) for machine in rerun.last_steps(steps)]
    ends = [index for index in range(1, len(spans) - 1) if spans[index] != spans[index - 1]]
    wanted = {*ends[1 - MAX_LINES :], len(spans) - 1}
    return tuple(
        (spans[index - 1] or rerun.bug.span, _photograph(rerun, machine))
        for index, machine in enumerate(rerun.last_steps(steps))
        if index in wanted
    )


def _line(machine: Machine) -> Span | None:
    return machine.innermost.span if machine.frames else None


def _variables(rerun: Rerun, machine: Machine) -> Iterator[tuple[Name, Value]]:
    """Those of the innermost calls, and the globals. After the entry has returned, what its caller keeps."""
    frames = machine.frames[-3:]
    point = tuple((frame.function.name, frame.pc) for frame in frames) or ((rerun.program.entry, EXIT),)
    for text, name in site(rerun.program, point, ()).names.items():
        if "$" in text or name.kind == "address" or (name.kind == "old" and frames):
            continue
        if name.kind in ("old", "result"):
            if machine.has_caller:
                yield name, machine.result if name.kind == "result" else machine.arguments.get(name.key)
            continue
        held = (machine.globals if name.frame == GLOBAL else frames[name.frame].registers).get(name.key)
        yield name, held if name.kind == "register" or held is None else _contents(held[0], name.field)


def _contents(block: Block, field: Field) -> Value:
    cell = block.remains.get(field.offset)
    return cell[1] if cell else 0 if block.fill == 0 else None


def _photograph(rerun: Rerun, machine: Machine) -> Picture:
    """The live heap, and the freed blocks that something still points to."""
    lost = set(machine.lost())
    blocks = list(machine.memory.heap)
    known = set(blocks)

    def entry(field: Field, value: Value) -> tuple[str, str, str]:
        if value is None or isinstance(value, int):
            text = "unset" if value is None else "NULL" if field.scalar.pointer and not value else str(value)
            return field.name, text, ""
        block, offset = value
        if block.kind != "heap":
            texts: Mapping[str, str] = {"uninitialised": "unset", "opaque": "any"}
            return field.name, texts.get(block.kind, "text" if "$" in block.name else f"&{block.name}"), ""
        if block not in known:
            known.add(block)
            blocks.append(block)
        return field.name, f"{offset:+}" if offset else "", f"@{block.serial}"

    def row(block: Block, field: Field, value: Term) -> tuple[str, str, str]:
        if value in (UNKNOWN, TERMINATOR):
            return field.name, "…" if value == UNKNOWN else value.sym, ""
        is_pointer = value.sym == snapshots.HELD
        return entry(field, block.cells[value.off][1] if is_pointer else None if value.sym else value.off)

    variables = [entry(name.field, value) for name, value in _variables(rerun, machine)]
    boxes = []
    for block in blocks:
        shown = snapshots.outline(block)
        entries = tuple(row(block, field, value) for field, value in (rows(shown) if block.alive else ()))
        box = Box(f"@{block.serial}", title(shown) if block.layout else f"{block.size} bytes", entries)
        boxes.append(box._replace(state="freed" if not block.alive else "lost" if block in lost else "live"))
    return _cropped(variables, sorted(boxes, key=lambda box: int(box.id[1:])))
