"""A 32-bit build, through each command and export."""

import re

import compilers
import pytest
import yaml
from emitting import DISPOSE, HEAD, invgen, results, written

from benchmarks import verifiers
from invgen.heap import files

LIST = f"""{HEAD}{DISPOSE}int main(void) {{
    struct node *list = 0;
    while (__VERIFIER_nondet_int()) list = push(list);
    dispose(list);
    return 0;
}}
"""
WIDE = """//@ requires n > 0; ensures result > 0;
unsigned long f(unsigned long n) { return n == 4294967295u ? 1 : n + 1; }
"""


@pytest.fixture(autouse=True)
def needs_32_bits():
    compilers.usable("-m32")


@pytest.fixture
def path(tmp_path):
    return written(tmp_path, LIST)


def test_inferred_comments_are_checked_again(path):
    assert invgen("infer", path, "-m32", "--emit", "c", "--in-place").exit_code == 0
    (result,) = results("check", path, "-m32")
    assert result["verdict"] == "safe" and {item["formula"] for item in result["invariants"]} >= {
        "ls(p, NULL)"
    }


def test_a_function_gets_a_precondition(path):
    (result,) = results("infer", path, "-m32", "--function", "dispose")
    assert (result["verdict"], result["contracts"][0]["requires"]) == ("safe", "ls(p, NULL)")


def test_snapshots_have_the_targets_layout_and_can_be_predicted_from(path, tmp_path):
    assert invgen("trace", path, "-m32", "-o", tmp_path / "heaps").exit_code == 0
    snapshots = [snapshot for trace in files.read(tmp_path / "heaps") for snapshot in trace.snapshots]
    assert {block.size for snapshot in snapshots for block in snapshot.blocks.values()} == {8}
    outcome = invgen("predict", tmp_path / "heaps")
    assert outcome.exit_code == 0 and "ls(list, NULL)" in outcome.stdout and "ls(p, NULL)" in outcome.stdout


def test_entailments_are_valid(path, tmp_path):
    assert invgen("infer", path, "-m32", "--emit", "smtlib", "-o", f"{tmp_path}/out/").exit_code == 0
    answers = invgen("entail", *(tmp_path / "out").iterdir()).stdout.splitlines()
    assert len(answers) > 2 and {line.split()[-1] for line in answers} == {"unsat"}


@pytest.fixture
def proofs(path, tmp_path):
    def exported(target):
        wide = written(tmp_path, WIDE, "wide.c")
        outcomes = [invgen("infer", source, "-m32", "--emit", target) for source in (path, wide)]
        assert [outcome.exit_code for outcome in outcomes] == [0, 0], outcomes[-1].stderr
        return [outcome.stdout for outcome in outcomes]

    return exported


def test_viper_gets_the_targets_integers(proofs):
    texts = proofs("viper")
    assert "4294967295" in texts[1] and not re.search(r"\d{19}", texts[1])
    if verifiers.SILICON:
        assert verifiers.viper(texts) == [None, None]


def test_verifast_is_told_the_target(proofs):
    texts = proofs("verifast")
    assert all(re.search(r"Check it with: verifast .*-target ILP32", text) for text in texts)
    if verifiers.VERIFAST:
        assert verifiers.verifast(texts) == [None, None]


def test_a_witness_names_the_data_model(tmp_path):
    path = written(tmp_path, f"{HEAD}int main(void) {{ char a[5]; a[8 / sizeof(long) * 3] = 0; }}")
    assert invgen("infer", path, "--emit", "witness").exit_code == 0
    (entry,) = yaml.safe_load(invgen("infer", path, "-m32", "--emit", "witness").stdout)
    assert entry["metadata"]["task"]["data_model"] == "ILP32"
