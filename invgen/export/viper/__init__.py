"""`--emit viper`: the program and its proof in Viper."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.c.frontend import Unit
from invgen.export.proof.module import best, build
from invgen.export.viper.printer import RESERVED, Viper
from invgen.inference.outcome import Analysis
from invgen.settings import Settings


def emit(unit: Unit, path: str, analyses: Sequence[Analysis], settings: Settings, infers: bool = True) -> str:
    """If it `infers`, contracts are looked for where the proofs ran a callee in place."""
    proofs = [best(unit, analysis, analyses, settings, infers) for analysis in analyses]
    return Viper(*build(proofs, settings, RESERVED)).text(path)
