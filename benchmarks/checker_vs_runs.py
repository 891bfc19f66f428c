"""Compares what invgen proves of generated programs with their runs under gcc's sanitizers.

Usage: python -m benchmarks.checker_vs_runs [--count N] [--first SEED] [--timeout SECONDS] [--random-weights]

`infer` runs a program before it tries a proof, which hides the checker from most faulty programs. So the
checker also gets each program alone: with predicted invariants whatever the runs showed, with the invariants
of the program that it is a mutant of, and with those damaged at random.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.pointer_programs import PRELUDE, Probe, structure
from benchmarks.sanitized import Binary
from invgen.c import frontend
from invgen.c.points import Point
from invgen.errors import Deadline, InputError, OutOfTime
from invgen.heap.evaluate import judge
from invgen.inference import driver, proving
from invgen.inference.task import Task
from invgen.inference.written import Written
from invgen.learn import runtime
from invgen.logic.formula import Contract, Formula
from invgen.logic.terms import NULL, Term
from invgen.prove.checker import Checker, Proved
from invgen.prove.naming import Naming
from invgen.results import Bug, Replay
from invgen.run import choices, snapshots
from invgen.run.interpreter import Interpreter
from invgen.run.machine import Machine
from invgen.settings import Settings

BATCH = 80
GROUP = 8
"""Each run of this many seeds is one correct program, its mutants, and then `PROBES` probes."""
PROBES = 2
LONG_RUNS = (3, 12, 45)


@dataclass
class Trial:
    seed: int
    text: str
    counts: Counter[str] = field(default_factory=Counter)
    proved: list[str] = field(default_factory=list)
    """The ways in which it was proved safe."""
    failing: Sequence[int] | None = None
    """Inputs on which invgen says that it fails."""
    objections: list[str] = field(default_factory=list)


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


def _lines(naming: Naming, point: Point) -> tuple[int, ...]:
    return tuple(naming.program.functions[name].spans[pc].line for name, pc in point)


def _damaged(formula: Formula, rng: random.Random) -> Formula:
    """One case loses a fact or an atom, has a name replaced in an atom, or goes."""
    if not formula:
        return formula
    case, *others = rng.sample(formula, len(formula))
    options = [case._replace(facts=case.facts[:i] + case.facts[i + 1 :]) for i in range(len(case.facts))]
    for i, atom in enumerate(case.atoms):
        terms = [NULL, *map(Term, case.symbols())]
        wrong = atom.substitute({rng.choice(atom.terms()).sym or "none": rng.choice(terms)})
        options += [
            case._replace(atoms=(*case.atoms[:i], *new, *case.atoms[i + 1 :])) for new in ((), [wrong])
        ]
    return (*others, *rng.choice([(), *((option,) for option in options)]))


class Bench:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self.path, self.settings = folder, folder / "program.i", settings
        self.donor: tuple[int, Naming, Proved] | None = None

    def load(self, text: str) -> frontend.Unit:
        self.path.write_text(PRELUDE + text)
        return frontend.load(str(self.path), self.settings)

    def deadline(self) -> Deadline:
        return Deadline.after(self.settings.timeout)

    def check(self, trial: Trial, way: str, naming: Naming, annotations: Borrowed) -> None:
        try:
            outcome = Checker(naming, self.settings, annotations, self.deadline(), fuel=2000).verify()
        except (OutOfTime, InputError):  # A borrowed formula may name a temporary that the mutant lacks.
            trial.counts[f"{way}: cut short"] += 1
            return
        self.note(trial, way, naming, outcome if isinstance(outcome, Proved) else None)

    def note(self, trial: Trial, way: str, naming: Naming, proof: Proved | None) -> None:
        trial.counts[f"{way}: {'proved' if proof else 'not proved'}"] += 1
        if proof:
            trial.proved.append(way)
            self.watch(trial, naming, proof)

    def watch(self, trial: Trial, naming: Naming, proof: Proved) -> None:
        """Evaluates the proved invariants in runs that the inference has not seen."""

        def observe(machine: Machine, point: Point) -> None:
            visits[point] += 1
            if point in proof.invariants and visits[point] ** 0.5 % 1 == 0:
                truth = judge(snapshots.take(machine, naming.site(point)), proof.invariants[point])
                trial.counts["invariants evaluated"] += truth is not None
                if truth is False:
                    trial.objections.append(f"the invariant at {_lines(naming, point)} is false in a run")

        interpreter, uses = Interpreter(naming.program, self.settings), choices.uses(naming.program)
        for size in LONG_RUNS:
            visits = Counter[Point]()
            chooser = choices.RandomChooser(random.Random(f"fresh {trial.seed} {size}"), uses, size)
            if isinstance(interpreter.run(chooser, observe=observe, steps=6000, explain=False).outcome, Bug):
                trial.objections.append("it is proved, and a run in the interpreter fails")

    def structure(self, seed: int) -> Trial:
        family, mutant = divmod(seed, GROUP)
        trial = Trial(seed, structure(family, mutant))
        unit, path = self.load(trial.text), str(self.path)
        naming = Naming(unit.program("main"))
        result, proof = driver.analyse(unit, path, "main", self.settings)[:2]
        trial.counts[f"infer: {result.verdict}"] += 1
        if proof:
            trial.proved.append("infer")
            self.watch(trial, naming, proof)
            self.donor = self.donor if mutant else (family, naming, proof)
        elif result.bug:
            trial.failing = result.bug.replay.inputs
            self.note(trial, "faulty, with predicted invariants", naming, self.blindly(naming, unit))
        if self.donor and self.donor[0] == family and (self.donor[2].invariants or self.donor[2].contracts):
            state = "faulty" if result.bug else "others"
            for kind, rng in (("borrowed", None), ("damaged", random.Random(seed))):
                annotations = Borrowed(*self.donor[1:], naming, rng)
                self.check(trial, f"{state}, with {kind} invariants", naming, annotations)
        return trial

    def blindly(self, naming: Naming, unit: frontend.Unit) -> Proved | None:
        """Learns from the checker's objections alone."""
        path = str(self.path)
        task = Task(naming, path, Written(naming, path, self.settings), self.settings, unit=unit)
        return proving.prove(task, self.deadline().share(0.25), proving.QUICK).proof

    def probe(self, seed: int) -> Trial:
        """The program fails only where its inputs and its result are those of one run."""
        text, inputs = Probe(seed).text()
        returning = self.load(text.replace("CHECK", "return r;").replace("int main", "long main"))
        result = Interpreter(returning.program("main"), self.settings).replay(Replay(inputs)).result
        tests = (
            f"{name} == (long){value % 2**64}ul" for name, value in zip("ijr", (*inputs, result), strict=True)
        )
        trial = Trial(
            seed, text.replace("CHECK", f"if ({' && '.join(tests)}) reach_error();"), failing=inputs
        )
        naming = Naming(self.load(trial.text).program("main"))
        self.check(trial, "probes", naming, Borrowed(naming, Proved({}, {}, (), {}), naming, None))
        return trial

    def trial(self, seed: int) -> Trial:
        try:
            return self.probe(seed) if seed % GROUP >= GROUP - PROBES else self.structure(seed)
        except Exception:
            return Trial(seed, "int main(void) {}\n", objections=[traceback.format_exc(-4)])

    def compare(self, seeds: Sequence[int]) -> Iterator[Trial]:
        trials = [self.trial(seed) for seed in seeds]
        binary = Binary([trial.text for trial in trials], self.folder)
        for index, trial in enumerate(trials):
            failure = None
            if trial.failing is not None:
                failure = binary.failure(index, trial.failing)
                trial.counts["failures replayed"] += failure is not None
                trial.objections += [] if failure else [f"no failure on the inputs {trial.failing}"]
            elif trial.proved:
                failure = binary.failure(index)
                trial.counts["proved and run"] += 1
            if failure and trial.proved:
                trial.objections.append(f"proved ({'; '.join(trial.proved)}), but: {failure}")
            yield trial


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
    options = parser.parse_args()
    seeds, counts = range(options.first, options.first + options.count), Counter({"wrong": 0})
    settings = Settings(malloc_never_fails=True, timeout=options.timeout)
    with tempfile.TemporaryDirectory() as name:
        if options.random_weights:
            settings = replace(settings, model=random_weights(Path(name, "model.onnx")))
        bench = Bench(Path(name), settings)
        for start in range(0, len(seeds), BATCH):
            for trial in bench.compare(seeds[start : start + BATCH]):
                counts.update(trial.counts, programs=1, wrong=bool(trial.objections))
                for objection in dict.fromkeys(trial.objections):
                    print(f"seed {trial.seed}: {objection}", flush=True)
            print(dict(counts), file=sys.stderr, flush=True)
    print("\n".join(f"{name}: {count}" for name, count in sorted(counts.items())))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
