"""Whole programs and libraries, each a function of its seed. All are safe if allocation never fails."""

from __future__ import annotations

import re
from random import Random

from benchmarks.corpus import lists, trees
from benchmarks.corpus.container import Container, written

_PRELUDE = "#include <stdlib.h>\n#include <string.h>\nint __VERIFIER_nondet_int(void);\n"
_PREFIXES = "jobs", "index", "pool", "queue", "cache", "names"


def _container(rng: Random, operations: int) -> Container:
    (kind,) = rng.choices((lists.linear, lists.ring, trees.tree, trees.table), (12, 2, 5, 1))
    return kind(rng, operations)


def program(seed: int) -> str:
    rng = Random(f"program {seed}")
    texts, opening, steps, closing = [], [], [], []
    for prefix in rng.sample(_PREFIXES, rng.choice((1, 1, 1, 1, 2))):
        container = _container(rng, rng.choice((1, 1, 2, 2, 3)) if not texts else 1)
        place = rng.choice(("stack", "stack", "heap", "heap", "static", "globals"))
        texts.append(written(container, prefix, rng, "static ", place == "globals"))
        header = {"heap": prefix + "_p", "globals": ""}.get(place, f"&{prefix}_v")
        declared = {
            "stack": f"struct {prefix}_box {prefix}_v;",
            "static": f"static struct {prefix}_box {prefix}_v;",
            "heap": f"struct {prefix}_box *{header} = malloc(sizeof *{header});",
        }
        opening.append(f"{declared.get(place, '')} {prefix}_init({header});")
        calls = [f"{prefix}_{name}({header}{', ' * bool(header)}ANY);" for name in container.operations]
        if rng.random() < 0.35:
            steps.append(f"while (ANY) {{ {' else '.join(f'if (ANY) {call}' for call in calls)} }}")
        else:
            steps += [f"while (ANY) {calls[0]}", *calls[1:]]
        closing.append(f"{prefix}_destroy({header});" + f" free({header});" * (place == "heap"))
    return _file([*texts, f"int main(void) {{ {' '.join((*opening, *steps, *closing))} return 0; }}"])


def library(seed: int) -> str:
    rng = Random(f"library {seed}")
    prefix = rng.choice(_PREFIXES)
    text, box = written(_container(rng, 3), prefix, rng, "", False), f"struct {prefix}_box"
    text = re.sub(rf"^(void {prefix}_(init|destroy)\()", r"static \1", text, flags=re.MULTILINE)
    return _file(
        [
            text,
            f"{box} *{prefix}_new(void) {{ {box} *b = malloc(sizeof *b); {prefix}_init(b); return b; }}",
            f"void {prefix}_free({box} *b) {{ {prefix}_destroy(b); free(b); }}",
        ]
    )


def _file(parts: list[str]) -> str:
    """Each statement gets a line, so that each loop has a place of its own."""
    code = "\n".join(parts).replace("ANY", "__VERIFIER_nondet_int()")
    return (
        _PRELUDE
        + re.sub(r"(for \([^)]*\))|([;{}]) +", lambda found: found[1] or found[2] + "\n", code)
        + "\n"
    )
