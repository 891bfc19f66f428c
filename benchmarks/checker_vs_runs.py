"""Compares what invgen proves of generated programs with their runs under gcc's sanitizers.

Usage: python -m benchmarks.checker_vs_runs [--count N] [--first SEED] [--timeout SECONDS] [--random-weights]
       [--arrays] [--crowded] [--sum FILE]

`infer` runs a program before it tries a proof, which hides the checker from most faulty programs. So the
checker also gets each program alone: with predicted invariants whatever the runs showed, with the invariants
of the program that it is a mutant of, and with those damaged at random.

With `--arrays` the programs are those of `array_programs`, and the probes those of `array_probes`.

To split the work, give each process its own `--first` and `--count`, and all the same `--sum FILE`: each adds
its counts to the file, and prints the table of all that are there.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks import native_heaps
from benchmarks.array_probes import ArrayProbe
from benchmarks.array_programs import with_arrays
from benchmarks.functions import printed_precondition
from benchmarks.pointer_programs import FORMS, Probe, Program, structure
from benchmarks.sanitized import LEAK, SET_FIRST, Binary, complaint
from invgen.c import frontend
from invgen.errors import Deadline, InputError, OutOfTime, Span
from invgen.export import driver as c_driver
from invgen.heap.evaluate import judge
from invgen.heap.snapshot import Snapshot
from invgen.inference import driver, outcome, proving
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.ir.points import Point
from invgen.kernel.execution.naming import Naming
from invgen.kernel.replay import Proved
from invgen.learn import runtime
from invgen.logic.formula import Case, Content, Contract, Formula, Nul, shape_like
from invgen.logic.terms import NULL, Term
from invgen.prove import merging
from invgen.prove.checker import Checker, Failed, Fixed, Found
from invgen.report.rerun import Rerun
from invgen.results import Bug, BugKind, Replay, Result
from invgen.run import choices, snapshots
from invgen.run.interpreter import Interpreter
from invgen.run.machine import Machine
from invgen.settings import Settings

BATCH = 80
GROUP = 8
"""Each run of this many seeds is one correct program, its mutants, and then `PROBES` probes."""
PROBES = 2
LONG_RUNS = (3, 12, 45)
COLUMNS = {
    "one file": "One file",
    "failing allocation": "Failing allocation",
    "two files": "Two files",
    "function": "Functions",
    "probe": "Probes",
    "arrays": "Arrays",
    "array probe": "Probes of offsets",
}
ROWS = {
    "programs": "Programs",
    "may fail": "In which allocation may fail",
    "infer: safe": "`infer`: `safe`",
    "infer: unsafe": "`infer`: `unsafe`",
    "infer: unknown": "`infer`: `unknown`",
    "lent": "`safe` with lent memory",
    "failed allocation": "`unsafe` through a failed allocation",
    "probes: not proved": "Refused by the checker",
    "probes: at the end": "Refused only at the last test",
    "probes: cut short": "Out of time in the checker",
    "faulty, with predicted invariants: not proved": "Faulty, refused with predicted invariants",
    "faulty, with borrowed invariants: not proved": "Faulty, refused with the correct program's invariants",
    "faulty, with damaged invariants: not proved": "Faulty, refused with those invariants damaged",
    "proved and run": "Proved in any way, and run under the sanitizers",
    "failures replayed": "Failures that the sanitizers confirm",
    "unseen": "Failures of a kind that they may not see, and did not",
    "invariants evaluated": "Evaluations of proved invariants",
    "wrong": "Wrong proofs, false invariants, unconfirmed failures or crashes",
}


@dataclass
class Trial:
    seed: int
    program: Program
    arrays: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    proved: list[str] = field(default_factory=list)
    """The ways in which it was proved safe."""
    heaps: list[str] = field(default_factory=list)
    """For a function, inputs of the preconditions that it was proved under."""
    failing: tuple[BugKind, Replay] | None = None
    """For a whole program, the run in which invgen says that it fails."""
    arguments: tuple[str, ...] = ()
    is_subtle: bool = False
    """Its failure stays inside a block, lies in one of no bytes, or needs certain values in uninitialised memory."""
    objections: list[str] = field(default_factory=list)

    @property
    def form(self) -> str:
        family, mutant = divmod(self.seed, GROUP)
        if mutant >= GROUP - PROBES:
            return "array probe" if self.arrays else "probe"
        return "arrays" if self.arrays else FORMS[family % len(FORMS)]

    def confirm(self, kind: BugKind, failure: str | None) -> None:
        """A leak does not stop a native run, so any later fault confirms one. It confirms no other fault."""
        if failure and not failure.startswith("status") and (kind == "leak" or not failure.startswith(LEAK)):
            self.counts["failures replayed"] += 1
        elif self.is_subtle:
            self.counts["unseen"] += 1
        else:
            self.objections.append(f"the native run does not confirm the bug ({kind}): {failure}")


class Borrowed:
    """The annotations of one program, for a mutant that has the same lines. With `rng` some are damaged."""

    def __init__(self, donor: Naming, proof: Proved, naming: Naming, rng: random.Random | None) -> None:
        self.naming, self.contracts = naming, dict(proof.contracts)
        self.invariants = {_lines(donor, point): formula for point, formula in proof.invariants.items()}
        if rng is not None:
            name = rng.choice([*self.invariants, *self.contracts])
            if isinstance(name, str):
                parts = list(self.contracts[name])
                side = rng.randrange(2)
                parts[side] = _damaged(parts[side], rng)
                self.contracts[name] = Contract(*parts)
            else:
                self.invariants[name] = _damaged(self.invariants[name], rng)

    def invariant(self, point: Point) -> Formula:
        return self.invariants.get(_lines(self.naming, point), ())

    def unrolled(self, point: Point) -> bool:
        return _lines(self.naming, point) not in self.invariants

    def contract(self, function: str) -> Contract | None:
        return self.contracts.get(function)


def _lines(naming: Naming, point: Point) -> tuple[Span, ...]:
    return tuple(naming.program.functions[name].spans[pc] for name, pc in point)


def _damaged(formula: Formula, rng: random.Random) -> Formula:
    """One case goes, or has one of its parts lost or changed."""
    if not formula:
        return formula
    case, *others = rng.sample(formula, len(formula))
    return (*others, *rng.choice([(), *((option,) for option in _variants(case, rng))]))


def _variants(case: Case, rng: random.Random) -> Iterator[Case]:
    """Without a fact, an atom or contents, with a name replaced, or with contents moved, doubled or damaged."""
    yield from (case._replace(facts=case.facts[:i] + case.facts[i + 1 :]) for i in range(len(case.facts)))
    terms = [NULL, *map(Term, case.symbols())]
    for i, atom in enumerate(case.atoms):
        wrong = atom.substitute({rng.choice(atom.terms()).sym or "none": rng.choice(terms)})
        for atoms in ((), [wrong]):
            yield case._replace(atoms=(*case.atoms[:i], *atoms, *case.atoms[i + 1 :]))
    for i, part in enumerate(case.contents):
        step, other = rng.choice((-1, 1)), rng.choice(terms)
        changed: list[Content] = [part._replace(offset=part.offset + step * rng.choice((1, 8)))]
        if isinstance(part, Nul):
            changed += [part._replace(place=place) for place in (part.place.plus(step), other)]
        else:
            changed += [part._replace(low=low) for low in (part.low.plus(step), other)]
            changed += [part._replace(high=high) for high in (part.high.plus(step), other)]
            body = _damaged(part.shape.body, rng)
            changed.append(part._replace(shape=shape_like(part.shape, part.shape.layout, body)))
        for parts in ([], [part, part], *([new] for new in changed)):
            yield case._replace(contents=(*case.contents[:i], *parts, *case.contents[i + 1 :]))


class Bench:
    def __init__(self, folder: Path, settings: Settings, arrays: bool = False) -> None:
        self.arrays = arrays
        self.folder, self.path, self.settings = folder, str(folder / "program0.i"), settings
        self.donor: tuple[int, Naming, Proved] | None = None

    def load(self, program: Program) -> frontend.Unit:
        """Also sets the options that the program needs."""
        paths = [str(self.folder / f"program{number}.i") for number in range(len(program.texts))]
        for path, text in zip(paths, program.sources(), strict=True):
            Path(path).write_text(text)
        self.settings = replace(
            self.settings, units=tuple(paths[1:]), malloc_never_fails=not program.may_fail
        )
        return frontend.load(self.path, self.settings)

    def deadline(self) -> Deadline:
        return Deadline.after(self.settings.timeout)

    def check(self, trial: Trial, way: str, naming: Naming, annotations: Borrowed | Fixed) -> None:
        try:
            answer = Checker(naming, self.settings, annotations, self.deadline(), fuel=2000).verify()
        except (OutOfTime, InputError):  # A borrowed formula may name a temporary that the mutant lacks.
            trial.counts[f"{way}: cut short"] += 1
            return
        if way == "probes" and isinstance(answer, Failed) and answer.alarm:
            trial.counts["probes: at the end"] += answer.alarm.kind == "assert"
        self.note(trial, way, naming, answer if isinstance(answer, Found) else None)

    def note(self, trial: Trial, way: str, naming: Naming, found: Found | Proved | None) -> None:
        written, (result, proof) = Written(naming, self.path, self.settings), (None, None)
        if isinstance(found, Found):
            result, proof = outcome.concluded(written, found, Deadline())
        elif found:
            result, proof = outcome.certified(written, found.certificate, Deadline())
        if result and result.cause and result.cause.code == "rejected-proof":
            trial.objections.append(str(result.reason))
        trial.counts[f"{way}: {'proved' if proof else 'not proved'}"] += 1
        if proof is None:
            return
        trial.proved.append(way)
        inputs: Sequence[Snapshot | None] = [None] * len(LONG_RUNS)
        if trial.program.entry != "main":
            rng = random.Random(trial.seed)
            heaps = list(native_heaps.drawn(naming, printed_precondition(result, naming), rng))
            if way == "infer" and not heaps:
                trial.objections.append("no input satisfies the precondition")
            trial.heaps += [native_heaps.line(naming, heap, SET_FIRST, rng) for heap in heaps]
            inputs = heaps[-len(LONG_RUNS) :]
        for size, start in zip(LONG_RUNS, inputs, strict=False):
            self.watch(trial, naming, proof, size, start)

    def watch(self, trial: Trial, naming: Naming, proof: Proved, size: int, start: Snapshot | None) -> None:
        """Evaluates the proved invariants in a run that the inference has not seen."""
        visits = Counter[Point]()

        def observe(machine: Machine, point: Point) -> None:
            visits[point] += 1
            if point in proof.invariants and visits[point] ** 0.5 % 1 == 0:
                truth = judge(
                    snapshots.take(machine, naming.site(point), arrays=True), proof.invariants[point]
                )
                trial.counts["invariants evaluated"] += truth is not None
                if truth is False:
                    trial.objections.append(f"the invariant at {_lines(naming, point)} is false in a run")

        rng = random.Random(f"fresh {trial.seed} {size}")
        chooser = choices.RandomChooser(rng, choices.uses(naming.program), size)
        interpreter = Interpreter(naming.program, self.settings)
        run = interpreter.run(chooser, start=start, observe=observe, steps=6000, explain=False)
        if isinstance(run.outcome, Bug):
            trial.objections.append("it is proved, and a run in the interpreter fails")

    def structure(self, trial: Trial) -> None:
        family, mutant = divmod(trial.seed, GROUP)
        trial.program = program = (with_arrays if self.arrays else structure)(family, mutant)
        unit = self.load(program)
        naming = Naming(unit.program(program.entry))
        result, proof = driver.analyse(unit, self.path, program.entry, self.settings)[:2]
        trial.counts.update({f"infer: {result.verdict}": 1, "may fail": int(program.may_fail)})
        if proof:
            self.note(trial, "infer", naming, proof)
            trial.counts["lent"] += any("lent " in contract.requires for contract in result.contracts)
            self.donor = self.donor if mutant else (family, naming, proof)
        donor = self.donor[1:] if self.donor and self.donor[0] == family else None
        if result.bug:
            trial.objections += [] if mutant else [f"the correct program is `unsafe`: {result.reason}"]
            self.refuted(trial, unit, result)
            contract = donor[1].contracts.get(program.entry) if donor else None
            if contract or program.entry == "main":
                blind = self.blindly(naming, unit, contract.requires if contract else None)
                self.note(trial, "faulty, with predicted invariants", naming, blind)
        is_alike = donor and donor[0].program.stand_ins == naming.program.stand_ins  # Formulas name them.
        if donor and is_alike and (donor[1].invariants or donor[1].contracts):
            state = "faulty" if result.bug else "others"
            for kind, rng in (("borrowed", None), ("damaged", random.Random(trial.seed))):
                self.check(trial, f"{state}, with {kind} invariants", naming, Borrowed(*donor, naming, rng))

    def refuted(self, trial: Trial, unit: frontend.Unit, result: Result) -> None:
        """The bug of a function is confirmed by the driver that `--emit driver` writes."""
        bug = result.bug
        assert bug
        trial.counts["failed allocation"] += bool(bug.replay.failed_allocations)
        if result.entry == "main":
            inputs = tuple(Rerun(unit.program("main"), bug, self.settings).given)
            trial.failing, trial.arguments = (bug.kind, replace(bug.replay, inputs=inputs)), bug.arguments
            trial.is_subtle = self.arrays and (
                "outside an array" in bug.message or ", 0 bytes)" in bug.message or bool(bug.replay.garbage)
            )
            return
        (self.folder / "driver.c").write_text(c_driver.emit(unit, self.path, result, self.settings))
        subprocess.run(c_driver.command(self.settings, bug), cwd=self.folder, check=True)
        trial.confirm(bug.kind, complaint([str(self.folder / "driver")], {"ASAN_OPTIONS": "symbolize=0"}))

    def blindly(self, naming: Naming, unit: frontend.Unit, requires: Formula | None) -> Proved | None:
        """Learns from the checker's objections alone."""
        written, inputs = Written(naming, self.path, self.settings), starts(naming, requires or (), 0)
        task = Task(naming, self.path, written, self.settings, requires, inputs, unit=unit)
        try:
            return proving.prove(task, self.deadline().share(0.25), proving.QUICK).proof
        except InputError:  # The correct function's precondition may name a global that the mutant lacks.
            return None

    def probe(self, trial: Trial) -> None:
        """The program fails only where its inputs and its result are those of one run."""
        text, inputs = Probe(trial.seed).text()
        returning = self.load(Program((text.replace("CHECK", "return r;").replace("int main", "long main"),)))
        result = Interpreter(returning.program("main"), self.settings).replay(Replay(inputs)).result
        tests = (
            f"{name} == (long){value % 2**64}ul" for name, value in zip("ijr", (*inputs, result), strict=True)
        )
        trial.program = Program((text.replace("CHECK", f"if ({' && '.join(tests)}) reach_error();"),))
        self.refuse(trial, inputs)

    def array_probe(self, trial: Trial) -> None:
        trial.program, inputs = ArrayProbe(trial.seed).program()
        self.refuse(trial, inputs)

    def refuse(self, trial: Trial, inputs: tuple[int, ...]) -> None:
        trial.failing = "assert", Replay(inputs)
        naming = Naming(self.load(trial.program).program("main"))
        self.check(trial, "probes", naming, Fixed({}, {}))

    def trial(self, seed: int) -> Trial:
        empty = Program(("int main(void) {}\n",))
        trial = Trial(seed, empty, self.arrays)
        try:
            {"probe": self.probe, "array probe": self.array_probe}.get(trial.form, self.structure)(trial)
        except Exception:
            return Trial(seed, empty, self.arrays, objections=[traceback.format_exc(-4)])
        return trial

    def compare(self, seeds: Sequence[int]) -> Iterator[Trial]:
        trials = [self.trial(seed) for seed in seeds]
        binary = Binary([trial.program for trial in trials], self.folder)
        for index, trial in enumerate(trials):
            failure = None
            if trial.failing is not None:
                failure = binary.replayed(index, trial.failing[1], trial.arguments)
                trial.confirm(trial.failing[0], failure)
            elif trial.proved and (trial.heaps or trial.program.entry == "main"):
                failure = binary.failure(index, trial.heaps)
                trial.counts["proved and run"] += 1
            if failure and trial.proved:
                trial.objections.append(f"proved ({'; '.join(trial.proved)}), but: {failure}")
            yield trial


def table(counts: Counter[str]) -> Iterator[str]:
    """In Markdown. A key of `counts` is a column and a row, joined by a slash."""
    columns = {column: title for column, title in COLUMNS.items() if counts[f"{column}/programs"]}
    yield f"| | {' | '.join(columns.values())} | All |"
    yield "|---" * (len(columns) + 2) + "|"
    for row, title in ROWS.items():
        numbers = [counts[f"{column}/{row}"] for column in columns]
        cells = (f"{n:,}" if n or row == "wrong" else "" for n in (*numbers, sum(numbers)))
        yield f"| {title} | {' | '.join(cells)} |"


def random_weights(path: Path, seed: int = 0) -> str:
    """Writes the shipped network with noise for its weights."""
    import numpy as np
    import onnx

    model, rng = onnx.load(runtime.SHIPPED), np.random.default_rng(seed)
    for tensor in model.graph.initializer:
        weights = onnx.numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size > 1:
            noise = rng.normal(0, 0.2, weights.shape).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(noise, tensor.name))
    onnx.save(model, path)
    return str(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=1.0)
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--arrays", action="store_true", help="generate arrays, strings and streams")
    parser.add_argument("--crowded", action="store_true", help="weaken the states at every join")
    parser.add_argument("--sum", type=Path, metavar="FILE")
    options = parser.parse_args()
    seeds, counts = range(options.first, options.first + options.count), Counter[str]()
    settings = Settings(timeout=options.timeout)
    if options.crowded:
        merging.MERGE_AFTER = merging.ABSTRACT_AFTER = merging.CROWD = -1
    with tempfile.TemporaryDirectory() as name:
        if options.random_weights:
            settings = replace(settings, model=random_weights(Path(name, "model.onnx")))
        bench = Bench(Path(name), settings, options.arrays)
        for start in range(0, len(seeds), BATCH):
            for trial in bench.compare(seeds[start : start + BATCH]):
                trial.counts.update(programs=1, wrong=bool(trial.objections))
                counts.update({f"{trial.form}/{row}": count for row, count in trial.counts.items()})
                for objection in dict.fromkeys(trial.objections):
                    print(f"seed {trial.seed}: {objection}", flush=True)
            print(f"{min(start + BATCH, len(seeds))} of {len(seeds)}", file=sys.stderr, flush=True)
    if options.sum:
        with options.sum.open("a") as file:
            file.write(json.dumps(counts) + "\n")
        counts = sum((Counter(json.loads(line)) for line in options.sum.read_text().splitlines()), Counter())
    print(*table(counts), sep="\n")
    return int(any(counts[f"{column}/wrong"] for column in COLUMNS))


if __name__ == "__main__":
    sys.exit(main())
