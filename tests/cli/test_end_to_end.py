"""Each command on a real input."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", ["infer", "check"])
def test_a_safe_program(invgen, command):
    outcome = invgen(command, "good.c", "--format", "json")
    (result,) = json.loads(outcome.stdout)["results"]
    assert (outcome.exit_code, result["verdict"], result["entry"]) == (0, "safe", "main")
    assert [(item["line"], item["proved"], item["formula"]) for item in result["invariants"]] == [
        (6, True, "ls(list, NULL)"),
        (13, True, "ls(list, NULL)"),
    ]


CONCAT = str(Path(__file__).parents[2] / "programs" / "concat.c")


def test_a_bug_is_shown_with_its_source(invgen):
    outcome = invgen("infer", "bad.c")
    assert outcome.exit_code == 1
    for line in (
        "   16 |         list = list->next;",
        "   15 |         free(list);",
        "  replay: inputs 1, 0",
    ):
        assert line in outcome.stdout.splitlines()


def test_a_wrong_invariant_is_undecided(invgen):
    Path("good.c").write_text(Path("good.c").read_text().replace("ls(list, NULL)", "list == NULL", 1))
    outcome = invgen("check", "good.c")
    assert outcome.exit_code == 3 and "a heap that shows it" in outcome.stdout


def test_check_loads_no_model_runtime():
    code = "import sys, invgen; print(invgen.check('good.c')[0].verdict, *sys.modules)"
    verdict, *modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.split()
    assert verdict == "safe" and not {"onnxruntime", "torch", "invgen.learn"} & {*modules}


def loaded_by_infer(file, model=None):
    verdict = f"invgen.infer({file!r}, model={model!r})[0].verdict"
    code = f"import os, sys, invgen; print({verdict}, *sys.modules, *os.environ)"
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    return set(done.stdout.split())


def test_a_failing_run_needs_no_model_runtime():
    loaded = loaded_by_infer("bad.c")
    assert "unsafe" in loaded and not {"numpy", "onnxruntime", "z3"} & loaded


def test_the_model_runtime_is_told_to_report_nothing():
    assert {"safe", "onnxruntime", "ORT_DISABLE_TELEMETRY"} <= loaded_by_infer(CONCAT)


def test_line_ends_encodings_and_paths_change_nothing(invgen):
    text = Path("good.c").read_bytes().replace(b"\n", b" /* caf\xe9 */\r\n", 4)
    Path("é 'x'.c").write_bytes(b"\xef\xbb\xbf" + text)
    outcome = invgen("check", "é 'x'.c")
    assert outcome.exit_code == 0 and "é 'x'.c:13: note: proved invariant" in outcome.stdout


def test_a_folder_is_cached_by_default(invgen):
    def run(*options):
        outcome = invgen("infer", ".", "--format", "json", "--jobs", "1", *options)
        return outcome.exit_code, [
            (r["verdict"], "cached" in r["stats"]) for r in json.loads(outcome.stdout)["results"]
        ]

    assert run() == (1, [("unsafe", False), ("safe", False)])
    assert run() == (1, [("unsafe", True), ("safe", True)])
    assert run("--no-cache") == (1, [("unsafe", False), ("safe", False)])


def test_predict_reads_the_manuals_tracer(invgen):
    tracer = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "snapshots.md").read_text(), re.DOTALL)[1]
    Path("heaps").write_bytes(subprocess.check_output([sys.executable, "-c", tracer]))
    outcome = invgen("predict", "heaps")
    assert outcome.exit_code == 0
    assert "ls(head, p)" in outcome.stdout and "nothing is proved" in outcome.stdout


def test_entail_on_formulas(invgen):
    valid = invgen("entail", "ls(x, y) * ls(y, NULL)", "ls(x, NULL)")
    invalid = invgen("entail", "ls(x, y) * ls(y, z)", "ls(x, z)")
    assert (valid.exit_code, valid.stdout) == (0, "valid\n")
    assert invalid.exit_code == 1 and invalid.stdout.startswith("invalid\n") and "|->" in invalid.stdout


def test_entail_on_files(invgen):
    header = (
        "(declare-sort R 0) (declare-datatypes ((T 0)) (((c (f R))))) (declare-const x R) (declare-const y R)"
    )
    rights = {"a": "(pto x (c y))", "b": "(pto x (c x))", "c": "(wand emp emp)"}
    for name, right in rights.items():
        Path(f"{name}.smt2").write_text(f"{header} (assert (pto x (c y))) (assert (not {right})) (check-sat)")
    outcome = invgen("entail", "a.smt2", "b.smt2", "c.smt2")
    assert [line.split()[-1] for line in outcome.stdout.splitlines()] == ["unsat", "sat", "unknown"]


def test_without_a_model_no_runtime_is_loaded():
    loaded = loaded_by_infer(CONCAT, "none")
    assert "safe" in loaded and not {"numpy", "onnxruntime"} & loaded
