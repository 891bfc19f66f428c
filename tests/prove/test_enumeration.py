import pytest

from benchmarks.entailment_generator import FAMILIES
from benchmarks.prover_vs_enumeration import compare
from invgen.kernel.symbolic import state
from invgen.prove import entail
from invgen.prove.matching import Matcher


def seeds_of(family, count):
    return range(list(FAMILIES).index(family), count * len(FAMILIES), len(FAMILIES))


@pytest.mark.parametrize("family", FAMILIES)
def test_answers_agree_with_brute_force(family):
    comparisons = [compare(seed) for seed in seeds_of(family, 40)]
    assert [c.objection for c in comparisons if c.objection] == []
    assert {"valid", "invalid"} <= {c.answer for c in comparisons}


@pytest.mark.parametrize(
    ("owner", "name", "family"),
    [
        (Matcher, "avoids", "lists"),
        (Matcher, "avoids", "trees with holes"),
        (Matcher, "avoids", "trees with sentinels"),
        (Matcher, "nothing_left", "back links"),
        (entail, "includes", "nested bodies"),
        (entail, "includes", "shared arguments"),
        (state.State, "is_nonempty", "lengths"),
    ],
)
def test_a_side_condition_that_always_holds_is_caught(monkeypatch, owner, name, family):
    monkeypatch.setattr(owner, name, lambda *_: True)
    entail._includes_cells.cache_clear()
    try:
        comparisons = map(compare, seeds_of(family, 300))
        assert any(c.objection and c.answer == "valid" for c in comparisons)
    finally:
        entail._includes_cells.cache_clear()
