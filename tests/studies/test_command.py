import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from invgen.cli.study import study
from invgen.studies.catalogue import STUDIES

PNG = b"\x89PNG"


def invoke(*arguments):
    return CliRunner().invoke(study, list(map(str, arguments)))


def test_babi_learns_reports_draws_and_reuses_its_model(data, tmp_path):
    out = tmp_path / "out"
    arguments = ("babi", "--data", data, "--task", 1, "--updates", 120, "-o", out)
    first = invoke(*arguments, "--draw", 2)
    assert first.exit_code == 0, first.output
    (row,) = json.loads((out / "babi.json").read_text())["rows"]
    assert row["mean"] >= 95
    assert f"{row['mean']:.2f}" in first.stdout
    assert (out / "babi.png").read_bytes().startswith(PNG)
    assert (out / "babi-1-story-2.png").read_bytes().startswith(PNG)
    assert invoke(*arguments).stdout == first.stdout  # the CPU time too, so nothing was trained again


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        (("babi-symbolic", "--task", 4), 2),
        (("algorithms", "--task", "eulerian-circuit"), 4),
        (("baselines", "--task", 18), 4),
        (("ring", "--task", "GNN"), 4),
    ],
)
def test_a_barely_trained_model_is_reported_as_such(tmp_path, arguments, rows):
    result = invoke(*arguments, "--updates", 1, "--sets", 1, "-o", tmp_path)
    assert result.exit_code == 0, result.output
    measured = [row["mean"] for row in json.loads((tmp_path / f"{arguments[0]}.json").read_text())["rows"]]
    assert len(measured) == rows
    assert min(measured) < 90


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("babi", "needs --data"),
        ("babi --data nowhere", "no file qa1_"),
        ("babi --data data", "no file qa2_"),
        ("babi --data data --task 1 --draw 51", "only 50 test stories"),
        ("babi-symbolic --task 3", "no task '3'"),
        ("ring --draw 1", "needs a GGT-NN study"),
        ("babi-symbolic -o data/en/qa1_moves_test.txt", "Not a directory"),
    ],
)
def test_bad_input_is_one_line_and_status_2(data, monkeypatch, arguments, message):
    monkeypatch.chdir(data.parent)
    result = invoke(*arguments.split())
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert message in line


def test_without_torch_the_command_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from invgen.cli.study import study; study(['ring'])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert 'pip install ".[train]"' in line


def test_the_command_offers_every_study():
    assert list(study.params[0].type.choices) == list(STUDIES)
