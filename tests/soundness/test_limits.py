"""Programs that would never end, or need too much, get an answer in time and in little memory."""

import json
import resource
import signal
import subprocess
import sys
import time

import pytest
from soundness.twins import source

TIMEOUT = 1
MEMORY = 1 << 30
PROGRAMS = {
    "endless loop": "long i = 0; for (;;) if (++i == 1L << 50) FAIL;",
    "endless allocation": "Node *p = 0; for (long i = 0;; i++) { Node *q = NEW; q->next = p; p = q;"
    " if (i == 1L << 50) FAIL; }",
    "huge allocation": "char *p = calloc(1L << 39, 1); memset(p + 1, 1, 1L << 38);"
    " if (p[9] != 1) FAIL; free(p);",
    "huge array": "static Node *a[1L << 32]; a[(unsigned)ANY] = NEW; a[(unsigned)ANY] = 0; exit(0);",
    "runaway recursion": "void f(long n) { Node a; a.next = &a; if (n == 1L << 50) FAIL;"
    " f(n + 1); f(n + 2); } int main(void) { f(0); }",
    "many paths": "long n = 0;" + " n = 2 * n + !ANY;" * 60 + " if (n == 0x555555555555555) FAIL;",
    "hard straight code": "unsigned long a = WIDE, b = WIDE;"
    " if (a * b != 1234567891234567 || a < 9 || b < 9) return 0;"
    + " a = (a * b ^ a >> 7) + b; b = (b * a | 1) + a;" * 60
    + " if (a == 30) FAIL;",
    "hard arithmetic": "unsigned long a = WIDE, b = WIDE, n = 0;"
    + " a = a * b ^ a >> 7; b = b * a | 1; n += a % b == 99991;" * 30
    + " if (n == 30) FAIL;",
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, text in PROGRAMS.items():
        (folder / f"{name}.i").write_text(source(text))
    command = [sys.executable, "-m", "invgen", "infer", *sorted(folder.iterdir()), "--malloc-never-fails"]
    command += ["--no-cache", "--jobs", "1", "--format", "json", "--timeout", str(TIMEOUT)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, preexec_fn=capped)
    return {result["file"].rpartition("/")[2][:-2]: result for result in json.loads(done.stdout)["results"]}


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_answer_comes_within_the_timeout_and_a_second(results, name):
    assert results[name]["verdict"] in ("unknown", "unsafe")
    assert results[name]["stats"]["seconds"] < TIMEOUT + 1


ANNOUNCING = """import sys, z3
from invgen.__main__ import run

def check(solver, check=z3.Solver.check):
    print(flush=True)
    return check(solver)

z3.Solver.check = check
run()
"""
"""invgen, printing a line whenever it is about to ask z3."""


def test_ctrl_c_stops_the_solver_and_keeps_the_old_report(tmp_path):
    (tmp_path / "hard.i").write_text(source(PROGRAMS["hard straight code"]))
    (tmp_path / "report").write_text("old")
    with subprocess.Popen(
        [
            sys.executable,
            "-c",
            ANNOUNCING,
            "check",
            tmp_path / "hard.i",
            "-o",
            tmp_path / "report",
            "--timeout",
            "9",
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=30)[1]
    assert (process.returncode, errors) == (130, "invgen: interrupted\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hard.i", "report"]
    assert (tmp_path / "report").read_text() == "old"
