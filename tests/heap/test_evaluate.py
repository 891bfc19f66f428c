"""Sampling, evaluating and describing heaps, against the brute-force meaning of formulas."""

from random import Random

import pytest

from benchmarks import small_heaps
from benchmarks.entailment_generator import FAMILIES, Generator
from invgen.heap.describe import exact
from invgen.heap.evaluate import judge, satisfies
from invgen.heap.sample import sample, small
from invgen.logic.parser import parse_untyped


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
