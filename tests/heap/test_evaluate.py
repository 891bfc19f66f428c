"""Sampling, evaluating and describing heaps, against the brute-force meaning of formulas."""

from random import Random

import pytest
from formula_scope import NAMED, SCOPE

from benchmarks import small_heaps
from benchmarks.entailment_generator import FAMILIES, Generator
from invgen.heap.describe import exact
from invgen.heap.evaluate import judge, satisfies
from invgen.heap.sample import sample, small
from invgen.heap.snapshot import Block, Snapshot
from invgen.layout import CHAR
from invgen.logic.parser import parse, parse_untyped
from invgen.logic.terms import Term, constant


def heaps(family, count=25):
    for seed in range(count):
        left, right = Generator(family, str(seed)).entailment()
        names, rng = [sym for case in left + right for sym in case.free()], Random(seed)
        if model := sample(left[0], names, small(rng, 2), rng):
            yield model.snapshot, left, right


@pytest.mark.parametrize("name", FAMILIES)
def test_a_sample_satisfies_its_formula_and_is_judged_like_any_heap(name):
    family, truths = FAMILIES[name], []
    for heap, left, right in heaps(family):
        assert small_heaps.holds(left, *small_heaps.numbered(heap), family.offsets)
        truths.append(judge(heap, right))
        assert truths[-1] in (None, small_heaps.holds(right, *small_heaps.numbered(heap), family.offsets))
    assert {True, False} <= set(truths)


def test_a_description_holds_of_its_heap_and_of_none_with_a_block_less():
    found = [heap for heap, _, _ in heaps(FAMILIES["back links"]) if heap.blocks]
    assert found
    for heap in found:
        assert satisfies(heap, exact(heap))
        assert not satisfies(heap._replace(blocks=dict(list(heap.blocks.items())[1:])), exact(heap))


@pytest.mark.parametrize(
    ("described", "formula", "truth"),
    [
        ("x |-> {next: x}", "ls(x, x)", False),
        ("x |-> {next: x}", "exists t. x |-> {next: t} * ls(t, x)", True),
        ("x |-> {next: NULL} * y |-> {next: NULL}", "ls(x, NULL)", False),
        ("x |-> {next: NULL}", "ls(x, NULL) * ls(x, NULL)", False),
        ("x |-> {left: h, right: h} * h |-> {left: NULL, right: NULL}", "tree(x, h) * tree(h)", None),
        ("x |-> {left: h, right: h} * h |-> {left: NULL, right: NULL}", "tree(x, h)", None),
        ("x |-> {next: x, prev: x}", "exists t, u. dll(x, t, u, x) * x |-> {next: t, prev: u}", None),
        ("x |-> {next: NULL}", "exists u, v. u == 2v * ls(x, NULL)", None),
        ("x |-> {next: NULL}", "exists u. u < 0 * u > 0 * ls(x, NULL)", None),
    ],
)
def test_judgement(described, formula, truth):
    ((case,), formula), _ = parse_untyped(described, formula)
    rng = Random(0)
    assert judge(sample(case, case.free(), small(rng), rng).snapshot, formula) is truth


VARIABLES = {"&all": NAMED.array(100)}
WITH_CONTENTS = {
    r"pp |-> array(struct node *, n) * each(pp, 0, i, \t. ls(t, NULL))": (
        r"pp |-> array(struct node *, n) * each(pp, 0, i, \t. t == NULL)"
    ),
    r"pp |-> array(struct node *, n) * each(pp, 0, n, \t. t |-> {})": (
        r"pp |-> array(struct node *, n) * each(pp, 1, n, \t. t |-> {})"
    ),
    r"pp |-> array(struct node *, 90) * each(pp, 0, 90, \t. t == NULL || t |-> {})": (
        r"pp |-> array(struct node *, 90) * each(pp, 0, 91, \t. t == NULL || t |-> {})"
    ),
    r"ints |-> lent array(int, n) * each(ints, 0, n, \t. 0 <= t * t < n)": (
        r"ints |-> lent array(int, n) * each(ints, 0, n, \t. t + 1 < n)"
    ),
    r"pp |-> array(struct node *, 2) * each(pp, 0, 2, \t. t == this)": (
        r"pp |-> array(struct node *, 2) * each(pp, 0, 2, \t. t == pp)"
    ),
    "any |-> bytes(n) * nul(any, i)": "any |-> bytes(n) * nul(any, i + 1)",
    "any |-> const string(n)": "any |-> const string(n + 1)",
    "each |-> {sizeof: n} * nul(&each->name, i) * i < 8": "each |-> {} * nul(&each->name, i)",
    r"ls(each, NULL, \{sizeof: s}. s > 32 * nul(&this->name, 2))": r"ls(each, NULL, \{sizeof: s}. nul(&this->name, 1))",
    r"each(&all, 0, n, \{count: k}. k <= 2 * each(&this->marks, 0, k, \m. m > 0)) * n < 5": (
        r"each(&all, 0, n, \{}. each(&this->marks, 0, 2, \m. m > 0))"
    ),
    r"each(&all, 1, 3, \{next: t}. t |-> const string)": r"each(&all, 0, 3, \{next: t}. t |-> const string)",
}
"""Each with a formula that is false of some of its heaps."""


def samples(text):
    (case,), rng = parse(text, SCOPE), Random(0)
    variables = {name: layout for name, layout in VARIABLES.items() if name in case.free()}
    models = [sample(case, case.free(), small(rng), rng, variables=variables) for _ in range(12)]
    assert all(model and model.is_faithful for model in models)
    return [model.snapshot for model in models]


@pytest.mark.parametrize("text", WITH_CONTENTS)
def test_samples_with_contents_meet_their_formula_and_not_its_neighbour(text):
    found = samples(text)
    assert all(judge(heap, parse(text, SCOPE)) for heap in found)
    assert not all(satisfies(heap, parse(WITH_CONTENTS[text], SCOPE)) for heap in found)


@pytest.mark.parametrize("text", WITH_CONTENTS)
def test_any_sample_of_the_description_of_a_heap_with_contents_meets_the_same_formula(text):
    for heap in samples(text):
        (case,), rng = exact(heap), Random(0)
        variables = {name: layout for name, layout in VARIABLES.items() if name in heap.statics}
        again = sample(case, heap.values, small(rng), rng, variables=variables).snapshot
        assert satisfies(heap, (case,)) and satisfies(again, parse(text, SCOPE))


@pytest.mark.parametrize(
    "text", ["any |-> string", "any |-> bytes(1) * nul(any, 0)", "any |-> bytes(1) * nul(any, _)"]
)
@pytest.mark.parametrize("character", [0, 7])
def test_a_block_of_one_character_may_be_an_empty_string(text, character):
    heap = Snapshot({"any": Term("@1")}, {"@1": Block(CHAR, 1, {0: constant(character)})})
    assert satisfies(heap, parse(text, SCOPE)) is (character == 0)
