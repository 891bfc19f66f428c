"""Entailments between random ranges of one array, against sampled heaps of their left sides."""

from collections import Counter
from random import Random

from formula_scope import SCOPE

from invgen.heap.evaluate import judge
from invgen.heap.sample import sample, small
from invgen.kernel.entailment.judge import Judge
from invgen.kernel.symbolic.state import State
from invgen.layout import INT
from invgen.logic.parser import parse
from invgen.logic.terms import Term
from invgen.prove.search import is_valid

NUMBERS = ("i", "n", "list.count")
ENDS = ("0", "1", "i", "i + 1", "list.count", "n - 1", "n")
ARRAYS = {
    "pp |-> array(struct node *, n)": (
        *(r"\t. t == NULL", r"\t. t |-> {}", r"\t. t == NULL || t |-> {}", r"\t. ls(t, NULL)"),
        *(r"\t. t |-> {next: NULL}", r"\t. t |-> const string", r"\t. t == this", r"\t. emp"),
    ),
    "ints |-> array(int, n)": (r"\t. t == 0", r"\t. t == i", r"\t. t < n", r"\t. t <= i", r"\t. t >= 0"),
    "each |-> array(struct named, n)": (
        *(r"\{}. nul(&this->name, 2)", r"\{}. nul(&this->name, _)", r"\{count: k}. nul(&this->name, k)"),
        *(r"\{count: k}. k == 2 * nul(&this->name, k)", r"\{}. each(&this->marks, 0, 2, \m. m == 0)"),
    ),
}


def entailment(rng):
    """Neighbouring ranges, and the same with some of them joined, cut, moved or given another body."""
    cell, bodies = rng.choice(list(ARRAYS.items()))
    bodies = rng.sample(bodies, 2)
    ends = sorted(rng.sample(ENDS, rng.randint(2, 4)), key=ENDS.index)
    left = [(low, high, rng.choice(bodies)) for low, high in zip(ends, ends[1:], strict=False)]
    right = list(left)
    for _ in range(rng.randint(1, 2)):
        at, other = rng.randrange(len(right)), rng.choice([*ENDS, "k"])
        low, high, body = right[at]
        count, new = rng.choice(
            [
                *[(2, [(low, right[min(at + 1, len(right) - 1)][1], body)])] * 2,
                (1, [(low, other, body), (other, high, rng.choice(bodies))]),
                (1, [(other, high, body)]),
                (1, [(low, other, body)]),
                (1, [(low, high, rng.choice(bodies))]),
                (0, [(low, high, body)]),
            ]
        )
        right[at : at + count] = new
    texts = (
        " * ".join([cell, *(f"each({cell.split()[0]}, {', '.join(part)})" for part in side)])
        for side in (left, right)
    )
    return [f"exists k. {text}" for text in texts]


def answers(seeds):
    """How many entailments are proved, and how many of those a heap refutes."""
    counts = Counter()
    for seed in seeds:
        rng, state = Random(seed), State()
        (left,), right = (parse(text, SCOPE) for text in entailment(rng))
        names = dict.fromkeys([*left.free(), *NUMBERS])
        state.env.update(
            (name, state.unknown(INT) if name in NUMBERS else Term(state.fresh())) for name in names
        )
        if state.produce(left, dict(state.env)) and is_valid(state, right):
            models = (sample(left, names, small(rng), rng) for _ in range(12))
            heaps = [model.snapshot for model in models if model and judge(model.snapshot, (left,))]
            counts["proved"] += bool(heaps)
            counts[f"wrong: {seed}"] += any(judge(heap, right) is False for heap in heaps)
    return +counts


def test_no_heap_refutes_what_is_proved():
    counts = answers(range(150))
    assert [*counts] == ["proved"] and counts["proved"] > 20


def test_a_walk_that_passes_any_slice_is_noticed(monkeypatch):
    monkeypatch.setattr(Judge, "admits", lambda *_: True)
    assert any(key.startswith("wrong") for key in answers(range(60)))
