import pytest

from benchmarks import small_heaps
from benchmarks.defined_entailments import TEXTS, predicates
from benchmarks.entailment_generator import NODE
from benchmarks.prover_vs_enumeration import compare_defined
from invgen.kernel.entailment import induction, instances
from invgen.logic import definitions
from invgen.logic.formula import Case, Instance, Ref, counter
from invgen.logic.terms import NULL, Term, equal
from invgen.prove.search import proof_of

BY_NAME = {item.name: item for family in TEXTS for item in predicates(family)}


@pytest.mark.parametrize("family", TEXTS)
def test_answers_agree_with_brute_force(family):
    comparisons = [compare_defined(family, seed) for seed in range(14)]
    assert [c.objection for c in comparisons if c.objection] == []
    assert {"valid", "invalid"} <= {c.answer for c in comparisons}


@pytest.mark.parametrize(
    ("owner", "name", "family"),
    [(induction, "holds", "defined orders"), (instances, "refers", "defined refs")],
)
def test_a_side_condition_that_always_holds_is_caught(monkeypatch, owner, name, family):
    monkeypatch.setattr(owner, name, lambda *_: True)
    proof_of.cache_clear()
    try:
        assert any(
            c.objection and c.answer == "valid" for c in (compare_defined(family, n) for n in range(100))
        )
    finally:
        proof_of.cache_clear()


def covers(left, ways):
    right = tuple(
        way._replace(exists=tuple(s for s in {*way.symbols()} if s not in left.free())) for way in ways
    )
    return small_heaps.counterexample((left,), right, [0], 3)[0] is None


@pytest.mark.parametrize("name", ["plain", "forks", "lane"])
@pytest.mark.parametrize("hole", [(), (Term("e"),)])
def test_the_search_for_a_target_misses_no_cell(name, hole):
    instance, ref = Instance(BY_NAME[name], (Term("a"),), hole), Ref(NODE, Term("q"))
    left = Case(instances=(instance,), refs=(ref,))
    ways = [left._replace(facts=(equal(ref.target, NULL),)), *definitions.around(instance, ref, counter("t"))]
    assert covers(left, ways)
    assert not covers(left, ways[:-1])


@pytest.mark.parametrize("name", ["plain", "forks", "lane"])
def test_a_path_is_empty_or_has_a_last_step(name):
    instance = Instance(BY_NAME[name], (Term("a"),), (Term("e"),))
    ways = list(definitions.final(instance, counter("t")))
    assert covers(Case(instances=(instance,)), ways)
    assert not covers(Case(instances=(instance,)), ways[1:])


def test_a_mutual_recursion_is_not_searched():
    assert not definitions.is_searchable(BY_NAME["odds"], NODE)
