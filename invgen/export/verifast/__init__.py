"""`--emit verifast`: the program with its proof in annotations, and a header with the predicates and lemmas."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from invgen.c.frontend import Unit
from invgen.export.proof.module import best, build
from invgen.export.verifast.printer import RESERVED, VeriFast
from invgen.inference.outcome import Analysis
from invgen.settings import Settings

PROGRAM = "// The program"


class Files(NamedTuple):
    comment: str
    support: str
    """The structs, predicates, lemmas and helpers."""
    functions: str

    def single(self) -> str:
        return f"{self.comment}\n\n{self.support}\n\n{PROGRAM}\n\n{self.functions}\n"

    def split(self, stem: str) -> tuple[str, str, str]:
        """The program, and the name and the text of its header."""
        name = re.sub(r"[^\w.+-]", "_", stem, flags=re.ASCII) + ".proof.h"
        guard = "#ifndef INVGEN_PROOF_H\n#define INVGEN_PROOF_H"
        return (
            f'{self.comment}\n\n#include "{name}"\n\n{self.functions}\n',
            name,
            f"{self.comment.splitlines()[0]}\n{guard}\n\n{self.support}\n\n#endif\n",
        )


def emit(
    unit: Unit, path: str, analyses: Sequence[Analysis], settings: Settings, infers: bool = True
) -> Files:
    """If it `infers`, contracts are looked for where the proofs ran a callee in place."""
    proofs = [best(unit, analysis, analyses, settings, infers, for_tests=True) for analysis in analyses]
    return Files(*VeriFast(*build(proofs, settings, RESERVED)).texts(path))
