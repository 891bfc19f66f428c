import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from invgen.studies import ring
from invgen.studies.symbolic import algorithms
from invgen.studies.symbolic.experiments import RECIPES, TASKS
from invgen.studies.symbolic.solvers import Recipe, train
from invgen.studies.training import Schedule, Trainer


def following(problem, nodes, kind):
    return {b for a, k, b in problem.edges if a in nodes and k == kind}


def preceding(problem, nodes, kind):
    return {a for a, k, b in problem.edges if b in nodes and k == kind}


def towards(problem, nodes, direction):
    return following(problem, nodes, direction) | preceding(problem, nodes, direction ^ 2)


def answers_by_search(name, problem):
    start, goal = {problem.arguments[0]}, problem.arguments[-1]
    if name == "4":
        return [(node,) for node in towards(problem, start, problem.question)]
    if name == "15":
        return [(node,) for node in following(problem, following(problem, start, 0), 1)]
    if name == "16":
        assert not following(problem, start, 1)
        return [
            (node,) for node in following(problem, preceding(problem, following(problem, start, 0), 0), 1)
        ]
    if name == "18":
        ways = enumerate([following, preceding])
        return [(smaller,) for smaller, way in ways if goal in way(problem, way(problem, start, 0), 0)]
    pairs = [(a, b) for a in range(4) for b in range(4)]
    return [(a, b, 4) for a, b in pairs if goal in towards(problem, towards(problem, start, a), b)]


@pytest.mark.parametrize("name", ["4", "15", "16", "18", "19"])
def test_a_generated_question_has_exactly_the_stated_answer(name):
    for problem in TASKS[name].draw("train", 100, 0):
        assert answers_by_search(name, problem) == [problem.answer]


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("name", ["shortest-path", "eulerian-circuit"])
def test_generated_walks_follow_edges_and_have_the_right_length(name, scale):
    for problem in algorithms.tasks(scale)[name].draw("test", 30, 0):
        *walk, end = problem.answer
        assert end == problem.nodes - 1 == 9 * scale
        assert all((a, 0, b) in problem.edges for a, b in zip(walk, walk[1:], strict=False))
        if name == "shortest-path":
            source, _, target = zip(*problem.edges, strict=True)
            distances = shortest_path(coo_array(([1] * len(source), (source, target))).toarray())
            assert (walk[0], walk[-1]) == problem.arguments
            assert len(walk) - 1 == distances[problem.arguments] >= 2
        else:
            assert tuple(walk[:2]) == problem.arguments
            assert len(set(walk)) == len(walk) == 5 * scale


def test_splits_share_no_example_even_across_seeds_in_the_smallest_task():
    train_set, validation, test = (
        {(frozenset(p.edges), p.question, p.arguments) for p in TASKS["4"].draw(split, 500, seed)}
        for seed, split in enumerate(["train", "validation", "test"])
    )
    assert not (train_set & test or train_set & validation or validation & test)


@pytest.mark.parametrize(
    ("name", "recipe", "examples", "least"),
    [
        ("15", RECIPES["15"], 25, 100),
        ("18", Recipe("gated", Schedule(80, 0.01, 25), steps=2), 50, 90),
        ("eulerian-circuit", Recipe("gated", Schedule(150, 0.02, 2), 20, 1, 3, observed=True), 10, 100),
        ("4", Recipe("fixed-point", Schedule(80, 0.03, 25)), 50, 90),
        ("4", Recipe("rnn", Schedule(150, 0.01, 50)), 500, 40),  # chance is 17%
        ("4", Recipe("lstm", Schedule(150, 0.01, 50)), 500, 40),
    ],
)
def test_networks_learn(tmp_path, name, recipe, examples, least):
    solver, _ = train(name, TASKS[name], recipe, examples, Trainer(tmp_path))
    assert solver.accuracy(TASKS[name].draw("test", 200, 0)) >= least


def test_a_signal_fades_under_contraction_but_not_under_gating(tmp_path):
    rings = ring.draw_rings(6, "test", 50, 0)
    gated, _ = ring.train_relay("GG-NN", 6, Trainer(tmp_path, updates=300))
    contracting, _ = ring.train_relay("GNN", 6, Trainer(tmp_path, updates=20))
    assert gated.accuracy(rings).min() == 100
    assert gated.signal(rings)[-1] > 0.5
    signal = contracting.signal(rings)
    assert (signal[1:] < 0.9 * signal[:-1]).all()
