"""The comparison of proofs with sanitized runs, small, and with parts of the checker switched off."""

from collections import Counter

import pytest
from soundness.twins import TWINS, verdict

from benchmarks.checker_vs_runs import GROUP, Bench, random_weights
from invgen.prove import access, calls, leaks, memory, values
from invgen.prove.matching import Matcher
from invgen.settings import Settings


def compared(folder, seeds, **options):
    return list(Bench(folder, Settings(malloc_never_fails=True, timeout=3, **options)).compare(seeds))


def test_nothing_that_fails_is_proved(tmp_path):
    trials = compared(tmp_path, range(2 * GROUP, 5 * GROUP))
    assert [(trial.seed, trial.objections) for trial in trials if trial.objections] == []
    counts = sum((trial.counts for trial in trials), Counter())
    for name in ("proved and run", "failures replayed", "invariants evaluated", "probes: not proved"):
        assert counts[name]
    for kind in ("predicted", "borrowed", "damaged"):
        assert counts[f"faulty, with {kind} invariants: not proved"]


def test_random_weights_prove_nothing_that_fails(tmp_path):
    pytest.importorskip("onnx")
    trials = compared(tmp_path, range(2 * GROUP, 2 * GROUP + 4), model=random_weights(tmp_path / "m.onnx"))
    assert [trial.objections for trial in trials if trial.objections] == []
    assert any(trial.counts["faulty, with predicted invariants: not proved"] for trial in trials)


@pytest.mark.parametrize(
    ("owner", "name", "stand_in", "seeds"),
    [
        (leaks, "leaking", lambda *_: None, [11, 97]),
        (values, "_fits", lambda *_: True, [38, 79]),
        (memory, "forgotten", lambda block, *_: block._replace(slots=dict(block.slots)), [254]),
    ],
    ids=["leaks", "overflow", "overwriting"],
)
def test_generated_programs_catch_a_missing_check(tmp_path, monkeypatch, owner, name, stand_in, seeds):
    monkeypatch.setattr(owner, name, stand_in)
    leaks._holds_its_parts.cache_clear()
    try:
        assert any("but:" in text for trial in compared(tmp_path, seeds) for text in trial.objections)
    finally:
        leaks._holds_its_parts.cache_clear()


@pytest.mark.parametrize(
    ("owner", "name", "stand_in", "twin"),
    [
        (Matcher, "nothing_left", lambda *_: True, "invariant-drops-a-block"),
        (calls, "may_lose", lambda *_: False, "callee-cuts-off-the-frame"),
        (memory, "forgotten", lambda block, *_: block, "callee-writes-a-global"),
        (access.Access, "_is_near", lambda *_: True, "chosen-steps-wrap"),
    ],
)
def test_a_twin_catches_a_missing_check(tmp_path, monkeypatch, owner, name, stand_in, twin):
    monkeypatch.setattr(owner, name, stand_in)
    assert verdict(tmp_path, TWINS[twin].faulty) == "safe"
