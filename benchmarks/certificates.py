"""Offers the kernel certificates that it must not accept, and counts those that it does.

Usage: python -m benchmarks.certificates [--count N] [--first FAMILY]

Each family is a generated program that is proved, and those of its mutants that fail in a run. A mutant is offered
the correct program's certificate, and one that was forged for it by a search that has a check switched off. Both are
then damaged again and again: at the step where the kernel stopped, or anywhere in their stored form. A damaged
certificate that gets no less far is damaged further. The correct program gets damaged ones too. Those may still be
proofs, so their invariants are evaluated in runs.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

from msgspec.structs import replace

from benchmarks.array_programs import with_arrays
from benchmarks.checker_vs_runs import GROUP, PROBES, Bench, Borrowed, Trial
from benchmarks.pointer_programs import structure
from invgen.errors import Deadline, InputError, OutOfTime
from invgen.inference import driver, outcome
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.kernel import joins, stored
from invgen.kernel.certificate import Certificate, Clash, Decline, Execute, Join, Merge, Reach, Rejected, Step
from invgen.kernel.entailment import inclusion, rules, segments
from invgen.kernel.execution import leaks
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.prove import merging, search
from invgen.prove.checker import Checker, Found
from invgen.prove.contradiction import refutation
from invgen.prove.matching import Matcher
from invgen.prove.storing import as_data
from invgen.report.terminal import table
from invgen.settings import Settings

ROUNDS = 12
"""How often each certificate is damaged."""
FAULTS: list[tuple[object, str, Any]] = [
    (search, "refutation", lambda state: refutation(state) or []),
    (leaks, "unreached", lambda *_: None),
    (Matcher, "holds", lambda *_: True),
    (segments, "crossing", lambda *_: None),
    (rules, "takes_blocks", lambda *_: True),
    (rules, "predicates_left", lambda *_: iter(())),
    (inclusion, "includes", lambda *_: True),
    (joins, "fingerprint", lambda path, _: path.stack),
]


@contextmanager
def crowded() -> Iterator[None]:
    """Inside, states are weakened at every join."""
    with patch.multiple(merging, MERGE_AFTER=-1, ABSTRACT_AFTER=-1, CROWD=-1):
        yield


def _claimed(state: Any) -> list[Step]:
    return [Clash()] if (steps := refutation(state)) is None else steps


def forged(
    donor: Naming, proof: Proved, written: Written, fault: tuple[object, str, Any]
) -> Certificate | None:
    """What a search makes of the proof's formulas if it has this fault, and calls each dead end a contradiction."""
    annotations = Borrowed(donor, proof, written.naming, None)
    with ExitStack() as stack:
        stack.callback(search.proof_of.cache_clear)
        stack.enter_context(patch.object(search, "refutation", _claimed))
        stack.enter_context(patch.object(*fault))
        if fault[0] is joins:
            stack.enter_context(crowded())
        with suppress(OutOfTime, InputError, LookupError, ValueError):
            found = Checker(written.naming, written.settings, annotations, Deadline.after(1), 2000).verify()
            return found.certificate() if isinstance(found, Found) else None
    return None


class Offer:
    """What the kernel makes of a certificate, and how far it reads."""

    def __init__(self, written: Written, certificate: Certificate) -> None:
        self.program, self.certificate, self.read = written.program, certificate, 0
        self.last: tuple[Any, int] | None = None
        """The source and the index of the last step that it read."""
        proofs: Any = {source: self._watched(source, steps) for source, steps in certificate.proofs.items()}
        self.proof: Proved | None = None
        with suppress(OutOfTime):
            self.proof = outcome.certified(
                written, replace(certificate, proofs=proofs), Deadline.after(1)
            ).proof

    def _watched(self, source: object, steps: Sequence[Step]) -> Iterator[Step]:
        for index, step in enumerate(steps):
            self.read, self.last = self.read + 1, (source, index)
            yield step


def damaged(offer: Offer, rng: random.Random) -> Certificate:
    """Raises `Rejected` if the damage shows in the stored form."""
    certificate = offer.certificate
    if offer.last is None or rng.random() < 0.4:
        return stored.read(_with_changed_row(as_data(certificate), rng), offer.program)
    (source, index), pool = offer.last, [step for steps in certificate.proofs.values() for step in steps]
    steps = list(certificate.proofs[source])
    index = rng.randrange(len(steps)) if offer.proof else max(0, index - int(rng.expovariate(1)))
    alike = [step for step in pool if type(step) is type(steps[index])]
    plain: list[list[Step]] = [
        [],
        [Clash()],
        [Reach()],
        [Decline()],
        [Execute(True)],
        [Join(()), Merge(()), Reach()],
    ]
    new = rng.choice([*plain, [steps[index]], [rng.choice(pool)], [rng.choice(pool)], [rng.choice(alike)]])
    steps[index : index + rng.choice((0, 1, 1, 2, len(steps)))] = new
    return replace(certificate, proofs={**certificate.proofs, source: tuple(steps)})


def _with_changed_row(data: dict[str, Any], rng: random.Random) -> dict[str, Any]:
    """Each type is as likely as another. A value is stored once, so all its uses change together."""
    rows = data["rows"]
    kind = rng.choice(sorted({row[0] for row in rows if len(row) > 1}))
    number = rng.choice([n for n, row in enumerate(rows) if row[0] == kind and len(row) > 1])
    row = rows[number]
    part = row[place := rng.randrange(1, len(row))]
    if kind in ("tuple", "dict", "frozenset") and rng.random() < 0.6:
        row[place : place + 1] = rng.choice([[], [part, part]])
    elif isinstance(part, list):
        row[place] = [rng.choice([n for n in range(number) if rows[n][0] == rows[part[0]][0]])]
    elif isinstance(part, int):
        row[place] = (
            not part if isinstance(part, bool) else rng.choice([part + 1, part - 1, -1 - part, part + 8, 0])
        )
    else:
        others = [other[place] for other in rows if other[0] == kind and len(other) > place]
        row[place] = rng.choice([*others, None, "", f"#{rng.randrange(40)}"])
    return data


def offers(
    written: Written, certificate: Certificate, rng: random.Random, rounds: int
) -> Iterator[Offer | None]:
    """Of the certificate, and then of damaged ones. None stands for one that could not be read."""
    yield (best := Offer(written, certificate))
    for _ in range(rounds):
        try:
            offer = Offer(written, damaged(best, rng))
        except Rejected:
            yield None
            continue
        yield offer
        best = offer if offer.read >= best.read and (offer.proof or not best.proof) else best


def against(
    donor: Naming, proof: Proved, faulty: Written, rng: random.Random, rounds: int = ROUNDS
) -> Counter[str]:
    """Offers a program that fails the proof of its twin, and a forged one."""
    counts = Counter[str]()
    kinds = {"borrowed": proof.certificate, "forged": forged(donor, proof, faulty, rng.choice(FAULTS))}
    for kind, certificate in kinds.items():
        for number, offer in enumerate(offers(faulty, certificate, rng, rounds) if certificate else ()):
            counts["damaged, for a faulty program" if number else kind] += 1
            counts["unreadable"] += offer is None
            counts["false proofs"] += bool(offer and offer.proof)
    return counts


def family(folder: Path, number: int) -> Counter[str]:
    """Every third has arrays, and every fourth is proved with its paths merged."""
    rng, counts, bench = random.Random(number), Counter[str](), Bench(folder, Settings(timeout=1))
    programs = [
        (structure if number % 3 else with_arrays)(number, mutant) for mutant in range(GROUP - PROBES)
    ]
    if programs[0].entry != "main":
        return counts
    with ExitStack() as stack:
        if number % 4 == 1:
            stack.enter_context(crowded())
        unit = bench.load(programs[0])
        if (proof := driver.analyse(unit, bench.path, "main", bench.settings).proof) is None:
            return counts
    donor, trial = Naming(unit.program("main")), Trial(number, programs[0])
    first, *others = offers(Written(donor, bench.path, bench.settings), proof.certificate, rng, 2 * ROUNDS)
    assert first and first.proof
    for offer in others:
        counts.update({"damaged, for a correct program": 1, "unreadable": offer is None})
        if offer and offer.proof:
            counts["still a proof"] += 1
            for size in (3, 12) if offer.proof.invariants != proof.invariants else ():
                bench.watch(trial, donor, offer.proof, size, None)
    counts["false proofs"] += len(trial.objections)
    for program in programs[1:]:
        unit = bench.load(program)
        written = Written(Naming(unit.program("main")), bench.path, bench.settings)
        with suppress(OutOfTime):
            if Task(written.naming, bench.path, written, bench.settings).hunt(1, bench.deadline()):
                counts.update(against(donor, proof, written, rng))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="damaged certificates for faulty programs")
    parser.add_argument("--first", type=int, default=0)
    options, counts = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory() as name:
        for number in count(options.first):
            counts.update(own := family(Path(name), number))
            if own["false proofs"]:
                print(f"family {number}: a false proof", flush=True)
            if counts["damaged, for a faulty program"] >= options.count:
                break
    print(
        *table([("certificates", "count"), *((row, str(n)) for row, n in sorted(counts.items()))]), sep="\n"
    )
    return int(counts["false proofs"] > 0)


if __name__ == "__main__":
    sys.exit(main())
