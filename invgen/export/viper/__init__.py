"""`--emit viper`: the program and its proof in Viper."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.c.frontend import Unit
from invgen.export.proof.module import build, traced
from invgen.export.viper.printer import RESERVED, Viper
from invgen.inference.outcome import Analysis
from invgen.settings import Settings


def emit(unit: Unit, path: str, analyses: Sequence[Analysis], settings: Settings) -> str:
    proofs = [traced(unit, analysis, settings) for analysis in analyses]
    return Viper(*build(proofs, settings, RESERVED)).text(path)
