"""Runs the prover on SL-COMP's entailment problems and scores it by their `:status`.

python -m benchmarks.entailments [--problems DIR]
"""

import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import click

from invgen.errors import Deadline, OutOfTime
from invgen.inference.entail import Invalid, Valid, decide
from invgen.logic import smtlib
from invgen.report.terminal import table


def mark(path: Path) -> str:
    try:
        answer = decide(*smtlib.read(path), Deadline.after(20))
    except (OutOfTime, smtlib.Inexpressible):
        return "unknown"
    if not isinstance(answer, Valid | Invalid):
        return "unknown"
    valid = re.search(r":status\s+unsat", path.read_text()) is not None
    return "right" if isinstance(answer, Valid) == valid else "wrong"


@click.command(help=__doc__)
@click.option("--problems", type=click.Path(exists=True, path_type=Path), default="../shared/data/sl-comp")
def main(problems: Path) -> None:
    families: dict[str, Counter[str]] = defaultdict(Counter)
    for path in sorted(problems.glob("*/*.smt2")):
        start = time.process_time_ns()
        outcome = mark(path)
        for family in (path.parent.name, f"{path.parent.name}/{path.name.partition('-')[0]}"):
            families[family].update({outcome: 1, "time": time.process_time_ns() - start})
    rows = [
        (name, *(str(counts[key]) for key in ("right", "wrong", "unknown")), f"{counts['time'] / 1e9:.2f}")
        for name, counts in families.items()
    ]
    print(*table([("problems", "right", "wrong", "unknown", "CPU s"), *rows]), sep="\n")
    sys.exit(any(counts["wrong"] for counts in families.values()))


if __name__ == "__main__":
    main()
