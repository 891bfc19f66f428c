"""The comparison of proofs with sanitized runs, small, and with parts of the checker switched off."""

from collections import Counter
from dataclasses import replace

import pytest
from soundness.twins import TWINS, verdict

from benchmarks.checker_vs_runs import GROUP, PROBES, ROWS, Bench, random_weights, table
from benchmarks.pointer_programs import FORMS
from invgen.c.symbols import Linker
from invgen.kernel.entailment import rules
from invgen.kernel.execution import access, calls, leaks
from invgen.kernel.execution.execute import Executor
from invgen.kernel.symbolic import contents, values
from invgen.prove.search import proof_of
from invgen.settings import Settings


def compared(folder, seeds, arrays=False, **options):
    return list(Bench(folder, Settings(timeout=3, **options), arrays).compare(seeds))


def test_nothing_that_fails_is_proved(tmp_path):
    trials = compared(tmp_path, range(10 * GROUP, 14 * GROUP))
    assert [(trial.seed, trial.objections) for trial in trials if trial.objections] == []
    counts = sum((trial.counts for trial in trials), Counter())
    for name in ("proved and run", "failures replayed", "invariants evaluated", "probes: not proved"):
        assert counts[name]
    for kind in ("predicted", "borrowed", "damaged"):
        assert counts[f"faulty, with {kind} invariants: not proved"]
    for form in set(FORMS):
        counts = sum((trial.counts for trial in trials if trial.form == form), Counter())
        assert counts["proved and run"] and counts["failures replayed"], form


def test_nothing_that_fails_on_arrays_is_proved(tmp_path):
    trials = compared(tmp_path, [*range(4 * GROUP, 6 * GROUP), *range(7 * GROUP, 7 * GROUP + 2)], arrays=True)
    assert [(trial.seed, trial.objections) for trial in trials if trial.objections] == []
    counts = sum((trial.counts for trial in trials), Counter())
    assert counts["probes: at the end"] == 2 * PROBES
    for name in ("proved and run", "invariants evaluated", "faulty, with damaged invariants: not proved"):
        assert counts[name]


def test_the_table_has_a_column_for_each_form_that_ran_and_their_sum():
    rows = list(table(Counter({"function/programs": 1200, "probe/programs": 3, "probe/wrong": 1})))
    assert len(rows) == len(ROWS) + 2
    assert rows[2] == "| Programs | 1,200 | 3 | 1,203 |"
    assert rows[-1].endswith("| 0 | 1 | 1 |")


def test_random_weights_prove_nothing_that_fails(tmp_path):
    pytest.importorskip("onnx")
    trials = compared(tmp_path, range(10 * GROUP, 10 * GROUP + 5), model=random_weights(tmp_path / "m.onnx"))
    assert [trial.objections for trial in trials if trial.objections] == []
    assert any(trial.counts["faulty, with predicted invariants: not proved"] for trial in trials)


def hopeful(self, naming, settings, *rest, init=Executor.__init__, **options):
    init(self, naming, replace(settings, malloc_never_fails=True), *rest, **options)


@pytest.mark.parametrize(
    ("owner", "name", "stand_in", "seeds"),
    [
        (leaks, "unreached", lambda *_: None, [84]),
        (leaks, "unreached", lambda *_: None, [104, 109]),
        (Executor, "__init__", hopeful, [130]),
        (values, "_fits", lambda *_: True, [38, 79]),
        (contents, "_overwritten", lambda state, block, *_: (block, False), [254]),
    ],
    ids=["leaks", "leaks in a function", "failed allocation", "overflow", "overwriting"],
)
def test_generated_programs_catch_a_missing_check(tmp_path, monkeypatch, owner, name, stand_in, seeds):
    monkeypatch.setattr(owner, name, stand_in)
    proof_of.cache_clear()
    try:
        assert any("but:" in text for trial in compared(tmp_path, seeds) for text in trial.objections)
    finally:
        proof_of.cache_clear()


def test_generated_programs_catch_namesakes_that_are_confused(tmp_path, monkeypatch):
    def confused(self, identity, name, *rest, symbol=Linker.symbol):
        return symbol(self, name if name == "f_held" else identity, name, *rest)

    monkeypatch.setattr(Linker, "symbol", confused)
    (trial,) = compared(tmp_path, [12 * GROUP])
    assert any("does not confirm" in text for text in trial.objections)


@pytest.mark.parametrize(
    ("owner", "name", "stand_in", "twin"),
    [
        (rules, "takes_blocks", lambda *_: True, "invariant-drops-a-block"),
        (calls, "may_lose", lambda *_: False, "callee-cuts-off-the-frame"),
        (contents, "forget", lambda *_: None, "callee-writes-a-global"),
        (access.Access, "_is_near", lambda *_: True, "chosen-steps-wrap"),
    ],
)
def test_a_twin_catches_a_missing_check(tmp_path, monkeypatch, owner, name, stand_in, twin):
    monkeypatch.setattr(owner, name, stand_in)
    assert verdict(tmp_path, TWINS[twin].faulty) == "safe"
