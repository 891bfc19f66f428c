import pytest

from benchmarks.entailment_generator import FAMILIES
from benchmarks.prover_vs_enumeration import compare
from invgen.kernel.entailment import inclusion, rules, segments
from invgen.kernel.symbolic.state import State
from invgen.prove import search


def seeds_of(family, count):
    return range(list(FAMILIES).index(family), count * len(FAMILIES), len(FAMILIES))


@pytest.mark.parametrize("family", FAMILIES)
def test_answers_agree_with_brute_force(family):
    comparisons = [compare(seed) for seed in seeds_of(family, 40)]
    assert [c.objection for c in comparisons if c.objection] == []
    assert {"valid", "invalid"} <= {c.answer for c in comparisons}


@pytest.mark.parametrize(
    ("owner", "name", "answer", "family"),
    [
        (segments, "crossing", None, "lists"),
        (segments, "crossing", None, "trees with holes"),
        (segments, "crossing", None, "trees with sentinels"),
        (rules, "takes_blocks", True, "back links"),
        (rules, "predicates_left", iter(()), "back links"),
        (inclusion, "includes", True, "nested bodies"),
        (inclusion, "includes", True, "shared arguments"),
        (State, "is_nonempty", True, "lengths"),
    ],
)
def test_a_side_condition_that_always_holds_is_caught(monkeypatch, owner, name, answer, family):
    monkeypatch.setattr(owner, name, lambda *_: answer)
    search.proof_of.cache_clear()
    try:
        comparisons = map(compare, seeds_of(family, 300))
        assert any(c.objection and c.answer == "valid" for c in comparisons)
    finally:
        search.proof_of.cache_clear()
