"""Options, bad input and the ways of failing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from invgen.cli import main, model
from invgen.heap import files
from invgen.project import runner


def test_help_lists_every_command_and_loads_no_library():
    code = "import sys, invgen.cli; invgen.cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert {"infer", "check", "trace", "predict", "entail", "generate", "train", "evaluate", "study"} <= {
        *words
    }
    assert not {"numpy", "onnxruntime", "torch", "z3", "lark", "pycparser", "tqdm"} & {*words}


def test_the_manual_names_every_command_and_option():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    names = [f"invgen {name}" for name in main.list_commands(None)]
    flags = [param.opts for param in main.get_command(None, "infer").params if param.name != "paths"]
    assert all(name in manual for name in names)
    assert [opts for opts in flags if not any(f"`{opt}" in manual for opt in opts)] == []


def test_preprocessor_flags_keep_their_order(invgen, monkeypatch):
    seen = {}
    monkeypatch.setattr(
        runner, "run", lambda _, paths, settings, __: seen.update(vars(settings), paths=tuple(paths)) or []
    )
    invgen(
        "infer",
        "-DA=1",
        "-U",
        "A",
        "a.c",
        "-D",
        "A=2",
        "-Iinc",
        "-include",
        "x.h",
        "-includey.h",
        "--",
        "-b.c",
    )
    assert " ".join(seen["cpp_flags"]) == "-D A=1 -U A -D A=2 -I inc -include x.h -include y.h"
    assert seen["paths"] == ("a.c", "-b.c")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["infer", "missing.c"], "missing.c: No such file"),
        (["infer", "empty.c"], "empty.c: defines no function"),
        (["check", "binary.c"], "binary.c: not C source"),
        (["check", "good.c", "--function", "f"], "no function `f`"),
        (["infer", "good.c", "-o", "./good.c"], "is an input"),
        (["infer", ".", "-o", "good.c"], "is an input"),
        (["infer", "good.c", "-o", "nowhere/report"], "no such folder"),
        (["infer", "good.c", "--timeout", "nan"], "the timeout must be"),
        (["infer", "\x1b[2J\n.c"], "\\x1b[2J\\n.c"),
        (["trace", "empty.c"], "defines no function"),
        (["predict", "binary.c"], "binary.c:1: not a JSON record"),
        (["predict", "missing"], "missing: cannot be read"),
        (["entail", "emp", "ls(x,"], "in the second argument, column 6"),
        (["entail", "missing.smt2"], "missing.smt2: cannot be read"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(invgen, arguments, cause):
    Path("empty.c").touch()
    Path("binary.c").write_bytes(b"\x7fELF\0\xff")
    outcome = invgen(*arguments)
    (line,) = outcome.stderr.splitlines()
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert line.startswith("invgen: error: ") and cause in line


@pytest.mark.parametrize("arguments", [["infer"], ["nothing"], ["entail", "emp"], ["infer", "a.c", "-j0"]])
def test_bad_usage_has_status_2(invgen, arguments):
    assert invgen(*arguments).exit_code == 2


def test_an_unreadable_file_is_a_json_result(invgen):
    assert invgen("infer", "missing.c", "--format", "json", "-o", "out.json").exit_code == 2
    (result,) = json.loads(Path("out.json").read_text())["results"]
    assert (result["file"], result["verdict"]) == ("missing.c", "error")


def test_a_fault_has_status_4_and_no_traceback(invgen, monkeypatch):
    monkeypatch.setattr(files, "read", lambda *_: 1 / 0)
    outcome = invgen("predict", "heaps")
    assert outcome.exit_code == 4
    assert outcome.stderr.startswith("invgen: error: internal error: ZeroDivisionError")


def test_train_says_how_to_install_torch(invgen, monkeypatch):
    monkeypatch.setattr(model, "find_spec", lambda name: None)
    outcome = invgen("train", "--formulas", ".")
    assert outcome.exit_code == 2 and "[train]" in outcome.stderr


def test_a_closed_pipe_is_not_mistaken_for_a_bug():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "invgen", "trace", "good.c"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_trace_writes_a_point_for_each_loop(invgen):
    assert invgen("trace", "good.c", "-o", "heaps").exit_code == 0
    traces = files.read("heaps")
    assert [trace.label for trace in traces] == ["good.c:6 loop in main", "good.c:13 loop in main"]
    assert {0, 1, 2, 3} <= {len(snapshot.blocks) for snapshot in traces[1].snapshots}
    failing = invgen("trace", "bad.c")
    assert failing.exit_code == 1 and failing.stderr.startswith("bad.c:16: error:")


def test_trace_draws_a_functions_inputs_from_its_precondition(invgen):
    Path("f.c").write_text(
        "struct n { struct n *next; };\nvoid f(struct n *p) { while (p->next) p = p->next; }"
    )
    assert invgen("trace", "f.c").exit_code == 0
    assert invgen("trace", "f.c", "--requires", "ls(p, NULL)").exit_code == 1
    assert invgen("trace", "f.c", "--requires", "p != NULL * ls(p, NULL)", "-o", "heaps").exit_code == 0
    assert {len(snapshot.blocks) for snapshot in files.read("heaps")[0].snapshots} >= {1, 2, 3}
