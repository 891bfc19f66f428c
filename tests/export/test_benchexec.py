"""BenchExec gets `false` only for the property that was asked about."""

from pathlib import Path

import compilers
import pytest
from emitting import invgen, written

pytest.importorskip("benchexec")

REACH, MEMORY = "G ! call(reach_error())", "G valid-deref"
START = """void __assert_fail(const char *, const char *, unsigned, const char *), abort(void), free(void *);
void reach_error(void) { __assert_fail("0", "a.c", 2, "reach_error"); }
int __VERIFIER_nondet_int(void);
"""
ASSERTION = '__assert_fail("n", "a.c", 4, "main");'


@pytest.mark.parametrize(
    ("body", "formula", "model", "answer"),
    [
        ("if (n == 4) reach_error();", REACH, "LP64", "false(unreach-call)"),
        ("if (n == 4) abort();", REACH, "LP64", "true"),
        (f"if (!n) {ASSERTION}", REACH, "LP64", "unknown"),
        ("n = 1 / n;", REACH, "LP64", "unknown"),
        ("free(&n);", REACH, "LP64", "unknown"),
        ("free(&n);", MEMORY, "LP64", "false(valid-free)"),
        ("if (n == 4) reach_error();", MEMORY, "LP64", "true"),
        ("if (sizeof(long) == 4) reach_error();", REACH, "LP64", "true"),
        ("if (sizeof(long) == 4) reach_error();", REACH, "ILP32", "false(unreach-call)"),
    ],
)
def test_answers(tmp_path, monkeypatch, body, formula, model, answer):
    from benchexec.tools.template import BaseTool2 as Base
    from benchexec.util import ProcessExitCode

    from invgen.export.toolinfo import Tool

    compilers.usable("-m32" * (model == "ILP32"))
    monkeypatch.chdir(tmp_path)
    path = written(tmp_path, f"{START}int main(void) {{ int n = __VERIFIER_nondet_int(); {body} }}")
    Path("p.prp").write_text(f"CHECK( init(main()), LTL({formula}) )")
    task = Base.Task.with_files([str(path)], property_file="p.prp", options={"data_model": model})
    command = Tool().cmdline("invgen", [], task, Base.ResourceLimits(cputime=30))
    done = invgen(*command[1:])
    output = Base.RunOutput(done.stderr.splitlines(keepends=True))
    run = Base.Run(command, ProcessExitCode.create(done.exit_code), output, None)
    assert Tool().determine_result(run) == answer
