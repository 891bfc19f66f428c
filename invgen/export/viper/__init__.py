"""`--emit viper`: the program and its proof in Viper."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.c.frontend import Unit
from invgen.export.proof.module import build
from invgen.export.proof.names import Names
from invgen.export.viper.printer import RESERVED, Viper
from invgen.inference.outcome import Analysis
from invgen.settings import Settings


def emit(unit: Unit, path: str, analyses: Sequence[Analysis], settings: Settings) -> str:
    names = Names(RESERVED)
    return Viper(build(unit, analyses, settings, names), names).text(path)
