"""From proved analyses to one module of structs, predicates, lemmas and functions."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.c.frontend import Unit
from invgen.errors import OutOfTime
from invgen.export import Inexpressible
from invgen.export.proof.code import Code
from invgen.export.proof.frames import Frames
from invgen.export.proof.language import Module, Procedure
from invgen.export.proof.lemmas import Lemmas
from invgen.export.proof.names import Names
from invgen.export.proof.record import retrace
from invgen.export.proof.replay import Replay
from invgen.export.proof.theory import Theory
from invgen.export.shapes import require_plain
from invgen.inference.outcome import Analysis
from invgen.ir.points import ENTRY
from invgen.prove.naming import Naming
from invgen.settings import Settings


def build(
    unit: Unit, analyses: Sequence[Analysis], settings: Settings, names: Names, prefix: str = ""
) -> Module:
    """`prefix` goes before the name of each function."""
    theory = Theory(names)
    lemmas = Lemmas(theory)
    functions, assumptions = [], list[str]()
    for result, proof in analyses:
        if proof is None or result.entry is None:
            raise Inexpressible(f"`{result.entry}`, which was not proved")
        naming = Naming(unit.program(result.entry))
        require_plain(naming.program, proof)
        try:
            roots = dict(retrace(naming, proof, settings))
        except OutOfTime:
            raise Inexpressible("a proof with too many paths to list within the time limit") from None
        frames = Frames(theory, naming, proof, prefix)
        for owner in dict.fromkeys((result.entry, *proof.contracts)):
            replay = Replay(frames, lemmas, owner)
            signature = frames.interface(owner).signature
            if naming.program.functions[owner].is_promised:
                functions.append(Procedure(signature, []))
                continue
            for point in (((owner, ENTRY),), *(point for point in proof.invariants if point[0][0] == owner)):
                replay.start(point, roots)
            functions.append(Code(replay, settings).procedure())
        assumptions += result.assumptions
    structs = list(theory.structs.values())
    return Module(
        structs,
        theory.predicates,
        lemmas.proved,
        functions,
        list(dict.fromkeys(assumptions)),
        unit.target.model.name,
    )
