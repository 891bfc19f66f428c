"""`--emit verifast`: the program as normalised C, with its proof in annotations."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.c.frontend import Unit
from invgen.export.proof.module import build
from invgen.export.proof.names import Names
from invgen.export.verifast.printer import PREFIX, RESERVED, VeriFast
from invgen.inference.outcome import Analysis
from invgen.settings import Settings


def emit(unit: Unit, path: str, analyses: Sequence[Analysis], settings: Settings) -> str:
    names = Names(RESERVED)
    return VeriFast(build(unit, analyses, settings, names, PREFIX), names).text(path)
