"""From proved analyses to one module of structs, predicates, lemmas and functions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from invgen.c.frontend import Unit
from invgen.errors import OutOfTime
from invgen.export import Inexpressible
from invgen.export.proof import sightings
from invgen.export.proof.code import Code
from invgen.export.proof.frames import Frames
from invgen.export.proof.language import Apply, Module, Moved, Op, Procedure, type_of, walk
from invgen.export.proof.lemmas import Lemmas
from invgen.export.proof.names import Names
from invgen.export.proof.opening import opened
from invgen.export.proof.record import Node, retrace
from invgen.export.proof.replay import Replay
from invgen.export.proof.restating import unmerged
from invgen.export.proof.theory import Theory
from invgen.export.proof.values import Indexed, Untyped
from invgen.export.shapes import require_flat
from invgen.inference.outcome import Analysis
from invgen.ir.points import entry_of, owner_of
from invgen.kernel.certificate import Source
from invgen.kernel.execution.cuts import IllFormed
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.settings import Settings


class Traced(NamedTuple):
    """A proof with all its steps."""

    naming: Naming
    proof: Proved
    roots: Mapping[Source, list[Node]]
    assumptions: Sequence[str]


def _traced(unit: Unit, analysis: Analysis, settings: Settings, for_tests: bool = False) -> Traced:
    """With `for_tests`, an invariant shows the cells that its loop's test reads."""
    result, proof = analysis
    if proof is None or result.entry is None:
        raise Inexpressible(f"`{result.entry}`, which was not proved")
    naming = Naming(unit.program(result.entry))
    require_flat(naming.program, proof)
    if for_tests and (invariants := opened(naming, proof)) != proof.invariants:
        with suppress(OutOfTime, Inexpressible, IllFormed):
            restated = unmerged(naming, proof, invariants, settings)
            return Traced(naming, restated, retrace(naming, restated, settings), result.assumptions)
    try:
        proof = unmerged(naming, proof, proof.invariants, settings)
        return Traced(naming, proof, retrace(naming, proof, settings), result.assumptions)
    except OutOfTime:
        raise Inexpressible("a proof with too many paths to list within the time limit") from None


def best(
    unit: Unit,
    analysis: Analysis,
    others: Sequence[Analysis],
    settings: Settings,
    infers: bool,
    for_tests: bool = False,
) -> Traced:
    """A restated proof is taken only if it can be exported, and with the program's structs if the first can."""
    chosen = _traced(unit, analysis, settings)
    is_flat = build([chosen], settings, ())[0].is_flat

    def suits(found: Analysis, for_tests: bool = False) -> bool:
        nonlocal chosen
        with suppress(Inexpressible):
            proof = _traced(unit, found, settings, for_tests)
            if build([proof], settings, ())[0].is_flat <= is_flat:
                chosen = proof
                return True
        return False

    if infers:
        from invgen.export.modular import separated

        analysis = separated(unit, analysis, others, settings, suits)
    if for_tests:
        suits(analysis, for_tests=True)
    return chosen


def build(proofs: Sequence[Traced], settings: Settings, reserved: Iterable[str]) -> tuple[Module, Names]:
    """With the program's own structs if they will do, or else with a flat memory, or else with arrays too."""
    with suppress(Untyped):
        module = _build(proofs, settings, names := Names(reserved), False, False)
        if not any(map(_is_untyped, walk(module.parts()))):
            return module, names
    with suppress(Indexed):
        return _build(proofs, settings, names := Names(reserved), True, False), names
    return _build(proofs, settings, names := Names(reserved), True, True), names


def _is_untyped(node: object) -> bool:
    """A verifier knows nothing of how the addresses of different structs compare."""
    if isinstance(node, Op) and node.op in ("==", "!="):
        return len({type_of(node.left).target, type_of(node.right).target} - {None}) > 1
    return isinstance(node, Moved | Apply)


def _build(
    proofs: Sequence[Traced], settings: Settings, names: Names, is_flat: bool, has_arrays: bool
) -> Module:
    model = proofs[0].naming.program.model
    theory = Theory(names, proofs[0].naming.program, is_flat, has_arrays)
    lemmas, replays = Lemmas(theory), dict[str, Replay]()
    framed = [(Frames(theory, naming, proof), roots) for naming, proof, roots, _ in proofs]
    entries = [(frames, roots, frames.program.entry) for frames, roots in framed]
    callees = [(frames, roots, name) for frames, roots in framed for name in frames.proof.contracts]
    for frames, _, owner in (*entries, *callees):
        frames.title(owner)  # Before a variable or a member takes the name.
    for frames, roots, owner in (*entries, *callees):
        if (title := frames.title(owner)) not in replays:
            replays[title] = replay = Replay(frames, lemmas, owner)
            loops = (point for point in frames.proof.invariants if owner_of(point) == owner)
            for point in () if frames.program.functions[owner].is_promised else (entry_of(owner), *loops):
                replay.start(point, roots)
    sightings.settle(theory, (pair for replay in replays.values() for pair in replay.sightings.copies))
    functions = [
        Code(replay, settings).procedure()
        if replay.ghost
        else Procedure(replay.frames.interface(replay.owner).signature, [])
        for replay in sorted(
            replays.values(), key=lambda replay: replay.program.functions[replay.owner].span.line
        )
    ]
    return Module(
        list(theory.structs.values()),
        theory.predicates,
        lemmas.proved,
        functions,
        list(dict.fromkeys(text for proof in proofs for text in proof.assumptions)),
        model.name,
        list(theory.globals.items()),
        theory.scalars,
        list(theory.operations.values()),
        is_flat,
        theory.is_exact,
    )
