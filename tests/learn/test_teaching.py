from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

import invgen
from benchmarks.corpus import sources
from invgen.cli import main
from invgen.learn import dataset
from invgen.learn.outline import outlines
from invgen.learn.teacher import lessons
from invgen.logic.parser import parse_untyped

PROGRAMS = Path(__file__).parents[2] / "programs"


@pytest.mark.parametrize(
    ("formula", "taught"),
    [
        (
            "exists l. p != NULL * dll(x, NULL, l, p) * dll(p, l, t, NULL)",
            ["v2 != NULL * ls(v1, v2) * ls(v2, NULL)"],
        ),
        ("exists t. x == t * n > 0 * ls(t, NULL, len: n) || x == NULL", ["ls(v1, NULL)"]),
        (
            r"ls(x, y, \t. exists u. ls(t, u) * ls(u, NULL))",
            ["ls(v1, v2)", "exists e0. ls(v1, e0) * ls(e0, NULL)"],
        ),
        ("x != x * ls(x, NULL) * x |-> {next: x} * x |-> {next: x}", []),
    ],
)
def test_an_outline_keeps_only_what_the_network_sees(formula, taught):
    assert outlines(parse_untyped(formula)[0]) == taught


def test_a_header_with_two_lists_is_taught_to_the_end():
    item = dataset.example("exists a, b. h |-> {val: a, val2: b} * ls(a, NULL) * tree(b)")
    taught = [lesson.predicate for lesson in lessons(item, 8, Random(0))]
    assert {1, 2, 3} <= set(taught)


def test_the_proofs_of_several_files_make_one_set(tmp_path):
    sources = [str(PROGRAMS / name) for name in ("concat.c", "tree_search.c")]
    done = CliRunner().invoke(main, ["infer", *sources, "--emit", "formulas", "-o", str(tmp_path / "taught")])
    texts = [item.text for item in dataset.read(tmp_path / "taught", "train")["taught"]]
    assert done.exit_code == 0 and len(texts) == len(set(texts))
    assert {"ls(v1, NULL) * ls(v2, NULL)", "tree(v1)"} <= set(texts)


@pytest.mark.parametrize("seed", [0, 5, 9, 16])
def test_a_generated_program_is_proved(seed, tmp_path):
    (tmp_path / "made.c").write_text(sources.program(seed))
    assert invgen.infer(str(tmp_path / "made.c"), malloc_never_fails=True)[0].verdict == "safe"
