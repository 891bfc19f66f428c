"""The formats of SL-COMP and SV-COMP."""

import hashlib
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from emitting import HEAD, PROGRAMS, invgen, results, written

from invgen.c.frontend import load
from invgen.errors import Deadline
from invgen.inference import annotated
from invgen.inference.written import Written
from invgen.kernel.execution.naming import Naming
from invgen.settings import Settings


def answers(paths):
    return [line.split()[-1] for line in invgen("entail", *paths).stdout.splitlines()]


@pytest.mark.parametrize("name", ["concat", "list_of_lists", "append_recursive"])
def test_each_entailment_is_valid_and_a_damaged_one_is_not(tmp_path, name):
    assert invgen("infer", PROGRAMS / f"{name}.c", "--emit", "smtlib", "-o", tmp_path).exit_code == 0
    problems = sorted(tmp_path.iterdir())
    assert len(problems) > 4 and set(answers(problems)) == {"unsat"}
    assert any("the precondition of" in path.read_text() for path in problems) == name.endswith("recursive")
    for path in problems:
        text = path.read_text()
        path.write_text(text[: text.index("(assert (not")] + "(assert (not (_ emp Ref Node)))\n(check-sat)")
    assert "sat" in answers(problems)


def test_one_file_holds_every_problem(tmp_path):
    path = written(tmp_path, invgen("infer", PROGRAMS / "dispose.c", "--emit", "smtlib").stdout, "all.smt2")
    assert answers([path]) == ["unsat"] * path.read_text().count("(check-sat)") != ["unsat"]


def test_integers_are_stated_where_the_proof_needs_them(tmp_path):
    source = """struct node { struct node *next; };
/*@ requires ls(p, NULL, len: n) * n == 3; ensures ls(p, NULL, len: n) * result < n; */
int f(struct node *p) { return 2; }"""
    text = invgen("check", written(tmp_path, source), "--emit", "smtlib").stdout
    assert "(set-logic QF_SHIDLIA)" in text and " Int))" in text


def test_embedded_links_are_refused_by_name(tmp_path):
    source = """struct link { struct link *next; };
struct task { long id; struct link link; };
/*@ requires ls[struct task: link.next](p, NULL);
    ensures ls[struct task: link.next](p, NULL); */
void f(struct link *p, struct task *t) {}"""
    outcome = invgen("check", written(tmp_path, source), "--emit", "smtlib", "-o", tmp_path / "out")
    assert outcome.exit_code == 3 and "into the middle of a cell" in outcome.stderr
    assert not (tmp_path / "out").exists()


def test_a_witness_follows_the_inputs_up_to_the_bug(tmp_path):
    source = f"""{HEAD}int main(void) {{
    if (__VERIFIER_nondet_int() == 7 && __VERIFIER_nondet_int() == -2)
        {{ struct node *p = push(0); p = 0; }}
    return __VERIFIER_nondet_int();
}}"""
    outcome = invgen("infer", path := written(tmp_path, source), "--emit", "witness")
    (entry,) = yaml.safe_load(outcome.stdout)
    task = entry["metadata"]["task"]
    assert (outcome.exit_code, entry["entry_type"]) == (1, "violation_sequence")
    assert task["input_file_hashes"] == {str(path): hashlib.sha256(source.encode()).hexdigest()}
    assert "valid-memtrack" in task["specification"]
    *inputs, target = (item["segment"][0]["waypoint"] for item in entry["content"])
    assert [point["constraint"]["value"] for point in inputs] == ["\\result == 7", "\\result == -2"]
    assert [(point["location"]["line"], point["location"]["column"]) for point in inputs] == [
        (11, 31),
        (11, 63),
    ]
    assert (target["type"], target["location"]["line"]) == ("target", 12)


NONDET = (
    "float __VERIFIER_nondet_float(void); double __VERIFIER_nondet_double(void); void reach_error(void);\n"
)


def waypoints(folder, source, name="a.c"):
    (entry,) = yaml.safe_load(invgen("infer", written(folder, source, name), "--emit", "witness").stdout)
    return [item["segment"][0]["waypoint"] for item in entry["content"]]


def test_a_witness_gives_floats_as_values(tmp_path):
    source = """int main(void) {
        float x = __VERIFIER_nondet_float();
        double y = __VERIFIER_nondet_double();
        if (x > 0 && y > 0) reach_error(); }"""
    x, y, _ = (point.get("constraint", {}).get("value") for point in waypoints(tmp_path, NONDET + source))
    bits = results("infer", tmp_path / "a.c")[0]["bug"]["inputs"]
    assert (float(x.split()[-1]), float(y.split()[-1])) == struct.unpack("=fd", struct.pack("=iq", *bits))


@pytest.mark.parametrize("name", ["a.c", "a.i"])
@pytest.mark.parametrize(
    "body",
    [
        "if (!p) @reach_error();",
        "*q = 1; if (*q) { *q = 2; @*p = 1; } else *q = 3;",
        "int a[2] = {1, 2}; @if (*p) *q = 1;",
        "@*q = 1 +\n   *p;",
        "switch (x) { case 0: x = x ? 1 : 2; again: @*p = 1; }",
        "do @x = *p; while (x);",
    ],
)
def test_the_target_is_the_start_of_the_failing_statement(tmp_path, body, name):
    source = NONDET + f"int main(void) {{\n  int x = 0, *p = 0, *q = &x;\n  {body}\n}}\n"
    source = '# 40 "original.c"\n' * name.endswith(".i") + source
    before = source[: source.index("@")].split("\n")
    place = waypoints(tmp_path, source.replace("@", ""), name)[-1]["location"]
    assert (place["line"], place["column"], place["function"]) == (len(before), len(before[-1]) + 1, "main")


def test_a_cell_may_hold_a_bare_location(tmp_path):
    head = """(declare-sort Loc 0) (declare-heap (Loc Loc)) (declare-const v Loc) (declare-const w Loc)
    (define-fun-rec ls ((x Loc) (y Loc)) Bool (or (and (= x y) (_ emp Loc Loc))
        (exists ((t Loc)) (and (distinct x y) (sep (pto x t) (ls t y))))))
    (assert (sep (pto v w) (pto w (as nil Loc))))"""
    paths = [
        written(tmp_path, f"{head} (assert (not (ls {start} (as nil Loc)))) (check-sat)", f"{start}.smt2")
        for start in "vw"
    ]
    assert answers(paths) == ["unsat", "sat"]


SAFETY, CLEANUP, REACH = "G valid-deref", "G valid-memcleanup", "G ! call(reach_error())"
BUILD = "static struct node *p; while (__VERIFIER_nondet_int()) p = push(p);"
EMPTY = "while (p) { struct node *n = p->next; free(p); p = n; }"


@pytest.mark.parametrize(
    ("body", "formula", "answer"),
    [
        (BUILD, SAFETY, "true"),
        (BUILD + "p = 0;", SAFETY, "false(valid-memtrack)"),
        (BUILD + "while (p) p = p->next; if (p) reach_error();", REACH, "true"),
        (
            BUILD + "while (__VERIFIER_nondet_int()) push(p); if (p && p->next == p) reach_error();",
            REACH,
            "true",
        ),
        (BUILD + "push(0); if (p && p->next) reach_error();", REACH, "false(unreach-call)"),
        (BUILD + "p->key = 0;", REACH, "unknown"),
        (BUILD + EMPTY, CLEANUP, "true"),
        (BUILD + "void __VERIFIER_assume(int); __VERIFIER_assume(!p);", CLEANUP, "true"),
        (BUILD, CLEANUP, "false(valid-memcleanup)"),
        (BUILD + "if (__VERIFIER_nondet_int()) exit(1);" + EMPTY, CLEANUP, "false(valid-memcleanup)"),
    ],
)
def test_benchexec_gets_the_verdict_and_a_witness(tmp_path, monkeypatch, body, formula, answer):
    base = pytest.importorskip("benchexec.tools.template").BaseTool2
    from benchexec.util import ProcessExitCode

    from invgen.export.toolinfo import Tool

    monkeypatch.chdir(tmp_path)
    Path("p.prp").write_text(f"CHECK( init(main()), LTL({formula}) )")
    Path("a.c").write_text(f"{HEAD}{NONDET}int main(void) {{ {body} }}")
    task = base.Task.with_files(["a.c"], property_file="p.prp")
    command = Tool().cmdline("invgen", [], task, base.ResourceLimits(cputime=30))
    done = invgen(*command[1:])
    output = base.RunOutput(done.stderr.splitlines(keepends=True))
    assert (
        Tool().determine_result(base.Run(command, ProcessExitCode.create(done.exit_code), output, None))
        == answer
    )
    (entry,) = yaml.safe_load(Path("witness.yml").read_text())
    assert entry["entry_type"] == ("invariant_set" if answer == "true" else "violation_sequence")
    assert (
        answer == "unknown"
        or formula.replace(SAFETY, "G valid-memtrack") in entry["metadata"]["task"]["specification"]
    )


@pytest.mark.parametrize(
    ("source", "leaks"),
    [
        (
            "int main(void) { static void *p; if (rand() == 12345 && rand() == 54321) p = malloc(1); }",
            "unfreed",
        ),
        (
            "//@ requires emp; ensures emp;\nvoid stop(void) { if (rand()) exit(0); }\n"
            "int main(void) { void *p = malloc(1); stop(); free(p); }",
            "unfreed",
        ),
        (
            "int main(void) { int *p = malloc(4); malloc(4); free(p); if (rand() == 12345) free(p); }",
            "ignore",
        ),
    ],
)
def test_the_checker_alone_rejects_these(tmp_path, source, leaks):
    path, settings = str(written(tmp_path, "#include <stdlib.h>\n" + source)), Settings(leaks=leaks)
    given = Written(Naming(load(path, settings).program("main")), path, settings)
    assert annotated.prove(given, Deadline.after(20)).result.cause.code.startswith("unproved")


def test_benchexecs_own_test_passes(tmp_path):
    pytest.importorskip("benchexec")
    written(tmp_path, f'#!/bin/sh\nexec "{sys.executable}" -m invgen "$@"\n', "invgen").chmod(0o755)
    command = ["-m", "benchexec.test_tool_info", "invgen.export.toolinfo", "--no-container"]
    done = subprocess.run(
        [sys.executable, *command, "--tool-directory", "."], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Command line SV-Benchmarks task" in done.stderr
    # It looks for the property file's name on the command line, but the module reads that file itself.
    assert re.findall("WARNING: (.*)", done.stderr) == ["Tool module ignores property file."]


def test_a_correctness_witness_says_what_c_can_of_each_invariant(tmp_path):
    source = f"""{HEAD}int main(void) {{
    struct node *p = push(0);
    //@ invariant p != NULL * ls(p, NULL) * 0 <= n * n <= 9;
    for (int n = 0; n < 9; n++) p = push(p);
    //@ invariant p == NULL * emp || exists t. p |-> {{next: t}} * ls(t, NULL);
    while (p) {{ struct node *next = p->next; free(p); p = next; }}
}}"""
    (entry,) = yaml.safe_load(invgen("check", written(tmp_path, source), "--emit", "witness").stdout)
    (item,) = (item["invariant"] for item in entry["content"])
    assert (item["value"], item["location"]["line"], item["location"]["column"]) == (
        "p != 0 && 0 <= n && n <= 9",
        13,
        5,
    )


def test_a_witness_states_the_command_line(tmp_path):
    source = """int main(int count, char **words) {
    int *p = 0;
    if (count == 2) return *p + words[1][0];
    return 0; }"""
    first, _ = waypoints(tmp_path, source)
    assert first["constraint"]["value"].startswith("count == 2 && words[1][0] == '\\")
    assert (first["type"], first["location"]["line"], first["location"]["column"]) == ("assumption", 2, 5)
